//! Solving on NVIDIA GPUs.

#![allow(unsafe_code, reason = "launches kernels and copies to and from device addresses")]

mod array;
mod batch;
mod dense;
mod fixed;
mod krylov;
mod launch;
mod schedule;
mod single;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::DriverError;
use pinnion_device::{DeviceError, Gpu};

pub use self::array::DeviceArray;
pub(crate) use self::batch::BatchOnDevice;
pub(crate) use self::single::engine;
use crate::{Device, Error, Result};

/// Opening a GPU and loading kernels or a library.
const START_UP_NANOSECONDS: f64 = 1e9;
/// Between pageable memory and a GPU.
const BYTES_PER_NANOSECOND: f64 = 8.0;

/// GPUs stay open once used, so that all solvers and arrays share one stream for each.
pub(crate) fn open(ordinal: usize) -> Result<Gpu> {
    static OPENED: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    let gpu = opened.get(&ordinal).cloned().map_or_else(|| Gpu::open(ordinal).on_device(), Ok)?;
    Ok(opened.entry(ordinal).or_insert(gpu).clone())
}

/// Builds something on a GPU if one is demanded, or if `auto` expects one to beat the CPU's time clearly.
fn if_wanted<T>(
    device: Device,
    cpu_nanoseconds: f64,
    bytes: usize,
    build: impl FnOnce(Gpu) -> Result<T>,
) -> Result<Option<T>> {
    match device {
        Device::Cpu => Ok(None),
        Device::Cuda(ordinal) => open(ordinal).and_then(build).map(Some),
        // Start-up counts even when it is past, so that the choice does not depend on what ran before.
        Device::Auto if cpu_nanoseconds > 2.0 * (START_UP_NANOSECONDS + bytes as f64 / BYTES_PER_NANOSECOND) => {
            Ok(open(0).and_then(build).inspect_err(|error| log::info!("solving on the CPU: {error}")).ok())
        }
        Device::Auto => Ok(None),
    }
}

/// Not a `From`, which would make the device crate's error a part of this crate's interface.
trait OnDevice<T> {
    fn on_device(self) -> Result<T>;
}

impl<T> OnDevice<T> for Result<T, DeviceError> {
    fn on_device(self) -> Result<T> {
        self.map_err(|error| Error::Device(format!("{error}; {}", error.remedy())))
    }
}

impl<T> OnDevice<T> for Result<T, DriverError> {
    fn on_device(self) -> Result<T> {
        self.map_err(DeviceError::from).on_device()
    }
}
