//! Finds the calls of two maps, and names their differences.

use num_complex::Complex64;
use serde_json::Value;

use super::candidate::Candidate;
use super::descent::{self, Best, descend};
use super::mistakes::Mistake;
use super::report::{Explanation, Leftover, as_typed};
use super::saved::SavedMap;
use super::trials::{Allowance, Trials};
use super::verify::{Form, Verified};
use super::{Search, solve};
use crate::array::{AnyArray, Order};
use crate::base::error::Result;
use crate::base::setting_name::SettingName;
use crate::golden::report::MatlabNumber;
use crate::golden::{Cause, Comparison};
use crate::pipeline::{Group, Keyword, Settings, TaskKind};

/// The settings that say what the inputs are. A port has the same.
const OF_THE_INPUTS: [&str; 12] = [
    "sample_rate",
    "carrier",
    "prf",
    "sweep_slope",
    "frame_rate",
    "config",
    "frame_shape",
    "symbols",
    "antennas",
    "calibration",
    "transmitters",
    "device",
];

const PRODUCTS_ARE_CIRCULAR: &str =
    " A product of FFTs is circular, unless both signals are padded with zeros first.";

const LAGS_READ_ON: &str =
    " A linear correlation reads on into the next block, and `block` has zeros there.";

const SWAPPING_CONJUGATES: &str =
    " That reverses the sign of every Doppler shift, and so does conjugating the inputs.";

const FFTSHIFT_SHIFTS_ALL: &str = " Without an axis, fftshift shifts every dimension.";
const STOPS_SHORT: &str = " GOT's last weights are 0, as when a loop stops short of the end.";

pub(super) fn explain(
    search: &Search<'_>,
    mut comparison: Comparison,
    [got, want]: [&AnyArray; 2],
) -> Result<Explanation> {
    let (wanted, right, allowance) = search.first_match(want, SavedMap::as_printed, 0.7)?;
    let mut of_want = Trials::new(search, &wanted, allowance);
    let Some(right) = right else {
        comparison.add_remark(
            "No call on these inputs reproduces WANT, so only the two arrays were compared. Try a \
             later variable of the script as the input.",
        );
        return Ok(Explanation { comparison, got: None, want: None });
    };
    let got = got.clone().into_order(Order::ColumnMajor)?.reshape(comparison.got_shape())?;
    // The comparison has already said what is wrong with an array that is no map.
    let Ok(saved) = SavedMap::as_printed(&got, wanted.order, search) else {
        return Ok(Explanation { comparison, got: None, want: Some(of_want.simplest_call(right)) });
    };

    let given = of_the_inputs(&search.given);
    let open = Search::new(search.task, &given, search.inputs);
    let open = open.tolerance(search.tolerance).on_progress(search.progress);
    let mut trials = Trials::new(&open, &saved, Allowance { limit: allowance.whole, ..allowance });
    // A rotated input may give just a rotated map, which the arrays have shown already.
    let is_rotated =
        |port: &Verified| matches!(port.candidate.mistake, Some(Mistake::InputShift { .. }));
    let wrong = find_port(&mut trials, &right.candidate);
    let Some(wrong) = wrong.filter(|port| !is_rotated(port) || comparison.causes().is_empty())
    else {
        if comparison.causes().is_empty() {
            comparison.add_remark(
                "No other setting, and no known mistake with the inputs, reproduces GOT. Compare \
                 the port's earlier steps.",
            );
        }
        return Ok(Explanation { comparison, got: None, want: Some(of_want.simplest_call(right)) });
    };
    // A printed WANT has many calls, and GOT's may be the true one.
    let right = nearest_to(&mut of_want, right, &wrong.candidate);
    let right_leftovers = of_want.leftovers(&right);
    let mut causes = of_settings(trials.task(), &wrong.candidate, &right.candidate);
    causes.extend(wrong.candidate.mistake.iter().map(|mistake| of_mistake(mistake, search.inputs)));
    of_finished_maps(&mut causes, [&wrong, &right], [&trials.leftovers(&wrong), &right_leftovers]);
    // Two maps that are each divided by their own peak differ in scale for no fault.
    if saved.is_normalised() && wanted.is_normalised() && causes.len() > 1 {
        causes.retain(|(cause, _)| *cause != Cause::Scaled);
    }
    let factor = wrong.scale / right.scale;
    let is_swapped = wrong.candidate.settings.swap_iq != right.candidate.settings.swap_iq;
    // Without phases, exchanging I and Q cannot be told from a conjugate or from the other sign of
    // Doppler.
    let twins = match &wrong.candidate.mistake {
        _ if saved.is_complex => None,
        Some(Mistake::SwappedIq(0)) if search.inputs.len() > 1 => {
            Some([Cause::Conjugated, Cause::SwappedIq])
        }
        Some(Mistake::SwappedIq(_)) => Some([Cause::SwappedIq, Cause::Conjugated]),
        _ if is_swapped && trials.task() == TaskKind::Exact => {
            Some([Cause::SwappedIq, Cause::ShiftGrid])
        }
        _ => is_swapped.then_some([Cause::SwappedIq, Cause::Direction]),
    };
    let alternative = twins.map(|[likelier, other]| {
        let mut alternative = Vec::new();
        for (cause, _) in &mut causes {
            let is_twin = *cause == Cause::SwappedIq;
            alternative.push(if is_twin { other } else { *cause });
            *cause = if is_twin { likelier } else { *cause };
        }
        alternative
    });
    comparison.offer_causes(causes, alternative, [factor.re, factor.im]);
    let mut got = wrong.candidate.mistake.is_none().then(|| trials.simplest_call(wrong));
    if let Some(call) = &mut got {
        let [own, given] = [&call.settings, &search.given].map(|all| Candidate::new(all, false));
        call.given.extend(search.fixed.iter().filter(|name| own.get(name) == given.get(name)));
    }
    Ok(Explanation { comparison, got, want: Some(of_want.simplest_call(right)) })
}

