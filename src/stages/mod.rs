//! The stages of radar processing. Each folder has one stage's settings and its steps.

/// Makes the tests `cpu` and `gpu` of each function that takes a device.
#[cfg(test)]
macro_rules! on_both_devices {
    ($($body:ident),* $(,)?) => {$(
        mod $body {
            #[test]
            fn cpu() {
                super::$body(&crate::Device::cpu());
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$body(&crate::Device::cuda(0).unwrap());
            }
        }
    )*};
}
#[cfg(test)]
pub(crate) use on_both_devices;

pub(crate) mod acceleration;
pub(crate) mod antennas;
pub(crate) mod caf;
pub(crate) mod cfar;
pub(crate) mod clutter;
pub(crate) mod doppler;
pub(crate) mod exact;
pub(crate) mod front_end;
pub(crate) mod keystone;
pub(crate) mod map_plan;
pub(crate) mod range;
pub(crate) mod repair;
pub(crate) mod strong_echoes;
