//! The captures of Texas Instruments' DCA1000, and the .cfg that describes them.

use ambfunc::io::{self, MmwaveConfig, Recording};
use ambfunc::num_complex::Complex64;

use crate::files::{Scratch, assert_refused, assert_warns, with_format};
use crate::recorders::value;

/// SWRA581's layout: an I for each lane, and then a Q for each.
fn capture(lanes: usize, samples: usize) -> Vec<u8> {
    let values: Vec<_> = (0..samples).map(value).collect();
    let group = |group: &[Complex64]| {
        let parts = group.iter().map(|z| z.re).chain(group.iter().map(|z| z.im));
        parts.flat_map(|part| ((part * 32768.0) as i16).to_le_bytes()).collect::<Vec<_>>()
    };
    values.chunks(lanes).flat_map(group).collect()
}

#[test]
fn any_range_of_a_capture_comes_in_the_order_of_the_stream() {
    let scratch = Scratch::new();
    for (format, lanes) in [("dca1000", 2), ("dca1000-4", 4)] {
        let options = with_format(format);
        assert_eq!(options.format.unwrap().to_string(), format);
        let file = scratch.file("adc_data.bin", capture(lanes, 48));
        let recording = Recording::open(&file, &options).unwrap();
        assert_eq!((recording.channels(), recording.samples()), (1, Some(48)));
        for (start, len) in (0..9).flat_map(|start| [1, 2, 7, 60].map(|len| (start, len))) {
            let got = recording.read(start as u64..(start + len) as u64).unwrap().to_complex();
            assert!(got.into_iter().eq((start..48.min(start + len)).map(value)), "{start} {len}");
        }

        let mut shaped = options.clone();
        shaped.shape = Some(vec![3, 4, 4]);
        assert_eq!(io::read_with(&file, &shaped).unwrap().to_complex()[[2, 1, 3]], value(41));
        let mut receivers = options.clone();
        receivers.num_channels = Some(3);
        assert_eq!(io::read_with(&file, &receivers).unwrap().to_complex()[[5, 2]], value(17));

        let cut = scratch.file("cut.bin", &capture(lanes, 48)[..4 * 47]);
        let cut = Recording::open(cut, &options).unwrap();
        assert_eq!(cut.samples(), Some(48 - lanes as u64));
        assert_warns(cut.warnings(), &["left out"]);
    }
}

#[test]
#[cfg(unix)]
fn a_capture_comes_through_a_pipe() {
    let scratch = Scratch::new();
    for (format, lanes) in [("dca1000", 2), ("dca1000-4", 4)] {
        let pipe = scratch.pipe(format);
        let path = pipe.clone();
        std::thread::spawn(move || std::fs::write(path, capture(lanes, 400)));
        let recording = Recording::open(pipe, &with_format(format)).unwrap();
        for start in (0..400).step_by(7) {
            let got = recording.read(start as u64..start as u64 + 7).unwrap().to_complex();
            assert!(got.into_iter().eq((start..400.min(start + 7)).map(value)));
        }
    }
}

const CONFIG: &str = "% Created for SDK ver:03.06
sensorStop
flushCfg
dfeDataOutputMode 1
channelCfg 15 7 0
adcCfg 2 1
adcbufCfg -1 0 1 1 1
profileCfg 0 77 43 7 57 0 0 70 1 256 5120 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
chirpCfg 2 2 0 0 0 0 0 2
frameCfg 0 1 16 0 50 1 0
lvdsStreamCfg -1 0 1 0
sensorStart
";

fn changed(from: &str, to: &str) -> ambfunc::Result<MmwaveConfig> {
    assert!(CONFIG.contains(from));
    CONFIG.replace(from, to).parse()
}

