//! Modes that grow: from the factored Jacobians of a step to the unstable eigenvalues, or to all of a small system.
//!
//! A long step of an L-stable method damps a growing mode, and no error shows while that mode is small. So Arnoldi's
//! method runs on a step of backward Euler, whose eigenvalues θ = μ/(μ − λ) leave the disc |θ − ½| ≤ ½ where Re λ > 0.

use faer::{Mat, c64};
use pinnion_sparse::block::Matrix;

use super::shifted::Factors;
use super::sizes::Layout;
use crate::failure::Result;
use crate::kernels::{add_multiple, dot, norm, scattered, sum};

/// The dimension of the Krylov space, unless the whole space is no larger than the second.
pub(super) const DIMENSIONS: [usize; 2] = [10, 40];
/// A Ritz value counts if it lies outside the disc by this many times its residual.
const CERTAINTY: f64 = 10.0;
/// A smaller θ may be that of a constraint, moved by rounding.
const LEAST: f64 = 1e-3;

/// The linearised equations.
pub(super) struct Flow<'a> {
    pub layout: &'a Layout,
    pub jacobians: &'a [Matrix],
    pub factors: &'a Factors,
}

impl Flow<'_> {
    /// The eigenvalues that are certain to grow, or all if the Krylov space is the whole space.
    pub fn eigenvalues(&self, scales: &[f64]) -> Result<Vec<c64>> {
        let units = self.units(scales);
        let count = units.iter().filter(|&&unit| unit > 0.0).count();
        let dimension = if count <= DIMENSIONS[1] { count } else { DIMENSIONS[0] };
        let mut next: Vec<f64> =
            units.iter().enumerate().map(|(row, &unit)| f64::from(unit > 0.0) * scattered(row)).collect();
        if dimension < count {
            next = self.step(&next, &units)?;
        }
        let mut basis: Vec<Vec<f64>> = Vec::new();
        let mut hessenberg = Mat::<f64>::zeros(dimension + 1, dimension);
        let mut left = norm(&next);
        while basis.len() < dimension && left > 1e-12 {
            let column = basis.len();
            basis.push(next.iter().map(|value| value / left).collect());
            next = self.step(&basis[column], &units)?;
            for (row, vector) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
                let overlap = dot(&next, vector);
                add_multiple(&mut next, -overlap, vector);
                hessenberg[(row, column)] += overlap;
            }
            left = norm(&next);
            hessenberg[(column + 1, column)] = left;
        }
        let size = basis.len();
        let square = hessenberg.submatrix(0, 0, size, size);
        let Some(eigen) = (size > 0 && square.is_all_finite()).then(|| square.eigen().ok()).flatten() else {
            return Ok(Vec::new());
        };
        let certain = |index: usize| {
            let value: c64 = eigen.S().column_vector()[index];
            let residual = left * eigen.U()[(size - 1, index)].norm() / eigen.U().col(index).norm_l2();
            let is_growing = (value - 0.5).norm() - 0.5 > CERTAINTY * residual + 1e-6;
            let rate = self.factors.shift * (1.0 - value.inv());
            let is_certain = is_growing || (dimension == count && residual < 1e-6);
            (value.norm() > LEAST && is_certain)
                .then(|| if is_growing { rate } else { c64::new(rate.re.min(0.0), rate.im) })
        };
        Ok((0..size).filter_map(certain).collect())
    }

    /// The natural size of each entry of a state and of its derivatives. It is zero where the equations decide the entry.
    fn units(&self, scales: &[f64]) -> Vec<f64> {
        let size = self.layout.size();
        let mut units = vec![0.0; size * (self.jacobians.len() - 1)];
        for piece in self.layout.pieces.iter().filter(|piece| piece.order > 0) {
            let scale = Some(scales[piece.field]).filter(|scale| scale.is_normal()).unwrap_or(1.0);
            for (order, own) in units.chunks_mut(size).take(piece.order).enumerate() {
                own[piece.rows.clone()]
                    .fill(scale * self.layout.measures[piece.field].sqrt() * self.factors.shift.powi(order as i32));
            }
        }
        units
    }

    /// The new derivative of order k is μᵏx − cₖ, where cₖ = μ(cₖ₋₁ + the old derivative of order k − 1).
    fn step(&self, vector: &[f64], units: &[f64]) -> Result<Vec<f64>> {
        let size = self.layout.size();
        let old: Vec<f64> = vector.iter().zip(units).map(|(value, unit)| value * unit).collect();
        let mut histories = vec![vec![0.0; size]];
        let mut sides = vec![0.0; size];
        for (order, old) in old.chunks(size).enumerate() {
            histories
                .push(sum(&histories[order], 1.0, old).into_iter().map(|value| self.factors.shift * value).collect());
            add_multiple(&mut sides, 1.0, &self.jacobians[order + 1].multiply(&histories[order + 1]));
        }
        let state = self.factors.solve_real(&sides)?;
        let new = histories
            .iter()
            .zip(0..)
            .flat_map(|(history, order)| sum(history, -self.factors.shift.powi(order), &state));
        Ok(new.zip(units).map(|(value, &unit)| if unit > 0.0 { -value / unit } else { 0.0 }).collect())
    }
}
