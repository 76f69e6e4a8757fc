//! How a task cuts long signals into frames.

use super::Signal;
use crate::array::{MAX_RANK, checked_bytes};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::setting_name::{FRAME_SHAPE, FRAMES, START};
use crate::pipeline::Warning;
use crate::stages::caf::MAX_FRAME_LEN;

#[derive(Clone)]
pub(in crate::pipeline) struct Cut {
    /// The samples in a frame of the first signal, and of each other one.
    pub lens: [usize; 2],
    /// Samples from one frame's start to the next.
    pub hop: usize,
    /// Whether every frame has the same reference, as the periods of a code do.
    pub repeats_reference: bool,
    /// The column-major array that a frame's samples are, for a task that takes matrices.
    pub shape: Option<Vec<usize>>,
    pub rest: Rest,
    /// Ends the message about a signal that is shorter than a frame.
    pub sizes: String,
    pub warnings: Vec<Warning>,
}

/// What becomes of the frames after the first, if the settings do not say how many to take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::pipeline) enum Rest {
    /// The user has sized one frame.
    Unused,
    /// A file gives them all. An array or a pipe is refused, since its caller expects one map.
    TakenFromFiles,
    /// They are all taken, if there are any. One frame by itself has no axis of frames.
    TakenIfAny,
    /// They are all taken.
    Taken,
}

impl Cut {
    /// One frame of this `len`, in every signal.
    pub fn of_len(len: usize) -> Self {
        Self {
            lens: [len; 2],
            hop: len,
            repeats_reference: false,
            shape: None,
            rest: Rest::Unused,
            sizes: format!("Check the sizes and {START}"),
            warnings: Vec::new(),
        }
    }

    /// Frames that are arrays of this `shape`, one after another.
    pub fn of_arrays(shape: &[usize]) -> Result<Self> {
        if shape.len() >= MAX_RANK {
            return Err(Error::invalid(format!(
                "{FRAME_SHAPE} has more than {} axes",
                MAX_RANK - 1
            )));
        }
        let len = checked_bytes(shape, 1)?;
        Ok(Self { shape: Some(shape.to_vec()), rest: Rest::Taken, ..Self::of_len(len) })
    }

    /// The samples of a frame in the signal with this `index`.
    pub fn len_of(&self, index: usize) -> usize {
        self.lens[index.min(1)]
    }
}

/// The lengths of signals that may be pipes, which are read no further than is asked.
pub(in crate::pipeline) trait Lengths {
    /// The samples of the first signal (0) or of all others (1), or `limit` if there are more.
    fn of(&self, signal: usize, limit: usize) -> Result<usize>;

    fn in_all(&self, limit: usize) -> Result<usize> {
        Ok(self.of(0, limit)?.min(self.of(1, limit)?))
    }

    /// All samples of a signal that is one frame.
    fn whole_of(&self, signal: usize) -> Result<usize> {
        let past_the_limit = usize::try_from(2 * MAX_FRAME_LEN).unwrap_or(usize::MAX);
        self.of(signal, past_the_limit).map_err(|error| match error.kind() {
            ErrorKind::TooLarge | ErrorKind::OutOfMemory => error.about(format_args!(
                "without {FRAMES} and the sizes of a frame, a whole stream is one frame"
            )),
            _ => error,
        })
    }

    fn whole(&self) -> Result<usize> {
        Ok(self.whole_of(0)?.min(self.whole_of(1)?))
    }
}

/// Those of `signals`, counted from where the first and the others start.
pub(in crate::pipeline) struct SignalLengths<'s, S> {
    pub signals: &'s [S],
    pub starts: [u64; 2],
}

impl<S: Signal> Lengths for SignalLengths<'_, S> {
    fn of(&self, signal: usize, limit: usize) -> Result<usize> {
        let (first, others) = self.signals.split_at(1);
        let signals = if signal == 0 || others.is_empty() { first } else { others };
        signals.iter().try_fold(limit, |least, each| each.available(self.starts[signal], least))
    }
}
