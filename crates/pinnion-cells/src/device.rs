//! Where matrices are assembled, kept and factored: from the size of the work to the CPU or a GPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use pinnion_device::{DeviceError, Gpu, batched_source};
use pinnion_sparse::block;

use crate::failure::Result;

/// The operations for each of the CPU's threads from which a matrix is worth a GPU: about a third of a second. Starting
/// a GPU takes a second, and the matrices that follow are larger.
const WORTH_A_GPU: f64 = 3e9;

/// The kernels of assembly.
pub(crate) const SOURCE: &str = include_str!("discrete/cuda.cuh");

type Opened<T> = std::result::Result<T, DeviceError>;
type Opener = Box<dyn FnOnce() -> Opened<Option<Gpu>> + Send>;

/// The hardware of a [`Solver`](crate::Solver). Clones share one GPU, which is opened when it is first needed.
#[derive(Clone, Debug)]
pub struct Device {
    memory: usize,
    accelerator: Option<Arc<Accelerator>>,
    /// Whether the GPU takes small matrices too.
    is_demanded: bool,
}

#[derive(Debug)]
struct Accelerator {
    gpu: LazyLock<Opened<Option<Gpu>>, Opener>,
    is_used: AtomicBool,
}

impl Device {
    /// The CPU, with so many bytes for a Jacobian and its factors.
    pub fn cpu(memory: usize) -> Self {
        Self { memory, accelerator: None, is_demanded: false }
    }

    /// The same with all matrices on a GPU, within its budget.
    pub fn cuda(memory: usize, open: impl FnOnce() -> Opened<Gpu> + Send + 'static) -> Self {
        Self::with_gpu(memory, true, Box::new(|| open().and_then(with_kernels).map(Some)))
    }

    /// The same with a GPU for the matrices that it does faster, if `open` gives one and they fit in it.
    pub fn auto(memory: usize, open: impl FnOnce() -> Option<Gpu> + Send + 'static) -> Self {
        let pass_over = |error: &DeviceError| log::warn!("using the CPU, since {error}\nhelp: {}", error.remedy());
        let open = move || Ok(open().and_then(|gpu| with_kernels(gpu).inspect_err(pass_over).ok()));
        Self::with_gpu(memory, false, Box::new(open))
    }

    fn with_gpu(memory: usize, is_demanded: bool, open: Opener) -> Self {
        let accelerator = Accelerator { gpu: LazyLock::new(open), is_used: AtomicBool::new(false) };
        Self { memory, accelerator: Some(Arc::new(accelerator)), is_demanded }
    }

    /// The same, with small matrices left to the CPU. It serves solves that are repeated many times for one answer.
    pub fn where_faster(&self) -> Self {
        Self { is_demanded: false, ..self.clone() }
    }

    /// The most bytes of the host's memory for a Jacobian and its factors.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The GPU, if it has had a matrix.
    pub fn used_gpu(&self) -> Option<&Gpu> {
        self.accelerator.as_ref().filter(|own| own.is_used.load(Relaxed))?.gpu.as_ref().ok()?.as_ref()
    }

    /// The GPU for a matrix that takes so many operations, or none for the CPU.
    pub(crate) fn gpu_for(&self, flops: f64, fits: impl FnOnce(&Gpu) -> bool) -> Result<Option<&Gpu>> {
        let is_large = flops > WORTH_A_GPU * rayon::current_num_threads() as f64;
        let Some(own) = self.accelerator.as_ref().filter(|_| self.is_demanded || is_large) else { return Ok(None) };
        let gpu = own.gpu.as_ref().map_err(Clone::clone)?.as_ref().filter(|gpu| self.is_demanded || fits(gpu));
        own.is_used.fetch_or(gpu.is_some(), Relaxed);
        Ok(gpu)
    }
}

/// Loads all modules at once, so that a missing compiler shows while there is still a choice.
fn with_kernels(gpu: Gpu) -> Opened<Gpu> {
    let products = gpu.float64()?.products;
    let load = |kernels| gpu.module(&batched_source(kernels, products));
    std::thread::scope(|scope| {
        let sources = block::cuda::SOURCES.into_iter().chain([SOURCE]);
        let threads: Vec<_> = sources.map(|kernels| scope.spawn(move || load(kernels))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("loading a module does not panic").map(drop))
    })?;
    Ok(gpu)
}
