//! What a job is asked to do.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::DeviceChoice;
use super::keywords::Form::{
    Choice, Count, CountOrAll, Integer, Pair, PairOrAuto, Real, Switch, Text, Vector, Weights,
};
use super::keywords::{Group, Keyword, setter, settings};
use crate::array::{ElementType, Precision};
use crate::base::axes::Shift;
use crate::base::error::{Error, Result};
use crate::base::values::{CellFunction, Unit};
use crate::base::window::Window;
use crate::dsp::{CorrelationKind, FftChoice};
use crate::stages::cfar::{CfarEdges, CfarMethod, CfarSettings};
use crate::stages::doppler::Rows;

settings! {
    /// A job's settings. A job ignores those of stages that it does not have.
    ///
    /// Each field is also a flag of the command, a keyword in Python, and a chained setter.
    ///
    /// ```
    /// use ambfunc::Window;
    /// use ambfunc::pipeline::Settings;
    ///
    /// let settings = Settings::default().nblock(256).cancel(64).window(Window::Hann);
    /// assert_eq!(settings.cancel, Some(64));
    /// ```
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[non_exhaustive]
    pub struct Settings {
        /// The blocks in a frame. By default it follows from the length, or is 1014.
        Frame nblock: Option<usize> = Count("N"),
        /// The samples in a block. By default it follows from the length, and is at most 2048
        /// without `nblock`.
        Frame block_len: Option<usize> = Count("L"),
        /// The number of lags. The default is 256.
        Frame ncell: Option<usize> = Count("N"),
        /// The lag of the first column, and by default of the first clutter tap.
        Frame first_lag: i64 = Integer("K"),
        /// What a lag meets past the end of its block: the next block, zeros, or the block's other
        /// end. The default is linear, but block for the pulses of a radar.
        Frame correlation: Option<CorrelationKind> = Choice(&["linear", "block", "circular"]),
        /// Samples a second, in place of the recording's own figure.
        Frame sample_rate: Option<f64> = Real("HZ"),
        /// The frequency at the recording's centre in hertz, in place of its own figure.
        Frame carrier: Option<f64> = Real("HZ"),
        /// A frame's length in seconds. With `max_doppler` or `max_range` the default is the
        /// recording, up to 1 s.
        Frame cpi: Option<f64> = Real("S"),
        /// Keeps blocks short enough to lose under 1 dB at this shift in hertz, and crops the
        /// map to it.
        Frame max_doppler: Option<f64> = Real("HZ"),
        /// The extra path, in metres, that the lags reach.
        Frame max_range: Option<f64> = Real("M"),

        /// Samples to skip.
        Framing start: u64 = Count("SAMPLE"),
        /// How many frames to stream, as pages on a third axis. Without it there is one.
        Framing frames: Option<Frames> = CountOrAll,
        /// Samples from one frame's start to the next. The default is one frame.
        Framing hop: Option<usize> = Count("SAMPLES"),
        /// How many samples later the same wave comes in the surveillance channel.
        Framing offset: Option<i64> = Integer("SAMPLES"),
        /// Finds that offset, up to two seconds, and follows it from frame to frame.
        Framing align: bool = Switch,

        /// Subtracts each channel's mean in each frame, which is a receiver's DC spike.
        FrontEnd remove_dc: bool = Switch,
        /// Removes each channel's IQ image, where the frame shows one.
        FrontEnd balance_iq: bool = Switch,
        /// Moves the station at this offset in hertz to the centre. The carrier moves by as much.
        FrontEnd tune: Option<f64> = Real("HZ"),
        /// Keeps a band this wide, and decimates to 1.2 times it or a little more. Blocks, lags and
        /// taps then count decimated samples.
        FrontEnd bandwidth: Option<f64> = Real("HZ"),

        /// Which blocks give a row of snapshots: Nblock-1 of them, or all.
        Layout rows: Rows = Choice(&["all-but-last", "all"]),
        /// The dimension that Doppler runs along: 1 is down, the default, and 2 is across.
        Layout doppler_dim: Option<usize> = Count("1|2"),

        /// Cuts a vector or a recording into pulses of this many samples.
        Pulses pulse_len: Option<usize> = Count("L"),
        /// Weights the replica, or without one each pulse's samples, as `window` does the pulses.
        Pulses range_window: Option<Window> = Weights("range_weights"),
        /// The length of an FMCW radar's transform along a pulse. The default is the pulse's.
        Pulses range_nfft: Option<usize> = Count("N"),
        /// Takes differences between pulses: a canceller of 2 or 3 of them.
        Pulses mti: Option<usize> = Count("2|3"),
        /// Pulses a second. With `pulse_len` the default is that they follow one another.
        Pulses prf: Option<f64> = Real("HZ"),
        /// How fast an FMCW radar's frequency rises, in hertz a second.
        Pulses sweep_slope: Option<f64> = Real("HZ_PER_S"),

        /// The Doppler shifts of the exact CAF, in hertz.
        Exact doppler_hz: Option<Vec<f64>> = Vector("LOW:STEP:HIGH|FILE"),

        /// Your own weights, in place of `window`.
        Indirect weights: Option<Vec<f64>> = Vector("FILE"),
        /// Your own weights, in place of `range_window`.
        Indirect range_weights: Option<Vec<f64>> = Vector("FILE"),
        /// Chooses the settings that are still open as [`Settings::radar`] describes.
        Indirect expert: bool = Switch,

        /// The length of the transform over the blocks. The default is 2^nextpow2(Nblock).
        Map nfft: Option<usize> = Count("N"),
        /// Which axes are rotated as by fftshift.
        Map shift: Shift = Choice(&["doppler", "all", "none"]),
        /// Weights the snapshot rows by a MATLAB window: hann, kaiser,5, chebwin,80... Outside
        /// Rust it may also be a vector of weights.
        Map window: Option<Window> = Weights("weights"),
        /// What the map's cells hold: z, abs(z), abs(z)^2 or 20*log10(abs(z)).
        Map values: Unit = Choice(&["complex", "magnitude", "power", "db"]),
        /// Makes the map a mask of the real `values` above this.
        Map above: Option<f64> = Real("X"),
        /// Which code may transform the columns: the fastest, or the batched cuFFT call on a GPU.
        Map fft: FftChoice = Choice(&["auto", "cufft"]),
        /// Also runs the reference in double precision, and reports the error.
        Map check: bool = Switch,

        /// Subtracts the least-squares fit by this many delayed copies of the reference.
        Cancel cancel: Option<usize> = Count("TAPS"),
        /// Fits each of this many batches apart, for clutter that drifts. The default is 1.
        Cancel cancel_batches: Option<usize> = Count("N"),
        /// Also fits copies that are shifted by up to this many Doppler bins.
        Cancel cancel_doppler: usize = Count("BINS"),

        /// The lag of the first clutter tap, apart from the map's. About -16 takes in a direct
        /// signal that lies between two samples.
        Taps cancel_first_lag: Option<i64> = Integer("K"),
        /// Cancels with as many taps as reach this extra path in metres, in place of `cancel`.
        Taps cancel_range: Option<f64> = Real("M"),
        /// Fits the taps in a sliding window of this many seconds, for clutter in wind. With 0 one
        /// fit serves the frame.
        Taps cancel_window: Option<f64> = Real("S"),
        /// Lets the taps reach the samples before a frame, where there are some, and not zeros.
        Taps cancel_lead_in: bool = Switch,

        /// Follows echoes that cross range cells within a frame. Ranges are then those of its
        /// middle.
        Echoes keystone: Option<bool> = Switch,
        /// Subtracts up to this many echoes that stand 35 dB over the map's noise, with all that
        /// they spread over it. Their own cells stay.
        Echoes clean: usize = Count("N"),

        /// Where the job runs: auto, cpu, cuda or cuda:N. auto takes a GPU only for a job that
        /// outlasts starting one.
        Running device: DeviceChoice = Text("D"),
        /// What is computed in. The default is double if every input is double, else single.
        Running precision: Option<Precision> = Choice(&["single", "double"]),
    }
    and {
        /// How targets are detected, if [`Outputs`] asks for them.
        detect: DetectSettings
    }
}

