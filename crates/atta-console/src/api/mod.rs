//! Serves `/api/v1/`. The pages send their actions here too.

mod actions;
mod colony_actions;
mod described;
mod repos;

use std::sync::Arc;

use atta_client::audit::Entry;
use atta_client::inbox::{self, Inbox};
use atta_client::proposals;
use atta_client::why::{WhyView, explain};
use atta_field::Hotspot;
use atta_flow::view::RunView;
use atta_warden::canary::Action;
use axum::Router;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::described::Api;
pub(crate) use self::described::PENDING;
use crate::app::App;
use crate::reads::{self, LocationKey, NoInput, Paging, RunFilter};
use crate::records::{self, ACTS_PAGE, ActFilter};
use crate::request::{Caller, Reply};

const MAX_HOTSPOTS: usize = 2000;
const MAX_DEPOSITS: usize = 1000;
const TRANSCRIPT_BYTES: usize = 256 << 10;

pub(crate) fn routes() -> Router<Arc<App>> {
    Api::new()
        .get("/repos", "The repositories that this console serves", repos::list)
        .post("/repo/pause", "Stop one repository's new steps and outside writes", repos::pause)
        .post("/repo/unpause", "End one repository's pause, and clear its stops", repos::unpause)
        .get("/inbox", "What waits for a person", read_inbox)
        .get("/runs", "List runs", |caller, filter: RunFilter| async move { reads::runs(&caller, &filter).await })
        .post("/runs", "Start a run", actions::start)
        .get("/runs/{id}", "A run", |caller, NoInput {}| async move { Ok(RunView::of(&caller.run().await?)) })
        .get("/runs/{id}/diff", "A run's change so far", diff)
        .get("/runs/{id}/transcript", "The output of a run's agents and checks", transcript)
        .post("/runs/{id}/answer", "Answer a question in words", actions::answer)
        .post("/runs/{id}/approve", "Approve, or pick a choice", actions::approve)
        .post("/runs/{id}/resume", "Continue a stopped or failed run", actions::resume)
        .post("/runs/{id}/revise", "Ask for a change to a run's work", actions::revise)
        .post("/runs/{id}/steer", "Tell a running run something", actions::steer)
        .post("/runs/{id}/cancel", "End a run", actions::cancel)
        .get("/field", "The hottest locations", field)
        .get("/field/location", "A location's deposits, issues and runs", |caller, place: LocationKey| async move {
            reads::location(&caller, &place).await
        })
        .get("/why", "Trace a location, a run, an issue or a pull request back to its deposits", why)
        .post("/field/not-now", "Suppress a location's current findings", actions::not_now)
        .post("/field/not-now/undo", "Take back each \"not now\" of a location", actions::undo_not_now)
        .get("/proposals", "All proposals", all_proposals)
        .post("/proposals/{id}/accept", "Accept a proposal, and offer its change", |caller, why: actions::Reason| {
            actions::decide(caller, true, why.reason)
        })
        .post("/proposals/{id}/reject", "Reject a proposal permanently", |caller, why: actions::Reason| {
            actions::decide(caller, false, why.reason)
        })
        .get("/status", "Workers, queues, stops and spending", |caller, NoInput {}| async move {
            reads::status(&caller).await
        })
        .post("/pause", "Stop all new steps and outside writes", colony_actions::pause)
        .post("/unpause", "End a pause, and clear the stops that wait for a person", colony_actions::unpause)
        .post("/stops/clear", "Clear one stop, and leave the others", colony_actions::clear_stop)
        .post("/limits/day", "Raise day_usd until midnight (UTC)", colony_actions::raise_day_usd)
        .get("/audit", "Who decided what", audit)
        .get("/cost", "Spending over many runs", records::cost)
        .get("/stats", "The results of pull requests", |caller, NoInput {}| async move { reads::stats(&caller).await })
        .get(
            "/canary",
            "The canary compared with stable",
            |caller, NoInput {}| async move { reads::canary(&caller).await },
        )
        .post("/canary/promote", "Make the canary stable", |caller, decision| {
            colony_actions::end_canary(caller, Action::Promote, decision)
        })
        .post("/canary/rollback", "End the canary", |caller, decision| {
            colony_actions::end_canary(caller, Action::Rollback, decision)
        })
        .finish()
}

