//! Recordings with a header, under any name and with any options, as files and through pipes.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use ambfunc::Result;
use ambfunc::io::{self, ReadOptions, Recording};
use ambfunc::ndarray::Axis;
use ambfunc::num_complex::Complex64;

use crate::allocator::counting;
use crate::files::{
    Scratch, assert_refused, assert_warns, matrix, sample_bytes, two_channels, with_format,
};
use crate::recorders::{self, Kraken, MetaSink, chunk, shorts, value};

fn values(samples: Range<usize>) -> Vec<Complex64> {
    samples.map(value).collect()
}

fn zeros(len: usize) -> Vec<Complex64> {
    vec![Complex64::ZERO; len]
}

fn open(name: &str, bytes: &[u8], options: &ReadOptions) -> Result<Recording> {
    Recording::open(Scratch::new().file(name, bytes), options)
}

/// The bytes as a file, and through a pipe.
fn both_ways(bytes: &[u8], options: &ReadOptions) -> Vec<Result<Recording>> {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut recordings = vec![open("any.cu8", bytes, options)];
    #[cfg(unix)]
    {
        let scratch = Scratch::new();
        let pipe = scratch.pipe("any.cu8");
        let (path, bytes) = (pipe.clone(), bytes.to_vec());
        std::thread::spawn(move || std::fs::write(path, bytes));
        recordings.push(Recording::open_all(&[pipe], options).map(|mut all| all.remove(0)));
    }
    recordings
}

fn first_channel(recording: &Recording, range: Range<u64>) -> Vec<Complex64> {
    let all = recording.read(range).unwrap().to_complex();
    all.t().iter().take(all.len_of(Axis(0))).copied().collect()
}

/// Asserts the first channel and the warnings, both ways.
#[track_caller]
fn assert_holds(bytes: &[u8], want: &[Complex64], phrases: &[&str]) -> Vec<Recording> {
    let recordings = both_ways(bytes, &ReadOptions::default());
    let recordings: Vec<_> = recordings.into_iter().map(Result::unwrap).collect();
    for recording in &recordings {
        assert_eq!(first_channel(recording, 0..u64::MAX), want, "{:?}", recording.samples());
        let late = recording.late_warning();
        let late = late.iter().flat_map(|all| all.split("; ")).map(String::from);
        let warnings: Vec<_> = recording.warnings().iter().cloned().chain(late).collect();
        assert_warns(&warnings, phrases);
    }
    recordings
}

#[track_caller]
fn assert_refused_both_ways(bytes: &[u8], words: &[&str]) {
    for recording in both_ways(bytes, &with_format("cf32")) {
        assert_refused(recording.and_then(|recording| recording.read(0..u64::MAX)), words);
    }
}

#[test]
fn a_header_gives_the_samples_the_rate_the_carrier_and_the_time() {
    let start = SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_250);
    let older_sink = MetaSink { mark: 7, ..MetaSink::default() };
    for (bytes, rate) in [
        (recorders::wav_with_auxi(), 12e3),
        (recorders::sdriq(16), 2e6),
        (recorders::sdriq(24), 2e6),
        (recorders::blue(true), 2e6),
        (MetaSink::default().segment(0..8), 2e6),
        (older_sink.segment(0..8), 2e6),
        // Its stamp is of the frame's end.
        (Kraken { rate: 80, milliseconds: 350, ..Kraken::default() }.frame(0..8), 80.0),
        (recorders::linrad(1), 2e6),
    ] {
        for recording in assert_holds(&bytes, &values(0..8), &[]) {
            let told = (recording.sample_rate(), recording.carrier(), recording.start_time());
            assert_eq!(told, (Some(rate), Some(98.5e6), Some(start)));
            assert_eq!(recording.channel(0).unwrap().start_time(), Some(start));
        }
        for recording in both_ways(&bytes, &with_format("cu8")) {
            let recording = recording.unwrap();
            assert_eq!(first_channel(&recording, 0..99), values(0..8));
            assert_warns(recording.warnings(), &["as its"]);
        }
        for name in ["a", "a.wav", "a.npy", "a.mat", "a.sigmf-data", "a.sdriq", "a.rspduo"] {
            let recording = open(name, &bytes, &ReadOptions::default()).unwrap();
            assert_eq!(first_channel(&recording, 0..99), values(0..8), "{name}");
        }
    }
}

