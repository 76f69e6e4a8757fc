//! CFAR on a GPU: one kernel, which writes the mask or the thresholds, or appends to a list of
//! hits. See kernels/cfar.cu.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ndarray::aview_mut1;

use super::detector::Rule;
use super::{CfarMethod, Detector, Hit, Search};
use crate::array::{AnyOutput, Input, Output, Place, Precision, Scalar, zeros};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, GpuPlane, KernelSpec, Mirrored, Reader, ReaderType, Specialised, mirror,
};
use crate::device::stage::Stage;
use crate::device::{Device, HostTransfer, Memory};

const THREADS: usize = 512;
/// A tile's rows and columns, unless the window is larger.
const TILE_SIDE: usize = 32;
/// What the blocks' scratch may take together, where it does not fit in shared memory.
const SCRATCH_BYTES: usize = 64 << 20;
/// The hits that there is room for at first. A map with more is searched again.
const FIRST_CAPACITY: usize = 4096;
/// This many hits take no longer to download than their count alone.
const LEAST_EXPECTED: usize = 128;

#[derive(Clone, Copy)]
#[repr(C)]
struct MapAxis {
    len: usize,
    first_excluded: usize,
    end_excluded: usize,
    is_circular: usize,
}
mirror!(MapAxis { len, first_excluded, end_excluded, is_circular });

mirror!(Rule { factor, cells, outer, inner, rank });
mirror!(Hit { page, column, row, power, noise, neighbours });

/// The kernel's run-time description of the maps and the test.
#[derive(Clone, Copy)]
#[repr(C)]
struct Scan {
    rows: MapAxis,
    columns: MapAxis,
    pages: usize,
    rules: *mut Rule,
    least_share: f64,
    scratch: *mut f64,
    scratch_len: usize,
}
mirror!(Scan { rows, columns, pages, rules, least_share, scratch, scratch_len });

/// Where the kernel's decisions go.
trait Sink: Mirrored {
    const C_TYPE: &str;
}

#[derive(Clone, Copy)]
#[repr(C)]
struct MaskSink {
    mask: GpuPlane,
}
mirror!(MaskSink { mask });

impl Sink for MaskSink {
    const C_TYPE: &str = "MaskSink";
}

#[derive(Clone, Copy)]
#[repr(C)]
struct ThresholdSink {
    thresholds: GpuPlane,
    /// A [`Scale`].
    scale: usize,
}
mirror!(ThresholdSink { thresholds, scale });

impl Sink for ThresholdSink {
    const C_TYPE: &str = "ThresholdSink";
}

/// The kernel's enum of this name.
#[derive(Clone, Copy)]
enum Scale {
    Amplitude = 0,
    Power = 1,
    Decibels = 2,
}

