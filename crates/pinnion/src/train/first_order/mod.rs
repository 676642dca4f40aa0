//! Optimisers that need the gradient alone, and so memory in proportion to the parameters.

mod batches;
mod lbfgs;
mod rounds;
mod sensitivity;
mod wolfe;

pub(super) use batches::Batches;
use lbfgs::Lbfgs;
pub(super) use rounds::Rounds;
pub(super) use sensitivity::estimate_row_squares;

use super::objective::Objective;
use crate::random::Seed;
use crate::vector::dot;
use crate::{Optimizer, Result};

pub(crate) const DEFAULT_MOMENTUM: f64 = 0.9;

/// How much of Adam's averages of the gradient, and of its square, each step keeps.
const ADAM_DECAYS: (f64, f64) = (0.9, 0.999);

/// Far below the usual 1e-8, which is the size of real gradients once the residuals are small.
const ADAM_EPSILON: f64 = 1e-12;

/// The loss and its gradient at some parameters.
#[derive(Clone, Debug)]
pub(super) struct Slope {
    loss: f64,
    gradient: Vec<f64>,
}

impl Slope {
    fn is_finite(&self) -> bool {
        (self.loss + dot(&self.gradient, &self.gradient)).is_finite()
    }
}

/// What a step did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stepped {
    /// It moved, and this was the loss: on its batch before the move, or for a search on all points after it.
    Moved(f64),
    /// No move lowers this loss.
    Stuck(f64),
    /// The loss or its gradient is not finite, and nothing has moved.
    Diverged,
}

/// An optimiser with what it remembers.
#[derive(Clone, Debug)]
pub(super) enum Rule {
    Adam { mean: Vec<f64>, mean_square: Vec<f64>, steps: f64 },
    Sgd { velocity: Vec<f64>, momentum: f64 },
    Lbfgs(Lbfgs),
}

impl Rule {
    /// For `size` parameters, unless the optimiser is not of the first order.
    pub fn new(optimizer: Optimizer, size: usize, momentum: f64) -> Option<Self> {
        match optimizer {
            Optimizer::GaussNewton => None,
            Optimizer::Adam => Some(Self::Adam { mean: vec![0.0; size], mean_square: vec![0.0; size], steps: 0.0 }),
            Optimizer::Sgd => Some(Self::Sgd { velocity: vec![0.0; size], momentum }),
            Optimizer::Lbfgs => Some(Self::Lbfgs(Lbfgs::default())),
        }
    }

    /// Gets ready for the objective's present points and weights, and gives the batches of an epoch.
    pub fn begin(&mut self, objective: &mut Objective, batch_size: usize, seed: Seed) -> Result<Batches> {
        if let Self::Lbfgs(lbfgs) = self {
            lbfgs.forget_slope();
            return Batches::new(objective, usize::MAX, seed);
        }
        Batches::new(objective, batch_size, seed)
    }

    /// Moves the objective's parameters by the batch of this index.
    pub fn step(&mut self, objective: &mut Objective, batches: &Batches, index: usize, rate: f64) -> Result<Stepped> {
        let Objective { backend, points, piece, .. } = objective;
        let mut slope_at = |parameters: &[f64]| batches.slope(index, *backend, points, parameters);
        let parameters = &mut piece.parameters;
        match self {
            Self::Lbfgs(lbfgs) => lbfgs.step(parameters, &mut slope_at),
            Self::Adam { mean, mean_square, steps } => downhill(slope_at(parameters)?, |gradient| {
                let (first, second) = ADAM_DECAYS;
                *steps += 1.0;
                let (rate, unbias) = (rate / (1.0 - first.powf(*steps)), 1.0 / (1.0 - second.powf(*steps)));
                for (((parameter, mean), square), slope) in
                    parameters.iter_mut().zip(mean).zip(mean_square).zip(gradient)
                {
                    *mean += (1.0 - first) * (slope - *mean);
                    *square += (1.0 - second) * (slope * slope - *square);
                    *parameter -= rate * *mean / ((unbias * *square).sqrt() + ADAM_EPSILON);
                }
            }),
            Self::Sgd { velocity, momentum } => downhill(slope_at(parameters)?, |gradient| {
                for ((parameter, velocity), slope) in parameters.iter_mut().zip(velocity).zip(gradient) {
                    *velocity = *momentum * *velocity + slope;
                    *parameter -= rate * *velocity;
                }
            }),
        }
    }
}

fn downhill(slope: Slope, update: impl FnOnce(&[f64])) -> Result<Stepped> {
    if !slope.is_finite() {
        return Ok(Stepped::Diverged);
    }
    update(&slope.gradient);
    Ok(Stepped::Moved(slope.loss))
}
