//! Many systems with one pattern.
//!
//! One regular system gives a recipe, which a quick pass applies to all. That pass only ever vouches for an answer.
//! Whatever it cannot vouch for is solved, or refused, on its own.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use crate::choose::Usage;
use crate::cuda::{self, BatchOnDevice, DeviceArray};
use crate::driver::Driver;
use crate::engine::Recipe;
use crate::group::{Groups, Systems};
use crate::pattern::Pattern;
use crate::{Csr, Device, Error, Options, Report, Result, Scalar};

/// The most systems that are searched for one to take a recipe from.
const MAX_CANDIDATES: usize = 16;
/// The most systems that share one analysis when they are solved on their own.
const MAX_RUN: usize = 64;

/// Solves many systems that share a pattern: across threads and vector lanes, or on a GPU.
///
/// It runs on the current `rayon` pool. The answers do not depend on the number of threads.
///
/// ```
/// # use pinnion_sparse::{Batch, Csr, Options};
/// let pattern = Csr::from_triplets(2, 2, [(0, 0, 0.0), (1, 1, 0.0)])?;
/// let mut batch = Batch::new(&pattern, Options::default())?;
/// let values = [2.0, 4.0, /* singular: */ 0.0, 1.0];
/// let mut x = [0.0; 4];
/// let statuses = batch.solve(&values, &[1.0; 4], &mut x)?;
/// assert!(statuses[0].is_ok() && statuses[1].is_err());
/// assert_eq!(x, [0.5, 0.25, 0.0, 0.0]);
/// # Ok::<(), pinnion_sparse::Error>(())
/// ```
pub struct Batch<T = f64> {
    real: RealBatch,
    scalar: PhantomData<T>,
}

impl<T: Scalar> Batch<T> {
    /// Takes the pattern of `a`; its values are not used.
    pub fn new(a: &Csr<T>, options: Options) -> Result<Self> {
        options.check()?;
        let pattern = Arc::new(Pattern::of(a)?);
        Ok(Self { real: RealBatch { pattern, options, quick: None }, scalar: PhantomData })
    }

    /// Solves every system, and returns a status for each. The solution of a system that fails is zero.
    ///
    /// The systems lie one after another in all three arrays, with values in the order of [`Csr::values`]. The first
    /// call analyses the pattern; later calls reuse that.
    pub fn solve(&mut self, values: &[T], b: &[T], x: &mut [T]) -> Result<Vec<Result<Report>>> {
        self.real.solve(cast_slice(values), cast_slice(b), cast_slice_mut(x))
    }
}

impl Batch<f64> {
    /// [`solve`](Self::solve) for arrays that are on a GPU already, whatever device the options name.
    ///
    /// Only the statuses come back to the host, and the few systems that need analysing: the first regular one, and any
    /// that its pivots or its iteration do not suit.
    pub fn solve_on_device(
        &mut self,
        values: &DeviceArray,
        b: &DeviceArray,
        x: &mut DeviceArray,
    ) -> Result<Vec<Result<Report>>> {
        self.real.solve_on_device(values, b, x)
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}

struct RealBatch {
    pattern: Arc<Pattern>,
    options: Options,
    quick: Option<QuickPass>,
}

struct QuickPass {
    recipe: Recipe,
    /// For one system on one core.
    nanoseconds: f64,
    groups: Groups,
    on_device: Option<BatchOnDevice>,
}

impl RealBatch {
    /// The number of systems, from the lengths of the three arrays in `f64`.
    fn count(&self, values: usize, b: usize, x: usize) -> Result<usize> {
        let (parts, size) = (self.pattern.parts, self.pattern.size());
        let count = values.checked_div(self.pattern.given_len()).unwrap_or(b / size);
        let whole = if count == 0 && values > 0 { 1 } else { count };
        Error::check_length("the array of values", whole * self.pattern.given_len() / parts, values / parts)?;
        Error::check_length("the array of right-hand sides", count * size / parts, b / parts)?;
        Error::check_length("the array for the solutions", count * size / parts, x / parts)?;
        Ok(count)
    }

    /// Takes a recipe from the first regular matrix among `values`, unless there is one already.
    fn analyse(&mut self, values: &[f64]) {
        if self.quick.is_none() {
            let mut drivers = values.chunks(self.pattern.given_len().max(1)).take(MAX_CANDIDATES).filter_map(|given| {
                let mut driver = Driver::new(self.pattern.clone(), self.options.on_cpu(), Usage::Batch);
                driver.factor(given).ok().map(|()| driver)
            });
            self.quick = drivers.next().and_then(|driver| driver.recipe()).map(|(recipe, nanoseconds)| QuickPass {
                recipe,
                nanoseconds,
                groups: Groups::default(),
                on_device: None,
            });
        }
    }

    /// Drops a recipe that fails most systems, so that the next call finds a better one.
    fn review(&mut self, reports: &[Option<Report>]) {
        if 2 * reports.iter().flatten().count() < reports.len() {
            self.quick = None;
        }
    }

