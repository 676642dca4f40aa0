//! Each method of [`Backend`] as one upload, a few launches and one download.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaModule, DeviceRepr};
use pinnion_device::{Float, Gpu};

use super::folding::Folding;
use super::fused;
use super::kernel::{self, SUM_THREADS, kernel, launch, narrow, precision_of, shape, stride, widen};
use super::normal::{self, DeviceEquations, ROW_MULTIPLE};
use super::points::{MOST_PARTS, Mark, Plan, Points, shared_limit};
use super::source::{KernelSet, PASS_THREADS};
use super::workspace::Workspace;
use crate::normal::{Spare, in_parameters};
use crate::{
    Backend, Batch, Capacity, EngineError, Form, Linearisation, Linearised, Loaded, Precision, Program, Stepper,
    Stepping,
};

/// The bytes that a chunk of the Jacobian may take, and so may the blocks' gradients, and their spilled scratch space.
const WORKSPACE_BYTES: usize = 1 << 29;
/// Chunks of fewer rows would spend their time reading and writing the matrix.
const EFFICIENT_CHUNK: usize = 2048;

/// The capacity of every CUDA backend, which is known before its kernels are.
pub const CAPACITY: Capacity = Capacity { whole: 16_000, directions: 6000, dual: false };

/// The kernels' `Mode`.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Residuals,
    Jacobian,
    Pullback,
    Pushforward,
}

/// The kernels' `Pass`.
#[repr(C)]
struct Pass {
    tables: CUdeviceptr,
    numbers: CUdeviceptr,
    columns: CUdeviceptr,
    parameters: CUdeviceptr,
    factors: CUdeviceptr,
    residuals: CUdeviceptr,
    squares: CUdeviceptr,
    gradients: CUdeviceptr,
    spill: CUdeviceptr,
    spill_per_block: i64,
    mode: i32,
    batches: i32,
    batch_count: i32,
    first_unit: i32,
    end_unit: i32,
    first_slot: i32,
    size: i32,
    first_scalar: i32,
    stride: i32,
}

// SAFETY: it is plain data, laid out as the kernels declare it.
unsafe impl DeviceRepr for Pass {}

pub(super) struct CudaBackend<T> {
    gpu: Gpu,
    modules: Vec<(KernelSet, CudaFunction)>,
    sum_gradients: CudaFunction,
    join_parts: CudaFunction,
    /// The kernels that are the same for every program.
    shared: Arc<CudaModule>,
    folding: Folding<T>,
    spare: Spare<DeviceEquations<T>>,
    /// The parameters, and then a tangent, or each row's weight or cotangent.
    inputs: Workspace<T>,
    outputs: Workspace<T>,
    /// A chunk of the Jacobian, or the gradient of each block of a pullback.
    gradients: Workspace<T>,
    spill: Workspace<T>,
}

impl<T: Float> CudaBackend<T> {
    pub(super) fn new(gpu: &Gpu) -> Result<Self, EngineError> {
        gpu.stream().context().bind_to_thread()?;
        let module = normal::module(gpu, precision_of::<T>())?;
        Ok(Self {
            gpu: gpu.clone(),
            modules: Vec::new(),
            sum_gradients: kernel(&module, "sum_gradients", 0)?,
            join_parts: kernel(&module, "join_parts", 0)?,
            folding: Folding::new(gpu, &module)?,
            spare: Spare::new(),
            inputs: Workspace::new(gpu)?,
            outputs: Workspace::new(gpu)?,
            gradients: Workspace::new(gpu)?,
            spill: Workspace::new(gpu)?,
            shared: module,
        })
    }

    /// The index of a module that can run `program`, which is loaded if none yet can.
    fn module_for(&mut self, program: &Program) -> Result<usize, EngineError> {
        let needed = KernelSet::of(program);
        if let Some(index) = self.modules.iter().position(|(kernel_set, _)| kernel_set.covers(&needed)) {
            return Ok(index);
        }
        self.gpu.stream().context().bind_to_thread()?;
        let module = self.gpu.module(&needed.source(precision_of::<T>()))?;
        self.modules.push((needed, kernel(&module, "run_pass", shared_limit(self.gpu.device()))?));
        Ok(self.modules.len() - 1)
    }

