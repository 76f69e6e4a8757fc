//! The advice on offsets, windows, units, shifts and factors, which needs only the fault's details.

use std::f64::consts::LN_10;

use num_complex::Complex64;

use super::step::{Dims, Edge};
use super::window_faults::NamedWindow;
use crate::base::window::Window;
use crate::golden::amplitude::Measure;
use crate::golden::report::{MatlabNumber, list};

/// MATLAB's numbers for some axes: `1 and 2`.
pub fn dimensions(axes: [bool; 3]) -> String {
    list((1..=3).filter(|name| axes[name - 1]), " and ")
}

pub fn offset(by: [isize; 2], edge: Edge) -> String {
    let moves =
        by.into_iter().zip(["row", "column"]).filter(|&(by, _)| by != 0).map(|(by, cell)| {
            let plural = if by.abs() == 1 { "" } else { "s" };
            let way = if by > 0 { "higher" } else { "lower" };
            format!("{} {cell}{plural} towards {way} indices", by.abs())
        });
    let [down, across] = by;
    let edge = match edge {
        Edge::Rolled => format!(
            "rolled as by circshift(WANT, [{down} {across}]) or np.roll(WANT, ({down}, {across}), \
             (0, 1))"
        ),
        Edge::Zeros => "with zeros at the edge".into(),
        Edge::New => "with new cells at the edge".into(),
    };
    format!(
        "GOT is WANT moved by {}, {edge}. Check the first lag, where zero Doppler lies, and \
         indices that count from 1 in MATLAB and from 0 in C and NumPy.",
        list(moves, " and ")
    )
}

/// The window as MATLAB calls it: `kaiser(64, 5)`.
pub fn matlab_window(NamedWindow { window, len }: NamedWindow) -> String {
    use Window::*;
    let (name, parameters) = window.name_and_parameters();
    let arguments = list(std::iter::once(len as f64).chain(parameters), ", ");
    match (window.to_symmetric(), window.is_periodic()) {
        (Rectwin, _) => format!("{name}({arguments}), which is no window"),
        (_, false) => format!("{name}({arguments})"),
        (Hann | Hamming | Blackman | Blackmanharris | Nuttallwin | Flattopwin, true) => {
            format!("{name}({arguments}, 'periodic')")
        }
        (_, true) => format!("the periodic form of {name}({arguments})"),
    }
}

/// How to get WANT's window in Python.
pub fn numpy_window(NamedWindow { window, len }: NamedWindow) -> String {
    let (matlab_name, _) = window.name_and_parameters();
    let is_periodic = window.is_periodic();
    let sym = if is_periodic { "sym=False" } else { "sym=True" };
    let call = match window.to_symmetric() {
        Window::Rectwin => return "In NumPy, WANT's is np.ones.".into(),
        Window::Hanning => format!("hann({})[1:-1]", len + 2),
        Window::Nuttallwin => format!("nuttall({len}, {sym})"),
        Window::Flattopwin => format!("flattop({len}, {sym})"),
        Window::Kaiser { beta } => format!("kaiser({len}, {beta}, {sym})"),
        Window::Chebwin { attenuation } => format!("chebwin({len}, {attenuation}, {sym})"),
        Window::Taylorwin { nbar, sll } => {
            format!("taylor({len}, {nbar}, {}, norm=False, {sym})", -sll)
        }
        Window::Tukeywin { ratio } => format!("tukey({len}, {ratio}, {sym})"),
        Window::Gausswin { alpha } => {
            format!("gaussian({len}, {}/{}, {sym})", len - usize::from(!is_periodic), 2.0 * alpha)
        }
        _ => format!("{matlab_name}({len}, {sym})"),
    };
    format!(
        "With NumPy, WANT's is scipy.signal.windows.{call}. SciPy's get_window and PyTorch's \
         windows are periodic by default, and MATLAB's are symmetric."
    )
}

/// A level that changes by `per_decade` for a factor of 10: `20*log10`, or `20*log`.
fn logarithm_name(per_decade: f64) -> String {
    if per_decade.fract() == 0.0 {
        format!("{per_decade}*log10")
    } else {
        format!("{}*log", (per_decade / LN_10).round())
    }
}

/// The rule that tells two kinds of dB apart.
fn logarithm_rule(per_decade: &[f64]) -> &'static str {
    if per_decade.iter().all(|per_decade| per_decade.fract() == 0.0) {
        "A magnitude takes 20 and a power 10: 20*log10(abs(z)), or in NumPy 20*np.log10(abs(z))."
    } else {
        "MATLAB's log and NumPy's np.log are natural logarithms: dB need log10 or np.log10."
    }
}

