//! Fitting unknowns to measurements with the physics exact: Levenberg-Marquardt over the unknowns alone.
//!
//! Each misfit takes a forward solve on cells. Its Jacobian is by differences between solves on the same cells. The fit
//! is repeated with ever more accurate solves, and its error is how far the last of those has moved it.

use faer::Mat;
use pinnion_cells::{Device, Failure, Reading, Stop};
use pinnion_optim::Regression;
use pinnion_optim::linear::Qr;
use pinnion_optim::vector::{dot, plus_scaled};
use pinnion_problem::norm::{error_scale, worst};
use pinnion_problem::{Problem, Unknown};

use super::inference::{Inference, has_noise};
use super::misfit::Misfit;
use super::spread::{Spread, SpreadGrids};
use crate::discretise::{CollocationProblem, floating_fields};
use crate::estimate::Probes;
use crate::forward::{self, Forward, Guess, error_of};
use crate::space::{Solution, Space};
use crate::wording::names;

/// A fit under way.
pub(crate) struct ReducedFit<'a> {
    collocation: &'a CollocationProblem<'a>,
    device: &'a Device,
    /// The visible unknowns.
    values: Vec<f64>,
    /// The solution at those, or else a guess.
    solution: Option<Solution>,
    /// The tolerance of the next forward solves.
    accuracy: f64,
    /// For each unknown, the step of its difference quotient.
    increments: Vec<f64>,
    /// Those of the last accuracy.
    misfits: Vec<f64>,
    levels: usize,
    /// Whether `solution` is a fit to all rows of the tables.
    is_whole: bool,
}

/// The fit at one accuracy.
pub(crate) struct Fitted {
    pub solution: Solution,
    /// Whether there was one at a lower accuracy to compare it with.
    is_compared: bool,
    pub outputs: Vec<Reading>,
    /// That of the fields, the unknowns and the outputs. It is infinite at the first accuracy.
    pub error: f64,
    pub inference: Inference,
    /// The unknowns that the measurements leave free.
    pub free: Vec<usize>,
    /// That of the others, under noise of the stated size.
    pub covariance: Vec<Vec<f64>>,
    /// Whether it explains enough of the measurements that another minimum is not worth looking for.
    pub is_plausible: bool,
}

impl Fitted {
    /// What is free, as a clause. The first accuracy is too rough to tell.
    pub fn freedom(&self, problem: &Problem) -> Option<String> {
        let free = names(self.free.iter().map(|&index| problem.unknowns[index].name.as_str()));
        (self.is_compared && !self.free.is_empty())
            .then(|| format!("{free} can change and the fit is as good as before"))
    }
}

/// The unknowns at one iteration, with what they give.
struct Iterate {
    values: Vec<f64>,
    solution: Solution,
    misfits: Vec<f64>,
}

fn square(misfits: &[f64]) -> f64 {
    worst([dot(misfits, misfits)])
}

impl<'a> ReducedFit<'a> {
    /// There is none unless cells take the problem once its unknowns are given, and the measurements fix nothing else.
    pub fn new(collocation: &'a CollocationProblem<'a>, device: &'a Device, guess: Option<&Solution>) -> Option<Self> {
        let problem = collocation.problem;
        let unknowns = problem.visible_unknowns();
        let mut values: Vec<f64> = unknowns.iter().map(|unknown| unknown.guess).collect();
        values.iter_mut().zip(guess.map(Solution::unknowns).unwrap_or_default()).for_each(|(value, own)| *value = own);
        let forward = problem.at_unknowns(&values);
        let fixes_a_level = floating_fields(&forward) != floating_fields(problem);
        let tuning = &collocation.tuning().fit;
        (collocation.has_measurements() && !fixes_a_level && forward::obstacle(&forward).is_none()).then(|| Self {
            collocation,
            device,
            increments: unknowns.iter().zip(&values).map(|(own, value)| tuning.response * size(own, *value)).collect(),
            values,
            solution: guess.cloned(),
            accuracy: collocation.settings.tolerance.max(tuning.first_accuracy),
            misfits: Vec::new(),
            levels: 0,
            is_whole: false,
        })
    }

