//! Equilibration, and the judgement of whether a matrix is singular.
//!
//! A small backward error proves nothing about that: a network with no fixed value has answers near 1e17 that fit
//! perfectly. So every direct method estimates the condition number ‖W⁻¹ |A⁻¹| |A| w‖∞ for the column weights w. It
//! does not depend on the scale of the rows, and no choice of weights makes it small for a singular matrix.

use crate::system::{System, power_of_two, probe};
use crate::{Error, Options, Result, Singularity};

const EQUILIBRATION_SWEEPS: usize = 8;
/// How many choices of weights a matrix gets before it is called singular.
const ATTEMPTS: usize = 3;
/// Above this condition number, rounding in the factors could be hiding a far larger one.
const DOUBTFUL: f64 = 1e8;

/// A direct method.
pub(crate) trait Factors {
    /// Chooses pivots and factors.
    fn factor(&mut self, a: &System<f64>) -> Result<()>;

    /// Replaces `vector` by A⁻¹·vector, or by A⁻ᵀ·vector.
    fn invert(&mut self, a: &System<f64>, vector: &mut [f64], transpose: bool) -> Result<()>;
}

/// Scratch space for judging matrices of one size.
pub(crate) struct Judge {
    right: Vec<f64>,
    left: Vec<f64>,
}

impl Judge {
    pub fn new(size: usize) -> Self {
        Self { right: vec![0.0; size], left: vec![0.0; size] }
    }

    /// Equilibrates and factors `a`, or shows it to be singular.
    pub fn factor(&mut self, factors: &mut dyn Factors, a: &mut System<f64>, options: &Options) -> Result<()> {
        self.equilibrate(a)?;
        let mut suspect = None;
        for _ in 0..ATTEMPTS {
            factors.factor(a)?;
            let Some((condition, row)) = self.estimate(factors, a)? else {
                return Err(Error::dependent(suspect.map_or_else(|| self.blame(factors, a), Ok)?));
            };
            if condition <= options.condition_limit() {
                return Ok(());
            }
            suspect.get_or_insert(row);
            // The probe's answer shows the unknowns' true sizes. If only their units were at fault, this cures it.
            for (weight, size) in a.weights.iter_mut().zip(&self.right) {
                *weight = weight.max(power_of_two(size.abs()));
            }
            a.measure();
        }
        Err(Error::dependent(suspect.unwrap_or(0)))
    }

    /// Ruiz's scaling: divides rows and columns by the square roots of their largest entries, until those are near 1.
    fn equilibrate(&mut self, a: &mut System<f64>) -> Result<()> {
        let (row_scales, column_peaks) = (&mut self.left, &mut self.right);
        row_scales.fill(1.0);
        a.weights.fill(1.0);
        for sweep in 0..EQUILIBRATION_SWEEPS {
            column_peaks.fill(0.0);
            for (row, row_scale) in row_scales.iter_mut().enumerate() {
                let mut row_peak = f64::MIN_POSITIVE;
                for k in a.pattern.row(row) {
                    let column = a.pattern.columns[k] as usize;
                    let scaled = a.values[k].abs() * *row_scale * a.weights[column];
                    row_peak = row_peak.max(scaled);
                    column_peaks[column] = column_peaks[column].max(scaled);
                }
                *row_scale /= row_peak.sqrt();
            }
            if sweep == 0
                && let Some(row) = column_peaks.iter().position(|&peak| peak == 0.0)
            {
                return Err(Error::Singular { row, cause: Singularity::EmptyColumn });
            }
            for (weight, peak) in a.weights.iter_mut().zip(&*column_peaks) {
                *weight /= peak.max(f64::MIN_POSITIVE).sqrt();
            }
            if sweep > 0 && column_peaks.iter().all(|&peak| peak > 0.5) {
                break;
            }
        }
        a.weights.iter_mut().for_each(|weight| *weight = power_of_two(*weight));
        a.measure();
        Ok(())
    }

    /// The condition number and the row that is most to blame for it, or nothing if the factors give no finite answer.
    ///
    /// A probe finds the most sensitive unknown, and a transposed solve gives that unknown's whole row of A⁻¹.
    fn estimate(&mut self, factors: &mut dyn Factors, a: &System<f64>) -> Result<Option<(f64, usize)>> {
        let Self { right, left } = self;
        for (row, value) in right.iter_mut().enumerate() {
            *value = a.row_sizes[row] * probe(row);
        }
        factors.invert(a, right, false)?;
        let Some((unknown, response)) = largest(right.iter().zip(&a.weights).map(|(z, weight)| z / weight)) else {
            return Ok(None);
        };

        left.fill(0.0);
        left[unknown] = a.weights[unknown].recip();
        factors.invert(a, left, true)?;
        let shares = left.iter().zip(&a.row_sizes).map(|(y, size)| (y * size).abs());
        let Some((row, _)) = largest(shares.clone()) else { return Ok(None) };
        let mut condition = response.max(shares.sum());

        if condition > DOUBTFUL {
            // Refinement cannot converge on a singular matrix: the correction is as large as the answer.
            for (row, value) in left.iter_mut().enumerate() {
                *value = a.row_sizes[row] * probe(row) - a.row_product(row, right);
            }
            factors.invert(a, left, false)?;
            let correction = largest(left.iter().zip(&a.weights).map(|(z, weight)| z / weight));
            if correction.is_none_or(|(_, size)| size > 0.5 * response) {
                condition = condition.max(f64::EPSILON.recip());
            }
        }
        Ok(Some((condition, row)))
    }

    /// Finds a dependent row after a zero pivot has spread NaN, by judging a slightly disturbed matrix instead.
    fn blame(&mut self, factors: &mut dyn Factors, a: &System<f64>) -> Result<usize> {
        let mut disturbed = a.clone();
        for (k, value) in disturbed.values.iter_mut().enumerate() {
            *value *= 1.0 + 1e-12 * probe(k);
        }
        factors.factor(&disturbed)?;
        let estimate = self.estimate(factors, &disturbed)?;
        Ok(estimate.map_or_else(|| self.right.iter().position(|z| !z.is_finite()).unwrap_or(0), |(_, row)| row))
    }
}

/// The place and size of the largest magnitude, if all are finite.
fn largest(mut values: impl Iterator<Item = f64>) -> Option<(usize, f64)> {
    let mut best = (0, 0.0);
    let mut index = 0;
    let finite = values.all(|value| {
        if value.abs() > best.1 {
            best = (index, value.abs());
        }
        index += 1;
        value.is_finite()
    });
    finite.then_some(best)
}
