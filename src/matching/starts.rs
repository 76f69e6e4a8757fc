//! The sizes and layouts that the shapes of the inputs and of the saved map allow.
//!
//! Each start has a cost, which is higher the rarer such a call is. The costs only set the order.

use serde_json::{Value, json};

use super::candidate::Candidate;
use super::trials::Trials;
use crate::pipeline::TaskKind;

/// Lags are sought this far to each side of the saved map's own span, and at last much further.
const NEAR_LAGS: usize = 64;
const FAR_LAGS: usize = 4096;

/// A candidate whose first lag, crop and shift are still open.
#[derive(Clone)]
pub(super) struct Start {
    pub candidate: Candidate,
    /// How far from lag 0 to look.
    pub reach: usize,
    pub cost: u32,
}

/// The starts around the given settings, the likeliest first.
pub(super) fn all(trials: &Trials<'_>) -> Vec<Start> {
    let mut starts = Vec::new();
    for is_across in [false, true] {
        let mut candidate = Candidate::new(&trials.search.given, is_across);
        let [bins, ranges] = trials.saved.shape(is_across);
        let is_usual = is_across == (trials.task() == TaskKind::RangeDoppler);
        let cost = u32::from(!is_usual) + u32::from(!bins.is_power_of_two());
        if trials.task() != TaskKind::Doppler {
            candidate = trials.with(&candidate, "doppler_dim", json!(is_across.then_some(2)));
        }
        candidate = trials.with(&trials.with(&candidate, "ncell", ranges), "nfft", bins);
        let start = Start { candidate, reach: NEAR_LAGS.max(ranges / 2), cost };
        starts.extend(match trials.task() {
            TaskKind::Caf => of_caf(trials, start),
            TaskKind::RangeDoppler => of_range_doppler(trials, start),
            TaskKind::Doppler => of_doppler(trials, start),
            _ => of_exact(trials, start),
        });
    }
    // A map with Hamming's window resembles those with any other. It resembles one with none too,
    // unless strong echoes spread over that.
    let of_none = if trials.task() == TaskKind::Caf { 3 } else { 1 };
    let mut starts =
        varied(trials, starts, "window", |_| vec![("hamming".into(), 0), (Value::Null, of_none)]);
    for Start { candidate, .. } in &mut starts {
        let is_weighted = candidate.has("window") || !trials.is_free("window");
        *candidate =
            trials.with(candidate, "range_window", json!(is_weighted.then_some("hamming")));
    }
    starts.sort_by_key(|start| start.cost);
    starts
}

/// Each start with each of these values of a setting, at their further costs.
fn varied(
    trials: &Trials<'_>,
    starts: Vec<Start>,
    name: &str,
    values: impl Fn(&Candidate) -> Vec<(Value, u32)>,
) -> Vec<Start> {
    if !trials.is_free(name) {
        return starts;
    }
    let mut all = Vec::new();
    for start in starts {
        let mut values = values(&start.candidate);
        values.sort_by_key(|&(_, cost)| cost);
        let mut seen = Vec::new();
        for (value, cost) in values {
            if !seen.contains(&value) {
                let candidate = start.candidate.clone().put(name, value.clone());
                all.push(Start { candidate, cost: start.cost + cost, ..start });
                seen.push(value);
            }
        }
    }
    all
}

/// The lengths of the blocks or pulses in so many `samples`, for a transform of so many `bins`.
/// Lengths that are too near to give unlike maps are left to the descent.
fn block_lens(samples: usize, bins: usize) -> Vec<(Value, u32)> {
    let of_counts = (1..=(8 * bins).min(samples).min(1 << 12)).map(|count| samples / count);
    let next = |&len: &usize| Some(len + 1 + len / (2 * bins));
    let evenly = std::iter::successors(Some(1), next).take_while(|&len| len <= samples / 2);
    let round = (0..24).flat_map(|power| [1, 3, 5, 25, 125].map(|odd| odd << power));
    let by_default = samples.div_ceil(1014).min(2048);
    let mut lens: Vec<_> = of_counts.chain(evenly.take(1 << 11)).chain(round).collect();
    lens.push(by_default);
    lens.retain(|&len| len <= samples);
    lens.sort_unstable();
    lens.dedup();
    let cost = |len: usize| {
        let count = samples / len;
        let of_len = match len {
            _ if samples.is_multiple_of(len) || len == by_default => 0,
            _ if len.is_power_of_two() || len.is_multiple_of(50) => 1,
            _ if samples / count == len => 2 - u32::from(count.is_multiple_of(10)),
            _ if len.is_multiple_of(10) || len.is_multiple_of(16) => 2,
            _ => 4,
        };
        let of_count = match count > bins + 1 {
            true => 1 + (count / bins).ilog2(),
            false => (bins / (count + 1)).max(1).ilog2(),
        };
        of_len + of_count
    };
    lens.into_iter().map(|len| (len.into(), cost(len))).collect()
}

