//! Raw samples, matrices of channels and KrakenSDR frames.

use ambfunc::io::{self, ReadOptions, Recording, SampleFormat};
use ambfunc::ndarray::{Array2, Array3, Axis, array};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, ElementType, Order, Scalar};

use crate::files::{
    Scratch, assert_is_matrix, assert_refused, kraken_frame, matrix, two_channels, with_format,
};
use crate::support::{assert_close, outside_data};

#[test]
fn every_sigmf_type_is_scaled_to_one() {
    macro_rules! case {
        ($number:ident, $stored:expr, $want:expr) => {{
            let stored: [$number; 2] = $stored;
            (
                stringify!($number),
                stored.map($number::to_le_bytes).concat(),
                stored.map($number::to_be_bytes).concat(),
                $want,
            )
        }};
    }
    let scratch = Scratch::new();
    for (number, little, big, [first, second]) in [
        case!(i8, [i8::MIN, 64], [-1.0, 0.5]),
        case!(i16, [i16::MIN, 1 << 14], [-1.0, 0.5]),
        case!(i32, [i32::MIN, 1 << 30], [-1.0, 0.5]),
        case!(u8, [0, 153], [-1.0, 0.2]),
        case!(u16, [u16::MAX, 13107], [1.0, -0.6]),
        case!(u32, [u32::MAX, u32::MAX / 5], [1.0, -0.6]),
        case!(f32, [300.0, -2.5], [300.0, -2.5]),
        case!(f64, [300.0, -2.5], [300.0, -2.5]),
    ] {
        for (suffix, bytes) in [("", &little), ("_le", &little), ("_be", &big)] {
            let file = scratch.file("samples.bin", bytes);
            let read = |domain| {
                io::read_with(&file, &with_format(&format!("{domain}{number}{suffix}"))).unwrap()
            };
            let epsilon = if read('c').element().scalar == Scalar::F32 { 3e-8 } else { 3e-16 };
            let complex = array![Complex64::new(first, second)];
            let real = array![first, second].mapv(Complex64::from);
            assert_close(&read('c').to_complex(), &complex.into_dyn(), epsilon);
            assert_close(&read('r').to_complex(), &real.into_dyn(), epsilon);
        }
    }
}

#[test]
fn a_sample_format_is_its_name_in_text_and_json() {
    let format: SampleFormat = serde_json::from_str(r#""CI16""#).unwrap();
    assert_eq!(serde_json::to_string(&format).unwrap(), r#""ci16_le""#);
    assert_eq!("cu8_le".parse::<SampleFormat>().unwrap().to_string(), "cu8");
    for wrong in ["", "é", "complex64", "ci64", "cf32_me"] {
        assert_refused(wrong.parse::<SampleFormat>(), &["not a sample type", "cf32"]);
    }
}

#[test]
fn known_endings_give_the_type_and_others_ask_for_it() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> = (0..16).collect();
    for (ending, format) in [
        ("cfile", "cf32"),
        ("CF32", "cf32"),
        ("fc32", "cf32"),
        ("c64", "cf32"),
        ("cu8", "cu8"),
        ("cs8", "ci8"),
        ("sc16", "ci16"),
        ("cs16", "ci16"),
    ] {
        let want = io::read_with(scratch.file("a.bin", &bytes), &with_format(format)).unwrap();
        assert_eq!(
            io::read(scratch.file(&format!("a.{ending}"), &bytes)).unwrap().to_complex(),
            want.to_complex()
        );
    }
    for name in ["a.raw", "a.bin", "a.dat", "a.iq", "a"] {
        assert_refused(io::read(scratch.file(name, &bytes)), &[name, "`format`"]);
    }
    assert_refused(io::read(scratch.file("a.sigmf.gz", &bytes)), &["unpack"]);
}

#[test]
fn interleaved_channels_come_apart() {
    let scratch = Scratch::new();
    let bytes = crate::files::sample_bytes("pair.sigmf-data");
    let mut options = with_format("ci16");
    options.num_channels = Some(2);
    assert_eq!(
        io::read_with(scratch.file("a.dat", &bytes), &options).unwrap().to_complex(),
        two_channels()
    );
    assert_eq!(
        io::read(scratch.file("blah2.rspduo.iq", &bytes)).unwrap().to_complex(),
        two_channels()
    );
    let second = io::read(scratch.path("blah2.rspduo.iq:1")).unwrap();
    assert_eq!(second.to_complex(), two_channels().index_axis(Axis(1), 1));
    for (count, cause) in [(0, "0 channels"), (usize::MAX, "past the limit"), (7, "no samples")] {
        options.num_channels = Some(count);
        assert_refused(io::read_with(scratch.path("a.dat"), &options), &["a.dat", cause]);
    }
}

#[test]
fn a_file_that_ends_inside_a_sample_gives_the_whole_ones_and_a_warning() {
    let recording =
        Recording::open(Scratch::new().file("cut.cf32", [0; 19]), &ReadOptions::default()).unwrap();
    assert_eq!(recording.samples(), Some(2));
    let [warning] = recording.warnings() else { panic!("{:?}", recording.warnings()) };
    assert!(warning.contains("cut.cf32") && warning.contains("3 bytes"), "{warning}");
}

#[test]
fn a_dump_is_column_major_and_must_fill_its_shape() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> =
        matrix(true).t().iter().flat_map(|z| [z.re, z.im]).flat_map(f64::to_le_bytes).collect();
    let file = scratch.file("dump.bin", bytes);
    let mut options = with_format("cf64");
    assert_eq!(io::read_with(&file, &options).unwrap().shape(), [6]);
    options.shape = Some(vec![2, 3]);
    assert_is_matrix(io::read_with(&file, &options), ElementType::complex(Scalar::F64));
    for (shape, cause) in
        [([2, 2], "64 bytes, but it has 96"), ([1 << 30, 1 << 30], "past the limit")]
    {
        options.shape = Some(shape.into());
        assert_refused(io::read_with(&file, &options), &["dump.bin", cause]);
    }
}

