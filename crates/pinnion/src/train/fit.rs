//! Training one piece until its error is small enough: steps, new points, new scales and wider networks.

use pinnion_engine::Backend;

use super::architecture::Design;
use super::collocation::{Density, draw_all, resample};
use super::estimate::{History, Record, Yardsticks};
use super::growth::{Decision, Growth};
use super::levenberg::Levenberg;
use super::objective::Objective;
use super::scaling::Sizes;
use super::system::{Role, System};
use super::{Supervisor, knob};
use crate::model::piece::Piece;
use crate::random::Seed;
use crate::sample::{Resident, Sample};
use crate::vector::{dot, mean_square, product};
use crate::{Result, Status};

const STEPS_PER_RECORD: usize = 5;
const RECORDS_PER_ROUND: usize = 2;
const PROBES: usize = 4096;
const HELD_OUT: usize = 8192;

pub(super) struct Fit<'a> {
    pub objective: Objective<'a>,
    optimiser: Levenberg,
    design: Design,
    density: Density,
    growth: Growth,
    /// Points for each constraint but the measurements, and then each field's probes.
    held_out: Vec<(usize, Sample)>,
    held_out_points: Resident,
    pub history: History,
    sizes: Option<Sizes>,
    misfit: f64,
    rounds: usize,
    seed: Seed,
}

impl<'a> Fit<'a> {
    pub fn new(
        system: &'a System,
        backend: &'a mut dyn Backend,
        piece: Piece,
        design: Design,
        growth: Growth,
        seed: Seed,
    ) -> Result<Self> {
        let density = Density::new(system);
        let counts = density.counts(system, system.problem.train.points, piece.parameters.len());
        let objective = Objective::new(system, backend, piece, draw_all(system, &counts, seed.of("points", 0))?)?;
        let count = |role| if role == Role::Equation { HELD_OUT } else { HELD_OUT / 8 };
        let counts: Vec<usize> =
            system.constraints[..system.physical()].iter().map(|constraint| count(constraint.role)).collect();
        let probes = (system.constraints.len()..).zip(system.probes(PROBES, seed.of("probes", 0)));
        let held_out: Vec<_> =
            draw_all(system, &counts, seed.of("held out", 0))?.into_iter().enumerate().chain(probes).collect();
        let held_out_points = Resident::load(
            objective.backend,
            &objective.program,
            held_out.iter().map(|(term, sample)| (*term, sample)),
        )?;
        let (optimiser, history) = (Levenberg::new(), History::default());
        Ok(Self {
            objective,
            optimiser,
            design,
            density,
            growth,
            held_out,
            held_out_points,
            history,
            sizes: None,
            misfit: f64::INFINITY,
            rounds: 0,
            seed,
        })
    }

    /// Trains until the estimate is within `tolerance`, or there is a reason to stop.
    pub fn run(&mut self, tolerance: f64, supervisor: &mut Supervisor) -> Result<Status> {
        loop {
            let mut last = None;
            for _ in 0..knob("rpr", RECORDS_PER_ROUND as f64) as usize {
                let mut trained = Vec::new();
                let mut stop = None;
                for _ in 0..STEPS_PER_RECORD {
                    let residuals = self.optimiser.step(&mut self.objective)?.residuals;
                    trained = self.objective.points.split(&residuals).into_iter().map(mean_square).collect();
                    stop = supervisor.after_step(self.objective.piece.parameters.len());
                    if stop.is_some() {
                        break;
                    }
                }
                let record = self.record()?;
                let estimate = self.estimate();
                supervisor.note(estimate, self.residual());
                log::debug!(
                    "{} {:.2}s P {} rows {} train {:.1e} held {:.1e} best {:.1e} est {:.1e} lambda {:.1e} data {:.1e} {:.3e} {:?}",
                    supervisor.steps,
                    supervisor.seconds(),
                    self.objective.piece.parameters.len(),
                    self.objective.points.rows().iter().sum::<usize>(),
                    self.objective.physical_residual(&trained),
                    self.objective.physical_residual(&record.mean_squares),
                    self.residual(),
                    estimate.unwrap_or(f64::NAN),
                    self.optimiser.damping,
                    self.objective.balance.data_share,
                    self.misfit,
                    record.unknowns
                );
                if let (Ok(path), Some((best, piece))) = (std::env::var("TRUTH"), &self.history.best) {
                    let table = pinnion_table::Table::read(std::path::Path::new(&path))?;
                    let problem = self.objective.system.problem;
                    let column = |name: &str| table.header().names().iter().position(|n| n == name).map(|i| table.column(i).unwrap().iter().copied().step_by(1 + table.rows() / 2000 * 2).collect::<Vec<f64>>());
                    let sample = Sample::at(pinnion_geometry::Points { coordinates: problem.domain.axes().iter().map(|a| column(&a.name).unwrap()).collect(), normals: vec![] });
                    let mut error = 0.0f64;
                    for (field, expr) in problem.fields.iter().zip(self.objective.system.fields()) {
                        let Some(exact) = column(&field.name) else { continue };
                        let got = piece.evaluate(&[(expr, &sample)])?.remove(0);
                        let (got, exact): (Vec<f64>, Vec<f64>) = got.into_iter().zip(exact).filter(|(_, e)| e.is_finite()).unzip();
                        let flipped: Vec<f64> = got.iter().map(|x| -x).collect();
                        error = error.max(crate::vector::distance(&got, &exact).min(crate::vector::distance(&flipped, &exact)) / crate::vector::spread(&exact));
                    }
                    let yard = Yardsticks { fields: self.sizes.as_ref().unwrap().natural.clone(), unknowns: vec![1.0; 9] };
                    let list: Vec<(f64, f64)> = self.history.earlier.iter().map(|r| (self.objective.physical_residual(&r.mean_squares), crate::vector::worst(best.changes(r, &yard)).min(1e9))).collect();
                    eprintln!("TRUTH ({}, {:.3}, {error:e}, {:e}, {:.3?})", supervisor.steps, supervisor.seconds(), self.residual(), list.iter().map(|(r, c)| (r / self.residual(), c / error)).collect::<Vec<_>>());
                }
                if estimate.is_some_and(|estimate| estimate <= tolerance) {
                    return Ok(Status::Converged);
                }
                if let Some(status) = stop {
                    return Ok(status);
                }
                self.let_physics_win(&trained);
                last = Some((trained, record));
            }
            let (trained, record) = last.expect("a round has records");
            self.rounds += 1;
            let weights = self.objective.weights();
            let overfitted =
                self.density.answer_overfitting(&product(&weights, &trained), &product(&weights, &record.mean_squares));
            let shortfall = self.estimate().map(|estimate| estimate / tolerance);
            let best = self.history.best.as_ref().map_or(record.mean_squares, |(best, _)| best.mean_squares.clone());
            let objective = &self.objective;
            match self.growth.decide(
                best,
                |squares| objective.physical_residual(squares),
                shortfall,
                overfitted,
                supervisor,
            ) {
                Decision::GoOn => {}
                Decision::Stall => return Ok(Status::Stalled),
                Decision::Widen(width) => {
                    self.design.width = width;
                    self.replace_piece(self.design.widen(&self.objective.piece, self.seed.of("width", width)))?;
                    self.optimiser.damping *= knob("growdamp", 1.0);
                }
            }
            if let Some(piece) =
                self.sizes.as_ref().and_then(|sizes| sizes.rescaled(&self.objective.piece, knob("slack", 3.0)))
            {
                log::debug!("rescaled to {:?}", piece.scales);
                self.replace_piece(piece)?;
            }
            let system = self.objective.system;
            let counts =
                self.density.counts(system, system.problem.train.points, self.objective.piece.parameters.len());
            resample(&mut self.objective, &counts, self.seed.of("points", self.rounds))?;
        }
    }