#[test]
fn arrays_and_archives_are_known_under_any_name_too() {
    let scratch = Scratch::new();
    for (fixture, picked, want) in [
        ("numpy_v1.npy", "", matrix(true)),
        ("numpy_types.npz", ":c8_be", matrix(true)),
        ("scipy_v6.mat", ":signal", matrix(true)),
        ("collection.sigmf", "", two_channels()),
    ] {
        scratch.file("a.cf32", sample_bytes(fixture));
        // A stated format overrides SigMF's, which recorders often get wrong.
        let is_sigmf = fixture.ends_with(".sigmf");
        let options = if is_sigmf { ReadOptions::default() } else { with_format("cu8") };
        let array = io::read_with(scratch.path(&format!("a.cf32{picked}")), &options);
        assert_eq!(array.unwrap().to_complex(), want, "{fixture}");
        for piped in both_ways(&sample_bytes(fixture), &with_format("cu8")).into_iter().skip(1) {
            assert_refused(piped, &["cannot come through a pipe"]);
        }
    }
}

#[test]
fn formats_that_are_not_read_are_refused_by_name() {
    for (start, words) in [
        (&b"\x1f\x8b\x08\0\0\0\0\0\0\x03"[..], ["gzip", "unpack"]),
        (b"PK\x03\x04", ["zip", "unpack"]),
        (b"fLaC\0\0\0\x22", ["FLAC", "to a WAV"]),
        (b"RIFX\0\0\0\0WAVE", ["RIFX", "to a WAV"]),
        (br#"{"global": {"core:datatype""#, ["SigMF", ".sigmf-meta"]),
    ] {
        assert_refused_both_ways(&[start, &[0; 300]].concat(), &words);
    }
}

#[test]
fn samples_that_only_start_like_a_header_are_samples() {
    for start in [&[9, 7, 2, 0][..], b"RIFF", b"BLUE", &[0x1f, 0x8b, 8, 5], &[0; 4]] {
        for recording in both_ways(&[start, &[0; 60]].concat(), &ReadOptions::default()) {
            assert_eq!(first_channel(&recording.unwrap(), 0..99).len(), 32);
        }
    }
}

#[test]
fn every_block_of_a_kiwi_file_is_read_and_a_cut_or_a_jump_is_told() {
    let stamps = [7.0, 604_799.9, 0.0 + 1e-9, 0.1, 0.2];
    let bytes = recorders::kiwi(&stamps, 1200);
    assert_holds(&bytes, &values(0..6000), &[]);
    assert_holds(&bytes[..bytes.len() - 41], &values(0..5989), &["cut short after 5989"]);
    let late = recorders::kiwi(&[0.0, 5.1, 5.2, 5.5], 1200);
    let filled = [values(0..3600), zeros(2400), values(3600..4800)].concat();
    assert_holds(&late, &filled, &["2400 samples were dropped at sample 3600"]);
    let late = recorders::kiwi(&[0.0, 5.1, 5.2, 5.43], 1200);
    assert_holds(&late, &values(0..4800), &["jumps at sample 3600"]);
    assert_holds(&recorders::kiwi(&[0.0; 3], 8), &values(0..24), &[]);
}

#[test]
fn a_kiwi_files_name_gives_the_carrier_and_the_week() {
    // That Friday's 15:03:50 is 5 days and 54,230 s into the GPS week, which is 18 s ahead.
    let bytes = recorders::kiwi(&[0.0, 358_742.52, 486_248.7, 486_248.8], 1200);
    let name = "20211008T150350Z_702000_home_iq.wav";
    let recording = open(name, &bytes, &ReadOptions::default()).unwrap();
    let start = recording.start_time().unwrap().duration_since(SystemTime::UNIX_EPOCH).unwrap();
    assert!((start.as_secs_f64() - 1_633_705_430.5).abs() < 1e-6, "{start:?}");
    assert_eq!((recording.carrier(), recording.warnings()), (Some(702e3), &[][..]));
    assert_eq!(open("a.wav", &bytes, &ReadOptions::default()).unwrap().start_time(), None);
}

#[test]
fn no_data_chunk_of_a_wav_is_passed_over() {
    let [first, second] = [0..5, 5..8].map(|samples| chunk("data", &shorts(samples)));
    let two = recorders::wav(&[&first[..], &chunk("JUNK", b"ab"), &second].concat());
    assert_holds(&two, &values(0..8), &[]);
    let joined = [recorders::wav(&first), recorders::wav(&second)].concat();
    assert_holds(&joined, &values(0..5), &["left out"]);
    for stated in [0, 0x7fff_ffff, u32::MAX] {
        let endless = recorders::wav(&[b"data", &stated.to_le_bytes()[..], &shorts(0..8)].concat());
        for recording in both_ways(&endless, &ReadOptions::default()) {
            assert_eq!(first_channel(&recording.unwrap(), 0..99), values(0..8));
        }
    }
}

#[test]
fn a_real_format_makes_a_stereo_wav_two_signals() {
    let bytes = recorders::wav(&chunk("data", &shorts(0..8)));
    let want: Vec<Complex64> =
        values(0..8).iter().flat_map(|z| [z.re.into(), z.im.into()]).collect();
    for num_channels in [Some(2), None] {
        let mut options = with_format("ri16");
        options.num_channels = num_channels;
        for recording in both_ways(&bytes, &options).into_iter().map(Result::unwrap) {
            assert_eq!((recording.channels(), recording.warnings()), (2, &[][..]));
            assert!(recording.read(0..99).unwrap().to_complex().iter().eq(&want));
        }
    }
}

#[test]
fn an_sdrangel_header_that_is_wrong_is_refused_with_a_way_out() {
    let mut bytes = recorders::sdriq(16);
    bytes[28] ^= 1;
    assert_refused(open("a.sdriq", &bytes, &with_format("ci16")), &["SDRangel", "tail -c +33"]);
    let bare = open("a.cs16", &bytes[32..], &ReadOptions::default()).unwrap();
    assert_eq!(first_channel(&bare, 0..99), values(0..8));
    assert_refused_both_ways(&recorders::sdriq(12), &["SDRangel", "12 bits"]);
}

#[test]
fn blue_keywords_after_the_samples_are_no_samples() {
    let bytes = recorders::blue(false);
    assert_eq!(assert_holds(&bytes, &values(0..8), &[])[0].carrier(), Some(98.5e6));
    assert_holds(&bytes[..512 + 20], &values(0..2), &["cut short"]);
    assert_holds(&[&bytes[..], &[1; 8]].concat(), &values(0..8), &["more follows"]);
}

#[test]
fn other_blue_files_are_refused_with_the_place_of_their_samples() {
    for (offset, field, words) in [
        (48, &2000_i32.to_le_bytes()[..], ["type 2000", "64 bytes from byte 512"]),
        (52, b"SP", ["format SP", "`format`"]),
        (12, &[1], ["detached", ".det"]),
    ] {
        let mut bytes = recorders::blue(false);
        bytes[offset..][..field.len()].copy_from_slice(field);
        assert_refused_both_ways(&bytes, &["MIDAS BLUE", words[0], words[1]]);
    }
}

#[test]
fn a_meta_sinks_clock_tells_of_dropped_samples() {
    let after = |samples: f64| MetaSink { fraction: 0.25 + samples / 2e6, ..MetaSink::default() };
    let file = |times: [f64; 2]| {
        let [second, third] = times.map(after);
        [after(0.0).segment(0..3), second.segment(3..8), third.segment(8..9)].concat()
    };
    assert_holds(&file([3.0, 8.0]), &values(0..9), &[]);
    assert_holds(&file([0.0, 0.0]), &values(0..9), &[]);
    // A tag ended the first segment, so the clock is behind until the radio sets it.
    assert_holds(&file([0.0, 5.0]), &values(0..9), &[]);
    assert_holds(&file([0.0, 8.0]), &values(0..9), &[]);
    let filled = [values(0..8), zeros(60), values(8..9)].concat();
    assert_holds(&file([3.0, 68.0]), &filled, &["60 samples were dropped at sample 8"]);
    assert_holds(&file([3.0, 1.0]), &values(0..9), &["jumps at sample 8"]);
}

#[test]
fn a_meta_sinks_last_segment_may_be_empty_or_unfinished() {
    let sink = MetaSink::default();
    assert_holds(&[sink.segment(0..3), sink.segment(3..3)].concat(), &values(0..3), &[]);
    let crashed = MetaSink { is_finished: false, ..sink }.segment(3..8);
    assert_holds(&[sink.segment(0..3), crashed].concat(), &values(0..8), &["did not finish"]);
}

#[test]
fn other_meta_sink_files_are_refused_by_name() {
    let sink = MetaSink::default();
    let header = &sink.segment(0..3)[..171];
    assert_refused_both_ways(&header.repeat(2), &["File Meta Sink", "without .hdr"]);
    let slower = MetaSink { rate: 1e6, ..sink }.segment(3..8);
    assert_refused_both_ways(&[sink.segment(0..3), slower].concat(), &["rate at byte 195"]);

    let vectors = MetaSink { item_size: 16, ..sink }.segment(0..8);
    assert_refused_both_ways(&vectors, &["vectors of 2", "`num_channels = 2`"]);
    for (channels, rate) in [(1, 4e6), (2, 2e6)] {
        let mut options = ReadOptions::default();
        options.num_channels = Some(channels);
        let recording = open("a", &vectors, &options).unwrap();
        assert_eq!((recording.channels(), recording.sample_rate()), (channels, Some(rate)));
        assert!(recording.read(0..99).unwrap().to_complex().iter().eq(&values(0..8)));
    }
}

#[test]
fn kraken_frames_follow_each_other_across_their_recorders_padding() {
    let frame = |samples| Kraken::default().frame(samples);
    let bytes =
        [frame(0..3), frame(3..6), vec![0; 1 << 18], frame(6..9), vec![0; 1 << 18]].concat();
    assert_holds(&bytes, &values(0..9), &[]);
    for recording in both_ways(&bytes, &ReadOptions::default()) {
        let samples = recording.unwrap().read(2..8).unwrap().to_complex();
        assert!(samples.index_axis(Axis(1), 1).iter().eq(&values(1002..1008)));
    }
}

#[test]
fn a_kraken_capture_may_start_within_a_frame() {
    let frame = |samples| Kraken::default().frame(samples);
    let bytes = [&frame(50..53)[1000..], &frame(0..3), &frame(3..6)].concat();
    let scratch = Scratch::new();
    let recording = Recording::open(scratch.file("a.iqf", bytes), &ReadOptions::default()).unwrap();
    assert_eq!(first_channel(&recording, 0..99), values(0..6));
    assert!(recording.warnings()[0].contains("no part of its format"));
}

#[test]
fn what_is_odd_among_kraken_frames_is_told() {
    let counted = |index| Kraken { index, ..Kraken::default() };
    let first = counted(u32::MAX).frame(0..3);
    let then = |rest: &[Vec<u8>]| [first.clone(), rest.concat()].concat();
    let next = counted(0).frame(3..6);
    let calibration = Kraken { frame_type: 3, ..counted(0) }.frame(50..53);
    let filled = [values(0..3), zeros(3), values(3..6)].concat();

    assert_holds(&then(&[counted(1).frame(3..6)]), &filled, &["3 samples were dropped"]);
    let interrupted = then(&[calibration.clone(), counted(1).frame(3..6)]);
    assert_holds(&interrupted, &filled, &["1 calibration", "3 samples were dropped"]);
    assert_holds(&[calibration, first.clone()].concat(), &values(0..3), &["1 calibration"]);
    for (rest, phrase) in [
        (Kraken { is_in_step: false, ..counted(0) }.frame(3..6), "not in step for 3 samples"),
        (Kraken { carrier: 5, ..counted(0) }.frame(3..6), "frequency changes at sample 3"),
        (counted(u32::MAX - 9).frame(3..6), "jumps at sample 3"),
        ([b"Z stray", &next[..]].concat(), "7 bytes"),
        ([&next[..], &counted(1).frame(6..9)[..1030]].concat(), "middle of a frame"),
        ([&next[..], &next[..100]].concat(), "middle of a frame"),
    ] {
        assert_holds(&then(&[rest]), &values(0..6), &[phrase]);
    }
    let slower = Kraken { rate: 5, ..counted(0) }.frame(3..6);
    assert_refused_both_ways(&then(&[slower]), &["KrakenSDR", "at byte 1072"]);
}

#[test]
fn blah2_is_read_or_refused_by_its_radios_name() {
    let scratch = Scratch::new();
    let bytes = sample_bytes("pair.sigmf-data");
    assert_eq!(io::read(scratch.file("a.rspduo", &bytes)).unwrap().to_complex(), two_channels());
    for name in ["a.usrp.iq", "a.usrp"] {
        assert_refused(open(name, &bytes, &with_format("cf32")), &["blah2", "split it"]);
    }
}

#[test]
fn any_number_of_chunks_is_read_in_any_order_and_in_flat_memory() {
    const BLOCKS: usize = 70_000;
    let scratch = Scratch::new();
    let file = scratch.file("long.wav", recorders::kiwi(&vec![0.0; BLOCKS], 3));
    counting(1, |tally| {
        let recording = Recording::open(&file, &ReadOptions::default()).unwrap();
        assert_eq!(recording.samples(), Some(3 * BLOCKS as u64));
        // Less than two numbers for each block.
        assert!(tally.peak.load(Relaxed) < 16 * BLOCKS as isize, "{:?}", tally.peak);
        std::thread::scope(|scope| {
            for seed in 0..4 {
                let recording = &recording;
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed);
                    for start in (0..50).map(|_| random.usize(..3 * BLOCKS - 400)) {
                        for first in [start, start + 200] {
                            let got = first_channel(recording, first as u64..first as u64 + 200);
                            assert_eq!(got, values(first..first + 200));
                        }
                    }
                });
            }
        });
    });
}

