//! Work across the channels of a frame, which are consecutive pages: sums of their powers, weighted
//! sums, and a few of their cells for the host.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use num_complex::Complex64;

use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::{Backend, Device};

/// Every array lies on the device that the passes were made for, and has any strides.
pub(crate) trait ChannelPasses: Send {
    /// Stores `function` of the root of a sum of powers. A frame of the output has `kept` pages,
    /// and page `k` sums the pages `k`, `k + kept`, … of that frame of `maps`.
    ///
    /// The root is right even where the powers are out of the precision's range.
    fn sum_powers(
        &mut self,
        maps: Input<'_>,
        kept: usize,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()>;

    /// Stores `function` of `Σ weights[c, n] · maps[.., .., c]` in page `n` of each frame. Channels
    /// past the last row of `weights` are not read.
    ///
    /// `weights` has the precision's complex type, and dense columns.
    fn combine(
        &mut self,
        maps: Input<'_>,
        weights: Input<'_>,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()>;

    /// Fills `cells` with all `channels` of each place: a row, a column and a frame. Blocks until
    /// the GPU finishes.
    fn gather(
        &mut self,
        maps: Input<'_>,
        channels: usize,
        places: &[[usize; 3]],
        cells: &mut [Complex64],
    ) -> Result<()>;
}

pub(crate) fn channel_passes(
    device: &Device,
    precision: Precision,
) -> Result<Box<dyn ChannelPasses>> {
    Ok(match device.backend() {
        Backend::Cpu => cpu::passes(precision),
        #[cfg(feature = "cuda")]
        Backend::Gpu(gpu) => Box::new(cuda::GpuPasses::new(device, gpu, precision)?),
    })
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Sizes {
    rows: usize,
    columns: usize,
    frames: usize,
    /// The pages of one frame of the input.
    read: usize,
    /// The pages of one frame of the output.
    written: usize,
}

impl Sizes {
    /// Panics unless both arrays hold the same whole frames.
    fn of(maps: &Input<'_>, output: &AnyOutput<'_>, written: usize) -> Self {
        let [rows, columns, pages] = output.view().shape;
        let frames = pages / written;
        let read = maps.view().shape[2] / frames;
        assert_eq!(pages, frames * written);
        assert_eq!(maps.view().shape, [rows, columns, frames * read]);
        Self { rows, columns, frames, read, written }
    }
}

/// Both arrays, transposed if that makes the columns of `maps` their runs in memory.
fn along_memory<'a, 'b>(maps: Input<'a>, output: AnyOutput<'b>) -> (Input<'a>, AnyOutput<'b>) {
    if maps.view().is_row_major() || maps.view().shape[0] == 1 {
        (maps.swap_axes(0, 1), output.swap_axes(0, 1))
    } else {
        (maps, output)
    }
}

/// Panics unless every place lies inside `maps`, and `cells` has room for just their channels.
fn assert_places_fit(
    maps: &Input<'_>,
    channels: usize,
    places: &[[usize; 3]],
    cells: &[Complex64],
) {
    let [rows, columns, pages] = maps.view().shape;
    let ends = [rows, columns, pages / channels];
    assert!(places.iter().all(|place| (0..3).all(|axis| place[axis] < ends[axis])));
    assert_eq!(cells.len(), channels * places.len());
}
