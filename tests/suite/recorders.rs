//! Small files as radios' recorders write them, built from their formats' layouts.

use std::ops::Range;

use ambfunc::num_complex::Complex64;

/// Three samples of two channels, with 4 dropped after the first and 2 after the second.
pub const SIGMF_WITH_GAPS: &str = r#"{"global": {"core:datatype": "ci16_le", "core:num_channels": 2,
    "core:sample_rate": 1e6}, "captures": [
    {"core:sample_start": 0, "core:global_index": 500, "core:datetime": "2023-11-14T22:13:20.25Z"},
    {"core:sample_start": 1, "core:global_index": 505},
    {"core:sample_start": 2, "core:global_index": 508}]}"#;

fn short(sample: usize) -> i16 {
    (sample % 30_011 + 1) as i16
}

/// What every file holds at this place.
pub fn value(sample: usize) -> Complex64 {
    Complex64::new(1.0, -0.5) * f64::from(short(sample) / 2 * 2) / 32768.0
}

fn parts(samples: Range<usize>) -> impl Iterator<Item = f64> {
    samples.map(value).flat_map(|z| [z.re, z.im])
}

pub fn shorts(samples: Range<usize>) -> Vec<u8> {
    parts(samples).flat_map(|part| ((part * 32768.0) as i16).to_le_bytes()).collect()
}

pub fn floats(samples: Range<usize>) -> Vec<u8> {
    parts(samples).flat_map(|part| (part as f32).to_le_bytes()).collect()
}

fn put(bytes: &mut [u8], offset: usize, field: &[u8]) {
    bytes[offset..][..field.len()].copy_from_slice(field);
}

pub fn chunk(id: &str, contents: &[u8]) -> Vec<u8> {
    [id.as_bytes(), &(contents.len() as u32).to_le_bytes(), contents].concat()
}

/// Stereo of 16 bits at 12 kS/s.
pub fn wav(chunks: &[u8]) -> Vec<u8> {
    let format = [1, 2, 12_000, 0, 48_000, 0, 4, 16].map(u16::to_le_bytes).concat();
    chunk("RIFF", &[b"WAVE", &chunk("fmt ", &format)[..], chunks].concat())
}

/// Eight samples at 98.5 MHz, from 2023-11-14 22:13:20.250.
pub fn wav_with_auxi() -> Vec<u8> {
    let mut fields = [2023, 11, 2, 14, 22, 13, 20, 250].map(u16::to_le_bytes).concat();
    fields.resize(32, 0);
    fields.extend(98_500_000_u32.to_le_bytes());
    wav(&[chunk("auxi", &fields), chunk("data", &shorts(0..8)), chunk("LIST", b"INFO")].concat())
}

/// A block of `len` samples for each time of the GPS week.
pub fn kiwi(stamps: &[f64], len: usize) -> Vec<u8> {
    let block = |(index, stamp): (usize, &f64)| {
        let time = [stamp.trunc(), (stamp.fract() * 1e9).round()].map(|n| (n as u32).to_le_bytes());
        let samples = shorts(index * len..(index + 1) * len);
        [chunk("kiwi", &[&[1, 0], time.as_flattened()].concat()), chunk("data", &samples)].concat()
    };
    wav(&stamps.iter().enumerate().flat_map(block).collect::<Vec<_>>())
}

/// Eight samples at 2 MS/s and 98.5 MHz, from 1,700,000,000.25 s.
pub fn sdriq(bits: u32) -> Vec<u8> {
    let mut bytes = vec![0; 32];
    put(&mut bytes, 0, &2_000_000_u32.to_le_bytes());
    put(&mut bytes, 4, &98_500_000_u64.to_le_bytes());
    put(&mut bytes, 12, &1_700_000_000_250_u64.to_le_bytes());
    put(&mut bytes, 20, &bits.to_le_bytes());
    add_sdriq_checksum(&mut bytes);
    match bits {
        24 => bytes.extend(parts(0..8).flat_map(|x| ((x * 8_388_608.0) as i32).to_le_bytes())),
        _ => bytes.extend(shorts(0..8)),
    }
    bytes
}

/// As [`sdriq`]. A `direction` of -1 stands for an inverted spectrum.
pub fn linrad(direction: i32) -> Vec<u8> {
    let times = [1_700_000_000.25, 98.5].map(f64::to_le_bytes);
    let fields = [direction, 4 | 32, 1, 2, 2_000_000].map(i32::to_le_bytes);
    [&[0xff; 4], times.as_flattened(), fields.as_flattened(), &[0], &shorts(0..8)].concat()
}

/// Eight samples at 2 MS/s, after a binary tag that looks like others.
pub fn wv() -> Vec<u8> {
    let tags = b"{TYPE: SMU-WV,0}{CLOCK: 2e6}{EMPTYTAG-11:#}{CLOCK:1}}{WAVEFORM-33: #";
    [&tags[..], &shorts(0..8), b"}"].concat()
}

/// Puts the CRC-32 of the header at its end.
pub fn add_sdriq_checksum(bytes: &mut [u8]) {
    let step = |crc: u32, _| (crc >> 1) ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    let crc = bytes[..28].iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step));
    put(bytes, 28, &(!crc).to_le_bytes());
}