impl Scale {
    fn of(unit: Unit) -> Self {
        match unit {
            Unit::Complex | Unit::Magnitude => Self::Amplitude,
            Unit::Power => Self::Power,
            Unit::Db => Self::Decibels,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct ListSink {
    count: *mut usize,
    hits: *mut Hit,
    capacity: usize,
}
mirror!(ListSink { count, hits, capacity });

impl Sink for ListSink {
    const C_TYPE: &str = "ListSink";
}

type Kernels<S> = Specialised<Variant, (Reader, S, Scan)>;

impl MapAxis {
    fn new(len: usize, excluded: &Range<usize>, is_circular: bool) -> Self {
        let [first_excluded, end_excluded] = [excluded.start.min(len), excluded.end.min(len)];
        Self { len, first_excluded, end_excluded, is_circular: is_circular.into() }
    }
}

/// What the kernel knows of an axis when it is compiled. The limit on a window keeps a tile's
/// indices within an int.
#[derive(Clone, Copy, PartialEq)]
struct AxisTiling {
    guard: usize,
    train: usize,
    tile: usize,
    wraps: bool,
}

impl AxisTiling {
    fn new(len: usize, guard: usize, train: usize, wraps: bool) -> Self {
        // With tiles that grow with the window, the cells read around them are a bounded share of
        // the work.
        Self { guard, train, tile: TILE_SIDE.max(guard + train).min(len), wraps }
    }

    fn padded(&self) -> usize {
        self.tile + 2 * (self.guard + self.train)
    }
}

impl fmt::Display for AxisTiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MapAxis<{}, {}, {}, {}>", self.guard, self.train, self.tile, self.wraps)
    }
}

/// The values in the kernel's `Tile`. The order statistic uses only its first matrix.
fn scratch_len([rows, columns]: [AxisTiling; 2], method: CfarMethod) -> usize {
    let tall = (rows.padded() + 1) | 1;
    let low = rows.tile | 1;
    let pitches = if method == CfarMethod::OrderStatistic { tall } else { 2 * tall + 3 * low };
    (columns.padded() + 1) * pitches
}

/// What the kernel is specialised for.
#[derive(Clone, Copy, PartialEq)]
struct Variant {
    method: CfarMethod,
    unit: Unit,
    reader: ReaderType,
    tiling: [AxisTiling; 2],
    is_shared: bool,
}

impl Variant {
    fn spec<S: Sink>(self) -> KernelSpec<(Reader, S, Scan)> {
        let Self { reader, tiling: [rows, columns], is_shared, .. } = self;
        let shared_bytes =
            if is_shared { scratch_len(self.tiling, self.method) * size_of::<f64>() } else { 0 };
        let method = match self.method {
            CfarMethod::CellAveraging => "CELL_AVERAGING",
            CfarMethod::GreatestOf => "GREATEST_OF",
            CfarMethod::SmallestOf => "SMALLEST_OF",
            CfarMethod::OrderStatistic => "ORDER_STATISTIC",
        };
        let scale = match Scale::of(self.unit) {
            Scale::Amplitude => "AMPLITUDE",
            Scale::Power => "POWER",
            Scale::Decibels => "DECIBELS",
        };
        let sink = S::C_TYPE;
        let tiles = format!("{rows}, {columns}, {is_shared}, {THREADS}");
        let instance = format!("test_cells<{method}, {scale}, {reader}, {sink}, {tiles}>");
        KernelSpec::new("cfar.cu", instance, THREADS, shared_bytes)
    }
}

struct Launcher {
    gpu: Arc<Gpu>,
    axes: [MapAxis; 2],
    tiling: [AxisTiling; 2],
    method: CfarMethod,
    unit: Unit,
    precision: Precision,
    rules: Buffer,
    least_share: f64,
    scratch: Buffer,
}

impl Launcher {
    /// Enqueues the test of `maps`, which are on the GPU and have the plan's shape.
    ///
    /// # Safety
    /// The sink has room for its part of these maps until the stream has passed the kernel.
    unsafe fn launch<S: Sink>(
        &mut self,
        kernels: &mut Kernels<S>,
        maps: &Input<'_>,
        sink: S,
    ) -> Result<()> {
        let Self { ref gpu, axes: [rows, columns], tiling, method, .. } = *self;
        let pages = maps.view().shape[2];
        assert_eq!(maps.view().shape, [rows.len, columns.len, pages]);
        let scratch_len = scratch_len(tiling, method);
        let block_bytes = scratch_len * size_of::<f64>();
        let is_shared = block_bytes <= gpu.properties.max_shared_bytes_per_block;
        let unit = if maps.view().element.complex { Unit::Complex } else { self.unit };
        let variant = Variant {
            method,
            unit,
            reader: ReaderType::of(maps, self.precision),
            tiling,
            is_shared,
        };
        let kernel = kernels.get(gpu, variant, Variant::spec)?;

        let mut blocks =
            pages * rows.len.div_ceil(tiling[0].tile) * columns.len.div_ceil(tiling[1].tile);
        if !is_shared {
            blocks = blocks.min(kernel.resident_blocks).min((SCRATCH_BYTES / block_bytes).max(1));
            self.scratch.reserve(blocks * block_bytes)?;
        }
        let scan = Scan {
            rows,
            columns,
            pages,
            rules: self.rules.first().cast(),
            least_share: self.least_share,
            scratch: self.scratch.first().cast(),
            scratch_len,
        };
        // SAFETY: the shape was checked, each block has its scratch, and the sink is the caller's
        // promise.
        unsafe { gpu.launch(kernel, blocks, (Reader::new(gpu, maps), sink, scan)) }
    }
}

struct GpuSearch {
    launcher: Launcher,
    masking: Kernels<MaskSink>,
    thresholding: Kernels<ThresholdSink>,
    listing: Kernels<ListSink>,
    transfer: HostTransfer,
    /// The copy of maps that came from the host.
    uploaded: Memory,
    /// A header the size of a hit, whose first field is the count, and then the hits. So one
    /// download brings both.
    list: Buffer,
    capacity: usize,
    /// The hits that are downloaded before their count is known.
    expected: usize,
}

pub(super) fn search(
    device: &Device,
    gpu: &Arc<Gpu>,
    detector: &Detector,
    precision: Precision,
) -> Result<Box<dyn Search>> {
    let Detector { shape, settings, .. } = detector;
    let launcher = Launcher {
        gpu: gpu.clone(),
        axes: [
            MapAxis::new(shape[0], &settings.excluded_rows, settings.circular[0]),
            MapAxis::new(shape[1], &settings.excluded_columns, settings.circular[1]),
        ],
        tiling: [0, 1].map(|axis| {
            AxisTiling::new(
                shape[axis],
                settings.guard[axis],
                settings.train[axis],
                settings.wraps(axis),
            )
        }),
        method: settings.method,
        unit: settings.unit,
        precision,
        rules: Buffer::of_bytes(gpu, bytemuck::cast_slice(&detector.rules))?,
        least_share: detector.least_share,
        scratch: Buffer::empty(gpu),
    };
    Ok(Box::new(GpuSearch {
        launcher,
        masking: Specialised::new(),
        thresholding: Specialised::new(),
        listing: Specialised::new(),
        transfer: HostTransfer::new(device)?,
        uploaded: Memory::empty(device),
        list: Buffer::empty(gpu),
        capacity: FIRST_CAPACITY,
        expected: LEAST_EXPECTED,
    }))
}

impl Stage for GpuSearch {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        assert_eq!(inputs[0].view().shape, output.view().shape);
        let Launcher { ref gpu, unit, precision, .. } = self.launcher;
        if output.view().element.scalar != Scalar::Bool {
            let thresholds = GpuPlane::of_reals(gpu, &output, precision);
            let sink = ThresholdSink { thresholds, scale: Scale::of(unit) as usize };
            // SAFETY: the output has a real of the reader's precision for each cell.
            return unsafe { self.launcher.launch(&mut self.thresholding, &inputs[0], sink) };
        }
        let sink = MaskSink { mask: GpuPlane::of_mask(gpu, &output) };
        // SAFETY: the mask has a bool for each cell.
        unsafe { self.launcher.launch(&mut self.masking, &inputs[0], sink) }
    }
}

