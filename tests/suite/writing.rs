//! Writing arrays, whole or page by page.

#[cfg(unix)]
use std::io::Write;

use ambfunc::io;
use ambfunc::io::absolute_name;
use ambfunc::io::output::{
    Appearing, ArrayWriter, LineWriter, Pages, StagedFile, refuse_overwriting,
};
use ambfunc::ndarray::{Array2, Array3, Axis, Ix1, Ix2, array};
use ambfunc::num_complex::{Complex, Complex32};
use ambfunc::{AnyArray, ElementType, ErrorKind, Order, Scalar};

use crate::files::{Scratch, assert_is_matrix, assert_refused, matrix, sample, sample_bytes};

const COMPLEX_SINGLE: ElementType = ElementType::complex(Scalar::F32);
const UNCOUNTED: Pages = Pages::Streamed { expected: None };

fn hdf5(name: &str) -> Option<&str> {
    cfg!(feature = "hdf5").then_some(name)
}

fn one() -> AnyArray {
    AnyArray::from(&array![1.0])
}

#[test]
fn every_type_comes_back_from_every_format() {
    let scratch = Scratch::new();
    for code in "b1 i1_le i2_be i4_le i8_be u1_le u2_be u4_le u8_be f4_le f8_be c8_le c16_be empty"
        .split(' ')
    {
        let array = io::read(sample(&format!("numpy_types.npz:{code}"))).unwrap();
        for name in ["out.npy", "out.npz", "out.mat"].into_iter().chain(hdf5("out.h5")) {
            io::write(scratch.path(name), &array).unwrap();
            let back = io::read(scratch.path(name)).unwrap();
            assert_eq!(
                (back.element(), back.to_complex()),
                (array.element(), array.to_complex()),
                "{name}"
            );
        }
    }
}

#[test]
#[cfg(target_endian = "little")]
fn a_mat_variable_has_the_bytes_that_octave_writes() {
    let scratch = Scratch::new();
    io::write(scratch.path("signal.mat"), &AnyArray::from(&matrix(true))).unwrap();
    let ours = std::fs::read(scratch.path("signal.mat")).unwrap();
    let octaves = sample_bytes("octave_v6.mat");
    assert_eq!(ours[124..128], octaves[124..128]);
    // Octave's file ends with this variable, and has a 1 in the unused word after its class.
    let mut variable = octaves[octaves.len() - (ours.len() - 128)..].to_vec();
    variable[20] = 0;
    assert_eq!(ours[128..], variable);
}

#[test]
fn complex_integers_stay_so_only_in_a_mat() {
    let scratch = Scratch::new();
    let array = AnyArray::from(&matrix(true).mapv(|z| Complex::new(z.re as i16, z.im as i16)));
    for (name, scalar) in [("out.mat", Scalar::I16), ("out.npy", Scalar::F32)] {
        io::write(scratch.path(name), &array).unwrap();
        assert_is_matrix(io::read(scratch.path(name)), ElementType::complex(scalar));
    }
    let wide = AnyArray::from(&array![Complex::new(i64::MAX, 0)]);
    assert_refused(io::write(scratch.path("wide.npy"), &wide), &["complex int64", ".mat"]);
}

#[test]
fn a_variable_is_named_after_its_file_or_as_given() {
    let scratch = Scratch::new();
    for (output, input) in [
        ("map.mat", "map.mat:map"),
        ("map.mat:amb", "map.mat:amb"),
        ("2nd try-é.MAT", "2nd try-é.MAT:x2nd_try__"),
        ("end.npz", "end.npz:xend"),
    ] {
        io::write(scratch.path(output), &one()).unwrap();
        assert_eq!(io::read(scratch.path(input)).unwrap().element(), one().element());
    }
    assert_refused(
        io::write(scratch.path("bad.mat:rx.ref"), &one()),
        &["bad.mat", "cannot name a variable"],
    );
}

