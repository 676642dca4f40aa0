//! Switches that the state decides: from the stages of a step to the instant at which a field of time alone, or its past,
//! makes an operation change its rule. Before the first stage or between two, such a switch would show in neither solution.

use pinnion_lang::{Expr, Interval, Symbol, Tape};
use pinnion_problem::Statement;

use super::events::Switch;
use super::nonlocal::varies_in_space;
use super::reduction::Reduction;
use super::slots::Given;

/// Steps of these shares of the span may cross a kink, and a jump.
pub(super) const BRIEF: [f64; 2] = [1e-8, 1e-12];
/// A step aims to end this share short of a switch.
const SHORT: f64 = 1e-2;
/// An argument that moves by less than this share of its largest value only wavers about its threshold.
const WAVERING: f64 = 1e-13;

/// The most bisections between two stages, and the share of that time to which they close in.
const BISECTIONS: (usize, f64) = (256, 1e-6);
/// Turning points are sought among so many points of a step, and closed in on by so many golden sections.
const TURNING: (usize, usize) = (16, 24);

struct Watched {
    switch: Switch,
    tape: Tape,
    inputs: Vec<Symbol>,
    /// The largest that its argument has been.
    peak: f64,
}

pub(super) struct Switches {
    watched: Vec<Watched>,
    duration: f64,
}

impl Switches {
    pub fn new(reduction: &Reduction) -> Self {
        let is_lumped = |symbol: &Symbol| match Given::of(symbol) {
            Some(Given::Rate(field, _)) => reduction.lumped.contains(&field),
            Some(Given::Recalled(term)) => !varies_in_space(&reduction.problem.nonlocal[term], reduction.time),
            Some(Given::Time | Given::Marker | Given::Gain(_)) => true,
            _ => matches!(symbol, Symbol::Unknown(_)),
        };
        let watch = |switch: Switch| {
            let (tape, inputs) = Tape::over_own_symbols(std::slice::from_ref(&switch.argument));
            let is_recalled = |symbol: &Symbol| matches!(Given::of(symbol), Some(Given::Recalled(_)));
            let is_of_state = switch.argument.is_trained() || inputs.iter().any(is_recalled);
            (is_of_state && inputs.iter().all(is_lumped)).then_some(Watched { switch, tape, inputs, peak: 0.0 })
        };
        let roots: Vec<Expr> = reduction.steady.statements.iter().flat_map(Statement::expressions).cloned().collect();
        let watched = Expr::nodes(&roots).iter().filter_map(Switch::of).filter_map(watch).collect();
        Self { watched, duration: reduction.duration() }
    }

    pub fn is_empty(&self) -> bool {
        self.watched.is_empty()
    }

    /// The share of a step of some `length` at which it should end, if it crosses a switch and is not brief. `nodes` are
    /// its stages, and `value` gives a symbol at the start and then at each of those.
    pub fn first(&mut self, length: f64, nodes: &[f64], value: impl Fn(&Symbol, usize) -> f64) -> Option<f64> {
        let (duration, shares) = (self.duration, [&[0.0], nodes].concat());
        let crossing = |Watched { switch, tape, inputs, peak }: &mut Watched| {
            let brief = BRIEF[usize::from(switch.jumps)] * duration / length;
            let at = |node: usize| inputs.iter().map(|symbol| value(symbol, node)).collect::<Vec<_>>();
            let values: Vec<Vec<f64>> = (0..=nodes.len()).map(at).collect();
            *peak = peak.max(tape.evaluate(&values[0])[0].abs());
            if brief >= 1.0 - SHORT {
                return None;
            }
            let least = WAVERING * *peak;
            let between = |before: usize| {
                let from = shares[before];
                Some(from + on_chord(switch, tape, &values[before..], least)? * (shares[before + 1] - from))
            };
            let found = [(0..nodes.len()).find_map(between), at_turn(switch, tape, &shares, &values, least)];
            Some(((1.0 - SHORT) * found.into_iter().flatten().reduce(f64::min)?).max(brief))
        };
        self.watched.iter_mut().filter_map(crossing).reduce(f64::min)
    }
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

/// The first share of a step at which the argument turns back, and may have changed the rule by then. No chord shows that.
/// The inputs follow the polynomial through their `values`, which is in doubt by its distance from that of the stages alone.
fn at_turn(switch: &Switch, tape: &Tape, shares: &[f64], values: &[Vec<f64>], least: f64) -> Option<f64> {
    let through = |first: usize, share: f64| {
        let mut inputs = values[0].clone();
        for (node, own) in values.iter().enumerate().skip(first) {
            let others = shares.iter().enumerate().skip(first).filter(|other| other.0 != node);
            let weight: f64 = others.map(|(_, other)| (share - other) / (shares[node] - other)).product();
            inputs
                .iter_mut()
                .zip(own.iter().zip(&values[0]))
                .for_each(|(sum, (own, start))| *sum += weight * (own - start));
        }
        tape.evaluate(&inputs)[0]
    };
    let spacing = 1.0 / TURNING.0 as f64;
    // The curve goes on a little beyond the step, so that a turn near an end shows too.
    let samples: Vec<f64> = (0..TURNING.0 + 3).map(|index| through(0, (index as f64 - 1.0) * spacing)).collect();
    let start = samples[1];
    let is_changed = |value: f64| switch.rule(value) != switch.rule(start);
    samples.windows(3).enumerate().find_map(|(index, three)| {
        let rise = three[1] - three[0];
        let narrow = |[low, high]: [f64; 2], _| {
            let [left, right] = [0.382, 0.618].map(|part| low + part * (high - low));
            if rise * (through(0, left) - through(0, right)) > 0.0 { [low, right] } else { [left, high] }
        };
        let bracket = [-1.0, 1.0].map(|side| ((index as f64 + side) * spacing).clamp(0.0, 1.0));
        let [low, high] = (rise * (three[2] - three[1]) < 0.0).then(|| (0..TURNING.1).fold(bracket, narrow))?;
        let (share, value) = (low.midpoint(high), through(0, low.midpoint(high)));
        let farthest = value + rise.signum() * (value - through(1, share)).abs();
        (low > 0.0 && high < 1.0 && (value - start).abs() > least && is_changed(farthest)).then_some(share)
    })
}
