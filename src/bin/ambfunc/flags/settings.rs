//! The library's settings as flags: `max_doppler` is `--max-doppler`.

use std::ffi::OsString;
use std::marker::PhantomData;

use ambfunc::io::Sampled;
use ambfunc::pipeline::{Form, Group, Keyword, MapInfo, Settings, TaskKind};
use clap::builder::{PossibleValuesParser, TypedValueParser, ValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use super::{number, vector};

type Parse = fn(&str) -> Result<Value, String>;

/// Which settings a subcommand takes.
pub trait Scope {
    const TASK: TaskKind;

    /// Whether it has a flag for this one of the task's settings.
    fn offers(_keyword: &Keyword) -> bool {
        true
    }

    /// What the flags change.
    fn defaults() -> Settings {
        Settings::default()
    }

    fn keywords() -> impl Iterator<Item = Keyword> {
        Self::TASK.keywords().filter(Self::offers)
    }
}

/// The device and the precision alone.
pub struct Running;

impl Scope for Running {
    const TASK: TaskKind = TaskKind::Caf;

    fn offers(keyword: &Keyword) -> bool {
        keyword.group == Group::Running
    }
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
    pub fn or_those_of(&self, inputs: &[(&OsString, &Sampled)]) -> ambfunc::Result<Settings> {
        let names: Vec<_> = inputs.iter().map(|(name, _)| name.to_string_lossy()).collect();
        let rates = names.iter().zip(inputs).map(|(name, (_, input))| (&**name, input.sample_rate));
        let carrier = self.settings.carrier.or(inputs.iter().find_map(|(_, input)| input.carrier));
        self.settings().carrier(carrier).with_stated_rate(&rates.collect::<Vec<_>>())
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
            let is_off = has_opposite::<S>(&keyword) && matches.get_flag(&negated(&keyword));
            let value =
                is_off.then_some(false.into()).or(matches.get_one::<Value>(keyword.field).cloned());
            let Some(mut value) = value else { continue };
            let invalid = |cause: String| {
                let message = format!("{}: {cause}\n", super::spell(keyword.name, None));
                clap::Error::raw(clap::error::ErrorKind::ValueValidation, message)
            };
            if let Some(name) = value["file"].as_str() {
                self.files.push(name.into());
                let format = matches.try_get_one("format").ok().flatten().copied();
                value = match keyword.form {
                    Form::Config => name.into(),
                    Form::Array => vector::read_matrix(name, format).map_err(invalid)?.into(),
                    _ => vector::read(name, format).map_err(invalid)?.into(),
                };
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
        .help_heading(keyword.group.heading());
    let mut names = String::new();
    let (placeholder, parse): (_, Parse) = match keyword.form {
        Form::Switch => {
            let flag =
                flag.num_args(0..=usize::from(keyword.takes_auto)).default_missing_value("on");
            let parser = PossibleValuesParser::new(["on", "auto"]);
            let parser = parser.map(|word| if word == "on" { json!(true) } else { json!(word) });
            let flag = flag.action(ArgAction::Set).value_parser(parser);
            return if keyword.takes_auto {
                flag.require_equals(true).value_name("auto").hide_possible_values(true)
            } else {
                flag
            };
        }
        Form::Choice(names) => {
            let parser = PossibleValuesParser::new(names).map(|name| json!(name.to_lowercase()));
            let placeholder = keyword.name.to_uppercase();
            return flag.value_name(placeholder).value_parser(parser).ignore_case(true);
        }
        Form::Count(name) | Form::Whole(name) => (name, |text| Ok(number::count(text)?.into())),
        Form::OneOf(numbers) => {
            names = numbers.iter().map(usize::to_string).collect::<Vec<_>>().join("|");
            ("", |text| Ok(number::count(text)?.into()))
        }
        Form::CountOrAll => ("N|all", count_or_all),
        Form::Counts(name) => {
            (name, |text| text.split(',').map(|len| Ok(Value::from(number::count(len)?))).collect())
        }
        Form::Pair(name) => (name, |text| Ok(number::pair(text)?.into())),
        Form::Integer(name) => (name, |text| Ok(number::integer(text)?.into())),
        Form::Positive(name) | Form::NotNegative(name) | Form::Real(name) => {
            (name, |text| Ok(number::real(text)?.into()))
        }
        Form::Vector(name) => (name, numbers),
        Form::Weights => ("W|FILE", window_or_weights),
        Form::Filter => ("2|3|mean|FILE", filter),
        Form::Array => ("FILE", numbers),
        Form::Config => ("FILE", |text| Ok(json!({ "file": text }))),
        Form::Text(name) => (name, |text| Ok(text.into())),
    };
    let placeholder = names + placeholder + if keyword.takes_auto { "|auto" } else { "" };
    let parser = ValueParser::new(move |text: &str| -> Result<Value, String> {
        if keyword.takes_auto && text.eq_ignore_ascii_case("auto") {
            return Ok("auto".into());
        }
        let value = parse(text)?;
        if value["file"].is_string() {
            // The file is read once `--format` is known.
            return Ok(value);
        }
        let tried = keyword.set(&mut Settings::default(), value.clone());
        tried.map(|()| value).map_err(|error| error.spelled(super::spell))
    });
    let may_be_negative = matches!(
        keyword.form,
        Form::Integer(_)
            | Form::Real(_)
            | Form::Positive(_)
            | Form::NotNegative(_)
            | Form::Vector(_)
            | Form::Filter
            | Form::Weights
            | Form::Array
    );
    flag.value_name(placeholder).value_parser(parser).allow_hyphen_values(may_be_negative)
}

/// Whether it is a step that is on without its flag.
fn has_opposite<S: Scope>(keyword: &Keyword) -> bool {
    matches!(keyword.form, Form::Switch | Form::Whole(_)) && keyword.is_set(&S::defaults())
}

fn negated(keyword: &Keyword) -> String {
    format!("no-{}", keyword.name.replace('_', "-"))
}

fn opposite(keyword: Keyword) -> Arg {
    Arg::new(negated(&keyword))
        .long(negated(&keyword))
        .help(format!("Goes without {}", super::spell(keyword.name, None)))
        .help_heading(keyword.group.heading())
        .conflicts_with(keyword.field)
        .action(ArgAction::SetTrue)
}

/// The flags of `caf` that lead to the settings which a job has chosen.
pub fn as_flags(info: &MapInfo) -> String {
    let flag = |(keyword, value): (Keyword, Value)| match (keyword.form, value) {
        (_, Value::Bool(is_on)) => is_on.then(|| super::spell(keyword.name, None)),
        (Form::Switch, _) => Some(super::spell(keyword.name, None) + "=auto"),
        // These are in a file, whose name is not known here.
        (Form::Weights, Value::Array(_)) | (Form::Array, _) => None,
        (_, value) => Some(super::spell(keyword.name, Some(&as_typed(value)))),
    };
    info.choices().into_iter().filter_map(flag).collect::<Vec<_>>().join(" ")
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

fn numbers(text: &str) -> Result<Value, String> {
    vector::typed(text).map_or(Ok(json!({ "file": text })), |values| Ok(values?.into()))
}

fn filter(text: &str) -> Result<Value, String> {
    if text.eq_ignore_ascii_case("mean") { Ok(text.into()) } else { numbers(text) }
}

/// A window's name comes before a file of that name, and a file's name has an ending.
fn window_or_weights(text: &str) -> Result<Value, String> {
    if let Some(weights) = vector::typed(text).filter(|_| text.contains(',')) {
        return Ok(weights?.into());
    }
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
