//! What each fault means, and what to change, in cuFFT's and MATLAB's terms.

use num_complex::Complex64;

use super::step::{ArrayStep, Dims, Edge, HalfLayout, Span};
use super::window_faults::NamedWindow;
use super::{Explanation, Fault};
use crate::base::window::Window;
use crate::golden::Cause;
use crate::golden::amplitude::Measure;
use crate::golden::report::MatlabNumber;

impl Explanation {
    /// One paragraph for each thing to change, headed by its cause.
    pub fn advice(&self) -> Vec<(Cause, String)> {
        let mut advice = Vec::new();
        for fault in &self.faults {
            advice.extend(fault.causes().map(|cause| (cause, self.paragraph(*fault, cause))));
        }
        advice.dedup();
        advice
    }

    /// Two or three things that are given with Doppler first, in the order of the arrays' own axes.
    fn as_stored<T, const N: usize>(&self, mut things: [T; N]) -> [T; N] {
        if self.across {
            things.swap(0, 1);
        }
        things
    }

    fn paragraph(&self, fault: Fault, cause: Cause) -> String {
        let [nfft, columns, _] = self.dims;
        // What one transform runs along, and what one block gives.
        let [line, block] = self.as_stored(["column", "row"]);
        let [l, b] = self.as_stored(["c", "r"]);
        let dimension = if self.across { 2 } else { 1 };
        let has = |cause| self.causes.contains(&cause);
        match fault {
            Fault::TwoDimensional { swapped } => {
                let (slow, fast) = if swapped { (nfft, columns) } else { (columns, nfft) };
                format!(
                    "GOT is a 2-D transform, as from cufftPlan2d(&plan, {slow}, {fast}, ...). \
                     MATLAB's fft(x, {nfft}, {dimension}) transforms each {line} by itself. Plan a \
                     batch: cufftPlan1d(&plan, {nfft}, CUFFT_C2C, {columns}), or CUFFT_Z2Z in \
                     double."
                )
            }
            Fault::OneLongTransform { len } => format!(
                "GOT is one transform of {len} points over the whole buffer, as from \
                 cufftPlan1d(&plan, {len}, CUFFT_C2C, 1). MATLAB's fft(x, {nfft}, {dimension}) \
                 transforms each {line} by itself. Plan a batch: cufftPlan1d(&plan, {nfft}, \
                 CUFFT_C2C, {}).",
                len / nfft
            ),
            Fault::InSnapshots { step: ArrayStep::RowCount { more }, rows } => format!(
                "GOT was made from {} {block}s of snapshots, and WANT from {rows}. A loop over \
                 1:Nblock-1 leaves the last block out, and one over 1:Nblock does not: use the \
                 same count on both sides, for the window too.",
                if more { rows + 1 } else { rows - 1 }
            ),
            Fault::Window(Some([got, want])) => format!(
                "GOT's snapshots were weighted along dimension {dimension} by {}, and WANT's by \
                 {}. Use the same window on both sides.",
                window_call(got),
                window_call(want)
            ),
            Fault::Window(None) => format!(
                "GOT's snapshots are WANT's with another weight on each {block}, and no two of \
                 MATLAB's usual windows give these weights. Compare the two windows, their \
                 parameters and their lengths: ifft(GOT, [], {dimension}) ./ ifft(WANT, [], \
                 {dimension}) is their ratio."
            ),
            Fault::InMap(ArrayStep::Resample { nfft: own }) => format!(
                "GOT is the same snapshots transformed at a length of {own}, and WANT at {nfft}. \
                 MATLAB's fft(x, n, {dimension}) pads each {line} with zeros to n, or cuts it. \
                 Use {nfft} for the padding and for the plan."
            ),
            Fault::InMap(ArrayStep::HalfSpectrum { .. }) if cause == Cause::RealOnly => {
                self.misreading(ArrayStep::RealPart, "The transform's input")
            }
            Fault::InMap(ArrayStep::HalfSpectrum { layout, .. }) => format!(
                "GOT holds only the first {} of the {nfft} bins of each {line}{}. That is N/2+1, \
                 as from CUFFT_R2C, CUFFT_D2Z or NumPy's rfft. MATLAB's fft gives all N, of real \
                 input too: use a C2C or Z2Z plan.",
                nfft / 2 + 1,
                match layout {
                    HalfLayout::Alone => "",
                    HalfLayout::InColumns => ", and zeros in place of the rest",
                    HalfLayout::Packed => ", end to end, and zeros after the last",
                }
            ),
            Fault::InMap(ArrayStep::Offset { by, edge }) => offset_advice(self.as_stored(by), edge),
            Fault::InMap(ArrayStep::Reverse { axes }) => format!(
                "GOT is WANT flipped along dimension {}. Exchanging the two signals of a \
                 correlation reverses its lags, and a picture's rows run the other way from \
                 axis xy. See whether one side has a flip, flipud or fliplr.",
                dimensions(self.as_stored(axes))
            ),
            Fault::Unit { got, want, gain } => unit_advice(got, want, gain),
            Fault::OtherLogarithm(factor) => {
                let [got, want] = if factor > 1.0 { [20, 10] } else { [10, 20] };
                format!(
                    "GOT is {factor} times WANT. In dB, that is {got}*log10 where WANT has \
                     {want}*log10: a magnitude takes 20, and a power 10. If they are not in dB, \
                     it is a plain factor."
                )
            }
            Fault::InSnapshots { rows, .. } if cause == Cause::UnpaddedStride => format!(
                "The {line}s were written {rows} elements apart, and the transform read them \
                 {nfft} apart. Write {block} {b} of {line} {l} to buffer[{l}*{nfft} + {b}], not \
                 to buffer[{l}*{rows} + {b}]."
            ),
            Fault::InSnapshots { rows, .. } if cause == Cause::DirtyPadding => {
                let drowned = self.faults.iter().any(|fault| matches!(fault, Fault::Drowned));
                let caveat = " These values drown the rest, so compare again afterwards.";
                format!(
                    "The buffer held other values where MATLAB pads {rows} {block}s to {nfft} \
                     with zeros. cudaMalloc does not clear memory, and an in-place transform \
                     overwrites the padding: zero it before every run, with cudaMemset or in the \
                     kernel that fills the buffer.{}",
                    if drowned { caveat } else { "" }
                )
            }
            Fault::InSnapshots { step: step @ ArrayStep::RowMajorAsColumnMajor(_), rows }
                if rows == nfft =>
            {
                format!(
                    "{} Its padding {block}s count as part of it: copying it without them into \
                     the start of the buffer, which is unpadded-stride too, gives the same array.",
                    self.misreading(step, "The transform's input")
                )
            }
            Fault::InSnapshots { step, .. } => self.misreading(step, "The transform's input"),
            Fault::InMap(ArrayStep::Shift(shift)) => {
                shift_advice(self.as_stored(shift.axes), self.as_stored(self.dims))
            }
            Fault::InMap(ArrayStep::Conjugate) if has(Cause::Direction) => {
                "GOT is conjugated. With the other direction, that is the same as conjugating the \
                 transform's input: see whether conj() is on the wrong signal, or whether the \
                 snapshots went through MATLAB's ' in place of .'"
                    .into()
            }
            Fault::InMap(step) => self.misreading(step, "GOT"),
            Fault::Scaled(factor) => scale_advice(factor, self.as_stored(self.dims)),
            Fault::Drowned => String::new(),
        }
    }

