//! Bluestein's method by two fused transforms, for a length whose prime factor is too large for a
//! tile.
//!
//! With c(n) = exp(-jπn²/N), bin f + i is c(i) · Σ x[n] · exp(-2πj·nf/N) · c(n) · conj(c(i - n)).

use std::f64::consts::PI;
use std::sync::Arc;

use num_complex::Complex64;
use rustfft::FftDirection;

use super::Columns;
use super::fused::FusedColumns;
use super::operands::{Matrix, SourceArgument, Weighting};
use crate::array::{AnyOutput, Input, View, collected, zeros};
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu};
use crate::device::stage::{Stage, chunks};
use crate::dsp::line_fft::plan_fft;

/// Pages go in groups whose spectra take this much, or one at a time.
const GROUP_BYTES: usize = 64 << 20;
/// cuFFT takes a page with larger spectra, since it works in small batches.
const MAX_PAGE_BYTES: usize = 1 << 30;

/// The transform that takes the columns to the spectrum of the convolution.
pub(super) fn forward(columns: &Columns) -> Option<Columns> {
    let Columns { source, rows, bins, precision, .. } = *columns;
    let least = rows + bins - 1;
    let lens = [1, 3, 5, 9, 15, 25].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    let len = lens.into_iter().min()?;
    let page_bytes = len.saturating_mul(columns.columns * precision.complex().size());
    let plain = Columns::plain(rows, columns.columns, len, precision);
    (page_bytes <= MAX_PAGE_BYTES).then_some(Columns { source, ..plain })
}

pub(super) struct Convolution<S> {
    gpu: Arc<Gpu>,
    /// Without weights. It gives the shape of the spectra.
    spectra: Columns,
    forward: FusedColumns<S>,
    back: FusedColumns<Matrix>,
    between: Buffer,
}

impl<S: SourceArgument> Convolution<S> {
    /// `spectra` is the [`forward`] transform of `columns`.
    pub fn new(gpu: &Arc<Gpu>, columns: &Columns, spectra: Columns) -> Result<Self> {
        let Columns { rows, nfft, first_bin, bins, inverse, function, precision, .. } = *columns;
        let len = spectra.nfft;
        let half_turn = if inverse { PI } else { -PI } / nfft as f64;
        let root = |halves: usize| Complex64::cis(half_turn * (halves % (2 * nfft)) as f64);
        let weight = |n: usize| columns.weights.as_ref().map_or(1.0, |weights| weights[n]);
        let before = collected((0..rows).map(|n| weight(n) * root(n * (n + 2 * first_bin))))?;

        // The response, followed by the factors of the bins.
        let mut after: Vec<Complex64> = zeros(len + bins)?;
        let (response, factors) = after.split_at_mut(len);
        for (index, n) in (0..bins).map(|n| (n, n)).chain((1..rows).map(|n| (len - n, n))) {
            response[index] = root(n * n).conj() / len as f64;
        }
        plan_fft(len, FftDirection::Forward)?.process(response);
        factors.iter_mut().enumerate().for_each(|(i, factor)| *factor = root(i * i));

        let upload =
            |table| Buffer::of_reals(gpu, bytemuck::cast_slice::<Complex64, _>(table), precision);
        let plain = Columns::plain(len, columns.columns, len, precision);
        let back = Columns { inverse: true, bins, function, ..plain };
        Ok(Self {
            gpu: gpu.clone(),
            forward: FusedColumns::new(gpu, spectra.clone(), Weighting::Complex, upload(&before)?),
            back: FusedColumns::new(gpu, back, Weighting::ComplexWithBins, upload(&after)?),
            spectra,
            between: Buffer::empty(gpu),
        })
    }
}

impl<S: SourceArgument> Stage for Convolution<S> {
    fn run(&mut self, inputs: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        let Columns { nfft, columns, precision, .. } = self.spectra;
        let element = precision.complex();
        let page_bytes = nfft * columns * element.size();
        for pages in chunks(output.view().shape[2], (GROUP_BYTES / page_bytes).max(1)) {
            self.between.reserve(pages.len() * page_bytes)?;
            let shape = [nfft, columns, pages.len()];
            let strides = [1, nfft, nfft * columns].map(|stride| stride as isize);
            let view =
                View::strided(self.gpu.place(), element, self.between.first(), &shape, &strides);
            // SAFETY: the buffer holds these cells, and nothing else uses it.
            let mut spectra = unsafe { AnyOutput::new(view) };
            let group: Vec<_> = inputs.iter().map(|input| input.slice(2, pages.clone())).collect();
            self.forward.run(&group, spectra.reborrow())?;
            self.back.run(&[spectra.into_input()], output.slice(2, pages))?;
        }
        Ok(())
    }
}
