//! Storage order, strides, split parts and sample types never change a result.

use ambfunc::ndarray::{Array1, Array2, Array3, ArrayViewMut3, Axis, ShapeBuilder, Slice, Zip, s};
use ambfunc::num_complex::{Complex, Complex32, Complex64};
use ambfunc::pipeline::{Outputs, Plan, Settings, Task};
use ambfunc::{Blocks, Caf, Device, Doppler, Input, Output, Snapshots};
use rayon::prelude::*;

use crate::devices::Setup;
use crate::oracle::{self, POISON, assert_matches, noise, single};

on_every_device! {
    random_layouts_give_one_result,
    split_parts_go_in_and_come_out,
    a_signal_may_be_a_row_a_column_a_slice_or_an_interleaved_channel,
    integers_are_scaled_before_they_are_padded,
    real_and_broadcast_input_is_complex_with_no_imaginary_part,
    many_large_pages_cross_the_link_whole,
}

/// A poisoned array, and a way to see it as `shape` with shuffled axes, gaps and reversals.
fn scattered(
    shape: [usize; 3],
    random: &mut fastrand::Rng,
) -> (Array3<Complex32>, impl Fn(&mut Array3<Complex32>) -> ArrayViewMut3<Complex32> + use<>) {
    let steps = [(); 3].map(|()| [1, 1, -1, 2][random.usize(..4)]);
    let mut axes = [0, 1, 2];
    random.shuffle(&mut axes);
    let mut stored = [0; 3];
    (0..3).for_each(|axis| stored[axes[axis]] = shape[axis] * isize::unsigned_abs(steps[axis]));
    (Array3::from_elem(stored, POISON), move |whole: &mut Array3<Complex32>| {
        let mut view = whole.view_mut().permuted_axes(axes);
        view.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[axis.axis.index()]));
        view
    })
}

fn random_layouts_give_one_result(setup: &Setup) {
    let snapshots = noise((45, 37, 3), 1);
    let want: Vec<_> = snapshots.axis_iter(Axis(2)).map(|page| oracle::map(&page)).collect();
    (0..24).into_par_iter().for_each(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut input, input_view) = scattered([45, 37, 3], &mut random);
        let (mut output, output_view) = scattered([64, 37, 3], &mut random);
        input_view(&mut input).assign(&single(&snapshots));
        let mut plan =
            Doppler::for_nblock(46, 37).fft(setup.fft).plan::<f32>(&setup.device).unwrap();
        plan.run_into(&input_view(&mut input), output_view(&mut output)).unwrap();

        for (got, want) in output_view(&mut output).axis_iter(Axis(2)).zip(&want) {
            assert_matches(&got, want, seed);
        }
        assert_eq!(
            output.iter().filter(|cell| !cell.is_nan()).count(),
            64 * 37 * 3,
            "the gaps stay as they were"
        );
    });
}

/// A `Plan` searches its map first, and then copies it.
#[test]
fn a_held_map_reaches_an_array_of_any_layout() {
    let blocks = Blocks { count: 200, len: 8 };
    let [reference, surveillance] = [1, 2].map(|seed| noise(200 * 8, seed));
    let want = oracle::map(&oracle::snapshots(&reference, &surveillance, blocks, 0..37));
    let signals = [&reference, &surveillance].map(|signal| single(signal));
    let inputs = signals.each_ref().map(Input::from);
    for (doppler_dim, want) in [(1, want.view()), (2, want.t())] {
        let settings = Settings::default().nblock(200).ncell(37).doppler_dim(doppler_dim);
        let plan = Plan::on(&Device::cpu(), Task::Caf, &settings, Outputs::default(), &inputs);
        let mut plan = plan.unwrap();
        for seed in 0..12 {
            let shape = [want.nrows(), want.ncols(), 1];
            let (mut output, view) = scattered(shape, &mut fastrand::Rng::with_seed(seed));
            let mut map = view(&mut output).index_axis_move(Axis(2), 0);
            plan.run_into(&inputs, &mut map).unwrap();
            assert_matches(&map, &want, (doppler_dim, seed));
        }
    }
}

fn split_parts_go_in_and_come_out(setup: &Setup) {
    let blocks = Blocks { count: 12, len: 40 };
    let [reference, surveillance] = [1, 2].map(|seed| noise(12 * 40, seed));
    let want = oracle::snapshots(&reference, &surveillance, blocks, 0..9);
    let join = |re: &Array2<f64>, im: &Array2<f64>| {
        Zip::from(re).and(im).map_collect(|&re, &im| Complex64::new(re, im))
    };

    // The two planes even differ in storage order.
    let mut re = Array2::from_elem((11, 9), f64::NAN);
    let mut im = Array2::from_elem((11, 9).f(), f64::NAN);
    let parts = (reference.mapv(|z| z.re), reference.mapv(|z| z.im));
    let mut plan = Snapshots::new(blocks, 0..9).plan::<f64>(&setup.device).unwrap();
    plan.run_into(
        Input::split(&parts.0, &parts.1).unwrap(),
        &surveillance,
        Output::split(&mut re, &mut im).unwrap(),
    )
    .unwrap();
    assert_matches(&join(&re, &im), &want, "snapshots");

    let mut map_re = Array2::from_elem((16, 9).f(), f64::NAN);
    let mut map_im = Array2::from_elem((16, 9), f64::NAN);
    let mut plan = Doppler::for_nblock(12, 9).fft(setup.fft).plan::<f64>(&setup.device).unwrap();
    plan.run_into(
        Input::split(&re, &im).unwrap(),
        Output::split(&mut map_re, &mut map_im).unwrap(),
    )
    .unwrap();
    assert_matches(&join(&map_re, &map_im), &oracle::map(&want), "map");
}