    fn misreading(&self, step: ArrayStep, subject: &str) -> String {
        let what = match step {
            ArrayStep::NegateFrequency { .. } if self.across => {
                "is the transform along dimension 2 with the other sign, so Doppler is mirrored. \
                 MATLAB's fft is CUFFT_FORWARD, and its ifft is CUFFT_INVERSE divided by the \
                 length."
            }
            ArrayStep::RowMajorAsColumnMajor(_) if self.across => {
                "is column-major memory read as row-major. MATLAB keeps row r of column c at \
                 [c*rows + r], and a cuFFT batch of rows reads it at [r*columns + c]."
            }
            ArrayStep::ColumnMajorAsRowMajor(_) if self.across => {
                "is row-major memory read as column-major. A cuFFT batch of rows keeps row r of \
                 column c at [r*columns + c], and MATLAB reads it at [c*rows + r]."
            }
            _ => misreading(step),
        };
        format!("{subject} {what}")
    }
}

fn misreading(step: ArrayStep) -> &'static str {
    match step {
        ArrayStep::NegateFrequency { .. } => {
            "is the transform with the other sign, so Doppler is mirrored. MATLAB's fft is \
             CUFFT_FORWARD, and its ifft is CUFFT_INVERSE divided by the length."
        }
        ArrayStep::Conjugate => {
            "is conjugated. In MATLAB ' conjugates as it transposes and .' does not: check the \
             export, and the sign of the imaginary part in each product."
        }
        ArrayStep::RealPart => {
            "has lost its imaginary part. npy-matlab's writeNPY and MATLAB's fwrite drop it \
             without a warning: save a .mat, or export real(x) and imag(x). In cuFFT, use a C2C \
             or Z2Z plan."
        }
        ArrayStep::Transpose(Span::Page) => {
            "has its rows and columns exchanged. A C array [columns][rows] is MATLAB's \
             rows×columns matrix. Transpose one side, in MATLAB with .' or permute."
        }
        ArrayStep::Transpose(Span::Whole) => {
            "has its axes in reverse order, which is how C and HDF5 see a MATLAB array. Reverse \
             them on one side, in MATLAB with permute."
        }
        ArrayStep::RowMajorAsColumnMajor(_) => {
            "is row-major memory read as column-major: the memory of the transposed matrix. \
             MATLAB and a cuFFT batch of columns keep row r of column c at [c*rows + r], not at \
             [r*columns + c]."
        }
        ArrayStep::ColumnMajorAsRowMajor(_) => {
            "is column-major memory read as row-major. MATLAB and a cuFFT batch of columns keep \
             row r of column c at [c*rows + r]. Index it so, or reshape with order='F' in NumPy."
        }
        ArrayStep::SplitAsInterleaved(_) => {
            "is all real parts followed by all imaginary parts, read as pairs. cufftComplex is a \
             pair (re, im): interleave the two arrays that mxGetPr and mxGetPi, or real(x) and \
             imag(x), give."
        }
        ArrayStep::InterleavedAsSplit(_) => {
            "is pairs (re, im), read as all real parts followed by all imaginary parts. \
             cufftComplex is a pair: in MATLAB, complex(v(1:2:end), v(2:2:end)) reads it."
        }
        _ => unreachable!("the others have paragraphs of their own"),
    }
}

