//! Sets of points.

/// Points, stored axis by axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Points {
    /// `coordinates[axis][point]`.
    pub coordinates: Vec<Vec<f64>>,
    /// `normals[axis][point]`: unit vectors, zero along time and parameters. Empty if the place has no normal.
    pub normals: Vec<Vec<f64>>,
}

/// A rule for integrating over space: the integral of `f` is about the sum of `weights[i] * f(points[i])`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quadrature {
    /// The nodes.
    pub points: Points,
    /// A positive weight for each node.
    pub weights: Vec<f64>,
}

impl Points {
    pub(crate) fn with_capacity(axes: usize, has_normal: bool, capacity: usize) -> Self {
        let columns = |count: usize| (0..count).map(|_| Vec::with_capacity(capacity)).collect();
        Self { coordinates: columns(axes), normals: columns(if has_normal { axes } else { 0 }) }
    }

    pub(crate) fn push(&mut self, point: &[f64], normal: &[f64]) {
        self.coordinates.iter_mut().zip(point).for_each(|(column, &x)| column.push(x));
        self.normals.iter_mut().zip(normal).for_each(|(column, &x)| column.push(x));
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.coordinates.first().map_or(0, Vec::len)
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The coordinates of one point.
    pub fn point(&self, index: usize) -> Vec<f64> {
        self.coordinates.iter().map(|column| column[index]).collect()
    }

    /// The points at these indices, in this order.
    pub fn select(&self, indices: &[usize]) -> Self {
        let pick = |columns: &[Vec<f64>]| columns.iter().map(|c| indices.iter().map(|&i| c[i]).collect()).collect();
        Self { coordinates: pick(&self.coordinates), normals: pick(&self.normals) }
    }

    /// Adds points of the same domain. The result has normals only if all of its points have them.
    pub fn append(&mut self, other: &Self) {
        if self.is_empty() && !other.coordinates.is_empty() {
            self.clone_from(other);
        } else if !other.is_empty() {
            self.normals.truncate(other.normals.len());
            self.coordinates.iter_mut().zip(&other.coordinates).for_each(|(mine, theirs)| mine.extend(theirs));
            self.normals.iter_mut().zip(&other.normals).for_each(|(mine, theirs)| mine.extend(theirs));
        }
    }
}
