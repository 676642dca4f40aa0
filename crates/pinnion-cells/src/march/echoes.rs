//! What delays ask of the steps: from the earlier times that the statements read to where a step must end.
//!
//! A jump or a kink returns after each delay, one derivative smoother unless the equation is neutral. Whatever took short
//! steps to resolve returns too, perhaps at a time when nothing else happens, where a long step would pass over it.

use std::sync::Arc;

use pinnion_lang::{Expr, Symbol, Tape};
use pinnion_problem::{Inner, Nonlocal, Sample};

use super::events::Segment;
use super::nonlocal::at_present;
use super::reduction::Reduction;
use super::slots::Given;
use super::trajectory::Step;
use crate::failure::{Result, not_covered};
use crate::kernels::sum;

/// How often a jump that is smoothed is followed, and the most returns of one.
const GENERATIONS: usize = 4;
const MOST_RETURNS: usize = 100_000;
/// A step reads at most so many earlier ones.
const STEPS_READ: usize = 4;
/// A step is no longer than a delay, unless that is below this share of the span.
const SHORT_DELAY: f64 = 2e-3;
/// Times closer than this share of the span are one.
const SIMULTANEOUS: f64 = 1e-9;

pub(super) struct Echoes {
    /// Each from a time to the earlier one that is read then.
    delays: Vec<Tape>,
    /// The same from a time and the fields of time alone, for delays that depend on those.
    drifting: Vec<Tape>,
    /// The times at which jumps and kinks return, in order.
    returns: Vec<f64>,
    span: [f64; 2],
    /// Whether a delay reads the highest derivative of a field, so that a jump never fades.
    is_neutral: bool,
    /// Whether one depends on more than time, so that its returns are not known beforehand.
    pub is_unforeseen: bool,
}

impl Echoes {
    pub fn new(reduction: &Reduction, segments: &[Segment]) -> Result<Self> {
        let time = Symbol::Coordinate(reduction.time);
        let mut delays: Vec<Expr> = Vec::new();
        for term in &reduction.problem.nonlocal {
            for at in term.samples.iter().map(|sample| &sample.at[reduction.time]) {
                let at_bound = |bound: &Expr| {
                    at.substitute(|own| (Inner::of(own) == Some(Inner::Variable)).then(|| bound.clone()))
                };
                let ends =
                    term.path.as_ref().map_or(vec![at.clone()], |path| path.bounds.iter().map(at_bound).collect());
                let is_delay = |own: &Expr| {
                    let lag = |share: f64| {
                        let now = reduction.span()[0] + share * reduction.duration();
                        now - own.evaluate(|_| now)
                    };
                    own.symbols().iter().eq([&time])
                        && [0.3, 1.0].map(lag) != [0.0; 2]
                        && !own.diff(reduction.time).is_zero()
                };
                delays
                    .extend(ends.into_iter().filter(|own| is_delay(own) && !delays.contains(own)).collect::<Vec<_>>());
            }
        }
        let compile = |delay: &Expr| Tape::compile(std::slice::from_ref(&time), std::slice::from_ref(delay));
        let at_points = reduction.problem.nonlocal.iter().filter(|term| term.path.is_none());
        let delayed: Vec<&Sample> =
            at_points.flat_map(|term: &Nonlocal| &term.samples).filter(|own| !own.stays(reduction.time)).collect();
        let is_highest =
            |Sample { term, .. }: &&Sample| term.derivative.order_along(reduction.time) >= reduction.orders[term.field];
        let lumped = (0..reduction.lumped.len()).map(Symbol::Unknown);
        let inputs: Vec<Symbol> = [Symbol::Slot(Given::Time.slot())].into_iter().chain(lumped).collect();
        let mut drifting = Vec::new();
        for term in reduction.problem.nonlocal.iter().filter(|term| term.path.is_none()) {
            let read = |own: &Sample| at_present(term, &own.at[reduction.time], reduction.time, &reduction.lumped);
            let of_state = term.samples.iter().filter_map(read).filter(Expr::is_trained);
            drifting.extend(of_state.map(|own| Tape::compile(&inputs, &[own])));
        }
        let mut echoes = Self {
            drifting,
            delays: delays.iter().map(compile).collect(),
            returns: Vec::new(),
            span: reduction.span(),
            is_neutral: delayed.iter().any(is_highest),
            is_unforeseen: delayed.iter().any(|own| own.at[reduction.time].symbols().iter().any(|own| *own != time)),
        };
        echoes.follow(segments.iter().map(|segment| segment.start).collect())?;
        Ok(echoes)
    }

