//! The data of CI, for both GitHub and GitLab.

use crate::Ci;

#[derive(Clone)]
pub struct Check {
    pub id: u64,
    pub commit: String,
    /// This is `None` for a result that another service has reported, which is not a job.
    pub pipeline: Option<u64>,
    pub name: String,
    pub state: Ci,
    pub log: String,
    /// GitLab gives this status to a job that has not begun: `manual` or `created`.
    pub held: Option<&'static str>,
    /// On GitHub, an action has made this check run to show a report.
    pub is_report: bool,
}

/// A workflow run of GitHub, or a pipeline of GitLab.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub id: u64,
    pub commit: String,
    /// This is the workflow's name, or that of the job that triggered a child pipeline.
    pub name: String,
    pub event: String,
    pub parent: Option<u64>,
    /// A pipeline for merged results runs on a merge of this commit.
    pub merges: Option<String>,
    /// This is the outcome if it does not follow from the jobs.
    pub outcome: Option<Ci>,
}
