//! Compares a checkout with its expected content, and writes only the differences.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use atta_sandbox::files::remove;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::disk::{self, HOME, Name, Stamp, TREE};
use super::item::Item;
use super::ledger::{Fingerprint, Ledger};
use super::listing::Listing;
use super::saved::{self, SavedState};
use crate::pool::ensure_root_folders;

/// A checkout from which all unexpected files were removed. Expected files may still be missing.
pub(super) struct Cleared {
    dir: PathBuf,
    key: String,
    /// These are the ledger's entries for the files that stay.
    unchanged: Vec<(Fingerprint, u64)>,
    folders: Vec<(Name, Item)>,
    missing: Vec<(Name, Item)>,
    /// This is true if git has files to write, or if its index is for another commit.
    pub needs_git: bool,
}

fn index(dir: &Path, key: &str) -> Option<(String, Stamp)> {
    Some((key.to_owned(), Stamp::at(&dir.join("index")).ok()?))
}

struct Wanted<'a> {
    item: &'a Item,
    /// This is set if the file is on the disk, unchanged.
    is_there: AtomicBool,
}

/// Merges the commit with the saved state. The commit takes precedence, and a saved item is dropped if its folder no
/// longer exists.
fn wanted<'a>(listing: &'a Listing, saved: &'a SavedState) -> FxHashMap<&'a [u8], Wanted<'a>> {
    let mut wanted = FxHashMap::with_capacity_and_hasher(listing.items.len() + saved.items.len() + 2, FxBuildHasher);
    let new = |item| Wanted { item, is_there: false.into() };
    wanted.extend([TREE, HOME].map(|root| (root, new(&Item::PLAIN_FOLDER))));
    wanted.extend(listing.items.iter().map(|(name, item)| (&name[..], new(item))));
    for (name, item) in &saved.items {
        if matches!(wanted.get(disk::parent(name)), Some(Wanted { item: Item::Folder { .. }, .. })) {
            wanted.entry(name).or_insert(new(item));
        }
    }
    wanted
}

/// Removes every file that has changed, or that is in neither the commit nor the saved state.
pub(super) fn clear(dir: &Path, listing: &Listing, saved: &SavedState) -> io::Result<Cleared> {
    ensure_root_folders(dir)?;
    let (wanted, ledger) = (wanted(listing, saved), Ledger::load(dir));
    let comparisons = disk::walk(dir, |name, metadata| {
        let fingerprint = Fingerprint::of(name, Stamp::of(metadata));
        match (wanted.get(name), ledger.files.get(&fingerprint)) {
            (Some(Wanted { item: Item::Folder { .. }, .. }), _) if metadata.is_dir() => (None, true),
            (Some(Wanted { item, is_there }), Some(id)) if item.id() == Some(*id) => {
                is_there.store(true, Ordering::Relaxed);
                (Some(Ok((fingerprint, *id))), false)
            }
            _ => (Some(Err(name.to_vec())), false),
        }
    })?;
    let (mut unchanged, mut wrong) = (Vec::with_capacity(comparisons.len()), Vec::new());
    for comparison in comparisons {
        match comparison {
            Ok(entry) => unchanged.push(entry),
            Err(name) => wrong.push(name),
        }
    }
    make_parents_writable(dir, wrong.iter())?;
    disk::in_parallel(&wrong, |name| remove(&disk::path(dir, name)))?;

    let others = wanted.into_iter().filter(|(_, wanted)| !wanted.is_there.load(Ordering::Relaxed));
    let (mut folders, missing): (Vec<_>, Vec<_>) =
        others.map(|(name, wanted)| (name.to_vec(), wanted.item.clone())).partition(|(_, item)| item.id().is_none());
    folders.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let needs_git = ledger.index.is_none()
        || ledger.index != index(dir, &listing.key)
        || missing.iter().any(|(_, item)| matches!(item, Item::Tracked(_)));
    if needs_git || !missing.is_empty() {
        make_parents_writable(dir, folders.iter().chain(&missing).map(|(name, _)| name))?;
    }
    Ok(Cleared { dir: dir.to_owned(), key: listing.key.clone(), unchanged, folders, missing, needs_git })
}

/// Makes the parent folders of these entries writable. Some tools, such as Go, create read-only folders.
fn make_parents_writable<'a>(dir: &Path, names: impl Iterator<Item = &'a Name>) -> io::Result<()> {
    for folder in names.map(|name| disk::parent(name)).collect::<BTreeSet<_>>() {
        match disk::allow(&disk::path(dir, folder), 0o700) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

impl Cleared {
    /// Returns the paths of the commit's files that git must write.
    pub fn missing_tracked(&self) -> Vec<&[u8]> {
        let tracked = self.missing.iter().filter(|(_, item)| matches!(item, Item::Tracked(_)));
        tracked.map(|(name, _)| &name[TREE.len() + 1..]).collect()
    }

    /// Restores the saved files. Call this after git has written the commit's files.
    pub fn fill(mut self) -> io::Result<()> {
        let dir = &self.dir;
        for folder in self.folders.iter().map(|(name, _)| disk::path(dir, name)).filter(|folder| !folder.is_dir()) {
            folder.parent().map_or(Ok(()), |parent| disk::allow(parent, 0o700))?;
            fs::create_dir(folder)?;
        }
        // Sorting makes each thread work in one folder at a time.
        self.missing.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let written = disk::in_parallel(&self.missing, |(name, item)| {
            let path = disk::path(dir, name);
            saved::restore_item(dir, item, &path)?;
            Ok(Stamp::at(&path).ok().map(|stamp| Fingerprint::of(name, stamp)).zip(item.id()))
        })?;
        disk::in_parallel(&self.folders, |(name, item)| set_folder_metadata(&disk::path(dir, name), item))?;
        if self.needs_git || !self.missing.is_empty() {
            let files = self.unchanged.into_iter().chain(written.into_iter().flatten()).collect();
            Ledger { index: index(dir, &self.key), files }.store(dir)?;
        }
        Ok(())
    }
}

/// Sets a folder's permissions and modification time.
fn set_folder_metadata(folder: &Path, item: &Item) -> io::Result<()> {
    let (Item::Folder { mode, modified }, metadata) = (item, folder.symlink_metadata()?) else { return Ok(()) };
    if let Some(modified) = modified.filter(|modified| metadata.modified().ok() != Some(*modified)) {
        File::open(folder)?.set_modified(modified)?;
    }
    if disk::permissions(&metadata) == *mode { Ok(()) } else { disk::set_permissions(folder, *mode) }
}
