//! The verdict: the one place where a run gets its status.
//!
//! Cells bring an estimate from the error equation with them. That of networks is made here, by `confirm`.

mod advice;
mod cell_solution;
mod confirm;
mod outputs;
mod spectral;
mod status;

pub(crate) use confirm::solve_and_confirm;
pub use status::Status;

use crate::adapt::Ending;
use crate::error::Result;
use crate::estimate::{ErrorMap, lost_geometry, missed_feature, table_excursion};
use crate::inverse::Inference;
use crate::settings::Settings;
use crate::space::Solution;
use crate::strategy::{Diagnosis, Outcome};

const NOISE: &str = "note: networks have no prior, so an unknown function may have been fitted to the noise\n\
                     help: give all [[data]] a `sigma`, state the conditions, and remove what asks for networks";

/// A solution, and how far to trust it.
pub struct Verdict {
    /// The best that was found, whatever the status.
    pub solution: Solution,
    /// Why the run ended.
    pub status: Status,
    /// The estimated relative error of the worst field or unknown.
    pub estimate: Option<f64>,
    /// Where that error lies, if the trial space keeps no map of its own.
    pub errors: Option<ErrorMap>,
    /// What is known of the unknowns.
    pub inference: Inference,
    /// One for each of the problem's outputs, or none if there is no answer to read them from.
    pub outputs: Vec<pinnion_cells::Reading>,
    /// If it did not converge: where the error lies, and what to try.
    pub advice: Option<String>,
}

/// Converged means that an error from the error equation is within the tolerance, and that the answer does not let
/// boundaries cross, read a table beyond its rows, or step over a peak in a function of its fields.
pub(crate) fn verdict(problem: &pinnion_problem::Problem, settings: &Settings, outcome: Outcome) -> Result<Verdict> {
    let Outcome { solution, ending, mut estimate, errors, mut inference, mut outputs, diagnosis } = outcome;
    let mut status = match (ending, &diagnosis) {
        (Ending::Stopped(stop), _) => stop.into(),
        (_, Diagnosis::Undetermined(_)) => Status::Undetermined,
        (_, Diagnosis::Unconfirmed(_)) => Status::Unconfirmed,
        (Ending::Met, _) => Status::Converged,
        (_, Diagnosis::Cells(Some(_)) | Diagnosis::Steps(Some(_))) if estimate.is_none() && solution.is_on_cells() => {
            Status::Unconfirmed
        }
        (Ending::Stalled | Ending::GaveUp, _) => Status::Stalled,
    };
    let mut advice = advice::advise(problem, settings, status, estimate, &diagnosis);
    if status == Status::Converged {
        let checks = [lost_geometry, table_excursion, missed_feature];
        advice = checks.iter().find_map(|check| check(problem, settings, &solution).transpose()).transpose()?;
        advice = advice.or_else(|| fits_noise(problem, &solution).then(|| NOISE.into()));
        status = if advice.is_some() { Status::Unconfirmed } else { status };
        estimate = estimate.filter(|_| advice.is_none());
        outputs.iter_mut().filter(|_| advice.is_some()).for_each(|reading| reading.error = f64::INFINITY);
    }
    if status != Status::Undetermined {
        inference.unknowns.values_mut().for_each(|unknown| unknown.determined = status == Status::Converged);
    }
    let estimate = estimate.filter(|estimate| estimate.is_finite() && status != Status::Undetermined);
    Ok(Verdict { solution, status, estimate, errors, inference, outputs, advice }
        .with_outputs(problem, settings.tolerance))
}

/// Whether nothing has kept an unknown function from following the noise of the measurements.
fn fits_noise(problem: &pinnion_problem::Problem, solution: &Solution) -> bool {
    let is_noisy = problem.measurements.iter().any(|data| data.sigma.is_some());
    is_noisy && !problem.unknown_functions.is_empty() && !solution.is_on_cells()
}
