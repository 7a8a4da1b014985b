//! Warm checkouts: taken under a file lock, kept between steps, and removed when old or too many.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use atta_sandbox::Lock;
use atta_sandbox::files::remove;

/// Each has checkouts of its own, so that nothing an agent leaves behind can sway a check.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    Check,
}

/// The folder that holds one repository's checkouts.
pub struct Shelf(pub PathBuf);

pub(crate) struct Place {
    pub dir: PathBuf,
    lock: Lock,
}

impl Place {
    fn try_take(dir: PathBuf) -> Result<Option<Self>> {
        Ok(Lock::take(&dir.with_extension("lock"))?.map(|lock| Self { dir, lock }))
    }
}

impl Shelf {
    pub(crate) fn take(&self, purpose: Purpose) -> Result<Place> {
        fs::create_dir_all(&self.0)?;
        let name = format!("{purpose:?}").to_lowercase();
        let mut number = 0;
        loop {
            if let Some(place) = Place::try_take(self.0.join(format!("{name}-{number}")))? {
                place.lock.touch()?;
                return Ok(place);
            }
            number += 1;
        }
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let existing = self.0.ancestors().find(|dir| dir.exists()).unwrap_or(&self.0);
        let disk = rustix::fs::statvfs(existing)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Removes idle checkouts that are older than `keep`, then the oldest until the rest fit the quota.
    /// No work is lost: a step's changes are in the broker before its checkout is free.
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
            match if unwanted { Place::try_take(dir)? } else { None } {
                Some(place) => remove(&place.dir)?,
                None => total += size,
            }
        }
        Ok(())
    }
}

fn disk_use(dir: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(about) if about.is_dir() => disk_use(&entry.path()),
        Ok(about) => about.blocks() * 512,
        Err(_) => 0,
    };
    fs::read_dir(dir).into_iter().flatten().flatten().map(size).sum()
}
