//! One pass over the whole span: from a plan to the answer, its companion and their difference.
//!
//! The answer's own highest terms in time and in space choose the steps and the cells. The companion takes the same at a
//! lower order, and is never reset, so the difference holds all errors of the past as the equations have amplified them.

use std::collections::HashSet;
use std::sync::Arc;

use faer::c64;

use super::cells::{Cells, Change, Role};
use super::companion::{Companion, Difference, Taken, Task};
use super::control::{Control, FIRST_TOLERANCE, Plan};
use super::echoes::Echoes;
use super::events::{Peaks, Segment};
use super::first_cells::{self, Moving};
use super::forecast::Forecast;
use super::indicators::{Exposure, Resolution, SPLIT, size, splits};
use super::modulation::Modulation;
use super::radau::reach;
use super::recent::Recent;
use super::reduction::Reduction;
use super::schedule::{Entry, Schedule, Track};
use super::sizes::{Size, Yardstick, worst_ratio};
use super::stepper::{Jets, Method, NOISE, Slab, Stepper};
use super::switches::BRIEF;
use super::tally::Tally;
use super::trajectory::Trajectory;
use crate::failure::{Failure, Result, Stop};

/// What Newton's method may leave, over the tolerance of a step to the power 3/2, as the error at a step's end falls.
/// The companion's is larger, so that it shows.
const SLACK: [f64; 2] = [0.1, 0.4];
/// The share of the tolerance that is left to terms that are not stored.
const UNSTORED: f64 = 0.03;
/// The companion's viscosity over the answer's.
const THICKER: f64 = 2.5;
/// A step is repeated on finer cells if an indicator is above the first of these, and the cells are changed after it if
/// one is above the second.
const INDICATORS: [f64; 2] = [2.0, 1.0];
/// Cells are joined after so many steps, if that saves this share of them.
const JOINING: (usize, f64) = (6, 0.15);
/// A step is lengthened only by this factor or more, since that takes new factors.
const LEAST_GROWTH: f64 = 1.5;
/// The share of the next step in which the constraints are met after a change.
const SETTLING: f64 = 1e-3;
/// A state that throws a switch in so many steps in a row is sliding along it.
const CHATTER: usize = 1000;
/// There are at least so many steps.
const LEAST_STEPS: f64 = 8.0;
/// With a shorter state, a step takes less time than handing it to another thread.
const CONCURRENT_SIZE: usize = 100;

/// Lengths of time, as shares of the span, and the most that a step grows by.
struct Pace {
    /// The first that is tried after a jump, and one so short that it may pass as it is.
    opening: f64,
    first: f64,
    least: f64,
    /// How long after a jump errors count less.
    early: f64,
    growth: f64,
}

impl Pace {
    /// Very short steps cost factors, but only they show a mode that grows very fast.
    fn of(dimension: usize, plan: &Plan) -> Self {
        let opening = if plan.scales.is_none() || plan.has_growth { 1e-6 } else { 1e-3 };
        // The first pass does not judge its first step, which may be why it has failed.
        let caution = if plan.scales.is_none() { (plan.tolerance / FIRST_TOLERANCE).powi(2) } else { 1.0 };
        match dimension {
            0 => Self { opening: 1e-9 * caution, first: 1e-9, least: 1e-24, early: 0.0, growth: 10.0 },
            1 => Self { opening: 1e-6, first: 1e-6, least: 1e-14, early: 1e-4, growth: 4.0 },
            _ => Self { opening, first: 1e-6, least: 1e-14, early: 3e-2, growth: 10.0 },
        }
    }
}

/// What a finished pass has found.
pub(super) struct Finished {
    pub solution: Trajectory,
    /// It ends early if Newton's method has failed for it.
    pub companion: Trajectory,
    pub tally: Tally,
    pub difference: Difference,
    pub schedule: Schedule,
    /// For each field, the scale that its equations give it, or NaN.
    pub given: Vec<f64>,
}

