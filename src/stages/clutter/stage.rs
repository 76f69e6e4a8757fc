//! Cancellation on either device: measure correlations, solve for the taps, and filter.

use super::gain::{Sizes, is_in_range, normalising_gain};
use super::measure::{Copies, Meter};
use super::model::Model;
use super::solver::{self, Solver};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Batches, Filter, Filtered, Passes, RowSums, Subtractor, passes};

/// Takes the reference and the surveillance signal, and writes the cleaned signal. If the reference
/// is longer than a frame, its extra samples are a lead-in before the frame.
pub(crate) struct Cancellation {
    fit: Fit,
    /// The most frames in one batch of work. The host waits for a GPU once per batch.
    most_pages: usize,
    /// Whether the last pages were cleaned by a single run of the filter. Only then are the
    /// filter's energies those of the raw and the cleaned signal.
    was_one_run: bool,
    passes: Box<dyn Passes>,
    /// Passes in double, which find the peak of a signal whose correlations are out of range.
    wide_passes: Box<dyn Passes>,
    /// The cleaned signal of such a frame, before its gain is undone.
    amplified: Memory,
}

/// The three steps: measuring, solving and filtering.
struct Fit {
    model: Model,
    precision: Precision,
    copies: Copies,
    meter: Meter,
    solver: Box<dyn Solver>,
    /// A batch for each set of taps that is subtracted.
    applied: Batches,
    /// For a sliding window: the stage that interpolates those sets from the fits, and its output.
    glide: Option<(Box<dyn Stage>, Memory)>,
    filter: Box<dyn Subtractor>,
}

impl Fit {
    fn new(model: Model, precision: Precision, device: &Device) -> Result<Self> {
        let filter = |len| Filter { taps: model.taps.min(Filter::MAX_TAPS), len, precision };
        let applied = model.as_applied(filter(model.samples).hop());
        let glide = || glide(&model, applied)?.stage(device, precision);
        let glide = model.slides.then(glide).transpose()?;
        Ok(Self {
            model,
            precision,
            copies: Copies::new(model, precision, device),
            meter: Meter::new(model, precision, device)?,
            solver: solver::plan(model, precision, device)?,
            applied,
            glide: glide.map(|stage| (stage, Memory::empty(device))),
            filter: filter(applied.len).plan(device)?,
        })
    }

    /// Fits these frames, and subtracts their fits. Returns the sizes of each batch's correlations.
    fn subtract(
        &mut self,
        references: Input<'_>,
        surveillance: Input<'_>,
        mut cleaned: AnyOutput<'_>,
    ) -> Result<&[Sizes]> {
        let Self { model, applied, precision, .. } = *self;
        let tables = self.meter.measure(&mut self.copies, references, surveillance)?;
        self.solver.solve(tables, &mut |fits| {
            let mut taps = fits;
            if let Some((glide, memory)) = &mut self.glide {
                let shape = [model.weights(), applied.count, cleaned.view().shape[2]];
                let mut sets = memory.output(precision.complex(), shape, COLUMN_MAJOR)?;
                let fits = fits.join_columns().expect("the fits have no gaps");
                glide.run(&[fits], sets.reborrow().swap_axes(0, 1))?;
                taps = sets.into_input();
            }

            // After the first piece, the others are subtracted from `cleaned` itself.
            let mut base = Some(surveillance);
            for (shift, own) in model.shifts().zip(chunks(model.weights(), model.taps)) {
                let copy = self.copies.of(references, shift)?;
                for piece in chunks(model.taps, Filter::MAX_TAPS) {
                    let filtered = Filtered {
                        signal: copy.skip(piece.start),
                        batches: applied,
                        taps: taps.slice(0, own.clone()).slice(0, piece),
                        base: base.take(),
                    };
                    self.filter.subtract(filtered, cleaned.reborrow())?;
                }
            }
            Ok(())
        })
    }
}

