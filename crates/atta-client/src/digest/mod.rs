//! Gathers what the field saw in a period, and what came of it.

mod text;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_bus::{Bus, Index, RunKey, Schedule};
use atta_config::{Observer, ObserverKind};
use atta_field::{Conflict, Movement, SourceActivity, meta};
use atta_flow::features::triage::{self, Class};
use atta_flow::model::{PullOutcome, RepoName};
use atta_wire::{STABLE_TRACK, State};
use jiff::Timestamp;
use serde::Serialize;

const MOST_CONFLICTS: usize = 100;

/// Scripts rely on this shape.
#[derive(Serialize)]
pub struct Digest {
    pub since: Timestamp,
    pub until: Timestamp,
    pub observers: Vec<Seen>,
    pub rose: Vec<Movement>,
    pub cooled: Vec<Movement>,
    pub conflicts: Vec<Conflict>,
    pub judged_fine: Vec<Matter>,
    pub filed: Vec<Matter>,
    pub joined: Vec<Matter>,
    pub merged: Vec<Merged>,
    pub cost: Cost,
}

/// What an observer saw, or a source that is no observer, such as a webhook's sender.
#[derive(Serialize)]
pub struct Seen {
    pub name: String,
    pub signals: usize,
    pub locations: usize,
    /// Says why it has no signals.
    pub silent: Option<Silence>,
    /// The error of its last pass.
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    Disabled,
    Failing,
    NoPass,
    NothingFound,
}

#[derive(Serialize)]
pub struct Matter {
    pub run: String,
    pub locations: Vec<String>,
    pub title: Option<String>,
    pub reason: String,
    pub issue: Option<String>,
}

#[derive(Serialize)]
pub struct Merged {
    pub run: String,
    pub title: String,
    pub pr_url: String,
}

/// The cost of the runs that started in the period.
#[derive(Default, Serialize)]
pub struct Cost {
    pub usd: f64,
    pub runs: usize,
    /// So many of them used an agent whose cost is not known. They are not in `usd`.
    pub unknown_runs: usize,
}

impl Digest {
    pub async fn gather(
        bus: &Bus,
        repo: &RepoName,
        index: &Index,
        observers: &BTreeMap<String, Observer>,
        since: Timestamp,
    ) -> Result<Self> {
        let (activity, start) = (bus.activity(repo, since).await?, since.as_microsecond());
        let mut digest = Self {
            since,
            until: Timestamp::now(),
            observers: seen(bus, repo, observers, &activity.sources, start).await?,
            rose: activity.rose,
            cooled: activity.cooled,
            conflicts: bus.conflicts(repo, MOST_CONFLICTS, None, None).await?,
            judged_fine: Vec::new(),
            filed: Vec::new(),
            joined: Vec::new(),
            merged: Vec::new(),
            cost: Cost::default(),
        };
        for (id, summary) in index.of(repo).into_iter().rev() {
            if summary.created_at >= start {
                digest.cost.runs += 1;
                digest.cost.usd += summary.usd.unwrap_or(0.0);
                digest.cost.unknown_runs += usize::from(summary.usd.is_none() && summary.agent_millis > 0);
            }
            if summary.pr_ended_at >= start && PullOutcome::of(summary).is_some_and(|it| it != PullOutcome::Rejected) {
                let (title, pr_url) = (summary.title.clone(), summary.pr_url.clone());
                digest.merged.push(Merged { run: id.to_string(), title, pr_url });
            }
            if summary.location.is_empty() || summary.state() != State::Done || summary.done_at < start {
                continue;
            }
            let Some(run) = bus.salvage(RunKey::new(repo, id)).await?.run else { continue };
            let list = match (triage::filed(&run), triage::joined(&run), triage::class(&run)) {
                (Some(_), ..) => &mut digest.filed,
                (None, Some(_), _) => &mut digest.joined,
                (None, None, Some(Class::A)) => &mut digest.judged_fine,
                (None, None, Some(Class::B1 | Class::B2 | Class::C) | None) => continue,
            };
            list.push(Matter {
                run: id.to_string(),
                locations: triage::places(&run).into_iter().map(|place| place.location).collect(),
                title: triage::filed(&run).and_then(|_| triage::issue(&run)).map(|issue| issue.title),
                reason: triage::reasoning(&run),
                issue: triage::followed(&run).map(|issue| issue.url.clone()),
            });
        }
        Ok(digest)
    }
}

async fn seen(
    bus: &Bus,
    repo: &RepoName,
    observers: &BTreeMap<String, Observer>,
    sources: &[SourceActivity],
    since: i64,
) -> Result<Vec<Seen>> {
    // A report names its own tool as the source, so only its deposits know their observer.
    let mut origins = Vec::new();
    for source in sources {
        let samples = if observers.is_empty() { Vec::new() } else { bus.deposits_at(repo, &source.samples).await? };
        origins.push(BTreeSet::from_iter(samples.iter().map(|sample| sample.text(meta::OBSERVER).to_owned())));
    }
    let (states, mut listed, mut seen) = (bus.observers(repo).await?.observers, BTreeSet::new(), Vec::new());
    for (name, observer) in observers {
        let usual = match observer.kind() {
            ObserverKind::Sentry => "sentry-worker",
            ObserverKind::Datadog => "datadog-worker",
            ObserverKind::File | ObserverKind::Command | ObserverKind::Role | ObserverKind::History => name,
        };
        let own = sources.iter().zip(&origins).filter(|(it, origins)| it.worker == usual || origins.contains(name));
        let own = Vec::from_iter(own.map(|(source, _)| source));
        listed.extend(own.iter().map(|source| &source.worker));
        let error = states.get(name).map(|state| state.error.clone()).filter(|error| !error.is_empty());
        let silent = if !own.is_empty() {
            None
        } else if observer.timing().is_none() {
            Some(Silence::Disabled)
        } else if error.is_some() {
            Some(Silence::Failing)
        } else if bus.time(&Schedule::observer(repo, STABLE_TRACK, name)).await? < since {
            Some(Silence::NoPass)
        } else {
            Some(Silence::NothingFound)
        };
        let (signals, locations) = own.iter().fold((0, 0), |sum, it| (sum.0 + it.signals, sum.1 + it.locations));
        seen.push(Seen { name: name.clone(), signals, locations, silent, error });
    }
    let others = sources.iter().filter(|source| !listed.contains(&source.worker));
    seen.extend(others.map(|source| Seen {
        name: source.worker.clone(),
        signals: source.signals,
        locations: source.locations,
        silent: None,
        error: None,
    }));
    // Those that need a person come first, so that a short list has them.
    seen.sort_by_key(|one| (one.error.is_none(), one.silent != Some(Silence::NoPass)));
    Ok(seen)
}
