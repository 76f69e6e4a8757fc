//! Improves a candidate one setting at a time, and picks the candidates to do that for.

use rustfft::FftPlanner;
use serde_json::{Value, json};

use super::candidate::{Candidate, keyword};
use super::locate::{Located, locate};
use super::saved::UNRELATED;
use super::trials::Trials;
use super::{shifts, solve, starts, windows};
use crate::pipeline::{Form, TaskKind};

/// The settings whose every value is tried. The table of settings gives those values.
const CHOICES: [&str; 9] = [
    "correlation",
    "rows",
    "mti",
    "remove_dc",
    "swap_iq",
    "balance_iq",
    "shift",
    "keystone",
    "sum",
];

/// The whole numbers that are raised and lowered while that helps. Those of one line move together,
/// each in its direction.
const NUMBERS: [&[(&str, i64)]; 7] = [
    BLOCK_LEN,
    &[("nblock", 1)],
    &[("first_lag", 1)],
    &[("cancel", 1)],
    OFFSET,
    START,
    &[("clean", 1)],
];
const BLOCK_LEN: &[(&str, i64)] = &[("block_len", 1)];
/// An offset between the signals and a first lag nearly undo each other.
const OFFSET: &[(&str, i64)] = &[("offset", 1), ("first_lag", -1)];
const START: &[(&str, i64)] = &[("start", 1)];

/// Chance seldom reaches this many standard deviations, even among all starts and places.
const SIGNIFICANT: f64 = 5.0;
/// A start that correlates less than this waits until all have been located.
const LIKELY: f64 = 0.15;
/// A candidate that its choices and windows leave above this misfit is on a wrong track.
const HOPELESS: f64 = 0.85 * UNRELATED;

/// A candidate and its misfit.
#[derive(Clone)]
pub(super) struct Best {
    pub candidate: Candidate,
    pub misfit: f64,
}

impl Best {
    pub fn of(trials: &mut Trials<'_>, candidate: Candidate) -> Self {
        Self { misfit: trials.misfit(&candidate), candidate }
    }

    /// Takes the `other` candidate if it is better, and says so.
    pub fn offer(&mut self, trials: &mut Trials<'_>, other: Candidate) -> bool {
        let mut has_changed = false;
        let mut others =
            vec![trials.with_fewer_blocks(other.clone()), trials.with_shorter_blocks(other)];
        others.dedup();
        others.retain(|other| *other != self.candidate);
        for other in others {
            let other = Self::of(trials, other);
            // While the misfit is large, a small gain is chance.
            if other.misfit < self.misfit * (1.0 - 0.04 * self.misfit.clamp(1e-4, 1.0)) {
                (*self, has_changed) = (other, true);
            }
        }
        has_changed
    }
}

/// Locates the starts in growing batches, and descends from each that beats all before it.
pub(super) fn from_every_start(trials: &mut Trials<'_>) {
    if trials.is_free("doppler_hz") {
        return shifts::search(trials);
    }
    let starts = starts::all(trials);
    let spent = trials.allowance.spent;
    let for_locating = spent + 0.7 * (trials.allowance.limit - spent);
    let mut planner = FftPlanner::new();
    let (mut waiting, mut reached) = (Vec::<Located>::new(), Vec::new());
    let (mut rest, mut batch, mut record) = (&starts[..], 4, LIKELY);
    let mut descending = 0.0;
    while !rest.is_empty() && !trials.is_over() && trials.allowance.spent < for_locating {
        for start in rest.split_off(..batch.min(rest.len())).unwrap_or_default() {
            if trials.allowance.spent < for_locating {
                waiting.extend(locate(trials, start, &mut planner));
            }
        }
        batch = (2 * batch).min(32);
        waiting.sort_by(|a, b| a.correlation.total_cmp(&b.correlation));
        waiting.drain(..waiting.len().saturating_sub(8));
        let is_record = |top: &Located| top.significance > SIGNIFICANT && top.correlation > record;
        // Strong echoes make many wrong starts look alike. They must not take all the work.
        let before = trials.allowance.spent;
        let may_descend = reached.len() < 2 || 2.0 * descending < before - spent;
        if let Some(top) = waiting.pop_if(|top| may_descend && is_record(top)) {
            record = top.correlation;
            reached.push(descend(trials, top.candidate));
            if let Some(near) = reached.last().filter(|best| best.misfit < 0.05) {
                solve_unnamed(trials, near.clone());
            }
            descending += trials.allowance.spent - before;
        }
    }
    if trials.task() == TaskKind::Exact && trials.is_free("tune") {
        shifts::search(trials);
    }
    for (index, next) in waiting.into_iter().rev().enumerate() {
        if trials.is_over() {
            return;
        }
        reached.push(descend(trials, next.candidate));
        if index == 1 {
            try_harder(trials, &mut reached);
        }
    }
    try_harder(trials, &mut reached);
}

