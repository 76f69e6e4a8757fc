//! What is timed.

use ambfunc::{CorrelationKind, Device, FftChoice, Precision};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Workload {
    pub name: String,
    #[serde(flatten)]
    pub job: Job,
    pub precision: Precision,
    /// In one call.
    pub frames: usize,
    pub feed: Feed,
    pub fft: FftChoice,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Job {
    Caf { nblock: usize, block_len: usize, first_lag: i64, ncell: usize },
    Doppler { nblock: usize, ncell: usize, row_major: bool },
    Fft { len: usize, dim: usize },
    Ambgfun { samples: usize },
    Cancel { samples: usize, taps: usize },
    Cfar { rows: usize, columns: usize },
    Chain { fit: Fit },
    Form(Form),
}

/// Over which samples the chain fits its clutter taps.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    Batches(usize),
    SlidingSeconds(f64),
}

/// The forms of users' scripts, whose sizes `forms.rs` has.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "form", rename_all = "snake_case")]
pub enum Form {
    Blocks { correlation: CorrelationKind, is_across_and_weighted: bool },
    Pulses,
    Fmcw,
    Exact,
}

/// Where the inputs and the outputs are.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    Device,
    Pinned,
    PinnedInt16,
    Pageable,
}

const CAF: Job = Job::Caf { nblock: 1014, block_len: 2048, first_lag: 0, ncell: 256 };
const DOPPLER: Job = Job::Doppler { nblock: 1014, ncell: 256, row_major: false };
const ROW_MAJOR_DOPPLER: Job = Job::Doppler { nblock: 1014, ncell: 256, row_major: true };
const CFAR: Job = Job::Cfar { rows: 1024, columns: 256 };
const CHAIN: Job = Job::Chain { fit: Fit::Batches(1) };
const BATCHED_CHAIN: Job = Job::Chain { fit: Fit::Batches(10) };
const SLIDING_CHAIN: Job = Job::Chain { fit: Fit::SlidingSeconds(0.1) };
const AMBGFUN: Job = Job::Ambgfun { samples: 4096 };

fn workload(name: &str, job: Job, frames: usize) -> Workload {
    Workload {
        name: name.into(),
        job,
        precision: Precision::Single,
        frames,
        feed: Feed::Device,
        fft: FftChoice::Auto,
    }
}

/// The standard size, in complex single.
pub fn headline(device: &Device) -> Vec<Workload> {
    if !device.is_gpu() {
        return vec![
            workload("CAF", CAF, 1),
            workload("The chain", CHAIN, 1),
            workload("The chain, 10 batches", BATCHED_CHAIN, 1),
            workload("The chain, sliding", SLIDING_CHAIN, 1),
            workload("Doppler, column-major", DOPPLER, 1),
            workload("Doppler, row-major", ROW_MAJOR_DOPPLER, 1),
            workload("fft of 2048×2048, dim 1", Job::Fft { len: 2048, dim: 1 }, 1),
            workload("fft of 2048×2048, dim 2", Job::Fft { len: 2048, dim: 2 }, 1),
            workload("ambgfun of 4096 samples", AMBGFUN, 1),
            workload(
                "Cancel 128 taps in 2^21 samples",
                Job::Cancel { samples: 1 << 21, taps: 128 },
                1,
            ),
            workload("CFAR of 1024×256, cell-averaging", CFAR, 1),
        ];
    }
    let by_cufft =
        |name, job, frames| Workload { fft: FftChoice::Cufft, ..workload(name, job, frames) };
    let fed = |name, feed, frames| Workload { feed, ..workload(name, CAF, frames) };
    vec![
        workload("CAF, 16 frames", CAF, 16),
        workload("CAF, one frame a call", CAF, 1),
        workload("The chain, 16 frames", CHAIN, 16),
        workload("The chain, 16 frames, 10 batches", BATCHED_CHAIN, 16),
        workload("The chain, 16 frames, sliding", SLIDING_CHAIN, 16),
        workload("The chain, one frame a call", CHAIN, 1),
        workload("Doppler, 256 frames, column-major", DOPPLER, 256),
        workload("Doppler, 256 frames, row-major", ROW_MAJOR_DOPPLER, 256),
        workload("Doppler, one frame a call", DOPPLER, 1),
        by_cufft("CAF, 16 frames, batched cuFFT", CAF, 16),
        by_cufft("Doppler, 256 frames, column-major, batched cuFFT", DOPPLER, 256),
        by_cufft("Doppler, 256 frames, row-major, batched cuFFT", ROW_MAJOR_DOPPLER, 256),
        fed("CAF from pinned host memory, 16 frames", Feed::Pinned, 16),
        fed("CAF from pinned host memory, 16 frames, int16", Feed::PinnedInt16, 16),
        fed("CAF from pageable host memory, 16 frames", Feed::Pageable, 16),
        workload("ambgfun of 4096 samples", AMBGFUN, 1),
        workload("Cancel 64 taps in 2^21 samples", Job::Cancel { samples: 1 << 21, taps: 64 }, 1),
        workload("CFAR of 1024×256, cell-averaging", CFAR, 1),
    ]
}

