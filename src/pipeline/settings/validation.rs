//! The one rule for every language: a setting is refused if it is out of range, if another
//! contradicts it, or if the job would ignore it.

use serde_json::Value;

use super::{Form, Group, Keyword, OnNan, Outputs, Settings, TaskKind};
use crate::base::error::{Error, Result};
use crate::base::setting_name::*;
use crate::base::values::Unit;

/// The farthest that a frame may lie from the start, from the next frame, or between the channels.
const MAX_DISTANCE: u64 = 1 << 56;

/// Pairs of settings that decide the same thing.
const CONFLICTS: [(SettingName, SettingName, &str); 9] = [
    (ALIGN, OFFSET, "the offset"),
    (NCELL, MAX_RANGE, "the lags"),
    (CANCEL, CANCEL_RANGE, "the taps"),
    (CANCEL_BATCHES, CANCEL_WINDOW, "how the taps follow a drift"),
    (PFA, FACTOR, "the threshold"),
    (PULSE_LEN, FRAME_SHAPE, "how the samples are cut"),
    (CALIBRATION, TRANSMITTER_BEARING, "the calibration"),
    (PULSE_LEN, DIMS, "the axes"),
    (PULSE_LEN, CONFIG, "how the samples are cut"),
];

impl Settings {
    pub(in crate::pipeline) fn validate(&self, task: TaskKind, outputs: Outputs) -> Result<()> {
        for keyword in Keyword::all().filter(|keyword| keyword.is_set(self)) {
            let name = SettingName(keyword.field);
            let value = keyword.get(self);
            let fault = match keyword.is_for(task) {
                false => Some(format!("does not apply to the task {task:?}")),
                true => out_of_range(keyword.form, &value),
            };
            let is_given = self.is_given(name);
            let fault = fault.or_else(|| self.unmet_need(&keyword, outputs).filter(|_| is_given));
            if let Some(fault) = fault {
                return Err(Error::invalid(format!("{name} {fault}")));
            }
        }
        if self.sums_frames() && outputs.snapshots {
            return Err(Error::invalid(format!("{SUM} over frames keeps no snapshots")));
        }
        self.contradiction().map_or(Ok(()), |message| Err(Error::invalid(message)))
    }

    /// Whether a setting asks for something in particular. `auto` and off do not.
    fn is_given(&self, SettingName(field): SettingName) -> bool {
        let is_idle = |value: Value| value == "auto" || value == false;
        let never_slides = field == CANCEL_WINDOW.0 && self.cancel_window.given() == Some(0.0);
        self.differs_from_default(field) && !is_idle(self.field(field)) && !never_slides
    }

    /// What else a setting needs before it has any effect.
    fn unmet_need(&self, keyword: &Keyword, outputs: Outputs) -> Option<String> {
        Some(match (keyword.group, keyword.field) {
            (Group::Detect, _) if !outputs.detects() => {
                "is for detection, but neither targets, a mask nor thresholds are asked for".into()
            }
            (Group::Cancel, field) | (_, field @ "excise")
                if field != CANCEL.0 && !self.cancels() =>
            {
                format!("needs {CANCEL}, a number of taps")
            }
            (_, "slide_as_needed")
                if !self.cancel_window.is_auto() && !self.is_given(CANCEL_WINDOW) =>
            {
                format!("needs {CANCEL_WINDOW}")
            }
            (_, "pulses") if self.pulse_len.is_none() => format!("needs {PULSE_LEN}"),
            (_, "baseline") if self.transmitter_bearing.is_none() => {
                format!("needs {TRANSMITTER_BEARING}")
            }
            (_, "above") if self.values == Unit::Complex && self.sum.is_none() => {
                format!("needs a real unit: add {}, power or db", VALUES.set_to("magnitude"))
            }
            _ => return None,
        })
    }

    fn contradiction(&self) -> Option<String> {
        let distances = [
            (START, self.start),
            (OFFSET, self.offset.unwrap_or(0).unsigned_abs()),
            (HOP, self.hop.unwrap_or(0) as u64),
        ];
        let too_far = distances.into_iter().find(|&(_, samples)| samples > MAX_DISTANCE);
        let mut conflict = CONFLICTS.into_iter();
        let conflict =
            conflict.find(|&(first, second, _)| self.is_given(first) && self.is_given(second));
        Some(if let Some((setting, _)) = too_far {
            format!("{setting} is limited to 2^56 samples")
        } else if let Some((first, second, what)) = conflict {
            format!("{first} and {second} both set {what}: use one of them")
        } else if [CPI, NBLOCK, BLOCK_LEN].into_iter().all(|name| self.is_given(name)) {
            format!("{NBLOCK} and {BLOCK_LEN} leave nothing for {CPI} to set: drop one")
        } else if self.sums_frames() && self.on_nan == OnNan::Skip {
            format!("{SUM} over frames needs every frame: give {}", ON_NAN.set_to("refuse"))
        } else if self.sweep_slope.is_some_and(|slope| !slope.is_normal()) {
            format!("{SWEEP_SLOPE} must not be 0")
        } else {
            return None;
        })
    }
}

/// What is wrong with the `value` of a setting that is set. JSON has null for NaN and infinity.
fn out_of_range(form: Form, value: &Value) -> Option<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    if items.is_empty() || items.iter().any(Value::is_null) {
        let several = if value.is_array() { "one or more finite numbers" } else { "finite" };
        return Some(format!("must be {several}"));
    }
    items.iter().filter_map(Value::as_f64).find_map(|number| {
        let wanted = match form {
            Form::Count(_) | Form::CountOrAll | Form::Counts(_) | Form::Positive(_)
                if number < f64::MIN_POSITIVE =>
            {
                "above 0".into()
            }
            Form::NotNegative(_) if number < 0.0 => "0 or more".into(),
            Form::OneOf(choices) if !choices.contains(&(number as usize)) => {
                choices.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ")
            }
            _ => return None,
        };
        Some(format!("is {number}, but must be {wanted}"))
    })
}
