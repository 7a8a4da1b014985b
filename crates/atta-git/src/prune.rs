//! Frees the disk space of mirrors and checkouts. No work is lost, because it is in the broker before a step ends.
//!
//! Everything here blocks. It waits for no lock, and leaves alone what a step is using.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use atta_sandbox::files::remove;

use crate::cache::Cache;
use crate::git::{Git, trimmed};
use crate::mirror::{BASE_REFS, COMPLETE_REFS, RECENT_BASES};
use crate::pool::{age, disk_use, entries, remove_if_idle};

/// Each base arrives as a pack, and git looks into every pack.
const MOST_PACKS: usize = 50;

#[derive(Clone, Copy)]
pub struct Pruning {
    pub keep: Duration,
    /// The limit for each repository's checkouts.
    pub quota_bytes: u64,
    pub dry_run: bool,
}

/// The bytes that were freed. An error does not stop the rest of the clean-up.
#[derive(Default)]
pub struct Pruned {
    pub checkouts: u64,
    pub mirrors: u64,
    pub errors: Vec<anyhow::Error>,
}

impl Cache {
    pub fn prune(&self, rules: Pruning, pruned: &mut Pruned) {
        let rules = Pruning { keep: self.keep_for(rules.keep), ..rules };
        let (bytes, errors) = self.checkouts().prune(rules.keep, rules.quota_bytes, rules.dry_run);
        pruned.checkouts += bytes;
        pruned.errors.extend(errors);
        match self.prune_mirror(rules.keep, rules.dry_run) {
            Ok(bytes) => pruned.mirrors += bytes,
            Err(error) => pruned.errors.push(error.context(format!("cannot prune {}", self.mirror_dir().display()))),
        }
    }

    /// Returns the time since a step last took a checkout or changed the mirror.
    fn unused_for(&self) -> Duration {
        let locks = entries(&self.checkouts().0).filter(|path| path.extension().is_some_and(|own| own == "lock"));
        locks.chain([self.mirror_dir()]).filter_map(|path| age(&path)).min().unwrap_or_default()
    }

    fn prune_mirror(&self, keep: Duration, dry_run: bool) -> Result<u64> {
        let dir = self.mirror_dir();
        if self.unused_for() >= keep {
            return self.remove_mirror(dry_run);
        }
        let is_old = |path: &PathBuf| age(path).is_some_and(|age| age >= keep);
        let packs = entries(&dir.join("objects/pack")).filter(|path| path.extension().is_some_and(|own| own == "pack"));
        let is_scattered = packs.count() > MOST_PACKS;
        let is_due = is_scattered || loose_folders(&dir).flat_map(|folder| entries(&folder)).any(|path| is_old(&path));
        let Some(_alone) = is_due.then(|| self.alone()).transpose()?.flatten() else { return Ok(0) };
        let unwanted = unwanted(&dir, is_old);
        let bytes = unwanted.iter().map(|path| disk_use(path)).sum();
        if !dry_run {
            unwanted.iter().try_for_each(|path| remove(path))?;
            if is_scattered {
                let mut repack = Git::isolated(&dir).command(&["repack", "--quiet", "-d", "-n", "--geometric=2"]);
                let output = repack.as_std_mut().output().context("cannot run git")?;
                ensure!(output.status.success(), "git repack: {}", trimmed(&output.stderr));
            }
        }
        Ok(bytes)
    }

    fn remove_mirror(&self, dry_run: bool) -> Result<u64> {
        let (dir, discarded) = (self.mirror_dir(), self.0.join("discarded"));
        let Some(_alone) = (dir.exists() || discarded.exists()).then(|| self.alone()).transpose()?.flatten() else {
            return Ok(0);
        };
        let bytes = disk_use(&dir) + disk_use(&discarded);
        if !dry_run {
            remove(&discarded)?;
            // A crash must not leave half a mirror in its place.
            if dir.exists() {
                fs::rename(&dir, &discarded).and_then(|()| remove(&discarded))?;
            }
        }
        Ok(bytes)
    }
}

fn loose_folders(mirror: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(&mirror.join("objects")).filter(|folder| folder.file_name().is_some_and(|name| name.len() == 2))
}

/// Lists what a mirror can do without. Each mark comes before the files that it vouches for.
///
/// Bases are in packs and checkpoints are loose, so all loose objects can go without a walk through the history. A
/// run that still needs its checkpoint reads it from the broker again.
fn unwanted(mirror: &Path, is_old: impl Fn(&PathBuf) -> bool) -> Vec<PathBuf> {
    let mut bases = Vec::from_iter(entries(&mirror.join(BASE_REFS)));
    bases.sort_by_cached_key(|path| age(path));
    let old_bases = Vec::from_iter(bases.extract_if(RECENT_BASES.min(bases.len()).., |path| is_old(path)));
    let kept = BTreeSet::from_iter(bases.iter().map(|path| path.file_name()));
    let marks = entries(&mirror.join(COMPLETE_REFS)).filter(|path| !kept.contains(&path.file_name()));

    let named = |folder: &Path, start: &'static str| {
        entries(folder)
            .filter(move |path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start)))
    };
    let lfs =
        entries(&mirror.join("lfs/objects")).flat_map(|folder| entries(&folder)).flat_map(|folder| entries(&folder));
    let lfs = Vec::from_iter(lfs.filter(&is_old));
    let lfs_marks = named(mirror, "lfs-").filter(|_| !lfs.is_empty());
    let tags = entries(&mirror.join("tags")).filter(&is_old);
    let temporary = named(mirror, ".tmp").chain(named(&mirror.join("objects/pack"), "tmp_"));
    let rest = tags.chain(temporary).chain(loose_folders(mirror));
    marks.chain(old_bases).chain(lfs_marks).chain(lfs.clone()).chain(rest).collect()
}

