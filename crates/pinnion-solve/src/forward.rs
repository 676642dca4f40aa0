//! A forward problem on cells, as a part of a larger task: a fit, a sweep, or the check of networks.

use std::sync::Arc;
use std::time::Instant;

use pinnion_cells::march::{self, Marched, Marcher, Schedule};
use pinnion_cells::{Device, Failure, Reading, Settings, Solver, Stop};
use pinnion_geometry::{Axis, AxisKind, Domain, Place, Points, Sampler};
use pinnion_problem::norm::worst;
use pinnion_problem::{Problem, Statement};

use crate::space::{Cells, Scale, Solution, Space, Steps};

/// A solution of a problem `of` which the one to solve is a case.
#[derive(Clone, Copy)]
pub(crate) struct Guess<'a> {
    pub of: &'a Problem,
    pub solution: &'a Solution,
    /// The values of the parameters in that case.
    pub parameters: &'a [f64],
}

/// A solution with its estimate.
pub(crate) struct Forward {
    pub space: Space,
    /// That of the fields and the outputs. It is infinite if there is a doubt.
    pub error: f64,
    /// Why the error is not known, as a clause.
    pub doubt: Option<String>,
    pub outputs: Vec<Reading>,
    /// How much a steady one amplifies its weakest mode.
    pub gain: Option<f64>,
    /// How long it took, if it has met its tolerance.
    pub seconds: f64,
    discretisation: Discretisation,
}

enum Discretisation {
    Steady(Box<Solver>),
    Marched(Schedule),
}

/// Why the tolerance was not met, and the last solution before that.
pub(crate) struct Unmet {
    pub cause: Failure,
    pub best: Option<Box<Forward>>,
}

impl From<Failure> for Unmet {
    fn from(cause: Failure) -> Self {
        Self { cause, best: None }
    }
}

impl From<Unmet> for Failure {
    fn from(unmet: Unmet) -> Self {
        unmet.cause
    }
}

/// Why cells do not take a problem, as far as that shows without a mesh.
pub(crate) fn obstacle(problem: &Problem) -> Option<String> {
    let modes = problem.modes.map(|_| "it asks for `modes`".into());
    modes.or_else(|| march::obstacle(problem).and_then(|_| pinnion_cells::obstacle(problem)))
}

/// The problem with its endless time cut short at `end`, and without its conditions at infinity.
pub(crate) fn until(problem: &Problem, time: usize, end: f64) -> Option<Problem> {
    let mut axes = problem.domain.axes().to_vec();
    let start = Some(axes[time].range().0).filter(|start| start.is_finite())?;
    axes[time] = Axis::new(&axes[time].name, AxisKind::Time, start, end);
    over(problem, axes, Place::clone)
}

/// The problem within the focus of its unbounded ranges, with its conditions at infinity at the ends of that.
pub(crate) fn in_focus(problem: &Problem) -> Option<Problem> {
    fn nearer(place: &Place, axes: &[Axis]) -> Place {
        let all = |places: &[Place]| places.iter().map(|place| nearer(place, axes)).collect();
        match place {
            &Place::Slice { axis, value } => Place::Slice { axis, value: value.clamp(axes[axis].low, axes[axis].high) },
            Place::And(places) => Place::And(all(places)),
            Place::Or(places) => Place::Or(all(places)),
            other => other.clone(),
        }
    }
    let axes = problem.domain.axes();
    over(problem, axes.iter().map(|axis| Axis { knees: [None; 2], ..axis.clone() }).collect(), |place| {
        nearer(place, axes)
    })
}

/// The problem over other ranges, without its outputs, and without the statements whose `moved` places lie outside.
fn over(problem: &Problem, axes: Vec<Axis>, moved: impl Fn(&Place) -> Place) -> Option<Problem> {
    let mut cut = problem.clone();
    cut.domain = Domain::new(axes, problem.domain.body().clone()).ok()?;
    cut.outputs.clear();
    cut.stages.clear();
    let within = |own: &Statement| {
        Some(Statement { sampler: Sampler::new(&cut.domain, &moved(own.sampler.place())).ok()?, ..own.clone() })
    };
    cut.statements = problem.statements.iter().filter_map(within).collect();
    Some(cut)
}

/// The largest relative error of some outputs.
pub(crate) fn error_of(outputs: &[Reading]) -> f64 {
    worst(outputs.iter().map(Reading::relative_error))
}

/// The answer of a march, its error and its outputs. Those are read once the fields are within the tolerance. One that
/// cannot be judged does not count, since no march would help it.
pub(crate) fn judged(problem: &Problem, marched: &Marched, tolerance: f64) -> (Space, f64, Vec<Reading>) {
    let [space, companion] = Steps::of(marched).map(Space::Steps);
    let mut outputs = Vec::new();
    if marched.error <= tolerance && !problem.outputs.is_empty() {
        outputs = Solution::from(space.clone()).outputs(problem, &problem.outputs, Some(&companion.into()), tolerance);
        outputs.iter_mut().for_each(|reading| reading.error *= Marched::SAFETY);
    }
    let errors = outputs.iter().map(Reading::relative_error).filter(|error| error.is_finite());
    (space, errors.fold(marched.error, f64::max), outputs)
}

