//! Saved copies of the caches and of the files that set-up created. They are stored next to the checkout, where no
//! command can write.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use atta_sandbox::files::remove;
use atta_wire::RunId;
use serde::{Deserialize, Serialize};

use super::caches;
use super::disk::{self, Name, Stamp};
use super::item::Item;
use super::ledger::{Fingerprint, Ledger};
use super::listing::Listing;
use crate::git::{joined, paths};

/// A checkout keeps this many states from bases, and this many from runs. With two, runs can alternate on it.
const STATES_KEPT: usize = 2;

/// The conditions under which a saved state can be reused.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StateLabel {
    /// This is a digest of the settings that the state was created with.
    pub settings: String,
    /// This is a digest of the files that set-up depends on. It is empty if set-up failed.
    pub inputs: String,
    /// Set-up opened these files.
    pub opened: Vec<String>,
    /// The state was created on this run's branch. A state that was created on a base has `None`, and every run may use
    /// it.
    pub run: Option<RunId>,
    /// The state contains the caches of these commands.
    pub warmed_by: BTreeSet<String>,
}

/// Everything in a checkout and its home, except the files of the commit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedState {
    #[serde(skip)]
    pub label: StateLabel,
    /// These are the saved files that git does not ignore, separated by zero bytes.
    pub(super) setup_outputs: Vec<u8>,
    /// A folder comes before its contents.
    pub(super) items: Vec<(Name, Item)>,
}

impl StateLabel {
    fn folder(&self, dir: &Path) -> PathBuf {
        let name = atta_wire::digest(format!("{} {} {:?}", self.settings, self.inputs, self.run));
        dir.join("saved/states").join(name)
    }
}

