//! Settings by name. The command's flags and Python's keywords are made from this list.

use serde_json::Value;

use super::{DetectSettings, Settings};
use crate::base::error::{Error, Result};
use crate::base::setting_name::SettingName;

/// One setting, as a front end offers it.
#[derive(Clone, Copy, Debug)]
pub struct Keyword {
    /// What the user types, with underscores.
    pub name: &'static str,
    /// The field of [`Settings`] or [`DetectSettings`].
    pub field: &'static str,
    /// What it belongs to.
    pub group: Group,
    /// How its value is written.
    pub form: Form,
    /// Its documentation, in which the names of other settings stand in backticks.
    pub help: &'static str,
}

/// What a setting belongs to. A call takes whole groups, so a new setting reaches every front end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// The sizes and units of a frame.
    Frame,
    /// Where the frames lie in long signals.
    Framing,
    /// The snapshot matrix's rows, and which way they run.
    Layout,
    /// The range stage of a monostatic radar.
    Pulses,
    /// The exact CAF.
    Exact,
    /// What front ends set through another keyword, or by a call of its own.
    Indirect,
    /// The same for detection.
    DetectIndirect,
    /// A receiver's faults, and picking a station.
    FrontEnd,
    /// Where the clutter taps of a frame lie, and how they are fitted.
    Taps,
    /// Echoes that move, or that are strong.
    Echoes,
    /// The transform over the blocks, and the map's cells.
    Map,
    /// Clutter cancellation.
    Cancel,
    /// Detection.
    Detect,
    /// The device and the precision.
    Running,
}

