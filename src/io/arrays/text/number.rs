//! One cell of text as a real or complex number.

use num_complex::Complex64;

/// A number as it was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::io) enum Number {
    Real(f64),
    /// Such as `2i`, with no real part.
    Imaginary(f64),
    Complex(Complex64),
}

impl Number {
    /// Reads `1.5`, `1.5-2i`, `1.5+-2i`, `1.5 - 2i`, Python's `(1.5-2j)` and C++'s `(1.5,-2)`.
    /// With `decimal_comma`, `1,5` is 1.5.
    pub fn parse(cell: &str, decimal_comma: bool) -> Option<Self> {
        if let Ok(real) = cell.parse() {
            return Some(Self::Real(real));
        }
        let inside = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).map(str::trim);
        let part = |text: &str| real(text.trim(), decimal_comma);
        let Some(parts) = inside.unwrap_or(cell).strip_suffix(['i', 'j', 'I', 'J']) else {
            // One number in brackets is negative in a spreadsheet, so it is not read.
            let Some(pair) = inside else { return part(cell).map(Self::Real) };
            let (re, im) = pair.split_once(',').filter(|_| !decimal_comma)?;
            return Some(Self::Complex(Complex64::new(part(re)?, part(im)?)));
        };
        let parts = parts.strip_suffix('*').unwrap_or(parts);
        let mut signs = parts.match_indices(['+', '-', MINUS]).filter(|&(at, _)| at > 0);
        let Some((at, sign)) = signs.find(|&(at, _)| !parts[..at].ends_with(EXPONENT_MARKS)) else {
            return part(parts).map(Self::Imaginary);
        };
        let (re, im) = (part(&parts[..at])?, part(&parts[at + sign.len()..])?);
        Some(Self::Complex(Complex64::new(re, if sign == "+" { im } else { -im })))
    }

    pub fn value(self) -> Complex64 {
        match self {
            Self::Real(re) => re.into(),
            Self::Imaginary(im) => Complex64::new(0.0, im),
            Self::Complex(value) => value,
        }
    }
}

/// The minus sign of typeset text.
const MINUS: char = '\u{2212}';
/// Fortran writes `D` for a double.
const EXPONENT_MARKS: [char; 4] = ['e', 'E', 'd', 'D'];

fn real(text: &str, decimal_comma: bool) -> Option<f64> {
    let respelled = || {
        let respell = |letter| match letter {
            ',' if decimal_comma => '.',
            MINUS => '-',
            'd' | 'D' => 'e',
            other => other,
        };
        text.chars().map(respell).collect::<String>().parse().ok()
    };
    match text {
        // Octave's missing value, and what Microsoft's printf gives for NaN.
        "NA" | "nan(ind)" | "-nan(ind)" => Some(f64::NAN),
        _ => text.parse().ok().or_else(respelled),
    }
}