pub(super) struct Pass<'a> {
    reduction: &'a Reduction,
    plan: &'a Plan,
    stop: Stop<'a>,
    pace: Pace,
    peaks: Peaks,
    modulation: Modulation,
    echoes: Echoes,
    moving: Option<Moving>,
    cells: Option<Cells<'a>>,
    /// The keys of the cells that the data needs at all times.
    fixed: HashSet<u64>,
    pub answer: Track<'a>,
    companion: Companion<'a>,
    control: Control<'a>,
    pub tally: Tally,
    schedule: Schedule,
    entries: Vec<Entry>,
    /// The index of the present segment.
    segment: usize,
    pub time: f64,
    /// That of the last jump.
    jumped: f64,
    /// The length that the next step aims at, and the most that the growing modes allow.
    length: f64,
    longest: f64,
    recent: Recent,
    /// The length after which the state throws a switch, and how many steps in a row have been cut short so.
    switch: Option<f64>,
    switches: usize,
    /// Whether a step of the present segment has been taken.
    has_begun: bool,
    /// The impulses that the state still lacks, if it has to settle.
    unsettled: Option<Vec<usize>>,
    /// Whether the state is new to its cells. It misses their constraints so slightly that it settles only if a step fails.
    is_projected: bool,
    steps_since_joining: usize,
}

impl<'a> Pass<'a> {
    /// Cuts the cells for the initial values. The schedule has the first mesh, the degree and the segments.
    pub fn new(reduction: &'a Reduction, plan: &'a Plan, mut schedule: Schedule, stop: Stop<'a>) -> Result<Self> {
        let pace = Pace::of(reduction.dimension(), plan);
        let mut cells =
            schedule.mesh.take().map(|mesh| Cells::new(reduction, mesh, schedule.degree, stop)).transpose()?;
        let mut fixed = HashSet::new();
        if let Some(cells) = &mut cells {
            fixed = first_cells::resolve(
                cells,
                reduction,
                plan,
                (pace.early / pace.first).sqrt(),
                schedule.method.memory,
                stop,
            )?;
            schedule.mesh = Some(cells.mesh().clone());
        }
        let own = Method { slack: SLACK[0] * plan.tolerance.powf(1.5), ..schedule.method.clone() };
        let other = Method {
            stages: own.stages - 1,
            viscosity: THICKER * own.viscosity,
            slack: SLACK[1] * plan.tolerance.powf(1.5),
            ..own.clone()
        };
        let answer = Track::new(reduction, cells.as_mut(), Role::Answer, own, stop)?;
        let companion = Track::new(reduction, cells.as_mut(), Role::Companion, other, stop)?;
        let system = &answer.stepper.system;
        let [start, _] = reduction.span();
        Ok(Self {
            reduction,
            plan,
            stop,
            peaks: Peaks::new(reduction),
            modulation: Modulation::new(reduction),
            echoes: Echoes::new(reduction, &schedule.segments)?,
            moving: Moving::new(reduction),
            companion: Companion::new(companion, plan.has_growth),
            control: Control::new(reduction, plan, system.space.as_ref(), &system.layout, answer.stepper.state()),
            tally: Tally::new(system.layout.measures.len()),
            answer,
            cells,
            fixed,
            schedule,
            entries: Vec::new(),
            segment: 0,
            time: start,
            jumped: start,
            recent: Recent::default(),
            length: pace.opening * reduction.duration(),
            longest: f64::INFINITY,
            switch: None,
            switches: 0,
            has_begun: false,
            unsettled: None,
            is_projected: false,
            steps_since_joining: 0,
            pace,
        })
    }

    pub fn run(&mut self, mut forecast: Forecast) -> Result<()> {
        for (index, segment) in self.schedule.segments.clone().iter().enumerate() {
            self.segment = index;
            self.has_begun = false;
            self.time = segment.start;
            if segment.is_abrupt {
                self.jumped = self.time;
                self.unsettled = Some(segment.impulses.clone());
                if self.cells.is_some() || !segment.impulses.is_empty() {
                    self.length = self.pace.opening * self.reduction.duration();
                    self.recent = Recent::default();
                }
            }
            let mut rejections = 0;
            while self.time < segment.end {
                rejections = if self.step(segment, rejections)? { 0 } else { rejections + 1 };
                if rejections > 0 {
                    self.reject();
                }
                if self.length < self.pace.least * self.reduction.duration() || self.switches > CHATTER {
                    return Err(Failure::Diverged);
                }
                forecast.check(self.time)?;
            }
        }
        self.companion.catch_up(self.stop)
    }