/// How a value is written. A text is the value's placeholder in a usage line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A whole number that is not negative.
    Count(&'static str),
    /// Such a number, or `all`.
    CountOrAll,
    /// Two such numbers.
    Pair(&'static str),
    /// Those, or `auto`, which turns this other field on.
    PairOrAuto(&'static str),
    /// A whole number.
    Integer(&'static str),
    /// Any finite number.
    Real(&'static str),
    /// On or off.
    Switch,
    /// One of these names.
    Choice(&'static [&'static str]),
    /// Real numbers.
    Vector(&'static str),
    /// A window's name, or else a vector, which goes into this other field.
    Weights(&'static str),
    /// Text that the setting's type parses.
    Text(&'static str),
}

/// A set of keywords. A front end's call takes one or several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vocabulary {
    /// Every stage from two signals to their map.
    Caf,
    /// The same, as far as the snapshot matrix.
    Snapshots,
    /// A pulse-Doppler or an FMCW radar.
    RangeDoppler,
    /// The CAF at the user's own Doppler shifts.
    Exact,
    /// Picking frames out of long signals.
    Framing,
    /// The Doppler stage alone.
    Doppler,
    /// Cancellation alone, whose names need no prefix.
    Cancel,
    /// Detection.
    Detect,
    /// What every call takes.
    Running,
}

impl Vocabulary {
    /// In the order of the settings.
    pub fn keywords(self) -> impl Iterator<Item = Keyword> {
        Keyword::all()
            .filter(move |keyword| self.has(keyword))
            .map(move |keyword| Keyword { name: self.name_of(keyword.field), ..keyword })
    }

    /// What its users call a field.
    pub fn name_of(self, field: &str) -> &str {
        match (self, field) {
            (Self::Cancel, "cancel") => "taps",
            (Self::Cancel, _) => field.strip_prefix("cancel_").unwrap_or(field),
            _ => field,
        }
    }

    fn has(self, keyword: &Keyword) -> bool {
        let Keyword { field, group, .. } = *keyword;
        let takers: &[Self] = match group {
            Group::Frame | Group::FrontEnd | Group::Taps => &[Self::Caf, Self::Snapshots],
            Group::Framing => &[Self::Framing],
            Group::Layout => &[Self::Caf, Self::Snapshots, Self::Doppler],
            Group::Pulses => &[Self::RangeDoppler],
            Group::Exact => &[Self::Exact],
            Group::Indirect | Group::DetectIndirect => &[],
            Group::Echoes => &[Self::Caf],
            Group::Map => &[Self::Caf, Self::RangeDoppler, Self::Doppler],
            Group::Cancel => &[Self::Caf, Self::Snapshots, Self::Cancel],
            Group::Detect => &[Self::Detect],
            Group::Running => &[Self::Running],
        };
        takers.contains(&self) || self.borrowed_fields().contains(&field)
    }

    /// What it takes of groups that it does not take whole.
    fn borrowed_fields(self) -> &'static [&'static str] {
        match self {
            Self::RangeDoppler => &["correlation", "sample_rate", "carrier"],
            Self::Exact => &[
                "ncell",
                "first_lag",
                "correlation",
                "sample_rate",
                "carrier",
                "doppler_dim",
                "values",
                "above",
                "check",
            ],
            Self::Doppler => &["nblock"],
            Self::Cancel => &["first_lag"],
            _ => &[],
        }
    }
}

impl Keyword {
    /// Every setting, under its field's name.
    pub fn all() -> impl Iterator<Item = Self> {
        Settings::KEYWORDS.iter().chain(DetectSettings::KEYWORDS).copied()
    }

    /// The names and the values that give a CAF the settings which a job has `chosen`. They leave
    /// out defaults, and sizes that follow from others.
    pub fn choices(chosen: &Settings) -> impl Iterator<Item = (&'static str, Value)> {
        let mut chosen = chosen.clone().cpi(None).precision(None);
        chosen.ncell.take_if(|_| chosen.max_range.is_some());
        chosen.offset.take_if(|_| chosen.align);
        let decimation = chosen.front_end().map_or(1, |front_end| front_end.decimation());
        let frame_len = chosen.nblock.zip(chosen.block_len).map(|(count, len)| count * len);
        chosen.hop.take_if(|hop| frame_len == Some(*hop / decimation) && *hop % decimation == 0);

        let defaults = Settings::default();
        let vocabularies = [Vocabulary::Caf, Vocabulary::Framing, Vocabulary::Detect];
        vocabularies.into_iter().flat_map(Vocabulary::keywords).filter_map(move |keyword| {
            let value = keyword.get(&chosen);
            (value != keyword.get(&defaults)).then_some((keyword.name, value))
        })
    }

    /// Its value in `settings`.
    pub fn get(&self, settings: &Settings) -> Value {
        let field = |field| match self.is_of_detection() {
            true => settings.detect.field(field),
            false => settings.field(field),
        };
        match self.form {
            Form::PairOrAuto(switch) if field(switch) == true => "auto".into(),
            _ => field(self.field),
        }
    }

    /// Sets it. A whole number may be a float, and any value may come as a 1×1 matrix.
    pub fn set(&self, settings: &mut Settings, value: Value) -> Result<()> {
        let mut set = |field, value| match self.is_of_detection() {
            true => settings.detect.set_field(field, value),
            false => settings.set_field(field, value),
        };
        let outcome = match (self.form, plain(value)) {
            // Weights take the place of a window that a preset has named.
            (Form::Weights(field), value) if !value.is_string() => {
                set(field, as_vector(value)).and(set(self.field, Value::Null))
            }
            (Form::Vector(_), value) => set(self.field, as_vector(value)),
            (Form::PairOrAuto(switch), value) if value == "auto" => set(switch, true.into()),
            (Form::PairOrAuto(switch), value) => {
                set(self.field, value).and(set(switch, false.into()))
            }
            (_, value) => set(self.field, value),
        };
        outcome.map_err(|error| Error::invalid(self.explain(&error)).about(SettingName(self.field)))
    }

    fn is_of_detection(&self) -> bool {
        matches!(self.group, Group::Detect | Group::DetectIndirect)
    }

    /// Serde speaks of Rust's types where a number is wrong.
    fn explain(&self, error: &serde_json::Error) -> String {
        let wanted = match self.form {
            Form::Count(_) => "a whole number that is not negative",
            Form::CountOrAll => "a number of frames, or all",
            Form::Pair(_) => "two whole numbers that are not negative",
            Form::PairOrAuto(_) => "two whole numbers that are not negative, or auto",
            Form::Integer(_) => "a whole number",
            Form::Real(_) => "a number",
            Form::Vector(_) => "a vector of real numbers",
            Form::Weights(_) if error.to_string().starts_with("invalid type") => {
                "a window's name, or a vector of real numbers"
            }
            Form::Switch | Form::Choice(_) | Form::Text(_) | Form::Weights(_) => {
                return error.to_string();
            }
        };
        format!("invalid value: give {wanted}")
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

/// [`plain`] makes a number of a vector of one.
fn as_vector(value: Value) -> Value {
    if value.is_number() { vec![value].into() } else { value }
}

/// Declares a struct of settings. Each line gives a public field, its chained setter, and the
/// [`Keyword`] that the front ends offer it by.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {$(
            $(#[doc = $help:literal])+
            $group:ident $field:ident: $type:tt $(<$inner:ty>)? = $form:expr,
        )*}
        $(and { $(#[$nested_doc:meta])* $nested:ident: $nested_type:ty })?
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $($(#[doc = $help])+ pub $field: $type $(<$inner>)?,)*
            $($(#[$nested_doc])* pub $nested: $nested_type,)?
        }

        impl $name {
            $($crate::pipeline::keywords::setter!($field: $type $(<$inner>)?);)*
            $($crate::pipeline::keywords::setter!($nested: $nested_type);)?

            pub(super) const KEYWORDS: &[Keyword] = &[$(Keyword {
                name: stringify!($field),
                field: stringify!($field),
                group: Group::$group,
                form: $form,
                help: concat!($($help),+).trim_ascii(),
            }),*];

            pub(super) fn field(&self, field: &str) -> serde_json::Value {
                match field {
                    $(stringify!($field) => serde_json::json!(self.$field),)*
                    _ => unreachable!("a keyword names a field"),
                }
            }

            pub(super) fn set_field(
                &mut self,
                field: &str,
                value: serde_json::Value,
            ) -> serde_json::Result<()> {
                match field {
                    $(stringify!($field) => self.$field = serde_json::from_value(value)?,)*
                    _ => unreachable!("a keyword names a field"),
                }
                Ok(())
            }
        }
    };
}

/// A chained setter. That of an optional field takes the value or an `Option`.
macro_rules! setter {
    ($field:ident: Option<$inner:ty>) => {
        #[doc = concat!("Sets the field `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(mut self, $field: impl Into<Option<$inner>>) -> Self {
            self.$field = $field.into();
            self
        }
    };
    ($field:ident: $type:ty) => {
        #[doc = concat!("Sets the field `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $field;
            self
        }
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
            let values = match keyword.form {
                Form::Count(_) => vec![json!(7)],
                Form::CountOrAll => vec![json!(7), json!("all")],
                Form::Pair(_) => vec![json!([7, 3])],
                Form::PairOrAuto(_) => vec![json!([7, 3]), json!("auto")],
                Form::Integer(_) => vec![json!(-7)],
                Form::Real(_) => vec![json!(0.25)],
                Form::Switch => vec![json!(true)],
                Form::Choice(names) => names.iter().map(|name| json!(name)).collect(),
                Form::Vector(_) => vec![json!([0.5, -0.25])],
                Form::Weights(_) => vec![json!("hann")],
                Form::Text(_) => continue,
            };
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
        assert_eq!((settings.nblock, settings.detect.guard), (Some(64), [1, 3]));
        for wrong in [json!(64.5), json!(-1), json!([1, 2]), json!("64")] {
            let error = named("nblock").set(&mut settings, wrong).unwrap_err();
            assert_eq!(error.settings(), ["nblock"]);
        }
    }
}
