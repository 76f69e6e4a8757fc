//! The outputs of one run, which appear together or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::lock::Lock;
use super::target::{destination, folder, writable_older};
use super::temporary;
use super::workspace::{self, Addition};
use crate::base::error::{Error, Result};

/// Complete files that wait to be put in place. Dropping this removes them.
#[derive(Debug, Default)]
#[must_use = "nothing appears before it is committed"]
pub struct OutputSet {
    files: Vec<Finished>,
    /// Descriptions of the older files, which are removed with them.
    outdated: Vec<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub temporary: TempPath,
    /// The output as the user named it.
    pub path: PathBuf,
    pub destination: PathBuf,
    pub action: Action,
    /// Whether the user asked for it by name.
    pub is_listed: bool,
}

#[derive(Debug)]
pub(crate) enum Action {
    Replace,
    /// Appends the file to a stream that the shell opened.
    Append(File),
    /// Adds one variable to whatever the destination holds.
    Add(Addition),
}

/// A step that a later failure has to undo.
enum Undoable<'a> {
    /// An older file has a second name, from which it can come back.
    Saved {
        backup: TempPath,
        destination: &'a Path,
    },
    Moved {
        from: &'a Path,
        destination: &'a Path,
    },
}

impl OutputSet {
    pub(crate) fn of(file: Finished) -> Self {
        Self { files: vec![file], outdated: Vec::new() }
    }

    /// Takes in the files of `other`.
    pub fn join(&mut self, other: Self) {
        self.files.extend(other.files);
        self.outdated.extend(other.outdated);
    }

    /// Takes in files that only accompany the others.
    pub(crate) fn join_unlisted(&mut self, mut other: Self) {
        other.files.iter_mut().for_each(|file| file.is_listed = false);
        self.join(other);
    }

    /// The names of the files that were asked for, each once.
    pub fn names(&self) -> Vec<PathBuf> {
        let mut seen = BTreeSet::new();
        let distinct =
            self.files.iter().filter(|file| file.is_listed && seen.insert(&file.destination));
        distinct.map(|file| file.path.clone()).collect()
    }

    /// Names the file at each `index` of the set `name(index)`. After an error, drop the set.
    pub fn rename(&mut self, name: impl Fn(usize) -> PathBuf) -> Result<()> {
        for (index, file) in self.files.iter_mut().enumerate() {
            file.path = name(index);
            file.destination =
                destination(&file.path).map_err(|error| error.in_file(&file.path))?;
        }
        Ok(())
    }

    pub(crate) fn remove_on_commit(&mut self, outdated: PathBuf) {
        self.outdated.push(outdated);
    }

    /// Puts every file in place. If one fails, the older files all stay, and the error names
    /// where the new ones are kept.
    pub fn commit(self) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let locks = self.lock_workspaces();
        let _uninterrupted = temporary::start_commit()?;
        let Err(error) = locks.and_then(|_locks| self.put_in_place()) else { return Ok(()) };
        let kept = keep(self.files).join(", ");
        Err(error.followed_by(format_args!(". No file was changed, and the new data is in {kept}")))
    }

    /// Every run takes its locks in the order of their names, so no two wait for each other.
    fn lock_workspaces(&self) -> Result<Vec<Lock>> {
        let mut by_lock = BTreeMap::new();
        for file in &self.files {
            if let Action::Add(addition) = &file.action {
                by_lock.insert(Lock::path_for(&file.destination), (file, addition));
            }
        }
        let mut locks = Vec::new();
        for (path, (file, addition)) in by_lock {
            match Lock::take(&path) {
                Ok(lock) => locks.push(lock),
                // A disk without locks can still take a whole new file.
                Err(_) if replaces_whole(addition, &file.destination)? => {}
                Err(error) => return Err(error.in_file(&file.path)),
            }
        }
        Ok(locks)
    }

    fn put_in_place(&self) -> Result<()> {
        let mut by_destination = BTreeMap::<&Path, Vec<&Finished>>::new();
        for file in self.files.iter().filter(|file| !matches!(file.action, Action::Append(_))) {
            by_destination.entry(&file.destination).or_default().push(file);
        }
        let mut moves = Vec::new();
        for files in by_destination.values() {
            let merged = merge(files).map_err(|error| error.in_file(&files[0].path))?;
            moves.push((files[0], merged));
        }
        let mut steps = Vec::new();
        let outcome = self.take_steps(&moves, &mut steps);
        if outcome.is_err() {
            steps.into_iter().rev().for_each(Undoable::undo);
        }
        outcome
    }

    fn take_steps<'a>(
        &'a self,
        moves: &'a [(&Finished, Option<TempPath>)],
        steps: &mut Vec<Undoable<'a>>,
    ) -> Result<()> {
        // These go first, so that not even a killed run leaves one beside a new file.
        for outdated in &self.outdated {
            let named = |error| Error::from(error).in_file(outdated);
            steps.extend(save(outdated).map_err(named)?);
            unless_missing(fs::remove_file(outdated)).map_err(named)?;
        }
        for (file, merged) in moves {
            let named = |error| Error::from(error).in_file(&file.path);
            let from = merged.as_deref().unwrap_or(&file.temporary);
            steps.extend(save(&file.destination).map_err(named)?);
            fs::rename(from, &file.destination).map_err(named)?;
            steps.push(Undoable::Moved { from, destination: &file.destination });
        }
        // These go last, since they cannot be undone.
        for file in &self.files {
            if let Action::Append(stream) = &file.action {
                let named = |error| Error::from(error).in_file(&file.path);
                let mut table = File::open(&file.temporary).map_err(named)?;
                io::copy(&mut table, &mut &*stream).map_err(named)?;
            }
        }
        Ok(())
    }
}

