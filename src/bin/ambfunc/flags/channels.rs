//! Finds the reference and the surveillance channels in one recording or several.

use std::ffi::OsString;

use ambfunc::io::{Channel, Recording, Sampled};
use ambfunc::pipeline::{Settings, pick_channels, pick_radar_channels};
use ambfunc::{Error, ErrorKind, Result};

use crate::flags::number;
use crate::flags::raw::RawFlags;
use crate::output::print;

#[derive(clap::Args)]
pub struct ChannelFlags {
    /// The reference and the surveillance signals, or one recording with all. Each is FILE,
    /// FILE:VARIABLE, FILE:CHANNEL, REAL+IMAG, or - for standard input
    #[arg(value_name = "REF [SURV]", required = true)]
    pub inputs: Vec<OsString>,
    /// The reference's and the surveillance signals' channels, counted from 0 [default: 0,1 of one
    /// recording, but for radar all that hear the transmitter]
    #[arg(long, value_name = "R,S,...", value_delimiter = ',', value_parser = number::count)]
    channels: Option<Vec<usize>>,
}

impl ChannelFlags {
    /// All of both signals. Two array files keep their shapes.
    pub fn read_whole(&self, raw: &RawFlags) -> Result<[Sampled; 2]> {
        let signals = match (&self.inputs[..], &self.channels) {
            ([first, second], None) => Sampled::read_both([first, second], &raw.options())?,
            _ => {
                let pair: [_; 2] = self.open(raw)?.try_into().map_err(|_| {
                    Error::new(
                        ErrorKind::InvalidInput,
                        "name just a reference and one other signal",
                    )
                })?;
                let [reference, surveillance] = pair.map(Sampled::of_channel);
                [reference?, surveillance?]
            }
        };
        signals.iter().flat_map(|signal| &signal.warnings).for_each(print::file_warning);
        Ok(signals)
    }

    pub fn open(&self, raw: &RawFlags) -> Result<Vec<Channel>> {
        pick_channels(&self.recordings(raw)?, self.channels.as_deref())
    }

    pub fn open_for_radar(&self, raw: &RawFlags, settings: &Settings) -> Result<Vec<Channel>> {
        pick_radar_channels(&self.recordings(raw)?, self.channels.as_deref(), settings)
    }

    fn recordings(&self, raw: &RawFlags) -> Result<Vec<Recording>> {
        let recordings = Recording::open_all(&self.inputs, &raw.options())?;
        recordings.iter().flat_map(Recording::warnings).for_each(print::file_warning);
        Ok(recordings)
    }
}
