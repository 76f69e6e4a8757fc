//! Brings a part of any array to the host, for the few cells that are looked at one by one.

use ndarray::{Array3, Ix3};
use num_complex::Complex64;

use super::{Passes, passes};
use crate::array::{COLUMN_MAJOR, Input, Output, Place, Precision, zeroed_array};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::{Device, HostTransfer, Memory};

pub(crate) struct HostCopy {
    passes: Box<dyn Passes>,
    transfer: HostTransfer,
    wide: Memory,
}

impl HostCopy {
    /// For arrays on `device`, or on the host.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            passes: passes(device, Precision::Double),
            transfer: HostTransfer::new(device)?,
            wide: Memory::empty(device),
        })
    }

    /// `array` as complex doubles, in column-major order.
    pub fn of(&mut self, array: Input<'_>) -> Result<Array3<Complex64>> {
        self.of_during(array, || Ok(()))
    }

    /// As [`of`](Self::of), while a GPU goes on with the work that `meanwhile` gives it.
    pub fn of_during(
        &mut self,
        array: Input<'_>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<Array3<Complex64>> {
        let shape = array.view().shape;
        let function = Unit::Complex.into();
        let mut copy = zeroed_array(Ix3(shape[0], shape[1], shape[2]))?;
        let target = Output::from(&mut copy).any;
        if array.view().place == Place::Host {
            passes(&Device::cpu(), Precision::Double).map(array, function, target)?;
            meanwhile()?;
        } else {
            let mut wide = self.wide.output(Precision::Double.complex(), shape, COLUMN_MAJOR)?;
            self.passes.map(array, function, wide.reborrow())?;
            self.transfer.download_during(wide.into_input(), target, meanwhile)?;
        }
        Ok(copy)
    }
}
