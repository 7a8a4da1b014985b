//! The tags that a base can reach, from which builds take their version.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use atta_wire::{Base, Message, TagList, Tags};

use super::Origin;
use super::base::FETCH;
use crate::git::Git;

/// Tags by the full names of their refs.
#[derive(Default)]
pub(super) struct Listing(BTreeMap<String, Tag>);

struct Tag {
    id: String,
    /// It differs from `id` for an annotated tag.
    commit: String,
}

impl Listing {
    /// Reads the output of `ls-remote` or `show-ref --dereference`.
    pub fn parse(listed: &str) -> Self {
        let mut tags = BTreeMap::new();
        let lines = listed.lines().filter_map(|line| line.split_once([' ', '\t']));
        for (id, name) in lines.filter(|(_, name)| name.starts_with("refs/tags/")) {
            let entry = tags.entry(name.trim_end_matches("^{}").to_owned());
            id.clone_into(&mut entry.or_insert_with(|| Tag { id: id.to_owned(), commit: String::new() }).commit);
        }
        Self(tags)
    }

    pub async fn of(git: &Git) -> Self {
        Self::parse(&git.probe(&["show-ref", "--tags", "--dereference"]).await.unwrap_or_default())
    }

    /// Adds the tags whose names are still free.
    fn or(mut self, mut other: Self) -> Self {
        other.0.append(&mut self.0);
        other
    }

    async fn reached_from(mut self, git: &Git, commit: &str) -> Result<Self> {
        if !self.0.is_empty() {
            let history = git.text(&["rev-list", commit, "--"]).await?;
            let history: HashSet<&str> = history.lines().collect();
            self.0.retain(|_, tag| history.contains(tag.commit.as_str()));
        }
        Ok(self)
    }

    fn annotated(&self) -> impl Iterator<Item = &Tag> {
        self.0.values().filter(|tag| tag.id != tag.commit)
    }

    /// The same tags always give the same bytes, so their digest can be part of a cache key.
    async fn packed(&self, git: &Git, path: &str) -> Result<TagList> {
        let wanted: String = self.annotated().map(|tag| format!("{}\n^{}\n", tag.id, tag.commit)).collect();
        let args = ["pack-objects", "-q", "--revs", "--stdout", "--window=0", "--no-reuse-object", "--compression=1"];
        let pack = if wanted.is_empty() { Vec::new() } else { git.feed(&args, wanted.as_bytes()).await? };
        let line = |(name, tag): (&String, &Tag)| match tag.id == tag.commit {
            true => format!("{} {name}\n", tag.id),
            false => format!("{} {name}\n^{}\n", tag.id, tag.commit),
        };
        Ok(TagList { path: path.to_owned(), refs: self.0.iter().map(line).collect(), pack })
    }
}

impl Origin {
    /// The blob for `Base::tags` of a base that has moved. It is empty when there is no tag.
    pub async fn tags(&self, base: &Base, sources: &Path) -> Result<Vec<u8>> {
        let theirs = match self.forge.clone().or(self.remote().await) {
            Some(asked) => {
                self.list_remote(&asked, &["refs/tags/*"]).await.ok().map(|all| (asked, Listing::parse(&all)))
            }
            None => None,
        };
        self.tags_with(base, theirs, sources).await
    }

    /// `theirs` names a remote, with its tags. A tag of this clone wins over one with the same name there.
    pub(super) async fn tags_with(
        &self,
        base: &Base,
        theirs: Option<(String, Listing)>,
        _sources: &Path,
    ) -> Result<Vec<u8>> {
        let (asked, theirs) = theirs.unwrap_or_default();
        let tags = Listing::of(&self.git).await.or(theirs).reached_from(&self.git, &base.commit).await?;
        let lacking = self.git.lacking(tags.annotated().map(|tag| tag.id.as_str())).await?;
        if !lacking.is_empty() {
            // No ref may lead to the base yet, and the remote would then send its history again.
            let known = format!("--negotiation-tip={}", base.commit);
            let args = [&FETCH[..], &[&known, "--stdin", "--", &asked]].concat();
            self.git.feed(&args, lacking.join("\n").as_bytes()).await?;
        }
        let mut lists = vec![tags.packed(&self.git, "").await?];
        lists.retain(|list| !list.refs.is_empty());
        Ok(Tags { lists }.encode_to_vec())
    }
}