fn of_the_inputs(given: &Settings) -> Settings {
    let others = Keyword::all().filter(|keyword| !OF_THE_INPUTS.contains(&keyword.field));
    let all = Candidate::new(given, false);
    others.fold(all, |kept, keyword| kept.without(keyword.field)).settings
}

/// The call of the port's map that differs least from the `right` one.
fn find_port(trials: &mut Trials<'_>, right: &Candidate) -> Option<Verified> {
    // Single changes come first, since several together can give the same map.
    let mut plain = Best::of(trials, right.clone());
    let misread = |mistake| Candidate { mistake: Some(mistake), ..right.clone() };
    let mistakes = Mistake::all(trials, right).into_iter().map(misread);
    descent::try_choices(trials, &mut plain);
    let mut starts: Vec<_> = mistakes.map(|candidate| Best::of(trials, candidate)).collect();
    // A rotated input hardly changes the magnitudes, so it would push out every other start.
    starts.retain(|start| !matches!(start.candidate.mistake, Some(Mistake::InputShift { .. })));
    let mut offset = Best::of(trials, right.clone());
    let plain = descend(trials, plain.candidate);
    solve::offsets(trials, &mut offset);
    starts.push(offset);
    starts.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
    for start in starts.into_iter().filter(|start| start.misfit < 1.0).take(2) {
        let mut best = descend(trials, start.candidate);
        if matches!(best.candidate.mistake, Some(Mistake::Offset(_))) {
            solve::offsets(trials, &mut best);
        }
    }
    solve::offsets(trials, &mut plain.clone());
    if plain.misfit < 1.0 {
        descent::solve_unnamed(trials, plain);
    }
    if !trials.is_over() {
        descent::from_every_start(trials);
    }

    let mut found = trials.found.take()?;
    // Shifts that a crop drops were never on the port's grid.
    if let Some(shifts) = &found.candidate.settings.doppler_hz {
        let [first, _] = trials.origin(&found.candidate, (shifts.len(), usize::MAX))?;
        let [bins, _] = trials.saved.shape(found.candidate.is_across);
        let call = found.candidate.clone().put("doppler_hz", &shifts[first..first + bins]);
        found = trials.as_good(&found, &call).unwrap_or(found);
    }
    if let Some(call) = trials.in_step(&found.candidate).filter(|_| !right.has("offset")) {
        found = trials.as_good(&found, &call).unwrap_or(found);
    }
    Some(nearest_to(trials, found, right))
}