settings! {
    /// The settings of CFAR detection. See [`Cfar`](crate::Cfar).
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[non_exhaustive]
    pub struct DetectSettings {
        /// How the noise is estimated: cell-averaging, greatest-of, smallest-of or
        /// order-statistic.
        Detect method: CfarMethod = Choice(&["ca", "go", "so", "os"]),
        /// The probability that a cell of noise is a hit.
        Detect pfa: f64 = Real("P"),
        /// A hit is stronger than this many times the noise power. It takes the place of `pfa`.
        Detect factor: Option<f64> = Real("X"),
        /// The training cell that the order statistic picks, from 1 for the weakest. The default
        /// is three quarters of the way up.
        Detect rank: Option<usize> = Count("K"),
        /// Whether cells whose window leaves the map are tested with what there is, or skipped.
        Detect edges: CfarEdges = Choice(&["test", "skip", "wrap"]),
        /// Guard cells on each side, along Doppler and along the lags. Outside Rust it may be auto,
        /// which sizes the guard and the window from the reference's bandwidth and the padding.
        Detect guard: [usize; 2] = PairOrAuto("auto_guard"),
        /// Counts `guard` and `train` in the cells that each frame's signal resolves, and lists
        /// nothing within the guard of a stronger target.
        DetectIndirect auto_guard: bool = Switch,
        /// Training cells on each side, beyond the guard.
        Detect train: [usize; 2] = Pair("R,C"),
        /// Reports nothing within this many bins of zero Doppler.
        Detect exclude_doppler: Option<usize> = Count("BINS"),
        /// Reports nothing in this many first lags.
        Detect exclude_lags: usize = Count("N"),
        /// Reports nothing nearer to zero Doppler than this many hertz.
        Detect min_doppler: Option<f64> = Real("HZ"),
        /// Reports nothing nearer than this many metres.
        Detect min_range: Option<f64> = Real("M"),
    }
}

