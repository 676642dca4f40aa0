//! The normal equations on the GPU: forming them from chunks of the Jacobian, factoring them, and solving.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaModule};
use pinnion_device::{DeviceError, Float, Gpu, Products};
use pinnion_optim::LinearSolver;

use super::exchange::Exchange;
use super::kernel::{GRAM_TILE, SUM_THREADS, kernel, launch, narrow, preamble, precision_of, shape, stride, widen};
use super::workspace::Workspace;
use crate::{EngineError, NormalEquations, Precision, Ranks};

/// A chunk of the Jacobian is padded with rows of zeros to a multiple of this.
pub(super) const ROW_MULTIPLE: usize = 16;
const GRAM_THREADS: usize = 256;
const GRAM_STAGES: usize = 3;
const TILE: usize = 64;
const FACTOR_STAGES: usize = 4;
/// The words of the kernels' `Progress` before its counts of tiles.
const PROGRESS_HEADER: usize = 2;
/// The most entries that all slices of the matrix may have together.
const MOST_SLICED: usize = 1 << 25;

/// How `gpu` multiplies tiles in this precision.
fn products(gpu: &Gpu, precision: Precision) -> Result<Products, DeviceError> {
    if precision == Precision::F64 { Ok(gpu.float64()?.products) } else { Ok(Products::Native) }
}

/// The side of a tile of `JᵀJ`, and the threads for a tile of its factor. A split product has one shape.
fn block_sizes(products: Products) -> (usize, usize) {
    if products == Products::Split { (TILE, 256) } else { (GRAM_TILE, 128) }
}

/// The kernels that are the same for every program.
pub fn module(gpu: &Gpu, precision: Precision) -> Result<Arc<CudaModule>, DeviceError> {
    gpu.module(&source(precision, products(gpu, precision)?))
}

pub(super) fn source(precision: Precision, products: Products) -> String {
    let (gram_tile, factor_threads) = block_sizes(products);
    let constants = [
        ("SUM_THREADS", SUM_THREADS),
        ("GRAM_TILE", gram_tile),
        ("GRAM_THREADS", GRAM_THREADS),
        ("GRAM_STAGES", GRAM_STAGES),
        ("TILE", TILE),
        ("FACTOR_THREADS", factor_threads),
        ("FACTOR_STAGES", FACTOR_STAGES),
    ];
    let kernels =
        [include_str!("kernels/sums.cuh"), include_str!("kernels/product.cuh"), include_str!("kernels/cholesky.cuh")];
    preamble(precision, constants) + &products.source() + &kernels.concat()
}

/// The entries of the factor, with its extra row of tiles.
fn factor_length(size: usize) -> usize {
    let side = size.next_multiple_of(TILE);
    side * (side + TILE)
}

pub(super) struct DeviceEquations<T> {
    gpu: Gpu,
    gram: CudaFunction,
    join_slices: CudaFunction,
    reset_factor: CudaFunction,
    factor: CudaFunction,
    solve: CudaFunction,
    gram_tile: usize,
    factor_threads: usize,
    gram_shared: usize,
    factor_shared: usize,
    size: usize,
    slices: usize,
    /// The lower triangle of each slice. Once they are joined, the first is the whole.
    matrix: Workspace<T>,
    lower: Workspace<T>,
    vectors: Workspace<T>,
    progress: Workspace<u32>,
    exchange: Exchange,
}