    pub fn finish(mut self) -> Finished {
        for (step, map) in self.answer.trajectory.steps.iter_mut().zip(self.companion.difference.maps.drain(..)) {
            Arc::make_mut(step).errors = map;
        }
        let deviations: Vec<f64> = self.tally.sizes.iter().map(|size| size.deviation).collect();
        Finished {
            given: super::control::given(self.reduction, self.answer.stepper.system.space.as_ref(), &deviations),
            solution: self.answer.trajectory,
            companion: self.companion.track.trajectory,
            difference: self.companion.difference,
            tally: self.tally,
            schedule: Schedule { entries: self.entries.into(), ..self.schedule },
        }
    }

    fn reject(&mut self) {
        if std::mem::take(&mut self.is_projected) {
            self.unsettled.get_or_insert_default();
        }
        if self.reduction.dimension() > 1 {
            self.recent.reject();
        }
    }

    /// Tries one step, and says whether its length was not to blame.
    fn step(&mut self, segment: &Segment, rejections: usize) -> Result<bool> {
        let pumped = self.modulation.blind(self.time, self.length, &self.answer.stepper.lumped());
        self.length = self.length.min(self.following(c64::new(0.0, pumped)));
        self.resolve_moving_data((self.time + self.length).min(segment.end))?;
        self.settle(segment)?;
        let slab = self.slab(segment);
        let duration = self.reduction.duration();
        let yardstick = self.control.yardstick(slab.length <= self.pace.first * duration);
        let Some(jets) = self.beside_companion(|stepper, stop| stepper.attempt(&slab, &yardstick, stop))? else {
            log::trace!("t = {:.6e}: Newton's method fails over {:.2e}", slab.start, slab.length);
            self.length = slab.length / if rejections > 0 { 4.0 } else { 2.0 };
            return Ok(false);
        };
        if let Some(share) = self.answer.stepper.switching(&slab, &jets) {
            self.switch = Some(share * slab.length);
            return Ok(true);
        }
        if let Some(rates) = self.answer.stepper.eigenvalues(self.control.scales())? {
            let grows = |rate: &c64| rate.re * duration > 1.0;
            let pumped = self.modulation.among(&rates, self.time, self.jumped, &self.answer.stepper.lumped());
            let remembered =
                self.modulation.of_integral(self.time - self.jumped, || self.answer.stepper.crossover(&slab, &jets))?;
            let followed = rates.iter().copied().filter(grows).chain(pumped).chain(remembered);
            self.longest = followed.map(|rate| self.following(rate)).fold(f64::INFINITY, f64::min);
            self.tally.has_growth |= rates.iter().any(grows);
        }
        let stepper = &self.answer.stepper;
        let sizes = stepper.system.layout.sizes(&jets[0], &stepper.radau.weights);
        let earliness = (self.pace.early * duration / (self.time - self.jumped + slab.length)).max(1.0);
        let ratio = self.error_in_time(&slab, &jets, &self.control.in_time(&yardstick, &sizes, earliness));
        let factor = (0.5 / ratio).powf(1.0 / self.schedule.method.stages as f64);
        // The first step after a jump may be alike at every length, as that of a point source is. It need only be short.
        let shortest =
            (self.pace.first * (self.plan.tolerance / FIRST_TOLERANCE).powi(2)).max(100.0 * self.pace.least) * duration;
        // So may that of a singular kernel, whose solution starts as a power of time.
        let has_kernel = self.reduction.has_integral();
        let shortest = if self.cells.is_some() { shortest } else { f64::from(has_kernel) * self.pace.first * duration };
        let is_excused = segment.is_abrupt && !self.has_begun && slab.length <= shortest;
        if (ratio > 1.0 && !is_excused) || slab.length > LEAST_GROWTH * self.longest {
            log::trace!("t = {:.6e}: {:.2e} is too long, by an error of {ratio:.1e}", slab.start, slab.length);
            // A layer in time that the step does not resolve leaves an error that hardly falls with its length.
            self.length = (slab.length * factor.clamp(0.1, if rejections > 0 { 0.4 } else { 0.8 })).min(self.longest);
            return Ok(false);
        }

        let layers = stepper.hidden_layers(&slab, &jets)?;
        let indicators = self.indicators(&jets, &layers, self.control.in_space(&sizes, earliness));
        let worst = indicators.iter().map(size).fold(0.0, f64::max);
        log::trace!(
            "t = {:.6e}: {:.2e} on {} cells, with {ratio:.1e} in time and {worst:.1e} in space",
            slab.start,
            slab.length,
            indicators.len()
        );
        let mut change = Change::default();
        if worst > INDICATORS[1] {
            change.splits = splits(&indicators, |_| SPLIT);
        }
        if worst > INDICATORS[0] && self.change(&change)? {
            return Ok(true);
        }
        self.accept(&slab, yardstick, &jets, &sizes, &layers)?;
        self.has_begun = true;
        self.is_projected = false;
        if self.switch.is_some() && slab.length <= 2.0 * BRIEF[0] * duration {
            self.echoes.follow(vec![slab.start])?;
        }
        self.switches = self.switch.take().map_or(0, |_| self.switches + 1);
        let is_last = slab.length >= segment.end - slab.start;
        self.time = if is_last { segment.end } else { self.time + slab.length };
        let factor = if is_excused { factor.max(1.0) } else { factor.min(self.answer.stepper.headroom()) };
        let wanted = self.recent.allowed(slab.length * factor.min(if rejections > 0 { 1.0 } else { self.pace.growth }));
        if wanted >= LEAST_GROWTH * self.length {
            self.recent.grow();
        }
        let is_changing = self.adapt(change, &sizes, earliness)?;
        if (is_changing && !is_last && self.switches == 0) || wanted >= LEAST_GROWTH * self.length || factor < 0.95 {
            self.length = wanted;
        }
        self.length = self.length.min(duration / LEAST_STEPS).min(self.longest);
        Ok(true)
    }

