//! What the text says of time: from the statements to the instants at which data jumps or has a kink, and to the narrow
//! peaks that a step would pass over. Both are found by interval arithmetic.

use std::sync::Arc;

use pinnion_lang::{Binary, Curve, Expr, Interval, Kind, Symbol, Tape, Unary};
use pinnion_problem::Statement;

use super::reduction::Reduction;
use super::slots::Given;
use crate::failure::{Result, not_covered};

/// Events closer than this share of the span are one.
const SIMULTANEOUS: f64 = 1e-13;
/// The most events, and the most bisections for each.
const EVENTS: usize = 100_000;
const BISECTIONS: usize = 256;

/// Data is steep if this share of its change over a step lies between two stages, unless that change is below the second
/// share of its whole range.
const STEEP: [f64; 2] = [0.9, 1e-6];
/// Data in a coefficient is also steep if it changes by this share of its greatest size. Modes that grow are sought at one
/// stage, which must stand for all.
const STEEP_COEFFICIENT: f64 = 0.25;

/// A time without events.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Segment {
    /// The data has the same rules at both of these, and between them.
    pub start: f64,
    pub end: f64,
    /// Whether data jumps at its start. If not, it has a kink there.
    pub is_abrupt: bool,
    /// The impulses at its start.
    pub impulses: Vec<usize>,
}

/// An operation whose rule depends on where an argument lies among thresholds.
pub(super) struct Switch {
    pub argument: Expr,
    thresholds: Thresholds,
    pub jumps: bool,
}

enum Thresholds {
    Zero,
    Whole,
    Knots(Arc<Curve>),
}

impl Switch {
    pub fn of(node: &Expr) -> Option<Self> {
        let (argument, thresholds, jumps) = match node.kind() {
            Kind::Unary(Unary::Sign, a) => (a.clone(), Thresholds::Zero, true),
            Kind::Unary(Unary::Abs, a) => (a.clone(), Thresholds::Zero, false),
            Kind::Unary(Unary::Floor, a) => (a.clone(), Thresholds::Whole, true),
            Kind::Binary(Binary::Less | Binary::LessEqual, a, b) => (a - b, Thresholds::Zero, true),
            Kind::Binary(Binary::Min | Binary::Max, a, b) => (a - b, Thresholds::Zero, false),
            Kind::Lookup(curve, slope, a) => (a.clone(), Thresholds::Knots(curve.clone()), *slope),
            _ => return None,
        };
        Some(Self { argument, thresholds, jumps })
    }

    /// A number for the rule, which rises with the argument. A threshold has a number of its own.
    pub fn rule(&self, value: f64) -> f64 {
        match &self.thresholds {
            Thresholds::Zero => f64::from(value > 0.0) + f64::from(value >= 0.0),
            Thresholds::Whole => value.floor(),
            Thresholds::Knots(curve) => {
                let knots = curve.knots();
                (knots.partition_point(|&knot| knot < value) + knots.partition_point(|&knot| knot <= value)) as f64
            }
        }
    }

    /// Adds the shortest intervals across which the rule changes.
    fn find(&self, span: Interval, events: &mut Vec<Segment>) -> Result<()> {
        let tape = Tape::compile(&[Symbol::Slot(Given::Time.slot())], std::slice::from_ref(&self.argument));
        let rule_at = |time: f64| self.rule(tape.evaluate(&[time])[0]);
        let least = 1e-3 * SIMULTANEOUS * (span.high - span.low);
        let mut pending = vec![span];
        let mut budget = BISECTIONS * BISECTIONS;
        while let Some(Interval { low, high }) = pending.pop() {
            let values = tape.enclose(&[Interval { low, high }])[0];
            let middle = low.midpoint(high);
            if budget == 0 || events.len() > EVENTS {
                return not_covered("its data switches too often");
            }
            budget -= 1;
            if self.rule(values.low) == self.rule(values.high) {
                continue;
            }
            if high - low > least && low < middle && middle < high {
                pending.extend([Interval { low: middle, high }, Interval { low, high: middle }]);
            } else if rule_at(low) != rule_at(high) {
                events.push(Segment { start: low, end: high, is_abrupt: self.jumps, impulses: Vec::new() });
                budget += BISECTIONS;
            }
        }
        Ok(())
    }
}

/// The subexpressions that depend on time and perhaps on space, but on nothing else.
pub(super) fn data(reduction: &Reduction) -> Vec<Expr> {
    let statements = reduction.steady.statements.iter().flat_map(Statement::expressions);
    let roots: Vec<Expr> = statements.chain(&reduction.storages).cloned().collect();
    Expr::nodes(&roots).into_iter().filter(is_data).collect()
}