impl<T: Float> DeviceEquations<T> {
    pub(super) fn new(gpu: &Gpu, module: &Arc<CudaModule>) -> Result<Self, EngineError> {
        // These follow `DEPTH` and `PITCH` in `kernels/product.cuh`.
        let depth = if gpu.device().capability.major >= 8 { 16 } else { 8 };
        let products = products(gpu, precision_of::<T>())?;
        let (gram_tile, factor_threads) = block_sizes(products);
        let shared = |stages, tile| products.shared_bytes().max(stages * 2 * depth * (tile + 4) * size_of::<T>());
        let (gram_shared, factor_shared) = (shared(GRAM_STAGES, gram_tile), shared(FACTOR_STAGES, TILE));
        Ok(Self {
            gpu: gpu.clone(),
            gram: kernel(module, "gram", gram_shared)?,
            join_slices: kernel(module, "join_slices", 0)?,
            reset_factor: kernel(module, "reset_factor", 0)?,
            factor: kernel(module, "factor", factor_shared)?,
            solve: kernel(module, "solve", 0)?,
            gram_tile,
            factor_threads,
            gram_shared,
            factor_shared,
            size: 0,
            slices: 1,
            matrix: Workspace::new(gpu)?,
            lower: Workspace::new(gpu)?,
            vectors: Workspace::new(gpu)?,
            progress: Workspace::new(gpu)?,
            exchange: Exchange::new(gpu, module)?,
        })
    }

    /// Takes all the memory that `size` parameters need, for chunks of about `rows`.
    pub(super) fn begin(&mut self, size: usize, rows: usize) -> Result<(), EngineError> {
        self.size = 0;
        let one_slice = stride(size).pow(2);
        let needed = one_slice + factor_length(size);
        let available = self.matrix.limit() + self.lower.len();
        if needed > available {
            let [needed, available] = [needed, available].map(|entries| entries.saturating_mul(size_of::<T>()));
            return Err(EngineError::OutOfMemory { device: "GPU", needed, available });
        }
        self.lower.fit(factor_length(size))?;
        self.vectors.fit(3 * size.next_multiple_of(TILE))?;
        self.progress.fit(PROGRESS_HEADER + size.div_ceil(TILE))?;
        let most = MOST_SLICED.min(self.matrix.limit() / 2) / one_slice;
        self.slices = (1..=most).min_by_key(|&slices| self.cost(size, rows, slices)).unwrap_or(1);
        self.matrix.fit(self.slices * one_slice)?;
        self.size = size;
        Ok(())
    }

    fn lower_tiles(&self, size: usize) -> usize {
        let side = stride(size) / self.gram_tile;
        side * (side + 1) / 2
    }

    /// The time to form the matrix, in units of what one row costs one block.
    fn cost(&self, size: usize, rows: usize, slices: usize) -> usize {
        const START_AND_END: usize = 64;
        let blocks = self.lower_tiles(size) * slices;
        let joining = if slices > 1 { blocks } else { 0 };
        blocks.div_ceil(self.gpu.device().multiprocessors) * (rows.div_ceil(slices) + START_AND_END) + joining
    }

    /// Starts the matrix from a chunk of the Jacobian, or adds one to it.
    ///
    /// # Safety
    /// `jacobian` holds `rows` rows of [`stride`] entries, and `rows` is a multiple of [`ROW_MULTIPLE`].
    pub(super) unsafe fn add(&mut self, jacobian: CUdeviceptr, rows: usize, first: bool) -> Result<(), EngineError> {
        let shape = shape(self.lower_tiles(self.size) * self.slices, GRAM_THREADS, self.gram_shared);
        let stride = stride(self.size);
        let watchdog = self.gpu.watchdog();
        watchdog.split(0..rows, watchdog.arithmetic_seconds::<T>(stride * stride), ROW_MULTIPLE, |part| {
            let jacobian = jacobian + (part.start * stride * size_of::<T>()) as CUdeviceptr;
            let per_slice = part.len().div_ceil(self.slices).next_multiple_of(ROW_MULTIPLE);
            let adds = usize::from(!first || part.start > 0);
            let [rows, per_slice, stride, adds] = [part.len(), per_slice, stride, adds].map(|n| n as i32);
            // SAFETY: `begin` sized the matrix, and the caller vouches for the rest.
            Ok(unsafe {
                launch!(self.gpu, self.gram, shape, jacobian, rows, per_slice, stride, adds, self.matrix.address(0))
            }?)
        })
    }

