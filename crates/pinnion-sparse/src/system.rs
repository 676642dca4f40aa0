//! A matrix with the scales that its answers are judged against, and the loop that refines an answer.

use std::sync::Arc;

use crate::lanes::{Lanes, zeros};
use crate::pattern::Pattern;
use crate::{Error, Result, Singularity};

/// The most corrections of one answer. Each must halve the error, or the loop ends sooner.
pub(crate) const MAX_CORRECTIONS: usize = 10;

#[derive(Clone)]
pub(crate) struct System<L> {
    pub pattern: Arc<Pattern>,
    pub values: Vec<L>,
    /// The natural size of each unknown: the column scaling. Powers of two.
    pub weights: Vec<f64>,
    /// |A|·weights: the row scaling.
    pub row_sizes: Vec<L>,
    /// ‖A‖∞.
    pub norm: L,
}

/// The backward error of an answer.
#[derive(Clone, Copy)]
pub(crate) struct Accuracy<L> {
    /// Of the system as given. Any answer to a badly scaled system makes this small.
    pub plain: L,
    /// The larger of `plain` and the backward error of the equilibrated system. This must meet the tolerance.
    pub worst: L,
}

/// A method, as the refinement loop sees it.
pub(crate) trait Correct<L: Lanes> {
    /// Adds about A⁻¹·residual to `x`, spoils `residual`, and returns the number of iterations.
    fn correct(&mut self, a: &System<L>, residual: &mut [L], x: &mut [L]) -> Result<usize>;

    /// Sets `x` to about A⁻¹·b.
    #[inline(always)]
    fn begin(&mut self, a: &System<L>, b: &[L], residual: &mut [L], x: &mut [L]) -> Result<usize> {
        x.fill(L::splat(0.0));
        residual.copy_from_slice(b);
        self.correct(a, residual, x)
    }
}

impl<L: Lanes> System<L> {
    pub fn new(pattern: Arc<Pattern>) -> Self {
        let (size, values) = (pattern.size(), zeros(pattern.entries()));
        Self { pattern, values, weights: vec![1.0; size], row_sizes: zeros(size), norm: L::splat(0.0) }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.weights.len()
    }

    /// Updates the row sizes and the norm after a change of values or weights.
    #[inline(always)]
    pub fn measure(&mut self) {
        self.rewrite(|_, value| value);
    }

    /// Replaces each value by `new(entry, old value)` and measures it at once, while the next ones are being fetched.
    #[inline(always)]
    pub fn rewrite(&mut self, new: impl Fn(usize, L) -> L) {
        let (weights, columns) = (&self.weights[..], &self.pattern.columns[..]);
        let values = &mut self.values[..columns.len()];
        let (mut norm, mut k) = (L::splat(0.0), 0);
        for (row_size, &end) in self.row_sizes.iter_mut().zip(&self.pattern.offsets[1..]) {
            let (mut plain, mut weighted) = (L::splat(0.0), L::splat(0.0));
            while k < end as usize {
                let value = new(k, values[k]);
                values[k] = value;
                plain += value.magnitude();
                weighted += value.magnitude() * L::splat(weights[columns[k] as usize]);
                k += 1;
            }
            *row_size = weighted;
            norm = norm.peak(plain);
        }
        self.norm = norm;
    }

    #[inline(always)]
    pub fn diagonal(&self, row: usize) -> L {
        self.pattern.diagonals[row].map_or(L::splat(0.0), |k| self.values[k as usize])
    }

    /// The least share by which a diagonal entry outweighs the rest of its row. Needs weights of 1.
    #[inline(always)]
    pub fn dominance(&self) -> L {
        let mut spread = L::splat(0.0);
        for (row, &size) in self.row_sizes.iter().enumerate() {
            spread = spread.peak(size / self.diagonal(row));
        }
        L::splat(2.0) - spread
    }

    /// One entry of A·x.
    #[inline(always)]
    pub fn row_product(&self, row: usize, x: &[L]) -> L {
        let span = self.pattern.row(row);
        let (values, columns) = (&self.values[span.clone()], &self.pattern.columns[span]);
        let mut sum = L::splat(0.0);
        let mut done = 0;
        if values.len() >= 8 {
            // Independent sums hide the latency of addition in long rows.
            let mut sums = [sum; 4];
            for (values, columns) in values.chunks_exact(4).zip(columns.chunks_exact(4)) {
                for k in 0..4 {
                    sums[k] += values[k] * x[columns[k] as usize];
                }
            }
            (sum, done) = ((sums[0] + sums[2]) + (sums[1] + sums[3]), values.len() / 4 * 4);
        }
        for (&value, &column) in values[done..].iter().zip(&columns[done..]) {
            sum += value * x[column as usize];
        }
        sum
    }

    /// Measures an answer. Most need no correction, so the residual is not kept.
    #[inline(always)]
    fn accuracy(&self, b: &[L], x: &[L]) -> Accuracy<L> {
        let (size, columns) = (self.size(), &self.pattern.columns[..]);
        let (values, ends) = (&self.values[..columns.len()], &self.pattern.offsets[1..=size]);
        let (b, x, row_sizes) = (&b[..size], &x[..size], &self.row_sizes[..size]);
        let [mut b_norm, mut x_norm, mut r_norm, mut x_scaled, mut r_scaled] = [L::splat(0.0); 5];
        let mut k = 0;
        for row in 0..size {
            let mut r = b[row];
            while k < ends[row] as usize {
                r -= values[k] * x[columns[k] as usize];
                k += 1;
            }
            // NaN anywhere reaches the residual, so only its norm need keep it.
            r_norm = r_norm.peak(r);
            b_norm = b_norm.larger(b[row]);
            x_norm = x_norm.larger(x[row]);
            x_scaled = x_scaled.larger(x[row] * L::splat(self.weights[row].rough_inverse()));
            r_scaled = r_scaled.larger(r * row_sizes[row].rough_inverse());
        }
        let plain = r_norm.over(self.norm).over(x_norm + b_norm / self.norm);
        Accuracy { plain, worst: plain.magnitude().peak(r_scaled.over(x_scaled + x_scaled)) }
    }

