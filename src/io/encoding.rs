//! How numbers are stored in a file, and how they become native ones.

use std::borrow::Cow;
use std::io::{self, Read};

use num_traits::AsPrimitive;

use crate::array::{AnyArray, ElementType, Scalar, with_scalar};
use crate::base::error::{Error, Result};

/// Deflate cannot expand further, so a size beyond this many times the stored one is false.
pub(super) const MAX_DEFLATE_RATIO: u64 = 1032;

/// The byte order of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Endian {
    Little,
    Big,
}

impl Endian {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// The number at `offset` in a header that is known to be long enough.
    pub fn number<T: bytemuck::Pod>(self, bytes: &[u8], offset: usize) -> T {
        let mut number: T = bytemuck::pod_read_unaligned(&bytes[offset..offset + size_of::<T>()]);
        if self != Self::NATIVE {
            bytemuck::bytes_of_mut(&mut number).reverse();
        }
        number
    }
}

/// How stored numbers differ from those that they are read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Conversion {
    /// Read as `f32`.
    Float16,
    /// Read as the upper bytes of an `i32`.
    Int24,
    /// A radio's unsigned integers, read as the floats within ±1 that they stand for.
    Centred(Scalar),
    /// Complex 16-bit samples of an inverted spectrum, read as their conjugates.
    ConjugateI16,
}

/// The stored form of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Encoding {
    /// The type once it is decoded.
    pub element: ElementType,
    pub endian: Endian,
    pub conversion: Option<Conversion>,
}

impl Encoding {
    pub fn plain(element: ElementType, endian: Endian) -> Self {
        Self { element, endian, conversion: None }
    }

    /// The same unsigned integers, read as floats within ±1.
    pub fn centred(self) -> Self {
        let stored = self.element.scalar;
        let element = ElementType { scalar: float_for(stored), ..self.element };
        Self { element, conversion: Some(Conversion::Centred(stored)), ..self }
    }

    /// The bytes that one element takes in the file.
    pub fn stored_size(self) -> usize {
        self.stored_len(self.element.size())
    }

    /// The bytes of the file that decode to `decoded` bytes.
    pub fn stored_len(self, decoded: usize) -> usize {
        match self.conversion {
            None | Some(Conversion::ConjugateI16) => decoded,
            Some(Conversion::Float16) => decoded / 2,
            Some(Conversion::Int24) => decoded / 4 * 3,
            Some(Conversion::Centred(stored)) => {
                decoded / self.element.scalar.size() * stored.size()
            }
        }
    }

    /// Fills `buffer` with decoded elements.
    pub fn read(self, reader: &mut impl Read, buffer: &mut [u8]) -> Result<()> {
        let stored = self.stored_len(buffer.len());
        read_exact(reader, &mut buffer[..stored])?;
        self.decode(buffer);
        Ok(())
    }

    /// Decodes in place. The stored elements lie at the start of `buffer`, and fill it afterwards.
    pub fn decode(self, buffer: &mut [u8]) {
        match self.conversion {
            Some(Conversion::Float16) => {
                widen(buffer, |bytes: [u8; 2]| {
                    half::f16::from_bits(self.endian.number(&bytes, 0)).to_f32().to_ne_bytes()
                });
            }
            Some(Conversion::Int24) => {
                widen(buffer, |[low, middle, high]| {
                    i32::from_le_bytes([0, low, middle, high]).to_ne_bytes()
                });
            }
            Some(Conversion::Centred(Scalar::U8)) => {
                widen(buffer, |[byte]| (centre(byte.into(), u8::MAX.into()) as f32).to_ne_bytes());
            }
            Some(Conversion::Centred(Scalar::U16)) => widen(buffer, |bytes: [u8; 2]| {
                let number = self.endian.number::<u16>(&bytes, 0);
                (centre(number.into(), u16::MAX.into()) as f32).to_ne_bytes()
            }),
            Some(Conversion::Centred(_)) => widen(buffer, |bytes: [u8; 4]| {
                centre(self.endian.number(&bytes, 0), u32::MAX).to_ne_bytes()
            }),
            Some(Conversion::ConjugateI16) => widen(buffer, |bytes: [u8; 4]| {
                let [i, q] = [0, 2].map(|at| self.endian.number::<i16>(&bytes, at));
                bytemuck::cast::<_, [u8; 4]>([i, q.saturating_neg()])
            }),
            None if self.element.scalar == Scalar::Bool => {
                buffer.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
            }
            None if self.endian != Endian::NATIVE => with_scalar!(self.element.scalar, Stored => {
                buffer.chunks_exact_mut(size_of::<Stored>()).for_each(<[u8]>::reverse);
            }),
            None => {}
        }
    }
}

