//! Finds and loads the files of NVRTC and cuFFT.
//!
//! cudarc would take the first of a fixed list of names, once for the whole process.

use std::env;
use std::path::{Path, PathBuf};

use super::toolkits::{Installed, Library, System, TOOLKITS};
use crate::device::cuda::OFFERED_FOLDERS;

/// Every file of either library. None is loaded.
pub(crate) fn installed() -> Vec<Installed> {
    let listed = env::var_os(System::THIS.path_variable()).unwrap_or_default();
    let program = env::current_exe().ok().filter(|_| cfg!(windows));
    let mut folders = offered_folders().to_vec();
    folders.extend(program.and_then(|program| Some(program.parent()?.to_owned())));
    folders.extend(env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty()));
    files_in(&folders, System::THIS, system_finds)
}

fn offered_folders() -> &'static [PathBuf] {
    OFFERED_FOLDERS.get().map_or(&[], Vec::as_slice)
}

/// The files in `folders`, and then the bare name if the system's loader `finds` that.
fn files_in(folders: &[PathBuf], system: System, finds: fn(&str) -> bool) -> Vec<Installed> {
    let mut installed = Vec::new();
    for toolkit in TOOLKITS {
        for library in Library::ALL {
            let name = library.file(toolkit, system);
            let paths = folders.iter().map(|folder| folder.join(&name));
            let paths = paths.filter(|path| path.is_file());
            let paths = paths.chain(finds(&name).then(|| PathBuf::from(&name)));
            installed.extend(paths.map(|path| Installed { library, toolkit, path }));
        }
    }
    installed
}

/// Whether glibc's loader would find this library, without loading it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn system_finds(file: &str) -> bool {
    let Ok(file) = std::ffi::CString::new(file) else { return false };
    // glibc searches even with RTLD_NOLOAD, and sets an error only if it finds nothing.
    // SAFETY: the name is a C string, and no code is loaded.
    unsafe {
        libc::dlerror();
        let handle = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        !handle.is_null() || libc::dlerror().is_null()
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn system_finds(_file: &str) -> bool {
    false
}

/// A library that is never unloaded.
pub(crate) struct Loaded(&'static libloading::Library);

impl Loaded {
    pub fn file(path: &Path) -> Result<Self, String> {
        // SAFETY: NVIDIA's libraries run no code with preconditions when they are loaded.
        let library = unsafe { libloading::Library::new(path) }.map_err(reason)?;
        Ok(Self(Box::leak(Box::new(library))))
    }

    /// Off the loader's path a library finds its companion only if that is loaded already.
    pub fn with_companions(
        Installed { library, toolkit, path }: &Installed,
    ) -> Result<Self, String> {
        let folders = offered_folders();
        if folders.iter().any(|folder| path.parent() == Some(folder)) {
            let start = library.companion(*toolkit, System::THIS);
            let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
            for entry in entries {
                if entry.file_name().to_string_lossy().starts_with(&start) {
                    // This file may belong to another copy. The library reports a missing one.
                    let _ = Self::file(&entry.path());
                }
            }
        }
        Self::file(path)
    }

    /// # Safety
    /// `F` is the type of a pointer to this function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise, and the library is never unloaded.
        unsafe { self.0.get::<F>(name) }.map(|function| *function).map_err(reason)
    }
}

/// The operating system's message, which is the error's source.
fn reason(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_is_found_without_being_loaded() {
    assert!(system_finds("libc.so.6"));
    assert!(!system_finds("libnothing-of-this-name.so.1"));
    // Part of glibc that nothing here links.
    assert!(system_finds("libresolv.so.2"));
    assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libresolv"));
}

#[test]
fn every_folder_is_searched_and_cuda_11_is_passed_over() {
    let root = tempfile::tempdir().unwrap();
    let files = [
        "v11.8/cufft64_10.dll",
        "v11.8/nvrtc64_112_0.dll",
        "v12.4/cufft64_11.dll",
        "v12.4/nvrtc64_120_0.dll",
        "v13.0/cufft64_12.dll",
    ];
    let files = files.map(|file| root.path().join(file));
    for file in &files {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, "").unwrap();
    }
    let folders = ["v11.8", "gone", "v12.4", "v13.0"].map(|folder| root.path().join(folder));
    let found = files_in(&folders, System::Windows, |name| name == "nvrtc64_120_0.dll");
    let found: Vec<_> = found.iter().map(|file| (file.toolkit.major, &*file.path)).collect();
    let bare = Path::new("nvrtc64_120_0.dll");
    assert_eq!(found, [(13, &*files[4]), (12, &*files[3]), (12, bare), (12, &*files[2])]);
}
