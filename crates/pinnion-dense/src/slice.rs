//! Borrowed numbers, on the host or on a GPU.

#![expect(unsafe_code, reason = "memory on a GPU is reached by its address")]

use std::ops::Range;

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use cudarc::driver::{DeviceRepr, result};

use crate::error::require;
use crate::{Device, Real, Result};

/// Numbers to read, on the host or on a GPU. Slices, arrays, vectors and [`Buffer`](crate::Buffer)s convert into one.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a, T>(pub(crate) Place<'a, &'a [T]>);

/// Numbers to write, on the host or on a GPU.
#[derive(Debug)]
pub struct SliceMut<'a, T>(pub(crate) Place<'a, &'a mut [T]>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Place<'a, Host> {
    Host(Host),
    Cuda(Span<'a>),
}

/// Live memory on a GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span<'a> {
    device: &'a Device,
    address: CUdeviceptr,
    length: usize,
}

impl<'a> Span<'a> {
    pub fn of<T: DeviceRepr>(device: &'a Device, buffer: &'a pinnion_device::Buffer<T>) -> Self {
        Self { device, address: buffer.address(0), length: buffer.len() }
    }

    fn part<T>(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.length, "{range:?} is outside 0..{}", self.length);
        Self { address: self.address + (range.start * size_of::<T>()) as CUdeviceptr, length: range.len(), ..self }
    }

    /// Runs `work` on the device's stream, with its context current, unless there is nothing to work on.
    fn enqueue(self, work: impl FnOnce(CUstream) -> Result<()>) -> Result<()> {
        let Some(stream) = self.device.stream().filter(|_| self.length > 0) else { return Ok(()) };
        stream.context().bind_to_thread()?;
        work(stream.cu_stream())
    }
}

impl<'a, T: Real> Slice<'a, T> {
    /// Memory on `device` that other code has allocated.
    ///
    /// # Safety
    /// `pointer` addresses `length` numbers on `device`, which stay valid and unchanged for `'a`. On a GPU that lasts
    /// until work on the device's stream has read them, and earlier writes must be ordered before that stream.
    pub unsafe fn from_raw_parts(device: &'a Device, pointer: *const T, length: usize) -> Self {
        Self(match device.gpu() {
            Some(_) => Place::Cuda(Span { device, address: pointer as CUdeviceptr, length }),
            // SAFETY: the caller vouches for the memory.
            None => Place::Host(unsafe { std::slice::from_raw_parts(pointer, length) }),
        })
    }

    /// How many numbers.
    pub fn len(self) -> usize {
        match self.0 {
            Place::Host(values) => values.len(),
            Place::Cuda(span) => span.length,
        }
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// A part of it.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(self, range: Range<usize>) -> Self {
        Self(match self.0 {
            Place::Host(values) => Place::Host(&values[range]),
            Place::Cuda(span) => Place::Cuda(span.part::<T>(range)),
        })
    }

    /// The address of the first number. On a GPU it is a device pointer, which the host must not follow.
    pub fn as_ptr(self) -> *const T {
        match self.0 {
            Place::Host(values) => values.as_ptr(),
            Place::Cuda(span) => span.address as *const T,
        }
    }

    /// Copies all of it to `host`, which has the same length, once earlier work is done.
    pub fn copy_to_host(self, host: &mut [T]) -> Result<()> {
        require!(host.len() == self.len(), "cannot copy {} numbers to a slice of {}", self.len(), host.len());
        match self.0 {
            Place::Host(values) => host.copy_from_slice(values),
            // SAFETY: the span is live and as long as `host`, which is borrowed until the copy has ended.
            Place::Cuda(span) => span.enqueue(|stream| unsafe {
                result::memcpy_dtoh_async(host, span.address, stream)?;
                Ok(result::stream::synchronize(stream)?)
            })?,
        }
        Ok(())
    }

