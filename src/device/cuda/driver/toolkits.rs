//! Chooses among the installed files of NVRTC and cuFFT. It neither looks for them nor loads them.

use std::path::PathBuf;

use crate::base::error::{Error, ErrorKind, Result};

/// Major and minor.
pub(crate) type Version = [i32; 2];

/// A release of CUDA whose libraries can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Toolkit {
    pub major: i32,
    /// The oldest GPU that it serves, as in `sm_75`.
    oldest_architecture: usize,
    /// The newest GPU that its first release knows. A newer one needs a later minor version.
    pub newest_architecture_at_first: usize,
    /// What ends the names of its packages on PyPI.
    wheel_suffix: &'static str,
}

/// The newest comes first.
pub(crate) const TOOLKITS: [Toolkit; 2] = [
    Toolkit {
        major: 13,
        oldest_architecture: 75,
        newest_architecture_at_first: 121,
        wheel_suffix: "",
    },
    Toolkit {
        major: 12,
        oldest_architecture: 50,
        newest_architecture_at_first: 90,
        wheel_suffix: "-cu12",
    },
];

/// A library of the CUDA toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    Nvrtc,
    Cufft,
}

/// The operating system, which decides the files' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    Linux,
    Windows,
}

impl System {
    pub const THIS: Self = if cfg!(windows) { Self::Windows } else { Self::Linux };

    /// The environment variable that lists the loader's folders.
    pub fn path_variable(self) -> &'static str {
        match self {
            Self::Linux => "LD_LIBRARY_PATH",
            Self::Windows => "PATH",
        }
    }
}

impl Library {
    pub const ALL: [Self; 2] = [Self::Nvrtc, Self::Cufft];

    pub fn name(self) -> &'static str {
        ["NVRTC", "cuFFT"][self as usize]
    }

    fn wheel(self) -> &'static str {
        ["nvidia-cuda-nvrtc", "nvidia-cufft"][self as usize]
    }

    /// cuFFT's major version is one behind its toolkit's.
    pub fn major_in(self, toolkit: Toolkit) -> i32 {
        toolkit.major - i32::from(self == Self::Cufft)
    }

    pub fn file(self, toolkit: Toolkit, system: System) -> String {
        let major = self.major_in(toolkit);
        match (self, system) {
            (Self::Nvrtc, System::Linux) => format!("libnvrtc.so.{major}"),
            (Self::Nvrtc, System::Windows) => format!("nvrtc64_{major}0_0.dll"),
            (Self::Cufft, System::Linux) => format!("libcufft.so.{major}"),
            (Self::Cufft, System::Windows) => format!("cufft64_{major}.dll"),
        }
    }

    /// The start of the name of a file that this library loads by itself.
    #[cfg(feature = "cuda-dynamic")]
    pub fn companion(self, Toolkit { major, .. }: Toolkit, system: System) -> String {
        match (self, system) {
            (Self::Nvrtc, System::Linux) => format!("libnvrtc-builtins.so.{major}."),
            (Self::Nvrtc, System::Windows) => format!("nvrtc-builtins64_{major}"),
            (Self::Cufft, System::Linux) => format!("libnvJitLink.so.{major}"),
            (Self::Cufft, System::Windows) => format!("nvJitLink_{major}0_0.dll"),
        }
    }
}

/// One file that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Installed {
    pub library: Library,
    pub toolkit: Toolkit,
    pub path: PathBuf,
}

/// What a library has to suit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    pub system: System,
    /// The newest CUDA that the driver runs.
    pub driver: Version,
    /// The GPU's, as in `sm_90`.
    pub architecture: usize,
    /// The one major version that the user allows.
    pub only: Option<i32>,
}

