//! The lowest modes of a linear problem: from the spaces of one mesh to eigenvalues, modes and their estimate.
//!
//! `pencil` finds them in each space by `subspace`, and `comparison` estimates their error. Once that is within the
//! tolerance, the inertia of K − τM, with τ in the gap above them, confirms that none is missing.

mod comparison;
mod complex;
mod pencil;
mod subspace;

use pinnion_lang::{Expr, Symbol, Unary};
use pinnion_problem::{Modes, Problem};

use crate::estimate::Estimate;
use crate::failure::{Result, Stop, not_covered};
use crate::kernels::largest;
use crate::level::Level;
use crate::settings::Settings;
use crate::solution::{HigherMode, Solution};
use comparison::{Comparison, Earlier, Judged, normalisation};
use pencil::{Eigenpair, Found, Pencil, Search, better_shift};

/// How many modes beyond those asked for converge too, to show where the last cluster ends.
const GUARDS: usize = 2;
/// The coarse space has at least so many weights for each vector of a block.
const ROOM: usize = 5;
/// A search aims at this share of the resolution, but no closer than rounding allows.
const ACCURACY: f64 = 0.01;
const LEAST_ACCURACY: f64 = 1e-12;
/// The relative gap at which eigenvalues on a line count as one, and its share of the tolerance elsewhere.
const RESOLUTION_ON_LINE: f64 = 1e-10;
const RESOLUTION: f64 = 0.1;
/// A matrix is symmetric if its other part is below this share.
const ASYMMETRY: f64 = 1e-10;
/// Where no floor is known, a second search starts so many spreads below the lowest eigenvalue.
const DEPTH: f64 = 100.0;

/// What is carried from one mesh to the next.
#[derive(Clone, Debug)]
pub(crate) struct Spectrum {
    /// Its count is that of real modes, of which a complex one is two.
    modes: Modes,
    /// The real and the imaginary part of each complex field.
    complex: Vec<[usize; 2]>,
    /// The problem's eigenvalue is this times μ. It is negative if the eigenvalues fall without bound.
    sign: f64,
    search: Search,
    resolution: f64,
    earlier: Option<Earlier>,
}

/// The modes of one mesh.
pub(crate) struct Solved {
    pub spectrum: Spectrum,
    pub estimate: Estimate,
    pub solution: Solution,
    /// The states of the first mode in the coarse and the rich space.
    pub first: [Vec<f64>; 2],
    pub flops: f64,
}

/// The same problem, in which the unknown stands for its own power, so that the statements are affine in it.
pub(crate) fn affine(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    let Some(Modes { unknown, power: 2, .. }) = problem.modes else { return problem };
    let symbol = Symbol::Unknown(unknown);
    let square = Expr::symbol(symbol.clone());
    let at = |expr: &Expr, value: &Expr| expr.substitute(|own| (*own == symbol).then(|| value.clone()));
    for statement in &mut problem.statements {
        let loads = statement.loads.iter_mut().map(|load| &mut load.strength);
        let fluxes = statement.continuous.iter_mut().flatten().chain(loads);
        for expr in fluxes.chain([&mut statement.residual]).chain(&mut statement.integrand) {
            *expr = at(expr, &0.0.into()) + at(&expr.partial(&symbol).partial(&symbol), &1.0.into()) * 0.5 * &square;
        }
    }
    for output in &mut problem.outputs {
        let parts = output.reductions.iter_mut().flat_map(|reduction| &mut reduction.parts).map(|part| &mut part.0);
        parts.chain([&mut output.value]).for_each(|expr| *expr = at(expr, &square.apply(Unary::Sqrt)));
    }
    problem
}

