//! cuSOLVER's dense LU. Like `faer`, it stores by columns and so factors Aᵀ.

use std::ffi::{c_int, c_void};

use pinnion_device::{Buffer, DeviceError, Gpu};

use super::{DeviceArray, OnDevice};
use crate::condition::Factors;
use crate::library::dense_storage;
use crate::system::System;
use crate::{Error, Result};

type Handle = *mut c_void;
type Address = u64;
type WorkSize = unsafe extern "C" fn(Handle, c_int, c_int, Address, c_int, *mut c_int) -> c_int;
type Factor = unsafe extern "C" fn(Handle, c_int, c_int, Address, c_int, Address, Address, Address) -> c_int;
type Solve =
    unsafe extern "C" fn(Handle, c_int, c_int, c_int, Address, c_int, Address, Address, c_int, Address) -> c_int;

pub(super) struct DenseOnDevice {
    size: c_int,
    staging: Vec<f64>,
    factors: DeviceArray,
    vector: DeviceArray,
    work: Buffer<f64>,
    pivots: Buffer<c_int>,
    info: Buffer<c_int>,
}

/// Finds a function of cuSOLVER, lets `invoke` call it with the handle, and checks its status.
///
/// # Safety
/// `F` is the function's type.
unsafe fn call<F: Copy>(gpu: &Gpu, function: &'static str, invoke: impl FnOnce(F, Handle) -> c_int) -> Result<()> {
    let solver = gpu.solver().on_device()?;
    // SAFETY: the caller vouches for the type.
    match invoke(unsafe { solver.function(function) }.on_device()?, solver.handle().on_device()?) {
        0 => Ok(()),
        status => Err(DeviceError::Call { function, status }).on_device(),
    }
}

impl DenseOnDevice {
    pub fn new(gpu: &Gpu, size: usize) -> Result<Self> {
        let staging = dense_storage(size)?;
        let factors = DeviceArray::on(gpu, staging.len())?;
        let (n, mut work_len) = (size as c_int, 0);
        // SAFETY: this is the documented signature, and the matrix is not read.
        unsafe {
            call(gpu, "cusolverDnDgetrf_bufferSize", |f: WorkSize, handle| {
                f(handle, n, n, factors.address(), n, &raw mut work_len)
            })?;
        }
        Ok(Self {
            size: n,
            staging,
            factors,
            vector: DeviceArray::on(gpu, size)?,
            work: gpu.zeros(work_len as usize).on_device()?,
            pivots: gpu.zeros(size).on_device()?,
            info: gpu.zeros(1).on_device()?,
        })
    }
}

impl Factors for DenseOnDevice {
    fn factor(&mut self, a: &System<f64>) -> Result<()> {
        a.write_dense(&mut self.staging);
        self.factors.write(0, &self.staging)?;
        let Self { size: n, ref factors, ref work, ref pivots, ref info, .. } = *self;
        // SAFETY: this is the documented signature, and `new` sized every buffer for `n`.
        unsafe {
            call(factors.gpu(), "cusolverDnDgetrf", |f: Factor, handle| {
                f(handle, n, n, factors.address(), n, work.address(0), pivots.address(0), info.address(0))
            })?;
        }
        match info.read(1).on_device()?[0] {
            zero_pivot @ 1.. => Err(Error::dependent(zero_pivot as usize - 1)),
            _ => Ok(()),
        }
    }

    fn invert(&mut self, a: &System<f64>, vector: &mut [f64], transpose: bool) -> Result<()> {
        let Self { size: n, ref factors, vector: ref mut on_device, ref pivots, ref info, .. } = *self;
        a.through_equilibrated(vector, transpose, |vector| {
            on_device.write(0, vector)?;
            let (operation, b) = (c_int::from(!transpose), on_device.address());
            // SAFETY: this is the documented signature, and `new` sized every buffer for `n`.
            unsafe {
                call(factors.gpu(), "cusolverDnDgetrs", |f: Solve, handle| {
                    f(handle, operation, n, 1, factors.address(), n, pivots.address(0), b, n, info.address(0))
                })?;
            }
            on_device.read(0, vector)
        })
    }
}
