//! From a place to the nodes and weights of a rule over its extent in space and time.

use pinnion_geometry::{Axis, Points, Quadrature, Sampler};
use pinnion_problem::Problem;

use crate::kernels::GAUSS;
use crate::side::moved_inside;

/// A batch has at least so many nodes, since each call of the fields has a cost of its own.
const BATCH_NODES: usize = 1024;

/// A rule over a place in space and time, with about `order` nodes along each direction. It is cut at the `instants`.
pub fn rule(problem: &Problem, sampler: &Sampler, order: usize, instants: &[f64]) -> Quadrature {
    let mut rule = Quadrature::default();
    for batch in Nodes::new(problem, sampler, order, instants).batches() {
        rule.points.append(&batch.points);
        rule.weights.extend(batch.weights);
    }
    rule
}

/// A rule over a place: the product of one over its extent in space, and one in time if that is free.
pub(super) struct Nodes {
    space: Quadrature,
    /// The axis of time, and the ends of the intervals that each get a Gauss rule.
    time: Option<(usize, Vec<f64>)>,
    /// Whether the place is such a product, as far as the nodes show.
    pub is_product: bool,
}

impl Nodes {
    pub fn new(problem: &Problem, sampler: &Sampler, order: usize, instants: &[f64]) -> Self {
        let Quadrature { points, weights } = sampler.quadrature(order);
        let space = Quadrature { points: moved_inside(&problem.domain, sampler.place(), points), weights };
        let axes = problem.domain.axes();
        let time = Axis::time_among(axes).filter(|&axis| sampler.free_axes()[axis]);
        let Some(axis) = time else { return Self { space, time: None, is_product: true } };

        let drawn = sampler.draw(64, 0);
        let holds = |mut point: Vec<f64>, time: f64| {
            point[axis] = time;
            sampler.contains(&point)
        };
        let [first, last] = axes[axis].ends().map(|end| {
            let mut ends = [drawn.coordinates[axis][0], end];
            for _ in (0..64).filter(|_| !holds(drawn.point(0), end)) {
                let middle = ends[0].midpoint(ends[1]);
                ends[usize::from(!holds(drawn.point(0), middle))] = middle;
            }
            ends[1]
        });
        let count = order.div_ceil(GAUSS.len());
        let [from, to] = [first, last].map(|time| axes[axis].squeezed(time));
        let even = (0..=count).map(|step| axes[axis].stretched(from + (to - from) * step as f64 / count as f64));
        let mut ends: Vec<f64> =
            even.chain(instants.iter().copied().filter(|&own| first < own && own < last)).collect();
        ends.sort_by(f64::total_cmp);
        ends.dedup();

        let times = &drawn.coordinates[axis];
        let is_product = (1..drawn.len()).all(|index| {
            let spread = first + (last - first) * index as f64 / drawn.len() as f64;
            (first..=last).contains(&times[index]) && holds(drawn.point(index), spread)
        });
        Self { space, time: Some((axis, ends)), is_product }
    }

    /// The nodes and weights, for some intervals of time after others.
    pub fn batches(&self) -> impl Iterator<Item = Quadrature> {
        let steady = self.time.is_none().then(|| self.space.clone());
        let count = BATCH_NODES.div_ceil(GAUSS.len() * self.space.weights.len().max(1));
        let groups = self.time.iter().flat_map(move |(axis, ends)| {
            (0..ends.len() - 1).step_by(count).map(move |first| (*axis, ends[first..].windows(2).take(count)))
        });
        steady.into_iter().chain(groups.map(|(axis, intervals)| {
            let mut batch = Quadrature::default();
            for (ends, (node, weight)) in intervals.flat_map(|ends| GAUSS.map(|own| (ends, own))) {
                let mut points: Points = self.space.points.clone();
                points.coordinates[axis].fill(ends[0] + node * (ends[1] - ends[0]));
                batch.points.append(&points);
                batch.weights.extend(self.space.weights.iter().map(|own| own * weight * (ends[1] - ends[0])));
            }
            batch
        }))
    }
}
