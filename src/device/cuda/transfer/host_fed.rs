//! Feeds work on a GPU from host arrays: one chunk of pages goes up while the last is computed.

use std::sync::Arc;

use crate::array::{AnyOutput, Input, Place, View};
use crate::base::error::Result;
use crate::device::cuda::driver::context::Event;
use crate::device::cuda::{Buffer, CopyStream, Gpu};
use crate::device::stage::{Chunk, MAX_FED_INPUTS, Work, chunks};

/// Small pages cross together, up to this many bytes.
const CHUNK_BYTES: usize = 8 << 20;

pub(crate) struct HostFed {
    gpu: Arc<Gpu>,
    /// Made by the first run that needs it.
    link: Option<Link>,
}

struct Link {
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

/// A link that may be copying borrowed host memory. Dropping it ends the copies, in a panic too.
struct Busy<'l>(&'l mut Link);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let _ = self.0.finish();
    }
}

impl HostFed {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), link: None }
    }

    /// Does `work` on chunks of at most `most_pages`, with twins on the GPU for the host's arrays.
    pub fn feed(&mut self, whole: Chunk<'_>, most_pages: usize, work: Work<'_>) -> Result<()> {
        let on_host = whole.views().filter(|view| view.place == Place::Host);
        let crossing_bytes: usize = on_host.map(View::packed_bytes).sum();
        if crossing_bytes == 0 {
            return whole.for_each_part(most_pages, work);
        }
        let link = match &mut self.link {
            Some(link) => link,
            empty => empty.insert(Link::new(&self.gpu)?),
        };
        let pages_in_chunk =
            (CHUNK_BYTES * whole.pages.len() / crossing_bytes).clamp(1, most_pages);
        let busy = Busy(link);
        busy.0.feed(&self.gpu, whole, pages_in_chunk, work)?;
        busy.0.finish()
    }
}

impl Link {
    fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let staging_sets = [StagingBuffers::new(gpu)?, StagingBuffers::new(gpu)?];
        Ok(Self { up: CopyStream::new(gpu)?, down: None, staging_sets })
    }

    fn finish(&mut self) -> Result<()> {
        self.up.finish().and(self.down.as_mut().map_or(Ok(()), CopyStream::finish))
    }

    /// The caller finishes the link while the arrays of `whole` are still borrowed.
    fn feed(
        &mut self,
        gpu: &Arc<Gpu>,
        mut whole: Chunk<'_>,
        pages_in_chunk: usize,
        work: Work<'_>,
    ) -> Result<()> {
        // Work may wait for its results, and so does a download into pageable memory. So a chunk
        // is computed only once the next is on its way.
        let mut waiting = None;
        for pages in chunks(whole.pages.len(), pages_in_chunk).map(Some).chain([None]) {
            self.staging_sets.swap(0, 1);
            let [filling, filled] = &mut self.staging_sets;
            let mut arriving = None;
            if let Some(pages) = pages {
                let mut inputs = whole.inputs.pages(pages.clone());
                filling.upload(gpu, &mut self.up, &mut inputs)?;
                arriving = Some((pages, inputs));
            }
            if let Some((pages, inputs)) = std::mem::replace(&mut waiting, arriving) {
                let chunk = Chunk { inputs, ..whole.part(pages) };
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

    /// Replaces each input that is on the host by its twin in this staging.
    fn upload(&mut self, gpu: &Gpu, lane: &mut CopyStream, inputs: &mut [Input<'_>]) -> Result<()> {
        self.computed.precede(lane.stream)?;
        if let [first, second] = inputs
            && let Some((records, columns)) = Input::records_of(first, second)
        {
            // The two channels of a recording cross in one piece, as they lie.
            let twin = upload(gpu, lane, records, &mut self.inputs[0])?;
            for (input, column) in inputs.iter_mut().zip(columns) {
                *input = twin.slice(1, column..column + 1).scaled_as(input);
            }
        }
        for (input, buffer) in inputs.iter_mut().zip(&mut self.inputs) {
            if input.view().place == Place::Host {
                *input = upload(gpu, lane, *input, buffer)?;
            }
        }
        self.uploaded.record(lane.stream)
    }

    fn compute(
        &mut self,
        gpu: &Arc<Gpu>,
        lane: &mut Option<CopyStream>,
        mut chunk: Chunk<'_>,
        work: Work<'_>,
    ) -> Result<()> {
        self.uploaded.precede(gpu.stream)?;
        let on_host = chunk.output.take_if(|output| output.view().place == Place::Host);
        if let Some(on_host) = &on_host {
            self.output.reserve(on_host.view().packed_bytes())?;
            self.downloaded.precede(gpu.stream)?;
            let twin = on_host.view().packed_copy(gpu.place(), self.output.first());
            // SAFETY: the buffer has room, and the stream now waits for its last download.
            chunk.output = Some(unsafe { AnyOutput::new(twin) });
        }
        work(chunk)?;
        self.computed.record(gpu.stream)?;

        let Some(on_host) = on_host else { return Ok(()) };
        let lane = match lane {
            Some(lane) => lane,
            empty => empty.insert(CopyStream::new(gpu)?),
        };
        self.computed.precede(lane.stream)?;
        // SAFETY: the buffer holds the output's twin, and the lane is finished while the output
        // is still borrowed.
        unsafe { lane.download(on_host.view(), self.output.first()) }?;
        self.downloaded.record(lane.stream)
    }
}

/// Starts a copy into a staging's `buffer`. The twin is for that staging's next `compute` alone.
fn upload<'a>(
    gpu: &Gpu,
    lane: &mut CopyStream,
    input: Input<'a>,
    buffer: &mut Buffer,
) -> Result<Input<'a>> {
    buffer.reserve(input.view().packed_bytes())?;
    // SAFETY: the buffer has room, and the lane is finished while the input is still borrowed.
    unsafe { lane.upload(input.view(), buffer.first()) }?;
    let twin = input.view().packed_copy(gpu.place(), buffer.first());
    // SAFETY: the work stream waits for the copy, and the staging is filled again only after the
    // work.
    Ok(unsafe { Input::new(twin) }.scaled_as(&input))
}
