//! Makes a GPU behave as an older model, so that the code paths for that model can be tested.

use crate::base::error::{Error, Result};
use crate::device::cuda::GpuProperties;

/// What the driver would enforce on the emulated GPU, beyond the limits in [`GpuProperties`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct EmulatedGpu {
    /// The architecture of the real GPU.
    pub by_architecture: usize,
    pub can_pin: bool,
    threads_per_multiprocessor: usize,
    shared_bytes_per_multiprocessor: usize,
}

/// A GPU's published limits.
#[derive(Clone, Copy)]
struct Model {
    name: &'static str,
    architecture: usize,
    multiprocessors: usize,
    threads_per_multiprocessor: usize,
    /// For a block, and for a multiprocessor.
    shared_kib: [usize; 2],
    l2_kib: usize,
    can_pin: bool,
}

const GTX_1080: Model = Model {
    name: "gtx1080",
    architecture: 61,
    multiprocessors: 20,
    threads_per_multiprocessor: 2048,
    shared_kib: [48, 96],
    l2_kib: 2048,
    can_pin: true,
};
const T4: Model = Model {
    name: "t4",
    architecture: 75,
    multiprocessors: 40,
    threads_per_multiprocessor: 1024,
    shared_kib: [64, 64],
    l2_kib: 4096,
    can_pin: true,
};
const RTX_3060: Model = Model {
    name: "rtx3060",
    architecture: 86,
    multiprocessors: 28,
    threads_per_multiprocessor: 1536,
    shared_kib: [99, 100],
    l2_kib: 2304,
    can_pin: true,
};
const MODELS: [Model; 4] =
    [GTX_1080, T4, RTX_3060, Model { name: "rtx3060-unpinned", can_pin: false, ..RTX_3060 }];

impl GpuProperties {
    /// This GPU, or the one that `AMBFUNC_IMITATE` names.
    pub(crate) fn or_emulated(self) -> Result<Self> {
        match std::env::var_os("AMBFUNC_IMITATE").filter(|name| !name.is_empty()) {
            Some(name) => self.emulating(&name.to_string_lossy()),
            None => Ok(self),
        }
    }

    pub(crate) fn emulating(self, name: &str) -> Result<Self> {
        let Some(model) = MODELS.into_iter().find(|model| model.name == name) else {
            let names = MODELS.map(|model| model.name).join(", ");
            return Err(Error::invalid(format!("AMBFUNC_IMITATE is {name:?}: use one of {names}")));
        };
        let [of_block, of_multiprocessor] = model.shared_kib.map(|kib| kib << 10);
        if model.architecture > self.architecture || of_block > self.max_shared_bytes_per_block {
            return Err(Error::invalid(format!(
                "AMBFUNC_IMITATE is {name}, which has more than the {} can give",
                self.name
            )));
        }
        Ok(Self {
            name: format!("{} as {name}", self.name),
            architecture: model.architecture,
            multiprocessors: model.multiprocessors,
            max_shared_bytes_per_block: of_block,
            l2_bytes: model.l2_kib << 10,
            emulation: Some(EmulatedGpu {
                by_architecture: self.architecture,
                can_pin: model.can_pin,
                threads_per_multiprocessor: model.threads_per_multiprocessor,
                shared_bytes_per_multiprocessor: of_multiprocessor,
            }),
            ..self
        })
    }
}

impl EmulatedGpu {
    /// How many such blocks one of its multiprocessors has room for.
    pub(crate) fn resident_blocks(&self, threads: usize, shared_bytes: usize) -> usize {
        let by_memory = self.shared_bytes_per_multiprocessor / shared_bytes.max(1);
        by_memory.min(self.threads_per_multiprocessor / threads)
    }
}

#[test]
fn a_gpu_imitates_only_what_it_can_hold() {
    let hopper = || GpuProperties {
        architecture: 90,
        max_shared_bytes_per_block: 227 << 10,
        ..GpuProperties::small()
    };
    let t4 = hopper().emulating("t4").unwrap();
    assert!(t4.fits(256, 64, 64 << 10) && !t4.fits(256, 64, 65 << 10));
    let emulation = t4.emulation.unwrap();
    assert_eq!((t4.architecture, emulation.by_architecture), (75, 90));
    assert_eq!([0, 20 << 10].map(|bytes| emulation.resident_blocks(256, bytes)), [4, 3]);

    assert!(GpuProperties::small().emulating("rtx3060").is_err());
    assert!(hopper().emulating("t5").unwrap_err().to_string().contains("t4, rtx3060"));
}