/// MATLAB's numbers for some axes: `1 and 2`.
fn dimensions(axes: [bool; 3]) -> String {
    let names: Vec<_> = (1..=3).filter(|name| axes[name - 1]).map(|n| n.to_string()).collect();
    names.join(" and ")
}

fn offset_advice(by: [isize; 2], edge: Edge) -> String {
    let moves: Vec<_> = (by.into_iter().zip(["row", "column"]))
        .filter(|&(by, _)| by != 0)
        .map(|(by, cell)| {
            let plural = if by.abs() == 1 { "" } else { "s" };
            let way = if by > 0 { "higher" } else { "lower" };
            format!("{} {cell}{plural} towards {way} indices", by.abs())
        })
        .collect();
    let edge = match edge {
        Edge::Rolled => format!("rolled as by circshift(WANT, [{} {}])", by[0], by[1]),
        Edge::Zeros => "with zeros at the edge".into(),
        Edge::New => "with new cells at the edge".into(),
    };
    format!(
        "GOT is WANT moved by {}, {edge}. Check the first lag, where zero Doppler lies, and \
         indices that count from 1 in MATLAB and from 0 in C.",
        moves.join(" and ")
    )
}

/// The window as MATLAB calls it: `kaiser(64, 5)`.
fn window_call(NamedWindow { window, periodic, len }: NamedWindow) -> String {
    let text = window.to_string();
    let mut words = text.split(',');
    let name = words.next().unwrap_or_default();
    let parameters: String = words.map(|parameter| format!(", {parameter}")).collect();
    let sampling = if periodic { ", 'periodic'" } else { "" };
    let remark = if window == Window::Rectwin { ", which is no window" } else { "" };
    format!("{name}({len}{parameters}{sampling}){remark}")
}

