//! Chooses the candidates that get a triage run now.

use atta_text::english;
use atta_wire::digest;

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

/// An earlier triage run. Its location has the name that the place has now.
#[derive(Debug, Clone)]
pub struct PastTriage {
    pub scope: String,
    pub location: String,
    pub digest: String,
    /// The time of the run's last change. For a run that filed an issue, this is when it filed it.
    pub at: i64,
    pub standing: TriageState,
}

/// Why a candidate gets no run.
pub struct Skip {
    pub reason: String,
    /// A limit is the reason, and not the candidate's own past.
    pub capped: bool,
}

/// Hashes a candidate's findings. Decay does not change the hash.
pub(super) fn digest_of(candidate: &Candidate) -> String {
    let mut findings: Vec<_> =
        candidate.findings.iter().map(|finding| (&finding.fingerprint, &finding.worker, finding.newest)).collect();
    findings.sort();
    digest(format!("{findings:?}"))
}

/// Returns for each candidate the reason why it is skipped, or `None` if it gets a run.
pub fn choose(candidates: &[Candidate], known: &[PastTriage], caps: Caps, now: i64) -> Vec<Option<Skip>> {
    let count = |counts: &dyn Fn(&PastTriage) -> bool| known.iter().filter(|past| counts(past)).count();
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
    let mut taken = 0;
    let decide = |candidate: &Candidate| {
        let place = (&candidate.hotspot.scope, &candidate.hotspot.location);
        let mut own = known.iter().rev().filter(|past| (&past.scope, &past.location) == place);
        let skipped = own.find_map(|past| match &past.standing {
            TriageState::Judging(run) => Some(english!("field.skipped_running", run)),
            TriageState::Open { url, .. } => Some(english!("field.skipped_open_issue", url)),
            TriageState::Settled { .. } => {
                (past.digest == digest_of(candidate)).then(|| english!("field.skipped_unchanged"))
            }
        });
        let capped = [
            (0, caps.candidates, "candidates"),
            (today, caps.issues_a_day, "issues_a_day"),
            (fixing, caps.open_fixes, "open_pull_requests"),
        ]
        .into_iter()
        .find(|(used, cap, _)| used + taken >= *cap);
        let skipped = skipped
            .map(|reason| Skip { reason, capped: false })
            .or(capped.map(|(_, cap, key)| Skip { reason: english!("field.skipped_cap", key, cap), capped: true }));
        taken += usize::from(skipped.is_none());
        skipped
    };
    candidates.iter().map(decide).collect()
}