async fn read_inbox(caller: Caller, Paging { offset }: Paging) -> Reply<Inbox> {
    let mut inbox = inbox::by_kind(caller.bus(), caller.repo(), &*caller.app.host.index().await?, offset).await?;
    inbox.stops.iter_mut().for_each(|stop| caller.veil(stop));
    Ok(inbox)
}

#[derive(Serialize, JsonSchema)]
struct Audit {
    /// Holds at most fifty entries, newest first.
    entries: Vec<Entry>,
    /// Counts all entries that match.
    total: usize,
}

async fn audit(caller: Caller, filter: ActFilter) -> Reply<Audit> {
    let acts = records::acts(&caller, &filter).await?;
    Ok(Audit {
        total: acts.len(),
        entries: acts.into_iter().skip(filter.offset).take(ACTS_PAGE).map(Entry::from).collect(),
    })
}

#[derive(Serialize, JsonSchema)]
struct Change {
    diff: String,
}

async fn diff(caller: Caller, _: NoInput) -> Reply<Change> {
    Ok(Change { diff: reads::diff(&caller, &caller.run().await?).await?.to_string() })
}

#[derive(Deserialize, JsonSchema)]
struct Cursor {
    /// Give the `cursor` of the previous reply.
    #[serde(default)]
    after: u64,
}

#[derive(Serialize, JsonSchema)]
struct Transcript {
    chunks: Vec<Chunk>,
    cursor: u64,
    /// Is true if more can be read right away.
    more: bool,
}

#[derive(Serialize, JsonSchema)]
struct Chunk {
    attempt: u32,
    path: String,
    role: Option<String>,
    text: String,
}

async fn transcript(caller: Caller, Cursor { after }: Cursor) -> Reply<Transcript> {
    let (key, mut read, mut bytes) = (caller.key()?, Transcript { chunks: Vec::new(), cursor: after, more: false }, 0);
    while !read.more
        && let Some(chunk) = caller.bus().next_transcript(&key, &mut read.cursor).await?
    {
        bytes += chunk.text.len();
        read.more = bytes > TRANSCRIPT_BYTES;
        let role = Some(chunk.role).filter(|role| !role.is_empty());
        read.chunks.extend((!chunk.prompt).then_some(Chunk {
            attempt: chunk.attempt,
            path: chunk.path,
            role,
            text: chunk.text,
        }));
    }
    Ok(read)
}

#[derive(Deserialize, JsonSchema)]
struct Ranking {
    /// The default is 20, and the maximum is 2000.
    top: Option<usize>,
    scope: Option<String>,
}

async fn field(caller: Caller, Ranking { top, scope }: Ranking) -> Reply<Vec<Hotspot>> {
    Ok(caller.bus().field(caller.repo(), top.unwrap_or(20).min(MAX_HOTSPOTS), scope.as_deref(), None).await?)
}

#[derive(Deserialize, JsonSchema)]
struct Thing {
    /// A location, a folder, a run's id, or the URL or number of an issue or a pull request.
    thing: String,
    /// How many deposits to give for a location. The default is 20, and the maximum is 1000.
    top: Option<usize>,
}

async fn why(caller: Caller, Thing { thing, top }: Thing) -> Reply<WhyView> {
    let top = top.unwrap_or(20).min(MAX_DEPOSITS);
    Ok(explain(&caller.client(), &caller.app.host.saved(), &thing, top).await?.view())
}

async fn all_proposals(caller: Caller, _: NoInput) -> Reply<Vec<proposals::ProposalView>> {
    Ok(proposals::list(&proposals::runs(caller.bus(), caller.repo(), &*caller.app.host.index().await?, false).await?))
}
