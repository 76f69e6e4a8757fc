//! Proves a candidate on every cell, and then shortens its call.

use std::f64::consts::{LN_10, TAU};

use ndarray::{ArrayView2, Axis, Zip};
use num_complex::Complex64;
use serde_json::Value;

use super::candidate::Candidate;
use super::report::{Call, Leftover};
use super::saved::{as_pages, doppler_down};
use super::shifts::roundest;
use super::trials::{PER_CELL, Trials};
use crate::array::Precision;
use crate::base::values::Unit;
use crate::pipeline::{Keyword, TaskKind};

/// How a saved cell stands for a complex one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Complex,
    Conjugate,
    Magnitude,
    Power,
    /// This many times `log10` of the magnitude.
    Db(f64),
}

impl Form {
    /// Those that a map can have, the usual ones first.
    pub fn all(is_complex: bool) -> &'static [Self] {
        use Form::*;
        #[rustfmt::skip]
        const REAL: [Form; 9] = [
            Magnitude, Power, Db(20.0), Db(10.0), Db(40.0), Db(20.0 * LN_10), Db(10.0 * LN_10),
            Db(1.0), Db(LN_10),
        ];
        if is_complex { &[Complex, Conjugate] } else { &REAL }
    }

    /// The nearest form that a call gives by itself.
    fn of_a_call(self) -> Self {
        match self {
            Self::Conjugate => Self::Complex,
            Self::Db(_) => Self::Db(20.0),
            other => other,
        }
    }

    fn unit(self) -> Unit {
        match self {
            Self::Complex | Self::Conjugate => Unit::Complex,
            Self::Magnitude => Unit::Magnitude,
            Self::Power => Unit::Power,
            Self::Db(_) => Unit::Db,
        }
    }

    /// The complex value or the magnitude that a stored cell stands for.
    pub fn amplitude(self, cell: Complex64) -> Complex64 {
        match self {
            Self::Complex | Self::Magnitude => cell,
            Self::Conjugate => cell.conj(),
            Self::Power => Unit::Power.amplitude(cell.re).into(),
            Self::Db(per_decade) => (cell.re * LN_10 / per_decade).exp().into(),
        }
    }

    /// What is left of a complex cell in this form.
    pub fn kept(self, cell: Complex64) -> Complex64 {
        if self.unit() == Unit::Complex { cell } else { cell.norm_sqr().sqrt().into() }
    }
}

/// A candidate whose call has given every cell of the saved map.
#[derive(Clone)]
pub(super) struct Verified {
    /// With its `values` and its `precision`.
    pub candidate: Candidate,
    pub form: Form,
    /// The saved amplitudes over the call's.
    pub scale: Complex64,
    pub error: f64,
    /// The shape of the call's own result.
    shape: Vec<usize>,
    /// Whether Doppler runs across it.
    is_across: bool,
}

/// Pairs of a call's amplitude and the saved one.
pub(super) struct Pairs(pub Vec<[Complex64; 2]>);

impl Pairs {
    /// The factor by least squares.
    pub fn scale(&self) -> Complex64 {
        let product: Complex64 = self.0.iter().map(|[made, saved]| made.conj() * saved).sum();
        product / self.0.iter().map(|[made, _]| made.norm_sqr()).sum::<f64>()
    }

    /// The relative L2 error with this factor.
    pub fn error(&self, scale: Complex64) -> f64 {
        let gaps: f64 = self.0.iter().map(|[made, saved]| (made * scale - saved).norm_sqr()).sum();
        (gaps / self.0.iter().map(|[_, saved]| saved.norm_sqr()).sum::<f64>()).sqrt()
    }
}

