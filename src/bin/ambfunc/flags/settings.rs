//! The library's settings as flags: `max_doppler` is `--max-doppler`.

use std::ffi::OsString;
use std::marker::PhantomData;

use ambfunc::internal::{Form, Group, Keyword, Sampled, Vocabulary};
use ambfunc::pipeline::Settings;
use clap::builder::{PossibleValuesParser, TypedValueParser, ValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use super::{number, vector};

type Parse = fn(&str) -> Result<Value, String>;

/// Which settings a subcommand takes.
pub trait Scope {
    const VOCABULARIES: &[Vocabulary];

    /// What the flags change.
    fn defaults() -> Settings {
        Settings::default()
    }

    fn keywords() -> impl Iterator<Item = Keyword> {
        Self::VOCABULARIES.iter().flat_map(|vocabulary| vocabulary.keywords())
    }
}

/// The device and the precision alone.
pub struct Running;

impl Scope for Running {
    const VOCABULARIES: &[Vocabulary] = &[Vocabulary::Running];
}

/// A flag for each setting of a scope.
pub struct SettingFlags<S> {
    settings: Box<Settings>,
    /// Those that vectors were read from.
    files: Vec<OsString>,
    scope: PhantomData<S>,
}

impl<S> SettingFlags<S> {
    pub fn settings(&self) -> Settings {
        Settings::clone(&self.settings)
    }

    /// The settings, with the rate and the carrier of the `inputs` where no flag gives them.
    pub fn or_those_of(&self, inputs: &[&Sampled]) -> Settings {
        let rate = self.settings.sample_rate.or(inputs.iter().find_map(|input| input.sample_rate));
        let carrier = self.settings.carrier.or(inputs.iter().find_map(|input| input.carrier));
        self.settings().sample_rate(rate).carrier(carrier)
    }

    /// Every input of a run: these, and the files that flags have named.
    pub fn with_files<'a>(&self, inputs: impl IntoIterator<Item = &'a OsString>) -> Vec<OsString> {
        inputs.into_iter().cloned().chain(self.files.iter().cloned()).collect()
    }
}

impl<S: Scope> clap::Args for SettingFlags<S> {
    fn augment_args(command: Command) -> Command {
        let opposites = S::keywords().filter(has_opposite::<S>).map(opposite);
        command.args(S::keywords().map(flag::<S>)).args(opposites)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Scope> clap::FromArgMatches for SettingFlags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags =
            Self { settings: Box::new(S::defaults()), files: Vec::new(), scope: PhantomData };
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for keyword in S::keywords() {
            let value = match keyword.form {
                Form::Switch if matches.get_flag(keyword.field) => Some(true.into()),
                Form::Switch => {
                    let is_off =
                        has_opposite::<S>(&keyword) && matches.get_flag(&negated(&keyword));
                    is_off.then_some(false.into())
                }
                _ => matches.get_one::<Value>(keyword.field).cloned(),
            };
            let Some(mut value) = value else { continue };
            let invalid = |cause: String| {
                let message = format!("{}: {cause}\n", super::spell(keyword.name, None));
                clap::Error::raw(clap::error::ErrorKind::ValueValidation, message)
            };
            if let Some(name) = value["file"].as_str() {
                self.files.push(name.into());
                let format = matches.try_get_one("format").ok().flatten().copied();
                value = vector::read(name, format).map_err(invalid)?.into();
            }
            let outcome = keyword.set(&mut self.settings, value);
            outcome.map_err(|error| invalid(error.spelled(super::spell)))?;
        }
        Ok(())
    }
}

