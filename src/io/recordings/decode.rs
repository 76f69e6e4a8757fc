//! Turns a recording into the values that it stands for, piece by piece.

use std::ops::Range;

use super::pipe::check_held;
use super::{Channel, Recording};
use crate::array::{AnyArray, ElementType, Order, Scalar, Scaling, zeros};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Lane, float_for, parts};

/// About how many samples, of all channels together, make one piece.
const PIECE_SAMPLES: usize = 1 << 18;

impl Recording {
    /// The type of the values: as stored, or floats if they are scaled or the channels differ.
    pub(in crate::io) fn value_type(&self) -> ElementType {
        let of_channel = |channel: &Channel| match channel.layout().element {
            element if channel.scaling == Scaling::NONE => element,
            element => ElementType { scalar: float_for(element.scalar), ..element },
        };
        let wider = |one: ElementType, other: ElementType| ElementType {
            scalar: if one.scalar == other.scalar { one.scalar } else { Scalar::F64 },
            complex: one.complex || other.complex,
        };
        self.channels.iter().map(of_channel).reduce(wider).expect("there is a channel")
    }

    /// The shape of `samples` values of each channel: a vector, or a column for each channel.
    pub(in crate::io) fn value_shape(&self, samples: usize) -> Vec<usize> {
        if self.channels() == 1 { vec![samples] } else { vec![samples, self.channels()] }
    }

    /// Hands every value to `take`, in column-major pieces of a column for each channel.
    /// Returns the number of samples.
    pub(in crate::io) fn for_each_piece(
        &self,
        take: impl FnMut(AnyArray) -> Result<()>,
    ) -> Result<usize> {
        self.for_each_piece_in(0..u64::MAX, take)
    }

    fn for_each_piece_in(
        &self,
        range: Range<u64>,
        mut take: impl FnMut(AnyArray) -> Result<()>,
    ) -> Result<usize> {
        let element = self.value_type();
        let end = range.end.min(self.samples().unwrap_or(u64::MAX));
        let mut start = range.start;
        self.channels.iter().for_each(|channel| channel.release_before(start));
        while start < end {
            let wanted = (end - start).min((PIECE_SAMPLES / self.channels()) as u64) as usize;
            let mut piece = None;
            let mut records = Vec::new();
            for (index, channel) in self.channels.iter().enumerate() {
                if index == 0 || !channel.shares_records_with(&self.channels[index - 1]) {
                    records = zeros(wanted * channel.record_size())?;
                    let count = channel.read(start, &mut records)?;
                    records.truncate(count * channel.record_size());
                    channel.release_before(start + count as u64);
                }
                let count = records.len() / channel.record_size();
                let piece = match &mut piece {
                    Some(piece) => piece,
                    None => piece.insert(AnyArray::zeros(
                        element,
                        &self.value_shape(count),
                        Order::ColumnMajor,
                    )?),
                };
                let column = count * element.size();
                decode(
                    channel,
                    &records,
                    element,
                    &mut piece.bytes_mut()[index * column..][..column],
                );
            }
            let Some(piece) = piece.filter(|piece| piece.len() > 0) else { break };
            start += piece.shape()[0] as u64;
            take(piece)?;
        }
        match start - range.start {
            0 if start == 0 => {
                Err(Error::format("it ended before its first sample").about(&self.name))
            }
            0 => Err(Error::invalid(format!("it has no sample {start}")).about(&self.name)),
            samples => Ok(samples as usize),
        }
    }

    /// All the values.
    pub(in crate::io) fn to_array(&self) -> Result<AnyArray> {
        self.read(0..u64::MAX)
    }

    /// The samples in `range`, or those of them before the end: a vector, or a column for each
    /// channel. A radio's integers become floats within ±1.
    ///
    /// ```
    /// use ambfunc::{AnyArray, io::Recording, ndarray::Array1};
    ///
    /// let ramp = Array1::from_shape_fn(1000, |n| n as f32);
    /// let recording = Recording::from_array(AnyArray::from(&ramp), "a ramp")?;
    /// let end = recording.read(998..2000)?;
    /// assert_eq!(end.view::<f32>().unwrap().as_slice(), Some(&[998.0, 999.0][..]));
    /// # Ok::<(), ambfunc::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the range holds no sample. A pipe cannot go back before the end of an earlier range.
    pub fn read(&self, range: Range<u64>) -> Result<AnyArray> {
        if range.is_empty() {
            return Err(Error::invalid("at least one sample has to be read").about(&self.name));
        }
        let size = self.value_type().size();
        let allocate = |samples| {
            AnyArray::zeros(self.value_type(), &self.value_shape(samples), Order::ColumnMajor)
                .map_err(|error| error.about(&self.name))
        };
        let mut filled = 0;
        let mut place = |array: &mut AnyArray, piece: AnyArray| {
            let whole = array.shape()[0] * size;
            let part = piece.shape()[0] * size;
            for (column, values) in
                array.bytes_mut().chunks_mut(whole).zip(piece.bytes().chunks(part))
            {
                column[filled..][..part].copy_from_slice(values);
            }
            filled += part;
        };
        if let Some(samples) = self.samples() {
            let mut array = allocate(range.end.min(samples).saturating_sub(range.start) as usize)?;
            self.for_each_piece_in(range, |piece| {
                place(&mut array, piece);
                Ok(())
            })?;
            return Ok(array);
        }
        let mut pieces = Vec::new();
        let mut held = 0;
        let samples = self.for_each_piece_in(range, |piece| {
            held += piece.bytes().len() as u64;
            check_held(held).map_err(|error| error.about(&self.name))?;
            pieces.push(piece);
            Ok(())
        })?;
        let mut array = allocate(samples)?;
        pieces.into_iter().for_each(|piece| place(&mut array, piece));
        Ok(array)
    }
}

/// Picks a channel out of its records and scales it into `values`, which start as zeros.
fn decode(channel: &Channel, records: &[u8], element: ElementType, values: &mut [u8]) {
    let layout = channel.layout();
    let width = parts(layout.element);
    for part in 0..width {
        let first = layout.position * width + part;
        let stride = layout.interleaved * width;
        Lane { scalar: layout.element.scalar, first, stride }.copy(
            records,
            Lane::part(element, part),
            values,
        );
    }
    if channel.scaling == Scaling::NONE {
        return;
    }
    let Scaling { scale, offset } = layout.scaling;
    // The offset's product is exactly 0 or 1.
    let scaled = |stored: f64| stored * scale - offset * scale;
    // A real channel among complex ones keeps its imaginary zeros.
    let step = parts(element) / width;
    if element.scalar == Scalar::F32 {
        let numbers = bytemuck::cast_slice_mut::<_, f32>(values).iter_mut().step_by(step);
        numbers.for_each(|number| *number = scaled(f64::from(*number)) as f32);
    } else {
        let numbers = bytemuck::cast_slice_mut::<_, f64>(values).iter_mut().step_by(step);
        numbers.for_each(|number| *number = scaled(*number));
    }
}
