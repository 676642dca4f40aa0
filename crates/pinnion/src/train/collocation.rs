//! How many points each constraint gets, and which.

use rand::Rng;

use super::knob;
use super::objective::Objective;
use super::system::{Role, Source, System};
use crate::Result;
use crate::random::Seed;
use crate::sample::{Resident, Sample};

/// How many candidates are looked at for each point that is kept.
pub(super) const CANDIDATES: usize = 5;

/// Measurements beyond this many are condensed onto so many.
pub(super) const DATA_ROWS: usize = 4096;

/// The most by which overfitting can multiply a constraint's points.
const MAX_DENSITY: f64 = 8.0;

/// The number of points for each constraint, as a multiple of what the size of the networks calls for.
#[derive(Clone, Debug)]
pub(super) struct Density(Vec<f64>);

impl Density {
    pub fn new(system: &System) -> Self {
        Self(vec![1.0; system.constraints.len()])
    }

    /// Rows for each constraint: as the user says, or else in proportion to the number of parameters.
    pub fn counts(&self, system: &System, parameters: usize) -> Vec<usize> {
        let points = system.problem.train.points;
        let equations = system.constraints.iter().filter(|constraint| constraint.role == Role::Equation).count().max(1);
        let ours = knob("ppp", 2.0) * parameters as f64 / (equations as f64).powf(knob("eqpow", 0.7));
        let per_equation = points.map_or(ours, |points| points as f64);
        let count = |(index, density): (usize, &f64)| match system.constraints[index].role {
            Role::Equation if points.is_some() => per_equation,
            Role::Equation => per_equation * density,
            Role::Condition => (per_equation / 8.0).max(knob("mincond", 64.0)) * density,
            Role::Data if system.is_first_order() => system.constraints[index].measured_rows() as f64,
            Role::Data => DATA_ROWS as f64,
        };
        self.0.iter().enumerate().map(count).map(|count| count.ceil() as usize).collect()
    }

    /// After the networks have grown, which brings more points by itself.
    pub fn relax(&mut self) {
        self.0.iter_mut().for_each(|density| *density = density.powf(knob("relax", 0.8)));
    }

    /// Gives more points to each constraint that is met much better on its own points than on others.
    ///
    /// The arguments are weighted mean squares.
    pub fn answer_overfitting(&mut self, trained: &[f64], held_out: &[f64]) {
        let total: f64 = trained.iter().take(held_out.len()).sum();
        for ((density, trained), held_out) in self.0.iter_mut().zip(trained).zip(held_out) {
            if *held_out > knob("overfit", 4.0) * trained && *held_out > 0.5 * total {
                *density = (*density * 1.25).min(MAX_DENSITY);
            }
        }
    }
}

pub(super) fn draw_all(system: &System, counts: &[usize], seed: Seed) -> Result<Vec<Sample>> {
    counts.iter().enumerate().map(|(constraint, &count)| system.draw(constraint, count, seed)).collect()
}

/// New points: half spread evenly, and half in proportion to the size of the residual. Measurements stay as they are.
pub(super) fn resample(objective: &mut Objective, counts: &[usize], seed: Seed) -> Result<()> {
    let system = objective.system;
    let draw = |(index, constraint): (usize, &super::system::Constraint)| match constraint.source {
        Source::Table(..) => Ok(objective.samples[index].clone()),
        _ => system.draw(index, counts[index] * if constraint.is_continuous() { CANDIDATES } else { 1 }, seed),
    };
    let mut samples: Vec<Sample> = system.constraints.iter().enumerate().map(draw).collect::<Result<_>>()?;
    let chosen: Vec<usize> = (0..samples.len()).filter(|&index| system.constraints[index].is_continuous()).collect();
    let candidates =
        Resident::load(objective.backend, &objective.program, chosen.iter().map(|&index| (index, &samples[index])))?;
    for (index, residuals) in
        chosen.into_iter().zip(candidates.evaluate(objective.backend, &objective.piece.parameters)?)
    {
        samples[index] = samples[index].select(&choose(&residuals, counts[index], seed.of("choice", index)));
    }
    objective.replace_samples(samples)
}

fn choose(residuals: &[f64], count: usize, seed: Seed) -> Vec<usize> {
    let count = count.min(residuals.len());
    let even = (count as f64 * knob("even", 0.5)).ceil() as usize;
    // An exponential race: the first to finish are a weighted sample without replacement.
    let mut generator = seed.generator();
    let finish = |row: usize| (-generator.random::<f64>().ln() / residuals[row].abs().powf(knob("radpow", 1.0)), row);
    let mut race: Vec<(f64, usize)> = (even..residuals.len()).map(finish).collect();
    if count - even < race.len() {
        race.select_nth_unstable_by(count - even, |a, b| a.0.abs().total_cmp(&b.0.abs()));
    }
    (0..even).chain(race.into_iter().map(|(_, row)| row)).take(count).collect()
}
