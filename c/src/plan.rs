//! `ambfunc_plan`: the tasks that fill an array of the caller's.

use ambfunc::internal::{
    Borrowed, CachedPlan, Call, ambgfun_call, as_inputs, check_same_device, follow_arrays,
};
use ambfunc::pipeline::{self, Outputs, Settings, Task, TaskKind};
use ambfunc::{Device, Error, Result};

use crate::arguments::{Arguments, keywords, picked, spell};
use crate::array::Array;
use crate::report::Report;
use crate::status::invalid;
use crate::value::Named;

pub enum Plan {
    Chain(Box<CachedPlan>, TaskKind),
    Ambgfun(Box<Ambgfun>, Device),
}

pub struct Ambgfun {
    settings: Settings,
    cut: Option<String>,
    places: Option<Vec<f64>>,
}

impl Ambgfun {
    fn call<'a>(&self, signals: &'a [Borrowed<'_>]) -> Result<Call<'a>> {
        let Self { settings, cut, places } = self;
        ambgfun_call(&as_inputs(signals)?, settings, cut.as_deref(), places.as_deref())
    }
}

impl Plan {
    pub fn new(task: &str, arrays: &[Borrowed<'_>], given: Named<'_>) -> Result<Self> {
        let (task, own): (_, &[_]) = match task {
            "caf" => (Task::Caf, &[]),
            "snapshots" => (Task::Snapshots, &[]),
            "exact" => (Task::Exact, &[]),
            "cancel" => (Task::Cancel, &[]),
            "doppler" => (Task::Doppler, &[]),
            "range_doppler" => (Task::RangeDoppler { replica: None }, &["replica"]),
            "ambgfun" => return Self::ambgfun(arrays, given),
            other => return Err(invalid(format!("\"{other}\" is no task of a plan"))),
        };
        let arguments = Arguments::sort(given, keywords(task.kind()), own)?;
        let task = match arguments.array("replica")? {
            Some(pulse) => Task::RangeDoppler { replica: Some(pulse.input()?) },
            None => task,
        };
        let plan = arguments.overlay(Settings::default()).and_then(|settings| {
            let settings = follow_arrays(settings, arrays);
            CachedPlan::new(task, &settings, Outputs::default(), &as_inputs(arrays)?)
        });
        Ok(Self::Chain(Box::new(plan.map_err(in_words_of(task.kind()))?), task.kind()))
    }

    fn ambgfun(signals: &[Borrowed<'_>], given: Named<'_>) -> Result<Self> {
        let known = picked(&["sample_rate", "device", "precision"]);
        let arguments = Arguments::sort(given, known, &["cut", "cut_value"])?;
        let ambgfun = Ambgfun {
            settings: follow_arrays(arguments.overlay(Settings::default())?, signals),
            cut: arguments.choice("cut")?,
            places: arguments.numbers("cut_value")?,
        };
        let device = ambgfun.call(signals)?.open_device(ambgfun.settings.device)?;
        Ok(Self::Ambgfun(Box::new(ambgfun), device))
    }

    pub fn result(&self, arrays: &[Borrowed<'_>]) -> Result<Array> {
        let (element, shape) = match self {
            Self::Chain(plan, task) => {
                let shape = plan.shape_for(&as_inputs(arrays)?);
                (plan.element(), shape.map_err(in_words_of(*task))?)
            }
            Self::Ambgfun(ambgfun, _) => {
                let call = ambgfun.call(arrays)?;
                (call.element(), call.shape().to_vec())
            }
        };
        Array::dense(std::ptr::null_mut(), element, &shape)
    }

    /// Returns the chain's summary.
    pub fn run(
        &mut self,
        arrays: &[Borrowed<'_>],
        mut result: Borrowed<'_>,
    ) -> Result<Option<pipeline::Report>> {
        check_same_device(self.device(), arrays.iter().chain([&result]))?;
        let cells = result.output(arrays)?;
        match self {
            Self::Chain(plan, task) => {
                let results = plan.run_into(&as_inputs(arrays)?, cells);
                Ok(Some(results.map_err(in_words_of(*task))?.report))
            }
            Self::Ambgfun(ambgfun, device) => {
                ambgfun.call(arrays)?.run_into(device, cells).map(|()| None)
            }
        }
    }

    /// Of the run on these `arrays` that gave this `summary`.
    pub fn report(
        &self,
        arrays: &[Borrowed<'_>],
        summary: Option<pipeline::Report>,
    ) -> Result<Report> {
        let mut report = Report::default();
        match self {
            Self::Chain(plan, task) => {
                plan.info().map(|info| report.map_info(info)).transpose()?;
                summary.inspect(|summary| report.summary(summary, *task));
                plan.unused_samples().inspect(|warning| report.pass_on(warning, *task));
            }
            Self::Ambgfun(ambgfun, device) => {
                report.axes(&ambgfun.call(arrays)?.axes())?;
                report.text("device", &device.to_string());
            }
        }
        Ok(report)
    }

    fn device(&self) -> &Device {
        match self {
            Self::Chain(plan, _) => plan.device(),
            Self::Ambgfun(_, device) => device,
        }
    }
}

/// Cancellation has shorter names for its settings.
fn in_words_of(task: TaskKind) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), error.spelled(spell(task)))
}