#[test]
fn only_stamps_of_a_sample_clock_give_the_time_between_two_starts() {
    let channel = |name, bytes: Vec<u8>| {
        open(name, &bytes, &ReadOptions::default()).unwrap().channel(0).unwrap()
    };
    let kiwi =
        |name, start: f64| channel(name, recorders::kiwi(&[9.0, start + 0.1, start + 0.2], 1200));
    let early = kiwi("20211008T150350Z_702000_a_iq.wav", 486_248.5);
    for (name, want) in [
        ("20211008T150350Z_702000_b_iq.wav", 0.409_087),
        ("renamed.wav", 0.409_087),
        ("20211015T150350Z_702000_b_iq.wav", 604_800.409_087),
    ] {
        let seconds = kiwi(name, 486_248.909_087).starts_after(&early).unwrap();
        assert!((seconds - want).abs() < 1e-8, "{name}: {seconds}");
    }
    assert_eq!(channel("a.sdriq", recorders::sdriq(16)).starts_after(&early), None);
}

#[test]
fn a_gap_between_kraken_frames_is_sized_by_the_adcs_blocks() {
    // A data frame has 4 blocks of 2 samples, and a calibration frame has one.
    let frame = |frame_type, index, block: u32, samples| {
        let milliseconds = 20 * u64::from(block);
        Kraken { frame_type, index, block, milliseconds, rate: 100, ..Kraken::default() }
            .frame(samples)
    };
    let rest = [frame(3, 2, 9, 50..52), frame(1, 3, 10, 0..0), frame(0, 5, 15, 16..24)].concat();
    let second = [frame(0, 1, 8, 8..16), rest].concat();
    let want = [values(0..16), zeros(6), values(16..24)].concat();
    let warnings = ["2 calibration", "6 samples were dropped"];
    assert_holds(&[frame(0, 0, 4, 0..8), second.clone()].concat(), &want, &warnings);
    // With only one frame before the gap, the stamps give the length of a block.
    assert_holds(&second, &want[8..], &warnings);
}

