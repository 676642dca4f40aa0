//! Grids, and the weights that interpolate and differentiate on them.

use std::f64::consts::FRAC_PI_2;

use pinnion_geometry::Axis;

/// Nodes and their weights.
pub(crate) type Stencil = Vec<(usize, f64)>;

/// The weights of values at `nodes` in a derivative, at `at`, of the polynomial through them.
pub(crate) fn weights(nodes: &[f64], at: f64, order: usize) -> Vec<f64> {
    let mut derivatives = vec![0.0; order + 1];
    let weight = |(index, own): (usize, &f64)| {
        derivatives.fill(0.0);
        derivatives[0] = 1.0;
        // Leibniz's rule, for one linear factor of the Lagrange polynomial after another.
        for other in nodes[..index].iter().chain(&nodes[index + 1..]) {
            for k in (0..=order).rev() {
                let lower = if k == 0 { 0.0 } else { k as f64 * derivatives[k - 1] };
                derivatives[k] = (derivatives[k] * (at - other) + lower) / (own - other);
            }
        }
        derivatives[order]
    };
    nodes.iter().enumerate().map(weight).collect()
}

/// The nodes along one axis: even if it is periodic, and else Chebyshev's, on which one-sided stencils stay stable.
pub(crate) struct Line {
    pub axis: usize,
    pub nodes: Vec<f64>,
    period: Option<f64>,
    /// How many nodes a stencil has on each side of its centre.
    reach: usize,
}

impl Line {
    pub fn new(axis: usize, &Axis { low, high, periodic, .. }: &Axis, cells: usize, reach: usize) -> Self {
        let node = |index: usize| {
            let even = index as f64 / cells as f64;
            let fraction = if periodic { even } else { (FRAC_PI_2 * even).sin().powi(2) };
            low * (1.0 - fraction) + high * fraction
        };
        let nodes = (0..cells + usize::from(!periodic)).map(node).collect();
        Self { axis, nodes, period: periodic.then_some(high - low), reach }
    }

    /// The nodes that a derivative at `at` uses, and their positions, which run on past a periodic end.
    pub fn window(&self, at: f64, order: usize) -> (Vec<usize>, Vec<f64>) {
        let count = self.nodes.len() as isize;
        let reach = (self.reach + order.saturating_sub(1) / 2) as isize;
        let width = (2 * reach + 1).min(count - isize::from(self.period.is_some() && count % 2 == 0));
        let first = self.nodes.partition_point(|&node| node <= at) as isize - 1 - width / 2;
        let first = if self.period.is_some() { first } else { first.clamp(0, count - width) };
        let node = |index: isize| {
            let wrapped = index.rem_euclid(count) as usize;
            (wrapped, self.nodes[wrapped] + index.div_euclid(count) as f64 * self.period.unwrap_or(0.0))
        };
        (first..first + width).map(node).unzip()
    }

    fn stencil(&self, at: f64, order: usize) -> Stencil {
        let (indices, positions) = self.window(at, order);
        indices.into_iter().zip(weights(&positions, at, order)).collect()
    }

    /// About the fraction of the axis that is nearest to a node.
    fn share(&self, index: usize) -> f64 {
        let last = self.nodes.len() - 1;
        match self.period {
            Some(_) => 1.0 / self.nodes.len() as f64,
            None => {
                let around = self.nodes[(index + 1).min(last)] - self.nodes[index.saturating_sub(1)];
                around / (2.0 * (self.nodes[last] - self.nodes[0]))
            }
        }
    }
}

/// The product of some lines, the first varying fastest. With no line it has one node.
pub(crate) struct Grid {
    pub lines: Vec<Line>,
}

impl Grid {
    pub fn len(&self) -> usize {
        self.stride(self.lines.len())
    }

    pub fn stride(&self, line: usize) -> usize {
        self.lines[..line].iter().map(|line| line.nodes.len()).product()
    }

    /// How far along a line a node is.
    pub fn index(&self, node: usize, line: usize) -> usize {
        node / self.stride(line) % self.lines[line].nodes.len()
    }

    /// A node's coordinate, if the axis is one of the grid's.
    pub fn coordinate(&self, node: usize, axis: usize) -> Option<f64> {
        let line = self.lines.iter().position(|line| line.axis == axis)?;
        Some(self.lines[line].nodes[self.index(node, line)])
    }

    /// About the fraction of the box that is nearest to a node.
    pub fn share(&self, node: usize) -> f64 {
        self.lines.iter().enumerate().map(|(index, line)| line.share(self.index(node, index))).product()
    }

    /// The derivative at a node, of this order along each axis.
    pub fn derivative(&self, node: usize, order_along: impl Fn(usize) -> usize) -> Stencil {
        self.product(|index, line| match (self.index(node, index), order_along(line.axis)) {
            (along, 0) => vec![(along, 1.0)],
            (along, order) => line.stencil(line.nodes[along], order),
        })
    }

    /// The value at the point that has this coordinate along each axis.
    pub fn interpolation(&self, coordinate: impl Fn(usize) -> f64) -> Stencil {
        self.product(|_, line| line.stencil(coordinate(line.axis), 0))
    }

    fn product(&self, factor: impl Fn(usize, &Line) -> Stencil) -> Stencil {
        self.lines.iter().enumerate().fold(vec![(0, 1.0)], |product, (index, line)| {
            let (stride, product) = (self.stride(index), &product);
            let shifted = |(along, weight): (usize, f64)| {
                product.iter().map(move |&(node, other)| (node + along * stride, weight * other))
            };
            factor(index, line).into_iter().flat_map(shifted).collect()
        })
    }

    /// About how many nodes elimination couples to each, on one side.
    pub fn bandwidth(&self) -> usize {
        self.lines.last().map_or(1, |last| {
            let closes = 1 + usize::from(last.period.is_some());
            (closes * last.reach * self.stride(self.lines.len() - 1)).min(self.len())
        })
    }
}
