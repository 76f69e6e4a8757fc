//! The functions of NVRTC and cuFFT that are called.
//!
//! With `cuda-dynamic` they come from a file of our choice. Otherwise they are cudarc's, in the
//! link mode that another crate chose.

use std::ffi::{c_char, c_int, c_longlong, c_void};

use cudarc::cufft::sys::{
    self as cufft, cudaStream_t, cufftComplex, cufftDoubleComplex, cufftHandle, cufftResult,
    cufftType,
};
use cudarc::nvrtc::sys::{self as nvrtc, nvrtcProgram, nvrtcResult};

#[cfg(feature = "cuda-dynamic")]
use super::loader::Loaded;
use super::toolkits::{Installed, Version};

macro_rules! bind {
    ($library:ident: $sys:ident -> $status:ty {
        $($name:ident($($argument:ident: $type:ty),*);)*
    }) => {
        #[allow(non_snake_case)]
        pub(crate) struct $library {$(
            #[cfg(feature = "cuda-dynamic")]
            $name: unsafe extern "C" fn($($type),*) -> $status,
        )*}

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $library {
            #[cfg(feature = "cuda-dynamic")]
            pub fn load(file: &Installed) -> Result<Self, String> {
                let loaded = Loaded::with_companions(file)?;
                // SAFETY: each method below holds its function's type to cudarc's declaration.
                Ok(unsafe { Self { $($name: loaded.function(stringify!($name))?),* } })
            }

            #[cfg(not(feature = "cuda-dynamic"))]
            pub fn load(_linked: &Installed) -> Result<Self, String> {
                Ok(Self {})
            }

            $(
                /// # Safety
                /// As NVIDIA documents it.
                pub unsafe fn $name(&self, $($argument: $type),*) -> $status {
                    // SAFETY: the caller's promise.
                    let _of_cudarc = || -> $status { unsafe { $sys::$name($($argument),*) } };
                    #[cfg(not(feature = "cuda-dynamic"))]
                    return _of_cudarc();
                    #[cfg(feature = "cuda-dynamic")]
                    // SAFETY: the caller's promise.
                    unsafe { (self.$name)($($argument),*) }
                }
            )*
        }
    };
}

type Texts = *const *const c_char;

bind!(Nvrtc: nvrtc -> nvrtcResult {
    nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    nvrtcGetNumSupportedArchs(count: *mut c_int);
    nvrtcGetSupportedArchs(architectures: *mut c_int);
    nvrtcCreateProgram(
        program: *mut nvrtcProgram, source: *const c_char, name: *const c_char,
        count: c_int, headers: Texts, names: Texts
    );
    nvrtcDestroyProgram(program: *mut nvrtcProgram);
    nvrtcAddNameExpression(program: nvrtcProgram, name: *const c_char);
    nvrtcCompileProgram(program: nvrtcProgram, count: c_int, options: Texts);
    nvrtcGetLoweredName(program: nvrtcProgram, name: *const c_char, lowered: *mut *const c_char);
    nvrtcGetProgramLogSize(program: nvrtcProgram, size: *mut usize);
    nvrtcGetProgramLog(program: nvrtcProgram, log: *mut c_char);
    nvrtcGetCUBINSize(program: nvrtcProgram, size: *mut usize);
    nvrtcGetCUBIN(program: nvrtcProgram, image: *mut c_char);
    nvrtcGetPTXSize(program: nvrtcProgram, size: *mut usize);
    nvrtcGetPTX(program: nvrtcProgram, image: *mut c_char);
});

bind!(Cufft: cufft -> cufftResult {
    cufftGetVersion(version: *mut c_int);
    cufftCreate(plan: *mut cufftHandle);
    cufftDestroy(plan: cufftHandle);
    cufftSetAutoAllocation(plan: cufftHandle, allocates: c_int);
    cufftMakePlanMany64(
        plan: cufftHandle, rank: c_int, lens: *mut c_longlong,
        in_embed: *mut c_longlong, in_stride: c_longlong, in_distance: c_longlong,
        out_embed: *mut c_longlong, out_stride: c_longlong, out_distance: c_longlong,
        kind: cufftType, batch: c_longlong, work_bytes: *mut usize
    );
    cufftSetStream(plan: cufftHandle, stream: cudaStream_t);
    cufftSetWorkArea(plan: cufftHandle, area: *mut c_void);
    cufftExecC2C(plan: cufftHandle, from: *mut cufftComplex, to: *mut cufftComplex, sign: c_int);
    cufftExecZ2Z(
        plan: cufftHandle, from: *mut cufftDoubleComplex, to: *mut cufftDoubleComplex, sign: c_int
    );
});

impl Nvrtc {
    pub fn version(&self) -> Version {
        let [mut major, mut minor] = [0; 2];
        // SAFETY: the pointers are to live integers, and with those it cannot fail.
        unsafe { self.nvrtcVersion(&mut major, &mut minor) };
        [major, minor]
    }
}

impl Cufft {
    pub fn version(&self) -> Version {
        let mut version = 0;
        // SAFETY: the pointer is to a live integer, and with that it cannot fail.
        unsafe { self.cufftGetVersion(&mut version) };
        [version / 1000, version % 1000 / 100]
    }
}

/// The libraries that cudarc has. A call into a missing one panics.
#[cfg(not(feature = "cuda-dynamic"))]
pub(crate) fn installed() -> Vec<Installed> {
    use std::panic::catch_unwind;

    use super::toolkits::{Library, System, TOOLKITS};

    let versions = [catch_unwind(|| Nvrtc {}.version()), catch_unwind(|| Cufft {}.version())];
    let linked = |(library, version): (Library, std::thread::Result<Version>)| {
        let [major, _] = version.ok()?;
        let toolkit = TOOLKITS.into_iter().find(|&toolkit| library.major_in(toolkit) == major)?;
        Some(Installed { library, toolkit, path: library.file(toolkit, System::THIS).into() })
    };
    Library::ALL.into_iter().zip(versions).filter_map(linked).collect()
}