#[test]
fn streamed_pages_grow_the_last_axis_and_axes_do_not_hide_the_map() {
    let scratch = Scratch::new();
    let pages = Array3::from_shape_fn((3, 5, 11), |(row, column, page)| {
        Complex32::new((row + 3 * column) as f32, page as f32)
    });
    for name in ["map.npy", "map.npz", "map.mat"] {
        let path = scratch.path(name);
        let mut writer =
            ArrayWriter::create(&path, COMPLEX_SINGLE, &[3, 5], UNCOUNTED, Order::ColumnMajor)
                .unwrap();
        assert_eq!(writer.holds_variables(), name != "map.npy");
        assert_eq!(
            writer.add_variable("lag", &AnyArray::from(&array![[7, 8, 9]])).is_ok(),
            name != "map.npy"
        );
        for (page, order) in
            pages.axis_iter(Axis(2)).zip([Order::RowMajor, Order::ColumnMajor].iter().cycle())
        {
            writer.append(&AnyArray::from(&page).into_order(*order).unwrap()).unwrap();
        }
        let staged = writer.finish().unwrap();
        assert!(!path.exists());
        staged.commit().unwrap();
        assert_eq!(io::read(path).unwrap().view::<Complex32>().unwrap(), pages.view().into_dyn());
    }
    for name in ["map.mat:lag", "map.npz:lag"] {
        assert_eq!(
            io::read(scratch.path(name)).unwrap().view::<i32>().unwrap(),
            array![[7, 8, 9]].into_dyn()
        );
    }
}

#[test]
fn what_could_not_be_finished_is_refused_at_the_start() {
    let scratch = Scratch::new();
    let create = |name, pages, order| {
        ArrayWriter::create(scratch.path(name), COMPLEX_SINGLE, &[1024, 256], pages, order)
            .map(drop)
    };
    assert_refused(create("map.txt", Pages::Single, Order::ColumnMajor), &["map.txt", ".npy"]);
    assert_refused(create("map.npy", UNCOUNTED, Order::RowMajor), &["order = f"]);
    assert_refused(
        create("absent/map.npy", Pages::Single, Order::ColumnMajor),
        &["folder does not exist"],
    );
    assert_refused(StagedFile::create(scratch.path("")), &["a folder"]);
    let many_axes = ArrayWriter::create(
        scratch.path("a.npy"),
        COMPLEX_SINGLE,
        &[1; 64],
        UNCOUNTED,
        Order::ColumnMajor,
    );
    assert_refused(many_axes.map(drop), &["65 axes"]);
    // 1024 such pages are 2 GiB.
    create("map.mat", Pages::Streamed { expected: Some(1023) }, Order::ColumnMajor).unwrap();
    let too_many = create("map.mat", Pages::Streamed { expected: Some(1024) }, Order::ColumnMajor);
    assert_eq!(too_many.as_ref().unwrap_err().kind(), ErrorKind::TooLarge);
    assert_refused(too_many, &["2 GiB", ".npy"]);
    assert_eq!(scratch.file_count(), 0);
}

#[test]
fn a_failed_write_leaves_the_older_file_and_nothing_else() {
    let scratch = Scratch::new();
    let path = scratch.file("map.mat", "older");
    let mut writer =
        ArrayWriter::create(&path, COMPLEX_SINGLE, &[2, 2], UNCOUNTED, Order::ColumnMajor).unwrap();
    writer.append(&AnyArray::from(&Array2::<Complex32>::zeros((2, 2)))).unwrap();
    assert_refused(writer.append(&one()), &["2×2 complex single"]);
    assert_refused(writer.add_variable("map", &one()), &["two variables"]);
    drop(writer);
    assert_eq!((std::fs::read(path).unwrap(), scratch.file_count()), (b"older".to_vec(), 1));
}

#[test]
#[cfg(unix)]
fn an_output_has_ordinary_permissions_and_goes_through_a_link() {
    let scratch = Scratch::new();
    let ordinary = scratch.file("ordinary", "").metadata().unwrap().permissions();
    std::os::unix::fs::symlink("ordinary", scratch.path("link")).unwrap();
    let mut file = StagedFile::create(scratch.path("link")).unwrap();
    file.write_all(b"newer").unwrap();
    file.finish().commit().unwrap();
    assert_eq!(std::fs::read(scratch.path("ordinary")).unwrap(), b"newer");
    assert_eq!(scratch.path("ordinary").metadata().unwrap().permissions(), ordinary);
}

