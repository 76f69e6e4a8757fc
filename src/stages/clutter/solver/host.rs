//! Solves fits in parallel on the host. A GPU is idle meanwhile.

use ndarray::aview_mut1;
use num_complex::{Complex, Complex64};

use super::{Apply, Solver};
use crate::array::{
    AnyArray, Float, Input, Order, Output, Place, Precision, Tile, reserve, with_float, zeros,
};
use crate::base::error::Result;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::workers::{Workers, Workload};
use crate::stages::clutter::Model;
use crate::stages::clutter::equations::Equations;
use crate::stages::clutter::gain::Sizes;
use crate::stages::clutter::measure::Tables;

pub(super) struct HostSolver {
    model: Model,
    precision: Precision,
    workers: Workers<Equations>,
    transfer: HostTransfer,
    /// The tables, if they came from a GPU.
    downloaded: Vec<Complex64>,
    sizes: Vec<Sizes>,
    on_host: AnyArray,
    on_device: Memory,
}

impl HostSolver {
    pub fn new(model: Model, precision: Precision, device: &Device) -> Result<Self> {
        Ok(Self {
            model,
            precision,
            workers: Workers::new(),
            transfer: HostTransfer::new(device)?,
            downloaded: Vec::new(),
            sizes: Vec::new(),
            on_host: AnyArray::zeros(precision.complex(), &[0], Order::ColumnMajor)?,
            on_device: Memory::empty(device),
        })
    }
}

impl Solver for HostSolver {
    fn solve(&mut self, values: Input<'_>, apply: Apply<'_>) -> Result<&[Sizes]> {
        let Self { model, precision, .. } = *self;
        let tables = if values.view().place == Place::Host {
            Tables::new(model, values)
        } else {
            if self.downloaded.len() != values.view().shape[0] {
                self.downloaded = zeros(values.view().shape[0])?;
            }
            self.transfer.download(values, Output::from(aview_mut1(&mut self.downloaded)).any)?;
            Tables::new(model, (&self.downloaded).into())
        };
        self.sizes.clear();
        reserve(&mut self.sizes, tables.fits)?;
        self.sizes.extend((0..tables.fits).map(|fit| Sizes::of(&model, &tables, fit)));

        let weights = model.weights();
        let shape = [weights, model.batches, tables.fits / model.batches];
        if self.on_host.shape() != shape {
            self.on_host = AnyArray::zeros(precision.complex(), &shape, Order::ColumnMajor)?;
        }
        let load = Workload {
            points: tables.fits * weights * weights * (weights / 8 + 4),
            data_bytes: model.samples * precision.complex().size(),
            scratch_bytes: model.bytes_of_equations(),
        };
        let solve = |equations: &mut Equations, tile: Tile<'_>| {
            let Tile { first: [_, batch, frame], mut cells } = tile;
            equations.solve(&tables, frame * model.batches + batch, precision);
            with_float!(precision, T => {
                let rounded = |weight: Complex64| -> Complex<T> { T::of_complex(weight.conj()) };
                cells.write_run([0; 3], &equations.weights, rounded);
            });
        };
        let taps = (&mut self.on_host).into();
        self.workers.fill(taps, [weights, 1], load, || Equations::new(model), solve)?;
        apply(self.transfer.upload((&self.on_host).into(), &mut self.on_device)?)?;
        Ok(&self.sizes)
    }
}
