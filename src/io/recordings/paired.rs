//! `REAL+IMAG`: two real channels read as one complex channel.

use std::sync::Arc;

use super::channel::Records;
use super::{Channel, Recording};
use crate::array::{ElementType, zeros};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Lane, joined_type};

/// Joins the channels of two recordings one by one.
pub(super) fn join(name: &str, [real, imaginary]: [Recording; 2]) -> Result<Recording> {
    let size = |part: &Recording| (part.samples(), part.channels());
    let ((Some(rows), columns), (Some(other_rows), other_columns)) =
        (size(&real), size(&imaginary))
    else {
        return Err(Error::invalid("a pipe cannot be a side of REAL+IMAG: save it as a file"));
    };
    if size(&real) != size(&imaginary) {
        return Err(Error::invalid(format!(
            "the real part is {rows}×{columns}, \
             but the imaginary part is {other_rows}×{other_columns}"
        )));
    }
    let channels = real.channels.into_iter().zip(imaginary.channels).map(|(real, imaginary)| {
        let element = joined_type(real.layout().element, imaginary.layout().element)?;
        if real.scaling != imaginary.scaling {
            return Err(Error::invalid(
                "the two parts have different sample types: convert them to .npy first",
            ));
        }
        let Channel { scaling, tuning, .. } = real;
        let mut channel = Channel::new(Arc::new(Paired { element, parts: [real, imaginary] }), 0);
        channel.scaling = scaling;
        channel.tuning = tuning;
        Ok(channel)
    });
    let joined = Recording::new(name, real.kind, channels.collect::<Result<_>>()?)?;
    Ok(Recording { warnings: [real.warnings, imaginary.warnings].concat(), ..joined })
}

struct Paired {
    element: ElementType,
    parts: [Channel; 2],
}

impl Records for Paired {
    fn element(&self) -> ElementType {
        self.element
    }

    fn channels(&self) -> usize {
        1
    }

    fn count(&self) -> Option<u64> {
        self.parts[0].samples()
    }

    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut count = buffer.len() / self.record_size();
        for (index, part) in self.parts.iter().enumerate() {
            let mut records = zeros(count * part.record_size())?;
            count = part.read(start, &mut records)?;
            let layout = part.layout();
            let lane = Lane {
                scalar: layout.element.scalar,
                first: layout.position,
                stride: layout.interleaved,
            };
            lane.copy(
                &records[..count * part.record_size()],
                Lane::part(self.element, index),
                buffer,
            );
        }
        Ok(count)
    }
}
