//! The host's side of the iterative kernel.

use cudarc::driver::{CudaFunction, DeviceRepr};
use pinnion_device::{Buffer, Gpu};

use super::OnDevice;
use super::launch::{Arrays, Kernel, Launcher, Outcome, Shape, Team, function, shared_capacity};
use crate::krylov::regular_margin;
use crate::pattern::Pattern;
use crate::system::MAX_CORRECTIONS;
use crate::{Error, Method, Options, Result};

const THREADS: usize = 1024;
const VECTORS: usize = 6;
/// `2 * MAX_REDUCED` in common.cuh.
const PARTIALS_PER_BLOCK: usize = 12;
/// The whole grid gains on one block only if each system has this many entries to pay for its barriers.
const GRID_ENTRIES_PER_SYSTEM: usize = 50_000;

/// Mirrors `Krylov` in krylov.cuh.
#[repr(C)]
struct Arguments {
    short_columns: u64,
    diagonals: u64,
    arrivals: u64,
    partials: u64,
    absolute: f64,
    margin: f64,
    max_iterations: u32,
    symmetric: u32,
    row_threads: u32,
    cached: u32,
}

// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for Arguments {}

pub(super) struct KrylovKernel {
    launcher: Launcher,
    method: Method,
    max_iterations: usize,
    margin: f64,
    absolute: f64,
    diagonals: Buffer<u32>,
    /// Present if the vectors fit in shared memory.
    short_columns: Option<Buffer<u16>>,
    functions: [CudaFunction; 3],
}

impl KrylovKernel {
    pub fn new(gpu: &Gpu, pattern: &Pattern, method: Method, max_iterations: usize, options: &Options) -> Result<Self> {
        let diagonals: Option<Vec<u32>> = pattern.diagonals.iter().copied().collect();
        let diagonals = diagonals.ok_or(Error::zero_diagonal(method))?;
        let fits = VECTORS * pattern.size() <= shared_capacity(gpu).min(u16::MAX.into());
        let narrow = || gpu.upload(&pattern.columns.iter().map(|&column| column as u16).collect::<Vec<_>>());
        let constants = [("KRYLOV_THREADS", THREADS), ("KRYLOV_VECTORS", VECTORS)];
        let load = |name| function(gpu, &constants, include_str!("kernels/krylov.cuh"), name);
        Ok(Self {
            launcher: Launcher::new(gpu, pattern, options)?,
            method,
            max_iterations,
            margin: regular_margin(options),
            absolute: 0.0,
            diagonals: gpu.upload(&diagonals).on_device()?,
            short_columns: fits.then(narrow).transpose().on_device()?,
            functions: [load("krylov_in_shared")?, load("krylov_in_global")?, load("krylov_on_grid")?],
        })
    }

    /// With a residual above zero, the iteration ends once it is reached, and is not restarted.
    pub fn settle_for(&mut self, residual: f64) {
        self.absolute = residual;
        self.launcher.max_corrections = if residual > 0.0 { 1 } else { MAX_CORRECTIONS };
    }
}

impl Kernel for KrylovKernel {
    fn solve(&mut self, arrays: Arrays<'_>) -> Result<Vec<Outcome>> {
        let Launcher { ref gpu, size, entries, .. } = self.launcher;
        let multiprocessors = gpu.device().multiprocessors;
        let [in_shared, in_global, on_grid] = &self.functions;
        let (team, function, cached) =
            if 2 * arrays.count < multiprocessors && entries > GRID_ENTRIES_PER_SYSTEM * arrays.count {
                (Team::Grid, on_grid, 0)
            } else if self.short_columns.is_some() {
                (Team::BlockInShared, in_shared, entries.min(shared_capacity(gpu) - VECTORS * size))
            } else {
                (Team::BlockInGlobal, in_global, 0)
            };
        // Each thread takes about eight entries of a row.
        let row_threads = (entries / size).div_ceil(8).next_power_of_two().min(32);
        let threads = (size * row_threads).next_multiple_of(32).min(THREADS);

        let arrivals = gpu.zeros::<u32>(1).on_device()?;
        let partials = gpu.zeros::<f64>(PARTIALS_PER_BLOCK * multiprocessors).on_device()?;
        let arguments = Arguments {
            short_columns: self.short_columns.as_ref().map_or(0, |columns| columns.address(0)),
            diagonals: self.diagonals.address(0),
            arrivals: arrivals.address(0),
            partials: partials.address(0),
            absolute: self.absolute,
            margin: self.margin,
            max_iterations: self.max_iterations as u32,
            symmetric: u32::from(self.method == Method::Cg),
            row_threads: row_threads as u32,
            cached: cached as u32,
        };
        let shape = Shape { team, threads, workspace: VECTORS * size + cached };
        // SAFETY: the function matches the team, the workspace holds the vectors and the cache, and all buffers live.
        unsafe { self.launcher.launch(function, &shape, &arguments, arrays) }
    }
}
