//! Makes a checkout and its home hold exactly a commit and a saved state.
//!
//! Git writes the files of the commit, always with the present time. So a source that differs from the one that a
//! cache was built from is newer than that cache. All other files come back from saved copies, with their own times.

mod caches;
mod disk;
mod listing;
mod restore;
mod saved;
#[cfg(target_os = "linux")]
mod watch;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use atta_sandbox::files::remove;
use serde::{Deserialize, Serialize};

pub use self::listing::Listing;
pub(crate) use self::restore::make_roots;
pub use self::saved::{Label, Saved};
use crate::checkout::Checkout;
use crate::snapshot::joined;

/// Up to this many files are quicker to write by name than through a look at the whole checkout.
const FEW_FILES: usize = 1000;

/// What should be at one path.
#[derive(Debug, Clone, Serialize, Deserialize)]
enum Item {
    /// A commit's folders keep the time of their last change, from which tools learn that a file has gone.
    Folder {
        mode: u32,
        modified: Option<SystemTime>,
    },
    File {
        id: u64,
        mode: u32,
        modified: SystemTime,
        size: u64,
    },
    Link {
        id: u64,
        target: Vec<u8>,
    },
    /// A file or link of the commit.
    Tracked(u64),
}

impl Item {
    const PLAIN_FOLDER: Self = Self::Folder { mode: 0o755, modified: None };

    /// Two items with one id are the same. A folder has none.
    fn id(&self) -> Option<u64> {
        match self {
            Self::Folder { .. } => None,
            Self::File { id, .. } | Self::Link { id, .. } | Self::Tracked(id) => Some(*id),
        }
    }
}

/// The step's own task also renews its lease, so it must not wait for the disk.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl Checkout {
    /// The work holds the checkout's lock, because it goes on even if the step is dropped.
    async fn on_disk<T: Send + 'static>(&self, work: impl FnOnce(&Path) -> Result<T> + Send + 'static) -> Result<T> {
        let place = self.place.clone();
        blocking(move || work(&place.dir)).await
    }

    /// The labels of this checkout's saved states. The one that was used last comes first.
    pub async fn labels(&self) -> Result<Vec<Label>> {
        self.on_disk(|dir| Ok(saved::labels(dir))).await
    }

    pub async fn load(&self, label: Label) -> Result<Arc<Saved>> {
        self.on_disk(|dir| Ok(Arc::new(Saved::load(dir, label)?))).await
    }

    /// Undoes all that any command did to the checkout and its home.
    pub async fn restore(&self, listing: &Arc<Listing>, saved: &Arc<Saved>) -> Result<()> {
        let wanted = (listing.clone(), saved.clone());
        let cleared = self.on_disk(move |dir| Ok(restore::clear(dir, &wanted.0, &wanted.1)?)).await?;
        if cleared.needs_git {
            self.write_tracked(&listing.commit, &cleared.missing_tracked()).await?;
        }
        self.on_disk(|_| Ok(cleared.fill()?)).await?;
        fs::write(self.file("products"), &saved.products)?;
        self.excludes()?;
        self.write_git_dir(&listing.commit)
    }

    async fn write_tracked(&self, commit: &str, missing: &[&[u8]]) -> Result<()> {
        remove(&self.file("index.lock"))?;
        if self.base.submodules.is_empty() && missing.len() <= FEW_FILES && self.file("index").exists() {
            // All other files have just been found right, so git need not look at each of them again.
            self.git.bytes(&["read-tree", "--reset", commit]).await?;
            if !missing.is_empty() {
                self.git.feed(&["checkout-index", "--force", "-u", "-z", "--stdin"], &missing.join(&0)).await?;
            }
            return Ok(());
        }
        self.git.bytes(&["read-tree", "--reset", "-u", commit]).await?;
        for (index, submodule) in self.base.submodules.iter().enumerate() {
            let dir = self.path().join(&submodule.path);
            anyhow::ensure!(
                !dir.ancestors().take_while(|dir| *dir != self.path()).any(Path::is_symlink),
                "{} has become a link",
                submodule.path
            );
            fs::create_dir_all(&dir)?;
            remove(&self.file(&format!("index-{index}.lock")))?;
            self.submodule(index).bytes(&["read-tree", "--reset", "-u", &submodule.commit]).await?;
        }
        Ok(())
    }

    /// Removes the checkout, its home and its saved states, for when they cannot be restored.
    pub async fn discard(&self) -> Result<()> {
        self.on_disk(|dir| {
            for entry in fs::read_dir(dir)?.flatten().filter(|entry| entry.file_name() != "scratch") {
                remove(&entry.path())?;
            }
            Ok(make_roots(dir)?)
        })
        .await
    }

    /// Saves all that lies in the checkout and its home besides the files of `listing`.
    pub async fn save(&self, listing: &Arc<Listing>, label: Label) -> Result<Arc<Saved>> {
        let (listing, products) = (listing.clone(), joined(&self.untracked(&self.git).await?));
        self.on_disk(move |dir| Ok(Arc::new(Saved::take(dir, &listing, label, products)?))).await
    }

    /// Replaces the caches of a saved state with those that `command` has just left.
    pub async fn save_caches(&self, listing: &Arc<Listing>, saved: &Arc<Saved>, command: &str) -> Result<Arc<Saved>> {
        let (listing, saved, mut label) = (listing.clone(), saved.clone(), saved.label.clone());
        label.warmed_by.insert(command.to_owned());
        let unignored = self.untracked(&self.git).await?;
        self.on_disk(move |dir| Ok(Arc::new(saved.with_caches(dir, &listing, label, unignored)?))).await
    }

    /// Gives the result of `work` and the files of `listing` that were opened meanwhile, where the system tells that.
    pub async fn watch<T>(&self, listing: &Arc<Listing>, work: impl Future<Output = T>) -> Result<(T, Vec<String>)> {
        // Git opens every file that is as new as its index, so `git describe --dirty` would seem to need them all.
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
