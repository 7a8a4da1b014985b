//! The colony's status: workers, queues, stops and spending. Scripts rely on these shapes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_bus::{Bus, Index};
use atta_flow::model::LaneName;
use atta_flow::model::Micros;
use atta_flow::model::RepoName;
use atta_flow::view::{PullStats, Stats, time};
use atta_warden::trips;
use atta_wire::{Presence, State, Stops, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::clock::now;
use crate::pools::is_local_pool;
use crate::stops::{StopView, stops_of};

#[derive(Default, Serialize, JsonSchema)]
pub struct Status {
    pub workers: Vec<WorkerView>,
    pub queues: Vec<Queue>,
    pub stops: Vec<StopView>,
    pub pauses: Vec<PauseView>,
    pub observers: Vec<ObserverView>,
    pub loop_trouble: Option<String>,
    pub runs: Option<BTreeMap<String, usize>>,
    pub spent_today_usd: Option<f64>,
    pub day_usd: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct WorkerView {
    pub id: String,
    pub pid: u32,
    pub host: String,
    pub version: String,
    pub track: String,
    pub groups: Vec<String>,
    pub pool: String,
    pub repos: Vec<String>,
    pub listen: String,
    pub started_at: String,
    pub heartbeat_at: String,
    pub draining: bool,
    pub actors: Vec<ActorView>,
}

#[derive(Serialize, JsonSchema)]
pub struct ActorView {
    pub path: String,
    pub running: bool,
    pub work: Option<String>,
    /// Holds the id of the run that the work belongs to.
    pub run: Option<String>,
    pub progress_at: String,
    pub restarts: u32,
    pub last_failure: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Queue {
    pub name: String,
    pub pool: String,
    pub track: String,
    pub lane: String,
    pub depth: usize,
    pub served: bool,
    /// The repositories whose orders no worker takes.
    pub unserved_repos: BTreeSet<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct PauseView {
    pub agent: String,
    pub pool: String,
    pub reason: String,
    pub message: String,
    pub until: String,
}

#[derive(Serialize, JsonSchema)]
pub struct ObserverView {
    pub name: String,
    pub passed_at: String,
    pub error: Option<String>,
}

fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

impl From<Presence> for WorkerView {
    fn from(worker: Presence) -> Self {
        let actor = |actor: atta_wire::ActorPulse| ActorView {
            path: actor.path,
            running: actor.running,
            work: non_empty(actor.work),
            run: non_empty(actor.run),
            progress_at: time(actor.progress_at),
            restarts: actor.restarts,
            last_failure: non_empty(actor.last_failure),
        };
        let Presence { worker: id, pid, host, version, track, groups, pool, repos, listen, draining, .. } = worker;
        let (started_at, heartbeat_at) = (time(worker.started_at), time(worker.sent_at));
        Self {
            id,
            pid,
            host,
            version,
            track,
            groups,
            pool,
            repos,
            listen,
            started_at,
            heartbeat_at,
            draining,
            actors: worker.actors.into_iter().map(actor).collect(),
        }
    }
}

/// Returns the queue of inputs, and each queue that holds orders. Orders that a run no longer needs are not counted.
pub async fn queues(bus: &Bus, index: &Index, workers: &[Presence]) -> Result<Vec<Queue>> {
    let runs = |worker: &Presence, group: &str| !worker.draining && worker.groups.iter().any(|own| own == group);
    let mut queues = BTreeMap::new();
    for order in bus.waiting_orders().await? {
        let on_canary = order.track == atta_wire::CANARY_TRACK;
        let current = |run: &Summary| {
            run.state() == State::Running
                && if on_canary { run.canary_workers } else { run.pool == order.pool || !is_local_pool(&order.pool) }
        };
        // No index has the runs of an evaluation, but they need workers like any other.
        let is_sealed = order.key.run.starts_with(atta_wire::SEALED_PREFIX);
        let sealed = if is_sealed { bus.salvage(order.key.clone()).await?.run } else { None };
        let sealed = sealed.as_ref().map(atta_flow::view::summarise);
        if index.get(&order.key.repo, &order.key.run).or(sealed.as_ref()).is_some_and(current) {
            let serves = |worker: &Presence| match LaneName::parse(&order.lane) {
                Some(LaneName::Effects) => {
                    runs(worker, "edge") && worker.repos.iter().any(|repo| *repo == order.key.repo)
                }
                Some(LaneName::Checks | LaneName::Agent(_)) | None => {
                    runs(worker, "agents") && (&worker.pool, &worker.track) == (&order.pool, &order.track)
                }
            };
            let (served, name) = (workers.iter().any(serves), format!("{}/{}/{}", order.pool, order.track, order.lane));
            let queue = queues.entry(name.clone()).or_insert(Queue {
                name,
                pool: order.pool,
                track: order.track,
                lane: order.lane,
                depth: 0,
                served,
                unserved_repos: BTreeSet::new(),
            });
            queue.unserved_repos.extend((!served).then(|| order.key.repo.to_string()));
            (queue.depth, queue.served) = (queue.depth + 1, queue.served && served);
        }
    }
    let (depth, served) = (bus.waiting_inputs().await? as usize, workers.iter().any(|worker| runs(worker, "engine")));
    let inputs = Queue {
        name: "inputs".to_owned(),
        pool: String::new(),
        track: String::new(),
        lane: "inputs".to_owned(),
        depth,
        served,
        unserved_repos: BTreeSet::new(),
    };
    Ok([inputs].into_iter().chain(queues.into_values()).collect())
}

impl Status {
    /// Reads the status. Without a `repo`, it covers only what applies to the whole colony.
    pub async fn read(bus: &Bus, repo: Option<&RepoName>, index: &Index, workers: Vec<Presence>) -> Result<Self> {
        let mut pauses = bus.pauses().await?;
        pauses.retain(|pause| workers.iter().any(|worker| worker.pool == pause.pool));
        let (mut status, mut runs) =
            (Self { queues: queues(bus, index, &workers).await?, ..Self::default() }, BTreeMap::new());
        let mut stops = Stops {
            stops: match repo {
                Some(repo) => stops_of(bus, repo, index).await?,
                None => bus.stops().await?.stops,
            },
            ..Stops::default()
        };
        trips::of_workers(&workers, &[], &pauses)
            .into_iter()
            .for_each(|stop| atta_warden::stops::raise(&mut stops, stop, now()));
        for repo in repo.map_or_else(|| index.repos().keys().collect(), |repo| vec![repo]) {
            index.of(repo).into_iter().for_each(|(_, run)| *runs.entry(run.state().word()).or_default() += 1);
            *status.spent_today_usd.get_or_insert(0.0) +=
                bus.day_spend(repo, Micros(now()).day()).await?.runs.values().fold(0.0, |sum, usd| sum + usd);
        }
        if let Some(repo) = repo {
            (status.loop_trouble, status.day_usd) =
                (non_empty(bus.loop_trouble(repo).await?), bus.limits(repo).await?.map(|limits| limits.day_usd));
            let observers = BTreeMap::from_iter(bus.observers(repo).await?.observers).into_iter();
            status.observers = observers
                .map(|(name, one)| ObserverView { name, passed_at: time(one.passed_at), error: non_empty(one.error) })
                .collect();
        }
        let pauses = pauses.into_iter().map(|pause| {
            let cause = pause.cause.unwrap_or_default();
            PauseView {
                agent: pause.agent,
                pool: pause.pool,
                reason: cause.kind().word(),
                message: cause.message,
                until: time(pause.until),
            }
        });
        let (workers, stops) =
            (workers.into_iter().map(Into::into).collect(), stops.stops.into_iter().map(Into::into).collect());
        Ok(Self { workers, stops, pauses: pauses.collect(), runs: Some(runs), ..status })
    }
}

/// Returns the results of a repository's pull requests.
pub fn pull_request_stats(index: &Index, repo: &RepoName) -> Stats {
    Stats::of(index.of(repo).into_iter().filter_map(|(id, run)| PullStats::of(id, run)).collect())
}
