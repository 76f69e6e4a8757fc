//! Detection: two-dimensional CFAR on a map's power, and the peaks among its hits.

mod band;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod detector;
mod factor;
mod order;
mod peaks;
mod plan;
mod repeats;
mod steps;
mod window;

use std::ops::Range;

use detector::{Detector, MAX_REACH};
pub(crate) use factor::over_known_noise;
pub(crate) use order::StoredOrder;
use peaks::Hit;
pub(crate) use peaks::peak_offset;
pub use plan::CfarPlan;
use serde::{Deserialize, Serialize};
pub(crate) use steps::CfarSteps;
pub(crate) use window::WindowFit;

use crate::array::{Input, Real};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::Device;
use crate::device::stage::Stage;

/// How the noise around a cell is estimated from its training cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum CfarMethod {
    /// Cell-averaging: their mean
    #[default]
    #[serde(rename = "ca")]
    #[cfg_attr(feature = "cli", value(name = "ca"))]
    CellAveraging,
    /// Greatest-of: the larger of the means left and right of the cell's column
    #[serde(rename = "go")]
    #[cfg_attr(feature = "cli", value(name = "go"))]
    GreatestOf,
    /// Smallest-of: the smaller of those two means
    #[serde(rename = "so")]
    #[cfg_attr(feature = "cli", value(name = "so"))]
    SmallestOf,
    /// Order-statistic: the one three quarters of the way from the weakest to the strongest
    #[serde(rename = "os")]
    #[cfg_attr(feature = "cli", value(name = "os"))]
    OrderStatistic,
}

/// What becomes of the cells whose window reaches past the map's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum CfarEdges {
    /// Test them with the training cells that exist
    #[default]
    Test,
    /// Test only the cells whose window is whole
    Skip,
    /// Take training cells from the other end of a circular axis
    Wrap,
}

/// Settings of the detection stage, which finds the cells of a map that stand out from those around
/// them.
///
/// By default cells at the edge are tested too, with the training cells that exist and the
/// threshold factor for that count.
///
/// ```
/// use ambfunc::ndarray::Array2;
/// use ambfunc::{Cfar, Device};
///
/// let mut power = Array2::<f32>::ones((64, 48));
/// power[(20, 7)] = 100.0;
/// let found = Cfar::new(64, 48).pfa(1e-4).plan::<f32>(&Device::cpu())?.run(&power)?;
/// assert_eq!(found.len(), 1);
/// assert_eq!((found[0].row, found[0].col, found[0].snr_db), (20, 7, 20.0));
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Cfar {
    shape: [usize; 2],
    settings: CfarSettings,
}

/// What the setters of [`Cfar`] set.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CfarSettings {
    pub method: CfarMethod,
    pub pfa: f64,
    /// It takes the place of `pfa`.
    pub factor: Option<f64>,
    pub rank: Option<usize>,
    pub edges: CfarEdges,
    pub guard: [usize; 2],
    pub train: [usize; 2],
    pub unit: Unit,
    pub excluded_rows: Range<usize>,
    pub excluded_columns: Range<usize>,
    /// For the rows and for the columns.
    pub circular: [bool; 2],
    pub looks: usize,
    pub merge_within_guard: bool,
}

impl Default for CfarSettings {
    fn default() -> Self {
        Self {
            method: CfarMethod::default(),
            pfa: 1e-6,
            factor: None,
            rank: None,
            edges: CfarEdges::default(),
            guard: [2, 2],
            train: [8, 8],
            unit: Unit::Power,
            excluded_rows: 0..0,
            excluded_columns: 0..0,
            circular: [false; 2],
            looks: 1,
            merge_within_guard: false,
        }
    }
}

impl CfarSettings {
    /// Shrinks the window until it fits a map of this shape, and the limit on its size. Along an
    /// axis that is cut, the guard takes at most two thirds of the room.
    pub fn fitted_to(mut self, shape: [usize; 2]) -> Self {
        for (axis, len) in shape.into_iter().enumerate() {
            let room = MAX_REACH.min(len.saturating_sub(1) / 2);
            if self.guard[axis].saturating_add(self.train[axis]) > room {
                self.guard[axis] = self.guard[axis].min(room * 2 / 3);
                self.train[axis] = self.train[axis].min(room - self.guard[axis]);
            }
        }
        self
    }
}

