//! The replies of GitHub's REST API, and their conversion to the common model.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::cut;
use crate::forge::common::{self, Identified, WireComment, some};
use crate::forge::model::{self, CiCheck, CiOrigin, CiState, Verdict};
use crate::json::nullable;

/// GitHub's limit is 65,536 characters, and it does not say how it counts them.
pub fn body(text: &str) -> &str {
    cut(text, 60_000)
}

#[derive(Default, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(alias = "__typename")]
    r#type: String,
}

impl From<User> for model::User {
    fn from(User { mut login, r#type }: User) -> Self {
        // GraphQL leaves out a bot's suffix, and a person may have the same name without it.
        if r#type == "Bot" && !login.ends_with("[bot]") {
            login += "[bot]";
        }
        Self { bot: login.ends_with("[bot]"), login }
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    pub node_id: String,
    html_url: String,
    pub state: String,
    #[serde(deserialize_with = "nullable")]
    merged_at: Option<String>,
    pub draft: Option<bool>,
    title: String,
    #[serde(deserialize_with = "nullable")]
    body: Option<String>,
    #[serde(deserialize_with = "nullable")]
    user: User,
    head: PullEnd,
    base: PullEnd,
    updated_at: String,
    // A list does not have these three.
    merged: Option<bool>,
    mergeable: Option<bool>,
    mergeable_state: Option<String>,
}

#[derive(Deserialize)]
struct PullEnd {
    r#ref: String,
    sha: String,
    /// This is null after a fork was deleted.
    #[serde(deserialize_with = "nullable")]
    repo: Option<Named>,
}

#[derive(PartialEq, Deserialize)]
struct Named {
    full_name: String,
}

impl From<Pull> for model::Pull {
    fn from(pull: Pull) -> Self {
        let conflicts = some(pull.mergeable_state).is_none_or(|state| state == "dirty");
        let changing =
            json!([pull.updated_at, pull.state, pull.draft, pull.title, pull.body, pull.head.sha, pull.base.r#ref]);
        Self {
            number: pull.number,
            url: pull.html_url,
            state: common::pull_state(&pull.state, pull.merged == Some(true) || pull.merged_at.is_some()),
            draft: pull.draft == Some(true),
            title: pull.title,
            body: pull.body.unwrap_or_default(),
            author: pull.user.into(),
            branch: pull.head.r#ref,
            fork: pull.head.repo != pull.base.repo,
            head: pull.head.sha,
            base: pull.base.r#ref,
            mergeable: pull.mergeable.filter(|mergeable| *mergeable || conflicts),
            stamp: common::stamp(&changing),
        }
    }
}

pub type Comment = WireComment<User>;

#[derive(Deserialize)]
pub struct Review {
    id: u64,
    state: String,
    #[serde(deserialize_with = "nullable")]
    user: User,
    #[serde(deserialize_with = "nullable")]
    body: String,
    #[serde(deserialize_with = "nullable")]
    commit_id: Option<String>,
}

impl Review {
    /// Returns `None` for a review that is not submitted or was dismissed.
    pub fn standing(self) -> Option<model::Review> {
        let verdict = match self.state.to_uppercase().as_str() {
            "PENDING" | "DISMISSED" => return None,
            "APPROVED" => Verdict::Approved,
            "CHANGES_REQUESTED" => Verdict::ChangesRequested,
            _ => Verdict::Commented,
        };
        let (id, commit) = (self.id.to_string(), some(self.commit_id));
        Some(model::Review { id, author: self.user.into(), verdict, body: self.body, commit })
    }
}

/// The state of a check run or of a workflow run.
#[derive(Deserialize)]
struct Progress {
    #[serde(deserialize_with = "nullable")]
    status: String,
    #[serde(deserialize_with = "nullable")]
    conclusion: String,
}

impl Progress {
    fn state(&self) -> CiState {
        match (self.status.as_str(), self.conclusion.as_str()) {
            ("waiting" | "action_required", _) | (_, "action_required") => CiState::Blocked,
            ("completed", "success") => CiState::Passed,
            ("completed", "failure") => CiState::Failed,
            ("completed", "neutral" | "skipped") => CiState::Skipped,
            ("completed", _) => CiState::Broken,
            _ => CiState::Pending,
        }
    }
}

#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    name: String,
    #[serde(flatten)]
    progress: Progress,
    #[serde(deserialize_with = "nullable")]
    app: CheckApp,
    #[serde(deserialize_with = "nullable")]
    check_suite: Option<Identified>,
    output: Output,
    #[serde(deserialize_with = "nullable")]
    html_url: Option<String>,
    details_url: Option<String>,
}

#[derive(Default, Deserialize)]
struct CheckApp {
    #[serde(default)]
    slug: String,
}

#[derive(Deserialize)]
struct Output {
    #[serde(deserialize_with = "nullable")]
    title: String,
    #[serde(deserialize_with = "nullable")]
    summary: String,
    #[serde(deserialize_with = "nullable")]
    text: String,
}

impl From<CheckRun> for CiCheck {
    fn from(run: CheckRun) -> Self {
        // The check run of an Actions job has the job's id.
        let (kind, origin) =
            if run.app.slug == "github-actions" { ("job", CiOrigin::Job(run.id)) } else { ("check", CiOrigin::Other) };
        let mut output = vec![run.output.title, run.output.summary, run.output.text];
        output.retain(|part| !part.is_empty());
        Self {
            origin,
            id: format!("{kind}:{}", run.id),
            name: run.name,
            state: run.progress.state(),
            summary: cut(&output.join("\n"), 8000).into(),
            url: some(run.html_url).or(run.details_url).unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    name: Option<String>,
    event: String,
    #[serde(flatten)]
    progress: Progress,
    check_suite_id: Option<u64>,
    html_url: String,
}

/// Keeps the latest run of each name from each workflow. A rerun stays in its check suite, but a workflow that is
/// triggered again gets a new suite. So runs are grouped by suite only where their workflow is unknown.
pub fn check_runs(mut runs: Vec<CheckRun>, workflows: &[WorkflowRun]) -> Vec<CiCheck> {
    runs.sort_by_key(|run| run.id);
    let mut latest = BTreeMap::new();
    for run in runs {
        let suite = run.check_suite.as_ref().map(|suite| suite.id);
        let (group, label) = match workflows.iter().find(|flow| suite.is_some() && flow.check_suite_id == suite) {
            Some(WorkflowRun { workflow_id, name, event, .. }) => {
                (format!("{workflow_id} {event}"), format!("{}, {event}", name.as_deref().unwrap_or_default()))
            }
            None => (format!("{} {}", run.app.slug, json!(suite)), format!("{}, {}", run.app.slug, json!(suite))),
        };
        latest.insert((run.name.clone(), group), (CiCheck::from(run), label));
    }
    let named = |(check, label): &(CiCheck, String)| match latest.keys().filter(|(name, _)| *name == check.name).count()
    {
        1 => check.clone(),
        _ => CiCheck { name: format!("{} ({label})", check.name), ..check.clone() },
    };
    latest.values().map(named).collect()
}

/// The workflows whose latest run waits for approval or could not start. Such a run has no job, and so no check run.
pub fn unstarted(mut workflows: Vec<WorkflowRun>) -> Vec<CiCheck> {
    workflows.sort_by_key(|run| run.id);
    let latest: BTreeMap<_, _> = workflows.into_iter().map(|run| (run.name.clone().unwrap_or_default(), run)).collect();
    let unstarted =
        |run: &WorkflowRun| matches!(run.progress.conclusion.as_str(), "action_required" | "startup_failure");
    let check = |(name, run): (String, WorkflowRun)| CiCheck {
        origin: CiOrigin::Other,
        id: format!("workflow:{}", run.id),
        name,
        state: run.progress.state(),
        summary: run.progress.conclusion.replace('_', " "),
        url: run.html_url,
    };
    latest.into_iter().filter(|(_, run)| unstarted(run)).map(check).collect()
}

#[derive(Deserialize)]
pub struct Status {
    id: u64,
    state: String,
    context: String,
    #[serde(deserialize_with = "nullable")]
    description: String,
    #[serde(deserialize_with = "nullable")]
    target_url: String,
}

/// Keeps the latest status of each name.
pub fn statuses(statuses: Vec<Status>) -> Vec<CiCheck> {
    common::latest(statuses.into_iter().map(
        |Status { id, state, context: name, description: summary, target_url: url }| {
            let state = match state.as_str() {
                "success" => CiState::Passed,
                "failure" => CiState::Failed,
                "error" => CiState::Broken,
                _ => CiState::Pending,
            };
            (id, CiCheck { origin: CiOrigin::Other, id: format!("status:{id}"), name, state, summary, url })
        },
    ))
}

#[derive(Deserialize)]
pub struct GitRef {
    pub object: GitObject,
}

#[derive(Deserialize)]
pub struct GitObject {
    pub sha: String,
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
    pub app_slug: String,
    pub permissions: AppPermissions,
}

#[derive(Deserialize)]
pub struct AppPermissions {
    pub contents: Option<String>,
}

#[derive(Deserialize)]
pub struct AppToken {
    pub token: String,
    pub expires_at: Timestamp,
}
