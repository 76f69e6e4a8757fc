//! Memory on either kind of device, and copies to and from it.

use std::ops::Range;

use super::{Backend, Device};
use crate::array::{
    AnyOutput, COLUMN_MAJOR, ElementType, Input, Packing, Place, Plane, Shape, View, checked_bytes,
    zeros,
};
use crate::base::error::Result;
#[cfg(feature = "cuda")]
use crate::device::cuda::{Buffer, CopyStream, PinnedBuffer};

/// Bytes that a device's stages work on directly. They are aligned for any element.
pub(crate) struct Memory {
    place: Place,
    storage: Storage,
}

enum Storage {
    Host(HostWords),
    #[cfg(feature = "cuda")]
    Pinned(PinnedBuffer),
    #[cfg(feature = "cuda")]
    Gpu(Buffer),
}

/// Host memory that is accessed only through the raw pointer `first`, as a GPU's memory is.
struct HostWords {
    first: *mut u8,
    len: usize,
    _words: Vec<u64>,
}

// SAFETY: the pointer is into the vector, which this owns.
unsafe impl Send for HostWords {}
// SAFETY: as for `Send`. Writing needs the `Memory` borrowed mutably.
unsafe impl Sync for HostWords {}

impl HostWords {
    /// The allocator puts large blocks 16 bytes past a page, where some processors copy a file
    /// three times slower.
    const ALIGNMENT: usize = 64;

    fn empty() -> Self {
        Self { first: std::ptr::dangling_mut::<u64>().cast(), len: 0, _words: Vec::new() }
    }

    fn zeros(len: usize) -> Result<Self> {
        let mut words: Vec<u64> = zeros((len + Self::ALIGNMENT).div_ceil(size_of::<u64>()))?;
        let first = words
            .as_mut_ptr()
            .cast::<u8>()
            .map_addr(|address| address.next_multiple_of(Self::ALIGNMENT));
        Ok(Self { first, len, _words: words })
    }
}

impl Memory {
    /// Empty memory, which is allocated by the first [`output`](Self::output).
    pub fn empty(device: &Device) -> Self {
        let storage = match device.backend() {
            Backend::Cpu => Storage::Host(HostWords::empty()),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Storage::Gpu(Buffer::empty(gpu)),
        };
        Self { place: device.place(), storage }
    }

    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        let mut memory = Self::empty(device);
        memory.reserve(len)?;
        #[cfg(feature = "cuda")]
        if let Storage::Gpu(buffer) = &mut memory.storage {
            buffer.clear(len)?;
        }
        Ok(memory)
    }

    /// Bytes on the host that `device` reaches fastest. They may hold anything, and cannot grow.
    pub fn pinned(device: &Device, len: usize) -> Result<Self> {
        match device.backend() {
            Backend::Cpu => Self::zeros(device, len),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Ok(Self {
                place: Place::Host,
                storage: Storage::Pinned(PinnedBuffer::new(gpu, len)?),
            }),
        }
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// The first byte. Whoever writes through it borrows this memory mutably.
    pub fn first(&self) -> *mut u8 {
        match &self.storage {
            Storage::Host(words) => words.first,
            #[cfg(feature = "cuda")]
            Storage::Pinned(buffer) => buffer.first(),
            #[cfg(feature = "cuda")]
            Storage::Gpu(buffer) => buffer.first(),
        }
    }

    /// All of it, which must be on the host.
    pub fn host_bytes(&self) -> &[u8] {
        // SAFETY: the bytes are on the host, were given values by the system, and are borrowed.
        unsafe { std::slice::from_raw_parts(self.first(), self.host_len()) }
    }

    pub fn host_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `host_bytes`, and they are borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.first(), self.host_len()) }
    }

    fn host_len(&self) -> usize {
        assert_eq!(self.place, Place::Host, "a GPU's memory is not read by the host");
        self.len()
    }

    fn len(&self) -> usize {
        match &self.storage {
            Storage::Host(words) => words.len,
            #[cfg(feature = "cuda")]
            Storage::Pinned(buffer) => buffer.len(),
            #[cfg(feature = "cuda")]
            Storage::Gpu(buffer) => buffer.len(),
        }
    }

    /// The elements that these `bytes` of it hold.
    pub fn vector(&self, element: ElementType, bytes: Range<usize>) -> Input<'_> {
        assert!(bytes.end <= self.len() && bytes.start.is_multiple_of(element.size()));
        let shape = [bytes.len() / element.size(), 1, 1];
        let first = self.first().wrapping_add(bytes.start);
        let plane = Plane::packed(first, shape, element.size(), COLUMN_MAJOR);
        let view = View { rank: 1, ..View::interleaved(self.place, element, shape, plane) };
        // SAFETY: the elements are aligned and lie inside the memory, which is borrowed.
        unsafe { Input::new(view) }
    }

    /// The memory as an array with no gaps, with its `axes` from the fastest to the slowest.
    ///
    /// It keeps its contents unless it has to grow.
    pub fn output(
        &mut self,
        element: ElementType,
        shape: Shape,
        axes: [usize; 3],
    ) -> Result<AnyOutput<'_>> {
        self.reserve(checked_bytes(&shape, element.size())?)?;
        let plane = Plane::packed(self.first(), shape, element.size(), axes);
        // SAFETY: the memory is large enough and aligned, and is borrowed mutably.
        Ok(unsafe { AnyOutput::new(View::interleaved(self.place, element, shape, plane)) })
    }

    fn reserve(&mut self, len: usize) -> Result<()> {
        match &mut self.storage {
            Storage::Host(host) if len > host.len => *host = HostWords::zeros(len)?,
            Storage::Host(_) => {}
            #[cfg(feature = "cuda")]
            Storage::Pinned(buffer) => {
                assert!(len <= buffer.len(), "pinned memory is made at its full size")
            }
            #[cfg(feature = "cuda")]
            Storage::Gpu(buffer) => buffer.reserve(len)?,
        }
        Ok(())
    }
}