    /// Fits at the next accuracy.
    pub fn refine(&mut self, stop: Stop) -> Result<Fitted, Failure> {
        let CollocationProblem { problem, settings, .. } = *self.collocation;
        let tuning = &settings.tuning.fit;
        if self.accuracy < tuning.last_accuracy {
            return Err(Failure::Exhausted("the fit still moves when the equations are solved to rounding".into()));
        }
        let rows = if self.levels == 0 { tuning.first_rows } else { usize::MAX };
        let misfit = Misfit::new(self.collocation, rows).map_err(|_| Failure::NotFinite)?;
        let mut descent = self.descend(&misfit, stop)?;
        if self.levels == 0 {
            descent = self.leave_saddle(descent, &misfit, stop)?;
        }
        let Descent { at, forward, regression, leftover } = descent;

        let probes = Probes::new(self.collocation);
        let earlier = self.solution.replace(at.solution.clone()).filter(|_| self.is_whole);
        self.is_whole = misfit.is_whole;
        // An unknown whose effect is lost in the error of the solves may rest anywhere, and on a bound does not even move.
        let before = std::mem::replace(&mut self.misfits, at.misfits.clone());
        let noise = earlier.as_ref().map_or(f64::INFINITY, |_| square(&plus_scaled(&before, -1.0, &at.misfits)).sqrt());
        let effect = |index: usize| regression.effect(index) * size(&problem.unknowns[index], at.values[index]);
        let is_clear = (0..at.values.len()).all(|index| noise <= tuning.most_noise * effect(index));
        let change = earlier.as_ref().filter(|_| is_clear).and_then(|own| probes.difference(own, &at.solution).ok());
        let reached = forward.error.clamp(tuning.most_margin * self.accuracy, self.accuracy);
        self.accuracy = settings.tolerance.min(reached / tuning.tightening);
        self.levels += 1;

        let is_idle = |index: usize| effect(index) < tuning.least_effect * misfit.variation;
        let determined = regression.determined();
        let free: Vec<usize> = (0..determined.len()).filter(|&index| !determined[index] || is_idle(index)).collect();
        let mut inference = Inference::of_fit(problem, &at.values, square(&at.misfits), &settings.tuning.inverse);
        let is_plausible = self.is_plausible(&at, &misfit);
        self.values.clone_from(&at.values);
        let outputs = at.solution.outputs(problem, &problem.outputs, earlier.as_ref(), settings.tolerance);
        let error = forward.error + leftover + worst([change.unwrap_or(f64::INFINITY), error_of(&outputs)]);
        if error <= settings.tolerance && free.is_empty() && has_noise(problem) {
            inference.spreads = self.spreads(&forward, &at, &regression, stop)?;
        }
        Ok(Fitted {
            solution: at.solution,
            is_compared: earlier.is_some(),
            outputs,
            error,
            inference,
            free,
            covariance: regression.covariance(),
            is_plausible,
        })
    }

    fn spreads(&self, forward: &Forward, at: &Iterate, fit: &Regression, stop: Stop) -> Result<Vec<Spread>, Failure> {
        let problem = self.collocation.problem;
        let grids = SpreadGrids::new(problem, &at.solution);
        let table = grids.tabulate(&at.solution);
        let mut jacobian = Mat::zeros(table.len(), at.values.len());
        for (index, &length) in self.increments.iter().enumerate() {
            let mut values = at.values.clone();
            let increment = within_bounds(&problem.unknowns[index], values[index], length);
            values[index] += increment;
            let moved = forward.replay(&problem.at_unknowns(&values), stop)?.with_unknowns(&values);
            let changes = plus_scaled(&grids.tabulate(&moved.into()), -1.0, &table);
            jacobian.col_as_slice_mut(index).iter_mut().zip(changes).for_each(|(entry, own)| *entry = own / increment);
        }
        Ok(grids.spreads(jacobian.as_ref(), fit.covariance_root().as_ref()))
    }