impl Trials<'_> {
    /// The form that brings these `cells` nearest to the saved map's first page, and their error.
    pub fn nearest_form(
        &mut self,
        candidate: &Candidate,
        cells: ArrayView2<'_, Complex64>,
    ) -> (Form, f64) {
        let saved = self.saved.page(candidate.is_across);
        let sample = self.saved.sample(candidate.is_across, 1024).cells;
        let error = |&form: &Form| {
            let pair = |&cell: &[usize; 2]| [form.kept(cells[cell]), form.amplitude(saved[cell])];
            let pairs = Pairs(sample.iter().map(pair).collect());
            (form, pairs.error(pairs.scale()))
        };
        let forms = Form::all(self.saved.is_complex);
        self.spend(PER_CELL * (forms.len() * sample.len()) as f64);
        let nearer =
            |best: (Form, f64), next: (Form, f64)| if next.1 < best.1 { next } else { best };
        forms.iter().map(error).fold((forms[0], f64::INFINITY), nearer)
    }

    /// Proves a candidate whose first page has these `cells`.
    pub fn verify(
        &mut self,
        candidate: &Candidate,
        cells: ArrayView2<'_, Complex64>,
    ) -> Option<Verified> {
        let (form, error) = self.nearest_form(candidate, cells);
        // A sample may miss the strong cells, against which the error counts.
        if error > 1e3 * self.saved.tolerance {
            return None;
        }
        let call = self.with(candidate, "values", serde_json::json!(form.unit()));
        let call = self.with(&call, "precision", serde_json::json!(self.saved.precision));
        let frame_len = call.number("nblock") * call.number("block_len");
        let mut calls = Vec::from_iter(self.with_symmetric_window(&call));
        calls.push(call.clone());
        if call.has("frames") && self.is_free("hop") {
            let hops = [4, 2, 6, 1, 16].map(|eighths| frame_len * eighths / 8);
            calls.extend(hops.map(|hop| call.clone().put("hop", hop)));
        }
        calls.iter().find_map(|call| self.prove(call, form, usize::MAX))
    }

    /// A periodic window is a symmetric one without its last weight. If that weight is 0, a script
    /// has more likely used all blocks.
    fn with_symmetric_window(&self, call: &Candidate) -> Option<Candidate> {
        let window = call.get("window");
        let symmetric = window.as_str()?.strip_suffix(",periodic")?;
        let is_open = self.is_free("window") && self.is_free("rows") && !call.has("rows");
        is_open.then(|| call.clone().put("window", symmetric).put("rows", "all"))
    }

    /// Runs just this call, and compares every cell of every page.
    pub fn prove(&mut self, call: &Candidate, form: Form, most_cells: usize) -> Option<Verified> {
        let (map, info) = self.run_call(call, most_cells)?;
        let (mut made, saved) = (as_pages(&map), self.saved);
        let pages = made.len_of(Axis(2));
        let is_real = !map.element().complex;
        if (saved.pages() != pages && saved.pages() != 1) || is_real == saved.is_complex {
            return None;
        }
        let own_form = form.of_a_call();
        if info.values != form.unit() {
            return None;
        }
        for page in made.axis_iter_mut(Axis(2)) {
            call.turn(if info.axes.doppler_dim() == 2 { page.reversed_axes() } else { page });
        }
        let mut pairs = Pairs(Vec::with_capacity(saved.cells.len()));
        for (made, saved) in made.axis_iter(Axis(2)).zip(saved.cells.axis_iter(Axis(2))) {
            let made = self.cropped(call, doppler_down(made, info.axes.doppler_dim() == 2))?;
            Zip::from(made).and(doppler_down(saved, call.is_across)).for_each(|&made, &saved| {
                pairs.0.push([own_form.amplitude(made), form.amplitude(saved)]);
            });
        }
        self.spend(PER_CELL * pairs.0.len() as f64);

        let is_db = matches!(form, Form::Db(_));
        let mut tolerance = saved.tolerances[usize::from(is_db)];
        if is_db && saved.precision == Precision::Single {
            // Levels are rounded as they are stored.
            let peak = pairs.0.iter().fold(0.0, |peak: f64, [_, saved]| peak.max(saved.re));
            tolerance += 2.0 * f64::from(f32::EPSILON) * peak.ln().abs();
        }
        let fitted = pairs.scale();
        let on_an_axis = Complex64::cis((fitted.arg() / TAU * 4.0).round() * TAU / 4.0);
        let on_an_axis = Complex64::new(on_an_axis.re.round(), on_an_axis.im.round());
        let scales = [1.0.into(), on_an_axis, on_an_axis * fitted.norm(), fitted];
        let mut errors = scales.into_iter().map(|scale| (scale, pairs.error(scale)));
        let (scale, error) = errors.find(|&(_, error)| error <= tolerance)?;
        let (shape, is_across) = (map.shape().to_vec(), info.axes.doppler_dim() == 2);
        Some(Verified { candidate: call.clone(), form, scale, error, shape, is_across })
    }

    /// `found` with another call, if that is as exact and leaves no more to be done.
    pub fn as_good(&mut self, found: &Verified, call: &Candidate) -> Option<Verified> {
        let other = self.prove(call, found.form, found.shape.iter().product())?;
        let is_exact =
            other.error <= (4.0 * found.error).max(self.saved.precision.tolerance() / 2.0);
        let is_as_whole = self.leftovers(&other).len() <= self.leftovers(found).len();
        (is_exact && is_as_whole).then_some(other)
    }

    /// Drops each setting that the call can do without.
    pub fn simplest_call(&mut self, mut found: Verified) -> Call {
        for name in ["window", "range_window"] {
            let mut rounder = with_rounder_parameter(&found.candidate, name);
            rounder.retain(|_| self.is_free(name));
            found = rounder.iter().find_map(|call| self.as_good(&found, call)).unwrap_or(found);
        }
        for call in self.equivalents(&found) {
            found = self.as_good(&found, &call).unwrap_or(found);
        }
        // The table names Nblock before L, and scripts mostly state Nblock.
        let keywords: Vec<_> = Keyword::all().filter(|each| self.is_free(each.field)).collect();
        for keyword in keywords.iter().rev() {
            if keyword.is_set(&found.candidate.settings) && keyword.field != "doppler_hz" {
                let call = found.candidate.clone().without(keyword.field);
                found = self.as_good(&found, &call).unwrap_or(found);
            }
        }
        self.call_of(&found)
    }

    pub fn call_of(&self, found: &Verified) -> Call {
        let settings = found.candidate.settings.clone();
        let keywords = self.task().keywords().filter(|each| each.is_set(&settings)).collect();
        let given = self.search.fixed.clone();
        Call { given, keywords, error: found.error, leftovers: self.leftovers(found), settings }
    }

    /// The `call` without its offset between the signals, which a later frame and other lags may
    /// stand for.
    pub fn in_step(&self, call: &Candidate) -> Option<Candidate> {
        let [offset, first_lag, start] = ["offset", "first_lag", "start"].map(|x| call.number(x));
        let is_open = offset != 0 && self.is_free("offset");
        let call = self.with(&call.clone().without("offset"), "first_lag", first_lag + offset);
        is_open.then(|| self.with(&call, "start", start + (-offset).max(0)))
    }

    /// Other ways to say the same, which leave fewer settings or less to do by hand.
    fn equivalents(&self, found: &Verified) -> Vec<Candidate> {
        let call = &found.candidate;
        let mut calls = Vec::from_iter(self.in_step(call));
        // With one frame or one channel, the script has summed only the other.
        if call.get("sum") == "both" {
            calls.extend(["frames", "channels"].map(|sum| self.with(call, "sum", sum)));
        }
        if self.task() != TaskKind::Caf {
            return calls;
        }
        if call.has("rows") && self.is_free("rows") {
            calls.push(self.with(
                &call.clone().without("rows"),
                "nblock",
                call.number("nblock") + 1,
            ));
        }
        let [bins, _] = self.saved.shape(call.is_across);
        let period = (call.number("block_len") * call.number("nfft")) as f64;
        if let Some(rate) =
            call.settings.sample_rate.filter(|_| bins < call.number("nfft") as usize)
        {
            // Any shift within the last bin gives the same crop.
            let hertz = (bins / 2) as f64 * rate / period;
            let round = |digits| {
                let unit = 10f64.powi(hertz.log10().floor() as i32 - digits);
                (hertz / unit).floor() * unit
            };
            let in_last_bin = (0..6).map(round).find(|&round| round > hertz - rate / period);
            calls.push(self.with(call, "max_doppler", Value::from(in_last_bin)));
        }
        calls
    }

    /// What turns the call's result into the saved map.
    pub fn leftovers(&self, found: &Verified) -> Vec<Leftover> {
        let Verified { candidate, form, scale, shape, is_across, .. } = found;
        let len = |axis| shape.get(axis).copied().unwrap_or(1);
        let (bins, ranges) = if *is_across { (len(1), len(0)) } else { (len(0), len(1)) };
        let origin = self.origin(candidate, (bins, ranges)).unwrap_or_default();
        let kept = self.saved.shape(candidate.is_across);
        let mut spans = [0, 1].map(|axis| origin[axis]..origin[axis] + kept[axis]);
        if *is_across {
            spans.reverse();
        }
        let [rows, columns] = spans;
        let has_more_pages = shape.iter().skip(2).product::<usize>() > self.saved.pages();
        let is_scaled = *scale != 1.0.into();
        // A factor has the digits that the call's error warrants.
        let slack = found.error.max(4.0 * f64::EPSILON);
        let rounded = |z: Complex64| {
            let [re, im] = [z.re, z.im].map(|part| roundest(part, slack * z.norm()));
            Complex64::new(re, im)
        };
        let steps = [
            has_more_pages.then_some(Leftover::FirstPage),
            candidate.shifts_surveillance.then_some(Leftover::Turn),
            (kept != [bins, ranges]).then_some(Leftover::Crop { rows, columns }),
            (*is_across != candidate.is_across).then_some(Leftover::Transpose),
            is_scaled.then(|| match form {
                Form::Db(_) => Leftover::Add(roundest(20.0 * scale.re.log10(), slack)),
                Form::Power => Leftover::Multiply(rounded(scale * scale)),
                _ => Leftover::Multiply(rounded(*scale)),
            }),
            match form {
                Form::Conjugate => Some(Leftover::Conjugate),
                Form::Db(factor) if *factor != 20.0 => {
                    Some(Leftover::Multiply((factor / 20.0).into()))
                }
                _ => None,
            },
            self.saved.order.has_pages_between.then_some(Leftover::PagesBetween),
            self.saved.order.is_reversed.then_some(Leftover::ReverseAxes),
        ];
        steps.into_iter().flatten().collect()
    }
}

/// The call with fewer decimals in the parameter of this window, the fewest first.
fn with_rounder_parameter(call: &Candidate, name: &str) -> Vec<Candidate> {
    let Value::String(window) = call.get(name) else { return Vec::new() };
    let rounded = |decimals: usize| {
        let round =
            |word: &str| word.parse().map_or(word.into(), |x: f64| format!("{x:.decimals$}"));
        call.clone().put(name, window.split(',').map(round).collect::<Vec<String>>().join(","))
    };
    (0..4).map(rounded).take_while(|other| other != call).collect()
}
