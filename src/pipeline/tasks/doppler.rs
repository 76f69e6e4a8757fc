//! The task `Doppler`: from a snapshot matrix to its map.

use super::Recipe;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FRAME_SHAPE, NFFT, ROWS};
use crate::chain::Layout;
use crate::pipeline::frames::Cut;
use crate::pipeline::{MapInfo, Settings, WarningKind};
use crate::reference::radar;
use crate::stages::doppler::{Doppler, Rows};

pub(super) fn cut(settings: &Settings) -> Result<Cut> {
    let message = || format!("a stream of snapshot matrices needs {FRAME_SHAPE}");
    Cut::of_arrays(settings.frame_shape.as_ref().ok_or_else(|| Error::invalid(message()))?)
}

/// The matrix's rows give `Nblock`. The setting of that name only chooses `nfft`.
pub(super) fn map(recipe: &mut Recipe, input: Layout) -> Result<()> {
    let [rows, lags] = input.shape;
    let nblock = rows + recipe.settings.rows.spare_blocks();
    let mut spectrum = recipe.spectrum(nblock);
    let next_power = |nblock: usize| nblock.checked_next_power_of_two().unwrap_or(usize::MAX);
    spectrum.nfft = spectrum.nfft.or(recipe.settings.nblock.map(next_power));
    let may_be_padded = spectrum.nfft.is_none() && spectrum.rows != Rows::All;
    let transform = Doppler::for_nblock(nblock, lags).spectrum(spectrum).transform()?;
    let axes = transform.axes;

    if !input.element.complex {
        let message = "the snapshots are real. If npy-matlab's writeNPY saved them, it dropped \
                       the imaginary part: save both parts and give REAL+IMAG, or save a .mat";
        recipe.warn(WarningKind::RealInput, message);
    }
    if may_be_padded && rows.is_power_of_two() {
        let message = format!(
            "{rows} rows mean Nblock = {nblock} and nfft = {}. If the matrix is padded already, \
             add {}, and if every block gave a row, {}",
            axes.nfft,
            NFFT.set_to(rows),
            ROWS.set_to("all")
        );
        recipe.warn(WarningKind::MaybePadded, message);
    }

    let [snapshots] = recipe.start([input]);
    let map = transform.add_to(&mut recipe.graph, snapshots)?;
    recipe.check_by(map, move |page| {
        page.judge(radar::doppler(page.matrix(snapshots)?.view(), &transform))
    });
    recipe.settings.nblock.get_or_insert(nblock);
    let padding = [Some(axes.nfft as f64 / nblock as f64), None];
    let info = MapInfo { padding, ..recipe.describe(axes) };
    recipe.finish_map(map, info)
}
