//! Brings a caller's arrays to a device, and refuses those of another.

use super::{Backend, Device};
use crate::array::Place;
use crate::base::error::{Error, Result};
#[cfg(feature = "cuda")]
use crate::device::cuda::HostFed;
use crate::device::stage::{Chunk, Work};

/// Lets work on a device's own memory take host arrays too.
pub(crate) struct Feeder {
    place: Place,
    #[cfg(feature = "cuda")]
    host_fed: Option<HostFed>,
}

impl Feeder {
    pub fn new(device: &Device) -> Self {
        Self {
            place: device.place(),
            #[cfg(feature = "cuda")]
            host_fed: match device.backend() {
                Backend::Cpu => None,
                Backend::Gpu(gpu) => Some(HostFed::new(gpu)),
            },
        }
    }

    fn check_place(&self, place: Place) -> Result<()> {
        if place != Place::Host && place != self.place {
            return Err(Error::invalid(
                "an array belongs to another Device than the plan: make both from one Device, or \
                 its clones",
            ));
        }
        Ok(())
    }

    /// Does `work` on chunks of at most `most_frames`, in order.
    pub fn feed(&mut self, whole: Chunk<'_>, most_frames: usize, work: Work<'_>) -> Result<()> {
        whole.views().try_for_each(|view| self.check_place(view.place))?;
        #[cfg(feature = "cuda")]
        if let Some(host_fed) = &mut self.host_fed {
            return host_fed.feed(whole, most_frames, work);
        }
        whole.for_each_part(most_frames, work)
    }
}

impl Device {
    /// How many pages of this size should lie between two stages at once.
    pub(crate) fn pages_in_chunk(&self, page_bytes: usize) -> usize {
        // A GPU wants much work in each launch. The CPU wants the pages to stay in its cache.
        let chunk_bytes = match self.backend() {
            Backend::Cpu => 2 << 20,
            #[cfg(feature = "cuda")]
            // Such a page fills a GPU by itself, and alone it may stay in the cache.
            Backend::Gpu(_) if page_bytes >= 16 << 20 => page_bytes,
            #[cfg(feature = "cuda")]
            Backend::Gpu(_) => 64 << 20,
        };
        (chunk_bytes / page_bytes).max(1)
    }

    /// A larger chunk on a GPU, for cancellation and correlation. It solves many fits in the time
    /// of one, and stands partly idle at the end of each correlation.
    pub(crate) fn pages_in_large_chunk(&self, page_bytes: usize) -> usize {
        self.pages_in_chunk(if self.is_gpu() { page_bytes.div_ceil(4) } else { page_bytes })
    }
}

/// Lets the test of one stage give it arrays on the host.
#[cfg(test)]
pub(crate) struct FedStage(Box<dyn super::stage::Stage>, Feeder);

#[cfg(test)]
impl Device {
    pub(crate) fn runner(&self, stage: Box<dyn super::stage::Stage>) -> FedStage {
        FedStage(stage, Feeder::new(self))
    }
}

#[cfg(test)]
impl FedStage {
    pub fn run(&mut self, inputs: &[crate::Input<'_>], output: crate::AnyOutput<'_>) -> Result<()> {
        let (frames, inputs) = (0..output.view().shape[2], super::stage::Inputs::new(inputs));
        self.1.feed(Chunk { frames, inputs, output: Some(output) }, usize::MAX, &mut |chunk| {
            self.0.run(&chunk.inputs, chunk.output.expect("an output was fed"))
        })
    }
}
