//! The pool of warm checkouts. A checkout is locked while it is used, and kept between steps. It is removed when it is
//! too old or when the pool is too large.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use atta_sandbox::Lock;
use atta_sandbox::files::remove;

/// What a checkout is used for. Each purpose has separate checkouts, so files that an agent leaves cannot affect a
/// check.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    Check,
}

/// The folder that contains one repository's checkouts.
pub struct Shelf(pub PathBuf);

/// The locked folder that contains one checkout, its home and its saved states.
pub(crate) struct LockedDir {
    pub dir: PathBuf,
    lock: Lock,
}

impl LockedDir {
    fn try_take(dir: PathBuf) -> Result<Option<Self>> {
        Ok(Lock::take(&dir.with_extension("lock"))?.map(|lock| Self { dir, lock }))
    }
}

impl Shelf {
    pub(crate) fn take(&self, purpose: Purpose) -> Result<LockedDir> {
        fs::create_dir_all(&self.0)?;
        let name = match purpose {
            Purpose::Read => "read",
            Purpose::Write => "write",
            Purpose::Check => "check",
        };
        let mut number = 0;
        loop {
            if let Some(locked) = LockedDir::try_take(self.0.join(format!("{name}-{number}")))? {
                locked.lock.touch()?;
                return Ok(locked);
            }
            number += 1;
        }
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let existing = self.0.ancestors().find(|dir| dir.exists()).unwrap_or(&self.0);
        let disk = rustix::fs::statvfs(existing)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Removes idle checkouts that are older than `keep`, and then the oldest ones until the rest fit the quota. No
    /// work is lost, because a step's changes are stored in the broker before its checkout is unlocked.
    pub fn prune(&self, keep: Duration, quota_bytes: u64) -> Result<()> {
        let mut used = Vec::new();
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir()) {
            used.push((fs::metadata(entry.path().with_extension("lock"))?.modified()?, entry.path()));
        }
        used.sort();
        let mut total = 0;
        for (at, dir) in used.into_iter().rev() {
            let size = disk_use(&dir);
            let unwanted = at.elapsed().unwrap_or_default() >= keep || total + size > quota_bytes;
            match if unwanted { LockedDir::try_take(dir)? } else { None } {
                Some(locked) => remove(&locked.dir)?,
                None => total += size,
            }
        }
        Ok(())
    }
}

/// Makes sure that the checkout and its home are real folders, and not links or files.
pub(crate) fn ensure_root_folders(dir: &Path) -> io::Result<()> {
    for root in ["tree", "home"].map(|root| dir.join(root)) {
        if !root.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            remove(&root)?;
            fs::create_dir_all(&root)?;
        }
    }
    Ok(())
}

fn disk_use(dir: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => disk_use(&entry.path()),
        Ok(metadata) => metadata.blocks() * 512,
        Err(_) => 0,
    };
    fs::read_dir(dir).into_iter().flatten().flatten().map(size).sum()
}
