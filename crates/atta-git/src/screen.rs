//! Reads a change for the screen. It reads whole files, because attributes can hide content from a diff.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use atta_screen::change::{self as screen, ChangedFile, Rules};
use atta_screen::secrets::Secrets;
use atta_wire::{CommitId, Concern};

use crate::git::Git;

/// At most this many secrets are searched for in the whole base, which may already contain them in other files.
const MAX_SEARCHES: usize = 20;
const LINK: &str = "120000";
/// Only these modes have content. Submodules and missing files have other modes.
const FILE_MODES: [&str; 3] = ["100644", "100755", LINK];

pub struct Screen<'a> {
    pub secrets: &'a Secrets,
    pub rules: Rules<'a>,
}

#[derive(Default)]
pub struct ScreenResult {
    /// These files contain new secrets.
    pub leaking: Vec<String>,
    /// This describes the secrets for a person.
    pub leaks: String,
    pub concerns: Vec<Concern>,
    pub lines: u64,
    /// These are the first of the changed files.
    pub files: Vec<String>,
}

impl Screen<'_> {
    /// Screens the files in `head`, a commit or a tree, that differ from all `known` commits.
    /// Changed lines are counted against `known[0]`.
    pub(crate) async fn inspect(&self, git: &Git, known: &[CommitId], head: &str) -> Result<ScreenResult> {
        let mut files = changed(git, &known[0], head).await?;
        for other in &known[1..] {
            let differing = git.list(&["diff-tree", "-r", "-z", "--name-only", other, head]).await?;
            let differing = BTreeSet::from_iter(differing);
            files.retain(|(file, _)| differing.contains(&file.path));
        }
        let ids = files.iter().filter(|(_, present)| *present).map(|(file, _)| file.id.as_str());
        let contents = contents(git, ids).await?;
        let fill = |(file, _): (ChangedFile, bool)| ChangedFile {
            content: contents.get(&file.id).cloned().unwrap_or_default(),
            ..file
        };
        let files: Vec<ChangedFile> = files.into_iter().map(fill).collect();
        let mut leaks = screen::leaks(&files, self.secrets, &self.rules);
        if !leaks.is_empty() {
            let before = self::contents(git, files.iter().filter_map(|file| file.old_id.as_deref())).await?;
            before.values().for_each(|old| screen::keep_new(&mut leaks, old, self.secrets));
        }
        let values: BTreeSet<&[u8]> = leaks.iter().map(|leak| leak.value).collect();
        for value in values.into_iter().take(MAX_SEARCHES) {
            let search =
                ["grep", "--quiet", "--text", "--fixed-strings", "--all-match", "-f", "-", &known[known.len() - 1]];
            if git.offline().with_input(&search, value.trim_ascii()).await.is_ok() {
                leaks.retain(|leak| leak.value != value);
            }
        }
        let leaking = leaks.iter().map(|leak| leak.path.to_owned()).collect();
        Ok(ScreenResult {
            files: files.iter().take(200).map(|file| file.path.clone()).collect(),
            lines: files.iter().map(|file| file.lines).sum(),
            leaking,
            leaks: screen::describe(&leaks),
            concerns: screen::concerns(&files, &self.rules),
        })
    }
}

/// Lists the changed files without their content. The flag is true if the file has content to read.
async fn changed(git: &Git, from: &CommitId, to: &str) -> Result<Vec<(ChangedFile, bool)>> {
    let fields = git.list(&["diff-tree", "-r", "-z", "--raw", "--numstat", "--no-renames", from, to]).await?;
    // Git prints two fields for each file, and after all of those, one field with the line counts of each file.
    let (entries, counts) = fields.split_at(fields.len() / 3 * 2);
    let file = |(entry, count): (&[String], &String)| {
        let [old_mode, mode, old_id, id, _] = entry[0][1..].split(' ').collect::<Vec<_>>()[..] else { return None };
        let file = ChangedFile {
            path: entry[1].clone(),
            id: id.to_owned(),
            old_id: FILE_MODES.contains(&old_mode).then(|| old_id.to_owned()),
            link: mode == LINK,
            content: Vec::new(),
            lines: count.split('\t').take(2).filter_map(|number| number.parse::<u64>().ok()).sum(),
        };
        Some((file, FILE_MODES.contains(&mode)))
    };
    entries
        .chunks_exact(2)
        .zip(counts)
        .map(file)
        .collect::<Option<_>>()
        .context("git listed a change in an unknown format")
}

async fn contents(git: &Git, ids: impl Iterator<Item = &str>) -> Result<BTreeMap<String, Vec<u8>>> {
    let ids: BTreeSet<&str> = ids.collect();
    let asked: String = ids.iter().map(|id| format!("{id}\n")).collect();
    let answer = git.with_input(&["cat-file", "--batch=%(objectsize)"], asked.as_bytes()).await?;
    let mut rest = answer.as_slice();
    let next = |id: &str| {
        let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
        let (content, after) = after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
        rest = after.get(1..)?;
        Some((id.to_owned(), content.to_vec()))
    };
    ids.into_iter().map(next).collect::<Option<_>>().context("a file of the change is missing")
}