    /// Unknowns that play the same part, and start equal, stay so. Those that seem free are therefore moved apart once.
    fn leave_saddle(&mut self, descent: Descent, misfit: &Misfit, stop: Stop) -> Result<Descent, Failure> {
        let determined = descent.regression.determined();
        if !determined.contains(&false) {
            return Ok(descent);
        }
        self.values.clone_from(&descent.at.values);
        let limits = self.limits(&self.values, false);
        let length = self.collocation.tuning().fit.short_step;
        for (rank, index) in (0..determined.len()).filter(|&index| !determined[index]).enumerate() {
            let size = size(&self.collocation.problem.unknowns[index], self.values[index]);
            let step = (-1.0_f64).powi(rank as i32) * length * size / (1 + rank / 2) as f64;
            self.values[index] += step.clamp(limits[index].0, limits[index].1);
        }
        match self.descend(misfit, stop) {
            Ok(other) if square(&other.at.misfits) < square(&descent.at.misfits) => Ok(other),
            Err(failure @ (Failure::Stopped | Failure::Device(_))) => Err(failure),
            _ => Ok(descent),
        }
    }

    fn is_plausible(&self, at: &Iterate, misfit: &Misfit) -> bool {
        let tuning = &self.collocation.tuning().fit;
        let measurements = &self.collocation.problem.measurements;
        let rows: usize = measurements.iter().map(|data| data.values.len()).sum();
        let noise = if measurements.iter().all(|data| data.sigma.is_some()) { (rows as f64).sqrt() } else { 0.0 };
        square(&at.misfits).sqrt() <= (tuning.plausible * misfit.variation).max(tuning.plausible_noise * noise)
    }

    /// Long steps are tried on cells of their own, and short ones on the last of those, where the misfit is smooth.
    fn descend(&mut self, misfit: &Misfit, stop: Stop) -> Result<Descent, Failure> {
        let tuning = &self.collocation.tuning().fit;
        let goal = tuning.step_share * self.accuracy;
        let mut forward = self.solve(&self.values, self.solution.as_ref(), stop)?;
        let mut at = self.replay(&forward, self.values.clone(), misfit, stop)?;
        let mut regression = self.linearise(&forward, &at, misfit, stop)?;
        let mut damping = if self.solution.is_some() { 0.0 } else { tuning.first_damping };
        let mut may_reach_bounds = true;
        let mut moved = 0.0;
        for iteration in 0..tuning.iterations {
            let whole = regression.step(0.0, &self.limits(&at.values, true));
            let leftover = self.length(&at.values, &whole).max(regression.response(&whole) / misfit.variation);
            let is_hopeless = iteration > tuning.patience && !self.is_plausible(&at, misfit);
            if leftover <= goal || damping > tuning.most_damping {
                return Ok(Descent { at, forward, regression, leftover });
            } else if is_hopeless {
                break;
            }
            let step = regression.step(damping, &self.limits(&at.values, may_reach_bounds));
            let values = plus_scaled(&at.values, 1.0, &step);
            let length = self.length(&at.values, &step).max(regression.response(&step) / misfit.variation);
            let attempt = || {
                let own = (moved + length > tuning.short_step).then(|| self.solve(&values, Some(&at.solution), stop));
                let own = own.transpose()?;
                Ok((self.replay(own.as_ref().unwrap_or(&forward), values.clone(), misfit, stop)?, own))
            };
            let trial = match attempt() {
                Err(failure @ (Failure::Stopped | Failure::Device(_))) => return Err(failure),
                trial => trial.ok(),
            };
            let fall = trial.as_ref().map_or(-1.0, |(trial, _)| square(&at.misfits) - square(&trial.misfits));
            let ratio = fall / regression.predicted_fall(&step);
            log::debug!("the fit tries {values:?} with the damping {damping:.0e}, and gains {ratio:.2} of its hope");
            may_reach_bounds = fall > 0.0;
            let Some((trial, own)) = trial.filter(|_| fall > 0.0) else {
                damping = (tuning.damping_rise * damping).max(tuning.first_damping);
                continue;
            };
            moved = if own.is_some() { 0.0 } else { moved + length };
            forward = own.unwrap_or(forward);
            at = trial;
            damping *= if ratio > 0.5 { tuning.damping_rise.recip() } else { 1.0 };
            regression = self.linearise(&forward, &at, misfit, stop)?;
        }
        Err(Failure::Exhausted("the unknowns do not settle".into()))
    }

