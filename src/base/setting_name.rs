//! How a message names a setting, so that the command and each binding can spell it as their users
//! type it.

use std::fmt;

/// These bracket a setting's name within a message. No file name or argument can hold a NUL.
const OPEN: &str = "\0[";
const CLOSE: &str = "]\0";

/// A field of `Settings` or `ReadOptions`, or an argument, for use within `format!`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SettingName(pub &'static str);

macro_rules! setting_names {
    ($($constant:ident $name:literal),* $(,)?) => {
        $(pub(crate) const $constant: SettingName = SettingName($name);)*
    };
}

setting_names! {
    ALIGN "align",
    ANGLES "angles",
    ANTENNAS "antennas",
    BANDWIDTH "bandwidth",
    BLOCK_LEN "block_len",
    CALIBRATION "calibration",
    CANCEL "cancel",
    CANCEL_BATCHES "cancel_batches",
    CANCEL_DOPPLER "cancel_doppler",
    CANCEL_FIRST_LAG "cancel_first_lag",
    CANCEL_RANGE "cancel_range",
    CANCEL_WINDOW "cancel_window",
    CARRIER "carrier",
    CHANNELS "channels",
    CLEAN "clean",
    CONFIG "config",
    CORRELATION "correlation",
    CPI "cpi",
    CUT_VALUE "cut_value",
    DIMS "dims",
    DOPPLER_DIM "doppler_dim",
    DOPPLER_HZ "doppler_hz",
    EDGES "edges",
    FACTOR "factor",
    FIRST_LAG "first_lag",
    FORMAT "format",
    FRAMES "frames",
    FRAME_RATE "frame_rate",
    FRAME_SHAPE "frame_shape",
    GUARD "guard",
    HOP "hop",
    KEYSTONE "keystone",
    LOOKS "looks",
    MAX_ACCELERATION "max_acceleration",
    MAX_DOPPLER "max_doppler",
    MAX_RANGE "max_range",
    MIN_DOPPLER "min_doppler",
    MIN_RANGE "min_range",
    MTI "mti",
    METHOD "method",
    NBLOCK "nblock",
    NCELL "ncell",
    NFFT "nfft",
    NUM_CHANNELS "num_channels",
    OFFSET "offset",
    ON_NAN "on_nan",
    ORDER "order",
    PFA "pfa",
    PRECISION "precision",
    PULSE_LEN "pulse_len",
    RANGE_NFFT "range_nfft",
    RANGE_WINDOW "range_window",
    REPLICA "replica",
    ROWS "rows",
    RANK "rank",
    SAMPLE_RATE "sample_rate",
    SHAPE "shape",
    SHIFT "shift",
    START "start",
    SUM "sum",
    SYMBOLS "symbols",
    SWEEP_SLOPE "sweep_slope",
    TRAIN "train",
    TRANSMITTERS "transmitters",
    TRANSMITTER_BEARING "transmitter_bearing",
    TUNE "tune",
    VALUES "values",
    WINDOW "window",
}

impl SettingName {
    /// The setting with a value, such as double precision.
    pub fn set_to(self, value: impl fmt::Display) -> String {
        marked(self.0, Some(&value.to_string()))
    }
}

impl fmt::Display for SettingName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&marked(self.0, None))
    }
}

/// `message` with each marked setting replaced by what `spell` makes of its name and its value.
pub(crate) fn spell<'m>(
    message: &'m str,
    mut spell: impl FnMut(&'m str, Option<&'m str>) -> String,
) -> String {
    let mut text = String::new();
    let mut rest = message;
    while let Some((before, opened)) = rest.split_once(OPEN)
        && let Some((setting, after)) = opened.split_once(CLOSE)
    {
        text += before;
        text += &match setting.split_once('=') {
            Some((name, value)) => spell(name, Some(value)),
            None => spell(setting, None),
        };
        rest = after;
    }
    text + rest
}

/// The spelling that leaves a setting marked.
pub(crate) fn marked(name: &str, value: Option<&str>) -> String {
    match value {
        Some(value) => format!("{OPEN}{name}={value}{CLOSE}"),
        None => format!("{OPEN}{name}{CLOSE}"),
    }
}

/// The spelling for a reader of Rust.
pub(crate) fn as_field(name: &str, value: Option<&str>) -> String {
    match value {
        Some(value) => format!("`{name} = {value}`"),
        None => format!("`{name}`"),
    }
}
