//! What the two solver kernels share on the host: the pattern, the workspace and the launch.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, DeviceRepr, LaunchConfig, PushKernelArg};
use pinnion_device::{Buffer, Gpu};

use super::{DeviceArray, OnDevice};
use crate::csr::MAX_COUNT;
use crate::pattern::Pattern;
use crate::system::MAX_CORRECTIONS;
use crate::{Error, Options, Result};

/// Room for the kernels' own static shared memory, in bytes.
const STATIC_SHARED: usize = 3072;

/// Mirrors `Job` in common.cuh.
#[repr(C)]
struct Job {
    offsets: u64,
    columns: u64,
    values: u64,
    b: u64,
    x: u64,
    outcomes: u64,
    scratch: u64,
    workspace: u64,
    tolerance: f64,
    size: u32,
    entries: u32,
    count: u32,
    max_corrections: u32,
}

// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for Job {}

/// The first `count` systems of some arrays.
pub(super) struct Arrays<'a> {
    pub values: &'a DeviceArray,
    pub b: &'a DeviceArray,
    pub x: &'a mut DeviceArray,
    pub count: usize,
}

pub(super) struct Outcome {
    /// Nothing if the kernel does not vouch for the answer.
    pub backward_error: Option<f64>,
    pub iterations: usize,
}

/// A solver for systems that are on the device.
pub(super) trait Kernel: Send + Sync {
    fn solve(&mut self, arrays: Arrays<'_>) -> Result<Vec<Outcome>>;
}

/// Which threads solve one system, and where their working numbers lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Team {
    BlockInShared,
    BlockInGlobal,
    Grid,
}

pub(super) struct Shape {
    pub team: Team,
    /// In a block.
    pub threads: usize,
    /// Numbers for each team.
    pub workspace: usize,
}

/// How many numbers a block's shared memory holds.
pub(super) fn shared_capacity(gpu: &Gpu) -> usize {
    (gpu.device().shared_memory - STATIC_SHARED) / size_of::<f64>()
}

/// Compiles a kernel file, after the common header and the constants that it shares with the host.
pub(super) fn function(gpu: &Gpu, constants: &[(&str, usize)], source: &str, name: &str) -> Result<CudaFunction> {
    let constants: String =
        constants.iter().map(|(name, value)| format!("constexpr int {name} = {value};\n")).collect();
    let module = gpu.module(&[&constants, include_str!("kernels/common.cuh"), source].concat()).on_device()?;
    let function = module.load_function(name).on_device()?;
    let bytes = shared_capacity(gpu) * size_of::<f64>();
    function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as i32).on_device()?;
    Ok(function)
}

pub(super) struct Launcher {
    pub gpu: Gpu,
    pub size: usize,
    pub entries: usize,
    pub max_corrections: usize,
    tolerance: f64,
    offsets: Buffer<u32>,
    columns: Buffer<u32>,
}

impl Launcher {
    pub fn new(gpu: &Gpu, pattern: &Pattern, options: &Options) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            size: pattern.size(),
            entries: pattern.entries(),
            max_corrections: MAX_CORRECTIONS,
            tolerance: options.tolerance,
            offsets: gpu.upload(&pattern.offsets).on_device()?,
            columns: gpu.upload(&pattern.columns).on_device()?,
        })
    }

    /// Solves the systems and waits for their outcomes.
    ///
    /// # Safety
    /// `function` takes a `Job` and `arguments`, which describe live buffers for this pattern, and it needs no more
    /// than `shape` gives.
    pub unsafe fn launch(
        &self,
        function: &CudaFunction,
        shape: &Shape,
        arguments: &impl DeviceRepr,
        arrays: Arrays<'_>,
    ) -> Result<Vec<Outcome>> {
        let Arrays { values, b, x, count } = arrays;
        assert!(values.len() >= count * self.entries && b.len().min(x.len()) >= count * self.size);
        if count > MAX_COUNT {
            return Err(Error::TooLarge { what: "the number of systems", limit: MAX_COUNT });
        }
        // An even length keeps every team's pairs of numbers aligned.
        let (gpu, workspace) = (&self.gpu, shape.workspace.next_multiple_of(2));
        let (bytes, multiprocessors) = (workspace * size_of::<f64>(), gpu.device().multiprocessors);
        let (blocks, teams_in_scratch, shared_bytes) = match shape.team {
            Team::BlockInShared => (count, 0, bytes),
            Team::BlockInGlobal => {
                let blocks = count.min(2 * multiprocessors).min(gpu.available() / 2 / bytes).max(1);
                (blocks, blocks, 0)
            }
            Team::Grid => (multiprocessors.min(shape.threads), 1, 0),
        };
        let scratch = gpu.zeros::<f64>(teams_in_scratch * workspace).on_device()?;
        let outcomes = gpu.zeros::<f64>(2 * count).on_device()?;
        let job = Job {
            offsets: self.offsets.address(0),
            columns: self.columns.address(0),
            values: values.address(),
            b: b.address(),
            x: x.address(),
            outcomes: outcomes.address(0),
            scratch: scratch.address(0),
            workspace: workspace as u64,
            tolerance: self.tolerance,
            size: self.size as u32,
            entries: self.entries as u32,
            count: count as u32,
            max_corrections: self.max_corrections as u32,
        };
        let config = LaunchConfig {
            grid_dim: (blocks as u32, 1, 1),
            block_dim: (shape.threads as u32, 1, 1),
            shared_mem_bytes: shared_bytes as u32,
        };
        let mut launch = gpu.stream().launch_builder(function);
        launch.arg(&job).arg(arguments);
        // SAFETY: the job's arrays are long enough, as asserted, and outlive the wait below. The caller vouches for
        // the rest.
        unsafe { if shape.team == Team::Grid { launch.launch_cooperative(config) } else { launch.launch(config) } }
            .on_device()?;

        let outcomes = outcomes.read(2 * count).on_device()?;
        let decode = |pair: &[f64]| Outcome {
            backward_error: (pair[0] >= 0.0).then_some(pair[0]),
            iterations: pair[1] as usize,
        };
        Ok(outcomes.chunks_exact(2).map(decode).collect())
    }
}
