//! Slides the taps only in the frames whose clutter moves. A sliding fit also removes slow echoes,
//! which one fit for the whole frame spares.

use super::{Cancellation, Model};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::values::Unit;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Passes, passes};

/// Clutter moves if sliding removes this much more of the residue than it does of noise.
const LEAST_GAIN: f64 = 0.01;
/// Of noise, a sliding fit removes under this many samples' energy for each weight and window.
const NOISE_IN_A_WINDOW: f64 = 1.5;

pub(super) struct AsNeeded {
    precision: Precision,
    /// The still fit's residue must be this many times the sliding fit's.
    least_ratio: f64,
    still: Cancellation,
    sliding: Cancellation,
    passes: Box<dyn Passes>,
    slid: Memory,
    findings: Vec<Findings>,
}

impl AsNeeded {
    pub fn new(still: Model, window: usize, precision: Precision, device: &Device) -> Result<Self> {
        let of_noise = NOISE_IN_A_WINDOW * still.weights() as f64 / window as f64;
        Ok(Self {
            precision,
            least_ratio: 1.0 + LEAST_GAIN + of_noise,
            still: Cancellation::new(still, precision, device)?,
            sliding: Cancellation::new(still.sliding(window)?, precision, device)?,
            passes: passes(device, precision),
            slid: Memory::empty(device),
            findings: Vec::new(),
        })
    }
}

impl Stage for AsNeeded {
    fn run(&mut self, signals: &[Input<'_>], mut cleaned: AnyOutput<'_>) -> Result<()> {
        let Self { precision, least_ratio, ref mut still, ref mut sliding, .. } = *self;
        self.findings.clear();
        for page in chunks(cleaned.view().shape[2], 1) {
            let signals = [0, 1].map(|of| signals[of].slice(2, page.clone()));
            let mut cleaned = cleaned.slice(2, page);
            let mut slid =
                self.slid.output(precision.complex(), cleaned.view().shape, COLUMN_MAJOR)?;
            let mut energy_left =
                |fit: &mut Cancellation, mut residue: AnyOutput<'_>| -> Result<f64> {
                    fit.run(&signals, residue.reborrow())?;
                    match fit.energies()? {
                        Some(energies) => Ok(energies[0][1]),
                        None => Ok(self.passes.peak_and_energy(residue.as_input())?.energy),
                    }
                };
            let of_sliding = energy_left(sliding, slid.reborrow())?;
            let taps_slid = energy_left(still, cleaned.reborrow())? > least_ratio * of_sliding;
            self.findings.push(Findings { taps_slid, ..Findings::default() });
            if taps_slid {
                self.passes.map(slid.into_input(), Unit::Complex.into(), cleaned)?;
            }
        }
        Ok(())
    }

    fn findings(&self) -> &[Findings] {
        &self.findings
    }
}
