//! The chain for one frame at a time, with the report so far.

use std::fmt;

use super::chain::{Chain, Request};
use super::design::Design;
use super::framing::Framed;
use super::geometry::Geometry;
use super::reader::FrameBuffer;
use super::screen::{Batch, Origin, Provenance, SIGNAL_NAMES, Screen};
use super::signal::ArraySignal;
use super::{FrameResult, Frames, MapInfo, Outputs, Report, Results, Settings};
use crate::array::{AnyOutput, Element, ElementType, Input, Output};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::device::stage::Inputs;
use crate::io::Channel;

/// A job's stages, planned for frames that the caller supplies: cancellation, the CAF, then
/// detection.
///
/// On a GPU a frame goes up once, and only the [`Outputs`] come back. It ignores the settings that
/// pick frames out of a recording. A sample that is NaN spreads into its map, with a warning.
pub struct Processor {
    chain: Chain,
    screen: Screen,
    report: Report,
    /// What it is planned from again, if its taps wait for the first frame.
    undecided: Option<(Settings, Geometry)>,
}

impl Processor {
    /// Plans for signals of this many `samples` and these `elements`, from which the missing
    /// settings follow. `None` is a signal without end.
    ///
    /// `auto` judges the job by one frame, or by the settings' number of `frames`.
    pub fn new(
        settings: &Settings,
        outputs: Outputs,
        samples: Option<usize>,
        elements: [ElementType; 2],
    ) -> Result<Self> {
        Self::for_arrays(None, settings, outputs, samples, elements, Provenance::Processor)
    }

    /// As [`new`](Self::new), on this `device` in place of the settings' own.
    pub fn on(
        device: &Device,
        settings: &Settings,
        outputs: Outputs,
        samples: Option<usize>,
        elements: [ElementType; 2],
    ) -> Result<Self> {
        Self::for_arrays(Some(device), settings, outputs, samples, elements, Provenance::Processor)
    }

    pub(super) fn for_arrays(
        device: Option<&Device>,
        settings: &Settings,
        outputs: Outputs,
        samples: Option<usize>,
        elements: [ElementType; 2],
        provenance: Provenance,
    ) -> Result<Self> {
        settings.validate()?;
        let geometry = Geometry::choose(settings, |limit| Ok(samples.unwrap_or(limit).min(limit)))?;
        let design = Design::caf(settings, outputs, geometry, elements)?;
        let frames = match settings.frames {
            Some(Frames::Count(frames)) => frames,
            Some(Frames::All) if provenance == Provenance::Arrays => u64::MAX,
            _ => 1,
        };
        let planned = Self::plan(design, device, frames, Screen::new(&SIGNAL_NAMES, provenance))?;
        let undecided = settings.awaits_samples().then(|| (settings.clone(), geometry));
        Ok(Self { undecided, ..planned })
    }

    pub(super) fn for_recording(
        device: Option<&Device>,
        framed: &Framed<Channel>,
        outputs: Outputs,
    ) -> Result<Self> {
        let channels = framed.framing.signals().each_ref();
        let design = framed.design(
            Design::caf,
            outputs,
            channels.map(|channel| channel.layout().element),
        )?;
        let frames = framed.framing.most_frames();
        let screen = Screen::new(&channels.map(Channel::name), Provenance::Recording);
        let mut processor = Self::plan(design, device, frames, screen)?;
        processor.report.offset = framed.settings.offset;
        Ok(processor)
    }

    fn plan(design: Design, device: Option<&Device>, frames: u64, screen: Screen) -> Result<Self> {
        let mode = design.mode(true, []);
        let chain = Chain::new(design, device, frames, mode)?;
        let mut report = chain.blank_report();
        report.warn(chain.design.warnings.clone());
        Ok(Self { chain, screen, report, undecided: None })
    }

