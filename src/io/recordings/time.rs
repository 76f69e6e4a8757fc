//! The times that recorders write, all in UTC.

use std::time::{Duration, SystemTime};

/// A count of seconds since 1970, if it is a date and not a clock that started from zero.
pub(super) fn unix_time(seconds: u64, fraction: Duration) -> Option<SystemTime> {
    const YEARS_1980_TO_2200: std::ops::Range<u64> = 315_532_800..7_258_118_400;
    let is_date = YEARS_1980_TO_2200.contains(&seconds) && fraction.as_secs() < 1 << 30;
    is_date.then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) + fraction)
}

/// SDRangel and KrakenSDR count milliseconds since 1970, and their older versions seconds.
pub(super) fn time_stamp(stamp: u64) -> Option<SystemTime> {
    unix_time(stamp / 1000, Duration::from_millis(stamp % 1000))
        .or_else(|| unix_time(stamp, Duration::ZERO))
}

/// A recording's start as RFC 3339 writes it, with as many places as it needs.
pub(in crate::io) fn utc_text(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_nanos(time).to_string();
    format!("{}Z", text.trim_end_matches('Z').trim_end_matches('0').trim_end_matches('.'))
}

/// Whether the time can be written again. A damaged header may give any.
pub(super) fn is_plausible(time: &SystemTime) -> bool {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH);
    since_1970.is_ok_and(|since| unix_time(since.as_secs(), Duration::ZERO).is_some())
}
