//! The adaptive loop on cells: `pinnion-cells` takes each of its steps, within the limits of a run.

use std::ops::ControlFlow::{self, Break, Continue};

use pinnion_cells::{Device, Estimate, Failure, Solver, Split};
use pinnion_lang::Derivative;
use pinnion_problem::norm::mean;

use super::cycle::{Adaptive, adapt};
use super::goal::Ending;
use crate::discretise::CollocationProblem;
use crate::forward::Guess;
use crate::points::CollocationPoints;
use crate::run::{Poll, Run};
use crate::space::{Cells, Scale, Solution, Space};

/// How the loop has ended, with the last answer that it estimated.
pub(crate) struct CellsOutcome {
    pub ending: Result<Ending, Failure>,
    pub answer: Option<(Cells, Estimate)>,
}

/// A problem for cells.
#[derive(Clone, Copy)]
pub(crate) struct CellsTask<'a> {
    pub collocation: &'a CollocationProblem<'a>,
    /// Where its matrices are kept.
    pub device: &'a Device,
    /// Whether networks could do better than cells that have a usable answer.
    pub has_rival: bool,
}

struct CellFit<'a, 'r> {
    task: CellsTask<'a>,
    solver: Solver,
    run: &'a mut Run<'r>,
    /// Where the fields' scales are measured.
    probes: Vec<CollocationPoints>,
    answer: Option<(Cells, Estimate)>,
}

impl CellsTask<'_> {
    /// Whether networks should not follow cells that end with this estimate. What cells are in doubt about, such as a
    /// weak resonance, networks would not see.
    pub fn is_last_word(&self, estimate: &Estimate) -> bool {
        let is_usable = estimate.error < self.collocation.tuning().continuation.hopeless;
        estimate.doubt.is_some() || (is_usable && !self.has_rival) || self.collocation.problem.needs_cells().is_some()
    }

    /// Refines until the estimate is within the tolerance. Newton's method starts from `guess`, if there is one.
    pub fn fit(self, guess: Option<&Solution>, run: &mut Run) -> CellsOutcome {
        let CollocationProblem { problem, settings, .. } = *self.collocation;
        let own =
            pinnion_cells::Settings { device: self.device.clone(), ..pinnion_cells::Settings::new(settings.tolerance) };
        let begin = |poll: &Poll| {
            let mut solver = Solver::new(problem, own, &|| poll.should_stop())?;
            guess
                .map(|solution| Guess { of: problem, solution, parameters: &[] }.start(&mut solver, problem))
                .transpose()?;
            Ok(solver)
        };
        let solver = match run.polled(self.collocation.cells_time_share(), begin) {
            Ok(solver) => solver,
            Err(failure) => return CellsOutcome { ending: Err(failure), answer: None },
        };
        let probes = self.collocation.probes(settings.tuning.presolve.points, settings.seed.of("probes", 0));
        let mut fit = CellFit { task: self, solver, run, probes, answer: None };
        CellsOutcome { ending: adapt(&mut fit), answer: fit.answer }
    }
}

impl CellFit<'_, '_> {
    /// The share of the time limit that cells may use. The rest is kept for networks.
    fn time_share(&self) -> f64 {
        let is_last_word = self.answer.as_ref().is_some_and(|(_, estimate)| self.task.is_last_word(estimate));
        if is_last_word { 1.0 } else { self.task.collocation.cells_time_share() }
    }

    fn cells(&self, estimate: &Estimate) -> Cells {
        let function = self.solver.solution().expect("an estimate leaves its solution").clone();
        let mut cells = Cells::new(function, vec![Scale::UNIT; self.probes.len()], estimate.map.clone());
        for (field, probes) in self.probes.iter().enumerate() {
            let values = cells.values(field, &Derivative::default(), &probes.points);
            cells.scales[field] = Scale { mean: mean(&values), std: estimate.scales[field] };
        }
        cells
    }
}

impl Adaptive for CellFit<'_, '_> {
    type Iterate = ();
    type Estimate = Estimate;
    type Marks = Vec<Split>;
    type Ending = Ending;
    type Error = Failure;

    fn solve(&mut self) -> Result<(), Failure> {
        self.run.polled(self.time_share(), |poll| self.solver.solve(&|| poll.should_stop()))
    }

    fn estimate(&mut self, (): ()) -> Result<ControlFlow<Ending, Estimate>, Failure> {
        let estimate = self.run.polled(self.time_share(), |poll| self.solver.estimate(&|| poll.should_stop()))?;
        let cells = self.cells(&estimate);
        let solution = Solution::from(Space::Cells(cells.clone()));
        let error = Some(estimate.error).filter(|error| error.is_finite());
        let stop = self.run.after_refinement(solution, error);
        self.answer = Some((cells, estimate.clone()));
        Ok(match stop {
            _ if estimate.error <= self.task.collocation.settings.tolerance => Break(Ending::Met),
            Some(stop) => Break(Ending::Stopped(stop)),
            None => Continue(estimate),
        })
    }

    fn mark(&mut self, estimate: Estimate) -> Result<ControlFlow<Ending, Vec<Split>>, Failure> {
        Ok(Continue(self.solver.mark(&estimate)))
    }

    fn refine(&mut self, marked: Vec<Split>) -> Result<(), Failure> {
        self.run.polled(self.time_share(), |poll| self.solver.refine(&marked, &|| poll.should_stop()))
    }
}
