//! Numbers as text, as programs, spreadsheets and instruments save them.

use ambfunc::ndarray::{ArrayD, array};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, ElementType, Result, Scalar, io};

use crate::files::{Scratch, assert_is_matrix, assert_refused, with_format};

fn read(text: impl AsRef<[u8]>) -> Result<AnyArray> {
    io::read(Scratch::new().file("numbers.txt", text))
}

fn complex<const N: usize>(rows: &[[(f64, f64); N]]) -> ArrayD<Complex64> {
    ambfunc::ndarray::arr2(rows).mapv(|(re, im)| Complex64::new(re, im)).into_dyn()
}

#[test]
fn every_separator_and_title_gives_the_same_matrix() {
    let want = array![[1.5, -2.0, 3e-5], [4.0, 0.25, 600.0]].into_dyn();
    for text in [
        "1.5,-2,3e-05\n4,0.25,600\n",
        "1.5, -2, 3E-5,\r\n4, .25, +600.,\r\n",
        "1.5,\t-2,\t3e-5\r4,\t0.25,\t600",
        "   1.5000000e+00  -2.0000000e+00   3.0000000e-05\n   4.0e+00   2.5e-01   6.0e+02\n",
        "1.5 -2 3D-05;\n4 0.25 600;\n",
        "1.5\t\t-2\t3e-5\n4\t0.25\t\t600\n",
        "1,5;-2;3E-05\n4;0,25;600\n",
        "1,5\t\u{2212}2\t0,00003\t\n4\t0,25\t600\t\n",
        "\"1.5\",\"-2\",\"3e-5\"\n\"4\", \"0.25\", \"600\"\n",
        "\u{feff}sep=;\nRun 7 of 2024;;\n;;\na;b;c\n1.5;-2;3e-5\n;;\n\n4;0.25;600\n;;\n",
        "# a \"quote\n1.5,-2,3e-5\n% between\n4,0.25,600\n# the end\n",
        ",a,b,c\n,1.5,-2,3e-5\n,4,0.25,600\n",
        "SCOPE,123,Waveform\nSegments,1,Points,4\nTime,1,Volts\n1.5,-2,3e-5\n4,0.25,600\n",
        "1000\nTime (s),CH1,CH2\n1.5,-2,3e-5\n4,0.25,600\n",
        "2 rows follow\n1.5 -2 3e-5\n4 0.25 600\n",
    ] {
        let utf16 = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        let little: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = utf16.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            let table = read(bytes).unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(table.view::<f64>().unwrap(), want, "{text:?}");
        }
    }
    let latin_1 = read(b"t (\xb5s);a;b\n1,5;-2;3e-5\n4;0,25;600\n").unwrap();
    assert_eq!(latin_1.view::<f64>().unwrap(), want);
}

#[test]
fn complex_cells_may_be_written_as_any_language_prints_them() {
    let want = complex(&[[(2.0, 0.0), (1.5, -2.0)], [(-5e-5, 6e-18), (7.0, 0.0)]]);
    for text in [
        "2,1.5-2i\n-5e-05+6e-18i,7\n",
        "2+0i,1.5+-2i\n-5e-05+6e-18i,7+0i\n",
        " (2+0j)  (1.5e+00+-2.0e+00j)\n (-5.0e-05+6.0e-18j)  (7+0j)\n",
        "   2.0000 + 0.0000i   1.5000 - 2.0000i\n  -5e-05 + 6e-18i   7\n",
        "2;1,5 - 2i\n-5E-05+6E-18i;7\n",
        "(2,0) (1.5,-2)\n(-5e-05,6e-18) (7,0)\n",
    ] {
        let table = read(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(table.to_complex(), want, "{text:?}");
    }
    let odd = read("2j,NaN,-Inf+Infi").unwrap().to_complex();
    assert!(odd[[0, 0]] == Complex64::new(0.0, 2.0) && odd[[0, 1]].re.is_nan());
    assert_eq!(odd[[0, 2]], Complex64::new(f64::NEG_INFINITY, f64::INFINITY));
}

#[test]
fn a_broken_line_is_an_error_that_names_it() {
    for (text, words) in [
        ("a,b\n1,2\n\n3,x\n5,6\n", ["line 4", "\"x\" in column 2"]),
        ("1,2\r\n3\r\n5,6\r\n", ["line 2", "1 number"]),
        ("1,2\r3,4\r5,6,7\r", ["line 3", "3 number"]),
        ("1,2,3\n4,,6\n", ["line 2", "column 2 is empty"]),
        ("1,,3\n4,5,6\n", ["line 1", "column 2 is empty"]),
        (",2,3\n4,5,6\n", ["line 2", "column 1"]),
        ("1,x\n3,4\n5,6\n", ["line 1", "title"]),
        ("1.2.3\n4\n", ["line 1", "not a number"]),
        ("1,2\noops\n3,4\n", ["line 2", "not a number"]),
        ("1,2\n#N/A,4\n5,6\n", ["line 2", "#N/A"]),
        ("1,2\n3,4\nTotal,6\n", ["line 3", "Total"]),
        ("1.5;2\n1,234;3\n", ["line 2", "thousands"]),
        ("1,5\n2,05\n", ["line 2", "decimal comma"]),
        ("1,5 2,5\n", ["line 1", "not a number"]),
        ("1.5 -2i\n", ["line 1", "1.5-2i"]),
        ("1,(2)\n3,4\n", ["line 1", "not a number"]),
        ("only words\n", ["text", "no row of numbers"]),
    ] {
        assert_refused(read(text), &["numbers.txt", words[0], words[1]]);
    }
}

#[test]
fn text_is_never_read_as_binary_and_its_columns_are_channels() {
    let scratch = Scratch::new();
    let want = complex(&[[(36.0, 0.0)], [(-4.0, 8.0)], [(-8.0, -1.0)]]);
    for name in ["gpu.txt", "gpu.cf32", "gpu.mat", "gpu"] {
        let file = scratch.file(name, " 36.000   0.000\n -4.000   8.000\n -8.000  -1.000\n");
        assert_eq!(io::read_with(&file, &with_format("cf32")).unwrap().shape(), [3, 2]);
        let pair = io::read(format!("{0}:0+{0}:1", file.display())).unwrap();
        assert!(pair.to_complex().iter().eq(&want));
    }
    let letters = scratch.file("strong.cu8", "qrstuvwxyz".repeat(100));
    assert_eq!(io::read(letters).unwrap().shape(), [500]);
}

#[test]
fn a_shape_folds_a_column_of_text() {
    let mut options = io::ReadOptions::default();
    options.shape = Some(vec![2, 3]);
    let scratch = Scratch::new();
    let column = scratch.file("column.txt", "1\n4\n2\n5\n3\n6\n");
    assert_is_matrix(io::read_with(column, &options), ElementType::real(Scalar::F64));
}

#[test]
#[cfg(unix)]
fn text_comes_through_a_pipe() {
    let scratch = Scratch::new();
    let pipe = scratch.pipe("printed");
    let path = pipe.clone();
    std::thread::spawn(move || std::fs::write(path, "a title\n".repeat(50) + "1 2 3\n4 5 6\n"));
    assert_is_matrix(io::read(pipe), ElementType::real(Scalar::F64));
}
