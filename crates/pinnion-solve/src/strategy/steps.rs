//! Time marching on cells: `pinnion-cells` takes each pass over the span, within the limits of a run.

use pinnion_cells::march::Marcher;
use pinnion_cells::{Device, Failure};

use super::outcome::{Diagnosis, Outcome};
use crate::adapt::Ending;
use crate::discretise::CollocationProblem;
use crate::forward::judged;
use crate::run::{Limits, Run, Stop};
use crate::space::Solution;

/// Marches until the estimate is within the tolerance. The outcome is the best answer that was estimated, or else
/// `best`. It comes with the failure after which networks should be tried, if there is one.
pub(super) fn march(
    collocation: &CollocationProblem,
    device: &Device,
    mut best: Outcome,
    run: &mut Run,
) -> (Outcome, Option<Failure>) {
    let CollocationProblem { problem, settings, .. } = *collocation;
    let tuning = &settings.tuning.continuation;
    let own = pinnion_cells::Settings { device: device.clone(), ..pinnion_cells::Settings::new(settings.tolerance) };
    // Once a pass has come to the end, only a better one could confirm what networks might find.
    let mut has_answer = false;
    let mut passes = || {
        let mut marcher = Marcher::new(problem, own.clone())?;
        loop {
            let share = if has_answer { 1.0 } else { collocation.cells_time_share() };
            marcher.deadline = Limits { seconds: share * run.limits.seconds, ..run.limits }.deadline();
            let marched = run.polled(share, |poll| marcher.pass(&|| poll.should_stop()))?;
            let (space, error, outputs) = judged(problem, &marched, settings.tolerance);
            let solution = Solution::from(space);
            let estimate = Some(error).filter(|error| error.is_finite());
            let stop = run.after_refinement(solution.clone(), estimate);
            // Two passes that are both far off say nothing of which is nearer.
            if !outputs.is_empty() || best.estimate.is_none_or(|before| error <= before || before > tuning.hopeless) {
                best.solution = solution;
                best.estimate = estimate;
                best.outputs = outputs;
                best.diagnosis = Diagnosis::Steps(marched.doubt);
            }
            has_answer = true;
            match stop {
                _ if error <= settings.tolerance => return Ok(Ending::Met),
                Some(stop) => return Ok(Ending::Stopped(stop)),
                None => marcher.tighten(error)?,
            }
        }
    };
    match (passes(), run.stopped()) {
        (Ok(ending), _) => best.ending = ending,
        (Err(Failure::Stopped), Some(stop)) => best.ending = Ending::Stopped(stop),
        (Err(Failure::Undetermined(why)), _) => best.diagnosis = Diagnosis::Undetermined(why),
        (Err(Failure::Exhausted(why)), _) if has_answer => best.diagnosis = Diagnosis::Steps(Some(why)),
        (Err(Failure::TooSlow(why)), _) if has_answer => {
            best.ending = Ending::Stopped(Stop::TimeLimit);
            best.diagnosis = Diagnosis::Steps(Some(why));
        }
        (Err(failure), _) => return (best, Some(failure)),
    }
    (best, None)
}
