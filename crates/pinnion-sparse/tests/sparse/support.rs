//! Matrices to test with, and an independent measure of an answer.

use pinnion_sparse::{Complex64, Csr, Device, Error, Method, Options, Result, Scalar};
use proptest::test_runner::{Config, RngSeed};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub type Triplets = Vec<(usize, usize, f64)>;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

pub fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn vector(len: usize, seed: u64) -> Vec<f64> {
    let mut random = random(seed);
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

pub fn square(size: usize, triplets: impl IntoIterator<Item = (usize, usize, f64)>) -> Csr {
    Csr::from_triplets(size, size, triplets).unwrap()
}

pub fn on(device: Device, method: Method) -> Options {
    Options::default().device(device).method(method)
}

/// `auto`, and the methods of a device that take any regular matrix.
pub fn general_methods(device: Device) -> Vec<Method> {
    let mut methods = vec![Method::Auto, Method::FixedLu, Method::DenseLu];
    methods.extend((device == Device::Cpu).then_some(Method::SparseLu));
    methods
}

pub fn all_methods(device: Device) -> Vec<Method> {
    let mut methods = general_methods(device);
    methods.extend([Method::Cg, Method::Bicgstab]);
    methods.extend((device == Device::Cpu).then_some(Method::Cholesky));
    methods
}

/// A tree with a few loops on the nodes `first..first + size`, tied to no fixed value. Conductances span `decades`.
pub fn floating(first: usize, size: usize, decades: f64, seed: u64) -> Triplets {
    let mut random = random(seed);
    let mut triplets = vec![(first, first, 0.0)];
    for edge in 1..size + size / 4 {
        let i = if edge < size { edge } else { random.random_range(1..size) };
        let (i, j) = (first + i, first + random.random_range(i.saturating_sub(12)..i));
        let conductance = 10_f64.powf(decades * random.random::<f64>());
        triplets.extend([(i, i, conductance), (j, j, conductance), (i, j, -conductance), (j, i, -conductance)]);
    }
    triplets
}

/// A network with one node tied down: symmetric and definite.
pub fn network(size: usize, seed: u64) -> Csr {
    square(size, floating(0, size, 1.0, seed).into_iter().chain([(0, 0, 1.0)]))
}

/// Off-diagonals in [−1, 0] on a random pattern, under a diagonal of 1.05 times their sum.
pub fn dominant(size: usize, row_entries: usize, seed: u64) -> Csr {
    let mut random = random(seed);
    let mut triplets = Triplets::new();
    for row in 0..size {
        triplets.push((row, row, 1e-3));
        for _ in 0..row_entries {
            let value = random.random::<f64>();
            triplets.extend([(row, random.random_range(0..size), -value), (row, row, 1.05 * value)]);
        }
    }
    square(size, triplets)
}

/// The negative Laplacian on a grid of `side` points in each of `dimensions`, with fixed values around it.
pub fn poisson(side: usize, dimensions: u32) -> Csr {
    let size = side.pow(dimensions);
    let mut triplets = Triplets::new();
    for (point, stride) in (0..size).flat_map(|point| (0..dimensions).map(move |axis| (point, side.pow(axis)))) {
        triplets.push((point, point, 2.0));
        if point / stride % side > 0 {
            triplets.extend([(point, point - stride, -1.0), (point - stride, point, -1.0)]);
        }
    }
    square(size, triplets)
}

pub fn map_values<T: Scalar>(a: &Csr, mut value: impl FnMut(usize, usize, f64) -> T) -> Csr<T> {
    Csr::from_triplets(a.rows(), a.columns(), a.triplets().map(|(i, j, old)| (i, j, value(i, j, old)))).unwrap()
}

/// NaN compares as the largest.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

pub fn backward_error<T: Scalar + Into<Complex64>>(a: &Csr<T>, b: &[T], x: &[T]) -> f64 {
    let norm = |vector: &[T]| largest(vector.iter().map(|&value| value.into().norm()));
    let mut row_sums = vec![0.0; a.rows()];
    a.triplets().for_each(|(row, _, value)| row_sums[row] += value.into().norm());
    let residual = a.multiply(x).unwrap().into_iter().zip(b).map(|(ax, &b)| (b.into() - ax.into()).norm());
    largest(residual) / (largest(row_sums) * norm(x) + norm(b))
}

/// Allows for the rounding of this measurement itself.
#[track_caller]
pub fn assert_solves<T: Scalar + Into<Complex64>>(a: &Csr<T>, b: &[T], x: &[T]) {
    let error = backward_error(a, b, x);
    assert!(error <= 1.05e-14, "the backward error is {error:e}");
}

#[track_caller]
pub fn singular_row<T: std::fmt::Debug>(outcome: Result<T>) -> usize {
    match outcome {
        Err(Error::Singular { row, .. }) => row,
        other => panic!("expected a singular matrix, but got {:.300}", format!("{other:?}")),
    }
}