    /// The longest step with which the companion follows a mode of this eigenvalue. What it loses of an oscillation adds up
    /// over the span, and must not wipe the mode out.
    fn following(&self, rate: c64) -> f64 {
        let radians = rate.im.abs() * self.reduction.duration();
        reach(self.schedule.method.stages - 1, (self.plan.tolerance / 10.0).min(radians.recip())) / rate.norm()
    }

    /// The next step. It ends at a peak of the data that it would not see, and the last few of a segment are equal.
    fn slab(&self, segment: &Segment) -> Slab {
        let left = segment.end - self.time;
        let count = (left / self.length - 0.05).ceil().max(1.0);
        let length = (if count <= 4.0 { left / count } else { self.length }).min(self.switch.unwrap_or(f64::INFINITY));
        let length =
            self.echoes.shortened(self.time, length, &self.answer.trajectory.steps, &self.answer.stepper.lumped());
        let mut slab = Slab { start: self.time, length, latest: segment.end, impulses: Vec::new() };
        for find in [Peaks::hidden, Peaks::steep_coefficient] {
            if let Some(end) = find(&self.peaks, &[vec![self.time], slab.times(&self.answer.stepper.radau)].concat()) {
                slab.length = (end - self.time).max(self.pace.least * self.reduction.duration()).min(slab.length);
            }
        }
        slab
    }