fn flag<S: Scope>(keyword: Keyword) -> Arg {
    let flag = Arg::new(keyword.field)
        .long(keyword.name.replace('_', "-"))
        .help(help::<S>(&keyword))
        .help_heading(heading(keyword.group))
        .conflicts_with_all((keyword.field == "factor").then_some("pfa"));
    let (placeholder, parse): (_, Parse) = match keyword.form {
        Form::Switch => return flag.action(ArgAction::SetTrue),
        Form::Choice(names) => {
            let parser = PossibleValuesParser::new(names).map(|name| json!(name.to_lowercase()));
            let placeholder = keyword.name.to_uppercase();
            return flag.value_name(placeholder).value_parser(parser).ignore_case(true);
        }
        Form::Count(name) => (name, |text| Ok(number::count(text)?.into())),
        Form::CountOrAll => ("N|all", count_or_all),
        Form::Pair(name) => (name, |text| Ok(number::pair(text)?.into())),
        Form::PairOrAuto(_) => ("R,C|auto", pair_or_auto),
        Form::Integer(name) => (name, |text| Ok(number::integer(text)?.into())),
        Form::Real(name) => (name, |text| Ok(number::real(text)?.into())),
        Form::Vector(name) => (name, numbers),
        Form::Weights(_) => ("W|FILE", window_or_weights),
        Form::Text(name) => (name, |text| Ok(text.into())),
    };
    let parser = ValueParser::new(move |text: &str| -> Result<Value, String> {
        let value = parse(text)?;
        if value["file"].is_string() {
            // The file is read once `--format` is known.
            return Ok(value);
        }
        let tried = keyword.set(&mut Settings::default(), value.clone());
        tried.map(|()| value).map_err(|error| error.spelled(super::spell))
    });
    let may_be_negative =
        matches!(keyword.form, Form::Integer(_) | Form::Real(_) | Form::Vector(_));
    flag.value_name(placeholder).value_parser(parser).allow_hyphen_values(may_be_negative)
}

/// Whether it is a switch that may be on without its flag.
fn has_opposite<S: Scope>(keyword: &Keyword) -> bool {
    let defaults = S::defaults();
    keyword.form == Form::Switch && defaults.expert && keyword.get(&defaults) != false
}

fn negated(keyword: &Keyword) -> String {
    format!("no-{}", keyword.name.replace('_', "-"))
}

fn opposite(keyword: Keyword) -> Arg {
    Arg::new(negated(&keyword))
        .long(negated(&keyword))
        .help(format!("Goes without {}", super::spell(keyword.name, None)))
        .help_heading(heading(keyword.group))
        .conflicts_with(keyword.field)
        .action(ArgAction::SetTrue)
}

/// The flags of `caf` that lead to the settings which a job has `chosen`.
pub fn as_flags(chosen: &Settings) -> String {
    let flag = |(name, value): (&str, Value)| match value {
        Value::Bool(is_on) => is_on.then(|| super::spell(name, None)),
        value => Some(super::spell(name, Some(&as_typed(value)))),
    };
    Keyword::choices(chosen).filter_map(flag).collect::<Vec<_>>().join(" ")
}

fn as_typed(value: Value) -> String {
    match value {
        Value::String(name) => name,
        value => value.to_string().trim_end_matches(".0").replace(['[', ']'], ""),
    }
}

fn count_or_all(text: &str) -> Result<Value, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok("all".into());
    }
    number::count(text).map(Value::from).or(Err("give a number of frames, or all".into()))
}

fn pair_or_auto(text: &str) -> Result<Value, String> {
    if text.eq_ignore_ascii_case("auto") {
        Ok("auto".into())
    } else {
        Ok(number::pair(text)?.into())
    }
}

fn numbers(text: &str) -> Result<Value, String> {
    vector::typed(text).map_or(Ok(json!({ "file": text })), |values| Ok(values?.into()))
}

/// A window's name comes before a file of that name, and a file's name has an ending.
fn window_or_weights(text: &str) -> Result<Value, String> {
    let has_an_ending = text.split('.').skip(1).any(|end| end.starts_with(char::is_alphabetic));
    if text.parse::<ambfunc::Window>().is_ok() || !has_an_ending {
        return Ok(text.into());
    }
    Ok(json!({ "file": text }))
}

fn help<S: Scope>(keyword: &Keyword) -> String {
    let mut help = keyword.help.trim_end_matches('.').to_owned();
    for other in S::keywords() {
        help = help.replace(&format!("`{}`", other.field), &super::spell(other.name, None));
    }
    match keyword.get(&S::defaults()) {
        Value::Null | Value::Bool(_) => help,
        default => format!("{help} [default: {}]", as_typed(default)),
    }
}

fn heading(group: Group) -> &'static str {
    match group {
        Group::Frame => "The frame",
        Group::Framing => "The recording",
        Group::Pulses => "The pulses",
        Group::Layout | Group::Exact | Group::Indirect | Group::Map | Group::Echoes => "The map",
        Group::FrontEnd => "The receiver",
        Group::Cancel | Group::Taps => "Clutter cancellation",
        Group::Detect | Group::DetectIndirect => "Detection",
        Group::Running => "Running",
    }
}
