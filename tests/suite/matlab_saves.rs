//! The .mat files that real MATLAB wrote, from version 4 to 8.

use std::f64::consts::FRAC_PI_4;

use ambfunc::ndarray::{Array, ArrayD, ShapeBuilder};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, io};
use approx::assert_abs_diff_eq;

use crate::files::assert_refused;
use crate::support::{assert_close, outside_data};

/// An array from its column-major values.
fn array<T: Into<Complex64>>(
    shape: &[usize],
    values: impl IntoIterator<Item = T>,
) -> ArrayD<Complex64> {
    Array::from_shape_vec(shape.f(), values.into_iter().map(Into::into).collect()).unwrap()
}

#[track_caller]
fn assert_holds(got: ambfunc::Result<AnyArray>, class: &str, want: &ArrayD<Complex64>) {
    let got = got.unwrap();
    assert_eq!((got.element().scalar.class(), got.shape()), (class, want.shape()));
    assert_close(&got.to_complex(), want, 1e-15);
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_from_scipy_reads_or_is_refused_for_the_right_reason() {
    let angles = || (0..9).map(|step| f64::from(step) * FRAC_PI_4);
    let theta = array(&[1, 9], angles());
    let matrix = array(&[3, 5], [1, 2, 3, 2, 0, 0, 3, 0, 0, 4, 0, 0, 5, 0, 0].map(f64::from));
    let mut count = 0;
    for entry in std::fs::read_dir(outside_data("matlab/mat/scipy")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let read = |name: &str| io::read(outside_data(&format!("matlab/mat/scipy/{file}{name}")));
        count += 1;
        match file.split('_').next().unwrap() {
            "testhdf5" if !cfg!(feature = "hdf5") => assert_refused(read(""), &["hdf5"]),
            "testdouble" | "testhdf5" => assert_holds(read(""), "double", &theta),
            "testcomplex" => {
                assert_holds(read(""), "double", &array(&[1, 9], angles().map(Complex64::cis)))
            }
            "testmatrix" => assert_holds(read(""), "double", &matrix),
            "test3dmatrix" => {
                assert_holds(read(""), "double", &array(&[2, 3, 4], (1..=24).map(f64::from)))
            }
            "testminus" => assert_holds(read(""), "double", &array(&[1, 1], [-1.0])),
            "testbool" => assert_holds(read(""), "logical", &array(&[2, 1], [1.0, 0.0])),
            "little" => assert_holds(read(""), "single", &array(&[2, 2], [2.0, 3.0, 3.0, 4.0])),
            "teststructnest" => assert_holds(read(""), "double", &array(&[1, 1], [1.0])),
            "testmulti" => {
                assert_holds(read(":a"), "double", &matrix);
                assert_holds(read(":theta"), "double", &theta);
                assert_refused(read(""), &["several", "theta"]);
            }
            "teststruct" => {
                let values = [2_f64.sqrt(), std::f64::consts::E, std::f64::consts::PI];
                assert_holds(read(":teststruct.doublefield"), "double", &array(&[1, 3], values));
                let complex = values.map(|value| Complex64::new(value, value));
                assert_holds(read(":teststruct.complexfield"), "double", &array(&[1, 3], complex));
                assert_refused(read(":teststruct.stringfield"), &["is text"]);
            }
            // As SciPy prints it.
            "testvec" => assert_abs_diff_eq!(
                read(":fit_params").unwrap().to_complex()[[1, 0]].re,
                7.51130256e-3,
                epsilon = 1e-11
            ),
            "testcell" => {
                assert_refused(read(""), &["a cell array"]);
                assert_holds(read(":testcell{4}"), "double", &array(&[1, 3], [1.0, 2.0, 3.0]));
            }
            "testsparse" | "testsparsecomplex" | "logical" => {
                assert_refused(read(""), &["a sparse matrix"])
            }
            "testonechar" | "teststring" | "teststringarray" | "testunicode" => {
                assert_refused(read(""), &["is text"])
            }
            other => assert_eq!(other, "LICENSE.txt"),
        }
    }
    assert!(count > 50);
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_from_julia_reads_alike_in_every_version() {
    for version in ["v6", "v7"].into_iter().chain(cfg!(feature = "hdf5").then_some("v7.3")) {
        let read =
            |name: &str| io::read(outside_data(&format!("matlab/mat/MAT.jl/{version}/{name}")));
        let reals = |shape: &[usize], values: &[u8]| {
            array(shape, values.iter().map(|&value| f64::from(value)))
        };
        for class in
            "double single logical int8 int16 int32 int64 uint8 uint16 uint32 uint64".split(' ')
        {
            assert_holds(read(&format!("simple.mat:{class}")), class, &reals(&[1, 1], &[1]));
        }
        let parts = [(1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1), (0, 1)];
        let imaginary = array(&[1, 7], parts.map(|(re, im)| Complex64::new(re.into(), im.into())));
        assert_holds(read("complex.mat"), "double", &imaginary);
        assert_holds(read("array.mat:a1x2"), "double", &reals(&[1, 2], &[1, 2]));
        assert_holds(read("array.mat:a2x2"), "double", &reals(&[2, 2], &[1, 4, 3, 2]));
        assert_holds(
            read("array.mat:a2x2x2"),
            "double",
            &reals(&[2, 2, 2], &[1, 4, 3, 2, 1, 3, 2, 4]),
        );
        assert_holds(read("array.mat:empty"), "double", &reals(&[0, 0], &[]));
        assert_holds(
            read("logical.mat:logical_mat"),
            "logical",
            &reals(&[3, 3], &[1, 0, 1, 0, 1, 0, 0, 0, 0]),
        );
        assert_holds(read("struct.mat:s.c"), "double", &reals(&[1, 3], &[1, 2, 3]));
        assert_refused(read("struct.mat:s2"), &["a struct array"]);
        assert_refused(read("cell.mat"), &["a cell array"]);
        assert_holds(read("struct.mat:s2(2).a"), "double", &reals(&[1, 1], &[2]));
        assert_holds(read("cell.mat:cell{2}"), "double", &array(&[1, 1], [2.01]));
        assert_refused(read("sparse.mat"), &["no dense array", "sparse_logical (sparse)"]);
        assert_refused(
            read("string.mat"),
            &["no dense array", "empty_string (char)", "cell_strings (cell)"],
        );
    }
}

#[test]
#[cfg(feature = "hdf5")]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_in_compressed_chunks_reads_as_h5py_reads_it() {
    for name in ["x", "y"] {
        let pages = io::read(outside_data(&format!("matlab/fft/tike/fft_cpu.mat:{name}"))).unwrap();
        let first = io::read(outside_data(&format!("matlab/fft/tike/{name}.npy"))).unwrap();
        assert_eq!((pages.shape(), pages.element()), (&[64, 64, 10][..], first.element()));
        assert_eq!(pages.to_complex().index_axis(ambfunc::ndarray::Axis(2), 0), first.to_complex());
    }
    let partial = io::read(outside_data("matlab/mat/MAT.jl/v7.3/partial.mat:var2")).unwrap();
    assert_abs_diff_eq!(partial.view::<f64>().unwrap()[[1, 0]], 0.35862411, epsilon = 1e-8);
}
