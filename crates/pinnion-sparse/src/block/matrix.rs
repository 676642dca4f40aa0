//! The storage of a block matrix.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

/// The sizes of the blocks, and which pairs of them are coupled. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Pattern(Arc<Layout>);

#[derive(Debug)]
struct Layout {
    /// The first row of each block, and then the number of rows.
    starts: Vec<usize>,
    /// For each block, itself and those that it is coupled to, in ascending order.
    neighbours: Vec<Vec<usize>>,
    /// Where each of those blocks starts among the values.
    offsets: Vec<Vec<usize>>,
    entries: usize,
    border: usize,
}

impl Pattern {
    /// Blocks of these sizes, of which each pair in `couplings` is coupled both ways. Pairs may repeat.
    ///
    /// If `border` is not zero, one more block of that size is coupled to all. It is eliminated last, together with
    /// some of the others, so the matrix without it may be singular.
    ///
    /// # Panics
    /// If a pair names a block that does not exist.
    pub fn new(sizes: &[usize], couplings: impl IntoIterator<Item = (usize, usize)>, border: usize) -> Self {
        let bordered = if border > 0 { 0..sizes.len() } else { 0..0 };
        let couplings = couplings.into_iter().chain(bordered.map(|block| (block, sizes.len())));
        let sizes: Vec<usize> = sizes.iter().copied().chain((border > 0).then_some(border)).collect();
        let mut neighbours: Vec<Vec<usize>> = (0..sizes.len()).map(|block| vec![block]).collect();
        for (a, b) in couplings {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        let mut starts = vec![0];
        let mut offsets = Vec::new();
        let mut entries = 0;
        for (row, columns) in neighbours.iter_mut().enumerate() {
            columns.sort_unstable();
            columns.dedup();
            starts.push(starts[row] + sizes[row]);
            let offset = |&column: &usize| {
                entries += sizes[row] * sizes[column];
                entries - sizes[row] * sizes[column]
            };
            offsets.push(columns.iter().map(offset).collect());
        }
        Self(Arc::new(Layout { starts, neighbours, offsets, entries, border }))
    }

    /// The number of blocks along the diagonal, the border included.
    pub fn blocks(&self) -> usize {
        self.0.neighbours.len()
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.0.starts[self.blocks()]
    }

    /// The rows of a block.
    pub fn rows(&self, block: usize) -> Range<usize> {
        self.0.starts[block]..self.0.starts[block + 1]
    }

    /// The bytes of a matrix of this pattern.
    pub fn bytes(&self) -> usize {
        self.entries() * size_of::<f64>()
    }

    /// The entries of a matrix of this pattern.
    pub fn entries(&self) -> usize {
        self.0.entries
    }

    /// The row and column of each block, in the order in which they are stored.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.blocks()).flat_map(|row| self.neighbours(row).iter().map(move |&column| (row, column)))
    }

    /// Copies of it along the diagonal. Their borders are blocks like any other.
    pub(super) fn repeated(&self, copies: usize) -> Self {
        let sizes: Vec<usize> = (0..self.blocks()).map(|block| self.rows(block).len()).collect();
        let of_copy = |first: usize| self.pairs().map(move |(row, column)| (first + row, first + column));
        Self::new(&sizes.repeat(copies), (0..copies).flat_map(|copy| of_copy(copy * self.blocks())), 0)
    }

    /// For the `rows` here that those of a `part` stand for, their places within their blocks.
    pub(super) fn within_blocks(&self, part: &Self, rows: &[usize]) -> Vec<usize> {
        let of_block = |block| {
            let own = self.rows(block);
            rows[part.rows(block)].iter().map(move |row| {
                assert!(own.contains(row), "a selected row lies in another block");
                row - own.start
            })
        };
        (0..part.blocks()).flat_map(of_block).collect()
    }

    /// A block and those that it is coupled to, in ascending order.
    pub fn neighbours(&self, block: usize) -> &[usize] {
        &self.0.neighbours[block]
    }

    pub(super) fn border(&self) -> Option<usize> {
        (self.0.border > 0).then(|| self.blocks() - 1)
    }

    pub(super) fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn entries_of(&self, row: usize, column: usize) -> Range<usize> {
        let index = self.neighbours(row).binary_search(&column).expect("the block is in the pattern");
        let offset = self.0.offsets[row][index];
        offset..offset + self.rows(row).len() * self.rows(column).len()
    }
}

/// A square matrix of dense blocks, each stored by columns.
#[derive(Clone, Debug)]
pub struct Matrix {
    pattern: Pattern,
    pub(super) values: Vec<f64>,
}

impl Matrix {
    /// The zero matrix of a pattern.
    pub fn zeros(pattern: &Pattern) -> Self {
        Self { pattern: pattern.clone(), values: pinnion_device::written_zeros(pattern.0.entries) }
    }

    /// Matrices along the diagonal of a [repeated](super::Analysis::repeated) pattern.
    ///
    /// # Panics
    /// If they have more or fewer entries than it.
    pub fn block_diagonal(pattern: &Pattern, parts: impl IntoIterator<Item = Self>) -> Self {
        let values: Vec<f64> = parts.into_iter().flat_map(|part| part.values).collect();
        assert_eq!(values.len(), pattern.entries(), "the parts do not fill the pattern");
        Self { pattern: pattern.clone(), values }
    }

