//! The sum of the antennas' powers for detection, with the same noise in each.
//!
//! CFAR's factor for a sum assumes equal terms. If one receiver has more gain, the sum scatters as
//! that one channel does, and false alarms rise many times.

use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision, Scaling};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::Memory;
use crate::device::stage::{Stage, chunks};
use crate::dsp::{ChannelPasses, HostCopy, NoisePowers, Passes, channel_passes, passes};

/// The median of this many cells is good to 0.15 dB.
const SAMPLED_CELLS: usize = 1 << 11;
/// Noise powers whose relative variance is below this raise a `pfa` of 1e-3 by under a tenth.
const HARMLESS_VARIANCE: f64 = 0.005;
/// A median of n exponential powers has a relative variance of 2.1/n. Neighbouring cells depend on
/// each other, and a few channels scatter by chance, so equal channels may show this much.
const VARIANCE_BY_CHANCE: f64 = 20.0;
/// A channel with this little of the median noise is dead, and scaling would only raise its spurs.
const DEAD: f64 = 1e-3;

/// Adds the step that sums a frame's `maps`. Of equal channels that is the plain sum.
pub(crate) fn add_equalised_sum(graph: &mut Graph, maps: Slot) -> Result<Slot> {
    let (read, precision) = (graph.layout(maps), graph.precision);
    let layout = Layout { element: precision.complex(), channels: 1, ..read };
    graph.add(Step::new(&[maps], layout, move |device| {
        Ok(Box::new(EqualisedSum {
            channels: read.channels,
            precision,
            host_copy: HostCopy::new(device)?,
            passes: passes(device, precision),
            channel_passes: channel_passes(device, precision)?,
            equalised: Memory::empty(device),
        }))
    }))
}

struct EqualisedSum {
    channels: usize,
    precision: Precision,
    host_copy: HostCopy,
    passes: Box<dyn Passes>,
    channel_passes: Box<dyn ChannelPasses>,
    equalised: Memory,
}

impl Stage for EqualisedSum {
    fn run(&mut self, maps: &[Input<'_>], mut sums: AnyOutput<'_>) -> Result<()> {
        let function = Unit::Complex.into();
        let noise = NoisePowers::of(maps[0], SAMPLED_CELLS, &mut self.host_copy)?;
        let of_frames = noise.powers.chunks(self.channels);
        let levels: Vec<_> = of_frames.map(|powers| levels(powers, noise.cells)).collect();
        if levels.iter().all(Option::is_none) {
            return self.channel_passes.sum_powers(maps[0], 1, function, sums);
        }
        let frames = chunks(noise.powers.len(), self.channels).map(|pages| maps[0].slice(2, pages));
        for (frame, (mut maps, levels)) in frames.zip(levels).enumerate() {
            if let Some(levels) = levels {
                let element = self.precision.complex();
                let mut equalised =
                    self.equalised.output(element, maps.view().shape, COLUMN_MAJOR)?;
                for (page, level) in chunks(self.channels, 1).zip(levels) {
                    let map = level.apply(maps.slice(2, page.clone()));
                    self.passes.map(map, function, equalised.slice(2, page))?;
                }
                maps = equalised.into_input();
            }
            self.channel_passes.sum_powers(maps, 1, function, sums.slice(2, frame..frame + 1))?;
        }
        Ok(())
    }
}

/// How a channel is brought to the common noise power.
enum Level {
    Gain(f64),
    /// A dead channel gets this power as a constant. The sum then scatters less than CFAR assumes.
    Floor(f64),
}

impl Level {
    fn apply(self, map: Input<'_>) -> Input<'_> {
        let Scaling { scale, offset } = map.scaling;
        match self {
            Self::Gain(gain) => map.amplified(gain),
            Self::Floor(power) => map.scaled(scale, offset - (power / 2.0).sqrt() / scale),
        }
    }
}

/// What gives each channel the mean of these noise `powers`, which were measured on so many
/// `cells`. `None` if they are equal enough already, or if there is no noise.
fn levels(powers: &[f64], cells: usize) -> Option<Vec<Level>> {
    let mut sorted = powers.to_vec();
    let median = *sorted.select_nth_unstable_by(powers.len() / 2, f64::total_cmp).1;
    let is_alive = |power: &f64| power.is_normal() && *power > DEAD * median;
    let alive = || powers.iter().copied().filter(is_alive);
    let mean = alive().sum::<f64>() / alive().count() as f64;
    let squares = powers.iter().map(|power| (power / mean - 1.0).powi(2));
    let variance = squares.sum::<f64>() / powers.len() as f64;
    let level = |power: &f64| match is_alive(power) {
        true => Level::Gain((mean / power).sqrt()),
        false => Level::Floor(mean),
    };
    let are_unequal = variance > HARMLESS_VARIANCE + VARIANCE_BY_CHANCE / cells as f64;
    are_unequal.then(|| powers.iter().map(level).collect())
}
