//! Moves arrays between the host and the GPU, in their own sample type.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys;

use super::non_temporal;
use crate::array::{Items, Packing, View};
use crate::base::error::Result;
use crate::device::cuda::driver::context::Event;
use crate::device::cuda::{Gpu, PinnedBuffer};
use crate::device::stage::chunks;

/// Pageable memory goes through pinned staging buffers of this size. One is filled while others are
/// transferred.
const BUFFER_BYTES: usize = 4 << 20;
/// The filled buffers keep PCIe busy while the host launches work and fetches its results.
const BUFFERS: usize = 4;
/// A thread copies this much at a time, so that all threads finish a buffer at about the same
/// moment.
const TASK_BYTES: usize = 64 << 10;
/// Fewer bytes are not worth another thread.
const BYTES_FOR_A_THREAD: usize = 256 << 10;
/// This many threads copy faster than PCIe does.
const MAX_THREADS: usize = 12;
/// Shorter runs of pinned memory are not worth a copy command each.
const MIN_DIRECT_BYTES: usize = 32 << 10;

/// A stream for copies, with its pinned buffers.
pub(crate) struct CopyStream {
    gpu: Arc<Gpu>,
    pub(crate) stream: sys::CUstream,
    /// Each buffer is made when it is first needed.
    buffers: [Option<Box<StagingBuffer>>; BUFFERS],
    next_buffer: usize,
}

// SAFETY: a stream may be used from any thread, through `Gpu::call`.
unsafe impl Send for CopyStream {}

struct StagingBuffer {
    memory: PinnedBuffer,
    transferred: Event,
}

impl Drop for StagingBuffer {
    // After a panic a transfer may still be under way.
    fn drop(&mut self) {
        let _ = self.transferred.wait();
    }
}

/// Some items of a host array, and the staging buffer that they go through.
struct Chunk {
    items: Items,
    range: Range<usize>,
    buffer: usize,
}

