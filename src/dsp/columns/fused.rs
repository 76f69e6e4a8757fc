//! Plans and launches the fused column kernel, kernels/columns.cu, or what takes its place for
//! long columns: two passes, or a convolution.

use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex64;

use super::Columns;
use super::convolution::{self, Convolution};
use super::operands::{Arrays, ByArrays, Neighbours, SourceArgument, Weighting};
use super::two_passes::{Job, Split, TwoPasses};
use crate::array::{AnyOutput, Input, collected};
use crate::base::error::Result;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, Specialised, TileFft, TileLayout, Writer, cheapest,
};
use crate::device::stage::Stage;

/// A longer column's intermediate does not stay in L2, and its table is large.
const MAX_SPLIT_LEN: usize = 1 << 20;
/// Two passes never cost less than this, as [`TileFft::cost`] counts.
const LEAST_SPLIT_COST: f64 = 1.5;
/// That of two transforms of twice the length, in two passes each.
const CONVOLUTION_COST: f64 = 6.0;
/// Wide tiles of such columns fit, so whatever makes them slow would slow a convolution too.
const SHORT_LEN: usize = 256;

/// The source, the output, its columns through all pages, the weights and the FFT's tables.
type Arguments<S> = (S, Writer, usize, *mut u8, *mut u8);

#[derive(Clone, Copy, Debug)]
enum Method {
    OnePass(TileFft),
    TwoPasses(Split),
}

impl Method {
    /// With its cost on very many columns.
    fn fastest(
        properties: &GpuProperties,
        columns: &Columns,
        arrays: &Arrays,
    ) -> Option<(Self, f64)> {
        let Columns { nfft, precision, .. } = *columns;
        let layout = TileLayout { load: arrays.input.walk(), store: arrays.output.walk() };
        let one_pass = |lines| TileFft::new(properties, nfft, precision, layout, lines);
        let cost =
            one_pass(usize::MAX).map_or(f64::INFINITY, |fft| Self::OnePass(fft).cost(properties));
        let split = (cost > LEAST_SPLIT_COST).then(|| Self::split(properties, columns, arrays));
        match split.flatten().map(Self::TwoPasses) {
            Some(split) if split.cost(properties) < cost => Some((split, split.cost(properties))),
            _ => Some((Self::OnePass(one_pass(arrays.items)?), cost)),
        }
    }

    fn cost(&self, properties: &GpuProperties) -> f64 {
        match self {
            Self::OnePass(fft) => fft.cost(properties, fft.min_blocks(properties)),
            Self::TwoPasses(split) => split.cost(properties),
        }
    }

    /// The best of the few most even ways to write the length as a product.
    fn split(properties: &GpuProperties, columns: &Columns, arrays: &Arrays) -> Option<Split> {
        let Columns { nfft, precision, .. } = *columns;
        if nfft > MAX_SPLIT_LEN {
            return None;
        }
        // The rows of a column are neighbouring lines of both passes.
        let sides = [arrays.input, arrays.output].map(|side| match side.neighbours {
            Neighbours::Columns => side.with(Neighbours::Pages),
            _ => side.with(Neighbours::Columns),
        });
        let factors = (4..=nfft.isqrt()).rev().filter(|&factor| nfft.is_multiple_of(factor));
        let pairs = factors.take(4).flat_map(|less| [[nfft / less, less], [less, nfft / less]]);
        let splits = pairs.filter_map(|[first, second]| {
            let lens = [first, second];
            Split::new(properties, lens, [second, first], precision, sides, arrays.items)
        });
        cheapest(splits, |split| split.cost(properties))
    }
}

/// Whether fused kernels can transform these columns. That does not depend on the arrays.
pub(super) fn fits(properties: &GpuProperties, columns: &Columns) -> bool {
    has_method(properties, columns)
        || (columns.nfft <= MAX_SPLIT_LEN && convolution_spectra(properties, columns).is_some())
}

fn convolution_spectra(properties: &GpuProperties, columns: &Columns) -> Option<Columns> {
    convolution::forward(columns).filter(|spectra| has_method(properties, spectra))
}

