//! `ambfunc devices`

use std::collections::BTreeMap;
use std::fmt;

use ambfunc::internal::{Inventory, SelfTest, Verdict};
use ambfunc::{Device, Result};
use serde::Serialize;

use crate::Outcome;
use crate::flags::JsonFlag;
use crate::output::print;

/// List the CPU and each CUDA GPU, with their limits and the libraries' versions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ambfunc devices --self-test")]
pub struct Arguments {
    /// Check each device on fresh random input, in both precisions: maps of five sizes, and every
    /// other stage that has a kernel
    #[arg(long)]
    self_test: bool,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Serialize)]
struct DevicesSummary {
    #[serde(flatten)]
    inventory: Inventory,
    self_test: Vec<Tested>,
    /// For each tested GPU, the kernels that were not launched.
    idle_kernels: BTreeMap<String, Vec<&'static str>>,
}

#[derive(Serialize)]
struct Tested {
    device: String,
    #[serde(flatten)]
    verdict: Verdict,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let inventory = Inventory::take();
    let usable = inventory.gpus.iter().filter(|gpu| gpu.error.is_none());
    let usable: Vec<_> = usable.map(|gpu| gpu.ordinal).collect();
    let mut summary =
        DevicesSummary { inventory, self_test: Vec::new(), idle_kernels: BTreeMap::new() };
    if arguments.self_test {
        summary.add("cpu", SelfTest::run(Ok(Device::cpu())).verdicts);
        for ordinal in usable {
            let device = format!("cuda:{ordinal}");
            let SelfTest { verdicts, idle_kernels } = SelfTest::run(Device::cuda(ordinal));
            summary.add(&device, verdicts);
            summary.idle_kernels.insert(device, idle_kernels);
        }
    }
    let all_passed = summary.self_test.iter().all(|tested| tested.verdict.check.passed);
    print::summary(&summary, &arguments.json)?;
    Ok(if all_passed { Outcome::Done } else { Outcome::Mismatch })
}

impl DevicesSummary {
    fn add(&mut self, device: &str, verdicts: Vec<Verdict>) {
        let tested = |verdict| Tested { device: device.into(), verdict };
        self.self_test.extend(verdicts.into_iter().map(tested));
    }
}

impl fmt::Display for DevicesSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inventory, self_test, idle_kernels } = self;
        write!(f, "cpu     {} threads, {}", inventory.cpu_threads, inventory.cpu_vectors)?;
        for gpu in &inventory.gpus {
            let gibibytes = gpu.memory_bytes as f64 / f64::from(1 << 30);
            write!(
                f,
                "\ncuda:{}  {}, sm_{}, {gibibytes:.1} GiB, {} multiprocessors",
                gpu.ordinal, gpu.name, gpu.architecture, gpu.multiprocessors
            )?;
            if let Some(error) = &gpu.error {
                write!(f, "\n        cannot be used: {error}")?;
                continue;
            }
            write!(
                f,
                "\n        a block has up to {} threads and {} KiB of shared memory, \
                 a grid up to {} blocks",
                gpu.max_threads_per_block,
                gpu.max_shared_bytes_per_block >> 10,
                gpu.max_grid_blocks
            )?;
        }
        for (name, version) in &inventory.libraries {
            write!(f, "\n        {name} {version}")?;
        }
        if let (Some(error), []) = (&inventory.cuda_error, &inventory.gpus[..]) {
            write!(f, "\ncuda    none: {error}")?;
        }
        for Tested { device, verdict: Verdict { path, check, failure } } in self_test {
            match failure {
                Some(failure) => write!(f, "\n{device:7} {path}: FAILED: {failure}")?,
                None => write!(f, "\n{device:7} {path}: {check}")?,
            }
        }
        for (device, kernels) in idle_kernels.iter().filter(|(_, kernels)| !kernels.is_empty()) {
            write!(f, "\n{device:7} kernels that were not launched: {}", kernels.join(", "))?;
        }
        Ok(())
    }
}
