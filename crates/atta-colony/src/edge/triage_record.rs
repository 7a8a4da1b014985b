//! The facts about a triage run that later passes need. They are much smaller than the run.

use atta_field::triage::{PastTriage, TriageState};
use atta_flow::features::triage::{self, Class};
use atta_flow::model::RunId;
use atta_flow::run::Run;
use atta_wire::{Summary, Ticket};

#[derive(Clone)]
pub(crate) struct TriageRecord {
    pub run: RunId,
    pub class: Option<Class>,
    pub issue: Option<Ticket>,
    pub issue_title: String,
    /// Holds the scope and location of each cited deposit. It is empty for a file, which cannot join another file.
    pub cited: Vec<(String, String)>,
    pub known: PastTriage,
    /// The run's log has not been read, so this lacks the class, the issue and the digest.
    pub is_outline: bool,
}

impl TriageRecord {
    /// Returns the record of a run that is still judging. The caller sets another standing if it finds one.
    pub fn of(run: &Run) -> Self {
        let subject = triage::of(run);
        let cited = match subject.scope.as_str() {
            "file" => Vec::new(),
            _ => atta_field::triage::cited(&subject)
                .inspect_err(
                    |error| tracing::warn!(run = % run.header.id, "its cited deposits cannot be read: {error}"),
                )
                .unwrap_or_default(),
        };
        Self {
            run: run.header.id.clone(),
            class: triage::class(run),
            issue: triage::filed(run).cloned(),
            issue_title: triage::issue(run).map(|issue| issue.title).unwrap_or_default(),
            cited: cited.into_iter().map(|deposit| (deposit.scope, deposit.location)).collect(),
            known: PastTriage {
                scope: subject.scope,
                location: subject.location,
                digest: subject.digest,
                at: run.status.updated_at.0,
                standing: TriageState::Judging(run.header.id.to_string()),
            },
            is_outline: false,
        }
    }

    /// Stands for a run whose log is damaged. It keeps that run's number taken, and matches no location.
    pub fn unreadable() -> Self {
        Self { is_outline: false, ..Self::outline(RunId::default(), &Summary::default()) }
    }

    /// Returns what its summary says about a settled run. That is enough while its location is no candidate.
    pub fn outline(run: RunId, summary: &Summary) -> Self {
        let known = PastTriage {
            scope: summary.scope.clone(),
            location: summary.location.clone(),
            digest: String::new(),
            at: summary.updated_at,
            standing: TriageState::Settled { filed: !summary.issue_url.is_empty() },
        };
        Self { run, class: None, issue: None, issue_title: String::new(), cited: Vec::new(), known, is_outline: true }
    }

    pub fn is_at(&self, scope: &str, location: &str) -> bool {
        self.known.scope == scope && self.known.location == location
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.known.standing, TriageState::Settled { .. })
    }

    pub fn open_issue(&self) -> Option<&Ticket> {
        self.issue.as_ref().filter(|_| matches!(self.known.standing, TriageState::Open { .. }))
    }

    /// Returns true if the ticket loop is meant to fix the issue.
    pub fn is_for_loop(&self) -> bool {
        self.class == Some(Class::B1)
    }
}