fn of_caf(trials: &Trials<'_>, mut start: Start) -> Vec<Start> {
    let [bins, _] = trials.saved.shape(start.candidate.is_across);
    let inputs = trials.search.inputs;
    let are_vectors = inputs.len() == 2 && inputs.iter().all(|x| x.shape().contains(&x.len()));
    let frames = if are_vectors { trials.saved.pages() } else { 1 };
    if frames > 1 {
        start.candidate = trials.with(&start.candidate, "frames", frames);
    }
    // Weights that are given tell the rows.
    if let Some(rows) = start.candidate.get("window").as_array().map(Vec::len) {
        if start.candidate.number("nblock") != rows as i64 + 1 {
            start.candidate = trials.with(&start.candidate, "rows", "all");
        }
        let nblock = rows as i64 + start.candidate.spare_blocks();
        start.candidate = trials.with(&start.candidate, "nblock", nblock);
    }
    let samples = (trials.room(&start.candidate).max(0) as usize / frames).max(1);
    // Settings in seconds and hertz choose the blocks, and a filter shortens the signals.
    let as_given = start.clone();
    let chooses_blocks = ["cpi", "max_doppler", "max_range", "bandwidth"];
    let chooses_blocks = chooses_blocks.iter().any(|name| start.candidate.has(name));

    let starts = varied(trials, vec![start], "block_len", |candidate| {
        let mut lens = block_lens(samples, bins);
        if let count @ 1.. = candidate.number("nblock") as usize {
            lens.retain(|(len, _)| len.as_u64() <= Some((samples / count) as u64));
            lens.iter_mut().for_each(|(_, cost)| *cost += 1);
            lens.push(((samples / count).into(), 0));
        }
        lens
    });
    let count = |candidate: &Candidate| samples / candidate.number("block_len").max(1) as usize;
    let starts = varied(trials, starts, "nfft", |candidate| {
        let whole = count(candidate).next_power_of_two();
        let of_crop = if bins % 2 == 1 { 0 } else { 4 };
        let crops = [(whole, of_crop), (2 * whole, of_crop + 4)].into_iter();
        let crops = crops.filter(|&(nfft, _)| nfft > bins);
        [(bins, 0)].into_iter().chain(crops).map(|(nfft, cost)| (nfft.into(), cost)).collect()
    });
    let starts = varied(trials, starts, "nblock", |candidate| {
        if candidate.has("nblock") {
            return vec![(candidate.get("nblock"), 0)];
        }
        let most = count(candidate).min(candidate.number("nfft") as usize + 1);
        vec![(most.into(), 0), ((most / 2).into(), 5)]
    });
    // Clutter that the saved map has lost would hide all that the two maps share.
    let mut starts = varied(trials, starts, "cancel", |_| vec![(Value::Null, 0), (32.into(), 3)]);
    let far = starts.iter().filter(|start| start.cost <= as_given.cost + 1);
    let far: Vec<_> =
        far.map(|start| Start { reach: FAR_LAGS, cost: start.cost + 3, ..start.clone() }).collect();
    starts.extend(far);
    if chooses_blocks {
        let candidate = trials.with(&as_given.candidate, "nfft", Value::Null);
        starts.splice(..0, [Start { candidate, ..as_given }, as_given]);
    }
    starts
}

fn of_exact(trials: &Trials<'_>, start: Start) -> Vec<Start> {
    let acquisition = trials.as_acquisition(&start.candidate);
    let acquisition = acquisition.map(|candidate| Start { candidate, reach: 0, ..start });
    let far = Start { reach: FAR_LAGS, cost: start.cost + 4, ..start.clone() };
    acquisition.into_iter().chain([start, far]).collect()
}

fn of_doppler(trials: &Trials<'_>, start: Start) -> Vec<Start> {
    let starts = varied(trials, vec![start], "doppler_dim", |candidate| {
        let is_across = candidate.is_across;
        vec![(Value::Null, u32::from(is_across)), (2.into(), u32::from(!is_across))]
    });
    varied(trials, starts, "nfft", |candidate| {
        let shape = trials.search.inputs[0].shape();
        let rows = shape.get(usize::from(candidate.has("doppler_dim"))).copied().unwrap_or(1);
        with_crops(candidate.number("nfft") as usize, rows)
    })
}

/// The lengths of a transform of so many `points`, of which the saved map has `kept` bins.
fn with_crops(kept: usize, points: usize) -> Vec<(Value, u32)> {
    let padded = points.next_power_of_two();
    let longer = [(points, 2), (padded, 2), (2 * kept, 3), (2 * kept - 2, 3), (2 * padded, 4)];
    let longer = longer.into_iter().chain([(4 * padded, 5)]).filter(|&(len, _)| len > kept);
    [(kept, 0)].into_iter().chain(longer).map(|(len, cost)| (len.into(), cost)).collect()
}