#[test]
fn time_runs_along_the_longer_axis_in_any_storage_order() {
    let scratch = Scratch::new();
    let columns = Array2::from_shape_fn((5, 3), |(sample, channel)| (10 * channel + sample) as i16);
    for matrix in [columns.view(), columns.t()] {
        for order in [Order::ColumnMajor, Order::RowMajor] {
            io::write(scratch.path("m.npy"), &AnyArray::from(&matrix).into_order(order).unwrap())
                .unwrap();
            let last = io::read(scratch.path("m.npy:2")).unwrap();
            assert_eq!(last.view::<i16>().unwrap(), array![20, 21, 22, 23, 24].into_dyn());
        }
    }
}

#[test]
fn an_array_that_is_no_signal_is_refused() {
    let open = |shape| Recording::from_array(AnyArray::from(&Array3::<f32>::zeros(shape)), "given");
    assert_eq!(open((1, 9, 1)).unwrap().channel(0).unwrap().name(), "given");
    assert_eq!(open((2, 9, 1)).unwrap().channel(1).unwrap().name(), "given:1");
    assert_refused(open((2, 3, 4)), &["given", "2×3×4"]);
    assert_refused(open((0, 1, 1)), &["given", "no samples"]);
}

#[test]
fn a_kraken_frame_is_planar_and_tells_its_frequencies() {
    let scratch = Scratch::new();
    let file = scratch.file("frame.iqf", kraken_frame());
    assert_eq!(io::read(&file).unwrap().to_complex(), two_channels());
    let recording = Recording::open(&file, &ReadOptions::default()).unwrap();
    assert_eq!((recording.sample_rate(), recording.carrier()), (Some(2.4e6), Some(98.5e6)));

    let mut bytes = [&kraken_frame()[..1024], &[0; 6], &[255; 6]].concat();
    bytes[100] = 8;
    scratch.file("bytes.iqf", bytes);
    assert_eq!(
        io::read(scratch.path("bytes.iqf:1")).unwrap().to_complex()[0],
        Complex64::new(1.0, 1.0)
    );
}

#[test]
fn a_kraken_frame_without_data_is_refused() {
    for (offset, value, cause) in
        [(0, 0, "sync word"), (4, 3, "calibration"), (64, 4, "cut short"), (100, 12, "12 bits")]
    {
        let mut bytes = kraken_frame();
        bytes[offset] = value;
        assert_refused(io::read(Scratch::new().file("bad.iqf", bytes)), &["bad.iqf", cause]);
    }
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_off_the_air_reads_the_same_raw_and_as_npy() {
    let raw = io::read_with(
        outside_data("recordings/gps/GPS_L1_recording_10ms_4MHz_cf32.iq"),
        &with_format("cf32"),
    );
    assert_eq!(
        raw.unwrap().to_complex(),
        io::read(outside_data("recordings/gps/antenna.npy")).unwrap().to_complex()
    );
}
