//! Faults in the Doppler transform and before it.
//!
//! The search meets in the middle, at the buffer that the port transformed:
//!
//! ```text
//! WANT -> unshift -> invert -> snapshots -> misread, pad -> BUFFER
//! GOT -> undo layout -> unshift -> invert                -> BUFFER
//! ```
//!
//! There the padding is a set of cells that can be left free, and by Parseval's theorem the
//! relative error is the same as in the map.

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::fit::Observed;
use super::snapshots::{Snapshots, filled_rows};
use super::step::{ArrayStep, Dims, Rotation, Span, StepSequence};
use super::transform::Transform;
use super::{CauseSearch, Causes, Fault, MAX_CELLS, MIN_CELLS};
use crate::array::zeros;
use crate::golden::Cause;

/// The most cells that are transformed each way round. The likeliest hypotheses come first.
const MAX_TRANSFORMED: usize = 112 << 20;

pub(super) fn search(search: &mut CauseSearch) {
    let got = search.got;
    let want = search.want;
    let len = got.len();
    let [wanted_nfft, columns, pages] = want.dims;
    let nfft = len / (columns * pages);
    let dims = [nfft, columns, pages];
    let is_small = len.min(want.len()) < MIN_CELLS || nfft.min(wanted_nfft) < 2;
    if is_small || !search.has_room_for(Causes::ANY_ONE) {
        return;
    }
    let buffers = [want.len(), len, len].map(|own| {
        (len.max(want.len()) <= MAX_CELLS).then(|| zeros::<Complex64>(own).ok()).flatten()
    });
    let [Some(mut inverted_want), Some(mut result), Some(mut buffer)] = buffers else {
        search.skipped_some = true;
        return;
    };
    let mut planner = FftPlanner::new();
    let of_columns = Transform::of_columns(wanted_nfft);
    of_columns.invert(|cell| want.cell(cell), &mut inverted_want, &mut planner);
    let readings = Snapshots::for_each_shift(&inverted_want, want.dims);
    let filled = filled_rows(&inverted_want, wanted_nfft, search.tolerance);
    let fillings = Filling::all(dims, filled);
    let other_nfft = (nfft != wanted_nfft).then_some(Fault::InMap(ArrayStep::Resample { nfft }));
    // If a column is right already, free cells would only hide the wrong ones, and a guess would
    // fit the rest.
    let dirty = Causes::from_list([Cause::DirtyPadding]);
    let has_right_column = other_nfft.is_none() && has_right_column(search);
    let is_plausible = |causes: Causes| {
        // A WANT without padding may have cut rows off, so GOT's further rows need not be garbage.
        !causes.has(Cause::DirtyPadding)
            || (filled < wanted_nfft && (!has_right_column || causes == dirty))
    };

    let mut passes_left = MAX_TRANSFORMED / len;
    // The layout that was undone to make `result`. Many hypotheses in a row share it.
    let mut undone = None;
    for late in LateSteps::all(dims, got.dims) {
        if !search.has_room_for(late.causes) {
            continue;
        }
        if passes_left == 0 {
            search.skipped_some = true;
            return;
        }
        passes_left -= 1;
        if undone.replace(late.layout) != Some(late.layout) {
            let cell = |position| late.undo_layout.cell(position, &|cell| got.cell(cell));
            result.iter_mut().enumerate().for_each(|(position, slot)| *slot = cell(position));
        }
        unshift(&result, late.shift, dims, &mut buffer);
        late.transform.invert_in_place(&mut buffer, &mut planner);
        let observed = Observed::new(len, search.tolerance, |position| buffer[position]);
        for snapshots in &readings {
            for flips in FLIPS {
                let mut later = late.faults(snapshots.shift, dims);
                later.extend(other_nfft);
                later.extend(flips.iter().copied().map(Fault::InMap));
                let later_causes = Causes::of(&later);
                if !search.has_room_for(later_causes) {
                    continue;
                }
                for filling in
                    fillings.iter().filter(|filling| is_plausible(filling.causes.and(later_causes)))
                {
                    let filled =
                        |cell| filling.chain.cell(cell, &|cell| snapshots.cell(filling.rows, cell));
                    let predicted = |position| flipped(flips, late.transform, position, &filled);
                    let faults = || filling.faults().chain(later.iter().copied()).collect();
                    search.test(filling.causes.and(later_causes), &observed, predicted, faults);
                }
            }
        }
    }
}

/// Copies an array of `dims` while undoing its `shift`, a column at a time.
fn unshift(shifted: &[Complex64], shift: Rotation, dims: Dims, plain: &mut [Complex64]) {
    let [rows, columns, pages] = dims;
    let offsets = shift.offsets(dims);
    for (nth, column) in plain.chunks_mut(rows).enumerate() {
        let source = (nth + offsets[1]) % columns + (nth / columns + offsets[2]) % pages * columns;
        let (end, start) = shifted[source * rows..][..rows].split_at(offsets[0]);
        column[..start.len()].copy_from_slice(start);
        column[start.len()..].copy_from_slice(end);
    }
}

/// Whether GOT equals WANT in some column that is not zero.
fn has_right_column(search: &CauseSearch) -> bool {
    let CauseSearch { got, want, tolerance, .. } = *search;
    let rows = want.dims[0];
    let unit = got.peak / want.peak;
    (0..want.cells.len()).step_by(rows).any(|start| {
        let energy = |cell: &dyn Fn(usize) -> Complex64| {
            (start..start + rows).map(|i| cell(i).norm_sqr()).sum::<f64>()
        };
        energy(&|i| got.cell(i) * unit - want.cell(i))
            < tolerance * tolerance * energy(&|i| want.cell(i))
    })
}

