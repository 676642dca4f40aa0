//! Solving an initial-value problem one window of time after another.
//!
//! A window's own estimate cannot see how the error handed to it grows. So the whole span is swept again with every
//! residual made several times smaller, and the change between the sweeps measures the error, carried part and all.

use pinnion_engine::Backend;

use super::architecture::{Design, skeleton};
use super::estimate::{Record, SAFETY, Yardsticks};
use super::fit::{Effort, Ending, Fit, Goal};
use super::pilot::Pilot;
use super::plan::Plan;
use super::system::System;
use super::window::InitialValueProblem;
use super::{Supervisor, knob};
use crate::model::piece::Piece;
use crate::random::Seed;
use crate::vector::{spread, worst};
use crate::{Result, Status};

/// Of the whole span.
const FIRST_WINDOW: f64 = 1.0 / 8.0;
const SHORTEST_WINDOW: f64 = 1e-12;

/// The first sweep only finds the windows and a first answer, so it need not be more accurate than this.
const FIRST_TOLERANCES: (f64, f64) = (1e-5, 1e-3);

/// A window that took fewer steps than the first is followed by a longer one, and one over the second by a shorter.
const EASY_AND_HARD: (usize, usize) = (30, 90);

/// The least and most by which a sweep sets out to lower the residuals.
const REFINEMENT: (f64, f64) = (6.0, 100.0);

/// A sweep that lowers some window's residual by less than this tells nothing of the error.
const LEAST_FALL: f64 = 2.5;

/// A field is measured against its spread in the window, but no less than this share of its largest spread before.
const MEMORY: f64 = 0.3;

pub(super) struct March<'a> {
    pub problem: InitialValueProblem<'a>,
    pub backend: &'a mut dyn Backend,
    pub design: Design,
    pub plan: Plan,
    pub seed: Seed,
}

pub(super) struct Marched {
    /// They may end short of the whole span, if the first sweep was stopped.
    pub pieces: Vec<Piece>,
    pub status: Status,
    pub estimate: Option<f64>,
}

/// A solved window.
struct Leg {
    piece: Piece,
    end: f64,
    record: Record,
    yardsticks: Yardsticks,
    /// Its residual is down to rounding, and can fall no further.
    is_exact: bool,
}

struct Attempt {
    ending: Ending,
    shortfall: Option<f64>,
    leg: Option<Leg>,
}

