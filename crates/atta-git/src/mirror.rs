//! A worker's copy of a repository's objects. It can be deleted whenever no step runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::durable;
use atta_wire::{Base, Checkpoint, CommitId, Fetched, Message, Tags, digest};

use crate::git::{Git, finish, index_entries, trimmed};
use crate::screen::{Screen, ScreenResult};
use crate::trailers::with_trailer;

/// A commit gets a ref in this folder only after all its objects have arrived.
pub(crate) const COMPLETE_REFS: &str = "refs/atta/";
pub(crate) const BASE_REFS: &str = "refs/bases/";
pub(crate) const RECENT_BASES: usize = 50;

#[derive(Clone)]
pub struct Mirror {
    pub(crate) dir: PathBuf,
    pub(crate) git: Git,
}

pub(crate) async fn init_bare(dir: &Path) -> Result<()> {
    create_atomically(dir, async |fresh| {
        Git::isolated(fresh).bytes(&["init", "--quiet", "--bare", "--template=", "--object-format=sha1"]).await?;
        Ok(fresh.to_owned())
    })
    .await
}

/// Creates `dir` atomically if it does not exist, because other processes may try at the same time. `make` builds the
/// content in an empty folder, and returns the path to move into place.
pub(crate) async fn create_atomically(dir: &Path, make: impl AsyncFnOnce(&Path) -> Result<PathBuf>) -> Result<()> {
    if !dir.exists() {
        let parent = dir.parent().unwrap_or(dir);
        fs::create_dir_all(parent)?;
        let fresh = tempfile::tempdir_in(parent)?;
        let made = make(fresh.path()).await?;
        durable::sync_tree(&made)?;
        if let Err(error) = fs::rename(made, dir)
            && !dir.exists()
        {
            return Err(error.into());
        }
    }
    Ok(())
}

/// Writes a file atomically. Git ignores the temporary file, because its name starts with a dot.
pub(crate) fn replace(file: &Path, content: &[u8]) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let fresh = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&fresh, content)?;
    fresh.persist(file)?;
    Ok(())
}

pub(crate) fn shallow_ends(git_dir: &Path) -> Vec<String> {
    fs::read_to_string(git_dir.join("shallow")).unwrap_or_default().lines().map(str::to_owned).collect()
}

pub(crate) fn lfs_path(git_dir: &Path, id: &str) -> PathBuf {
    git_dir.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id)
}

/// Commits `tree` on top of `parent`. The result is a merge commit if `parent` does not contain the base.
pub(crate) async fn commit_tree(
    git: &Git,
    tree: &str,
    parent: &CommitId,
    base: &Base,
    message: &str,
) -> Result<CommitId> {
    let git = git.clone().env("GIT_AUTHOR_NAME", &base.author_name).env("GIT_AUTHOR_EMAIL", &base.author_email);
    let git = git.env("GIT_COMMITTER_NAME", &base.author_name).env("GIT_COMMITTER_EMAIL", &base.author_email);
    let mut args = vec!["commit-tree", tree, "-p", parent];
    if *parent != base.commit && !git.is_ancestor(&base.commit_id(), parent).await {
        args.extend(["-p", &base.commit]);
    }
    let message = match base.co_author.as_str() {
        "" => message.to_owned(),
        person => with_trailer(message, &format!("Co-authored-by: {person}")),
    };
    Ok(trimmed(&git.with_input(&args, message.replace('\0', "").as_bytes()).await?).into())
}

