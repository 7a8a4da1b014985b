//! Finds a repository's folder in atta's home, also after the repository was moved or renamed.
//!
//! The folder has a note with the identity and the path of the repository's `.git`. A move within one file system keeps
//! the identity, and a copy gets another. So nothing has to be written into the repository.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use atta_client::Repository;
use atta_sandbox::durable::write_private;
use atta_wire::digest;
use serde::{Deserialize, Serialize};

const NOTE: &str = "repository.json";
const DIGITS: usize = 10;

#[derive(PartialEq, Serialize, Deserialize)]
struct Owner {
    /// The inode and the time of its creation. Without that time, a new folder could have the number of a deleted one.
    identity: Option<(u64, u128)>,
    path: String,
}

impl Owner {
    fn of_repository(repository: &Repository) -> Self {
        let git_dir = repository.origin.common_dir();
        let identity = |about: fs::Metadata| {
            Some((about.ino(), about.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()))
        };
        Self { identity: git_dir.metadata().ok().and_then(identity), path: git_dir.display().to_string() }
    }

    fn of_folder(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()
    }
}

/// Gives the repository its folder under `colonies`, and the name under which its runs are stored.
pub fn find(repository: Repository, colonies: &Path) -> Repository {
    let own = Owner::of_repository(&repository);
    let sums = std::iter::successors(Some(digest(repository.origin.common_dir().as_os_str().as_bytes())), |sum| {
        Some(digest(sum))
    });
    // A repository that has moved away from this path keeps its folder.
    let by_path = sums
        .map(|sum| colonies.join(format!("{}-{}", repository.name, &sum[..DIGITS])))
        .find(|folder| Owner::of_folder(folder).is_none_or(|owner| owner.path == own.path))
        .unwrap_or_default();
    let has_moved_here = |folder: &PathBuf| {
        let is_left = |owner: &Owner| owner.path == own.path || !Path::new(&owner.path).exists();
        Owner::of_folder(folder)
            .is_some_and(|owner| own.identity.is_some() && owner.identity == own.identity && is_left(&owner))
    };
    let others = fs::read_dir(colonies).into_iter().flatten().flatten().map(|entry| entry.path());
    let folder = [by_path.clone()].into_iter().chain(others).find(has_moved_here).unwrap_or(by_path);
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    repository.stored_as(name.rsplit_once('-').map_or(&*name, |(name, _)| name).into(), folder)
}

/// Records in the repository's folder where the repository is now.
pub fn claim(repository: &Repository) -> std::io::Result<()> {
    let own = Owner::of_repository(repository);
    if Owner::of_folder(&repository.state_dir).as_ref() == Some(&own) {
        return Ok(());
    }
    write_private(&repository.state_dir.join(NOTE), serde_json::to_vec(&own)?)
}