impl Spectrum {
    pub fn new(problem: &Problem, mut modes: Modes, tolerance: f64) -> Self {
        let complex = complex::parts(problem);
        modes.count *= if complex.is_empty() { 1 } else { 2 };
        let dimension = problem.domain.axes().len();
        let resolution = if dimension == 1 { RESOLUTION_ON_LINE.min(tolerance) } else { RESOLUTION * tolerance };
        let accuracy = (ACCURACY * resolution).max(LEAST_ACCURACY);
        let search = Search { wanted: modes.count + GUARDS, accuracy, shift: f64::NAN, floor: f64::NEG_INFINITY };
        Self { modes, complex, sign: 1.0, search, resolution, earlier: None }
    }

    /// Whether a level has enough weights to search in.
    pub fn fits(&self, level: &Level) -> bool {
        level.coarse.size() >= ROOM * self.search.block()
    }

    /// Carries the modes from a level to its refinement.
    pub fn inherit(&mut self, level: &Level, earlier: &Level) {
        for pair in self.earlier.iter_mut().flat_map(|own| &mut own.pairs) {
            pair.vector = level.inherited(earlier, &pair.vector);
        }
    }

    pub fn solve(&self, level: &Level, settings: &Settings, stop: Stop) -> Result<Solved> {
        let mut next = self.clone();
        let mut flops = 0.0;
        let start = self.earlier.iter().flat_map(|own| &own.pairs);
        let coarse = match self.earlier {
            Some(_) => {
                let vectors = start.map(|pair| level.coarse.converted(&level.rich, &pair.vector)).collect();
                Pencil::new(&level.coarse, self.sign, &settings.device, stop)?.lowest(self.search, vectors)?
            }
            None => next.first_search(level, settings, stop)?,
        };
        flops += coarse.flops;
        next.follow(&coarse);
        let lifted = |pair: Eigenpair| Eigenpair { vector: level.rich.converted(&level.coarse, &pair.vector), ..pair };
        let coarse: Vec<Eigenpair> = { coarse }.pairs.into_iter().map(lifted).collect();
        let pencil = Pencil::new(&level.rich, next.sign, &settings.device, stop)?;
        let rich = pencil.lowest(next.search, coarse.iter().map(|pair| pair.vector.clone()).collect())?;
        flops += rich.flops;
        next.follow(&rich);

        let wanted = next.search.wanted.min(coarse.len()).min(rich.pairs.len());
        if wanted <= self.modes.count {
            return not_covered(format!(
                "it seems to have only {wanted} eigenvalues, and one more is needed to confirm them"
            ));
        }
        let tolerance = settings.tolerance;
        let comparison =
            Comparison { level, pencil: &pencil, coarse: &coarse, rich: &rich, tolerance, resolution: self.resolution };
        let (mut estimate, judged) = comparison.estimate(self.modes.count, wanted, self.earlier.as_ref())?;
        let mut pairs = { rich }.pairs;
        let mut correction = Some(largest(&estimate.corrections));
        let surface = level.rich.surface_modes()?;
        if largest(surface.as_flattened()) > 0.0 {
            estimate.indicators = surface;
            estimate.doubt = Some("a condition binds modes to the boundary that are too thin for the cells".into());
        } else if judged.len() < self.modes.count {
            estimate.doubt = Some("two of its modes cannot be told apart".into());
        } else if estimate.error <= tolerance && judged.len() == wanted {
            next.search.wanted += GUARDS + self.modes.count / 2;
            estimate.doubt = Some("the last eigenvalue may be repeated more often than was looked for".into());
        } else if estimate.error <= tolerance
            && let Some(others) = next.missed(&pencil, &pairs[..=judged.len()], tolerance)?
        {
            pairs = others;
            estimate.doubt = Some("the count of eigenvalues shows that some were missed".into());
        }
        if estimate.doubt.is_some() || estimate.error.is_nan() {
            estimate.error = f64::INFINITY;
            correction = None;
        }
        next.earlier = Some(Earlier { pairs, correction });

        let states = |mode: &Judged| {
            let factor = normalisation(&level.rich, &mode.vector);
            let scaled = |vector: &[f64]| vector.iter().map(|value| factor * value).collect::<Vec<f64>>();
            let coarse = pencil.state(&scaled(&mode.coarse.0), mode.coarse.1);
            [level.coarse.converted(&level.rich, &coarse), pencil.state(&scaled(&mode.vector), mode.value)]
        };
        let (judged, count) = match self.complex.is_empty() {
            true => (judged, self.modes.count),
            false => (complex::independent(&level.rich, &self.complex, &judged)?, self.modes.count / 2),
        };
        let first = states(&judged[0]);
        let mut solution = level.solution(&first[1]);
        for mode in judged.iter().take(count).skip(1) {
            let [_, state] = states(mode);
            solution
                .higher_modes
                .push(HigherMode { eigenvalue: next.sign * mode.value, patches: level.rich.patches(&state) });
        }
        Ok(Solved { spectrum: next, estimate, solution, first, flops })
    }

