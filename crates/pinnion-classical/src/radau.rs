//! The Radau IIA method of four stages, which is of seventh order and L-stable.
//!
//! Over a step, each field is the quartic through its start that meets the equations at the four stages.

use crate::grid::weights;

pub(crate) const STAGES: usize = 4;
/// The start of a step and its stages, as fractions of it.
pub(crate) const INSTANTS: [f64; STAGES + 1] =
    [0.0, 0.088_587_959_512_703_94, 0.409_466_864_440_734_7, 0.787_659_461_760_847, 1.0];

/// The weights of the changes at the stages in a derivative of the quartic, at a fraction of the step.
pub(crate) fn stage_weights(fraction: f64, order: usize) -> Vec<f64> {
    weights(&INSTANTS, fraction, order).split_off(1)
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The changes over the next step, which is `ratio` times as long, if the quartics of the last one went on.
pub(crate) fn continued(changes: &[f64], ratio: f64) -> Vec<f64> {
    let ahead: Vec<Vec<f64>> = INSTANTS[1..].iter().map(|fraction| stage_weights(1.0 + ratio * fraction, 0)).collect();
    let stages = changes.chunks_exact(STAGES);
    stages.flat_map(|last| ahead.iter().map(|weights| dot(weights, last) - last[STAGES - 1])).collect()
}
