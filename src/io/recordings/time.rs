//! The times that recorders write, converted to UTC.

use std::time::{Duration, SystemTime};

/// The seconds in a week, after which GPS's count starts again.
pub(super) const WEEK: f64 = 7.0 * 86_400.0;

/// The difference of two times of the week, the shorter way round.
pub(super) fn within_a_week(seconds: f64) -> f64 {
    seconds - WEEK * (seconds / WEEK).round()
}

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

/// A time as ISO 8601 writes it: in UTC, or with an offset such as `+02:00`, `-0530` or `+02`.
pub(super) fn parse_date_time(text: &str) -> Option<SystemTime> {
    const DATE_LEN: usize = "2024-07-01".len();
    let text = text.trim().to_ascii_uppercase();
    let Some(at) = text.rfind(['+', '-']).filter(|&at| at > DATE_LEN) else {
        return humantime::parse_rfc3339_weak(&text).ok();
    };
    let local = humantime::parse_rfc3339_weak(text[..at].trim_end()).ok()?;
    let digits = format!("{:0<4}", text[at + 1..].replace(':', ""));
    let (hours, minutes) = digits.split_at_checked(2)?;
    let [hours, minutes] = [hours.parse::<u64>().ok()?, minutes.parse().ok()?];
    let offset =
        (hours < 24 && minutes < 60).then(|| Duration::from_secs(3600 * hours + 60 * minutes))?;
    if text[at..].starts_with('+') { local.checked_sub(offset) } else { local.checked_add(offset) }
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
