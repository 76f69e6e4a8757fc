//! Searches for echoes whose Doppler shift drifts within a frame.
//!
//! A finished map is transformed back along Doppler. That gives few rows, since the map is cropped,
//! and it keeps the keystone and the subtraction of strong echoes. For each acceleration that is
//! tried, the rows are multiplied by its chirp, transformed again, and searched.

use std::f64::consts::PI;

use num_complex::Complex64;

use crate::array::{COLUMN_MAJOR, Input, Precision, push};
use crate::base::axes::{Axes, Shift};
use crate::base::detection::Detection;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{MAX_ACCELERATION, SHIFT};
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, ListStage, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Columns, Constant, FftChoice, Passes, passes};

/// From one try to the next, the drift in a frame grows by this many Doppler cells. Under a Hann
/// window an echo between two tries loses 0.2 dB.
const CELLS_IN_A_STEP: f64 = 4.0;
/// Each takes about as long as detection does.
const MOST_TRIES: usize = 1001;
/// Two detections this many cells apart, beside the drift between their tries, are one echo.
const SAME_ECHO_CELLS: f64 = 2.5;

/// The step as plain data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accelerations {
    axes: Axes,
    /// The transform's length over the frame's.
    padding: f64,
    /// In m/s², from one try to the next.
    step: f64,
    /// The tries on each side of zero.
    steps: usize,
}

impl Accelerations {
    /// Up to `most` m/s² either way, in frames of this many `seconds`.
    pub fn new(most: f64, wavelength: f64, seconds: f64, axes: Axes, padding: f64) -> Result<Self> {
        if axes.shift == Shift::None {
            let way_out = SHIFT.set_to("doppler");
            let message = format!("{MAX_ACCELERATION} needs the rows in order: use {way_out}");
            return Err(Error::invalid(message));
        }
        let step = CELLS_IN_A_STEP * wavelength / (seconds * seconds);
        let steps = (most / step).round() as usize;
        if steps > MOST_TRIES / 2 {
            let limit = step * (MOST_TRIES / 2) as f64;
            return Err(Error::too_large(format!(
                "{MAX_ACCELERATION} is past the limit of {limit:.1} m/s² for such frames: lower \
                 it, or shorten them"
            )));
        }
        Ok(Self { axes, padding, step, steps })
    }

    /// How many maps are searched for each one. The probability of a false alarm is shared by them.
    pub fn tries(&self) -> usize {
        2 * self.steps + 1
    }

    /// The rows that an echo of 1 m/s² crosses in a frame.
    pub fn rows_per_mps2(&self) -> f64 {
        self.drift_rows(1) / self.step
    }

    /// Adds the step that lists the detections in the complex `maps`. `search` lists those of one
    /// frame of such maps, on this many `pages`.
    pub fn add_to(self, graph: &mut Graph, maps: Slot, search: Graph, pages: usize) -> Result<()> {
        let channels = graph.layout(maps).channels;
        let points = self.tries() * (search.points() / channels + self.nfft() * self.axes.columns);
        let step = Step::on_list(&[maps], move |device| {
            Ok(Box::new(Bank::new(self, search.clone(), pages, device)?))
        });
        graph.add(step.points(points)).map(drop)
    }

    /// It leaves room for the drift, so that no echo wraps from one edge of the map to the other.
    fn nfft(&self) -> usize {
        (self.axes.rows + self.drift_rows(self.steps) as usize).next_power_of_two()
    }

    /// How many rows an echo crosses in a frame, if its try is wrong by this many `steps`.
    fn drift_rows(&self, steps: usize) -> f64 {
        steps as f64 * CELLS_IN_A_STEP * self.padding
    }

    /// Leaves the strongest of each echo's detections, which are paired with their tries.
    fn merge(&self, found: &mut Vec<(usize, Detection)>) {
        found.sort_by(|(_, a), (_, b)| b.power_db.total_cmp(&a.power_db));
        let mut kept = 0;
        for index in 0..found.len() {
            let (own_try, own) = &found[index];
            let is_same_echo = |(other_try, other): &(usize, Detection)| {
                let rows = SAME_ECHO_CELLS * self.padding
                    + self.drift_rows(own_try.abs_diff(*other_try)) / 2.0;
                let lags = self.axes.lag(own.col).abs_diff(self.axes.lag(other.col));
                own.frame == other.frame
                    && lags as f64 <= SAME_ECHO_CELLS
                    && own.row.abs_diff(other.row) as f64 <= rows
            };
            if !found[..kept].iter().any(is_same_echo) {
                found.swap(kept, index);
                kept += 1;
            }
        }
        found.truncate(kept);
        found.sort_by(|(_, a), (_, b)| a.frame.cmp(&b.frame).then(b.snr_db.total_cmp(&a.snr_db)));
    }
}

