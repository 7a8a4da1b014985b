//! The pool of warm checkouts. A checkout is locked while it is used, and kept between steps. It is removed when it is
//! too old or when the pool is too large.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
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
pub struct CheckoutPool(pub PathBuf);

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

impl CheckoutPool {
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

    /// Returns each checkout with the time since it was taken, the latest first.
    pub(crate) fn by_age(&self) -> Vec<(Duration, PathBuf)> {
        // A folder without a lock file was not created by atta, so its own time is used.
        let with_age = |dir: PathBuf| Some((age(&dir.with_extension("lock")).or_else(|| age(&dir))?, dir));
        let mut all = Vec::from_iter(entries(&self.0).filter(|dir| dir.is_dir()).filter_map(with_age));
        all.sort();
        all
    }

    /// Removes idle checkouts that are older than `keep`, and then the oldest ones until the rest fit the quota.
    /// Returns their size, and an error for each checkout that could not be removed.
    pub(crate) fn prune(&self, keep: Duration, quota_bytes: u64, dry_run: bool) -> (u64, Vec<anyhow::Error>) {
        let (mut kept, mut freed, mut errors) = (0, 0, Vec::new());
        for (age, dir) in self.by_age() {
            let size = disk_use(&dir);
            let unwanted = age >= keep || kept + size > quota_bytes;
            let is_removed = unwanted && remove_if_idle(&dir, dry_run).map_err(|error| errors.push(error)) == Ok(true);
            *if is_removed { &mut freed } else { &mut kept } += size;
        }
        (freed, errors)
    }
}

/// Returns false if the checkout is in use.
pub(crate) fn remove_if_idle(dir: &Path, dry_run: bool) -> Result<bool> {
    let removed = LockedDir::try_take(dir.to_owned()).and_then(|locked| match locked {
        Some(locked) if !dry_run => Ok(remove(&locked.dir).map(|()| true)?),
        locked => Ok(locked.is_some()),
    });
    removed.with_context(|| format!("cannot remove the checkout {}", dir.display()))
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

pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the time since a file was last changed.
pub(crate) fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

pub(crate) fn disk_use(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => entries(path).map(|entry| disk_use(&entry)).sum(),
        Ok(metadata) => metadata.blocks() * 512,
        Err(_) => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_continues_after_a_checkout_that_cannot_be_removed() {
        let folder = tempfile::tempdir().unwrap();
        let pool = CheckoutPool(folder.path().to_owned());
        let (busy, idle) = (pool.take(Purpose::Write).unwrap(), pool.take(Purpose::Write).unwrap().dir);
        let dirs = [busy.dir.clone(), pool.0.join("broken"), idle, pool.0.join("no-lock")];
        dirs.iter().for_each(|dir| fs::create_dir(dir).unwrap());
        // This lock file cannot be opened, even by root.
        std::os::unix::fs::symlink("missing/lock", pool.0.join("broken.lock")).unwrap();
        let errors = Vec::from_iter(pool.prune(Duration::ZERO, u64::MAX, false).1.iter().map(ToString::to_string));
        assert_eq!(errors, [format!("cannot remove the checkout {}", dirs[1].display())]);
        assert_eq!(dirs.map(|dir| dir.exists()), [true, true, false, false]);
    }
}