fn of_range_doppler(trials: &Trials<'_>, start: Start) -> Vec<Start> {
    let [bins, ranges] = trials.saved.shape(start.candidate.is_across);
    let echo = &trials.search.inputs[0];
    let pages = trials.saved.pages();
    let mut starts = vec![start];
    let frame_shape = trials.search.given.frame_shape.as_deref();
    let shape = frame_shape.unwrap_or(echo.shape());
    if frame_shape.is_none() && shape.contains(&echo.len()) {
        let samples = (echo.len() / pages).max(1);
        starts = varied(trials, starts, "pulse_len", |_| {
            let mut lens = block_lens(samples, bins);
            lens.iter_mut().for_each(|(_, cost)| *cost += 1);
            lens.push((ranges.into(), 0));
            lens
        });
        starts = varied(trials, starts, "pulses", |candidate| {
            let pulses = samples / candidate.number("pulse_len").max(1) as usize;
            vec![(json!((pages > 1).then_some(pulses)), 0)]
        });
    } else {
        starts = varied(trials, starts, "dims", |_| axis_orders(shape.len()));
    }
    let len_of = |candidate: &Candidate, name: &str| {
        let dims = candidate.get("dims");
        let axis = dims.as_str().unwrap_or("samples,pulses").split(',').position(|dim| dim == name);
        match (candidate.number("pulse_len") as usize, name) {
            (0, _) => axis.and_then(|axis| shape.get(axis).copied()).unwrap_or(1),
            (len, "samples") => len,
            (len, "pulses") => echo.len() / pages / len,
            _ => 1,
        }
    };
    let channels = |candidate: &Candidate| len_of(candidate, "rx") * len_of(candidate, "tx");
    starts = varied(trials, starts, "sum", |candidate| {
        let area = len_of(candidate, "samples") * len_of(candidate, "pulses");
        let (all, channels) = (echo.len() / area.max(1), channels(candidate));
        let sums = [("channels", all / channels), ("frames", channels), ("both", 1)];
        let may_be = |&(_, left): &(_, usize)| left == pages && left < all;
        let sums = sums.into_iter().filter(may_be).filter(|_| !trials.saved.is_complex);
        sums.map(|(sum, _)| (sum.into(), 0)).chain([(Value::Null, 0)]).collect()
    });
    starts = varied(trials, starts, "angles", |candidate| {
        let angles = pages / len_of(candidate, "frames");
        let may_be = channels(candidate) > 1 && angles >= channels(candidate);
        let of_none = if may_be && angles > channels(candidate) { 4 } else { 0 };
        [(Value::Null, of_none)].into_iter().chain(may_be.then(|| (angles.into(), 0))).collect()
    });
    starts = varied(trials, starts, "range_nfft", |candidate| {
        with_crops(ranges, len_of(candidate, "samples"))
    });
    starts = varied(trials, starts, "nfft", |candidate| {
        let pulses = len_of(candidate, "pulses").max(1);
        let mut lens = with_crops(bins, pulses);
        lens.iter_mut().skip(1).for_each(|(_, cost)| *cost += 2);
        lens
    });
    starts = varied(trials, starts, "mti", |candidate| {
        match len_of(candidate, "pulses") as i64 - candidate.number("nfft") {
            lost @ 1..=2 => vec![((lost + 1).into(), 0)],
            ..=0 => vec![(Value::Null, 0), (2.into(), 1), (3.into(), 3)],
            _ => Vec::new(),
        }
    });
    if trials.is_fmcw() && echo.element().complex {
        starts = varied(trials, starts, "swap_iq", |_| vec![(false.into(), 0), (true.into(), 0)]);
    }
    starts
}

/// Every order of an echo's axes. Those that differ less from the default cost less.
fn axis_orders(rank: usize) -> Vec<(Value, u32)> {
    let further: &[&[&str]] = match rank {
        2 => &[&[]],
        3 => &[&["frames"], &["rx"], &["parts"]],
        4 => &[&["rx", "frames"], &["rx", "tx"], &["parts", "frames"], &["parts", "rx"]],
        _ => &[&["rx", "tx", "frames"]],
    };
    let mut orders = vec![(Value::Null, 0)];
    for further in further {
        let names = [&["samples", "pulses"], *further].concat();
        let mut permutations = vec![Vec::new()];
        for &name in &names {
            let inserted = |order: &Vec<&'static str>| -> Vec<_> {
                (0..=order.len()).map(|at| [&order[..at], &[name], &order[at..]].concat()).collect()
            };
            permutations = permutations.iter().flat_map(inserted).collect();
        }
        let is_default = |order: &Vec<_>| ["samples", "pulses", "frames"].starts_with(order);
        permutations.retain(|order| !is_default(order));
        let cost = |order: &Vec<_>| 1 + u32::from(*order != names);
        orders.extend(permutations.iter().map(|order| (order.join(",").into(), cost(order))));
    }
    orders
}
