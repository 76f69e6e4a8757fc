//! Plans on the caller's arrays, and detection in a map.

use ambfunc::Device;
use ambfunc::internal::{
    Borrowed, KeptPlan, Vocabulary, as_inputs, check_same_device, describe_map,
};
use ambfunc::pipeline::{MapInfo, Outputs, Target, Task};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::elements::numpy_name;
use crate::errors::{exception, messages};
use crate::host_array::{HostArray, NamedAxes, named_axes};
use crate::settings;
use crate::work::{InTurns, detached, released};

#[pyclass(frozen, module = "ambfunc._native")]
pub struct Plan {
    plan: InTurns<KeptPlan>,
    vocabulary: Vocabulary,
    info: Option<MapInfo>,
    device: Device,
    #[pyo3(get)]
    dtype: Option<&'static str>,
    #[pyo3(get)]
    shape: Vec<usize>,
    #[pyo3(get)]
    warnings: Vec<String>,
    /// The shape and the type of each array that it was made for.
    #[pyo3(get)]
    examples: Vec<(Vec<usize>, Option<&'static str>)>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        task: &str,
        inputs: Vec<Lent<'_>>,
        fields: &str,
        replica: Option<Lent<'_>>,
    ) -> PyResult<Self> {
        let replica = replica.as_ref().map(dlpack::borrow).transpose()?;
        let replica = replica.as_ref().map(Borrowed::input).transpose();
        let replica = replica.map_err(|error| exception(error, Vocabulary::RangeDoppler))?;
        let (task, vocabulary) = match task {
            "caf" => (Task::Caf, Vocabulary::Caf),
            "snapshots" => (Task::Snapshots, Vocabulary::Snapshots),
            "range_doppler" => (Task::RangeDoppler { replica }, Vocabulary::RangeDoppler),
            "exact" => (Task::Exact, Vocabulary::Exact),
            "doppler" => (Task::Doppler, Vocabulary::Doppler),
            "cancel" => (Task::Cancel, Vocabulary::Cancel),
            other => return Err(PyValueError::new_err(format!("{other} is no task"))),
        };
        let tensors = &dlpack::borrow_all(&inputs)?;
        let plan = detached(py, || {
            let settings = settings::parse(fields, tensors)?;
            KeptPlan::new(task, &settings, Outputs::default(), &as_inputs(tensors)?)
        });
        let plan = plan.map_err(|error| exception(error, vocabulary))?;

        let mut warnings = messages(&plan.report().warnings, vocabulary);
        warnings.extend(messages(plan.unused_samples().as_slice(), vocabulary));
        let example = |tensor: &Borrowed<'_>| (tensor.shape.clone(), numpy_name(tensor.element));
        Ok(Self {
            vocabulary,
            info: plan.info().cloned(),
            device: plan.device().clone(),
            dtype: numpy_name(plan.element()),
            shape: plan.report().shape.clone(),
            warnings,
            examples: tensors.iter().map(example).collect(),
            plan: InTurns::new(plan),
        })
    }

    #[getter]
    fn device(&self) -> String {
        self.device.to_string()
    }

    fn axes(&self) -> NamedAxes {
        named_axes(&self.info.as_ref().map(MapInfo::vectors).unwrap_or_default())
    }

    fn shape_for(&self, py: Python<'_>, inputs: Vec<Lent<'_>>) -> PyResult<Vec<usize>> {
        let tensors = &dlpack::borrow_all(&inputs)?;
        let shape = self.plan.with(py, |plan| plan.shape_for(&as_inputs(tensors)?));
        shape.map_err(|error| exception(error, self.vocabulary))
    }

    /// Returns the warnings about these frames.
    fn run(&self, py: Python<'_>, inputs: Vec<Lent<'_>>, out: Lent<'_>) -> PyResult<Vec<String>> {
        let tensors = &dlpack::borrow_all(&inputs)?;
        let mut result = dlpack::borrow(&out)?;
        let warnings = self.plan.with(py, |plan| {
            check_same_device(&self.device, tensors.iter().chain([&result]))?;
            let report = plan.run_into(&as_inputs(tensors)?, result.output(tensors)?)?.report;
            Ok(messages(&report.warnings[plan.report().warnings.len()..], self.vocabulary))
        });
        warnings.map_err(|error| exception(error, self.vocabulary))
    }
}

/// Frees the plans that earlier calls have left for later ones, and returns how many there were.
#[pyfunction]
pub fn free_plans(py: Python<'_>) -> usize {
    py.detach(KeptPlan::free_all)
}

/// The fields of a [`Target`], with NaN for what is not known.
pub type TargetRow = (u64, usize, usize, f64, f64, f64, f64, f64, f64, f64, f64);

pub fn target_row(target: &Target) -> TargetRow {
    let Target { frame, row, col, snr_db, power_db, .. } = *target;
    let Target { time_s, range_m, doppler_hz, range_rate_mps, mid_time_s, noise_db, .. } = *target;
    let optional = [time_s, range_m, doppler_hz, range_rate_mps, mid_time_s, noise_db];
    let [time, range, doppler, rate, middle, noise] =
        optional.map(|known| known.unwrap_or(f64::NAN));
    (frame, row, col, snr_db, time, range, doppler, rate, middle, power_db, noise)
}

/// `places` are the `start` and the `hop` of the pages, where they are not the plan's.
/// `wanted` and the result's arrays are the mask and the thresholds.
#[pyfunction]
pub fn detect(
    py: Python<'_>,
    map: Lent<'_>,
    plan: Option<&Plan>,
    fields: &str,
    places: (Option<u64>, Option<u64>),
    wanted: [bool; 2],
) -> PyResult<(Vec<TargetRow>, [Option<HostArray>; 2])> {
    let tensors = &[dlpack::borrow(&map)?];
    let planned = plan.and_then(|plan| plan.info.as_ref());
    released(py, || {
        let settings = settings::parse(fields, tensors)?;
        let mut info = describe_map(&tensors[0], planned, &settings)?;
        info.start = places.0.unwrap_or(info.start);
        info.hop = places.1.unwrap_or(info.hop);

        let inputs = as_inputs(tensors)?;
        let outputs = Outputs::default().targets(true).mask(wanted[0]).threshold(wanted[1]);
        let mut plan = KeptPlan::new(Task::Detect(&info), &settings, outputs, &inputs)?;
        check_same_device(plan.device(), tensors)?;
        let results = plan.run(&inputs)?;
        Ok((
            results.targets.iter().map(target_row).collect(),
            [results.mask, results.threshold].map(|cells| cells.map(HostArray)),
        ))
    })
}
