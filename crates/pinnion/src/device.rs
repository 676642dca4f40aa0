//! Choosing and opening the device that does the arithmetic.

use std::str::FromStr;
use std::sync::Arc;
use std::thread::JoinHandle;

use pinnion_device::Gpu;
use pinnion_engine::{Backend, InstructionSet, Precision, Program, cpu_backend, cuda_backend, cuda_source};

use crate::{Error, ErrorKind, Result};

/// Rough rates in double precision, in operations a second, which decide whether a GPU is worth using.
const CORE_RATE: f64 = 3e10;
const MULTIPROCESSOR_SINGLE_RATE: f64 = 4e11;

/// Where to compute. It parses from `auto`, `cpu`, `cuda` and `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A GPU if one works and would be faster, and otherwise the CPU. The reason for the CPU is logged at `info`.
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

/// An open device.
pub(crate) struct Engine {
    pub backend: Box<dyn Backend>,
    pub gpu: Option<Gpu>,
}

impl Engine {
    pub fn cpu(precision: Precision) -> Self {
        Self { backend: cpu_backend(precision, InstructionSet::best()), gpu: None }
    }

    /// Loads the kernels for `program` too, so that a missing compiler shows now, while there is still a choice.
    fn cuda(ordinal: usize, precision: Precision, program: Option<&Program>) -> Result<Self> {
        let gpu = Gpu::open(ordinal)?;
        let backend = std::thread::scope(|scope| {
            let kernels =
                scope.spawn(|| program.map(|program| gpu.module(&cuda_source(program, precision))).transpose());
            let backend = cuda_backend(&gpu, precision)?;
            kernels.join().unwrap_or(Ok(None))?;
            Ok::<_, Error>(backend)
        })?;
        Ok(Self { backend, gpu: Some(gpu) })
    }

    pub fn name(&self) -> String {
        self.gpu.as_ref().map_or("cpu".into(), |gpu| format!("cuda:{}", gpu.device().ordinal))
    }
}

/// A device that is being opened. A GPU takes a while, in which the caller can do other work.
pub(crate) struct Opening {
    choice: DeviceChoice,
    precision: Precision,
    gpu: Option<JoinHandle<Result<Engine>>>,
}

impl Opening {
    /// `program` is like those that it will run, if that is known.
    pub fn start(choice: DeviceChoice, precision: Precision, program: Option<Arc<Program>>) -> Self {
        let threads = rayon::current_num_threads();
        let open = move || {
            let ordinal =
                if let DeviceChoice::Cuda(ordinal) = choice { ordinal } else { faster_gpu(precision, threads)? };
            Engine::cuda(ordinal, precision, program.as_deref())
        };
        Self { choice, precision, gpu: (choice != DeviceChoice::Cpu).then(|| std::thread::spawn(open)) }
    }

    pub fn finish(self) -> Result<Engine> {
        let Some(gpu) = self.gpu else { return Ok(Engine::cpu(self.precision)) };
        match gpu.join().unwrap_or_else(|_| Err(Error::new(ErrorKind::Device, "the GPU could not be opened"))) {
            Err(reason) if self.choice == DeviceChoice::Auto => {
                log::info!("using the CPU, since {}", reason.to_string().lines().next().unwrap_or_default());
                Ok(Engine::cpu(self.precision))
            }
            opened => opened,
        }
    }
}

/// The first GPU, unless it is one of those whose double precision is slower than this CPU's.
fn faster_gpu(precision: Precision, threads: usize) -> Result<usize> {
    let device = &pinnion_device::devices()?[0];
    let rate = MULTIPROCESSOR_SINGLE_RATE * device.multiprocessors as f64 / f64::from(device.f64_slowdown);
    if precision == Precision::F64 && rate < CORE_RATE * threads as f64 {
        return Err(Error::new(ErrorKind::Device, format!("the {} is slower in double precision", device.name)));
    }
    Ok(device.ordinal)
}