/// Copies arrays between the host and a device, in order with the device's work, and waits for each
/// copy.
pub(crate) enum HostTransfer {
    Cpu,
    #[cfg(feature = "cuda")]
    Gpu(CopyStream),
}

impl HostTransfer {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(match device.backend() {
            Backend::Cpu => Self::Cpu,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Self::Gpu(CopyStream::in_work_stream(gpu)),
        })
    }

    /// A transfer whose copies overlap the device's work. That work must not use their memory.
    pub fn beside_the_work(device: &Device) -> Result<Self> {
        Ok(match device.backend() {
            Backend::Cpu => Self::Cpu,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Self::Gpu(CopyStream::new(gpu)?),
        })
    }

    /// Copies a host array into `memory`, without its gaps, and returns the copy.
    pub fn upload<'m>(&mut self, input: Input<'_>, memory: &'m mut Memory) -> Result<Input<'m>> {
        assert_eq!(input.view().place, Place::Host);
        memory.reserve(checked_bytes(&input.view().shape, input.view().element.size())?)?;
        // SAFETY: the input can be read. The memory has room for its packed copy, and stays
        // borrowed by the result.
        unsafe {
            self.copy(Packing::Pack, input.view(), memory.first())?;
            let packed = Input::new(input.view().packed_copy(memory.place, memory.first()));
            Ok(packed.scaled(input.scaling.scale, input.scaling.offset))
        }
    }

    /// Copies an array on the device into a host array. The source must be laid out as that array's
    /// packed copy.
    pub fn download(&mut self, source: Input<'_>, target: AnyOutput<'_>) -> Result<()> {
        let (source, target) = (source.view(), target.view());
        if source.packed_bytes() == 0 {
            return Ok(());
        }
        assert_is_packed_copy(source, target);
        // SAFETY: the target is borrowed mutably, and the source was just checked to be its packed
        // copy.
        unsafe { self.copy(Packing::Unpack, target, source.re.first) }
    }

    /// Does a [`download`](Self::download), and calls `meanwhile`. If the array is small, a GPU
    /// goes on with the work that `meanwhile` enqueues while the host looks at the array.
    pub fn download_during(
        &mut self,
        source: Input<'_>,
        target: AnyOutput<'_>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Gpu(stream) if CopyStream::is_one_chunk(target.view()) => {
                assert_is_packed_copy(source.view(), target.view());
                // SAFETY: as in `download`, and the source stays borrowed.
                unsafe { stream.download_during(target.view(), source.view().re.first, meanwhile) }
            }
            _ => self.download(source, target).and_then(|()| meanwhile()),
        }
    }

    /// # Safety
    /// `host` may be accessed as `packing` needs, and its packed copy lies at `packed` on this
    /// device.
    unsafe fn copy(&mut self, packing: Packing, host: &View, mut packed: *mut u8) -> Result<()> {
        match self {
            _ if host.packed_bytes() == 0 => Ok(()),
            Self::Cpu => {
                for items in host.items() {
                    let len = items.count() * items.size;
                    // SAFETY: the caller's promise.
                    unsafe { items.copy(packing, 0, std::slice::from_raw_parts_mut(packed, len)) };
                    packed = packed.wrapping_add(len);
                }
                Ok(())
            }
            #[cfg(feature = "cuda")]
            // SAFETY: the caller's promise.
            Self::Gpu(copies) => unsafe { copies.copy_now(packing, host, packed) },
        }
    }
}

fn assert_is_packed_copy(copy: &View, host: &View) {
    let packed = host.packed_copy(copy.place, copy.re.first);
    let has_its_strides = (0..3)
        .all(|axis| packed.shape[axis] <= 1 || packed.re.strides[axis] == copy.re.strides[axis]);
    assert!(
        has_its_strides
            && packed.shape == copy.shape
            && packed.element == copy.element
            && host.place == Place::Host
    );
}
