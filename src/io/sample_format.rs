//! The sample types of files with no header, under SigMF's names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::encoding::{Encoding, Endian};
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};

const SCALARS: [(&str, Scalar); 8] = [
    ("f32", Scalar::F32),
    ("f64", Scalar::F64),
    ("i32", Scalar::I32),
    ("i16", Scalar::I16),
    ("i8", Scalar::I8),
    ("u32", Scalar::U32),
    ("u16", Scalar::U16),
    ("u8", Scalar::U8),
];

const DCA1000: [(&str, usize); 2] = [("dca1000", 2), ("dca1000-4", 4)];

/// The type of raw samples, parsed from its SigMF name: `c` (complex) or `r` (real), a number
/// type, and `_le` or `_be`. With no suffix it is little-endian.
///
/// `dca1000` and `dca1000-4` are the captures of Texas Instruments' DCA1000 over two lanes and over
/// four. They are read as `ci16`, in the order of the stream.
///
/// ```
/// let format: ambfunc::io::SampleFormat = "ci16".parse()?;
/// assert_eq!(format.to_string(), "ci16_le");
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SampleFormat {
    element: ElementType,
    endian: Endian,
    lanes: usize,
}

impl SampleFormat {
    pub(super) fn encoding(self) -> Encoding {
        Encoding::plain(self.element, self.endian)
    }

    /// How many samples have their I stored before the first one's Q. It is 1 but for the DCA1000.
    pub(super) fn lanes(self) -> usize {
        self.lanes
    }
}

impl FromStr for SampleFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |text: &str| {
            if let Some(&(_, lanes)) = DCA1000.iter().find(|(name, _)| *name == text) {
                let element = ElementType::complex(Scalar::I16);
                return Some(Self { element, endian: Endian::Little, lanes });
            }
            let (name, suffix) = text.split_once('_').unwrap_or((text, "le"));
            let (domain, number) = name.split_at_checked(1)?;
            let complex = ["r", "c"].iter().position(|&letter| letter == domain)? == 1;
            let scalar = SCALARS.iter().find(|(name, _)| *name == number)?.1;
            let endian = match suffix {
                "be" if scalar.size() > 1 => Endian::Big,
                "le" | "be" => Endian::Little,
                _ => return None,
            };
            Some(Self { element: ElementType { scalar, complex }, endian, lanes: 1 })
        };
        parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
            Error::invalid(format!(
                "{text:?} is not a sample type: write c (complex) or r (real), then f32, f64, \
                 i32, i16, i8, u32, u16 or u8, and _be if it is big-endian, as in cf32, cu8 or \
                 ri16_be. TI's captures are dca1000 and dca1000-4"
            ))
        })
    }
}

impl fmt::Display for SampleFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = DCA1000.iter().find(|(_, lanes)| *lanes == self.lanes) {
            return f.write_str(name);
        }
        let ElementType { scalar, complex } = self.element;
        let (number, _) =
            SCALARS.iter().find(|entry| entry.1 == scalar).expect("it was parsed from these");
        let suffix = match self.endian {
            _ if scalar.size() == 1 => "",
            Endian::Little => "_le",
            Endian::Big => "_be",
        };
        write!(f, "{}{number}{suffix}", if complex { 'c' } else { 'r' })
    }
}

impl TryFrom<String> for SampleFormat {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<SampleFormat> for String {
    fn from(format: SampleFormat) -> Self {
        format.to_string()
    }
}
