//! The page transform on a GPU, in the one kernel of kernels/two_passes.cu.

use std::sync::Arc;

use super::Pages;
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, GpuProperties, TileFft, Writer};
use crate::device::stage::Stage;
use crate::dsp::columns::operands::{Arrays, ByArrays, Matrix, SourceArgument, Weighting};
use crate::dsp::columns::two_passes::{Job, Split, TwoPasses};

/// A pass of longer lines has tiles too narrow for row-major data. Two steps can split such lines.
const MAX_LINE_BYTES: usize = 48 << 10;

pub(super) fn fits(properties: &GpuProperties, Pages { first, second }: &Pages) -> bool {
    [first, second].iter().all(|columns| {
        columns.nfft * columns.precision.complex().size() <= MAX_LINE_BYTES
            && TileFft::exists(properties, columns.nfft, columns.precision)
    })
}

fn plan(properties: &GpuProperties, pages: &Pages, arrays: &Arrays) -> (Split, Job) {
    let Pages { first, second } = pages;
    let lens = [first.nfft, second.nfft];
    let lines = [first.columns, second.columns];
    let sides = [arrays.input, arrays.output];
    let split = Split::new(properties, lens, lines, first.precision, sides, arrays.items);
    let [down, along] = [first, second].map(|columns| columns.c_type(Weighting::Own));
    let job = format!("Pages<{down}, {along}, {}>", pages.differences());
    (split.expect("both transforms exist"), Job::new::<Matrix>(job, first, arrays))
}

pub(super) struct FusedPages {
    gpu: Arc<Gpu>,
    pages: Pages,
    weights: [Buffer; 2],
    prepared: ByArrays<TwoPasses<Matrix>>,
}

impl FusedPages {
    /// The pages [`fit`](fits).
    pub fn new(gpu: &Arc<Gpu>, pages: Pages) -> Result<Self> {
        let weights = [pages.first.weights_on(gpu)?, pages.second.weights_on(gpu)?];
        Ok(Self { gpu: gpu.clone(), pages, weights, prepared: ByArrays::new() })
    }
}

impl Stage for FusedPages {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, pages, weights, prepared } = self;
        pages.assert_shapes(inputs, &output);
        let arrays = Arrays::of(&pages.second, 2, &inputs[0], &output);
        let passes = prepared.get(arrays, || {
            let (split, job) = plan(&gpu.properties, pages, &arrays);
            TwoPasses::new(gpu, split, job, Buffer::empty(gpu))
        })?;
        let source = Matrix::new(gpu, &pages.first, inputs);
        let writer = Writer::new(gpu, &output, pages.second.function, pages.second.precision);
        // SAFETY: the shapes were checked, and the passes were prepared for such arrays.
        unsafe { passes.run(source, writer, output.view().shape[2], weights.each_ref()) }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    use crate::dsp::{ColumnSource, Columns};

    let precision = crate::Precision::Double;
    let second = Columns {
        source: ColumnSource::Matrix { first_column: 0, differences: 1 },
        weights: Some(Vec::new()),
        ..Columns::plain(11, 20, 12, precision)
    };
    let pages = Pages::new(Columns::plain(18, 12, 20, precision), second);
    let properties = GpuProperties::small();
    let (split, job) = plan(&properties, &pages, &Arrays::samples(precision)[1]);
    crate::device::cuda::assert_compiles(&[job.kernel::<Matrix>(&properties, &split)]);
}
