//! Slides the taps only in the frames whose clutter moves. A sliding fit also removes slow echoes,
//! which one fit for the whole frame spares.
//!
//! That fit comes first, and a small CAF of its residue shows what moves at the taps' lags. Leaves
//! in wind and a drifting gain lie on both sides of zero Doppler, and an echo lies on one.

use std::f64::consts::LN_2;

use ndarray::{Axis, s};

use super::{Cancellation, Model};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::window::Window;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Columns, Correlation, FftChoice, HostCopy};

/// Clutter moves if it makes this share of the residue, as seen through a Hann window.
const LEAST_SHARE: f64 = 0.0025;
/// The slow bins of a lag count if they are this many times as strong as its fast ones. Phase noise
/// fills both, and sliding would not remove it.
const LEAST_OVER_FLOOR: f64 = 4.0;
/// Fainter motion would still be listed as targets. At some lag, both bins beside zero Doppler are
/// then this many times as strong as the fast ones, and have this share of the strongest slow bin.
const LEAST_BESIDE_ZERO: f64 = 8.0;
const LEAST_OF_STRONGEST: f64 = 1.0 / 16.0;
/// The CAF's blocks in a sliding window. Three quarters of its bins then hold only noise.
const BLOCKS_IN_WINDOW: usize = 8;

pub(super) struct AsNeeded {
    still: Cancellation,
    sliding: Cancellation,
    motion: Motion,
    findings: Vec<Findings>,
    energies: Option<Vec<[f64; 2]>>,
}

/// Finds clutter that moves.
struct Motion {
    samples: usize,
    /// Blocks × taps.
    shape: [usize; 3],
    precision: Precision,
    correlate: Box<dyn Stage>,
    snapshots: Memory,
    /// On the host, in double precision.
    transform: Box<dyn Stage>,
    map: Memory,
    host_copy: HostCopy,
}

impl Motion {
    fn new(model: Model, window: usize, precision: Precision, device: &Device) -> Result<Self> {
        let Model { samples, taps, delay, .. } = model;
        let blocks = (BLOCKS_IN_WINDOW * samples.div_ceil(window).max(2)).min(samples);
        let first_lag = delay + 1 - taps as i64;
        let columns = Columns {
            weights: Some(Window::Hann.to_periodic().weights(blocks)?.to_vec()),
            ..Columns::plain(blocks, taps, blocks, Precision::Double)
        };
        Ok(Self {
            samples,
            shape: [blocks, taps, 1],
            precision,
            correlate: Correlation::linear(blocks, samples / blocks, first_lag, taps, precision)
                .stage(device)?,
            snapshots: Memory::empty(device),
            transform: columns.stage(&Device::cpu(), FftChoice::Auto)?.0,
            map: Memory::empty(&Device::cpu()),
            host_copy: HostCopy::new(device)?,
        })
    }

    /// Whether some of the `residue` is slow, and as strong on the other side of zero Doppler.
    fn is_in(&mut self, reference: Input<'_>, residue: Input<'_>) -> Result<bool> {
        let Self { samples, shape: shape @ [blocks, ..], precision, .. } = *self;
        let mut snapshots = self.snapshots.output(precision.complex(), shape, COLUMN_MAJOR)?;
        self.correlate.run(&[reference.last_rows(samples), residue], snapshots.reborrow())?;
        let snapshots = self.host_copy.of(snapshots.into_input())?;
        let mut map = self.map.output(Precision::Double.complex(), shape, COLUMN_MAJOR)?;
        self.transform.run(&[(&snapshots).into()], map.reborrow())?;
        let powers = self.host_copy.of(map.into_input())?.mapv(|cell| cell.norm_sqr());

        let slow = blocks / BLOCKS_IN_WINDOW;
        let noise = noise_of(powers.slice(s![slow..blocks - slow, .., ..]));
        let mut moving = 0.0;
        for bins in powers.lanes(Axis(0)) {
            let sides = [bins.slice(s![1..=slow]), bins.slice(s![blocks - slow..])];
            let fast = noise_of(bins.slice(s![slow..blocks - slow]));
            let strongest = sides.iter().flatten().copied().fold(0.0, f64::max);
            let least = f64::max(LEAST_BESIDE_ZERO * fast, LEAST_OF_STRONGEST * strongest);
            if bins[1].min(bins[blocks - 1]) > least.max(LEAST_BESIDE_ZERO * noise) {
                return Ok(true);
            }
            let (weaker, floor) = (sides[0].sum().min(sides[1].sum()), slow as f64 * fast);
            if weaker > LEAST_OVER_FLOOR * floor {
                moving += 2.0 * (weaker - floor);
            }
        }
        Ok(moving / noise / samples as f64 > LEAST_SHARE)
    }
}

/// The mean of `powers` of noise, from their median.
fn noise_of<'a>(powers: impl IntoIterator<Item = &'a f64>) -> f64 {
    let mut powers: Vec<_> = powers.into_iter().copied().collect();
    let middle = powers.len() / 2;
    *powers.select_nth_unstable_by(middle, f64::total_cmp).1 / LN_2
}

impl AsNeeded {
    pub fn new(still: Model, window: usize, precision: Precision, device: &Device) -> Result<Self> {
        Ok(Self {
            still: Cancellation::new(still, precision, device)?,
            sliding: Cancellation::new(still.sliding(window)?, precision, device)?,
            motion: Motion::new(still, window, precision, device)?,
            findings: Vec::new(),
            energies: None,
        })
    }
}

impl Stage for AsNeeded {
    fn run(&mut self, signals: &[Input<'_>], mut cleaned: AnyOutput<'_>) -> Result<()> {
        self.findings.clear();
        let mut energies = Vec::new();
        for page in chunks(cleaned.view().shape[2], 1) {
            let signals = [0, 1].map(|of| signals[of].slice(2, page.clone()));
            let mut cleaned = cleaned.slice(2, page);
            self.still.run(&signals, cleaned.reborrow())?;
            let taps_slid = self.motion.is_in(signals[0], cleaned.as_input())?;
            if taps_slid {
                self.sliding.run(&signals, cleaned)?;
            }
            let fit = if taps_slid { &mut self.sliding } else { &mut self.still };
            energies.push(fit.energies()?.map(|pages| pages[0]));
            self.findings.push(Findings { taps_slid, ..Findings::default() });
        }
        self.energies = energies.into_iter().collect();
        Ok(())
    }

    fn energies(&mut self) -> Result<Option<Vec<[f64; 2]>>> {
        Ok(self.energies.clone())
    }

    fn findings(&self) -> &[Findings] {
        &self.findings
    }
}