impl March<'_> {
    pub fn run(&mut self, tolerance: f64, supervisor: &mut Supervisor) -> Result<Marched> {
        supervisor.hold_estimate(None);
        let mut legs = Vec::new();
        let mut estimate = None;
        let mut stop =
            self.first_sweep(&mut legs, tolerance.clamp(FIRST_TOLERANCES.0, FIRST_TOLERANCES.1), supervisor)?;
        while stop.is_none() {
            let refinement = estimate
                .map_or(0.0, |estimate: f64| 2.0 * SAFETY * estimate / tolerance)
                .clamp(REFINEMENT.0, REFINEMENT.1);
            match self.refine(&legs, refinement, supervisor)? {
                Err(status) => stop = Some(status),
                Ok((finer, fall)) => {
                    let change = worst(
                        finer.iter().zip(&legs).map(|(new, old)| new.record.change(&old.record, &new.yardsticks)),
                    );
                    log::debug!(
                        "a sweep lowered the residuals {fall:.1} times, and changed the answer by {change:.1e}"
                    );
                    legs = finer;
                    if fall < LEAST_FALL {
                        stop = Some(Status::Stalled);
                        continue;
                    }
                    // A change near one has saturated, and says nothing of how far off the earlier sweep was.
                    let scaled = change * if change < 0.3 { SAFETY / fall.min(10.0 * SAFETY) } else { 1.0 };
                    estimate = Some(scaled);
                    supervisor.hold_estimate(estimate);
                    stop = (scaled <= tolerance).then_some(Status::Converged);
                }
            }
        }
        Ok(Marched {
            pieces: legs.into_iter().map(|leg| leg.piece).collect(),
            status: stop.unwrap_or(Status::Stalled),
            estimate,
        })
    }

    /// Finds windows that modest networks can solve. Gives the reason, if it stops short of the end.
    fn first_sweep(
        &mut self,
        legs: &mut Vec<Leg>,
        tolerance: f64,
        supervisor: &mut Supervisor,
    ) -> Result<Option<Status>> {
        let whole = self.problem.whole;
        let (mut start, mut length) = (whole.start, FIRST_WINDOW * (whole.end - whole.start));
        while start < whole.end {
            if length < SHORTEST_WINDOW * (whole.end - whole.start).max(start.abs()) {
                return Ok(Some(Status::Stalled));
            }
            let end = if start + 1.3 * length < whole.end { start + length } else { whole.end };
            let system = self.problem.until(legs.last().map(|leg| &leg.piece), end);
            let (piece, steps) = (self.first_guess(&system, legs.last())?, supervisor.steps);
            let effort = Effort { max_parameters: self.plan.modest, give_up: Some((self.plan.modest, 0.0)) };
            let attempt = self.attempt(&system, piece, legs, &Goal::Tolerance(tolerance), effort, supervisor)?;
            let steps = supervisor.steps - steps;
            log::debug!("from t = {start:.3e} to {end:.3e}: {:?} after {steps} steps", attempt.ending);
            match (attempt.ending, attempt.leg) {
                (Ending::With(Status::Converged), Some(leg)) => {
                    legs.push(leg);
                    length = (end - start)
                        * if steps <= EASY_AND_HARD.0 {
                            3.0
                        } else if steps < EASY_AND_HARD.1 {
                            knob("lengthen", 1.3)
                        } else {
                            0.8
                        };
                    start = end;
                }
                (Ending::With(Status::Converged | Status::Stalled) | Ending::GaveUp, _) => {
                    let is_near = attempt.shortfall.is_some_and(|shortfall| shortfall < 30.0);
                    length = (end - start) * if is_near { 0.5 } else { 0.2 };
                }
                (Ending::With(status), _) => return Ok(Some(status)),
            }
        }
        Ok(None)
    }

    /// With space, the last window's networks already know the shapes. In time alone they know nothing of use.
    fn first_guess(&mut self, system: &System, last: Option<&Leg>) -> Result<Piece> {
        match last {
            Some(last) if system.problem.domain.axes().len() > 1 => {
                let mut piece = last.piece.clone();
                let moved = skeleton(system, &[]).networks;
                piece.networks.iter_mut().zip(moved).for_each(|(net, moved)| net.inputs = moved.inputs);
                Ok(piece)
            }
            _ => Pilot::run(system, self.seed)?.hand_over(system, self.design, self.backend, self.seed),
        }
    }

    /// Solves the same windows to residuals `refinement` times smaller, and gives the least fall that was reached.
    fn refine(
        &mut self,
        coarse: &[Leg],
        refinement: f64,
        supervisor: &mut Supervisor,
    ) -> Result<std::result::Result<(Vec<Leg>, f64), Status>> {
        let (mut legs, mut fall): (Vec<Leg>, _) = (Vec::new(), f64::INFINITY);
        for old in coarse {
            let system = self.problem.until(legs.last().map(|leg| &leg.piece), old.end);
            let goal =
                Goal::Residual(old.record.mean_squares.iter().map(|square| square / refinement.powi(2)).collect());
            let effort = Effort { max_parameters: self.plan.largest, give_up: None };
            match self.attempt(&system, old.piece.clone(), &legs, &goal, effort, supervisor)? {
                Attempt { ending: Ending::With(Status::Converged | Status::Stalled), shortfall, leg: Some(leg) } => {
                    if !leg.is_exact {
                        fall = fall.min(refinement / shortfall.unwrap_or(f64::INFINITY));
                    }
                    legs.push(leg);
                }
                Attempt { ending: Ending::With(status), .. } => return Ok(Err(status)),
                Attempt { ending: Ending::GaveUp, .. } => return Ok(Err(Status::Stalled)),
            }
        }
        Ok(Ok((legs, fall)))
    }

    fn attempt(
        &mut self,
        system: &System,
        piece: Piece,
        before: &[Leg],
        goal: &Goal,
        effort: Effort,
        supervisor: &mut Supervisor,
    ) -> Result<Attempt> {
        let end = system.range(self.problem.whole.axis).1;
        let until = (end < self.problem.whole.end).then_some(end);
        let mut fit = Fit::new(
            system,
            self.backend,
            Piece { until, ..piece },
            self.design,
            self.seed.of("window", before.len()),
        )?;
        if let Some(Leg { record, yardsticks, .. }) = before.last() {
            let floor = |(field, values): (usize, &Vec<f64>)| {
                (MEMORY * spread(values)).max(*yardsticks.floors.get(field).unwrap_or(&0.0))
            };
            fit.monitor.yardsticks.floors = record.fields.iter().enumerate().map(floor).collect();
        }
        let ending = fit.run(goal, effort, supervisor)?;
        let (shortfall, is_exact) = (fit.shortfall(goal), fit.is_exact());
        let leg = fit.monitor.history.best.map(|(record, piece)| Leg {
            piece,
            end,
            record,
            yardsticks: fit.monitor.yardsticks,
            is_exact,
        });
        Ok(Attempt { ending, shortfall, leg })
    }
}
