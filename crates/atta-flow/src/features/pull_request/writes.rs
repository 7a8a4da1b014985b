//! The writes to a pull request that follow from a run's state.

use atta_wire::write::Kind;
use atta_wire::{CommentPlace, digest};

use super::describe;
use crate::definition::{ForgeRules, RunPlan};
use crate::features::branch::push::Publication;
use crate::features::evidence::pairs;
use crate::model::{Write, WriteKey};
use crate::run::Run;

pub(crate) fn description_and_hand_overs(run: &Run, plan: &RunPlan, publication: &Publication) -> Vec<Write> {
    let Some(rules) = plan.publishing.forge.as_ref().filter(|_| publication.updates_pull) else { return Vec::new() };
    let description = describe::description(run, rules);
    let version = digest(&description.body);
    let write = Write::new(WriteKey::Description, Kind::Description(description));
    let mut writes = vec![write.with_version(version).with_pictures(pairs::section(run).1)];
    writes.extend(hand_overs(run, rules));
    writes
}

/// Each role's result gets a comment, and so does any other result that sends the work back.
fn hand_overs(run: &Run, rules: &ForgeRules) -> Vec<Write> {
    let mut comments = Vec::new();
    for (index, round) in run.history.rounds.iter().enumerate().filter(|(_, round)| round.outcome.is_some()) {
        for (number, part) in round.parts.iter().enumerate() {
            let key = WriteKey::HandOver { round: index, part: number };
            let is_shown = part.role_result().is_some() || part.objects(&run.review.waived);
            if is_shown && (rules.fold || !run.outbox.delivered.contains_key(&key)) {
                comments.push((key, describe::hand_over(run, round, part)));
            }
        }
    }
    if !rules.fold {
        return comments.into_iter().map(|(key, body)| Write::comment(key, CommentPlace::Pull, body)).collect();
    }
    let bodies: Vec<String> = comments.into_iter().map(|(_, body)| body).collect();
    if bodies.is_empty() {
        return Vec::new();
    }
    let comment = Write::comment(WriteKey::HandOvers, CommentPlace::Pull, describe::folded(run, &bodies));
    vec![comment.with_version(bodies.len().to_string())]
}