    /// Chooses the taps from the first frame, at whose end the `signals` end.
    fn decide(&mut self, signals: [Input<'_>; 2]) -> Result<()> {
        let Some((settings, geometry)) = &self.undecided else { return Ok(()) };
        let frame = |index: usize| ArraySignal {
            name: SIGNAL_NAMES[index],
            array: signals[index].last_rows(self.frame_len()),
        };
        let settings = settings.with_taps_for(geometry, &[frame(0), frame(1)], [0, 0])?;
        let elements = signals.map(|signal| signal.view().element);
        let settings = settings.precision(self.report.precision);
        let design = Design::caf(&settings, self.chain.design.outputs, *geometry, elements)?;
        let mode = design.mode(true, []);
        self.chain = Chain::new(design, Some(&self.chain.device), 1, mode)?;
        self.undecided = None;
        Ok(())
    }

    /// The most samples before a frame that it can use.
    pub(super) fn lead_in(&self) -> usize {
        self.chain.design.lead_in
    }

    pub(super) fn buffer_for(&self, channels: &[Channel; 2]) -> Result<FrameBuffer> {
        FrameBuffer::new(channels, self.lead_in(), self.frame_len(), self.device())
    }

    /// The maps' axes, and the sizes that were chosen.
    pub fn info(&self) -> &MapInfo {
        self.chain.design.info.as_ref().expect("a processor makes a map")
    }

    /// The summary of the frames so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The device that was chosen.
    pub fn device(&self) -> &Device {
        &self.chain.device
    }

    /// The samples in a frame, before any decimation.
    pub fn frame_len(&self) -> usize {
        self.chain.design.frame_len()
    }

    /// The type of the map's cells.
    pub fn map_element(&self) -> ElementType {
        self.chain.design.result_element()
    }

    /// Processes the next frame: the first [`frame_len`](Self::frame_len) samples of each signal.
    pub fn process<'a>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
    ) -> Result<FrameResult> {
        self.process_next(self.one_frame(reference.into(), surveillance.into())?, None, None)
    }

    /// As [`process`](Self::process), and also writes the map into `map`, on the host or the
    /// device.
    pub fn process_into<'a, 'b, E: Element>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
        map: impl Into<Output<'b, E>>,
    ) -> Result<FrameResult> {
        let signals = self.one_frame(reference.into(), surveillance.into())?;
        self.process_next(signals, None, Some(map.into().into()))
    }

    fn one_frame<'a>(
        &self,
        reference: Input<'a>,
        surveillance: Input<'a>,
    ) -> Result<[Input<'a>; 2]> {
        let signals = [
            reference.frames_of(self.frame_len(), "reference")?,
            surveillance.frames_of(self.frame_len(), "surveillance signal")?,
        ];
        if signals.iter().any(|signal| signal.view().shape[2] != 1) {
            return Err(Error::invalid("a frame is two vectors: a Plan takes many frames at once"));
        }
        Ok(signals)
    }

    pub(super) fn process_next(
        &mut self,
        signals: [Input<'_>; 2],
        origin: Option<Origin>,
        into: Option<AnyOutput<'_>>,
    ) -> Result<FrameResult> {
        let results = self.compute(signals, None, self.report.frames, origin, into)?;
        Ok(self.report.deliver(results))
    }

    /// The results of frame `index`, at whose end the `signals` and their `twins` on the device
    /// end. Whoever delivers them adds them to a report.
    pub(super) fn compute(
        &mut self,
        signals: [Input<'_>; 2],
        twins: Option<[Input<'_>; 2]>,
        index: u64,
        origin: Option<Origin>,
        into: Option<AnyOutput<'_>>,
    ) -> Result<Results> {
        self.decide(signals)?;
        let lead_in = self.lead_in().min(signals[0].view().shape[0] - self.frame_len());
        let rows = lead_in + self.frame_len();
        let batch = Batch {
            inputs: Inputs::new(&signals.map(|signal| signal.last_rows(rows))),
            twins: twins.map(|twins| Inputs::new(&twins.map(|twin| twin.last_rows(rows)))),
            lead_in,
            first_frame: index,
            origin,
        };
        self.chain.run(
            &[batch],
            &mut self.screen,
            Request { into, is_full: true, has_pages: false },
        )
    }

    /// Lets what is warned of once be warned of again.
    pub(super) fn listen_anew(&mut self) {
        self.screen.start_anew();
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Processor").field("info", self.info()).finish_non_exhaustive()
    }
}
