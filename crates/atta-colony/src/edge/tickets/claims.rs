//! Claims a ticket on its tracker, so that two colonies take it once.

use anyhow::{Result, bail};
use atta_bus::{Journal, RunKey};
use atta_client::ticket_flow;
use atta_connectors::Error;
use atta_connectors::tracker::Tracker;
use atta_flow::features::ticket::claims::{self, Claim, Mark};
use atta_flow::model::{RunId, WriteKey};
use atta_text::{Language, english};
use atta_wire::{Problem, ReadTicket, TicketNews};

use crate::edge::comments::{Comments, PostedComment, marker_key, parse_marker_key};
use crate::edge::context::RepoContext;

/// Anyone can type a marker, so one from another account counts only if that account may work on the project.
async fn marks(tracker: &dyn Tracker, posted: &[PostedComment]) -> Result<Vec<Mark>> {
    let mut marks: Vec<Mark> = Vec::new();
    for posted in posted {
        let Some((run, key)) =
            posted.key.as_ref().or(posted.foreign_key.as_ref()).and_then(|key| parse_marker_key(key))
        else {
            continue;
        };
        let account = posted.author.login.clone();
        let is_trusted = posted.key.is_some()
            || marks.iter().any(|known| known.account == account)
            || match tracker.may_claim(&account).await {
                // Doing a ticket twice is worse than leaving it, and the claim's author is shown.
                Err(Error::Forbidden(_)) => true,
                answer => answer?,
            };
        marks.extend(is_trusted.then_some(Mark { run, key, account }));
    }
    Ok(marks)
}

async fn read_marks(tracker: &dyn Tracker, ticket: &str) -> Result<Vec<Mark>> {
    marks(tracker, &Comments::Ticket(tracker, ticket).read().await?).await
}

/// Returns the latest claim, unless it is this colony's. `next` is the id of this colony's next run for the ticket.
async fn foreign<'a>(context: &RepoContext, marks: &'a [Mark], next: &RunId) -> Result<Option<Claim<'a>>> {
    let Some(claim) = claims::latest(marks).filter(|claim| claim.mark.run != *next) else { return Ok(None) };
    let mut journal = Journal::new(RunKey::new(&context.repository.name, &claim.mark.run));
    Ok((!context.process.bus.catch_up(&mut journal).await?).then_some(claim))
}

fn taken(holder: &Mark, url: &str, flow: &str) -> Problem {
    let message = english!("start_run.claimed", run = holder.run, account = holder.account);
    Problem::new(message, english!("start_run.claimed_hint", url, flow))
}

/// Makes the loop leave a ticket that another colony has, or has ended without success.
pub(in crate::edge) async fn reserve(context: &RepoContext, read: &mut ReadTicket) -> Result<()> {
    let Some((task, ticket)) = read.task.as_ref().and_then(|task| Some((task, task.ticket()?))) else { return Ok(()) };
    let connections = context.connections()?;
    let marks = read_marks(connections.tracker()?, &ticket.id).await?;
    if marks.is_empty() {
        return Ok(());
    }
    let next = context.process.bus.runs_of_ticket(&context.repository.name, &ticket.id).await?.1.run;
    match foreign(context, &marks, &next).await? {
        Some(Claim { mark, release: None }) => {
            let Problem { message, hint, .. } = taken(mark, &ticket.url, ticket_flow(&connections.config));
            read.reservation = format!("{message}; {hint}");
        }
        Some(Claim { mark, release: Some(release) }) if release.releases(&task.digest) => {
            read.reservation = english!("start_run.ended_elsewhere", run = mark.run);
        }
        Some(_) | None => {}
    }
    Ok(())
}

/// Posts the claim, and reads the ticket again to see whether another colony was first. It may be repeated.
pub(in crate::edge) async fn claim(context: &RepoContext, wanted: atta_wire::Claim) -> Result<()> {
    let (connections, run) = (context.connections()?, RunId::from(&wanted.run));
    let (tracker, ticket) = (connections.tracker()?, wanted.ticket.unwrap_or_default());
    let refusal = |holder: &Mark| taken(holder, &ticket.url, &wanted.flow);
    if context.process.has_lost_state().await? {
        let stop = atta_warden::stops::state_lost();
        bail!(Problem::new(english!("stop.raised", message = stop.message, lifts = stop.lifts), ""));
    }
    // Two starts in this colony ask for the same run, and must not post its claim twice.
    let _lock = context.process.exclusive(format!("claim {run}")).await;
    let known = read_marks(tracker, &ticket.id).await?;
    let holder = claims::latest(&known).filter(|claim| claim.release.is_none()).map(|claim| claim.mark);
    let rival = foreign(context, &known, &run).await?.filter(|claim| claim.release.is_none()).map(|claim| claim.mark);
    match (holder, rival) {
        (Some(holder), _) if holder.run == run => return Ok(()),
        (_, Some(rival)) if !wanted.take_over => bail!(refusal(rival)),
        _ => {}
    }
    // A claim that lost earlier may still be there, because some trackers cannot remove a comment.
    let is_plain = holder.is_none() && !known.iter().any(|mark| mark.is_claim_of(&run));
    let key = marker_key(&run, &if is_plain { WriteKey::Claim } else { WriteKey::TakeOver }.to_string());
    let text = claims::comment(Language::named(&wanted.language), &run, rival.map(|rival| &rival.run));
    tracker.note(&ticket.id, &key, &text, None).await?;

    let posted = Comments::Ticket(tracker, &ticket.id).read().await?;
    let now = marks(tracker, &posted).await?;
    let winner = claims::latest(&now).map(|claim| claim.mark).filter(|winner| winner.run != run);
    let own = posted.iter().filter(|posted| posted.key.as_ref() == Some(&key));
    for needless in own.skip(usize::from(winner.is_none())) {
        tracker.remove_note(&ticket.id, &needless.id).await?;
    }
    winner.map_or(Ok(()), |winner| Err(refusal(winner).into()))
}

/// Returns the news for a run whose ticket another run has taken over.
pub(in crate::edge) async fn loss(
    tracker: &dyn Tracker,
    posted: &[PostedComment],
    run: &RunId,
) -> Result<Option<TicketNews>> {
    let marks = marks(tracker, posted).await?;
    Ok(claims::successor(&marks, run).map(|run| TicketNews {
        closed: true,
        taken_by: run.to_string(),
        ..TicketNews::default()
    }))
}