#[test]
fn a_meta_sink_behind_a_decimator_gets_its_rate_from_its_times() {
    for (count, factor) in [(2, 10.0), (5, 10.0), (5, 2.5), (5, 0.5)] {
        let segment = |index: usize| {
            let fraction = 0.25 + (index * 8) as f64 * factor / 2e6;
            MetaSink { fraction, ..MetaSink::default() }.segment(8 * index..8 * index + 8)
        };
        let bytes: Vec<_> = (0..count).flat_map(segment).collect();
        for recording in assert_holds(&bytes, &values(0..8 * count), &[]) {
            assert!((recording.sample_rate().unwrap() * factor / 2e6 - 1.0).abs() < 1e-9);
        }
    }
}

#[test]
fn a_format_pairs_the_shorts_of_a_meta_sink() {
    let mut bytes = MetaSink { item_size: 4, ..MetaSink::default() }.segment(0..4);
    let samples = bytes.len() - 32;
    bytes.splice(samples.., shorts(0..8));
    for (name, offset, code) in [(b"cplx", 4, 1), (b"type", 8, 1)] {
        let at = bytes.windows(4).position(|window| window == name).unwrap();
        bytes[at + offset] = code;
    }
    assert_refused(open("a", &bytes, &ReadOptions::default()), &["`format = ci16`"]);
    for recording in both_ways(&bytes, &with_format("ci16")).into_iter().map(Result::unwrap) {
        assert_eq!(
            (first_channel(&recording, 0..99), recording.warnings()),
            (values(0..8), &[][..])
        );
    }
}

