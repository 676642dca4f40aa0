//! The operations that are not smooth, and where they are not.

use pinnion_lang::{Binary, Expr, Kind, Unary};

/// An operation that changes its rule where `argument` passes one of `thresholds`.
pub(crate) struct Switch<'a> {
    pub argument: Expr,
    pub thresholds: &'a [f64],
    /// Whether its value jumps there. If not, its slope does.
    pub jumps: bool,
}

impl<'a> Switch<'a> {
    pub fn of(node: &'a Expr) -> Option<Self> {
        let at_zero = |argument, jumps| Some(Self { argument, thresholds: &[0.0], jumps });
        match node.kind() {
            Kind::Unary(Unary::Sign, a) => at_zero(a.clone(), true),
            Kind::Unary(Unary::Abs, a) => at_zero(a.clone(), false),
            Kind::Binary(Binary::Less | Binary::LessEqual, a, b) => at_zero(a - b, true),
            Kind::Binary(Binary::Min | Binary::Max, a, b) => at_zero(a - b, false),
            Kind::Lookup(curve, slope, a) => {
                Some(Self { argument: a.clone(), thresholds: curve.knots(), jumps: *slope })
            }
            _ => None,
        }
    }
}
