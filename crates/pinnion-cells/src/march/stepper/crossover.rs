//! The oscillation that an integral over the past makes: from its response at two rates to a root of the characteristic
//! equation of a small system.
//!
//! The Jacobian holds the integral's response B(μ) at one rate only, so its eigenvalues lack those modes. With P(μ) for the
//! local terms, the loop gain P⁻¹B falls as (ω/μ)ᵖ near the crossover frequency ω, and 1 + (ω/λ)ᵖ = 0 at λ = ω exp(±iπ/p).

use std::f64::consts::PI;

use faer::linalg::solvers::Solve;
use faer::{Mat, c64};

use super::{Jets, Slab, Stepper};
use crate::failure::Result;
use crate::kernels::add_multiple;
use crate::march::slots::Recalled;

/// The power law is trusted down to this share of the rates at which it was taken.
const REACH: f64 = 0.05;
/// Below this power, the root decays faster than it turns.
const LEAST_POWER: f64 = 4.0 / 3.0;

impl Stepper<'_> {
    /// That root, if it rings and this step is long enough to tell.
    pub fn crossover(&self, slab: &Slab, jets: &Jets) -> Result<Option<c64>> {
        let rate = self.radau.rate(slab.length);
        let gain = self.loop_gain(slab, jets, rate)?;
        let power = (gain / self.loop_gain(slab, jets, 2.0 * rate)?).log2();
        let share = gain.powf(power.recip());
        let rings = power.is_finite() && power > LEAST_POWER && share > REACH;
        Ok(rings.then(|| c64::from_polar(share * rate, PI / power)))
    }

    /// The spectral radius of P⁻¹B at the end of a step. It is NaN where P is singular, as in an equation of the first kind.
    fn loop_gain(&self, slab: &Slab, jets: &Jets, rate: f64) -> Result<f64> {
        let last = self.method.stages - 1;
        let size = self.system.size();
        let identity = Mat::<f64>::identity(size, size);
        let at_rate = |recalled: &Recalled| -> Result<Mat<f64>> {
            let (times, jets) = (slab.times(&self.radau), self.stage(jets, last));
            let jacobians = self.system.jacobians(self.instants(slab, &times[last..], &jets, recalled))?;
            let mut sum = Mat::zeros(size, size);
            for (jacobian, order) in jacobians.iter().zip(0..) {
                for column in 0..size {
                    let own = jacobian.multiply(identity.col_as_slice(column));
                    add_multiple(sum.col_as_slice_mut(column), rate.powi(order), &own);
                }
            }
            Ok(sum)
        };
        let recalled = self.recall(slab, jets, Some(rate));
        let whole = at_rate(&recalled)?;
        let local = at_rate(&Recalled { gains: Vec::new(), ..recalled })?;
        let gain = local.partial_piv_lu().solve(&whole - &local);
        let values = gain.is_all_finite().then(|| gain.eigenvalues().ok()).flatten();
        Ok(values.map_or(f64::NAN, |values| values.iter().map(|value| value.norm()).fold(0.0, f64::max)))
    }
}
