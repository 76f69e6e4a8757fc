//! Element types, owned arrays, and the views through which stages read and write.

mod any;
mod axes;
mod element;
mod float;
mod huge_pages;
mod input;
mod levels;
mod output;
mod packing;
mod prefetch;
mod size;
mod tiles;
mod view;

pub use any::{AnyArray, Order};
pub(crate) use axes::MAX_RANK;
pub(crate) use element::with_scalar;
pub use element::{Element, ElementType, Precision, Real, Scalar};
pub(crate) use float::{Computed, Float, with_float};
pub use input::Input;
pub(crate) use input::Scaling;
pub use output::{AnyOutput, Output};
#[cfg(feature = "cuda")]
pub(crate) use packing::Items;
pub(crate) use packing::Packing;
pub(crate) use prefetch::prefetch;
pub(crate) use size::{
    Bytes, Dimensions, checked_bytes, collected, ensure_room, push, reserve, zeroed_array, zeros,
};
pub(crate) use tiles::Tile;
pub(crate) use view::{COLUMN_MAJOR, Place, Plane, ROW_MAJOR_PAGES, Shape, View};
