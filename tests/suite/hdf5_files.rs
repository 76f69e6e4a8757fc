//! Datasets that h5py wrote.

use std::sync::atomic::Ordering::Relaxed;

use ambfunc::io::{self, ReadOptions, Recording};
use ambfunc::num_complex::Complex64;
use ambfunc::{ElementType, Scalar};

use crate::allocator::counting;
use crate::files::{
    Scratch, assert_is_matrix, assert_refused, sample, sample_bytes, two_channels, with_format,
};

#[test]
fn a_dataset_keeps_numpys_shape_and_its_values() {
    let read = |name| io::read(sample(&format!("h5py_datasets.h5:{name}")));
    assert_is_matrix(read("counts"), ElementType::real(Scalar::I16));
    assert_eq!(read("/rx/columns").unwrap().to_complex(), two_channels());
    assert_eq!(read("rx/rows").unwrap().to_complex(), two_channels().t());
    assert_eq!(read("shorts").unwrap().to_complex(), two_channels() * Complex64::from(8.0));
    assert_refused(read("note"), &["HDF5", "h5py"]);
    assert_refused(read("absent"), &["no such variable", "rx/columns"]);
    assert_refused(io::read(sample("h5py_datasets.h5")), &["several", "counts"]);
}

#[test]
fn a_link_back_to_a_group_opens_but_is_not_listed() {
    let through_it = io::read(sample("h5py_datasets.h5:rx/up/columns")).unwrap();
    assert_eq!(through_it.to_complex(), two_channels());
    let listing = io::read(sample("h5py_datasets.h5")).unwrap_err().to_string();
    assert!(listing.contains("rx/rows") && !listing.contains("rx/up"), "{listing}");
}

#[test]
fn a_dataset_is_channels_with_the_nearest_rate_and_carrier_under_any_name() {
    let scratch = Scratch::new();
    scratch.file("run.bin", sample_bytes("h5py_datasets.h5"));
    for (name, rate) in [("run.bin:rx/columns", 2e6), ("run.bin:rx/rows", 48e3)] {
        let recording = Recording::open(scratch.path(name), &with_format("cu8")).unwrap();
        assert_eq!(recording.read(0..9).unwrap().to_complex(), two_channels());
        assert_eq!((recording.sample_rate(), recording.carrier()), (Some(rate), Some(98.5e6)));
    }
}

#[test]
fn a_user_block_does_not_hide_the_format() {
    let scratch = Scratch::new();
    scratch.file("run.dat", [vec![b'x'; 1024], sample_bytes("h5py_datasets.h5")].concat());
    let array = io::read_with(scratch.path("run.dat:rx/columns"), &with_format("cf32"));
    assert_eq!(array.unwrap().to_complex(), two_channels());
}

#[test]
fn a_long_dataset_is_not_read_whole() {
    counting(1, |tally| {
        let recording = Recording::open(sample("h5py_long.h5"), &ReadOptions::default()).unwrap();
        assert_eq!(recording.samples(), Some(1 << 24));
        for first in [(1 << 24) - 8, 0, (1 << 18) - 4] {
            let want = (first..first + 8).map(|n| Complex64::new(1.0, -1.0) * n as f64);
            assert!(recording.read(first..first + 8).unwrap().to_complex().into_iter().eq(want));
        }
        let across_blocks = recording.read(262_000..264_000).unwrap().to_complex();
        assert_eq!(across_blocks.sum().re, f64::from((262_140..262_148).sum::<i32>()));
        assert!(tally.peak.load(Relaxed) < 16 << 20, "{:?} of 128 MiB", tally.peak);
    });
}
