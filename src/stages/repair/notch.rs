//! Measures a signal's spectrum, and filters it with a weight for each bin.

use std::sync::Arc;

use ndarray::aview_mut1;
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use crate::array::{AnyOutput, COLUMN_MAJOR, ElementType, Input, Output, Precision, zeros};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::base::window::Window;
use crate::device::stage::Stage;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::{
    Batches, Columns, Delayed, FftChoice, Filter, Filtered, Passes, Subtractor, passes,
};

/// A line then takes under 1% of the band with it.
const BINS: usize = Filter::MAX_TAPS;
/// This many segments, spread over the frame, give each bin's power to 6%.
const MOST_SEGMENTS: usize = 256;

pub(super) struct Notch {
    samples: usize,
    /// The transforms whose powers are summed in a spectrum.
    pub segments: usize,
    precision: Precision,
    transform: Box<dyn Stage>,
    passes: Box<dyn Passes>,
    transfer: HostTransfer,
    powers: Memory,
    /// The sums of a spectrum, or the filter's taps.
    small: Memory,
    design: Arc<dyn Fft<f64>>,
    taper: Vec<f64>,
    filter: Box<dyn Subtractor>,
}

impl Notch {
    pub fn new(samples: usize, precision: Precision, device: &Device) -> Result<Self> {
        let segments = (samples / BINS).min(MOST_SEGMENTS);
        // A line stands out over this window's main lobe, which is wider than the taper's. So the
        // filter is as deep at the line as its weights are.
        let columns = Columns {
            weights: Some(Window::Blackmanharris.to_periodic().weights(BINS)?.to_vec()),
            function: Unit::Power.into(),
            ..Columns::plain(BINS, segments, BINS, precision)
        };
        Ok(Self {
            samples,
            segments,
            precision,
            transform: columns.stage(device, FftChoice::Auto)?.0,
            passes: passes(device, precision),
            transfer: HostTransfer::new(device)?,
            powers: Memory::empty(device),
            small: Memory::empty(device),
            design: FftPlanner::new().plan_fft_inverse(BINS),
            taper: Window::Blackman.to_periodic().weights(BINS)?.to_vec(),
            filter: Filter { taps: BINS, len: samples, precision }.plan(device)?,
        })
    }

    /// The power in each bin, from the lowest frequency to the highest.
    pub fn spectrum(&mut self, signal: Input<'_>) -> Result<Vec<f64>> {
        let segments = signal.segments(BINS, self.samples / self.segments, self.segments);
        let real = ElementType::real(self.precision.scalar());
        let mut powers = self.powers.output(real, [BINS, self.segments, 1], COLUMN_MAJOR)?;
        self.transform.run(&[segments], powers.reborrow())?;
        let mut sums =
            self.small.output(Precision::Double.complex(), [BINS, 1, 1], COLUMN_MAJOR)?;
        self.passes.sum_columns(powers.into_input().swap_axes(0, 1), sums.reborrow())?;
        let mut on_host: Vec<Complex64> = zeros(BINS)?;
        self.transfer.download(sums.into_input(), Output::from(aview_mut1(&mut on_host)).any)?;
        on_host.rotate_left(BINS / 2);
        Ok(on_host.iter().map(|sum| sum.re).collect())
    }

    /// Subtracts from `base` what these `weights` take out of `signal`, with no delay. They are in
    /// the order of a spectrum.
    pub fn subtract(
        &mut self,
        signal: Input<'_>,
        weights: &[f64],
        base: Input<'_>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        // The taps pass what is to be subtracted.
        let mut taps: Vec<Complex64> = weights.iter().map(|weight| (1.0 - weight).into()).collect();
        taps.rotate_left(BINS / 2);
        self.design.process(&mut taps);
        taps.rotate_left(BINS / 2);
        taps.iter_mut().zip(&self.taper).for_each(|(tap, taper)| *tap *= taper / BINS as f64);
        let filtered = Filtered {
            signal: Delayed { signal, delay: BINS as i64 / 2 },
            batches: Batches::counted(self.samples, 1),
            taps: self.transfer.upload((&taps).into(), &mut self.small)?,
            base: Some(base),
        };
        self.filter.subtract(filtered, output)
    }
}