    /// The size of the highest term in time, which the companion lacks, over what is allowed. Both would miss a kink
    /// before their first stages, so that counts too where one may return at any time.
    fn error_in_time(&self, slab: &Slab, jets: &Jets, allowed: &[f64]) -> f64 {
        let stepper = &self.answer.stepper;
        let layout = &stepper.system.layout;
        let polynomial = stepper.polynomial(&jets[0]);
        let highest = |below: usize| layout.norms(&polynomial[polynomial.len() - below * layout.size()..], &[1.0]);
        let (own, lower) = (highest(1), highest(2));
        let orders = self.reduction.orders.iter().enumerate();
        let mut errors: Vec<f64> =
            orders.map(|(field, &order)| if order > 0 { own[field] } else { lower[field] }).collect();
        if self.echoes.is_unforeseen && self.has_begun {
            errors.iter_mut().zip(stepper.missed_kinks(slab, jets)).for_each(|(error, own)| *error = error.max(own));
        }
        worst_ratio(&errors, allowed.iter().zip(&stepper.noise).map(|(own, noise)| own.max(NOISE * noise)))
    }

    /// Those of the cells over a step, with the most weight at its end.
    fn indicators(&self, jets: &Jets, layers: &[[f64; 3]], allowed: Vec<f64>) -> Vec<[f64; 3]> {
        let mut weights: Vec<f64> = self.answer.stepper.radau.weights.iter().map(|weight| weight / 2.0).collect();
        *weights.last_mut().expect("there are stages") += 0.5;
        self.on_cells(allowed, |resolution| resolution.indicators(&jets[0], &weights, layers))
    }

    fn on_cells<T>(&self, mut allowed: Vec<f64>, find: impl FnOnce(Resolution) -> Vec<T>) -> Vec<T> {
        let stepper = &self.answer.stepper;
        allowed.iter_mut().zip(&stepper.noise).for_each(|(own, noise)| *own = own.max(NOISE * NOISE * noise));
        let layout = &stepper.system.layout;
        let Some(space) = &stepper.system.space else { return Vec::new() };
        let exposure = Exposure::new(
            layout,
            &stepper.jacobians,
            &self.reduction.reacting,
            self.reduction.span()[1] - self.time,
            self.plan.tolerance,
        );
        find(Resolution { space, layout, allowed: &allowed, exposure: Some(&exposure) })
    }

    /// Takes a step, records it, and hands it to the companion.
    fn accept(
        &mut self,
        slab: &Slab,
        yardstick: Yardstick,
        jets: &Jets,
        sizes: &[Size],
        layers: &[[f64; 3]],
    ) -> Result<()> {
        let own = self.answer.stepper.advance(slab, jets);
        let stepper = &self.answer.stepper;
        self.control.learn(stepper.system.space.as_ref(), sizes);
        self.tally.add(stepper, slab, &own, sizes, layers);
        // On a line, the whole answer is small.
        let negligible: Vec<f64> = match self.reduction.dimension() {
            0 | 1 => Vec::new(),
            _ => {
                let rates = stepper.system.layout.norms(&own[stepper.system.size()..], &[1.0]);
                let scales = self.control.scales().iter().zip(rates);
                scales.map(|(scale, rate)| UNSTORED * self.plan.tolerance * scale.min(rate / UNSTORED)).collect()
            }
        };
        let taken = Taken {
            slab: slab.clone(),
            yardstick: yardstick.clone(),
            tiling: self.cells.as_ref().map(Cells::tiling),
            layout: stepper.system.layout.clone(),
            polynomial: own.clone(),
            scales: self.control.scales().to_vec(),
            negligible,
        };
        self.answer.record(taken.tiling.clone(), slab, own, &taken.negligible)?;
        self.companion.push(self.time, Task::Step(Box::new(taken)));
        self.entries.push(Entry::Step(self.segment, slab.clone(), yardstick));
        Ok(())
    }

    /// Does something with the answer while the companion catches up.
    fn beside_companion<T: Send>(&mut self, work: impl FnOnce(&mut Stepper, Stop) -> Result<T> + Send) -> Result<T> {
        let Self { answer, companion, stop, .. } = self;
        let is_small = answer.stepper.system.size() < CONCURRENT_SIZE;
        let own = || work(&mut answer.stepper, *stop);
        let mut other = || companion.catch_up(*stop);
        let (outcome, caught_up) = if is_small { (own(), other()) } else { rayon::join(own, other) };
        caught_up.and(outcome)
    }

