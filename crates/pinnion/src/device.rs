//! Choosing and opening the device that does the arithmetic.

use std::str::FromStr;
use std::sync::Arc;
use std::thread::JoinHandle;

use pinnion_device::{DeviceError, Gpu};
use pinnion_engine::{Backend, InstructionSet, Precision, Program, ReferenceBackend, Stepping, cpu_backend};
use pinnion_solve::{Device, Settings, Task};

use crate::budget::{Budgeted, Inner, Meter};
use crate::verbosity::Verbosity;
use crate::{Error, ErrorKind, Options, Result};

/// What a core reaches in double precision, in operations a second. A GPU's own rate is measured.
const CORE_RATE: f64 = 3e10;

/// The name of the device that is not a GPU.
pub(crate) const CPU: &str = "cpu";

/// It shows that there is a compiler, and takes no time.
const EMPTY_KERNEL: &str = r#"extern "C" __global__ void nothing() {}"#;

/// Where to compute. It parses from `auto`, `cpu`, `cuda` and `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A GPU if one works and would be faster, and otherwise the CPU. The reason for the CPU is logged.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU of this number, or an error.
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        match (lower.as_str(), lower.strip_prefix("cuda:").and_then(|number| number.parse().ok())) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(number)) => Ok(Self::Cuda(number)),
            _ => Err(Error::input(format!("there is no device `{text}`: write auto, cpu, cuda or cuda:N"))),
        }
    }
}

impl DeviceChoice {
    /// What the `options` choose by themselves.
    pub(crate) fn of(options: &Options) -> Self {
        if options.enable_gpu { Self::Auto } else { Self::Cpu }
    }
}

/// The name in a verdict of the GPU of this number, or of the CPU.
pub(crate) fn name(ordinal: Option<usize>) -> String {
    ordinal.map_or(CPU.into(), |ordinal| format!("cuda:{ordinal}"))
}

/// Where cells compute. Their matrices may take half of the host's memory, and a GPU is opened when they ask for it.
pub(crate) fn for_cells(choice: DeviceChoice, options: &Options) -> Result<pinnion_cells::Device> {
    let memory = options.memory_bytes.unwrap_or(usize::MAX).min(pinnion_engine::available_host_memory() / 2);
    let (threads, options) = (rayon::current_num_threads(), options.clone());
    Ok(match choice {
        DeviceChoice::Cpu => pinnion_cells::Device::cpu(memory),
        DeviceChoice::Cuda(ordinal) => {
            allows_gpu(&options)?;
            pinnion_device::driver_version()?;
            pinnion_cells::Device::cuda(memory, move || open_gpu(ordinal, &options))
        }
        DeviceChoice::Auto => pinnion_cells::Device::auto(memory, move || {
            let gpu = allows_gpu(&options).and_then(|()| faster_gpu(Precision::F64, threads, &options, usize::MAX));
            gpu.inspect_err(|reason| _ = pass_over(reason)).ok()
        }),
    })
}

fn allows_gpu(options: &Options) -> Result<()> {
    match options.parallel_derivatives {
        true => Ok(()),
        false => Err(Error::input("`parallel_derivatives` is off, which rules out a GPU")),
    }
}

/// A GPU with the budget of the options.
fn open_gpu(ordinal: usize, options: &Options) -> std::result::Result<Gpu, DeviceError> {
    let gpu = Gpu::open(ordinal)?;
    let free = gpu.memory()?.free;
    gpu.set_budget(options.memory_bytes.unwrap_or((options.memory_fraction * free as f64) as usize).min(free));
    gpu.set_may_pin(options.pinned_memory);
    Ok(gpu)
}

/// Logs why `auto` takes the CPU, and returns the notice.
fn pass_over(reason: &Error) -> String {
    let notice = format!("using the CPU, since {}", reason.to_string().lines().next().unwrap_or_default());
    // A GPU that is there and wanted mostly lacks only a library, which its owner would wish to know.
    match reason.kind() == ErrorKind::Device && pinnion_device::devices().is_ok() {
        true => log::warn!("using the CPU, since {reason}"),
        false => log::info!("{notice}"),
    }
    notice
}

/// The arithmetic that is used where `wanted` is asked for.
pub(crate) fn precision(options: &Options, wanted: Precision) -> Precision {
    if options.mixed_precision { Precision::F16 } else { wanted }
}

/// What a device is opened for.
pub(crate) struct Work {
    /// One with all the derivatives and functions of those that it will run, if that is known.
    pub program: Option<Arc<Program>>,
    pub points: usize,
    /// If so, the first steps need no kernels but those that are fused for them.
    pub is_first_order: bool,
}

impl Work {
    pub fn of(task: &Task, settings: &Settings) -> Self {
        let is_first_order = settings.optimizer().is_first_order();
        Self { program: Some(task.typical_program()), points: task.first_points(), is_first_order }
    }
}

/// An open device.
pub(crate) struct Engine {
    pub backend: Box<dyn Backend>,
    pub gpu: Option<Gpu>,
    /// The most bytes that it may hold.
    pub budget: usize,
    pub meter: Meter,
    /// Why it is the CPU, where a GPU was welcome.
    pub fallback: Option<String>,
}

