//! A run in brief, for lists and for the warden.

use atta_text::headline;
use atta_wire::Summary;

use crate::run::Run;
use crate::view::Breakdown;

/// How often the work was written: once, and again each time that it was sent back.
fn rounds(run: &Run) -> u32 {
    let written =
        run.visits.iter().filter(|visit| visit.outcome.is_some() && visit.turns.iter().any(|turn| turn.part.writes));
    let steps: Vec<&String> = written.map(|visit| &visit.path).collect();
    let first_times = std::collections::BTreeSet::from_iter(&steps).len();
    (steps.len() - first_times + usize::from(!steps.is_empty())) as u32
}

pub fn summarise(run: &Run) -> Summary {
    let (ended_at, ended_badly) = run.ended.unwrap_or_default();
    let matter = run.task.matter.as_ref();
    let url = |ticket: Option<&atta_wire::Ticket>| ticket.map(|ticket| ticket.url.clone()).unwrap_or_default();
    Summary {
        flow: run.flow.clone(),
        track: run.track.clone(),
        pool: run.pool.clone(),
        release: run.release.chars().take(10).collect(),
        title: headline(&run.task.title, 100),
        state: run.state().into(),
        reason: run.halt.as_ref().map(|halt| halt.reason.clone()).unwrap_or_default(),
        step: run.step().unwrap_or_default().to_owned(),
        requester: run.requester.clone(),
        created_at: run.created_at,
        updated_at: run.updated_at,
        halted_at: run.halted_at,
        ended_at,
        ended_badly,
        done_at: run.done_at.unwrap_or_default(),
        usd: Breakdown::of([run]).total.usd,
        rounds: rounds(run),
        pr_url: run.outside.pull.as_ref().map(|pull| pull.url.clone()).unwrap_or_default(),
        pr_outcome: run.outside.outcome().unwrap_or_default().to_owned(),
        pr_ended_at: run.outside.ended_at.unwrap_or_default(),
        ticket_url: url(run.ticket()),
        issue_url: url(crate::features::triage::filed(run)),
        trial: run.trial,
        draw: run.draw.clone().map(|draw| atta_wire::Draw { stable_release: String::new(), ..draw }),
        canary_workers: run.canary_workers,
        open_proposals: run.proposals.len().saturating_sub(run.decisions.len()) as u32,
        agent_millis: run.agent_millis(),
        scope: matter.map(|matter| matter.scope.clone()).unwrap_or_default(),
        location: matter.map(|matter| matter.location.clone()).unwrap_or_default(),
    }
}
