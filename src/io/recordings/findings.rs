//! What was odd among a recording's segments, summed so that it takes no more room with time.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Oddity {
    /// Counts samples.
    Dropped,
    /// A counter or a clock jumps, by no number of samples that can be filled in.
    Break,
    /// Counts samples.
    OutOfStep,
    /// Counts frames.
    NoSignal,
    Retuned,
    /// Counts bytes.
    Stray,
    /// More follows the samples in a pipe, and may have no end.
    Surplus,
    /// A size of 0 stands before samples.
    Unfinished,
    /// Counts the bytes that are missing.
    CutShort,
    /// Counts the bytes that are there.
    PartialFrame,
    /// Counts the bytes that are there.
    PartialSample,
}

#[derive(Clone, Copy)]
struct Tally {
    first_sample: u64,
    places: u64,
    amount: u64,
}

#[derive(Clone, Default)]
pub(super) struct Findings {
    /// The samples before the place that is being looked at.
    pub position: u64,
    tallies: BTreeMap<Oddity, Tally>,
}

impl Findings {
    pub fn note(&mut self, oddity: Oddity, amount: u64) {
        if amount > 0 {
            let first = Tally { first_sample: self.position, places: 0, amount: 0 };
            let tally = self.tallies.entry(oddity).or_insert(first);
            tally.places += 1;
            tally.amount = tally.amount.saturating_add(amount);
        }
    }

    /// Notes how a segment of `stated` bytes ends, of which `present` are there.
    pub fn note_end(&mut self, stated: Option<u64>, present: u64, record_size: usize) {
        match stated {
            Some(stated) if present < stated => self.note(Oddity::CutShort, stated - present),
            _ => self.note(Oddity::PartialSample, present % record_size as u64),
        }
    }

    /// A warning for each kind that was first met before sample `end`.
    pub fn warnings_before(&self, end: u64) -> Vec<String> {
        let met = self.tallies.iter().filter(|(_, tally)| tally.first_sample < end);
        met.map(|(&oddity, &tally)| warning(oddity, tally)).collect()
    }
}

fn warning(oddity: Oddity, Tally { first_sample, places, amount }: Tally) -> String {
    let at = match places {
        1 => format!("at sample {first_sample}"),
        _ => format!("in {places} places from sample {first_sample} on"),
    };
    match oddity {
        Oddity::Dropped => format!("{amount} samples were dropped {at}, and are filled with zeros"),
        Oddity::Break => format!(
            "its clock or counter jumps {at}, so samples may be missing: they are joined as they \
             are"
        ),
        Oddity::OutOfStep => format!(
            "its channels are not in step for {amount} samples, the first of which is sample \
             {first_sample}: the delay sync flag is 0 there, so lags may be wrong"
        ),
        Oddity::NoSignal => {
            format!("{amount} calibration, dummy, ramp or waiting frame(s) are skipped {at}")
        }
        Oddity::Retuned => format!("its frequency changes {at}, and the first is taken"),
        Oddity::Stray => format!("{amount} bytes that are no part of its format are left out {at}"),
        Oddity::Surplus => {
            format!("more follows the {first_sample} samples that it states, and is left out")
        }
        Oddity::Unfinished => format!(
            "its recorder did not finish, so all from sample {first_sample} on is taken for samples"
        ),
        Oddity::CutShort => {
            format!("it is cut short after {first_sample} samples, by {amount} bytes")
        }
        Oddity::PartialFrame => {
            format!("it ends in the middle of a frame, so its last {amount} bytes are left out")
        }
        Oddity::PartialSample => {
            format!("it ends in the middle of a sample, so its last {amount} bytes are left out")
        }
    }
}