struct Bank {
    accelerations: Accelerations,
    pages: usize,
    precision: Precision,
    /// The rows of the inverse transform that lie within the frame.
    times: usize,
    back: Box<dyn Stage>,
    forward: Box<dyn Stage>,
    search: Chain,
    passes: Box<dyn Passes>,
    /// Times × tries.
    chirps: Constant,
    /// It normalises the inverse transform.
    scale: Constant,
    /// The maps in time, the same with a chirp, and their transform.
    memories: [Memory; 3],
}

impl Bank {
    fn new(
        accelerations: Accelerations,
        search: Graph,
        pages: usize,
        device: &Device,
    ) -> Result<Self> {
        let Accelerations { axes, padding, steps, .. } = accelerations;
        let (precision, nfft) = (search.precision, accelerations.nfft());
        let frame_len = nfft as f64 / padding;
        let times = (frame_len.ceil() as usize).min(nfft);
        let chirp = |time: usize, index: usize| {
            let cells = CELLS_IN_A_STEP * (index as f64 - steps as f64);
            Complex64::cis(PI * cells * (time as f64 / frame_len - 0.5).powi(2))
        };
        let plain = |rows| Columns::plain(rows, axes.columns, nfft, precision);
        let back = Columns { inverse: true, bins: times, ..plain(axes.rows) };
        let forward = Columns { bins: axes.rows, ..plain(times) };
        Ok(Self {
            accelerations,
            pages,
            precision,
            times,
            back: back.stage(device, FftChoice::Auto)?.0,
            forward: forward.stage(device, FftChoice::Auto)?.0,
            search: Chain::new(search, device, Delivery::Held)?,
            passes: passes(device, precision),
            chirps: Constant::matrix([times, accelerations.tries()], precision, device, &chirp)?,
            scale: Constant::vector(&vec![(1.0 / nfft as f64).into(); times], precision, device)?,
            memories: [(); 3].map(|()| Memory::empty(device)),
        })
    }

    /// The detections of every try in one frame's `maps`, with the number of their try.
    fn search(&mut self, maps: Input<'_>) -> Result<Vec<(usize, Detection)>> {
        let shape @ [_, columns, channels] = maps.view().shape;
        let (element, in_time) = (self.precision.complex(), [self.times, columns, channels]);
        let [plain, chirped, focused] = &mut self.memories;
        let mut plain = plain.output(element, in_time, COLUMN_MAJOR)?;
        self.back.run(&[maps], plain.reborrow())?;

        let mut found = Vec::new();
        for index in 0..self.accelerations.tries() {
            let mut chirped = chirped.output(element, in_time, COLUMN_MAJOR)?;
            self.passes.map(plain.as_input(), Unit::Complex.into(), chirped.reborrow())?;
            let chirp = self.chirps.cells().slice(1, index..index + 1);
            let chirp = chirp.repeat_page(columns).swap_axes(1, 2);
            for page in chunks(channels, 1) {
                self.passes.multiply(chirped.slice(2, page), false, chirp, self.scale.cells())?;
            }
            let mut focused = focused.output(element, shape, COLUMN_MAJOR)?;
            self.forward.run(&[chirped.into_input()], focused.reborrow())?;
            self.search.run(&[focused.into_input()], None, Delivery::Held, &mut |_, flow| {
                flow.detections.drain(..).try_for_each(|own| push(&mut found, (index, own)))
            })?;
        }
        Ok(found)
    }
}

impl ListStage for Bank {
    fn run(&mut self, maps: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()> {
        let Accelerations { step, steps, .. } = self.accelerations;
        let channels = self.search.graph().inputs()[0].channels;
        for (frame, pages) in chunks(maps[0].view().shape[2], channels).enumerate() {
            let mut found = self.search(maps[0].slice(2, pages))?;
            self.accelerations.merge(&mut found);
            for (index, mut own) in found {
                own.frame += frame * self.pages;
                own.acceleration_mps2 = Some(step * (index as f64 - steps as f64));
                push(detections, own)?;
            }
        }
        Ok(())
    }
}
