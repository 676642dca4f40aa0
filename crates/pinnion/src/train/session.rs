//! Training that its caller drives: networks of a fixed size, an epoch at a time, with no goal and no estimate.
//!
//! All that lasts from one call to the next is on the host, so any backend can take the next.

use std::ops::ControlFlow;

use pinnion_engine::Backend;
use pinnion_geometry::Points;
use pinnion_lang::Symbol;
use pinnion_problem::Problem;

use super::architecture::Design;
use super::balance::Balance;
use super::collocation::{Density, draw_all, resample};
use super::first_order::{Batches, Rule, Stepped};
use super::levenberg::Levenberg;
use super::objective::Objective;
use super::pilot::Pilot;
use super::plan::{self, Plan};
use super::system::{Role, Source, System};
use super::typical_program;
use crate::device::{Engine, Opening};
use crate::model::piece::Piece;
use crate::random::Seed;
use crate::sample::{Resident, Sample};
use crate::vector::{dot, product};
use crate::{DeviceChoice, Ending, Error, Optimizer, Options, Result};

pub(crate) struct Session {
    pub piece: Piece,
    pub epochs: usize,
    /// For each constraint of the last call.
    samples: Vec<Sample>,
    balance: Balance,
    /// Times that the points have been drawn again, and epochs since the last.
    rounds: usize,
    round_epochs: usize,
    memory: Option<Memory>,
    seed: Seed,
}

/// What the last optimiser remembers.
struct Memory {
    /// The optimiser and its momentum.
    of: (Optimizer, f64),
    first_order: Option<Rule>,
    levenberg: Levenberg,
}

/// What one call is to do.
pub(crate) struct Course<'a> {
    pub optimizer: Optimizer,
    pub momentum: f64,
    pub batch_size: usize,
    pub epochs: usize,
    /// Epochs between new points and weights, or zero to keep them.
    pub resample_every: usize,
    /// The learning rate of each epoch.
    pub rate: &'a dyn Fn(usize) -> f64,
    /// Is told the loss of each epoch.
    pub watcher: &'a mut dyn FnMut(f64) -> ControlFlow<()>,
}

impl Session {
    /// Starts opening a device for the session of `problem`, whose optimiser is of the first order.
    pub fn open(
        problem: &Problem,
        choice: DeviceChoice,
        precision: pinnion_engine::Precision,
        options: &Options,
    ) -> Result<Opening> {
        let system = System::new(problem)?;
        plan::check_memory(&system, true)?;
        Ok(Opening::for_training(choice, precision, Some(typical_program(problem)?), options, plan::points(&system)))
    }

    /// Scales the fields and makes their networks. The result is the same whatever the device.
    pub fn new(problem: &Problem) -> Result<Self> {
        let (system, seed) = (System::new(problem)?, Seed(problem.train.seed.unwrap_or(0)));
        let pilot = Pilot::run(&system, seed.of("pilot", 0))?;
        let mut host = Engine::cpu(pinnion_engine::Precision::F64);
        let design = Design::sized(&system, Plan::new(&system, &host).first, pilot.frequency());
        let piece = pilot.hand_over(&system, design, &mut *host.backend, seed)?;
        let samples = draw_all(&system, &counts(&system, &piece), seed.of("points", 0))?;
        Ok(Self { piece, epochs: 0, samples, balance: Balance::new(), rounds: 0, round_epochs: 0, memory: None, seed })
    }

    /// After the parameters have been set from outside.
    pub fn forget_steps(&mut self) {
        self.memory = None;
    }

    /// Trains on `problem`, which may have other measurements than last time. A failure keeps the epochs before it.
    pub fn run(&mut self, problem: &Problem, backend: &mut dyn Backend, course: Course) -> Result<Ending> {
        let system = System::new(problem)?;
        let (physical, counts) = (system.physical(), counts(&system, &self.piece));
        let measured = (physical..counts.len()).map(|table| system.draw(table, counts[table], self.seed));
        let measured: Vec<Sample> = measured.collect::<Result<_>>()?;
        if !measured.iter().map(|new| &new.slots).eq(self.samples[physical..].iter().map(|old| &old.slots)) {
            self.balance = Balance::new();
        }
        self.samples.splice(physical.., measured);
        let mut objective = Objective::new(&system, backend, self.piece.clone(), self.samples.clone())?;
        objective.balance = self.balance.clone();

        let of = (course.optimizer, course.momentum);
        let mut memory = self.memory.take().filter(|memory| memory.of == of).unwrap_or_else(|| Memory {
            of,
            first_order: Rule::new(course.optimizer, self.piece.parameters.len(), course.momentum),
            levenberg: Levenberg::new(),
        });
        let ending = self.epochs(&mut objective, &mut memory, &counts, course)?;
        (self.samples, self.balance) = (objective.samples, objective.balance);
        self.memory = (ending != Ending::Diverged).then_some(memory);
        Ok(ending)
    }

