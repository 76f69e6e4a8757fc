//! The clutter that cancellation has subtracted from one frame, and the residue that it leaves.

use num_complex::Complex64;

use super::faults::{Faults, Residue};
use super::phase::turn;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, View};
use crate::base::error::Result;
use crate::device::Memory;
use crate::device::stage::Stage;
use crate::dsp::{Mixer, Runs};

const ONE: Complex64 = Complex64::ONE;

/// The fitted clutter. It is made when it is first needed, so a frame without faults has none.
pub(super) struct Fit<'a> {
    memory: &'a mut Memory,
    surveillance: Input<'a>,
    /// What the first cancellation has left.
    cancelled: Input<'a>,
    is_made: bool,
}

impl<'a> Fit<'a> {
    pub fn new(memory: &'a mut Memory, surveillance: Input<'a>, cancelled: Input<'a>) -> Self {
        Self { memory, surveillance, cancelled, is_made: false }
    }

    pub fn get(&mut self, mixer: &mut Mixer) -> Result<Input<'_>> {
        if !self.is_made {
            self.renew([self.surveillance, self.cancelled], mixer)?;
        }
        let View { element, shape, .. } = *self.cancelled.view();
        Ok(self.memory.output(element, shape, COLUMN_MAJOR)?.into_input())
    }

    /// The surveillance signal without the phases of these `faults`, and without the fit.
    pub fn residue<'r>(
        &mut self,
        faults: &Faults,
        mixer: &mut Mixer,
        memory: &'r mut Memory,
    ) -> Result<Input<'r>>
    where
        'a: 'r,
    {
        if faults.phases.is_none() && !faults.has_new_fit {
            return Ok(self.cancelled);
        }
        let View { element, shape, .. } = *self.cancelled.view();
        let mut residue = memory.output(element, shape, COLUMN_MAJOR)?;
        let signals = [self.surveillance, self.get(mixer)?];
        let gains = |run| [turn(faults.phases.as_deref(), run), -ONE];
        mixer.mix(faults.runs, signals, gains, residue.reborrow())?;
        Ok(residue.into_input())
    }

    /// Becomes the difference between a signal and its residue.
    pub fn renew(&mut self, signal_and_residue: [Input<'_>; 2], mixer: &mut Mixer) -> Result<()> {
        let View { element, shape, .. } = *self.cancelled.view();
        self.is_made = true;
        let fit = self.memory.output(element, shape, COLUMN_MAJOR)?;
        mixer.mix(Runs::of(shape[0]), signal_and_residue, |_| [ONE, -ONE], fit)
    }
}

/// The surveillance signal without the phase that it has against the fit of a `still` canceller, if
/// it has any. Sliding taps would take the slow part of that phase for clutter that moves.
pub(super) fn without_drift<'r>(
    still: &mut dyn Stage,
    signals @ [_, surveillance]: [Input<'_>; 2],
    faults: &Faults,
    mixer: &mut Mixer,
    (mut residue, mut turned): (AnyOutput<'_>, AnyOutput<'r>),
) -> Result<Option<Input<'r>>> {
    still.run(&signals, residue.reborrow())?;
    let residue = Residue::BesideSurveillance([residue.into_input(), surveillance]);
    let Some(phases) = faults.find_drift(residue, mixer)? else { return Ok(None) };
    mixer.scale(faults.runs, surveillance, |run| turn(Some(&phases), run), turned.reborrow())?;
    Ok(Some(turned.into_input()))
}
