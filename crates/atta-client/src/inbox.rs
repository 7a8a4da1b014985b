//! The inbox: everything that waits for a person.
//!
//! All kinds are counted, sorted and paged together. To add a kind, give it a variant of `Entry` and of `InboxItem`,
//! and find it in `entries`. The compiler then names the other places, and the console's card.

use anyhow::Result;
use atta_bus::{Bus, Index, RunKey, Unreadable};
use atta_flow::model::HaltReason;
use atta_flow::model::{RepoName, RunId};
use atta_flow::view::RunView;
use atta_wire::{State, Stop, Summary};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::proposals::{self, ProposalState, ProposalView};
use crate::stops::{StopView, stops_of};

pub const PAGE_SIZE: usize = 20;

/// Holds all that one card shows.
pub enum InboxItem {
    Run(Box<RunView>),
    Proposal(Box<ProposalView>),
    Stop(StopView),
}

/// Refers to an item. Finding entries needs no call to the broker.
enum Entry<'a> {
    Run { id: &'a RunId },
    Proposal { run: &'a RunId, nth_open: usize },
    Stop(&'a Stop),
}

/// A stop that many runs share has one card of its own, so those runs get none.
fn needs_person(run: &Summary) -> bool {
    match run.state() {
        State::Waiting => true,
        State::Failed => !run.trial,
        State::Stopped => !HaltReason::parse(&run.reason).is_shared_stop(),
        State::Running | State::Done | State::Cancelled | State::Unspecified => false,
    }
}

/// Returns each entry with the time since which it waits, oldest first.
fn entries<'a>(
    runs: impl IntoIterator<Item = (&'a RunId, &'a Summary)>,
    stops: impl IntoIterator<Item = &'a Stop>,
) -> Vec<(i64, Entry<'a>)> {
    let mut entries = Vec::new();
    for (id, run) in runs {
        if needs_person(run) {
            entries.push((run.halted_at, Entry::Run { id }));
        }
        for nth_open in 0..run.open_proposals as usize {
            entries.push((run.halted_at, Entry::Proposal { run: id, nth_open }));
        }
    }
    entries.extend(stops.into_iter().map(|stop| (stop.since, Entry::Stop(stop))));
    entries.sort_by_key(|(since, _)| *since);
    entries
}

/// Returns `None` if a person has dealt with the entry since the index was read.
async fn load(bus: &Bus, repo: &RepoName, entry: &Entry<'_>) -> Result<Option<InboxItem>> {
    let read = async |id: &RunId| anyhow::Ok(bus.journal(RunKey::new(repo, id)).await?.into_run()?);
    Ok(match *entry {
        Entry::Run { id } => Some(InboxItem::Run(Box::new(RunView::of(&read(id).await?)))),
        Entry::Proposal { run, nth_open } => {
            let all = proposals::list(&[read(run).await?]);
            let mut open = all.into_iter().filter(|proposal| proposal.state == ProposalState::Open);
            open.nth(nth_open).map(|proposal| InboxItem::Proposal(Box::new(proposal)))
        }
        Entry::Stop(stop) => Some(InboxItem::Stop(stop.clone().into())),
    })
}

async fn load_all(bus: &Bus, repo: &RepoName, entries: &[(i64, Entry<'_>)]) -> Result<Vec<InboxItem>> {
    let loads: Vec<_> = entries.iter().map(|(_, entry)| load(bus, repo, entry)).collect();
    let mut items = Vec::new();
    for loaded in join_all(loads).await {
        match loaded {
            Err(error) if error.is::<Unreadable>() => {
                tracing::warn!(repo = repo.as_str(), "the inbox leaves out a run: {error:#}")
            }
            loaded => items.extend(loaded?),
        }
    }
    Ok(items)
}

/// Counts a repository's items. `stops` are the stops that count for it.
pub fn count<'a>(index: &'a Index, repo: &RepoName, stops: impl IntoIterator<Item = &'a Stop>) -> usize {
    entries(index.entries(repo), stops).len()
}

pub struct InboxPage {
    pub items: Vec<InboxItem>,
    pub offset: usize,
    /// Counts the items of all pages.
    pub total: usize,
}

/// Reads one page of items. If `offset` is past the end, as after the page's last item was answered, it reads the
/// first page.
pub async fn page(bus: &Bus, repo: &RepoName, index: &Index, offset: usize) -> Result<InboxPage> {
    let stops = stops_of(bus, repo, index).await?;
    let entries = entries(index.entries(repo), &stops);
    let (total, offset) = (entries.len(), if offset < entries.len() { offset } else { 0 });
    let items = load_all(bus, repo, &entries[offset..total.min(offset + PAGE_SIZE)]).await?;
    Ok(InboxPage { items, offset, total })
}

/// What waits for a person, by kind. Each list has the oldest first.
#[derive(Default, Serialize, JsonSchema)]
pub struct Inbox {
    /// Holds at most twenty of the runs that wait, have failed, or were stopped by a limit of their own.
    pub runs: Vec<RunView>,
    /// Counts all such runs.
    pub total_runs: usize,
    pub proposals: Vec<ProposalView>,
    pub stops: Vec<StopView>,
}

/// Reads the inbox as the API shows it. There, `offset` applies only to the runs.
pub async fn by_kind(bus: &Bus, repo: &RepoName, index: &Index, offset: usize) -> Result<Inbox> {
    let (stops, mut inbox) = (stops_of(bus, repo, index).await?, Inbox::default());
    let mut entries = entries(index.entries(repo), &stops);
    entries.retain(|(_, entry)| {
        let Entry::Run { .. } = entry else { return true };
        inbox.total_runs += 1;
        (offset..offset.saturating_add(PAGE_SIZE)).contains(&(inbox.total_runs - 1))
    });
    for item in load_all(bus, repo, &entries).await? {
        match item {
            InboxItem::Run(run) => inbox.runs.push(*run),
            InboxItem::Proposal(proposal) => inbox.proposals.push(*proposal),
            InboxItem::Stop(stop) => inbox.stops.push(stop),
        }
    }
    Ok(inbox)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_kinds_are_in_one_list_with_the_oldest_first() {
        let run = |state: State, reason: &str, halted_at| Summary {
            state: state.into(),
            reason: reason.to_owned(),
            halted_at,
            ..Summary::default()
        };
        let runs = [
            ("asks", run(State::Waiting, "question", 4)),
            ("failed", run(State::Failed, "attempts", 1)),
            ("own-limit", run(State::Stopped, "run_usd", 1)),
            ("shared-limit", run(State::Stopped, "day_usd", 1)),
            ("learned", Summary { open_proposals: 2, ..run(State::Done, "learnt", 3) }),
        ];
        let stops = [Stop { since: 2, ..Stop::default() }];
        let name = |(_, entry): &(i64, Entry)| match entry {
            Entry::Run { id } => id.to_string(),
            Entry::Proposal { run, nth_open } => format!("{run}/{nth_open}"),
            _ => "other".to_owned(),
        };
        let runs = runs.map(|(id, run)| (RunId::from(id), run));
        let found: Vec<_> = entries(runs.iter().map(|(id, run)| (id, run)), &stops).iter().map(name).collect();
        assert_eq!(found, ["failed", "own-limit", "other", "learned/0", "learned/1", "asks"]);
    }
}
