//! Faults that only move or flip the cells of the finished map. They may have happened in any
//! order.

use num_complex::Complex64;

use super::fit::Observed;
use super::step::{ArrayStep, Dims, Edge, HalfLayout, Rotation, StepSequence, UNKNOWN};
use super::{CauseSearch, Causes, Fault, MIN_CELLS};
use crate::golden::Cause;

pub(super) const MAX_STEPS: usize = 3;
/// The furthest offset along one axis, and along each of two.
const MAX_OFFSET: isize = 16;
const MAX_DIAGONAL_OFFSET: isize = 4;
/// In a shorter spectrum, N/2+1 bins could match by chance.
const MIN_HALVED_LEN: usize = 8;

/// Tries up to `max_steps` of the common steps, and each rarer one beside one of those.
pub(super) fn search(search: &mut CauseSearch, max_steps: usize) {
    let got = search.got;
    let dims = search.want.dims;
    let observed = Observed::new(got.len(), search.tolerance, |position| got.cell(position));
    // Two shifts are one cause, and any other step is one of its own.
    let useful_steps = search.found.first().map_or(max_steps, |(best, _)| best.len() + 1);
    let mut hypotheses = sequences(dims, max_steps.min(useful_steps));
    let short = sequences(dims, 1);
    let is_large = got.len().min(search.want.len()) >= MIN_CELLS;
    if is_large {
        for step in rarer_steps(search) {
            hypotheses.extend(short.iter().map(|earlier| [&earlier[..], &[step]].concat()));
        }
    }
    hypotheses.sort_by_cached_key(|steps| Causes::of_steps(steps).len());
    for steps in &hypotheses {
        test(search, &observed, steps, steps);
    }
    if is_large {
        half_spectra(search, &observed, &short);
        short.iter().for_each(|earlier| offsets(search, &observed, earlier));
    }
}

/// Tries `steps`, of which those in `blamed` are the faults.
fn test(
    search: &mut CauseSearch,
    observed: &Observed<impl Fn(usize) -> Complex64>,
    steps: &[ArrayStep],
    blamed: &[ArrayStep],
) {
    let want = search.want;
    let causes = Causes::of_steps(blamed);
    if !search.has_room_for(causes) {
        return;
    }
    let chain = StepSequence::new(want.dims, steps.iter().copied());
    if chain.dims == search.got.dims {
        let predicted = |position| chain.cell(position, &|cell| want.cell(cell));
        let faults = || blamed.iter().copied().map(Fault::InMap).collect();
        search.test(causes, observed, predicted, faults);
    }
}

fn rarer_steps(search: &CauseSearch) -> Vec<ArrayStep> {
    let CauseSearch { got, want, .. } = *search;
    if got.len() != want.len() {
        // A complex map can be transformed back, which checks all of its cells.
        let step = ArrayStep::Resample { nfft: got.dims[0] };
        return Vec::from_iter((got.is_real() && want.is_real()).then_some(step));
    }
    [[true, false, false], [false, true, false], [true, true, false], [false, false, true]]
        .map(|axes| ArrayStep::Reverse { axes })
        .into()
}

/// Tries the bins of a real-to-complex plan. Those are unshifted, so WANT's shift is undone first.
fn half_spectra(
    search: &mut CauseSearch,
    observed: &Observed<impl Fn(usize) -> Complex64>,
    later_steps: &[Vec<ArrayStep>],
) {
    let dims = search.want.dims;
    if dims[0] < MIN_HALVED_LEN {
        return;
    }
    let got = search.got;
    // Cells that are merely empty hold rounding errors. Those that no plan wrote are exactly zero.
    let unwritten = (dims[0] - 1) / 2 * dims[1] * dims[2];
    let zeros = (0..got.len()).filter(|&cell| got.cell(cell) == Complex64::ZERO);
    let layouts: &[_] = if got.len() != search.want.len() {
        &[HalfLayout::Alone]
    } else if zeros.count() >= unwritten {
        &[HalfLayout::InColumns, HalfLayout::Packed]
    } else {
        return;
    };
    // Without phases, a real map cannot show whether the input was real.
    let inputs: &[_] = if search.want.is_real() { &[false] } else { &[false, true] };
    for &real_input in inputs {
        for &layout in layouts {
            let half = ArrayStep::HalfSpectrum { layout, real_input };
            for axes in [[false; 3], [true, false, false], [true; 3]] {
                let shift = ArrayStep::Shift(Rotation { axes, inverse: false });
                let both = [shift.inverse(), half];
                let steps = if axes[0] { &both[..] } else { &both[1..] };
                if layout == HalfLayout::InColumns {
                    test(search, observed, &[shift.inverse(), half, shift], &[half]);
                }
                for later in later_steps {
                    let steps = [steps, later].concat();
                    test(search, observed, &steps, &steps);
                }
            }
        }
    }
}

