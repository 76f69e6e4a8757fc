//! A window as text: `hann`, `kaiser,5`.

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
    fn name(self) -> &'static str {
        match self {
            Self::Rectwin => "rectwin",
            Self::Hann => "hann",
            Self::Hanning => "hanning",
            Self::Hamming => "hamming",
            Self::Blackman => "blackman",
            Self::Blackmanharris => "blackmanharris",
            Self::Nuttallwin => "nuttallwin",
            Self::Flattopwin => "flattopwin",
            Self::Bartlett => "bartlett",
            Self::Kaiser { .. } => "kaiser",
            Self::Chebwin { .. } => "chebwin",
            Self::Taylorwin { .. } => "taylorwin",
            Self::Tukeywin { .. } => "tukeywin",
            Self::Gausswin { .. } => "gausswin",
        }
    }

    /// Replaces the leading parameters, or returns `None` if they do not fit this window.
    fn with_parameters(self, parameters: &[&str]) -> Option<Self> {
        Some(match (self, parameters) {
            (_, []) => self,
            (Self::Kaiser { .. }, [beta]) => Self::Kaiser { beta: beta.parse().ok()? },
            (Self::Chebwin { .. }, [db]) => Self::Chebwin { attenuation: db.parse().ok()? },
            (Self::Taylorwin { sll, .. }, [nbar]) => {
                Self::Taylorwin { nbar: nbar.parse().ok()?, sll }
            }
            (Self::Taylorwin { .. }, [nbar, sll]) => {
                Self::Taylorwin { nbar: nbar.parse().ok()?, sll: sll.parse().ok()? }
            }
            (Self::Tukeywin { .. }, [ratio]) => Self::Tukeywin { ratio: ratio.parse().ok()? },
            (Self::Gausswin { .. }, [alpha]) => Self::Gausswin { alpha: alpha.parse().ok()? },
            _ => return None,
        })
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
        let words: Vec<_> = text.split(',').map(str::trim).collect();
        let name = words[0].trim_start_matches('@');
        let Some(default) = DEFAULTS.iter().find(|window| window.name().eq_ignore_ascii_case(name))
        else {
            let names = DEFAULTS.map(Self::name).join(", ");
            return Err(Error::invalid(format!(
                "there is no window {name:?}: choose one of {names}"
            )));
        };
        let window = default.with_parameters(&words[1..]).ok_or_else(|| {
            Error::invalid(format!("{text:?} has the wrong parameters: write it like {default}"))
        })?;
        window.check()?;
        Ok(window)
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Kaiser { beta: parameter }
            | Self::Chebwin { attenuation: parameter }
            | Self::Tukeywin { ratio: parameter }
            | Self::Gausswin { alpha: parameter } => write!(f, ",{parameter}"),
            Self::Taylorwin { nbar, sll } => write!(f, ",{nbar},{sll}"),
            _ => Ok(()),
        }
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
