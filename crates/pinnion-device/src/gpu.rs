//! An open GPU: its stream, its memory, its kernels and its libraries.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{CUdeviceptr, CUmemPool_attribute, CUresult, CUstream};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DeviceRepr, DriverError, ValidAsZeroBits, result};
use cudarc::nvrtc::Ptx;
use xxhash_rust::xxh3::xxh3_128;

use crate::compile::compile_cached;
use crate::version::OLDEST_CAPABILITY;
use crate::{Blas, Device, DeviceError, Float64, Solver, Watchdog, devices};

/// Freed memory up to this many bytes stays with the process, so that allocating again takes microseconds.
const POOL_KEPT: u64 = 1 << 30;

/// An open GPU. Clones share everything, and all their work is ordered on one stream.
#[derive(Clone, Debug)]
pub struct Gpu(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    device: Device,
    stream: Arc<CudaStream>,
    watchdog: Watchdog,
    blas: OnceLock<Result<Blas, DeviceError>>,
    solver: OnceLock<Result<Solver, DeviceError>>,
    float64: OnceLock<Result<Float64, DeviceError>>,
    modules: Mutex<HashMap<u128, Arc<CudaModule>>>,
    budget: AtomicUsize,
    held: AtomicUsize,
    peak: AtomicUsize,
    may_pin: AtomicBool,
    compiled: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
enum Heap {
    Pool,
    Plain,
}

/// The state of a GPU's memory, in bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Memory {
    /// All that the GPU has.
    pub total: usize,
    /// What no process is using.
    pub free: usize,
    /// The most that this handle's buffers may hold.
    pub budget: usize,
    /// What they hold.
    pub held: usize,
}

impl Gpu {
    /// Opens the GPU of this number, with a budget of nine tenths of its free memory. No other library is loaded yet.
    pub fn open(ordinal: usize) -> Result<Self, DeviceError> {
        let devices = devices()?;
        let device = devices.get(ordinal).ok_or(DeviceError::NoSuchDevice { ordinal, count: devices.len() })?.clone();
        if device.capability < OLDEST_CAPABILITY {
            return Err(DeviceError::OldDevice { name: device.name, capability: device.capability });
        }
        let context = CudaContext::new(ordinal)?;
        // With tracking on, a first stream waits for the whole context, which would spoil another thread's `Graph`.
        // SAFETY: no slice of this context exists yet, and tracking is on again before one can.
        let stream = unsafe {
            context.disable_event_tracking();
            let stream = context.new_stream()?;
            context.enable_event_tracking();
            stream
        };
        if context.has_async_alloc() {
            let mut kept = POOL_KEPT;
            // SAFETY: the device is open, and this attribute is a `u64`.
            unsafe {
                let pool = result::device::get_default_mem_pool(context.cu_device())?;
                let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                result::mem_pool::set_attribute(pool, threshold, (&raw mut kept).cast())?;
            }
        }
        Ok(Self(Arc::new(Shared {
            watchdog: Watchdog::new(&device, &stream),
            device,
            stream,
            blas: OnceLock::new(),
            solver: OnceLock::new(),
            float64: OnceLock::new(),
            modules: Mutex::default(),
            budget: AtomicUsize::new(context.mem_get_info()?.0 / 10 * 9),
            held: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            may_pin: AtomicBool::new(true),
            compiled: AtomicUsize::new(0),
        })))
    }

    /// Which GPU this is.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The stream for every launch and copy. Its context tracks events, so `cudarc`'s safe interface is safe on it.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    /// What keeps its launches short, if it drives a display.
    pub fn watchdog(&self) -> &Watchdog {
        &self.0.watchdog
    }

    /// cuBLAS, which the first call loads.
    pub fn blas(&self) -> Result<&Blas, DeviceError> {
        self.0.blas.get_or_init(|| Blas::new(self.stream())).as_ref().map_err(Clone::clone)
    }

    /// cuSOLVER, which the first call loads.
    pub fn solver(&self) -> Result<&Solver, DeviceError> {
        self.0.solver.get_or_init(|| Solver::new(self.stream())).as_ref().map_err(Clone::clone)
    }

    /// How it multiplies in `f64` and how fast, which the first call measures.
    pub fn float64(&self) -> Result<Float64, DeviceError> {
        self.0.float64.get_or_init(|| Float64::measure(self)).clone()
    }