/// Spends more on the best candidate that has been `reached`, and removes it.
fn try_harder(trials: &mut Trials<'_>, reached: &mut Vec<Best>) {
    reached.sort_by(|a, b| b.misfit.total_cmp(&a.misfit));
    let Some(mut best) = reached.pop().filter(|best| best.misfit < HOPELESS) else { return };
    solve_unnamed(trials, best.clone());
    // Where the blocks start matters only up to whole blocks, so small steps find no slope.
    let span = (2 * best.candidate.number("block_len")).clamp(32, 256);
    for line in [OFFSET, START] {
        let from = best.candidate.clone();
        let mut has_moved = false;
        for step in (1..=span).flat_map(|step| [step, -step]) {
            if let Some(next) = moved(trials, &from, line, step) {
                has_moved |= best.offer(trials, next);
            }
        }
        if has_moved {
            best = descend(trials, best.candidate);
        }
    }
}

/// Solves for weights and taps that have no name.
pub(super) fn solve_unnamed(trials: &mut Trials<'_>, from: Best) {
    // A named clutter filter may have made up for a part of them, and so may a window.
    let unfiltered = trials.with(&from.candidate, "mti", Value::Null);
    let usual = ["hann", "hamming"].map(|window| trials.with(&unfiltered, "window", window));
    let mut starts = vec![unfiltered, from.candidate];
    starts.dedup();
    let for_taps = [&starts[..], &usual].concat();
    for (starts, is_for_taps) in [(starts, false), (for_taps, true)] {
        let solve = if is_for_taps { solve::taps } else { windows::solve_weights };
        for start in starts {
            let mut best = Best::of(trials, start);
            for _ in 0..8 {
                let before = best.misfit;
                solve(trials, &mut best);
                if best.misfit >= before {
                    break;
                }
                windows::choose(trials, &mut best);
                try_choices(trials, &mut best);
            }
        }
    }
}

pub(super) fn descend(trials: &mut Trials<'_>, candidate: Candidate) -> Best {
    let mut best = Best::of(trials, candidate);
    for round in 0..12 {
        let before = best.misfit;
        if (round == 0 && best.misfit > 1.0) || (round == 1 && best.misfit > 0.2) {
            scan_block_lens(trials, &mut best);
        }
        try_choices(trials, &mut best);
        windows::choose(trials, &mut best);
        if best.misfit > HOPELESS {
            break;
        }
        // Most maps need no numbers changed, and each step of one costs a run.
        if best.misfit > before / 2.0 && (round > 0 || best.misfit < 0.2) {
            let stalled = best.misfit;
            for line in NUMBERS {
                // A rare setting would make up for a wrong size, and so hide it.
                if line == OFFSET && best.misfit > 0.9 * stalled {
                    try_frames(trials, &mut best);
                }
                if best.misfit > 0.9 * stalled {
                    walk(trials, &mut best, line);
                }
            }
        }
        if trials.is_over() || (round > 0 && best.misfit > 0.98 * before) {
            break;
        }
    }
    best
}

/// A start whose blocks are a little too long or too short still shares its low Doppler bins.
fn scan_block_lens(trials: &mut Trials<'_>, best: &mut Best) {
    let from = best.candidate.clone();
    let step = (from.number("block_len") / 100).max(1);
    for step in (1..=20).flat_map(|count| [count * step, -count * step]) {
        if let Some(next) = moved(trials, &from, BLOCK_LEN, step) {
            best.offer(trials, trials.with_fewer_blocks(next));
        }
    }
}

