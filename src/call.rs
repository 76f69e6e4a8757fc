//! MATLAB's functions on arrays whose types are known only at run time, for the bindings.

use ndarray::Array1;

use crate::array::{AnyArray, AnyOutput, ElementType, Input, Precision};
use crate::base::check::Check;
use crate::base::error::{Error, Result};
use crate::base::values::{CellFunction, Unit};
use crate::device::Device;
use crate::dsp::passes;
use crate::matlab::{AmbgfunCall, Cut, Dense, Evaluate, FftCall, FftKind, Scale, XcorrCall};
use crate::pipeline::DeviceChoice;
use crate::reference;

/// One call whose arguments have been checked, so that its size is known before any work is done.
///
/// It borrows its arrays. With no precision given, it is double if every array is, else single.
pub struct Call<'a> {
    function: Function<'a>,
    precision: Precision,
    input_bytes: usize,
}

enum Function<'a> {
    Fft(FftCall<'a>),
    Xcorr(XcorrCall<'a>),
    Ambgfun(AmbgfunCall<'a>),
}

impl<'a> Call<'a> {
    /// [`fft`](crate::matlab::fft) or [`ifft`](crate::matlab::ifft), and with `is_shifted` then
    /// `fftshift` along the same `dim`.
    pub fn fft(
        x: Dense<'a>,
        n: Option<usize>,
        dim: Option<usize>,
        kind: FftKind,
        is_shifted: bool,
        precision: Option<Precision>,
    ) -> Result<Self> {
        let (precision, input_bytes) = precision_and_bytes(x.flat(), None, precision);
        let mut call = FftCall::new(x, n, dim, kind, precision)?;
        call.is_shifted = is_shifted;
        Ok(Self { function: Function::Fft(call), precision, input_bytes })
    }

    /// [`xcorr`](crate::matlab::xcorr()). Its axis is `lag`.
    pub fn xcorr(
        x: Dense<'a>,
        y: Option<Dense<'a>>,
        maxlag: Option<usize>,
        scale: Scale,
        precision: Option<Precision>,
    ) -> Result<Self> {
        let (precision, input_bytes) =
            precision_and_bytes(x.flat(), y.as_ref().map(Dense::flat), precision);
        let call = XcorrCall::new(x, y, maxlag, scale, precision)?;
        Ok(Self { function: Function::Xcorr(call), precision, input_bytes })
    }

    /// [`ambgfun`](crate::matlab::ambgfun()) of signals on the host or on a GPU. Matrices of
    /// samples × frames give a page for each frame. Its axes are `delay_s` and `doppler_hz`.
    pub fn ambgfun(
        x: Input<'a>,
        y: Option<Input<'a>>,
        sample_rate: f64,
        cuts: Option<&[Cut]>,
        precision: Option<Precision>,
    ) -> Result<Self> {
        let (precision, input_bytes) = precision_and_bytes(x, y, precision);
        let call = AmbgfunCall::new(x, y.unwrap_or(x), sample_rate, cuts, precision)?;
        Ok(Self { function: Function::Ambgfun(call), precision, input_bytes })
    }

    fn erased(&self) -> &dyn Evaluate {
        match &self.function {
            Function::Fft(call) => call,
            Function::Xcorr(call) => call,
            Function::Ambgfun(call) => call,
        }
    }

    /// The result's shape.
    pub fn shape(&self) -> &[usize] {
        &self.erased().result().shape
    }

    /// The type of the result's cells.
    pub fn element(&self) -> ElementType {
        self.erased().result().element
    }

    /// The precision of the result.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The result's axes as named vectors, in the order that MATLAB returns them.
    pub fn axes(&self) -> Vec<(&'static str, Array1<f64>)> {
        match &self.function {
            Function::Fft(_) => Vec::new(),
            Function::Xcorr(call) => {
                let maxlag = call.maxlag as i64;
                vec![("lag", (-maxlag..=maxlag).map(|lag| lag as f64).collect())]
            }
            Function::Ambgfun(AmbgfunCall { grids, .. }) => {
                vec![("delay_s", grids.delay()), ("doppler_hz", grids.doppler())]
            }
        }
    }

    /// Opens the device that `choice` means for a call of this size.
    pub fn open_device(&self, choice: DeviceChoice) -> Result<Device> {
        let call = self.erased();
        let result_bytes = call.result().len().saturating_mul(self.element().size());
        choice.open(call.transformed_points(), self.input_bytes.saturating_add(result_bytes))
    }

    /// Computes the result, as a new array on the host.
    pub fn run(&self, device: &Device) -> Result<AnyArray> {
        let layout = self.erased().result();
        let mut result = AnyArray::zeros(layout.element, &layout.shape, layout.order)?;
        self.erased().fill(device, result.bytes_mut())?;
        Ok(result)
    }

    /// Computes `ambgfun` into an array on the host or on `device`. The other functions have
    /// results of any rank, which an [`AnyOutput`] cannot describe, and are refused.
    pub fn run_into(&self, device: &Device, result: AnyOutput<'_>) -> Result<()> {
        let Function::Ambgfun(call) = &self.function else {
            return Err(Error::invalid("only ambgfun can fill an array of the caller's"));
        };
        let given = result.view().element;
        if given != self.element() {
            let message = format!("the result is {}, but its array holds {given}", self.element());
            return Err(Error::invalid(message));
        }
        call.run_into(device, result)
    }

    /// Judges the `result` that [`run`](Self::run) gave on `device`.
    pub fn check(&self, device: &Device, result: &AnyArray) -> Result<Check> {
        let expected = match &self.function {
            Function::Fft(call) => reference::matlab::fft(call),
            Function::Xcorr(call) => reference::matlab::xcorr(call),
            Function::Ambgfun(call) => reference::matlab::ambgfun(call, device)?,
        };
        Ok(expected.judge(Dense::from(result).cells(), self.precision))
    }

    /// The position in storage and the magnitude of the strongest cell, unless all are NaN.
    pub fn peak(result: &AnyArray) -> Option<(usize, f64)> {
        let mut peak = None;
        for (position, z) in Dense::from(result).cells().enumerate() {
            let magnitude = if z.im == 0.0 { z.re.abs() } else { z.norm() };
            if magnitude > peak.map_or(-1.0, |(_, highest)| highest) {
                peak = Some((position, magnitude));
            }
        }
        peak
    }

    /// The type of the cells that [`measure`](Self::measure) gives.
    pub fn measured_element(&self, unit: Unit, above: Option<f64>) -> ElementType {
        match (unit, above) {
            (Unit::Complex, None) => self.element(),
            _ => CellFunction { unit, above }.element(self.precision),
        }
    }

    /// The `result` in `unit`, or whether that is `above` a threshold. `None` if that is no change.
    pub fn measure(
        &self,
        result: &AnyArray,
        unit: Unit,
        above: Option<f64>,
    ) -> Result<Option<AnyArray>> {
        if unit == Unit::Complex && above.is_none() {
            return Ok(None);
        }
        let function = CellFunction { unit, above };
        let element = function.element(self.precision);
        let mut measured = AnyArray::zeros(element, &[result.len()], result.order())?;
        let cells = Dense::from(result);
        let mut passes = passes(&Device::cpu(), self.precision);
        passes.map(cells.flat(), function, (&mut measured).into())?;
        measured.reshape(result.shape()).map(Some)
    }
}

/// The precision for these arguments, and their size.
fn precision_and_bytes(
    x: Input<'_>,
    y: Option<Input<'_>>,
    asked: Option<Precision>,
) -> (Precision, usize) {
    let elements = [x, y.unwrap_or(x)].map(|input| input.view().element);
    let y_bytes = y.map_or(0, |y| y.view().packed_bytes());
    let precision = asked.unwrap_or(Precision::default_for(&elements));
    (precision, x.view().packed_bytes().saturating_add(y_bytes))
}
