//! What is where in a store, and the records of the kernel objects that its commands own.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::shm_folder::{SHM, ShmFolder};

/// A kind of kernel object that outlives the process that created it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Segment,
    Semaphores,
    Messages,
    PosixQueue,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StorePath(pub PathBuf);

impl StorePath {
    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    /// Returns `None` if the store is elsewhere, because the system has no usable `/dev/shm`.
    pub fn shm(&self) -> Option<ShmFolder> {
        (self.0.parent() == Some(SHM.as_path())).then(|| ShmFolder::at(&self.0))
    }

    /// Returns the folders that hold the commands' shared memory.
    pub fn own_folders(&self) -> Vec<PathBuf> {
        self.shm().map(|shm| shm.folders().chain([self.0.clone()]).collect()).unwrap_or_default()
    }

    /// Turns a key or a name into a number that no other store gives for it.
    pub fn private(&self, name: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.0, name).hash(&mut hasher);
        hasher.finish()
    }

    /// The record of an object is a symbolic link, whose target is the id of the reaper that created the object.
    fn record(&self, kind: Kind, id: u64) -> PathBuf {
        self.0.join(format!("{kind:?}-{id}"))
    }

    /// Returns the reaper that created an object, if it belongs to these commands.
    pub fn creator(&self, kind: Kind, id: u64) -> Option<u64> {
        self.record(kind, id).read_link().ok()?.to_str()?.parse().ok()
    }

    pub fn add(&self, kind: Kind, id: u64) -> io::Result<()> {
        self.forget(kind, id);
        std::os::unix::fs::symlink(std::process::id().to_string(), self.record(kind, id))
    }

    pub fn forget(&self, kind: Kind, id: u64) {
        let _ = fs::remove_file(self.record(kind, id));
    }

    pub fn objects(&self) -> impl Iterator<Item = (Kind, u64)> {
        fs::read_dir(&self.0).into_iter().flatten().filter_map(|entry| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            let (kind, id) = name.split_once('-')?;
            let kinds = [Kind::Segment, Kind::Semaphores, Kind::Messages, Kind::PosixQueue];
            Some((kinds.into_iter().find(|known| format!("{known:?}") == kind)?, id.parse().ok()?))
        })
    }
}
