//! A batch's quick pass on a GPU.

use std::sync::Arc;

use pinnion_device::Gpu;

use super::fixed::FixedKernel;
use super::krylov::KrylovKernel;
use super::launch::{Arrays, Kernel};
use super::{DeviceArray, if_wanted};
use crate::engine::Recipe;
use crate::group::Systems;
use crate::pattern::Pattern;
use crate::{Device, Method, Options, Report, Result};

/// Systems on the host travel in parts of at most about this many bytes, so that a batch may exceed the GPU's memory.
const PART_BYTES: usize = 1 << 28;

pub(crate) struct BatchOnDevice {
    gpu: Gpu,
    pattern: Arc<Pattern>,
    method: Method,
    kernel: Box<dyn Kernel>,
}

impl BatchOnDevice {
    /// `bytes` must travel for work that would take the CPU `cpu_nanoseconds`.
    pub fn if_wanted(
        pattern: &Arc<Pattern>,
        recipe: &Recipe,
        options: &Options,
        cpu_nanoseconds: f64,
        bytes: usize,
    ) -> Result<Option<Self>> {
        if_wanted(options.device, cpu_nanoseconds, bytes, |gpu| {
            let kernel: Box<dyn Kernel> = match recipe {
                Recipe::Fixed { plan, weights, alarm } => {
                    Box::new(FixedKernel::new(&gpu, pattern, plan, weights, *alarm, options)?)
                }
                &Recipe::Krylov { method, max_iterations } => {
                    Box::new(KrylovKernel::new(&gpu, pattern, method, max_iterations, options)?)
                }
            };
            Ok(Self { gpu, pattern: pattern.clone(), method: recipe.method(), kernel })
        })
    }

    pub fn device(&self) -> Device {
        Device::Cuda(self.gpu.device().ordinal)
    }

    /// Solves as many systems as there are `reports`.
    pub fn solve(
        &mut self,
        values: &DeviceArray,
        b: &DeviceArray,
        x: &mut DeviceArray,
        reports: &mut [Option<Report>],
    ) -> Result<()> {
        let (method, device) = (self.method, self.device());
        let outcomes = self.kernel.solve(Arrays { values, b, x, count: reports.len() })?;
        for (report, outcome) in reports.iter_mut().zip(outcomes) {
            let iterations = outcome.iterations;
            *report =
                outcome.backward_error.map(|backward_error| Report { method, device, backward_error, iterations });
        }
        Ok(())
    }

    pub fn solve_from_host(&mut self, all: Systems<'_>) -> Result<()> {
        let pattern = self.pattern.clone();
        let (size, entries) = (pattern.size(), pattern.entries());
        let fitting = PART_BYTES.min(self.gpu.available() / 2) / ((entries + 2 * size) * size_of::<f64>());
        let part = fitting.min(all.reports.len()).max(1);
        let array = |len: usize| DeviceArray::on(&self.gpu, part * len);
        let (mut values, mut b, mut x) = (array(entries)?, array(size)?, array(size)?);
        let mut expanded = Vec::new();
        let inputs = all.values.chunks(part * pattern.given_len()).zip(all.b.chunks(part * size));
        let outputs = all.x.chunks_mut(part * size).zip(all.reports.chunks_mut(part));
        for ((given, host_b), (host_x, reports)) in inputs.zip(outputs) {
            values.write(0, pattern.real_form(given, &mut expanded))?;
            b.write(0, host_b)?;
            self.solve(&values, &b, &mut x, reports)?;
            x.read(0, host_x)?;
        }
        Ok(())
    }
}
