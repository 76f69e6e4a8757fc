//! Times ambfunc beside its peers, checks that all compute the same result, and prints a table.
//!
//! `cargo bench -- [cpu] [gpu] [--forms | --grid] [--alone] [WORDS]...` runs the workloads whose
//! names hold all the words. `--alone` leaves out the peers. They run in the Python that `PYTHON`
//! names, by default `python3`.

mod chain;
mod forms;
mod measure;
mod ours;
mod peers;
mod workloads;

use ambfunc::Device;

use crate::peers::{PeerTimes, Peers};
use crate::workloads::Workload;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let is_word = |argument: &&String| {
        !argument.starts_with("--") && !["cpu", "gpu"].contains(&argument.as_str())
    };

    let mut devices = Vec::new();
    if has("cpu") || !has("gpu") {
        devices.push(Device::cpu());
    }
    if has("gpu") || (!has("cpu") && Device::auto().is_gpu()) {
        devices.push(Device::cuda(0)?);
    }
    for device in devices {
        let mut workloads = if has("--grid") {
            workloads::grid(&device)
        } else if has("--forms") {
            workloads::forms(&device)
        } else {
            workloads::headline(&device)
        };
        workloads.retain(|workload| {
            arguments.iter().filter(is_word).all(|word| workload.name.contains(word.as_str()))
        });
        print_table(
            &device,
            &workloads,
            (!has("--alone")).then(|| Peers::start(&device)).transpose()?,
        )?;
    }
    Ok(())
}

fn print_table(device: &Device, workloads: &[Workload], mut peers: Option<Peers>) -> Result<()> {
    let machine = ambfunc::Device::inventory();
    match machine.gpus.first().filter(|_| device.is_gpu()) {
        Some(gpu) => println!("\n{}, µs a frame\n", gpu.name),
        None => println!(
            "\nCPU, {} threads, {}, µs a frame\n",
            machine.cpu_threads, machine.cpu_vectors
        ),
    }
    let names = peers.as_ref().map(|peers| peers.names.clone()).unwrap_or_default();
    println!(
        "| Workload | ambfunc |{} Best peer ÷ ambfunc |",
        names.iter().map(|name| format!(" {name} |")).collect::<String>()
    );
    println!("|---|{}", "--:|".repeat(names.len() + 2));

    for workload in workloads {
        let ours = ours::run(device, workload)?;
        let times = peers
            .as_mut()
            .map(|peers| peers.run(workload, &ours))
            .transpose()?
            .unwrap_or_else(PeerTimes::new);
        let cells: String = names
            .iter()
            .map(|name| {
                format!(" {} |", times.get(name).map_or(String::new(), |&time| figure(time)))
            })
            .collect();
        let best = times.values().copied().reduce(f64::min);
        let ratio = best.map_or(String::new(), |best| format!("{:.2}", best / ours.microseconds));
        println!("| {} | {} |{cells} {ratio} |", workload.name, figure(ours.microseconds));
    }
    Ok(())
}

/// At least three significant digits.
fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).max(0.0) as usize)
}