    /// Adds the returns of jumps at these times. Of two that are simultaneous, the later is kept.
    pub fn follow(&mut self, mut sources: Vec<f64>) -> Result<()> {
        let gap = SIMULTANEOUS * (self.span[1] - self.span[0]);
        let distinct = |times: &mut Vec<f64>| {
            times.sort_by(|a, b| b.total_cmp(a));
            times.dedup_by(|earlier, later| *later - *earlier < gap);
            times.reverse();
        };
        let mut found: Vec<f64> = Vec::new();
        for _ in 0..if self.is_neutral { MOST_RETURNS } else { GENERATIONS } {
            let of_source = |source: f64| {
                let range = [source, self.span[1]];
                self.delays.iter().filter_map(move |delay| when_read(&|time| delay.evaluate(&[time])[0], source, range))
            };
            // A delay that vanishes, as t/2 does at the start, returns a jump at once.
            let later = |&source: &f64| of_source(source).filter(move |&own| own > source + gap);
            sources = sources.iter().flat_map(later).collect();
            distinct(&mut sources);
            found.extend(&sources);
            if sources.is_empty() || found.len() >= MOST_RETURNS {
                break;
            }
        }
        if self.is_neutral && found.len() >= MOST_RETURNS {
            return not_covered("a jump returns too often to be followed");
        }
        self.returns.extend(found);
        distinct(&mut self.returns);
        Ok(())
    }

    /// The length of a step from `start`, which is at most that given. `steps` are those so far, and `lumped` has the
    /// fields of time alone and then their rates.
    pub fn shortened(&self, start: f64, length: f64, steps: &[Arc<Step>], lumped: &[f64]) -> f64 {
        let duration = self.span[1] - self.span[0];
        let within = [start + SIMULTANEOUS * duration, start + length - SIMULTANEOUS * duration];
        let next = self.returns.get(self.returns.partition_point(|&own| own < within[0])).copied();
        let full = |delay: &dyn Fn(f64) -> f64| {
            let read = delay(start);
            when_read(
                delay,
                steps.get(steps.partition_point(|step| step.start <= read) + STEPS_READ - 1)?.start,
                within,
            )
        };
        let of_delay = |delay: &Tape| {
            let delay = |time: f64| delay.evaluate(&[time])[0];
            [full(&delay), when_read(&delay, start, within).map(|end| end.max(start + SHORT_DELAY * duration))]
        };
        let (values, rates) = lumped.split_at(lumped.len() / 2);
        let of_drifting =
            |delay: &Tape| full(&|time| delay.evaluate(&[&[time], &sum(values, time - start, rates)[..]].concat())[0]);
        let ends = self.delays.iter().flat_map(of_delay).chain(self.drifting.iter().map(of_drifting)).flatten();
        let ends = ends.chain(next).filter(|&end| end < within[1]);
        ends.fold(length, |length, end| length.min(end - start))
    }
}

/// The last time in a range at which a delay reads no later than `source`, if it does read later within that.
fn when_read(delay: &dyn Fn(f64) -> f64, source: f64, [mut low, mut high]: [f64; 2]) -> Option<f64> {
    let is_after = |time: f64| delay(time) > source;
    if low >= high || is_after(low) || !is_after(high) {
        return None;
    }
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = low.midpoint(high);
        *if is_after(middle) { &mut high } else { &mut low } = middle;
    }
    Some(low)
}