    /// Runs `work`, and again if memory ran short while an earlier call's large workspaces were still held.
    fn with_room<R>(&mut self, work: impl Fn(&mut Self) -> Result<R, EngineError>) -> Result<R, EngineError> {
        match work(self) {
            Err(EngineError::OutOfMemory { .. }) => {
                [&mut self.gradients, &mut self.spill, &mut self.outputs, &mut self.folding.rows]
                    .into_iter()
                    .try_for_each(Workspace::release)?;
                work(self)
            }
            result => result,
        }
    }

    /// Uploads a pass's inputs, makes room for its `outputs` and scratch space, and gives the most blocks to use.
    fn prepare(
        &mut self,
        points: &Points<T>,
        mode: Mode,
        parameters: &[f64],
        factors: &[f64],
        outputs: usize,
    ) -> Result<usize, EngineError> {
        assert_eq!(parameters.len(), points.scalars.end, "the parameters are those of the program");
        match mode {
            Mode::Residuals => {}
            Mode::Pushforward => assert_eq!(factors.len(), parameters.len(), "a tangent has an entry per parameter"),
            Mode::Jacobian | Mode::Pullback => assert_eq!(factors.len(), points.rows, "there is a factor for each row"),
        }
        self.inputs.set(&narrow(parameters).chain(narrow(factors)).collect::<Vec<T>>())?;
        self.outputs.fit(outputs)?;
        let plan = points.plan(mode);
        let per_multiprocessor = if mode == Mode::Pullback || plan.spill > 0 { 6 } else { 48 };
        let multiprocessors = self.gpu.device().multiprocessors;
        let per_launch = self.gpu.watchdog().items_per_launch(plan.unit_seconds).max(multiprocessors);
        let mut blocks = plan.end.unit.min(per_multiprocessor * multiprocessors).min(per_launch);
        let gradient = if mode == Mode::Pullback { stride(parameters.len()) } else { 0 };
        for (workspace, per_block) in [(&mut self.spill, plan.spill), (&mut self.gradients, gradient)] {
            let room = (WORKSPACE_BYTES / size_of::<T>()).min(workspace.limit() / 2);
            blocks = room.checked_div(per_block).map_or(blocks, |fitting| blocks.min(fitting.max(1)));
            workspace.fit(blocks * per_block)?;
        }
        Ok(blocks)
    }

    /// Runs the units of `range`.
    ///
    /// # Safety
    /// `prepare` allowed these `blocks` and made room for two outputs per slot, or as many as `mode` writes. For the
    /// Jacobian, `gradients` has room for every slot of `range`.
    unsafe fn run(
        &self,
        points: &Points<T>,
        mode: Mode,
        range: &Range<Mark>,
        blocks: usize,
    ) -> Result<(), EngineError> {
        let (plan, size) = (points.plan(mode), points.scalars.end);
        let pass = |units: &Range<usize>| Pass {
            tables: plan.tables.address(0),
            numbers: plan.numbers.address(0),
            columns: points.columns.address(0),
            parameters: self.inputs.address(0),
            factors: self.inputs.address(size),
            residuals: self.outputs.address(0),
            squares: self.outputs.address(plan.end.slot),
            gradients: if mode == Mode::Pushforward { self.inputs.address(size) } else { self.gradients.address(0) },
            spill: self.spill.address(0),
            spill_per_block: plan.spill as i64,
            mode: mode as i32,
            batches: plan.batches as i32,
            batch_count: plan.spans.len() as i32,
            first_unit: units.start as i32,
            end_unit: units.end as i32,
            first_slot: range.start.slot as i32,
            size: size as i32,
            first_scalar: points.scalars.start as i32,
            stride: stride(size) as i32,
        };
        self.gpu.watchdog().split(range.start.unit..range.end.unit, plan.unit_seconds, blocks.max(1), |units| {
            let shape = shape(blocks.min(units.len()), PASS_THREADS, plan.shared * size_of::<T>());
            let pass = pass(&units);
            // SAFETY: the tables were written for these columns and this kernel, and the caller vouches for the rest.
            Ok(unsafe { launch!(self.gpu, points.kernel, shape, pass) }?)
        })
    }

