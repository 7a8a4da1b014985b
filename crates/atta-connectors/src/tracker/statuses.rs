//! Maps statuses to stages, for trackers whose statuses have names.

use atta_text::english;
use unicode_normalization::UnicodeNormalization;

use super::common::unknown;
use super::{Stage, States};
use crate::{Error, Result};

const TODO: &[&str] = &["Not started", "To do", "未着手"];
const IN_PROGRESS: &[&str] = &["In progress", "進行中", "Doing", "対応中"];
const IN_REVIEW: &[&str] = &["In review", "Review", "レビュー中", "レビュー待ち", "Resolved", "解決"];
const MERGED: &[&str] = &["Closed", "終了", "Done", "完了"];
const DROPPED: &[&str] = &[
    "Rejected",
    "却下",
    "Dropped",
    "Canceled",
    "Cancelled",
    "Won't do",
    "Won't fix",
    "wontfix",
    "Duplicate",
    "中止",
    "キャンセル",
];

#[derive(Debug, Clone)]
pub struct Status {
    pub id: String,
    pub name: String,
    pub closed: bool,
}

pub struct Statuses {
    pub all: Vec<Status>,
    /// The later stages come first.
    names: Vec<(Stage, String)>,
}

/// Removes the differences between spellings of a name: letter case, character width, spaces, `-` and `_`.
pub fn normalize(name: &str) -> String {
    name.nfkc()
        .filter(|letter| !letter.is_whitespace() && !"-_".contains(*letter))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Returns the stage that a status of this name usually stands for.
pub fn usual_stage(status: &str) -> Option<Stage> {
    let usual =
        [(Stage::Todo, TODO), (Stage::InProgress, IN_PROGRESS), (Stage::InReview, IN_REVIEW), (Stage::Merged, MERGED)];
    let found = usual.into_iter().find(|(_, names)| names.iter().any(|name| normalize(name) == normalize(status)));
    found.map(|(stage, _)| stage)
}

impl Statuses {
    pub fn new(all: Vec<Status>, states: &States) -> Self {
        let usual = |names: &[&str]| {
            let found =
                names.iter().find_map(|name| all.iter().find(|status| normalize(&status.name) == normalize(name)));
            // The team's configuration takes priority over a guess.
            found
                .map(|status| status.name.clone())
                .filter(|name| !states.todo.iter().any(|todo| normalize(todo) == normalize(name)))
        };
        let later = [
            (Stage::Merged, &states.merged, MERGED),
            (Stage::InReview, &states.in_review, IN_REVIEW),
            (Stage::InProgress, &states.in_progress, IN_PROGRESS),
        ];
        let named = later.map(|(stage, given, names)| Some((stage, given.clone().or_else(|| usual(names))?)));
        let mut names: Vec<_> = named.into_iter().flatten().collect();
        names.extend(states.todo.iter().map(|name| (Stage::Todo, name.clone())));
        if states.todo.is_empty() {
            let first_open = || Some(all.iter().find(|status| !status.closed)?.name.clone());
            names.extend(usual(TODO).or_else(first_open).map(|name| (Stage::Todo, name)));
        }
        names.extend(DROPPED.iter().filter_map(|name| Some((Stage::Dropped, usual(&[name])?))));
        Self { all, names }
    }

    pub fn stage(&self, status: &str) -> Stage {
        let name = normalize(status);
        match self.names.iter().find(|(_, mapped)| normalize(mapped) == name) {
            Some((stage, _)) => *stage,
            None if DROPPED.iter().any(|dropped| normalize(dropped) == name) => Stage::Dropped,
            None if self.named(status).is_ok_and(|status| status.closed) => Stage::Merged,
            None => Stage::Other,
        }
    }

    pub fn listed(&self) -> impl Iterator<Item = &Status> {
        self.all.iter().filter(|status| self.stage(&status.name).is_listed())
    }

    pub fn target(&self, stage: Stage) -> Result<&Status> {
        let Some((_, name)) = self.names.iter().find(|(mapped, _)| *mapped == stage) else {
            let known: Vec<_> = self.all.iter().map(|status| &status.name).collect();
            return Err(Error::Refused(english!(
                "tracker.no_status_for_stage",
                stage = format!("{stage:?}"),
                known = format!("{known:?}")
            )));
        };
        self.named(name)
    }

    /// Checks that each configured status exists. A misspelt name would hide tickets from the list.
    pub fn check_names(&self) -> Result<()> {
        self.names.iter().try_for_each(|(_, name)| self.named(name).map(drop))
    }

    pub fn check(&self) -> Result<()> {
        self.check_names()?;
        [Stage::Todo, Stage::InProgress, Stage::InReview, Stage::Merged]
            .iter()
            .try_for_each(|stage| self.target(*stage).map(drop))
    }

    /// Returns true if a ticket in `status` is already at `stage`.
    pub fn is_at(&self, status: &str, stage: Stage) -> Result<bool> {
        let target = self.target(stage)?;
        Ok(normalize(status) == normalize(&target.name) || self.stage(status) == stage)
    }

    fn named(&self, name: &str) -> Result<&Status> {
        let found = self.all.iter().find(|status| normalize(&status.name) == normalize(name));
        found.ok_or_else(|| unknown("status", name, self.all.iter().map(|status| &*status.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn japanese_redmine_needs_no_configuration_and_review_may_be_the_done_status() {
        let names = ["新規", "進行中", "解決", "フィードバック", "終了", "却下"];
        let all = names.map(|name| Status { id: name.into(), name: name.into(), closed: names[4..].contains(&name) });
        let usual = Statuses::new(all.to_vec(), &States::default());
        let stages = [Stage::Todo, Stage::InProgress, Stage::InReview, Stage::Other, Stage::Merged, Stage::Dropped];
        assert_eq!((names.map(|name| usual.stage(name)), usual.check()), (stages, Ok(())));

        let short = Statuses::new(all.to_vec(), &States { in_review: Some("終了".into()), ..States::default() });
        assert_eq!((short.stage("終了"), short.is_at("終了", Stage::InReview)), (Stage::Merged, Ok(true)));
    }
}
