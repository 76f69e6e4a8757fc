//! One file for each subcommand: its arguments, and its call into the library.

pub mod ambgfun;
pub mod caf;
pub mod cancel;
pub mod compare;
pub mod completions;
pub mod convert;
pub mod demo;
pub mod detect;
pub mod devices;
pub mod doppler;
pub mod exact;
pub mod fft;
pub mod info;
pub mod plot;
pub mod radar;
pub mod range_doppler;
pub mod simulate;
pub mod window;
pub mod xcorr;

/// Keeps the inputs and the flags with these `ids` in `-h`, and leaves the others to `--help`.
fn short_help(ids: &'static str) -> impl FnMut(clap::Arg) -> clap::Arg {
    move |flag| {
        let is_common = flag.is_positional() || ids.split(' ').any(|id| flag.get_id() == id);
        flag.hide_short_help(!is_common)
    }
}