    fn solve(&self, values: &[f64], guess: Option<&Solution>, stop: Stop) -> Result<Forward, Failure> {
        let of = self.collocation.problem;
        let guess = guess.map(|solution| Guess { of, solution, parameters: &[] });
        Forward::solve(&of.at_unknowns(values), self.accuracy, self.device, guess, stop).map_err(|unmet| {
            match unmet.cause {
                Failure::Undetermined(why) => Failure::NotCovered(format!("without its measurements, {why}")),
                cause => cause,
            }
        })
    }

    fn replay(&self, forward: &Forward, values: Vec<f64>, misfit: &Misfit, stop: Stop) -> Result<Iterate, Failure> {
        let space: Space = forward.replay(&self.collocation.problem.at_unknowns(&values), stop)?;
        let solution = Solution::from(space.with_unknowns(&values));
        Ok(Iterate { misfits: misfit.of(&solution), values, solution })
    }

    /// Each increment is then adapted, so that the next moves the misfit by a set share of the data's variation.
    fn linearise(
        &mut self,
        forward: &Forward,
        at: &Iterate,
        misfit: &Misfit,
        stop: Stop,
    ) -> Result<Regression, Failure> {
        let tuning = &self.collocation.tuning().fit;
        let count = at.values.len();
        let mut rows = Mat::from_fn(at.misfits.len(), count + 1, |row, _| -at.misfits[row]);
        for (index, unknown) in self.collocation.problem.visible_unknowns().iter().enumerate() {
            let value = at.values[index];
            let size = size(unknown, value);
            for _ in 0..2 {
                let length = self.increments[index].clamp(tuning.increments.0 * size, tuning.increments.1 * size);
                let increment = within_bounds(unknown, value, length);
                let mut values = at.values.clone();
                values[index] += increment;
                let change = plus_scaled(&self.replay(forward, values, misfit, stop)?.misfits, -1.0, &at.misfits);
                rows.col_as_slice_mut(index).iter_mut().zip(&change).for_each(|(entry, own)| *entry = own / increment);
                let wanted = length * tuning.response * misfit.variation / square(&change).sqrt();
                self.increments[index] = wanted.clamp(tuning.increments.0 * size, tuning.increments.1 * size);
                if (self.increments[index] / length).log10().abs() < 1.0 {
                    break;
                }
            }
        }
        let qr = Qr::new(rows, &|| false).filter(|qr| qr.rows().is_all_finite()).ok_or(Failure::NotFinite)?;
        Ok(Regression::new(&qr, tuning.least_singular_value))
    }

    /// How far each unknown may move: a few times its size, and most of the way to a bound unless that is near.
    fn limits(&self, values: &[f64], may_reach_bounds: bool) -> Vec<(f64, f64)> {
        let tuning = &self.collocation.tuning().fit;
        let of_unknown = |(unknown, &value): (&Unknown, &f64)| {
            let until = |bound: Option<f64>| {
                let gap = bound.map_or(f64::INFINITY, |bound| (bound - value).abs());
                let is_near = may_reach_bounds && gap <= tuning.near_bound * unknown.size();
                (tuning.reach * value.abs().max(unknown.size())).min(if is_near { gap } else { tuning.to_bound * gap })
            };
            (-until(unknown.min), until(unknown.max))
        };
        self.collocation.problem.unknowns.iter().zip(values).map(of_unknown).collect()
    }

    /// That of a step in the unknowns, in the norm of the tolerance.
    fn length(&self, values: &[f64], step: &[f64]) -> f64 {
        let unknowns = self.collocation.problem.unknowns.iter().zip(values).zip(step).filter(|own| *own.1 != 0.0);
        worst(unknowns.map(|((unknown, value), step)| {
            step.abs() / error_scale(value.abs().max((value + step).abs()), step.abs(), unknown.size())
        }))
    }
}

struct Descent {
    at: Iterate,
    forward: Forward,
    regression: Regression,
    /// The length of the step that was not taken.
    leftover: f64,
}

/// An increment of this length, which is negative if the other would pass the unknown's `max`.
fn within_bounds(unknown: &Unknown, value: f64, length: f64) -> f64 {
    if unknown.max.is_some_and(|max| value + length > max) { -length } else { length }
}

/// Its magnitude, or at zero that of its guess.
fn size(unknown: &Unknown, value: f64) -> f64 {
    let is_positive = unknown.min.is_some_and(|min| min >= 0.0) && value > 0.0;
    if is_positive { value } else { value.abs().max(unknown.size()) }
}