    fn epochs(
        &mut self,
        objective: &mut Objective,
        memory: &mut Memory,
        counts: &[usize],
        course: Course,
    ) -> Result<Ending> {
        let mut batches = None;
        // The parameters at the start of the last epoch that went well. Those at its end have not been tried yet.
        let mut sound = self.piece.parameters.clone();
        for epoch in 0..course.epochs {
            if (1..=self.round_epochs).contains(&course.resample_every) {
                batches = None;
                resample(objective, counts, self.seed.of("points", self.rounds + 1))?;
                objective.balance.forget_gains();
                (self.rounds, self.round_epochs) = (self.rounds + 1, 0);
            }
            let stepped = match &mut memory.first_order {
                None => gauss_newton_epoch(&mut memory.levenberg, objective)?,
                Some(rule) => {
                    let seed = self.seed.of("batches", self.rounds);
                    let dealt = batches.take().map_or_else(|| rule.begin(objective, course.batch_size, seed), Ok)?;
                    first_order_epoch(rule, objective, batches.insert(dealt), (course.rate)(epoch))?
                }
            };
            let (Stepped::Moved(loss) | Stepped::Stuck(loss)) = stepped else {
                self.piece.parameters = sound;
                objective.balance = Balance::new();
                return Ok(Ending::Diverged);
            };
            sound = std::mem::replace(&mut self.piece.parameters, objective.piece.parameters.clone());
            let is_stuck = matches!(stepped, Stepped::Stuck(_));
            let is_hopeless = is_stuck && (self.round_epochs == 0 || course.resample_every == 0);
            // New points may free a search that is stuck.
            self.round_epochs = if is_stuck { usize::MAX } else { self.round_epochs.saturating_add(1) };
            self.epochs += 1;
            if (course.watcher)(loss).is_break() {
                return Ok(Ending::Stopped);
            } else if is_hopeless {
                return Ok(Ending::Stalled);
            }
        }
        Ok(Ending::Completed)
    }

    /// The mean squared error of the fields against `targets` or, with none, the sum of each equation's mean squared
    /// residual. With `differentiate`, its gradient too.
    pub fn evaluate(
        &self,
        problem: &Problem,
        backend: &mut dyn Backend,
        points: &Points,
        targets: Option<&[(Points, Vec<f64>)]>,
        differentiate: bool,
    ) -> Result<(f64, Vec<f64>)> {
        let system = System::new(problem)?;
        let samples: Vec<(usize, Sample)> = match targets {
            Some(fields) => {
                (system.constraints.len()..).zip(fields.iter().map(|(points, _)| Sample::at(points.clone()))).collect()
            }
            None => equations_at(&system, points),
        };
        let loaded = Resident::load(
            backend,
            &system.program(&self.piece),
            samples.iter().map(|(term, sample)| (*term, sample)),
        )?;
        let mut misfits = backend.residuals(&loaded.loaded, &self.piece.parameters)?;
        if misfits.is_empty() {
            return Err(Error::input("no equation holds at any of these points"));
        }
        let wanted = targets.into_iter().flatten().flat_map(|(_, values)| values);
        misfits.iter_mut().zip(wanted).for_each(|(value, target)| *value -= target);
        let shares = |&rows: &usize| {
            std::iter::repeat_n(2.0 / if targets.is_some() { misfits.len() } else { rows } as f64, rows)
        };
        let cotangent = product(&misfits, &loaded.rows().iter().flat_map(shares).collect::<Vec<_>>());
        let gradient = if differentiate {
            backend.pullback(&loaded.loaded, &self.piece.parameters, &cotangent)?
        } else {
            Vec::new()
        };
        Ok((0.5 * dot(&cotangent, &misfits), gradient))
    }
}

/// Rows for each constraint, with every measurement.
fn counts(system: &System, piece: &Piece) -> Vec<usize> {
    let usual = Density::new(system).counts(system, piece.parameters.len());
    usual
        .into_iter()
        .zip(&system.constraints)
        .map(|(count, constraint)| count.max(constraint.measured_rows()))
        .collect()
}

/// The term of each equation that needs no normal, with those of the points at which it holds.
fn equations_at(system: &System, points: &Points) -> Vec<(usize, Sample)> {
    let mut samples = Vec::new();
    for (term, constraint) in system.constraints.iter().enumerate() {
        let has_normal = constraint.residual.symbols().iter().any(|symbol| matches!(symbol, Symbol::Normal(_)));
        if let (Role::Equation, Source::Place(place), false) = (constraint.role, &constraint.source, has_normal) {
            let rows: Vec<usize> = (0..points.len()).filter(|&row| place.contains(&points.point(row))).collect();
            samples.push((term, Sample::at(points.select(&rows))));
        }
    }
    samples
}

fn first_order_epoch(rule: &mut Rule, objective: &mut Objective, batches: &Batches, rate: f64) -> Result<Stepped> {
    let mut total = 0.0;
    for index in 0..batches.count() {
        match rule.step(objective, batches, index, rate)? {
            Stepped::Moved(loss) => total += loss,
            other => return Ok(other),
        }
    }
    Ok(Stepped::Moved(total / batches.count() as f64))
}

fn gauss_newton_epoch(levenberg: &mut Levenberg, objective: &mut Objective) -> Result<Stepped> {
    let (weights, before) = (objective.row_weights()?, objective.piece.parameters.clone());
    let weighted = product(&weights, &levenberg.step(objective)?.residuals);
    Ok(match dot(&weighted, &weighted) {
        loss if !loss.is_finite() => Stepped::Diverged,
        loss if objective.piece.parameters == before => Stepped::Stuck(loss),
        loss => Stepped::Moved(loss),
    })
}