fn a_signal_may_be_a_row_a_column_a_slice_or_an_interleaved_channel(setup: &Setup) {
    let blocks = Blocks { count: 12, len: 40 };
    let channels = noise((12 * 40, 2), 1);
    let reference = channels.column(0);
    let surveillance = channels.column(1);
    let want = oracle::map(&oracle::snapshots(&reference, &surveillance, blocks, 0..9));
    let mut plan = Caf::new(blocks, 0..9).fft(setup.fft).plan::<f64>(&setup.device).unwrap();

    assert_matches(&plan.run(reference, surveillance).unwrap(), &want, "interleaved");
    assert_matches(
        &plan.run(reference.insert_axis(Axis(0)), surveillance.insert_axis(Axis(1))).unwrap(),
        &want,
        "matrices",
    );
    assert_matches(
        &plan.run(&reference.to_vec(), surveillance.to_vec().as_slice()).unwrap(),
        &want,
        "slices",
    );
}

fn integers_are_scaled_before_they_are_padded(setup: &Setup) {
    let blocks = Blocks { count: 6, len: 30 };
    let mut random = fastrand::Rng::with_seed(1);
    // A weak signal shows any error in the offset.
    let bytes = Array1::from_shape_simple_fn(180, || {
        Complex::new(random.u8(126..130), random.u8(126..130))
    });
    let shorts = Array1::from_shape_simple_fn(180, || Complex::new(random.i16(..), random.i16(..)));
    let words = bytes.mapv(|z| {
        Complex::new(u32::from(z.re), u32::from(z.im)) + Complex::new(1, 1) * ((1 << 31) - 128)
    });
    let from_bytes = bytes.mapv(|z| {
        (Complex64::new(z.re.into(), z.im.into()) - Complex64::new(127.5, 127.5)) / 127.5
    });
    let from_shorts = shorts.mapv(|z| Complex64::new(z.re.into(), z.im.into()) / 32768.0);
    let want = oracle::map(&oracle::snapshots(&from_shorts, &from_bytes, blocks, -40..80));

    let mut plan = Caf::new(blocks, -40..80).fft(setup.fft).plan::<f32>(&setup.device).unwrap();
    let reference = Input::from(&shorts).scaled(1.0 / 32768.0, 0.0);
    assert_matches(
        &plan.run(reference, Input::from(&bytes).scaled(1.0 / 127.5, 127.5)).unwrap(),
        &want,
        "u8",
    );
    assert_matches(
        &plan.run(reference, Input::from(&words).scaled(1.0 / 127.5, 2147483647.5)).unwrap(),
        &want,
        "u32",
    );
}

fn real_and_broadcast_input_is_complex_with_no_imaginary_part(setup: &Setup) {
    let bits = Array2::from_shape_fn((20, 1), |(row, _)| row % 3 == 0);
    let snapshots = bits.broadcast((20, 4)).unwrap();
    let want = oracle::map(&snapshots.mapv(|bit| Complex64::from(f64::from(bit))));
    let mut plan = Doppler::for_nblock(21, 4).fft(setup.fft).plan::<f64>(&setup.device).unwrap();
    assert_matches(&plan.run(snapshots).unwrap(), &want, "bool");
    assert_matches(&plan.run(&snapshots.mapv(i64::from)).unwrap(), &want, "i64");
}

/// Pages larger than a pinned piece, and more of them than there are slots on the GPU.
fn many_large_pages_cross_the_link_whole(setup: &Setup) {
    let rows = 15;
    let columns = 40_001;
    let pages = 5;
    let snapshots = noise((rows, columns, pages).f(), 1);
    let mut plan =
        Doppler::for_nblock(rows + 1, columns).fft(setup.fft).plan::<f32>(&setup.device).unwrap();
    let mut pageable = Array3::from_elem((16, columns, pages).f(), POISON);
    plan.run_into(&single(&snapshots), &mut pageable).unwrap();
    for page in 0..pages {
        assert_matches(
            &pageable.slice(s![.., .., page]),
            &oracle::map(&snapshots.slice(s![.., .., page])),
            page,
        );
    }

    let mut pinned_input =
        setup.device.pinned_zeros::<Complex32, _>((rows, columns, pages)).unwrap();
    let mut pinned = setup.device.pinned_zeros::<Complex32, _>((16, columns, pages)).unwrap();
    pinned_input.view_mut().assign(&single(&snapshots));
    pinned.view_mut().fill(POISON);
    plan.run_into(pinned_input.view(), pinned.view_mut()).unwrap();
    assert!(pinned.view() == pageable);
}