/// As [`sdriq`]. A big-endian one has its keywords before the samples, and the other after.
pub fn blue(is_big_endian: bool) -> Vec<u8> {
    let ordered = |little: &[u8]| match is_big_endian {
        true => little.iter().rev().copied().collect(),
        false => little.to_vec(),
    };
    let [keywords_at, samples_at] = if is_big_endian { [512, 1024] } else { [1024, 512] };
    let mut bytes = vec![0; 1536];
    put(&mut bytes, 0, if is_big_endian { b"BLUEIEEEIEEE" } else { b"BLUEEEEIEEEI" });
    put(&mut bytes, 52, b"CF");
    for (offset, number) in [(24, keywords_at as i32 / 512), (28, 48), (48, 1000), (272, 1)] {
        put(&mut bytes, offset, &ordered(&number.to_le_bytes()));
    }
    let time_code = 1_700_000_000.0 + 7305.0 * 86_400.0;
    for (offset, number) in
        [(32, samples_at as f64), (40, 64.0), (56, time_code), (256, 0.25), (264, 5e-7)]
    {
        put(&mut bytes, offset, &ordered(&number.to_le_bytes()));
    }
    for (index, (name, number)) in [(b"IF_FREQ", 1e3), (b"RF_FREQ", 98.5e6_f64)].iter().enumerate()
    {
        let lengths = [ordered(&24_u32.to_le_bytes()), ordered(&16_u16.to_le_bytes())].concat();
        let entry = [&lengths[..], b"\x07D", &ordered(&number.to_le_bytes()), *name].concat();
        put(&mut bytes, keywords_at + 24 * index, &entry);
    }
    put(&mut bytes, samples_at, &floats(0..8).chunks(4).flat_map(ordered).collect::<Vec<_>>());
    bytes
}

/// A segment of GNU Radio's File Meta Sink, at 98.5 MHz.
#[derive(Clone, Copy)]
pub struct MetaSink {
    pub rate: f64,
    /// After 1,700,000,000 s.
    pub fraction: f64,
    pub item_size: i32,
    pub is_finished: bool,
    /// What starts a dictionary's entry: 9, or 7 before version 3.8.
    pub mark: u8,
}

impl Default for MetaSink {
    fn default() -> Self {
        Self { rate: 2e6, fraction: 0.25, item_size: 8, is_finished: true, mark: 9 }
    }
}

impl MetaSink {
    pub fn segment(self, samples: Range<usize>) -> Vec<u8> {
        let entry = |name: &str, value: &[u8]| {
            [&[self.mark, 7, 2, 0, name.len() as u8], name.as_bytes(), value].concat()
        };
        let integer = |number: i32| [&[3], &number.to_be_bytes()[..]].concat();
        let count = |number: u64| [&[11], &number.to_be_bytes()[..]].concat();
        let double = |number: f64| [&[4], &number.to_be_bytes()[..]].concat();
        let tags = [entry("rx_freq", &double(98.5e6)), vec![6]].concat();
        let time = [vec![12, 0, 0, 0, 2], count(1_700_000_000), double(self.fraction)].concat();
        let len = if self.is_finished { 8 * samples.len() as u64 } else { 0 };
        [
            entry("strt", &count(149 + tags.len() as u64)),
            entry("bytes", &count(len)),
            entry("rx_rate", &double(self.rate)),
            entry("rx_time", &time),
            entry("cplx", &[0]),
            entry("type", &integer(5)),
            entry("size", &integer(self.item_size)),
            entry("version", &integer(0)),
            vec![6],
            tags,
            floats(samples),
        ]
        .concat()
    }
}

/// A KrakenSDR frame, whose second channel is 1000 samples ahead.
#[derive(Clone, Copy)]
pub struct Kraken {
    pub frame_type: u32,
    pub index: u32,
    pub block: u32,
    /// When it ends, after 1,700,000,000 s.
    pub milliseconds: u64,
    pub carrier: u32,
    pub rate: u32,
    pub is_in_step: bool,
}

impl Default for Kraken {
    fn default() -> Self {
        Self {
            frame_type: 0,
            index: 0,
            block: 0,
            milliseconds: 250,
            carrier: 98_500_000,
            rate: 2_000_000,
            is_in_step: true,
        }
    }
}

impl Kraken {
    pub fn frame(self, samples: Range<usize>) -> Vec<u8> {
        let mut header = vec![0; 1024];
        for (offset, number) in [
            (0, 0x2bf7_b95a),
            (4, self.frame_type),
            (28, 2),
            (40, self.carrier),
            (56, self.rate),
            (64, samples.len() as u32),
            (80, self.block),
            (84, self.index),
            (100, 32),
            (236, self.is_in_step.into()),
        ] {
            put(&mut header, offset, &number.to_le_bytes());
        }
        put(&mut header, 72, &(1_700_000_000_000 + self.milliseconds).to_le_bytes());
        [header, floats(samples.clone()), floats(samples.start + 1000..samples.end + 1000)].concat()
    }
}