pub fn logarithm([got, want]: [f64; 2]) -> String {
    format!(
        "GOT is {} times WANT. In dB, that is {} where WANT has {}. {} If they are not in dB, it \
         is a plain factor.",
        MatlabNumber([got / want, 0.0]),
        logarithm_name(got),
        logarithm_name(want),
        logarithm_rule(&[got, want])
    )
}

pub fn unit(got: Measure, want: Measure, gain: Option<f64>) -> String {
    let name = |measure| match measure {
        Measure::Complex => "the complex value z".into(),
        Measure::Magnitude => "the magnitude abs(z)".into(),
        Measure::Power => "the power abs(z).^2".into(),
        Measure::Db(per_decade) => format!("{}(abs(z))", logarithm_name(per_decade)),
    };
    let mut advice = if got == want {
        String::from("GOT and WANT are the same map, if both are in dB.")
    } else {
        format!("GOT is the same map as {}, where WANT is {}.", name(got), name(want))
    };
    if [got, want].contains(&Measure::Magnitude) && [got, want].contains(&Measure::Db(10.0)) {
        advice += " If that magnitude is a power, these are its ordinary dB.";
    }
    let per_decade = |measure| if let Measure::Db(level) = measure { Some(level) } else { None };
    let levels: Vec<_> = [got, want].into_iter().filter_map(per_decade).collect();
    if let Some((gain, per_decade)) = gain.zip(levels.first()) {
        advice += &format!(
            " GOT lies {} dB {}. Look for a reference level, such as the peak, or for a scale \
             before the logarithm.",
            MatlabNumber([(per_decade * gain.log10()).abs(), 0.0]),
            if gain > 1.0 { "higher" } else { "lower" }
        );
    }
    let rule = if levels.is_empty() {
        "In NumPy the magnitude is np.abs(z), and the power np.abs(z)**2."
    } else {
        logarithm_rule(&levels)
    };
    format!("{advice} {rule} Compare both in one unit, at best as complex values.")
}

pub fn shift(axes: [bool; 3], dims: Dims) -> String {
    let is_odd = (0..3).any(|axis| axes[axis] && dims[axis] % 2 == 1);
    let (own, line) = if axes == [false, true, false] { (2, "row") } else { (1, "column") };
    format!(
        "GOT and WANT are not shifted alike along dimension {}. fftshift(x, {own}) swaps the \
         halves of each {line}, as NumPy's np.fft.fftshift(x, axes={}) does. Without that \
         argument, both shift every dimension. Compare the arrays before the shift, or after the \
         same one.{}",
        dimensions(axes),
        own - 1,
        if is_odd { " For an odd length, fftshift and ifftshift differ by one cell." } else { "" }
    )
}

pub fn scale(factor: Complex64, [rows, columns, _]: Dims) -> String {
    let is = |value: Complex64| (factor / value - 1.0).norm() < 1e-5;
    let mut lengths = [
        (rows, "the length of a column"),
        (rows * columns, "rows times columns"),
        (columns, "the length of a row"),
    ]
    .into_iter()
    .filter(|&(len, _)| len > 1);
    let by_length = lengths.find_map(|(len, meaning)| {
        let n = len as f64;
        let forms =
            [(n, "N"), (1.0 / n, "1/N"), (n.sqrt(), "sqrt(N)"), (1.0 / n.sqrt(), "1/sqrt(N)")];
        let (_, form) = forms.into_iter().find(|&(value, _)| is(value.into()))?;
        Some(format!(
            ", which is {form} for N = {len}, {meaning}. MATLAB's fft does not scale, and its ifft \
             divides by N. NumPy's np.fft does the same unless norm= is given. FFT libraries for \
             C scale neither direction."
        ))
    });
    let remark = by_length.unwrap_or_else(|| {
        if is(Complex64::I) {
            ". With a conjugation, that exchanges the real and imaginary parts: in NumPy, \
             x.imag + 1j*x.real."
                .into()
        } else {
            ". Look for a normalisation, such as x/max(x) or NumPy's x/x.max(), a window's gain or \
             the scale of integer samples on one side."
                .into()
        }
    });
    // An imaginary or a real part that is only the fit's rounding is left out.
    let tidy = |part: f64| if part.abs() < 1e-6 * factor.norm() { 0.0 } else { part };
    format!(
        "GOT is {} times what it should be{remark}",
        MatlabNumber([tidy(factor.re), tidy(factor.im)])
    )
}
