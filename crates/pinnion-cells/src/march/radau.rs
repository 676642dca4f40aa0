//! The Radau IIA method of s stages, which is of order 2s − 1, L-stable and stiffly accurate.
//!
//! Over a step, each field is the polynomial of degree s through its start that meets the equations at the stages.
//! Vectors of the stages lie one after another.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatRef, c64};

use crate::kernels::{matrix, product};

pub(super) struct Radau {
    /// The stages, as shares of a step. The last is one.
    pub nodes: Vec<f64>,
    /// Those of the quadrature rule on the stages.
    pub weights: Vec<f64>,
    /// W, from the changes at the stages to the slopes there.
    pub slopes: Mat<f64>,
    /// Its inverse.
    pub integrals: Mat<f64>,
    /// From the changes at the stages to the coefficients of the Legendre polynomials that are orthonormal on the step.
    pub to_legendre: Mat<f64>,
    /// The same for the polynomial of degree s − 1, which does not pass through the start.
    pub to_legendre_of_stages: Mat<f64>,
    /// The coefficient of zᵏ in each Legendre polynomial, where z runs from −1 to 1.
    pub to_powers: Mat<f64>,
    /// T⁻¹WT multiplies each real coordinate, or each pair as a complex number, by one of these. The real one is first.
    pub shifts: Vec<c64>,
    pub from_modes: Mat<f64>,
    pub to_modes: Mat<f64>,
}

impl Radau {
    /// The size of the shifts of a step.
    pub fn rate(&self, length: f64) -> f64 {
        self.shifts[0].norm() / length
    }

    pub fn new(stages: usize) -> Self {
        let plain = legendre(stages);
        let at = |degree: usize, z: f64| (0..=degree).rev().fold(0.0, |sum, power| sum * z + plain[(power, degree)]);
        let slope_at = |degree: usize, z: f64| {
            (1..=degree).rev().fold(0.0, |sum, power| sum * z + power as f64 * plain[(power, degree)])
        };
        // The nodes are the zeros of Pₛ − Pₛ₋₁. Newton's method starts from those of the Chebyshev polynomials.
        let node = |index: usize| {
            let start = (std::f64::consts::TAU * (stages - 1 - index) as f64 / (2 * stages - 1) as f64).cos();
            let step =
                |z: f64, _| z - (at(stages, z) - at(stages - 1, z)) / (slope_at(stages, z) - slope_at(stages - 1, z));
            if index + 1 == stages { 1.0 } else { (0..12).fold(start, step) }
        };
        let points: Vec<f64> = [-1.0].into_iter().chain((0..stages).map(node)).collect();
        let norm = |degree: usize| ((2 * degree + 1) as f64).sqrt();
        let inverse = |points: &[f64]| {
            Mat::from_fn(points.len(), points.len(), |row, degree| norm(degree) * at(degree, points[row]))
                .partial_piv_lu()
                .inverse()
        };
        let to_legendre = inverse(&points).subcols(1, stages).to_owned();
        let of_stages = inverse(&points[1..]);
        let slopes =
            Mat::from_fn(stages, stages + 1, |row, k| 2.0 * norm(k) * slope_at(k, points[row + 1])) * &to_legendre;

        let eigen = slopes.eigen().expect("the matrix is small and has distinct eigenvalues");
        let values = eigen.S().column_vector();
        let mut kept: Vec<usize> = (0..stages).filter(|&index| values[index].im >= 0.0).collect();
        kept.sort_by(|&a, &b| values[a].im.total_cmp(&values[b].im));
        let parts =
            kept.iter().flat_map(|&index| (0..=usize::from(values[index].im > 0.0)).map(move |part| (index, part)));
        let parts: Vec<(usize, usize)> = parts.collect();
        let from_modes = Mat::from_fn(stages, stages, |row, column| {
            let entry = eigen.U()[(row, parts[column].0)];
            [entry.re, entry.im][parts[column].1]
        });
        Self {
            nodes: points[1..].iter().map(|z| z.midpoint(1.0)).collect(),
            weights: of_stages.row(0).iter().copied().collect(),
            integrals: slopes.partial_piv_lu().inverse(),
            to_legendre,
            to_legendre_of_stages: Mat::from_fn(
                stages + 1,
                stages,
                |k, i| if k < stages { of_stages[(k, i)] } else { 0.0 },
            ),
            to_powers: Mat::from_fn(stages + 1, stages + 1, |power, degree| norm(degree) * plain[(power, degree)]),
            shifts: kept.iter().map(|&index| values[index].conj()).collect(),
            to_modes: from_modes.partial_piv_lu().inverse(),
            from_modes,
            slopes,
        }
    }
}

/// The |z| at which a step of so many stages misses eᶻ by a share `error`, from the leading term of Padé's remainder.
pub(super) fn reach(stages: usize, error: f64) -> f64 {
    let factorial = |n: usize| (1..=n).map(|k| k as f64).product::<f64>();
    let constant = factorial(stages - 1) * factorial(stages) / (factorial(2 * stages - 1) * factorial(2 * stages));
    (error / constant).powf(0.5 / stages as f64)
}

/// For each row of `weights`, that combination of the vectors.
pub(super) fn mix(weights: MatRef<'_, f64>, vectors: &[f64]) -> Vec<f64> {
    product(matrix(vectors, vectors.len() / weights.ncols()), weights.transpose())
}

/// The coefficient of each power in each Legendre polynomial, by Bonnet's recursion.
fn legendre(highest: usize) -> Mat<f64> {
    let mut table = Mat::zeros(highest + 1, highest + 1);
    table[(0, 0)] = 1.0;
    for degree in 1..=highest {
        for power in 0..=degree {
            let raised = if power > 0 { table[(power - 1, degree - 1)] } else { 0.0 };
            let earlier = if degree > 1 { table[(power, degree - 2)] } else { 0.0 };
            table[(power, degree)] = ((2 * degree - 1) as f64 * raised - (degree - 1) as f64 * earlier) / degree as f64;
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule_and_the_slopes_are_exact_and_the_modes_give_the_slopes() {
        for stages in 2..=7 {
            let radau = Radau::new(stages);
            let powers = |power: usize| radau.nodes.iter().map(|node| node.powi(power as i32)).collect::<Vec<_>>();
            let integral = crate::kernels::dot(&radau.weights, &powers(2 * stages - 2));
            assert!((integral * (2 * stages - 1) as f64 - 1.0).abs() < 1e-13);

            let mut modes = mix(radau.to_modes.as_ref(), &powers(stages)).into_iter();
            let mut shifted = Vec::new();
            for shift in &radau.shifts {
                let re = modes.next().unwrap();
                let product = shift * c64::new(re, if shift.im == 0.0 { 0.0 } else { modes.next().unwrap() });
                shifted.extend([product.re].into_iter().chain((shift.im != 0.0).then_some(product.im)));
            }
            for (slope, lower) in mix(radau.from_modes.as_ref(), &shifted).into_iter().zip(powers(stages - 1)) {
                assert!((slope - stages as f64 * lower).abs() < 1e-9, "{stages} stages");
            }
        }
    }
}
