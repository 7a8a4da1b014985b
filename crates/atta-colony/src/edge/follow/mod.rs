//! Polls the forge and the tracker for the runs that are followed, and tells the conductor what has changed.
//!
//! One listing covers all pull requests, and one of them is read only when there is cause.

pub(super) mod pull_request;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Journal, RunKey, Source};
use atta_connectors::forge;
use atta_flow::features::pull_request::minds_ticket;
use atta_git::origin::Origin;
use atta_wire::{Input, Pull, Sighting, State, TicketNews, input};
use tokio::time::sleep;

use self::pull_request::{Look, outline};
use crate::edge::comments::{Conversation, Writers};
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::tickets;

const TICK: Duration = Duration::from_secs(1);
/// In so many polls, one pull request is read in full though nothing says that it has changed.
const SPOT_CHECK: u64 = 2;

struct Followed {
    journal: Journal,
    stale: bool,
    /// A stamp can miss a change that came just after the last.
    again: bool,
    read_at: Instant,
    /// The head and the base for which `mergeable` was last worked out.
    merged_for: (String, String),
}

struct Poll<'a> {
    context: &'a RepoContext,
    connections: &'a Connections,
    open: HashMap<u64, forge::Pull>,
    /// By branch.
    bases: HashMap<String, Option<String>>,
}

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    let (bus, repo) = (&context.process.bus, &context.repository.name);
    let (mut followed, mut cursor, mut polls) = (BTreeMap::<RunKey, Followed>::new(), 0, 0);
    loop {
        let connections = context.connections().ok();
        let every = connections.as_ref().map_or(TICK, |connections| connections.config.poll());
        sleep(every.min(TICK)).await;
        let Some(connections) =
            connections.filter(|connections| connections.forge().is_ok() || connections.tracker().is_ok())
        else {
            continue;
        };
        for head in bus.log_heads(repo, cursor).await? {
            cursor = cursor.max(head.sequence);
            if head.followed {
                let fresh = |key: &RunKey| Followed {
                    journal: Journal::new(key.clone()),
                    stale: true,
                    again: false,
                    read_at: Instant::now(),
                    merged_for: Default::default(),
                };
                followed.entry(head.key).or_insert_with_key(fresh).stale = true;
            } else {
                followed.remove(&head.key);
            }
        }
        if followed
            .values()
            .any(|one| one.stale || one.journal.run.outside.pull.is_some() || one.journal.run.state() == State::Waiting)
        {
            context.process.stay();
        }
        if !followed.is_empty() && context.process.is_due(&format!("poll.{repo}"), every).await? {
            polls += 1;
            let _working = context.process.working("a poll");
            if let Err(error) = poll(&context, &connections, &mut followed, polls % SPOT_CHECK == 0).await {
                tracing::warn!("the forge could not be polled: {error:#}");
            }
            metrics::counter!("atta_forge_polls_total").increment(1);
        }
    }
}

async fn poll(
    context: &RepoContext,
    connections: &Connections,
    followed: &mut BTreeMap<RunKey, Followed>,
    spot_check: bool,
) -> Result<()> {
    for one in followed.values_mut().filter(|one| one.stale) {
        context.process.bus.catch_up(&mut one.journal).await?;
        one.stale = false;
    }
    let mut poll = Poll { context, connections, open: HashMap::new(), bases: HashMap::new() };
    if let Some(oldest) =
        followed.values_mut().filter(|one| one.journal.run.outside.pull.is_some()).min_by_key(|one| one.read_at)
    {
        oldest.again |= spot_check;
        poll.open = connections.forge()?.open_pulls().await?.into_iter().map(|pull| (pull.number, pull)).collect();
    }
    for (key, one) in followed {
        crate::runtime::activity::progress();
        if let Err(error) = poll.look_at(one).await {
            one.again = true;
            tracing::warn!(run = key.run, "its pull request or ticket could not be read: {error:#}");
        }
    }
    Ok(())
}

impl Poll<'_> {
    async fn look_at(&mut self, one: &mut Followed) -> Result<()> {
        let (connections, run) = (self.connections, &one.journal.run);
        let bots = connections.config.forge.as_ref().map_or(&[][..], |forge| &forge.bots);
        let mut look =
            Look { run, bots, secrets: connections.secrets(), writers: Writers::default(), remarks: Vec::new() };
        let mut ticket = None;
        if let Some(own) = run.task.ticket.as_ref().filter(|_| run.state() != State::Done) {
            look.orders(Conversation::Ticket(connections.tracker()?, &own.id)).await?;
            // Edits to a halted run's ticket are looked for once it moves again.
            let known = run.outside.edited.as_ref().unwrap_or(&run.task);
            if minds_ticket(run) {
                ticket =
                    Some(tickets::read::news(connections, &own.id, run.halt.is_none().then_some(&known.digest)).await?)
                        .filter(|news| *news != TicketNews::default());
            }
        }
        let mut pull = None;
        if let Some(known) = &run.outside.pull {
            let forge = connections.forge()?;
            let seen = match self.open.remove(&known.number) {
                Some(seen) => seen,
                None => forge.pull(known.number).await?,
            };
            let Pull { state, draft, head, url, .. } = outline(&seen);
            let moved = head != known.head;
            let mut now = Pull {
                state,
                draft,
                head,
                url,
                stamp: seen.stamp.clone(),
                ..if moved { outline(&seen) } else { known.clone() }
            };
            if seen.state == forge::PullState::Open {
                let (changed, base) = (moved || seen.stamp != known.stamp, self.base(&seen.base).await?);
                if changed || one.again || run.sleep.as_ref().is_some_and(|sleep| sleep.reason == "bots") {
                    look.discussion(forge, &mut now).await?;
                    one.read_at = Instant::now();
                }
                if changed || one.again || run.awaits_ci() {
                    look.ci(forge, &self.context.process.bus, &mut now, base.as_deref()).await?;
                }
                one.again = changed;
                if let Some(base) = base.filter(|base| {
                    now.mergeable.is_none() || (&now.head, base) != (&one.merged_for.0, &one.merged_for.1)
                }) {
                    // Forges work it out late, and some never do for a draft.
                    let origin: Origin = connections.at_forge(&self.context.repository.origin, false).await?;
                    let merges = origin.merges((&seen.branch, &seen.head), (&seen.base, &base)).await;
                    now.mergeable =
                        merges.inspect_err(|error| tracing::warn!(run = run.id, "{error:#}")).ok().or(seen.mergeable);
                    one.merged_for = (now.head.clone(), base);
                }
            }
            pull = (now != *known).then_some(now);
        }
        if pull.is_some() || ticket.is_some() || !look.remarks.is_empty() {
            let input = Input { kind: Some(input::Kind::Sighting(Sighting { pull, remarks: look.remarks, ticket })) };
            self.context.process.bus.send_input(Source::Edge, &one.journal.key, &input).await?;
        }
        Ok(())
    }

    async fn base(&mut self, branch: &str) -> Result<Option<String>> {
        if !self.bases.contains_key(branch) {
            let head = self.connections.forge()?.branch_head(branch).await?;
            self.bases.extend([(branch.to_owned(), head)]);
        }
        Ok(self.bases[branch].clone())
    }
}
