//! Stages as labels, and as being closed.

use serde_json::Value;

use super::api::{Api, label_name};
use crate::forge::Kind;
use crate::json::Lenient;
use crate::tracker::{Stage, States, same};
use crate::{Error, Result};

const CLOSED: &str = "closed";
/// Only GitHub says why an issue was closed.
const UNWANTED: [&str; 3] = ["wontfix", "duplicate", "invalid"];

pub struct Stages {
    /// The later stages first.
    names: Vec<(Stage, String)>,
    /// The filter's labels, without which a ticket in progress would no longer be listed.
    kept: Vec<String>,
}

pub fn has_label(issue: &Value, name: &str) -> bool {
    issue["labels"].items().iter().any(|label| same(label_name(label), name))
}

fn is_closed(issue: &Value) -> bool {
    issue["state"] == CLOSED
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

    pub fn read(&self, issue: &Value) -> (String, Stage) {
        if is_closed(issue) {
            let unwanted = match issue["state_reason"].text() {
                "" => {
                    issue["_links"]["closed_as_duplicate_of"].is_string()
                        || UNWANTED.iter().any(|name| has_label(issue, name))
                }
                reason => matches!(reason, "not_planned" | "duplicate"),
            };
            return (CLOSED.into(), if unwanted { Stage::Dropped } else { Stage::Merged });
        }
        match self.names.iter().find(|(_, name)| !same(name, CLOSED) && has_label(issue, name)) {
            Some((stage, name)) => (name.clone(), *stage),
            None => ("open".into(), if self.of(Stage::Todo).next().is_none() { Stage::Todo } else { Stage::Other }),
        }
    }

    pub async fn set(&self, api: &Api, number: u64, stage: Stage) -> Result<()> {
        let issue = api.issue(number).await?;
        let name = self.of(stage).find(|name| has_label(&issue, name)).or(self.of(stage).next());
        let (label, reason) = match (stage, name) {
            (Stage::Other, _) => return Err(Error::Refused("no label stands for the stage Other".into())),
            (Stage::Dropped, _) => ((api.kind != Kind::Github).then_some(UNWANTED[0]), Some("not_planned")),
            (_, Some(name)) if same(name, CLOSED) => (None, Some("completed")),
            _ => (name, None),
        };
        let state_is_right = |issue: &Value| match (reason, self.read(issue).1) {
            (Some(_), now) => is_closed(issue) && (now == Stage::Dropped) == (stage == Stage::Dropped),
            // A merge often closes the issue by itself, which a label for it must not undo.
            (None, Stage::Merged) if stage == Stage::Merged => true,
            (None, _) => !is_closed(issue),
        };
        let stale = |present: &&Value| {
            let is = |name: &str| same(name, label_name(present));
            self.names.iter().any(|(mapped, name)| *mapped != stage && is(name) && !is(CLOSED))
                && !label.is_some_and(is)
                && !self.kept.iter().any(|name| is(name))
        };
        let missing = |issue: &Value| label.filter(|name| !has_label(issue, name));

        // The state goes first, since an open issue that has lost its label is one to do.
        if !state_is_right(&issue) {
            api.set_closed(number, reason).await?;
        }
        api.relabel(number, missing(&issue), &issue["labels"].items().iter().filter(stale).collect::<Vec<_>>()).await?;
        let issue = api.issue(number).await?;
        if !state_is_right(&issue)
            || missing(&issue).is_some()
            || issue["labels"].items().iter().any(|label| stale(&label))
        {
            return Err(Error::Refused(format!(
                "the forge took the move of #{number} to {stage:?}, but did not make it"
            )));
        }
        Ok(())
    }
}
