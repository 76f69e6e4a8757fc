//! Finds the reference and the surveillance channel in one recording or two.

use crate::base::error::{Error, Result};
use crate::base::setting_name::NUM_CHANNELS;
use crate::io::{Channel, Recording};

/// The reference from the first recording, and the surveillance signal from the last.
///
/// Without `numbers` they are channels 0 and 1 of one recording, or the only channels of two.
pub fn pick_channels(
    recordings: &[Recording],
    numbers: Option<[usize; 2]>,
) -> Result<[Channel; 2]> {
    let ([first @ last] | [first, last]) = recordings else {
        return Err(Error::invalid("name one recording with both signals, or one for each"));
    };
    let [reference, surveillance] = match (
        numbers,
        recordings.iter().find(|each| each.channels() > 1),
    ) {
        (Some(numbers), _) => numbers,
        (None, Some(_)) if recordings.len() == 1 => [0, 1],
        (None, None) if recordings.len() == 2 => [0, 0],
        (None, Some(matrix)) => {
            let cause = format!(
                "it is a matrix of {} channels, but a signal is a vector: pick one, as in FILE:0",
                matrix.channels()
            );
            return Err(Error::invalid(cause).about(matrix.name()));
        }
        (None, None) => {
            let cause = format!(
                "it has one channel: name the surveillance signal too, or give {} for interleaved \
                 raw samples",
                NUM_CHANNELS.set_to(2)
            );
            return Err(Error::invalid(cause).about(first.name()));
        }
    };
    Ok([first.channel(reference)?, last.channel(surveillance)?])
}
