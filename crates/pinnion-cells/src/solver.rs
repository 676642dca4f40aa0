//! The adaptive loop: solve → estimate → mark → refine.

mod coarse;
mod replay;

use std::collections::VecDeque;

use pinnion_cut::{Mesh, Point};
use pinnion_problem::Problem;

use crate::continuation::ROUGHLY;
use crate::discrete::Space;
use crate::estimate::{Earlier, Estimate, Estimator, Solved, UNSETTLED, examined};
use crate::failure::{Failure, Result, Stop, not_covered};
use crate::features::Data;
use crate::kernels::largest;
use crate::level::{Level, Mesher, first_mesh};
use crate::modes::{self, Spectrum};
use crate::newton::Newton;
use crate::outputs::{Adjoint, History, Pair};
use crate::reading::Reading;
use crate::weak::Catalogue;
use crate::{Settings, Solution, Split, marking, obstacle};
use coarse::{Origin, PseudoTime};
pub use replay::Tangent;

/// The share of the tolerance that is left to each of Newton's method and unseen data.
const SLACK: f64 = 0.03;
/// Steps are damped to this share, before continuation is tried.
const DAMPING: f64 = 0.25;
/// Cells this accurate resolve a start that is given. If continuation fails on them, the branch has no solution.
const RESOLVED: f64 = 1e-3;
/// After so many meshes in a row that do not resolve a weak mode, each further one has a higher degree.
const PATIENCE: usize = 2;
/// So has each after one on which the error of an output is so many times that of the fields.
const LAG: f64 = 4.0;
/// A higher degree takes the place of smaller cells while it divides the correction by this.
const GAIN: f64 = 3.0;
/// A correction within this many times the effect of rounding may be noise, which more cells only make worse.
const NOISE: f64 = 100.0;
/// The most weights that a given start is resolved with.
const START_WEIGHTS: usize = 10_000;

/// Solves one problem on cells. Each step can be stopped, and then leaves the solver as it was.
pub struct Solver {
    mesher: Mesher,
    settings: Settings,
    /// The statements now solved, and then those of the later stages. The last are the problem's own.
    stages: VecDeque<Catalogue>,
    level: Level,
    /// The best state so far in the rich space, with the factor of continuation that it belongs to.
    best: (Vec<f64>, f64),
    /// The size of the correction on the mesh before, if `best` is that mesh's solution.
    earlier: Option<f64>,
    origin: Origin,
    pseudo_time: PseudoTime,
    /// How many meshes in a row have not resolved a weak mode.
    unsettled: usize,
    /// The size of the correction before the last refinement, if that only raised the degree.
    before_raising: Option<f64>,
    /// Those of conditions to spare that cells have been refined for.
    misses: Vec<f64>,
    /// Of the outputs.
    history: History,
    /// For a problem with `modes`, which takes the place of Newton's method.
    spectrum: Option<Spectrum>,
    coarse: Option<Solved>,
    estimate: Option<Estimate>,
    solution: Option<Solution>,
    flops: f64,
}

impl Solver {
    /// Cuts the first cells and derives the weak form.
    pub fn new(problem: &Problem, settings: Settings, stop: Stop) -> Result<Self> {
        if let Some(reason) = obstacle(problem) {
            return not_covered(reason);
        }
        if problem.stages.iter().any(|stage| stage.statements.len() != problem.statements.len()) {
            return not_covered("a stage of its continuation has other statements");
        }
        let problem = &modes::affine(problem);
        let mesh = first_mesh(problem, settings.tolerance)?;
        let mut stages = VecDeque::new();
        let easier = problem.stages.iter().filter(|_| problem.modes.is_none());
        for statements in easier.map(|stage| &stage.statements).chain([&problem.statements]) {
            let mut staged = problem.clone();
            staged.statements.clone_from(statements);
            stages.push_back(Catalogue::steady(&staged, &mesh)?);
        }
        let degree = settings.degree(mesh.dimension(), stages[0].half_order());
        let mesher = Mesher { problem: problem.clone(), data: Data::new(problem), share: SLACK * settings.tolerance };
        let spectrum = problem.modes.map(|modes| Spectrum::new(problem, modes, settings.tolerance));
        let mut level = mesher.first(mesh, degree, &mut stages[0], stop)?;
        while spectrum.as_ref().is_some_and(|spectrum| !spectrum.fits(&level)) {
            let all: Vec<Split> =
                (0..level.parents.len()).map(|cell| Split { cell, axes: [true; 3], grading: 0 }).collect();
            level = mesher.refined(&level, &all, degree, &mut stages[0], stop)?;
        }
        let mut solver = Self {
            mesher,
            settings,
            stages,
            best: (level.rich.first_guess(), 1.0),
            level,
            earlier: None,
            origin: Origin::Constants,
            pseudo_time: PseudoTime::Unused,
            unsettled: 0,
            before_raising: None,
            misses: Vec::new(),
            history: History::new(problem)?,
            spectrum,
            coarse: None,
            estimate: None,
            solution: None,
            flops: 0.0,
        };
        if !problem.guesses.is_empty() && problem.modes.is_none() && !solver.stages.iter().all(Catalogue::is_linear) {
            let start = solver.level.rich.model.start.clone();
            solver.begin_at(|field, points| start.values(field, points), &start.unknowns);
            solver.origin = Origin::Guess;
        }
        Ok(solver)
    }