/// One way to fill the transform's buffer from `rows` rows of snapshots.
struct Filling {
    rows: usize,
    chain: StepSequence,
    causes: Causes,
}

impl Filling {
    fn all(dims: Dims, filled_rows: usize) -> Vec<Self> {
        let [nfft, columns, pages] = dims;
        let single: Vec<_> = ArrayStep::misreadings(dims).chain([ArrayStep::RealPart]).collect();
        let mut misreadings = vec![Vec::new()];
        misreadings.extend(single.iter().map(|&step| vec![step]));
        for &first in &single {
            let others = single.iter().filter(|second| second.causes().ne(first.causes()));
            misreadings.extend(others.map(|&second| vec![first, second]));
        }
        let packings = || [None].into_iter().chain(Span::all(dims).iter().copied().map(Some));

        let mut fillings = Vec::new();
        let mut add = |rows, steps: &[ArrayStep]| {
            let causes = Causes::of_steps(steps);
            fillings.push(Self {
                rows,
                chain: StepSequence::new([rows, columns, pages], steps.to_vec()),
                causes,
            });
        };
        misreadings.iter().for_each(|steps| add(nfft, steps));

        for more in [false, true] {
            let rows = if more { filled_rows + 1 } else { filled_rows - 1 };
            for packed in packings().filter(|_| (2..=nfft).contains(&rows)) {
                let pad = ArrayStep::Pad { nfft, packed, dirty: false };
                add(filled_rows, &[ArrayStep::RowCount { more }, pad]);
            }
        }

        // A window fades the last rows into the rounding errors, the more of them the longer it is.
        for rows in (filled_rows..nfft).take(6 + (nfft / 1024).min(64)) {
            for (packed, dirty) in packings().flat_map(|packed| [(packed, false), (packed, true)]) {
                let pad = [ArrayStep::Pad { nfft, packed, dirty }];
                for steps in &misreadings {
                    add(rows, &[&steps[..], &pad].concat());
                    if rows == filled_rows && packed.is_none() && dirty && !steps.is_empty() {
                        add(rows, &[&pad, &steps[..]].concat());
                    }
                }
            }
        }
        fillings.sort_by_key(|filling| filling.causes.len());
        fillings
    }

    fn faults(&self) -> impl Iterator<Item = Fault> {
        self.chain.steps().map(|step| Fault::InSnapshots { step, rows: self.rows })
    }
}

/// The transform that the port ran, and how its result was moved on the way to GOT.
struct LateSteps {
    transform: Transform,
    shift: Rotation,
    layout: Option<ArrayStep>,
    /// From GOT back to the transform's shifted result.
    undo_layout: StepSequence,
    /// The causes that it has whatever WANT's shift is.
    causes: Causes,
}

impl LateSteps {
    fn all(dims: Dims, got_dims: Dims) -> Vec<Self> {
        let [rows, columns, pages] = dims;
        let mut transforms = vec![Transform::of_columns(rows)];
        if columns > 1 {
            transforms.extend([
                Transform { fast: rows, slow: columns },
                Transform { fast: columns, slow: rows },
            ]);
            transforms.dedup();
        }
        let mut long = vec![rows, rows * columns, rows * columns * pages];
        long.dedup();
        let long: Vec<_> = long[1..].iter().copied().map(Transform::of_columns).collect();
        let mut all = Vec::new();
        for layout in [None].into_iter().chain(ArrayStep::layouts(dims).map(Some)) {
            let undo_layout = StepSequence::new(got_dims, layout.map(ArrayStep::inverse));
            if undo_layout.dims != dims {
                continue;
            }
            // Only a shift of every axis moves the pages.
            for shift in
                Rotation::all(dims).into_iter().filter(|shift| shift.axes[0] || !shift.axes[2])
            {
                for &transform in transforms.iter().chain(&long) {
                    let undo_layout = undo_layout.clone();
                    let mut late =
                        Self { transform, shift, layout, undo_layout, causes: Causes(0) };
                    late.causes = Causes::of(&late.faults(shift, dims));
                    all.push(late);
                }
            }
        }
        all
    }

    fn faults(&self, want_shift: Rotation, dims: Dims) -> Vec<Fault> {
        let mut faults = Vec::new();
        if self.transform.slow > 1 {
            faults.push(Fault::TwoDimensional { swapped: self.transform.fast != dims[0] });
        } else if self.transform.fast > dims[0] {
            faults.push(Fault::OneLongTransform { len: self.transform.fast });
        }
        let shift = self.shift.difference(want_shift, dims);
        faults.extend(shift.map(|shift| Fault::InMap(ArrayStep::Shift(shift))));
        faults.extend(self.layout.map(Fault::InMap));
        faults
    }
}

const BACKWARD: ArrayStep = ArrayStep::NegateFrequency { centred: false };
/// Steps on the transform's result that need no transform of their own, since they only mirror its
/// input.
const FLIPS: [&[ArrayStep]; 6] = [
    &[],
    &[ArrayStep::Conjugate],
    &[BACKWARD],
    &[ArrayStep::RealPart],
    &[BACKWARD, ArrayStep::Conjugate],
    &[BACKWARD, ArrayStep::RealPart],
];

/// A cell of the buffer whose transform is that of `input` after `flips`.
fn flipped(
    flips: &[ArrayStep],
    transform: Transform,
    position: usize,
    input: &impl Fn(usize) -> Complex64,
) -> Complex64 {
    let Some((last, earlier)) = flips.split_last() else { return input(position) };
    let mirrored = flipped(earlier, transform, transform.mirror(position), input);
    match last {
        ArrayStep::Conjugate => mirrored.conj(),
        ArrayStep::RealPart => {
            (flipped(earlier, transform, position, input) + mirrored.conj()) / 2.0
        }
        _ => mirrored,
    }
}
