//! `--match`, which searches for the flags that give a saved map, and `compare` with a command.

use std::ffi::OsString;

use ambfunc::io::{Channel, Sampled};
use ambfunc::matching::{Call, Search};
use ambfunc::pipeline::{Keyword, Settings, Task};
use ambfunc::{AnyArray, Error, ErrorKind, Result, Unit};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::raw::RawFlags;
use super::{number, spell};
use crate::Outcome;
use crate::output::print;

/// The search holds its inputs in memory, and runs through them many times.
const MAX_SAMPLES: u64 = 1 << 26;
/// Flags of the search, which are no part of the call that it prints.
const OWN_FLAGS: [&str; 3] = ["match", "tol", "json"];

#[derive(clap::Args)]
pub struct MatchFlags {
    /// Write nothing, but find the flags that give this saved map. Those that you give stay fixed
    #[arg(id = "match", long = "match", value_name = "MAP", help_heading = None)]
    #[arg(conflicts_with_all = ["output", "detections", "mask", "threshold", "plot"])]
    saved: Option<OsString>,
    /// The largest relative L2 error that --match accepts [default: 2e-6 in single precision, else
    /// 1e-11]
    #[arg(long, value_name = "X", requires = "match", help_heading = None)]
    #[arg(value_parser = number::real)]
    tol: Option<f64>,
    #[arg(skip)]
    typed: TypedCall,
    #[arg(skip)]
    pub port: Option<Box<Port>>,
}

/// What `compare` asks of the search.
pub struct Port {
    pub got: AnyArray,
    pub want: AnyArray,
    pub values: Unit,
    pub tolerance: Option<f64>,
    pub json: bool,
}

/// The user's own command line.
#[derive(Default)]
struct TypedCall {
    /// The subcommand and its inputs.
    head: Vec<String>,
    /// Each flag's id and its words.
    flags: Vec<(String, Vec<String>)>,
    json: bool,
}

impl TypedCall {
    /// The flags of a `call`: the typed ones that hold for it, and then those that were found.
    fn flags(&self, call: &Call) -> Vec<String> {
        let is_setting = |id: &str| Keyword::all().any(|keyword| keyword.field == id);
        let holds = |id: &str| !is_setting(id) || call.given().contains(&id);
        let typed = self.flags.iter().filter(|(id, _)| holds(id)).flat_map(|(_, words)| words);
        let mut words: Vec<_> = typed.cloned().collect();
        for found in call.arguments().filter(|argument| !argument.is_given) {
            words.push(spell(found.keyword.name, None));
            words.extend((found.value != true).then_some(found.text));
        }
        words
    }

    fn line(&self, call: &Call) -> String {
        let words: Vec<_> = self.head.iter().chain(&self.flags(call)).map(quoted).collect();
        format!("ambfunc {}", words.join(" "))
    }

    fn json(&self, call: Option<&Call>) -> Value {
        json!(call.map(|call| json!({
            "flags": self.flags(call),
            "error": call.error(),
            "then": call.leftovers().iter().map(ToString::to_string).collect::<Vec<_>>(),
        })))
    }
}

