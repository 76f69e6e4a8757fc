//! Reading .mat files that Octave, SciPy and h5py wrote, and damaged ones.

use std::io::Write;

use ambfunc::ndarray::array;
use ambfunc::{ElementType, Scalar, io};
use flate2::write::ZlibEncoder;

use crate::files::{Scratch, assert_is_matrix, assert_refused, sample, sample_bytes};

const COMPLEX_DOUBLE: ElementType = ElementType::complex(Scalar::F64);

fn element(kind: u32, contents: &[u8]) -> Vec<u8> {
    let mut bytes =
        [&kind.to_le_bytes(), &(contents.len() as u32).to_le_bytes(), contents].concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

/// A 2×3 variable `x` of class double, complex if it has two `parts`.
fn variable(parts: &[Vec<u8>]) -> Vec<u8> {
    let flags = [6, if parts.len() == 2 { 8 } else { 0 }, 0, 0, 0, 0, 0, 0];
    let header = [element(6, &flags), element(5, &[2, 0, 0, 0, 3, 0, 0, 0]), element(1, b"x")];
    element(14, &[header.concat(), parts.concat()].concat())
}

fn compressed(contents: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(contents).unwrap();
    let stream = encoder.finish().unwrap();
    element(15, &stream)[..8 + stream.len()].to_vec()
}

fn read_variables(variables: &[u8]) -> ambfunc::Result<ambfunc::AnyArray> {
    io::read(
        Scratch::new()
            .file("made.mat", [&sample_bytes("octave_v6.mat")[..128], variables].concat()),
    )
}

fn stored_as_bytes() -> Vec<u8> {
    element(2, &[1, 4, 2, 5, 3, 6])
}

#[test]
fn the_only_numeric_variable_needs_no_name() {
    for name in ["octave_v4.mat", "octave_v6.mat", "octave_v7.mat", "octave_text.mat"] {
        assert_is_matrix(io::read(sample(name)), COMPLEX_DOUBLE);
    }
}

#[test]
fn several_variables_or_a_wrong_name_give_the_list() {
    assert_refused(io::read(sample("scipy_v6.mat")), &["signal, counts", "scipy_v6.mat:signal"]);
    assert_refused(
        io::read(sample("octave_v7.mat:Signal")),
        &["no such variable", "rx.ref", "signal"],
    );
}

#[test]
fn a_variable_keeps_its_class_except_in_version_4() {
    assert_is_matrix(io::read(sample("scipy_v6.mat:counts")), ElementType::real(Scalar::I16));
    assert_is_matrix(io::read(sample("scipy_v4.mat:counts")), ElementType::real(Scalar::F64));
    assert_is_matrix(io::read(sample("scipy_v4.mat:signal")), COMPLEX_DOUBLE);
}

#[test]
fn fields_of_scalar_structs_read_at_any_depth() {
    for file in ["octave_v6.mat", "octave_v7.mat", "octave_nested_text.mat"] {
        let read = |name| io::read(sample(&format!("{file}:{name}")));
        assert_is_matrix(read("rx.ref"), ElementType::complex(Scalar::F32));
        assert_is_matrix(read("rx.gain.steps"), ElementType::real(Scalar::I16));
        assert_eq!(read("rx.none").unwrap().shape(), [0, 0]);
        let mask = array![[false, false, false], [false, true, true]].into_dyn();
        assert_eq!(read("rx.mask").unwrap().view::<bool>().unwrap(), mask);
    }
}

#[test]
fn other_classes_are_refused_by_name() {
    for (name, cause) in [
        ("octave_v7.mat:note", "note is text"),
        ("octave_v7.mat:rx.label", "rx.label is text"),
        ("octave_v7.mat:cells", "cells is a cell array"),
        ("octave_v7.mat:many", "many is a struct array"),
        ("octave_v7.mat:rx", "rx.FIELD"),
        ("octave_v7.mat:thin", "full(thin)"),
        ("scipy_v4.mat:sparse", "full(sparse)"),
    ] {
        assert_refused(io::read(sample(name)), &[name, cause]);
    }
}

#[test]
fn an_object_does_not_hide_its_neighbour() {
    let names = [element(1, b"when"), element(1, b"MCOS"), element(1, b"datetime")].concat();
    let object = element(14, &[element(6, &[17, 0, 0, 0, 0, 0, 0, 0]), names].concat());
    assert_refused(read_variables(&object), &["when is of class datetime"]);
    let neighbours = [object, variable(&[stored_as_bytes()])].concat();
    assert_is_matrix(read_variables(&neighbours), ElementType::real(Scalar::F64));
}

#[test]
fn the_two_parts_may_be_stored_as_different_integers() {
    let imaginary = element(3, &[10, 0, 40, 0, 20, 0, 50, 0, 30, 0, 60, 0]);
    assert_is_matrix(
        read_variables(&compressed(&variable(&[stored_as_bytes(), imaginary]))),
        COMPLEX_DOUBLE,
    );
}

#[test]
fn a_variable_that_expands_past_its_size_is_refused() {
    let bomb = compressed(&[variable(&[stored_as_bytes()]), vec![0; 1 << 20]].concat());
    assert_refused(read_variables(&bomb), &["made.mat", "expands past its declared size"]);
}

#[test]
fn a_wrong_checksum_or_count_is_refused() {
    let mut changed = compressed(&variable(&[stored_as_bytes()]));
    *changed.last_mut().unwrap() ^= 1;
    assert_refused(read_variables(&changed), &["damaged"]);
    assert_refused(
        read_variables(&variable(&[element(2, &[1, 2, 3])])),
        &["do not match its shape"],
    );
}

#[test]
fn a_file_that_is_cut_short_still_gives_its_whole_variables_by_name() {
    let scratch = Scratch::new();
    for name in ["scipy_v4.mat", "scipy_v6.mat"] {
        let bytes = sample_bytes(name);
        scratch.file("cut.mat", &bytes[..bytes.len() - 9]);
        assert_is_matrix(io::read(scratch.path("cut.mat:signal")), COMPLEX_DOUBLE);
        assert_refused(io::read(scratch.path("cut.mat:counts")), &["cut short"]);
        assert_refused(io::read(scratch.path("cut.mat")), &["cut short"]);
    }
}

#[test]
#[cfg(feature = "hdf5")]
fn version_7_3_reads_with_its_dimensions_reversed() {
    assert_is_matrix(io::read(sample("h5py_v73.mat:signal")), COMPLEX_DOUBLE);
    assert_is_matrix(io::read(sample("h5py_v73.mat:counts")), ElementType::complex(Scalar::I16));
    assert_is_matrix(io::read(sample("h5py_v73.mat:rx.ref")), ElementType::complex(Scalar::F32));
    assert_refused(io::read(sample("h5py_v73.mat:note")), &["note is text"]);
}

#[test]
#[cfg(not(feature = "hdf5"))]
fn version_7_3_asks_for_its_feature() {
    assert_refused(io::read(sample("h5py_v73.mat:signal")), &["v7.3", "hdf5"]);
}

#[test]
fn cells_and_struct_arrays_are_counted_as_in_matlab() {
    let mut files = vec!["octave_nested_v6.mat", "octave_nested_v7.mat", "octave_nested_text.mat"];
    files.extend(cfg!(feature = "hdf5").then_some("h5py_nested_v73.mat"));
    for file in files {
        let read = |name| io::read(sample(&format!("{file}:{name}")));
        for (name, element) in [
            ("frames{1}", COMPLEX_DOUBLE),
            ("frames{2}", ElementType::real(Scalar::I16)),
            ("frames{2, 1}", ElementType::real(Scalar::I16)),
            ("frames{2,2}{2}", ElementType::complex(Scalar::F32)),
            ("frames{end}{end}", ElementType::complex(Scalar::F32)),
            ("sites(2).iq", COMPLEX_DOUBLE),
            ("sites(1,2).iq", COMPLEX_DOUBLE),
            ("rx(1).ref", ElementType::complex(Scalar::F32)),
        ] {
            assert_is_matrix(read(name), element);
        }
        assert_eq!(read("frames{2}:1").unwrap().view::<i16>().unwrap(), array![4, 5, 6].into_dyn());
        for (name, cause) in [
            ("frames{0}", "counted from 1"),
            ("frames{5}", "frames is 2×2"),
            ("frames{1,3}", "frames is 2×2"),
            ("sites(3).iq", "sites is 1×2"),
            ("sites(2)", "sites(2).FIELD"),
            ("sites(2).q", "sites(2).iq"),
            ("frames", "frames{1}"),
        ] {
            assert_refused(read(name), &[cause]);
        }
    }
}

#[test]
fn octaves_text_gives_each_dense_variable() {
    let read = |name| io::read(sample(&format!("octave_nested_text.mat:{name}")));
    assert_eq!(
        read("span").unwrap().view::<f64>().unwrap(),
        array![[0.0, 0.1, 0.2, 0.3]].into_dyn()
    );
    let identity = read("identity").unwrap().to_complex().mapv(|z| z.im);
    assert_eq!(identity, array![[2.0, 0.0, 0.0], [0.0, 2.0, 0.0]].into_dyn());
    assert_eq!(read("cube").unwrap().view::<f64>().unwrap()[[1, 0, 1]], 8.0);
    assert_eq!(read("largest").unwrap().view::<u64>().unwrap()[[0, 0]], u64::MAX);
    assert_refused(read("trap"), &["trap is text"]);
    assert_refused(read("thin"), &["full(thin)"]);
    // Only the function handle holds a variable of this name.
    assert_refused(read("signal"), &["no such variable"]);

    let whole = sample_bytes("octave_text.mat");
    let scratch = Scratch::new();
    assert_refused(io::read(scratch.file("cut", &whole[..whole.len() - 10])), &["6 numbers"]);
}