fn has_method(properties: &GpuProperties, columns: &Columns) -> bool {
    let Columns { nfft, precision, .. } = *columns;
    let fits = |len| TileFft::exists(properties, len, precision);
    let evenest = || (4..=nfft.isqrt()).rev().find(|&factor| nfft.is_multiple_of(factor));
    fits(nfft)
        || (nfft <= MAX_SPLIT_LEN && evenest().is_some_and(|less| fits(less) && fits(nfft / less)))
}

fn kernel<S: SourceArgument>(
    properties: &GpuProperties,
    columns: &Columns,
    weighting: Weighting,
    arrays: &Arrays,
    fft: TileFft,
) -> KernelSpec<Arguments<S>> {
    let instance = format!(
        "transform_columns<{}, {}, {}, {}, {}, {}>",
        fft.c_type(),
        columns.c_type(weighting, arrays.inner_pages),
        fft.threads(),
        fft.min_blocks(properties),
        S::c_type(columns, arrays.reader),
        arrays.writer
    );
    KernelSpec::new("columns.cu", instance, fft.threads(), fft.shared_bytes())
}

/// `LongColumns` of kernels/two_passes.cu.
fn long_columns(columns: &Columns, weighting: Weighting, arrays: &Arrays, split: &Split) -> String {
    let [second, first] = split.lines;
    format!(
        "LongColumns<{}, {first}, {second}, {}>",
        columns.c_type(weighting, arrays.inner_pages),
        !split.keeps_rows_together()
    )
}

/// The twiddle factors between the passes.
fn twiddles(gpu: &Arc<Gpu>, columns: &Columns, split: &Split) -> Result<Buffer> {
    let fastest = split.lines[usize::from(!split.keeps_rows_together())];
    let turns = |index: usize| (index % fastest * (index / fastest)) as f64 / columns.nfft as f64;
    let table = collected((0..columns.nfft).map(|index| Complex64::cis(-TAU * turns(index))))?;
    Buffer::of_reals(gpu, bytemuck::cast_slice(&table), columns.precision)
}

enum Prepared<S> {
    OnePass { fft: TileFft, tables: Buffer, kernel: Specialised<(), Arguments<S>> },
    TwoPasses(Box<TwoPasses<S>>),
    Convolution(Box<Convolution<S>>),
}

pub(super) struct FusedColumns<S> {
    gpu: Arc<Gpu>,
    columns: Columns,
    weighting: Weighting,
    weights: Buffer,
    prepared: ByArrays<Prepared<S>>,
}

impl<S: SourceArgument> FusedColumns<S> {
    /// The columns [`fit`](fits).
    pub fn new(gpu: &Arc<Gpu>, columns: Columns, weighting: Weighting, weights: Buffer) -> Self {
        Self { gpu: gpu.clone(), columns, weighting, weights, prepared: ByArrays::new() }
    }
}

impl<S: SourceArgument> Prepared<S> {
    fn new(
        gpu: &Arc<Gpu>,
        columns: &Columns,
        weighting: Weighting,
        arrays: &Arrays,
    ) -> Result<Self> {
        let method = Method::fastest(&gpu.properties, columns, arrays);
        if weighting == Weighting::Own
            && method.is_none_or(|(_, cost)| cost > CONVOLUTION_COST && columns.nfft > SHORT_LEN)
            && let Some(spectra) = convolution_spectra(&gpu.properties, columns)
        {
            return Ok(Self::Convolution(Box::new(Convolution::new(gpu, columns, spectra)?)));
        }
        Ok(match method.expect("a narrow tile fits in any layout").0 {
            Method::OnePass(fft) => {
                Prepared::OnePass { fft, tables: fft.tables(gpu)?, kernel: Specialised::new() }
            }
            Method::TwoPasses(split) => {
                let job = Job::new::<S>(
                    long_columns(columns, weighting, arrays, &split),
                    columns,
                    arrays,
                );
                let twiddles = twiddles(gpu, columns, &split)?;
                Prepared::TwoPasses(Box::new(TwoPasses::new(gpu, split, job, twiddles)?))
            }
        })
    }
}