fn content(dir: &Path, id: u64) -> PathBuf {
    dir.join(format!("saved/content/{:02x}/{id:016x}", id % 256))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the labels of the saved states, most recently used first.
pub(super) fn labels(dir: &Path) -> Vec<StateLabel> {
    let read = |file: PathBuf| Some((file.metadata().ok()?.modified().ok()?, disk::load::<StateLabel>(&file)?));
    let mut labels: Vec<_> = entries(&dir.join("saved/states")).filter_map(|state| read(state.join("label"))).collect();
    labels.sort_by_key(|(used, _)| std::cmp::Reverse(*used));
    labels.into_iter().map(|(_, label)| label).collect()
}

impl SavedState {
    pub(super) fn load(dir: &Path, label: StateLabel) -> io::Result<Self> {
        let folder = label.folder(dir);
        let saved: Self = disk::load(&folder.join("items")).ok_or(io::ErrorKind::InvalidData)?;
        File::open(folder.join("label"))?.set_modified(SystemTime::now())?;
        Ok(Self { label, ..saved })
    }

    /// Returns a state with only the caches. Another set-up can start from it.
    pub fn only_caches(&self, listing: &Listing) -> Self {
        let folders = caches::CacheFolders::find(listing, self.items.iter().map(|(name, _)| name));
        let kept = |name: &Name| folders.contains(name) || folders.may_be_below(name);
        Self { items: self.items.iter().filter(|(name, _)| kept(name)).cloned().collect(), ..Self::default() }
    }

    /// Saves everything in the checkout and its home, except the files of `listing`.
    pub(super) fn take(dir: &Path, listing: &Listing, label: StateLabel, setup_outputs: Vec<u8>) -> io::Result<Self> {
        let mut items = record(dir, untracked(dir, listing)?)?;
        items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Self { label, setup_outputs, items }.store(dir)
    }

    /// Saves this state again, with the current caches. `unignored` lists the new files that git would commit.
    pub(super) fn with_caches(
        &self,
        dir: &Path,
        listing: &Listing,
        label: StateLabel,
        mut unignored: Vec<PathBuf>,
    ) -> io::Result<Self> {
        let mut found = untracked(dir, listing)?;
        let names = found.iter().map(|(name, _)| name).chain(self.items.iter().map(|(name, _)| name));
        let folders = caches::CacheFolders::find(listing, names);
        found.retain(|(name, metadata)| folders.contains(name) || (metadata.is_dir() && folders.may_be_below(name)));
        let mut items = BTreeMap::from_iter(record(dir, found)?);
        items.extend(self.items.iter().filter(|(name, _)| !folders.contains(name)).cloned());
        unignored.retain(|path| folders.contains(&[disk::TREE, b"/", path.as_os_str().as_bytes()].concat()));
        let setup_outputs = joined(&BTreeSet::from_iter(paths(&self.setup_outputs).chain(unignored)));
        Self { label, setup_outputs, items: items.into_iter().collect() }.store(dir)
    }

    /// The label is written last, so a killed worker never leaves a partial state.
    fn store(self, dir: &Path) -> io::Result<Self> {
        let folder = self.label.folder(dir);
        fs::create_dir_all(&folder)?;
        disk::store(&folder.join("items"), &self)?;
        disk::store(&folder.join("label"), &self.label)?;
        prune(dir, &self)?;
        Ok(self)
    }
}

/// Lists the files that are not in the commit. It skips sockets, pipes and each `.git` that atta creates.
pub(super) fn untracked(dir: &Path, listing: &Listing) -> io::Result<Vec<(Name, Metadata)>> {
    let tracked: HashMap<&[u8], &Item> = listing.items.iter().map(|(name, item)| (&name[..], item)).collect();
    let is_own_git_dir = |name: &[u8]| {
        name.strip_suffix(b"/.git").is_some_and(|folder| folder == disk::TREE || tracked.contains_key(folder))
    };
    disk::walk(dir, |name, metadata| match tracked.get(name) {
        Some(item) => (None, item.id().is_none()),
        None if is_own_git_dir(name) || !(metadata.is_dir() || metadata.is_file() || metadata.is_symlink()) => {
            (None, false)
        }
        None => (Some((name.to_vec(), metadata.clone())), true),
    })
}

/// Saves a copy of each file that has none yet.
fn record(dir: &Path, found: Vec<(Name, Metadata)>) -> io::Result<Vec<(Name, Item)>> {
    let mut ledger = Ledger::load(dir);
    let mut recorded = disk::in_parallel(&found, |(name, metadata)| {
        let (path, mode, modified) = (disk::path(dir, name), disk::permissions(metadata), metadata.modified()?);
        let fingerprint = Fingerprint::of(name, Stamp::of(metadata));
        let known = ledger.files.get(&fingerprint).copied();
        let id = known.unwrap_or_else(|| fastrand::u64(..));
        let item = match () {
            () if metadata.is_dir() => Item::Folder { mode: mode | 0o500, modified: Some(modified) },
            () if metadata.is_symlink() => Item::Link { id, target: fs::read_link(&path)?.into_os_string().into_vec() },
            () => Item::File { id, mode, modified, size: metadata.len() },
        };
        if metadata.is_file() && known.is_none() {
            let copy = content(dir, id);
            copy.parent().filter(|folder| !folder.exists()).map_or(Ok(()), fs::create_dir_all)?;
            disk::allow(&path, 0o400)?;
            fs::copy(&path, copy)?;
        }
        Ok((name.clone(), item, fingerprint))
    })?;
    let notes = recorded.iter().filter_map(|(_, item, fingerprint)| Some((*fingerprint, item.id()?)));
    ledger.files.extend(notes);
    ledger.store(dir)?;
    Ok(recorded.drain(..).map(|(name, item, _)| (name, item)).collect())
}

/// Restores a saved file or link. A hard link would be faster, but a command could change the saved copy through it.
pub(super) fn restore_item(dir: &Path, item: &Item, path: &Path) -> io::Result<()> {
    match item {
        Item::File { id, mode, modified, size } => {
            let mut file = File::create_new(path)?;
            if io::copy(&mut File::open(content(dir, *id))?, &mut file)? != *size {
                return Err(io::Error::other(format!("the saved copy of {} is damaged", path.display())));
            }
            file.set_modified(*modified)?;
            disk::set_permissions(path, *mode)
        }
        Item::Link { target, .. } => std::os::unix::fs::symlink(OsStr::from_bytes(target), path),
        Item::Folder { .. } | Item::Tracked(_) => Ok(()),
    }
}

/// Removes the least recently used states, and the copies that no remaining state needs.
fn prune(dir: &Path, newest: &SavedState) -> io::Result<()> {
    let (of_runs, of_bases): (Vec<_>, Vec<_>) = labels(dir).into_iter().partition(|label| label.run.is_some());
    let kept = of_runs.iter().take(STATES_KEPT).chain(of_bases.iter().take(STATES_KEPT)).chain([&newest.label]);
    let kept: BTreeSet<PathBuf> = kept.map(|label| label.folder(dir)).collect();
    let mut needed = HashSet::new();
    for folder in entries(&dir.join("saved/states")) {
        match disk::load::<SavedState>(&folder.join("items")).filter(|_| kept.contains(&folder)) {
            Some(saved) => needed.extend(saved.items.iter().filter_map(|(_, item)| item.id())),
            None => remove(&folder)?,
        }
    }
    let id = |file: &Path| u64::from_str_radix(file.file_name()?.to_str()?, 16).ok();
    let copies = entries(&dir.join("saved/content")).flat_map(|folder| entries(&folder));
    copies.filter(|file| !id(file).is_some_and(|id| needed.contains(&id))).try_for_each(fs::remove_file)
}
