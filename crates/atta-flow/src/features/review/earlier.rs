//! What a role is told of the reviews before its own.

use std::collections::BTreeSet;

use atta_wire::{Brief, Finding, HandOver};

use crate::definition::RunPlan;
use crate::run::{Round, RoundPart, Run};

/// The summaries of all work items share this much, so that a ticket with many children still has a short brief.
const SUMMARY_BYTES: usize = 40_000;

atta_text::patterns! {
    FINDING_ID = r"(?-u)\bF[0-9]+\b";
}

/// Returns true if the editor also has to look for defects, because the critic does not.
pub(crate) fn reviews_alone(run: &Run, plan: &RunPlan, round: &Round, role: &str) -> bool {
    let is_left_out = |part: &RoundPart| part.role == "critic" && part.skipped;
    role == "editor"
        && run.work.changed()
        && (!plan.roles.contains_key("critic") || round.parts.iter().any(is_left_out))
}

/// Gives a reviewer of the whole change the last hand-over and the last review of each work item.
pub(crate) fn add_item_reviews(run: &Run, brief: &mut Brief) {
    let room = SUMMARY_BYTES / run.items.finished.len().max(1) / 2;
    let shortened = |(round, part): (&Round, &RoundPart)| {
        let mut from = run.hand_over(round, part);
        if from.summary.len() > room {
            from.summary = format!("{}…", &from.summary[..from.summary.floor_char_boundary(room)]);
        }
        from
    };
    let mut hand_overs = Vec::new();
    for (item, _) in run.items.all().filter(|(item, _)| run.items.finished.contains(item)) {
        let rounds = run.history.rounds.iter().filter(|round| round.outcome.is_some());
        let rounds = rounds.filter(|round| round.path.item().as_ref() == Some(&item));
        let parts = rounds.flat_map(|round| round.parts.iter().map(move |part| (round, part)));
        let parts = Vec::from_iter(parts.filter(|(_, part)| part.role_result().is_some()));
        hand_overs.extend(parts.iter().copied().rfind(|(_, part)| part.writes).map(shortened));
        let reviews = Vec::from_iter(parts.into_iter().filter(|(_, part)| part.reviews));
        let Some((&(round, last), earlier)) = reviews.split_last() else { continue };
        brief.is_reviewed = run.items.all().count() == 1 && round.tree == run.work.head.tree;
        // The reviewer judges the criteria itself, so it is not shown the earlier verdicts on them.
        brief.earlier_reviews.push(HandOver { output: String::new(), ..shortened((round, last)) });
        brief.cited.extend(earlier.iter().flat_map(|(_, part)| part.findings()).cloned());
    }
    // The tests' author made the assumptions before the work began. The hand-overs say what came of them.
    if !hand_overs.is_empty() {
        brief.assumptions.clear();
    }
    brief.inputs.splice(..0, hand_overs);
}

/// Adds the findings that hand-overs name by id. A reviewer is still not shown those of its own step.
pub(crate) fn add_cited_findings(run: &Run, round: &Round, brief: &mut Brief) {
    let shown = || brief.inputs.iter().chain(&brief.objections).chain(&brief.earlier_reviews);
    let named = shown().flat_map(|from| FINDING_ID.find_iter(&from.summary)).map(|id| id.as_str());
    let is_of_this_step = |finding: &&Finding| round.parts.iter().any(|part| part.role == finding.role);
    let cited = named.filter_map(|id| run.review.finding(id)).filter(|finding| !is_of_this_step(finding));
    let mut known = BTreeSet::from_iter(shown().flat_map(|from| &from.findings).map(|finding| &finding.id));
    let cited = brief.cited.iter().chain(cited).filter(|finding| known.insert(&finding.id)).cloned().collect();
    brief.cited = cited;
}
