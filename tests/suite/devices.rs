//! Runs one test body on every device.

use std::sync::LazyLock;

use ambfunc::{Device, FftChoice};

/// Where a test runs, and which code transforms its columns.
pub struct Setup {
    pub device: Device,
    pub fft: FftChoice,
}

/// The first GPU. Tests share it, and so its compiled kernels. Without a GPU they fail.
pub fn gpu() -> Device {
    static GPU: LazyLock<ambfunc::Result<Device>> = LazyLock::new(|| Device::cuda(0));
    GPU.clone().expect("the GPU tests need a GPU")
}

/// Makes the tests `cpu`, `gpu` and `gpu_cufft` of each function that takes a [`Setup`].
macro_rules! on_every_device {
    ($($(#[$cpu_attribute:meta])* $body:ident),* $(,)?) => {$(
        mod $body {
            use ambfunc::{Device, FftChoice};

            use crate::devices::Setup;

            #[test]
            $(#[$cpu_attribute])*
            fn cpu() {
                super::$body(&Setup { device: Device::cpu(), fft: FftChoice::Auto });
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$body(&Setup { device: crate::devices::gpu(), fft: FftChoice::Auto });
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu_cufft() {
                super::$body(&Setup { device: crate::devices::gpu(), fft: FftChoice::Cufft });
            }
        }
    )*};
}

/// Makes the tests `cpu` and `gpu` of each function that takes a [`Device`].
macro_rules! once_on_each_device {
    ($($(#[$cpu_attribute:meta])* $body:ident),* $(,)?) => {$(
        mod $body {
            #[test]
            $(#[$cpu_attribute])*
            fn cpu() {
                super::$body(&ambfunc::Device::cpu());
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$body(&crate::devices::gpu());
            }
        }
    )*};
}
