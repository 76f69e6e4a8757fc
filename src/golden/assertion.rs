//! The assertion for golden-file tests.

use std::path::Path;
use std::{env, fs};

use super::{Comparison, Operand};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::io;
use crate::io::output::authorship::{is_only_readable, would_replace_foreign};
use crate::io::output::writer::{ArrayWriter, Pages};

/// Asserts that an array [matches](super::compare) the one in a golden file.
///
/// `golden` is any name that [`io::read`] takes. When the environment has `AMBFUNC_BLESS=1`, the
/// array is written there instead, and the other variables of `FILE:NAME` stay. What MATLAB or any
/// other program wrote is still only compared, unless it is `AMBFUNC_BLESS=force`.
///
/// ```no_run
/// # let map = ambfunc::ndarray::Array2::<f32>::zeros((4, 4));
/// ambfunc::golden::assert_matches(&map, "tests/golden/map.npy");
/// ```
///
/// # Panics
/// If they differ, with the comparison's report, or if the file cannot be read. The array is then
/// saved beside the golden file: `map.actual.npy` for `map.npy`.
#[track_caller]
pub fn assert_matches<'a>(got: impl Into<Operand<'a>>, golden: impl AsRef<Path>) {
    assert(&got.into(), golden.as_ref(), None);
}

/// [`assert_matches`] at a tolerance of your own, as a relative L2 error.
#[track_caller]
pub fn assert_matches_within<'a>(
    got: impl Into<Operand<'a>>,
    golden: impl AsRef<Path>,
    tolerance: f64,
) {
    assert(&got.into(), golden.as_ref(), Some(tolerance));
}

#[track_caller]
fn assert(got: &Operand, golden: &Path, tolerance: Option<f64>) {
    let blessing = env::var_os("AMBFUNC_BLESS").unwrap_or_default();
    // A file of unknown origin counts as another program's, and is kept.
    let is_foreign = || would_replace_foreign(golden.as_os_str()).unwrap_or(true);
    let is_writable = !is_only_readable(golden.as_os_str());
    if is_writable && (blessing == "force" || (blessing == "1" && !is_foreign())) {
        if let Err(error) = save(got, golden) {
            panic!("cannot write the golden file: {error}");
        }
        return;
    }
    let compare = |want| Comparison::new(got, &Operand::from(&want), Unit::Complex, tolerance);
    let failure = match io::read(golden).map(compare) {
        Ok(comparison) if comparison.matches() => return,
        Ok(comparison) => {
            format!("the array (GOT) differs from {} (WANT)\n{comparison}", golden.display())
        }
        Err(error) => format!("cannot read the golden file: {error}"),
    };
    let actual = golden.with_extension("actual.npy");
    let saved = match save(got, &actual) {
        Ok(()) => format!("The array is saved as {}.", actual.display()),
        Err(error) => format!("The array could not be saved: {error}."),
    };
    let way = if !is_writable {
        "A pair of files, a channel or a field is only compared, and never replaced."
    } else if is_foreign() {
        "Another program wrote the golden file, so only AMBFUNC_BLESS=force replaces it."
    } else {
        "To make it the golden file, run the test with AMBFUNC_BLESS=1."
    };
    panic!("{failure}\n\n{saved} {way}");
}

fn save(array: &Operand, name: &Path) -> Result<()> {
    if let Some(folder) = name.parent() {
        fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    }
    let array = &array.0;
    let mut writer = ArrayWriter::create_replacing(
        name,
        array.element(),
        array.shape(),
        Pages::Single,
        array.order(),
    )?;
    if writer.is_addition() {
        // Its checksum tells the next blessing that this variable is ours.
        writer.add_description(serde_json::Map::new())?;
    }
    writer.append(array)?;
    writer.finish()?.commit()
}
