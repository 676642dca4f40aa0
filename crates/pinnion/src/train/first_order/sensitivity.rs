//! The length of each row of the Jacobian, without forming it.

use pinnion_engine::Backend;
use rand::Rng;

use crate::Result;
use crate::random::Seed;
use crate::sample::Resident;

const DIRECTIONS: usize = 16;

/// Long enough to stand out from the rounding of single precision.
const NUDGE: f64 = 1e-3;

/// Along random signs, the mean squared slope of a residual is the squared length of its gradient.
///
/// The signs are always the same, so that the weights made from this do not jitter.
pub(in crate::train) fn estimate_row_squares(
    backend: &mut dyn Backend,
    points: &Resident,
    parameters: &[f64],
) -> Result<Vec<f64>> {
    let here = backend.residuals(&points.loaded, parameters)?;
    let (mut squares, mut generator) = (vec![0.0; here.len()], Seed(0).generator());
    for _ in 0..DIRECTIONS {
        let nudged: Vec<f64> =
            parameters.iter().map(|x| if generator.random() { x + NUDGE } else { x - NUDGE }).collect();
        for ((square, here), there) in squares.iter_mut().zip(&here).zip(backend.residuals(&points.loaded, &nudged)?) {
            *square += ((there - here) / NUDGE).powi(2) / DIRECTIONS as f64;
        }
    }
    Ok(squares)
}
