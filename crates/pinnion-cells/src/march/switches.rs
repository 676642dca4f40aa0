//! Switches that the state decides: from the stages of a step to the instant at which a field of time alone, or its past,
//! makes an operation change its rule, or a smooth function leap. Before the first stage or between two, that would show in
//! neither solution. A field of space counts by its mean while it is nearly uniform, since all of it then switches at once.

use pinnion_lang::{Binary, Expr, Interval, Kind, Symbol, Tape, Unary};
use pinnion_problem::{Nonlocal, Statement};

use super::events::Switch;
use super::nonlocal::{at_present, varies_in_space};
use super::reduction::Reduction;
use super::slots::Given;
use super::turns::{Course, Turn};

/// Steps of these shares of the span may cross a kink, and a jump.
pub(super) const BRIEF: [f64; 2] = [1e-8, 1e-12];
/// A step aims to end this share short of a switch.
const SHORT: f64 = 1e-2;
/// An argument that moves by less than this share of its largest value only wavers about its threshold.
const WAVERING: f64 = 1e-13;

/// The most bisections between two stages, and the share of that time to which they close in.
const BISECTIONS: (usize, f64) = (256, 1e-6);
/// A function leaps between two stages if they hold this share of its change over the step, and the second share of
/// the largest value that it has had.
const LEAP: [f64; 2] = [0.9, 1e-3];

/// A switch, or else a smooth function.
struct Watched {
    switch: Option<Switch>,
    /// Its argument, and then a smooth function's value.
    tape: Tape,
    inputs: Vec<Symbol>,
    /// The largest that the last of those has been.
    peak: f64,
}

pub(super) struct Switches {
    watched: Vec<Watched>,
    duration: f64,
}

fn is_recalled(symbol: &Symbol) -> bool {
    matches!(Given::of(symbol), Some(Given::Recalled(_)))
}

impl Switches {
    /// Those within an integral over the past count too, since its rule takes each earlier step to be smooth.
    pub fn new(reduction: &Reduction) -> Self {
        let is_lumped = |symbol: &Symbol| match Given::of(symbol) {
            Some(Given::Rate(field, _)) => reduction.lumped.contains(&field),
            Some(Given::Recalled(term)) => !varies_in_space(&reduction.problem.nonlocal[term], reduction.time),
            Some(Given::Time | Given::Marker | Given::Gain(_)) => true,
            _ => matches!(symbol, Symbol::Unknown(_)),
        };
        let is_value = |symbol: &Symbol| matches!(symbol, Symbol::Field(term) if term.derivative.order() == 0);
        let watch = |node: &Expr| {
            let switch = Switch::of(node);
            let outputs = match (&switch, node.kind()) {
                (Some(switch), _) => vec![switch.argument.clone()],
                (_, Kind::Unary(Unary::Neg | Unary::Sin | Unary::Cos, _)) => return None,
                (_, Kind::Unary(_, own) | Kind::Binary(Binary::Div, _, own) | Kind::Binary(Binary::Pow, own, _)) => {
                    vec![own.clone(), node.clone()]
                }
                _ => return None,
            };
            let (tape, inputs) = Tape::over_own_symbols(&outputs);
            let is_of_state = outputs[0].is_trained() || outputs[0].symbols().iter().any(is_recalled);
            // A kink in a field of space is not worth the factors of more steps.
            let is_abrupt = switch.as_ref().is_none_or(|own| own.jumps);
            let is_known = inputs.iter().all(|symbol| is_lumped(symbol) || (is_abrupt && is_value(symbol)));
            (is_of_state && is_known).then_some(Watched { switch, tape, inputs, peak: 0.0 })
        };
        let within = |term: &Nonlocal| {
            let nodes = Expr::nodes(std::slice::from_ref(&term.value));
            nodes
                .iter()
                .filter_map(|node| at_present(term, node, reduction.time, &reduction.lumped))
                .collect::<Vec<_>>()
        };
        let integrals = reduction.problem.nonlocal.iter().filter(|term| term.path.is_some());
        let stated = reduction.steady.statements.iter().flat_map(Statement::expressions).cloned();
        let roots: Vec<Expr> = stated.chain(integrals.flat_map(within)).collect();
        Self { watched: Expr::nodes(&roots).iter().filter_map(watch).collect(), duration: reduction.duration() }
    }

    /// Whether any needs the nonlocal terms.
    pub fn reads_past(&self) -> bool {
        self.watched.iter().flat_map(|own| &own.inputs).any(is_recalled)
    }

    /// Whether any needs the means of the fields of space.
    pub fn reads_space(&self) -> bool {
        self.watched.iter().flat_map(|own| &own.inputs).any(|symbol| matches!(symbol, Symbol::Field(_)))
    }

