//! What a map's cells hold: the complex value, or a function of it.

use std::fmt::Debug;

use num_complex::Complex;
use serde::{Deserialize, Serialize};

use crate::array::{AnyOutput, Element, ElementType, Float, Precision, Real, Scalar, Shape};

/// A kind of values, given to a stage's `values`: [`ComplexValues`], [`Magnitude`], [`Power`],
/// [`Db`] or a [`Mask`]. It is computed where the map is, so only these values leave a GPU. The set
/// is sealed.
pub trait Values: sealed::Values + Copy + Debug + Send + Sync + 'static {
    /// The type of a cell when the plan computes in `T`.
    type Cell<T: Real>: Element;
}

/// The complex value, as MATLAB's `fft` gives it. This is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ComplexValues;

impl Values for ComplexValues {
    type Cell<T: Real> = T::Complex;
}

impl sealed::Values for ComplexValues {
    fn function(self) -> CellFunction {
        Unit::Complex.into()
    }
}

macro_rules! real_values {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl $name {
            /// Whether this value is above `threshold`.
            pub fn above(self, threshold: f64) -> Mask {
                Mask(CellFunction { unit: Unit::$name, above: Some(threshold) })
            }
        }

        impl Values for $name {
            type Cell<T: Real> = T;
        }

        impl sealed::Values for $name {
            fn function(self) -> CellFunction {
                Unit::$name.into()
            }
        }
    )*};
}

real_values! {
    /// `abs(z)`.
    Magnitude,
    /// `abs(z)^2`.
    Power,
    /// `20*log10(abs(z))`, which is minus infinity for 0.
    Db
}

/// `true` where a real value is above a threshold, as made by [`Db::above`]. NaN gives `false`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mask(CellFunction);

impl Values for Mask {
    type Cell<T: Real> = bool;
}

impl sealed::Values for Mask {
    fn function(self) -> CellFunction {
        self.0
    }
}

/// The unit of a map's cells, for settings that are chosen at run time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Unit {
    /// The complex value z
    #[default]
    Complex,
    /// abs(z)
    Magnitude,
    /// abs(z)^2
    Power,
    /// 20*log10(abs(z))
    Db,
}

pub(crate) use sealed::CellFunction;

impl CellFunction {
    pub(crate) fn element(self, precision: Precision) -> ElementType {
        match self {
            Self { above: Some(_), .. } => ElementType::real(Scalar::Bool),
            Self { unit: Unit::Complex, .. } => precision.complex(),
            _ => ElementType::real(precision.scalar()),
        }
    }

    /// [`AnyOutput::write_tile`] with this function, into the type that [`Self::element`] names.
    pub(crate) fn write_tile<T: Float>(
        self,
        output: &mut AnyOutput<'_>,
        first: Shape,
        size: [usize; 2],
        tile: &[Complex<T>],
        pitch: usize,
    ) {
        let Self { unit, above } = self;
        if let Some(threshold) = above {
            let is_above = |z| unit.measure::<T>(z).into() > threshold;
            return output.write_tile(first, size, tile, pitch, is_above);
        }
        match unit {
            Unit::Complex => output.write_tile(first, size, tile, pitch, |z| z),
            Unit::Power => output.write_tile(first, size, tile, pitch, |z| z.norm_sqr()),
            Unit::Magnitude if has_normal_powers(size, tile, pitch) => {
                output.write_tile(first, size, tile, pitch, |z| z.norm_sqr().sqrt());
            }
            _ => output.write_tile(first, size, tile, pitch, |z| unit.measure(z)),
        }
    }
}

/// Whether every power is a normal float, so that no magnitude needs `hypot`. Testing this first
/// keeps both loops free of branches, so that they vectorise.
fn has_normal_powers<T: Float>(
    [rows, columns]: [usize; 2],
    tile: &[Complex<T>],
    pitch: usize,
) -> bool {
    let is_normal = |power: T| (power >= T::min_positive_value()) & (power <= T::max_value());
    (0..columns).all(|column| {
        tile[column * pitch..][..rows].iter().fold(true, |all, z| all & is_normal(z.norm_sqr()))
    })
}

impl From<Unit> for CellFunction {
    fn from(unit: Unit) -> Self {
        Self { unit, above: None }
    }
}

impl Unit {
    /// `z` in this unit. A complex value counts as its magnitude.
    #[inline(always)]
    pub(crate) fn measure<T: Float>(self, z: Complex<T>) -> T {
        let power = z.norm_sqr();
        // The square of a large or a tiny magnitude is out of range, and `hypot` is too slow for
        // the rest.
        let magnitude = || if power.is_normal() { power.sqrt() } else { z.norm() };
        match self {
            Self::Complex | Self::Magnitude => magnitude(),
            Self::Power => power,
            Self::Db => T::of(20.0 * std::f64::consts::LOG10_E) * magnitude().ln(),
        }
    }

    /// The magnitude that a real `cell` in this unit stands for. A negative magnitude or power
    /// keeps its sign.
    pub(crate) fn amplitude(self, cell: f64) -> f64 {
        match self {
            Self::Complex | Self::Magnitude => cell,
            Self::Power => cell.abs().sqrt().copysign(cell),
            Self::Db => 10f64.powf(cell / 20.0),
        }
    }
}

mod sealed {
    /// A kind of values as run-time data.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct CellFunction {
        pub(crate) unit: super::Unit,
        pub(crate) above: Option<f64>,
    }

    pub trait Values {
        fn function(self) -> CellFunction;
    }
}
