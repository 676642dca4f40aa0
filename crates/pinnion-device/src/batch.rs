//! Batched launches: from many tasks of different sizes to one grid, in which each block finds its own task.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{LaunchConfig, PushKernelArg};

use crate::{Buffer, DeviceError, Gpu, Products};

/// The threads of each block, as in batch.cuh.
const THREADS: u32 = 256;

/// The rows and the columns of a product that one block takes, as in batch.cuh.
pub const TILE: usize = 64;

/// Mirrors `View` in batch.cuh: a matrix on a GPU.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// The address of its first entry.
    pub first: u64,
    /// The entries from one row to the next.
    pub down: usize,
    /// The entries from one column to the next.
    pub across: usize,
}

impl View {
    /// The part from this entry on.
    pub fn from(self, row: usize, column: usize) -> Self {
        Self { first: self.first + ((row * self.down + column * self.across) * size_of::<f64>()) as u64, ..self }
    }
}

/// The source of kernels that take a [`Batch`], with the definitions that they share put before it.
pub fn batched_source(kernels: &str, products: Products) -> String {
    products.source() + include_str!("batch.cuh") + kernels
}

/// A kernel that takes a [`Batch`].
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    source: &'static str,
    name: &'static str,
    has_tiles: bool,
}

impl Kernel {
    /// The one of this name in a [`batched_source`], which uses no `Tile`.
    pub fn plain(source: &'static str, name: &'static str) -> Self {
        Self { source, name, has_tiles: false }
    }

    /// One that does, and so needs the shared memory of its products.
    pub fn with_tiles(source: &'static str, name: &'static str) -> Self {
        Self { source, name, has_tiles: true }
    }
}

/// How many blocks of threads each task of a launch has.
#[derive(Debug)]
pub struct Batch {
    gpu: Gpu,
    /// The running sums of the counts. There are none if each count is one.
    ends: Buffer<u32>,
    blocks: usize,
}

impl Batch {
    /// Tasks of so many blocks each.
    pub fn new(gpu: &Gpu, counts: impl IntoIterator<Item = usize>) -> Result<Self, DeviceError> {
        let mut blocks = 0;
        let end = |count| {
            blocks += count;
            u32::try_from(blocks).expect("no GPU holds the data of so many blocks")
        };
        let ends: Vec<u32> = counts.into_iter().map(end).collect();
        let is_plain = ends.iter().copied().eq(1..=ends.len() as u32);
        Ok(Self { gpu: gpu.clone(), ends: gpu.upload(if is_plain { &[] } else { &ends })?, blocks })
    }

    /// Enqueues a kernel, which is expected to take so many `seconds` in all.
    ///
    /// # Safety
    /// The kernel takes a `Batch` and then one parameter of eight bytes for each of `arguments`. With these it reads and
    /// writes only buffers that are alive now, and no two of its blocks write to the same place.
    pub unsafe fn launch(&self, kernel: Kernel, seconds: f64, arguments: &[u64]) -> Result<(), DeviceError> {
        // SAFETY: the caller vouches for the one copy.
        unsafe { self.launch_copies(1, kernel, seconds, arguments) }
    }

    /// The same with so many copies of each block, which `blockIdx.y` tells apart.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), with the blocks of all copies.
    pub unsafe fn launch_copies(
        &self,
        copies: u32,
        kernel: Kernel,
        seconds: f64,
        arguments: &[u64],
    ) -> Result<(), DeviceError> {
        if self.blocks == 0 || copies == 0 {
            return Ok(());
        }
        let products = self.gpu.float64()?.products;
        let function = self.gpu.module(&batched_source(kernel.source, products))?.load_function(kernel.name)?;
        let shared_mem_bytes = if kernel.has_tiles { products.shared_bytes() as u32 } else { 0 };
        if shared_mem_bytes > 0 {
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_mem_bytes as i32)?;
        }
        self.gpu.watchdog().split(0..self.blocks, seconds / self.blocks as f64, 1, |blocks| {
            let header =
                Header { ends: self.ends.address(0), tasks: self.ends.len() as u32, first: blocks.start as u32 };
            let mut launch = self.gpu.stream().launch_builder(&function);
            launch.arg(&header);
            arguments.iter().for_each(|argument| _ = launch.arg(argument));
            let grid_dim = (blocks.len() as u32, copies, 1);
            // SAFETY: the header describes a live buffer, and the caller vouches for the rest.
            unsafe { launch.launch(LaunchConfig { grid_dim, block_dim: (THREADS, 1, 1), shared_mem_bytes }) }?;
            Ok(())
        })
    }
}

/// Mirrors `Batch` in batch.cuh.
#[repr(C)]
struct Header {
    ends: u64,
    tasks: u32,
    first: u32,
}

// SAFETY: plain numbers in C's layout.
unsafe impl cudarc::driver::DeviceRepr for Header {}