#[test]
fn a_config_gives_the_waveform_and_the_axes() {
    let config: MmwaveConfig = CONFIG.parse().unwrap();
    assert_eq!((&config.rx[..], &config.tx[..]), (&[0, 1, 2, 3][..], &[1, 4][..]));
    assert!(config.is_complex && config.is_q_first && config.frames.is_none());
    let rates = [config.sample_rate, config.sweep_slope, config.chirp_rate, config.frame_rate];
    assert_eq!(rates, [5.12e6, 70e12, 5000.0, 20.0]);
    // The samples run from 7 µs to 57 µs of the sweep.
    assert!((config.carrier - (77e9 + 32.0 * 70e6)).abs() < 1.0);

    let layout = |config: &MmwaveConfig, format: &str| {
        let (format, axes) = config.layout(format.parse().ok()).unwrap();
        format!("{format} {}", axes.map(|(name, len)| format!("{name}={len}")).join(" "))
    };
    assert_eq!(layout(&config, ""), "dca1000 samples=256 rx=4 tx=2 chirps=16");
    let two = changed("channelCfg 15", "channelCfg 5").unwrap();
    assert_eq!(layout(&two, "dca1000"), "dca1000 samples=256 rx=2 tx=2 chirps=16");
    assert_eq!(layout(&two, "dca1000-4"), "dca1000-4 rx=4 samples=256 tx=2 chirps=16");
    let real =
        changed("adcCfg 2 1\nadcbufCfg -1 0 1 1 1", "adcCfg 2 0\nadcbufCfg 1 0 0 1").unwrap();
    assert_eq!(layout(&real, "dca1000"), "ri16_le rx=4 samples=256 tx=2 chirps=16");
    let interleaved = changed("adcbufCfg -1 0 1 1 1", "adcbufCfg -1 0 1 0 1").unwrap();
    assert_eq!(layout(&interleaved, ""), "dca1000-4 rx=4 samples=256 tx=2 chirps=16");
    assert_eq!(config.format_of("capture.cf32", None).unwrap(), None);
    assert_refused(real.layout("ci16".parse().ok()), &["real samples"]);
    let one = changed("chirpCfg 1 1 0 0 0 0 0 4", "chirpCfg 1 1 0 0 0 0 0 1").unwrap();
    assert_eq!((one.tx.len(), one.chirps, one.chirp_rate), (1, 32, 1e4));
}

#[test]
fn a_config_may_be_saved_by_any_editor_or_terminal() {
    let want: MmwaveConfig = CONFIG.parse().unwrap();
    let scratch = Scratch::new();
    let utf16 = format!("\u{feff}{CONFIG}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        CONFIG.replace('\n', "  % µs\r\n").into_bytes(),
        CONFIG.replace('\n', "\rDone\rmmwDemo:/>").replace(' ', " \t").into_bytes(),
        format!("frameCfg 0 0 1 1 1 1 0\nbpmCfg -1 1 0 1\n{CONFIG}%frameCfg 0 2 8 0 9 1 0").into(),
        CONFIG.replace("16 0 50 1 0", "16 0 256 50.000 1 0").replace("15 7", "0xf 7").into(),
        utf16,
    ] {
        assert_eq!(MmwaveConfig::read(scratch.file("radar.cfg", bytes)).unwrap(), want);
    }
}

#[test]
fn a_config_that_cannot_be_followed_is_refused_by_its_line() {
    for (from, to, words) in [
        ("256 5120 0 0 30", "256", ["line 8", "sample rate is missing"]),
        ("77 43", "77,5 43", ["line 8", "\"77,5\""]),
        ("frameCfg 0 1", "frameCfg 0 3", ["line 12", "chirp 3 has no chirpCfg"]),
        ("chirpCfg 1 1 0", "chirpCfg 1 1 1", ["line 10", "one profile"]),
        ("chirpCfg 1 1 0 0", "chirpCfg 1 1 0 5", ["line 10", "vary"]),
        ("adcCfg 2 1", "adcCfg 2 0", ["line 7", "disagree"]),
        ("Mode 1", "Mode 3", ["line 4", "plain frames"]),
        ("-1 0 1 0", "-1 1 1 0", ["line 13", "headers"]),
        ("channelCfg", "%channelCfg", ["no channelCfg", ".cfg"]),
    ] {
        assert_refused(changed(from, to), &words);
    }
}
