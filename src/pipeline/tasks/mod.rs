//! One file for each task. It resolves [`Settings`] once, into the builders of its stages, and
//! joins their steps to a [`Recipe`]. Nothing below this folder sees the settings.

mod caf;
mod caf_sizes;
mod cancel;
mod channels;
mod check;
mod clutter_choice;
mod detect;
mod doppler;
mod echo_list;
mod exact;
mod range_doppler;
mod receiver;
mod recipe;

pub(super) use self::check::JudgedPage;
pub(super) use self::clutter_choice::with_chosen_taps;
pub(super) use self::recipe::{Product, Recipe};
use super::frames::{Cut, Lengths};
use super::{Dim, Dims, MapInfo, Outputs, Settings, TaskKind};
use crate::array::{Input, Precision};
use crate::base::error::Result;
use crate::chain::Layout;
use crate::dsp::CorrelationKind;

/// What is computed. Its inputs are a slice of arrays or of channels.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Task<'a> {
    /// From a reference and one or more surveillance signals to their maps. Two matrices of
    /// samples × frames give a page for each frame, and so does the setting `frames` on vectors.
    /// A matrix beside a vector reference has a column for each channel.
    Caf,
    /// The same, as far as the snapshot matrix.
    Snapshots,
    /// From a reference and a surveillance signal of any lengths to their CAF at the shifts of the
    /// setting `doppler_hz`, with no block approximation. Matrices give pages.
    Exact,
    /// From an echo of samples × pulses, or its pages, to a map of range × Doppler.
    RangeDoppler {
        /// The pulse that was sent, as a vector on the host. Without one the radar is FMCW.
        replica: Option<Input<'a>>,
    },
    /// From a snapshot matrix, or its pages, to the map. NaN spreads, as in MATLAB.
    Doppler,
    /// From a reference and one or more surveillance signals to those without their clutter.
    Cancel,
    /// From a map with this description, or its pages, to the targets and the mask.
    Detect(&'a MapInfo),
}

impl Task<'_> {
    /// Which task it is.
    pub fn kind(&self) -> TaskKind {
        match self {
            Self::Caf => TaskKind::Caf,
            Self::Snapshots => TaskKind::Snapshots,
            Self::Exact => TaskKind::Exact,
            Self::RangeDoppler { .. } => TaskKind::RangeDoppler,
            Self::Doppler => TaskKind::Doppler,
            Self::Cancel => TaskKind::Cancel,
            Self::Detect(_) => TaskKind::Detect,
        }
    }

    /// Whether its first input is a reference. The other tasks take matrices.
    pub(super) fn has_reference(&self) -> bool {
        matches!(self, Self::Caf | Self::Snapshots | Self::Exact | Self::Cancel)
    }

    /// Whether its reference is a code, which is taken whole wherever the frames start.
    pub(super) fn takes_a_code(&self, settings: &Settings) -> bool {
        let is_circular = settings.correlation == Some(CorrelationKind::Circular);
        matches!(self, Self::Exact) && is_circular && settings.frame_len.is_none()
    }

    /// An `input` as the graph takes it: a matrix of cells has its Doppler down.
    pub(super) fn oriented<'i>(&self, settings: &Settings, input: Input<'i>) -> Input<'i> {
        let is_across = match self {
            Self::Doppler => settings.is_across(),
            Self::Detect(info) => info.axes.doppler_across,
            _ => false,
        };
        if is_across { input.swap_axes(0, 1) } else { input }
    }

    /// The axes of the matrices that it takes. A map's rows and columns stand where an echo's
    /// samples and pulses do.
    pub(super) fn dims(&self, settings: &Settings) -> Dims {
        match self {
            Self::Detect(MapInfo { channels: Some(_), .. }) => {
                Dims(vec![Dim::Samples, Dim::Pulses, Dim::Rx, Dim::Frames])
            }
            _ => settings.dims.clone().unwrap_or_default(),
        }
    }

    /// Decides how long signals are cut into frames, and writes the sizes into the `settings`.
    pub(super) fn cut(&self, settings: &mut Settings, lengths: &dyn Lengths) -> Result<Cut> {
        match self {
            Self::Caf | Self::Snapshots => caf_sizes::cut(settings, lengths),
            Self::Exact => exact::cut(settings, lengths),
            Self::Cancel => cancel::cut(settings, lengths),
            Self::RangeDoppler { .. } => range_doppler::cut(settings, lengths),
            Self::Doppler => doppler::cut(settings),
            Self::Detect(info) => Cut::of_arrays(&info.shape()),
        }
    }

    /// The steps for frames of these `inputs`: the reference if there is one, and the channels.
    pub(super) fn recipe(
        &self,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Layout],
    ) -> Result<Recipe> {
        let mut elements: Vec<_> = inputs.iter().map(|input| input.element).collect();
        if let Self::RangeDoppler { replica: Some(replica) } = self {
            elements.push(replica.view().element);
        }
        let precision = settings.precision.unwrap_or(Precision::default_for(&elements));
        let mut recipe = Recipe::new(settings.clone().precision(precision), outputs);
        let signals = || [inputs[0], inputs[1]];
        match *self {
            Self::Caf => caf::map(&mut recipe, signals()),
            Self::Snapshots => caf::snapshots(&mut recipe, signals()),
            Self::Exact => exact::map(&mut recipe, signals()),
            Self::Cancel => cancel::signal(&mut recipe, signals()),
            Self::RangeDoppler { replica } => range_doppler::map(&mut recipe, inputs[0], replica),
            Self::Doppler => doppler::map(&mut recipe, inputs[0]),
            Self::Detect(info) => detect::stored(&mut recipe, inputs[0], info),
        }?;
        Ok(recipe)
    }
}