pub fn forms(device: &Device) -> Vec<Workload> {
    let frames = if device.is_gpu() { 16 } else { 1 };
    let blocks = |correlation, is_across_and_weighted| {
        Job::Form(Form::Blocks { correlation, is_across_and_weighted })
    };
    vec![
        workload("caf, all rows", blocks(CorrelationKind::Linear, false), frames),
        workload("caf, block correlation", blocks(CorrelationKind::Block, false), frames),
        workload("caf, circular correlation", blocks(CorrelationKind::Circular, false), frames),
        workload("caf, block, across, own window", blocks(CorrelationKind::Block, true), frames),
        workload("range-doppler, a replica of 256", Job::Form(Form::Pulses), frames),
        workload("range-doppler, FMCW", Job::Form(Form::Fmcw), frames),
        workload("exact, 1024 shifts", Job::Form(Form::Exact), 1),
    ]
}

/// Other people's sizes: `Nblock`, `L`, the first lag and `Ncell`. Each value of each occurs in
/// both precisions.
pub fn grid(device: &Device) -> Vec<Workload> {
    const SINGLE: [(usize, usize, i64, usize); 12] = [
        (301, 4983, -10, 411), // blah2
        (8192, 128, 0, 128),   // KrakenSDR
        (100, 128, 0, 32),
        (100, 16384, 0, 256),
        (100, 2048, 0, 1024),
        (301, 1000, 0, 128),
        (1014, 128, 0, 1024),
        (1014, 16384, 0, 32),
        (4000, 1000, 0, 411),
        (4000, 4983, 0, 1024),
        (16384, 128, 0, 1024),
        (16384, 2048, 0, 256),
    ];
    const DOUBLE: [(usize, usize, i64, usize); 10] = [
        (301, 4983, -10, 411),
        (8192, 128, 0, 128),
        (100, 1000, 0, 128),
        (100, 16384, 0, 1024),
        (301, 128, 0, 256),
        (1014, 2048, 0, 256),
        (1014, 4983, 0, 32),
        (4000, 2048, 0, 1024),
        (16384, 128, 0, 411),
        (16384, 1000, 0, 32),
    ];
    let points = SINGLE
        .map(|point| (point, Precision::Single))
        .into_iter()
        .chain(DOUBLE.map(|point| (point, Precision::Double)));
    let to_workloads = |((nblock, block_len, first_lag, ncell), precision): (
        (usize, usize, i64, usize),
        Precision,
    )| {
        // A GPU is timed with one frame a call, and again with up to 16 where one does not fill
        // it.
        let many = if device.is_gpu() {
            ((16 << 20) / (nblock * (block_len + ncell))).clamp(1, 16)
        } else {
            1
        };
        [1].into_iter().chain((many >= 4).then_some(many)).map(move |frames| {
            let batch = if frames > 1 { format!(", {frames} frames") } else { String::new() };
            let name = format!("{nblock} × {block_len}, {ncell} lags, {precision}{batch}");
            Workload {
                precision,
                ..workload(&name, Job::Caf { nblock, block_len, first_lag, ncell }, frames)
            }
        })
    };
    points.flat_map(to_workloads).collect()
}
