//! One system on a GPU: a batch of one, or cuSOLVER. The host still measures and refines the answer.

use pinnion_device::Gpu;

use super::dense::DenseOnDevice;
use super::fixed::FixedKernel;
use super::krylov::KrylovKernel;
use super::launch::{Arrays, Kernel, Outcome};
use super::{DeviceArray, if_wanted};
use crate::choose::Choice;
use crate::engine::{Direct, Engine, Iteration, Iterative};
use crate::fixed::FixedLu;
use crate::pattern::Pattern;
use crate::system::{Correct, System};
use crate::{Device, Method, Options, Result};

/// The chosen method on a GPU, if that is where it should run.
pub(crate) fn engine(
    choice: Choice,
    pattern: &Pattern,
    options: &Options,
) -> Result<Option<(Box<dyn Engine>, Device)>> {
    let Choice { method, max_iterations, nanoseconds } = choice;
    let size = pattern.size();
    // Only these have enough work in one system to fill a GPU.
    let (nanoseconds, numbers) = match method {
        Method::Cg | Method::Bicgstab => (nanoseconds, 2 * pattern.entries()),
        Method::DenseLu => (nanoseconds, size.saturating_mul(size)),
        _ => (0.0, 0),
    };
    if_wanted(options.device, nanoseconds, numbers.saturating_mul(size_of::<f64>()), |gpu| {
        let engine = match method {
            Method::Cg | Method::Bicgstab => {
                let kernel = KrylovKernel::new(&gpu, pattern, method, max_iterations, options)?;
                Iterative::boxed(Single::new(&gpu, pattern, kernel)?, method, max_iterations, size)
            }
            Method::FixedLu => Box::new(Single::new(&gpu, pattern, None::<FixedKernel>)?),
            _ => Direct::boxed(DenseOnDevice::new(&gpu, size)?, size),
        };
        Ok((engine, Device::Cuda(gpu.device().ordinal)))
    })
}

struct Single<K> {
    kernel: K,
    values: DeviceArray,
    b: DeviceArray,
    x: DeviceArray,
}

impl<K: Kernel> Single<K> {
    fn new(gpu: &Gpu, pattern: &Pattern, kernel: K) -> Result<Self> {
        let array = |len| DeviceArray::on(gpu, len);
        Ok(Self { kernel, values: array(pattern.entries())?, b: array(pattern.size())?, x: array(pattern.size())? })
    }

    fn run(&mut self, b: &[f64]) -> Result<Option<Outcome>> {
        self.b.write(0, b)?;
        Ok(self.kernel.solve(Arrays { values: &self.values, b: &self.b, x: &mut self.x, count: 1 })?.pop())
    }
}

impl<K: Kernel> Correct<f64> for Single<K> {
    fn correct(&mut self, _: &System<f64>, residual: &mut [f64], x: &mut [f64]) -> Result<usize> {
        let outcome = self.run(residual)?;
        self.x.read(0, residual)?;
        x.iter_mut().zip(residual).for_each(|(x, correction)| *x += *correction);
        Ok(outcome.map_or(0, |outcome| outcome.iterations))
    }
}

impl Iteration for Single<KrylovKernel> {
    fn load(&mut self, a: &System<f64>) -> Result<()> {
        self.values.write(0, &a.values)
    }

    fn settle_for(&mut self, residual: f64) {
        self.kernel.settle_for(residual);
    }
}

/// Until pivots are chosen there is no kernel, and nothing is solved.
impl Kernel for Option<FixedKernel> {
    fn solve(&mut self, arrays: Arrays<'_>) -> Result<Vec<Outcome>> {
        self.as_mut().map_or(Ok(Vec::new()), |kernel| kernel.solve(arrays))
    }
}

impl Engine for Single<Option<FixedKernel>> {
    /// Pivots are always chosen on the CPU.
    fn prepare(&mut self, a: &mut System<f64>, options: &Options) -> Result<()> {
        self.kernel = None;
        let mut on_host = FixedLu::unplanned();
        on_host.prepare(a, options)?;
        let gpu = self.values.gpu();
        self.kernel = Some(FixedKernel::new(gpu, &a.pattern, &on_host.plan, &a.weights, on_host.alarm, options)?);
        self.values.write(0, &a.values)
    }

    /// With b = 0 the kernel's verdict is about the pivots alone.
    fn reuse(&mut self, a: &System<f64>) -> Result<bool> {
        self.values.write(0, &a.values)?;
        Ok(self.run(&vec![0.0; a.size()])?.is_some_and(|outcome| outcome.backward_error.is_some()))
    }
}
