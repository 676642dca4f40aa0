//! What stays on the GPU from step to step, and the update that ends each.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaModule, CudaStream, DeviceRepr, PushKernelArg, ValidAsZeroBits};
use pinnion_device::{Buffer, DeviceError, Gpu};

use super::launch_sequence::Pass;
use super::shape::Shape;
use super::slots::Slots;
use super::source::{COPIES_AT_ONCE, UPDATE_THREADS};
use crate::cuda::kernel::{self, kernel};
use crate::{Descent, EngineError, Precision, Step, Update};

/// The most steps that are planned at once.
pub(super) const MOST_STEPS: usize = 4096;

/// Too large for most losses, so that halving finds the largest scale that works.
const FIRST_LOSS_SCALE: f32 = (1u32 << 28) as f32;

/// How many threads of the update share a sum. With fewer, a block would have more slots than threads.
const SHARERS: RangeInclusive<usize> = 4..=64;
/// Threads for one kind of gradient on a multiprocessor. It runs one more block, so both kinds take a single wave.
const RESIDENT_THREADS: usize = 3 * UPDATE_THREADS;

/// The kernels' `Clock`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Clock {
    pub step: u32,
    pub end: u32,
    pub loss: u32,
    rate: f32,
    scale: f32,
    sound_scale: f32,
    taken: u32,
    spoiled: u32,
    momentum: f32,
}

/// The kernels' `Copies`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Copies {
    first: CUdeviceptr,
    start: u32,
    length: u32,
    count: u32,
    sharers: u32,
    blocks: u32,
}

/// The kernels' `Update`.
#[repr(C)]
struct Arguments {
    now: CUdeviceptr,
    next: CUdeviceptr,
    plan: CUdeviceptr,
    losses: CUdeviceptr,
    state: CUdeviceptr,
    places: CUdeviceptr,
    operands: CUdeviceptr,
    copies: [Copies; 2],
    slots: u32,
    loss_slot: u32,
}

// SAFETY: it is plain data, laid out as the kernels declare it.
unsafe impl DeviceRepr for Clock {}
// SAFETY: it holds only numbers.
unsafe impl ValidAsZeroBits for Clock {}
// SAFETY: it is plain data, laid out as the kernels declare it.
unsafe impl DeviceRepr for Arguments {}

pub(super) struct State {
    slots: Slots,
    is_scaled: bool,
    loss_slot: usize,
    update: CudaFunction,
    place_all: CudaFunction,
    /// Steps use the two in turn.
    clocks: Buffer<Clock>,
    plan: Buffer<u32>,
    losses: Buffer<f32>,
    vectors: Buffer<f32>,
    places: Buffer<u32>,
    operands: Buffer<u8>,
    /// Of the thin parameters, and of the rest.
    gradients: Vec<(Copies, Buffer<f32>)>,
}

impl State {
    /// With no copy of the gradient yet.
    pub fn new(gpu: &Gpu, module: &Arc<CudaModule>, shape: &Shape, slots: Slots) -> Result<Self, EngineError> {
        Ok(Self {
            is_scaled: shape.products == Precision::F16,
            loss_slot: shape.loss_slot(),
            update: kernel(module, "update", 0)?,
            place_all: kernel(module, "place_all", 0)?,
            clocks: gpu.zeros(2)?,
            plan: gpu.zeros(2 * MOST_STEPS)?,
            losses: gpu.zeros(MOST_STEPS)?,
            vectors: gpu.zeros(3 * slots.count())?,
            places: gpu.upload(&slots.places)?,
            operands: gpu.zeros(2 * shape.squares() * shape.operand_bytes())?,
            gradients: Vec::new(),
            slots,
        })
    }

    /// Makes so many copies of the thin gradient, and of the rest.
    pub fn add_gradients(&mut self, gpu: &Gpu, shape: &Shape, counts: [usize; 2]) -> Result<(), EngineError> {
        for ((start, length), count) in [(0, shape.thin()), (shape.thin(), shape.squares())].into_iter().zip(counts) {
            let buffer = gpu.zeros(count * length)?;
            let idle = RESIDENT_THREADS * gpu.device().multiprocessors / (length / 4).max(1);
            let useful = count.div_ceil(COPIES_AT_ONCE).next_power_of_two().min(1 << idle.max(1).ilog2());
            let sharers = useful.clamp(*SHARERS.start(), *SHARERS.end());
            let blocks = (length / 4 * sharers).div_ceil(UPDATE_THREADS);
            let [start, length, count, sharers, blocks] =
                [start / 4, length / 4, count, sharers, blocks].map(|n| n as u32);
            self.gradients.push((Copies { first: buffer.address(0), start, length, count, sharers, blocks }, buffer));
        }
        Ok(())
    }

