//! `ambfunc devices`

use std::fmt;

use ambfunc::{Device, Inventory, Result, Trial};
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
}

#[derive(Serialize)]
struct Tested {
    device: String,
    #[serde(flatten)]
    trial: Trial,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let mut inventory = Device::inventory();
    let mut self_test = Vec::new();
    let mut all_opened = true;
    if arguments.self_test {
        let mut test = |device: Device| {
            let tested = |trial| Tested { device: device.to_string(), trial };
            self_test.extend(device.self_test().into_iter().map(tested));
        };
        test(Device::cpu());
        for gpu in inventory.gpus.iter_mut().filter(|gpu| gpu.error.is_none()) {
            gpu.error = Device::cuda(gpu.ordinal).map(&mut test).err().map(|why| why.to_string());
            all_opened &= gpu.error.is_none();
        }
    }
    let all_passed = all_opened && self_test.iter().all(|tested| tested.trial.check.passed);
    print::summary(&DevicesSummary { inventory, self_test }, &arguments.json)?;
    Ok(if all_passed { Outcome::Done } else { Outcome::Mismatch })
}

impl fmt::Display for DevicesSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inventory, self_test } = self;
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
        for Tested { device, trial: Trial { path, check, failure, .. } } in self_test {
            match failure {
                Some(failure) => write!(f, "\n{device:7} {path}: FAILED: {failure}")?,
                None => write!(f, "\n{device:7} {path}: {check}")?,
            }
        }
        Ok(())
    }
}
