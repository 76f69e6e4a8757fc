//! What KiwiSDR's recorder adds to a WAV: the GPS time of each block, and a name such as
//! `20211008T150350Z_702000_station_iq.wav`, which has the date and the carrier.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::chunks::Chunk;
use crate::base::error::Result;
use crate::io::encoding::Endian::Little;
use crate::io::recordings::bytes::ByteSource;
use crate::io::recordings::channel::Tuning;
use crate::io::recordings::segments::MAX_GAP;
use crate::io::recordings::time::{WEEK, within_a_week};

/// GPS weeks start on 6 January 1980, and have been 18 leap seconds ahead of UTC since 2017.
const GPS_EPOCH: f64 = 315_964_800.0 - 18.0;
/// A stamp that is further from the name's time is not believed.
const MAX_CLOCK_ERROR: f64 = 3600.0;
/// How near to a whole number of blocks a jump must be, to count as dropped blocks.
const BLOCK_TOLERANCE: f64 = 0.01;
/// How many chunks are searched for two stamps that agree.
const MAX_SEARCHED_CHUNKS: usize = 1024;

/// The seconds since the start of the GPS week, if the receiver had a fix.
fn time_of_week(fields: &[u8]) -> Option<f64> {
    let [seconds, nanoseconds] =
        fields.get(..10).map(|fields| [2, 6].map(|at| Little.number::<u32>(fields, at)))?;
    let has_fix = fields[0] < 254 && (seconds, nanoseconds) != (0, 0);
    has_fix.then(|| f64::from(seconds) + 1e-9 * f64::from(nanoseconds))
}

/// Follows the stamps from the second block on. The first few may be stale, from an earlier
/// connection, so they count only once two in a row agree.
#[derive(Clone)]
pub(super) struct Clock {
    sample_rate: f64,
    stamp: Option<f64>,
    samples_since: u64,
    samples: u64,
    /// The time of the week at sample 0, by the first two stamps that agree.
    start: Option<f64>,
}

impl Clock {
    pub fn new(sample_rate: f64) -> Self {
        Self { sample_rate, stamp: None, samples_since: 0, samples: 0, start: None }
    }

    pub fn count(&mut self, samples: u64) {
        self.samples_since += samples;
        self.samples += samples;
    }

    /// Takes the next stamp. Returns the samples that were dropped before it, or `None` if it has
    /// jumped by no whole number of blocks.
    pub fn dropped_before(&mut self, fields: &[u8]) -> Option<u64> {
        let block_len = std::mem::take(&mut self.samples_since);
        let expected = block_len as f64 / self.sample_rate;
        let last = std::mem::replace(&mut self.stamp, time_of_week(fields));
        let (Some(last), Some(stamp)) = (last, self.stamp) else { return Some(0) };
        let missing_blocks = within_a_week(stamp - last) / expected - 1.0;
        if missing_blocks.abs() > 0.5 {
            if self.start.is_none() {
                return Some(0);
            }
            let is_whole = (missing_blocks - missing_blocks.round()).abs() < BLOCK_TOLERANCE;
            let samples = (missing_blocks.round() as u64).saturating_mul(block_len);
            return (is_whole && (1..=MAX_GAP).contains(&samples)).then_some(samples);
        }
        let start = last + expected - self.samples as f64 / self.sample_rate;
        self.start = self.start.or(start.is_finite().then_some(start));
        Some(0)
    }

    /// The time of the week at sample 0 of a file whose first block is `first`.
    fn find_start(
        mut self,
        store: &dyn ByteSource,
        first: Chunk,
        record_size: u64,
    ) -> Result<Option<f64>> {
        let mut next = Some(first);
        for _ in 0..MAX_SEARCHED_CHUNKS {
            let Some(chunk) = next.filter(|_| self.start.is_none()) else { break };
            match &chunk.id {
                b"data" => self.count(chunk.len / record_size),
                b"kiwi" => _ = self.dropped_before(&chunk.fields(store)?),
                _ => {}
            }
            next = Chunk::at(store, chunk.end())?;
        }
        Ok(self.start)
    }
}

/// The stamps have no week, so the date comes from the file's name. `first` is the first block.
pub(super) fn tuning(
    store: &dyn ByteSource,
    path: &Path,
    clock: Clock,
    first: Chunk,
    record_size: u64,
) -> Result<Tuning> {
    // A pipe cannot come back to its first block.
    let gps_time_of_week = match store.len() {
        Some(_) => clock.find_start(store, first, record_size)?,
        None => None,
    };
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut words = name.split('_');
    let Some(named) = words.next().and_then(compact_time) else {
        return Ok(Tuning { gps_time_of_week, ..Tuning::default() });
    };
    let carrier = words.next().and_then(|hertz| hertz.parse().ok());
    let since_1970 = named.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let named_in_week = (since_1970.as_secs_f64() - GPS_EPOCH) % WEEK;
    let error = gps_time_of_week.map(|stamp| within_a_week(stamp - named_in_week));
    let error = error.filter(|error| error.abs() < MAX_CLOCK_ERROR).unwrap_or(0.0);
    let size = Duration::from_secs_f64(error.abs());
    let start_time = Some(if error < 0.0 { named - size } else { named + size });
    Ok(Tuning { sample_rate: None, carrier, start_time, gps_time_of_week })
}

fn compact_time(word: &str) -> Option<SystemTime> {
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 9..11, 11..13, 13..16].map(|letters| word.get(letters));
    let text = format!("{}-{}-{}T{}:{}:{}", year?, month?, day?, hour?, minute?, second?);
    humantime::parse_rfc3339(&text).ok()
}