#[test]
fn no_output_may_be_an_inputs_file_or_another_output() {
    let scratch = Scratch::new();
    for name in ["scipy_v6.mat", "pair.sigmf-meta", "pair.sigmf-data"] {
        scratch.file(name, sample_bytes(name));
    }
    let check = |input: &str, outputs: &[&str]| {
        let outputs: Vec<_> = outputs.iter().map(|name| scratch.path(name)).collect();
        refuse_overwriting(&[scratch.path(input)], &outputs)
    };
    check("scipy_v6.mat:signal", &["a.mat", "b.mat"]).unwrap();
    assert_refused(
        check("scipy_v6.mat:signal", &["./scipy_v6.mat:signal"]),
        &["overwrite an input"],
    );
    assert_refused(check("pair.sigmf-meta:1", &["pair.sigmf-data"]), &["overwrite an input"]);
    assert_refused(check("pair.sigmf-data", &["pair.sigmf-meta"]), &["overwrite an input"]);
    assert_refused(check("scipy_v6.mat", &["a.mat:x", "./a.mat:x"]), &["two outputs"]);
    assert_refused(check("scipy_v6.mat", &["a.mat", "a.mat:a"]), &["two outputs"]);
    assert_refused(check("scipy_v6.mat", &["a.mat:x", "a.mat:x_lag"]), &["two outputs"]);
    assert_refused(check("scipy_v6.mat:rx.ref", &["scipy_v6.mat:rx"]), &["overwrite an input"]);
    check("scipy_v6.mat:signal", &["scipy_v6.mat:x", "scipy_v6.mat:y"]).unwrap();
    check("scipy_v6.mat:signal", &["scipy_v6.mat"]).unwrap();
    assert_refused(check("scipy_v6.mat:c{2}", &["scipy_v6.mat:c"]), &["overwrite an input"]);
    assert_refused(refuse_overwriting(&["-", "-"], &["a.npy"]), &["only once"]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("scipy_v6.mat", scratch.path("link.mat")).unwrap();
        assert_refused(check("scipy_v6.mat:signal", &["link.mat:signal"]), &["overwrite an input"]);
        assert_refused(check("link.mat:signal", &["scipy_v6.mat:signal"]), &["overwrite an input"]);
    }
}

#[test]
fn a_late_failure_leaves_every_older_file_and_keeps_the_new_data() {
    let scratch = Scratch::new();
    let older = scratch.file("a.csv", "older");
    let stage = |name| {
        let mut file =
            LineWriter::create(scratch.path(name), Appearing::AtTheEnd, &Default::default())
                .unwrap();
        file.write("newer").unwrap();
        file.finish()
    };
    let mut files = stage("a.csv");
    files.join(stage("b.csv"));
    files.join(stage("z.csv"));
    // With its waiting file gone, the last rename fails after the others have been made.
    std::fs::create_dir(scratch.path("gone")).unwrap();
    files.join(stage("gone/y.csv"));
    std::fs::remove_dir_all(scratch.path("gone")).unwrap();

    let message = files.commit().unwrap_err().to_string();
    assert_eq!(std::fs::read(older).unwrap(), b"older");
    assert!(!scratch.path("b.csv").exists() && !scratch.path("z.csv").exists());
    let entries = std::fs::read_dir(scratch.path("")).unwrap().map(|entry| entry.unwrap().path());
    let kept = entries.filter(|path| path.is_dir()).last().unwrap();
    assert!(message.contains(kept.file_name().unwrap().to_str().unwrap()), "{message}");
    for name in ["a.csv", "b.csv", "z.csv"] {
        assert_eq!(std::fs::read(kept.join(name)).unwrap(), b"newer");
    }
    assert_eq!(scratch.file_count(), 2);
}

#[test]
fn writers_that_race_for_one_workspace_all_keep_their_variables() {
    let scratch = Scratch::new();
    let names: Vec<_> = (0..8).map(|index| scratch.path(&format!("ws.mat:v{index}"))).collect();
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(move || io::write(name, &one()).unwrap());
        }
    });
    for name in &names {
        assert_eq!(io::read_as::<f64, Ix1>(name).unwrap(), array![1.0]);
    }
}

