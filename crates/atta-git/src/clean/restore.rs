//! Compares a checkout with what it should hold, and writes only what differs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use atta_sandbox::files::remove;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::disk::{self, HOME, Name, Stamp, TREE};
use super::{Item, Listing, Saved, saved};

/// What is known to be on the disk. A note stays true whatever happens, because a changed file has another stamp.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The key of the listing that git's index was made for, and the index's stamp.
    index: Option<(String, Stamp)>,
    pub files: FxHashMap<Name, (Stamp, u64)>,
}

impl Ledger {
    pub fn load(dir: &Path) -> Self {
        disk::load(&dir.join("ledger")).unwrap_or_default()
    }

    pub fn store(&self, dir: &Path) -> io::Result<()> {
        disk::store(&dir.join("ledger"), self)?;
        disk::await_tick(dir)
    }
}

/// A checkout that holds nothing wrong any more, but may lack things.
pub(super) struct Cleared {
    dir: PathBuf,
    key: String,
    ledger: Ledger,
    folders: Vec<(Name, Item)>,
    missing: Vec<(Name, Item)>,
    /// Git has files to write, or its index is for another commit.
    pub needs_git: bool,
}

fn index(dir: &Path, key: &str) -> Option<(String, Stamp)> {
    Some((key.to_owned(), Stamp::at(&dir.join("index")).ok()?))
}

/// Makes sure that real folders stand for the checkout and its home.
pub(crate) fn make_roots(dir: &Path) -> io::Result<()> {
    for root in [TREE, HOME].map(|root| disk::path(dir, root)) {
        if !root.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            remove(&root)?;
            fs::create_dir_all(&root)?;
        }
    }
    Ok(())
}

/// What the commit has comes first. Saved things need a folder that is still there.
fn wanted<'a>(listing: &'a Listing, saved: &'a Saved) -> FxHashMap<&'a [u8], &'a Item> {
    let mut wanted = FxHashMap::with_capacity_and_hasher(listing.items.len() + saved.items.len() + 2, FxBuildHasher);
    wanted.extend([(TREE, &Item::PLAIN_FOLDER), (HOME, &Item::PLAIN_FOLDER)]);
    for (name, item) in listing.items.iter().chain(&saved.items) {
        if matches!(wanted.get(disk::parent(name)), Some(Item::Folder { .. })) {
            wanted.entry(name).or_insert(item);
        }
    }
    wanted
}

/// Removes all that the commit and the saved state do not have, and all that has changed.
pub(super) fn clear(dir: &Path, listing: &Listing, saved: &Saved) -> io::Result<Cleared> {
    make_roots(dir)?;
    let (mut wanted, mut ledger) = (wanted(listing, saved), Ledger::load(dir));
    let verdicts = disk::walk(dir, |name, about| match wanted.get_key_value(name) {
        Some((_, Item::Folder { .. })) if about.is_dir() => (None, true),
        Some((name, item)) if item.id().is_some_and(|id| ledger.files.get(*name) == Some(&(Stamp::of(about), id))) => {
            (Some(Ok(*name)), false)
        }
        _ => (Some(Err(name.to_vec())), false),
    })?;
    let mut wrong = Vec::new();
    for verdict in verdicts {
        match verdict {
            Ok(right) => _ = wanted.remove(right),
            Err(name) => wrong.push(name),
        }
    }
    unlock(dir, wrong.iter())?;
    disk::in_parallel(&wrong, |name| remove(&disk::path(dir, name)))?;

    let (mut folders, missing): (Vec<_>, Vec<_>) =
        wanted.into_iter().map(|(name, item)| (name.to_vec(), item.clone())).partition(|(_, item)| item.id().is_none());
    folders.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let needs_git = ledger.index.is_none()
        || ledger.index != index(dir, &listing.key)
        || missing.iter().any(|(_, item)| matches!(item, Item::Tracked(_)));
    if needs_git || !missing.is_empty() {
        let names: FxHashSet<&Name> = listing.items.iter().chain(&saved.items).map(|(name, _)| name).collect();
        ledger.files.retain(|name, _| names.contains(name));
        unlock(dir, folders.iter().chain(&missing).map(|(name, _)| name))?;
    }
    Ok(Cleared { dir: dir.to_owned(), key: listing.key.clone(), ledger, folders, missing, needs_git })
}

/// Makes the folders of these entries writable. Go, for one, leaves folders that even their owner may not write.
fn unlock<'a>(dir: &Path, names: impl Iterator<Item = &'a Name>) -> io::Result<()> {
    for folder in names.map(|name| disk::parent(name)).collect::<BTreeSet<_>>() {
        match disk::allow(&disk::path(dir, folder), 0o700) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

impl Cleared {
    /// The paths of the commit's files that git has to write.
    pub fn missing_tracked(&self) -> Vec<&[u8]> {
        let tracked = self.missing.iter().filter(|(_, item)| matches!(item, Item::Tracked(_)));
        tracked.map(|(name, _)| &name[TREE.len() + 1..]).collect()
    }

    /// Puts back the saved files, once git has written its own.
    pub fn fill(mut self) -> io::Result<()> {
        let dir = &self.dir;
        for folder in self.folders.iter().map(|(name, _)| disk::path(dir, name)).filter(|folder| !folder.is_dir()) {
            folder.parent().map_or(Ok(()), |parent| disk::allow(parent, 0o700))?;
            fs::create_dir(folder)?;
        }
        // In this order, each thread stays in one folder for a while.
        self.missing.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let stamps = disk::in_parallel(&self.missing, |(name, item)| {
            let path = disk::path(dir, name);
            saved::put_back(dir, item, &path)?;
            Ok(Stamp::at(&path).ok().zip(item.id()).map(|note| (name.clone(), note)))
        })?;
        disk::in_parallel(&self.folders, |(name, item)| settle(&disk::path(dir, name), item))?;
        if self.needs_git || !self.missing.is_empty() {
            self.ledger.files.extend(stamps.into_iter().flatten());
            self.ledger.index = index(dir, &self.key);
            self.ledger.store(dir)?;
        }
        Ok(())
    }
}

/// Gives a folder its permissions and its time.
fn settle(folder: &Path, item: &Item) -> io::Result<()> {
    let (Item::Folder { mode, modified }, about) = (item, folder.symlink_metadata()?) else { return Ok(()) };
    if let Some(modified) = modified.filter(|modified| about.modified().ok() != Some(*modified)) {
        File::open(folder)?.set_modified(modified)?;
    }
    if disk::permissions(&about) == *mode { Ok(()) } else { disk::set_permissions(folder, *mode) }
}
