//! The stages against files that other programs wrote: the fixtures, real MATLAB, and a real
//! antenna.

use std::path::{Path, PathBuf};

use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, Blocks, Caf, Doppler, Real, Shift, Snapshots, io, ndarray};
use rayon::prelude::*;
use serde::Deserialize;

use crate::devices::Setup;
use crate::oracle::{self, assert_matches};
use crate::support::{fixture, outside_data};

on_every_device! {
    every_caf_fixture_is_reproduced,
    #[ignore = "needs AMBFUNC_DATA"]
    outside_data_matlabs_fft_is_reproduced_within_1e_13,
    #[ignore = "needs AMBFUNC_DATA"]
    outside_data_matlabs_single_fft2_is_two_column_transforms,
    #[ignore = "needs AMBFUNC_DATA"]
    outside_data_the_gps_satellite_is_found_in_a_real_recording,
}

/// The folders of one group of fixtures.
pub fn cases(group: &str) -> Vec<PathBuf> {
    let cases: Vec<_> =
        std::fs::read_dir(fixture(group)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!cases.is_empty());
    cases
}

pub fn settings<Settings: serde::de::DeserializeOwned>(case: &Path) -> Settings {
    serde_json::from_slice(&std::fs::read(case.join("settings.json")).unwrap()).unwrap()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CafSettings {
    nblock: usize,
    block_len: usize,
    ncell: i64,
    first_lag: i64,
    shift: Shift,
    nfft: Option<usize>,
    window: Option<ambfunc::Window>,
}

fn check_caf_fixture<T: Real>(setup: &Setup, case: &Path) {
    let CafSettings { nblock, block_len, ncell, first_lag, shift, nfft, window } = settings(case);
    let [reference, surveillance, snapshots, map] =
        ["reference.npy", "surveillance.npy", "snapshots.npy", "map.npy"]
            .map(|file| io::read(case.join(file)).unwrap());
    let blocks = Blocks { count: nblock, len: block_len };
    let lags = first_lag..first_lag + ncell;
    let mut caf = Caf::new(blocks, lags.clone()).shift(shift).fft(setup.fft);
    caf = nfft.into_iter().fold(caf, Caf::nfft);
    caf = window.into_iter().fold(caf, Caf::window);

    let got = Snapshots::new(blocks, lags)
        .plan::<T>(&setup.device)
        .unwrap()
        .run(&reference, &surveillance)
        .unwrap();
    assert_matches(&got, &snapshots, case);
    assert_matches(
        &caf.plan::<T>(&setup.device).unwrap().run(&reference, &surveillance).unwrap(),
        &map,
        case,
    );
}

fn every_caf_fixture_is_reproduced(setup: &Setup) {
    cases("caf").par_iter().for_each(|case| {
        check_caf_fixture::<f32>(setup, case);
        check_caf_fixture::<f64>(setup, case);
    });
}

fn read_outside(file: &str) -> AnyArray {
    io::read(outside_data(file)).unwrap()
}

fn outside_data_matlabs_fft_is_reproduced_within_1e_13(setup: &Setup) {
    let want = read_outside("matlab/fft/dspjl/spectrum_rows_1_257.npy");
    let mut plan = Doppler::for_nblock(401, 29)
        .shift(Shift::None)
        .fft(setup.fft)
        .plan::<f64>(&setup.device)
        .unwrap();
    let got: ndarray::Array2<Complex64> =
        plan.run(&read_outside("matlab/fft/dspjl/frames.npy")).unwrap();
    let comparison =
        ambfunc::golden::compare_within(&got.slice(ndarray::s![..257, ..]), &want, 1e-13);
    assert!(comparison.matches(), "{comparison}");
}

fn outside_data_matlabs_single_fft2_is_two_column_transforms(setup: &Setup) {
    let mut plan = Doppler::for_nblock(65, 64)
        .nfft(64)
        .shift(Shift::None)
        .fft(setup.fft)
        .plan::<f32>(&setup.device)
        .unwrap();
    let columns = plan.run(&read_outside("matlab/fft/tike/x.npy")).unwrap();
    assert_matches(
        &plan.run(columns.t()).unwrap().t(),
        &read_outside("matlab/fft/tike/y.npy"),
        "fft2",
    );
}

fn outside_data_the_gps_satellite_is_found_in_a_real_recording(setup: &Setup) {
    let mut plan = Caf::new(Blocks { count: 250, len: 160 }, 0..4000)
        .fft(setup.fft)
        .plan::<f32>(&setup.device)
        .unwrap();
    let map = plan
        .run(
            &read_outside("recordings/gps/code_prn31.npy"),
            &read_outside("recordings/gps/antenna.npy"),
        )
        .unwrap();
    assert_eq!(oracle::peak(&map), (179, 1812));
    assert_eq!(plan.axes().doppler_hz(179, 4e6).round(), 4980.0);
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_matlabs_fftshift_of_an_even_length_is_reproduced() {
    let read = |name: &str| {
        let name = outside_data(&format!("matlab/fftshift/osprey/spectrum.npz:{name}"));
        io::read_as::<Complex64, ndarray::Ix1>(name).unwrap()
    };
    let (signal, want) = (read("fids"), read("specs"));
    assert_eq!(want.len(), 4096);
    let spectrum = ambfunc::matlab::fft(&signal, None, None).unwrap();
    let got = ambfunc::matlab::fftshift(&spectrum, None).unwrap();
    let energy = |x: &ndarray::Array1<Complex64>| x.iter().map(Complex64::norm_sqr).sum::<f64>();
    assert!((energy(&(got - &want)) / energy(&want)).sqrt() < 1e-13);
}
