//! What can go wrong.

use cudarc::driver::DriverError;
use pinnion_device::DeviceError;

/// The result of anything here that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. After any but [`Error::Gpu`] the network is still usable, with its parameters unchanged.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Sizes do not match, or calls came in the wrong order.
    #[error("{0}")]
    Usage(String),
    /// Not even the smallest chunk of the work fits.
    #[error("this needs {needed} bytes of the device's memory, and {free} are free")]
    OutOfMemory {
        /// The fewest bytes that would do.
        needed: usize,
        /// The bytes left in the budget, or on the device where that ran out first.
        free: usize,
    },
    /// The GPU is missing or has failed.
    #[error("{cause}; {remedy}")]
    Gpu {
        /// What happened.
        cause: String,
        /// What can be done about it.
        remedy: String,
    },
}

/// Returns an [`Error::Usage`] with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error::Usage(format!($($message)*)));
        }
    };
}
pub(crate) use require;

#[doc(hidden)]
impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory { needed, available } => Self::OutOfMemory { needed, free: available },
            other => Self::Gpu { cause: other.to_string(), remedy: other.remedy() },
        }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        DeviceError::from(error).into()
    }
}