/// Works from the end, so that no number is overwritten before it is read.
fn widen<const N: usize, const WIDE: usize>(
    buffer: &mut [u8],
    convert: impl Fn([u8; N]) -> [u8; WIDE],
) {
    for index in (0..buffer.len() / WIDE).rev() {
        let wide = convert(std::array::from_fn(|byte| buffer[index * N + byte]));
        buffer[index * WIDE..][..WIDE].copy_from_slice(&wide);
    }
}

fn centre(number: u32, largest: u32) -> f64 {
    2.0 * f64::from(number) / f64::from(largest) - 1.0
}

/// One number out of every `stride`, starting at `first`: a part of complex elements, or of a
/// channel.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub scalar: Scalar,
    pub first: usize,
    pub stride: usize,
}

impl Lane {
    /// The real (0) or imaginary (1) part of packed elements.
    pub fn part(element: ElementType, part: usize) -> Self {
        Self { scalar: element.scalar, first: part, stride: parts(element) }
    }

    /// Every number.
    pub fn all(scalar: Scalar) -> Self {
        Self { scalar, first: 0, stride: 1 }
    }

    /// Copies this lane of `from` to a lane of `to`, converting as `as` does, until either ends.
    pub fn copy(self, from: &[u8], lane: Self, to: &mut [u8]) {
        with_scalar!(self.scalar, From => with_scalar!(lane.scalar, To => {
            let sources = from.as_chunks::<{ size_of::<From>() }>().0.iter();
            let targets = to.as_chunks_mut::<{ size_of::<To>() }>().0.iter_mut();
            let targets = targets.skip(lane.first).step_by(lane.stride);
            for (source, target) in sources.skip(self.first).step_by(self.stride).zip(targets) {
                *target = AsPrimitive::<To>::as_(From::from_ne_bytes(*source)).to_ne_bytes();
            }
        }));
    }
}

/// How many numbers make an element.
pub(super) fn parts(element: ElementType) -> usize {
    1 + usize::from(element.complex)
}

/// The narrowest float that holds every value of `scalar`, or as many as any can.
pub(super) fn float_for(scalar: Scalar) -> Scalar {
    if scalar == Scalar::F32 || scalar.size() <= 2 { Scalar::F32 } else { Scalar::F64 }
}

/// `Read::read_exact`, with errors that speak of the file's contents.
pub(super) fn read_exact(reader: &mut impl Read, buffer: &mut [u8]) -> Result<()> {
    reader.read_exact(buffer).map_err(read_error)
}

pub(super) fn read_array<const N: usize>(reader: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    read_exact(reader, &mut bytes).map(|()| bytes)
}

pub(super) fn read_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_short("it ends too early"),
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => damaged(error),
        _ => error.into(),
    }
}

pub(super) fn cut_short(evidence: impl std::fmt::Display) -> Error {
    Error::format(format!("the file is cut short ({evidence}): save or copy it again"))
}

pub(super) fn damaged(evidence: impl std::fmt::Display) -> Error {
    Error::format(format!("the file is damaged ({evidence}): save or copy it again"))
}

/// The complex type that holds both parts.
pub(super) fn joined_type(real: ElementType, imaginary: ElementType) -> Result<ElementType> {
    if real.complex || imaginary.complex {
        return Err(Error::invalid(
            "both sides of REAL+IMAG must be real: name the complex one alone",
        ));
    }
    Ok(ElementType::complex(match (real.scalar, imaginary.scalar) {
        (one, other) if one == other && one != Scalar::Bool => one,
        (one, other) if float_for(one) == float_for(other) => float_for(one),
        _ => Scalar::F64,
    }))
}

/// The shape without its axes of length 1, so that N, N×1 and 1×N are alike.
pub(super) fn long_axes(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|&len| len != 1).collect()
}

/// The same values as `element`, which is complex if the array is.
pub(super) fn converted(array: Cow<AnyArray>, element: ElementType) -> Result<Cow<AnyArray>> {
    let stored = array.element();
    if stored == element {
        return Ok(array);
    }
    let mut copy = AnyArray::zeros(element, array.shape(), array.order())?;
    for part in 0..parts(stored) {
        Lane::part(stored, part).copy(array.bytes(), Lane::part(element, part), copy.bytes_mut());
    }
    Ok(Cow::Owned(copy))
}
