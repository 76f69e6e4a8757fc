//! Copies an array or a recording into another format.

use std::ffi::OsStr;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::arrays::choice;
use super::encoding::read_exact;
use super::name::{InputName, Kind, Source, parse_output};
use super::output::encoder::check_ending;
use super::output::lookup::{ChecksumMatch, find_stored};
use super::output::metadata::{AXES, Checksums};
use super::output::overwrite::refuse_overwriting;
use super::output::writer::{ArrayWriter, Pages};
use super::{ReadOptions, Recording, read_and_warn};
use crate::array::{AnyArray, ElementType, Order};
use crate::base::error::{Error, Result};

/// What [`convert`] wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted {
    /// The file, without the name of a variable.
    pub path: PathBuf,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The type of the elements in the file.
    pub element: ElementType,
    /// The sample rate of a recording. The array does not store it.
    pub sample_rate: Option<f64>,
    /// What was wrong with the input, though it could be read.
    pub warnings: Vec<String>,
}

/// Copies what [`read_with`](super::read_with) gives for `input` into a .npy, .npz, .mat or .h5.
///
/// A recording passes through in flat memory, at any length, and a map keeps its axes and unit.
/// `output` is a name as [`write`](super::write) takes it, and
/// `order` is the storage order of a .npy or .npz. `swap_iq` exchanges the parts of complex values.
///
/// ```
/// use ambfunc::{Order, io};
///
/// # let folder = tempfile::tempdir()?;
/// # let [capture, signal] = ["capture.cu8", "signal.mat"].map(|name| folder.path().join(name));
/// std::fs::write(&capture, [0, 255, 255, 0])?;
/// let converted = io::convert(&capture, &signal, &Default::default(), Order::ColumnMajor, false)?;
/// assert_eq!(converted.shape, [2]);
/// # Ok::<(), ambfunc::Error>(())
/// ```
pub fn convert(
    input: impl AsRef<OsStr>,
    output: impl AsRef<OsStr>,
    options: &ReadOptions,
    order: Order,
    swap_iq: bool,
) -> Result<Converted> {
    let (input, output) = (input.as_ref(), output.as_ref());
    options.check_used(&[input])?;
    refuse_overwriting(&[input], &[output])?;
    let (path, _) = parse_output(output);
    check_ending(Kind::of(&path)).map_err(|error| error.in_file(&path))?;
    match InputName::parse(input)? {
        InputName::One(source) if !source.is_array(options) => {
            convert_recording(&source, output, options, order, swap_iq)
        }
        _ => {
            let mut warnings = Vec::new();
            let array = read_and_warn(input, options, |warning| warnings.push(warning))?;
            let array = swapped_if(swap_iq, array);
            Ok(Converted { warnings, ..convert_array(input, &array, output, order)? })
        }
    }
}

fn swapped_if(swap_iq: bool, mut array: AnyArray) -> AnyArray {
    if swap_iq {
        array.swap_iq();
    }
    array
}

fn convert_array(
    input: &OsStr,
    array: &AnyArray,
    output: &OsStr,
    order: Order,
) -> Result<Converted> {
    let mut writer =
        ArrayWriter::create(output, array.element(), array.shape(), Pages::Single, order)?;
    copy_description(input, array, &mut writer)?;
    writer.extend(array)?;
    finish(writer, array.shape().to_vec())
}

/// A map keeps its axes and unit. They are variables of a .mat or .npz, and lists in a .json.
fn copy_description(input: &OsStr, array: &AnyArray, writer: &mut ArrayWriter) -> Result<()> {
    let stored = find_stored(input, array)?.filter(|stored| stored.checksum == ChecksumMatch::Same);
    let Some(stored) = stored else { return Ok(()) };
    let (Some(checksums), Ok(mut json)) =
        (Checksums::of(&stored.json), serde_json::from_slice::<Value>(&stored.json))
    else {
        return Ok(());
    };
    let InputName::One(source) = InputName::parse(input)? else { return Ok(()) };
    // Other results, such as `xcorr`'s, have a description only to identify their axes.
    let Some(lists) = json.get_mut("axes").and_then(Value::as_object_mut) else { return Ok(()) };
    for &name in AXES {
        let variable = [format!("{}_{name}", checksums.variable), name.into()]
            .into_iter()
            .find(|variable| checksums.axes.contains_key(variable))
            .and_then(|variable| choice::read_variable(&source.path, &variable));
        let values = match variable {
            Some(axis) => Some(axis.to_complex().iter().map(|value| value.re).collect()),
            None => lists.get(name).and_then(|list| Vec::<f64>::deserialize(list).ok()),
        };
        match values {
            Some(values) if writer.holds_variables() => {
                writer.add_variable(name, &AnyArray::from(&ndarray::aview1(&values)))?;
                lists.remove(name);
            }
            Some(values) => _ = lists.insert(name.into(), values.into()),
            None => {}
        }
    }
    writer.add_description(json.as_object().cloned().unwrap_or_default())
}

fn convert_recording(
    source: &Source,
    output: &OsStr,
    options: &ReadOptions,
    order: Order,
    swap_iq: bool,
) -> Result<Converted> {
    let recording = Recording::open_source(source, options)?;
    let element = recording.value_type();
    let shape = recording.value_shape(recording.samples().unwrap_or(0) as usize);
    let mut writer = ArrayWriter::create(output, element, &shape, Pages::Single, order)?;
    let samples = if writer.order() == Order::RowMajor || recording.channels() == 1 {
        recording.for_each_piece(|piece| writer.extend(&swapped_if(swap_iq, piece)))?
    } else {
        write_channel_by_channel(&recording, &mut writer, swap_iq)?
    };
    let mut converted = finish(writer, recording.value_shape(samples))?;
    converted.sample_rate = recording.sample_rate();
    converted.warnings.extend(recording.all_warnings());
    Ok(converted)
}

/// Reads the recording once, which is all that a pipe allows. The first channel goes straight to
/// the output, and the others wait on disk for their turn.
fn write_channel_by_channel(
    recording: &Recording,
    writer: &mut ArrayWriter,
    swap_iq: bool,
) -> Result<usize> {
    let path = writer.path().to_owned();
    let named = |error| Error::from(error).in_file(&path);
    let element = recording.value_type();
    let mut scratch = writer.scratch().map_err(named)?;
    let mut piece_lens = Vec::new();
    let samples = recording.for_each_piece(|piece| {
        let piece = swapped_if(swap_iq, piece);
        let len = piece.shape()[0];
        let mut column = AnyArray::zeros(element, &[len], Order::ColumnMajor)?;
        let (first, others) = piece.bytes().split_at(len * element.size());
        column.bytes_mut().copy_from_slice(first);
        piece_lens.push(len);
        scratch.write_all(others).map_err(named)?;
        writer.extend(&column)
    })?;

    let others = recording.channels() - 1;
    for channel in 0..others {
        let mut piece_start = 0;
        for &len in &piece_lens {
            let mut column = AnyArray::zeros(element, &[len], Order::ColumnMajor)?;
            scratch
                .seek(SeekFrom::Start(piece_start + (channel * len * element.size()) as u64))
                .map_err(named)?;
            read_exact(&mut scratch, column.bytes_mut())?;
            writer.extend(&column)?;
            piece_start += (others * len * element.size()) as u64;
        }
    }
    Ok(samples)
}

fn finish(writer: ArrayWriter, shape: Vec<usize>) -> Result<Converted> {
    let path = writer.path().to_owned();
    let element = writer.stored_type();
    writer.finish_as(&shape)?.commit()?;
    Ok(Converted { path, shape, element, sample_rate: None, warnings: Vec::new() })
}
