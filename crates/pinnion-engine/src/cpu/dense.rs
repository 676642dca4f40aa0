//! The matrix products of a dense layer, blocked for registers.
//!
//! A layer's values are a matrix with a row per neuron, and in each row a tile of lanes for each channel. The number of
//! rows is padded to a multiple of [`BLOCK`].

use pulp::Simd;

use super::vector::{Lanes, Pack, Real, vectors, vectors_mut};

/// Rows computed together. With two vectors each, that keeps both multipliers of a core busy in 16 registers.
pub(super) const BLOCK: usize = 4;

/// A matrix rearranged so that a block of its rows is read front to back.
pub(super) struct Panels<T> {
    columns: usize,
    entries: Vec<[T; BLOCK]>,
}

impl<T: Real> Panels<T> {
    pub fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let padded = |row, column| T::narrow(if row < rows { entry(row, column) } else { 0.0 });
        let corners = (0..rows).step_by(BLOCK).flat_map(|first| (0..columns).map(move |column| (first, column)));
        Self {
            columns,
            entries: corners.map(|(first, column)| std::array::from_fn(|i| padded(first + i, column))).collect(),
        }
    }

    /// `product = self · values`, where rows hold `channels` tiles.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, simd: S, channels: usize, values: &[Lanes<T>], product: &mut [Lanes<T>]) {
        let pairs = channels * Pack::<T, S>::PER_TILE / 2;
        let (values, _) = vectors::<T, S>(values).as_chunks::<2>();
        let (product, _) = vectors_mut::<T, S>(product).as_chunks_mut::<2>();
        for (panel, rows) in self.entries.chunks_exact(self.columns).zip(product.chunks_exact_mut(BLOCK * pairs)) {
            for pair in 0..pairs {
                let mut sums = [[Pack::<T, S>::zero(simd); 2]; BLOCK];
                for (column, weights) in panel.iter().enumerate() {
                    let [left, right] = values[column * pairs + pair];
                    for (sum, &weight) in sums.iter_mut().zip(weights) {
                        let weight = Pack(simd, T::splat(simd, weight));
                        *sum = [weight.mul_add(Pack(simd, left), sum[0]), weight.mul_add(Pack(simd, right), sum[1])];
                    }
                }
                for (row, [left, right]) in sums.into_iter().enumerate() {
                    rows[row * pairs + pair] = [left.1, right.1];
                }
            }
        }
    }
}

/// Adds `adjoints · valuesᵀ` to `sums`, whose rows have `columns` entries. Each entry is a vector of partial sums.
#[inline(always)]
pub(super) fn add_outer_product<T: Real, S: Simd>(
    simd: S,
    channels: usize,
    adjoints: &[Lanes<T>],
    values: &[Lanes<T>],
    columns: usize,
    sums: &mut [T::Vector<S>],
) {
    let length = channels * Pack::<T, S>::PER_TILE;
    let (adjoints, values) = (vectors::<T, S>(adjoints), vectors::<T, S>(values));
    for (block, rows) in adjoints.chunks_exact(BLOCK * length).zip(sums.chunks_mut(BLOCK * columns)) {
        let block = [
            &block[..length],
            &block[length..][..length],
            &block[2 * length..][..length],
            &block[3 * length..][..length],
        ];
        for (pair, first) in values.chunks_exact(2 * length).zip((0..columns).step_by(2)) {
            let (left, right) = (&pair[..length], &pair[length..][..length]);
            let mut products = [[Pack::<T, S>::zero(simd); 2]; BLOCK];
            for k in 0..length {
                for (product, row) in products.iter_mut().zip(block) {
                    let adjoint = Pack(simd, row[k]);
                    *product = [
                        adjoint.mul_add(Pack(simd, left[k]), product[0]),
                        adjoint.mul_add(Pack(simd, right[k]), product[1]),
                    ];
                }
            }
            for (row, [left, right]) in products.into_iter().enumerate() {
                if let Some(row) = rows.get_mut(row * columns..(row + 1) * columns) {
                    row[first] = T::plus(simd, row[first], left.1);
                    if let Some(sum) = row.get_mut(first + 1) {
                        *sum = T::plus(simd, *sum, right.1);
                    }
                }
            }
        }
    }
}

/// `Σ a[i]·b[i]`, lane by lane.
#[inline(always)]
pub(super) fn lane_dot<T: Real, S: Simd>(simd: S, a: &[Lanes<T>], b: &[Lanes<T>]) -> Lanes<T> {
    let mut sum = Lanes::filled(T::narrow(0.0));
    for (a, b) in a.iter().zip(b) {
        sum = lane_mul_add(simd, a, b, &sum);
    }
    sum
}

/// `a·b + c`, lane by lane.
#[inline(always)]
pub(super) fn lane_mul_add<T: Real, S: Simd>(simd: S, a: &Lanes<T>, b: &Lanes<T>, c: &Lanes<T>) -> Lanes<T> {
    let mut result = *c;
    let (a, b) = (vectors::<T, S>(std::slice::from_ref(a)), vectors::<T, S>(std::slice::from_ref(b)));
    for (i, sum) in vectors_mut::<T, S>(std::slice::from_mut(&mut result)).iter_mut().enumerate() {
        *sum = T::fused(simd, [a[i], b[i], *sum]);
    }
    result
}