/// A word as a POSIX shell needs it.
fn quoted(word: impl AsRef<str>) -> String {
    let word = word.as_ref();
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_.,:/+=@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn words_of(argument: &Arg, values: Vec<String>) -> Vec<String> {
    let Some(flag) = argument.get_long().map(|name| format!("--{name}")) else {
        let looks_like_flag = |name: &str| name.starts_with('-') && name != "-";
        let safe = |name: String| if looks_like_flag(&name) { format!("./{name}") } else { name };
        return values.into_iter().map(safe).collect();
    };
    let value = values.join(",");
    match argument.get_num_args().filter(|count| count.min_values() == 0) {
        Some(_) if value == "auto" => vec![format!("{flag}=auto")],
        Some(_) => vec![flag],
        None => vec![flag, value],
    }
}

impl MatchFlags {
    pub fn is_asked(&self) -> bool {
        self.saved.is_some()
    }

    /// Notes what was typed for a subcommand that has been built.
    pub fn note_call(&mut self, command: &Command, matches: &ArgMatches) {
        let typed = &mut self.typed;
        typed.head.push(command.get_name().into());
        typed.json = matches.get_flag("json");
        for argument in command.get_arguments() {
            let id = argument.get_id().as_str();
            let is_typed = matches.ids().any(|known| known == id)
                && matches.value_source(id) == Some(ValueSource::CommandLine);
            if is_typed && !OWN_FLAGS.contains(&id) {
                let values = matches.get_raw(id).into_iter().flatten();
                let words = words_of(argument, values.map(|x| x.display().to_string()).collect());
                match argument.is_positional() {
                    true => typed.head.extend(words),
                    false => typed.flags.push((id.into(), words)),
                }
            }
        }
    }

    /// Searches on the whole of the channels that `open` gives.
    pub fn search_channels(
        &self,
        task: Task<'_>,
        settings: &Settings,
        open: impl FnOnce() -> Result<Vec<Channel>>,
        raw: &RawFlags,
    ) -> Result<Outcome> {
        let channels = open()?;
        let is_long = |channel: &&Channel| channel.samples().is_none_or(|len| len > MAX_SAMPLES);
        if let Some(channel) = channels.iter().find(is_long) {
            let message = "a search needs a file of at most 2^26 samples: save the frame by itself";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(channel.name()));
        }
        let rates: Vec<_> = channels.iter().map(|each| (each.name(), each.sample_rate())).collect();
        let carrier = settings.carrier.or(channels.iter().find_map(Channel::carrier));
        let settings = settings.clone().carrier(carrier).with_stated_rate(&rates)?;
        let arrays = channels.into_iter().map(|channel| Ok(Sampled::of_channel(channel)?.array));
        self.search(task, &settings, &arrays.collect::<Result<Vec<_>>>()?, raw)
    }

    pub fn search(
        &self,
        task: Task<'_>,
        settings: &Settings,
        inputs: &[AnyArray],
        raw: &RawFlags,
    ) -> Result<Outcome> {
        let style = ProgressStyle::with_template("searching {wide_bar} {percent}% of the limit");
        let bar = ProgressBar::new(1000).with_style(style.expect("the template is well formed"));
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let progress = |share: f64| bar.set_position((1000.0 * share) as u64);
        let typed = &self.typed;
        let ids: Vec<_> = typed.flags.iter().map(|(id, _)| id).collect();
        let search = Search::new(task, settings, inputs).keeping(&ids).on_progress(&progress);

        let (matches, text, summary, is_json) = if let Some(port) = &self.port {
            let search = search.tolerance(port.tolerance.or(self.tol));
            let mut explanation = search.compare(&port.got, &port.want, port.values)?;
            explanation.comparison = explanation.comparison.spelled(spell);
            let mut summary = json!(explanation.comparison);
            let [got, want] = [&explanation.got, &explanation.want].map(|x| typed.json(x.as_ref()));
            summary["calls"] = json!({ "got": got, "want": want });
            let text = explanation.report(|call| typed.line(call));
            (explanation.comparison.matches(), text, summary, port.json || typed.json)
        } else {
            let name = self.saved.as_ref().expect("a search was asked for");
            let finding = search.tolerance(self.tol).find(&raw.read(name)?)?;
            let call = typed.json(finding.call());
            let summary = json!({ "match": call, "cut_short": finding.was_cut_short() });
            (finding.call().is_some(), finding.report(|call| typed.line(call)), summary, typed.json)
        };
        bar.finish_and_clear();
        if is_json { print::json(&summary) } else { print::result(text) }?;
        Ok(if matches { Outcome::Done } else { Outcome::Mismatch })
    }
}
