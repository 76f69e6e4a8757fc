//! What each fault means, and what to change, in MATLAB's and NumPy's terms. Only the faults of a
//! cuFFT plan or its buffer are put in cuFFT's.

use super::array_advice::{self, dimensions};
use super::step::{ArrayStep, HalfLayout, Span};
use super::{Explanation, Fault};
use crate::golden::Cause;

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
        let axis = dimension - 1;
        let has = |cause| self.causes.contains(&cause);
        match fault {
            Fault::TwoDimensional { swapped } => {
                let (slow, fast) = if swapped { (nfft, columns) } else { (columns, nfft) };
                format!(
                    "GOT is a 2-D transform, as from cufftPlan2d(&plan, {slow}, {fast}, ...). \
                     MATLAB's fft(x, {nfft}, {dimension}) transforms each {line} by itself. Plan a \
                     batch: cufftPlan1d(&plan, {nfft}, CUFFT_C2C, {columns}), or CUFFT_Z2Z in \
                     double. In NumPy, use np.fft.fft(x, {nfft}, axis={axis}), not fft2."
                )
            }
            Fault::OneLongTransform { len } => format!(
                "GOT is one transform of {len} points over the whole buffer, as from \
                 cufftPlan1d(&plan, {len}, CUFFT_C2C, 1). MATLAB's fft(x, {nfft}, {dimension}) \
                 transforms each {line} by itself. Plan a batch: cufftPlan1d(&plan, {nfft}, \
                 CUFFT_C2C, {}). In NumPy, use np.fft.fft(x, {nfft}, axis={axis}).",
                len / nfft
            ),
            Fault::InSnapshots { step: ArrayStep::RowCount { more }, rows } => format!(
                "GOT was made from {} {block}s of snapshots, and WANT from {rows}. A loop over \
                 1:Nblock-1 leaves the last block out, and one over 1:Nblock does not. In \
                 NumPy those are range(Nblock - 1) and range(Nblock). Use the same count on both \
                 sides, for the window too.",
                if more { rows + 1 } else { rows - 1 }
            ),
            Fault::Window(Some([got, want])) => format!(
                "GOT's snapshots were weighted along dimension {dimension} by {}, and WANT's by \
                 {}. Use the same window on both sides. {}",
                array_advice::matlab_window(got),
                array_advice::matlab_window(want),
                array_advice::numpy_window(want)
            ),
            Fault::Window(None) => format!(
                "GOT's snapshots are WANT's with another weight on each {block}, and no two of \
                 MATLAB's usual windows give these weights. Compare the two windows, their \
                 parameters and their lengths: ifft(GOT, [], {dimension}) ./ ifft(WANT, [], \
                 {dimension}) is their ratio, which in NumPy is np.fft.ifft(GOT, axis={axis}) / \
                 np.fft.ifft(WANT, axis={axis})."
            ),
            Fault::InMap(ArrayStep::Resample { nfft: own }) => format!(
                "GOT is the same snapshots transformed at a length of {own}, and WANT at {nfft}. \
                 MATLAB's fft(x, n, {dimension}) pads each {line} with zeros to n, or cuts it. \
                 Use {nfft} on both sides, in NumPy as np.fft.fft(x, {nfft}, axis={axis})."
            ),
            Fault::InMap(ArrayStep::HalfSpectrum { .. }) if cause == Cause::RealOnly => {
                self.misreading(ArrayStep::RealPart, "The transform's input")
            }
            Fault::InMap(ArrayStep::HalfSpectrum { layout, .. }) => format!(
                "GOT holds only the first {} of the {nfft} bins of each {line}{}. That is N/2+1, \
                 as from CUFFT_R2C, CUFFT_D2Z or NumPy's rfft. MATLAB's fft gives all N, of real \
                 input too: use a C2C or Z2Z plan, or np.fft.fft.",
                nfft / 2 + 1,
                match layout {
                    HalfLayout::Alone => "",
                    HalfLayout::InColumns => ", and zeros in place of the rest",
                    HalfLayout::Packed => ", end to end, and zeros after the last",
                }
            ),
            Fault::InMap(ArrayStep::Offset { by, edge }) => {
                array_advice::offset(self.as_stored(by), edge)
            }
            Fault::InMap(ArrayStep::Reverse { axes }) => format!(
                "GOT is WANT flipped along dimension {}. Exchanging the two signals of a \
                 correlation reverses its lags, and a picture's rows run the other way from \
                 axis xy. See whether one side has a flip, flipud or fliplr, or in NumPy an \
                 np.flip or [::-1].",
                dimensions(self.as_stored(axes))
            ),
            Fault::Unit { got, want, gain } => array_advice::unit(got, want, gain),
            Fault::OtherLogarithm(per_decade) => array_advice::logarithm(per_decade),
            Fault::InSnapshots { rows, .. } if cause == Cause::UnpaddedStride => format!(
                "The {line}s were written {rows} elements apart, and the transform read them \
                 {nfft} apart. Write {block} {b} of {line} {l} to buffer[{l}*{nfft} + {b}], not \
                 to buffer[{l}*{rows} + {b}]."
            ),
            Fault::InSnapshots { rows, .. } if cause == Cause::DirtyPadding => {
                let is_swamped = self.faults.iter().any(|fault| matches!(fault, Fault::Swamped));
                let caveat = " These values drown the rest, so compare again afterwards.";
                format!(
                    "The buffer held other values where MATLAB pads {rows} {block}s to {nfft} \
                     with zeros. cudaMalloc does not clear memory, and an in-place transform \
                     overwrites the padding: zero it before every run, with cudaMemset or in the \
                     kernel that fills the buffer.{}",
                    if is_swamped { caveat } else { "" }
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
                array_advice::shift(self.as_stored(shift.axes), self.as_stored(self.dims))
            }
            Fault::InMap(ArrayStep::Conjugate) if has(Cause::Direction) => {
                "GOT is conjugated. With the other direction, that is the same as conjugating the \
                 transform's input: see whether conj() is on the wrong signal, or whether the \
                 snapshots went through MATLAB's ' in place of .' (NumPy's .T). \
                 np.correlate and np.vdot conjugate one argument themselves."
                    .into()
            }
            Fault::InMap(step) => self.misreading(step, "GOT"),
            Fault::Scaled(factor) => array_advice::scale(factor, self.as_stored(self.dims)),
            Fault::Swamped => String::new(),
        }
    }

    /// The advice on a step that `subject` went through.
    fn misreading(&self, step: ArrayStep, subject: &str) -> String {
        // The steps are named for Doppler down, where the two storage orders are exchanged.
        let is_transposed_memory = match step {
            ArrayStep::RowMajorAsColumnMajor(_) => !self.across,
            _ => self.across,
        };
        let what = match step {
            ArrayStep::NegateFrequency { .. } => &format!(
                "is the transform along dimension {} with the other sign, so that axis is \
                 mirrored. MATLAB's fft and np.fft.fft are the forward transform, with \
                 exp(-j*...). ifft and np.fft.ifft are the inverse one, divided by the length.",
                if self.across { 2 } else { 1 }
            ),
            ArrayStep::Conjugate => {
                "is conjugated. In MATLAB ' conjugates as it transposes and .' does not. In NumPy \
                 those are x.conj().T and x.T. Check the export, and the sign of the imaginary \
                 part in each product."
            }
            ArrayStep::RealPart => {
                "has lost its imaginary part. npy-matlab's writeNPY and MATLAB's fwrite drop it \
                 without a warning: save a .mat, or export real(x) and imag(x). In NumPy, \
                 assigning to a real array drops it: allocate with np.zeros(shape, complex)."
            }
            ArrayStep::Transpose(Span::Page) => {
                "has its rows and columns exchanged. A C array [columns][rows] is MATLAB's \
                 rows×columns matrix. Transpose one side: in MATLAB with .' or permute, in NumPy \
                 with np.swapaxes(x, 0, 1)."
            }
            ArrayStep::Transpose(Span::Whole) => {
                "has its axes in reverse order, which is how C and HDF5 see a MATLAB array. \
                 Reverse them on one side: in MATLAB with permute, in NumPy with x.T."
            }
            ArrayStep::RowMajorAsColumnMajor(_) | ArrayStep::ColumnMajorAsRowMajor(_) => {
                if is_transposed_memory {
                    "is row-major memory read as column-major. MATLAB keeps row r of column c at \
                     [c*rows + r], and C and NumPy keep it at [r*columns + c]. In NumPy, write \
                     x.ravel(order='F')."
                } else {
                    "is column-major memory read as row-major. MATLAB keeps row r of column c at \
                     [c*rows + r], and C and NumPy keep it at [r*columns + c]. In NumPy, read it \
                     with x.reshape(shape, order='F')."
                }
            }
            ArrayStep::SplitAsInterleaved(_) => {
                "is all real parts followed by all imaginary parts, read as pairs (re, im). \
                 Interleave the two arrays that mxGetPr and mxGetPi, or real(x) and imag(x), give. \
                 In NumPy, v[:n] + 1j*v[n:] reads them."
            }
            ArrayStep::InterleavedAsSplit(_) => {
                "is pairs (re, im), read as all real parts followed by all imaginary parts. In \
                 MATLAB, complex(v(1:2:end), v(2:2:end)) reads them, and in NumPy \
                 v[0::2] + 1j*v[1::2]."
            }
            _ => unreachable!("the others have paragraphs of their own"),
        };
        format!("{subject} {what}")
    }
}
