//! The matrix that callers build.

use crate::{Error, Result, Scalar};

/// The most rows, columns or entries of a matrix: the solvers index with 31 bits.
pub(crate) const MAX_COUNT: usize = i32::MAX as usize;

/// A sparse matrix in compressed rows. Within a row, columns ascend and none repeats.
#[derive(Debug, Clone, PartialEq)]
pub struct Csr<T = f64> {
    columns: usize,
    row_offsets: Vec<usize>,
    column_indices: Vec<usize>,
    values: Vec<T>,
}

impl<T: Scalar> Csr<T> {
    /// Builds a matrix from `(row, column, value)` in any order. Duplicates are summed; zeros stay in the pattern.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        if rows.max(columns) > MAX_COUNT {
            return Err(Error::TooLarge { what: "the number of rows or columns", limit: MAX_COUNT });
        }
        let mut triplets: Vec<_> = triplets.into_iter().collect();
        if let Some(&(row, column, _)) = triplets.iter().find(|&&(row, column, _)| row >= rows || column >= columns) {
            return Err(Error::IndexOutOfRange { row, column, rows, columns });
        }
        // Stable, so that duplicates are summed in the order given.
        triplets.sort_by_key(|&(row, column, _)| (row, column));
        triplets.dedup_by(|next, kept| {
            let same = (next.0, next.1) == (kept.0, kept.1);
            if same {
                kept.2 += next.2;
            }
            same
        });

        let mut row_offsets = vec![0; rows + 1];
        for &(row, column, value) in &triplets {
            if !value.to_complex().is_finite() {
                return Err(Error::NotFinite { row, column });
            }
            row_offsets[row + 1] += 1;
        }
        for row in 0..rows {
            row_offsets[row + 1] += row_offsets[row];
        }
        let (column_indices, values) = triplets.into_iter().map(|(_, column, value)| (column, value)).unzip();
        Ok(Self { columns, row_offsets, column_indices, values })
    }

    /// Builds a matrix from the three usual arrays. Rows may be unsorted and hold duplicates, which are summed.
    pub fn from_raw(
        rows: usize,
        columns: usize,
        row_offsets: &[usize],
        column_indices: &[usize],
        values: &[T],
    ) -> Result<Self> {
        Error::check_length("the array of row offsets", rows.saturating_add(1), row_offsets.len())?;
        Error::check_length("the array of values", column_indices.len(), values.len())?;
        let is_bad = |index: usize| match index {
            _ if index == rows && row_offsets[index] != values.len() => true,
            0 => row_offsets[0] != 0,
            _ => !(row_offsets[index - 1]..=values.len()).contains(&row_offsets[index]),
        };
        if let Some(index) = (0..=rows).find(|&index| is_bad(index)) {
            return Err(Error::BadOffsets { index });
        }
        Self::from_triplets(rows, columns, triplets(row_offsets, column_indices, values))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.row_offsets.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Where each row starts in [`Self::values`], and where the last one ends.
    pub fn row_offsets(&self) -> &[usize] {
        &self.row_offsets
    }

    /// The column of each stored value.
    pub fn column_indices(&self) -> &[usize] {
        &self.column_indices
    }

    /// The stored values, row by row. Refactoring and batches take values in this order.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The stored values, to change them under the same pattern.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Where an entry lies in [`Self::values`], if the pattern has it.
    pub fn position(&self, row: usize, column: usize) -> Option<usize> {
        let &[start, end, ..] = self.row_offsets.get(row..)? else { return None };
        self.column_indices[start..end].binary_search(&column).ok().map(|offset| start + offset)
    }

    /// Every stored `(row, column, value)`, row by row.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        triplets(&self.row_offsets, &self.column_indices, &self.values)
    }

    /// The product A·x.
    pub fn multiply(&self, x: &[T]) -> Result<Vec<T>> {
        Error::check_length("the vector", self.columns, x.len())?;
        let mut product = vec![T::default(); self.rows()];
        for (row, column, value) in self.triplets() {
            product[row] += value * x[column];
        }
        Ok(product)
    }

    /// The same matrix in another kind of number.
    pub(crate) fn convert<U: Scalar>(self) -> Csr<U> {
        let values = self.values.into_iter().map(|value| U::from_complex(value.to_complex())).collect();
        Csr { columns: self.columns, row_offsets: self.row_offsets, column_indices: self.column_indices, values }
    }
}

fn triplets<'a, T: Copy>(
    offsets: &'a [usize],
    columns: &'a [usize],
    values: &'a [T],
) -> impl Iterator<Item = (usize, usize, T)> + 'a {
    let rows = offsets.windows(2).enumerate();
    rows.flat_map(move |(row, span)| (span[0]..span[1]).map(move |entry| (row, columns[entry], values[entry])))
}