pub(super) fn is_data(node: &Expr) -> bool {
    let is_time = |symbol: &Symbol| Given::of(symbol) == Some(Given::Time);
    !node.is_trained() && node.depth() > 1 && {
        let symbols = node.symbols();
        let is_known = |symbol: &Symbol| is_time(symbol) || matches!(symbol, Symbol::Coordinate(_));
        symbols.iter().any(is_time) && symbols.iter().all(is_known) && node.functions().is_empty()
    }
}

/// The slopes of the statements by the state, from those that have a function of time or of the fields of time alone.
pub(super) fn coefficients(reduction: &Reduction) -> Vec<Expr> {
    let is_state = |symbol: &Symbol| {
        symbol.is_trained()
            || matches!(Given::of(symbol), Some(Given::Rate(..) | Given::Storage(_) | Given::Recalled(_)))
    };
    let is_lumped = |symbol: &Symbol| matches!(symbol, Symbol::Unknown(_)) || Given::of(symbol) == Some(Given::Time);
    let mut slopes = Vec::new();
    for root in reduction.steady.statements.iter().map(|own| &own.residual).chain(&reduction.storages) {
        let symbols = Some(root.symbols()).filter(|symbols| symbols.iter().any(is_lumped));
        slopes.extend(symbols.into_iter().flatten().filter(is_state).map(|symbol| root.partial(&symbol)));
    }
    slopes
}

/// What data depends on, with time last, and the range of each of the others.
pub(super) fn data_inputs(reduction: &Reduction) -> (Vec<Symbol>, Vec<Interval>) {
    let axes = &reduction.steady.domain.axes()[..reduction.dimension()];
    let inputs = (0..axes.len()).map(Symbol::Coordinate).chain([Symbol::Slot(Given::Time.slot())]);
    (inputs.collect(), axes.iter().map(|axis| Interval { low: axis.low, high: axis.high }).collect())
}

/// Whether a node can have a feature that its operands lack.
pub(super) fn is_suspect(node: &Expr) -> bool {
    !matches!(node.kind(), Kind::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..))
}

/// The span, cut at each event.
pub(super) fn segments(reduction: &Reduction) -> Result<Vec<Segment>> {
    let [low, high] = reduction.span();
    let impulse =
        |(index, &time): (usize, &f64)| Segment { start: time, end: time, is_abrupt: true, impulses: vec![index] };
    let mut events: Vec<Segment> = reduction.impulses.iter().enumerate().map(impulse).collect();
    for switch in data(reduction).iter().filter_map(Switch::of) {
        if switch.argument.symbols().len() == 1 {
            switch.find(Interval { low, high }, &mut events)?;
        }
    }
    events.sort_by(|a, b| a.start.total_cmp(&b.start));

    let gap = SIMULTANEOUS * (high - low).max(high.abs()).max(low.abs());
    let mut segments = vec![Segment { start: low, end: high, is_abrupt: true, impulses: Vec::new() }];
    for event in events {
        let last = segments.last_mut().expect("there is a first");
        if event.start - last.start <= gap {
            last.start = last.start.max(event.end);
            last.is_abrupt |= event.is_abrupt;
            last.impulses.extend(event.impulses);
        } else {
            last.end = event.start;
            segments.push(Segment { start: event.end, end: high, ..event });
        }
    }
    // What is left of the span after an event at its end only shows an impulse there.
    if let Some(last) = segments.pop_if(|last| last.end - last.start <= gap).filter(|last| !last.impulses.is_empty()) {
        segments.push(Segment { end: last.start + gap, ..last });
    }
    Ok(segments)
}

/// The data that could hide a peak, with the ranges of space.
pub(super) struct Peaks {
    /// Each with whether it is a function, and not a sum or a product.
    tapes: Vec<(Tape, bool)>,
    /// The largest parts of the coefficients that are data.
    coefficients: Vec<Tape>,
    span: [f64; 2],
    ranges: Vec<Interval>,
}

