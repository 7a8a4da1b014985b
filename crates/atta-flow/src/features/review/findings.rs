//! Gives findings ids that stay the same from round to round.

use atta_text::Gist;
use atta_wire::{Finding, RoleResult, Severity, Verdict};

use crate::run::Run;

/// Gives each finding its id, lowers the severity of waived ones, and drops disputes of findings that are not open.
pub(crate) fn identify(run: &Run, role: &str, result: &mut RoleResult) {
    let own = run.review.findings.iter().filter(|known| known.role == role && known.comment.is_none());
    let mut earlier: Vec<(&Finding, Gist)> = own.map(|known| (known, Gist::of(&known.text))).collect();
    let blocked = result.findings.iter().any(Finding::must_fix);
    let mut count = run.review.findings.len();
    for finding in &mut result.findings {
        let gist = Gist::of(&finding.text);
        // A waiver needs an exact match, because one changed word can describe another defect.
        let is_same = |known: &Finding, said: &Gist| {
            if run.review.waived.contains(&known.id) { *said == gist } else { said.matches(&gist) }
        };
        // A reviewer sees an id only when it is disputed, so any other id is one that it made up.
        let upheld = run
            .review
            .disputes
            .contains_key(&finding.id)
            .then(|| earlier.iter().position(|(known, _)| known.id == finding.id));
        let is_like = |(known, said): &(&Finding, Gist)| {
            // A criterion stays the same finding however its note is worded.
            let is_reworded = || known.file == finding.file && is_same(known, said);
            known.criterion == finding.criterion && (!finding.criterion.is_empty() || is_reworded())
        };
        let same = upheld.flatten().or_else(|| earlier.iter().position(is_like)).map(|index| earlier.remove(index).0);
        // A person who has waived a criterion is not asked again for the next reviewer.
        let is_waived_criterion = |known: &&Finding| {
            !known.criterion.is_empty() && known.criterion == finding.criterion && run.review.waived.contains(&known.id)
        };
        finding.id = match run.review.findings.iter().find(is_waived_criterion).or(same) {
            Some(known) => known.id.clone(),
            None => {
                count += 1;
                format!("F{count}")
            }
        };
        role.clone_into(&mut finding.role);
        if run.review.waived.contains(&finding.id) {
            finding.set_severity(Severity::Low);
        }
    }
    if blocked && result.verdict() == Verdict::Reject && !result.findings.iter().any(Finding::must_fix) {
        result.set_verdict(Verdict::Done);
    }
    let open = run.open_findings();
    result.disputes.retain(|dispute| !run.review.upheld.contains(&dispute.finding));
    result.disputes.retain(|dispute| open.iter().any(|finding| finding.id == dispute.finding && finding.must_fix()));
}
