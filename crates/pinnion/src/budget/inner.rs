//! The backend within a budget. A GPU's may still be compiling, which fused steps need not wait for.

use std::sync::Arc;
use std::thread::JoinHandle;

use pinnion_device::{DeviceError, Gpu};
use pinnion_engine::{
    Backend, Batch, CUDA_CAPACITY, Capacity, Precision, Program, Stepper, Stepping, cuda_backend, cuda_shared_module,
    cuda_source, cuda_stepper,
};

use super::Result;

pub(crate) enum Inner {
    Open(Box<dyn Backend>),
    Compiling(Compiling),
}

/// Dropping this waits for the threads, since a process must not end under the compiler.
pub(crate) struct Compiling {
    gpu: Gpu,
    precision: Precision,
    threads: Vec<JoinHandle<std::result::Result<(), DeviceError>>>,
}

impl Inner {
    /// Starts to load the kernels of a backend on `gpu`, and those of `program`.
    pub fn cuda(gpu: &Gpu, precision: Precision, program: Option<&Program>) -> Self {
        let (first, second) = (gpu.clone(), gpu.clone());
        let shared = std::thread::spawn(move || cuda_shared_module(&first, precision).map(drop));
        let own = program.map(|program| cuda_source(program, precision));
        let own = own.map(|source| std::thread::spawn(move || second.module(&source).map(drop)));
        let threads = own.into_iter().chain([shared]).collect();
        Self::Compiling(Compiling { gpu: gpu.clone(), precision, threads })
    }

    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Compiling(compiling) if !compiling.threads.iter().all(JoinHandle::is_finished))
    }

    pub fn capacity(&self) -> Capacity {
        match self {
            Self::Open(backend) => backend.capacity(),
            Self::Compiling(_) => CUDA_CAPACITY,
        }
    }

    /// The backend, once its kernels are there.
    pub fn open(&mut self) -> Result<&mut dyn Backend> {
        match self {
            Self::Open(backend) => Ok(&mut **backend),
            Self::Compiling(compiling) => {
                compiling.finish()?;
                *self = Self::Open(cuda_backend(&compiling.gpu, compiling.precision)?);
                self.open()
            }
        }
    }

    pub fn stepper(
        &mut self,
        program: &Arc<Program>,
        losses: &[Vec<Batch>],
        stepping: Stepping,
    ) -> Result<Option<Box<dyn Stepper>>> {
        match self {
            Self::Compiling(Compiling { gpu, precision: Precision::F32, .. }) => {
                cuda_stepper(gpu, program, losses, stepping)
            }
            _ => self.open()?.stepper(program, losses, stepping),
        }
    }
}

impl Compiling {
    fn finish(&mut self) -> std::result::Result<(), DeviceError> {
        let results: Vec<_> = self.threads.drain(..).filter_map(|thread| thread.join().ok()).collect();
        results.into_iter().collect()
    }
}

impl Drop for Compiling {
    fn drop(&mut self) {
        _ = self.finish();
    }
}
