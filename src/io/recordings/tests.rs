//! The crate's own interface to channels.

use std::io::Read;

use ndarray::{Array2, array};

use super::*;
use crate::array::{ElementType, Order, Scalar};

/// Two channels of big-endian `u16`.
fn pipe_of(reader: impl Read + Send + 'static) -> Pipe {
    let format = "ru16_be".parse().ok();
    let options = ReadOptions { format, num_channels: Some(2), shape: None };
    let describe = move |_: &mut bytes::PipeBytes| raw::describe(Path::new("pipe"), &options);
    Pipe::of_reader("pipe", || Ok(Box::new(reader)), describe).unwrap()
}

pub(super) fn endless_pipe() -> Pipe {
    pipe_of(std::io::repeat(7))
}

/// The numbers count up from 0, and wrap.
fn pipe(bytes: usize) -> Recording {
    let numbers = (0..=u16::MAX).cycle().flat_map(u16::to_be_bytes).take(bytes);
    pipe_of(std::io::Cursor::new(numbers.collect::<Vec<_>>())).into_recording().unwrap()
}

fn read(channel: &Channel, start: u64, records: usize) -> Result<Vec<u16>> {
    let width = channel.record_size() / 2;
    // One number more than whole records, and dirty.
    let mut buffer = vec![0xdead_u16; records * width + usize::from(width > 1)];
    let count = channel.read(start, bytemuck::cast_slice_mut(&mut buffer))?;
    Ok(buffer[..count * width].to_vec())
}

#[test]
fn a_pipe_can_be_read_again_until_it_is_released() {
    let recording = pipe(4000);
    let first = recording.channel(0).unwrap();
    let second = recording.channel(1).unwrap();
    assert!(first.shares_records_with(&second));
    assert_eq!(read(&first, 5, 2).unwrap(), [10, 11, 12, 13]);
    assert_eq!(read(&second, 1, 1).unwrap(), [2, 3]);
    for start in [2, 6, 7, 900] {
        first.release_before(start);
        let number = 2 * start as u16;
        assert_eq!(read(&second, start, 1).unwrap(), [number, number + 1]);
    }
    assert!(
        read(&second, 899, 1).unwrap_err().to_string().contains("pipe:1: a pipe cannot go back")
    );
}

#[test]
fn a_pipe_ends_with_its_last_whole_record() {
    let channel = pipe(11).channel(0).unwrap();
    assert_eq!(read(&channel, 1, 5).unwrap(), [2, 3]);
    assert!(channel.late_warning().unwrap().contains("last 3 bytes"));
    channel.release_before(u64::MAX);
    assert!(read(&channel, u64::MAX, 5).unwrap().is_empty());
}

#[test]
fn a_pipe_that_is_only_partly_read_gives_no_warning() {
    let channel = pipe(11).channel(0).unwrap();
    assert_eq!(read(&channel, 0, 1).unwrap(), [0, 1]);
    assert_eq!(channel.late_warning(), None);
}

#[test]
fn storage_order_decides_whether_channels_share_records() {
    let matrix =
        AnyArray::from(&Array2::from_shape_fn((3, 2), |(row, column)| (10 * column + row) as u16));
    for (order, interleaved, records) in
        [(Order::RowMajor, 2, &[1, 11, 2, 12][..]), (Order::ColumnMajor, 1, &[11, 12])]
    {
        let recording =
            Recording::from_array(matrix.clone().into_order(order).unwrap(), "matrix").unwrap();
        let first = recording.channel(0).unwrap();
        let second = recording.channel(1).unwrap();
        let element = ElementType::real(Scalar::U16);
        let layout = ChannelLayout {
            element,
            interleaved,
            position: interleaved - 1,
            scaling: crate::array::Scaling::NONE,
        };
        assert_eq!(
            (second.layout(), first.shares_records_with(&second)),
            (layout, interleaved == 2)
        );
        assert_eq!(read(&second, 1, 9).unwrap(), records);
        assert!(read(&second, 4, 9).unwrap().is_empty());
    }
}

#[test]
fn paired_parts_are_read_as_complex_records() {
    let part =
        |matrix: Array2<u16>| Recording::from_array(AnyArray::from(&matrix), "part").unwrap();
    let parts = [part(array![[1, 2], [3, 4], [5, 6]]), part(array![[10, 30, 50], [20, 40, 60]])];
    let channel = paired::join("pair", parts).unwrap().channel(1).unwrap();
    assert_eq!(read(&channel, 1, 9).unwrap(), [4, 40, 6, 60]);
}

#[test]
#[cfg(unix)]
fn integers_past_4_gib_arrive_as_integers() {
    use std::io::{Seek, SeekFrom, Write};

    // The file is a hole, and takes no room.
    let mut file = tempfile::Builder::new().suffix(".cu16").tempfile().unwrap();
    file.seek(SeekFrom::Start(5 << 32)).and_then(|_| file.write_all(&[1, 0, 2, 0])).unwrap();
    let channel =
        Recording::open(file.path(), &ReadOptions::default()).unwrap().channel(0).unwrap();
    assert_eq!(channel.samples(), Some((5 << 30) + 1));
    assert_eq!(read(&channel, (5 << 30) - 1, 9).unwrap(), [0, 0, 1, 2]);
    let want = crate::array::Scaling { scale: 1.0 / 32767.5, offset: 32767.5 };
    assert_eq!(channel.layout().scaling, want);
}