#[test]
#[cfg(target_endian = "little")]
fn the_insides_of_objects_stay_where_the_header_points() {
    let scratch = Scratch::new();
    let path = scratch.path("ws.mat");
    io::write(scratch.path("ws.mat:a"), &one()).unwrap();
    let offset = path.metadata().unwrap().len();
    io::write(scratch.path("ws.mat:insides"), &one()).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[116..124].copy_from_slice(&offset.to_le_bytes());
    std::fs::write(&path, &bytes).unwrap();

    io::write(scratch.path("ws.mat:b"), &one()).unwrap();
    let after = std::fs::read(&path).unwrap();
    let moved = u64::from_le_bytes(after[116..124].try_into().unwrap());
    assert_eq!(after[moved as usize..], bytes[offset as usize..]);
}

#[test]
fn a_typed_read_converts_floats_and_refuses_to_drop_anything() {
    let scratch = Scratch::new();
    let path = scratch.path("signal.mat");
    io::write(&path, &AnyArray::from(&matrix(true))).unwrap();
    let single = io::read_as::<Complex32, Ix2>(&path).unwrap();
    let want = matrix(true).mapv(|z| Complex32::new(z.re as f32, z.im as f32));
    assert_eq!(single.into_dyn(), want);
    assert_refused(io::read_as::<f64, Ix2>(&path), &["complex double"]);
    assert_refused(io::read_as::<Complex32, Ix1>(&path), &["2×3", "rank"]);
}

#[test]
fn whatever_is_missing_is_not_found() {
    let scratch = Scratch::new();
    scratch.file("alone.sigmf-meta", sample_bytes("pair.sigmf-meta"));
    scratch.file("bare.sigmf-data", sample_bytes("pair.sigmf-data"));
    let not_found = Some(std::io::ErrorKind::NotFound);
    for name in ["a.npy", "a.mat:x", "no/a.cf32", "alone.sigmf-meta", "bare.sigmf-data"] {
        assert_eq!(io::read(scratch.path(name)).unwrap_err().io_kind(), not_found, "{name}");
    }
    assert_eq!(io::write(scratch.path("no/a.npy"), &one()).unwrap_err().io_kind(), not_found);
}

#[test]
fn an_absolute_name_picks_the_same_parts() {
    let here = std::env::current_dir().unwrap().join("Cargo.toml");
    let want = format!("{0}:rx.ref:1+{0}:0", here.display());
    assert_eq!(absolute_name("Cargo.toml:rx.ref:1+Cargo.toml:0").unwrap(), *want);
}

#[test]
fn arrays_of_six_axes_and_pages_of_three_keep_every_element_in_its_place() {
    use ambfunc::ndarray::{ArrayD, Dimension};

    let scratch = Scratch::new();
    let digits = |index: &[usize]| index.iter().fold(0.0, |number, &at| 10.0 * number + at as f32);
    let counting = |shape: &[usize]| {
        ArrayD::from_shape_fn(shape, |index| Complex32::new(digits(index.slice()), -1.0))
    };
    let (whole, pages) = (counting(&[2, 3, 1, 4, 2, 3]), counting(&[4, 3, 2, 5]));
    for name in ["cube.npy", "cube.npz", "cube.mat"].into_iter().chain(hdf5("cube.h5")) {
        let path = scratch.path(name);
        io::write(&path, &AnyArray::from(&whole)).unwrap();
        assert_eq!(io::read(&path).unwrap().view::<Complex32>().unwrap(), whole);

        let mut writer =
            ArrayWriter::create(&path, COMPLEX_SINGLE, &[4, 3, 2], UNCOUNTED, Order::ColumnMajor)
                .unwrap();
        pages.axis_iter(Axis(3)).for_each(|page| writer.append(&AnyArray::from(&page)).unwrap());
        writer.finish().unwrap().commit().unwrap();
        assert_eq!(io::read(&path).unwrap().view::<Complex32>().unwrap(), pages);
    }
}

#[test]
#[cfg(feature = "hdf5")]
fn an_hdf5_file_with_other_datasets_is_not_replaced() {
    let scratch = Scratch::new();
    let path = scratch.file("run.h5", sample_bytes("h5py_datasets.h5"));
    assert_refused(io::write(&path, &one()), &["run.h5", "other datasets"]);
    assert_eq!(std::fs::read(path).unwrap(), sample_bytes("h5py_datasets.h5"));
}
