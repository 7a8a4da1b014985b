//! `/api/v1/`. The pages act through it too.

mod actions;
mod described;

use std::sync::Arc;

use atta_client::proposals;
use atta_field::Hotspot;
use atta_flow::view::RunView;
use atta_warden::canary::Action;
use axum::Router;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::described::Api;
use crate::App;
use crate::reads::{self, Nothing, Place, RunFilter};
use crate::visit::{Outcome, Visit};

const MOST_HOTSPOTS: usize = 2000;
const TRANSCRIPT_BYTES: usize = 256 << 10;

pub(crate) fn routes() -> Router<Arc<App>> {
    Api::new()
        .get("/inbox", "What waits for a person", |visit, paging| async move { reads::inbox(&visit, paging).await })
        .get("/runs", "List runs", |visit, filter: RunFilter| async move { reads::runs(&visit, &filter).await })
        .post("/runs", "Start a run", actions::start)
        .get("/runs/{id}", "A run", |visit, Nothing {}| async move { Ok(RunView::of(&visit.run().await?)) })
        .get("/runs/{id}/diff", "A run's change so far", diff)
        .get("/runs/{id}/transcript", "What a run's agents and checks said", transcript)
        .post("/runs/{id}/answer", "Answer a question in words", actions::answer)
        .post("/runs/{id}/approve", "Consent, or pick a choice", actions::approve)
        .post("/runs/{id}/resume", "Carry on a stopped or failed run", actions::resume)
        .post("/runs/{id}/revise", "Ask for a change to a run's work", actions::revise)
        .post("/runs/{id}/cancel", "End a run", actions::cancel)
        .get("/field", "The hottest locations", field)
        .get("/field/location", "A location's deposits, issues and runs", |visit, place: Place| async move {
            reads::location(&visit, &place).await
        })
        .post("/field/not-now", "Set a location's present findings aside", actions::not_now)
        .get("/proposals", "All proposals", all_proposals)
        .post("/proposals/{id}/accept", "Accept a proposal, and offer its change", |visit, Nothing {}| {
            actions::decide(visit, true, String::new())
        })
        .post("/proposals/{id}/reject", "Refuse a proposal for good", |visit, why: actions::Reason| {
            actions::decide(visit, false, why.reason)
        })
        .get("/status", "Workers, queues, stops and spending", |visit, Nothing {}| async move {
            reads::status(&visit).await
        })
        .post("/pause", "Stop all new steps and outside writes", actions::pause)
        .post("/unpause", "Go on, and lift the stops that wait for a person", actions::unpause)
        .get("/stats", "How pull requests have fared", |visit, Nothing {}| async move { reads::stats(&visit).await })
        .get("/canary", "The canary against stable", |visit, Nothing {}| async move { reads::canary(&visit).await })
        .post("/canary/promote", "Make the canary stable", |visit, Nothing {}| {
            actions::end_canary(visit, Action::Promote)
        })
        .post("/canary/rollback", "End the canary", |visit, Nothing {}| actions::end_canary(visit, Action::Rollback))
        .finish()
}

#[derive(Serialize, JsonSchema)]
struct Change {
    diff: String,
}

async fn diff(visit: Visit, _: Nothing) -> Outcome<Change> {
    Ok(Change { diff: reads::diff(&visit, &visit.run().await?).await? })
}

#[derive(Deserialize, JsonSchema)]
struct Cursor {
    /// The `cursor` of the reply before.
    #[serde(default)]
    after: u64,
}

#[derive(Serialize, JsonSchema)]
struct Transcript {
    chunks: Vec<Chunk>,
    cursor: u64,
    /// More is there already.
    more: bool,
}

#[derive(Serialize, JsonSchema)]
struct Chunk {
    attempt: u32,
    path: String,
    role: Option<String>,
    text: String,
}

async fn transcript(visit: Visit, Cursor { after }: Cursor) -> Outcome<Transcript> {
    let (key, mut read, mut bytes) = (visit.key()?, Transcript { chunks: Vec::new(), cursor: after, more: false }, 0);
    while !read.more
        && let Some(chunk) = visit.bus().next_transcript(&key, &mut read.cursor).await?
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
    /// 20 by default, and 2000 at most.
    top: Option<usize>,
    scope: Option<String>,
}

async fn field(visit: Visit, Ranking { top, scope }: Ranking) -> Outcome<Vec<Hotspot>> {
    Ok(visit.bus().field(visit.repo(), top.unwrap_or(20).min(MOST_HOTSPOTS), scope.as_deref(), None).await?)
}

async fn all_proposals(visit: Visit, _: Nothing) -> Outcome<Vec<proposals::ProposalView>> {
    Ok(proposals::list(&proposals::runs(visit.bus(), visit.repo(), &*visit.app.host.index().await?, false).await?))
}
