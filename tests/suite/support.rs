//! What the library's and the command's tests share.

use std::fmt::Debug;
use std::path::PathBuf;

use ambfunc::ndarray::{ArrayRef, Dimension};
use approx::AbsDiffEq;

/// A file among the public outside data, whose folder `AMBFUNC_DATA` names.
///
/// Tests that call this are ignored by default, and have `outside_data` in their names.
pub fn outside_data(file: &str) -> PathBuf {
    let folder =
        std::env::var_os("AMBFUNC_DATA").expect("set AMBFUNC_DATA to the folder of outside data");
    PathBuf::from(folder).join(file)
}

/// A file in `fixtures/`. Tests run in the project's root, wherever they were built.
pub fn fixture(file: &str) -> PathBuf {
    std::path::absolute("fixtures").unwrap().join(file)
}

/// Panics unless the shapes are equal, and each cell's parts differ by at most `epsilon`.
#[track_caller]
pub fn assert_close<A: AbsDiffEq<Epsilon: Copy> + Debug, D: Dimension>(
    got: &ArrayRef<A, D>,
    want: &ArrayRef<A, D>,
    epsilon: A::Epsilon,
) {
    assert_eq!(got.shape(), want.shape());
    for ((index, got), want) in got.indexed_iter().zip(want) {
        assert!(got.abs_diff_eq(want, epsilon), "at {index:?}, {got:?} is not {want:?}");
    }
}