    fn solve(&mut self, values: &[f64], b: &[f64], x: &mut [f64]) -> Result<Vec<Result<Report>>> {
        let count = self.count(values.len(), b.len(), x.len())?;
        if count == 0 {
            return Ok(Vec::new());
        }
        if let Device::Cuda(ordinal) = self.options.device {
            cuda::open(ordinal)?;
        }
        self.analyse(values);
        let mut reports = vec![None; count];
        // The few systems that a GPU's quick pass leaves over are not worth another trip there.
        let mut options = self.options;
        if let Some(QuickPass { recipe, nanoseconds, groups, on_device }) = &mut self.quick {
            let cpu_nanoseconds = *nanoseconds * count as f64 / rayon::current_num_threads() as f64;
            if on_device.is_none() {
                let bytes = size_of_val(values) + 2 * size_of_val(b);
                *on_device = BatchOnDevice::if_wanted(&self.pattern, recipe, &options, cpu_nanoseconds, bytes)?;
            }
            let systems = Systems { values, b, x, reports: &mut reports };
            match on_device {
                Some(on_device) => on_device.solve_from_host(systems)?,
                None => groups.solve(&self.pattern, recipe, &options, systems),
            }
            options = options.on_cpu();
            self.review(&reports);
        }
        Ok(self.finish(options, Systems { values, b, x, reports: &mut reports }))
    }

    fn solve_on_device(
        &mut self,
        values: &DeviceArray,
        b: &DeviceArray,
        x: &mut DeviceArray,
    ) -> Result<Vec<Result<Report>>> {
        let count = self.count(values.len(), b.len(), x.len())?;
        let (entries, size) = (self.pattern.entries(), self.pattern.size());
        let mut options = self.options.device(x.device());
        if values.device() != x.device() || b.device() != x.device() {
            return Err(Error::BadOption("the three arrays must be on the same GPU".into()));
        }
        options.check()?;
        if self.quick.is_none() {
            self.analyse(&values.fetch(0..count.min(MAX_CANDIDATES) * entries)?);
        }
        let mut reports = vec![None; count];
        if let Some(QuickPass { recipe, on_device, .. }) = self.quick.as_mut().filter(|_| count > 0) {
            if on_device.as_ref().is_none_or(|on_device| on_device.device() != options.device) {
                *on_device = BatchOnDevice::if_wanted(&self.pattern, recipe, &options, 0.0, 0)?;
            }
            on_device.as_mut().map_or(Ok(()), |on_device| on_device.solve(values, b, x, &mut reports))?;
            options = options.on_cpu();
            self.review(&reports);
        }

        let mut statuses: Vec<_> = reports.iter().map(|report| report.ok_or(Error::Empty)).collect();
        let left: Vec<usize> = (0..count).filter(|&k| reports[k].is_none()).collect();
        for part in left.chunks(MAX_RUN * MAX_RUN) {
            let gather = |array: &DeviceArray, len: usize| -> Result<Vec<f64>> {
                let mut gathered = vec![0.0; part.len() * len];
                part.iter().zip(gathered.chunks_mut(len)).try_for_each(|(k, target)| array.read(k * len, target))?;
                Ok(gathered)
            };
            let (values, b) = (&gather(values, entries)?, &gather(b, size)?);
            let mut answers = vec![0.0; b.len()];
            let systems = Systems { values, b, x: &mut answers, reports: &mut vec![None; part.len()] };
            for ((&k, status), answer) in part.iter().zip(self.finish(options, systems)).zip(answers.chunks(size)) {
                x.write(k * size, answer)?;
                statuses[k] = status;
            }
        }
        Ok(statuses)
    }

    /// Solves on its own each system that has no report yet.
    fn finish(&self, options: Options, systems: Systems<'_>) -> Vec<Result<Report>> {
        let Systems { values, b, x, reports } = systems;
        if reports.iter().all(Option::is_some) {
            return reports.iter().flatten().copied().map(Ok).collect();
        }
        let (given_len, size) = (self.pattern.given_len(), self.pattern.size());
        // Threads would only queue for a GPU, each with its own copy of the factors.
        let (run, options) = match options.device {
            Device::Cuda(_) => (reports.len(), options),
            _ => (reports.len().div_ceil(MAX_RUN).min(MAX_RUN), options.on_cpu()),
        };
        let runs = x.par_chunks_mut(run * size).zip(reports.par_chunks(run)).enumerate();
        runs.flat_map_iter(|(index, (x, reports))| {
            let mut driver = None;
            x.chunks_mut(size).zip(reports).zip(index * run..).map(move |((x, report), k)| {
                if let Some(report) = *report {
                    return Ok(report);
                }
                let driver = driver.get_or_insert_with(|| Driver::new(self.pattern.clone(), options, Usage::Repeated));
                driver.factor(&values[k * given_len..][..given_len]).inspect_err(|_| x.fill(0.0))?;
                driver.solve(&b[k * size..][..size], x)
            })
        })
        .collect()
    }
}
