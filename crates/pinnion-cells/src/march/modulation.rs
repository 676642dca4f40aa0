//! Modes that something pumps: from the statements and the frozen eigenvalues to the oscillations that steps must follow.
//!
//! A coefficient that oscillates makes the modes near its frequency and half of it grow (parametric resonance), though no
//! frozen Jacobian has an unstable eigenvalue. So may another mode, or a term that reads the past. While those modes are small
//! no error shows, and steps that do not follow them damp them.

use faer::c64;
use pinnion_lang::{Binary, Expr, Interval, Kind, Symbol, Tape, Unary};

use super::events::{coefficients, data_inputs};
use super::growth::DIMENSIONS;
use super::reduction::Reduction;
use super::slots::Given;
use crate::failure::Result;

/// An oscillation has died away after so many time constants. One of more radians than this over the span is let go.
const LIFETIME: f64 = 30.0;
const MOST_RADIANS: f64 = 3e4;
/// The same for one that an integral makes, whose cost grows as the square of the steps.
const MOST_REMEMBERED_RADIANS: f64 = 3e3;
/// A pump reaches modes of up to so many times its frequency.
const HARMONICS: f64 = 3.0;

pub(super) struct Modulation {
    /// The highest in each coefficient.
    frequencies: Tape,
    ranges: Vec<Interval>,
    span: [f64; 2],
    /// Whether it has no space and so few fields that all eigenvalues are known.
    is_small: bool,
    /// One field of the first order in time has no modes that oscillate.
    can_oscillate: bool,
    is_linear: bool,
    has_past: bool,
    has_integral: bool,
}

impl Modulation {
    pub fn new(reduction: &Reduction) -> Self {
        let (mut inputs, ranges) = data_inputs(reduction);
        inputs.extend((0..reduction.lumped.len()).map(Symbol::Unknown));
        let rates: Vec<Symbol> =
            reduction.lumped.iter().map(|&field| Symbol::Slot(Given::Rate(field, 1).slot())).collect();
        let rate_of = |phase: &Expr| {
            let of_field =
                |(index, rate): (usize, &Symbol)| phase.partial(&Symbol::Unknown(index)) * Expr::symbol(rate.clone());
            phase.partial(&Symbol::Slot(Given::Time.slot())) + rates.iter().enumerate().map(of_field).sum::<Expr>()
        };
        let is_known =
            |expr: &Expr| expr.functions().is_empty() && expr.symbols().iter().all(|symbol| inputs.contains(symbol));
        let frequencies: Vec<Expr> =
            coefficients(reduction).iter().map(|own| frequency(own, rate_of, is_known)).collect();
        let states: usize = reduction.orders.iter().sum();
        Self {
            frequencies: Tape::compile(&[inputs, rates].concat(), &frequencies),
            ranges,
            span: reduction.span(),
            is_small: reduction.dimension() == 0 && states <= DIMENSIONS[1],
            can_oscillate: states > 1,
            is_linear: reduction.has_constant_jacobian(),
            has_past: !reduction.problem.nonlocal.is_empty(),
            has_integral: reduction.has_integral(),
        }
    }

    /// Where the eigenvalues are not known: the frequency to follow over a step, or zero. `lumped` has the fields of time
    /// alone, and then their rates.
    pub fn blind(&self, start: f64, length: f64, lumped: &[f64]) -> f64 {
        let own = (!self.is_small && self.can_oscillate).then(|| self.frequency(start, start + length, lumped));
        own.filter(|&own| self.is_affordable(own)).unwrap_or(0.0)
    }

    /// Where they are: those that still ring since the last jump, and may be pumped from now on.
    pub fn among(&self, rates: &[c64], time: f64, jumped: f64, lumped: &[f64]) -> Vec<c64> {
        let rings = |rate: &c64| {
            self.is_small && rate.im > -rate.re && -rate.re * (time - jumped) < LIFETIME && self.is_affordable(rate.im)
        };
        let ringing: Vec<c64> = rates.iter().copied().filter(|rate| rate.im > 0.0).filter(rings).collect();
        let is_pumped = |rate: &c64| {
            let is_near = |other: &c64| other != rate && (other.im / rate.im).ln().abs() <= HARMONICS.ln();
            self.has_past
                || (!self.is_linear && ringing.iter().any(is_near))
                || rate.im <= HARMONICS * self.frequency(time, self.span[1], lumped)
        };
        ringing.iter().copied().filter(is_pumped).collect()
    }

    /// The oscillation that an integral over the past makes, if `find` gives one that still rings at this `age` since the
    /// last jump.
    pub fn of_integral(&self, age: f64, find: impl FnOnce() -> Result<Option<c64>>) -> Result<Option<c64>> {
        let rate = if self.is_small && self.has_integral { find()? } else { None };
        let span = self.span[1] - self.span[0];
        Ok(rate.filter(|rate| -rate.re * age < LIFETIME && rate.norm() * span < MOST_REMEMBERED_RADIANS))
    }

    fn is_affordable(&self, frequency: f64) -> bool {
        frequency * (self.span[1] - self.span[0]) < MOST_RADIANS
    }

    /// The highest between two times, in radians.
    fn frequency(&self, low: f64, high: f64, lumped: &[f64]) -> f64 {
        let lumped: Vec<Interval> = lumped.iter().map(|&value| Interval::spanning([value])).collect();
        let bounds = self.frequencies.enclose(&[&self.ranges[..], &[Interval { low, high }], &lumped].concat());
        bounds.iter().map(|own| own.high).filter(|own| own.is_finite()).fold(0.0, f64::max)
    }
}

/// That of a sine is the rate of its phase, where that is known, and those of factors add up.
fn frequency(expr: &Expr, rate_of: impl Fn(&Expr) -> Expr, is_known: impl Fn(&Expr) -> bool) -> Expr {
    let higher = |a: Expr, b: &Expr| if a.is_zero() || a == *b { b.clone() } else { Expr::binary(Binary::Max, &a, b) };
    expr.fold(|node, operands: &[Expr]| match (node.kind(), operands) {
        (Kind::Unary(Unary::Sin | Unary::Cos | Unary::Tan, phase), [inner]) if is_known(phase) => {
            rate_of(phase).apply(Unary::Abs) + inner
        }
        (Kind::Select(test, ..), [in_test, then, otherwise]) if is_known(test) => {
            higher(in_test.clone(), &Expr::select(test, then, otherwise))
        }
        (Kind::Binary(Binary::Mul | Binary::Div, ..), [a, b]) => a + b,
        _ => operands.iter().filter(|own| !own.is_zero()).fold(Expr::constant(0.0), higher),
    })
}
