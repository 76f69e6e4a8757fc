//! Damaged copies of good files are read or refused by name, and never cause a panic.
//!
//! `AMBFUNC_MUTATIONS` sets the number of copies of each file, for a longer search. The tests named
//! `fuzz` search for `AMBFUNC_FUZZ_SECONDS` each, from `AMBFUNC_FUZZ_SEED` or else the clock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use ambfunc::io::{self, Contents, ReadOptions, Recording, outline};

use crate::allocator::counting;
use crate::files::{Scratch, kraken_frame, sample_bytes};
use crate::recorders::{self, Kraken, MetaSink};

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    let word = at / 4 * 4..bytes.len().min(at / 4 * 4 + 4);
    match random.u8(..8) {
        0 => bytes.truncate(at + 1),
        1 | 2 => bytes[at] ^= 1 << random.u8(..8),
        3 => bytes[at] = random.u8(..),
        4 => bytes[at] = random.u8(..20),
        5 => bytes[word].fill(*random.choice(&[0, 0x7f, 0xff]).unwrap()),
        6 => drop(
            bytes.splice(at..at, std::iter::repeat_n(random.u8(b'0'..=b'9'), random.usize(..20))),
        ),
        _ => bytes[at] = bytes[random.usize(..bytes.len())],
    }
}

fn mutated(original: &[u8], seed: u64) -> Vec<u8> {
    let mut bytes = original.to_vec();
    let mut random = fastrand::Rng::with_seed(seed);
    (0..random.u8(1..5)).for_each(|_| mutate(&mut bytes, &mut random));
    // Or nearly every change to SDRangel's header would only fail its checksum.
    if original.starts_with(&recorders::sdriq(24)[..32]) && bytes.len() >= 32 && random.bool() {
        recorders::add_sdriq_checksum(&mut bytes);
    }
    bytes
}

/// Reads the start, the middle and the end. With zeros filled in, a small file may be long.
fn read_parts(recording: &Recording) -> ambfunc::Result<()> {
    let samples = recording.samples().unwrap_or(0);
    let mut starts = vec![0, samples / 2, samples.saturating_sub(512)];
    starts.dedup();
    starts.into_iter().try_for_each(|start| recording.read(start..start + 512).map(drop))
}

fn read(input: &std::path::Path) -> ambfunc::Result<()> {
    match Recording::open(input, &ReadOptions::default()) {
        Ok(recording) if recording.samples() > Some(1 << 14) => read_parts(&recording),
        _ => io::read_and_warn(input, &ReadOptions::default(), drop).map(drop),
    }
}

/// Reads the file and each variable in it, and returns how many readings were refused.
fn read_everything(scratch: &Scratch, name: &str) -> usize {
    let mut names = vec![name.to_owned(), format!("{name}:1")];
    let description = outline(scratch.path(name), &ReadOptions::default());
    if let Ok(Contents::Variables { variables }) =
        description.map(|description| description.contents)
    {
        names.extend(
            variables.into_iter().filter_map(|variable| Some(format!("{name}:{}", variable.name?))),
        );
    }
    let errors = names.iter().filter_map(|input| read(&scratch.path(input)).err());
    errors.inspect(|error| assert!(error.to_string().contains(name), "{error}")).count()
}

fn survives(name: &str, original: &[u8]) {
    let rounds = std::env::var("AMBFUNC_MUTATIONS").map_or(150, |rounds| rounds.parse().unwrap());
    let scratch = Scratch::new();
    scratch.file("pair.sigmf-data", sample_bytes("pair.sigmf-data"));
    scratch.file(name, original);
    let refused_when_whole = read_everything(&scratch, name);
    let mut noticed = 0;
    for seed in 0..rounds {
        scratch.file(name, mutated(original, seed));
        let refused = std::panic::catch_unwind(|| read_everything(&scratch, name));
        noticed += usize::from(
            refused.unwrap_or_else(|_| panic!("{name}, seed {seed}")) != refused_when_whole,
        );
    }
    assert!(noticed > 0, "no change to {name} reached its reader");
}

fn fixtures_survive(names: &[&str]) {
    names.iter().for_each(|name| survives(name, &sample_bytes(name)));
}

#[test]
fn numpy() {
    fixtures_survive(&["numpy_v1.npy", "numpy_v2.npy", "numpy_stored.npz"]);
}

#[test]
fn mat_4_to_7() {
    fixtures_survive(&["scipy_v4.mat", "octave_v6.mat", "octave_v7.mat"]);
}

#[test]
#[cfg(feature = "hdf5")]
fn mat_7_3() {
    fixtures_survive(&["h5py_v73.mat"]);
}

#[test]
fn text_and_instruments() {
    fixtures_survive(&["octave_nested_text.mat"]);
    survives("table.csv", b"t;a\n0,5;1-2i\n1;\"3\"\n2;4\n");
    survives("a.wv", &recorders::wv());
    survives("a.raw", &recorders::linrad(1));
    survives("a.iq.tar", &crate::instrument_files::iq_tar("", ""));
}

#[test]
fn wav_and_iqf() {
    fixtures_survive(&["scipy_f32.wav", "python_i24.wav"]);
    let sizes = [&b"ds64\x18\0\0\0"[..], &[0, 24, 3].map(u64::to_le_bytes).concat()].concat();
    survives(
        "long.rf64",
        &[b"RF64\xff\xff\xff\xffWAVE", &sizes[..], &sample_bytes("scipy_i16.wav")[12..]].concat(),
    );
    survives("frame.iqf", &kraken_frame());
}

