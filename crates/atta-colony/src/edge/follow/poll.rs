//! Reads one run's ticket and pull request, and tells the engine what has changed.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use atta_bus::{Journal, Sender};
use atta_connectors::forge;
use atta_flow::features::ticket::is_watched;
use atta_flow::model::{RunId, SleepReason};
use atta_flow::run::Run;
use atta_wire::{ForgeUpdate, Input, Pull, PullState, TicketNews, input};

use super::pull_request::{Reader, to_wire};
use crate::edge::comments::{Comments, PostedComment, WriteAccess};
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::deleted::{find_pull, find_stored_ticket};
use crate::edge::errors::{is_not_found, is_permanent};
use crate::edge::tickets;

/// A proxy or a forge in trouble can refuse one request, and that must not stop every run.
const REFUSALS_IN_A_ROW: u32 = 3;

/// Remembers what earlier polls learned about a run's pull request.
pub(super) struct PullMemory {
    /// Makes the next poll read all of it. The forge's stamp can miss a change that comes just after another.
    pub read_again: bool,
    pub read_at: Instant,
    /// Holds the head and the base for which `mergeable` was last computed.
    merged_for: (String, String),
    /// The forge has refused this many polls in a row.
    refusals: u32,
}

impl Default for PullMemory {
    fn default() -> Self {
        Self { read_again: false, read_at: Instant::now(), merged_for: Default::default(), refusals: 0 }
    }
}

pub(super) struct Poll<'a> {
    pub context: &'a RepoContext,
    pub connections: &'a Connections,
    /// Holds the open pull requests by number. It is `None` if they were not listed, and then none is read.
    pub open: Option<HashMap<u64, forge::Pull>>,
    /// Says why the forge has refused to list them.
    pub refusal: Option<String>,
    /// Caches the commit of each base branch.
    pub bases: HashMap<String, Option<String>>,
}

