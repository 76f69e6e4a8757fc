use ndarray::Array1;
use num_complex::Complex32;

use super::fused::{TeamWork, Variant};
use super::*;
use crate::array::{AnyArray, Input, Order, Precision};
use crate::device::cuda::{ReaderType, WriterType, assert_compiles};

fn standard(precision: Precision) -> Correlation {
    Correlation::linear(1013, 2048, -3, 256, precision)
}

fn pulses(samples: usize, replica_len: usize, precision: Precision) -> Correlation {
    let whole = Correlation::linear(45, samples, 0, samples, precision);
    Correlation { kind: CorrelationKind::Block, replica_len: Some(replica_len), ..whole }
}

fn on_a_small_gpu(correlation: Correlation) -> Layout {
    Layout::choose(&GpuProperties::small(), correlation, true)
}

fn partitioned(correlation: Correlation, fft_len: usize) -> Layout {
    let segments = correlation.partitioned(fft_len).unwrap();
    let fft = TeamFft::new(fft_len, correlation.precision);
    Layout { correlation, segments, fft, is_partitioned: true }
}

#[test]
fn the_standard_frame_takes_three_segments_in_a_warp() {
    let layout = on_a_small_gpu(standard(Precision::Single));
    assert_eq!([layout.segments.fft_len, layout.segments.count, layout.splits()], [1024, 3, 0]);
}

#[test]
fn lags_as_many_as_a_blocks_samples_are_partitioned() {
    assert!(on_a_small_gpu(Correlation::linear(5, 380, -2, 256, Precision::Single)).is_partitioned);
}

/// The cost model picks only some of these, so each is tried here.
#[test]
#[ignore = "needs a GPU"]
fn gpu_every_partition_gives_the_defining_sum() {
    use CorrelationKind::{Block, Circular, Linear};
    use Precision::{Double, Single};

    let device = Device::cuda(0).unwrap();
    let crate::device::Backend::Gpu(gpu) = device.backend() else { unreachable!() };
    for (fft_len, block_len, first_lag, lags, kind, precision) in [
        (128, 255, 0, 128, Block, Single),
        (128, 50, -70, 300, Block, Double),
        (256, 381, -3, 250, Linear, Single),
        (512, 700, 5, 600, Circular, Single),
        (1024, 1400, 1500, 820, Block, Single),
        (1024, 300, -700, 1025, Circular, Double),
        (2048, 2500, -1100, 5000, Block, Single),
        (2048, 3073, 17, 3000, Linear, Double),
    ] {
        // The shortest transforms get more rows than a GPU takes at once.
        let rows = if fft_len == 128 { 9001 } else { 7 };
        let plain = Correlation::linear(rows, block_len, first_lag, lags, precision);
        let correlation = Correlation { kind, ..plain };
        let layout = partitioned(correlation, fft_len);
        // Older GPUs lack the shared memory for any but short transforms in single precision.
        let fits = layout.fits(&gpu.properties, layout.fft.teams_in_block());
        assert!(fits || fft_len > 256 || precision == Double);
        if fits {
            let plan = |_: Option<&_>| layout.stage(None, &device, gpu).unwrap();
            super::super::tests::assert_gives_the_defining_sum(correlation, &device, plan);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_partition_reads_no_sample_past_the_last_lag() {
    let device = Device::cuda(0).unwrap();
    let crate::device::Backend::Gpu(gpu) = device.backend() else { unreachable!() };
    // The pieces reach up to lag -45, and the lags only to -101.
    let correlation = Correlation::linear(7, 381, -300, 200, Precision::Single);
    let stage = partitioned(correlation, 256).stage(None, &device, gpu).unwrap();
    let reference = Array1::from_elem(7 * 381, Complex32::ONE);
    let mut surveillance = reference.clone();
    surveillance.iter_mut().rev().take(101).for_each(|sample| sample.re = f32::NAN);

    let element = Precision::Single.complex();
    let mut lags = AnyArray::zeros(element, &[7, 200, 1], Order::ColumnMajor).unwrap();
    let signals = [&reference, &surveillance].map(Input::from);
    device.runner(stage).run(&signals, (&mut lags).into()).unwrap();
    let lags = lags.to_complex();
    assert!((0..200).all(|lag| (lags[[6, lag, 0]] - 381.0).norm() < 1e-3));
}

#[test]
fn no_size_transforms_many_more_points_than_it_has() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut size = |most: usize| (most as f64).powf(random.f64()).round() as usize;
    let large = GpuProperties { max_shared_bytes_per_block: 227 << 10, ..GpuProperties::small() };
    for precision in [Precision::Single, Precision::Double] {
        let mut sizes = vec![[32_768, 8192], [65_536, 16_384], [1 << 26; 2], [1 << 26, 1]];
        sizes.extend((0..100).map(|_| [size(1 << 26), size(1 << 26)]));
        for [a, b] in sizes {
            for correlation in
                [Correlation::linear(1, a, 0, b, precision), pulses(a.max(b), a.min(b), precision)]
            {
                for properties in [&large, &GpuProperties::small()] {
                    for may_partition in [true, false] {
                        let layout = Layout::choose(properties, correlation, may_partition);
                        assert!(layout.points() <= 16 * (a + b + MIN_FFT_LEN), "{layout:?}");
                    }
                }
            }
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    use Precision::{Double, Single};

    let properties = GpuProperties::small();
    let circular = Correlation { kind: CorrelationKind::Circular, ..standard(Double) };
    let kernels = [
        (standard(Single), TeamWork::Pair { registers: 128 }, [0, 0], 0),
        (Correlation::linear(5, 380, -2, 256, Single), TeamWork::TwoPieces, [0, 1], 0),
        (circular, TeamWork::Shared { teams: 2 }, [1, 2], 1),
    ]
    .map(|(correlation, team_work, inputs, output)| {
        let inputs = inputs.map(|index| ReaderType::samples(correlation.precision)[index]);
        let output = WriterType::samples(correlation.precision)[output];
        on_a_small_gpu(correlation).kernel(&properties, Variant { inputs, output, team_work })
    });
    assert_compiles(&kernels);

    let [paired, split, _] = ReaderType::samples(Single);
    let [output, ..] = WriterType::samples(Single);
    let short = on_a_small_gpu(pulses(2048, 256, Single));
    assert_compiles(&[replica::kernel(&short, &properties, 1, (paired, output))]);
    let long = on_a_small_gpu(Correlation::linear(3, 90_000, -9, 90_000, Single));
    assert_compiles(&[long.split_kernel([paired, split])]);
    let long = on_a_small_gpu(pulses(30_000, 9000, Double));
    assert_compiles(&[long.join_kernel(WriterType::samples(Double)[1])]);
}
