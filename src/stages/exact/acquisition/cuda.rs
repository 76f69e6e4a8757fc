//! Acquisition on a GPU, as column transforms that mix and multiply while they load. See
//! kernels/acquisition.cuh.

use std::ops::Range;
use std::sync::Arc;

use super::{Acquisition, Shift, for_each_map};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, collected};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::cuda::{Buffer, Gpu, Reader, ReaderType, mirror};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Columns, FftChoice, SourceArgument};

/// The spectra of as many pages as fill this are worked out together.
const SPECTRA_BYTES: usize = 64 << 20;

mirror!(Shift { spectrum, bins });

/// Its inputs are the signal and a table with the turns of each column.
#[derive(Clone, Copy)]
#[repr(C)]
struct MixedDown {
    signal: Reader,
    turns: *mut f64,
}
mirror!(MixedDown { signal, turns });

impl SourceArgument for MixedDown {
    fn c_type(_: &Columns, reader: ReaderType) -> String {
        format!("MixedDown<{reader}>")
    }

    fn new(gpu: &Gpu, columns: &Columns, inputs: &[Input<'_>]) -> Self {
        Self { signal: Reader::new(gpu, &inputs[0]), turns: table(columns, &inputs[1]) }
    }
}

/// Its inputs are the code's spectrum, the signal's spectra, which are stored alike, and a table
/// with the shift of each column.
#[derive(Clone, Copy)]
#[repr(C)]
struct CrossSpectra {
    code: Reader,
    spectra: Reader,
    shifts: *mut Shift,
}
mirror!(CrossSpectra { code, spectra, shifts });

impl SourceArgument for CrossSpectra {
    fn c_type(columns: &Columns, reader: ReaderType) -> String {
        format!("CrossSpectra<{reader}, {}>", columns.rows)
    }

    fn new(gpu: &Gpu, columns: &Columns, inputs: &[Input<'_>]) -> Self {
        let [code, spectra] = [0, 1].map(|index| Reader::new(gpu, &inputs[index]));
        Self { code, spectra, shifts: table(columns, &inputs[2]) }
    }
}

/// The address of some `bytes` that hold an entry for each column.
fn table<Entry>(columns: &Columns, bytes: &Input<'_>) -> *mut Entry {
    assert_eq!(bytes.view().shape[0], columns.columns * size_of::<Entry>());
    bytes.view().re.first.cast()
}

/// One column as `count` of them. A transform takes its shape from its first input.
fn repeat_column(column: Input<'_>, count: usize) -> Input<'_> {
    column.swap_axes(1, 2).repeat_page(count).swap_axes(1, 2)
}

struct GpuAcquisition {
    plan: Acquisition,
    /// For each round as many as the most, so that one kernel serves all.
    fractions: Buffer,
    shifts: Buffer,
    transform_code: Box<dyn Stage>,
    transform_signal: Box<dyn Stage>,
    /// For a whole round, and for a shorter last one.
    inverses: Vec<Box<dyn Stage>>,
    codes: Memory,
    spectra: Memory,
}

pub(super) fn stage(
    plan: Acquisition,
    function: CellFunction,
    device: &Device,
    gpu: &Arc<Gpu>,
) -> Result<Box<dyn Stage>> {
    let Acquisition { len, first_lag, lags, precision, ref rounds } = plan;
    let spectra = plan.most_spectra();
    let fraction = |index: usize| {
        rounds[index / spectra].fractions.get(index % spectra).map_or(0.0, |&turns| turns)
    };
    let fractions = collected((0..rounds.len() * spectra).map(fraction))?;
    let shifts = rounds.iter().flat_map(|round| &round.shifts);
    let shifts: Vec<_> = shifts.map(|shift| [shift.spectrum, shift.bins]).collect();

    let forward = |columns| Columns::plain(len, columns, len, precision);
    let mut row_counts: Vec<_> = rounds.iter().map(|round| round.rows.len()).collect();
    row_counts.dedup();
    let inverses = row_counts.into_iter().map(|rows| {
        Columns { inverse: true, first_bin: first_lag, bins: lags, function, ..forward(rows) }
            .stage_reading::<CrossSpectra>(gpu)
    });
    Ok(Box::new(GpuAcquisition {
        fractions: Buffer::of_bytes(gpu, bytemuck::cast_slice(&fractions))?,
        shifts: Buffer::of_bytes(gpu, bytemuck::cast_slice(&shifts))?,
        transform_code: forward(1).stage(device, FftChoice::Auto)?.0,
        transform_signal: forward(spectra).stage_reading::<MixedDown>(gpu)?,
        inverses: inverses.collect::<Result<_>>()?,
        codes: Memory::empty(device),
        spectra: Memory::empty(device),
        plan,
    }))
}

impl Stage for GpuAcquisition {
    fn run(&mut self, signals: &[Input<'_>], mut maps: AnyOutput<'_>) -> Result<()> {
        let plan = &self.plan;
        plan.assert_shapes(signals, &maps);
        let element = plan.precision.complex();
        let count = plan.most_spectra();
        let page_bytes = (1 + count) * plan.len * element.size();
        for pages in chunks(maps.view().shape[2], (SPECTRA_BYTES / page_bytes).max(1)) {
            let [code, signal] =
                [0, 1].map(|index| plan.distinct_pages(signals[index], pages.clone()));
            let mut codes = self.codes.output(element, code.view().shape, COLUMN_MAJOR)?;
            self.transform_code.run(&[code], codes.reborrow())?;
            let codes = for_each_map(codes.into_input(), pages.len());
            let signal = repeat_column(signal, count);

            for (index, round) in plan.rounds.iter().enumerate() {
                let fractions = entries::<f64>(&self.fractions, index * count..(index + 1) * count);
                let fractions = fractions.repeat_page(signal.view().shape[2]);
                let mut spectra =
                    self.spectra.output(element, signal.view().shape, COLUMN_MAJOR)?;
                self.transform_signal.run(&[signal, fractions], spectra.reborrow())?;

                let rows = round.rows.clone();
                let inputs = [
                    repeat_column(codes, rows.len()),
                    for_each_map(spectra.into_input(), pages.len()),
                    entries::<Shift>(&self.shifts, rows.clone()).repeat_page(pages.len()),
                ];
                let inverse =
                    &mut self.inverses[usize::from(rows.len() < plan.rounds[0].rows.len())];
                let mut maps = maps.slice(2, pages.clone());
                inverse.run(&inputs, maps.slice(0, rows).swap_axes(0, 1))?;
            }
        }
        Ok(())
    }
}

/// The bytes of some entries of a table.
fn entries<Entry>(table: &Buffer, range: Range<usize>) -> Input<'_> {
    table
        .bytes(table.len())
        .slice(0, range.start * size_of::<Entry>()..range.end * size_of::<Entry>())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_both_sources() {
    use crate::array::Precision::{Double, Single};

    Columns::assert_compiles_reading::<MixedDown>(Double);
    Columns::assert_compiles_reading::<CrossSpectra>(Single);
}
