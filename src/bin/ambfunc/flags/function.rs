//! What `fft`, `xcorr` and `ambgfun` share: their flags, and the way from files to a summary.

use std::ffi::{OsStr, OsString};
use std::fmt;

use ambfunc::internal::Call;
use ambfunc::io::Sampled;
use ambfunc::io::output::{ArrayWriter, OutputSet, Pages, refuse_overwriting};
use ambfunc::ndarray::Axis;
use ambfunc::{AnyArray, Error, ErrorKind, Precision, Result, Unit};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Outcome;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Running, SettingFlags};
use crate::flags::{JsonFlag, OrderFlag, number};
use crate::output::print;

#[derive(clap::Args)]
pub struct FunctionFlags {
    /// What the output's cells hold. The default is what MATLAB returns
    #[arg(long, ignore_case = true)]
    pub values: Option<Unit>,
    /// Write a boolean mask: value > X
    #[arg(long, value_name = "X", value_parser = number::real, allow_hyphen_values = true)]
    above: Option<f64>,
    #[command(flatten)]
    storage: OrderFlag,
    /// Compare with a plain version in double precision and the defining sum, and print the error
    #[arg(long)]
    check: bool,
    /// Exchanges the real and the imaginary parts of complex inputs
    #[arg(long)]
    swap_iq: bool,
    #[command(flatten)]
    raw: RawFlags,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    run: SettingFlags<Running>,
}

/// The arrays of a call.
pub struct CallInputs {
    pub x: AnyArray,
    pub y: Option<AnyArray>,
    /// What the files of a pair state.
    pub sample_rates: [Option<f64>; 2],
    /// The files that an error in the call's arguments is about.
    pub names: String,
}

/// What a call reports, in JSON and in words.
#[derive(Default, Serialize)]
pub struct CallSummary {
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip)]
    lines: Vec<String>,
    #[serde(skip)]
    failed_its_check: bool,
}

impl CallSummary {
    pub fn add(&mut self, key: &str, value: Value, line: String) {
        self.fields.insert(key.into(), value);
        self.lines.push(line);
    }
}

impl fmt::Display for CallSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines.join("\n"))
    }
}

impl FunctionFlags {
    pub fn read(
        &self,
        x: &OsString,
        y: Option<&OsString>,
        outputs: &[&OsString],
    ) -> Result<CallInputs> {
        if self.above.is_some() && self.unit() == Unit::Complex {
            let message = "--above compares real values: add --values magnitude, power or db";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let names: Vec<_> = [x].into_iter().chain(y).collect();
        refuse_overwriting(&names, outputs)?;
        let (mut x, mut y, sample_rates) = match y {
            None => (self.raw.read(x)?, None, [None; 2]),
            Some(y) => {
                let [x, y] = Sampled::read_both([x, y], &self.raw.options())?;
                x.warnings.iter().chain(&y.warnings).for_each(print::file_warning);
                (x.array, Some(y.array), [x.sample_rate, y.sample_rate])
            }
        };
        [&mut x].into_iter().chain(&mut y).filter(|_| self.swap_iq).for_each(AnyArray::swap_iq);
        let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
        Ok(CallInputs { x, y, sample_rates, names: names.join(" and ") })
    }

    pub fn precision(&self) -> Option<Precision> {
        self.run.settings().precision
    }

    /// Starts the output, with the axes as row vectors where the format has room for them.
    pub fn create(&self, name: &OsStr, call: &Call) -> Result<ArrayWriter> {
        let element = call.measured_element(self.unit(), self.above);
        let mut writer =
            ArrayWriter::create(name, element, call.shape(), Pages::Single, self.storage.order)?;
        if writer.holds_variables() {
            for (name, values) in call.axes() {
                writer.add_variable(name, &AnyArray::from(&values.insert_axis(Axis(0))))?;
            }
        }
        Ok(writer)
    }

    pub fn run(&self, call: &Call, inputs: &CallInputs) -> Result<(AnyArray, CallSummary)> {
        let device = call.open_device(self.run.settings().device)?;
        let result = call.run(&device)?;

        let mut summary = CallSummary::default();
        let shape = if call.shape().is_empty() { "1".into() } else { print::shape(call.shape()) };
        let element = call.measured_element(self.unit(), self.above);
        let line = format!("{shape} {element}, computed on {device}");
        summary.add("shape", json!(call.shape()), line);
        summary.fields.insert("device".into(), json!(device.to_string()));
        summary.fields.insert("precision".into(), json!(call.precision()));
        if self.check {
            let check = call.check(&device, &result)?;
            summary.add("check", json!(check), format!("check: {check}"));
            summary.failed_its_check = !check.passed;
        }
        if !summary.failed_its_check {
            self.refuse_overflow(&result, call.precision(), inputs)?;
        }
        Ok((result, summary))
    }

    /// An infinite input spreads, as in MATLAB. A result that becomes infinite by itself is wrong.
    fn refuse_overflow(
        &self,
        result: &AnyArray,
        precision: Precision,
        inputs: &CallInputs,
    ) -> Result<()> {
        let largest = |array| Call::peak(array).map_or(0.0, |(_, magnitude)| magnitude);
        let limit = if precision == Precision::Single { f32::MAX.into() } else { f64::MAX };
        let limit = if self.unit() == Unit::Power { limit.sqrt() } else { limit };
        let mut arrays = [&inputs.x].into_iter().chain(&inputs.y);
        if largest(result) > limit && arrays.all(|input| largest(input).is_finite()) {
            let message = format!(
                "the result is too large for {precision} precision: check the samples' type, or \
                 use --precision double"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message).about(&inputs.names));
        }
        Ok(())
    }

    /// Completes the output, which then waits to be committed.
    pub fn stage(
        &self,
        mut writer: ArrayWriter,
        call: &Call,
        result: AnyArray,
        summary: &mut CallSummary,
    ) -> Result<OutputSet> {
        let path = writer.path().display().to_string();
        let cells = call.measure(&result, self.unit(), self.above)?.unwrap_or(result);
        writer.append(&cells)?;
        summary.add("output", json!(path), format!("wrote {path}"));
        writer.finish()
    }

    pub fn print(&self, summary: &CallSummary) -> Result<Outcome> {
        print::summary(summary, &self.json)?;
        Ok(if summary.failed_its_check { Outcome::Mismatch } else { Outcome::Done })
    }

    fn unit(&self) -> Unit {
        self.values.unwrap_or_default()
    }
}
