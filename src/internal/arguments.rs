//! The rules for those arguments of the bindings' calls that are not plain settings.

use super::{Borrowed, Call};
use crate::array::Input;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CUT_VALUE, SAMPLE_RATE, SettingName};
use crate::base::values::Unit;
use crate::golden::{self, Comparison};
use crate::matlab::Cut;
use crate::pipeline::Settings;

const CUT: SettingName = SettingName("cut");
const TOL: SettingName = SettingName("tol");

/// `ambgfun` of one signal or two. `cut` is `delay` or `doppler`, and lies at 0 without `places`.
pub fn ambgfun_call<'a>(
    signals: &[Input<'a>],
    settings: &Settings,
    cut: Option<&str>,
    places: Option<&[f64]>,
) -> Result<Call<'a>> {
    let cut: Option<fn(f64) -> Cut> = match (cut, places) {
        (None, None) => None,
        (Some("delay"), _) => Some(Cut::Delay),
        (Some("doppler"), _) => Some(Cut::Doppler),
        _ => {
            let message = format!("{CUT} is \"delay\" or \"doppler\", and {CUT_VALUE} needs it");
            return Err(Error::invalid(message));
        }
    };
    let places = places.unwrap_or(&[0.0]).iter().copied();
    let cuts: Option<Vec<_>> = cut.map(|cut| places.map(cut).collect());
    let sample_rate = settings
        .sample_rate
        .ok_or_else(|| Error::invalid(format!("ambgfun needs {SAMPLE_RATE}")))?;
    let (&[x] | &[x, _]) = signals else {
        return Err(Error::invalid("ambgfun takes one signal or two"));
    };
    Call::ambgfun(x, signals.get(1).copied(), sample_rate, cuts.as_deref(), settings.precision)
}

/// Compares copies of two arrays on the host.
pub fn compare_borrowed(
    got: &Borrowed<'_>,
    want: &Borrowed<'_>,
    values: Unit,
    tolerance: Option<f64>,
) -> Result<Comparison> {
    if let Some(tolerance) = tolerance.filter(|tol| !(0.0..f64::INFINITY).contains(tol)) {
        let message = format!("{TOL} is {tolerance}, but must be finite and not negative");
        return Err(Error::invalid(message));
    }
    let got = got.to_owned().map_err(|error| error.about("got"))?;
    let want = want.to_owned().map_err(|error| error.about("want"))?;
    Ok(golden::compare_as(&got, &want, values, tolerance))
}
