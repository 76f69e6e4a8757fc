//! Finds the reference and the surveillance channels in one recording or several.

use super::Aligner;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CHANNELS, NUM_CHANNELS};
use crate::io::{Channel, Recording};
use crate::pipeline::Settings;

/// The reference, and then the surveillance channels.
///
/// One recording gives the channels with these `numbers`, by default 0 and 1. Of several, the first
/// gives the reference. The numbers then pick one channel from each, or several from the last of
/// two, and by default every channel of the later ones is taken.
pub fn pick_channels(recordings: &[Recording], numbers: Option<&[usize]>) -> Result<Vec<Channel>> {
    let [first, others @ ..] = recordings else {
        return Err(Error::invalid("name one recording with both signals, or one for each"));
    };
    let count = recordings.len();
    match (numbers, first.channels(), others) {
        (Some(numbers), ..)
            if numbers.len() == count.max(2) || (count <= 2 && numbers.len() > 2) =>
        {
            let pick =
                |(index, &number): (usize, _)| recordings[index.min(count - 1)].channel(number);
            numbers.iter().enumerate().map(pick).collect()
        }
        (Some(_), ..) => Err(Error::invalid(format!(
            "{CHANNELS} needs a number for the reference, and one for each surveillance signal"
        ))),
        (None, 1, []) => {
            let cause = format!(
                "it has one channel: name the surveillance signal too, or give {} for interleaved \
                 raw samples",
                NUM_CHANNELS.set_to(2)
            );
            Err(Error::invalid(cause).about(first.name()))
        }
        (None, _, []) => Ok(vec![first.channel(0)?, first.channel(1)?]),
        (None, 1, _) => recordings.iter().flat_map(all_channels).collect(),
        (None, channels, _) => {
            let cause = format!(
                "it is a matrix of {channels} channels, but a reference is a vector: pick one, as \
                 in FILE:0"
            );
            Err(Error::invalid(cause).about(first.name()))
        }
    }
}

/// As [`pick_channels`], but by default one recording gives every channel that hears what its
/// channel 0 does. An array that finds bearings keeps all, since each has its place.
pub fn pick_radar_channels(
    recordings: &[Recording],
    numbers: Option<&[usize]>,
    settings: &Settings,
) -> Result<Vec<Channel>> {
    let ([recording], None) = (recordings, numbers) else {
        return pick_channels(recordings, numbers);
    };
    let mut channels: Vec<_> = all_channels(recording).collect::<Result<_>>()?;
    if channels.len() > 2 && settings.transmitter_bearing.is_some() {
        return Ok(channels);
    }
    let others = channels.split_off(1);
    for other in others.iter().filter(|_| others.len() > 1) {
        if Aligner::heard_at([channels[0].clone(), other.clone()], settings)?.is_some() {
            channels.push(other.clone());
        }
    }
    if channels.len() > 1 { Ok(channels) } else { pick_channels(recordings, None) }
}

fn all_channels(recording: &Recording) -> impl Iterator<Item = Result<Channel>> {
    (0..recording.channels()).map(|number| recording.channel(number))
}
