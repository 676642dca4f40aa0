//! The Adam optimiser, on a network's own device.

use crate::error::require;
use crate::kernels::AdamStep;
use crate::network::{Bound, unbound};
use crate::{Buffer, Network, Real, Result};

const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// Adam with decoupled weight decay, for one network. Its constants are β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.
#[derive(Debug)]
pub struct Adam<T> {
    moments: Buffer<T>,
    weight_decay: f64,
    steps: i32,
}

impl<T: Real> Adam<T> {
    /// Each step will also shrink the parameters by the fraction `rate * weight_decay`.
    pub fn new(network: &Network<T>, weight_decay: f64) -> Result<Self> {
        Ok(Self { moments: network.device().zeros(2 * network.params()?.len())?, weight_decay, steps: 0 })
    }

    /// Moves the parameters against the gradients that the network holds.
    pub fn step(&mut self, network: &mut Network<T>, rate: f64) -> Result<()> {
        let (moments, params) = (self.moments.as_slice(), network.params()?);
        let same_place = match (moments.gpu(), params.gpu()) {
            (Some(ours), Some(theirs)) => ours.is(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        require!(same_place && moments.len() == 2 * params.len(), "this optimiser was made for another network");
        self.steps = self.steps.saturating_add(1);
        // Both corrections for the moments' start at zero are folded into the rate and ε.
        let spread = (1.0 - SQUARE_DECAY.powi(self.steps)).sqrt();
        let step = AdamStep {
            mean_decay: T::nearest(MEAN_DECAY),
            square_decay: T::nearest(SQUARE_DECAY),
            epsilon: T::nearest(EPSILON * spread),
            rate: T::nearest(rate * spread / (1.0 - MEAN_DECAY.powi(self.steps))),
            shrink: T::nearest(rate * self.weight_decay),
        };
        let Bound { params, grads } = network.bound.as_mut().ok_or_else(unbound)?;
        network.kernels.adam(step, grads.as_slice(), self.moments.as_mut_slice(), params.as_mut_slice())
    }
}