fn unit_advice(got: Measure, want: Measure, gain: Option<f64>) -> String {
    let name = |measure| match measure {
        Measure::Complex => "the complex value z".into(),
        Measure::Magnitude => "the magnitude abs(z)".into(),
        Measure::Power => "the power abs(z).^2".into(),
        Measure::Db(per_decade) => format!("{per_decade}*log10(abs(z)) in dB"),
    };
    let mut advice = if got == want {
        String::from("GOT and WANT are the same map, if both are in dB.")
    } else {
        format!("GOT is the same map as {}, where WANT is {}.", name(got), name(want))
    };
    if [got, want].contains(&Measure::Magnitude) && [got, want].contains(&Measure::Db(10.0)) {
        advice += " If that magnitude is a power, these are its ordinary dB.";
    }
    if let (Some(gain), (Measure::Db(per_decade), _) | (_, Measure::Db(per_decade))) =
        (gain, (got, want))
    {
        advice += &format!(
            " GOT lies {} dB {}. Look for a reference level, such as the peak, or for a scale \
             before the logarithm.",
            MatlabNumber([(per_decade * gain.log10()).abs(), 0.0]),
            if gain > 1.0 { "higher" } else { "lower" }
        );
    }
    advice + " Compare both in one unit, at best as complex values."
}

fn shift_advice(axes: [bool; 3], dims: Dims) -> String {
    let is_odd = (0..3).any(|axis| axes[axis] && dims[axis] % 2 == 1);
    let (own, line) = if axes == [false, true, false] { (2, "row") } else { (1, "column") };
    format!(
        "GOT and WANT are not shifted alike along dimension {}. cuFFT never shifts, fftshift(x, \
         {own}) swaps the halves of each {line}, and fftshift(x) swaps those of every dimension. \
         Compare both before the shift, or both after the same one.{}",
        dimensions(axes),
        if is_odd { " For an odd length, fftshift and ifftshift differ by one cell." } else { "" }
    )
}

fn scale_advice(factor: Complex64, [rows, columns, _]: Dims) -> String {
    let is = |value: Complex64| (factor / value - 1.0).norm() < 1e-5;
    let mut lengths = [
        (rows, "the length of a column"),
        (rows * columns, "rows times columns"),
        (columns, "the length of a row"),
    ]
    .into_iter()
    .filter(|&(len, _)| len > 1);
    let by_length = lengths.find_map(|(len, meaning)| {
        let n = len as f64;
        let forms =
            [(n, "N"), (1.0 / n, "1/N"), (n.sqrt(), "sqrt(N)"), (1.0 / n.sqrt(), "1/sqrt(N)")];
        let (_, form) = forms.into_iter().find(|&(value, _)| is(value.into()))?;
        Some(format!(
            ", which is {form} for N = {len}, {meaning}. cuFFT scales neither direction. MATLAB's \
             fft does not scale either, and its ifft divides by N."
        ))
    });
    let remark = by_length.unwrap_or_else(|| {
        if is(Complex64::I) {
            ". With a conjugation, that exchanges the real and imaginary parts.".into()
        } else {
            ". Look for a normalisation, a window's gain or the scale of integer samples on one \
             side."
                .into()
        }
    });
    // An imaginary or a real part that is only the fit's rounding is left out.
    let tidy = |part: f64| if part.abs() < 1e-6 * factor.norm() { 0.0 } else { part };
    format!(
        "GOT is {} times what it should be{remark}",
        MatlabNumber([tidy(factor.re), tidy(factor.im)])
    )
}