fn values_of(name: &str) -> Vec<Value> {
    let mut values = match keyword(name).map(|keyword| keyword.form) {
        Some(Form::Switch) => vec![false.into(), true.into()],
        Some(Form::Choice(names)) => names.iter().map(|&name| name.into()).collect(),
        _ => Vec::new(),
    };
    if name == "sum" {
        values.extend([json!(null), json!("channels"), json!("frames"), json!("both")]);
    } else if name == "mti" {
        values.extend([json!(null), json!(2), json!(3), json!("mean")]);
        values.extend([json!([1, -1]), json!([1, -2, 1])]);
    }
    values
}

pub(super) fn try_choices(trials: &mut Trials<'_>, best: &mut Best) {
    for name in CHOICES {
        let from = best.candidate.clone();
        for value in values_of(name) {
            let next = trials.with(&from, name, value);
            if next != from && (next.has(name) != from.has(name) || next.get(name) != false) {
                best.offer(trials, next);
            }
        }
    }
    best.offer(trials, with_other_rows(trials, &best.candidate));
}

/// As many rows of snapshots, with or without a block after them.
fn with_other_rows(trials: &Trials<'_>, from: &Candidate) -> Candidate {
    let (rows, more) = if from.has("rows") { ("all-but-last", 1) } else { ("all", -1) };
    match trials.task() == TaskKind::Caf && trials.is_free("rows") {
        true => {
            trials.with(&from.clone().put("rows", rows), "nblock", from.number("nblock") + more)
        }
        false => from.clone(),
    }
}

/// Tries other frames that give nearly the same map, each with every kind of correlation. No single
/// step leads to them.
fn try_frames(trials: &mut Trials<'_>, best: &mut Best) {
    let from = best.candidate.clone();
    let [offset, first_lag] = ["offset", "first_lag"].map(|name| from.number(name));
    // The located lag may be an offset between the signals.
    let steps = [first_lag, first_lag + from.number("ncell") / 2];
    let mut frames: Vec<_> = steps.map(|step| moved(trials, &from, OFFSET, step)).into();
    // A reference that starts late may be a frame that does.
    frames.push(trials.in_step(&from));
    // Longer blocks that start earlier cover the same samples in the frame's middle.
    for longer in [1, -1] {
        let Some(next) = moved(trials, &from, BLOCK_LEN, longer) else { continue };
        let earlier = longer * from.number("nblock") / 2;
        frames.push(moved(trials, &next, OFFSET, earlier).filter(|_| offset < 0));
        frames.push(moved(trials, &next, START, -earlier));
        frames
            .push(moved(trials, &next, OFFSET, -offset).map(|next| trials.with(&next, "start", 0)));
    }
    frames.dedup();
    for frame in frames.into_iter().flatten().filter(|frame| *frame != from) {
        for kind in values_of("correlation") {
            let next = trials.with(&frame, "correlation", kind);
            best.offer(trials, with_other_rows(trials, &next));
            best.offer(trials, next);
        }
    }
}

fn moved(
    trials: &Trials<'_>,
    from: &Candidate,
    line: &[(&str, i64)],
    step: i64,
) -> Option<Candidate> {
    // Only a CAF's frame lies somewhere in longer signals.
    let applies =
        trials.task() == TaskKind::Caf || line[0].0 == "first_lag" || from.has("pulse_len");
    let is_free = applies && line.iter().all(|(name, _)| trials.is_free(name));
    let add = |next: Candidate, &(name, sign): &(&str, i64)| match from.number(name) + sign * step {
        0 => next.without(name),
        value => next.put(name, value),
    };
    is_free.then(|| line.iter().fold(from.clone(), add))
}

fn walk(trials: &mut Trials<'_>, best: &mut Best, line: &[(&str, i64)]) {
    let steps: &[i64] = match line[0].0 {
        "offset" | "start" => &[best.candidate.number("block_len"), 64, 16, 4, 1],
        "cancel" => &[16, 4, 1],
        _ => &[1],
    };
    for step in steps.iter().flat_map(|&step| [step, -step]) {
        while let Some(next) = moved(trials, &best.candidate, line, step)
            && best.offer(trials, next)
        {}
    }
}
