//! The folder with one repository's mirror and checkouts. All of it can be rebuilt, so writes there are not synced.
//!
//! A mark on the disk says that the folder has unsynced writes, and names the mount that holds them in memory. If that
//! mount is gone, any file may be empty, so the mirror and the checkouts are discarded.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::Lock;
use atta_sandbox::durable::write_private;
use atta_sandbox::files::remove;

use crate::git::{Git, GitError};
use crate::pool::{CheckoutPool, entries};

const DAMAGED: &str = "damaged";
const REPOS: &str = "repos";
const TURN: &str = "turn";

pub struct Cache(pub PathBuf);

/// Names this mount of the file system in this boot. Before Linux 6.8, only the boot is known.
#[cfg(target_os = "linux")]
fn mount_of(dir: &Path) -> String {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);
    let about = statx(CWD, dir, AtFlags::empty(), MNT_ID_UNIQUE).ok();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{} {}", boot.trim(), about.map_or(0, |about| about.stx_mnt_id))
}

/// Elsewhere, only this process is known to have outlived its writes.
#[cfg(not(target_os = "linux"))]
fn mount_of(_: &Path) -> String {
    static START: std::sync::LazyLock<std::time::SystemTime> = std::sync::LazyLock::new(std::time::SystemTime::now);
    format!("{:?}", *START)
}

impl Cache {
    /// `dir` is a worker's folder.
    pub fn of(dir: &Path, repo: &str) -> Self {
        Self(dir.join(REPOS).join(repo))
    }

    /// Returns the cache of each repository that has one in a worker's folder.
    pub fn all_in(dir: &Path) -> Vec<Self> {
        entries(&dir.join(REPOS)).map(Self).collect()
    }

    pub fn repo(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn mirror_dir(&self) -> PathBuf {
        self.0.join("mirror.git")
    }

    pub fn checkouts(&self) -> CheckoutPool {
        CheckoutPool(self.0.join("checkouts"))
    }

    fn mark(&self) -> PathBuf {
        self.0.join("unsynced")
    }

    fn users(&self) -> PathBuf {
        self.0.join("in-use")
    }

    async fn turn(&self) -> io::Result<Lock> {
        fs::create_dir_all(&self.0)?;
        Lock::wait(&self.0.join(TURN)).await
    }

    /// Call this before a step reads or writes the folder. While the lock is held, nothing is discarded, and the mark
    /// stays.
    pub async fn enter(&self) -> io::Result<Lock> {
        let (_turn, own) = (self.turn().await?, mount_of(&self.0));
        let mark = fs::read_to_string(self.mark()).ok();
        if mark.as_ref() != Some(&own) {
            let alone = match mark.as_deref() {
                None => None,
                Some(DAMAGED) => Some(Lock::wait(&self.users()).await?),
                // A step that is still running shows that there was no power cut. It has another view of the same disk.
                Some(_) => Lock::take(&self.users())?,
            };
            if alone.is_some() {
                remove(&self.checkouts().0).and_then(|()| remove(&self.mirror_dir()))?;
            }
            write_private(&self.mark(), own)?;
        }
        Lock::share(&self.users())
    }

    /// If a failed git command has met a damaged mirror, the next step starts with a new one.
    pub async fn examine_after(&self, error: &anyhow::Error) -> io::Result<()> {
        if error.chain().any(|cause| cause.is::<GitError>()) && !self.has_sound_mirror().await {
            write_private(&self.mark(), DAMAGED)?;
        }
        Ok(())
    }

    /// A full `fsck` takes long, and also fails on the odd dates and addresses that old commits have.
    async fn has_sound_mirror(&self) -> bool {
        let git = Git::isolated(&self.mirror_dir());
        let sizes =
            git.try_text(&["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectsize)"]).await;
        sizes.is_some_and(|sizes| sizes.lines().all(|size| size.parse::<u64>().is_ok()))
            && git.try_text(&["fsck", "--connectivity-only", "--no-dangling"]).await.is_some()
    }

    /// Syncs the folder if no step uses it, so that it outlives a restart of the machine.
    pub async fn settle(&self) -> Result<()> {
        let is_ours = || fs::read_to_string(self.mark()).is_ok_and(|mark| mark == mount_of(&self.0));
        let sync = async || {
            let folder = File::open(&self.0)?;
            anyhow::Ok(tokio::task::spawn_blocking(move || sync_file_system(&folder)).await??)
        };
        if !is_ours() || self.is_used()? {
            return Ok(());
        }
        // The first sync takes the time, and holds up no step.
        sync().await?;
        let _turn = self.turn().await?;
        if is_ours() && !self.is_used()? {
            sync().await?;
            fs::remove_file(self.mark())?;
        }
        Ok(())
    }

    /// Returns locks that keep all steps out, or `None` if one is in the folder.
    pub(crate) fn alone(&self) -> io::Result<Option<[Lock; 2]>> {
        let Some(turn) = Lock::take(&self.0.join(TURN))? else { return Ok(None) };
        // The turn is freed last, because a step that has it blocks on the other lock.
        Ok(Lock::take(&self.users())?.map(|users| [users, turn]))
    }

    fn is_used(&self) -> io::Result<bool> {
        Ok(Lock::take(&self.users())?.is_none())
    }
}

fn sync_file_system(_folder: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(_folder)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_writes_that_another_mount_never_synced_are_discarded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().into());
        let is_kept_after = async |mark: &str| {
            fs::create_dir_all(cache.mirror_dir()).unwrap();
            fs::write(cache.mark(), mark).unwrap();
            drop(cache.enter().await.unwrap());
            cache.mirror_dir().exists()
        };
        assert!(is_kept_after(&mount_of(&cache.0)).await);
        assert!(!is_kept_after("another boot").await && !is_kept_after(DAMAGED).await);
        let running = cache.enter().await.unwrap();
        assert!(is_kept_after("another view").await);
        cache.settle().await.unwrap();
        assert!(cache.mark().exists());
        drop(running);
        cache.settle().await.unwrap();
        assert!(!cache.mark().exists() && cache.mirror_dir().exists());
    }
}
