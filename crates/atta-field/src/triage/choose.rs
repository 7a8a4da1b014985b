//! Chooses the candidates that get a triage run now.

use atta_text::english;

use super::task::digest_of;
use super::ties::{CandidateTies, Ties, related};
use crate::Candidate;

const DAY_MICROS: i64 = 86_400_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Caps {
    pub candidates: usize,
    pub issues_a_day: usize,
    pub open_fixes: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TriageState {
    /// The run with this id is still deciding, and may file an issue.
    Judging(String),
    /// The run filed an issue. `fixing` is true while the issue has a pull request, or will get one.
    Open {
        url: String,
        fixing: bool,
    },
    Settled {
        filed: bool,
    },
}

/// A location that a triage run has judged. It has the name that the place has now.
#[derive(Debug, Clone, Default)]
pub struct Judged {
    pub scope: String,
    pub location: String,
    pub digest: String,
    /// The findings there that the run is about. An empty list stands for all.
    pub findings: Vec<String>,
}

/// An earlier triage run.
#[derive(Debug, Clone)]
pub struct PastTriage {
    /// The run's own location comes first, and then those that it has taken in.
    pub places: Vec<Judged>,
    /// Candidates that meet these wait for the run. They are empty once it can take in no more.
    pub ties: Ties,
    /// The run follows an issue that it has not filed.
    pub has_joined: bool,
    /// The time of the run's last change. For a run that filed an issue, this is when it filed it.
    pub at: i64,
    pub standing: TriageState,
}

impl PastTriage {
    pub fn place(&self, scope: &str, location: &str) -> Option<&Judged> {
        self.places.iter().find(|place| place.scope == scope && place.location == location)
    }
}

/// What judges a related candidate first.
#[derive(Debug, Clone, PartialEq)]
pub enum Awaited {
    Run(String),
    /// The run that this pass starts for the candidate at this position.
    Candidate(usize),
}

/// Why a candidate gets no run.
pub struct Skip {
    pub reason: String,
    /// A limit is the reason, and not the candidate's own past.
    pub capped: bool,
    pub waits_for: Option<Awaited>,
}

/// Returns the candidate's findings that open issues cite, if it has others too. Those others may be a candidate by
/// themselves.
pub fn cited_by_issues(candidate: &Candidate, known: &[PastTriage]) -> Option<Vec<String>> {
    let open = known.iter().filter(|past| matches!(past.standing, TriageState::Open { .. }));
    let places = open.filter_map(|past| past.place(&candidate.hotspot.scope, &candidate.hotspot.location));
    let cited = Vec::from_iter(places.flat_map(|place| &place.findings));
    let (held, free): (Vec<_>, Vec<_>) =
        candidate.findings.iter().map(|finding| finding.fingerprint.clone()).partition(|it| cited.contains(&it));
    (!held.is_empty() && !free.is_empty()).then_some(held)
}

/// Returns the reason if an earlier run covers the candidate.
pub fn held(candidate: &Candidate, known: &[PastTriage]) -> Option<String> {
    known.iter().rev().find_map(|past| {
        let place = past.place(&candidate.hotspot.scope, &candidate.hotspot.location)?;
        match &past.standing {
            TriageState::Judging(run) => Some(english!("field.skipped_running", run)),
            TriageState::Open { url, .. } => {
                let is_cited = candidate.findings.iter().any(|finding| place.findings.contains(&finding.fingerprint));
                (is_cited || place.findings.is_empty()).then(|| english!("field.skipped_open_issue", url))
            }
            TriageState::Settled { .. } => {
                (place.digest == digest_of(candidate)).then(|| english!("field.skipped_unchanged"))
            }
        }
    })
}

/// Returns for each candidate the reason why it is skipped, or `None` if it gets a run. `ties` has an entry for each
/// candidate, which is `None` if it is [`held`]. The pass has already `started` so many runs.
pub fn choose(
    candidates: &[Candidate],
    ties: &[Option<CandidateTies>],
    known: &[PastTriage],
    (caps, started): (Caps, usize),
    now: i64,
) -> Vec<Option<Skip>> {
    let count =
        |counts: &dyn Fn(&PastTriage) -> bool| known.iter().filter(|past| !past.has_joined && counts(past)).count();
    let today = count(&|past| match past.standing {
        TriageState::Judging(_) => true,
        TriageState::Settled { filed: false } => false,
        TriageState::Open { .. } | TriageState::Settled { filed: true } => now - past.at < DAY_MICROS,
    });
    let fixing = count(&|past| match past.standing {
        TriageState::Judging(_) => true,
        TriageState::Open { fixing, .. } => fixing,
        TriageState::Settled { .. } => false,
    });
    let judging = known.iter().filter_map(|past| match &past.standing {
        TriageState::Judging(run) => {
            Some((Awaited::Run(run.clone()), past.places.first()?.location.as_str(), past.ties.clone()))
        }
        TriageState::Open { .. } | TriageState::Settled { .. } => None,
    });
    let (mut judging, mut taken) = (Vec::from_iter(judging), 0);
    let mut skips = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let mut own = ties[index].as_ref().map(|own| own.all.clone()).unwrap_or_default();
        // Two runs that are shown the same candidate could both take it in.
        related(ties, index).into_iter().filter_map(|other| ties[other].as_ref()).for_each(|it| own.merge(&it.all));
        let waits = judging.iter().find(|(.., theirs)| own.meets(theirs)).map(|(awaited, location, _)| Skip {
            reason: english!("field.skipped_related", location),
            capped: false,
            waits_for: Some(awaited.clone()),
        });
        let capped = [
            (started, caps.candidates, "candidates"),
            (today, caps.issues_a_day, "issues_a_day"),
            (fixing, caps.open_fixes, "open_pull_requests"),
        ]
        .into_iter()
        .find(|(used, cap, _)| used + taken >= *cap);
        let capped = capped.map(|(_, cap, key)| english!("field.skipped_cap", key, cap));
        let skip = held(candidate, known).map(|reason| Skip { reason, capped: false, waits_for: None });
        let skip = skip.or(waits).or(capped.map(|reason| Skip { reason, capped: true, waits_for: None }));
        if skip.is_none() {
            taken += 1;
            judging.push((Awaited::Candidate(index), &candidate.hotspot.location, own));
        }
        skips.push(skip);
    }
    skips
}
