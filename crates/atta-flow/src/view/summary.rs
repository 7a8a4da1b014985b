//! The summary of a run, which lists and the warden read instead of its log.

use std::collections::BTreeSet;
use std::time::Duration;

use atta_text::headline;
use atta_wire::Summary;

use crate::features::triage;
use crate::model::{PullOutcome, StepPath};
use crate::run::{Deed, HumanAction, Run};

/// Counts how often the work was written: once, and again each time that it was sent back.
fn rounds(run: &Run) -> u32 {
    let written = run.history.rounds.iter().filter(|round| round.outcome.is_some() && round.has_writer());
    let (mut steps, mut count, mut last) = (BTreeSet::<&StepPath>::new(), 0, None);
    for round in written {
        // A ticket's revision is written in a step of its own.
        let is_revision = |action: &HumanAction| {
            matches!(action.what, Deed::AskedForRevision(_)) && Some(action.at) >= last && action.at <= round.at
        };
        count += u32::from(
            !steps.insert(&round.path) || last.is_none() || run.history.human_actions.iter().any(is_revision),
        );
        last = Some(round.at.after(Duration::from_micros(1)));
    }
    count
}

pub fn summarise(run: &Run) -> Summary {
    let (ended_at, ended_badly) = run.status.first_end.map_or((0, false), |end| (end.at.0, end.failed));
    let subject = run.task().hot_location();
    let also = subject.filter(|subject| !subject.related.is_empty()).map(|_| triage::places(run)).unwrap_or_default();
    let url = |ticket: Option<&atta_wire::Ticket>| ticket.map(|ticket| ticket.url.clone()).unwrap_or_default();
    Summary {
        flow: run.header.flow.clone(),
        track: run.placement.track.clone(),
        pool: run.placement.pool.clone(),
        release: run.placement.release.chars().take(10).collect(),
        title: headline(&run.task().title, 100),
        state: run.state().into(),
        reason: run.status.halt().map(|halt| halt.reason.to_string()).unwrap_or_default(),
        step: run.step().map(ToString::to_string).unwrap_or_default(),
        requester: run.header.requester.clone(),
        created_at: run.header.created_at.0,
        updated_at: run.status.updated_at.0,
        halted_at: run.status.halted_at.0,
        ended_at,
        ended_badly,
        done_at: run.status.done_at.unwrap_or_default().0,
        usd: run.usage().usd,
        rounds: rounds(run),
        pr_url: run.pull.url().unwrap_or_default().to_owned(),
        pr_outcome: run.pull_outcome().map_or("", PullOutcome::name).to_owned(),
        pr_ended_at: run.pull.ended_at.unwrap_or_default().0,
        ticket_url: url(run.ticket()),
        issue_url: url(triage::filed(run)),
        joined_url: url(triage::joined(run).and_then(|joined| joined.ticket.as_ref())),
        also: also.iter().skip(1).map(|place| triage::place_key(&place.scope, &place.location)).collect(),
        trial: !run.header.is_listed(),
        draw: run.header.draw.clone().map(|draw| atta_wire::Draw { stable_release: String::new(), ..draw }),
        canary_workers: run.placement.canary_workers,
        open_proposals: run.results.proposals.len().saturating_sub(run.results.decisions.len()) as u32,
        agent_millis: run.agent_millis(),
        scope: subject.map(|subject| subject.scope.clone()).unwrap_or_default(),
        location: subject.map(|subject| subject.location.clone()).unwrap_or_default(),
    }
}
