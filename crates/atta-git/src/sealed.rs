//! Keeps a sealed run apart from all that is newer than its base.
//!
//! A checkout reads every object of its mirror, and starts from the caches of other bases. So sealed runs have caches of
//! their own, which only move forward in history, and each attempt works in a copy of its cache's mirror.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use atta_sandbox::Lock;
use atta_sandbox::durable::write_private;
use atta_sandbox::files::remove;
use atta_wire::{Base, CommitId};
use tempfile::TempDir;

use crate::cache::Cache;
use crate::git::GitError;
use crate::mirror::{Mirror, commit_tree};
use crate::pool::age;

/// With this many caches of a kind, an idle one is emptied instead of making another.
const ENOUGH: usize = 3;
/// This file names the newest base that a cache has seen.
const NEWEST: &str = "newest-base";
const TAKEN: &str = "taken";

/// No repository's name has this character.
const MARK: char = '@';
const LONGEST_UNUSED: Duration = Duration::from_secs(3600);

impl Cache {
    /// Evaluations are rare and their caches are many, so those are not kept as long as the `usual` ones.
    pub(crate) fn keep_for(&self, usual: Duration) -> Duration {
        if self.repo().contains(MARK) { usual.min(LONGEST_UNUSED) } else { usual }
    }
}

/// While this exists, no other base gets the cache.
pub struct SealedCache {
    pub cache: Cache,
    _taken: Lock,
}

impl SealedCache {
    /// Takes a cache that has seen only `base`, and bases that it `may_follow`. Caches of different kinds share nothing.
    pub async fn take(
        dir: &Path,
        (repo, kind): (&str, &str),
        base: &CommitId,
        may_follow: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let numbered = |number: usize| Cache::of(dir, &format!("{repo}{MARK}{kind}-{number}"));
        fs::create_dir_all(numbered(0).0)?;
        let _turn = Lock::wait(&numbered(0).0.join("choosing")).await?;
        let newest = |cache: &Cache| fs::read_to_string(cache.0.join(NEWEST)).unwrap_or_default();
        let all = Vec::from_iter((0..).map(numbered).take_while(|cache| cache.0.exists()));
        let is_idle = |cache: &&Cache| Lock::take(&cache.0.join(TAKEN)).is_ok_and(|lock| lock.is_some());
        // The cache that was used longest ago is the least likely to be needed by a trial that still runs.
        let mut idle = Vec::from_iter(all.iter().filter(is_idle));
        idle.sort_by_cached_key(|cache| std::cmp::Reverse(age(&cache.0.join(TAKEN))));
        let own = all.iter().find(|cache| newest(cache) == *base);
        let warm = own.or_else(|| idle.iter().copied().find(|cache| may_follow(&newest(cache))));
        let spare = idle.iter().copied().find(|cache| all.len() >= ENOUGH || newest(cache).is_empty());
        let cache = warm.or(spare).map_or_else(|| numbered(all.len()), |cache| Cache(cache.0.clone()));
        fs::create_dir_all(&cache.0)?;
        if warm.is_none() {
            [cache.0.join(NEWEST), cache.checkouts().0, cache.mirror_dir()].iter().try_for_each(|path| remove(path))?;
        }
        if own.is_none() {
            write_private(&cache.0.join(NEWEST), base.as_str())?;
        }
        let taken = Lock::share(&cache.0.join(TAKEN))?;
        taken.touch()?;
        Ok(Self { cache, _taken: taken })
    }
}

/// A copy of a mirror. What is added to it reaches no other, and is deleted with it.
pub struct PrivateMirror {
    pub mirror: Mirror,
    _folder: TempDir,
}

/// Git never changes a file in place, so a hard link is as good as a copy.
fn link_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        // Other private copies have such names.
        if entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
            continue;
        }
        let linked = match entry.file_type()?.is_dir() {
            true => link_tree(&source, &target),
            false => fs::hard_link(&source, &target).or_else(|_| fs::copy(&source, &target).map(drop)),
        };
        // Another step may have renamed a temporary file since it was listed.
        linked.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

impl Mirror {
    pub async fn private_copy(&self) -> Result<PrivateMirror> {
        let folder = tempfile::tempdir_in(&self.dir)?;
        link_tree(&self.dir, folder.path())?;
        Ok(PrivateMirror { mirror: Self::open(folder.path()).await?, _folder: folder })
    }

    /// Commits a patch on `onto`. The inner error says why the patch does not apply.
    pub async fn commit_patch(&self, onto: &CommitId, patch: &str, base: &Base) -> Result<Result<CommitId, String>> {
        if patch.trim().is_empty() {
            return Ok(Ok(onto.clone()));
        }
        let dir = tempfile::tempdir_in(&self.dir)?;
        let git = self.git.clone().env("GIT_INDEX_FILE", dir.path().join("index"));
        git.bytes(&["read-tree", onto]).await?;
        let patch = format!("{patch}{}", if patch.ends_with('\n') { "" } else { "\n" });
        if let Err(error) = git.with_input(&["apply", "--cached", "--whitespace=nowarn"], patch.as_bytes()).await {
            return Ok(Err(error.downcast::<GitError>()?.stderr));
        }
        Ok(Ok(commit_tree(&git, &git.text(&["write-tree"]).await?, onto, base, "For grading\n").await?))
    }

    /// Gives `other` one commit, and none of this mirror's other new objects.
    pub async fn hand_over(&self, commit: &CommitId, base: &CommitId, other: &Self) -> Result<()> {
        other.import_checkpoint(commit, &self.git.pack(commit, base).await?).await
    }
}

#[tokio::test]
async fn a_cache_only_moves_forward_and_never_under_a_step() {
    let dir = tempfile::tempdir().unwrap();
    // Each base is a letter. Gives the cache, and the bases whose files are in it.
    let take = async |base: &str| {
        let is_earlier = |other: &str| !other.is_empty() && other < base;
        let taken = SealedCache::take(dir.path(), ("shop", "roles"), &base.into(), is_earlier).await.unwrap();
        let file = taken.cache.mirror_dir();
        let seen = fs::read_to_string(&file).unwrap_or_default() + base;
        fs::write(file, &seen).unwrap();
        (taken, seen)
    };
    let (held, _) = take("d").await;
    assert_eq!(take("d").await.1, "dd");
    assert_eq!(take("f").await.1, "f");
    drop(held);
    assert_eq!(take("e").await.1, "dde");
    for base in ["c", "b", "a"] {
        assert_eq!(take(base).await.1, base);
    }
    assert_eq!(Cache::all_in(dir.path()).len(), ENOUGH);
}
