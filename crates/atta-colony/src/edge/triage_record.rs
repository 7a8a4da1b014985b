//! The facts about a triage run that later passes need. They are much smaller than the run.

use atta_field::triage::{Judged, PastTriage, Ties, TriageState};
use atta_flow::features::triage::{self, Class};
use atta_flow::model::{HaltReason, RunId};
use atta_flow::run::Run;
use atta_wire::{HotLocation, Summary, Ticket};

#[derive(Clone)]
pub(crate) struct TriageRecord {
    pub run: RunId,
    pub class: Option<Class>,
    /// The issue that the run has filed or joined.
    pub issue: Option<Ticket>,
    /// What the run has joined is a pull request.
    pub is_pull: bool,
    pub issue_title: String,
    pub reasoning: String,
    /// Holds the scope and location of each cited deposit that is not about code. An alias can move such a deposit.
    pub cited: Vec<(String, String)>,
    /// The fingerprints that the matter is about, for each of the places in `known`.
    pub findings: Vec<Vec<String>>,
    pub known: PastTriage,
    /// The run's log has not been read, so this lacks the class, the issue, the digest and the other places.
    pub is_outline: bool,
    /// An outline knows only the hashes of its other places.
    pub also: Vec<String>,
}

impl TriageRecord {
    /// Returns the record of a run that is still judging. The caller sets another standing if it finds one.
    pub fn of(run: &Run) -> Self {
        let (places, joined) = (triage::places(run), triage::joined(run));
        let cited = places.iter().flat_map(|place| {
            atta_field::triage::cited(place)
                .inspect_err(
                    |error| tracing::warn!(run = % run.header.id, "its cited deposits cannot be read: {error}"),
                )
                .unwrap_or_default()
                .into_iter()
                .filter(|deposit| place.findings.contains(&deposit.finding()))
        });
        let is_pull = joined.is_some_and(|joined| joined.is_pull);
        let judged = |place: &HotLocation| Judged {
            scope: place.scope.clone(),
            location: place.location.clone(),
            // A pull request that is given up decides nothing, so the same findings are judged again.
            digest: if is_pull { String::new() } else { place.digest.clone() },
            findings: place.findings.clone(),
        };
        let has_decided = run.status.halt().is_some_and(|halt| halt.reason == HaltReason::Approval);
        Self {
            run: run.header.id.clone(),
            class: triage::class(run),
            issue: triage::followed(run).cloned(),
            is_pull,
            issue_title: triage::issue(run).map(|issue| issue.title).unwrap_or_default(),
            reasoning: triage::reasoning(run),
            cited: cited
                .filter(|deposit| !matches!(deposit.scope.as_str(), "file" | "function"))
                .map(|deposit| (deposit.scope, deposit.location))
                .collect(),
            findings: places.iter().map(|place| place.findings.clone()).collect(),
            known: PastTriage {
                places: places.iter().map(judged).collect(),
                ties: if has_decided { Ties::default() } else { Ties::of_run(&places[0]) },
                has_joined: joined.is_some(),
                at: run.status.updated_at.0,
                standing: TriageState::Judging(run.header.id.to_string()),
            },
            is_outline: false,
            also: Vec::new(),
        }
    }

    /// Stands for a run whose log is damaged. It keeps that run's number taken, and matches no location.
    pub fn unreadable() -> Self {
        Self { is_outline: false, ..Self::outline(RunId::default(), &Summary::default()) }
    }

    /// Returns what its summary says about a settled run. That is enough while none of its locations is a candidate.
    pub fn outline(run: RunId, summary: &Summary) -> Self {
        let place = Judged { scope: summary.scope.clone(), location: summary.location.clone(), ..Judged::default() };
        let known = PastTriage {
            places: vec![place],
            ties: Ties::default(),
            has_joined: !summary.joined_url.is_empty(),
            at: summary.updated_at,
            standing: TriageState::Settled { filed: !summary.issue_url.is_empty() },
        };
        Self {
            run,
            class: None,
            issue: None,
            is_pull: false,
            issue_title: String::new(),
            reasoning: String::new(),
            cited: Vec::new(),
            findings: Vec::new(),
            known,
            is_outline: true,
            also: summary.also.clone(),
        }
    }

    pub fn is_at(&self, scope: &str, location: &str) -> bool {
        self.known.place(scope, location).is_some()
            || (!self.also.is_empty() && self.also.contains(&triage::place_key(scope, location)))
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.known.standing, TriageState::Settled { .. })
    }

    pub fn open_issue(&self) -> Option<&Ticket> {
        self.issue.as_ref().filter(|_| matches!(self.known.standing, TriageState::Open { .. }))
    }

    /// Returns the open issue, if the run has filed it.
    pub fn own_open_issue(&self) -> Option<&Ticket> {
        self.open_issue().filter(|_| !self.known.has_joined)
    }

    /// Returns true if the ticket loop is meant to fix the issue.
    pub fn is_for_loop(&self) -> bool {
        self.class == Some(Class::B1)
    }
}