impl Needs {
    /// The files of `library` from the newest toolkit that suits, in the order found. There is at
    /// least one. Either library works beside any version of the other.
    pub fn choose(self, library: Library, installed: &[Installed]) -> Result<Vec<Installed>> {
        let mut message = self.advice(library);
        for toolkit in TOOLKITS {
            let is_copy = |file: &&Installed| (file.library, file.toolkit) == (library, toolkit);
            let copies: Vec<_> = installed.iter().filter(is_copy).cloned().collect();
            if copies.is_empty() {
                continue;
            }
            let Some(objection) = self.objection(library, toolkit) else { return Ok(copies) };
            message += &format!(". CUDA {}'s is installed, but {objection}", toolkit.major);
        }
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    fn objection(self, library: Library, toolkit: Toolkit) -> Option<String> {
        let Self { driver: [major, minor], architecture, only, .. } = self;
        if toolkit.major > major {
            Some(format!("the NVIDIA driver runs only CUDA {major}.{minor}"))
        } else if architecture < toolkit.oldest_architecture {
            Some(format!("it does not serve an sm_{architecture} GPU"))
        } else {
            let other = only.filter(|&only| library == Library::Nvrtc && only != toolkit.major);
            other.map(|only| format!("AMBFUNC_NVRTC asks for {only}"))
        }
    }

    /// Says how to install the newest toolkit that would suit.
    fn advice(self, library: Library) -> String {
        let name = library.name();
        let suits = |&toolkit: &Toolkit| self.objection(library, toolkit).is_none();
        let Some(toolkit) = TOOLKITS.into_iter().find(suits) else {
            let objections = TOOLKITS.map(|toolkit| {
                let objection = self.objection(library, toolkit).expect("none is suitable");
                format!("not CUDA {}'s, since {objection}", toolkit.major)
            });
            return format!("no {name} can be used: {}", objections.join(", and "));
        };
        format!(
            "{name} ({}) was not found: install the CUDA {} toolkit, or the PyPI package {}{}, \
             and put the library's folder on {}",
            library.file(toolkit, self.system),
            toolkit.major,
            library.wheel(),
            toolkit.wheel_suffix,
            self.system.path_variable()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Library::{Cufft, Nvrtc};
    use super::*;

    const BOTH_SETS: [(Library, i32); 4] = [(Nvrtc, 12), (Cufft, 12), (Nvrtc, 13), (Cufft, 13)];
    const H100: Needs =
        Needs { system: System::Linux, driver: [13, 0], architecture: 90, only: None };
    const GTX_1080: Needs = Needs { architecture: 61, ..H100 };
    const OLD_DRIVER: Needs = Needs { driver: [12, 4], ..H100 };

    /// Each file's path is its position.
    fn installed(files: &[(Library, i32)]) -> Vec<Installed> {
        let file = |(position, &(library, major)): (usize, &(Library, i32))| Installed {
            library,
            toolkit: TOOLKITS.into_iter().find(|toolkit| toolkit.major == major).unwrap(),
            path: position.to_string().into(),
        };
        files.iter().enumerate().map(file).collect()
    }

    /// The toolkits that NVRTC and cuFFT come from.
    fn chosen(needs: Needs, files: &[(Library, i32)]) -> [i32; 2] {
        Library::ALL.map(|library| {
            let [file] = &needs.choose(library, &installed(files)).unwrap()[..] else { panic!() };
            assert_eq!(file.library, library);
            file.toolkit.major
        })
    }

    fn refusal(needs: Needs, library: Library, files: &[(Library, i32)]) -> String {
        needs.choose(library, &installed(files)).unwrap_err().to_string()
    }

    #[test]
    fn each_library_comes_from_the_newest_toolkit_that_suits_the_driver_and_the_gpu() {
        assert_eq!(chosen(H100, &BOTH_SETS), [13, 13]);
        assert_eq!(chosen(Needs { driver: [14, 0], ..H100 }, &BOTH_SETS), [13, 13]);
        assert_eq!(chosen(Needs { architecture: 75, ..H100 }, &BOTH_SETS), [13, 13]);
        assert_eq!(chosen(GTX_1080, &BOTH_SETS), [12, 12]);
        assert_eq!(chosen(OLD_DRIVER, &BOTH_SETS), [12, 12]);
        assert_eq!(chosen(H100, &[(Nvrtc, 12), (Cufft, 13)]), [12, 13]);
    }

    #[test]
    fn copies_of_one_version_stay_in_the_order_found() {
        let files = installed(&[(Nvrtc, 12), (Nvrtc, 13), (Nvrtc, 12), (Nvrtc, 13)]);
        let paths: Vec<_> = H100.choose(Nvrtc, &files).unwrap();
        let paths: Vec<_> = paths.iter().map(|file| file.path.to_str().unwrap()).collect();
        assert_eq!(paths, ["1", "3"]);
    }

    #[test]
    fn the_user_can_hold_nvrtc_to_one_version() {
        let held = Needs { only: Some(12), ..H100 };
        assert_eq!(chosen(held, &BOTH_SETS), [12, 13]);
        let message = refusal(held, Nvrtc, &BOTH_SETS[2..]);
        assert!(message.ends_with("but AMBFUNC_NVRTC asks for 12"), "{message}");
    }

    #[test]
    fn the_advice_names_what_would_suit_and_why_the_installed_does_not() {
        for (needs, reason) in [(OLD_DRIVER, "runs only CUDA 12.4"), (GTX_1080, "an sm_61 GPU")] {
            for (library, wheel) in [(Nvrtc, "cuda-nvrtc-cu12,"), (Cufft, "nvidia-cufft-cu12,")] {
                let message = refusal(needs, library, &BOTH_SETS[2..]);
                assert!(message.contains(wheel) && message.ends_with(reason), "{message}");
                let message = refusal(needs, library, &[]);
                assert!(message.contains(wheel) && !message.contains("13"), "{message}");
            }
        }
        assert!(refusal(H100, Cufft, &[]).contains("nvidia-cufft,"));
        let message = refusal(Needs { architecture: 37, ..H100 }, Nvrtc, &BOTH_SETS);
        assert!(message.starts_with("no NVRTC can be used"), "{message}");
    }

    #[test]
    fn files_have_the_names_that_nvidia_gives_them() {
        let names = |system| {
            TOOLKITS.map(|toolkit| Library::ALL.map(|library| library.file(toolkit, system)))
        };
        assert_eq!(
            names(System::Linux),
            [["libnvrtc.so.13", "libcufft.so.12"], ["libnvrtc.so.12", "libcufft.so.11"]]
        );
        assert_eq!(
            names(System::Windows),
            [["nvrtc64_130_0.dll", "cufft64_12.dll"], ["nvrtc64_120_0.dll", "cufft64_11.dll"]]
        );
        let message = refusal(Needs { system: System::Windows, ..OLD_DRIVER }, Nvrtc, &[]);
        assert!(message.contains("nvrtc64_120_0.dll") && message.ends_with(" PATH"), "{message}");
    }
}