    /// Completes the matrix, and writes out the gradient and its diagonal.
    ///
    /// # Safety
    /// Both addresses have room for an entry per parameter.
    pub(super) unsafe fn finish(&mut self, gradient: CUdeviceptr, diagonal: CUdeviceptr) -> Result<(), EngineError> {
        let shape = shape(self.size, SUM_THREADS / 4, 0);
        let [slices, stride, size] = [self.slices, stride(self.size), self.size].map(|n| n as i32);
        // SAFETY: `begin` sized the matrix, and the caller vouches for the rest.
        Ok(unsafe {
            launch!(self.gpu, self.join_slices, shape, self.matrix.address(0), slices, stride, size, gradient, diagonal)
        }?)
    }
}

impl<T: Float> NormalEquations for DeviceEquations<T> {
    fn sum_over(&mut self, ranks: &Ranks) -> Result<(), EngineError> {
        // SAFETY: `begin` sized the matrix.
        unsafe { self.exchange.sum(self.matrix.address(0), self.size, ranks) }
    }

    fn matrix(&mut self) -> Result<Vec<f64>, EngineError> {
        let (size, stride) = (self.size, stride(self.size));
        let lower = self.matrix.read(size * stride)?;
        let entry = |row: usize, column: usize| lower[row.min(column) * stride + row.max(column)].into();
        Ok((0..size * size).map(|index| entry(index / size, index % size)).collect())
    }
}

impl<T: Float> LinearSolver for DeviceEquations<T> {
    type Error = EngineError;

    fn factor(&mut self, damping: &[f64]) -> Result<bool, EngineError> {
        assert_eq!(damping.len(), self.size, "the damping has an entry for each parameter that was linearised");
        let tiles = self.size.div_ceil(TILE);
        self.vectors.set(&narrow(damping).collect::<Vec<T>>())?;
        let [matrix, damping, lower] = [&self.matrix, &self.vectors, &self.lower].map(|buffer| buffer.address(0));
        let (stride, size, progress) = (stride(self.size) as i32, self.size as i32, self.progress.address(0));
        // SAFETY: `begin` sized every buffer, and there is a block for each column of tiles.
        unsafe { launch!(self.gpu, self.reset_factor, shape(tiles, SUM_THREADS, 0), lower, progress) }?;
        let watchdog = self.gpu.watchdog();
        let tile_seconds = watchdog.arithmetic_seconds::<T>(2 * TILE * TILE * self.size);
        watchdog.split(0..tiles * (tiles + 3) / 2, tile_seconds, 1, |part| {
            let shape = shape(part.len(), self.factor_threads, self.factor_shared);
            let first = part.start as i32;
            // SAFETY: as above, with a block for each of these tiles. All earlier ones have been launched.
            unsafe { launch!(self.gpu, self.factor, shape, matrix, stride, damping, size, first, lower, progress) }?;
            Ok::<_, EngineError>(())
        })?;
        Ok(tiles == 0 || self.progress.get(0..1)? == [0])
    }

    fn solve(&mut self, right_side: &[f64]) -> Result<Vec<f64>, EngineError> {
        assert_eq!(right_side.len(), self.size, "the right side has an entry for each parameter that was linearised");
        let (tiles, padded) = (self.size.div_ceil(TILE), self.size.next_multiple_of(TILE));
        let mut vectors: Vec<T> = narrow(right_side).collect();
        vectors.resize(padded, T::default());
        vectors.resize(3 * padded, T::nearest(f64::NAN));
        self.vectors.set(&vectors)?;
        let [lower, vectors, progress] = [self.lower.address(0), self.vectors.address(0), self.progress.address(0)];
        // SAFETY: `begin` sized every buffer, and there is a block for each tile in each direction.
        unsafe {
            launch!(self.gpu, self.solve, shape(2 * tiles, 4 * TILE, 0), lower, (tiles as i32), vectors, progress)
        }?;
        Ok(widen(&self.vectors.get(2 * padded..2 * padded + self.size)?))
    }
}
