//! Which hot locations are worth a model call now.

use crate::Candidate;
use atta_wire::digest;

const DAY_MICROS: i64 = 86_400_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Caps {
    pub candidates: usize,
    pub issues_a_day: usize,
    pub open_fixes: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    /// Its run, which may yet file an issue.
    Judging(String),
    /// Its issue. `fixing` while that has a pull request, or is to get one.
    Open {
        url: String,
        fixing: bool,
    },
    Settled {
        filed: bool,
    },
}

/// An earlier matter, under the name that its location has now.
#[derive(Debug, Clone)]
pub struct Known {
    pub scope: String,
    pub location: String,
    pub digest: String,
    /// When its run last moved, which for a filed one is its filing.
    pub at: i64,
    pub standing: Standing,
}

/// Fading is no change.
pub(super) fn digest_of(candidate: &Candidate) -> String {
    let mut findings: Vec<_> =
        candidate.findings.iter().map(|finding| (&finding.fingerprint, &finding.worker, finding.newest)).collect();
    findings.sort();
    digest(format!("{findings:?}"))
}

/// For each candidate, why it is left, or `None` to take it up.
pub fn choose(candidates: &[Candidate], known: &[Known], caps: Caps, now: i64) -> Vec<Option<String>> {
    let count = |counts: &dyn Fn(&Known) -> bool| known.iter().filter(|matter| counts(matter)).count();
    let today = count(&|matter| match matter.standing {
        Standing::Judging(_) => true,
        Standing::Settled { filed: false } => false,
        _ => now - matter.at < DAY_MICROS,
    });
    let fixing = count(&|matter| matches!(matter.standing, Standing::Judging(_) | Standing::Open { fixing: true, .. }));
    let mut taken = 0;
    let decide = |candidate: &Candidate| {
        let place = (&candidate.hotspot.scope, &candidate.hotspot.location);
        let mut own = known.iter().rev().filter(|matter| (&matter.scope, &matter.location) == place);
        let left = own.find_map(|matter| match &matter.standing {
            Standing::Judging(run) => Some(format!("run {run} has it")),
            Standing::Open { url, .. } => Some(format!("it has an open issue, {url}")),
            Standing::Settled { .. } => {
                (matter.digest == digest_of(candidate)).then(|| "nothing has changed since it was judged".to_owned())
            }
        });
        let capped = [
            (today, caps.issues_a_day, "issues_a_day"),
            (fixing, caps.open_fixes, "open_pull_requests"),
            (0, caps.candidates, "candidates"),
        ]
        .into_iter()
        .find(|(used, cap, _)| used + taken >= *cap);
        let left = left.or(capped.map(|(_, cap, key)| format!("`{key}` under [integrator] is {cap}")));
        taken += usize::from(left.is_none());
        left
    };
    candidates.iter().map(decide).collect()
}
