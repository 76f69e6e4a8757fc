//! Mistakes that a port makes as it reads its inputs. No setting stands for them.

use ndarray::{Array1, ArrayD, Axis, Order};
use num_complex::Complex64;

use super::Search;
use super::candidate::Candidate;
use super::trials::Trials;
use crate::array::AnyArray;
use crate::pipeline::{Dim, Task};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mistake {
    /// The reference and the surveillance signal are exchanged.
    SwappedSignals,
    /// I and Q are exchanged in this input alone.
    SwappedIq(usize),
    /// The imaginary parts are dropped.
    RealOnly,
    /// I0 I1 Q0 Q1 is read as I0 Q0 I1 Q1, along this axis.
    LaneOrder(usize),
    /// Samples that lie in one storage order fill an array of this shape in the other.
    InputOrder { shape: Vec<usize>, fills_rows: bool },
    /// The input is rotated by so many places along this axis.
    InputShift { axis: usize, places: isize },
    /// So many zeros come before each pulse along this axis, as in an uncropped convolution.
    LateEcho { axis: usize, places: usize },
    /// The exact CAF wraps around signals of this length, and still shifts the reference.
    Wrapped(usize),
    /// The replica is conjugated, or runs backwards, or both.
    Replica { is_conjugated: bool, is_reversed: bool },
    /// These are added to the first input and to any others.
    Offset([Complex64; 2]),
}

impl Mistake {
    /// Those that a port of this call could make. Offsets have to be solved for.
    pub fn all(trials: &Trials<'_>, call: &Candidate) -> Vec<Self> {
        let (task, inputs) = (trials.search.task, trials.search.inputs);
        let first = &inputs[0];
        let is_vector = first.shape().contains(&first.len());
        let samples = call.settings.dims.clone().unwrap_or_default().position(Dim::Samples);
        let mut mistakes = Vec::new();
        if matches!(task, Task::Caf | Task::Exact) {
            mistakes.push(Self::SwappedSignals);
        } else {
            for (axis, &len) in first.shape().iter().enumerate().filter(|(_, len)| **len > 3) {
                let half = len as isize / 2;
                let places = [1, -1, half, -half].into_iter().take(3 + len % 2);
                mistakes.extend(places.map(|places| Self::InputShift { axis, places }));
            }
        }
        let are_alike = is_vector && inputs.iter().all(|input| input.len() == first.len());
        if matches!(task, Task::Exact) && are_alike && call.get("correlation") != "circular" {
            mistakes.push(Self::Wrapped(first.len()));
        }
        if inputs.iter().all(|input| input.element().complex) {
            mistakes.push(Self::RealOnly);
            let longest = first.shape().iter().position(|&len| len == first.len());
            mistakes.extend(longest.or(samples).map(Self::LaneOrder));
            if inputs.len() > 1 || matches!(task, Task::RangeDoppler { replica: Some(_) }) {
                mistakes.extend((0..inputs.len()).map(Self::SwappedIq));
            }
        }
        if let Some(len) = replica_of(task).map(|samples| samples.len()) {
            if let Some(axis) = samples.filter(|_| !is_vector && len > 1) {
                // Those of `filter` or 'full', and of 'same' in NumPy and in MATLAB.
                let mut delays = vec![len - 1, len / 2, (len - 1) / 2];
                delays.dedup();
                mistakes.extend(delays.into_iter().map(|places| Self::LateEcho { axis, places }));
            }
            let replica = |[is_conjugated, is_reversed]: [bool; 2]| Self::Replica {
                is_conjugated,
                is_reversed,
            };
            mistakes.extend([[true, false], [false, true], [true, true]].map(replica));
        }
        let len = call.number("block_len").max(call.number("pulse_len")) as usize;
        let shape = match (is_vector, call.number("nblock") as usize) {
            (false, _) => first.shape().to_vec(),
            (true, 0) => vec![len, first.len() / len.max(1)],
            (true, blocks) => vec![len, blocks],
        };
        if !shape.contains(&0) {
            let in_order = |fills_rows| Self::InputOrder { shape: shape.clone(), fills_rows };
            mistakes.extend([true, false].map(in_order));
        }
        mistakes
    }

