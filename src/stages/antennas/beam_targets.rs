//! Lists each target once, though several beams detect it.

use std::collections::{BTreeMap, BTreeSet};

use num_complex::Complex64;

use super::PassiveArray;
use super::bearings::DetectedCells;
use super::scan::Scan;
use crate::array::{Input, push};
use crate::base::axes::Axes;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, ListStage, Slot, Step};

/// Noise moves the peak of a wide echo from beam to beam, by up to these Doppler bins and lags.
const REACH: [i64; 2] = [3, 16];
/// Peaks that do not touch are one echo only if their channels are this coherent, which shows that
/// they come from one direction.
const LEAST_COHERENCE: f64 = 0.5;

/// Before the step a detection's `frame` is a page of the beams' maps, and after it a frame.
pub(super) fn add_to(graph: &mut Graph, calibrated: Slot, array: &PassiveArray) -> Result<()> {
    let (channels, beams, axes) = (array.antennas.count(), array.beams(), array.axes);
    let scan = Scan::new(&array.antennas)?;
    let step = Step::on_list(&[calibrated], move |device| {
        let cells = DetectedCells::new(channels, device)?;
        Ok(Box::new(BeamTargets { beams, axes, scan: scan.clone(), cells }))
    });
    graph.add(step).map(drop)
}

struct BeamTargets {
    beams: usize,
    axes: Axes,
    scan: Scan,
    cells: DetectedCells,
}

impl ListStage for BeamTargets {
    fn run(&mut self, maps: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()> {
        let Self { beams, axes, ref mut scan, ref mut cells } = *self;
        detections.sort_unstable_by(|a, b| {
            let by_frame = (a.frame / beams).cmp(&(b.frame / beams));
            let by_place = [a.col, a.row, a.frame].cmp(&[b.col, b.row, b.frame]);
            by_frame.then(b.snr_db.total_cmp(&a.snr_db)).then(by_place)
        });
        let mut targets = Targets::default();
        let mut listed = Vec::new();
        let place = |found: &Detection| [found.row, found.col, found.frame / beams];
        cells.for_each(maps[0], detections, place, |found, cells| {
            let (frame, beam) = (found.frame / beams, found.frame % beams);
            if !targets.is_new(frame, [axes.bin(found.row), axes.lag(found.col)], beam, cells, axes)
            {
                return Ok(());
            }
            let bearing_deg = scan.peak(cells).map(|peak| peak.bearing_deg);
            push(&mut listed, Detection { frame, bearing_deg, ..found.clone() })
        })?;
        *detections = listed;
        Ok(())
    }
}

/// The targets so far, by their frame, their Doppler bin modulo the transform, and their lag.
#[derive(Default)]
struct Targets(BTreeMap<(usize, i64, i64), Target>);

struct Target {
    cells: Vec<Complex64>,
    /// A beam detects a target once, so a second peak in one of these is another target.
    beams: BTreeSet<usize>,
}

impl Targets {
    /// Takes in a detection that is no stronger than those before it.
    fn is_new(
        &mut self,
        frame: usize,
        [bin, lag]: [i64; 2],
        beam: usize,
        cells: &[Complex64],
        axes: Axes,
    ) -> bool {
        let key = |bins: i64, lags| (frame, (bin + bins).rem_euclid(axes.nfft as i64), lag + lags);
        let near = (-REACH[0]..=REACH[0]).flat_map(|bins| {
            let row = self.0.range(key(bins, -REACH[1])..=key(bins, REACH[1]));
            row.map(move |(&at, target)| (bins.abs().max((at.2 - lag).abs()), at, target))
        });
        let same = near.filter(|&(distance, _, target)| {
            let is_one_echo = distance <= 1 || coherence(cells, &target.cells) > LEAST_COHERENCE;
            is_one_echo && !target.beams.contains(&beam)
        });
        let known = same.map(|(distance, at, _)| (distance, at)).min().map(|(_, at)| at);
        let new = || Target { cells: cells.to_vec(), beams: BTreeSet::new() };
        self.0.entry(known.unwrap_or(key(0, 0))).or_insert_with(new).beams.insert(beam);
        known.is_none()
    }
}

fn coherence(a: &[Complex64], b: &[Complex64]) -> f64 {
    let product = |a: &[Complex64], b: &[Complex64]| -> f64 {
        a.iter().zip(b).map(|(a, b)| a * b.conj()).sum::<Complex64>().norm()
    };
    product(a, b) / product(a, a) * product(a, b) / product(b, b)
}
