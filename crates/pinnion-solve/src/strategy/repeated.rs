//! Tasks that are made of many forward solves on cells: a fit to measurements, and a sweep over parameters.

use pinnion_cells::{Device, Failure, Stop};

use super::outcome::{Diagnosis, Outcome};
use crate::adapt::{Ending, SparseFit, SweepFit};
use crate::discretise::CollocationProblem;
use crate::inverse::ReducedFit;
use crate::run::Run;
use crate::space::Solution;

pub(super) enum Repeated<'a> {
    Fit(ReducedFit<'a>),
    Sweep(SweepFit<'a>),
    SparseSweep(Box<SparseFit<'a>>),
}

/// How such a task has ended.
pub(super) struct Attempt {
    pub best: Option<Outcome>,
    /// Why networks should have a try too, as a clause.
    pub failure: Option<Failure>,
}

impl<'a> Repeated<'a> {
    pub fn new(collocation: &'a CollocationProblem<'a>, device: &'a Device, guess: Option<&Solution>) -> Option<Self> {
        let fit = ReducedFit::new(collocation, device, guess).map(Self::Fit);
        fit.or_else(|| SweepFit::new(collocation, device).map(Self::Sweep))
            .or_else(|| SparseFit::new(collocation, device).map(|own| Self::SparseSweep(own.into())))
    }

    /// Refines until the estimate is within the tolerance, or the cells have used their share of the time.
    pub fn solve(mut self, collocation: &CollocationProblem, run: &mut Run) -> Attempt {
        // Networks would need such solves to confirm them, at as many draws as a small sparse grid has nodes.
        let share = if matches!(self, Self::SparseSweep(_)) { 1.0 } else { collocation.cells_time_share() };
        let mut best = None;
        loop {
            let (outcome, is_plausible) =
                match run.polled(share, |poll| self.refine(collocation, &|| poll.should_stop())) {
                    Ok(refined) => refined,
                    Err(failure) => return Attempt { best, failure: Some(failure) },
                };
            let stop = run.after_refinement(outcome.solution.clone(), outcome.estimate);
            if outcome.ending == Ending::Met || matches!(outcome.diagnosis, Diagnosis::Undetermined(_)) {
                let doubt = "the fit leaves much of the measurements unexplained, and may not be the best one";
                return Attempt {
                    best: Some(outcome),
                    failure: (!is_plausible).then(|| Failure::Exhausted(doubt.into())),
                };
            }
            best = Some(outcome);
            if stop.is_some() {
                return Attempt { best, failure: Some(Failure::Stopped) };
            }
        }
    }

    /// The next answer, and whether there is no reason to look for a quite different one.
    fn refine(&mut self, collocation: &CollocationProblem, stop: Stop) -> Result<(Outcome, bool), Failure> {
        let CollocationProblem { problem, settings, .. } = *collocation;
        let outcome = |solution, error: f64, outputs| {
            let ending = if error <= settings.tolerance { Ending::Met } else { Ending::Stalled };
            let estimate = Some(error).filter(|error| error.is_finite());
            Outcome { outputs, ..*Outcome::new(solution, ending, estimate, Diagnosis::Cells(None)) }
        };
        match self {
            Self::Sweep(sweep) => {
                sweep.refine(stop).map(|(solution, error, outputs)| (outcome(solution, error, outputs), true))
            }
            Self::SparseSweep(sweep) => {
                sweep.refine(stop).map(|(solution, error, outputs)| (outcome(solution, error, outputs), true))
            }
            Self::Fit(fit) => {
                let fitted = fit.refine(stop)?;
                let why = fitted.freedom(problem);
                let mut outcome =
                    Outcome { inference: fitted.inference, ..outcome(fitted.solution, fitted.error, fitted.outputs) };
                if why.is_some() || outcome.ending == Ending::Met {
                    outcome.inference.judge(problem, &fitted.free, Some(&fitted.covariance));
                }
                outcome.diagnosis = why.map_or(outcome.diagnosis, Diagnosis::Undetermined);
                Ok((outcome, fitted.is_plausible))
            }
        }
    }
}
