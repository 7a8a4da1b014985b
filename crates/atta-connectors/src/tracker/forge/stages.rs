//! Maps stages to labels and to the closed state.

use atta_text::english;

use super::api::Api;
use super::wire::{Issue, Label};
use crate::forge::ForgeKind;
use crate::tracker::common::same;
use crate::tracker::{Stage, States};
use crate::{Error, Result};

const CLOSED: &str = "closed";
/// The labels of unwanted issues. Only GitHub records why an issue was closed.
const UNWANTED: [&str; 3] = ["wontfix", "duplicate", "invalid"];

pub struct Stages {
    /// The later stages come first.
    names: Vec<(Stage, String)>,
    /// The filter's labels. They are never removed, or a ticket in progress would no longer be listed.
    kept: Vec<String>,
}

impl Stages {
    pub fn new(states: States, kept: Vec<String>) -> Self {
        let mut names = vec![
            (Stage::Merged, states.merged.unwrap_or(CLOSED.into())),
            (Stage::InReview, states.in_review.unwrap_or("atta:in-review".into())),
            (Stage::InProgress, states.in_progress.unwrap_or("atta:in-progress".into())),
        ];
        names.extend(states.todo.into_iter().filter(|name| !same(name, "open")).map(|name| (Stage::Todo, name)));
        Self { names, kept }
    }

    pub fn of(&self, stage: Stage) -> impl Iterator<Item = &str> {
        self.names.iter().filter(move |(mapped, _)| *mapped == stage).map(|(_, name)| name.as_str())
    }

    pub fn read(&self, issue: &Issue) -> (String, Stage) {
        if issue.closed {
            let unwanted = issue.unwanted.unwrap_or_else(|| UNWANTED.iter().any(|name| issue.has_label(name)));
            return (CLOSED.into(), if unwanted { Stage::Dropped } else { Stage::Merged });
        }
        match self.names.iter().find(|(_, name)| !same(name, CLOSED) && issue.has_label(name)) {
            Some((stage, name)) => (name.clone(), *stage),
            None => ("open".into(), if self.of(Stage::Todo).next().is_none() { Stage::Todo } else { Stage::Other }),
        }
    }

    pub async fn set(&self, api: &Api, number: u64, stage: Stage) -> Result<()> {
        let issue = api.issue(number).await?;
        let name = self.of(stage).find(|name| issue.has_label(name)).or(self.of(stage).next());
        let unwanted_label = match api.kind {
            ForgeKind::Github => None,
            ForgeKind::Gitlab | ForgeKind::Gitea => Some(UNWANTED[0]),
        };
        let (label, reason) = match (stage, name) {
            (Stage::Other, _) => return Err(Error::Refused(english!("tracker.no_label_for_other"))),
            (Stage::Dropped, _) => (unwanted_label, Some("not_planned")),
            (_, Some(name)) if same(name, CLOSED) => (None, Some("completed")),
            (Stage::Todo | Stage::InProgress | Stage::InReview | Stage::Merged, _) => (name, None),
        };
        let state_is_right = |issue: &Issue| match (reason, self.read(issue).1) {
            (Some(_), now) => issue.closed && (now == Stage::Dropped) == (stage == Stage::Dropped),
            // A merge often closes the issue. Setting the label for *merged* must not reopen it.
            (None, Stage::Merged) if stage == Stage::Merged => true,
            (None, _) => !issue.closed,
        };
        let stale = |present: &&Label| {
            let is = |name: &str| same(name, &present.name);
            self.names.iter().any(|(mapped, name)| *mapped != stage && is(name) && !is(CLOSED))
                && !label.is_some_and(is)
                && !self.kept.iter().any(|name| is(name))
        };
        let missing = |issue: &Issue| label.filter(|name| !issue.has_label(name));

        // The state changes first, because an open issue without a stage label counts as one to do.
        if !state_is_right(&issue) {
            api.set_closed(number, reason).await?;
        }
        api.relabel(number, missing(&issue), &issue.labels.iter().filter(stale).collect::<Vec<_>>()).await?;
        let issue = api.issue(number).await?;
        if !state_is_right(&issue) || missing(&issue).is_some() || issue.labels.iter().any(|label| stale(&label)) {
            return Err(Error::Refused(english!("tracker.forge_did_not_move", number, stage = format!("{stage:?}"))));
        }
        Ok(())
    }
}
