//! MATLAB's `ambgfun`, and its plan.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use ambfunc::internal::Call;
use ambfunc::matlab::{Ambgfun, Cut, ambgfun, ambgfun_cuts, on};
use ambfunc::ndarray::{Array1, Array2, Array3, ArrayRef1, Axis, ShapeBuilder, array, s};
use ambfunc::num_complex::Complex64;
use ambfunc::{Device, ErrorKind};

use crate::oracle::{assert_matches, noise, single};

once_on_each_device! {
    a_call_typed_at_run_time_fills_the_callers_pages,
    a_known_cut_holds,
    surfaces_and_cuts_give_the_defining_sum,
    a_rectangular_pulse_follows_its_closed_form,
    an_echo_peaks_where_it_does_in_matlab,
    each_cut_value_gives_a_row_or_a_column,
    the_scale_of_a_signal_does_not_matter,
    a_plan_fills_pages_on_the_device,
}

const RATE: f64 = 1024.0;

fn defining_sum(x: &ArrayRef1<Complex64>, y: &ArrayRef1<Complex64>, lag: isize, hertz: f64) -> f64 {
    let term = |n: usize| {
        let carrier = Complex64::cis(-TAU * (hertz / RATE * n as f64).fract());
        Some(x.get(n.checked_add_signed(lag)?)? * y[n].conj() * carrier)
    };
    let [x_energy, y_energy] =
        [x, y].map(|signal| signal.iter().map(|z| z.norm_sqr()).sum::<f64>());
    (0..y.len()).filter_map(term).sum::<Complex64>().norm() / (x_energy * y_energy).sqrt()
}

fn surface(x: &ArrayRef1<Complex64>, y: &ArrayRef1<Complex64>) -> Array2<f64> {
    let delays = x.len() + y.len() - 1;
    let bins = delays.next_power_of_two();
    Array2::from_shape_fn((bins, delays), |(row, column)| {
        let hertz = (row as f64 - (bins / 2) as f64) * RATE / bins as f64;
        defining_sum(x, y, column as isize + 1 - y.len() as isize, hertz)
    })
}

/// In these the two signals change places.
fn doppler_cuts(x: &ArrayRef1<Complex64>, y: &ArrayRef1<Complex64>, hertz: &[f64]) -> Array2<f64> {
    Array2::from_shape_fn((hertz.len(), x.len() + y.len() - 1), |(row, column)| {
        defining_sum(y, x, column as isize + 1 - x.len() as isize, hertz[row])
    })
}

fn a_known_cut_holds(device: &Device) {
    let x = array![[Complex64::ONE, Complex64::I]];
    let got = ambgfun(on(device, &x), None, 8.0, Cut::Delay(0.0)).unwrap();
    assert_matches(
        &got.afmag,
        &array![[0.0], [FRAC_1_SQRT_2], [1.0], [FRAC_1_SQRT_2]],
        "zero delay",
    );
    assert_eq!((got.delay, got.doppler), (array![0.0], array![-4.0, -2.0, 0.0, 2.0]));
}

fn surfaces_and_cuts_give_the_defining_sum(device: &Device) {
    let mut random = fastrand::Rng::with_seed(6);
    let seeded: Vec<_> = (0..if device.is_gpu() { 1 } else { 20 })
        .map(|_| [(); 2].map(|()| random.usize(1..60)))
        .collect();
    for case @ [x_len, y_len] in [[1, 1], [5, 28], [33, 33], [70, 3]].into_iter().chain(seeded) {
        let x = noise(x_len, 1);
        let y = noise(y_len, 2);
        let whole = ambgfun(on(device, &x), &y, RATE, None).unwrap();
        let want = surface(&x, &y);
        assert_matches(&whole.afmag, &want, case);
        assert_matches(
            &ambgfun(on(device, &single(&x)), &single(&y), RATE, None).unwrap().afmag,
            &want,
            case,
        );

        let row = random.usize(..want.nrows());
        let column = random.usize(..want.ncols());
        let cut = |cut: Cut| ambgfun(on(device, &x), &y, RATE, cut).unwrap();
        let nearby = cut(Cut::Delay(whole.delay[column] + 0.4 / RATE));
        assert_matches(&nearby.afmag, &want.slice(s![.., column..=column]), case);
        assert_eq!(nearby.delay, array![(column as f64 + 1.0 - y_len as f64) / RATE]);
        let mirrored = cut(Cut::Doppler(-whole.doppler[row]));
        assert_matches(&mirrored.afmag, &want.slice(s![row..=row, ..;-1]), case);
        assert_eq!(mirrored.delay, -&whole.delay.slice(s![..;-1]));
        assert_matches(&cut(Cut::Doppler(-123.4)).afmag, &doppler_cuts(&x, &y, &[-123.4]), case);
    }
}

