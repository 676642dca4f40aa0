//! Runs one real system through the methods: reuse what is there, prepare afresh if that fails, then move on to a
//! sturdier method.

use std::sync::Arc;

use crate::choose::{Choice, Chooser, Usage};
use crate::cuda;
use crate::engine::{Direct, Engine, Iterative, Recipe};
use crate::fixed::FixedLu;
use crate::krylov::Krylov;
use crate::library::{Cholesky, DenseLu, SparseLu};
use crate::pattern::Pattern;
use crate::system::System;
use crate::{Device, Error, Method, Options, Report, Result};

struct Running {
    engine: Box<dyn Engine>,
    choice: Choice,
    device: Device,
}

pub(crate) struct Driver {
    a: System<f64>,
    options: Options,
    chooser: Chooser,
    running: Option<Running>,
    /// Whether the engine was prepared for these very values; or why they cannot be solved.
    prepared: Result<bool>,
    residual: Vec<f64>,
}

impl Driver {
    pub fn new(pattern: Arc<Pattern>, options: Options, usage: Usage) -> Self {
        let residual = vec![0.0; pattern.size()];
        let chooser = Chooser::new(usage, options);
        Self { a: System::new(pattern), options, chooser, running: None, prepared: Err(Error::Empty), residual }
    }

    pub fn pattern(&self) -> &Pattern {
        &self.a.pattern
    }

    /// Takes the caller's values.
    pub fn factor(&mut self, given: &[f64]) -> Result<()> {
        let parts = self.a.pattern.parts;
        self.prepared = self.try_factor(given).map_err(|error| error.renumbered(parts));
        self.prepared.clone().map(drop)
    }

    /// Solves for one right-hand side. After an error, `x` is zero.
    pub fn solve(&mut self, b: &[f64], x: &mut [f64]) -> Result<Report> {
        self.try_solve(b, x).inspect_err(|_| x.fill(0.0))
    }

    /// How to solve systems like this one side by side, and what each would cost in nanoseconds.
    pub fn recipe(&self) -> Option<(Recipe, f64)> {
        let running = self.running.as_ref()?;
        Some((running.engine.recipe(&self.a, &self.options)?, running.choice.nanoseconds))
    }

    fn try_factor(&mut self, given: &[f64]) -> Result<bool> {
        self.a.load(given)?;
        if let Some(running) = &mut self.running
            && running.engine.reuse(&self.a)?
        {
            return Ok(false);
        }
        self.prepare()
    }

    fn prepare(&mut self) -> Result<bool> {
        loop {
            let running = match self.running.take() {
                Some(running) => running,
                None => self.chooser.first(&self.a).and_then(|choice| self.start(choice))?,
            };
            match self.running.insert(running).engine.prepare(&mut self.a, &self.options) {
                Ok(()) => return Ok(true),
                Err(error @ Error::Unsuited { .. }) => self.move_on(error)?,
                Err(error) => return Err(error),
            }
        }
    }

    /// Starts the next method, or fails with `error` if there is none.
    fn move_on(&mut self, error: Error) -> Result<()> {
        let choice = self.chooser.next(&self.a)?.ok_or(error)?;
        self.running = Some(self.start(choice)?);
        Ok(())
    }

    fn start(&mut self, choice: Choice) -> Result<Running> {
        let (pattern, size) = (&self.a.pattern, self.a.size());
        if let Some((engine, device)) = cuda::engine(choice, pattern, &self.options)? {
            return Ok(Running { engine, choice, device });
        }
        let Choice { method, max_iterations, .. } = choice;
        let engine = match method {
            Method::FixedLu => Box::new(FixedLu::unplanned()),
            Method::Cholesky => Direct::boxed(Cholesky::new(pattern, self.chooser.ordering(pattern)?)?, size),
            Method::DenseLu => Direct::boxed(DenseLu::new(size)?, size),
            Method::SparseLu | Method::Auto => Direct::boxed(SparseLu::new(pattern)?, size),
            Method::Cg | Method::Bicgstab => {
                Iterative::boxed(Krylov::new(method, max_iterations, size, &self.options), method, max_iterations, size)
            }
        };
        Ok(Running { engine, choice, device: Device::Cpu })
    }

    fn try_solve(&mut self, b: &[f64], x: &mut [f64]) -> Result<Report> {
        let (tolerance, parts) = (self.options.tolerance, self.a.pattern.parts);
        loop {
            let prepared = self.prepared.clone()?;
            let Running { engine, choice, device } = self.running.as_mut().ok_or(Error::Empty)?;
            let method = choice.method;
            let (accuracy, iterations) = self.a.refine(engine.as_mut(), tolerance, b, x, &mut self.residual)?;
            if accuracy.worst <= tolerance {
                return Ok(Report { method, device: *device, backward_error: accuracy.plain, iterations });
            }
            if let Some(row) = b.iter().position(|value| !value.is_finite()) {
                return Err(Error::RhsNotFinite { row: row / parts });
            }
            if prepared {
                let overflow = x.iter().position(|value| !value.is_finite());
                self.move_on(match overflow.filter(|_| !method.is_iterative()) {
                    Some(row) => Error::OutOfRange { row: row / parts },
                    None => Error::NotConverged { method, backward_error: accuracy.worst.min(1.0), tolerance },
                })?;
            }
            self.prepared = self.prepare().map_err(|error| error.renumbered(parts));
        }
    }
}