    /// The kernels of `source`: already loaded, or else from the cache on disk, or else compiled for this GPU.
    pub fn module(&self, source: &str) -> Result<Arc<CudaModule>, DeviceError> {
        let key = xxh3_128(source.as_bytes());
        let modules = || self.0.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules().get(&key) {
            return Ok(module.clone());
        }
        let (cubin, was_cached) = compile_cached(source, &self.device().architecture())?;
        self.0.compiled.fetch_add(usize::from(!was_cached), Relaxed);
        let module = self.stream().context().load_module(Ptx::from_binary(cubin))?;
        Ok(modules().entry(key).or_insert(module).clone())
    }

    /// How many modules are loaded, and how many of them had to be compiled.
    pub fn module_counts(&self) -> (usize, usize) {
        (self.0.modules.lock().unwrap_or_else(PoisonError::into_inner).len(), self.0.compiled.load(Relaxed))
    }

    /// Whether copies may be staged in page-locked memory of the host, as they may at first.
    pub fn may_pin(&self) -> bool {
        self.0.may_pin.load(Relaxed)
    }

    /// Allows or forbids that.
    pub fn set_may_pin(&self, may_pin: bool) {
        self.0.may_pin.store(may_pin, Relaxed);
    }

    /// Hands the memory of dropped buffers back to the driver, so that other programs can have it.
    pub fn trim(&self) -> Result<(), DeviceError> {
        let context = self.stream().context();
        self.stream().synchronize()?;
        if context.has_async_alloc() {
            // SAFETY: the device is open, and trimming leaves live allocations alone.
            unsafe { result::mem_pool::trim_to(result::device::get_default_mem_pool(context.cu_device())?, 0) }?;
        }
        Ok(())
    }

    /// The bytes that its buffers hold. Unlike [`memory`](Self::memory), this does not ask the driver.
    pub fn held(&self) -> usize {
        self.0.held.load(Relaxed)
    }

