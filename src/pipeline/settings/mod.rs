//! The table of settings. One line gives a setting its field, its setter, the command's flag, the
//! bindings' keyword, its limits and the tasks that take it.

mod device_choice;
mod keywords;
mod mmwave;
mod outputs;
mod radar;
mod validation;
mod values;

use serde::{Deserialize, Serialize};

pub use self::device_choice::DeviceChoice;
use self::keywords::Form::*;
pub use self::keywords::{Form, Keyword, TaskKind};
use self::keywords::{settings, tasks::*};
pub(super) use self::mmwave::CaptureLen;
pub use self::outputs::Outputs;
pub use self::values::{Dim, Dims, Frames, OnNan, OrAuto, Sum};
use crate::array::Precision;
use crate::base::axes::Shift;
use crate::base::matrix::Matrix;
use crate::base::values::Unit;
use crate::base::weighting::Weighting;
use crate::dsp::{CorrelationKind, FftChoice};
use crate::io::MmwaveConfig;
use crate::stages::cfar::{CfarEdges, CfarMethod};
use crate::stages::doppler::Rows;
use crate::stages::range::Mti;

settings! {
    /// A job's settings. A job refuses any that it would ignore.
    ///
    /// Each field is also a flag of the command, a keyword in Python, and a chained setter.
    ///
    /// ```
    /// use ambfunc::Window;
    /// use ambfunc::pipeline::{OrAuto, Settings};
    ///
    /// let settings = Settings::default().nblock(256).cancel(OrAuto::Auto).window(Window::Hann);
    /// assert_eq!(settings.nblock, Some(256));
    /// ```
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[non_exhaustive]
    pub struct Settings {
        [Frame: "The frame"]
        /// The blocks in a frame. By default it follows from the length, or is 1014.
        nblock: Option<usize> = Count("N"), BLOCKS | DOPPLER;
        /// The samples in a block. By default it follows from the length, and is at most 2048
        /// without `nblock`. With auto, an echo at `max_doppler` loses at most 0.4 dB, and frames
        /// start on multiples of `cpi`.
        block_len: OrAuto<usize> = Count("L"), BLOCKS;
        /// The number of lags. The default is 256, or for a circular exact CAF every lag.
        ncell: Option<usize> = Count("N"), BLOCKS | EXACT;
        /// The map's first lag.
        first_lag: i64 = Integer("K"), BLOCKS | EXACT;
        /// What a lag meets past the end of its block: the next block, zeros, or the block's other
        /// end. The default is linear, but block for the pulses of a radar.
        correlation: Option<CorrelationKind> =
            Choice(&["linear", "block", "circular"]), BLOCKS | EXACT | RANGE_DOPPLER;
        /// Samples a second, in place of the recording's own figure.
        sample_rate: Option<f64> = Positive("HZ"), SAMPLES;
        /// The frequency at the recording's centre in hertz, in place of its own figure.
        carrier: Option<f64> = Positive("HZ"), SAMPLES;
        /// A frame's length in seconds. With `max_doppler` or `max_range` the default is the
        /// recording, up to 1 s.
        cpi: Option<f64> = Positive("S"), BLOCKS;
        /// Keeps blocks short enough to lose under 1 dB at this shift in hertz, and crops the
        /// map to it.
        max_doppler: Option<f64> = Positive("HZ"), BLOCKS;
        /// The range, in metres, that the map reaches. For a CAF that is the extra path.
        max_range: Option<f64> = Positive("M"), BLOCKS | RANGE_DOPPLER;

        [Framing: "The recording"]
        /// Samples to skip.
        start: u64 = Whole("SAMPLE"), SAMPLES;
        /// How many frames to take from a long signal, as pages on the last axis. By default a
        /// file gives every whole frame, but a CAF gives one if both the number and the length of
        /// its blocks are given.
        frames: Option<Frames> = CountOrAll, SAMPLES;
        /// Samples from one frame's start to the next. The default is one frame.
        hop: Option<usize> = Count("SAMPLES"), SAMPLES;
        /// The samples in a frame. By default the whole signal is one frame.
        frame_len: Option<usize> = Count("SAMPLES"), EXACT | CANCEL;
        /// How many samples later the same wave comes in the surveillance channel.
        offset: Option<i64> = Integer("SAMPLES"), BLOCKS;
        /// Finds that offset, up to two seconds, and follows it from frame to frame. With auto it
        /// needs a dominant direct signal, and goes on at offset 0 without one.
        align: OrAuto<bool> = Switch, BLOCKS;
        /// Whether a sample that is NaN or infinite ends the job, or only costs its frame.
        on_nan: OnNan = Choice(&["refuse", "skip"]), CAF | EXACT | RANGE_DOPPLER;

        [Receiver: "The receiver"]
        /// Exchanges the real and the imaginary parts of complex inputs.
        swap_iq: bool = Switch, SAMPLES | DOPPLER;
        /// Removes a receiver's DC spike: each channel's mean in each frame, or in each pulse.
        remove_dc: bool = Switch, BLOCKS | RANGE_DOPPLER;
        /// Removes each channel's IQ image, where the frame shows one.
        balance_iq: bool = Switch, BLOCKS;
        /// Follows the direct signal's phase, which removes the difference between the tuners'
        /// frequencies. With cancellation it also removes their phase noise. It also keeps the
        /// pauses of FM out of the estimate of DC.
        follow_phase: bool = Switch, BLOCKS;
        /// Weights down the times and the frequencies where the residue of cancellation stands far
        /// over its median: impulses, spurs and aliased band edges. With auto it is on if there
        /// are taps.
        excise: OrAuto<bool> = Switch, BLOCKS;
        /// Moves the station at this offset in hertz to the centre. The carrier moves by as much.
        /// The exact CAF counts its shifts from this intermediate frequency.
        tune: Option<f64> = Real("HZ"), BLOCKS | EXACT;
        /// Keeps a band this wide, and decimates to 1.2 times it or a little more. Blocks, lags and
        /// taps then count decimated samples.
        bandwidth: Option<f64> = Positive("HZ"), BLOCKS;

        [Pulses: "The pulses"]
        /// The .cfg of a capture by Texas Instruments' mmWave SDK. It gives a frame's shape and
        /// axes, the rates, the slope and the carrier.
        config: Option<MmwaveConfig> = Config, RANGE_DOPPLER;
        /// Names the input's axes in order, from samples, pulses or chirps, rx, tx, frames and
        /// parts. The default is samples,pulses,frames.
        dims: Option<Dims> = Text("AXES"), RANGE_DOPPLER;
        /// Cuts a vector or a recording into pulses of this many samples.
        pulse_len: Option<usize> = Count("L"), RANGE_DOPPLER;
        /// With `pulse_len`, streams frames of this many pulses. By default all are one frame.
        pulses: Option<usize> = Count("N"), RANGE_DOPPLER;
        /// Cuts a vector or a recording into frames that are column-major arrays of this shape.
        frame_shape: Option<Vec<usize>> = Counts("R,C,..."), RANGE_DOPPLER | DOPPLER;
        /// What an OFDM radar sent on each subcarrier, for one pulse or for all. The range
        /// transform is then ifft(x ./ symbols, [], 1).
        symbols: Option<Matrix> = Array, RANGE_DOPPLER;
        /// Weights the replica, or without one each pulse's samples, as `window` does the pulses.
        range_window: Weighting = Weights, RANGE_DOPPLER;
        /// The length of the transform along a pulse. The default is the pulse's, and less cuts it.
        range_nfft: Option<usize> = Count("N"), RANGE_DOPPLER;
        /// Removes what does not move: by a canceller of 2 or 3 pulses, by subtracting the mean
        /// over the pulses, or by a filter with your own taps.
        mti: Mti = Filter, RANGE_DOPPLER;
        /// Pulses a second. With `pulse_len` the default is that they follow one another.
        prf: Option<f64> = Positive("HZ"), RANGE_DOPPLER;
        /// Frames a second. By default they follow one another.
        frame_rate: Option<f64> = Positive("HZ"), RANGE_DOPPLER;
        /// How fast an FMCW radar's frequency rises, in hertz a second.
        sweep_slope: Option<f64> = Real("HZ_PER_S"), RANGE_DOPPLER;

        [Antennas: "The antennas"]
        /// Each channel's position in wavelengths, as N×1 along a line or as N×2. The default is a
        /// line at half a wavelength.
        antennas: Option<Matrix> = Array, CAF | RANGE_DOPPLER | DETECT;
        /// A complex factor for each channel, which is applied before angles and bearings.
        calibration: Option<Matrix> = Array, CAF | RANGE_DOPPLER | DETECT;
        /// How many transmitters take turns. The default is the length of the axis tx.
        transmitters: Option<usize> = Count("N"), RANGE_DOPPLER;
        /// Transforms the channels into this many angles: fftshift(fft(map, N, 3), 3).
        angles: Option<usize> = Count("N"), RANGE_DOPPLER;
        /// The transmitter's bearing in degrees. Its direct signal then calibrates the array, and
        /// targets have bearings.
        transmitter_bearing: Option<f64> = Real("DEG"), CAF;
        /// The transmitter's distance in metres. With `transmitter_bearing`, targets have places.
        baseline: Option<f64> = Positive("M"), CAF;

        [Cancel: "Clutter cancellation"]
        /// Subtracts the least-squares fit by copies of the reference at this many lags from 0,
        /// and at 16 lags before it. With auto the lags reach as far as the clutter does.
        cancel: OrAuto<usize> = Whole("TAPS"), BLOCKS | CANCEL;
        /// The lag of the first clutter tap. There are then exactly `cancel` taps.
        cancel_first_lag: Option<i64> = Integer("K"), BLOCKS | CANCEL;
        /// Fits each of this many batches apart, for clutter that drifts. The default is 1.
        cancel_batches: Option<usize> = Count("N"), BLOCKS | CANCEL;
        /// Also fits copies that are shifted by up to this many Doppler bins.
        cancel_doppler: usize = Whole("BINS"), BLOCKS | CANCEL;
        /// Cancels with as many taps as reach this extra path in metres, in place of `cancel`.
        cancel_range: Option<f64> = Positive("M"), BLOCKS;
        /// Fits the taps in a sliding window of this many seconds, for clutter in wind. With 0 one
        /// fit serves the frame. With auto it is 0.1 s, or longer for many taps.
        cancel_window: OrAuto<f64> = NotNegative("S"), BLOCKS | CANCEL;
        /// Lets `cancel_window` slide only in the frames whose clutter moves, which spares slow
        /// echoes in the others. With auto it is on if that window is auto too.
        slide_as_needed: OrAuto<bool> = Switch, BLOCKS;
        /// Lets the taps reach the samples before a frame, where there are some, and not zeros.
        /// With auto it is on if there are taps.
        cancel_lead_in: OrAuto<bool> = Switch, BLOCKS;

        [Map: "The map"]
        /// Which blocks give a row of snapshots: Nblock-1 of them, or all.
        rows: Rows = Choice(&["all-but-last", "all"]), BLOCKS | DOPPLER;
        /// The dimension that Doppler runs along: 1 is down, the default, and 2 is across.
        doppler_dim: Option<usize> = OneOf(&[1, 2]), BLOCKS | DOPPLER | EXACT | DETECT;
        /// The Doppler shifts of the exact CAF, in hertz.
        doppler_hz: Option<Vec<f64>> = Vector("LOW:STEP:HIGH|FILE"), EXACT;
        /// The length of the Doppler transform. The default is 2^nextpow2(Nblock), or for pulses
        /// their number. With auto it is padded at least 1.5 times.
        nfft: OrAuto<usize> = Count("N"), TRANSFORMS;
        /// Which axes are rotated as by fftshift.
        shift: Shift = Choice(&["doppler", "all", "none"]), TRANSFORMS;
        /// Weights the blocks or the pulses by one of MATLAB's windows, such as hann, kaiser,5 or
        /// chebwin,80, or by a vector of your own.
        window: Weighting = Weights, TRANSFORMS;
        /// Follows echoes that cross range cells within a frame. Ranges are then those of its
        /// middle. With auto it is on where it gains.
        keystone: OrAuto<bool> = Switch, CAF;
        /// Subtracts up to this many echoes that stand 35 dB over the map's noise, with all that
        /// they spread over it. Their own cells stay.
        clean: usize = Whole("N"), CAF;
        /// Adds the powers of the channels, of the frames, or of both. That axis goes, and the
        /// `values` are powers by default.
        sum: Option<Sum> = Text("channels|frames|both"), MAPS;
        /// What the map's cells hold: z, abs(z), abs(z)^2 or 20*log10(abs(z)).
        values: Unit = Choice(&["complex", "magnitude", "power", "db"]), MAPS | DETECT;
        /// Makes the map a mask of the real `values` above this.
        above: Option<f64> = Real("X"), MAPS;
        /// Measures each map's noise. Targets then have the columns mid_time_s, power_db and
        /// noise_db too.
        noise: bool = Switch, MAPS;
        /// Which code may transform the columns: the fastest, or the batched cuFFT call on a GPU.
        fft: FftChoice = Choice(&["auto", "cufft"]), TRANSFORMS;
        /// Also runs the reference in double precision, and reports the error.
        check: bool = Switch, MAPS;

        [Detect: "Detection"]
        /// How the noise is estimated: cell-averaging, greatest-of, smallest-of or
        /// order-statistic.
        method: CfarMethod = Choice(&["ca", "go", "so", "os"]), MAPS | DETECT;
        /// The probability that a cell of noise is a hit. The default is 1e-6. With auto it is
        /// also small enough that only one map in 50 has a false alarm. An acquisition of several
        /// codes has auto by default, and their maps count as one.
        pfa: OrAuto<f64> = Positive("P"), MAPS | DETECT;
        /// A hit is stronger than this many times the noise power. It takes the place of `pfa`.
        factor: Option<f64> = Real("X"), MAPS | DETECT;
        /// The training cell that the order statistic picks, from 1 for the weakest. The default
        /// is three quarters of the way up.
        rank: Option<usize> = Whole("K"), MAPS | DETECT;
        /// Whether cells whose window leaves the map are tested with what there is, skipped, or
        /// tested with cells from the other end of a circular axis.
        edges: CfarEdges = Choice(&["test", "skip", "wrap"]), MAPS | DETECT;
        /// Guard cells on each side, along Doppler and along the lags. The default is auto: 2,2
        /// for narrow echoes, and more for wide ones.
        guard: OrAuto<[usize; 2]> = Pair("R,C"), MAPS | DETECT;
        /// Training cells on each side, beyond the guard. The default is 8,8, or 2,16 after an
        /// `mti` of pulses or taps. It is stretched as the guard is, and cut to fit the map.
        train: Option<[usize; 2]> = Pair("R,C"), MAPS | DETECT;
        /// How many powers were summed into each cell of a map that does not say.
        looks: Option<usize> = Count("K"), DETECT;
        /// Reports nothing within this many bins of zero Doppler.
        exclude_doppler: Option<usize> = Whole("BINS"), MAPS | DETECT;
        /// Reports nothing in this many first lags.
        exclude_lags: usize = Whole("N"), MAPS | DETECT;
        /// Reports nothing nearer to zero Doppler than this many hertz. With auto that is where a
        /// sliding clutter filter leaves no echo.
        min_doppler: OrAuto<f64> = NotNegative("HZ"), MAPS | DETECT;
        /// Reports nothing nearer than this many metres.
        min_range: Option<f64> = NotNegative("M"), MAPS | DETECT;
        /// Also searches for echoes whose extra path accelerates by up to this many m/s², and adds
        /// the column acceleration_mps2. The tries share `pfa`. It needs the carrier.
        max_acceleration: Option<f64> = Positive("M_PER_S2"), CAF;

        [Running: "Running"]
        /// Where the job runs: auto, cpu, cuda or cuda:N. auto takes a GPU only for a job that
        /// outlasts starting one.
        device: DeviceChoice = Text("D"), ALL;
        /// What is computed in. The default is double if every input is double, else single.
        precision: Option<Precision> = Choice(&["single", "double"]), ALL;
    }
}

impl Settings {
    pub(super) fn is_across(&self) -> bool {
        self.doppler_dim == Some(2)
    }

    pub(super) fn sums_frames(&self) -> bool {
        self.sum.is_some_and(Sum::has_frames)
    }

    /// Takes the number of transmitters from the `shape` of an array with the axes `dims`.
    pub(super) fn count_transmitters(&mut self, shape: impl Fn(usize) -> usize) {
        let axis = self.dims.as_ref().and_then(|dims| dims.position(Dim::Tx));
        self.transmitters = self.transmitters.or(axis.map(shape));
    }

    /// Whether clutter is cancelled. 0 taps switch it off.
    pub(super) fn cancels(&self) -> bool {
        !matches!(self.cancel, OrAuto::Unset | OrAuto::Given(0)) || self.cancel_range.is_some()
    }
}