    fn replace_piece(&mut self, piece: Piece) -> Result<()> {
        self.objective.replace_piece(piece)?;
        let samples = self.held_out.iter().map(|(term, sample)| (*term, sample));
        self.held_out_points = Resident::load(self.objective.backend, &self.objective.program, samples)?;
        Ok(())
    }

    fn record(&mut self) -> Result<Record> {
        let Objective { system, backend, piece, .. } = &mut self.objective;
        let mut residuals = self.held_out_points.evaluate(*backend, &piece.parameters)?;
        let mut fields = residuals.split_off(system.physical());
        self.sizes = Some(Sizes::measure(system, piece, &fields)?);
        let mut unknowns = piece.unknown_values();
        fields.truncate(system.problem.fields.iter().filter(|field| !field.hidden).count());
        unknowns.truncate(system.problem.unknowns.iter().filter(|unknown| !unknown.hidden).count());
        let record = Record {
            mean_squares: residuals.iter().map(|residuals| mean_square(residuals)).collect(),
            fields,
            unknowns,
        };
        let objective = &self.objective;
        self.history
            .offer(record.clone(), &objective.piece, |record| objective.physical_residual(&record.mean_squares));
        Ok(record)
    }

    /// The held-out residual of the best piece.
    pub fn residual(&self) -> f64 {
        self.history
            .best
            .as_ref()
            .map_or(f64::INFINITY, |(best, _)| self.objective.physical_residual(&best.mean_squares))
    }

    /// The estimated error of the best piece.
    pub fn estimate(&self) -> Option<f64> {
        let guesses = self
            .objective
            .system
            .problem
            .unknowns
            .iter()
            .map(|unknown| if unknown.guess == 0.0 { 1.0 } else { unknown.guess.abs() });
        let yardsticks = Yardsticks { fields: self.sizes.as_ref()?.natural.clone(), unknowns: guesses.collect() };
        self.history.estimate(&yardsticks, |record| self.objective.physical_residual(&record.mean_squares))
    }

    /// Once the measurements are fitted down to their noise, lightens them, or the equations would bend to the noise.
    fn let_physics_win(&mut self, trained: &[f64]) {
        let physical = self.objective.system.physical();
        if physical == trained.len() {
            return;
        }
        let misfit: f64 = trained[physical..].iter().sum();
        let is_settled = misfit > 0.8 * std::mem::replace(&mut self.misfit, misfit);
        let residual = self.objective.physical_residual(trained);
        let share = self.objective.balance.data_share;
        let unshared_loss = dot(&self.objective.weights()[physical..], &trained[physical..]) / share;
        if is_settled {
            let wanted = (residual * residual / unshared_loss).max(knob("datak", 10.0) * residual);
            self.objective.balance.data_share = wanted.clamp(0.1 * share, share);
        }
    }
}
