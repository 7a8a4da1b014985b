//! Holds back a ticket that waits for others, and puts its work items after those that they depend on.

use anyhow::Result;
use atta_client::dependencies::{Graph, circle_through, in_order};
use atta_connectors::forge::PullState;
use atta_connectors::tracker::{self, BlockerState, blockers};
use atta_text::english;
use atta_wire::{Blocker, ReadTicket, Task};

use super::open_pull::open_pull_of;
use crate::edge::connections::Connections;
use crate::edge::deleted::find_pull;

fn id_of(task: &Task) -> String {
    task.ticket().map(|ticket| ticket.id.clone()).unwrap_or_default()
}

/// A ticket and its `descendants` go into one pull request. So they all wait for a blocker of any of them, and none
/// waits for another of them.
pub(super) async fn fill_in(connections: &Connections, descendants: &[&str], read: &mut ReadTicket) -> Result<()> {
    let (tracker, Some(task)) = (connections.tracker()?, &mut read.task) else { return Ok(()) };
    // The texts of the groups are part of the whole task's.
    let groups = task.groups.iter().map(|group| (group.id.clone(), ""));
    let members: Vec<_> =
        [&*task].into_iter().chain(&task.items).map(|one| (id_of(one), &*one.body)).chain(groups).collect();
    let (root, mut inside, mut open, mut unknown) = (id_of(task), Graph::new(), Vec::new(), Vec::new());
    for (member, text) in members {
        for found in blockers(tracker, &member, text).await? {
            let id = found.ticket.as_ref().map(|(id, _)| id.clone()).unwrap_or_default();
            let blocker = Blocker { name: found.name.clone(), id };
            if blocker.id == root || descendants.contains(&blocker.id.as_str()) {
                inside.entry(member.clone()).or_default().extend((blocker.id != member).then_some(blocker));
            } else if !read.blockers.contains(&blocker) {
                match state_of(connections, &found).await? {
                    BlockerState::Closed => continue,
                    BlockerState::Open => open.push(found.name),
                    BlockerState::Unknown => unknown.push(found.name),
                }
                read.blockers.push(blocker);
            }
        }
    }
    inside.retain(|id, _| task.items.iter().any(|item| id_of(item) == *id));
    let circle = inside.keys().find_map(|id| circle_through(&inside, id));
    task.items = in_order(std::mem::take(&mut task.items), id_of, &inside);
    let reason = match circle {
        Some(circle) => english!("start_run.circle", circle),
        None if read.blockers.is_empty() => return Ok(()),
        None => english!("start_run.blocked", open, unknown, several = open.len() > 1),
    };
    // A person may start the ticket anyway, and is then told.
    read.notes.push(reason.clone());
    if read.reservation.is_empty() {
        read.reservation = reason;
    }
    Ok(())
}

/// Asks the forge for what the tracker cannot know.
async fn state_of(connections: &Connections, blocker: &tracker::Blocker) -> Result<BlockerState> {
    let config = &connections.config;
    Ok(match (blocker.state, &blocker.ticket) {
        // A team may close its tickets at review. Such a ticket blocks until its pull request is merged or closed.
        (BlockerState::Closed, Some((id, url))) if config.tracker.review_closes() => {
            open_pull_of(connections, id, url).await?.map_or(BlockerState::Closed, |_| BlockerState::Open)
        }
        (BlockerState::Unknown, _) if config.forge.is_some() => state_of_pull(connections, &blocker.name).await?,
        (state, _) => state,
    })
}

/// A ticket on Redmine, on Notion or in a file may name one of the forge's pull requests by its URL.
async fn state_of_pull(connections: &Connections, url: &str) -> Result<BlockerState> {
    let Some(number) = url.rsplit_once('/').and_then(|(_, last)| last.parse().ok()) else {
        return Ok(BlockerState::Unknown);
    };
    let pull = find_pull(connections.forge()?, number).await?.filter(|pull| pull.url.eq_ignore_ascii_case(url));
    Ok(pull.map_or(BlockerState::Unknown, |pull| match pull.state {
        PullState::Open => BlockerState::Open,
        PullState::Merged | PullState::Closed => BlockerState::Closed,
    }))
}