impl Poll<'_> {
    /// Reads the ticket and the pull request independently. If one of them fails, the other's changes are still sent.
    pub async fn read(&mut self, journal: &Journal, memory: &mut PullMemory) -> Result<()> {
        let (connections, run) = (self.connections, journal.run()?);
        let bots = connections.config.forge.as_ref().map_or(&[][..], |forge| &forge.bots);
        let mut reader =
            Reader { run, bots, secrets: connections.secrets(), access: WriteAccess::default(), comments: Vec::new() };
        let ticket = self.read_ticket(run, &mut reader).await;
        let pull = self.read_pull(run, &mut reader, memory).await;
        memory.read_again |= pull.is_err();
        let refusal = pull.as_ref().err().filter(|error| is_permanent(error)).map(ToString::to_string);
        let refusal = refusal.or(self.refusal.clone());
        memory.refusals = if refusal.is_some() { memory.refusals + 1 } else { 0 };
        let mut update = ForgeUpdate {
            pull: pull.as_ref().ok().cloned().flatten(),
            ticket: ticket.as_ref().ok().cloned().flatten(),
            comments: reader.comments,
            refusal: String::new(),
        };
        if let (Some(own), Some(PullState::Closed)) = (run.task().ticket(), update.pull.as_ref().map(Pull::state)) {
            // The ticket may be gone, and the pull request's end must be reported all the same.
            let digest = tickets::read::digest_of(connections, &own.id).await.unwrap_or_default();
            update.ticket.get_or_insert_default().last_digest = digest;
        }
        // News comes first, because it may end the wait. The next poll meets the refusal again.
        if update == ForgeUpdate::default() && run.status.sleep().is_some() && memory.refusals >= REFUSALS_IN_A_ROW {
            update.refusal = refusal.unwrap_or_default();
        }
        if update != ForgeUpdate::default() {
            let input = Input { kind: Some(input::Kind::ForgeUpdate(update)) };
            self.context.process.bus.send_input(Sender::Edge, &journal.key, &input).await?;
        }
        ticket.and(pull).map(drop)
    }

    async fn read_ticket(&self, run: &Run, reader: &mut Reader<'_>) -> Result<Option<TicketNews>> {
        let Some(ticket) = run.heard_ticket() else { return Ok(None) };
        let tracker = self.connections.tracker_for(ticket)?;
        let on = Comments::Ticket(tracker, &ticket.id);
        let posted = match on.read().await {
            Err(error) if is_not_found(&error) && find_stored_ticket(tracker, ticket).await?.is_none() => Vec::new(),
            posted => posted?,
        };
        if run.task().bug_report().is_some() {
            return reader.slash_commands(on, until_another_run(&posted, &run.header.id)).await.map(|()| None);
        }
        reader.slash_commands(on, &posted).await?;
        if let Some(news) = tickets::claims::loss(tracker, &posted, &run.header.id).await? {
            return Ok(Some(news).filter(|news| news.taken_by != run.items.taken_by));
        } else if !is_watched(run) {
            return Ok(None);
        }
        // Edits to the ticket of a halted run are looked for when the run continues.
        let known = run.items.edited.as_ref().unwrap_or(run.task());
        let digest = run.status.halt().is_none().then_some(known.digest.as_str());
        let changes = tickets::read::changes(self.connections, ticket, digest).await?;
        Ok(Some(changes).filter(|changes| *changes != TicketNews::default()))
    }

    /// Returns the pull request if it has changed.
    async fn read_pull(&mut self, run: &Run, reader: &mut Reader<'_>, memory: &mut PullMemory) -> Result<Option<Pull>> {
        let (Some(known), Some(open)) = (&run.pull.latest, &mut self.open) else { return Ok(None) };
        let forge = self.connections.forge()?;
        let seen = match open.remove(&known.number) {
            Some(seen) => Some(seen),
            None => find_pull(forge, known.number).await?,
        };
        let Some(seen) = seen else { return Ok(Some(Pull { state: PullState::Closed.into(), ..known.clone() })) };
        let Pull { state, draft, head, url, .. } = to_wire(&seen);
        let moved = head != known.head;
        let details = if moved { to_wire(&seen) } else { known.clone() };
        let mut now = Pull { state, draft, head, url, stamp: seen.stamp.clone(), ..details };
        if seen.state == forge::PullState::Open {
            let (changed, base) = (moved || seen.stamp != known.stamp, self.base(&seen.base).await?);
            if (changed || memory.read_again || run.awaits_ci())
                && self.context.process.release(&run.placement.release).await?.config.reads_ci()
            {
                reader.ci(forge, &self.context.process.bus, &mut now, base.as_deref()).await?;
            }
            // The findings that came before a CI result belong in the same round, so they are read after it.
            let awaits_bots = run.status.sleep().is_some_and(|sleep| sleep.reason == SleepReason::Bots);
            if changed || memory.read_again || awaits_bots || now.ci != known.ci {
                reader.discussion(forge, &mut now).await?;
                memory.read_at = Instant::now();
            }
            memory.read_again = changed;
            let (known_head, known_base) = &memory.merged_for;
            if let Some(base) =
                base.filter(|base| now.mergeable.is_none() || (&now.head, base) != (known_head, known_base))
            {
                // git is asked, because forges compute this late, and some never do for a draft.
                let origin = self.connections.at_forge(&self.context.repository.origin, false).await?;
                let merges =
                    origin.merges_cleanly((&seen.branch, &(&seen.head).into()), (&seen.base, &(&base).into())).await;
                now.mergeable = merges
                    .inspect_err(|error| tracing::warn!(run = %run.header.id, "{error:#}"))
                    .ok()
                    .or(seen.mergeable);
                memory.merged_for = (now.head.clone(), base);
            }
        }
        Ok((now != *known).then_some(now))
    }

    async fn base(&mut self, branch: &str) -> Result<Option<String>> {
        if !self.bases.contains_key(branch) {
            let head = self.connections.forge()?.branch_head(branch).await?;
            self.bases.insert(branch.to_owned(), head);
        }
        Ok(self.bases[branch].clone())
    }
}

/// Once another run has written on an investigation's ticket, such as the one that makes the fix, orders are for that run.
fn until_another_run<'a>(posted: &'a [PostedComment], run: &RunId) -> &'a [PostedComment] {
    let own = posted.iter().rposition(|one| one.write_key(run).is_some()).unwrap_or(0);
    let is_other = |one: &PostedComment| one.has_marker() && one.write_key(run).is_none();
    &posted[..posted[own..].iter().position(is_other).map_or(posted.len(), |place| own + place)]
}
