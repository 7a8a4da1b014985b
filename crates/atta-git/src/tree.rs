//! Reads the files of one commit without a checkout. A link stands for what it leads to inside the commit.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use atta_wire::CommitId;

use crate::git::Git;
use crate::mirror::Mirror;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    Program,
    Link,
}

pub struct Tree {
    git: Git,
    commit: CommitId,
    files: Files,
}

type Files = Arc<BTreeMap<String, Kind>>;

/// Each session of a run reads the same base, and a commit's files never change.
static LAST_LISTED: Mutex<Option<(CommitId, Files)>> = Mutex::new(None);

/// Returns the path that `target` names from the folder of `file`. Returns `None` if that is outside the repository.
pub fn beside(file: &str, target: &str) -> Option<String> {
    let mut parts = Vec::from_iter(file.split('/'));
    parts.pop();
    for part in target.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    (!target.starts_with(['/', '~'])).then(|| parts.join("/"))
}

impl Mirror {
    pub async fn tree(&self, commit: &CommitId) -> Result<Tree> {
        Tree::list(&self.git, commit).await
    }
}

impl Tree {
    pub(crate) async fn list(git: &Git, commit: &CommitId) -> Result<Self> {
        let entry = |line: String| {
            let (details, path) = line.split_once('\t').filter(|(_, path)| !path.contains(['\n', '\r']))?;
            let kind = match details.get(..6)? {
                "100755" => Kind::Program,
                "120000" => Kind::Link,
                "160000" => return None,
                _ => Kind::File,
            };
            Some((path.to_owned(), kind))
        };
        let last = LAST_LISTED.lock().ok().and_then(|last| last.clone()).filter(|(own, _)| own == commit);
        let files = match last {
            Some((_, files)) => files,
            None => Arc::new(git.list(&["ls-tree", "-r", "-z", commit]).await?.into_iter().filter_map(entry).collect()),
        };
        if let Ok(mut last) = LAST_LISTED.lock() {
            *last = Some((commit.clone(), files.clone()));
        }
        Ok(Self { git: git.clone(), commit: commit.clone(), files })
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn is_program(&self, path: &str) -> bool {
        self.files.get(path) == Some(&Kind::Program)
    }

    /// Returns the paths of the files below `folder`, relative to it.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let start = format!("{folder}/");
        self.files.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
    }

    /// Returns where `path` leads if it is a link, and otherwise the path itself.
    pub async fn follow(&self, path: String) -> Result<Option<String>> {
        if self.files.get(&path) != Some(&Kind::Link) {
            return Ok(Some(path));
        }
        let target = self.git.text(&["cat-file", "blob", &format!("{}:{path}", self.commit)]).await?;
        Ok(beside(&path, &target))
    }

    /// Reads those of these files that exist. One that does not fit into `room` has no content, and the others use it up.
    pub async fn read(&self, paths: Vec<String>, room: &mut u64) -> Result<Vec<(String, Option<Vec<u8>>)>> {
        let fit = |(path, id, size): (String, String, u64)| {
            (path, room.checked_sub(size).map(|left| *room = left).map(|()| id))
        };
        let blobs = Vec::from_iter(self.git.blobs(&self.commit, paths).await?.into_iter().map(fit));
        let ids = Vec::from_iter(blobs.iter().filter_map(|(_, id)| id.clone()));
        let mut contents = self.git.contents(ids.into_iter()).await?.into_iter();
        Ok(blobs.into_iter().map(|(path, id)| (path, id.and_then(|_| contents.next()?))).collect())
    }
}

/// Returns the id and the size in an answer of `git cat-file --batch-check`, if it is about a file.
fn blob_in(line: &str) -> Option<(&str, u64)> {
    let [id, "blob", size] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some((id, size.parse().ok()?))
}

impl Git {
    /// Returns the path, the id and the size of each of these files. A link stands for the file that it leads to.
    pub(crate) async fn blobs(&self, commit: &CommitId, paths: Vec<String>) -> Result<Vec<(String, String, u64)>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let names: String = paths.iter().map(|path| format!("{commit}:{path}\n")).collect();
        let answer = self.with_input(&["cat-file", "--batch-check", "--follow-symlinks"], names.as_bytes()).await?;
        let answer = String::from_utf8_lossy(&answer);
        let (mut lines, mut blobs) = (answer.lines(), Vec::new());
        for path in paths {
            let line = lines.next().unwrap_or_default();
            blobs.extend(blob_in(line).map(|(id, size)| (path, id.to_owned(), size)));
            // The answer about a link that leads nowhere has a second line.
            if line.split_once(' ').is_some_and(|(kind, _)| ["symlink", "dangling", "loop", "notdir"].contains(&kind)) {
                lines.next();
            }
        }
        Ok(blobs)
    }
}
