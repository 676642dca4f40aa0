//! The CUDA backend. It needs the driver and NVRTC, and no other library.
//!
//! Two modules of kernels do the work. One pushes tiles of points through networks and tapes, and is generated for the
//! shapes of a program's jets; all else about the program reaches it as tables. The other is the dense algebra of the
//! normal equations, and is the same for every program. First-order training has kernels of its own, in [`fused`].

#![expect(unsafe_code, reason = "kernels are launched here")]

mod backend;
mod exchange;
mod folding;
mod fused;
mod kernel;
mod normal;
mod operation;
mod points;
mod source;
mod term;
mod workspace;

use pinnion_device::{DeviceError, Gpu, Products};

use crate::{Backend, EngineError, Precision, Program};
pub use backend::CAPACITY as CUDA_CAPACITY;
use backend::CudaBackend;
pub use fused::{check_stepper_compiles, stepper as cuda_stepper};
pub use normal::module as cuda_shared_module;
use source::KernelSet;

/// A backend on `gpu`.
///
/// This loads the kernels that all programs share, and the first [`load`](Backend::load) of a program loads its own.
/// To overlap the two, call [`Gpu::module`] with its [`cuda_source`] on another thread meanwhile.
pub fn cuda_backend(gpu: &Gpu, precision: Precision) -> Result<Box<dyn Backend>, EngineError> {
    Ok(match precision {
        Precision::F64 => Box::new(CudaBackend::<f64>::new(gpu)?),
        _ => Box::new(CudaBackend::<f32>::new(gpu)?),
    })
}

/// The CUDA C++ that runs `program`.
///
/// It depends on which derivatives are carried and which uncommon functions are used, and on nothing else: not on any
/// number, on the sizes of networks, or on how the residuals are put together.
pub fn cuda_source(program: &Program, precision: Precision) -> String {
    KernelSet::of(program).source(precision)
}

/// Compiles every kernel that `program` needs for an `architecture` such as `sm_75`, with NVRTC and no GPU.
pub fn check_cuda_compiles(program: &Program, precision: Precision, architecture: &str) -> Result<(), EngineError> {
    let ways = if precision == Precision::F64 { Products::of(architecture) } else { &[Products::Native] };
    for source in ways.iter().map(|&way| normal::source(precision, way)).chain([cuda_source(program, precision)]) {
        pinnion_device::compile(&source, architecture)?;
    }
    Ok(())
}

impl From<DeviceError> for EngineError {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory { needed, available } => Self::OutOfMemory { device: "GPU", needed, available },
            other => Self::Device(other),
        }
    }
}

impl From<cudarc::driver::DriverError> for EngineError {
    fn from(error: cudarc::driver::DriverError) -> Self {
        DeviceError::from(error).into()
    }
}
