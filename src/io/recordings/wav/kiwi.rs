//! What KiwiSDR's recorder adds to a WAV: the GPS time of each block, and a name such as
//! `20211008T150350Z_702000_station_iq.wav`, which has the date and the carrier.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::chunks::Chunk;
use crate::base::error::Result;
use crate::io::encoding::Endian::Little;
use crate::io::recordings::channel::Tuning;
use crate::io::recordings::store::Store;

const WEEK: f64 = 7.0 * 86_400.0;
/// GPS weeks start on 6 January 1980, and have been 18 leap seconds ahead of UTC since 2017.
const GPS_EPOCH: f64 = 315_964_800.0 - 18.0;
/// A stamp that is further from the name's time is not believed.
const MAX_CLOCK_ERROR: f64 = 3600.0;

/// The seconds since the start of the GPS week, if the receiver had a fix.
fn time_of_week(fields: &[u8]) -> Option<f64> {
    let [seconds, nanoseconds] =
        fields.get(..10).map(|fields| [2, 6].map(|at| Little.number::<u32>(fields, at)))?;
    let has_fix = fields[0] < 254 && (seconds, nanoseconds) != (0, 0);
    has_fix.then(|| f64::from(seconds) + 1e-9 * f64::from(nanoseconds))
}

/// The difference of two times of the week, the shorter way round.
fn within_a_week(seconds: f64) -> f64 {
    seconds - WEEK * (seconds / WEEK).round()
}

/// Follows the stamps. That of the first block is stale, and is not shown to it.
#[derive(Clone)]
pub(super) struct Clock {
    sample_rate: f64,
    stamp: Option<f64>,
    samples_since: u64,
}

impl Clock {
    pub fn new(sample_rate: f64) -> Self {
        Self { sample_rate, stamp: None, samples_since: 0 }
    }

    pub fn count(&mut self, samples: u64) {
        self.samples_since += samples;
    }

    /// Whether this stamp is half a block or more from where the last one leads to.
    pub fn jumps_at(&mut self, fields: &[u8]) -> bool {
        let expected = std::mem::take(&mut self.samples_since) as f64 / self.sample_rate;
        let last = std::mem::replace(&mut self.stamp, time_of_week(fields));
        let step = self.stamp.zip(last).map(|(stamp, last)| within_a_week(stamp - last));
        step.is_some_and(|step| (step - expected).abs() > expected / 2.0)
    }
}

/// `first` is the first block, of `seconds`. The stamps have no week, so they need the name's date.
pub(super) fn tuning(store: &dyn Store, path: &Path, first: Chunk, seconds: f64) -> Result<Tuning> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut words = name.split('_');
    let Some(named) = words.next().and_then(compact_time) else { return Ok(Tuning::default()) };
    let carrier = words.next().and_then(|hertz| hertz.parse().ok());
    let mut start_time = named;
    if store.len().is_some()
        && let Some(chunk) = Chunk::at(store, first.end())?.filter(|chunk| &chunk.id == b"kiwi")
        && let Some(stamp) = time_of_week(&chunk.fields(store)?)
        && let Ok(since_1970) = named.duration_since(SystemTime::UNIX_EPOCH)
    {
        let named_in_week = (since_1970.as_secs_f64() - GPS_EPOCH) % WEEK;
        let error = within_a_week(stamp - seconds - named_in_week);
        if error.abs() < MAX_CLOCK_ERROR {
            let size = Duration::from_secs_f64(error.abs());
            start_time = if error < 0.0 { named - size } else { named + size };
        }
    }
    Ok(Tuning { sample_rate: None, carrier, start_time: Some(start_time) })
}

fn compact_time(word: &str) -> Option<SystemTime> {
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 9..11, 11..13, 13..16].map(|letters| word.get(letters));
    let text = format!("{}-{}-{}T{}:{}:{}", year?, month?, day?, hour?, minute?, second?);
    humantime::parse_rfc3339(&text).ok()
}