impl Engine {
    pub fn cpu(precision: Precision) -> Self {
        Self::host(precision, &Options::default())
    }

    pub fn host(precision: Precision, options: &Options) -> Self {
        let budget = options.memory_bytes.unwrap_or(usize::MAX);
        let (backend, precision) = match options.parallel_derivatives {
            true => (cpu_backend(precision, InstructionSet::best()), precision),
            false => (Box::new(ReferenceBackend) as Box<dyn Backend>, Precision::F64),
        };
        Self::new(Budgeted::new(Inner::Open(backend), None, precision, budget, Verbosity::of(options)), None, budget)
    }

    /// Loads kernels too, so that a missing compiler shows now, while there is still a choice.
    fn cuda(gpu: Gpu, precision: Precision, work: Work, options: &Options) -> Result<Self> {
        let budget = gpu.available();
        let mut inner = Inner::cuda(&gpu, precision.storage(), work.program.as_deref());
        if work.is_first_order {
            gpu.module(EMPTY_KERNEL)?;
        } else {
            inner.open()?;
        }
        let mut backend = Budgeted::new(inner, Some(gpu.clone()), precision, budget, Verbosity::of(options));
        let Options { streams, async_transfers, .. } = *options;
        backend.stepping = Stepping { products: precision, streams, async_transfers, ..backend.stepping };
        Ok(Self::new(backend, Some(gpu), budget))
    }

    fn new(backend: Budgeted, gpu: Option<Gpu>, budget: usize) -> Self {
        Self { meter: backend.meter.clone(), backend: Box::new(backend), gpu, budget, fallback: None }
    }

    /// As the solver sees it.
    pub fn device(&mut self) -> Device<'_> {
        Device { backend: &mut *self.backend, is_gpu: self.gpu.is_some(), budget: self.budget }
    }

    pub fn name(&self) -> String {
        name(self.gpu.as_ref().map(|gpu| gpu.device().ordinal))
    }

    fn describe(&self, precision: Precision, options: &Options) -> String {
        let Some(gpu) = &self.gpu else {
            let (threads, instructions) = (rayon::current_num_threads(), InstructionSet::best().name());
            return match options.parallel_derivatives {
                true => format!("the CPU in {precision:?}, with {threads} threads and {instructions}"),
                false => "the CPU in F64, one point at a time".into(),
            };
        };
        let (modules, compiled) = gpu.module_counts();
        format!(
            "the {} in {precision:?}, with a budget of {} bytes and {modules} modules of kernels, {} from the cache",
            gpu.device().name,
            self.budget,
            modules.saturating_sub(compiled)
        )
    }
}

/// A device that is being opened. A GPU takes a while, in which the caller can do other work.
pub(crate) struct Opening {
    choice: DeviceChoice,
    precision: Precision,
    options: Options,
    gpu: Option<JoinHandle<Result<Engine>>>,
}

impl Opening {
    /// `program` is like those that it will run, if that is known.
    pub fn start(choice: DeviceChoice, precision: Precision, program: Option<Arc<Program>>) -> Self {
        let work = Work { program, points: usize::MAX, is_first_order: false };
        Self::for_work(choice, precision, work, &Options::default())
    }

    /// The same with options.
    pub fn for_work(choice: DeviceChoice, precision: Precision, work: Work, options: &Options) -> Self {
        let (threads, wanted) = (rayon::current_num_threads(), options.clone());
        let open = move || {
            allows_gpu(&wanted)?;
            let gpu = match choice {
                DeviceChoice::Cuda(ordinal) => open_gpu(ordinal, &wanted)?,
                _ => faster_gpu(precision, threads, &wanted, work.points)?,
            };
            Engine::cuda(gpu, precision, work, &wanted)
        };
        let gpu = (choice != DeviceChoice::Cpu).then(|| std::thread::spawn(open));
        Self { choice, precision, options: options.clone(), gpu }
    }

    pub fn finish(self) -> Result<Engine> {
        let Self { choice, precision, options, gpu } = self;
        let failed = |_| Err(Error::new(ErrorKind::Device, "the GPU could not be opened"));
        let engine = match gpu.map(|gpu| gpu.join().unwrap_or_else(failed)) {
            None => Engine::host(precision, &options),
            Some(Err(reason)) if choice == DeviceChoice::Auto => {
                Engine { fallback: Some(pass_over(&reason)), ..Engine::host(precision, &options) }
            }
            Some(opened) => opened?,
        };
        Verbosity::of(&options).log(format_args!("computing on {}", engine.describe(precision.storage(), &options)));
        Ok(engine)
    }
}

/// The GPU of the options, unless the points are few or its double precision is slower than this CPU's.
fn faster_gpu(precision: Precision, threads: usize, options: &Options, points: usize) -> Result<Gpu> {
    let least = options.min_gpu_points;
    if points < least {
        return Err(Error::input(format!("{points} points are fewer than the {least} of `min_gpu_points`")));
    }
    let gpu = open_gpu(options.device_index, options)?;
    if precision == Precision::F64 && gpu.float64()?.rate < CORE_RATE * threads as f64 {
        return Err(Error::input(format!("the {} is slower in double precision", gpu.device().name)));
    }
    Ok(gpu)
}