#[test]
fn sigmf() {
    fixtures_survive(&["pair.sigmf-meta", "collection.sigmf"]);
    let with_headers = r#"{"global":{"core:datatype":"cu8","core:trailing_bytes":2,
        "core:offset":1},"captures":[{"core:sample_start":1,"core:header_bytes":4},
        {"core:sample_start":3,"core:header_bytes":2}]}"#;
    survives("pair.sigmf-meta", with_headers.as_bytes());
}

/// Good files of one format, each after its name.
type Samples = Vec<(&'static str, Vec<u8>)>;

/// Sends the bytes through a named pipe, and reads what comes of them.
#[cfg(unix)]
fn read_through_a_pipe(scratch: &Scratch, bytes: Vec<u8>) {
    let pipe = scratch.pipe("pipe");
    let path = pipe.clone();
    let writer = std::thread::spawn(move || std::fs::write(path, bytes));
    let opened = Recording::open(&pipe, &ReadOptions::default());
    let error = opened.and_then(|recording| recording.read(0..1 << 14)).err();
    // The thread that reads a pipe turns its panic into this error.
    assert!(!error.is_some_and(|error| error.to_string().contains("panicked")));
    // The reader may have left before the end.
    drop(writer.join().unwrap());
    // Its thread may not have closed this one yet.
    std::fs::remove_file(pipe).unwrap();
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// Fails on a panic, on a case that takes a minute, or on one that holds over `most_bytes`.
fn fuzz(format: &'static str, samples: Samples, most_bytes: isize) {
    let budget = Duration::from_secs(setting("AMBFUNC_FUZZ_SECONDS").unwrap_or(5));
    let clock = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let first_seed = setting("AMBFUNC_FUZZ_SEED").unwrap_or(clock);
    let scratch = Scratch::new();
    scratch.file("pair.sigmf-data", sample_bytes("pair.sigmf-data"));
    println!("{format}: from seed {first_seed}, in {}", scratch.path("").display());

    let (announce, announced) = mpsc::channel();
    let search = std::thread::spawn(move || {
        counting(1, move |tally| {
            let started = Instant::now();
            for seed in (first_seed..).take_while(|_| started.elapsed() < budget) {
                announce.send(seed).unwrap();
                tally.forget_held();
                let (name, original) = &samples[seed as usize % samples.len()];
                let bytes = mutated(original, seed);
                scratch.file(name, &bytes);
                read_everything(&scratch, name);
                #[cfg(unix)]
                if seed / 2 % 8 == 0 {
                    read_through_a_pipe(&scratch, bytes);
                }
                let peak = tally.peak.load(Relaxed);
                assert!(peak <= most_bytes, "{peak} bytes were held");
            }
        });
    });
    let mut seed = first_seed;
    loop {
        match announced.recv_timeout(Duration::from_secs(60)) {
            Ok(next) => seed = next,
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("{format}: seed {seed} hangs"),
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
        }
    }
    assert!(search.join().is_ok(), "{format}: seed {seed} fails");
    println!("{format}: {} cases from seed {first_seed}", seed - first_seed + 1);
}

/// A quick test and a long search for each format.
macro_rules! formats {
    ($($(#[$only:meta])* $format:ident within $mebibytes:literal: $samples:expr;)*) => {$(
        $(#[$only])*
        mod $format {
            use super::*;

            #[test]
            fn is_read_or_refused() {
                let samples: Samples = $samples;
                samples.iter().for_each(|(name, bytes)| survives(name, bytes));
            }

            #[test]
            #[ignore = "searches for AMBFUNC_FUZZ_SECONDS"]
            fn fuzz() {
                super::fuzz(stringify!($format), $samples, $mebibytes << 20);
            }
        }
    )*};
}

formats! {
    wav_in_chunks within 32: vec![
        ("20211008T150350Z_702000_iq.wav", recorders::kiwi(&[486_248.0, 486_248.1, 486_248.3], 4)),
        ("sound.sdr", recorders::wav_with_auxi()),
    ];
    sdriq within 32: vec![("angel.sdriq", recorders::sdriq(24))];
    blue within 32: vec![("blue.tmp", recorders::blue(false)), ("blue.prm", recorders::blue(true))];
    meta_sink within 32: vec![("sink.dat", [
        MetaSink::default().segment(0..3),
        MetaSink { fraction: 0.25 + 5e-6, ..MetaSink::default() }.segment(3..8),
    ].concat())];
    kraken_frames within 32: vec![("frames.iqf", [
        Kraken { index: 7, ..Kraken::default() }.frame(0..3),
        Kraken { index: 8, frame_type: 3, ..Kraken::default() }.frame(0..3),
        vec![0; 100],
        Kraken { index: 10, ..Kraken::default() }.frame(3..6),
    ].concat())];
    sigmf_of_data_sets within 32: vec![
        ("pair.sigmf-meta", recorders::SIGMF_WITH_GAPS.into()),
        ("pair.sigmf-meta", br#"{"_metadata":{"global":{"core:datatype":"cu8",
            "core:sample_rate":"1000000"},"captures":{"core:sample_start":"0"}}}"#.into()),
    ];
    // An array of 256 MiB of zeros takes no room in HDF5, and a chunk is held beside its block.
    #[cfg(feature = "hdf5")]
    hdf5 within 1024: vec![
        ("run.h5", sample_bytes("h5py_datasets.h5")),
        ("long.h5", sample_bytes("h5py_long.h5")),
    ];
}
