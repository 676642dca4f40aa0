//! The launches that take one plan's tiles through the network and back.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaModule, CudaStream, DeviceRepr, PushKernelArg};
use pinnion_device::{Buffer, DeviceError, Gpu};

use super::plan::Plan;
use super::shape::Shape;
use crate::EngineError;
use crate::cuda::kernel::{self, kernel};

/// The bytes that jets may take between the launches of a layered network.
const ASIDE_BYTES: usize = 1 << 30;

/// The kernels' `Pass`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Pass {
    pub clock: CUdeviceptr,
    pub records: CUdeviceptr,
    pub bounds: CUdeviceptr,
    pub numbers: CUdeviceptr,
    pub thin: CUdeviceptr,
    pub weights: CUdeviceptr,
    pub thin_gradients: CUdeviceptr,
    pub square_gradients: CUdeviceptr,
    pub aside: CUdeviceptr,
    pub skipped: u32,
    pub limit: u32,
}

// SAFETY: it is plain data, laid out as the kernels declare it.
unsafe impl DeviceRepr for Pass {}

struct Launch {
    kernel: CudaFunction,
    blocks: usize,
}

pub(super) struct LaunchSequence {
    gpu: Gpu,
    launches: Vec<Launch>,
    threads: usize,
    shared_bytes: usize,
    /// The most tiles that one round of launches can take.
    pub round: usize,
    /// An estimate of the GPU's time for one tile.
    pub tile_seconds: f64,
    /// How many copies it adds to: of the thin gradient, and of the rest.
    pub copies: [usize; 2],
    numbers: Buffer<f32>,
    aside: Buffer<u8>,
}

impl LaunchSequence {
    /// For losses of up to so many `tiles`. Its memory and its copies of the gradient keep within `room` if they can.
    pub fn new(
        gpu: &Gpu,
        module: &Arc<CudaModule>,
        (shape, plan): (&Shape, &Plan),
        tiles: usize,
        room: usize,
    ) -> Result<Self, EngineError> {
        let (tiling, slab_bytes) = (&plan.tiling, shape.slab_bytes(&plan.tiling));
        let launch = |name, blocks| kernel(module, name, tiling.shared_bytes).map(|kernel| Launch { kernel, blocks });
        let fitting = |wanted: usize, bytes: usize, room: usize| wanted.min(room / bytes.max(1)).max(1);
        let resident = tiling.blocks * gpu.device().multiprocessors;
        let tile_seconds =
            gpu.watchdog().arithmetic_seconds::<f32>(6 * (shape.thin() + shape.squares()) * tiling.columns());
        let tiles = tiles.min(gpu.watchdog().items_per_launch(tile_seconds).max(resident));
        let (launches, round, copies, aside);
        if shape.is_layered() {
            let squares = (shape.layers() - 1) * shape.slabs * shape.slabs;
            let tile_bytes = (2 * shape.layers() - 1) * shape.slabs * slab_bytes;
            // A round that is not the last leaves no block idle.
            let most = fitting(tiles, tile_bytes, ASIDE_BYTES.min(room / 2));
            round = if (resident..tiles).contains(&most) { most - most % resident } else { most };
            let blocks = fitting(resident.min(round), 4 * shape.thin(), room / 8);
            let splits = fitting(evenest_split(squares, resident).min(round), 4 * shape.squares(), room / 4);
            let weigh = (squares > 0).then(|| launch("weigh", splits * squares));
            launches = [launch("sweep", blocks)].into_iter().chain(weigh).collect::<Result<_, _>>()?;
            (copies, aside) = ([blocks, splits], round * tile_bytes);
        } else {
            let far_bytes = (shape.layers().saturating_sub(2) - tiling.near) * slab_bytes;
            let blocks = fitting(resident.min(tiles), 4 * (shape.thin() + shape.squares()) + far_bytes, room);
            launches = vec![launch("whole", blocks)?];
            (round, copies, aside) = (tiles, [blocks; 2], blocks * far_bytes);
        }
        Ok(Self {
            gpu: gpu.clone(),
            tile_seconds,
            launches,
            threads: shape.threads(),
            shared_bytes: tiling.shared_bytes,
            round,
            copies,
            numbers: gpu.upload(&plan.numbers)?,
            aside: gpu.zeros(aside)?,
        })
    }

    /// Enqueues one round, for the tiles that `pass` names.
    ///
    /// # Safety
    /// `pass` has the clock, the parameters and as many copies of the gradient as this needs, for this shape. Its
    /// records are this plan's, and its `limit` is at most `round`.
    pub unsafe fn enqueue(&self, stream: &CudaStream, pass: Pass) -> Result<(), DeviceError> {
        let pass = Pass { numbers: self.numbers.address(0), aside: self.aside.address(0), ..pass };
        self.gpu.watchdog().pace(f64::from(pass.limit) * self.tile_seconds)?;
        for Launch { kernel, blocks } in &self.launches {
            let shape = kernel::shape(*blocks, self.threads, self.shared_bytes);
            // SAFETY: its own buffers were sized for these blocks and a round, and the caller vouches for the rest.
            unsafe { stream.launch_builder(kernel).arg(&pass).launch(shape) }?;
        }
        Ok(())
    }
}

/// Into how many parts to split each of so many `squares`, so that waves of `resident` blocks end soonest.
fn evenest_split(squares: usize, resident: usize) -> usize {
    let splits = 1..=(2 * resident / squares.max(1)).max(1);
    let time = |&splits: &usize| (splits * squares).div_ceil(resident) as f64 / splits as f64;
    splits.min_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(1)
}
