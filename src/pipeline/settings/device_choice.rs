//! Which device a job runs on.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::device::{Device, count_gpus, keeps_kernels, shared_gpu};
use crate::dsp::FftChoice;

/// Opening a GPU, with its kernels on disk. A first run takes longer, but pays for all later ones.
const WARM_START_SECONDS: f64 = 0.4;
/// The same where no kernels are kept.
const COLD_START_SECONDS: f64 = 1.5;
/// What one core brings to a GPU, from a cached file or from pageable memory.
const FED_BYTES_A_SECOND: f64 = 5e9;
/// What any number of cores do.
const LINK_BYTES_A_SECOND: f64 = 25e9;
/// What one core transforms.
const CPU_POINTS_A_SECOND: f64 = 0.7e9;
/// What one core reads or writes.
const CPU_BYTES_A_SECOND: f64 = 7.5e9;
/// Two cores are 1.7 times as fast as one, and sixteen 8 times.
const CPU_SCALING: f64 = 0.75;

/// A device by name: `auto`, `cpu`, `cuda` or `cuda:N`.
///
/// A GPU stays open once a job has used it, and every job that names it shares its compiled
/// kernels and its stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A GPU if there is one and the job is large enough to pay for starting it, else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number. It is used, or the job fails.
    Cuda(usize),
}

impl DeviceChoice {
    /// Opens the device for a whole job of this size. A small job loads no CUDA library.
    ///
    /// `usize::MAX` points or bytes are a job without end.
    pub(crate) fn open(self, transformed_points: usize, crossing_bytes: usize) -> Result<Device> {
        let threads = rayon::current_num_threads();
        let start = if keeps_kernels() { WARM_START_SECONDS } else { COLD_START_SECONDS };
        match self {
            Self::Auto if seconds_saved(transformed_points, crossing_bytes, threads) > start => {
                Ok(first_usable_gpu().unwrap_or_else(Device::cpu))
            }
            Self::Auto | Self::Cpu => Ok(Device::cpu()),
            Self::Cuda(ordinal) => shared_gpu(ordinal),
        }
    }

    /// Asking for cuFFT is asking for a GPU.
    pub(in crate::pipeline) fn for_engine(self, fft: FftChoice) -> Self {
        if self == Self::Auto && fft == FftChoice::Cufft { Self::Cuda(0) } else { self }
    }
}

fn first_usable_gpu() -> Option<Device> {
    (0..count_gpus()).find_map(|ordinal| shared_gpu(ordinal).ok())
}

/// How much sooner a GPU that has started ends the job than the CPU. Its own work hides behind
/// the link.
fn seconds_saved(transformed_points: usize, crossing_bytes: usize, threads: usize) -> f64 {
    // Counts that have saturated no longer tell the work for a byte, and any start is paid for.
    if transformed_points.max(crossing_bytes) == usize::MAX {
        return f64::INFINITY;
    }
    let [points, bytes, threads] = [transformed_points, crossing_bytes, threads].map(|n| n as f64);
    let on_one_core = points / CPU_POINTS_A_SECOND + bytes / CPU_BYTES_A_SECOND;
    let on_gpu = bytes / LINK_BYTES_A_SECOND.min(threads * FED_BYTES_A_SECOND);
    on_one_core / threads.powf(CPU_SCALING) - on_gpu
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            other => {
                other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()).map(Self::Cuda)
            }
        }
        .ok_or_else(|| {
            Error::invalid(format!("{name:?} is not a device: use auto, cpu, cuda or cuda:N"))
        })
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl From<DeviceChoice> for String {
    fn from(choice: DeviceChoice) -> Self {
        choice.to_string()
    }
}

impl TryFrom<String> for DeviceChoice {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

#[test]
fn a_gpu_is_for_jobs_that_outlast_its_start_and_its_link() {
    let takes_a_gpu = |frames: usize, points: usize, threads| {
        let [points, bytes] = [points, 33_000_000].map(|each| frames.saturating_mul(each));
        seconds_saved(points, bytes, threads) > WARM_START_SECONDS
    };
    let chain = 20_000_000;
    assert!(!takes_a_gpu(1, chain, 1), "one standard frame");
    assert!(takes_a_gpu(50, chain, 1) && !takes_a_gpu(50, chain, 16));
    assert!(takes_a_gpu(400, chain, 16));
    assert!(!takes_a_gpu(100_000, chain / 20, 16), "with little to do, cores outrun the link");
    assert!(takes_a_gpu(usize::MAX, chain, 64), "a stream without end");
}
