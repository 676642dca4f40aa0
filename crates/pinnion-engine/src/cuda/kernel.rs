//! Launching kernels, and what their sources and arguments have in common.

use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, CudaModule, LaunchConfig};
use pinnion_device::Float;

use crate::{EngineError, Precision};

/// The threads of a block in `kernels/sums.cuh`.
pub(super) const SUM_THREADS: usize = 1024;
/// The side of the largest tiles in which `JᵀJ` is formed.
pub(super) const GRAM_TILE: usize = 128;

/// The entries of a row of the Jacobian for `size` parameters: those, the residual, and zeros to a whole tile.
pub(super) fn stride(size: usize) -> usize {
    (size + 1).next_multiple_of(GRAM_TILE)
}

/// Runs `launch!(gpu, kernel, shape, arguments…)`, unless the shape has no blocks.
///
/// It is unsafe: the arguments must have the kernel's types, and address all the memory that it will touch.
macro_rules! launch {
    ($gpu:expr, $kernel:expr, $shape:expr $(, $argument:expr)* $(,)?) => {{
        use cudarc::driver::PushKernelArg;
        match $shape {
            shape if shape.grid_dim.0 == 0 => Ok(()),
            shape => $gpu.stream().launch_builder(&$kernel)$(.arg(&$argument))*.launch(shape).map(drop),
        }
    }};
}
pub(super) use launch;

pub(super) fn shape(blocks: usize, threads: usize, shared_bytes: usize) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (blocks as u32, 1, 1),
        block_dim: (threads as u32, 1, 1),
        shared_mem_bytes: shared_bytes as u32,
    }
}

/// The kernel of this name, allowed to ask for `shared_bytes`.
pub(super) fn kernel(module: &Arc<CudaModule>, name: &str, shared_bytes: usize) -> Result<CudaFunction, EngineError> {
    let function = module.load_function(name)?;
    function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes as i32)?;
    Ok(function)
}

/// How a source begins: with the type `real`, and the constants that it shares with the host.
pub(super) fn preamble<'a>(precision: Precision, constants: impl IntoIterator<Item = (&'a str, usize)>) -> String {
    let real = if precision == Precision::F64 { "double" } else { "float" };
    let constants: String =
        constants.into_iter().map(|(name, value)| format!("constexpr int {name} = {value};\n")).collect();
    format!("using real = {real};\n{constants}\n")
}

pub(super) fn precision_of<T: Float>() -> Precision {
    T::pick(Precision::F32, Precision::F64)
}

pub(super) fn narrow<T: Float>(values: &[f64]) -> impl Iterator<Item = T> {
    values.iter().map(|&value| T::nearest(value))
}

pub(super) fn widen<T: Float>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}