#[test]
fn sdrangels_wav_has_its_utc_in_its_name() {
    let name = "rec.2023-11-14T20_13_20_250.wav";
    let recording = open(name, &recorders::wav_with_auxi(), &ReadOptions::default()).unwrap();
    let start = SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_250 - 7_200_000);
    assert_eq!(recording.start_time(), Some(start));
}

#[test]
fn a_second_header_is_never_samples() {
    for (first, name) in [(recorders::sdriq(16), "SDRangel"), (recorders::linrad(1), "Linrad")] {
        for cut in [0, 1] {
            let joined = [&first[..first.len() - cut], &first].concat();
            assert_refused_both_ways(&joined, &[name, &format!("byte {}", first.len() - cut)]);
        }
        let recording = open("a", &first.repeat(2), &ReadOptions::default()).unwrap();
        assert_eq!(first_channel(&recording, 0..8), values(0..8));
        assert!((8..16).all(|sample| recording.read(sample..sample + 1).is_err()));
    }
}

#[test]
fn linrads_inverted_spectrum_is_put_right_and_its_packed_samples_are_refused() {
    let conjugates: Vec<_> = values(0..8).iter().map(Complex64::conj).collect();
    assert_holds(&recorders::linrad(-1), &conjugates, &[]);
    let mut packed = recorders::linrad(1);
    packed[24] |= 1;
    assert_refused_both_ways(&packed, &["Linrad", "16 bits"]);
}

