//! `ambfunc_report`: results by name, in memory that it owns.

use std::ffi::{CString, c_char};

use ambfunc::ndarray::Array1;
use ambfunc::pipeline::{self, MapInfo, Target, TaskKind, Warning};
use ambfunc::{AnyArray, Order, Result};

use crate::arguments::spell;
use crate::array::Array;
use crate::value::{Value, c_string};

/// C sees the first two fields.
#[derive(Default)]
#[repr(C)]
pub struct Report {
    first_value: *const Value,
    first_warning: *const Value,
    values: Vec<Value>,
    warnings: Vec<Value>,
    strings: Vec<CString>,
    /// Each description has a vector to itself, so that it never moves.
    arrays: Vec<(Vec<Array>, AnyArray)>,
}

impl Report {
    /// Ends its lists. `ambfunc_report_free` takes it back.
    pub fn hand_over(mut self) -> *mut Self {
        self.values.push(Value::END);
        self.warnings.push(Value::END);
        self.first_value = self.values.as_ptr();
        self.first_warning = self.warnings.as_ptr();
        Box::into_raw(Box::new(self))
    }

    fn keep(&mut self, text: &str) -> *const c_char {
        self.strings.push(c_string(text));
        self.strings[self.strings.len() - 1].as_ptr()
    }

    /// A figure that is not known is left out.
    pub fn number(&mut self, name: &str, figure: impl Into<Option<f64>>) {
        if let Some(number) = figure.into() {
            let name = self.keep(name);
            self.values.push(Value { name, number, ..Value::END });
        }
    }

    pub fn text(&mut self, name: &str, text: &str) {
        let [name, text] = [name, text].map(|each| self.keep(each));
        self.values.push(Value { name, text, ..Value::END });
    }

    pub fn array(&mut self, name: &str, cells: impl Into<Option<AnyArray>>) -> Result<()> {
        let Some(cells) = cells.into() else { return Ok(()) };
        let mut cells = cells.into_order(Order::ColumnMajor)?;
        let data = cells.bytes_mut().as_mut_ptr();
        let description = vec![Array::dense(data, cells.element(), cells.shape())?];
        let name = self.keep(name);
        self.values.push(Value { name, array: description.as_ptr(), ..Value::END });
        self.arrays.push((description, cells));
        Ok(())
    }

    pub fn axes(&mut self, axes: &[(&str, Array1<f64>)]) -> Result<()> {
        axes.iter().try_for_each(|(name, vector)| self.array(name, AnyArray::from(vector)))
    }

    /// Its axes, and the description that `detect` takes.
    pub fn map_info(&mut self, info: &MapInfo) -> Result<()> {
        self.text("description", &serde_json::to_string(info).expect("it is plain data"));
        self.axes(&info.vectors())
    }

    /// A vector for each column, with NaN for what is not known.
    pub fn targets(&mut self, targets: &[Target]) -> Result<()> {
        Target::COLUMNS.iter().try_for_each(|column| {
            let cells = targets.iter().map(|target| (column.of)(target).unwrap_or(f64::NAN));
            self.array(
                &format!("target_{}", column.name),
                AnyArray::from(&Array1::from_iter(cells)),
            )
        })
    }

    pub fn summary(&mut self, summary: &pipeline::Report, task: TaskKind) {
        self.text("device", &summary.device);
        self.number("frames", summary.frames as f64);
        self.number("offset", summary.offset.map(|samples| samples as f64));
        self.number("check_error", summary.check.map(|check| check.error));
        if let Some(check) = summary.check.filter(|check| !check.passed) {
            self.warn("failed-check", &check.to_string());
        }
        summary.warnings.iter().for_each(|warning| self.pass_on(warning, task));
    }

    pub fn pass_on(&mut self, warning: &Warning, task: TaskKind) {
        let kind = serde_json::json!(warning.kind);
        self.warn(kind.as_str().expect("a kind is a name"), &warning.spelled(spell(task)));
    }

    pub fn warn(&mut self, kind: &str, message: &str) {
        let [name, text] = [kind, message].map(|each| self.keep(each));
        self.warnings.push(Value { name, text, ..Value::END });
    }
}