impl<S: SourceArgument> Stage for FusedColumns<S> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, columns, weighting, weights, prepared } = self;
        columns.assert_shapes(inputs, &output);
        let all_columns = columns.columns * output.view().shape[2];
        let arrays = Arrays::of_columns(columns, &inputs[0], &output);
        let source = S::new(gpu, columns, inputs);
        let writer = Writer::new(gpu, &output, columns.function, columns.precision);
        match prepared.get(arrays, || Prepared::new(gpu, columns, *weighting, &arrays))? {
            Prepared::OnePass { fft, tables, kernel: loaded } => {
                let kernel = loaded.get(gpu, (), |()| {
                    kernel(&gpu.properties, columns, *weighting, &arrays, *fft)
                })?;
                let arguments = (source, writer, all_columns, weights.first(), tables.first());
                // SAFETY: the shapes were checked, and the tables were made for this transform.
                unsafe { gpu.launch(kernel, all_columns.div_ceil(fft.teams), arguments) }
            }
            // SAFETY: the shapes were checked, and the passes were prepared for such arrays.
            Prepared::TwoPasses(passes) => unsafe {
                passes.run(source, writer, all_columns, [weights, weights])
            },
            Prepared::Convolution(convolution) => convolution.run(inputs, output),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::Precision;
    use crate::device::cuda::assert_compiles;
    use crate::dsp::ColumnSource;
    use crate::dsp::columns::operands::{LagProducts, Matrix};

    #[test]
    fn columns_that_fit_have_a_method_within_a_small_gpus_limits_in_every_layout() {
        let properties = GpuProperties::small();
        for precision in [Precision::Single, Precision::Double] {
            for nfft in [1, 2, 37, 255, 1013, 4096, 8100, 9700, 4 * 1013, 1 << 20] {
                let columns = Columns::plain(1, 1, nfft, precision);
                assert!(fits(&properties, &columns), "{nfft} in {precision}");
                for arrays in Arrays::samples(precision) {
                    let bytes = match Method::fastest(&properties, &columns, &arrays).unwrap().0 {
                        Method::OnePass(fft) => fft.shared_bytes(),
                        Method::TwoPasses(split) => split.shared_bytes(),
                    };
                    assert!(bytes < 64 << 10);
                }
            }
            for (nfft, is_convolved) in [(8191, true), (2 * 8191, true), (2 << 20, false)] {
                let columns = Columns::plain(nfft, 1, nfft, precision);
                assert!(!has_method(&properties, &columns), "{nfft}");
                assert_eq!(fits(&properties, &columns), is_convolved, "{nfft}");
            }
        }
    }

    fn sample(index: usize, nfft: usize, precision: Precision) -> (Columns, Arrays, Method) {
        let arrays = Arrays::samples(precision)[index];
        let columns = Columns {
            weights: (index == 1).then(Vec::new),
            inverse: index == 1,
            source: ColumnSource::Matrix { first_column: 0, differences: index % 3 },
            ..Columns::plain(nfft / 2 + 1, 7, nfft, precision)
        };
        let method = Method::fastest(&GpuProperties::small(), &columns, &arrays).unwrap().0;
        (columns, arrays, method)
    }

    fn one_pass<S: SourceArgument>(
        index: usize,
        nfft: usize,
        precision: Precision,
    ) -> KernelSpec<Arguments<S>> {
        let (columns, arrays, Method::OnePass(fft)) = sample(index, nfft, precision) else {
            panic!("{nfft} points take one pass")
        };
        kernel(&GpuProperties::small(), &columns, Weighting::Own, &arrays, fft)
    }

    impl Columns {
        pub(crate) fn assert_compiles_reading<S: SourceArgument>(precision: Precision) {
            assert_compiles(&[one_pass::<S>(0, 60, precision)]);
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_kernel() {
        assert_compiles(&[
            one_pass::<Matrix>(0, 12 * 37, Precision::Single),
            one_pass::<Matrix>(1, 131, Precision::Double),
            one_pass::<Matrix>(2, 1, Precision::Single),
        ]);
        assert_compiles(&[one_pass::<LagProducts>(3, 60, Precision::Single)]);

        let (columns, arrays, Method::TwoPasses(split)) = sample(2, 10_000, Precision::Single)
        else {
            panic!("a small GPU takes two passes")
        };
        let job = Job::new::<Matrix>(
            long_columns(&columns, Weighting::ComplexWithBins, &arrays, &split),
            &columns,
            &arrays,
        );
        assert_compiles(&[job.kernel::<Matrix>(&GpuProperties::small(), &split)]);
    }
}
