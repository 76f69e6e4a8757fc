//! A window as text: `hann`, `kaiser,5`, `hann,periodic`.

use std::fmt;
use std::str::FromStr;

use super::Window;
use crate::base::error::{Error, Result};

/// Every window, with MATLAB's default parameters.
const DEFAULTS: [Window; 14] = [
    Window::Rectwin,
    Window::Hann,
    Window::Hanning,
    Window::Hamming,
    Window::Blackman,
    Window::Blackmanharris,
    Window::Nuttallwin,
    Window::Flattopwin,
    Window::Bartlett,
    Window::Kaiser { beta: 0.5 },
    Window::Chebwin { attenuation: 100.0 },
    Window::Taylorwin { nbar: 4, sll: -30.0 },
    Window::Tukeywin { ratio: 0.5 },
    Window::Gausswin { alpha: 2.5 },
];

impl Window {
    /// The window of this name, with MATLAB's default parameters.
    pub(super) fn named(name: &str) -> Option<Self> {
        DEFAULTS.into_iter().find(|window| window.name().eq_ignore_ascii_case(name))
    }

    fn name(self) -> &'static str {
        self.name_and_parameters().0
    }

    /// MATLAB's name, and the parameters that follow the length in its call.
    pub(crate) fn name_and_parameters(self) -> (&'static str, Vec<f64>) {
        match self {
            Self::Rectwin => ("rectwin", vec![]),
            Self::Hann => ("hann", vec![]),
            Self::Hanning => ("hanning", vec![]),
            Self::Hamming => ("hamming", vec![]),
            Self::Blackman => ("blackman", vec![]),
            Self::Blackmanharris => ("blackmanharris", vec![]),
            Self::Nuttallwin => ("nuttallwin", vec![]),
            Self::Flattopwin => ("flattopwin", vec![]),
            Self::Bartlett => ("bartlett", vec![]),
            Self::Kaiser { beta } => ("kaiser", vec![beta]),
            Self::Chebwin { attenuation } => ("chebwin", vec![attenuation]),
            Self::Taylorwin { nbar, sll } => ("taylorwin", vec![nbar.into(), sll]),
            Self::Tukeywin { ratio } => ("tukeywin", vec![ratio]),
            Self::Gausswin { alpha } => ("gausswin", vec![alpha]),
            Self::Periodic(_) => self.to_symmetric().name_and_parameters(),
        }
    }

    /// Replaces the leading parameters, and ignores any that this window does not take.
    pub(super) fn with_parameters(self, parameters: &[f64]) -> Self {
        match (self, parameters) {
            (Self::Kaiser { .. }, &[beta, ..]) => Self::Kaiser { beta },
            (Self::Chebwin { .. }, &[attenuation, ..]) => Self::Chebwin { attenuation },
            (Self::Taylorwin { sll, .. }, &[nbar]) | (Self::Taylorwin { .. }, &[nbar, sll, ..]) => {
                Self::Taylorwin { nbar: nbar as u32, sll }
            }
            (Self::Tukeywin { .. }, &[ratio, ..]) => Self::Tukeywin { ratio },
            (Self::Gausswin { .. }, &[alpha, ..]) => Self::Gausswin { alpha },
            _ => self,
        }
    }

    /// Reads the leading parameters, or returns `None` if they do not fit this window.
    fn with_parameters_from(self, words: &[&str]) -> Option<Self> {
        let given: Vec<f64> = words.iter().map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let window = self.with_parameters(&given);
        let (_, taken) = window.name_and_parameters();
        // A surplus parameter is missing here, and a fractional count has changed.
        let taken = taken.get(..given.len())?;
        taken.iter().zip(&given).all(|(a, b)| a.total_cmp(b).is_eq()).then_some(window)
    }
}

impl FromStr for Window {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // In MATLAB `kaiser(5)` has 5 points, so reading it as beta = 5 would be a guess.
        if text.contains('(') {
            return Err(Error::invalid(format!(
                "{text:?}: leave out the brackets and the length, so that MATLAB's kaiser(n,5) \
                 is kaiser,5"
            )));
        }
        let mut words: Vec<_> = text.split(',').map(str::trim).collect();
        let name = words.remove(0).trim_start_matches('@');
        let Some(default) = Self::named(name) else {
            let names = DEFAULTS.map(Self::name).join(", ");
            return Err(Error::invalid(format!(
                "there is no window {name:?}: choose one of {names}"
            )));
        };
        let mut take_last = |form: &str| {
            words.pop_if(|word| word.trim_matches(['\'', '"']).eq_ignore_ascii_case(form)).is_some()
        };
        let is_periodic = !take_last("symmetric") && take_last("periodic");
        let window = default.with_parameters_from(&words).ok_or_else(|| {
            Error::invalid(format!(
                "{text:?} has the wrong parameters: write it like {default} or {default},periodic"
            ))
        })?;
        window.check()?;
        Ok(if is_periodic { window.to_periodic() } else { window })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, parameters) = self.name_and_parameters();
        f.write_str(name)?;
        parameters.iter().try_for_each(|parameter| write!(f, ",{parameter}"))?;
        f.write_str(if self.is_periodic() { ",periodic" } else { "" })
    }
}

impl From<Window> for String {
    fn from(window: Window) -> Self {
        window.to_string()
    }
}

impl TryFrom<String> for Window {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