impl Undoable<'_> {
    fn undo(self) {
        match self {
            Self::Moved { from, destination } => drop(fs::rename(destination, from)),
            Self::Saved { backup, destination } => {
                if fs::rename(&backup, destination).is_err() {
                    // It may be the older file's only name.
                    drop(backup.keep());
                }
            }
        }
    }
}

fn replaces_whole(addition: &Addition, destination: &Path) -> Result<bool> {
    let Addition { kind, variable, is_named, .. } = addition;
    Ok(!is_named && !workspace::holds_others(destination, *kind, variable)?)
}

/// Merges the variables of `files` with those of their common destination. Returns `None` if there
/// is one file, which can take the destination's place as it is.
fn merge(files: &[&Finished]) -> Result<Option<TempPath>> {
    let destination = &files[0].destination;
    let older = writable_older(destination)?;
    let mut additions = Vec::new();
    for file in files {
        match &file.action {
            Action::Add(addition) => additions.push((addition, &*file.temporary)),
            _ if files.len() == 1 => return Ok(None),
            _ => return Err(Error::invalid("two outputs are this same file: give each its own")),
        }
    }
    if let [(only, _)] = additions[..]
        && (!workspace::exists(destination) || replaces_whole(only, destination)?)
    {
        return Ok(None);
    }
    let mut merged = temporary::create_in(folder(destination), older.as_ref())?;
    workspace::merge(destination, &additions, merged.as_file_mut())?;
    // It is about to be the only copy of the other variables.
    merged.as_file().sync_data()?;
    Ok(Some(merged.into_temp_path()))
}

/// Gives the file at `destination`, if there is one, a second name.
fn save(destination: &Path) -> io::Result<Option<Undoable<'_>>> {
    // A link leaves the file readable meanwhile, but not every disk has links.
    let second_name = |name: &Path| match fs::hard_link(destination, name) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists && destination.is_file() => {
            fs::rename(destination, name)
        }
        outcome => outcome,
    };
    let mut builder = tempfile::Builder::new();
    let backup =
        builder.prefix(".ambfunc-").suffix(".older").make_in(folder(destination), second_name);
    let backup = unless_missing(backup)?;
    Ok(backup.map(|backup| Undoable::Saved { backup: backup.into_temp_path(), destination }))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Moves the files to a new folder beside their destinations, and returns where they are.
fn keep(files: Vec<Finished>) -> Vec<String> {
    let mut rescue_folders = BTreeMap::new();
    let mut places = BTreeSet::new();
    for Finished { mut temporary, destination, action, .. } in files {
        temporary.disable_cleanup(true);
        let rescue =
            rescue_folders.entry(folder(&temporary).to_owned()).or_insert_with_key(|parent| {
                let made = tempfile::Builder::new().prefix("ambfunc-unsaved-").tempdir_in(parent);
                made.ok().map(tempfile::TempDir::keep)
            });
        let mut name = std::ffi::OsString::new();
        if let Action::Add(addition) = action {
            name.push(addition.variable + "-");
        }
        name.push(destination.file_name().unwrap_or_default());
        match rescue {
            Some(rescue)
                if !rescue.join(&name).exists()
                    && fs::rename(&temporary, rescue.join(&name)).is_ok() =>
            {
                places.insert(rescue.clone())
            }
            _ => places.insert(temporary.to_path_buf()),
        };
    }
    places.iter().map(|place| place.display().to_string()).collect()
}
