//! Creates a commit that appends text to one file, without a checkout.

use anyhow::Result;
use atta_text::english;
use atta_wire::{Base, Problem};

use super::merge::Packed;
use super::repository::Origin;
use crate::git::trimmed;
use crate::mirror::commit_tree;
use crate::snapshot::filters;

impl Origin {
    /// Returns the commit and the complete new content of the file.
    pub async fn append(&self, base: &Base, path: &str, text: &str, message: &str) -> Result<(Packed, Vec<u8>)> {
        let mut content =
            self.git.bytes(&["cat-file", "blob", &format!("{}:{path}", base.commit)]).await.unwrap_or_default();
        let gap = if content.ends_with(b"\n") { "\n" } else { "\n\n" };
        content.extend([if content.is_empty() { "" } else { gap }, text].concat().bytes());
        let dir = tempfile::tempdir()?;
        let git = self
            .git
            .clone()
            .env("GIT_INDEX_FILE", dir.path().join("index"))
            .set("core.splitIndex=false")
            .set("core.sparseCheckout=false");
        git.bytes(&["read-tree", &base.commit]).await?;
        if let Some(filter) = filters(&git, &[path.into()].into()).await?.into_values().next() {
            let message = english!("git.append_needs_filter", path, filter);
            return Err(Problem::new(message, english!("git.append_needs_filter_hint")).into());
        }
        let blob = trimmed(&self.git.with_input(&["hash-object", "-w", "--stdin"], &content).await?);
        git.bytes(&["update-index", "--add", "--cacheinfo", "100644", &blob, path]).await?;
        let commit = commit_tree(&git, &git.text(&["write-tree"]).await?, &base.commit_id(), base, message).await?;
        Ok((self.packed(commit, base).await?, content))
    }
}
