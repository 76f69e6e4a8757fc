//! The standard column transform on a GPU, for every size: one pass that pads, the batched 1-D
//! cuFFT call, and a last pass unless cuFFT can write the output itself. See
//! kernels/columns_cufft.cu.

use std::sync::Arc;

use super::Columns;
use super::operands::{Arrays, SourceArgument};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::device::cuda::{
    Buffer, CufftPlans, Gpu, KernelSpec, ReaderType, Specialised, Writer, WriterType, c_type,
    mirror, run_address,
};
use crate::device::stage::{Stage, chunks};

const FILE: &str = "columns_cufft.cu";
/// A batch is about a third of the L2 cache, so that cuFFT finds it there, but within these bounds.
const BATCH_BYTES: (usize, usize) = (4 << 20, 16 << 20);
/// In the passes, each thread moves this many cells at a time.
const CELLS_FOR_A_THREAD: usize = 4;

#[derive(Clone, Copy)]
#[repr(C)]
struct ColumnBatch {
    first: usize,
    count: usize,
    columns_in_page: usize,
    rows: usize,
    nfft: usize,
    first_bin: usize,
    bins: usize,
    negates_odd_rows: usize,
}
mirror!(ColumnBatch {
    first,
    count,
    columns_in_page,
    rows,
    nfft,
    first_bin,
    bins,
    negates_odd_rows
});

/// The source, the padded columns and the weights.
type PadArguments<S> = (S, *mut u8, *mut u8, ColumnBatch);
/// The spectra and the output.
type StoreArguments = (*mut u8, Writer, ColumnBatch);

pub(super) struct CufftColumns<S> {
    gpu: Arc<Gpu>,
    columns: Columns,
    weights: Buffer,
    plans: CufftPlans,
    padded: Buffer,
    pad: Specialised<(ReaderType, bool), PadArguments<S>>,
    store: Specialised<(WriterType, bool), StoreArguments>,
}

fn pad_kernel<S: SourceArgument>(
    columns: &Columns,
    (reader, is_row_major): (ReaderType, bool),
) -> KernelSpec<PadArguments<S>> {
    let source_type = S::c_type(columns, reader);
    let instance = format!("pad_columns<{is_row_major}, {source_type}>");
    KernelSpec::plain(FILE, instance)
}

fn store_kernel(
    precision: Precision,
    (writer, is_row_major): (WriterType, bool),
) -> KernelSpec<StoreArguments> {
    let real = c_type(precision.scalar());
    let instance = format!("store_bins<{is_row_major}, {real}, {writer}>");
    KernelSpec::plain(FILE, instance)
}

impl<S: SourceArgument> CufftColumns<S> {
    pub fn new(gpu: &Arc<Gpu>, columns: Columns, weights: Buffer) -> Self {
        Self {
            gpu: gpu.clone(),
            plans: CufftPlans::new(gpu, columns.nfft, columns.precision),
            columns,
            weights,
            padded: Buffer::empty(gpu),
            pad: Specialised::new(),
            store: Specialised::new(),
        }
    }
}

impl<S: SourceArgument> Stage for CufftColumns<S> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let gpu = &self.gpu;
        let Columns { rows, columns, nfft, first_bin, bins, inverse, function, precision, .. } =
            self.columns;
        self.columns.assert_shapes(inputs, &output);
        let arrays = Arrays::of(&self.columns, 1, &inputs[0], &output);
        let reading = (arrays.reader, arrays.input.is_row_major());
        let writing = (arrays.writer, arrays.output.is_row_major());
        let shifts_by_sign = 2 * first_bin == nfft;
        let first_bin = if shifts_by_sign { 0 } else { first_bin };
        let is_direct = first_bin == 0
            && bins == nfft
            && arrays.writer.is_dense_complex()
            && output.view().is_one_run();
        let pad = self.pad.get(gpu, reading, |reading| pad_kernel(&self.columns, reading))?;
        let store = if is_direct {
            None
        } else {
            Some(self.store.get(gpu, writing, |side| store_kernel(precision, side))?)
        };

        let all_columns = columns * output.view().shape[2];
        let column_bytes = nfft * precision.complex().size();
        let batch_bytes = (gpu.properties.l2_bytes / 3).clamp(BATCH_BYTES.0, BATCH_BYTES.1);
        let columns_in_batch = (batch_bytes / column_bytes).clamp(1, all_columns);
        self.padded.reserve(columns_in_batch * column_bytes)?;
        let source = S::new(gpu, &self.columns, inputs);
        let writer = Writer::new(gpu, &output, function, precision);
        let padded = self.padded.first();
        let weights = self.weights.first();

        for range in chunks(all_columns, columns_in_batch) {
            let first = range.start;
            let count = range.len();
            let batch = ColumnBatch {
                first,
                count,
                columns_in_page: columns,
                rows,
                nfft,
                first_bin,
                bins,
                negates_odd_rows: shifts_by_sign.into(),
            };
            let spectra = if is_direct {
                run_address(gpu, &output, precision.complex()).wrapping_add(first * column_bytes)
            } else {
                padded
            };
            let threads = count * nfft.next_multiple_of(128) / CELLS_FOR_A_THREAD;
            // SAFETY: the shapes were checked, and `padded` and `spectra` each hold `count`
            // columns.
            unsafe {
                gpu.launch_over(pad, threads, (source, padded, weights, batch))?;
                self.plans.transform(padded, spectra, count, inverse)?;
                if let Some(store) = store {
                    gpu.launch_over(store, threads, (spectra, writer, batch))?;
                }
            }
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    use super::operands::{LagProducts, Matrix};
    use crate::device::cuda::assert_compiles;

    let sides = Arrays::samples(Precision::Double).map(
        |Arrays { reader, writer, input, output, .. }| {
            ((reader, input.is_row_major()), (writer, output.is_row_major()))
        },
    );
    let columns = &Columns::plain(1, 1, 1, Precision::Double);
    assert_compiles(&[0, 1, 2].map(|index| pad_kernel::<Matrix>(columns, sides[index].0)));
    assert_compiles(&[pad_kernel::<LagProducts>(columns, sides[3].0)]);
    assert_compiles(&sides.map(|(_, output)| store_kernel(Precision::Double, output)));
}