impl Cfar {
    /// For maps of this shape. The default window shrinks to fit a small map or a vector.
    pub fn new(rows: usize, columns: usize) -> Self {
        let shape = [rows, columns];
        Self { shape, settings: CfarSettings::default().fitted_to(shape) }
    }

    /// How the noise is estimated. The default is cell-averaging.
    pub fn method(mut self, method: CfarMethod) -> Self {
        self.settings.method = method;
        self
    }

    /// The probability that a cell of independent Gaussian noise is a hit. The default is 1e-6.
    pub fn pfa(mut self, pfa: f64) -> Self {
        self.settings.pfa = pfa;
        self
    }

    /// A hit's power is above this many times the noise estimate. It takes the place of
    /// [`pfa`](Self::pfa), and is the same at the edges.
    pub fn factor(mut self, factor: f64) -> Self {
        self.settings.factor = Some(factor);
        self
    }

    /// Which training cell is the order statistic, from 1 for the weakest. The default is three
    /// quarters of their number. At the edges it shrinks in proportion, rounded up.
    pub fn rank(mut self, rank: usize) -> Self {
        self.settings.rank = Some(rank);
        self
    }

    /// How cells near the edges are tested. By default, with the training cells that exist.
    pub fn edges(mut self, edges: CfarEdges) -> Self {
        self.settings.edges = edges;
        self
    }

    /// Whether the rows, and whether the columns, are circular, as a whole spectrum is. An echo
    /// across the edge of such an axis is one detection. By default neither is.
    pub fn circular(mut self, axes: [bool; 2]) -> Self {
        self.settings.circular = axes;
        self
    }

    /// How many independent powers were summed or averaged into each cell, as over antennas or
    /// frames. The factor for [`pfa`](Self::pfa) depends on it. The default is 1.
    pub fn looks(mut self, looks: usize) -> Self {
        self.settings.looks = looks;
        self
    }

    /// Set this if the guard is as wide as an echo. A peak within the guard of a stronger one is
    /// then listed only if it is clearly distinct, even where their hits do not touch.
    pub fn merge_within_guard(mut self, merge: bool) -> Self {
        self.settings.merge_within_guard = merge;
        self
    }

    /// The rows and columns on each side of a cell that are left out of its estimate. The default
    /// is `[2, 2]`.
    pub fn guard(mut self, cells: [usize; 2]) -> Self {
        self.settings.guard = cells;
        self
    }

    /// The rows and columns on each side, beyond the guard, that make the estimate. The default is
    /// `[8, 8]`.
    pub fn train(mut self, cells: [usize; 2]) -> Self {
        self.settings.train = cells;
        self
    }

    /// What a real map's cells hold. The default is power. A complex map is always taken as its
    /// power. Thresholds are given in this unit for either.
    pub fn unit(mut self, unit: Unit) -> Self {
        self.settings.unit = unit;
        self
    }

    /// Rows that have no hits, such as those around zero Doppler. They still serve as training
    /// cells.
    pub fn exclude_rows(mut self, rows: Range<usize>) -> Self {
        self.settings.excluded_rows = rows;
        self
    }

    /// Columns that have no hits, such as the first lags. They still serve as training cells.
    pub fn exclude_columns(mut self, columns: Range<usize>) -> Self {
        self.settings.excluded_columns = columns;
        self
    }

    /// Checks the settings, and prepares to read cells as `T` on `device`. Powers and sums are
    /// always double.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<CfarPlan<T>> {
        CfarPlan::new(self.shape, &CfarSteps::fixed(self.settings.clone()), device)
    }
}

/// A device's test of every cell. As a [`Stage`] it fills bools with the mask, and reals with the
/// thresholds.
trait Search: Stage {
    /// Has a GPU begin to search `maps`, which are on the host or on this device.
    fn start_list(&mut self, _maps: Input<'_>) -> Result<()> {
        Ok(())
    }

    /// Sets `hits` to those of the `maps` that were started last, in any order.
    fn finish_list(&mut self, maps: Input<'_>, hits: &mut Vec<Hit>) -> Result<()>;
}
