//! Copies of what set-up made and of the caches. They lie beside the checkout, where no command can write.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use atta_sandbox::files::remove;
use serde::{Deserialize, Serialize};

use super::disk::{self, Name, Stamp};
use super::restore::Ledger;
use super::{Item, Listing, caches};
use crate::snapshot::{joined, paths};

/// How many of the base's states a checkout keeps, and how many of the runs' own. With two, runs can take turns.
const KEPT: usize = 2;

/// Says what a saved state is good for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Label {
    /// A digest of the settings that it was made with.
    pub settings: String,
    /// A digest of the files that set-up depends on. It is empty if set-up failed.
    pub inputs: String,
    /// The files that set-up was seen to open.
    pub opened: Vec<String>,
    /// The run whose branch it was made on. What was made on a base has none, and serves every run.
    pub run: Option<String>,
    /// The commands whose caches it holds.
    pub warmed_by: BTreeSet<String>,
}

/// All that a checkout and its home hold besides the files of a commit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    #[serde(skip)]
    pub label: Label,
    /// The saved files that git does not ignore, as git lists it.
    pub(super) products: Vec<u8>,
    /// A folder comes before what it holds.
    pub(super) items: Vec<(Name, Item)>,
}

impl Label {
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

/// The one that was used last comes first.
pub(super) fn labels(dir: &Path) -> Vec<Label> {
    let read = |file: PathBuf| Some((file.metadata().ok()?.modified().ok()?, disk::load::<Label>(&file)?));
    let mut labels: Vec<_> = entries(&dir.join("saved/states")).filter_map(|state| read(state.join("label"))).collect();
    labels.sort_by_key(|(used, _)| std::cmp::Reverse(*used));
    labels.into_iter().map(|(_, label)| label).collect()
}

impl Saved {
    pub(super) fn load(dir: &Path, label: Label) -> io::Result<Self> {
        let folder = label.folder(dir);
        let saved: Self = disk::load(&folder.join("items")).ok_or(io::ErrorKind::InvalidData)?;
        File::open(folder.join("label"))?.set_modified(SystemTime::now())?;
        Ok(Self { label, ..saved })
    }

    /// Its caches alone, as the start of another set-up.
    pub fn only_caches(&self, listing: &Listing) -> Self {
        let folders = caches::Folders::find(listing, self.items.iter().map(|(name, _)| name));
        let kept = |name: &Name| folders.hold(name) || folders.lie_in(name);
        Self { items: self.items.iter().filter(|(name, _)| kept(name)).cloned().collect(), ..Self::default() }
    }

    /// Saves all that the checkout and its home hold besides the files of `listing`.
    pub(super) fn take(dir: &Path, listing: &Listing, label: Label, products: Vec<u8>) -> io::Result<Self> {
        let mut items = record(dir, untracked(dir, listing)?)?;
        items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Self { label, products, items }.store(dir)
    }

    /// This state, with the caches as they now are. `unignored` lists the new files that git would commit.
    pub(super) fn with_caches(
        &self,
        dir: &Path,
        listing: &Listing,
        label: Label,
        mut unignored: Vec<PathBuf>,
    ) -> io::Result<Self> {
        let mut found = untracked(dir, listing)?;
        let names = found.iter().map(|(name, _)| name).chain(self.items.iter().map(|(name, _)| name));
        let folders = caches::Folders::find(listing, names);
        found.retain(|(name, about)| folders.hold(name) || (about.is_dir() && folders.lie_in(name)));
        let mut items = BTreeMap::from_iter(record(dir, found)?);
        items.extend(self.items.iter().filter(|(name, _)| !folders.hold(name)).cloned());
        unignored.retain(|path| folders.hold(&[disk::TREE, b"/", path.as_os_str().as_bytes()].concat()));
        let products = joined(&BTreeSet::from_iter(paths(&self.products).chain(unignored)));
        Self { label, products, items: items.into_iter().collect() }.store(dir)
    }

