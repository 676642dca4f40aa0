//! Copying chunks from the host while the GPU works on earlier ones.

use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, result};
use pinnion_device::Gpu;
use rayon::prelude::*;

use crate::{Real, Result, Slice, SliceMut};

/// A thread copies this many numbers to pinned memory.
const BLOCK: usize = 1 << 17;

/// How rows on the host reach a GPU. No choice changes the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfers {
    /// How many chunks can be on their way at once, each with a stream and a buffer of its own. The default is 2.
    pub streams: usize,
    /// Whether copies overlap arithmetic, as they do by default. If not, each waits for the other.
    pub async_transfers: bool,
    /// Whether all threads first copy a chunk to page-locked memory, which the GPU reads faster. They do by default.
    pub pinned_memory: bool,
}

impl Default for Transfers {
    fn default() -> Self {
        Self { streams: 2, async_transfers: true, pinned_memory: true }
    }
}

pub(crate) struct Feed<T> {
    arithmetic: Arc<CudaStream>,
    transfers: Transfers,
    slots: Vec<Slot<T>>,
}

struct Slot<T> {
    stream: Arc<CudaStream>,
    copied: CudaEvent,
    consumed: CudaEvent,
    pinned: [Option<Pinned<T>>; 2],
}

impl<T: Real> Feed<T> {
    pub fn new(gpu: &Gpu, transfers: Transfers) -> Result<Self> {
        let context = gpu.stream().context();
        let slot = |_| {
            let (copied, consumed) = (context.new_event(None)?, context.new_event(None)?);
            Ok(Slot { stream: context.new_stream()?, copied, consumed, pinned: [None, None] })
        };
        let slots = (0..transfers.streams).map(slot).collect::<Result<_>>()?;
        Ok(Self { arithmetic: gpu.stream().clone(), transfers, slots })
    }

    /// Runs `work`, whose copies begin after all earlier arithmetic and have ended on return, even after an error.
    pub fn session(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.slots.iter().try_for_each(|slot| slot.consumed.record(&self.arithmetic))?;
        let worked = work(self);
        self.slots.iter().try_for_each(|slot| slot.stream.synchronize())?;
        worked
    }

    /// Copies whichever of `data` lies on the host to `staging`, and enqueues `work` on the copies. Only in a session.
    pub fn stage(
        &mut self,
        slot: usize,
        data: [Slice<T>; 2],
        staging: &mut [SliceMut<T>; 2],
        work: impl FnOnce([Slice<T>; 2]) -> Result<()>,
    ) -> Result<()> {
        let Slot { stream, copied, consumed, pinned } = &mut self.slots[slot];
        copied.synchronize()?;
        stream.wait(consumed)?;
        let mut on_device = data;
        for ((rows, staging), pinned) in on_device.iter_mut().zip(&*staging).zip(pinned) {
            if rows.gpu().is_some() || rows.is_empty() {
                continue;
            }
            let (mut source, target) = (rows.host(), staging.as_slice().slice(0..rows.len()));
            if self.transfers.pinned_memory {
                source = Pinned::copy(pinned, stream.context(), source)?;
            }
            // SAFETY: the target is as long as the source. Its last reader has been waited for, and the source is not
            // changed or freed before `copied` or the end of the session.
            unsafe { result::memcpy_htod_async(target.address(), source, stream.cu_stream()) }?;
            *rows = target;
        }
        copied.record(stream)?;
        self.arithmetic.wait(copied)?;
        work(on_device)?;
        consumed.record(&self.arithmetic)?;
        if !self.transfers.async_transfers {
            consumed.synchronize()?;
        }
        Ok(())
    }
}

/// Page-locked memory on the host.
struct Pinned<T> {
    start: NonNull<T>,
    length: usize,
    context: Arc<CudaContext>,
}

// SAFETY: it owns its memory, which any thread may use and free.
unsafe impl<T: Send> Send for Pinned<T> {}

impl<T: Real> Pinned<T> {
    /// A copy of `values` in `place`, which grows if it must.
    fn copy<'a>(place: &'a mut Option<Self>, context: &Arc<CudaContext>, values: &[T]) -> Result<&'a [T]> {
        let pinned = match place.take().filter(|pinned| pinned.length >= values.len()) {
            Some(pinned) => place.insert(pinned),
            None => place.insert(Self::zeros(context, values.len())?),
        };
        // SAFETY: the memory is initialised and long enough, and is borrowed for as long as the slice.
        let copy = unsafe { std::slice::from_raw_parts_mut(pinned.start.as_ptr(), values.len()) };
        copy.par_chunks_mut(BLOCK).zip(values.par_chunks(BLOCK)).for_each(|(to, from)| to.copy_from_slice(from));
        Ok(copy)
    }

    fn zeros(context: &Arc<CudaContext>, length: usize) -> Result<Self> {
        // SAFETY: the driver gives memory of this size that is aligned for any type, or an error.
        let start = unsafe {
            let start = NonNull::new_unchecked(result::malloc_host(length * size_of::<T>(), 0)?.cast::<T>());
            start.write_bytes(0, length);
            start
        };
        Ok(Self { start, length, context: context.clone() })
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the memory came from `malloc_host`, and no copy from it is under way.
        _ = self.context.bind_to_thread().and_then(|()| unsafe { result::free_host(self.start.as_ptr().cast()) });
    }
}
