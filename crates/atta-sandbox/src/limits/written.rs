//! Measures the files that a step has created or enlarged, and that still exist.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::process::Pid;

use crate::files::{FileId, folder_of, id_of};
use crate::journal::{self, Journal, space_of};
use crate::policy::resolved;

/// The clock that stamps files is behind the real one by up to a tick of the kernel.
const CLOCK_LAG: Duration = Duration::from_millis(20);
/// Smaller files with one name are only added up, so that millions of them do not fill the worker's memory.
const LARGE_FILE: u64 = 64 << 10;

/// The folders that a step may write. No path contains a symbolic link.
#[derive(Clone, Default)]
pub(crate) struct Folders {
    /// Only the step writes these. The first is on the disk that has atta's state.
    pub private: Vec<PathBuf>,
    /// Other steps and programs write these too.
    pub shared: Vec<PathBuf>,
}

impl Folders {
    pub fn new(private: &[&Path], writable: &[PathBuf]) -> Self {
        let private = Vec::from_iter(private.iter().map(|path| resolved(path)));
        let shared = writable.iter().map(|path| resolved(path)).filter(|path| !private.contains(path)).collect();
        Self { private, shared }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.private.iter().chain(&self.shared)
    }
}

#[derive(Default)]
pub(super) struct Written {
    pub large: HashMap<FileId, u64>,
    small: u64,
    /// This is true if the step may have hidden files in a folder that cannot be listed.
    pub is_incomplete: bool,
}

impl Written {
    pub fn bytes(&self) -> u64 {
        self.small + self.large.values().sum::<u64>()
    }

    fn add(&mut self, file: &Metadata, bytes: u64) {
        if bytes > LARGE_FILE || (bytes > 0 && file.nlink() != 1 && !file.is_dir()) {
            let known = self.large.entry(id_of(file)).or_default();
            *known = bytes.max(*known);
        } else {
            self.small += bytes;
        }
    }
}

pub(super) struct Survey<'a> {
    pub folders: &'a Folders,
    pub since: SystemTime,
    /// Without a journal, each new file in a shared folder is taken to be the step's.
    pub journal: Option<Journal>,
}

impl Survey<'_> {
    /// Measures the folders, and the deleted files that `threads` still have open and that `counts` accepts.
    pub fn run(&self, threads: &[Pid], counts: impl Fn(&Path, &Metadata) -> bool) -> Written {
        let (mut written, mut being_written) = (Written::default(), HashSet::new());
        for (link, file) in threads.iter().flat_map(open_files) {
            if file.nlink() == 0 && counts(&link, &file) {
                written.add(&file, self.growth(&file, None, true));
            } else if link.symlink_metadata().is_ok_and(|link| !link.permissions().readonly()) {
                being_written.insert(id_of(&file));
            }
        }
        let roots: HashSet<&PathBuf> = self.folders.all().collect();
        let mut unvisited =
            Vec::from_iter(roots.iter().map(|&root| (root.clone(), self.folders.private.contains(root))));
        let mut measure = |folder: FileId, name: &OsStr, file: &Metadata, is_private: bool| {
            let before = self.journal.as_ref().and_then(|journal| journal.size_before(journal::key(folder, name)));
            let is_own = is_private || self.journal.is_none() || being_written.contains(&id_of(file));
            let bytes = if is_own || before.is_some() { self.growth(file, before, is_private) } else { 0 };
            written.add(file, bytes);
        };
        // The user may also open a single file.
        for path in &self.folders.shared {
            let file = path.metadata().ok().filter(|file| file.is_file() && self.has_changed(file));
            if let (Some(folder), Some(name), Some(file)) = (folder_of(path), path.file_name(), file) {
                measure(folder, name, &file, false);
            }
        }
        let mut is_incomplete = false;
        while let Some((path, is_private)) = unvisited.pop() {
            // Entries cannot be measured in a folder that may be listed but not entered.
            let Ok((folder, entries)) = path.join(".").metadata().and_then(|own| Ok((own, fs::read_dir(&path)?)))
            else {
                is_incomplete |= is_private && self.may_hide_files(&path);
                continue;
            };
            for (entry, file) in entries.flatten().filter_map(|entry| entry.metadata().ok().map(|file| (entry, file))) {
                if file.is_dir() && file.dev() == folder.dev() && !roots.contains(&entry.path()) {
                    unvisited.push((entry.path(), is_private));
                }
                if self.has_changed(&file) {
                    measure(id_of(&folder), &entry.file_name(), &file, is_private);
                }
            }
        }
        Written { is_incomplete, ..written }
    }

    /// No program can set the change time, so this finds each file that the step has touched.
    fn has_changed(&self, file: &Metadata) -> bool {
        SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32) + CLOCK_LAG
            >= self.since
    }

    fn may_hide_files(&self, folder: &Path) -> bool {
        folder
            .symlink_metadata()
            .map_or_else(|error| error.kind() != std::io::ErrorKind::NotFound, |own| self.has_changed(&own))
    }

    /// Returns the bytes that the step has added with a file. `before` is the size of what had that name earlier.
    fn growth(&self, file: &Metadata, before: Option<u64>, is_private: bool) -> u64 {
        // Without a record in the journal, a file from the last tick is more likely one that atta has just restored.
        let since = if before.is_some() { self.since - CLOCK_LAG } else { self.since };
        let is_new = is_private && file.created().is_ok_and(|time| time >= self.since);
        let is_old = [file.created(), file.modified()].into_iter().all(|time| time.is_ok_and(|time| time < since));
        match before {
            Some(before @ 1..) if !is_new => space_of(file).saturating_sub(before),
            // The step has only renamed or linked the file, or changed its permissions.
            _ if is_old => 0,
            _ => space_of(file),
        }
    }
}

/// Returns the plain files that a thread has open, each with the link in `/proc` that leads to it.
fn open_files(thread: &Pid) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let links = fs::read_dir(format!("/proc/{}/fd", thread.as_raw_pid())).into_iter().flatten().flatten();
    links.filter_map(|link| Some((link.path(), link.path().metadata().ok().filter(Metadata::is_file)?)))
}