/// Tries every small offset after the `earlier` steps.
fn offsets(
    search: &mut CauseSearch,
    observed: &Observed<impl Fn(usize) -> Complex64>,
    earlier: &[ArrayStep],
) {
    let want = search.want;
    let unmoved = StepSequence::new(want.dims, earlier.iter().copied());
    let causes = Causes::of_steps(earlier).and(Causes::from_list([Cause::Offset]));
    if unmoved.dims != search.got.dims || !search.has_room_for(causes) {
        return;
    }
    let input = |cell| want.cell(cell);
    let diagonal = if earlier.is_empty() { MAX_DIAGONAL_OFFSET } else { 0 };
    for by in small_offsets(unmoved.dims, diagonal) {
        let steps = |edge| [earlier, &[ArrayStep::Offset { by, edge }]].concat();
        let moved = StepSequence::new(want.dims, steps(Edge::New));
        if observed.fit(|position| moved.cell(position, &input), &mut search.effort).is_none() {
            continue;
        }
        // If the same cells fit without moving, it is only the edge that is wrong.
        let in_place = |position| {
            let is_edge = moved.cell(position, &input).is_nan();
            if is_edge { UNKNOWN } else { unmoved.cell(position, &input) }
        };
        if observed.fit(in_place, &mut search.effort).is_some() {
            continue;
        }
        // Half of an odd axis is as far as a shift goes. It could undo one, and its new cells would
        // then excuse any damage to half of the map.
        let is_half =
            |axis: usize| by[axis] != 0 && 2 * by[axis].unsigned_abs() + 1 == unmoved.dims[axis];
        let new_edge = (!is_half(0) && !is_half(1)).then_some(Edge::New);
        for steps in [Edge::Rolled, Edge::Zeros].into_iter().chain(new_edge).map(steps) {
            test(search, observed, &steps, &steps);
        }
    }
}

/// The offsets by less than half of an axis, the nearest first.
fn small_offsets(dims: Dims, diagonal: isize) -> Vec<[isize; 2]> {
    let reach = |axis: usize| {
        let most = MAX_OFFSET.min((dims[axis] as isize - 1) / 2);
        -most..=most
    };
    let mut offsets: Vec<_> = reach(0).flat_map(|i| reach(1).map(move |j| [i, j])).collect();
    offsets.retain(|&[i, j]| [i, j] != [0, 0] && (i * j == 0 || i.abs().max(j.abs()) <= diagonal));
    offsets.sort_by_key(|[i, j]| i.abs() + j.abs());
    offsets
}

/// Every short sequence of steps. Among equals, the one in the order of a real program comes first.
fn sequences(dims: Dims, max_steps: usize) -> Vec<Vec<ArrayStep>> {
    let mut steps = vec![ArrayStep::Conjugate, ArrayStep::NegateFrequency { centred: false }];
    steps.extend((dims[0] % 2 == 1).then_some(ArrayStep::NegateFrequency { centred: true }));
    // A transpose may come first, so every axis may be the odd one.
    let longest = dims.map(|len| if len > 1 { 3 } else { 1 });
    let shifts =
        Rotation::all(if dims.iter().any(|len| len % 2 == 1 && *len > 1) { longest } else { dims });
    steps.extend(shifts.into_iter().skip(1).map(ArrayStep::Shift));
    steps.push(ArrayStep::RealPart);
    steps.extend(ArrayStep::layouts(dims));

    let mut sequences = vec![Vec::new()];
    let mut next = 0;
    while let Some(start) = sequences.get(next).filter(|start| start.len() < max_steps).cloned() {
        for &step in &steps {
            let repeats = start
                .iter()
                .filter(|earlier: &&ArrayStep| earlier.causes().eq(step.causes()))
                .count();
            // For an odd length, `ifftshift` in place of `fftshift` is two shifts away from WANT.
            if repeats <= usize::from(matches!(step, ArrayStep::Shift(_))) {
                sequences.push([&start[..], &[step]].concat());
            }
        }
        next += 1;
    }
    sequences
}
