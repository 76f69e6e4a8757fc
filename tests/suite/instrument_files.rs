//! Rohde & Schwarz's .iq.tar and .wv.

use ambfunc::io::{self, ReadOptions, Recording};
use ambfunc::ndarray::array;
use ambfunc::num_complex::Complex64;

use crate::files::{Scratch, assert_refused};
use crate::recorders::{shorts, value};
use crate::support::outside_data;

/// Four samples of two channels of `int16`, with a change to the description.
pub fn iq_tar(from: &str, to: &str) -> Vec<u8> {
    let xml = r#"<?xml version="1.0" encoding="UTF-8"?>
        <RS_IQ_TAR_FileFormat fileFormatVersion="1"><Name>FSW</Name><Samples>4</Samples>
        <Clock unit="Hz">3.2e+007</Clock><Format>complex</Format><DataType>int16</DataType>
        <ScalingFactor unit="V">0.5</ScalingFactor><NumberOfChannels>2</NumberOfChannels>
        <DataFilename>a.complex.2ch.int16</DataFilename><UserData><RohdeSchwarz><SpectrumAnalyzer>
        <CenterFrequency unit="Hz">4e9</CenterFrequency></SpectrumAnalyzer></RohdeSchwarz>
        </UserData></RS_IQ_TAR_FileFormat>"#;
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in
        [("a.complex.2ch.int16", shorts(0..8)), ("a.xml", xml.replace(from, to).into())]
    {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn an_iq_tar_gives_volts_in_interleaved_channels() {
    let scratch = Scratch::new();
    let file = scratch.file("a.iq.tar", iq_tar("", ""));
    let recording = Recording::open(file, &ReadOptions::default()).unwrap();
    assert_eq!((recording.sample_rate(), recording.carrier()), (Some(32e6), Some(4e9)));
    let got = recording.read(0..9).unwrap().to_complex();
    assert_eq!(got.shape(), [4, 2]);
    assert!(got.iter().copied().eq((0..8).map(|sample| value(sample) * 16384.0)));
    for (from, to, cause) in [
        (">complex<", ">polar<", "polar"),
        (">4<", ">5<", "cut short"),
        ("a.complex", "b.complex", "missing"),
        ("</Name>", "", "not XML"),
    ] {
        assert_refused(io::read(scratch.file("a.iq.tar", iq_tar(from, to))), &[cause]);
    }
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_the_makers_own_files_hold_their_two_samples() {
    let want = array![Complex64::new(0.2, 0.4), Complex64::new(0.6, 0.8)].into_dyn();
    for (name, rate) in [
        ("dummy.iq.tar", 1e4),
        ("dummy_multi_channel.iq.tar:0", 1e4),
        ("dummy_multi_channel.iq.tar:1", 1e4),
        ("dummy.wv", 1e8),
    ] {
        let name = outside_data(&format!("recordings/instrument/{name}"));
        let recording = Recording::open(name, &ReadOptions::default()).unwrap();
        assert_eq!(recording.sample_rate(), Some(rate));
        let error = recording.read(0..9).unwrap().to_complex() - &want;
        // A .wv has 16 bits.
        assert!(error.iter().all(|error| error.norm() < 1.0 / 32768.0), "{error}");
    }
}