fn a_rectangular_pulse_follows_its_closed_form(device: &Device) {
    // Each reaches another engine on a GPU: the largest surface is the benchmark's.
    let surface_len = if device.is_gpu() { 4096 } else { 300 };
    for (len, cut) in
        [(surface_len, None), (20_000, Some(Cut::Delay(-7.0))), (20_000, Some(Cut::Doppler(1e-4)))]
    {
        let got = ambgfun(on(device, &Array1::<f32>::ones(len)), None, 1.0, cut).unwrap();
        let want = Array2::from_shape_fn(got.afmag.dim().f(), |(row, column)| {
            let overlap = len as f64 - got.delay[column].abs();
            let angle = TAU / 2.0 * got.doppler[row];
            (if angle == 0.0 { overlap } else { (overlap * angle).sin() / angle.sin() }).abs()
                / len as f64
        });
        assert_matches(&got.afmag, &want, cut);
    }
}

fn an_echo_peaks_where_it_does_in_matlab(device: &Device) {
    let x = noise(50, 3);
    let echo = |n: usize| x[n - 9] * Complex64::cis(TAU * 40.0 * n as f64 / RATE);
    let y = Array1::from_shape_fn(59, |n| if n < 9 { Complex64::ZERO } else { echo(n) });
    let delay = 9.0 / RATE;
    for (cut, first_lag, want) in [
        (None, -58.0, (-delay, -40.0)),
        (Some(Cut::Doppler(40.0)), -49.0, (delay, 40.0)),
        (Some(Cut::Delay(-delay)), -9.0, (-delay, -40.0)),
    ] {
        let got = ambgfun(on(device, &x), &y, RATE, cut).unwrap();
        let ((row, column), &peak) =
            got.afmag.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        assert_eq!((got.delay[column], got.doppler[row]), want);
        assert_eq!(got.delay[0], first_lag / RATE);
        assert!((peak - 1.0).abs() < 1e-13);
    }
}

fn each_cut_value_gives_a_row_or_a_column(device: &Device) {
    let xs = noise((12, 2), 1);
    let ys = noise((7, 2), 2);
    let hertz = [100.0, -3.5, 512.0];
    let seconds = [11.0, -6.0, 0.0, 11.0].map(|lag| lag / RATE);
    let shifts = hertz.map(Cut::Doppler);
    let delays = seconds.map(Cut::Delay);
    let rows_of = |frame| doppler_cuts(&xs.column(frame), &ys.column(frame), &hertz);
    let columns_of =
        |frame| surface(&xs.column(frame), &ys.column(frame)).select(Axis(1), &[17, 0, 6, 17]);

    let x = xs.column(0);
    let rows = ambgfun_cuts(on(device, &x), ys.column(0), RATE, &shifts).unwrap();
    assert_matches(&rows.afmag, &rows_of(0), "rows");
    assert_eq!((rows.doppler.to_vec(), rows.delay.len()), (hertz.to_vec(), 18));
    let columns = ambgfun_cuts(on(device, &x), ys.column(0), RATE, &delays).unwrap();
    assert_matches(&columns.afmag, &columns_of(0), "columns");
    assert_eq!((columns.delay.to_vec(), columns.doppler.len()), (seconds.to_vec(), 32));

    for (cuts, want) in [(&shifts[..], rows_of(1)), (&delays[..], columns_of(1))] {
        let call = Call::ambgfun((&xs).into(), Some((&ys).into()), RATE, Some(cuts), None).unwrap();
        let poison = Array3::from_elem((want.nrows(), want.ncols(), 2).f(), f64::NAN);
        let mut stored = device.upload(&poison).unwrap();
        call.run_into(device, (&mut stored).into()).unwrap();
        assert_matches(&stored.to_host().unwrap().slice(s![.., .., 1]), &want, cuts);
        assert!(call.check(device, &call.run(device).unwrap()).unwrap().passed);
    }
}

fn the_scale_of_a_signal_does_not_matter(device: &Device) {
    let mut x = noise(33, 1);
    let want = surface(&x, &x);
    let scaled = |x: &Array1<Complex64>, factor: f64| {
        ambgfun(on(device, &(x * factor)), None, RATE, None).unwrap().afmag
    };
    assert_matches(&scaled(&x, 1e300), &want, "huge");
    assert_matches(&scaled(&x, 1e-300), &want, "tiny");
    assert_matches(
        &ambgfun(on(device, &single(&(&x * 2f64.powi(120)))), None, RATE, None).unwrap().afmag,
        &want,
        "single",
    );
    assert!(scaled(&x, 0.0).iter().all(|&cell| cell == 0.0));
    x[7].im = f64::NAN;
    assert!(scaled(&x, 1.0).iter().all(|cell| cell.is_nan()));
}

