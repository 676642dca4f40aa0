//! The box outside which a field does not exist.

use pinnion_geometry::AxisKind;
use pinnion_problem::Problem;

use crate::Result;
use crate::footprint::Footprint;

/// More than the fraction of the box by which any shape's edge is widened.
const MARGIN: f64 = 2e-4;

pub(super) struct Limits {
    /// For each axis.
    pub ranges: Vec<(f64, f64)>,
    /// Whether the field exists everywhere within them.
    pub are_exact: bool,
}

impl Limits {
    pub fn of(problem: &Problem, field: usize) -> Result<Self> {
        let footprint = Footprint::of_field(problem, field);
        let (axes, sampler) = (footprint.axes(), footprint.sampler()?);
        let space = axes.iter().filter(|axis| axis.kind == AxisKind::Space);
        let volume: f64 = space.map(|axis| axis.high - axis.low).product();
        let are_exact = footprint.is_whole_box() || (sampler.space_measure() / volume - 1.0).abs() < 1e-9;
        let whole = problem.domain.axes();
        let inside = sampler.draw_evenly(1, 0).point(0);
        // Asking the shape where it ends gives its tolerance too, to the last bit.
        let limit = |axis: usize, bound: f64, side: f64| {
            let mut outside = inside.clone();
            outside[axis] = bound + side * MARGIN * (whole[axis].high - whole[axis].low).max(bound.abs());
            let is_flat = are_exact || axes[axis].kind != AxisKind::Space;
            if is_flat { footprint.edge(&inside, &outside, 64)[axis] } else { outside[axis] }
        };
        let range = |axis: usize| (limit(axis, axes[axis].low, -1.0), limit(axis, axes[axis].high, 1.0));
        Ok(Self { ranges: (0..axes.len()).map(range).collect(), are_exact })
    }
}
