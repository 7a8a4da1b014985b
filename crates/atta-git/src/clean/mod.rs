//! Resets a checkout and its home to exactly one commit plus one saved state.
//!
//! Git writes the commit's files, and always gives them the current time. So a source file that changed since a cache
//! was built is newer than that cache. All other files are restored from saved copies, with their original times.

mod caches;
mod disk;
mod item;
mod ledger;
mod listing;
mod restore;
mod saved;
#[cfg(target_os = "linux")]
mod watch;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use atta_sandbox::files::remove;
use atta_text::english;
use atta_wire::CommitId;

use self::disk::blocking;
pub use self::listing::Listing;
pub use self::saved::{SavedState, StateLabel};
use crate::checkout::Checkout;
use crate::git::{index_entries, joined};
use crate::pool::ensure_root_folders;

/// Up to this number of files, writing them by name is faster than letting git scan the whole checkout.
const FEW_FILES: usize = 1000;

impl Checkout {
    /// `work` keeps the checkout locked, because it continues even if the step is dropped.
    async fn on_disk<T: Send + 'static>(&self, work: impl FnOnce(&Path) -> Result<T> + Send + 'static) -> Result<T> {
        let locked = self.locked.clone();
        blocking(move || work(&locked.dir)).await
    }

    /// Returns the labels of this checkout's saved states, most recently used first.
    pub async fn labels(&self) -> Result<Vec<StateLabel>> {
        self.on_disk(|dir| Ok(saved::labels(dir))).await
    }

    pub async fn load(&self, label: StateLabel) -> Result<Arc<SavedState>> {
        self.on_disk(|dir| Ok(Arc::new(SavedState::load(dir, label)?))).await
    }

    /// Undoes every change that commands made to the checkout and its home.
    pub async fn restore(&self, listing: &Arc<Listing>, saved: &Arc<SavedState>) -> Result<()> {
        let wanted = (listing.clone(), saved.clone());
        let cleared = self.on_disk(move |dir| Ok(restore::clear(dir, &wanted.0, &wanted.1)?)).await?;
        if cleared.needs_git {
            self.write_tracked(&listing.commit, &cleared.missing_tracked()).await?;
        }
        self.on_disk(|_| Ok(cleared.fill()?)).await?;
        fs::write(self.file("products"), &saved.setup_outputs)?;
        self.excludes()?;
        self.write_git_dir(&listing.commit)
    }

    async fn write_tracked(&self, commit: &CommitId, missing: &[&[u8]]) -> Result<()> {
        remove(&self.file("index.lock"))?;
        if self.base.submodules.is_empty() && missing.len() <= FEW_FILES && self.file("index").exists() {
            // All other files were just verified, so git does not need to check them again.
            // `read-tree` would take three times as long, because it reads every folder of the commit.
            let compare = ["diff-index", "--cached", "-R", "--raw", "-z", "--ignore-submodules=none", commit, "--"];
            let entries = index_entries(&self.git.bytes(&compare).await?, |_| true);
            if !entries.is_empty() {
                self.git.with_input(&["update-index", "-z", "--replace", "--index-info"], &entries).await?;
            }
            if !missing.is_empty() {
                self.git.with_input(&["checkout-index", "--force", "-u", "-z", "--stdin"], &missing.join(&0)).await?;
            }
            return Ok(());
        }
        self.git.bytes(&["read-tree", "--reset", "-u", commit]).await?;
        for (index, submodule) in self.base.submodules.iter().enumerate() {
            let dir = self.path().join(&submodule.path);
            anyhow::ensure!(
                !dir.ancestors().take_while(|dir| *dir != self.path()).any(Path::is_symlink),
                english!("git.submodule_replaced", path = submodule.path)
            );
            fs::create_dir_all(&dir)?;
            remove(&self.file(&format!("index-{index}.lock")))?;
            self.submodule(index).bytes(&["read-tree", "--reset", "-u", &submodule.commit]).await?;
        }
        Ok(())
    }

    /// Removes the checkout, its home and its saved states. Call this when they cannot be restored.
    pub async fn discard(&self) -> Result<()> {
        self.on_disk(|dir| {
            for entry in fs::read_dir(dir)?.flatten().filter(|entry| entry.file_name() != "scratch") {
                remove(&entry.path())?;
            }
            Ok(ensure_root_folders(dir)?)
        })
        .await
    }

    /// Returns the folder that holds the checkout and its home, and the names in it that `save` would save.
    pub async fn unsaved_files(&self, listing: &Arc<Listing>) -> Result<(PathBuf, Vec<PathBuf>)> {
        let listing = listing.clone();
        self.on_disk(move |dir| {
            let names = saved::untracked(dir, &listing)?.into_iter().map(|(name, _)| disk::path(Path::new(""), &name));
            Ok((dir.to_owned(), names.collect()))
        })
        .await
    }

    /// Saves everything in the checkout and its home, except the files of `listing`.
    pub async fn save(&self, listing: &Arc<Listing>, label: StateLabel) -> Result<Arc<SavedState>> {
        let (listing, setup_outputs) = (listing.clone(), joined(&self.untracked(&self.git).await?));
        self.on_disk(move |dir| Ok(Arc::new(SavedState::take(dir, &listing, label, setup_outputs)?))).await
    }

    /// Replaces the caches in a saved state with the caches that `command` has just written.
    pub async fn save_caches(
        &self,
        listing: &Arc<Listing>,
        saved: &Arc<SavedState>,
        command: &str,
    ) -> Result<Arc<SavedState>> {
        let (listing, saved, mut label) = (listing.clone(), saved.clone(), saved.label.clone());
        label.warmed_by.insert(command.to_owned());
        let unignored = self.untracked(&self.git).await?;
        self.on_disk(move |dir| Ok(Arc::new(saved.with_caches(dir, &listing, label, unignored)?))).await
    }

    /// Runs `work`. Returns its result, and false if it surely wrote nothing beside the files of `listing`.
    pub async fn watch_writes<T>(&self, listing: &Arc<Listing>, work: impl Future<Output = T>) -> (T, bool) {
        #[cfg(target_os = "linux")]
        {
            let listing = listing.clone();
            if let Ok(has_written) = self.on_disk(move |dir| Ok(watch::writes(dir, &listing)?)).await {
                return (work.await, has_written());
            }
        }
        (work.await, true)
    }

    /// Runs `work`. Returns its result and, if the system can report them, the files of `listing` that were opened.
    pub async fn watch<T>(&self, listing: &Arc<Listing>, work: impl Future<Output = T>) -> Result<(T, Vec<String>)> {
        // Git opens every file that is as new as its index. Without a later time on the index, `git describe --dirty`
        // would seem to depend on all files.
        fs::File::open(self.path().join(".git/index"))?.set_modified(SystemTime::now() + Duration::from_secs(1))?;
        #[cfg(target_os = "linux")]
        {
            let (watched, listing) = (listing.clone(), listing.clone());
            match self.on_disk(move |dir| Ok(watch::Watcher::start(dir, &watched)?)).await {
                Ok(watcher) => {
                    let result = work.await;
                    return Ok((result, blocking(move || Ok(watcher.finish(&listing))).await?));
                }
                Err(error) => tracing::warn!("cannot see which files set-up opens: {error:#}"),
            }
        }
        Ok((work.await, Vec::new()))
    }
}