#[test]
fn a_waveforms_tags_are_no_samples() {
    for recording in assert_holds(&recorders::wv(), &values(0..8), &[]) {
        assert_eq!(recording.sample_rate(), Some(2e6));
    }
    assert_refused_both_ways(b"{TYPE: SMU-MWV,0}{CLOCK:1}", &[".wv", "several segments"]);
}

#[test]
fn a_sigmf_time_may_have_an_offset_and_every_warning_is_handed_on() {
    let scratch = Scratch::new();
    scratch.file("a.sigmf-data", shorts(0..6));
    let start = SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_250);
    for time in
        ["15T00:13:20.25+02:00", "14T16:43:20.25-0530", "14 23:13:20.25+01", "14T22:13:20.25z"]
    {
        let metadata = recorders::SIGMF_WITH_GAPS.replace("14T22:13:20.25Z", time);
        let file = scratch.file("a.sigmf-meta", metadata);
        let channel = Recording::open(&file, &ReadOptions::default()).unwrap().channel(1).unwrap();
        assert_eq!(channel.start_time(), Some(start), "{time}");
        let mut warnings = Vec::new();
        io::read_and_warn(file, &ReadOptions::default(), |text| warnings.push(text)).unwrap();
        assert_warns(&warnings, &["6 samples were dropped"]);
        assert_eq!(channel.warnings(), warnings);
    }
}
