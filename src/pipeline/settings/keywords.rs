//! Settings by name. The command's flags and the bindings' keywords are made from this list.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Group, Settings};
use crate::base::error::{Error, Result};
use crate::base::setting_name::SettingName;
use crate::io::MmwaveConfig;

/// One line of the table of [`Settings`], for a command or a binding.
#[derive(Clone, Copy, Debug)]
pub struct Keyword {
    /// What the user types, with underscores.
    pub name: &'static str,
    /// The field of [`Settings`].
    pub field: &'static str,
    /// What it belongs to.
    pub group: Group,
    /// How its value is written.
    pub form: Form,
    /// Whether its value may be `auto`.
    pub takes_auto: bool,
    /// Its documentation, in which the names of other settings stand in backticks.
    pub help: &'static str,
    /// A bit for each [`TaskKind`] that takes it.
    pub(super) tasks: u8,
}

/// How a value is written, and its limits. A text is the value's placeholder in a usage line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A whole number above 0.
    Count(&'static str),
    /// Such a number, or `all`.
    CountOrAll,
    /// A list of such numbers.
    Counts(&'static str),
    /// One of these whole numbers.
    OneOf(&'static [usize]),
    /// A whole number that is not negative.
    Whole(&'static str),
    /// Two such numbers.
    Pair(&'static str),
    /// A whole number of either sign.
    Integer(&'static str),
    /// A number above 0.
    Positive(&'static str),
    /// A number that is not negative.
    NotNegative(&'static str),
    /// Any finite number.
    Real(&'static str),
    /// One or more finite numbers.
    Vector(&'static str),
    /// Those, or a window's name.
    Weights,
    /// A filter's taps, the pulses of a canceller, or `mean`.
    Filter,
    /// A vector or a matrix, real or complex, as [`Matrix`](crate::Matrix) has it in JSON.
    Array,
    /// The name of a .cfg, which is read when it is set.
    Config,
    /// On or off.
    Switch,
    /// One of these names.
    Choice(&'static [&'static str]),
    /// Text that the setting's type parses.
    Text(&'static str),
}

/// A [`Task`](crate::pipeline::Task) without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant is documented as a `Task`")]
pub enum TaskKind {
    Caf,
    Snapshots,
    RangeDoppler,
    Exact,
    Doppler,
    Cancel,
    Detect,
}

/// Sets of tasks, for the last column of the table.
pub(super) mod tasks {
    use super::TaskKind;

    pub const CAF: u8 = TaskKind::Caf.bit();
    pub const RANGE_DOPPLER: u8 = TaskKind::RangeDoppler.bit();
    pub const EXACT: u8 = TaskKind::Exact.bit();
    pub const DOPPLER: u8 = TaskKind::Doppler.bit();
    pub const CANCEL: u8 = TaskKind::Cancel.bit();
    pub const DETECT: u8 = TaskKind::Detect.bit();
    /// Those that cut two signals into blocks.
    pub const BLOCKS: u8 = CAF | TaskKind::Snapshots.bit();
    /// Those that start from a receiver's samples.
    pub const SAMPLES: u8 = BLOCKS | RANGE_DOPPLER | EXACT | CANCEL;
    /// Those with a Doppler transform.
    pub const TRANSFORMS: u8 = CAF | RANGE_DOPPLER | DOPPLER;
    /// Those that make a map.
    pub const MAPS: u8 = TRANSFORMS | EXACT;
    pub const ALL: u8 = u8::MAX;
}

impl TaskKind {
    const fn bit(self) -> u8 {
        1 << self as u8
    }

    /// The settings that it takes, in the table's order.
    pub fn keywords(self) -> impl Iterator<Item = Keyword> {
        let taken = Keyword::all().filter(move |keyword| keyword.is_for(self));
        taken.map(move |keyword| Keyword { name: self.name_of(keyword.field), ..keyword })
    }

    /// What its users call a field. Cancellation by itself needs no prefix.
    pub fn name_of(self, field: &str) -> &str {
        match (self, field) {
            (Self::Cancel, "cancel") => "taps",
            (Self::Cancel, _) => field.strip_prefix("cancel_").unwrap_or(field),
            _ => field,
        }
    }
}

impl Keyword {
    /// Every setting, under its field's name.
    pub fn all() -> impl Iterator<Item = Self> {
        Settings::KEYWORDS.iter().copied()
    }

    /// Whether this task takes it.
    pub fn is_for(&self, task: TaskKind) -> bool {
        self.tasks & task.bit() != 0
    }

    /// Whether it differs from its default.
    pub fn is_set(&self, settings: &Settings) -> bool {
        settings.differs_from_default(self.field)
    }

    /// Its value in `settings`.
    pub fn get(&self, settings: &Settings) -> Value {
        settings.field(self.field)
    }

    /// Sets it. A whole number may be a float, and any value may come as a 1×1 matrix.
    pub fn set(&self, settings: &mut Settings, value: Value) -> Result<()> {
        let value = match (self.form, plain(value)) {
            (Form::Vector(_) | Form::Counts(_) | Form::Weights, one @ Value::Number(_)) => {
                vec![one].into()
            }
            (Form::Text(_), Value::Array(names)) if names.iter().all(Value::is_string) => {
                names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",").into()
            }
            (Form::Config, Value::String(name)) => serde_json::json!(MmwaveConfig::read(name)?),
            (Form::Whole(_), Value::Bool(false)) => 0.into(),
            (_, value) => value,
        };
        let outcome = settings.set_field(self.field, value);
        outcome.map_err(|error| Error::invalid(self.explain(&error)).about(SettingName(self.field)))
    }

    /// Serde speaks of Rust's types where a number is wrong.
    fn explain(&self, error: &serde_json::Error) -> String {
        let wanted = match self.form {
            Form::Count(_) | Form::Whole(_) | Form::OneOf(_) => {
                "a whole number that is not negative"
            }
            Form::CountOrAll => "a number of frames, or all",
            Form::Counts(_) => "whole numbers that are not negative",
            Form::Pair(_) => "two whole numbers that are not negative",
            Form::Integer(_) => "a whole number",
            Form::Positive(_) | Form::NotNegative(_) | Form::Real(_) => "a number",
            Form::Vector(_) => "a vector of real numbers",
            Form::Weights if error.to_string().starts_with("invalid type") => {
                "a window's name, or a vector of real numbers"
            }
            _ => return error.to_string(),
        };
        format!("invalid value: give {wanted}{}", if self.takes_auto { ", or auto" } else { "" })
    }
}

/// A value from a language whose numbers are all matrices of doubles, as its user meant it.
fn plain(value: Value) -> Value {
    match value {
        Value::Array(mut items) if items.len() == 1 => plain(items.remove(0)),
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float == float as i64 as f64 => (float as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}

/// Declares the table. Each line gives a public field, its chained setter, and its [`Keyword`].
/// Each heading in brackets gives a [`Group`].
macro_rules! settings {
    (@takes_auto OrAuto) => { true };
    (@takes_auto $other:tt) => { false };
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {$([$group:ident: $heading:literal] $(
            $(#[doc = $help:literal])+
            $field:ident: $type:tt $(<$inner:ty>)? = $form:expr, $tasks:expr;
        )*)*}
    ) => {
        /// The heading that a setting stands under.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Group {
            $(#[doc = $heading] $group,)*
        }

        impl Group {
            /// Its heading in the manual and in the command's help.
            pub fn heading(self) -> &'static str {
                match self {
                    $(Self::$group => $heading,)*
                }
            }
        }

        $(#[$attribute])*
        pub struct $name {
            $($($(#[doc = $help])+ pub $field: $type $(<$inner>)?,)*)*
        }

        impl $name {
            $($(keywords::setter!($field: $type $(<$inner>)?);)*)*

            const KEYWORDS: &[Keyword] = &[$($(Keyword {
                name: stringify!($field),
                field: stringify!($field),
                group: Group::$group,
                form: $form,
                takes_auto: settings!(@takes_auto $type),
                help: concat!($($help),+).trim_ascii(),
                tasks: $tasks,
            },)*)*];

            fn differs_from_default(&self, field: &str) -> bool {
                match field {
                    $($(stringify!($field) => self.$field != <$type $(<$inner>)?>::default(),)*)*
                    _ => unreachable!("{field} is no setting"),
                }
            }

            fn field(&self, field: &str) -> serde_json::Value {
                match field {
                    $($(stringify!($field) => serde_json::json!(self.$field),)*)*
                    _ => unreachable!("{field} is no setting"),
                }
            }

            fn set_field(&mut self, name: &str, to: serde_json::Value) -> serde_json::Result<()> {
                match name {
                    $($(stringify!($field) => self.$field = serde_json::from_value(to)?,)*)*
                    _ => unreachable!("{name} is no setting"),
                }
                Ok(())
            }
        }
    };
}

/// A chained setter. That of a field which may be unset takes whatever converts into it.
macro_rules! setter {
    (@taking $field:ident: $type:ty) => {
        #[doc = concat!("Sets the field `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $field.into();
            self
        }
    };
    ($field:ident: Weighting) => {
        $crate::pipeline::settings::keywords::setter!(@taking $field: impl Into<Weighting>);
    };
    ($field:ident: Mti) => {
        $crate::pipeline::settings::keywords::setter!(@taking $field: impl Into<Mti>);
    };
    ($field:ident: $outer:ident<$inner:ty>) => {
        $crate::pipeline::settings::keywords::setter!(@taking $field: impl Into<$outer<$inner>>);
    };
    ($field:ident: $type:ty) => {
        $crate::pipeline::settings::keywords::setter!(@taking $field: $type);
    };
}

pub(super) use {setter, settings};

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn named(name: &str) -> Keyword {
        Keyword::all().find(|keyword| keyword.name == name).unwrap()
    }

    #[test]
    fn every_keyword_takes_the_values_of_its_form() {
        for keyword in Keyword::all() {
            let mut values = match keyword.form {
                Form::Count(_) | Form::Whole(_) => vec![json!(7)],
                Form::CountOrAll => vec![json!(7), json!("all")],
                Form::Counts(_) | Form::Pair(_) => vec![json!([7, 3])],
                Form::OneOf(numbers) => numbers.iter().map(|number| json!(number)).collect(),
                Form::Integer(_) => vec![json!(-7)],
                Form::Positive(_) | Form::NotNegative(_) | Form::Real(_) => vec![json!(0.25)],
                Form::Switch => vec![json!(true)],
                Form::Choice(names) => names.iter().map(|name| json!(name)).collect(),
                Form::Vector(_) => vec![json!([0.5, -0.25])],
                Form::Weights => vec![json!("hann"), json!([0.5, -0.25])],
                Form::Filter => vec![json!(3), json!("mean"), json!([0.5, -0.25])],
                Form::Array => vec![json!([[0.5, -0.25], [1.5, 2.5]])],
                Form::Text(_) | Form::Config => continue,
            };
            values.extend(keyword.takes_auto.then(|| json!("auto")));
            for value in values {
                let mut settings = Settings::default();
                keyword.set(&mut settings, value.clone()).unwrap();
                assert_eq!(keyword.get(&settings), value, "{}", keyword.name);
            }
        }
    }

    #[test]
    fn numbers_may_come_as_matlab_stores_them() {
        let mut settings = Settings::default();
        named("nblock").set(&mut settings, json!([[64.0]])).unwrap();
        named("guard").set(&mut settings, json!([[1.0, 3.0]])).unwrap();
        assert_eq!((settings.nblock, settings.guard.given()), (Some(64), Some([1, 3])));
        for wrong in [json!(64.5), json!(-1), json!([1, 2]), json!("64")] {
            let error = named("nblock").set(&mut settings, wrong).unwrap_err();
            assert_eq!(error.settings(), ["nblock"]);
        }
    }
}
