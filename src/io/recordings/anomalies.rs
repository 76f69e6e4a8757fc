//! Counts the anomalies of a recording by their kind, so that memory does not grow with its length.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Anomaly {
    /// Samples were lost, and zeros take their place. The amount is in samples.
    Dropped,
    /// A counter or a clock jumps, and the number of lost samples is unknown.
    Break,
    /// The receiver says that its channels are not aligned. The amount is in samples.
    OutOfStep,
    /// Frames without the antennas' signal. The amount is in frames.
    NoSignal,
    /// The carrier changes.
    Retuned,
    /// Bytes between the samples that are no part of the format.
    Stray,
    /// Bytes after the samples. They are not counted, since a pipe may have no end.
    Surplus,
    /// Samples follow a stated size of 0.
    Unfinished,
    /// Fewer bytes than the header states. The amount is the missing bytes.
    CutShort,
    /// The last frame is incomplete. The amount is its bytes.
    PartialFrame,
    /// The last sample is incomplete. The amount is its bytes.
    PartialSample,
}

#[derive(Clone, Copy)]
struct Count {
    first_sample: u64,
    places: u64,
    amount: u64,
}

#[derive(Clone, Default)]
pub(super) struct Anomalies {
    /// The index of the sample at which the next anomaly is recorded.
    pub position: u64,
    counts: BTreeMap<Anomaly, Count>,
}

impl Anomalies {
    pub fn record(&mut self, anomaly: Anomaly, amount: u64) {
        if amount > 0 {
            let first = Count { first_sample: self.position, places: 0, amount: 0 };
            let count = self.counts.entry(anomaly).or_insert(first);
            count.places += 1;
            count.amount = count.amount.saturating_add(amount);
        }
    }

    /// Records how a segment of `stated` bytes ends, of which `present` are there.
    pub fn record_end(&mut self, stated: Option<u64>, present: u64, record_size: usize) {
        match stated {
            Some(stated) if present < stated => self.record(Anomaly::CutShort, stated - present),
            _ => self.record(Anomaly::PartialSample, present % record_size as u64),
        }
    }

    /// A warning for each kind that was first met before sample `end`.
    pub fn warnings_before(&self, end: u64) -> Vec<String> {
        let met = self.counts.iter().filter(|(_, count)| count.first_sample < end);
        met.map(|(&anomaly, &count)| warning(anomaly, count)).collect()
    }
}

fn warning(anomaly: Anomaly, Count { first_sample, places, amount }: Count) -> String {
    let at = match places {
        1 => format!("at sample {first_sample}"),
        _ => format!("in {places} places from sample {first_sample} on"),
    };
    match anomaly {
        Anomaly::Dropped => {
            format!("{amount} samples were dropped {at}, and are filled with zeros")
        }
        Anomaly::Break => format!(
            "its clock or counter jumps {at}, so samples may be missing: they are joined as they \
             are"
        ),
        Anomaly::OutOfStep => format!(
            "its channels are not in step for {amount} samples, the first of which is sample \
             {first_sample}: the delay sync flag is 0 there, so lags may be wrong"
        ),
        Anomaly::NoSignal => {
            format!("{amount} calibration, dummy, ramp or waiting frame(s) are skipped {at}")
        }
        Anomaly::Retuned => format!("its frequency changes {at}, and the first is taken"),
        Anomaly::Stray => {
            format!("{amount} bytes that are no part of its format are left out {at}")
        }
        Anomaly::Surplus => {
            format!("more follows the {first_sample} samples that it states, and is left out")
        }
        Anomaly::Unfinished => format!(
            "its recorder did not finish, so all from sample {first_sample} on is taken for samples"
        ),
        Anomaly::CutShort => {
            format!("it is cut short after {first_sample} samples, by {amount} bytes")
        }
        Anomaly::PartialFrame => {
            format!("it ends in the middle of a frame, so its last {amount} bytes are left out")
        }
        Anomaly::PartialSample => {
            format!("it ends in the middle of a sample, so its last {amount} bytes are left out")
        }
    }
}