    /// The most bytes that its buffers have held at one time.
    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed)
    }

    /// The state of its memory.
    pub fn memory(&self) -> Result<Memory, DeviceError> {
        let (free, total) = self.stream().context().mem_get_info()?;
        Ok(Memory { total, free, budget: self.0.budget.load(Relaxed), held: self.0.held.load(Relaxed) })
    }

    /// Sets the most bytes that buffers may hold together.
    pub fn set_budget(&self, bytes: usize) {
        self.0.budget.store(bytes, Relaxed);
    }

    /// How many more bytes the budget allows.
    pub fn available(&self) -> usize {
        self.0.budget.load(Relaxed).saturating_sub(self.0.held.load(Relaxed))
    }

    /// A buffer of `length` zeros.
    pub fn zeros<T: DeviceRepr + ValidAsZeroBits>(&self, length: usize) -> Result<Buffer<T>, DeviceError> {
        self.zeros_from(Heap::Pool, length)
    }

    /// The same from outside the pool. That is slower, but MPI libraries know how to move such memory.
    pub fn unpooled_zeros<T: DeviceRepr + ValidAsZeroBits>(&self, length: usize) -> Result<Buffer<T>, DeviceError> {
        self.zeros_from(Heap::Plain, length)
    }

    fn zeros_from<T: DeviceRepr + ValidAsZeroBits>(&self, heap: Heap, length: usize) -> Result<Buffer<T>, DeviceError> {
        // SAFETY: the next line writes all of it.
        let mut buffer = unsafe { self.allocate(heap, length) }?;
        buffer.clear(0..length)?;
        Ok(buffer)
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: DeviceRepr>(&self, values: &[T]) -> Result<Buffer<T>, DeviceError> {
        // SAFETY: the next line writes all of it.
        let mut buffer = unsafe { self.allocate(Heap::Pool, values.len()) }?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// # Safety
    /// No entry is read before it is written.
    unsafe fn allocate<T: DeviceRepr>(&self, heap: Heap, length: usize) -> Result<Buffer<T>, DeviceError> {
        let needed = length.saturating_mul(size_of::<T>());
        if needed > self.available() {
            return Err(DeviceError::OutOfMemory { needed, available: self.available() });
        }
        let stream = self.stream();
        stream.context().bind_to_thread()?;
        // SAFETY: the context is current, and the rest is passed on to the caller.
        let allocated = unsafe {
            match length {
                0 => Ok(0),
                _ if heap == Heap::Pool && stream.context().has_async_alloc() => {
                    result::malloc_async(stream.cu_stream(), needed)
                }
                _ => result::malloc_sync(needed),
            }
        };
        match allocated {
            Ok(start) => {
                self.0.peak.fetch_max(self.0.held.fetch_add(needed, Relaxed) + needed, Relaxed);
                Ok(Buffer { start, length, gpu: self.clone(), entries: PhantomData })
            }
            Err(error) if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                Err(DeviceError::OutOfMemory { needed, available: self.memory()?.free })
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Memory on a GPU, counted against its budget until dropped. Pass its address to a kernel.
///
/// It is allocated, used and freed on the GPU's one stream, and so needs no events to order its uses. Safe code cannot
/// take it to another stream, as it could a `CudaSlice`:
///
/// ```compile_fail,E0277
/// # fn clear(gpu: &pinnion_device::Gpu, buffer: &mut pinnion_device::Buffer<f32>) {
/// let other = gpu.stream().context().new_stream().unwrap();
/// other.memset_zeros::<f32, _>(buffer).unwrap();
/// # }
/// ```
///
/// ```compile_fail,E0308
/// fn unwrap(buffer: &pinnion_device::Buffer<f32>) -> &cudarc::driver::CudaSlice<f32> {
///     buffer
/// }
/// ```
#[derive(Debug)]
pub struct Buffer<T> {
    /// Null if it is empty.
    start: CUdeviceptr,
    length: usize,
    gpu: Gpu,
    entries: PhantomData<T>,
}

impl<T: DeviceRepr> Buffer<T> {
    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The address on the GPU of the entry at `index`.
    pub fn address(&self, index: usize) -> CUdeviceptr {
        self.start + (index * size_of::<T>()) as CUdeviceptr
    }

    /// Copies `values` to its start.
    ///
    /// # Panics
    /// If they do not fit.
    pub fn write(&mut self, values: &[T]) -> Result<(), DeviceError> {
        // SAFETY: the range lies in the buffer.
        self.enqueue(0..values.len(), |address, stream| unsafe { result::memcpy_htod_async(address, values, stream) })
    }

    /// Sets the entries of `range` to zero.
    ///
    /// # Panics
    /// If it is out of bounds.
    pub fn clear(&mut self, range: Range<usize>) -> Result<(), DeviceError>
    where
        T: ValidAsZeroBits,
    {
        let bytes = range.len() * size_of::<T>();
        // SAFETY: the range lies in the buffer, and zeros are valid entries.
        self.enqueue(range, |address, stream| unsafe { result::memset_d8_async(address, 0, bytes, stream) })
    }

    /// Fills `values` with its entries from `start` on, once all earlier work is done.
    ///
    /// # Panics
    /// If it has fewer.
    pub fn read_into(&self, start: usize, values: &mut [T]) -> Result<(), DeviceError> {
        let range = start..start.saturating_add(values.len());
        // SAFETY: the range lies in the buffer, and `values` stays borrowed until the wait below.
        self.enqueue(range, |address, stream| unsafe { result::memcpy_dtoh_async(values, address, stream) })?;
        Ok(self.gpu.stream().synchronize()?)
    }

    /// Its first `length` entries, once all earlier work is done.
    ///
    /// # Panics
    /// If it has fewer.
    pub fn read(&self, length: usize) -> Result<Vec<T>, DeviceError>
    where
        T: Clone + Default,
    {
        let mut values = vec![T::default(); length];
        self.read_into(0, &mut values)?;
        Ok(values)
    }

    /// Checks `range`, and unless it is empty gives `work` its address and the stream, with the context current.
    fn enqueue(
        &self,
        range: Range<usize>,
        work: impl FnOnce(CUdeviceptr, CUstream) -> Result<(), DriverError>,
    ) -> Result<(), DeviceError> {
        if range.is_empty() {
            return Ok(());
        }
        assert!(range.end <= self.length, "{range:?} is outside 0..{}", self.length);
        let stream = self.gpu.stream();
        stream.context().bind_to_thread()?;
        Ok(work(self.address(range.start), stream.cu_stream())?)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.length == 0 {
            return;
        }
        let stream = self.gpu.stream();
        // This thread may never have used the GPU.
        _ = stream.context().bind_to_thread();
        // SAFETY: it owns the allocation, and all uses of that are earlier on this stream.
        _ = unsafe {
            match stream.context().has_async_alloc() {
                true => result::free_async(self.start, stream.cu_stream()),
                false => stream.synchronize().and_then(|()| result::free_sync(self.start)),
            }
        };
        self.gpu.0.held.fetch_sub(self.length * size_of::<T>(), Relaxed);
    }
}