/// What can be as in the `other` call is no cause. Some settings can only change in pairs.
fn nearest_to(trials: &mut Trials<'_>, mut found: Verified, other: &Candidate) -> Verified {
    let is_open = |name: &&str| !trials.search.fixed.contains(name);
    let differs = |name: &&str| found.candidate.get(name) != other.get(name);
    let names = Keyword::all().map(|keyword| keyword.field);
    let names: Vec<_> = names.filter(is_open).filter(differs).collect();
    for (index, first) in names.iter().enumerate() {
        for second in &names[index..] {
            let call = found.candidate.clone().put(first, other.get(first));
            let call = call.put(second, other.get(second));
            if call != found.candidate {
                found = trials.as_good(&found, &call).unwrap_or(found);
            }
        }
    }
    found
}

fn of_settings(task: TaskKind, got: &Candidate, want: &Candidate) -> Vec<(Cause, String)> {
    let differs = |name| got.get(name) != want.get(name);
    // A transform that is not padded has the length that the canceller leaves.
    let lost_pulses = |call: &Candidate| call.number("mti").max(1) - 1;
    let follows_mti =
        got.number("nfft") + lost_pulses(got) == want.number("nfft") + lost_pulses(want);
    let is_cause = |keyword: &Keyword| match keyword.field {
        _ if keyword.group == Group::Running => false,
        // The unit and the orientation are read off the finished maps.
        "values" => false,
        "doppler_dim" => task == TaskKind::Doppler && differs("doppler_dim"),
        "nfft" => differs("nfft") && !follows_mti,
        name => differs(name),
    };
    let cause = |keyword: Keyword| {
        let [in_got, in_want] = [got, want].map(|call| call.get(keyword.field));
        let is_mean = [&in_got, &in_want].iter().all(|mti| **mti == "mean" || mti.is_null());
        let (cause, advice) = match keyword.field {
            "window" if ends_in_zeros(&in_got) => (Cause::RowCount, STOPS_SHORT),
            "range_window" if ends_in_zeros(&in_got) => (Cause::Window, STOPS_SHORT),
            "window" | "range_window" => (Cause::Window, window_advice(&in_got, &in_want)),
            "correlation" if in_got == "circular" || in_want == "circular" => {
                (Cause::Correlation, PRODUCTS_ARE_CIRCULAR)
            }
            "correlation" => (Cause::Correlation, LAGS_READ_ON),
            "remove_dc" => (Cause::MeanRemoval, " It subtracts the mean of the samples."),
            "mti" if is_mean => (Cause::MeanRemoval, " It subtracts the mean over the pulses."),
            "doppler_hz" => (
                Cause::ShiftGrid,
                " MATLAB's colon and linspace include their end, but np.arange does not.",
            ),
            "swap_iq" => (Cause::SwappedIq, SWAPPING_CONJUGATES),
            "dims" => (Cause::InputOrder, ""),
            "rows" => (Cause::RowCount, ""),
            "nfft" => (Cause::Nfft, ""),
            "shift" if in_got == "all" => (Cause::Shift, FFTSHIFT_SHIFTS_ALL),
            "shift" => (Cause::Shift, ""),
            name => (Cause::Setting(name), ""),
        };
        let name = SettingName(keyword.field);
        let stated = |value: &Value| match as_typed(&keyword, value) {
            _ if value.is_null() && keyword.field == "correlation" => "the default".into(),
            _ if value.is_null() || *value == false => format!("no {name}"),
            _ if *value == true => name.to_string(),
            typed if typed.len() > 60 => format!("{name} with numbers of its own"),
            typed => name.set_to(typed),
        };
        (cause, format!("GOT has {}, and WANT has {}.{advice}", stated(&in_got), stated(&in_want)))
    };
    task.keywords().filter(is_cause).map(cause).collect()
}

