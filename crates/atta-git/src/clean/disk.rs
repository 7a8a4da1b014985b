//! Fast file operations on a checkout. They never follow symbolic links.

use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAX_THREADS: usize = 8;
/// A thread is only worth starting for at least this many items.
const ITEMS_PER_THREAD: usize = 16;

/// A path relative to the folder that contains a checkout and its home, such as `tree/src/lib.rs`.
pub(super) type Name = Vec<u8>;
pub(super) const TREE: &[u8] = b"tree";
pub(super) const HOME: &[u8] = b"home";

/// A file's metadata. Every change to the file changes its stamp, because no command can set the change time (ctime).
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    inode: u64,
    changed: (i64, i64),
    size: u64,
    mode: u32,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { inode: metadata.ino(), changed, size: metadata.size(), mode: metadata.mode() }
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        path.symlink_metadata().map(|metadata| Self::of(&metadata))
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Runs `work` on a blocking thread, so that a slow disk does not hold up async tasks such as lease renewal.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

pub(super) fn path(dir: &Path, name: &[u8]) -> PathBuf {
    dir.join(OsStr::from_bytes(name))
}

pub(super) fn parent(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}

pub(super) fn permissions(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub(super) fn set_permissions(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Adds these permission bits if they are missing.
pub(super) fn allow(path: &Path, rights: u32) -> io::Result<()> {
    match permissions(&path.symlink_metadata()?) {
        mode if mode & rights == rights => Ok(()),
        mode => set_permissions(path, mode | rights),
    }
}

/// Calls `visit` for each entry of the checkout and its home. `visit` returns an optional value to collect, and whether
/// to enter the folder.
pub(super) fn walk<T: Send>(
    dir: &Path,
    visit: impl Fn(&[u8], &Metadata) -> (Option<T>, bool) + Sync,
) -> io::Result<Vec<T>> {
    let (mut found, mut level) = (Vec::new(), vec![TREE.to_vec(), HOME.to_vec()]);
    while !level.is_empty() {
        let read = in_parallel(&level, |folder| {
            let (mut kept, mut inner, place) = (Vec::new(), Vec::new(), path(dir, folder));
            allow(&place, 0o500)?;
            let mut name = [folder, &b"/"[..]].concat();
            for entry in fs::read_dir(place)? {
                let entry = entry?;
                name.truncate(folder.len() + 1);
                name.extend(entry.file_name().as_bytes());
                let metadata = entry.metadata()?;
                let (value, enter) = visit(&name, &metadata);
                kept.extend(value);
                inner.extend((enter && metadata.is_dir()).then(|| name.clone()));
            }
            Ok((kept, inner))
        })?;
        level.clear();
        for (kept, inner) in read {
            found.extend(kept);
            level.extend(inner);
        }
    }
    Ok(found)
}

/// Runs `work` for each item, on several threads. The results are in no particular order.
pub(super) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let share = || -> io::Result<Vec<R>> {
        std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).map(&work).collect()
    };
    let helpers = match items.len() / ITEMS_PER_THREAD {
        0 => 0,
        most => most.min(std::thread::available_parallelism()?.get().min(MAX_THREADS) - 1),
    };
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(share)).collect();
        let mut results = share()?;
        for helper in helpers {
            results.extend(helper.join().map_err(|_| io::Error::other("a thread that works on files panicked"))??);
        }
        Ok(results)
    })
}

/// Waits until the file system's clock advances. Otherwise a change in the same tick would leave a stamp unchanged.
pub(super) fn wait_for_clock_tick(dir: &Path) -> io::Result<()> {
    let now = || fs::write(dir.join("clock"), "-").and_then(|()| Stamp::at(&dir.join("clock")));
    let first = now()?.changed;
    while now()?.changed == first {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Returns `None` if the file is missing or damaged. That is safe because all these files can be recreated.
pub(super) fn load<T: DeserializeOwned>(file: &Path) -> Option<T> {
    postcard::from_bytes(&fs::read(file).ok()?).ok()
}

/// Writes the file atomically, so a killed worker leaves either the old content or the new content.
pub(super) fn store<T: Serialize>(file: &Path, value: &T) -> io::Result<()> {
    let draft = file.with_extension("draft");
    fs::write(&draft, postcard::to_extend(value, Vec::new()).map_err(io::Error::other)?)?;
    fs::rename(draft, file)
}
