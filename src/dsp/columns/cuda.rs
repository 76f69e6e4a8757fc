//! Chooses between the two column transforms on a GPU.

use std::sync::Arc;

use super::cufft::CufftColumns;
use super::fused::{self, FusedColumns};
use super::operands::{LagProducts, Matrix, SourceArgument, Weighting};
use super::{ColumnSource, Columns, FftChoice, FftEngine};
use crate::base::error::Result;
use crate::device::cuda::Gpu;
use crate::device::stage::Stage;

pub(super) fn stage(
    gpu: &Arc<Gpu>,
    columns: Columns,
    fft: FftChoice,
) -> Result<(Box<dyn Stage>, FftEngine)> {
    match columns.source {
        ColumnSource::Matrix { .. } => stage_reading::<Matrix>(gpu, columns, fft),
        ColumnSource::LagProducts { .. } => stage_reading::<LagProducts>(gpu, columns, fft),
    }
}

impl Columns {
    /// A stage whose kernel makes the columns as `S` says. The first input has their shape.
    pub(crate) fn stage_reading<S: SourceArgument>(self, gpu: &Arc<Gpu>) -> Result<Box<dyn Stage>> {
        Ok(stage_reading::<S>(gpu, self, FftChoice::Auto)?.0)
    }
}

fn stage_reading<S: SourceArgument>(
    gpu: &Arc<Gpu>,
    columns: Columns,
    fft: FftChoice,
) -> Result<(Box<dyn Stage>, FftEngine)> {
    let weights = columns.weights_on(gpu)?;
    Ok(if fft == FftChoice::Auto && fused::fits(&gpu.properties, &columns) {
        (Box::new(FusedColumns::<S>::new(gpu, columns, Weighting::Own, weights)), FftEngine::Fused)
    } else {
        (Box::new(CufftColumns::<S>::new(gpu, columns, weights)), FftEngine::Cufft)
    })
}
