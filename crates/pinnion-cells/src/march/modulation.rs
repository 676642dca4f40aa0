//! Coefficients that oscillate in time: from the statements to the highest frequency in any of them.
//!
//! Such a coefficient pumps the modes near its frequency and half of it (parametric resonance), though no frozen Jacobian
//! has an unstable eigenvalue. While those modes are small no error shows, and steps that do not follow them damp them.

use pinnion_lang::{Binary, Expr, Interval, Kind, Symbol, Tape, Unary};

use super::events::data_inputs;
use super::reduction::Reduction;
use super::slots::Given;

pub(super) struct Modulation {
    /// That of each coefficient.
    frequencies: Tape,
    ranges: Vec<Interval>,
}

impl Modulation {
    pub fn new(reduction: &Reduction) -> Self {
        let is_state = |symbol: &Symbol| {
            matches!(symbol, Symbol::Field(_) | Symbol::Unknown(_))
                || matches!(Given::of(symbol), Some(Given::Rate(..) | Given::Storage(_) | Given::Recalled(_)))
        };
        let roots = reduction.steady.statements.iter().map(|own| &own.residual).chain(&reduction.storages);
        let (mut inputs, ranges) = data_inputs(reduction);
        inputs.extend((0..reduction.lumped.len()).map(Symbol::Unknown));
        let rates: Vec<Symbol> =
            reduction.lumped.iter().map(|&field| Symbol::Slot(Given::Rate(field, 1).slot())).collect();
        let rate_of = |phase: &Expr| {
            let is_known = phase.functions().is_empty() && phase.symbols().iter().all(|symbol| inputs.contains(symbol));
            let of_field =
                |(index, rate): (usize, &Symbol)| phase.partial(&Symbol::Unknown(index)) * Expr::symbol(rate.clone());
            is_known.then(|| {
                phase.partial(&Symbol::Slot(Given::Time.slot())) + rates.iter().enumerate().map(of_field).sum::<Expr>()
            })
        };
        let frequency = |expr: &Expr| frequency(expr, rate_of);
        let mut frequencies = Vec::new();
        for root in roots.filter(|root| !frequency(root).is_zero()) {
            let states = root.symbols().into_iter().filter(is_state);
            frequencies.extend(states.map(|symbol| frequency(&root.partial(&symbol))));
        }
        Self { frequencies: Tape::compile(&[inputs, rates].concat(), &frequencies), ranges }
    }

    /// The highest between two times, in radians, or zero. `lumped` has the fields of time alone, and then their rates.
    pub fn frequency(&self, [low, high]: [f64; 2], lumped: &[f64]) -> f64 {
        let lumped: Vec<Interval> = lumped.iter().map(|&value| Interval::spanning([value])).collect();
        let bounds = self.frequencies.enclose(&[&self.ranges[..], &[Interval { low, high }], &lumped].concat());
        bounds.iter().map(|own| own.high).filter(|own| own.is_finite()).fold(0.0, f64::max)
    }
}

/// That of a sine is the rate of its phase, where that is known, and those of factors add up.
fn frequency(expr: &Expr, rate_of: impl Fn(&Expr) -> Option<Expr>) -> Expr {
    let higher = |a: Expr, b: &Expr| if a.is_zero() || a == *b { b.clone() } else { Expr::binary(Binary::Max, &a, b) };
    expr.fold(|node, operands: &[Expr]| match (node.kind(), operands) {
        (Kind::Unary(Unary::Sin | Unary::Cos | Unary::Tan, phase), [inner]) => {
            rate_of(phase).map_or(inner.clone(), |rate| rate.apply(Unary::Abs) + inner)
        }
        (Kind::Binary(Binary::Mul | Binary::Div, ..), [a, b]) => a + b,
        _ => operands.iter().filter(|own| !own.is_zero()).fold(Expr::constant(0.0), higher),
    })
}