/// Whether solved weights are cut off. A taper that is one place early ends in one zero too, but
/// gently.
fn ends_in_zeros(window: &Value) -> bool {
    let weights: Vec<_> = window.as_array().into_iter().flatten().flat_map(Value::as_f64).collect();
    let peak = weights.iter().fold(0.0, |peak: f64, weight| peak.max(weight.abs()));
    let is_zero = |weight: &&f64| weight.abs() <= 1e-5 * peak;
    let at_start = weights.iter().take_while(is_zero).count();
    let at_end = weights.iter().rev().take_while(is_zero).count();
    let kept = &weights[..weights.len() - at_end];
    let is_abrupt = matches!(kept, [.., before, last] if last.abs() > 0.6 * before.abs());
    at_end > at_start + usize::from(!is_abrupt)
}

fn window_advice(got: &Value, want: &Value) -> &'static str {
    let is_periodic =
        |window: &Value| window.as_str().is_some_and(|name| name.contains("periodic"));
    if got.is_array() && !want.is_array() {
        " A window of another length looks like that, and so does an input that starts elsewhere."
    } else if is_periodic(got) != is_periodic(want) {
        " MATLAB's windows and NumPy's are symmetric, but SciPy's get_window is periodic."
    } else {
        ""
    }
}

fn of_mistake(mistake: &Mistake, inputs: &[AnyArray]) -> (Cause, String) {
    let (cause, advice) = match mistake {
        Mistake::SwappedSignals => (
            Cause::SwappedSignals,
            "GOT has the reference and the surveillance signal exchanged. The reference is the \
             one that is conjugated: xcorr(surv, ref), or np.correlate(surv, ref).",
        ),
        Mistake::SwappedIq(index) => {
            let input = if inputs.len() == 1 {
                "the echo"
            } else {
                ["the reference", "the surveillance signal"][(*index).min(1)]
            };
            let advice = format!("GOT has {input} alone conjugated, or its I and Q exchanged.");
            return (Cause::SwappedIq, advice);
        }
        Mistake::Replica { is_conjugated, is_reversed } => {
            let (cause, fault) = match (is_conjugated, is_reversed) {
                (true, false) => (Cause::Conjugated, "is not conjugated"),
                (false, _) => (Cause::Reversed, "is not flipped"),
                (true, true) => (Cause::Conjugated, "is neither conjugated nor flipped"),
            };
            let advice = "A matched filter convolves with conj(flip(replica)), and a correlation \
                          does both by itself.";
            return (cause, format!("GOT's replica {fault}. {advice}"));
        }
        Mistake::RealOnly => (
            Cause::RealOnly,
            "GOT is the map of the inputs' real parts. A cast to a real type drops Q, and so does \
             storing into an array from np.zeros without dtype=complex.",
        ),
        Mistake::LaneOrder(_) => (
            Cause::LaneOrder,
            "GOT's samples were stored as I0 I1 Q0 Q1 and read as I0 Q0 I1 Q1, or the reverse. A \
             DCA1000 with two lanes writes the first order.",
        ),
        Mistake::InputOrder { .. } => (
            Cause::InputOrder,
            "GOT's input was reshaped in the other storage order. MATLAB's reshape fills columns \
             first. NumPy's fills rows first, unless it is given order='F'.",
        ),
        Mistake::InputShift { axis, places } => {
            let fault = format!("GOT's input is np.roll(input, {places}, axis={axis})");
            let advice = "MATLAB counts from 1 and NumPy from 0, and fftshift belongs after fft.";
            return (Cause::InputShift, format!("{fault}. {advice}"));
        }
        Mistake::LateEcho { places, .. } => {
            let fault = format!("GOT's range cells start {places} samples early");
            let advice = "A convolution with the flipped replica of length L has lag 0 at its \
                          sample L, counted from 1: keep the cells from there on.";
            return (Cause::Offset, format!("{fault}. {advice}"));
        }
        Mistake::Wrapped(_) => {
            let advice = format!("GOT's lags wrap around.{PRODUCTS_ARE_CIRCULAR}");
            return (Cause::Correlation, advice);
        }
        Mistake::Offset(offsets) => {
            let is_less_its_mean = |(input, offset): (&AnyArray, &Complex64)| {
                let mean = input.to_complex().sum() / input.len() as f64;
                (offset + mean).norm() <= 1e-4 * mean.norm()
            };
            let kept = || inputs.iter().zip(offsets).filter(|(_, offset)| **offset != 0.0.into());
            if kept().all(is_less_its_mean) {
                return (Cause::MeanRemoval, "GOT's input has lost its overall mean.".into());
            }
            let [first, second] = offsets.map(|z| MatlabNumber([z.re, z.im]));
            let added = match inputs.len() == 1 || offsets[0] == offsets[1] {
                true => format!("{first} added to every sample"),
                false => format!("{first} added to the reference, and {second} to the other"),
            };
            let advice =
                "Unsigned samples have such an offset: an RTL-SDR's is 127.5 in each part.";
            return (Cause::InputOffset, format!("GOT's inputs have {added}. {advice}"));
        }
    };
    (cause, advice.into())
}