    /// The residuals, or the Jacobian times `tangent`.
    fn by_row(
        &mut self,
        points: &Points<T>,
        mode: Mode,
        parameters: &[f64],
        tangent: &[f64],
    ) -> Result<Vec<f64>, EngineError> {
        assert!(matches!(mode, Mode::Residuals | Mode::Pushforward));
        let plan = points.plan(mode);
        self.with_room(|backend| {
            let blocks = backend.prepare(points, mode, parameters, tangent, plan.end.slot)?;
            // SAFETY: these passes write one output per slot.
            unsafe { backend.run(points, mode, &(Mark::default()..plan.end), blocks) }?;
            Ok(plan.by_row(&backend.outputs.get(0..plan.end.slot)?))
        })
    }

    /// Forms the weighted rows of `chunk`, and adds their product to the normal equations.
    ///
    /// # Safety
    /// As for [`run`](Self::run), with room for the padding of the chunk too, and under a sketch for its folded rows.
    unsafe fn add_chunk(
        &mut self,
        form: &Form,
        equations: &mut DeviceEquations<T>,
        points: &Points<T>,
        chunk: &Range<Mark>,
        blocks: usize,
    ) -> Result<(), EngineError> {
        let (plan, size) = (&points.backward, points.scalars.end);
        let (stride, slots) = (stride(size), chunk.end.slot - chunk.start.slot);
        let padded = slots.next_multiple_of(ROW_MULTIPLE);
        self.gradients.clear(slots * stride..padded * stride)?;
        // SAFETY: passed on to the caller.
        unsafe { self.run(points, Mode::Jacobian, chunk, blocks) }?;
        for span in &plan.spans {
            let rows = span.start.row.max(chunk.start.row)..(span.start.row + span.rows).min(chunk.end.row);
            let Some(parts) = span.parts.filter(|_| !rows.is_empty()) else { continue };
            let first = span.after(rows.start - span.start.row);
            let jacobian = self.gradients.address((first.slot - chunk.start.slot) * stride);
            let (weights, squares) =
                (self.inputs.address(size + first.row), self.outputs.address(plan.end.slot + first.slot));
            let (shape, [parts, stride, size]) =
                (shape(rows.len(), SUM_THREADS, 0), [parts, stride, size].map(|n| n as i32));
            // SAFETY: these rows lie in the chunk.
            unsafe { launch!(self.gpu, self.join_parts, shape, jacobian, parts, stride, size, weights, squares) }?;
        }
        let jacobian = self.gradients.address(0);
        // SAFETY: all of the padded chunk has been written.
        unsafe {
            let rows = if form.sketch().is_some() { self.folding.fold(jacobian, padded)? } else { jacobian };
            equations.add(rows, padded, chunk.start.slot == 0)
        }
    }

    fn linearise_once(
        &mut self,
        form: &Form,
        points: &Points<T>,
        parameters: &[f64],
        weights: &[f64],
    ) -> Result<Linearised, EngineError> {
        let (plan, size) = (&points.backward, parameters.len());
        let (slots, stride) = (plan.end.slot, stride(size));
        let blocks = self.prepare(points, Mode::Jacobian, parameters, weights, 2 * (slots + size))?;
        let preferred = (WORKSPACE_BYTES / size_of::<T>() / stride).max(EFFICIENT_CHUNK).min(slots);
        let side = form.side(size);
        let equations = self.spare.take().map_or_else(|| DeviceEquations::new(&self.gpu, &self.shared), Ok)?;
        let mut equations = self.spare.lease(equations);
        equations.get().begin(side, preferred)?;
        form.sketch().map(|sketch| self.folding.begin(sketch)).transpose()?;
        let folded = form.sketch().map_or(0, |_| kernel::stride(side));
        let affordable = self.gradients.limit() / (stride + folded) / ROW_MULTIPLE * ROW_MULTIPLE;
        let capacity = preferred.next_multiple_of(ROW_MULTIPLE).min(affordable.max(MOST_PARTS));
        self.gradients.fit(capacity * stride)?;
        self.folding.rows.fit(capacity * folded)?;

        let mut chunk = Mark::default()..plan.mark_before(capacity);
        loop {
            // SAFETY: the chunk has at most `capacity` slots, and that is a multiple of the padding.
            unsafe { self.add_chunk(form, equations.get(), points, &chunk, blocks) }?;
            if chunk.end.slot == slots {
                break;
            }
            chunk = chunk.end..plan.mark_before(chunk.end.slot + capacity);
        }
        // SAFETY: the outputs have room for two entries per parameter after those of the slots.
        unsafe { equations.get().finish(self.outputs.address(2 * slots), self.outputs.address(2 * slots + side)) }?;
        let outputs = self.outputs.get(0..2 * (slots + side))?;
        let vectors = Linearisation {
            residuals: plan.by_row(&outputs),
            row_squares: plan.by_row(&outputs[slots..]),
            gradient: widen(&outputs[2 * slots..][..side]),
            diagonal: widen(&outputs[2 * slots + side..]),
        };
        Ok(in_parameters(form, vectors, equations))
    }
}

