//! The stages of radar processing. Each folder has one stage's settings and its steps.

pub(crate) mod caf;
pub(crate) mod cfar;
pub(crate) mod clutter;
pub(crate) mod doppler;
pub(crate) mod exact;
pub(crate) mod front_end;
pub(crate) mod keystone;
pub(crate) mod map_plan;
pub(crate) mod range;
pub(crate) mod strong_echoes;
