//! What the command prints, draws and writes.

mod failures;
pub mod frame_log;
pub mod interruption;
pub mod map_picture;
pub mod picture;
pub mod print;
pub mod products;
pub mod progress;
pub mod streaming;
pub mod summary;
mod table;
pub mod views;