impl Peaks {
    pub fn new(reduction: &Reduction) -> Self {
        let (inputs, ranges) = data_inputs(reduction);
        // A sum has no peak that its terms lack.
        let is_sum = |node: &Expr| {
            matches!(node.kind(), Kind::Binary(Binary::Add | Binary::Sub, ..)) || node.split_factor().1 != *node
        };
        let tapes = data(reduction)
            .into_iter()
            .filter(|node| !is_sum(node))
            .map(|node| (Tape::compile(&inputs, std::slice::from_ref(&node)), is_suspect(&node)));
        let slopes = coefficients(reduction);
        let users = Expr::nodes(&slopes).into_iter().filter(|node| !is_data(node));
        let parts = users.flat_map(|node| node.kind().operands().cloned().collect::<Vec<_>>()).chain(slopes);
        let parts: Vec<Expr> = parts.filter(is_data).collect();
        let distinct = Expr::nodes(&parts).into_iter().filter(|node| parts.contains(node));
        let coefficients = distinct.map(|node| Tape::compile(&inputs, &[node])).collect();
        Self { coefficients, tapes: tapes.collect(), span: reduction.span(), ranges }
    }

    /// A time between these, which rise, at which some data lies outside what they show by more than their own range,
    /// or makes a step that they do not resolve. Two such steps may be the sides of a pulse.
    pub fn hidden(&self, times: &[f64]) -> Option<f64> {
        let of_data = |seen: Interval, whole: Interval| {
            (STEEP[0] * (seen.high - seen.low)).max(STEEP[1] * (whole.high - whole.low))
        };
        let steep = self.tapes.iter().filter(|own| own.1).filter_map(|own| self.steep_in(&own.0, times, of_data));
        self.tapes.iter().filter_map(|own| self.hidden_in(&own.0, times)).chain(steep).reduce(f64::min)
    }

    /// The same for a coefficient that changes by much of its size between two of them.
    pub fn steep_coefficient(&self, times: &[f64]) -> Option<f64> {
        let least = |_, whole: Interval| STEEP_COEFFICIENT * whole.high.max(-whole.low);
        self.coefficients.iter().filter_map(|own| self.steep_in(own, times, least)).reduce(f64::min)
    }

    /// The time at which the least or the greatest value over space is halfway through a steep change. The `least` such
    /// change follows from the range at these times and that over the span.
    fn steep_in(&self, tape: &Tape, times: &[f64], least: impl Fn(Interval, Interval) -> f64) -> Option<f64> {
        let enclose = |low, high| tape.enclose(&[&self.ranges[..], &[Interval { low, high }]].concat())[0];
        let whole = enclose(self.span[0], self.span[1]);
        let of_bound = |bound: fn(Interval) -> f64| {
            let at = |time: f64| bound(enclose(time, time));
            let values: Vec<f64> = times.iter().map(|&time| at(time)).collect();
            let least = least(Interval::spanning(values.iter().copied()), whole);
            let gap = values.windows(2).position(|pair| (pair[1] - pair[0]).abs() > least)?;
            let (before, after) = (values[gap], values[gap + 1]);
            let halve = |[low, high]: [f64; 2], _| match low.midpoint(high) {
                middle if (at(middle) - before).abs() < (at(middle) - after).abs() => [middle, high],
                middle => [low, middle],
            };
            Some((0..f64::MANTISSA_DIGITS).fold([times[gap], times[gap + 1]], halve)[1])
        };
        [of_bound(|own| own.low), of_bound(|own| own.high)].into_iter().flatten().reduce(f64::min)
    }

    fn hidden_in(&self, tape: &Tape, times: &[f64]) -> Option<f64> {
        let enclose = |low, high| tape.enclose(&[&self.ranges[..], &[Interval { low, high }]].concat())[0];
        let seen =
            Interval::spanning(times.iter().map(|&time| enclose(time, time)).flat_map(|own| [own.low, own.high]));
        let slack = seen.high - seen.low + 1e-9 * seen.high.abs().max(seen.low.abs());
        let excess = |low, high| {
            let own = enclose(low, high);
            (own.high - seen.high).max(seen.low - own.low) - slack
        };
        let leaf = |low, high| Some((excess(low, high), low, high)).filter(|leaf| leaf.0 > 0.0);
        let mut leaves: Vec<_> = times.windows(2).filter_map(|pair| leaf(pair[0], pair[1])).collect();
        for _ in 0..BISECTIONS / 2 {
            let highest = (0..leaves.len()).max_by(|&a, &b| leaves[a].0.total_cmp(&leaves[b].0))?;
            let (bound, low, high) = leaves.remove(highest);
            let middle = low.midpoint(high);
            if excess(middle, middle) > bound / 4.0 {
                return Some(middle);
            }
            leaves.extend(leaf(low, middle).into_iter().chain(leaf(middle, high)));
        }
        None
    }
}
