//! From arrays, recordings and pipes to frames, for any number of channels.

mod align;
mod arrange;
mod batch;
mod channels;
mod cut;
mod framing;
mod pace;
mod prefetcher;
mod reader;
mod schedule;
mod signal;
mod throttle;

pub(super) use align::Aligner;
pub(super) use arrange::{Unfolding, as_cube, as_signals, refuse_unlikely_axes};
pub(super) use batch::{Batch, CHANNELS, FRAMES, Gatherer, Origin, layouts};
pub use channels::{pick_channels, pick_radar_channels};
pub(super) use cut::{Cut, Lengths, Rest, SignalLengths};
pub(super) use framing::{Ending, Framing, Next, Placed};
pub(super) use pace::Pace;
pub(super) use prefetcher::FramePrefetcher;
pub(super) use reader::FrameBuffer;
pub(super) use schedule::Schedule;
pub(super) use signal::{ArraySignal, EndlessSignal, Signal, signal_name};
pub(super) use throttle::pipe_warnings;
