//! Brings a caller's arrays to a device, and refuses those of another.

use super::{Backend, Device};
use crate::array::{AnyOutput, Input, Place};
use crate::base::error::{Error, Result};
#[cfg(feature = "cuda")]
use crate::device::cuda::HostFed;
use crate::device::stage::{Chunk, Inputs, Stage, Work};

/// Lets work on a device's own memory take host arrays too.
pub(crate) struct Feeder {
    place: Place,
    #[cfg(feature = "cuda")]
    link: Option<HostFed>,
}

impl Feeder {
    pub fn new(device: &Device) -> Self {
        Self {
            place: device.place(),
            #[cfg(feature = "cuda")]
            link: match device.backend() {
                Backend::Cpu => None,
                Backend::Gpu(gpu) => Some(HostFed::new(gpu)),
            },
        }
    }

    pub fn check_place(&self, place: Place) -> Result<()> {
        if place != Place::Host && place != self.place {
            return Err(Error::invalid(
                "an array belongs to another Device than the plan: make both from one Device, or \
                 its clones",
            ));
        }
        Ok(())
    }

    /// Does `work` on chunks of at most `most_pages`, in order. All arrays have as many pages.
    pub fn feed(&mut self, whole: Chunk<'_>, most_pages: usize, work: Work<'_>) -> Result<()> {
        whole.views().try_for_each(|view| self.check_place(view.place))?;
        #[cfg(feature = "cuda")]
        if let Some(link) = &mut self.link {
            return link.feed(whole, most_pages, work);
        }
        whole.for_each_part(most_pages, work)
    }
}

/// One stage behind a [`Feeder`].
pub(crate) struct Runner {
    stage: Box<dyn Stage>,
    feeder: Feeder,
}

impl Device {
    pub(crate) fn runner(&self, stage: Box<dyn Stage>) -> Runner {
        Runner { stage, feeder: Feeder::new(self) }
    }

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

    /// The same for cleaned signals. A GPU solves their fits side by side, in the time of one.
    pub(crate) fn fits_in_chunk(&self, page_bytes: usize) -> usize {
        self.pages_in_chunk(if self.is_gpu() { page_bytes.div_ceil(4) } else { page_bytes })
    }
}

impl Runner {
    pub fn check_place(&self, place: Place) -> Result<()> {
        self.feeder.check_place(place)
    }

    /// The caller has checked the shapes within a page, and the output's type.
    pub fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let frames = output.view().shape[2];
        if let Some(input) = inputs.iter().find(|input| input.view().shape[2] != frames) {
            let given = input.view().shape[2];
            return Err(Error::invalid(format!(
                "an input has {given} frame(s), but the output has {frames}: many frames need \
                 run_into, and an output with as many pages on its third axis"
            )));
        }
        let whole = Chunk::whole(Inputs::new(inputs), Some(output));
        self.feeder.feed(whole, usize::MAX, &mut |chunk| {
            self.stage.run(&chunk.inputs, chunk.output.expect("an output was fed"))
        })
    }
}