impl Default for DetectSettings {
    fn default() -> Self {
        let CfarSettings { method, pfa, factor, rank, edges, guard, train, .. } =
            CfarSettings::default();
        Self {
            method,
            pfa,
            factor,
            rank,
            edges,
            guard,
            train,
            exclude_doppler: None,
            exclude_lags: 0,
            auto_guard: false,
            min_doppler: None,
            min_range: None,
        }
    }
}

/// How many frames to stream. As text it is a number, or `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Frames {
    /// Every whole frame, to the end of the recording.
    All,
    /// At most this many.
    #[serde(untagged)]
    Count(u64),
}

impl FromStr for Frames {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse().map(Self::Count).map_err(|_| Error::invalid("give a number of frames, or all"))
    }
}

/// What a job gives back. Nothing else leaves a GPU. The default is the map alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Outputs {
    /// The map, in the settings' `values`.
    pub map: bool,
    /// The map in dB, for a picture.
    pub db: bool,
    /// The snapshot matrix.
    pub snapshots: bool,
    /// The targets that CFAR finds.
    pub targets: bool,
    /// CFAR's decision for each cell.
    pub mask: bool,
    /// The level that CFAR holds each cell to.
    pub threshold: bool,
}

impl Default for Outputs {
    fn default() -> Self {
        Self {
            map: true,
            db: false,
            snapshots: false,
            targets: false,
            mask: false,
            threshold: false,
        }
    }
}

impl Outputs {
    setter!(map: bool);
    setter!(db: bool);
    setter!(snapshots: bool);
    setter!(targets: bool);
    setter!(mask: bool);
    setter!(threshold: bool);

    pub(super) fn detects(self) -> bool {
        self.targets || self.mask || self.threshold
    }
}

impl Settings {
    pub(super) fn cell_function(&self) -> CellFunction {
        CellFunction { unit: self.values, above: self.above }
    }

    pub(super) fn precision_for(&self, inputs: &[ElementType]) -> Precision {
        self.precision.unwrap_or(Precision::default_for(inputs))
    }

    pub(super) fn is_across(&self) -> bool {
        self.doppler_dim == Some(2)
    }
}
