//! Collects the tags that are reachable from a base. Builds compute their version number from them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use atta_text::{english, headline};
use atta_wire::{Base, CommitId, Message, Submodule, TagList, Tags, digest};

use super::repository::{FETCH, Origin};
use super::submodules::tag_folder;
use crate::git::Git;
use crate::mirror::replace;

const TAGS: &str = "refs/tags/";

/// Tags, keyed by the full names of their refs.
#[derive(Default)]
pub(super) struct TagSet(BTreeMap<String, Tag>);

#[derive(Debug)]
struct Tag {
    id: String,
    /// For an annotated tag, this differs from `id`.
    commit: String,
}

impl TagSet {
    /// Reads the output of `ls-remote` or `show-ref --dereference`.
    pub fn parse(listed: &str) -> Self {
        let mut tags = BTreeMap::new();
        let lines = listed.lines().filter_map(|line| line.split_once([' ', '\t']));
        for (id, name) in lines.filter(|(_, name)| name.starts_with(TAGS)) {
            let entry = tags.entry(name.trim_end_matches("^{}").to_owned());
            id.clone_into(&mut entry.or_insert_with(|| Tag { id: id.to_owned(), commit: String::new() }).commit);
        }
        Self(tags)
    }

    pub fn commit_of(&self, tag: &str) -> Option<&str> {
        self.0.get(&format!("{TAGS}{tag}")).map(|tag| tag.commit.as_str())
    }

    /// Reads the refs under `folder` as tags.
    async fn of(git: &Git, folder: &str) -> Self {
        let args = &["show-ref", "--dereference", "--tags"][..if folder == TAGS { 3 } else { 2 }];
        Self::parse(&git.try_text(args).await.unwrap_or_default().replace(&format!(" {folder}"), &format!(" {TAGS}")))
    }

    /// Adds those tags of `other` whose names are not in use.
    pub fn or(mut self, mut other: Self) -> Self {
        other.0.append(&mut self.0);
        other
    }

    async fn reached_from(mut self, git: &Git, commit: &CommitId) -> Result<Self> {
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
        let pack = if wanted.is_empty() { Vec::new() } else { git.with_input(&args, wanted.as_bytes()).await? };
        let line = |(name, tag): (&String, &Tag)| match tag.id == tag.commit {
            true => format!("{} {name}\n", tag.id),
            false => format!("{} {name}\n^{}\n", tag.id, tag.commit),
        };
        Ok(TagList { path: path.to_owned(), refs: self.0.iter().map(line).collect(), pack })
    }
}

impl Origin {
    /// Returns the blob for `Base::tags` after the base has moved. It is empty if there are no tags.
    pub async fn tags(&self, base: &Base, sources: &Path) -> Result<Vec<u8>> {
        let theirs = match self.forge.clone().or(self.remote().await) {
            Some(asked) => {
                self.list_remote(&asked, &["refs/tags/*"]).await.ok().map(|all| (asked, TagSet::parse(&all)))
            }
            None => None,
        };
        self.tags_with(base, theirs, sources, &mut Vec::new()).await
    }

    /// `theirs` is a remote and its tags. A local tag overrides a remote tag with the same name.
    pub(super) async fn tags_with(
        &self,
        base: &Base,
        theirs: Option<(String, TagSet)>,
        sources: &Path,
        notes: &mut Vec<String>,
    ) -> Result<Vec<u8>> {
        let (asked, theirs) = theirs.unwrap_or_default();
        let tags = TagSet::of(&self.git, TAGS).await.or(theirs);
        let mut lists = Vec::new();
        if !tags.0.is_empty() {
            // The result is cached: walking a long history is slow, and most runs have the same base as the previous
            // run.
            let key = digest(format!("{} {:?} {:?}", base.commit, self.shallow_ends(), tags.0));
            let cache_file = sources.with_file_name("tags");
            let known = std::fs::read(&cache_file)
                .ok()
                .and_then(|bytes| TagList::decode(bytes.strip_prefix(key.as_bytes())?).ok());
            lists.push(match known {
                Some(list) => list,
                None => {
                    let mut tags = tags.reached_from(&self.git, &base.commit_id()).await?;
                    let warning = self.fetch_tags(&mut tags, &asked, &base.commit_id()).await?;
                    let list = tags.packed(&self.git, "").await?;
                    match warning {
                        Some(note) => notes.push(note),
                        None => replace(&cache_file, &[key.into_bytes(), list.encode_to_vec()].concat())?,
                    }
                    list
                }
            });
        }
        let store = Git::isolated(sources);
        for Submodule { path, commit, .. } in &base.submodules {
            let tags = TagSet::of(&store, &tag_folder(path)).await.reached_from(&store, &commit.into()).await?;
            lists.push(tags.packed(&store, path).await?);
        }
        lists.retain(|list| !list.refs.is_empty());
        Ok(Tags { lists }.encode_to_vec())
    }

    /// Fetches the annotated tags that only the remote has. If that fails, it drops those tags and returns a note.
    async fn fetch_tags(&self, tags: &mut TagSet, remote: &str, base: &CommitId) -> Result<Option<String>> {
        let missing_objects = self.git.missing_objects(tags.annotated().map(|tag| tag.id.as_str())).await?;
        if missing_objects.is_empty() {
            return Ok(None);
        }
        // The base may have no ref yet. Without this option, the remote would then send the base's history again.
        let known = format!("--negotiation-tip={base}");
        let wanted: String = missing_objects.iter().map(|id| format!("{id}\n")).collect();
        let args = [&FETCH[..], &[&known, "--stdin", "--", remote]].concat();
        Ok(self.git.with_input(&args, wanted.as_bytes()).await.err().map(|error| {
            tags.0.retain(|_, tag| !missing_objects.contains(&tag.id));
            english!("git.tags_missing", count = missing_objects.len(), error = headline(&error.to_string(), 200))
        }))
    }
}