    /// A copy on the host.
    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut host = vec![T::default(); self.len()];
        self.copy_to_host(&mut host)?;
        Ok(host)
    }

    /// The GPU that holds it, or none for the host.
    pub(crate) fn gpu(self) -> Option<&'a Device> {
        match self.0 {
            Place::Host(_) => None,
            Place::Cuda(span) => Some(span.device),
        }
    }

    pub(crate) fn host(self) -> &'a [T] {
        let Place::Host(values) = self.0 else { unreachable!("the CPU was handed a GPU's memory") };
        values
    }

    pub(crate) fn address(self) -> CUdeviceptr {
        let Place::Cuda(span) = self.0 else { unreachable!("a GPU was handed the host's memory") };
        span.address
    }
}

impl<'a, T: Real> SliceMut<'a, T> {
    /// The same numbers, to read.
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice(match &self.0 {
            Place::Host(values) => Place::Host(values),
            Place::Cuda(span) => Place::Cuda(*span),
        })
    }

    /// A part of it.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(&mut self, range: Range<usize>) -> SliceMut<'_, T> {
        SliceMut(match &mut self.0 {
            Place::Host(values) => Place::Host(&mut values[range]),
            Place::Cuda(span) => Place::Cuda(span.part::<T>(range)),
        })
    }

    /// The address of the first number. On a GPU it is a device pointer, which the host must not follow.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        match &mut self.0 {
            Place::Host(values) => values.as_mut_ptr(),
            Place::Cuda(span) => span.address as *mut T,
        }
    }

    /// Overwrites all of it with `host`, which has the same length.
    pub fn copy_from_host(&mut self, host: &[T]) -> Result<()> {
        let length = self.as_slice().len();
        require!(host.len() == length, "cannot copy {} numbers to a buffer of {length}", host.len());
        match &mut self.0 {
            Place::Host(values) => values.copy_from_slice(host),
            // SAFETY: the span is live and as long as `host`, which is borrowed until the copy has ended.
            Place::Cuda(span) => span.enqueue(|stream| unsafe {
                result::memcpy_htod_async(span.address, host, stream)?;
                Ok(result::stream::synchronize(stream)?)
            })?,
        }
        Ok(())
    }

    pub(crate) fn zero(&mut self) -> Result<()> {
        match &mut self.0 {
            Place::Host(values) => values.fill(T::default()),
            // SAFETY: the span is live, and a float of zero bytes is zero.
            Place::Cuda(span) => span.enqueue(|stream| unsafe {
                Ok(result::memset_d8_async(span.address, 0, span.length * size_of::<T>(), stream)?)
            })?,
        }
        Ok(())
    }

    /// Its first `length` numbers, for a shorter time.
    pub(crate) fn head(&mut self, length: usize) -> SliceMut<'_, T> {
        self.slice(0..length)
    }

    /// Cuts off its first `length` numbers.
    pub(crate) fn split_off(&mut self, length: usize) -> Self {
        Self(match &mut self.0 {
            Place::Host(values) => {
                let head;
                (head, *values) = std::mem::take(values).split_at_mut(length);
                Place::Host(head)
            }
            Place::Cuda(span) => {
                let head = span.part::<T>(0..length);
                *span = span.part::<T>(length..span.length);
                Place::Cuda(head)
            }
        })
    }

    pub(crate) fn host(self) -> &'a mut [T] {
        let Place::Host(values) = self.0 else { unreachable!("the CPU was handed a GPU's memory") };
        values
    }

    pub(crate) fn address(&self) -> CUdeviceptr {
        self.as_slice().address()
    }
}

impl<'a, T> From<&'a [T]> for Slice<'a, T> {
    fn from(values: &'a [T]) -> Self {
        Self(Place::Host(values))
    }
}

impl<'a, T, const N: usize> From<&'a [T; N]> for Slice<'a, T> {
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T> From<&'a Vec<T>> for Slice<'a, T> {
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}
