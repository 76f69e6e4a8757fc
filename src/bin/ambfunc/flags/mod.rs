//! Flags that several subcommands share.

pub mod channels;
pub mod function;
pub mod matching;
pub mod number;
pub mod products;
pub mod raw;
pub mod settings;
pub mod stored_map;
pub mod vector;

#[derive(clap::Args)]
pub struct JsonFlag {
    /// Print the summary as one JSON object
    #[arg(long, help_heading = None)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct OrderFlag {
    /// The storage order of a written .npy or .npz
    #[arg(long, default_value = "f", ignore_case = true, help_heading = None)]
    pub order: ambfunc::Order,
}

/// A setting of the library's as the flag that sets it.
pub fn spell(name: &str, value: Option<&str>) -> String {
    let flag = format!("--{}", name.replace('_', "-"));
    match value {
        Some(value) => format!("{flag} {value}"),
        None => flag,
    }
}
