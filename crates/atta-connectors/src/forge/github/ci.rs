//! GitHub's check runs, workflow runs and statuses, and their conversion to one list of checks.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cut;
use crate::forge::common::{self, Identified, some};
use crate::forge::model::{CiCheck, CiOrigin, CiState};
use crate::json::nullable;

const ACTIONS: &str = "github-actions";

/// The state of a check run, a job or a workflow run.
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
    #[serde(flatten)]
    job: Job,
    #[serde(deserialize_with = "nullable")]
    app: CheckApp,
    #[serde(deserialize_with = "nullable")]
    check_suite: Option<Identified>,
    output: Output,
    details_url: Option<String>,
}

/// A job of Actions has the id, the name and the state of its check run.
#[derive(Deserialize)]
pub struct Job {
    id: u64,
    name: String,
    #[serde(flatten)]
    progress: Progress,
    #[serde(deserialize_with = "nullable")]
    html_url: Option<String>,
    /// A check run has none of these. A job that an action has made up for its report has none either.
    #[serde(default)]
    steps: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct CheckApp {
    #[serde(default)]
    slug: String,
}

#[derive(Default, Deserialize)]
struct Output {
    #[serde(deserialize_with = "nullable")]
    title: String,
    #[serde(deserialize_with = "nullable")]
    summary: String,
    #[serde(deserialize_with = "nullable")]
    text: String,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    workflow_id: u64,
    name: Option<String>,
    event: String,
    #[serde(flatten)]
    progress: Progress,
    check_suite_id: u64,
    html_url: String,
}

impl Job {
    pub fn check_run(self, run: &WorkflowRun) -> CheckRun {
        let (app, check_suite) = (CheckApp { slug: ACTIONS.into() }, Some(Identified { id: run.check_suite_id }));
        CheckRun { job: self, app, check_suite, output: Output::default(), details_url: None }
    }
}

impl CheckRun {
    fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }

    fn check(self, workflow: Option<&WorkflowRun>) -> CiCheck {
        let Job { id, name, progress, html_url, steps } = self.job;
        let (kind, origin) = match self.app.slug.as_str() {
            ACTIONS => ("job", CiOrigin::Job { id, run: workflow.map(|run| run.id) }),
            _ => ("check", CiOrigin::Other),
        };
        let state = match (progress.state(), workflow.map(|run| run.progress.state())) {
            // Only a job with `continue-on-error` can fail in a workflow run that succeeds.
            (CiState::Failed | CiState::Broken, Some(CiState::Passed)) if !steps.is_empty() => CiState::Skipped,
            (state, _) => state,
        };
        let mut output = vec![self.output.title, self.output.summary, self.output.text];
        output.retain(|part| !part.is_empty());
        CiCheck {
            identity: format!("{} {name}", workflow.map_or(self.app.slug, |run| run.workflow_id.to_string())),
            summary: cut(&output.join("\n"), 8000).into(),
            url: some(html_url).or(self.details_url).unwrap_or_default(),
            ..CiCheck::new(origin, format!("{kind}:{id}"), name, state)
        }
    }
}

impl WorkflowRun {
    /// Returns true if this run has succeeded although one of its check runs has not. Only its jobs can say why.
    pub fn needs_jobs(&self, runs: &[CheckRun]) -> bool {
        let has_failed = |run: &CheckRun| matches!(run.job.progress.state(), CiState::Failed | CiState::Broken);
        self.progress.state() == CiState::Passed
            && runs.iter().any(|run| run.suite() == Some(self.check_suite_id) && has_failed(run))
    }

    /// Returns a check for what this run's jobs do not show: it has more to do, or it has failed without a job.
    fn beyond(&self, jobs: &[CiState]) -> Option<CiCheck> {
        let state = match (self.progress.state(), self.progress.conclusion.as_str()) {
            _ if jobs.iter().any(|job| [CiState::Pending, CiState::Blocked].contains(job)) => return None,
            (state @ (CiState::Pending | CiState::Blocked), _) => state,
            (_, "failure" | "startup_failure") if jobs.is_empty() => CiState::Broken,
            (CiState::Passed | CiState::Failed | CiState::Broken | CiState::Skipped, _) => return None,
        };
        let (id, name) = (format!("workflow:{}", self.id), self.name.clone().unwrap_or_default());
        let (summary, url) = (self.progress.conclusion.replace('_', " "), self.html_url.clone());
        Some(CiCheck { summary, url, ..CiCheck::new(CiOrigin::Other, id, name, state) })
    }

    /// The runs of one workflow for one event replace each other.
    fn series(&self) -> String {
        format!("{} {}", self.workflow_id, self.event)
    }

    fn label(&self) -> String {
        format!("{}, {}", self.name.as_deref().unwrap_or_default(), self.event)
    }
}

/// Keeps the latest run of each name from each workflow, and of two with the same id the later one in `runs`. A rerun stays in its check suite, but a workflow that is
/// triggered again gets a new suite. So runs are grouped by suite only where their workflow is unknown.
pub fn checks(mut runs: Vec<CheckRun>, mut workflows: Vec<WorkflowRun>) -> Vec<CiCheck> {
    runs.sort_by_key(|run| run.job.id);
    workflows.sort_by_key(|run| run.id);
    let mut latest = BTreeMap::new();
    for workflow in BTreeMap::from_iter(workflows.iter().map(|run| (run.series(), run))).into_values() {
        let own = runs.iter().filter(|run| run.suite() == Some(workflow.check_suite_id));
        if let Some(check) = workflow.beyond(&Vec::from_iter(own.map(|run| run.job.progress.state()))) {
            latest.insert((check.name.clone(), check.id.clone()), (check, workflow.label()));
        }
    }
    for run in runs {
        let workflow = workflows.iter().find(|workflow| run.suite() == Some(workflow.check_suite_id));
        let suite = format!("{}, {}", run.app.slug, run.suite().unwrap_or(0));
        let (group, label) = workflow.map_or((suite.clone(), suite), |run| (run.series(), run.label()));
        latest.insert((run.job.name.clone(), group), (run.check(workflow), label));
    }
    let named = |(check, label): &(CiCheck, String)| match latest.keys().filter(|(name, _)| *name == check.name).count()
    {
        1 => check.clone(),
        _ => CiCheck { name: format!("{} ({label})", check.name), aliases: vec![check.name.clone()], ..check.clone() },
    };
    latest.values().map(named).collect()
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
    common::latest(statuses.into_iter().map(|Status { id, state, context, description: summary, target_url: url }| {
        let state = match state.as_str() {
            "success" => CiState::Passed,
            "failure" => CiState::Failed,
            "error" => CiState::Broken,
            _ => CiState::Pending,
        };
        (id, CiCheck { summary, url, ..CiCheck::new(CiOrigin::Other, format!("status:{id}"), context, state) })
    }))
}
