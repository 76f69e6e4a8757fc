//! Launches kernels/two_passes.cu, which transforms pages, and columns as matrices.

mod split;

use std::sync::Arc;

pub(crate) use split::Split;

use super::Columns;
use super::operands::{Arrays, SourceArgument, Tables};
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, GpuProperties, KernelSpec, Specialised, Writer, mirror};

/// The ring may be this large even where L2 is smaller: waiting for a slot costs more than a miss.
const LEAST_RING_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Ring {
    cells: *mut u8,
    counters: *mut u8,
    slots: usize,
    lag: usize,
}
mirror!(Ring { cells, counters, slots, lag });

/// The source, the output and their items.
type Arguments<S> = (S, Writer, usize, Tables, Ring);

/// The C++ types that say what the passes do, and to which arrays.
pub(crate) struct Job {
    job: String,
    operands: String,
}

impl Job {
    /// `first` reads the source.
    pub fn new<S: SourceArgument>(job: String, first: &Columns, arrays: &Arrays) -> Self {
        let source = S::c_type(first, arrays.reader.streamed());
        Self { job, operands: format!("{source}, {}", arrays.writer.streamed()) }
    }

    pub fn kernel<S: SourceArgument>(
        &self,
        properties: &GpuProperties,
        split: &Split,
    ) -> KernelSpec<Arguments<S>> {
        let instance = format!(
            "transform_in_two_passes<{}, {}, {}, {}, {}>",
            self.job,
            split.c_arguments(),
            split.threads(),
            split.min_blocks(properties),
            self.operands
        );
        KernelSpec::new("two_passes.cu", instance, split.threads(), split.shared_bytes())
    }
}

pub(crate) struct TwoPasses<S> {
    gpu: Arc<Gpu>,
    split: Split,
    job: Job,
    fft_tables: [Buffer; 2],
    between: Buffer,
    cells: Buffer,
    counters: Buffer,
    kernel: Specialised<(), Arguments<S>>,
}

impl<S: SourceArgument> TwoPasses<S> {
    /// `between` has the factors that the job applies between the passes, if any.
    pub fn new(gpu: &Arc<Gpu>, split: Split, job: Job, between: Buffer) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            split,
            job,
            fft_tables: [split.ffts[0].tables(gpu)?, split.ffts[1].tables(gpu)?],
            between,
            cells: Buffer::empty(gpu),
            counters: Buffer::empty(gpu),
            kernel: Specialised::new(),
        })
    }

    /// # Safety
    /// The arrays are of the job's types, and hold this many `items` of its shape. So do the
    /// `weights` of each pass that has any.
    pub unsafe fn run(
        &mut self,
        source: S,
        output: Writer,
        items: usize,
        weights: [&Buffer; 2],
    ) -> Result<()> {
        let Self { gpu, split, job, fft_tables, between, cells, counters, kernel } = self;
        let kernel = kernel.get(gpu, (), |()| job.kernel(&gpu.properties, split))?;
        let groups = items.div_ceil(split.items);
        let tiles = split.tiles(0) + split.tiles(1);
        // Each running block holds two tickets. A tile seldom waits if those that it needs were
        // drawn before all of these, which holds for its points and for its slot.
        let ring_bytes = (gpu.properties.l2_bytes * 4 / 5).max(LEAST_RING_BYTES);
        let affordable = (ring_bytes / split.slot_bytes()).saturating_sub(1) / 2;
        let lag = (2 * kernel.resident_blocks).div_ceil(tiles).min(affordable).min(groups);
        let slots = (2 * lag + 1).min(groups);
        cells.reserve(slots * split.slot_bytes())?;
        let counter_bytes = (2 + 2 * slots) * size_of::<u64>();
        if counters.len() < counter_bytes {
            *counters = Buffer::of_bytes(gpu, &vec![0; counter_bytes])?;
        }

        let ring = Ring { cells: cells.first(), counters: counters.first(), slots, lag };
        let tables = Tables::new(weights, fft_tables, Some(between));
        let blocks = kernel.resident_blocks.min(groups * tiles);
        // SAFETY: the ring and the tables were made for this split. The rest is the caller's
        // promise.
        unsafe { gpu.launch(kernel, blocks, (source, output, items, tables, ring)) }
    }
}