    /// The share of a step of some `length` at which it should end, if it crosses a switch and is not brief. `nodes` are
    /// its stages, and `value` gives a symbol at the start and then at each of those, or NaN if it has no one value.
    pub fn first(&mut self, length: f64, nodes: &[f64], value: impl Fn(&Symbol, usize) -> f64) -> Option<f64> {
        let (duration, shares) = (self.duration, [&[0.0], nodes].concat());
        let crossing = |Watched { switch, tape, inputs, peak }: &mut Watched| {
            let brief = BRIEF[usize::from(switch.as_ref().is_some_and(|own| own.jumps))] * duration / length;
            let at = |node: usize| inputs.iter().map(|symbol| value(symbol, node)).collect::<Vec<_>>();
            let course = Course { shares: &shares, values: (0..shares.len()).map(at).collect() };
            *peak = peak.max(tape.evaluate(&course.values[0]).pop()?.abs());
            let share = match switch {
                _ if brief >= 1.0 - SHORT || course.values[0].iter().any(|own| own.is_nan()) => None,
                Some(switch) => thrown(switch, tape, &course, WAVERING * *peak),
                None => leap(tape, &course, *peak),
            };
            Some(((1.0 - SHORT) * share?).max(brief))
        };
        self.watched.iter_mut().filter_map(crossing).reduce(f64::min)
    }
}

/// The first share of a step at which a switch has changed its rule, or its argument turns back and may have. The argument
/// must have moved by more than `least`.
fn thrown(switch: &Switch, tape: &Tape, course: &Course, least: f64) -> Option<f64> {
    let between = |(before, ends): (usize, &[f64])| {
        Some(ends[0] + on_chord(switch, tape, &course.values[before..], least)? * (ends[1] - ends[0]))
    };
    let start = tape.evaluate(&course.values[0])[0];
    let may_throw = |turn: &Turn| {
        let arguments = turn.values.each_ref().map(|own| tape.evaluate(own)[0]);
        // The start may lie just beyond a threshold, so only a change in the direction of the turn counts.
        let is_thrown =
            |&own: &f64| switch.rule(own) != switch.rule(start) && (own - start) * (arguments[0] - start) > 0.0;
        (arguments[0] - start).abs() > least && arguments.iter().any(is_thrown)
    };
    let at_turn = course.turns(tape).find(may_throw).map(|turn| turn.share);
    course.shares.windows(2).enumerate().find_map(between).into_iter().chain(at_turn).reduce(f64::min)
}

/// The first share of a step at which a smooth function leaps where the stages do not see it: between two, or where its
/// argument turns back.
fn leap(tape: &Tape, course: &Course, peak: f64) -> Option<f64> {
    let value = |inputs: &Vec<f64>| tape.evaluate(inputs)[1];
    let values: Vec<f64> = course.values.iter().map(value).collect();
    let Interval { low, high } = Interval::spanning(values.iter().copied());
    let least = (LEAP[0] * (high - low)).max(LEAP[1] * peak.max(high).max(-low));
    if let Some(before) = values.windows(2).position(|pair| (pair[1] - pair[0]).abs() > least) {
        return Some(course.shares[before].midpoint(course.shares[before + 1]));
    }
    let slack = (high - low).max(LEAP[1] * peak);
    let is_hidden = |turn: &Turn| turn.values.iter().map(value).any(|own| own > high + slack || own < low - slack);
    course.turns(tape).find(is_hidden).map(|turn| turn.share)
}

/// The first share of the way between two `ends` of its inputs at which a switch has changed its rule, even if it changes
/// back. The argument must have moved by more than `least`.
fn on_chord(switch: &Switch, tape: &Tape, ends: &[Vec<f64>], least: f64) -> Option<f64> {
    let enclose = |low: f64, high: f64| {
        let range = |(a, b): (&f64, &f64)| Interval::spanning([low, high].map(|share| (1.0 - share) * a + share * b));
        tape.enclose(&ends[0].iter().zip(&ends[1]).map(range).collect::<Vec<_>>())[0]
    };
    let first = enclose(0.0, 0.0).low;
    let has_changed = |value: f64| switch.rule(value) != switch.rule(first) && (value - first).abs() > least;
    let mut pending = vec![(0.0, 1.0_f64)];
    let mut found = has_changed(enclose(1.0, 1.0).low).then_some(1.0);
    for _ in 0..BISECTIONS.0 {
        let Some((low, high)) = pending.pop() else { break };
        let values = enclose(low, high);
        let middle = high.midpoint(low);
        if high - low < BISECTIONS.1 || !(has_changed(values.low) || has_changed(values.high)) {
            continue;
        }
        if has_changed(enclose(middle, middle).low) {
            found = Some(middle);
            pending.clear();
        } else {
            pending.push((middle, high));
        }
        pending.push((low, middle));
    }
    found
}