impl Guess<'_> {
    /// Starts Newton's method from it. The unknowns that are left in `problem` are the last of its own.
    pub fn start(&self, solver: &mut Solver, problem: &Problem) -> Result<(), Failure> {
        let values = |field: usize, points: &[[f64; 3]]| {
            let own = (0..problem.domain.axes().len()).map(|axis| points.iter().map(|point| point[axis]).collect());
            let coordinates = own.chain(self.parameters.iter().map(|&value| vec![value; points.len()])).collect();
            let points = Points { coordinates, normals: Vec::new() };
            let columns = self.solution.evaluate(self.of.domain.axes(), &[self.of.value_of(field)], &points);
            columns.map_or_else(|_| vec![f64::NAN; points.len()], |mut columns| columns.remove(0))
        };
        let unknowns = self.solution.unknowns();
        solver.start_from(values, &unknowns[unknowns.len().saturating_sub(problem.unknowns.len())..])
    }
}

impl Forward {
    /// Time marching needs no `guess`.
    pub fn solve(
        problem: &Problem,
        tolerance: f64,
        device: &Device,
        guess: Option<Guess>,
        stop: Stop,
    ) -> Result<Self, Unmet> {
        let settings = Settings { device: device.clone(), ..Settings::new(tolerance) };
        let (start, mut best) = (Instant::now(), None);
        let ending = match march::obstacle(problem) {
            None => Self::march(problem, settings, stop, &mut best),
            Some(_) => Self::refine(problem, settings, guess, stop, &mut best),
        };
        match ending {
            Ok(()) => {
                Ok(Self { seconds: start.elapsed().as_secs_f64(), ..best.expect("what has met the tolerance is kept") })
            }
            Err(cause) => Err(Unmet { cause, best: best.map(Box::new) }),
        }
    }

    fn march(problem: &Problem, settings: Settings, stop: Stop, best: &mut Option<Self>) -> Result<(), Failure> {
        let tolerance = settings.tolerance;
        let mut marcher = Marcher::new(problem, settings)?;
        loop {
            let marched = marcher.pass(stop)?;
            let (space, error, outputs) = judged(problem, &marched, tolerance);
            let discretisation = Discretisation::Marched(marched.schedule);
            *best =
                Some(Self { space, error, doubt: marched.doubt, outputs, gain: None, seconds: 0.0, discretisation });
            if error <= tolerance {
                return Ok(());
            }
            marcher.tighten(error)?;
        }
    }

    fn refine(
        problem: &Problem,
        settings: Settings,
        guess: Option<Guess>,
        stop: Stop,
        best: &mut Option<Self>,
    ) -> Result<(), Failure> {
        let tolerance = settings.tolerance;
        let mut solver = Solver::new(problem, settings, stop)?;
        guess.map(|guess| guess.start(&mut solver, problem)).transpose()?;
        let mut last = None;
        let mut cycles = || loop {
            let estimate = last.insert(solver.estimate(stop)?);
            if estimate.error <= tolerance {
                return Ok(());
            }
            solver.refine(&solver.mark(estimate), stop)?;
        };
        let ending = cycles();
        *best = last.zip(solver.solution().cloned()).map(|(estimate, function)| {
            let scales = estimate.scales.iter().map(|&std| Scale { mean: 0.0, std }).collect();
            let space = Space::Cells(Cells::new(function, scales, estimate.map));
            let discretisation = Discretisation::Steady(Box::new(solver));
            Self {
                space,
                error: estimate.error,
                doubt: estimate.doubt,
                outputs: estimate.outputs,
                gain: Some(estimate.gain),
                seconds: 0.0,
                discretisation,
            }
        });
        ending
    }

    /// Solves a slightly changed problem on the same cells and steps, so that differences between such solutions are smooth.
    pub fn replay(&self, problem: &Problem, stop: Stop) -> Result<Space, Failure> {
        Ok(match (&self.discretisation, &self.space) {
            (Discretisation::Steady(solver), Space::Cells(cells)) => cells.with(solver.replay(problem, stop)?),
            (Discretisation::Marched(schedule), Space::Steps(steps)) => {
                let mut function = schedule.replay(problem, stop)?;
                let pairs = function.steps.iter_mut().zip(&steps.function.steps);
                pairs.for_each(|(step, original)| Arc::make_mut(step).errors.clone_from(&original.errors));
                Space::Steps(Steps::new(function, steps.scales.clone()))
            }
            _ => unreachable!("each discretisation has its own space"),
        })
    }

    /// What replays problems that are near this one, to the first order. A steady one is factored only once for all.
    pub fn tangent<'a>(&'a self, problem: &Problem, stop: Stop<'a>) -> Result<Replay<'a>, Failure> {
        let (Discretisation::Steady(solver), Space::Cells(cells)) = (&self.discretisation, &self.space) else {
            return Ok(Box::new(move |near| self.replay(near, stop)));
        };
        let tangent = solver.tangent(problem, stop)?;
        Ok(Box::new(move |near| Ok(cells.with(tangent.step(near, stop)?))))
    }
}

type Replay<'a> = Box<dyn Fn(&Problem) -> Result<Space, Failure> + Sync + 'a>;

impl Cells {
    /// Another function on the same cells.
    fn with(&self, function: pinnion_cells::Solution) -> Space {
        Space::Cells(Self::new(function, self.scales.clone(), self.errors.clone()))
    }
}
