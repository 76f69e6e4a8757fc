//! The trial of the work across an array's channels.

use num_complex::Complex64;

use crate::array::{COLUMN_MAJOR, Input, Precision};
use crate::base::check::{Check, RelativeError};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::{Constant, HostCopy, channel_passes};

const CELLS: usize = 300;
const CHANNELS: usize = 6;
const BEAMS: usize = 20;

/// Judges `device` by the CPU in double precision. Stretches of one signal stand for the channels.
pub(super) fn try_stages(
    device: &Device,
    precision: Precision,
    [signal, _]: [Input<'_>; 2],
) -> Result<Check> {
    let want = cells(&Device::cpu(), Precision::Double, signal)?;
    let mut error = RelativeError::default();
    cells(device, precision, signal)?.into_iter().zip(want).for_each(|(a, b)| error.add(a, b));
    Ok(Check::new(error.value(), precision))
}

/// The summed powers of some beams, and then every beam in each cell.
fn cells(device: &Device, precision: Precision, signal: Input<'_>) -> Result<Vec<Complex64>> {
    let mut host_copy = HostCopy::new(&Device::cpu())?;
    let maps = host_copy.of(signal.slice(0, 0..CELLS * CHANNELS))?;
    let maps = maps.into_shape_with_order((CELLS, 1, CHANNELS)).expect("they are as many");
    let [of_maps, of_beams, of_sums] = &mut [(); 3].map(|()| Memory::empty(device));
    let maps = HostTransfer::new(device)?.upload((&maps).into(), of_maps)?;
    let weight = |channel, beam| Complex64::cis((channel * beam) as f64);
    let mut weights = Constant::matrix([CHANNELS, BEAMS], precision, device, &weight)?;

    let (mut passes, function) = (channel_passes(device, precision)?, Unit::Complex.into());
    let mut beams = of_beams.output(precision.complex(), [CELLS, 1, BEAMS], COLUMN_MAJOR)?;
    let mut sums = of_sums.output(precision.complex(), [CELLS, 1, 1], COLUMN_MAJOR)?;
    passes.combine(maps, weights.cells(), function, beams.reborrow())?;
    passes.sum_powers(beams.as_input(), 1, function, sums.reborrow())?;
    let places: Vec<_> = (0..CELLS).map(|row| [row, 0, 0]).collect();
    let mut gathered = vec![Complex64::ZERO; CELLS * BEAMS];
    passes.gather(beams.as_input(), BEAMS, &places, &mut gathered)?;
    Ok(HostCopy::new(device)?.of(sums.as_input())?.into_iter().chain(gathered).collect())
}