impl<T> Points<T> {
    fn plan(&self, mode: Mode) -> &Plan<T> {
        if mode == Mode::Residuals { &self.forward } else { &self.backward }
    }
}

impl<T: Float> Backend for CudaBackend<T> {
    fn load(&mut self, program: &Arc<Program>, mut batches: Vec<Batch>) -> Result<Loaded, EngineError> {
        batches.retain(|batch| batch.rows > 0);
        let module = self.module_for(program)?;
        self.with_room(|backend| {
            let (kernel_set, kernel) = &backend.modules[module];
            Points::<T>::new(&backend.gpu, program, &batches, kernel_set, kernel.clone()).map(Loaded::new)
        })
    }

    fn stepper(
        &mut self,
        program: &Arc<Program>,
        losses: &[Vec<Batch>],
        stepping: Stepping,
    ) -> Result<Option<Box<dyn Stepper>>, EngineError> {
        if precision_of::<T>() != Precision::F32 {
            return Ok(None);
        }
        self.with_room(|backend| fused::stepper(&backend.gpu, program, losses, stepping))
    }

    fn residuals(&mut self, points: &Loaded, parameters: &[f64]) -> Result<Vec<f64>, EngineError> {
        self.by_row(points.resident(), Mode::Residuals, parameters, &[])
    }

    fn pushforward(&mut self, points: &Loaded, parameters: &[f64], tangent: &[f64]) -> Result<Vec<f64>, EngineError> {
        self.by_row(points.resident(), Mode::Pushforward, parameters, tangent)
    }

    fn pullback(&mut self, points: &Loaded, parameters: &[f64], cotangent: &[f64]) -> Result<Vec<f64>, EngineError> {
        let (points, size): (&Points<T>, _) = (points.resident(), parameters.len());
        self.with_room(|backend| {
            let blocks = backend.prepare(points, Mode::Pullback, parameters, cotangent, size)?;
            let (gradients, total) = (backend.gradients.address(0), backend.outputs.address(0));
            let shape = shape(size.div_ceil(32), SUM_THREADS, 0);
            let [count, stride, length] = [blocks, stride(size), size].map(|n| n as i32);
            // SAFETY: this pass writes a gradient per block, and their sum has an entry per parameter.
            unsafe {
                backend.run(points, Mode::Pullback, &(Mark::default()..points.backward.end), blocks)?;
                launch!(backend.gpu, backend.sum_gradients, shape, gradients, count, stride, length, total)?;
            }
            Ok(widen(&backend.outputs.get(0..size)?))
        })
    }

    fn capacity(&self) -> Capacity {
        CAPACITY
    }

    fn linearise_as(
        &mut self,
        form: &Form,
        points: &Loaded,
        parameters: &[f64],
        weights: &[f64],
    ) -> Result<Linearised, EngineError> {
        self.with_room(|backend| backend.linearise_once(form, points.resident(), parameters, weights))
    }

    fn row_squares(&mut self, points: &Loaded, parameters: &[f64], rows: usize) -> Result<Vec<f64>, EngineError> {
        // The matrix is not wanted, so it is kept as small as can be.
        let form = CAPACITY.at_most(0).form(parameters, rows);
        Ok(self.linearise_as(&form, points, parameters, &vec![1.0; rows])?.0.row_squares)
    }
}