/// Removes checkouts and then mirrors, the longest unused first, until `has_room`. It keeps those that were used
/// within `keep`.
#[must_use]
pub fn make_room(caches: &[Cache], keep: Duration, has_room: impl Fn() -> bool) -> Vec<anyhow::Error> {
    let mut checkouts = Vec::from_iter(caches.iter().flat_map(|cache| cache.checkouts().by_age()));
    let mut mirrors = Vec::from_iter(caches.iter().map(|cache| (cache.unused_for(), cache)));
    checkouts.sort();
    mirrors.sort_by_key(|(age, _)| *age);
    let checkouts = checkouts.iter().rev().take_while(|(age, _)| *age >= keep && !has_room());
    let mirrors = mirrors.iter().rev().take_while(|(age, _)| *age >= keep && !has_room());
    let errors = checkouts.filter_map(|(_, dir)| remove_if_idle(dir, false).err());
    errors.chain(mirrors.filter_map(|(_, cache)| cache.remove_mirror(false).err())).collect()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use atta_wire::{Base, CommitId, Fetched};

    use super::*;
    use crate::{Mirror, Purpose};

    const RULES: Pruning = Pruning { keep: Duration::from_secs(3600), quota_bytes: u64::MAX, dry_run: false };

    fn pruned(cache: &Cache, rules: Pruning) -> u64 {
        let mut pruned = Pruned::default();
        cache.prune(rules, &mut pruned);
        assert!(pruned.errors.is_empty(), "{:?}", pruned.errors);
        pruned.mirrors
    }

    #[tokio::test]
    async fn a_mirror_in_daily_use_drops_its_checkpoints_and_joins_its_packs() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, source) = (Cache(folder.path().join("shop")), Mirror::open(&folder.path().join("source")).await);
        let (mirror, source) = (Mirror::open(&cache.mirror_dir()).await.unwrap(), source.unwrap().git);
        let tree = trimmed(&source.with_input(&["mktree"], b"").await.unwrap());
        let commit = ["-c", "user.name=a", "-c", "user.email=a@b", "commit-tree", "-m", "Start", &tree];
        let commit = CommitId::from(source.text(&commit).await.unwrap());
        let pack = source.with_input(&["pack-objects", "--revs", "--stdout"], commit.as_bytes()).await.unwrap();
        fs::write(folder.path().join("pack"), pack).unwrap();
        mirror.import_base(&commit, &folder.path().join("pack"), &Fetched::default()).await.unwrap();
        let [author_name, author_email] = ["a", "a@b"].map(str::to_owned);
        let base = Base { commit: commit.to_string(), tree, author_name, author_email, ..Base::default() };
        let (work, _) = mirror.commit(&base.tree, &base.checkpoint(), &base, "Work\n").await.unwrap();
        assert_eq!(pruned(&cache, RULES), 0);

        let object = cache.mirror_dir().join("objects").join(&work[..2]).join(&work[2..]);
        fs::File::open(object).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let step = cache.enter().await.unwrap();
        assert_eq!(pruned(&cache, RULES), 0);
        drop(step);
        let counted = pruned(&cache, Pruning { dry_run: true, ..RULES });
        assert!(counted > 0 && mirror.has(&work));
        assert_eq!((pruned(&cache, RULES), mirror.has(&work), mirror.has(&commit)), (counted, false, true));

        let blobs = (0..=MOST_PACKS).map(|number| format!("blob\ndata <<END\n{number}\nEND\ncheckpoint\n"));
        let import = mirror.git.clone().set("fastimport.unpackLimit=0");
        import.with_input(&["fast-import", "--quiet"], String::from_iter(blobs).as_bytes()).await.unwrap();
        let files = || entries(&cache.mirror_dir().join("objects/pack")).count();
        assert!(files() > 2 * MOST_PACKS);
        pruned(&cache, RULES);
        assert!(files() < 10);
        mirror.git.bytes(&["fsck", "--connectivity-only"]).await.unwrap();
    }

    #[tokio::test]
    async fn room_is_made_from_idle_checkouts_first_and_only_until_there_is_enough() {
        let folder = tempfile::tempdir().unwrap();
        let caches = ["busy", "idle"].map(|name| Cache(folder.path().join(name)));
        let (_step, held) = (caches[0].enter().await.unwrap(), caches[0].checkouts().take(Purpose::Write).unwrap());
        let idle = caches[1].checkouts().take(Purpose::Write).unwrap().dir;
        let dirs = [held.dir.clone(), caches[0].mirror_dir(), idle, caches[1].mirror_dir()];
        dirs.iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
        let left = |keep, has_room: &dyn Fn() -> bool| {
            assert!(make_room(&caches, keep, has_room).is_empty());
            dirs.clone().map(|dir| dir.exists())
        };
        assert_eq!(left(RULES.keep, &|| false), [true; 4]);
        assert_eq!(left(Duration::ZERO, &|| !dirs[2].exists()), [true, true, false, true]);
        assert_eq!(left(Duration::ZERO, &|| false), [true, true, false, false]);
    }
}
