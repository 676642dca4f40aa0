//! The storage of a block matrix on a GPU, laid out as on the host.

use pinnion_device::{Batch, Buffer, DeviceRepr, Gpu, Kernel, View};

use super::{LANES, MATRIX, Result};
use crate::block::{self, Pattern};

/// Mirrors `Link` in matrix.cuh.
#[repr(C)]
struct Link {
    offset: usize,
    mirror: usize,
    first: usize,
    size: usize,
}

/// Mirrors `BlockRow`.
#[repr(C)]
struct BlockRow {
    links: u64,
    link_count: usize,
    first: usize,
    size: usize,
}

/// Mirrors `Selection`.
#[repr(C)]
struct Selection {
    from: View,
    to: View,
    rows: u64,
    columns: u64,
    row_count: usize,
    column_count: usize,
}

// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for Link {}
// SAFETY: as above.
unsafe impl DeviceRepr for BlockRow {}
// SAFETY: as above.
unsafe impl DeviceRepr for Selection {}

/// A pattern as the kernels read it.
struct Layout {
    rows: Buffer<BlockRow>,
    _links: Buffer<Link>,
    by_blocks: Batch,
    by_lanes: Batch,
}

impl Layout {
    fn new(gpu: &Gpu, pattern: &Pattern) -> Result<Self> {
        let link = |(row, column)| Link {
            offset: pattern.entries_of(row, column).start,
            mirror: pattern.entries_of(column, row).start,
            first: pattern.rows(column).start,
            size: pattern.rows(column).len(),
        };
        let links = gpu.upload(&pattern.pairs().map(link).collect::<Vec<_>>())?;
        let mut rows = Vec::new();
        let mut first_link = 0;
        for block in 0..pattern.blocks() {
            let (own, link_count) = (pattern.rows(block), pattern.neighbours(block).len());
            rows.push(BlockRow { links: links.address(first_link), link_count, first: own.start, size: own.len() });
            first_link += link_count;
        }
        Ok(Self {
            by_blocks: Batch::new(gpu, rows.iter().map(|_| 1))?,
            by_lanes: Batch::new(gpu, rows.iter().map(|row| row.size.div_ceil(LANES)))?,
            rows: gpu.upload(&rows)?,
            _links: links,
        })
    }
}

/// A [`block::Matrix`] on a GPU. Its methods do what those of the same names do there.
pub struct Matrix {
    gpu: Gpu,
    pattern: Pattern,
    layout: Layout,
    values: Buffer<f64>,
}

impl std::fmt::Debug for Matrix {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Matrix").field("values", &self.values).finish_non_exhaustive()
    }
}

impl Matrix {
    /// The zero matrix of a pattern.
    pub fn zeros(gpu: &Gpu, pattern: &Pattern) -> Result<Self> {
        let layout = Layout::new(gpu, pattern)?;
        Ok(Self { gpu: gpu.clone(), pattern: pattern.clone(), layout, values: gpu.zeros(pattern.entries())? })
    }

    /// A copy of a matrix of the host.
    pub fn upload(gpu: &Gpu, matrix: &block::Matrix) -> Result<Self> {
        let mut own = Self::zeros(gpu, matrix.pattern())?;
        own.values.write(&matrix.values)?;
        Ok(own)
    }

    /// A copy on the host.
    pub fn download(&self) -> Result<block::Matrix> {
        let mut matrix = block::Matrix::zeros(&self.pattern);
        self.values.read_into(0, &mut matrix.values)?;
        Ok(matrix)
    }

    /// Where it is.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Its pattern.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// A block, for a kernel to read or write.
    ///
    /// # Panics
    /// If the block is not in the pattern.
    pub fn block(&self, row: usize, column: usize) -> View {
        let first = self.values.address(self.pattern.entries_of(row, column).start);
        View { first, down: 1, across: self.pattern.rows(row).len() }
    }

    /// The product Ax.
    pub fn multiply(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.product(x, false, false)
    }

    /// The product Aᵀx.
    pub fn multiply_transposed(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.product(x, true, false)
    }

    /// Whether it is symmetric to a tolerance, with a positive diagonal.
    pub fn is_symmetric(&self, tolerance: f64) -> Result<bool> {
        let roots = self.gpu.zeros::<f64>(self.pattern.size())?;
        let flag = self.gpu.zeros::<u32>(1)?;
        let Layout { rows, by_blocks, .. } = &self.layout;
        let arguments =
            [rows.address(0), self.values.address(0), roots.address(0), tolerance.to_bits(), flag.address(0)];
        // SAFETY: the layout is that of the values, and there is a root for each row. The flag is only ever set to one.
        unsafe {
            by_blocks.launch(Kernel::plain(MATRIX, "diagonal_roots"), 0.0, &arguments[..3])?;
            by_blocks.launch(Kernel::plain(MATRIX, "find_asymmetry"), self.seconds(), &arguments)?;
        }
        Ok(flag.read(1)? == [0])
    }

    /// The entries of a smaller pattern.
    ///
    /// # Panics
    /// If that has a block, a coupling or a row that this has not.
    pub fn select(&self, pattern: &Pattern, rows: &[usize]) -> Result<Self> {
        let within: Vec<u32> = self.pattern.within_blocks(pattern, rows).into_iter().map(|row| row as u32).collect();
        let within = self.gpu.upload(&within)?;
        let part = Self::zeros(&self.gpu, pattern)?;
        let selection = |(row, column)| Selection {
            from: self.block(row, column),
            to: part.block(row, column),
            rows: within.address(pattern.rows(row).start),
            columns: within.address(pattern.rows(column).start),
            row_count: pattern.rows(row).len(),
            column_count: pattern.rows(column).len(),
        };
        let selections = self.gpu.upload(&pattern.pairs().map(selection).collect::<Vec<_>>())?;
        let batch = Batch::new(&self.gpu, vec![1; selections.len()])?;
        // SAFETY: each selection fills one block, from rows that were checked to lie in another.
        unsafe {
            batch.launch(Kernel::plain(MATRIX, "select_entries"), 2.0 * part.seconds(), &[selections.address(0)])
        }?;
        Ok(part)
    }

    pub(super) fn product(&self, x: &[f64], transposed: bool, magnitudes: bool) -> Result<Vec<f64>> {
        assert_eq!(x.len(), self.pattern.size(), "the vector has another length than the matrix");
        let x = self.gpu.upload(x)?;
        let y = self.gpu.zeros::<f64>(x.len())?;
        let (rows, values) = (self.layout.rows.address(0), self.values.address(0));
        let arguments = [rows, values, x.address(0), y.address(0), transposed.into(), magnitudes.into()];
        // SAFETY: the layout is that of the values, and both vectors have an entry for each row.
        unsafe { self.layout.by_lanes.launch(Kernel::plain(MATRIX, "multiply"), self.seconds(), &arguments) }?;
        y.read(y.len())
    }

    /// What one pass over it takes.
    fn seconds(&self) -> f64 {
        self.gpu.watchdog().memory_seconds(self.pattern.bytes())
    }
}