/// Adds what was done to one map, after its call, and not to the other.
fn of_finished_maps(
    causes: &mut Vec<(Cause, String)>,
    [got, want]: [&Verified; 2],
    leftovers: [&[Leftover]; 2],
) {
    let mut factor = got.scale / want.scale;
    let is_near = |a: Complex64, b: Complex64| (a - b).norm() < 1e-5;
    let is_swapped = causes.iter().any(|(cause, _)| *cause == Cause::SwappedIq);
    // Exchanging the parts of z gives j·conj(z).
    let was_conjugated = is_swapped && is_near(factor * factor, (-1.0).into());
    let conjugates = [got, want].map(|map| map.form == Form::Conjugate);
    let is_complex = [got, want].map(|map| Form::all(true).contains(&map.form));
    if is_swapped && (was_conjugated || conjugates[0] != conjugates[1]) {
        causes.retain(|(cause, _)| *cause != Cause::SwappedIq);
        causes.push(match conjugates[0] != conjugates[1] {
            true => {
                (Cause::Direction, "GOT's transforms have the other sign, as ifft's do.".into())
            }
            false => (Cause::Conjugated, "GOT is the map of a conjugated input.".into()),
        });
        if factor.re.abs() < factor.im.abs() {
            factor = factor.norm().into();
        }
    } else if conjugates[0] != conjugates[1] && is_complex == [true; 2] {
        causes.push((
            Cause::Conjugated,
            "GOT is conjugated. MATLAB's ' conjugates, and .' does not.".into(),
        ));
    }
    let has_other_unit = got.form != want.form && is_complex != [true; 2];
    let name = |form| match form {
        Form::Complex | Form::Conjugate => "z".into(),
        Form::Magnitude => "abs(z)".into(),
        Form::Power => "abs(z).^2".into(),
        Form::Db(1.0) => "log10(abs(z))".into(),
        Form::Db(factor) => format!("{}*log10(abs(z))", MatlabNumber([factor, 0.0])),
    };
    let crops =
        leftovers.map(|steps| steps.iter().find(|step| matches!(step, Leftover::Crop { .. })));
    let is_scaled = !is_near(factor, 1.0.into());
    let others = [
        has_other_unit.then(|| {
            (Cause::Unit, format!("GOT holds {}, and WANT {}.", name(got.form), name(want.form)))
        }),
        (got.candidate.is_across != want.candidate.is_across)
            .then(|| (Cause::Transposed, "GOT has Doppler along the other dimension.".into())),
        (crops[0] != crops[1] && got.candidate.first_cell != want.candidate.first_cell)
            .then(|| (Cause::Offset, "GOT keeps other range cells than WANT.".into())),
        (got.candidate.shifts_surveillance != want.candidate.shifts_surveillance).then(|| {
            let [shifted, other] = ["the surveillance signal", "the reference"];
            let [got, want] =
                if got.candidate.shifts_surveillance { [shifted, other] } else { [other, shifted] };
            let advice = "That turns the cell at shift f and lag k by 2*pi*f*k/fs.";
            (
                Cause::ShiftedSignal,
                format!("GOT applies the shifts to {got}, and WANT to {want}. {advice}"),
            )
        }),
        is_scaled.then(|| {
            (
                Cause::Scaled,
                format!(
                    "GOT's amplitudes are multiplied by {}.",
                    MatlabNumber([factor.re, factor.im])
                ),
            )
        }),
    ];
    causes.extend(others.into_iter().flatten());
    if causes.is_empty() && crops[0] != crops[1] {
        causes.push((Cause::Crop, "GOT is another part of the same map.".into()));
    }
}
