//! Reads the colony's stops, and pauses and unpauses it for a person.

use anyhow::Result;
use atta_bus::{Bus, Index};
use atta_flow::engine::accounts::spent_elsewhere;
use atta_flow::model::Micros;
use atta_flow::model::RepoName;
use atta_flow::model::RunId;
use atta_flow::view::time;
use atta_warden::stops::{self, Reason, Scope};
use atta_warden::trips::RepoState;
use atta_wire::{Stop, Stops, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::clock::now;

/// Scripts rely on this shape.
#[derive(Serialize, JsonSchema)]
pub struct StopView {
    pub scope: String,
    /// This is null for a stop of the whole colony.
    pub repo: Option<String>,
    pub subject: Option<String>,
    pub reason: String,
    pub message: String,
    pub lifts: String,
    pub since: String,
    pub holds: bool,
}

impl StopView {
    pub fn reason(&self) -> Reason {
        self.reason.parse().unwrap_or_else(|_| Reason::Provider(self.reason.clone()))
    }

    /// Returns `None` for a scope that only a newer atta knows.
    pub fn scope(&self) -> Option<Scope> {
        self.scope.parse().ok()
    }
}

impl From<Stop> for StopView {
    fn from(Stop { scope, repo, subject, reason, message, lifts, since, holds, .. }: Stop) -> Self {
        Self {
            scope,
            repo: Some(repo).filter(|repo| !repo.is_empty()),
            subject: Some(subject).filter(|subject| !subject.is_empty()),
            reason,
            message,
            lifts,
            since: time(since),
            holds,
        }
    }
}

/// Gathers the facts from which a repository's stops are computed.
pub async fn stop_inputs<'a>(
    bus: &Bus,
    name: &'a RepoName,
    runs: &'a [(&'a RunId, &'a Summary)],
    stops: &Stops,
) -> Result<RepoState<'a>> {
    let now = now();
    let lifted_at = [Reason::Failures, Reason::Rejections].map(|reason| stops::lifted_at(stops, name, &reason));
    let limits = bus.limits(name).await?.unwrap_or_else(|| atta_config::Config::default().limits());
    let (today, accounts) = tokio::try_join!(bus.day_spend(name, Micros(now).day()), bus.accounts())?;
    let other_repos_usd = spent_elsewhere(&accounts, name, Micros(now).day());
    Ok(RepoState { name, runs, limits, today, other_repos_usd, lifted_at, now })
}

/// Returns the stops that apply to a repository. Its own stops are computed again, because the stored ones may be out
/// of date.
pub async fn stops_of(bus: &Bus, repo: &RepoName, index: &Index) -> Result<Vec<Stop>> {
    let (mut stops, runs) = (bus.stops().await?, index.of(repo));
    let mut wanted = stop_inputs(bus, repo, &runs, &stops).await?.stops();
    wanted.extend(
        stops.stops.iter().filter(|stop| stop.repo == repo && Scope::of(stop) == Some(Scope::Observer)).cloned(),
    );
    stops::reconcile(&mut stops, Some(repo), wanted, now());
    Ok(stops.stops.into_iter().filter(|stop| stop.repo.is_empty() || stop.repo == repo).collect())
}

/// Stops all new steps and outside writes in the colony.
pub async fn pause(bus: &Bus, by: &str, reason: &str) -> Result<()> {
    bus.update_stops(|known| stops::raise(known, stops::pause(by, reason), now())).await
}

/// Ends a pause, and clears the repository's stops that wait for a person.
pub async fn unpause(bus: &Bus, repo: &RepoName, by: &str) -> Result<()> {
    bus.update_stops(|known| stops::lift(known, repo, by, now())).await
}

pub async fn pause_only(bus: &Bus, repo: &RepoName, by: &str, reason: &str) -> Result<()> {
    bus.update_stops(|known| stops::raise(known, stops::pause_only(repo, by, reason), now())).await
}

pub async fn unpause_only(bus: &Bus, repo: &RepoName, by: &str) -> Result<()> {
    bus.update_stops(|known| stops::lift_only(known, repo, by, now())).await
}

pub async fn has_lost_state(bus: &Bus) -> Result<bool> {
    Ok(bus.stops().await?.stops.iter().any(|stop| Reason::of(stop) == Reason::StateLost))
}

/// Accepts the broker's present state in place of a lost one. If none was lost, this does nothing.
pub async fn start_afresh(bus: &Bus) -> Result<()> {
    if has_lost_state(bus).await? {
        bus.begin_generation().await?;
    }
    bus.update_stops(|known| known.stops.retain(|stop| Reason::of(stop) != Reason::StateLost)).await
}

pub async fn clear(bus: &Bus, repo: &RepoName, stop: &Stop, by: &str) -> Result<()> {
    bus.update_stops(|known| stops::lift_one(known, repo, stop, by, now())).await
}