    /// The inputs as the port has them, or the replica if the mistake is in that.
    pub fn apply(&self, search: &Search<'_>) -> Vec<AnyArray> {
        let mut arrays: Vec<_> = search.inputs.iter().map(AnyArray::to_complex).collect();
        match self {
            &Self::Replica { is_conjugated, is_reversed } => {
                let mut samples = replica_of(search.task).unwrap_or_default();
                samples.iter_mut().filter(|_| is_conjugated).for_each(|z| *z = z.conj());
                if is_reversed {
                    samples.reverse();
                }
                arrays = vec![Array1::from(samples).into_dyn()];
            }
            Self::SwappedSignals => arrays.swap(0, 1),
            Self::SwappedIq(input) => arrays[*input].mapv_inplace(|z| Complex64::new(z.im, z.re)),
            Self::RealOnly => arrays.iter_mut().flatten().for_each(|sample| sample.im = 0.0),
            Self::LaneOrder(axis) => arrays.iter_mut().for_each(|array| mix_lanes(array, *axis)),
            Self::InputOrder { shape, fills_rows } => {
                arrays.iter_mut().for_each(|array| reorder(array, shape, *fills_rows));
            }
            &Self::InputShift { axis, places } => {
                let len = arrays[0].len_of(Axis(axis)) as isize;
                let sources = (0..len).map(|index| (index - places).rem_euclid(len) as usize);
                arrays[0] = arrays[0].select(Axis(axis), &sources.collect::<Vec<_>>());
            }
            &Self::LateEcho { axis, places } => {
                let mut shape = arrays[0].shape().to_vec();
                shape[axis] += places;
                let mut late = ArrayD::zeros(shape);
                late.slice_axis_mut(Axis(axis), (places..).into()).assign(&arrays[0]);
                arrays[0] = late;
            }
            // The reference lies over the second of three periods, for lags on either side of 0.
            &Self::Wrapped(len) => {
                let [reference, period] = [0, 1].map(|of| arrays[of].iter().copied());
                let late = std::iter::repeat_n(Complex64::ZERO, len).chain(reference).collect();
                let periodic = period.cycle().take(3 * len).collect();
                arrays = [late, periodic].map(Array1::into_dyn).into();
            }
            Self::Offset(offsets) => {
                for (index, array) in arrays.iter_mut().enumerate() {
                    *array += offsets[index.min(1)];
                }
            }
        }
        arrays.iter().map(AnyArray::from).collect()
    }
}

fn replica_of(task: Task<'_>) -> Option<Vec<Complex64>> {
    let Task::RangeDoppler { replica } = task else { return None };
    let replica = replica?.as_signals("replica").ok()?;
    let mut samples = vec![Complex64::ZERO; replica.view().len_of(0)];
    replica.read_run(Default::default(), &mut samples);
    Some(samples)
}

fn mix_lanes(array: &mut ArrayD<Complex64>, axis: usize) {
    let len = array.len();
    let of_vector = array.shape().iter().position(|&other| other == len);
    let axis = of_vector.unwrap_or(axis.min(array.ndim() - 1));
    for mut samples in array.lanes_mut(Axis(axis)) {
        for first in (0..samples.len() / 2).map(|pair| 2 * pair) {
            let [a, b] = [samples[first], samples[first + 1]];
            samples[first] = Complex64::new(a.re, b.re);
            samples[first + 1] = Complex64::new(a.im, b.im);
        }
    }
}

/// Only as many samples as the `shape` holds are moved.
fn reorder(array: &mut ArrayD<Complex64>, shape: &[usize], fills_rows: bool) {
    let [filled, read] = match fills_rows {
        true => [Order::RowMajor, Order::ColumnMajor],
        false => [Order::ColumnMajor, Order::RowMajor],
    };
    let samples = array.t().iter().copied().take(shape.iter().product()).collect();
    let samples = Array1::from_vec(samples);
    let Ok(misread) = samples.to_shape((shape, filled)) else { return };
    let mut in_columns = array.view_mut().reversed_axes();
    in_columns.iter_mut().zip(&misread.flatten_with_order(read)).for_each(|(to, from)| *to = *from);
}
