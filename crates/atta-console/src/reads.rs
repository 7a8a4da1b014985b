//! What both the pages and the JSON show. Scripts rely on these shapes.

use atta_bus::RunKey;
use atta_client::proposals::{self, ProposalView};
use atta_client::status::{Status, StopView, stops_of};
use atta_field::{Deposit, Hotspot};
use atta_flow::run::SHARED_STOPS;
use atta_flow::view::{BriefView, RunView};
use atta_flow::view::{PullStats, Stats};
use atta_text::fold;
use atta_wire::{Diff, State, Summary, query, query_result};
use axum::http::StatusCode;
use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::visit::{Outcome, Refusal, Visit};

pub(crate) const INBOX_PAGE: usize = 20;
pub(crate) const RUNS_PAGE: usize = 50;
pub(crate) const DEPOSITS: usize = 200;

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// How many to pass over.
    #[serde(default)]
    pub offset: usize,
}

/// What waits for a person. Each list has the oldest first.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Inbox {
    /// Twenty at most, of those that wait or that a limit of their own has stopped.
    pub runs: Vec<RunView>,
    /// How many such runs there are.
    pub total_runs: usize,
    pub proposals: Vec<ProposalView>,
    pub stops: Vec<StopView>,
}

fn needs_person(run: &Summary) -> bool {
    run.state() == State::Waiting || (run.state() == State::Stopped && !SHARED_STOPS.contains(&&*run.reason))
}

/// The other repositories in which something waits, with how much.
pub(crate) async fn waiting_elsewhere(visit: &Visit) -> Outcome<Vec<(String, usize)>> {
    let index = visit.app.host.index().await?;
    let others = visit.app.host.repositories().iter().filter(|other| other.name != visit.repo());
    let counts = others.map(|other| (other.name.clone(), index.unordered(&other.name).map(matters).sum()));
    Ok(counts.filter(|(_, count)| *count > 0).collect())
}

/// How many entries of the inbox a run stands for.
pub(crate) fn matters(run: &Summary) -> usize {
    usize::from(needs_person(run)) + run.open_proposals as usize
}

pub(crate) async fn inbox(visit: &Visit, paging: Paging) -> Outcome<Inbox> {
    let (bus, repo) = (visit.bus(), visit.repo());
    let (keys, total_runs, learnt, stops) = {
        let index = visit.app.host.index().await?;
        let mut waiting: Vec<_> = index.of(repo).into_iter().filter(|(_, run)| needs_person(run)).collect();
        waiting.sort_by_key(|(_, run)| run.halted_at);
        let keys: Vec<RunKey> =
            waiting.iter().skip(paging.offset).take(INBOX_PAGE).map(|(id, _)| RunKey::new(repo, id)).collect();
        (keys, waiting.len(), proposals::runs(bus, repo, &index, true).await?, stops_of(bus, repo, &index).await?)
    };
    let runs = try_join_all(keys.into_iter().map(|key| bus.journal(key)))
        .await?
        .iter()
        .map(|journal| RunView::of(&journal.run))
        .collect();
    let proposals = proposals::list(&learnt).into_iter().filter(|proposal| proposal.state == "open").collect();
    Ok(Inbox { runs, total_runs, proposals, stops: stops.into_iter().map(Into::into).collect() })
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct RunFilter {
    /// running, waiting, done, stopped, failed or cancelled.
    pub state: String,
    pub flow: String,
    /// Words that are all in its title, id, requester or links.
    pub q: String,
    pub offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Runs {
    /// Fifty at most, newest first.
    pub runs: Vec<BriefView>,
    /// How many match.
    pub total: usize,
}

pub(crate) async fn runs(visit: &Visit, filter: &RunFilter) -> Outcome<Runs> {
    let (index, words) = (visit.app.host.index().await?, fold(&filter.q));
    let state = atta_flow::view::state_named(&filter.state)?;
    let mut runs = index.of(visit.repo());
    runs.retain(|(id, run)| {
        let has_words = || {
            let text = [*id, &run.title, &run.requester, &run.pr_url, &run.ticket_url].join(" ");
            let text = if text.is_ascii() { text.to_ascii_lowercase() } else { fold(&text) };
            words.split_whitespace().all(|word| text.contains(word))
        };
        state.is_none_or(|state| run.state() == state)
            && (filter.flow.is_empty() || run.flow == filter.flow)
            && (words.is_empty() || has_words())
    });
    let page = runs.iter().rev().skip(filter.offset).take(RUNS_PAGE).map(|(id, run)| BriefView::of(id, run));
    Ok(Runs { runs: page.collect(), total: runs.len() })
}

pub(crate) async fn diff(visit: &Visit, run: &atta_flow::run::Run) -> Outcome<String> {
    let query = Diff { base: Some(run.base.clone()), head: Some(run.head.clone()) };
    match visit.intake().ask(query::Kind::Diff(query)).await? {
        Some(query_result::Kind::Diff(diff)) => Ok(String::from_utf8_lossy(&diff).into_owned()),
        _ => Err(anyhow::anyhow!("the edge gave no diff").into()),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Place {
    pub scope: String,
    pub location: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Location {
    pub hotspot: Hotspot,
    /// The newest 200.
    pub deposits: Vec<Deposit>,
    /// Newest first.
    pub matters: Vec<Matter>,
}

/// The integrator's run, and the runs of the issue that it filed.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Matter {
    pub judged: BriefView,
    pub runs: Vec<BriefView>,
}

pub(crate) async fn location(visit: &Visit, place: &Place) -> Outcome<Location> {
    let mut found = visit.bus().history(visit.repo(), Some(&place.scope), &place.location, DEPOSITS).await?;
    found.sort_by_key(|(hotspot, _)| hotspot.location != place.location);
    let unknown =
        || Refusal::new(StatusCode::NOT_FOUND, "the field has no deposit for this location", "it may have faded");
    let (hotspot, deposits) = found.into_iter().next().ok_or_else(unknown)?;
    let index = visit.app.host.index().await?;
    let runs = index.of(visit.repo());
    // A file may have had another name.
    let is_here = |run: &Summary| {
        run.scope == hotspot.scope
            && (run.location == hotspot.location || deposits.iter().any(|one| one.location == run.location))
    };
    let matter = |(id, judged): &(&str, &Summary)| {
        let later = runs.iter().filter(|(_, run)| !judged.issue_url.is_empty() && run.ticket_url == judged.issue_url);
        Matter { judged: BriefView::of(id, judged), runs: later.map(|(id, run)| BriefView::of(id, run)).collect() }
    };
    let matters = runs.iter().rev().filter(|(_, run)| is_here(run)).map(matter).collect();
    Ok(Location { hotspot, deposits, matters })
}

pub(crate) async fn status(visit: &Visit) -> Outcome<Status> {
    let worker = &visit.app.host;
    Ok(Status::read(visit.bus(), Some(visit.repo()), &*worker.index().await?, worker.workers()).await?)
}

pub(crate) async fn stats(visit: &Visit) -> Outcome<Stats> {
    Ok(Stats::of(
        visit
            .app
            .host
            .index()
            .await?
            .of(visit.repo())
            .into_iter()
            .filter_map(|(id, run)| PullStats::of(id, run))
            .collect(),
    ))
}

pub(crate) async fn canary(visit: &Visit) -> Outcome<atta_client::canary::CanaryView> {
    Ok(atta_client::canary::view(visit.bus(), visit.repo(), &*visit.app.host.index().await?).await?)
}
