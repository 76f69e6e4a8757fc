//! Brings the caller's arrays into the form of a [`Batch`](super::Batch). Only strides change.

use super::{CHANNELS, FRAMES};
use crate::array::{Dimensions, Input, MAX_RANK, View};
use crate::base::error::{Error, Result};
use crate::base::setting_name::DIMS;
use crate::pipeline::{Dim, Dims, TaskKind};

/// Fewer samples or pulses than this are more likely to be antennas.
const FEWEST_LIKELY: usize = 8;

/// A reference and surveillance signals, or the vectors that a task cuts into matrices.
///
/// A matrix's columns are frames. But beside a vector they are channels: antennas of a CAF, or
/// codes of the exact CAF. Signals of three axes are samples × channels × frames.
pub(in crate::pipeline) fn as_signals<'a>(
    task: TaskKind,
    inputs: &[Input<'a>],
    names: &[String],
) -> Result<Vec<Input<'a>>> {
    let arranged = |(&input, name): (&Input<'a>, &String)| match *input.view() {
        View { rank: 3, shape, .. } if !shape.contains(&1) => {
            Ok(input.arranged(&[Some(0), None, Some(1), Some(2)]))
        }
        _ => {
            let signal = input.as_signals(name.trim_start_matches("the "))?;
            Ok(signal.arranged(&[Some(0), Some(1), None, Some(2)]))
        }
    };
    let mut signals: Vec<_> = inputs.iter().zip(names).map(arranged).collect::<Result<_>>()?;
    let frames = |signal: &Input<'_>| signal.view().len_of(FRAMES);
    match (task, &mut signals[..]) {
        (TaskKind::Exact, [codes, signal])
            if frames(codes) != frames(signal) && codes.view().len_of(CHANNELS) == 1 =>
        {
            let each = as_channels(*codes);
            let chips = each.view().shape[0];
            // A wide matrix whose rows are as long as the code has a frame in each row.
            if frames(signal) == chips && is_wide(signal) {
                *signal = signal.arranged(&[FRAMES, 1, CHANNELS, 0].map(Some));
            }
            *codes = each.stretches(chips, FRAMES, 0, frames(signal));
        }
        (TaskKind::Caf | TaskKind::Snapshots | TaskKind::Cancel, [reference, signal])
            if frames(reference) == 1 && signal.view().len_of(CHANNELS) == 1 =>
        {
            *signal = as_channels(*signal);
        }
        _ => {}
    }
    let first = frames(&signals[0]);
    match signals.iter().map(frames).find(|&other| other != first) {
        Some(other) => {
            Err(Error::invalid(format!("the signals have {first} and {other} frame(s)")))
        }
        None => Ok(signals),
    }
}

/// A matrix that was taken as samples × frames, with a channel in each column, or in each row if
/// it is wide.
fn as_channels(matrix: Input<'_>) -> Input<'_> {
    let [time, channels] = if is_wide(&matrix) { [FRAMES, 0] } else { [0, FRAMES] };
    matrix.arranged(&[time, 1, channels, CHANNELS].map(Some))
}

/// A family of Gold codes is nearly square, with two more codes than chips, so it is not wide.
fn is_wide(matrix: &Input<'_>) -> bool {
    let view = matrix.view();
    view.len_of(CHANNELS) == 1 && view.len_of(FRAMES) > 2 * view.shape[0].max(1)
}

/// An `array` whose axes are `dims`. It comes as several arrays if no one stride leads through
/// its receivers and transmitters. The last of the `dims` may be missing, if it is the frames.
pub(in crate::pipeline) fn as_cube<'a>(
    mut array: Input<'a>,
    dims: &Dims,
) -> Result<Vec<Input<'a>>> {
    let view = *array.view();
    let fewest = dims.0.len() - usize::from(dims.0.last() == Some(&Dim::Frames));
    if view.full_rank() < fewest || view.rank > dims.0.len() {
        return Err(Error::invalid(format!(
            "its rank is {}, which does not fit the axes {dims}",
            view.rank
        )));
    }
    let shape: Vec<_> = (0..view.rank.max(fewest)).map(|axis| view.len_of(axis)).collect();
    if shape.contains(&0) {
        return Err(Error::invalid(format!("it is {}, so it holds no cells", Dimensions(&shape))));
    }
    if let Some(axis) = dims.position(Dim::Parts) {
        if view.element.complex || shape[axis] != 2 {
            return Err(Error::invalid(format!(
                "{DIMS} names an axis of parts, which needs real numbers and a length of 2, but \
                 the array is {} of {}",
                Dimensions(&shape),
                view.element
            )));
        }
        array = array.with_parts_along(axis);
    }
    let order = [Dim::Samples, Dim::Pulses, Dim::Rx, Dim::Tx, Dim::Frames];
    let cube = array.arranged(&order.map(|dim| dims.position(dim)));
    let of_transmitter = |tx| cube.narrowed(3, tx..tx + 1).merged(CHANNELS);
    Ok(match cube.merged(CHANNELS) {
        Some(channels) => vec![channels],
        None => (0..cube.view().len_of(3)).filter_map(of_transmitter).collect(),
    })
}

/// Refuses an echo that no `dims` describe, if its axes are unlikely to be the default ones.
pub(in crate::pipeline) fn refuse_unlikely_axes(echo: &View) -> Result<()> {
    let shape: Vec<_> = (0..echo.rank.clamp(3, MAX_RANK)).map(|axis| echo.len_of(axis)).collect();
    let shortest = shape[0].min(shape[1]);
    if echo.rank > 3 || (shortest < FEWEST_LIKELY && shape[2] > shortest) {
        return Err(Error::invalid(format!(
            "it is {}, which is unlikely to be samples × pulses × frames: name its axes, as in {}",
            Dimensions(&shape),
            DIMS.set_to("rx,chirps,samples")
        )));
    }
    Ok(())
}

/// How the samples of a frame of a recording are a matrix or a cube.
pub(in crate::pipeline) struct Unfolding {
    shape: Vec<usize>,
    /// Those of the `shape`, and then the frames.
    dims: Dims,
    /// The first so many receivers hold signal, if not all do.
    receivers: Option<usize>,
}

impl Unfolding {
    pub fn new(shape: &[usize], Dims(mut dims): Dims, receivers: Option<usize>) -> Result<Self> {
        dims.pop_if(|last| *last == Dim::Frames);
        if dims.len() != shape.len() || dims.contains(&Dim::Frames) {
            return Err(Error::invalid(format!(
                "a frame is {}, which does not fit the axes {}: check {DIMS}",
                Dimensions(shape),
                Dims(dims)
            )));
        }
        dims.push(Dim::Frames);
        Ok(Self { shape: shape.to_vec(), dims: Dims(dims), receivers })
    }

    /// Each channel of `signal` gives its own arrays.
    pub fn apply<'a>(&self, signal: Input<'a>) -> Result<Vec<Input<'a>>> {
        let mut arrays = Vec::new();
        for channel in 0..signal.view().len_of(CHANNELS) {
            let frames = signal.narrowed(CHANNELS, channel..channel + 1);
            let frames = frames.arranged(&[Some(0), Some(FRAMES)]);
            let mut cube = frames.rows_as(&self.shape);
            if let Some((axis, receivers)) = self.dims.position(Dim::Rx).zip(self.receivers) {
                cube = cube.narrowed(axis, 0..receivers.min(self.shape[axis]));
            }
            arrays.extend(as_cube(cube, &self.dims)?);
        }
        Ok(arrays)
    }
}
