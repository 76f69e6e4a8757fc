//! Transfers between the host and a GPU.

pub(super) mod copy_threads;
pub(super) mod host_fed;
pub(super) mod non_temporal;
pub(super) mod pcie;