    /// Starts from other fields and unknowns, on cells that resolve them. `values` gives a field's values at points.
    pub fn start_from(&mut self, values: impl Fn(usize, &[Point]) -> Vec<f64> + Sync, unknowns: &[f64]) -> Result<()> {
        self.stages.drain(..self.stages.len() - 1);
        self.level = self.level.with_model(self.stages[0].model(self.level.mesh())?);
        self.begin_at(values, unknowns);
        self.origin = Origin::Given;
        Ok(())
    }

    fn begin_at(&mut self, values: impl Fn(usize, &[Point]) -> Vec<f64> + Sync, unknowns: &[f64]) {
        let mut state = loop {
            let state = self.level.rich.projected(|_, field, points| values(field, points));
            let splits = marking::unresolved(&self.level.coarse, &self.level.rich, &state, RESOLVED);
            if splits.is_empty() || state.len() > START_WEIGHTS {
                break state;
            }
            match self.mesher.refined(&self.level, &splits, self.level.rich.degree, &mut self.stages[0], &|| false) {
                Ok(level) => self.level = level,
                Err(_) => break state,
            }
        };
        state[self.level.rich.border()].iter_mut().zip(unknowns).for_each(|(own, value)| *own = *value);
        self.best = (state, 1.0);
        self.earlier = None;
        self.misses.clear();
        self.history.clear();
        self.coarse = None;
        self.estimate = None;
    }

    /// Repeats the four steps until the estimate is within the tolerance.
    pub fn run(&mut self, stop: Stop) -> Result<Estimate> {
        loop {
            self.solve(stop)?;
            let estimate = self.estimate(stop)?;
            if estimate.error <= self.settings.tolerance {
                return Ok(estimate);
            }
            self.refine(&self.mark(&estimate), stop)?;
        }
    }

    /// Solves the error equation in the rich space, and keeps the corrected solution.
    pub fn estimate(&mut self, stop: Stop) -> Result<Estimate> {
        if let Some(estimate) = &self.estimate {
            return Ok(estimate.clone());
        }
        if let Some(spectrum) = &self.spectrum {
            let solved = spectrum.solve(&self.level, &self.settings, stop)?;
            return self.keep_modes(solved, stop);
        }
        self.solve(stop)?;
        let coarse = self.coarse.as_ref().expect("it was just solved");
        let space = &self.level.rich;
        let (problem, tolerance, level) = (&self.mesher.problem, self.settings.tolerance, &self.level);
        let newton = self.newton(space, coarse.continuation, stop);
        let (rich, mode) =
            examined(problem, newton, newton.run(space.converted(&level.coarse, &coarse.state))?, tolerance)?;
        let is_linear = newton.is_linear;
        self.flops += rich.flops;
        let earlier = self.earlier.map(|correction| Earlier { state: &self.best.0, correction });
        let mut estimate = Estimator {
            problem,
            tolerance,
            level,
            coarse,
            rich: &rich,
            mode: &mode,
            is_linear,
            earlier,
            misses: &self.misses,
            stop,
        }
        .estimate()?;
        if coarse.continuation < 1.0 || self.stages.len() > 1 {
            if largest(&estimate.corrections) < RESOLVED {
                if self.pseudo_time != PseudoTime::Unused {
                    return Err(Failure::Diverged);
                }
                self.best = (rich.state, coarse.continuation);
                self.pseudo_time = PseudoTime::Due;
                self.coarse = None;
                return self.estimate(stop);
            }
            estimate.error = f64::INFINITY;
            estimate.doubt = Some("continuation has not reached the problem on these cells".into());
        }
        let solution = level.solution(&rich.state);
        if !problem.outputs.is_empty() {
            let of_rich = space.residual(&rich.state, coarse.continuation, stop)?;
            let pair = Pair {
                problem,
                tolerance,
                level,
                coarse: &coarse.state,
                rich: &rich.state,
                solution: &solution,
                adjoint: Some(Adjoint { linearisation: &rich.linearisation, of_coarse: &rich.first.0, of_rich }),
                stop,
            };
            self.history = pair.add_outputs(&mut self.stages[0], &self.history, &mut estimate)?;
        }
        let (cells, weights, gflop) = (space.model.laws.len(), space.size(), self.flops / 1e9);
        log::debug!(
            "{cells} cells, {weights} weights: error {:.1e}, after {gflop:.1} GFLOP of factors",
            estimate.error
        );
        self.unsettled = if estimate.doubt.as_deref() == Some(UNSETTLED) { self.unsettled + 1 } else { 0 };
        self.solution = Some(solution);
        self.best = (rich.state, coarse.continuation);
        self.estimate = Some(estimate.clone());
        Ok(estimate)
    }