    /// The label comes last, so a worker that is killed leaves no state that is half there.
    fn store(self, dir: &Path) -> io::Result<Self> {
        let folder = self.label.folder(dir);
        fs::create_dir_all(&folder)?;
        disk::store(&folder.join("items"), &self)?;
        disk::store(&folder.join("label"), &self.label)?;
        forget_old(dir, &self)?;
        Ok(self)
    }
}

/// Sockets and pipes are left out, and so is each `.git` that atta makes.
fn untracked(dir: &Path, listing: &Listing) -> io::Result<Vec<(Name, Metadata)>> {
    let tracked: HashMap<&[u8], &Item> = listing.items.iter().map(|(name, item)| (&name[..], item)).collect();
    let is_attas = |name: &[u8]| {
        name.strip_suffix(b"/.git").is_some_and(|folder| folder == disk::TREE || tracked.contains_key(folder))
    };
    disk::walk(dir, |name, about| match tracked.get(name) {
        Some(item) => (None, item.id().is_none()),
        None if is_attas(name) || !(about.is_dir() || about.is_file() || about.is_symlink()) => (None, false),
        None => (Some((name.to_vec(), about.clone())), true),
    })
}

/// Copies the files that have no copy yet.
fn record(dir: &Path, found: Vec<(Name, Metadata)>) -> io::Result<Vec<(Name, Item)>> {
    let mut ledger = Ledger::load(dir);
    let mut recorded = disk::in_parallel(&found, |(name, about)| {
        let (path, mode, modified) = (disk::path(dir, name), disk::permissions(about), about.modified()?);
        let known = ledger.files.get(name).filter(|(stamp, _)| *stamp == Stamp::of(about)).map(|(_, id)| *id);
        let id = known.unwrap_or_else(|| fastrand::u64(..));
        let item = match () {
            () if about.is_dir() => Item::Folder { mode: mode | 0o500, modified: Some(modified) },
            () if about.is_symlink() => Item::Link { id, target: fs::read_link(&path)?.into_os_string().into_vec() },
            () => Item::File { id, mode, modified, size: about.len() },
        };
        if about.is_file() && known.is_none() {
            let copy = content(dir, id);
            copy.parent().filter(|folder| !folder.exists()).map_or(Ok(()), fs::create_dir_all)?;
            disk::allow(&path, 0o400)?;
            fs::copy(&path, copy)?;
        }
        Ok((name.clone(), item, Stamp::of(about)))
    })?;
    let notes = recorded.iter().filter_map(|(name, item, stamp)| Some((name.clone(), (*stamp, item.id()?))));
    ledger.files.extend(notes);
    ledger.store(dir)?;
    Ok(recorded.drain(..).map(|(name, item, _)| (name, item)).collect())
}

/// Writes a saved file or link. A hard link would be quicker, but a command could change the copy through it.
pub(super) fn put_back(dir: &Path, item: &Item, path: &Path) -> io::Result<()> {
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

/// Removes the states that were used longest ago, and the copies that no state needs.
fn forget_old(dir: &Path, newest: &Saved) -> io::Result<()> {
    let (of_runs, of_bases): (Vec<_>, Vec<_>) = labels(dir).into_iter().partition(|label| label.run.is_some());
    let kept = of_runs.iter().take(KEPT).chain(of_bases.iter().take(KEPT)).chain([&newest.label]);
    let kept: BTreeSet<PathBuf> = kept.map(|label| label.folder(dir)).collect();
    let mut needed = HashSet::new();
    for folder in entries(&dir.join("saved/states")) {
        match disk::load::<Saved>(&folder.join("items")).filter(|_| kept.contains(&folder)) {
            Some(saved) => needed.extend(saved.items.iter().filter_map(|(_, item)| item.id())),
            None => remove(&folder)?,
        }
    }
    let id = |file: &Path| u64::from_str_radix(file.file_name()?.to_str()?, 16).ok();
    let copies = entries(&dir.join("saved/content")).flat_map(|folder| entries(&folder));
    copies.filter(|file| !id(file).is_some_and(|id| needed.contains(&id))).try_for_each(fs::remove_file)
}
