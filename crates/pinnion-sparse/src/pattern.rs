//! The pattern that the solvers work on: square, real, with compact indices.
//!
//! A complex matrix becomes its real form, in which each entry is the block `[re, -im; im, re]`. Complex vectors
//! already have that layout in memory, and a Hermitian definite matrix becomes a symmetric definite one, so every
//! method and kernel is written once, for `f64`.

use std::ops::Range;

use crate::csr::MAX_COUNT;
use crate::{Csr, Error, Result, Scalar};

#[derive(Debug)]
pub(crate) struct Pattern {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    /// The entry on the diagonal of each row.
    pub diagonals: Vec<Option<u32>>,
    /// 2 for the real form of a complex matrix, else 1.
    pub parts: usize,
}

impl Pattern {
    pub fn of<T: Scalar>(a: &Csr<T>) -> Result<Self> {
        if a.rows() != a.columns() {
            return Err(Error::NotSquare { rows: a.rows(), columns: a.columns() });
        }
        if a.rows() == 0 {
            return Err(Error::Empty);
        }
        let parts = T::PARTS;
        let limit = MAX_COUNT / (parts * parts);
        if a.values().len().max(a.rows()) > limit {
            return Err(Error::TooLarge { what: "the number of rows or entries", limit });
        }
        let mut offsets = Vec::with_capacity(a.rows() * parts + 1);
        let mut columns = Vec::with_capacity(a.values().len() * parts * parts);
        offsets.push(0);
        for span in a.row_offsets().windows(2) {
            let row = &a.column_indices()[span[0]..span[1]];
            for _ in 0..parts {
                columns.extend((0..row.len() * parts).map(|k| (row[k / parts] * parts + k % parts) as u32));
                offsets.push(columns.len() as u32);
            }
        }
        let mut pattern = Self { offsets, columns, diagonals: Vec::new(), parts };
        pattern.diagonals = (0..pattern.size()).map(|row| pattern.position(row, row).map(|k| k as u32)).collect();
        Ok(pattern)
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// How many `f64` the caller holds for one matrix.
    pub fn given_len(&self) -> usize {
        self.entries() / self.parts
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Every `(row, column, entry)`.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, usize)> + '_ {
        (0..self.size()).flat_map(move |row| self.row(row).map(move |k| (row, self.columns[k] as usize, k)))
    }

    pub fn position(&self, row: usize, column: usize) -> Option<usize> {
        let span = self.row(row);
        self.columns[span.clone()].binary_search(&(column as u32)).ok().map(|offset| span.start + offset)
    }

    /// The most steps of a breadth-first search: about how many products carry news across the matrix.
    pub fn depth(&self) -> usize {
        let mut depths = vec![u32::MAX; self.size()];
        let mut queue = Vec::with_capacity(self.size());
        let mut next = 0;
        for root in 0..self.size() {
            if depths[root] == u32::MAX {
                depths[root] = 0;
                queue.push(root);
            }
            while next < queue.len() && queue.len() < self.size() {
                let row = queue[next];
                next += 1;
                for &column in &self.columns[self.row(row)] {
                    if depths[column as usize] == u32::MAX {
                        depths[column as usize] = depths[row] + 1;
                        queue.push(column as usize);
                    }
                }
            }
        }
        depths.into_iter().max().unwrap_or(0) as usize
    }

    /// The caller's values of several matrices, in this pattern's order. Only complex values need `storage`.
    pub fn real_form<'a>(&self, given: &'a [f64], storage: &'a mut Vec<f64>) -> &'a [f64] {
        if self.parts == 1 {
            return given;
        }
        storage.resize(given.len() * self.parts, 0.0);
        for (given, values) in given.chunks(self.given_len()).zip(storage.chunks_mut(self.entries())) {
            self.expand(given, values);
        }
        storage
    }

    /// Writes the real form of one complex matrix.
    pub fn expand(&self, given: &[f64], values: &mut [f64]) {
        for row in (0..self.size()).step_by(2) {
            let (upper, lower) = (self.row(row), self.row(row + 1));
            for (k, pair) in given[upper.start / 2..][..upper.len()].chunks_exact(2).enumerate() {
                values[upper.start + 2 * k..][..2].copy_from_slice(&[pair[0], -pair[1]]);
                values[lower.start + 2 * k..][..2].copy_from_slice(&[pair[1], pair[0]]);
            }
        }
    }
}
