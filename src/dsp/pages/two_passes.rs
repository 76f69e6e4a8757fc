//! The page transform by kernels/two_passes.cu, with the range profiles in L2.

use std::sync::Arc;

use super::Pages;
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, GpuProperties, TileFft, Writer};
use crate::dsp::columns::operands::{Arrays, Matrix, SourceArgument, Weighting};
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
    let [down, along] = [first, second].map(|columns| columns.c_type(Weighting::Own, 0));
    let job = format!("Pages<{down}, {along}, {}>", pages.differences());
    (split.expect("both transforms exist"), Job::new::<Matrix>(job, first, arrays))
}

pub(super) struct InTwoPasses {
    gpu: Arc<Gpu>,
    weights: [Buffer; 2],
    passes: TwoPasses<Matrix>,
}

impl InTwoPasses {
    /// The pages [`fit`](fits).
    pub fn new(gpu: &Arc<Gpu>, pages: &Pages, arrays: &Arrays) -> Result<Self> {
        let (split, job) = plan(&gpu.properties, pages, arrays);
        Ok(Self {
            gpu: gpu.clone(),
            weights: [pages.first.weights_on(gpu)?, pages.second.weights_on(gpu)?],
            passes: TwoPasses::new(gpu, split, job, Buffer::empty(gpu))?,
        })
    }

    /// It has to be made for these `pages` and for such arrays.
    pub fn run(&mut self, pages: &Pages, input: Input<'_>, output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, weights, passes } = self;
        pages.assert_shapes(&input, &output, 1);
        let source = Matrix::new(gpu, &pages.first, &[input]);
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
