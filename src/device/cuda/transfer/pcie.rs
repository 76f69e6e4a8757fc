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

/// Pageable memory crosses in pieces of this size: one is filled while others cross.
const PIECE_BYTES: usize = 4 << 20;
/// The filled ones keep the link busy while the host launches work and fetches its results.
const PIECES: usize = 4;
/// A thread copies this much at a time, so that all end a piece at about the same moment.
const TASK_BYTES: usize = 64 << 10;
/// Less is not worth another thread.
const BYTES_FOR_A_THREAD: usize = 256 << 10;
/// This many outrun the link.
const MAX_THREADS: usize = 12;
/// Shorter runs of pinned memory are not worth a copy command each.
const MIN_DIRECT_BYTES: usize = 32 << 10;

/// A stream for copies, with its pinned buffers.
pub(crate) struct Lane {
    gpu: Arc<Gpu>,
    pub(crate) stream: sys::CUstream,
    /// Each is made when it is first needed.
    pieces: [Option<Box<Piece>>; PIECES],
    next_piece: usize,
}

// SAFETY: a stream may be used from any thread, through `Gpu::call`.
unsafe impl Send for Lane {}

struct Piece {
    memory: PinnedBuffer,
    crossed: Event,
}

/// Some items of a host array, and the piece that they cross in.
struct Parcel {
    items: Items,
    range: Range<usize>,
    piece: usize,
}