impl Mirror {
    /// Nothing in a mirror is synced. [`Cache`](crate::Cache) discards it after a power cut.
    pub async fn open(dir: &Path) -> Result<Self> {
        init_bare(dir).await?;
        Ok(Self { dir: dir.to_owned(), git: Git::isolated(dir).set("core.fsync=none") })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// These refs are never packed, so it is enough to check that the file exists.
    pub fn has(&self, commit: &CommitId) -> bool {
        self.dir.join(COMPLETE_REFS).join(commit).exists()
    }

    /// Returns the newest bases in the mirror. The edge leaves their objects out of a pack.
    pub async fn recent_bases(&self) -> Result<Vec<CommitId>> {
        let count = format!("--count={RECENT_BASES}");
        let listed = self
            .git
            .text(&["for-each-ref", "--sort=-committerdate", &count, "--format=%(objectname)", BASE_REFS])
            .await?;
        Ok(listed.lines().map(CommitId::from).collect())
    }

    /// Returns the commits at which the mirror's shallow history ends.
    pub fn shallow_ends(&self) -> Vec<String> {
        shallow_ends(&self.dir)
    }

    pub async fn import_base(&self, commit: &CommitId, pack: &Path, fetched: &Fetched) -> Result<()> {
        let args = ["index-pack", "--stdin"];
        finish(&args, self.git.command(&args).stdin(fs::File::open(pack)?), &[]).await?;
        let known = self.shallow_ends().into_iter().filter(|end| !fetched.deepened.contains(end));
        let ends: BTreeSet<String> = known.chain(fetched.shallow.iter().cloned()).map(|end| end + "\n").collect();
        // Git treats a repository as shallow even if this file is empty.
        match ends.is_empty() {
            true => atta_sandbox::files::remove(&self.dir.join("shallow"))?,
            false => replace(&self.dir.join("shallow"), String::from_iter(ends).as_bytes())?,
        }
        self.git.bytes(&["update-ref", &format!("{BASE_REFS}{commit}"), commit]).await?;
        self.mark_complete(commit)
    }

    /// Returns true if the blob that `Base::tags` names has been imported.
    pub fn has_tags(&self, blob: &str) -> bool {
        blob.is_empty() || self.dir.join("tags").join(blob).exists()
    }

    /// Each run has its own tags, so they are not stored as refs of the mirror. A checkout copies the run's list of
    /// tags.
    pub async fn import_tags(&self, bytes: &[u8]) -> Result<()> {
        create_atomically(&self.dir.join("tags").join(digest(bytes)), async |fresh| {
            for list in Tags::decode(bytes)?.lists {
                if !list.pack.is_empty() {
                    self.git.with_input(&["index-pack", "--stdin"], &list.pack).await?;
                }
                let header = "# pack-refs with: peeled fully-peeled sorted \n";
                fs::write(fresh.join(digest(&list.path)), format!("{header}{}", list.refs))?;
            }
            Ok(fresh.to_owned())
        })
        .await
    }

    /// Returns the `packed-refs` file with the tags of the submodule at `path`. An empty path means the main
    /// repository.
    pub(crate) fn tag_list(&self, base: &Base, path: &str) -> PathBuf {
        self.dir.join("tags").join(&base.tags).join(digest(path))
    }

    pub async fn import_checkpoint(&self, commit: &CommitId, pack: &[u8]) -> Result<()> {
        self.git.unpack(pack).await?;
        self.git.tree_of(commit).await?;
        self.mark_complete(commit)
    }

    fn mark_complete(&self, commit: &CommitId) -> Result<()> {
        replace(&self.dir.join(COMPLETE_REFS).join(commit), format!("{commit}\n").as_bytes())
    }

    pub fn lfs_object(&self, id: &str) -> PathBuf {
        lfs_path(&self.dir, id)
    }

    /// Creates a commit. Returns its id and a pack of the objects that are not in the base.
    pub async fn commit(
        &self,
        tree: &str,
        parent: &Checkpoint,
        base: &Base,
        message: &str,
    ) -> Result<(CommitId, Vec<u8>)> {
        let commit = commit_tree(&self.git, tree, &parent.commit_id(), base, message).await?;
        self.mark_complete(&commit)?;
        let pack = self.git.pack(&commit, &base.commit_id()).await?;
        Ok((commit, pack))
    }

    /// Creates a private commit on `onto`, with the `wanted` files taken from `from`. Returns `None` if nothing would
    /// change.
    pub async fn commit_files_from(
        &self,
        onto: &CommitId,
        from: &CommitId,
        wanted: impl Fn(&str) -> bool,
        base: &Base,
    ) -> Result<Option<CommitId>> {
        let listed = self.git.bytes(&["diff-tree", "-r", "-z", "--raw", "--no-renames", onto, from]).await?;
        self.commit_entries(onto, &index_entries(&listed, wanted), base).await
    }

    /// Creates a private commit on `onto`, in which each path has the given text. Returns `None` if there are none.
    pub async fn commit_texts(
        &self,
        onto: &CommitId,
        texts: &[(String, String)],
        base: &Base,
    ) -> Result<Option<CommitId>> {
        if texts.is_empty() {
            return Ok(None);
        }
        let ids = self.store_texts(texts.iter().map(|(_, text)| text.as_str())).await?;
        let entries = texts.iter().zip(ids).map(|((path, _), id)| format!("100644 {id}\t{path}\0"));
        self.commit_entries(onto, String::from_iter(entries).as_bytes(), base).await
    }

    async fn commit_entries(&self, onto: &CommitId, entries: &[u8], base: &Base) -> Result<Option<CommitId>> {
        if entries.is_empty() {
            return Ok(None);
        }
        let dir = tempfile::tempdir_in(&self.dir)?;
        let git = self.git.clone().env("GIT_INDEX_FILE", dir.path().join("index"));
        git.bytes(&["read-tree", onto]).await?;
        git.with_input(&["update-index", "-z", "--replace", "--index-info"], entries).await?;
        Ok(Some(commit_tree(&git, &git.text(&["write-tree"]).await?, onto, base, "For evidence\n").await?))
    }

    /// Returns the text of a file, or an empty string if the commit has no such file.
    pub async fn text_of(&self, commit: &CommitId, path: &str) -> String {
        self.git.try_text(&["cat-file", "blob", &format!("{commit}:{path}")]).await.unwrap_or_default()
    }

    /// Returns the path and the text of each of these files that the commit has.
    pub async fn texts_of(&self, commit: &CommitId, paths: &[&str]) -> Result<Vec<(String, String)>> {
        let paths: Vec<&str> = paths.iter().copied().filter(|path| !path.contains(['\n', '\r'])).collect();
        let contents = self.git.contents(paths.iter().map(|path| format!("{commit}:{path}"))).await?;
        let text = |(path, content): (&str, Option<Vec<u8>>)| {
            Some((path.to_owned(), atta_text::decode_lossy(&content?).into_owned()))
        };
        Ok(paths.into_iter().zip(contents).filter_map(text).collect())
    }

    pub async fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> bool {
        self.git.is_ancestor(ancestor, commit).await
    }

    /// `to` is the id of a commit or of a tree.
    pub async fn diff(&self, from: &CommitId, to: &str) -> Result<Vec<u8>> {
        self.git.bytes(&["diff-tree", "-r", "-p", "--find-renames", from, to]).await
    }

    pub async fn screen(&self, screen: &Screen<'_>, known: &[CommitId], tree: &str) -> Result<ScreenResult> {
        screen.inspect(&self.git, known, tree).await
    }

    /// Returns the folders that a checkout's `.git` reads objects from.
    pub fn shared_folders(&self) -> [PathBuf; 2] {
        ["objects", "lfs"].map(|name| self.dir.join(name))
    }

    pub async fn changed_paths(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        self.git.list(&["diff-tree", "-r", "-z", "--name-only", from, to]).await
    }

    /// Returns the path and the content id of each file in a commit.
    pub async fn files(&self, commit: &CommitId) -> Result<Vec<(String, String)>> {
        let entries = self.git.list(&["ls-tree", "-r", "-z", commit]).await?;
        Ok(entries
            .iter()
            .filter_map(|entry| entry.split_once('\t'))
            .map(|(details, path)| (path.to_owned(), details.to_owned()))
            .collect())
    }
}