fn a_plan_fills_pages_on_the_device(device: &Device) {
    let xs = noise((12, 3), 1);
    let ys = noise((20, 3).f(), 2).mapv(|z| (z.re * 1000.0) as i16);
    let want = [0, 1, 2]
        .map(|frame| surface(&xs.column(frame), &ys.column(frame).mapv(|y| f64::from(y).into())));
    let stored_xs = device.upload(&xs).unwrap();
    let stored_ys = device.upload(&ys).unwrap();
    let whole = Ambgfun::new(12, 20, RATE);
    let cut = whole.cut(Cut::Doppler(RATE / 32.0));
    for (settings, rows, step) in [(whole, 0..32, 1), (cut, 15..16, -1)] {
        let mut plan = settings.plan::<f32>(device).unwrap();
        let mut stored =
            device.upload(&Array3::from_elem((rows.len(), 31, 3).f(), f32::NAN)).unwrap();
        plan.run_into(&stored_xs, &stored_ys, &mut stored).unwrap();
        let got = stored.to_host().unwrap();
        for (frame, want) in want.iter().enumerate() {
            let want = want.slice(s![rows.clone(), ..;step]);
            assert_matches(&got.slice(s![.., .., frame]), &want, frame);
        }
        assert_eq!(plan.run(xs.column(2), ys.column(2)).unwrap(), got.slice(s![.., .., 2]));
    }
}

#[test]
fn bad_arguments_are_errors() {
    let x = array![1.0, 2.0, 3.0];
    let refusal = |rate, cut: Option<Cut>| ambgfun(&x, None, rate, cut).unwrap_err().to_string();
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(refusal(rate, None).contains("sample rate"));
    }
    for value in [1.3, -1.3, f64::NAN] {
        assert!(refusal(2.0, Some(Cut::Delay(value))).contains("from -1 to 1 s"));
        assert!(refusal(2.0, Some(Cut::Doppler(value))).contains("±1 Hz"));
    }
    let of_cuts = |cuts: &[Cut]| ambgfun_cuts(&x, None, 2.0, cuts).unwrap_err().to_string();
    assert!(of_cuts(&[]).contains("at least one value"));
    assert!(of_cuts(&[Cut::Delay(0.0), Cut::Doppler(0.0)]).contains("all at delays"));
    assert!(of_cuts(&[0.0, 1.3].map(Cut::Doppler)).contains("1.3 Hz"));
    let shorter = ambgfun(&x, &array![1.0, 2.0], 2.0, Cut::Delay(-1.0));
    assert!(shorter.unwrap_err().to_string().contains("from -0.5 to 1 s"));
    let plan = |len| Ambgfun::new(len, len, 1.0).plan::<f32>(&Device::cpu());
    let kinds = [0, 1_000_000, usize::MAX].map(|len| plan(len).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::InvalidInput, ErrorKind::TooLarge, ErrorKind::TooLarge]);
    assert!(plan(4).unwrap().run(&x, &x).unwrap_err().to_string().contains("the plan is for 4"));
}

fn a_call_typed_at_run_time_fills_the_callers_pages(device: &Device) {
    let xs = noise((12, 3), 1);
    let ys = noise((20, 3), 2);
    let stored_xs = device.upload(&xs).unwrap();
    let stored_ys = device.upload(&ys).unwrap();
    let call = Call::ambgfun((&stored_xs).into(), Some((&stored_ys).into()), RATE, None, None);
    let call = call.unwrap();
    assert_eq!(call.shape(), [32, 31, 3]);

    let mut pages = Array3::from_elem((32, 31, 3), f64::NAN);
    call.run_into(device, (&mut pages).into()).unwrap();
    for (frame, page) in pages.axis_iter(Axis(2)).enumerate() {
        let want = surface(&xs.column(frame).to_owned(), &ys.column(frame).to_owned());
        assert_matches(&page, &want, frame);
    }
    let whole = call.run(device).unwrap();
    assert_matches(&whole, &pages, "a new array");
    assert!(call.check(device, &whole).unwrap().passed);

    let mut singles = pages.mapv(|cell| cell as f32);
    let error = call.run_into(device, (&mut singles).into()).unwrap_err();
    assert!(error.to_string().contains("its array holds"), "{error}");
}
