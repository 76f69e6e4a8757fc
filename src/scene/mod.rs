//! Simulates what a radar records, so that processing can be tested against a known truth.
//!
//! A [`Scene`] is a passive radar: a reference channel, and one surveillance antenna or an array.
//! An [`FmcwScene`] is an FMCW radar with several transmitters and receivers. Both are plain
//! settings that serialise, and the same settings give the same samples. Levels are powers in dB
//! over the noise, in one sample.
//!
//! ```
//! use ambfunc::scene::{Echo, Scene};
//! use ambfunc::{Blocks, Caf, Device, Power};
//!
//! let mut scene = Scene::default();
//! scene.samples = 64 * 128;
//! scene.direct_db = None;
//! scene.clutter_db = None;
//! scene.targets = vec![Echo::new(7, 1000.0, -10.0)];
//! let (reference, surveillance) = scene.signals()?;
//!
//! let caf = Caf::new(Blocks { count: 64, len: 128 }, 0..32).values(Power);
//! let mut plan = caf.plan::<f32>(&Device::cpu())?;
//! let map = plan.run(&reference, &surveillance)?;
//!
//! // At 2.048 MS/s, a Doppler bin of this map is 250 Hz.
//! let ((row, column), _) = map.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
//! assert_eq!((plan.axes().lag(column), plan.axes().bin(row)), (7, 4));
//! # Ok::<(), ambfunc::Error>(())
//! ```

mod antennas;
mod delay;
mod echo;
mod faults;
mod fmcw;
mod limits;
mod passive;
mod receiver;
mod simulation;
mod station;
mod transmitter;
mod wind;

pub use self::antennas::Antenna;
pub use self::echo::Echo;
pub use self::faults::{Impulses, PhaseNoise, Spur};
pub use self::fmcw::{FmcwScene, FmcwTarget};
pub use self::passive::{Neighbour, Scene};
pub use self::simulation::Simulation;
pub use self::transmitter::Transmitter;
pub use self::wind::Wind;

fn amplitude(level_db: f64) -> f64 {
    10f64.powf(level_db / 20.0)
}

fn power(level_db: f64) -> f64 {
    10f64.powf(level_db / 10.0)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The numbers between the commas of a target's text.
fn parse_numbers(text: &str) -> Option<Vec<f64>> {
    text.split(',').map(|part| part.trim().parse().ok()).collect()
}
