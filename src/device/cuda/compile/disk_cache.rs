//! Keeps bytes on disk by a key, for later processes. Any failure counts as a cache miss.
//!
//! An entry is one file: a checksum of its key and its bytes, and then the bytes. It appears whole,
//! by a rename, so processes need no lock.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use etcetera::{BaseStrategy, choose_base_strategy};

/// Names another folder, or is `off`.
const VARIABLE: &str = "AMBFUNC_CACHE";
const MAX_BYTES: u64 = 64 << 20;
/// No other file in the folder is ever removed.
const EXTENSION: &str = "ambfunc-kernel";

pub(crate) struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// A hash that is the same in every process of one build.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl DiskCache {
    /// The user's cache, unless it is turned off or there is no home.
    pub fn of_user() -> Option<Self> {
        let folder = choose_folder(std::env::var_os(VARIABLE))?;
        Some(Self { folder, max_bytes: MAX_BYTES })
    }

    fn path(&self, key: u64) -> PathBuf {
        self.folder.join(format!("{key:016x}.{EXTENSION}"))
    }

    pub(crate) fn get(&self, key: impl Hash) -> Option<Vec<u8>> {
        let path = self.path(digest(&key));
        let mut entry = Vec::new();
        File::open(&path).ok()?.take(self.max_bytes).read_to_end(&mut entry).ok()?;
        let (checksum, bytes) = entry.split_first_chunk()?;
        if u64::from_le_bytes(*checksum) != digest((key, bytes)) {
            return None;
        }
        // `trim` removes the entries with the oldest times first.
        let writable = File::options().write(true).open(path);
        let _ = writable.and_then(|file| file.set_modified(SystemTime::now()));
        Some(bytes.to_vec())
    }

    pub(crate) fn put(&self, key: impl Hash, bytes: &[u8]) {
        let _ = self.write(key, bytes);
        let _ = self.trim();
    }

    fn write(&self, key: impl Hash, bytes: &[u8]) -> io::Result<()> {
        let mut folder = fs::DirBuilder::new();
        // Entries are code that will run, so a new folder is private whatever the umask.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        // With this ending, what a killed process leaves behind is trimmed in its turn.
        let ending = format!(".{EXTENSION}");
        let mut file = tempfile::Builder::new().suffix(&ending).tempfile_in(&self.folder)?;
        file.write_all(&digest((&key, bytes)).to_le_bytes())?;
        file.write_all(bytes)?;
        file.persist(self.path(digest(key)))?;
        Ok(())
    }

    /// Removes the entries that were used longest ago, until the rest are within the bound.
    fn trim(&self) -> io::Result<()> {
        let describe = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
            .filter_map(describe)
            .collect();
        entries.sort_unstable();
        let mut total = 0;
        for (_, len, path) in entries.into_iter().rev() {
            total += len;
            if total > self.max_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// `named` is the value of [`VARIABLE`].
fn choose_folder(named: Option<OsString>) -> Option<PathBuf> {
    match named.filter(|named| !named.is_empty()) {
        Some(named) if named.eq_ignore_ascii_case("off") => None,
        Some(named) => std::path::absolute(named).ok(),
        None => Some(choose_base_strategy().ok()?.cache_dir().join("ambfunc")),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache_in(folder: &tempfile::TempDir, max_bytes: u64) -> DiskCache {
        DiskCache { folder: folder.path().join("new/cache"), max_bytes }
    }

    #[test]
    fn an_entry_is_found_only_whole_and_by_its_own_key() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder, 1000);
        assert_eq!(cache.get("a"), None);
        cache.put("a", b"machine code");
        assert_eq!(cache.get("a").unwrap(), b"machine code");

        let path = cache.path(digest("a"));
        let whole = fs::read(&path).unwrap();
        fs::write(cache.path(digest("b")), &whole).unwrap();
        assert_eq!(cache.get("b"), None);
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            for damaged in [&flipped[..], &whole[..index]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get("a"), None);
            }
        }
        cache.put("a", b"again");
        assert_eq!(cache.get("a").unwrap(), b"again");
    }

    #[test]
    fn the_entries_used_longest_ago_go_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder, 350);
        for key in 0..3u64 {
            cache.put(key, &[7; 100]);
            let file = File::options().write(true).open(cache.path(digest(key))).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(10 * key)).unwrap();
        }
        let other = cache.folder.join("notes.txt");
        fs::write(&other, [0; 1000]).unwrap();
        cache.get(0u64).unwrap();
        cache.put(3u64, &[7; 100]);
        assert_eq!([0, 1, 2, 3u64].map(|key| cache.get(key).is_some()), [true, false, true, true]);
        assert!(other.exists());
    }

    #[test]
    #[cfg(unix)]
    fn a_new_folder_is_private() {
        use std::os::unix::fs::MetadataExt;

        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder, 1000);
        cache.put("a", b"machine code");
        assert_eq!(cache.folder.metadata().unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("new"), "a file").unwrap();
        let cache = cache_in(&folder, 1000);
        cache.put("a", b"machine code");
        assert_eq!(cache.get("a"), None);
    }

    #[test]
    fn racing_writers_leave_one_whole_entry_at_every_moment() {
        let folder = tempfile::tempdir().unwrap();
        let race = |writer: u8| {
            let cache = cache_in(&folder, MAX_BYTES);
            for _ in 0..20 {
                cache.put("a", &[writer; 50_000]);
                let found = cache.get("a").unwrap();
                assert_eq!(found, [found[0]; 50_000]);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|writer| _ = scope.spawn(move || race(writer))));
        assert_eq!(fs::read_dir(cache_in(&folder, 0).folder).unwrap().count(), 1);
    }

    #[test]
    #[cfg(unix)]
    fn the_folder_follows_the_environment() {
        assert_eq!(choose_folder(Some("/kernels".into())), Some("/kernels".into()));
        assert_eq!(choose_folder(Some("off".into())), None);
        assert_eq!(choose_folder(Some("".into())), choose_folder(None));
    }
}