    /// Its pattern.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// The entries of a block, by columns.
    ///
    /// # Panics
    /// If the block is not in the pattern.
    pub fn block(&self, row: usize, column: usize) -> &[f64] {
        &self.values[self.pattern.entries_of(row, column)]
    }

    /// The same, to write to.
    pub fn block_mut(&mut self, row: usize, column: usize) -> &mut [f64] {
        &mut self.values[self.pattern.entries_of(row, column)]
    }

    /// The product Ax.
    pub fn multiply(&self, x: &[f64]) -> Vec<f64> {
        self.product(x, false, |entry| entry)
    }

    /// The product Aᵀx.
    pub fn multiply_transposed(&self, x: &[f64]) -> Vec<f64> {
        self.product(x, true, |entry| entry)
    }

    /// The entries of a smaller pattern, whose rows stand for these `rows`. Each lies in the block of the same index.
    ///
    /// # Panics
    /// If that pattern has a block, a coupling or a row that this has not.
    pub fn select(&self, pattern: &Pattern, rows: &[usize]) -> Self {
        let within = self.pattern.within_blocks(pattern, rows);
        let mut values = Vec::with_capacity(pattern.entries());
        for (row, column) in pattern.pairs() {
            let (block, height) = (self.block(row, column), self.pattern.rows(row).len());
            for j in &within[pattern.rows(column)] {
                values.extend(within[pattern.rows(row)].iter().map(|i| block[j * height + i]));
            }
        }
        Self { pattern: pattern.clone(), values }
    }

    /// The same matrix without the couplings that are zero both ways.
    pub fn pruned(&self) -> Self {
        let sizes: Vec<usize> = (0..self.pattern.blocks()).map(|block| self.pattern.rows(block).len()).collect();
        let is_needed = |&(row, column): &(usize, usize)| self.block(row, column).iter().any(|&entry| entry != 0.0);
        let pattern = Pattern::new(&sizes, self.pattern.pairs().filter(is_needed), 0);
        let blocks: Vec<&[f64]> = pattern.pairs().map(|(row, column)| self.block(row, column)).collect();
        Self { values: blocks.concat(), pattern }
    }

    /// Whether |aᵢⱼ − aⱼᵢ| ≤ tolerance · √(aᵢᵢ aⱼⱼ) throughout, with a positive diagonal.
    pub fn is_symmetric(&self, tolerance: f64) -> bool {
        let pattern = &self.pattern;
        let roots = self.by_rows(|row, roots| {
            let diagonal = self.block(row, row).iter().step_by(roots.len() + 1);
            roots.iter_mut().zip(diagonal).for_each(|(root, entry)| *root = entry.sqrt());
        });
        let mirrors = |row: usize, column: usize| {
            let (left, right) = (&roots[pattern.rows(row)], &roots[pattern.rows(column)]);
            let (block, mirror) = (self.block(row, column), self.block(column, row));
            let agrees = |i: usize, j: usize| {
                (block[j * left.len() + i] - mirror[i * right.len() + j]).abs() <= tolerance * left[i] * right[j]
            };
            (0..right.len()).all(|j| (0..left.len()).all(|i| agrees(i, j)))
        };
        let lower = |row| pattern.neighbours(row).iter().filter(|&&column| column <= row).all(|&c| mirrors(row, c));
        roots.iter().all(|&root| root > 0.0) && (0..pattern.blocks()).into_par_iter().all(lower)
    }

    /// The product of x and the matrix, or its transpose, with `map` applied to each entry.
    pub(super) fn product(&self, x: &[f64], transposed: bool, map: impl Fn(f64) -> f64 + Sync) -> Vec<f64> {
        self.by_rows(|own, sums| {
            for &other in self.pattern.neighbours(own) {
                let x = &x[self.pattern.rows(other)];
                if transposed {
                    for (sum, entries) in sums.iter_mut().zip(self.block(other, own).chunks(x.len().max(1))) {
                        *sum += entries.iter().zip(x).map(|(&entry, x)| map(entry) * x).sum::<f64>();
                    }
                } else {
                    for (entries, x) in
                        self.block(own, other).chunks(sums.len().max(1)).zip(x).filter(|(_, x)| **x != 0.0)
                    {
                        sums.iter_mut().zip(entries).for_each(|(sum, &entry)| *sum += map(entry) * x);
                    }
                }
            }
        })
    }

    /// A vector whose part for each block is written by `fill`, in parallel.
    fn by_rows(&self, fill: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
        let mut vector = vec![0.0; self.pattern.size()];
        let mut rest = &mut vector[..];
        let part = |block| rest.split_off_mut(..self.pattern.rows(block).len()).expect("the blocks tile the rows");
        let parts: Vec<&mut [f64]> = (0..self.pattern.blocks()).map(part).collect();
        parts.into_par_iter().enumerate().for_each(|(block, part)| fill(block, part));
        vector
    }
}
