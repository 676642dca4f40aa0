//! Handles of cuBLAS and cuSOLVER, and the dense algebra that is asked of them.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use cudarc::driver::{CudaStream, DeviceRepr, ValidAsZeroBits};

use crate::library::{Library, call};
use crate::{Component, DeviceError};

const LOWER: c_int = 0;
const PLAIN: c_int = 0;

/// `f32` or `f64`.
pub trait Float: DeviceRepr + ValidAsZeroBits + Copy + Default + Into<f64> + Send + Sync + 'static {
    /// The nearest number of this type.
    fn nearest(value: f64) -> Self;

    /// `single` for `f32` and `double` for `f64`.
    fn pick<T>(single: T, double: T) -> T {
        if size_of::<Self>() == size_of::<f32>() { single } else { double }
    }
}

impl Float for f32 {
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

/// A matrix on the GPU, stored by columns.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// The address of its first entry.
    pub address: CUdeviceptr,
    /// How many rows.
    pub rows: usize,
    /// How many columns.
    pub columns: usize,
    /// How many entries lie from the start of one column to that of the next.
    pub stride: usize,
}

/// A library's handle, tied to one stream.
#[derive(Debug)]
struct Handle {
    library: &'static Library,
    raw: *mut c_void,
    destroy: &'static str,
    stream: Arc<CudaStream>,
}

// SAFETY: both libraries allow a handle to be used from any thread, and its settings never change after `new`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    fn new(component: Component, stream: &Arc<CudaStream>, names: [&'static str; 3]) -> Result<Self, DeviceError> {
        let [create, set_stream, destroy] = names;
        let (library, mut raw) = (component.load()?, null_mut());
        stream.context().bind_to_thread()?;
        // SAFETY: both libraries have these signatures, and the handle keeps the stream alive.
        unsafe {
            call!(library, create, &mut raw => *mut *mut c_void)?;
            let handle = Self { library, raw, destroy, stream: stream.clone() };
            call!(library, set_stream, raw => *mut c_void, stream.cu_stream() => CUstream)?;
            Ok(handle)
        }
    }

    fn bound(&self) -> Result<*mut c_void, DeviceError> {
        self.stream.context().bind_to_thread()?;
        Ok(self.raw)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: both libraries have this signature, and the handle is not used again.
        _ = self.bound().and_then(|raw| unsafe { call!(self.library, self.destroy, raw => *mut c_void) });
    }
}

/// Gives both handles a way to the functions that have no method here.
macro_rules! raw_access {
    () => {
        /// The handle to pass to a [`function`](Self::function), with its context made current on this thread.
        pub fn handle(&self) -> Result<*mut c_void, DeviceError> {
            self.0.bound()
        }

        /// Any function of the library, by name.
        ///
        /// # Safety
        /// `F` is the function's type.
        pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, DeviceError> {
            // SAFETY: the caller vouches for the type.
            unsafe { self.0.library.function(name) }
        }
    };
}

/// cuBLAS, on the stream of the [`Gpu`](crate::Gpu) that gave it.
#[derive(Debug)]
pub struct Blas(Handle);

impl Blas {
    pub(crate) fn new(stream: &Arc<CudaStream>) -> Result<Self, DeviceError> {
        Handle::new(Component::Cublas, stream, ["cublasCreate_v2", "cublasSetStream_v2", "cublasDestroy_v2"]).map(Self)
    }

    raw_access!();

    /// Sets the lower triangle of `sum` to `a·aᵀ + keep·sum`.
    ///
    /// # Safety
    /// The matrices are live allocations of `T` that do not overlap, and `sum` is square with the rows of `a`.
    pub unsafe fn syrk<T: Float>(&self, a: Matrix, keep: f64, sum: Matrix) -> Result<(), DeviceError> {
        let (handle, one, keep) = (self.handle()?, T::nearest(1.0), T::nearest(keep));
        // SAFETY: this is the documented signature, and the caller vouches for the memory.
        unsafe {
            call!(self.0.library, T::pick("cublasSsyrk_v2", "cublasDsyrk_v2"),
                handle => *mut c_void, LOWER => c_int, PLAIN => c_int,
                a.rows as c_int => c_int, a.columns as c_int => c_int,
                &one => *const T, a.address => CUdeviceptr, a.stride as c_int => c_int,
                &keep => *const T, sum.address => CUdeviceptr, sum.stride as c_int => c_int)
        }
    }
}

/// cuSOLVER's dense routines, on the stream of the [`Gpu`](crate::Gpu) that gave it.
#[derive(Debug)]
pub struct Solver(Handle);

impl Solver {
    pub(crate) fn new(stream: &Arc<CudaStream>) -> Result<Self, DeviceError> {
        Handle::new(Component::Cusolver, stream, ["cusolverDnCreate", "cusolverDnSetStream", "cusolverDnDestroy"])
            .map(Self)
    }

    raw_access!();

    /// How many entries of work space [`potrf`](Self::potrf) needs for `a`.
    pub fn potrf_work<T: Float>(&self, a: Matrix) -> Result<usize, DeviceError> {
        let (handle, mut length) = (self.handle()?, 0);
        // SAFETY: this is the documented signature, and the matrix is not read.
        unsafe {
            call!(self.0.library, T::pick("cusolverDnSpotrf_bufferSize", "cusolverDnDpotrf_bufferSize"),
                handle => *mut c_void, LOWER => c_int, a.rows as c_int => c_int,
                a.address => CUdeviceptr, a.stride as c_int => c_int, &mut length => *mut c_int)?;
        }
        Ok(length as usize)
    }

    /// Replaces the lower triangle of `a` by its Cholesky factor, and sets the `i32` at `info` to zero if there is one.
    ///
    /// # Safety
    /// `a` is a live square matrix of `T`, `work` has `length` entries, and none of the three overlap.
    pub unsafe fn potrf<T: Float>(
        &self,
        a: Matrix,
        work: CUdeviceptr,
        length: usize,
        info: CUdeviceptr,
    ) -> Result<(), DeviceError> {
        let handle = self.handle()?;
        // SAFETY: this is the documented signature, and the caller vouches for the memory.
        unsafe {
            call!(self.0.library, T::pick("cusolverDnSpotrf", "cusolverDnDpotrf"),
                handle => *mut c_void, LOWER => c_int, a.rows as c_int => c_int,
                a.address => CUdeviceptr, a.stride as c_int => c_int,
                work => CUdeviceptr, length as c_int => c_int, info => CUdeviceptr)
        }
    }
}
