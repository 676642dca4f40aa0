//! First-order steps in single precision or less, on tensor cores, with no round trip to the host.
//!
//! A network of up to 128 neurons to a layer takes one launch: a block carries a tile of points forward, through its
//! term and back, and adds to its own copy of the gradient. A wider one takes two launches, made of the same
//! parts. One more launch sums the copies in a fixed order and moves the parameters. Which step is next lives
//! on the GPU, so a graph of steps is replayed unchanged.

mod input_pipeline;
mod launch_sequence;
mod plan;
mod shape;
mod slots;
mod source;
mod state;

use std::sync::Arc;

use cudarc::driver::CudaModule;
use pinnion_device::{DeviceError, Gpu, Version};

use crate::{Batch, Descent, EngineError, LossGradient, Precision, Program, Step, Stepper, Stepping, Update};
use input_pipeline::{InputPipeline, Tiles};
use launch_sequence::LaunchSequence;
use plan::Plan;
use shape::{Hardware, Shape};
use slots::Slots;
use state::{MOST_STEPS, State};

struct CudaStepper {
    gpu: Gpu,
    losses: usize,
    /// It holds a graph of launches on the state, and so is dropped first.
    pipeline: InputPipeline,
    state: State,
    /// The scale at which the last slope was found.
    slope_scale: Option<f32>,
}

/// Absent if the program does not suit these kernels, or has no points.
///
/// This is [`Backend::stepper`](crate::Backend::stepper) in single precision, which needs none of a backend's kernels.
pub fn stepper(
    gpu: &Gpu,
    program: &Program,
    losses: &[Vec<Batch>],
    stepping: Stepping,
) -> Result<Option<Box<dyn Stepper>>, EngineError> {
    let Some((shape, plans)) = plan(program, losses, stepping.products, &gpu.device().into()) else { return Ok(None) };
    let update_source = source::update(shape.products);
    let sources = plans.iter().map(|plan| &plan.source).chain([&update_source]);
    let (modules, (slots, tiles)) = load_while(gpu, sources, || {
        (Slots::new(&program.layout, &shape), plans.iter().map(|plan| Tiles::new(plan, losses)).collect::<Vec<_>>())
    })?;
    gpu.stream().context().bind_to_thread()?;
    let mut state = State::new(gpu, &modules[plans.len()], &shape, slots)?;

    let point_bytes = tiles.iter().map(Tiles::bytes).sum::<usize>().min(stepping.point_bytes);
    let room = gpu.available().saturating_sub(point_bytes) / (plans.len() + 1);
    let mut groups = Vec::new();
    for ((plan, module), tiles) in plans.iter().zip(&modules).zip(tiles) {
        log::debug!("fused kernels for {shape:?} and {:?}", plan.tiling);
        groups.push((LaunchSequence::new(gpu, module, (&shape, plan), tiles.most(), room)?, tiles));
    }
    let copies = [0, 1].map(|kind| groups.iter().map(|(sequence, _)| sequence.copies[kind]).max().unwrap_or(1));
    state.add_gradients(gpu, &shape, copies)?;
    let pipeline = InputPipeline::new(gpu, groups, stepping)?;
    Ok(Some(Box::new(CudaStepper { gpu: gpu.clone(), losses: losses.len(), pipeline, state, slope_scale: None })))
}

fn plan(
    program: &Program,
    losses: &[Vec<Batch>],
    products: Precision,
    hardware: &Hardware,
) -> Option<(Shape, Vec<Plan>)> {
    let shape = Shape::of(&program.layout, products, hardware)?;
    let plans = Plan::all(program, losses, &shape, hardware)?;
    let is_pointwise = losses.iter().flatten().all(|batch| batch.points_per_row == 1);
    (is_pointwise && !plans.is_empty()).then_some((shape, plans))
}

/// Loads each source on a thread of its own, since any may have to be compiled, and meanwhile does `work`.
fn load_while<'a, R>(
    gpu: &Gpu,
    sources: impl Iterator<Item = &'a String>,
    work: impl FnOnce() -> R,
) -> Result<(Vec<Arc<CudaModule>>, R), DeviceError> {
    std::thread::scope(|scope| {
        let loading: Vec<_> = sources.map(|source| scope.spawn(|| gpu.module(source))).collect();
        let done = work();
        let modules =
            loading.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok((modules.collect::<Result<_, _>>()?, done))
    })
}

/// Compiles the fused kernels of `losses` with NVRTC and no GPU, as for one of this capability and bytes of shared
/// memory. Gives whether there are any.
pub fn check_stepper_compiles(
    program: &Program,
    losses: &[Vec<Batch>],
    products: Precision,
    (capability, shared_memory): (Version, usize),
) -> Result<bool, EngineError> {
    // With one multiprocessor, tiles are as large as they get.
    let hardware = Hardware { capability, multiprocessors: 1, shared_memory };
    let Some((_, plans)) = plan(program, losses, products, &hardware) else { return Ok(false) };
    for source in plans.into_iter().map(|plan| plan.source).chain([source::update(products)]) {
        pinnion_device::compile(&source, &capability.architecture())?;
    }
    Ok(true)
}

impl Stepper for CudaStepper {
    fn evaluate(&mut self, loss: usize, parameters: &[f64]) -> Result<LossGradient, EngineError> {
        // With no momentum, the velocity is the gradient.
        let at_rest = Descent::new(Update::Sgd { momentum: 0.0 }, parameters.len());
        let mut descent = Descent { loss_scale: self.slope_scale, ..at_rest };
        let losses = self.descend(&mut descent, &mut parameters.to_vec(), &[Step { loss, rate: 0.0 }])?;
        self.slope_scale = descent.loss_scale;
        Ok(match losses[..] {
            [loss] => LossGradient { loss, gradient: descent.mean },
            _ => LossGradient { loss: f64::NAN, gradient: vec![f64::NAN; parameters.len()] },
        })
    }

    fn descend(
        &mut self,
        descent: &mut Descent,
        parameters: &mut [f64],
        steps: &[Step],
    ) -> Result<Vec<f64>, EngineError> {
        assert!(steps.iter().all(|step| step.loss < self.losses), "each step follows one of the losses");
        self.gpu.stream().context().bind_to_thread()?;
        let mut losses = Vec::with_capacity(steps.len());
        for steps in steps.chunks(MOST_STEPS) {
            let clock = self.state.begin(self.gpu.stream(), descent, parameters, steps)?;
            // SAFETY: the state was made for these launch sequences, and each step's loss is one of theirs.
            let clock = unsafe { self.pipeline.run(&self.gpu, &self.state, clock) }?;
            losses.extend(self.state.finish(clock, descent, parameters)?);
            if (clock.step as usize) < steps.len() {
                break;
            }
        }
        Ok(losses)
    }
}
