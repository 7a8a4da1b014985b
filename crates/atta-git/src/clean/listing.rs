//! Lists the files and folders of a commit, including those of its submodules.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use atta_wire::CommitId;
use serde::{Deserialize, Serialize};

use super::disk::{self, Name, TREE, blocking, hash};
use super::item::Item;
use crate::checkout::Checkout;
use crate::git::fields;

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub commit: CommitId,
    /// The key covers the commit and everything else that affects what git writes for it.
    pub(super) key: String,
    /// A folder comes before its contents.
    pub(super) items: Vec<(Name, Item)>,
}

impl Listing {
    /// Returns each file's path with a hash of its content.
    pub fn files(&self) -> impl Iterator<Item = (Cow<'_, str>, u64)> {
        self.items.iter().filter_map(|(name, item)| match item {
            Item::Tracked(id) => Some((String::from_utf8_lossy(&name[TREE.len() + 1..]), *id)),
            Item::Folder { .. } | Item::File { .. } | Item::Link { .. } => None,
        })
    }

    pub fn has(&self, file: &Path) -> bool {
        let name = [TREE, b"/", file.as_os_str().as_encoded_bytes()].concat();
        self.items.iter().any(|(own, _)| *own == name)
    }

    /// Parses the output of `git ls-tree`. `trees` has each repository's path in the checkout, and the output for it.
    fn read(trees: &[(Name, Vec<u8>)], lfs_content: bool) -> Result<Vec<(Name, Item)>> {
        let mut entries = Vec::new();
        for (place, listed) in trees {
            for entry in fields(listed) {
                let tab = entry.iter().position(|byte| *byte == b'\t').context("git listed a file with no name")?;
                entries.push(([place, &b"/"[..], &entry[tab + 1..]].concat(), &entry[..tab]));
            }
        }
        // Attributes can change how git writes a file even if its stored content is the same.
        let attributes: Vec<_> = entries.iter().filter(|(name, _)| name.ends_with(b"/.gitattributes")).collect();
        let attributes_hash = hash((attributes, lfs_content));
        let item = |details: &[u8]| match details.starts_with(b"040000") || details.starts_with(b"160000") {
            true => Item::PLAIN_FOLDER,
            false => Item::Tracked(hash((details, attributes_hash))),
        };
        Ok(entries.into_iter().map(|(name, details)| (name, item(details))).collect())
    }
}

impl Checkout {
    pub async fn listing(&self, commit: &CommitId) -> Result<Arc<Listing>> {
        let (file, lfs_content) = (self.file("listing"), self.base.lfs_content);
        let (commit, key) = (commit.clone(), format!("{commit} {lfs_content} {:?}", self.base.submodules));
        // All checkouts share the last listing of a base and of a change, because a run's steps use several of them.
        let shared =
            self.locked.dir.with_file_name(if commit == self.base.commit { "base.listing" } else { "work.listing" });
        let last = shared.clone();
        if let Some(last) = blocking(move || Ok(disk::load::<Listing>(&last))).await?.filter(|last| last.key == key) {
            return Ok(Arc::new(last));
        }
        let submodules = self.base.submodules.iter().map(|own| (format!("tree/{}", own.path).into(), own.commit_id()));
        let mut trees = Vec::new();
        for (place, commit) in [(TREE.to_vec(), commit.clone())].into_iter().chain(submodules).collect::<Vec<_>>() {
            trees.push((place, self.mirror.git.bytes(&["ls-tree", "-r", "-t", "-z", &commit]).await?));
        }
        blocking(move || {
            let listing = Listing { commit, key, items: Listing::read(&trees, lfs_content)? };
            disk::store(&file, &listing)?;
            std::fs::rename(file, shared)?;
            Ok(Arc::new(listing))
        })
        .await
    }
}
