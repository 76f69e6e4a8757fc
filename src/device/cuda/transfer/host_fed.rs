//! Feeds work on a GPU from host arrays: one chunk of frames goes up while the last is computed.

use std::sync::Arc;

use crate::array::{AnyOutput, Input, Place, View};
use crate::base::error::Result;
use crate::device::cuda::driver::context::Event;
use crate::device::cuda::{Buffer, CopyStream, Gpu};
use crate::device::stage::{Chunk, MAX_FED_INPUTS, Work, chunks};

/// Small frames cross together, up to this many bytes.
const CHUNK_BYTES: usize = 8 << 20;

pub(crate) struct HostFed {
    gpu: Arc<Gpu>,
    /// Made by the first run that needs it.
    transfers: Option<Transfers>,
}

struct Transfers {
    up: CopyStream,
    /// Made by the first output on the host.
    down: Option<CopyStream>,
    staging_sets: [StagingBuffers; 2],
}

/// Room on the GPU for one chunk.
struct StagingBuffers {
    inputs: [Buffer; MAX_FED_INPUTS],
    output: Buffer,
    uploaded: Event,
    computed: Event,
    downloaded: Event,
}

/// Transfers that may be using borrowed host memory. Dropping it waits for them, in a panic too.
struct Busy<'l>(&'l mut Transfers);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let _ = self.0.finish();
    }
}

impl HostFed {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), transfers: None }
    }

    /// Does `work` on chunks of at most `most_frames`, with the host's arrays copied to the GPU.
    pub fn feed(&mut self, whole: Chunk<'_>, most_frames: usize, work: Work<'_>) -> Result<()> {
        // Stops a chain within a stage. Its steps have their own handle, so they would launch.
        self.gpu.refuse_in_dry_run()?;
        let on_host = whole.views().filter(|view| view.place == Place::Host);
        let crossing_bytes: usize = on_host.map(View::packed_bytes).sum();
        if crossing_bytes == 0 {
            return whole.for_each_part(most_frames, work);
        }
        let transfers = match &mut self.transfers {
            Some(transfers) => transfers,
            empty => empty.insert(Transfers::new(&self.gpu)?),
        };
        let frames_in_chunk =
            (CHUNK_BYTES * whole.frames.len() / crossing_bytes).clamp(1, most_frames);
        let busy = Busy(transfers);
        busy.0.feed(&self.gpu, whole, frames_in_chunk, work)?;
        busy.0.finish()
    }
}

impl Transfers {
    fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let staging_sets = [StagingBuffers::new(gpu)?, StagingBuffers::new(gpu)?];
        Ok(Self { up: CopyStream::new(gpu)?, down: None, staging_sets })
    }

    fn finish(&mut self) -> Result<()> {
        self.up.finish().and(self.down.as_mut().map_or(Ok(()), CopyStream::finish))
    }

    /// The caller finishes the transfers while the arrays of `whole` are still borrowed.
    fn feed(
        &mut self,
        gpu: &Arc<Gpu>,
        mut whole: Chunk<'_>,
        frames_in_chunk: usize,
        work: Work<'_>,
    ) -> Result<()> {
        // Work may wait for its results, and so does a download into pageable memory. So a chunk
        // is computed only once the next is on its way.
        let mut waiting = None;
        for frames in chunks(whole.frames.len(), frames_in_chunk).map(Some).chain([None]) {
            self.staging_sets.swap(0, 1);
            let [filling, filled] = &mut self.staging_sets;
            let mut arriving = None;
            if let Some(frames) = frames {
                let mut inputs = whole.inputs_of(&frames);
                filling.upload(gpu, &mut self.up, &mut inputs)?;
                arriving = Some((frames, inputs));
            }
            if let Some((frames, inputs)) = std::mem::replace(&mut waiting, arriving) {
                let chunk = Chunk { inputs, ..whole.part(frames) };
                filled.compute(gpu, &mut self.down, chunk, work)?;
            }
        }
        Ok(())
    }
}

impl StagingBuffers {
    fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            inputs: std::array::from_fn(|_| Buffer::empty(gpu)),
            output: Buffer::empty(gpu),
            uploaded: Event::new(gpu)?,
            computed: Event::new(gpu)?,
            downloaded: Event::new(gpu)?,
        })
    }

    /// Replaces each input that is on the host by its copy in these buffers.
    fn upload(
        &mut self,
        gpu: &Gpu,
        stream: &mut CopyStream,
        inputs: &mut [Input<'_>],
    ) -> Result<()> {
        self.computed.precede(stream.stream)?;
        if let [first, second] = inputs
            && let Some((records, columns)) = Input::records_of(first, second)
        {
            // The two channels of a recording cross in one piece, as they lie.
            let copy = upload(gpu, stream, records, &mut self.inputs[0])?;
            for (input, column) in inputs.iter_mut().zip(columns) {
                *input = copy.slice(1, column..column + 1).scaled_as(input);
            }
        }
        for (input, buffer) in inputs.iter_mut().zip(&mut self.inputs) {
            if input.view().place == Place::Host {
                *input = upload(gpu, stream, *input, buffer)?;
            }
        }
        self.uploaded.record(stream.stream)
    }

    fn compute(
        &mut self,
        gpu: &Arc<Gpu>,
        stream: &mut Option<CopyStream>,
        mut chunk: Chunk<'_>,
        work: Work<'_>,
    ) -> Result<()> {
        self.uploaded.precede(gpu.stream)?;
        let on_host = chunk.output.take_if(|output| output.view().place == Place::Host);
        if let Some(on_host) = &on_host {
            self.output.reserve(on_host.view().packed_bytes())?;
            self.downloaded.precede(gpu.stream)?;
            let copy = on_host.view().packed_copy(gpu.place(), self.output.first());
            // SAFETY: the buffer has room, and the stream now waits for its last download.
            chunk.output = Some(unsafe { AnyOutput::new(copy) });
        }
        work(chunk)?;
        self.computed.record(gpu.stream)?;

        let Some(on_host) = on_host else { return Ok(()) };
        let stream = match stream {
            Some(stream) => stream,
            empty => empty.insert(CopyStream::new(gpu)?),
        };
        self.computed.precede(stream.stream)?;
        // SAFETY: the buffer holds the output's copy, and the stream is finished while the output
        // is still borrowed.
        unsafe { stream.download(on_host.view(), self.output.first()) }?;
        self.downloaded.record(stream.stream)
    }
}

/// Starts a copy into a staging `buffer`. The result is valid until the next `compute` ends.
fn upload<'a>(
    gpu: &Gpu,
    stream: &mut CopyStream,
    input: Input<'a>,
    buffer: &mut Buffer,
) -> Result<Input<'a>> {
    buffer.reserve(input.view().packed_bytes())?;
    // SAFETY: the buffer has room, and the stream is finished while the input is still borrowed.
    unsafe { stream.upload(input.view(), buffer.first()) }?;
    let copy = input.view().packed_copy(gpu.place(), buffer.first());
    // SAFETY: the work stream waits for the copy, and the buffer is filled again only after the
    // work.
    Ok(unsafe { Input::new(copy) }.scaled_as(&input))
}
