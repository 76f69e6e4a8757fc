//! The mathematics behind the windows that take more than a line.

use std::f64::consts::{PI, TAU};

use num_complex::Complex;
use rustfft::FftPlanner;

use crate::array::{ensure_room, zeros};
use crate::base::error::Result;

pub const BLACKMAN_HARRIS: [f64; 4] = [0.35875, -0.48829, 0.14128, -0.01168];
pub const NUTTALL: [f64; 4] = [0.3635819, -0.4891775, 0.1365995, -0.0106411];
pub const FLAT_TOP: [f64; 5] = [0.21557895, -0.41663158, 0.277263158, -0.083578947, 0.006947368];

/// `Σ terms[k]·cos(2πkx)`.
pub fn cosine_sum(terms: &[f64], x: f64) -> f64 {
    terms.iter().enumerate().map(|(k, term)| term * (TAU * k as f64 * x).cos()).sum()
}

/// The modified Bessel function `I0(x) = Σ ((x/2)^k / k!)²`. No term is negative, so nothing
/// cancels.
pub fn bessel_i0(x: f64) -> f64 {
    let mut sum = 1.0;
    let mut term = 1.0;
    let mut k = 1.0;
    while term > sum * f64::EPSILON / 4.0 {
        term *= (x / (2.0 * k)).powi(2);
        sum += term;
        k += 1.0;
    }
    sum
}

/// `acosh` of the main lobe's height over sidelobes that lie `attenuation` dB below it.
fn lobe_angle(attenuation: f64) -> f64 {
    10f64.powf(attenuation / 20.0).acosh()
}

/// The terms of Taylor's window as a cosine sum about its centre: 1, then `2·F(m)` for `m < nbar`.
pub fn taylor_terms(nbar: u32, sll: f64) -> Vec<f64> {
    let a = lobe_angle(-sll) / PI;
    let ideal_null_squared = |i: u32| a * a + (f64::from(i) - 0.5).powi(2);
    let stretch = f64::from(nbar * nbar) / ideal_null_squared(nbar);
    let term = |m: u32| {
        let m_squared = f64::from(m * m);
        // Each of the sinc's first nulls is divided out, and Taylor's is put in its place.
        let moved_null = |i: u32| {
            let old = if i == m { 1.0 } else { 1.0 - m_squared / f64::from(i * i) };
            (1.0 - m_squared / (stretch * ideal_null_squared(i))) / old
        };
        let sign = if m % 2 == 1 { 1.0 } else { -1.0 };
        sign * (1..nbar).map(moved_null).product::<f64>()
    };
    std::iter::once(1.0).chain((1..nbar).map(term)).collect()
}

/// The first half of the window of `len` points whose spectrum is `T(cosh(a)·cos(πk/len))`, where
/// `T` is the Chebyshev polynomial of order `len - 1`.
pub fn dolph_chebyshev(half: &mut [f64], len: usize, attenuation: f64) -> Result<()> {
    let order = (len - 1) as f64;
    let a = lobe_angle(attenuation) / order;
    let mut spectrum: Vec<Complex<f64>> = zeros(len)?;
    // The window is real, so the upper half of its spectrum only doubles the lower.
    for (k, bin) in spectrum[..half.len()].iter_mut().enumerate() {
        let angle = PI * k as f64 / len as f64;
        // `T`'s argument is `1 + 2·excess`. Forming it would round away the main lobe of a long
        // window.
        let excess = (a / 2.0).sinh().powi(2) * angle.cos() - (angle / 2.0).sin().powi(2);
        let height = if excess > 0.0 {
            (2.0 * order * excess.sqrt().asinh()).cosh()
        } else {
            (2.0 * order * (-excess).sqrt().asin()).cos()
        };
        // A delay of `order / 2` points, which centres the window, is the phase `angle - πk`.
        let sign = if k % 2 == 0 { 1.0 } else { -1.0 };
        *bin = Complex::from_polar(sign * height * if k == 0 { 1.0 } else { 2.0 }, angle);
    }
    // RustFFT's tables and scratch. For an awkward length it transforms several times as many
    // points.
    let copies = if len.is_power_of_two() { 3 } else { 14 };
    ensure_room(copies * size_of_val(spectrum.as_slice()))?;
    FftPlanner::new().plan_fft_inverse(len).process(&mut spectrum);
    let peak = spectrum[..half.len()].iter().map(|point| point.re).fold(0.0, f64::max);
    half.iter_mut().zip(&spectrum).for_each(|(weight, point)| *weight = point.re / peak);
    Ok(())
}
