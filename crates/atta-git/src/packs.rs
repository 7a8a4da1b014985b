//! The blob of a checkpoint. It is a git pack, or an increment: a line that names an earlier blob, and a pack of the
//! objects that the earlier one lacks.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use atta_wire::{Checkpoint, CommitId};
use sha1::{Digest, Sha1};

use crate::mirror::Mirror;

/// Git's signature, and the version of the format.
const SIGNATURE: &[u8] = b"PACK\0\0\0\x02";
const INCREMENT: &[u8] = b"PACK after ";
const CHECKSUM_BYTES: usize = 20;
/// A whole pack is quicker to read, so an increment must save at least this much.
const LEAST_SAVING: usize = 4096;

/// Returns true if a blob that begins with these bytes holds commits.
pub fn holds_work(beginning: &[u8]) -> bool {
    beginning.starts_with(SIGNATURE) || beginning.starts_with(INCREMENT)
}

/// Returns the name of the blob that this one builds on, if there is one, and its own pack.
pub fn split(blob: &[u8]) -> (Option<&str>, &[u8]) {
    let increment = || {
        let rest = blob.strip_prefix(INCREMENT)?;
        let end = rest.iter().position(|byte| *byte == b'\n')?;
        Some((str::from_utf8(&rest[..end]).ok(), &rest[end + 1..]))
    };
    increment().unwrap_or((None, blob))
}

/// Makes one pack of several, oldest first, so that one git command reads them all. A pack is a signature, a count,
/// that many objects and a checksum.
pub fn join<'a>(packs: impl Iterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let (mut joined, mut total) = ([SIGNATURE, &[0; 4]].concat(), 0u32);
    for pack in packs {
        let parts = pack.strip_prefix(SIGNATURE).and_then(|rest| rest.split_first_chunk());
        let parts = parts.and_then(|(count, rest)| Some((count, rest.split_last_chunk::<CHECKSUM_BYTES>()?.0)));
        let (count, objects) = parts.context("a checkpoint's blob is no git pack")?;
        total = total.saturating_add(u32::from_be_bytes(*count));
        joined.extend_from_slice(objects);
    }
    joined[SIGNATURE.len()..][..4].copy_from_slice(&total.to_be_bytes());
    joined.extend_from_slice(&Sha1::digest(&joined));
    Ok(joined)
}

/// Splits the lines of `git rev-list --objects` into ids and paths. A commit and a root folder have an empty path.
fn objects(listed: &str) -> impl Iterator<Item = (&str, &str)> {
    listed.lines().map(|line| line.split_once(' ').unwrap_or((line, "")))
}

impl Mirror {
    /// Returns an increment for `commit` on top of `earlier`, if that is much smaller than `whole_bytes`.
    pub async fn increment(
        &self,
        commit: &CommitId,
        earlier: &Checkpoint,
        base: &Checkpoint,
        whole_bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        if whole_bytes <= LEAST_SAVING || earlier.pack.is_empty() || earlier.tree == base.tree {
            return Ok(None);
        }
        // Checkpoints are squashed, so `earlier` is often no ancestor. Git then skips its files only by its tree.
        let new = ["rev-list", "--objects", commit, "--not", &base.commit, &earlier.commit, &earlier.tree, "--"];
        let stored = ["rev-list", "--objects", &earlier.tree, "--not", &base.tree, "--"];
        let (new, stored) = tokio::try_join!(self.git.text(&new), self.git.text(&stored))?;
        // Git makes a delta from the file with the same path in the tree after `-`. That must be a file of the earlier
        // blobs, because a partial clone may lack the base's files. So every other file gets a path that is not there.
        let stored: BTreeSet<&str> = objects(&stored).map(|(_, path)| path).collect();
        let line = |(id, path)| format!("{id} {}{path}\n", if stored.contains(path) { "" } else { ".git/" });
        let input = format!("-{}\n{}", earlier.tree, String::from_iter(objects(&new).map(line)));
        let pack = self.git.with_input(&["pack-objects", "--quiet", "--stdout"], input.as_bytes()).await?;
        let blob = [INCREMENT, earlier.pack.as_bytes(), b"\n", &pack].concat();
        Ok((blob.len() + LEAST_SAVING <= whole_bytes).then_some(blob))
    }
}

#[cfg(test)]
mod tests {
    use atta_wire::Base;

    use super::*;
    use crate::git::trimmed;

    async fn tree(mirror: &Mirror, files: [(&str, &[u8]); 2]) -> String {
        let mut entries = String::new();
        for (name, content) in files {
            let id = trimmed(&mirror.git.with_input(&["hash-object", "-w", "--stdin"], content).await.unwrap());
            entries += &format!("100644 blob {id}\t{name}\n");
        }
        trimmed(&mirror.git.with_input(&["mktree"], entries.as_bytes()).await.unwrap())
    }

    #[tokio::test]
    async fn an_increment_has_only_the_change_and_needs_no_file_of_the_base() {
        let folder = tempfile::tempdir().unwrap();
        let open = async |name: &str| Mirror::open(&folder.path().join(name)).await.unwrap();
        let (mirror, empty) = (open("full").await, open("empty").await);
        let noise = || Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(50_000));
        let (mut old, mut new) = (noise(), noise());
        let first = tree(&mirror, [("old", &old), ("new", b"")]).await;
        let commit = ["-c", "user.name=a", "-c", "user.email=a@b", "commit-tree", "-m", "Start", &first];
        let commit = mirror.git.text(&commit).await.unwrap();
        let base = Base { commit, tree: first, author_name: "a".into(), author_email: "a@b".into(), ..Base::default() };

        let (start, mut blobs) = (base.checkpoint(), Vec::new());
        let mut head = start.clone();
        for round in 0..3 {
            if round == 2 { &mut old } else { &mut new }.extend_from_slice(b"one more line\n");
            let tree = tree(&mirror, [("old", &old), ("new", &new)]).await;
            let (commit, whole) = mirror.commit(&tree, &start, &base, "Work\n").await.unwrap();
            blobs.push(mirror.increment(&commit, &head, &start, whole.len()).await.unwrap().unwrap_or(whole));
            head = Checkpoint { commit: commit.into(), tree, pack: round.to_string(), ..Checkpoint::default() };
        }
        let links = Vec::from_iter(blobs.iter().map(|blob| (split(blob).0, blob.len() / 10_000, holds_work(blob))));
        assert_eq!(links, [(None, 5, true), (Some("0"), 0, true), (Some("1"), 5, true)]);

        empty.git.unpack(&join(blobs.iter().map(|blob| split(blob).1)).unwrap()).await.unwrap();
        let files = empty.git.contents(["old", "new"].map(|name| format!("{}:{name}", head.tree)).into_iter()).await;
        assert!(files.unwrap() == [Some(old), Some(new)]);
        assert!(join([&b"PACK"[..]].into_iter()).is_err());
    }
}