impl CopyStream {
    /// Copies in a stream of their own, which the owner orders against the work stream.
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self::on(gpu, gpu.create_stream()?))
    }

    /// Copies in the work stream.
    pub fn in_work_stream(gpu: &Arc<Gpu>) -> Self {
        Self::on(gpu, gpu.stream)
    }

    fn on(gpu: &Arc<Gpu>, stream: sys::CUstream) -> Self {
        Self { gpu: gpu.clone(), stream, buffers: Default::default(), next_buffer: 0 }
    }

    /// Copies `host` to its packed copy at `on_gpu`, or back, and waits for the copy.
    ///
    /// # Safety
    /// As for [`Self::upload`] or [`Self::download`].
    pub unsafe fn copy_now(
        &mut self,
        packing: Packing,
        host: &View,
        on_gpu: *mut u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and the stream is finished below even after an error.
        let enqueued = unsafe {
            match packing {
                Packing::Pack => self.upload(host, on_gpu),
                Packing::Unpack => self.download(host, on_gpu),
            }
        };
        enqueued.and(self.finish())
    }

    /// Enqueues a copy of `host` to its packed copy at `on_gpu`.
    ///
    /// # Safety
    /// `host` can be read and `on_gpu` has room for it, until the stream is finished.
    pub(crate) unsafe fn upload(&mut self, host: &View, mut on_gpu: *mut u8) -> Result<()> {
        for items in host.items() {
            // SAFETY: here and below, the caller's promise covers the items and their place on the
            // GPU.
            if !unsafe { self.copy_directly(Packing::Pack, &items, on_gpu) }? {
                let mut filled = None;
                for range in chunks(items.count(), BUFFER_BYTES / items.size) {
                    let chunk = self.chunk(items, range)?;
                    // SAFETY: as above. The new chunk's buffer is idle, and the last one's is full.
                    unsafe {
                        let send_last = || self.transfer(Packing::Pack, filled.as_ref(), on_gpu);
                        self.copy_on_host(Packing::Pack, &chunk, send_last)?;
                    }
                    filled = Some(chunk);
                }
                // SAFETY: as above.
                unsafe { self.transfer(Packing::Pack, filled.as_ref(), on_gpu) }?;
            }
            on_gpu = on_gpu.wrapping_add(items.count() * items.size);
        }
        Ok(())
    }

    /// Copies the packed copy at `on_gpu` into `host`. That is complete once the stream is
    /// finished.
    ///
    /// # Safety
    /// `host` is borrowed mutably and `on_gpu` holds its elements, until the stream is finished.
    pub(crate) unsafe fn download(&mut self, host: &View, mut on_gpu: *mut u8) -> Result<()> {
        self.gpu.refuse_in_dry_run()?;
        for items in host.items() {
            // SAFETY: here and below, the caller's promise covers the items and their place on the
            // GPU.
            if !unsafe { self.copy_directly(Packing::Unpack, &items, on_gpu) }? {
                let mut arriving = None;
                for range in
                    chunks(items.count(), BUFFER_BYTES / items.size).map(Some).chain([None])
                {
                    let chunk = range.map(|range| self.chunk(items, range)).transpose()?;
                    // SAFETY: as above. The buffer is left alone until its event is reached.
                    unsafe { self.transfer(Packing::Unpack, chunk.as_ref(), on_gpu) }?;
                    if let Some(arrived) = std::mem::replace(&mut arriving, chunk) {
                        self.buffer(&arrived).transferred.wait()?;
                        // SAFETY: as above, and the transfer into the buffer is complete.
                        unsafe { self.copy_on_host(Packing::Unpack, &arrived, || ()) };
                    }
                }
                // All buffers are idle again.
                self.next_buffer = 0;
            }
            on_gpu = on_gpu.wrapping_add(items.count() * items.size);
        }
        Ok(())
    }

    /// Whether an array goes through one staging buffer.
    pub(crate) fn is_one_chunk(host: &View) -> bool {
        host.is_interleaved() && (1..=BUFFER_BYTES).contains(&host.packed_bytes())
    }

    /// Copies the packed copy at `on_gpu` into `host`, and waits for that alone. The GPU goes on
    /// with the work that `meanwhile` gives it.
    ///
    /// # Safety
    /// `host` is borrowed mutably and [is one chunk](Self::is_one_chunk). `on_gpu` holds its
    /// elements until this returns.
    pub(crate) unsafe fn download_during(
        &mut self,
        host: &View,
        on_gpu: *mut u8,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let items = host.items().next().expect("an array has a plane");
        let chunk = self.chunk(items, 0..items.count())?;
        self.next_buffer = 0;
        // SAFETY: the caller's promise. The buffer is left alone until its event is reached.
        unsafe { self.transfer(Packing::Unpack, Some(&chunk), on_gpu) }?;
        // A dry run has to meet that work's kernels too.
        let outcome = meanwhile().and(self.gpu.refuse_in_dry_run());
        outcome.and(self.buffer(&chunk).transferred.wait())?;
        // SAFETY: as above, and the transfer into the buffer is complete.
        unsafe { self.copy_on_host(Packing::Unpack, &chunk, || ()) };
        Ok(())
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        // Short copies then always take the same buffer.
        self.next_buffer = 0;
        self.gpu.finish(self.stream)
    }

    /// Takes the next buffer for these items, and waits until its last transfer is complete.
    fn chunk(&mut self, items: Items, range: Range<usize>) -> Result<Chunk> {
        let index = self.next_buffer;
        self.next_buffer = (index + 1) % BUFFERS;
        let buffer = &mut self.buffers[index];
        if let Some(buffer) = buffer {
            buffer.transferred.wait()?;
        }
        let len = range.len() * items.size;
        buffer.take_if(|buffer| buffer.memory.len() < len);
        if buffer.is_none() {
            let memory = PinnedBuffer::new(&self.gpu, len.next_power_of_two())?;
            *buffer = Some(Box::new(StagingBuffer { memory, transferred: Event::new(&self.gpu)? }));
        }
        Ok(Chunk { items, range, buffer: index })
    }

    fn buffer(&self, chunk: &Chunk) -> &StagingBuffer {
        self.buffers[chunk.buffer].as_ref().expect("a chunk's buffer has been made")
    }

    /// Enqueues the copy between a chunk's buffer and its place on the GPU.
    unsafe fn transfer(
        &self,
        packing: Packing,
        chunk: Option<&Chunk>,
        on_gpu: *mut u8,
    ) -> Result<()> {
        let Some(chunk @ Chunk { items, range, .. }) = chunk else { return Ok(()) };
        let StagingBuffer { memory, transferred } = self.buffer(chunk);
        let place = on_gpu.wrapping_add(range.start * items.size);
        // SAFETY: the buffer and the caller's GPU memory both hold the chunk's items.
        unsafe { self.enqueue(packing, memory.first(), place, range.len() * items.size) }?;
        transferred.record(self.stream)
    }

    /// Copies between a chunk's array and its buffer, which must have no transfer under way.
    unsafe fn copy_on_host<R>(
        &self,
        packing: Packing,
        chunk: &Chunk,
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        let Chunk { items, range, .. } = chunk;
        let memory = &self.buffer(chunk).memory;
        let len = range.len() * items.size;
        let has_long_runs = items.dense_run_bytes().is_some_and(|len| len >= MIN_DIRECT_BYTES);
        let copy = |task: usize| {
            let start = task * TASK_BYTES;
            let first_item = range.start + start / items.size;
            // SAFETY: each task has its own items and its own part of the buffer. The caller may
            // access the array.
            unsafe {
                let first = memory.first().add(start);
                let bytes = std::slice::from_raw_parts_mut(first, TASK_BYTES.min(len - start));
                match packing {
                    Packing::Pack if has_long_runs => pack_uncached(items, first_item, bytes),
                    _ => items.copy(packing, first_item, bytes),
                }
            }
        };
        let threads = match len / BYTES_FOR_A_THREAD {
            0 | 1 => 1,
            useful => useful.min(MAX_THREADS).min(rayon::current_num_threads()),
        };
        self.gpu.copy_threads.share(threads, len.div_ceil(TASK_BYTES), copy, meanwhile)
    }

    /// Copies without staging if the items are long runs of pinned memory, and returns whether it
    /// did.
    unsafe fn copy_directly(
        &self,
        packing: Packing,
        items: &Items,
        on_gpu: *mut u8,
    ) -> Result<bool> {
        let Some(len) = items.dense_run_bytes().filter(|&len| len >= MIN_DIRECT_BYTES) else {
            return Ok(false);
        };
        if !items.runs(0..items.count()).all(|(first, _)| self.gpu.is_pinned(first, len)) {
            return Ok(false);
        }
        for (first, run) in items.runs(0..items.count()) {
            // SAFETY: the run lies inside the caller's array, and its place inside the GPU's copy.
            unsafe {
                self.enqueue(packing, first, on_gpu.wrapping_add(run.start * items.size), len)
            }?;
        }
        Ok(true)
    }

    unsafe fn enqueue(
        &self,
        packing: Packing,
        host: *mut u8,
        on_gpu: *mut u8,
        len: usize,
    ) -> Result<()> {
        // SAFETY: callers pass `len` bytes on each side that outlive the copy.
        self.gpu.call("copying between the host and the GPU", || unsafe {
            match packing {
                Packing::Pack => {
                    sys::cuMemcpyHtoDAsync_v2(on_gpu as u64, host.cast(), len, self.stream)
                }
                Packing::Unpack => {
                    sys::cuMemcpyDtoHAsync_v2(host.cast(), on_gpu as u64, len, self.stream)
                }
            }
        })
    }
}

/// Fills `packed` with the items from `first` on.
///
/// # Safety
/// The items lie in dense runs, and can be read.
unsafe fn pack_uncached(items: &Items, first: usize, packed: &mut [u8]) {
    for (address, run) in items.runs(first..first + packed.len() / items.size) {
        let len = run.len() * items.size;
        // SAFETY: the caller's promise.
        let from = unsafe { std::slice::from_raw_parts(address, len) };
        non_temporal::copy(from, &mut packed[(run.start - first) * items.size..][..len]);
    }
}

impl Drop for CopyStream {
    fn drop(&mut self) {
        // A copy in the work stream ends before its call returns.
        if self.stream == self.gpu.stream {
            return;
        }
        let _ = self.finish();
        // SAFETY: this value owns the stream, and is idle.
        let _ = self.gpu.within(|| unsafe { sys::cuStreamDestroy_v2(self.stream) });
    }
}
