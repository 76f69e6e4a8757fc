//! Judges whether a correlation has one clear peak.

/// Multipath and a narrowband signal's own width lie within this many lags of the peak.
pub(super) const NEIGHBOURHOOD: usize = 1024;
/// The strongest of millions of noise lags is about 16 times their mean power.
const LEAST_POWER_OVER_MEAN: f64 = 40.0;
const LEAST_POWER_OVER_RIVAL: f64 = 2.0;

/// The powers of a search's correlations, summarised.
#[derive(Default)]
pub(super) struct Profile {
    /// The offset and the power of the strongest lag in each neighbourhood.
    pub summits: Vec<(i64, f64)>,
    pub total_power: f64,
    /// The lags, each weighted by the share of the stretch that overlapped there.
    pub weight: f64,
}

impl Profile {
    /// The offset and power of a peak that stands well above the noise and above any other.
    pub fn clear_peak(&self) -> Option<(i64, f64)> {
        let &(offset, power) = self.summits.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_rival = |&(other, other_power): &(i64, f64)| {
            other.abs_diff(offset) > NEIGHBOURHOOD as u64
                && other_power * LEAST_POWER_OVER_RIVAL > power
        };
        let stands_out = power > LEAST_POWER_OVER_MEAN * self.total_power / self.weight;
        (stands_out && !self.summits.iter().any(is_rival)).then_some((offset, power))
    }
}