    /// Reads the outputs from the first mode, and keeps all.
    fn keep_modes(&mut self, solved: modes::Solved, stop: Stop) -> Result<Estimate> {
        let modes::Solved { spectrum, mut estimate, mut solution, first: [coarse, rich], flops } = solved;
        let pair = Pair {
            problem: &self.mesher.problem,
            tolerance: self.settings.tolerance,
            level: &self.level,
            coarse: &coarse,
            rich: &rich,
            solution: &solution,
            adjoint: None,
            stop,
        };
        let history = pair.add_outputs(&mut self.stages[0], &self.history, &mut estimate)?;
        spectrum.restore(&mut solution, &estimate)?;
        self.history = history;
        self.flops += flops;
        self.spectrum = Some(spectrum);
        self.solution = Some(solution);
        self.estimate = Some(estimate.clone());
        Ok(estimate)
    }

    /// The cells that cause most of the error. The estimate must be of the present cells.
    pub fn mark(&self, estimate: &Estimate) -> Vec<Split> {
        marking::mark(self.mesh(), estimate, self.settings.tolerance)
    }

    /// Splits cells. The solution stays that of the last estimate.
    pub fn refine(&mut self, splits: &[Split], stop: Stop) -> Result<()> {
        if let Some(Estimate { rounding, corrections, doubt, .. }) = &self.estimate {
            if rounding.is_infinite() {
                return Err(Failure::Exhausted("more cells would add to the rounding".into()));
            }
            if doubt.is_none() && *rounding > self.settings.tolerance.max(largest(corrections) / NOISE) {
                return Err(Failure::Exhausted(format!("rounding leaves an error of about {rounding:.0e}")));
            }
        }
        let (splits, degree) = self.enrichment(splits);
        let level = self.mesher.refined(&self.level, splits, degree, &mut self.stages[0], stop)?;
        self.best.0 = level.inherited(&self.level, &self.best.0);
        self.spectrum.iter_mut().for_each(|spectrum| spectrum.inherit(&level, &self.level));
        self.misses.extend(self.estimate.as_ref().and_then(|own| own.miss));
        self.before_raising = self.estimate.as_ref().filter(|_| splits.is_empty()).map(|own| largest(&own.corrections));
        self.earlier = self.estimate.take().filter(|own| own.doubt.is_none()).map(|own| largest(&own.corrections));
        self.coarse = None;
        self.level = level;
        Ok(())
    }

    /// The cells to split, and the next degree.
    ///
    /// A weak mode multiplies every error by its gain, and so does an output whose error is far above the fields'. Both ask
    /// for the degree of a tighter tolerance. So do modes whose error lies in most cells, since they are smooth waves.
    fn enrichment<'a>(&self, splits: &'a [Split]) -> (&'a [Split], usize) {
        let degree = self.level.rich.degree;
        let raised = self.settings.raised(degree, self.mesh().dimension());
        let lags = self.estimate.as_ref().is_some_and(|Estimate { outputs, corrections, .. }| {
            let errors = outputs.iter().map(Reading::relative_error).filter(|error| error.is_finite());
            let of_fields = largest(corrections);
            of_fields < ROUGHLY && errors.fold(0.0, f64::max) > LAG * of_fields.max(self.settings.tolerance)
        });
        let is_wavy = self.spectrum.is_some() && 2 * splits.len() > self.mesh().cells().len();
        // In space, a higher degree and smaller cells at once would multiply the work by more than an output needs.
        if is_wavy || (lags && self.mesh().dimension() == 3) {
            let correction = self.estimate.as_ref().map_or(0.0, |own| largest(&own.corrections));
            let pays = raised > degree && self.before_raising.is_none_or(|before| before > GAIN * correction);
            return if pays { (&[], raised) } else { (splits, degree) };
        }
        (splits, if lags || self.unsettled > PATIENCE { raised } else { degree })
    }

    /// The corrected solution of the last estimate that was finished.
    pub fn solution(&self) -> Option<&Solution> {
        self.solution.as_ref()
    }

    /// The present cells. They are the solution's until [`refine`](Self::refine) is called.
    pub fn mesh(&self) -> &Mesh {
        self.level.mesh()
    }

    /// The floating-point operations of all factorisations so far.
    pub fn flops(&self) -> f64 {
        self.flops
    }

    fn newton<'a>(&'a self, space: &'a Space, continuation: f64, stop: Stop<'a>) -> Newton<'a> {
        Newton {
            space,
            continuation,
            target: SLACK * self.settings.tolerance,
            is_linear: self.stages[0].is_linear(),
            least_damping: DAMPING,
            device: &self.settings.device,
            stop,
        }
    }
}
