//! An array as channels. Time runs along the longer axis, or down a square's columns.

use super::channel::Tuning;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use crate::array::{Dimensions, Order, Scaling};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Encoding, long_axes};
use crate::io::name::Kind;

pub(super) struct Axes {
    pub samples: u64,
    pub channels: usize,
    /// Whether the channels lie one after another.
    pub is_planar: bool,
}

impl Axes {
    pub fn of(shape: &[usize], order: Order) -> Result<Self> {
        let refusal = |cause| Error::invalid(format!("it is {}, {cause}", Dimensions(shape)));
        let (rows, columns) = match long_axes(shape)[..] {
            [] => (1, 1),
            [len] => (len, 1),
            [rows, columns] => (rows, columns),
            _ => return Err(refusal("but a signal is a vector or a matrix of channels")),
        };
        if rows == 0 || columns == 0 {
            return Err(refusal("so it holds no samples"));
        }
        Ok(Self {
            samples: rows.max(columns) as u64,
            channels: rows.min(columns),
            is_planar: (rows >= columns) == (order == Order::ColumnMajor),
        })
    }
}

/// An array's elements, which are never scaled.
pub(super) fn unscaled(kind: Kind, encoding: Encoding) -> StreamInfo {
    StreamInfo { scaling: Scaling::NONE, ..StreamInfo::radio(kind, encoding, 1, Tuning::default()) }
}

/// The channels of a matrix of `elements` at `offset`.
pub(super) fn describe(
    elements: StreamInfo,
    offset: u64,
    shape: &[usize],
    order: Order,
) -> Result<Layout> {
    let Axes { samples, channels, is_planar } = Axes::of(shape, order)?;
    let info = StreamInfo { channels, is_planar, ..elements };
    let len = Some(samples * info.stored_record_size() as u64);
    let segment = match is_planar {
        true => Segment::Planar { offset, samples },
        false => Segment::Interleaved { offset, len },
    };
    Ok((info, KnownSegments::reader([segment])))
}