    /// Turns the eigenvalues of a solution back into those of the problem's own unknown.
    pub fn restore(&self, solution: &mut Solution, estimate: &Estimate) -> Result<()> {
        let higher = solution.higher_modes.iter_mut().map(|mode| &mut mode.eigenvalue);
        for value in solution.unknowns.iter_mut().chain(higher).filter(|_| self.modes.power == 2) {
            if *value < 0.0 && estimate.error < 1.0 {
                return not_covered("the square of its lowest eigenvalue is negative");
            }
            *value = value.abs().sqrt();
        }
        Ok(())
    }

    /// Searches up from a floor. If nothing lies above that, the eigenvalues fall without bound, and it searches down.
    fn first_search(&mut self, level: &Level, settings: &Settings, stop: Stop) -> Result<Found> {
        loop {
            let pencil = Pencil::new(&level.coarse, self.sign, &settings.device, stop)?;
            let floor = pencil.floor()?;
            self.search.shift = floor.map_or_else(|| pencil.near_zero(), Ok)?;
            self.search.floor = floor.unwrap_or(f64::NEG_INFINITY);
            let found = pencil.lowest(self.search, Vec::new())?;
            let mut rising = 0;
            for Eigenpair { vector, .. } in &found.pairs {
                rising += usize::from(crate::kernels::dot(vector, &pencil.weigh(vector)?) > 0.0);
            }
            if 2 * rising > found.pairs.len() || self.sign < 0.0 {
                return Ok(found);
            }
            self.sign = -1.0;
        }
    }

    fn follow(&mut self, found: &Found) {
        let pairs = &found.pairs[..found.pairs.len().min(self.search.wanted)];
        self.search.shift = better_shift(pairs, found.shift).unwrap_or(found.shift);
    }

    /// Better pairs, unless all but the last of these are all that lie below the last.
    ///
    /// Inertia counts the eigenvalues of a symmetric problem. For any other, a wider search from a floor must agree.
    fn missed(&mut self, pencil: &Pencil, pairs: &[Eigenpair], tolerance: f64) -> Result<Option<Vec<Eigenpair>>> {
        let count = pairs.len() - 1;
        let level = pairs[count - 1].value.midpoint(pairs[count].value);
        let inertia = pencil.inertia(level)?;
        if inertia.is_some_and(|inertia| inertia.negative == count) {
            return Ok(None);
        }
        let spread = pairs[count].value - pairs[0].value;
        let floor = pencil.floor()?;
        self.search.floor = floor.unwrap_or(f64::NEG_INFINITY);
        self.search.wanted += GUARDS;
        let shift = floor.unwrap_or(pairs[0].value.min(0.0) - DEPTH * spread);
        let found = pencil.lowest(Search { shift, ..self.search }, Vec::new())?;
        self.follow(&found);
        let agrees = |(own, other): (&Eigenpair, &Eigenpair)| (own.value - other.value).abs() <= tolerance * spread;
        let is_same = found.pairs.len() > count && pairs.iter().zip(&found.pairs).all(agrees);
        let is_counted = inertia.is_some_and(|inertia| inertia.asymmetry < ASYMMETRY);
        Ok((is_counted || !is_same).then_some(found.pairs))
    }
}
