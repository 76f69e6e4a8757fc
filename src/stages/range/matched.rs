//! Pulse compression: each pulse is correlated with one replica.

use num_complex::Complex64;

use crate::array::{AnyOutput, COLUMN_MAJOR, Input};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::Stage;
use crate::device::{Device, Memory};
use crate::dsp::{Correlation, Passes, passes};

pub(super) struct MatchedFilter {
    correlation: Correlation,
    correlate: Box<dyn Stage>,
    passes: Box<dyn Passes>,
    /// A copy of an echo whose pulses do not follow one another in memory.
    joined: Memory,
}

impl MatchedFilter {
    pub fn new(correlation: Correlation, replica: &[Complex64], device: &Device) -> Result<Self> {
        let Correlation { precision, .. } = correlation;
        Ok(Self {
            correlation,
            correlate: correlation.matched_stage(replica, device)?,
            passes: passes(device, precision),
            joined: Memory::empty(device),
        })
    }
}

impl Stage for MatchedFilter {
    fn run(&mut self, inputs: &[Input<'_>], profiles: AnyOutput<'_>) -> Result<()> {
        let element = self.correlation.precision.complex();
        let shape = inputs[0].view().shape;
        let signal = match inputs[0].join_columns() {
            Some(signal) => signal,
            None => {
                let mut copy = self.joined.output(element, shape, COLUMN_MAJOR)?;
                self.passes.map(inputs[0], Unit::Complex.into(), copy.reborrow())?;
                copy.into_input().join_columns().expect("the copy has no gaps")
            }
        };
        self.correlate.run(&[signal], profiles.swap_axes(0, 1))
    }
}
