//! `ambfunc ambgfun`

use std::ffi::OsString;

use ambfunc::internal::{Call, Dense};
use ambfunc::io::output::OutputSet;
use ambfunc::matlab::Cut;
use ambfunc::ndarray::{ArrayRef1, Ix2};
use ambfunc::{AnyArray, Element, Error, ErrorKind, Result, Unit};
use serde_json::json;

use crate::Outcome;
use crate::flags::function::{CallSummary, FunctionFlags};
use crate::flags::number;
use crate::output::picture::{
    self, Figure, LevelScale, Limits, PictureAxis, PictureCount, Pictures,
};
use crate::output::print;

/// A surface is normalised, so one scale serves all and lets pictures be compared.
const SURFACE_DB: Limits = Limits { low: -60.0, high: 0.0 };

/// MATLAB's ambgfun: the normalised ambiguity function of a waveform, or of two
///
/// Rows are Doppler shifts from -Fs/2, and columns are delays. A .mat or .npz also gets both axes,
/// as delay_s and doppler_hz. For a long recording, use `caf`.
#[derive(clap::Args)]
#[command(
    mut_args(super::short_help("output sample_rate cut cut_value plot")),
    after_help = "\
Examples:
  ambfunc ambgfun chirp.npy --sample-rate 1M -o afmag.mat --plot afmag.png
  ambfunc ambgfun sent.npy received.npy --sample-rate 1M --cut doppler --cut-value -2k -o cut.npy
  ambfunc ambgfun chirp.npy --sample-rate 1M --cut delay --cut-value 0,1e-6,5e-6 -o cuts.npy"
)]
pub struct Arguments {
    /// The waveform
    x: OsString,
    /// A second one. If it is X delayed by d and shifted by f, the surface peaks at (-d, -f), and
    /// the Doppler cut at f peaks at d
    y: Option<OsString>,
    /// The .npy, .npz or .mat to write
    #[arg(short, long, value_name = "OUT", required_unless_present = "plot")]
    output: Option<OsString>,
    /// Samples a second
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    sample_rate: f64,
    /// Compute single columns or rows in place of the surface
    #[arg(long)]
    cut: Option<CutAt>,
    /// Where to cut, in seconds or hertz. Each value gives a column or a row. The default is 0
    #[arg(long, value_name = "V,...", requires = "cut", value_delimiter = ',')]
    #[arg(value_parser = number::real, allow_hyphen_values = true)]
    cut_value: Vec<f64>,
    /// Draw the result in dB
    #[arg(long, value_name = "PNG")]
    plot: Option<OsString>,
    #[command(flatten)]
    flags: FunctionFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum CutAt {
    /// Every Doppler shift at one delay, which is rounded to a whole sample
    Delay,
    /// Every delay at one Doppler shift
    Doppler,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { x, y, output, sample_rate, cut, cut_value, plot, mut flags } = arguments;
    if *flags.values.get_or_insert(Unit::Magnitude) == Unit::Complex {
        let message = "ambgfun gives no phase: use --values magnitude, power or db";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let places = if cut_value.is_empty() { vec![0.0] } else { cut_value };
    let cuts: Option<Vec<_>> = cut.map(|at| match at {
        CutAt::Delay => places.iter().copied().map(Cut::Delay).collect(),
        CutAt::Doppler => places.iter().copied().map(Cut::Doppler).collect(),
    });
    let outputs: Vec<_> = output.iter().chain(&plot).collect();
    let inputs = flags.read(&x, y.as_ref(), &outputs)?;
    let x = Dense::from(&inputs.x);
    let y = inputs.y.as_ref().map(Dense::from);
    let call = call_on_vectors(&x, y.as_ref(), sample_rate, cuts.as_deref(), &flags)
        .map_err(|error| error.about(&inputs.names))?;
    let axes = call.axes();
    let [(_, delay), (_, doppler)] = &axes[..] else { unreachable!("ambgfun has two axes") };
    if cut == Some(CutAt::Delay) {
        warn_of_rounding(&places, delay, sample_rate);
    }
    let across = axis("Delay", picture::AxisUnit::Seconds, delay);
    let up = axis("Doppler", picture::AxisUnit::Hertz, doppler);
    if plot.is_some() && !(rises_evenly(delay, across) && rises_evenly(doppler, up)) {
        let message = "--plot needs cuts that rise in equal steps: draw the others one at a time";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let writer = output.map(|name| flags.create(&name, &call)).transpose()?;
    let limits = (cut.is_none() || places.len() > 1).then_some(SURFACE_DB);
    let mut pictures =
        plot.map(|name| Pictures::create(name, PictureCount::One, limits)).transpose()?;

    let (afmag, mut summary) = flags.run(&call, &inputs)?;
    report_axis(&mut summary, "delay_s", delay, across, "s");
    report_axis(&mut summary, "doppler_hz", doppler, up, "Hz");
    report_peak(&mut summary, &afmag, delay, doppler);
    if let Some(pictures) = &mut pictures
        && let Some(db) = call.measure(&afmag, Unit::Db, None)?
    {
        let title = if y.is_some() { "Cross-ambiguity function" } else { "Ambiguity function" };
        let figure = Figure { title, across, up, levels: LevelScale::Absolute, marks: &[] };
        draw::<f32>(pictures, &figure, &db)?;
        draw::<f64>(pictures, &figure, &db)?;
    }
    let mut files = OutputSet::default();
    if let Some(writer) = writer {
        files.join(flags.stage(writer, &call, afmag, &mut summary)?);
    }
    if let Some(pictures) = pictures {
        let picture = pictures.finish()?;
        for path in picture.names() {
            summary.add("plot", json!(path.to_string_lossy()), format!("wrote {}", path.display()));
        }
        files.join(picture);
    }
    files.commit()?;
    flags.print(&summary)
}

/// A matrix is refused as in MATLAB, and not taken for many frames.
fn call_on_vectors<'a>(
    x: &'a Dense,
    y: Option<&'a Dense>,
    sample_rate: f64,
    cuts: Option<&[Cut]>,
    flags: &FunctionFlags,
) -> Result<Call<'a>> {
    let x = x.vector("x")?;
    let y = y.map(|y| y.vector("y")).transpose()?;
    Call::ambgfun(x, y, sample_rate, cuts, flags.precision())
}

fn warn_of_rounding(asked: &[f64], taken: &ArrayRef1<f64>, sample_rate: f64) {
    for (asked, taken) in asked.iter().zip(taken) {
        if (asked - taken).abs() * sample_rate > 1e-6 {
            let message = format!("{asked} s lies between two samples, so the cut is at {taken} s");
            print::warning(message);
        }
    }
}

/// Whether the first value and the step of `axis` describe `values`. Cuts may lie anywhere.
fn rises_evenly(values: &ArrayRef1<f64>, axis: PictureAxis) -> bool {
    let PictureAxis { first, step, .. } = axis;
    let is_in_place =
        |(index, value): (usize, &f64)| (value - first - index as f64 * step).abs() < 1e-6 * step;
    values.len() == 1 || values.iter().enumerate().all(is_in_place)
}

fn report_axis(
    summary: &mut CallSummary,
    key: &str,
    values: &ArrayRef1<f64>,
    axis: PictureAxis,
    unit: &str,
) {
    let PictureAxis { quantity, first, step, .. } = axis;
    if !rises_evenly(values, axis) {
        let listed: Vec<_> = values.iter().map(|&value| (value as f32).to_string()).collect();
        let fields = json!({ "first": first, "step": null, "values": values.to_vec() });
        return summary.add(key, fields, format!("{quantity} {} {unit}", listed.join(", ")));
    }
    let line = if step == 0.0 {
        format!("{quantity} {} {unit}", first as f32)
    } else {
        format!("{quantity} from {} {unit} in steps of {} {unit}", first as f32, step as f32)
    };
    summary.add(key, json!({ "first": first, "step": step }), line);
}

fn report_peak(
    summary: &mut CallSummary,
    afmag: &AnyArray,
    delays: &ArrayRef1<f64>,
    dopplers: &ArrayRef1<f64>,
) {
    match Call::peak(afmag) {
        None => print::warning("every cell is NaN, since a sample is NaN or infinite"),
        Some((_, 0.0)) => print::warning("every cell is 0"),
        Some((index, magnitude)) => {
            let row = index % dopplers.len();
            let col = index / dopplers.len();
            let fields = json!({
                "row": row,
                "col": col,
                "delay_s": delays[col],
                "doppler_hz": dopplers[row],
                "magnitude": magnitude,
            });
            let line = format!(
                "peak of {magnitude:.4} at {} s and {} Hz, MATLAB's ({},{})",
                delays[col] as f32,
                dopplers[row] as f32,
                row + 1,
                col + 1
            );
            summary.add("peak", fields, line);
        }
    }
}

fn axis(quantity: &'static str, unit: picture::AxisUnit, values: &ArrayRef1<f64>) -> PictureAxis {
    let step = (values[values.len() - 1] - values[0]) / (values.len() - 1).max(1) as f64;
    PictureAxis { quantity, unit, first: values[0], step }
}

/// Draws `db` if its cells are of type `T`.
fn draw<T: Element + Into<f64>>(
    pictures: &mut Pictures,
    figure: &Figure,
    db: &AnyArray,
) -> Result<()> {
    let matrix = db.view::<T>().and_then(|db| db.into_dimensionality::<Ix2>().ok());
    matrix.map_or(Ok(()), |db| pictures.draw(figure, db))
}
