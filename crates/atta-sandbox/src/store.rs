//! A folder for the commands of a step that run at the same time. It has their part of `/dev/shm`, the names of their
//! System V objects and message queues, and their journal.
//!
//! The worker and each reaper hold a shared lock on it. The last to let go removes it, with all that it names. So
//! nothing is left if the worker or a reaper is killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Once;

use crate::files;
use crate::shm_folder::{SHM, ShmFolder};
use crate::store_path::StorePath;

const PREFIX: &str = ".atta-store-";

pub(crate) struct Store {
    path: StorePath,
    lock: File,
}

impl Store {
    pub fn create() -> io::Result<Self> {
        static SWEEP: Once = Once::new();
        SWEEP.call_once(remove_abandoned);
        let create_in = |place: &Path| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).rand_bytes(12).permissions(Permissions::from_mode(0o700));
            let store = Self::hold(StorePath(builder.tempdir_in(place)?.keep()))?;
            File::create(store.path.journal())?;
            store.path.shm().map_or(Ok(()), |shm| shm.create()).map(|()| store)
        };
        create_in(&SHM).or_else(|_| create_in(&std::env::temp_dir()))
    }

    pub fn hold(path: StorePath) -> io::Result<Self> {
        let lock = File::open(&path.0)?;
        lock.lock_shared().map(|()| Self { path, lock })
    }

    pub fn path(&self) -> &StorePath {
        &self.path
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // Of two holders that let go at once, at least the second gets the exclusive lock.
        if self.lock.unlock().is_ok() && self.lock.try_lock().is_ok() {
            withdraw(&self.path);
            let _ = files::remove(&self.path.0);
        }
    }
}

/// Removes what the commands have created outside the store's own folder.
pub(crate) fn withdraw(store: &StorePath) {
    files::unlock_folder(&store.0);
    #[cfg(target_os = "linux")]
    for (kind, id) in store.objects() {
        if crate::ipc_objects::is_own(store, kind, id) {
            let _ = crate::ipc_objects::remove(kind, id);
        }
        store.forget(kind, id);
    }
    store.shm().iter().for_each(ShmFolder::withdraw_all);
}

/// Removes the stores of a worker that was killed together with its reapers, as in a container that restarts.
fn remove_abandoned() {
    let is_own = |folder: fs::Metadata| {
        folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw() && folder.mode() & 0o77 == 0
    };
    for entry in fs::read_dir(&*SHM).into_iter().flatten().flatten() {
        let path = StorePath(entry.path());
        // A store without a journal may be so new that it has no lock yet.
        if is_store(&entry.file_name()) && entry.metadata().is_ok_and(is_own) && path.journal().exists() {
            drop(Store::hold(path));
        }
    }
}

/// A command may not use such a name in `/dev/shm`, or it could make up a store that names others' objects.
pub(crate) fn is_store(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}
