//! Polls the forge and the tracker for the runs that have a pull request or a ticket.
//!
//! One listing covers all pull requests. A pull request is read in full only when there is a reason to.

mod poll;
pub(super) mod pull_request;
mod rotation;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::{Journal, RunKey, Schedule};
use atta_connectors::forge;
use atta_supervisor::activity;
use atta_wire::{State, Summary};

use self::poll::{Poll, PullMemory};
use self::rotation::Dormant;
use super::connections::Connections;
use super::context::{PROMPT_GAP, RepoContext};
use super::errors::is_permanent;
use crate::runtime::news::Turns;

/// Once in this many polls, one pull request is read in full although nothing says that it has changed.
const SPOT_CHECK_EVERY: u64 = 2;
/// An investigation's ticket is read for this long after its last report.
const HEARS_FACTS: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default)]
struct Followed {
    state: State,
    halted_at: i64,
    has_pull: bool,
    /// Is true if the log has grown since the last poll.
    moved: bool,
    /// A dormant run keeps its journal only while each poll reads it.
    journal: Option<Journal>,
    last_poll: u64,
    /// Holds the number and stamp of the pull request as the run last recorded them.
    pull_stamp: Option<(u64, String)>,
    memory: PullMemory,
}

impl Followed {
    fn update(&mut self, summary: &Summary) {
        (self.state, self.halted_at) = (summary.state(), summary.halted_at);
        (self.has_pull, self.moved) = (!summary.pr_url.is_empty(), true);
    }

    fn is_dormant(&self) -> bool {
        match self.state {
            State::Failed | State::Stopped => true,
            State::Done => self.is_reported(),
            State::Running | State::Waiting | State::Cancelled | State::Unspecified => false,
        }
    }

    /// Only an investigation is followed when it is done and has no pull request.
    fn is_reported(&self) -> bool {
        self.state == State::Done && !self.has_pull
    }

    /// Returns true if the listing shows that the pull request has changed or is no longer open.
    fn pull_changed(&self, open: Option<&HashMap<u64, forge::Pull>>) -> bool {
        let known = self.pull_stamp.as_ref().zip(open);
        known.is_some_and(|((number, stamp), open)| open.get(number).is_none_or(|pull| pull.stamp != *stamp))
    }

    async fn poll(&mut self, key: &RunKey, poll: &mut Poll<'_>) -> Result<()> {
        let is_stale = self.moved || self.journal.is_none();
        let journal = self.journal.get_or_insert_with(|| Journal::new(key.clone()));
        if is_stale {
            poll.context.process.bus.catch_up(journal).await?;
            self.moved = false;
        }
        self.pull_stamp =
            journal.run.as_ref().and_then(|run| run.pull.latest.as_ref()).map(|pull| (pull.number, pull.stamp.clone()));
        poll.read(journal, &mut self.memory).await
    }
}

#[derive(Default)]
struct Follower {
    followed: BTreeMap<RunKey, Followed>,
    cursor: u64,
    polls: u64,
}

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let (mut news, mut follower) = (context.news(), Follower::default());
    loop {
        news.wait(TURNS.take(|| follower.follow(&context)).await?).await;
    }
}

impl Follower {
    /// Makes a poll if one is due. Returns the time until the next one, if there is anything to poll.
    async fn follow(&mut self, context: &RepoContext) -> Result<Option<Duration>> {
        let (process, repo) = (&context.process, &context.repository.name);
        // A worker that lacks the credentials leaves the polls to one that has them.
        let Some(connections) = context.connections().ok().filter(|own| own.forge().is_ok() || own.tracker().is_ok())
        else {
            return Ok(None);
        };
        for head in process.bus.log_heads(Some(repo), self.cursor).await? {
            self.cursor = self.cursor.max(head.sequence);
            match head.followed {
                true => self.followed.entry(head.key).or_default().update(&head.summary),
                false => drop(self.followed.remove(&head.key)),
            }
        }
        let oldest = atta_client::now() - HEARS_FACTS.as_micros() as i64;
        self.followed.retain(|_, run| !run.is_reported() || run.halted_at > oldest);
        let prompted = context.prompts.lock().pulls.take();
        if self.followed.is_empty() {
            return Ok(None);
        }
        let (schedule, every) = (Schedule::poll(repo), connections.config.poll());
        if self.followed.values().any(|run| run.moved || run.has_pull || run.state == State::Waiting) {
            process.stay(every);
        }
        for run in self.followed.values_mut() {
            let is_named = |pulls: &BTreeSet<u64>| run.pull_stamp.as_ref().is_some_and(|(own, _)| pulls.contains(own));
            run.memory.read_again |= prompted.as_ref().is_some_and(is_named);
        }
        if process.is_due(&schedule, every).await? || prompted.is_some() {
            self.polls += 1;
            let _working = activity::working("a poll");
            poll_all(context, &connections, &mut self.followed, self.polls).await;
            metrics::counter!("atta_forge_polls_total").increment(1);
        }
        if prompted.is_some() {
            activity::sleep(PROMPT_GAP).await;
        }
        Ok(Some(process.until_due(&schedule, every)))
    }
}

async fn list_open_pulls(connections: &Connections) -> Result<HashMap<u64, forge::Pull>> {
    Ok(connections.forge()?.open_pulls().await?.into_iter().map(|pull| (pull.number, pull)).collect())
}

/// A failure is logged, and holds up no other run.
async fn poll_all(
    context: &RepoContext,
    connections: &Connections,
    followed: &mut BTreeMap<RunKey, Followed>,
    number: u64,
) {
    let mut poll = Poll { context, connections, open: None, refusal: None, bases: HashMap::new() };
    let dormant = followed.iter().filter(|(_, run)| run.is_dormant());
    let dormant = dormant.map(|(key, run)| Dormant { key, halted_at: run.halted_at, last_poll: run.last_poll });
    let chosen: BTreeSet<RunKey> = rotation::choose(dormant.collect()).cloned().collect();
    let is_due = |key: &RunKey, run: &Followed| !run.is_dormant() || chosen.contains(key);
    if followed.values().any(|run| run.has_pull) {
        let listed = list_open_pulls(connections).await;
        listed.as_ref().err().into_iter().for_each(|error| context.doubt_access(error));
        poll.refusal = listed.as_ref().err().filter(|error| is_permanent(error)).map(ToString::to_string);
        poll.open = listed.inspect_err(|error| tracing::warn!("the pull requests could not be listed: {error:#}")).ok();
    }
    let with_pull = followed.iter_mut().filter(|(key, run)| run.has_pull && is_due(key, run));
    if let Some((_, oldest)) = with_pull.min_by_key(|(_, run)| run.memory.read_at) {
        oldest.memory.read_again |= number.is_multiple_of(SPOT_CHECK_EVERY);
    }
    for (key, run) in followed {
        if !is_due(key, run) && !run.pull_changed(poll.open.as_ref()) {
            (run.journal, run.moved) = (None, false);
            continue;
        }
        activity::progress();
        run.last_poll = number;
        if let Err(error) = run.poll(key, &mut poll).await {
            tracing::warn!(run = key.run.as_str(), "its pull request or ticket could not be read: {error:#}");
        }
    }
}