    /// Makes these splits after a step, and joins what is no longer needed. Says whether the cells have changed.
    fn adapt(&mut self, mut change: Change, sizes: &[Size], earliness: f64) -> Result<bool> {
        let Some(cells) = self.cells.as_ref().filter(|_| self.time < self.reduction.span()[1]) else {
            return Ok(false);
        };
        self.steps_since_joining += 1;
        if earliness == 1.0 && (!change.splits.is_empty() || self.steps_since_joining >= JOINING.0) {
            self.steps_since_joining = 0;
            let state = self.answer.stepper.state();
            change.joins =
                self.on_cells(self.control.in_joining(sizes), |resolution| resolution.joins(state, &self.fixed));
            let is_split = |cell: usize| change.splits.binary_search_by_key(&cell, |split| split.0).is_ok();
            change.joins.retain(|family| !family.clone().any(is_split));
        }
        let saved: usize = change.joins.iter().map(|family| family.len() - 1).sum();
        let is_worthwhile = !change.splits.is_empty() || saved as f64 > JOINING.1 * cells.mesh().cells().len() as f64;
        Ok(is_worthwhile && self.change(&change)?)
    }

    /// Carries both solutions to other cells, and says whether those differ.
    fn change(&mut self, change: &Change) -> Result<bool> {
        let cells = self.cells.as_mut().expect("only cells change");
        let Some(origins) = cells.change(change, self.stop)? else { return Ok(false) };
        self.entries.push(Entry::Change(change.clone()));
        self.answer.move_to(cells.system(Role::Answer, self.stop)?, &origins);
        self.companion.push(self.time, Task::Move(Box::new(cells.system(Role::Companion, self.stop)?), origins));
        self.is_projected = true;
        // What the state has just been given is projected again, onto the new cells.
        let segment = self.schedule.segments[self.segment].clone();
        let is_given =
            self.segment == 0 || (!segment.impulses.is_empty() && self.unsettled.as_ref().is_some_and(Vec::is_empty));
        if is_given && !self.has_begun {
            self.entries.push(Entry::Restart);
            self.answer.restart()?;
            self.companion.push(self.time, Task::Restart);
            self.time = segment.start;
            self.unsettled = Some(segment.impulses);
        }
        Ok(true)
    }

    /// Delivers impulses, and meets the constraints after a jump or a change of cells.
    fn settle(&mut self, segment: &Segment) -> Result<()> {
        let is_needed = |impulses: &Vec<usize>| !impulses.is_empty() || self.answer.stepper.system.has_constraints();
        let Some(impulses) = self.unsettled.take().filter(is_needed) else { return Ok(()) };
        let length = SETTLING * self.length.min(segment.end - self.time);
        let slab = Slab { start: self.time, length, latest: segment.end, impulses };
        let yardstick = self.control.yardstick(false);
        let before = self.answer.stepper.state().to_vec();
        self.beside_companion(|stepper, stop| stepper.settle(&slab, &yardstick, stop))?;
        self.companion.push(self.time, Task::Settle(slab.clone(), yardstick.clone()));
        if self.answer.trajectory.steps.is_empty() {
            let stepper = &self.answer.stepper;
            let system = &stepper.system;
            let change = crate::kernels::sum(stepper.state(), -1.0, &before);
            self.tally.settling = length;
            self.tally.first_changes = system.layout.norms(&change, &[f64::from(slab.impulses.is_empty())]);
            self.control =
                Control::new(self.reduction, self.plan, system.space.as_ref(), &system.layout, stepper.state());
        }
        self.time += length;
        self.entries.push(Entry::Settle(self.segment, slab, yardstick));
        Ok(())
    }

    /// Refines until quadrature sees the data at a time.
    fn resolve_moving_data(&mut self, time: f64) -> Result<()> {
        while let Some(change) =
            self.moving.as_ref().and_then(|own| own.unresolved(self.cells.as_ref()?, self.plan, time))
        {
            if !self.change(&change)? {
                return Err(first_cells::too_narrow());
            }
        }
        Ok(())
    }
}
