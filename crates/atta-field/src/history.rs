//! Ranks files by what git's history says, and names the commits that may have caused an error.

use std::collections::BTreeMap;

use atta_text::english;
use atta_wire::ChangeSet;
use jiff::Timestamp;
use serde_json::{Map, json};

use crate::location::{FILE, is_source, is_test};
use crate::{Deposit, Frame, meta};

/// The name of the observer, of its source and of its category.
pub const HISTORY: &str = "history";
/// So many commits are read.
pub const COMMITS: usize = 10_000;
/// So many files get a deposit.
const FILES: usize = 2000;
const HALF_LIFE_SECONDS: f64 = 365.0 * 86_400.0;
const FIX_WORDS: [&str; 11] =
    ["fix", "fixes", "fixed", "fixing", "bug", "bugs", "bugfix", "hotfix", "regression", "crash", "crashes"];
const HARMLESS_WORDS: [&str; 12] = [
    "typo",
    "typos",
    "doc",
    "docs",
    "docstring",
    "lint",
    "spelling",
    "formatting",
    "flake8",
    "mypy",
    "comment",
    "comments",
];
const JAPANESE_FIX_WORDS: [&str; 3] = ["修正", "バグ", "不具合"];

/// A commit counts as a cause of an error for so long.
pub const SUSPECT_DAYS: i64 = 30;
/// So many of an error's own frames are looked at.
pub const SUSPECT_FRAMES: usize = 5;
const SUSPECTS: usize = 3;

/// Returns true if a commit's subject says that it fixes a fault.
pub fn is_fix(subject: &str) -> bool {
    let subject = subject.to_lowercase();
    let has = |words: &[&str]| subject.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| words.contains(&word));
    (has(&FIX_WORDS) || JAPANESE_FIX_WORDS.iter().any(|word| subject.contains(word))) && !has(&HARMLESS_WORDS)
}

/// Returns true for the files that the history ranks.
pub fn is_ranked(path: &str) -> bool {
    is_source(path) && !is_test(path)
}

/// Calls `changed` for each ranked file of each commit, with the file's latest name and the number of such files in
/// the commit. `commits` has the newest first.
pub fn each_change<'a>(commits: &'a [ChangeSet], mut changed: impl FnMut(&'a str, &ChangeSet, usize)) {
    let mut moved: BTreeMap<&str, &str> = BTreeMap::new();
    for commit in commits {
        let latest = |file: &'a String| moved.get(file.as_str()).copied().unwrap_or(file);
        let files: Vec<&str> = commit.files.iter().filter(|file| is_ranked(file)).map(latest).collect();
        files.iter().for_each(|file| changed(file, commit, files.len()));
        let renames = Vec::from_iter(commit.renames.iter().map(|rename| (rename.from.as_str(), latest(&rename.to))));
        moved.extend(renames);
    }
}

#[derive(Default)]
struct Changes {
    commits: usize,
    fixes: usize,
    points: f64,
}

/// Returns one scan. `sizes` has the bytes of each file, and `strength` is that of the hottest file, with a half-life.
///
/// A commit shares one point among its files, and a fix two. So a sweeping change says little about each.
pub fn deposits(
    commits: &[ChangeSet],
    sizes: &BTreeMap<String, u64>,
    (strength, half_life_days): (f64, f64),
    now: Timestamp,
) -> Vec<Deposit> {
    // Ages count from the last commit, so that the points of a dormant repository do not vanish.
    let last = commits.iter().map(|commit| commit.at).max().unwrap_or_default().min(now.as_second());
    let mut files: BTreeMap<&str, Changes> = BTreeMap::new();
    each_change(commits, |file, commit, among| {
        let (changes, fix) = (files.entry(file).or_default(), is_fix(&commit.subject));
        let left = (-((last - commit.at).max(0) as f64) / HALF_LIFE_SECONDS).exp2();
        changes.commits += 1;
        changes.fixes += usize::from(fix);
        changes.points += left * if fix { 2.0 } else { 1.0 } / among as f64;
    });
    let risk = |(file, changes): (_, Changes)| {
        let risk = changes.points * (*sizes.get(file)? as f64).sqrt();
        (risk > 0.0 && strength > 0.0 && is_ranked(file)).then_some((risk, file, changes))
    };
    let mut files: Vec<(f64, &str, Changes)> = files.into_iter().filter_map(risk).collect();
    files.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most = files.first().map_or(1.0, |(risk, ..)| *risk);
    let deposit = |(risk, file, Changes { commits, fixes, .. }): (f64, &str, Changes)| {
        let title = english!("field.history_title", commits, fixes);
        let facts = [(meta::CATEGORY, HISTORY), (meta::SCAN, HISTORY), (meta::TITLE, &title)];
        Deposit {
            scope: FILE.to_owned(),
            location: file.to_owned(),
            worker: HISTORY.to_owned(),
            // The root keeps files far below the hottest one apart from zero.
            strength: strength * (risk / most).sqrt(),
            half_life_days,
            metadata: Map::from_iter(facts.map(|(key, value)| (key.to_owned(), json!(value)))),
            id: format!("{:.20}", atta_wire::digest(file)),
            at: now,
        }
    };
    files.into_iter().take(FILES).map(deposit).chain([Deposit::end_of_scan(HISTORY, HISTORY, now)]).collect()
}

/// A commit that may have caused an error.
#[derive(Debug, Clone, PartialEq)]
pub struct Suspect {
    pub commit: ChangeSet,
    pub file: String,
    /// The frame's line, if the commit was the last to change it.
    pub line: Option<u64>,
}

/// Returns the likeliest causes first. `frames` are the repository's, innermost first, each with the commit that last
/// changed its line. `commits` are those shortly before the first event, newest first.
pub fn suspects(frames: &[(Frame, Option<String>)], commits: &[ChangeSet]) -> Vec<Suspect> {
    let suspect = |commit: &ChangeSet| {
        let wrote = frames.iter().position(|(_, author)| author.as_ref() == Some(&commit.id));
        let depth = wrote.or_else(|| frames.iter().position(|(frame, _)| commit.files.contains(&frame.path)))?;
        let (file, line) = (frames[depth].0.path.clone(), wrote.and(frames[depth].0.line));
        Some(((wrote.is_none(), depth), Suspect { commit: commit.clone(), file, line }))
    };
    let mut suspects: Vec<_> = commits.iter().filter_map(suspect).collect();
    suspects.sort_by_key(|(rank, _)| *rank);
    suspects.into_iter().take(SUSPECTS).map(|(_, suspect)| suspect).collect()
}
