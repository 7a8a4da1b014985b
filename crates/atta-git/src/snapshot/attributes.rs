//! Leaves out the files that git would have to pass through a filter. A filter is a program on the user's machine, and
//! often needs a key, so workers cannot run it. The files are left out before git stores any of their content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files;
use atta_text::english;
use atta_wire::CommitId;

use super::draft::{Draft, Paths, note};
use crate::checkout::Checkout;
use crate::git::{Git, joined, paths};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const ATTRIBUTES: &str = ".gitattributes";

/// The paths that have an attribute, each with the attribute's value.
pub(crate) type Values = BTreeMap<PathBuf, String>;

pub(crate) async fn values<const N: usize>(
    git: &Git,
    options: &[&str],
    names: [&str; N],
    asked: &Paths,
) -> Result<[Values; N]> {
    let answer = git.with_input(&[&["check-attr", "-z", "--stdin"], options, &names].concat(), &joined(asked)).await?;
    // A value can be empty, so empty fields must be kept.
    let fields: Vec<&[u8]> = answer.split(|byte| *byte == 0).collect();
    Ok(names.map(|name| {
        let own = fields.chunks_exact(3).filter(|answer| answer[1] == name.as_bytes());
        let set = own.filter(|answer| ![&b"unspecified"[..], b"unset", b""].contains(&answer[2]));
        set.filter_map(|answer| Some((paths(answer[0]).next()?, String::from_utf8_lossy(answer[2]).into_owned())))
            .collect()
    }))
}

/// Returns the filter of each path, according to the attributes in git's index.
pub(crate) async fn filters(git: &Git, asked: &Paths) -> Result<Values> {
    values(git, &["--cached"], ["filter"], asked).await.map(|[filters]| filters)
}

fn reason(filter: &str) -> String {
    match filter {
        "lfs" => english!("git.belongs_in_lfs"),
        _ => english!("git.needs_filter", filter),
    }
}

impl Checkout {
    /// Leaves out the files that need a filter. Returns the remaining files that git may convert when it stores them.
    pub(super) async fn leave_out_filtered(&self, draft: &mut Draft, head: &CommitId) -> Result<Paths> {
        if draft.written.is_empty() {
            return Ok(Paths::new());
        }
        let mut git = self.git.clone().set(format!("core.ignoreCase={}", self.base.ignores_case));
        if !self.base.filters.is_empty() {
            std::fs::write(self.file("attributes"), &self.base.filters)?;
            git = git.set(format!("core.attributesFile={}", self.file("attributes").display()));
        }
        let mut asked: Paths = draft.written.union(&draft.deleted).cloned().collect();
        if draft.changes(ATTRIBUTES) {
            asked.extend(draft.before.keys().cloned());
        }
        let names = ["filter", "working-tree-encoding", "text", "eol", "ident"];
        let (before, [now, encoded, text, eol, ident]) =
            tokio::try_join!(self.filters_so_far(&git, head, &asked), values(&git, &[], names, &asked))?;

        // Git does not filter symbolic links.
        let has_content = |path: &&PathBuf| self.size(path) > 0;
        let filter_of = |path: &PathBuf| now.get(path).or(before.get(path));
        let filtered: Paths =
            draft.written.iter().filter(|path| filter_of(path).is_some()).filter(has_content).cloned().collect();
        let (blob_ids, deleted_by_id) = (self.blob_ids(filtered.iter(), &[]).await?, draft.deleted_by_id());
        for (path, filter) in filtered.iter().filter_map(|path| Some((path, filter_of(path)?))) {
            let same_content = |id: &String| match draft.before.get(path) {
                Some(entry) if entry.id == *id => Some(path),
                _ => deleted_by_id.get(id),
            };
            // A file that was only moved or made executable is still in its filtered form.
            let source = blob_ids.get(path).and_then(same_content);
            let is_stored_form = source.is_some_and(|source| before.get(source) == Some(filter));
            if !(is_stored_form || filter == "lfs" && self.is_pointer(path)) {
                draft.leave_out(path.clone(), reason(filter));
                source.map(|source| draft.deleted.remove(source));
            }
        }
        // A new rule also applies to files that the role did not touch, and those are stored unfiltered.
        let is_untouched = |path: &PathBuf| !draft.written.contains(path) && !draft.deleted.contains(path);
        let covered = now.iter().filter(|(path, filter)| before.get(*path) != Some(filter) && is_untouched(path));
        let covered: Vec<_> = covered.filter(|(path, _)| has_content(path) && !self.is_pointer(path)).collect();
        covered.into_iter().for_each(|(path, filter)| draft.leave_out(path.clone(), reason(filter)));

        for (path, encoding) in encoded {
            if draft.written.contains(&path) && self.blob_ids([&path].into_iter(), &["-w"]).await.is_err() {
                draft.leave_out(path, english!("git.wrong_encoding", encoding));
            }
        }
        let may_convert = |path: &&PathBuf| {
            ident.contains_key(*path) || eol.get(*path).map_or(text.contains_key(*path), |ending| ending == "lf")
        };
        Ok(draft.written.iter().filter(may_convert).filter(|path| !filtered.contains(*path)).cloned().collect())
    }

    /// Returns the filters that these paths have had during the run, so a role cannot avoid a filter by removing its
    /// rule first.
    async fn filters_so_far(&self, git: &Git, head: &CommitId, asked: &Paths) -> Result<Values> {
        let mut found = filters(git, asked).await?;
        let other = git.clone().env("GIT_INDEX_FILE", self.file("attributes-index"));
        files::remove(&self.file("attributes-index"))?;
        // With an empty index, only the user's rules apply. No rule in the repository overrides `info/attributes`.
        if !self.base.filters.is_empty() {
            found.extend(filters(&other, asked).await?);
        }
        if *head != self.base.commit {
            let changed = self.mirror.changed_paths(&self.base.commit_id(), head).await?;
            if changed.iter().any(|path| Path::new(path).ends_with(ATTRIBUTES)) {
                other.bytes(&["read-tree", &self.base.commit]).await?;
                found.extend(filters(&other, asked).await?);
            }
        }
        Ok(found)
    }

    fn is_pointer(&self, path: &Path) -> bool {
        files::read(self.path(), &path.to_string_lossy(), 1024).is_ok_and(|bytes| bytes.starts_with(LFS_POINTER))
    }

    /// Returns a note about the files whose line endings or `$Id$` git converted, as it does in any commit.
    pub(super) async fn conversions(&self, candidates: &Paths) -> Result<Option<String>> {
        let (stored, written) = tokio::try_join!(
            self.blob_ids(candidates.iter(), &[]),
            self.blob_ids(candidates.iter(), &["--no-filters"])
        )?;
        let differing = stored.into_iter().filter(|(path, id)| written.get(path) != Some(id));
        Ok(note(&english!("git.converted"), differing.map(|(path, _)| path)))
    }
}