impl Lane {
    /// A lane with a stream of its own, which its owner orders against the work stream.
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self::on(gpu, gpu.create_stream()?))
    }

    /// A lane whose copies are in order with the work.
    pub fn in_work_stream(gpu: &Arc<Gpu>) -> Self {
        Self::on(gpu, gpu.stream)
    }

    fn on(gpu: &Arc<Gpu>, stream: sys::CUstream) -> Self {
        Self { gpu: gpu.clone(), stream, pieces: Default::default(), next_piece: 0 }
    }

    /// Copies `host` to its packed twin at `twin`, or back, and waits for the copy.
    ///
    /// # Safety
    /// As for [`Self::upload`] or [`Self::download`].
    pub unsafe fn copy_now(&mut self, packing: Packing, host: &View, twin: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise, and the lane is finished below even after an error.
        let enqueued = unsafe {
            match packing {
                Packing::Pack => self.upload(host, twin),
                Packing::Unpack => self.download(host, twin),
            }
        };
        enqueued.and(self.finish())
    }

    /// Enqueues a copy of `host` to its packed twin at `twin`.
    ///
    /// # Safety
    /// `host` can be read and `twin` has room for it, until the lane is finished.
    pub(crate) unsafe fn upload(&mut self, host: &View, mut twin: *mut u8) -> Result<()> {
        for items in host.items() {
            // SAFETY: here and below, the caller's promise covers the items and their place in the
            // twin.
            if !unsafe { self.copy_directly(Packing::Pack, &items, twin) }? {
                let mut filled = None;
                for range in chunks(items.count(), PIECE_BYTES / items.size) {
                    let parcel = self.parcel(items, range)?;
                    // SAFETY: as above. The new parcel's piece is idle, and the last one's is full.
                    unsafe {
                        let send_last = || self.cross(Packing::Pack, filled.as_ref(), twin);
                        self.copy_on_host(Packing::Pack, &parcel, send_last)?;
                    }
                    filled = Some(parcel);
                }
                // SAFETY: as above.
                unsafe { self.cross(Packing::Pack, filled.as_ref(), twin) }?;
            }
            twin = twin.wrapping_add(items.count() * items.size);
        }
        Ok(())
    }

    /// Copies the packed twin at `twin` into `host`. That is complete once the lane is finished.
    ///
    /// # Safety
    /// `host` is borrowed mutably and `twin` holds its elements, until the lane is finished.
    pub(crate) unsafe fn download(&mut self, host: &View, mut twin: *mut u8) -> Result<()> {
        for items in host.items() {
            // SAFETY: here and below, the caller's promise covers the items and their place in the
            // twin.
            if !unsafe { self.copy_directly(Packing::Unpack, &items, twin) }? {
                let mut arriving = None;
                for range in chunks(items.count(), PIECE_BYTES / items.size).map(Some).chain([None])
                {
                    let parcel = range.map(|range| self.parcel(items, range)).transpose()?;
                    // SAFETY: as above. The piece is left alone until its event is reached.
                    unsafe { self.cross(Packing::Unpack, parcel.as_ref(), twin) }?;
                    if let Some(arrived) = std::mem::replace(&mut arriving, parcel) {
                        self.piece(&arrived).crossed.wait()?;
                        // SAFETY: as above, and the link is done with the piece.
                        unsafe { self.copy_on_host(Packing::Unpack, &arrived, || ()) };
                    }
                }
                // All pieces are idle again.
                self.next_piece = 0;
            }
            twin = twin.wrapping_add(items.count() * items.size);
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        // Short copies then always take the same piece.
        self.next_piece = 0;
        self.gpu.finish(self.stream)
    }

    /// Takes the next piece for these items, and waits until the link is done with it.
    fn parcel(&mut self, items: Items, range: Range<usize>) -> Result<Parcel> {
        let index = self.next_piece;
        self.next_piece = (index + 1) % PIECES;
        let piece = &mut self.pieces[index];
        if let Some(piece) = piece {
            piece.crossed.wait()?;
        }
        let len = range.len() * items.size;
        piece.take_if(|piece| piece.memory.len() < len);
        if piece.is_none() {
            let memory = PinnedBuffer::new(&self.gpu, len.next_power_of_two())?;
            *piece = Some(Box::new(Piece { memory, crossed: Event::new(&self.gpu)? }));
        }
        Ok(Parcel { items, range, piece: index })
    }

    fn piece(&self, parcel: &Parcel) -> &Piece {
        self.pieces[parcel.piece].as_ref().expect("a parcel's piece has been made")
    }

    /// Enqueues the copy between a parcel's piece and its place in the items' twin.
    unsafe fn cross(&self, packing: Packing, parcel: Option<&Parcel>, twin: *mut u8) -> Result<()> {
        let Some(parcel @ Parcel { items, range, .. }) = parcel else { return Ok(()) };
        let Piece { memory, crossed } = self.piece(parcel);
        let place = twin.wrapping_add(range.start * items.size);
        // SAFETY: the piece and the caller's twin both hold the parcel's items.
        unsafe { self.enqueue(packing, memory.first(), place, range.len() * items.size) }?;
        crossed.record(self.stream)
    }

    /// Copies between a parcel's array and its piece, which the link must not be using.
    unsafe fn copy_on_host<R>(
        &self,
        packing: Packing,
        parcel: &Parcel,
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        let Parcel { items, range, .. } = parcel;
        let memory = &self.piece(parcel).memory;
        let len = range.len() * items.size;
        let has_long_runs = items.dense_run_bytes().is_some_and(|len| len >= MIN_DIRECT_BYTES);
        let copy = |task: usize| {
            let start = task * TASK_BYTES;
            let first_item = range.start + start / items.size;
            // SAFETY: each task has its own items and its own part of the piece. The caller may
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

    /// Copies without the pieces if the items are long runs of pinned memory, and says whether it
    /// did.
    unsafe fn copy_directly(&self, packing: Packing, items: &Items, twin: *mut u8) -> Result<bool> {
        let Some(len) = items.dense_run_bytes().filter(|&len| len >= MIN_DIRECT_BYTES) else {
            return Ok(false);
        };
        if !items.runs(0..items.count()).all(|(first, _)| self.gpu.is_pinned(first, len)) {
            return Ok(false);
        }
        for (first, run) in items.runs(0..items.count()) {
            // SAFETY: the run lies inside the caller's array, and its place inside the twin.
            unsafe {
                self.enqueue(packing, first, twin.wrapping_add(run.start * items.size), len)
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
        self.gpu.call("copying over the link", || unsafe {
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

impl Drop for Lane {
    fn drop(&mut self) {
        // A copy in the work stream ends before its call returns.
        if self.stream == self.gpu.stream {
            return;
        }
        let _ = self.finish();
        // SAFETY: the stream is this lane's, and is idle.
        let _ = self.gpu.within(|| unsafe { sys::cuStreamDestroy_v2(self.stream) });
    }
}
