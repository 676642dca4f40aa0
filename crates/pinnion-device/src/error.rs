//! Why a GPU cannot be used, and what to do about it.

use cudarc::driver::DriverError;

use crate::float64::VARIABLE;
use crate::version::{OLDEST_CAPABILITY, OLDEST_TOOLKIT};
use crate::{Component, Version};

/// Why a GPU cannot be used. The message gives the cause, and [`remedy`](Self::remedy) what to do.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum DeviceError {
    #[error("no NVIDIA driver is installed")]
    NoDriver,
    #[error("the loader finds a CUDA toolkit's stub in place of the NVIDIA driver")]
    StubDriver,
    #[error("the NVIDIA driver supports CUDA {0}, and CUDA {OLDEST_TOOLKIT} or later is needed")]
    OldDriver(Version),
    #[error("the NVIDIA driver could not start: {0}")]
    DriverStart(String),
    #[error("the NVIDIA driver sees no GPU")]
    NoDevice,
    #[error("there is no GPU {ordinal}: the driver sees {count}, numbered from 0")]
    NoSuchDevice { ordinal: usize, count: usize },
    #[error("the {name} has compute capability {capability}, and {OLDEST_CAPABILITY} or later is needed")]
    OldDevice { name: String, capability: Version },
    #[error("{component} cannot be loaded: {cause}")]
    Library { component: Component, toolkit: u32, cause: String },
    #[error("NVRTC {compiler} cannot compile for {architecture}")]
    Architecture { compiler: Version, architecture: String, toolkit: u32 },
    #[error("{VARIABLE} is `{0}`, which is not a way in which this GPU can multiply")]
    Products(String),
    #[error("a kernel did not compile:\n{0}")]
    Compile(String),
    #[error("this needs {needed} bytes of memory on the GPU, and {available} are available")]
    OutOfMemory { needed: usize, available: usize },
    #[error("{function} failed with status {status}")]
    Call { function: &'static str, status: i32 },
    #[error("the GPU reported an error: {0}")]
    Driver(String),
}

impl DeviceError {
    /// What the user can do about it.
    pub fn remedy(&self) -> String {
        match self {
            Self::NoDriver => "install NVIDIA's driver, or start the container with `--gpus all`",
            Self::StubDriver => "take the folder `stubs` out of LD_LIBRARY_PATH, and check that `nvidia-smi` works",
            Self::OldDriver(_) => "update the NVIDIA driver to release 525 or later",
            Self::DriverStart(_) => "check that `nvidia-smi` works; after a driver update, restart the machine",
            Self::NoDevice | Self::NoSuchDevice { .. } => "check `nvidia-smi` and the variable CUDA_VISIBLE_DEVICES",
            Self::OldDevice { .. } => "use the CPU, or a GPU of the Volta generation or later",
            Self::Library { component, toolkit, .. } => {
                return format!(
                    "install the CUDA {toolkit} toolkit, run `pip install {}`, or set PINNION_CUDA_PATH to the folder \
                     that holds {}",
                    component.wheel(*toolkit),
                    component.file(*toolkit)
                );
            }
            Self::Architecture { toolkit, .. } => {
                return format!(
                    "run `pip install --upgrade {}`, or name a CUDA toolkit that supports this GPU in PINNION_CUDA_PATH",
                    Component::Nvrtc.wheel(*toolkit)
                );
            }
            Self::Products(_) => "set it to `auto`, to `native`, or from compute capability 8.0 on to `int8`",
            Self::Compile(_) => "this is a fault in pinnion: please report it, and use the CPU meanwhile",
            Self::OutOfMemory { .. } => "make the problem smaller, or stop other programs that use the GPU",
            Self::Call { .. } | Self::Driver(_) => {
                "check with `nvidia-smi` that the GPU is healthy and has free memory, or use the CPU"
            }
        }
        .to_owned()
    }
}

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        Self::Driver(describe(error))
    }
}

pub(crate) fn describe(error: DriverError) -> String {
    let text = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
    format!("{text} (CUDA error {})", error.0 as u32)
}