    /// Solves Ax = b by corrections, until every lane meets `tolerance` or has stopped gaining.
    #[inline(always)]
    pub fn refine(
        &self,
        method: &mut (impl Correct<L> + ?Sized),
        tolerance: f64,
        b: &[L],
        x: &mut [L],
        residual: &mut [L],
    ) -> Result<(Accuracy<L>, usize)> {
        let mut iterations = method.begin(self, b, residual, x)?;
        let (mut now, mut before) = (self.accuracy(b, x), L::splat(f64::INFINITY));
        for _ in 1..MAX_CORRECTIONS {
            let gaining = now.worst.exceeds(L::splat(tolerance)) * before.exceeds(now.worst + now.worst);
            if !gaining.any() {
                break;
            }
            for (row, r) in residual.iter_mut().enumerate() {
                *r = b[row] - self.row_product(row, x);
            }
            iterations += method.correct(self, residual, x)?;
            (now, before) = (self.accuracy(b, x), now.worst);
        }
        Ok((now, iterations))
    }
}

impl System<f64> {
    /// Takes the caller's values, and refuses those that no method could use.
    pub fn load(&mut self, given: &[f64]) -> Result<()> {
        if self.pattern.parts == 1 {
            self.rewrite(|k, _| given[k]);
        } else {
            self.pattern.expand(given, &mut self.values);
            self.measure();
        }
        if !self.norm.is_finite() {
            if let Some((row, column, _)) = self.pattern.iter().find(|&(.., k)| !self.values[k].is_finite()) {
                return Err(Error::NotFinite { row, column });
            }
            let overflows = |&row: &usize| self.row_magnitudes(row).sum::<f64>().is_infinite();
            return Err(Error::OutOfRange { row: (0..self.size()).find(overflows).unwrap_or(0) });
        }
        let is_empty = |&row: &usize| self.row_sizes[row] == 0.0 && self.row_magnitudes(row).all(|value| value == 0.0);
        // The first search has no early exit, so it is vectorised.
        let any_zero = self.row_sizes.iter().fold(false, |found, &size| found | (size == 0.0));
        match any_zero.then(|| (0..self.size()).find(is_empty)).flatten() {
            Some(row) => Err(Error::Singular { row, cause: Singularity::EmptyRow }),
            None => Ok(()),
        }
    }

    fn row_magnitudes(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        self.values[self.pattern.row(row)].iter().map(|value| value.abs())
    }

    /// The factor that equilibrates a row, once the columns are weighted.
    fn row_scale(&self, row: usize) -> f64 {
        power_of_two(self.row_sizes[row]).rough_inverse()
    }

    /// Every `(row, column, entry, value)` of the equilibrated matrix.
    pub fn equilibrated(&self) -> impl Iterator<Item = (usize, usize, usize, f64)> + '_ {
        let scale = |row: usize, column: usize, k: usize| self.values[k] * self.weights[column] * self.row_scale(row);
        self.pattern.iter().map(move |(row, column, k)| (row, column, k, scale(row, column, k)))
    }

    /// Writes the equilibrated matrix in full, row by row.
    pub fn write_dense(&self, dense: &mut [f64]) {
        dense.fill(0.0);
        self.equilibrated().for_each(|(row, column, _, value)| dense[row * self.size() + column] = value);
    }

    /// Turns a solve with the equilibrated matrix, or its transpose, into a solve with this one.
    pub fn through_equilibrated(
        &self,
        vector: &mut [f64],
        transpose: bool,
        solve: impl FnOnce(&mut [f64]) -> Result<()>,
    ) -> Result<()> {
        let scale = |vector: &mut [f64], by_columns: bool| {
            for (k, value) in vector.iter_mut().enumerate() {
                *value *= if by_columns { self.weights[k] } else { self.row_scale(k) };
            }
        };
        scale(vector, transpose);
        solve(vector)?;
        scale(vector, !transpose);
        Ok(())
    }

    /// Whether the matrix may be definite: it is symmetric up to rounding, and its diagonal has one strict sign.
    pub fn looks_definite(&self) -> bool {
        let mirror = |row, column| self.pattern.position(column, row).map_or(0.0, |k| self.values[k]);
        let sign = self.diagonal(0).signum();
        (0..self.size()).all(|row| sign * self.diagonal(row) > 0.0)
            && self.pattern.iter().all(|(row, column, k)| {
                row == column || (self.values[k] - mirror(row, column)).abs() <= 1e-12 * self.values[k].abs()
            })
    }
}

/// The nearest power of two at or below `value`, kept where its inverse is a normal number too.
pub(crate) fn power_of_two(value: f64) -> f64 {
    f64::from_bits(value.clamp(1e-307, 1e307).to_bits() & f64::INFINITY.to_bits())
}

/// A fixed, patternless number in [0.5, 1) for each row: a right-hand side that no singular matrix is likely to reach.
#[inline(always)]
pub(crate) fn probe(row: usize) -> f64 {
    let hash = (row as u32).wrapping_add(1).wrapping_mul(0x9E37_79B1);
    let hash = (hash ^ (hash >> 15)).wrapping_mul(0x85EB_CA6B);
    f64::from_bits(0.5_f64.to_bits() | (u64::from(hash) << 20))
}