    fn arguments(&self, turn: usize) -> Arguments {
        Arguments {
            now: self.clocks.address(turn % 2),
            next: self.clocks.address(1 - turn % 2),
            plan: self.plan.address(0),
            losses: self.losses.address(0),
            state: self.vectors.address(0),
            places: self.places.address(0),
            operands: self.operands.address(0),
            copies: [0, 1].map(|index| self.gradients[index].0),
            slots: self.slots.count() as u32,
            loss_slot: self.loss_slot as u32,
        }
    }

    /// What all passes have in common at this turn of the clocks.
    pub fn pass(&self, turn: usize) -> Pass {
        let Arguments { now, state, operands, copies: [thin, squares], .. } = self.arguments(turn);
        let (thin_gradients, square_gradients) = (thin.first, squares.first);
        Pass { clock: now, thin: state, weights: operands, thin_gradients, square_gradients, ..Pass::default() }
    }

    /// Makes ready for one or more `steps`, from the turn zero.
    pub fn begin(
        &mut self,
        stream: &CudaStream,
        descent: &Descent,
        parameters: &[f64],
        steps: &[Step],
    ) -> Result<Clock, EngineError> {
        let plan: Vec<u32> = steps.iter().flat_map(|step| [step.loss as u32, (step.rate as f32).to_bits()]).collect();
        let clock = Clock {
            end: steps.len() as u32,
            loss: plan[0],
            rate: steps[0].rate as f32,
            scale: if self.is_scaled { descent.loss_scale.unwrap_or(FIRST_LOSS_SCALE) } else { 1.0 },
            taken: descent.steps.min(u64::from(u32::MAX / 2)) as u32,
            momentum: match descent.update {
                Update::Adam => -1.0,
                Update::Sgd { momentum } => momentum as f32,
            },
            ..Clock::default()
        };
        self.plan.write(&plan)?;
        self.clocks.write(&[clock])?;
        self.vectors.write(&self.slots.scatter([parameters, &descent.mean, &descent.mean_square]))?;
        let shape = kernel::shape(self.slots.count().div_ceil(UPDATE_THREADS), UPDATE_THREADS, 0);
        // SAFETY: every place lies among the operands.
        unsafe { stream.launch_builder(&self.place_all).arg(&self.arguments(0)).launch(shape) }?;
        Ok(clock)
    }

    /// Enqueues the update that ends this turn.
    pub fn enqueue_update(&self, stream: &CudaStream, turn: usize) -> Result<(), DeviceError> {
        let arguments = self.arguments(turn);
        let shape =
            kernel::shape(arguments.copies.iter().map(|copies| copies.blocks as usize).sum(), UPDATE_THREADS, 0);
        // SAFETY: these blocks cover the copies, and a clock that is not idle points within the plan.
        unsafe { stream.launch_builder(&self.update).arg(&arguments).launch(shape) }?;
        Ok(())
    }

    /// Waits for the clock of this turn.
    pub fn clock(&self, turn: usize) -> Result<Clock, DeviceError> {
        Ok(self.clocks.read(2)?[turn % 2])
    }

    /// Fetches all that the steps up to `clock` have changed, and gives the loss before each.
    pub fn finish(&self, clock: Clock, descent: &mut Descent, parameters: &mut [f64]) -> Result<Vec<f64>, DeviceError> {
        let (vectors, losses) = (self.vectors.read(self.vectors.len())?, self.losses.read(clock.step as usize)?);
        if clock.step > 0 {
            self.slots.gather(&vectors, [parameters, &mut descent.mean, &mut descent.mean_square]);
            descent.steps += u64::from(clock.step);
            descent.loss_scale = self.is_scaled.then_some(clock.sound_scale);
        }
        Ok(kernel::widen(&losses))
    }
}