impl Search for GpuSearch {
    fn start_list(&mut self, maps: Input<'_>) -> Result<()> {
        let is_on_host = maps.view().place == Place::Host;
        let maps = if is_on_host { self.transfer.upload(maps, &mut self.uploaded)? } else { maps };
        self.list.reserve((1 + self.capacity) * size_of::<Hit>())?;
        self.list.clear((1 + self.expected) * size_of::<Hit>())?;
        let first = self.list.first();
        let sink = ListSink {
            count: first.cast(),
            hits: first.cast::<Hit>().wrapping_add(1),
            capacity: self.capacity,
        };
        // SAFETY: the buffer holds a count and `capacity` hits.
        unsafe { self.launcher.launch(&mut self.listing, &maps, sink) }
    }

    fn finish_list(&mut self, maps: Input<'_>, hits: &mut Vec<Hit>) -> Result<()> {
        *hits = fetch(&mut self.transfer, &self.list, self.expected)?;
        let count = hits[0].page;
        if count > self.capacity {
            self.capacity = count.next_power_of_two();
            self.start_list(maps)?;
        }
        if count > self.expected {
            *hits = fetch(&mut self.transfer, &self.list, count)?;
        }
        self.expected = (count + count / 4).clamp(LEAST_EXPECTED, FIRST_CAPACITY);
        hits.truncate(1 + count);
        hits.swap_remove(0);
        Ok(())
    }
}

/// Downloads a list's header and this many `hits`. Blocks until the GPU finishes.
fn fetch(transfer: &mut HostTransfer, list: &Buffer, hits: usize) -> Result<Vec<Hit>> {
    let mut cells: Vec<Hit> = zeros(1 + hits)?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut cells);
    transfer.download(list.bytes(bytes.len()), Output::from(aview_mut1(bytes)).any)?;
    Ok(cells)
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    use crate::device::cuda::assert_compiles;

    let [paired, split, real] = ReaderType::samples(Precision::Single);
    let variant = |method, unit, reader, train, is_shared: bool| {
        let tiling =
            [AxisTiling::new(1024, 2, 8, !is_shared), AxisTiling::new(256, 2, train, false)];
        Variant { method, unit, reader, tiling, is_shared }
    };
    let averaging = variant(CfarMethod::CellAveraging, Unit::Complex, paired, 8, true);
    let greatest = variant(CfarMethod::GreatestOf, Unit::Complex, split, 0, false);
    let ordered = variant(CfarMethod::OrderStatistic, Unit::Db, real, 8, true);
    assert_compiles(&[averaging.spec::<MaskSink>()]);
    let wide = Variant { reader: ReaderType::samples(Precision::Double)[0], ..averaging };
    assert_compiles(&[wide, ordered].map(Variant::spec::<ThresholdSink>));
    assert_compiles(&[greatest, ordered].map(Variant::spec::<ListSink>));
}
