//! Every method behind one interface: prepare for new values, then correct answers.

use std::sync::Arc;

use crate::condition::{Factors, Judge};
use crate::fixed::FixedLu;
use crate::krylov::{Krylov, regular_margin};
use crate::plan::Plan;
use crate::system::{Correct, System, probe};
use crate::{Error, Method, Options, Result};

/// How closely an iteration must fit the probe. A singular matrix misses it by about 0.1/√n at the least.
const PROBE_FIT: f64 = 1e-6;

pub(crate) trait Engine: Correct<f64> + Send {
    /// Gets ready for new values from the beginning, and refuses them if they are singular.
    fn prepare(&mut self, a: &mut System<f64>, options: &Options) -> Result<()>;

    /// Gets ready for new values by a short cut, and says whether that worked.
    fn reuse(&mut self, _: &System<f64>) -> Result<bool> {
        Ok(false)
    }

    /// How to solve many systems like `a` side by side, if this method can.
    fn recipe(&self, _: &System<f64>, _: &Options) -> Option<Recipe> {
        None
    }
}

/// What the systems of a batch share.
pub(crate) enum Recipe {
    Fixed { plan: Arc<Plan>, weights: Vec<f64>, alarm: f64 },
    Krylov { method: Method, max_iterations: usize },
}

impl Recipe {
    pub fn method(&self) -> Method {
        match *self {
            Self::Fixed { .. } => Method::FixedLu,
            Self::Krylov { method, .. } => method,
        }
    }
}

/// A factorisation that pivots afresh each time.
pub(crate) struct Direct<F> {
    factors: F,
    judge: Judge,
}

impl<F: Factors + Send + 'static> Direct<F> {
    pub fn boxed(factors: F, size: usize) -> Box<dyn Engine> {
        Box::new(Self { factors, judge: Judge::new(size) })
    }
}

impl<F: Factors> Correct<f64> for Direct<F> {
    fn correct(&mut self, a: &System<f64>, residual: &mut [f64], x: &mut [f64]) -> Result<usize> {
        self.factors.invert(a, residual, false)?;
        x.iter_mut().zip(residual).for_each(|(x, correction)| *x += *correction);
        Ok(1)
    }
}

impl<F: Factors + Send> Engine for Direct<F> {
    fn prepare(&mut self, a: &mut System<f64>, options: &Options) -> Result<()> {
        self.judge.factor(&mut self.factors, a, options)
    }
}

impl Engine for FixedLu<f64> {
    fn prepare(&mut self, a: &mut System<f64>, options: &Options) -> Result<()> {
        // If this fails, the weights no longer match the old pivots, so those must not be reused.
        self.alarm = 0.0;
        Judge::new(a.size()).factor(self, a, options)?;
        self.calibrate(a, options);
        Ok(())
    }

    fn reuse(&mut self, a: &System<f64>) -> Result<bool> {
        Ok(self.alarm > 0.0 && self.refactor(a) == 1.0)
    }

    fn recipe(&self, a: &System<f64>, _: &Options) -> Option<Recipe> {
        Some(Recipe::Fixed { plan: self.plan.clone(), weights: a.weights.clone(), alarm: self.alarm })
    }
}

/// A Krylov iteration on some device.
pub(crate) trait Iteration: Correct<f64> + Send {
    /// Takes new values.
    fn load(&mut self, a: &System<f64>) -> Result<()>;

    /// Lets the iteration end early, once the residual over the diagonal is this small.
    fn settle_for(&mut self, residual: f64);
}

impl Iteration for Krylov<f64> {
    fn load(&mut self, a: &System<f64>) -> Result<()> {
        self.precondition(a);
        Ok(())
    }

    fn settle_for(&mut self, residual: f64) {
        self.absolute = residual;
    }
}

/// An iteration, with the checks that stand in for pivots.
pub(crate) struct Iterative<I> {
    iteration: I,
    method: Method,
    max_iterations: usize,
    residual: Vec<f64>,
    response: Vec<f64>,
}

impl<I: Iteration + 'static> Iterative<I> {
    pub fn boxed(iteration: I, method: Method, max_iterations: usize, size: usize) -> Box<dyn Engine> {
        Box::new(Self { iteration, method, max_iterations, residual: vec![0.0; size], response: vec![0.0; size] })
    }
}

impl<I: Iteration> Iterative<I> {
    /// An iteration happily solves a singular system whose right-hand side is consistent. The probe's is not.
    fn fits_probe(&mut self, a: &System<f64>, options: &Options) -> Result<bool> {
        for (row, value) in self.residual.iter_mut().enumerate() {
            *value = a.row_sizes[row] * probe(row);
        }
        self.response.fill(0.0);
        self.iteration.settle_for(0.1 * PROBE_FIT);
        let outcome = self.iteration.correct(a, &mut self.residual, &mut self.response);
        self.iteration.settle_for(0.0);
        outcome?;
        Ok((0..a.size()).all(|row| {
            let miss = probe(row) - a.row_product(row, &self.response) / a.row_sizes[row];
            miss.abs() <= PROBE_FIT && self.response[row].abs() <= options.condition_limit()
        }))
    }
}

impl<I: Iteration> Correct<f64> for Iterative<I> {
    fn correct(&mut self, a: &System<f64>, residual: &mut [f64], x: &mut [f64]) -> Result<usize> {
        self.iteration.correct(a, residual, x)
    }
}

impl<I: Iteration> Engine for Iterative<I> {
    fn prepare(&mut self, a: &mut System<f64>, options: &Options) -> Result<()> {
        let method = self.method;
        let unsuited = |reason| Err(Error::Unsuited { method, reason });
        let dominance = a.dominance();
        if !dominance.is_finite() {
            return Err(Error::zero_diagonal(method));
        }
        if method == Method::Cg && !a.looks_definite() {
            return unsuited("it is not symmetric and definite");
        }
        self.iteration.load(a)?;
        if dominance > regular_margin(options) || self.fits_probe(a, options)? {
            Ok(())
        } else {
            unsuited("the iteration does not converge on it, and it may be singular")
        }
    }

    fn recipe(&self, a: &System<f64>, options: &Options) -> Option<Recipe> {
        let Self { method, max_iterations, .. } = *self;
        (a.dominance() > regular_margin(options)).then_some(Recipe::Krylov { method, max_iterations })
    }
}
