//! Frames from a radio that delivers its samples in chunks.

use std::fmt;

use super::screen::{Origin, Provenance, SIGNAL_NAMES, refuse_non_finite};
use super::{FrameResult, Frames, MapInfo, Outputs, Processor, Settings};
use crate::array::{AnyArray, ElementType, Input, Order, Place, Scaling};
use crate::base::error::{Error, Result};
use crate::device::Device;

/// Collects chunks of any size, and gives back results as frames fill.
///
/// ```
/// use ambfunc::num_complex::Complex;
/// use ambfunc::pipeline::{Live, Outputs, Settings};
/// use ambfunc::{Element, Input};
///
/// let settings = Settings::default().nblock(16).block_len(64);
/// let mut live = Live::new(&settings, Outputs::default(), Complex::<u8>::TYPE)?;
///
/// let from_the_radio = vec![Complex::new(200u8, 100); 700];
/// let chunk = Input::from(&from_the_radio).scaled(1.0 / 127.5, 127.5);
/// assert_eq!(live.push(chunk, chunk)?.len(), 0);
/// assert_eq!(live.push(chunk, chunk)?.len(), 1);
/// # Ok::<(), ambfunc::Error>(())
/// ```
pub struct Live {
    processor: Processor,
    /// The lead-in and the frame so far of each signal, in the radio's own sample type.
    frames: [AnyArray; 2],
    filled: usize,
    /// Samples to drop before the next lead-in starts.
    skipped: u64,
    longest_lead_in: u64,
    pushed: u64,
    scalings: Option<[Scaling; 2]>,
}

impl Live {
    /// For two signals whose samples are of type `element`. Missing sizes are the standard ones.
    ///
    /// It follows the settings' `start`, `hop` and `frames`. The signals have to be aligned
    /// already.
    pub fn new(settings: &Settings, outputs: Outputs, element: ElementType) -> Result<Self> {
        Self::plan(None, settings, outputs, element)
    }

    /// As [`new`](Self::new), on this `device` in place of the settings' own.
    pub fn on(
        device: &Device,
        settings: &Settings,
        outputs: Outputs,
        element: ElementType,
    ) -> Result<Self> {
        Self::plan(Some(device), settings, outputs, element)
    }

    fn plan(
        device: Option<&Device>,
        settings: &Settings,
        outputs: Outputs,
        element: ElementType,
    ) -> Result<Self> {
        if settings.align || settings.offset.is_some() {
            return Err(Error::invalid(
                "a live job does not align its signals: drop samples from the earlier one first",
            ));
        }
        let streamed = settings.clone().frames(settings.frames.unwrap_or(Frames::All));
        let processor = Processor::for_arrays(
            device,
            &streamed,
            outputs,
            None,
            [element; 2],
            Provenance::Arrays,
        )?;
        let len = processor.lead_in() + processor.frame_len();
        let frame = || AnyArray::zeros(element, &[len], Order::ColumnMajor);
        let longest_lead_in = processor.lead_in() as u64;
        Ok(Self {
            frames: [frame()?, frame()?],
            processor,
            filled: 0,
            skipped: settings.start.saturating_sub(longest_lead_in),
            longest_lead_in,
            pushed: 0,
            scalings: None,
        })
    }

    /// The planned stages, which tell the axes and the summary so far.
    pub fn processor(&self) -> &Processor {
        &self.processor
    }

    /// Adds as many samples to each signal, and processes every frame that they complete.
    ///
    /// A chunk that is refused for its type, its length or a NaN changes nothing. A job of
    /// [`Settings::radar`] takes the NaN, and skips its frame. After an error of the device, start
    /// anew.
    pub fn push<'a>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
    ) -> Result<Vec<FrameResult>> {
        self.push_erased([
            reference.into().as_signals("reference")?,
            surveillance.into().as_signals("surveillance signal")?,
        ])
    }

    fn push_erased(&mut self, chunks: [Input<'_>; 2]) -> Result<Vec<FrameResult>> {
        self.accept(chunks)?;
        let len = chunks[0].view().shape[0];
        let size = self.frames[0].element().size();
        let wanted = self.processor.info().settings.frames;

        let mut results = Vec::new();
        let mut used = 0;
        while used < len && wanted != Some(Frames::Count(self.processor.report().frames)) {
            let dropped = self.skipped.min((len - used) as u64);
            self.skipped -= dropped;
            used += dropped as usize;

            let lead_in = self.next_start().min(self.longest_lead_in) as usize;
            let needed = lead_in + self.processor.frame_len();
            let count = (len - used).min(needed - self.filled);
            for (chunk, frame) in chunks.iter().zip(&mut self.frames) {
                let room = &mut frame.bytes_mut()[self.filled * size..][..count * size];
                chunk.slice(0, used..used + count).pack_into(room);
            }
            self.filled += count;
            used += count;
            if self.filled == needed {
                results.push(self.finish_frame(&chunks)?);
            }
        }
        Ok(results)
    }

    /// Counts the chunks in, or refuses them before anything has changed.
    fn accept(&mut self, chunks: [Input<'_>; 2]) -> Result<()> {
        let len = chunks[0].view().shape[0];
        let element = self.frames[0].element();
        let scalings = chunks.map(|chunk| chunk.scaling);
        let is_usable = |chunk: &Input<'_>| {
            let view = chunk.view();
            view.shape == [len, 1, 1]
                && view.element == element
                && view.place == Place::Host
                && view.is_interleaved()
        };
        if !chunks.iter().all(is_usable) || self.scalings.is_some_and(|first| first != scalings) {
            return Err(Error::invalid(format!(
                "chunks must be two equally long host vectors of interleaved {element}, scaled as \
                 the first were"
            )));
        }
        let refuses_nan = !self.processor.info().settings.expert;
        for (chunk, name) in chunks.into_iter().zip(SIGNAL_NAMES).filter(|_| refuses_nan) {
            refuse_non_finite(name, chunk, self.pushed, Provenance::Arrays)?;
        }
        self.scalings = Some(scalings);
        self.pushed += len as u64;
        Ok(())
    }

    fn next_start(&self) -> u64 {
        let MapInfo { start, hop, .. } = *self.processor.info();
        start + self.processor.report().frames * hop
    }

    /// Processes the full frame, and keeps what the next one shares with it.
    fn finish_frame(&mut self, chunks: &[Input<'_>; 2]) -> Result<FrameResult> {
        let first_held = |live: &Self| live.next_start().saturating_sub(live.longest_lead_in);
        let held_from = first_held(self);
        let origin = Origin { starts: [self.next_start(); 2], hop: self.processor.info().hop };
        let signal = |index: usize| {
            Input::from(&self.frames[index]).slice(0, 0..self.filled).scaled_as(&chunks[index])
        };
        let result = self.processor.process_next([signal(0), signal(1)], Some(origin), None)?;

        let advance = first_held(self) - held_from;
        let dropped = advance.min(self.filled as u64) as usize;
        for frame in &mut self.frames {
            let first_kept = dropped * frame.element().size();
            frame.bytes_mut().copy_within(first_kept.., 0);
        }
        self.filled -= dropped;
        self.skipped = advance - dropped as u64;
        Ok(result)
    }
}

impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live")
            .field("processor", &self.processor)
            .field("pushed", &self.pushed)
            .finish_non_exhaustive()
    }
}
