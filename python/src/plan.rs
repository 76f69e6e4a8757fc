//! Plans on the caller's arrays, and detection in a map.

use ambfunc::Device;
use ambfunc::internal::{Borrowed, CachedPlan, as_inputs, check_same_device};
use ambfunc::pipeline::{MapInfo, Outputs, Task, TaskKind};
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::elements::numpy_name;
use crate::errors::{exception, messages};
use crate::host_array::{HostArray, NamedAxes, named_axes};
use crate::settings;
use crate::targets::{OF_ANY_MAP, Table, table};
use crate::work::{InTurns, detached, released};

#[pyclass(frozen, module = "ambfunc._native")]
pub struct Plan {
    plan: InTurns<CachedPlan>,
    task: TaskKind,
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
        let chosen = replica.and_then(|replica| settings::task(task, replica));
        let chosen = chosen.map_err(|error| exception(error, TaskKind::RangeDoppler))?;
        let (task, tensors) = (chosen.kind(), &dlpack::borrow_all(&inputs)?);
        let plan = detached(py, || {
            let settings = settings::parse(fields, tensors)?;
            CachedPlan::new(chosen, &settings, Outputs::default(), &as_inputs(tensors)?)
        });
        let plan = plan.map_err(|error| exception(error, task))?;

        let mut warnings = messages(&plan.report().warnings, task);
        warnings.extend(messages(plan.unused_samples().as_slice(), task));
        let example = |tensor: &Borrowed<'_>| (tensor.shape.clone(), numpy_name(tensor.element));
        Ok(Self {
            task,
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
        shape.map_err(|error| exception(error, self.task))
    }

    /// Returns the warnings about these frames.
    fn run(&self, py: Python<'_>, inputs: Vec<Lent<'_>>, out: Lent<'_>) -> PyResult<Vec<String>> {
        let tensors = &dlpack::borrow_all(&inputs)?;
        let mut result = dlpack::borrow(&out)?;
        let warnings = self.plan.with(py, |plan| {
            check_same_device(&self.device, tensors.iter().chain([&result]))?;
            let mut report = plan.run_into(&as_inputs(tensors)?, result.output(tensors)?)?.report;
            report.warnings.retain(|warning| !plan.report().warnings.contains(warning));
            Ok(messages(&report.warnings, self.task))
        });
        warnings.map_err(|error| exception(error, self.task))
    }
}

/// Frees the plans that earlier calls have left for later ones, and returns how many there were.
#[pyfunction]
pub fn free_plans(py: Python<'_>) -> usize {
    py.detach(CachedPlan::free_all)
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
) -> PyResult<(Table, [Option<HostArray>; 2])> {
    let tensors = &[dlpack::borrow(&map)?];
    let planned = plan.and_then(|plan| plan.info.as_ref());
    released(py, || {
        let settings = settings::parse(fields, tensors)?;
        let assumed = || MapInfo::assumed(tensors[0].input()?, settings.doppler_dim.unwrap_or(1));
        let mut info = planned.cloned().map_or_else(assumed, Ok)?;
        info.start = places.0.unwrap_or(info.start);
        info.hop = places.1.unwrap_or(info.hop);

        let inputs = as_inputs(tensors)?;
        let outputs = Outputs::default().targets(true).mask(wanted[0]).threshold(wanted[1]);
        let mut plan = CachedPlan::new(Task::Detect(&info), &settings, outputs, &inputs)?;
        check_same_device(plan.device(), tensors)?;
        let results = plan.run(&inputs)?;
        Ok((
            table(&results.targets, plan.info().unwrap_or(&info), OF_ANY_MAP),
            [results.mask, results.threshold].map(|cells| cells.map(HostArray)),
        ))
    })
}
