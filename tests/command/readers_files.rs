//! The files that pages of the manual speak of as the reader's own.

use std::f64::consts::TAU;
use std::path::Path;

use ambfunc::ndarray::{Array1, Array2, ArrayRef2, Axis, ShapeBuilder, s};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::{AnyArray, io};

use crate::cubes::write_capture;
use crate::oracle::{self, noise};
use crate::shell::Shell;

/// Writes those of this `page` into the folder of `shell`.
pub fn provide(page: &Path, shell: &Shell) {
    match page.file_stem().and_then(|name| name.to_str()) {
        Some("porting") => {
            faulty_cuda_port(shell);
            fmcw_script(shell);
            two_workspaces(shell);
        }
        Some("matching") => fmcw_script(shell),
        Some("cubes" | "fmcw") => {
            write_capture(shell, ["adc_data.bin", "radar.cfg"]);
            satellite(shell);
        }
        Some("radar") => radio(shell),
        _ => {}
    }
}

fn save(shell: &Shell, name: &str, array: impl Into<AnyArray>) {
    io::write(shell.path(name), &array.into()).unwrap();
}

/// `fft(matrix, nfft, 1)`. The defining sum would take too long at the manual's sizes.
fn fft(matrix: &ArrayRef2<Complex64>, nfft: usize) -> Array2<Complex64> {
    let mut padded = Array2::zeros((nfft, matrix.ncols()).f());
    padded.slice_mut(s![..matrix.nrows(), ..]).assign(matrix);
    let transform = rustfft::FftPlanner::new().plan_fft_forward(nfft);
    transform.process(padded.as_slice_memory_order_mut().unwrap());
    padded
}

/// It packs the snapshots without their padding into a used buffer, and transforms that in 2-D.
fn faulty_cuda_port(shell: &Shell) {
    let snapshots = noise((1013, 256).f(), 1);
    save(shell, "workspace.mat:temp_fft", &fft(&snapshots, 1024));
    let mut buffer = noise((1024, 256).f(), 2);
    let packed = snapshots.as_slice_memory_order().unwrap();
    buffer.as_slice_memory_order_mut().unwrap()[..packed.len()].copy_from_slice(packed);
    let dump = oracle::fftshift(&fft(&fft(&buffer, 1024).t(), 256).t(), 0);
    let cells: Vec<Complex32> = oracle::single(&dump).t().iter().copied().collect();
    std::fs::write(shell.path("dump.bin"), bytemuck::cast_slice(&cells)).unwrap();
}

/// A script with MATLAB's Hann windows, and a port whose range window is periodic.
fn fmcw_script(shell: &Shell) {
    let beat = noise((200, 64).f(), 3);
    let hann = |len: usize, period: usize| {
        let weight = |n| Complex64::from(0.5 - 0.5 * (TAU * n as f64 / period as f64).cos());
        Array1::from_shape_fn(len, weight).insert_axis(Axis(1))
    };
    let map = |period| {
        let profiles = fft(&(&beat * &hann(200, period)), 512);
        let map = oracle::fftshift(&fft(&(&profiles.t() * &hann(64, 63)), 64), 0);
        map.t().mapv(|cell| 20.0 * cell.norm().log10())
    };
    save(shell, "all.mat:beat", &beat);
    save(shell, "all.mat:rdm", &map(199));
    save(shell, "port.npy", &map(200));
}

/// The port conjugates its map.
fn two_workspaces(shell: &Shell) {
    let snapshots = noise((1013, 256).f(), 4);
    let map = oracle::fftshift(&fft(&snapshots, 1024), 0);
    save(shell, "script.mat:snap_shot", &snapshots);
    save(shell, "script.mat:amb", &map);
    save(shell, "script.mat:nfft", &Array1::from_elem(1, 1024.0));
    save(shell, "port.npz:snap_shot", &snapshots);
    save(shell, "port.npz:amb", &map.mapv(|cell| cell.conj()));
}

/// Two codes of 1 ms. The second is received at lag 1000, 1.5 kHz above the intermediate frequency.
fn satellite(shell: &Shell) {
    const PERIOD: usize = 4092;
    let codes = noise((PERIOD, 2).f(), 5).mapv(|chip| chip.re.signum());
    let mut signal = noise(3 * PERIOD, 6);
    for (n, sample) in signal.iter_mut().enumerate() {
        let carrier = Complex64::cis(TAU * (1.25e6 + 1500.0) * n as f64 / 4.092e6);
        *sample += 0.1 * codes[[(n + PERIOD - 1000) % PERIOD, 1]] * carrier;
    }
    save(shell, "codes.npy", &codes);
    save(shell, "signal.npy", &signal);
}

/// What two receivers send in one second: a direct signal, and an echo at 100 Hz.
fn radio(shell: &Shell) {
    const RATE: usize = 2_048_000;
    let (reference, mut surveillance) = (noise(RATE, 7), noise(RATE, 8));
    for n in 50..RATE {
        let echo = 0.05 * reference[n - 50] * Complex64::cis(TAU * 100.0 * n as f64 / RATE as f64);
        surveillance[n] += 10.0 * reference[n] + echo;
    }
    for (name, signal) in [("radio0.ci16", reference), ("radio1.ci16", surveillance)] {
        let parts = signal.iter().flat_map(|sample| [sample.re, sample.im]);
        let bytes: Vec<_> = parts.flat_map(|part| ((300.0 * part) as i16).to_le_bytes()).collect();
        std::fs::write(shell.path(name), bytes).unwrap();
    }
}