/// The weights that interpolate the fits to the middle of each block.
fn glide(model: &Model, applied: Batches) -> Result<RowSums> {
    let mut sums = RowSums::new(model.weights(), 0);
    for block in (0..applied.count).map(|block| applied.range(block)) {
        for (fit, weight) in model.interpolation((block.start + block.end) as f64 / 2.0) {
            sums.add_term(fit, weight.into())?;
        }
        sums.end_row()?;
    }
    Ok(sums)
}

impl Cancellation {
    pub fn new(model: Model, precision: Precision, device: &Device) -> Result<Self> {
        let page_bytes = model.bytes_of_frame().max(model.samples * precision.complex().size());
        Ok(Self {
            fit: Fit::new(model, precision, device)?,
            most_pages: match model.max_shift {
                0 => device.pages_in_large_chunk(page_bytes),
                // Each page has a shifted copy.
                _ => device.pages_in_chunk(page_bytes),
            },
            was_one_run: false,
            passes: passes(device, precision),
            wide_passes: passes(device, Precision::Double),
            amplified: Memory::empty(device),
        })
    }

    fn cancel(&mut self, signals: [Input<'_>; 2], mut cleaned: AnyOutput<'_>) -> Result<()> {
        let Fit { model, precision, .. } = self.fit;
        let sizes = self.fit.subtract(signals[0], signals[1], cleaned.reborrow())?;
        let frames = sizes.chunks(model.batches).enumerate();
        let out_of_range = frames.filter(|(_, sizes)| !is_in_range(sizes, precision));
        let out_of_range: Vec<_> = out_of_range.map(|(page, _)| page..page + 1).collect();
        for page in out_of_range {
            self.was_one_run = false;
            let signals = signals.map(|signal| signal.slice(2, page.clone()));
            self.cancel_amplified(signals, cleaned.slice(2, page))?;
        }
        Ok(())
    }

    /// Cancels one frame again with both signals scaled, unless one is silent or not finite.
    fn cancel_amplified(&mut self, signals: [Input<'_>; 2], clean: AnyOutput<'_>) -> Result<()> {
        let Self { fit, passes, wide_passes, amplified, .. } = self;
        let [reference_gain, gain] =
            signals.map(|signal| normalising_gain(wide_passes.as_mut(), signal));
        let (Some(reference_gain), Some(gain)) = (reference_gain?, gain?) else { return Ok(()) };
        let reference = signals[0].amplified(reference_gain);
        let surveillance = signals[1].amplified(gain);
        let mut residual =
            amplified.output(fit.precision.complex(), clean.view().shape, COLUMN_MAJOR)?;
        fit.subtract(reference, surveillance, residual.reborrow())?;
        passes.map(residual.into_input().amplified(gain.recip()), Unit::Complex.into(), clean)
    }
}

impl Stage for Cancellation {
    fn run(&mut self, signals: &[Input<'_>], mut cleaned: AnyOutput<'_>) -> Result<()> {
        let model = self.fit.model;
        let pages = cleaned.view().shape[2];
        let is_one_piece = model.max_shift == 0 && model.taps <= Filter::MAX_TAPS;
        self.was_one_run = is_one_piece && (1..=self.most_pages).contains(&pages);
        let signals = [signals[0], signals[1].last_rows(model.samples)];
        for pages in chunks(pages, self.most_pages) {
            self.cancel(signals.map(|all| all.slice(2, pages.clone())), cleaned.slice(2, pages))?;
        }
        Ok(())
    }

    fn energies(&mut self) -> Result<Option<Vec<[f64; 2]>>> {
        if !self.was_one_run {
            return Ok(None);
        }
        let Fit { model, precision, ref mut filter, .. } = self.fit;
        // Below this mean power, squares that matter may have underflowed.
        let least_power = match precision {
            Precision::Single => 1e-30,
            Precision::Double => 1e-290,
        };
        let trusted = least_power * model.samples as f64..f64::INFINITY;
        let energies = filter.energies()?;
        let are_trusted = energies.as_flattened().iter().all(|energy| trusted.contains(energy));
        Ok(are_trusted.then_some(energies))
    }
}
