//! Reads the data that both the pages and the API show. Scripts rely on these shapes.

use std::sync::Arc;

use atta_bus::Index;
use atta_client::canary::{self, CanaryView};
use atta_client::inbox;
use atta_client::status::{Status, pull_request_stats};
use atta_field::{Deposit, Hotspot};
use atta_flow::model::RepoName;
use atta_flow::model::RunId;
use atta_flow::view::{BriefView, Stats};
use atta_text::fold;
use atta_wire::{Stops, Summary};
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::request::{Caller, Refusal, Reply};

pub(crate) const RUNS_PAGE: usize = 50;
pub(crate) const DEPOSITS: usize = 200;

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct NoInput {}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// Skips this many items.
    #[serde(default)]
    pub offset: usize,
}

/// Returns the other repositories whose inboxes are not empty, with the number of their items.
pub(crate) fn other_inboxes<'a>(caller: &'a Caller, index: &Index, stops: &Stops) -> Vec<(&'a RepoName, usize)> {
    let others = caller.repositories().map(|other| &other.name);
    let count =
        |repo: &'a RepoName| (repo, inbox::count(index, repo, stops.stops.iter().filter(|stop| stop.repo == repo)));
    others.filter(|repo| *repo != caller.repo()).map(count).filter(|(_, count)| *count > 0).collect()
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct RunFilter {
    /// Keeps one state: running, waiting, done, stopped, failed or cancelled.
    pub state: String,
    pub flow: String,
    /// Keeps the runs that have all of these words in their title, id, requester or links.
    pub q: String,
    pub offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Runs {
    /// Holds at most fifty runs, newest first.
    pub runs: Vec<BriefView>,
    /// Counts all runs that match.
    pub total: usize,
}

pub(crate) async fn runs(caller: &Caller, filter: &RunFilter) -> Reply<Runs> {
    let (index, words) = (caller.app.host.index().await?, fold(&filter.q));
    let state = atta_flow::view::state_named(&filter.state)?;
    let mut runs = index.of(caller.repo());
    runs.retain(|(id, run)| {
        let has_words = || {
            let text = [id.as_str(), &run.title, &run.requester, &run.pr_url, &run.ticket_url].join(" ");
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

/// Decodes each file of a patch by itself, because their encodings may differ.
pub(crate) fn decode_patch(patch: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(patch) {
        return text.to_owned();
    }
    let lines = Vec::from_iter(patch.split_inclusive(|byte| *byte == b'\n'));
    let files = lines.chunk_by(|_, next| !next.starts_with(b"diff --git "));
    files.map(|lines| atta_text::decode_lossy(&lines.concat()).into_owned()).collect()
}

pub(crate) async fn diff(caller: &Caller, run: &atta_flow::run::Run) -> Reply<Arc<str>> {
    // A session that is under way can change the diff without a commit.
    let key = run
        .open_attempts()
        .next()
        .is_none()
        .then(|| format!("{} {} {}", caller.repo(), run.work.base.commit, run.work.head.commit));
    let (known, cached) = caller.app.last_diff.lock().clone();
    if key.as_ref() == Some(&known) {
        return Ok(cached);
    }
    let patch: Arc<str> = decode_patch(&caller.client().work_so_far(run).await?.patch).into();
    if let Some(key) = key {
        *caller.app.last_diff.lock() = (key, patch.clone());
    }
    Ok(patch)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct LocationKey {
    pub scope: String,
    pub location: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Location {
    pub hotspot: Hotspot,
    /// Holds 200 deposits at most: the 20 strongest, and the newest.
    pub deposits: Vec<Deposit>,
    /// If a person has said "not now", this is when that ends.
    pub set_aside_until: Option<String>,
    /// Stands for the live findings. It changes when one comes or goes.
    pub findings_id: String,
    /// Holds the location's triage runs, newest first.
    #[serde(rename = "matters")]
    pub triage_runs: Vec<Triage>,
}

/// A triage run, and the runs for the issue that it filed.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Triage {
    pub judged: BriefView,
    pub runs: Vec<BriefView>,
}

pub(crate) async fn location(caller: &Caller, place: &LocationKey) -> Reply<Location> {
    let mut found = caller.bus().history(caller.repo(), Some(&place.scope), &place.location, DEPOSITS).await?;
    found.sort_by_key(|(hotspot, _)| hotspot.location != place.location);
    let unknown = || Refusal::new(StatusCode::NOT_FOUND, say!("console.no_deposit"), &say!("console.no_deposit_hint"));
    let (hotspot, deposits) = found.into_iter().next().ok_or_else(unknown)?;
    let index = caller.app.host.index().await?;
    let runs = index.of(caller.repo());
    let key = atta_flow::features::triage::place_key(&hotspot.scope, &hotspot.location);
    // A file may have been renamed since the run.
    let is_here = |run: &Summary| {
        let is_own = run.location == hotspot.location || deposits.iter().any(|one| one.location == run.location);
        (run.scope == hotspot.scope && is_own) || run.also.contains(&key)
    };
    let triage = |(id, judged): &(&RunId, &Summary)| {
        let issue = if judged.issue_url.is_empty() { &judged.joined_url } else { &judged.issue_url };
        let later = runs.iter().filter(|(_, run)| !issue.is_empty() && run.ticket_url == *issue);
        Triage { judged: BriefView::of(id, judged), runs: later.map(|(id, run)| BriefView::of(id, run)).collect() }
    };
    let triage_runs = runs.iter().rev().filter(|(_, run)| is_here(run)).map(triage).collect();
    let situation = caller.bus().situation(caller.repo(), &hotspot.scope, &hotspot.location).await?;
    let set_aside_until = atta_field::triage::set_aside_until(&situation).map(|until| format!("{until:.0}"));
    Ok(Location { hotspot, deposits, set_aside_until, findings_id: findings_id(&situation), triage_runs })
}

pub(crate) fn findings_id(situation: &atta_field::Situation) -> String {
    let all = std::collections::BTreeSet::from_iter(situation.findings.iter().map(|finding| &finding.fingerprint));
    format!("{:.16}", atta_wire::digest(format!("{all:?}")))
}

pub(crate) async fn status(caller: &Caller) -> Reply<Status> {
    let host = &caller.app.host;
    let mut status = Status::read(caller.bus(), Some(caller.repo()), &*host.index().await?, host.workers()).await?;
    status.stops.iter_mut().for_each(|stop| caller.veil(stop));
    // All repositories share the workers, the queues and the agents.
    if !caller.reads_all() {
        (status.workers, status.queues, status.pauses) = Default::default();
    }
    Ok(status)
}

pub(crate) async fn stats(caller: &Caller) -> Reply<Stats> {
    Ok(pull_request_stats(&*caller.app.host.index().await?, caller.repo()))
}

pub(crate) async fn canary(caller: &Caller) -> Reply<CanaryView> {
    Ok(canary::view(caller.bus(), caller.repo(), &*caller.app.host.index().await?).await?)
}
