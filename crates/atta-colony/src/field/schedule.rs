//! Starts each observer's pass when it is due, as its own actor.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use atta_bus::{Bus, Journal, RunKey, Schedule, Sender};
use atta_client::Repository;
use atta_client::observe::{Pass, Sources, observe, observers};
use atta_client::stops::stops_of;
use atta_config::{ObserverKind, Timing};
use atta_supervisor::Scope;
use atta_supervisor::activity::{self, sleep};
use atta_supervisor::on_own_thread;
use atta_text::headline;
use atta_wire::{CanaryState, ObserverState, Observers, Refresh, STABLE_TRACK, State, query};

use crate::runtime::news::Turns;
use crate::runtime::process::Process;

const TICK: Duration = Duration::from_secs(1);

struct Scheduler {
    worker: Arc<Process>,
    repository: Repository,
    scope: Scope,
    /// The periods that were last stored for `atta status`.
    listed: Option<BTreeMap<String, Timing>>,
    edge_seen: bool,
    sources: Arc<Sources>,
}

pub(super) async fn run(worker: Arc<Process>, repository: Repository, scope: Scope) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let mut news = worker.news.listen(&repository.name);
    let mut scheduler =
        Scheduler { worker, repository, scope, listed: None, edge_seen: false, sources: Arc::default() };
    loop {
        news.wait(TURNS.take(|| scheduler.start_due_passes()).await?).await;
    }
}

impl Scheduler {
    /// Returns the time until the next call, or `None` if no observer has a schedule.
    async fn start_due_passes(&mut self) -> Result<Option<Duration>> {
        let Self { worker, repository, scope, listed, edge_seen, sources } = self;
        let (bus, track, repo) = (&worker.bus, &worker.settings.track, &repository.name);
        let Some(config) = repository.last_valid_config() else { return Ok(None) };
        let schedule = observers(repository, &config);
        let periods: BTreeMap<String, Timing> =
            schedule.iter().filter_map(|(name, one)| Some((name.clone(), one.timing()?))).collect();
        if track == STABLE_TRACK && listed.as_ref() != Some(&periods) {
            bus.update_observers(repo, |known| list(known, &periods)).await?;
            *listed = Some(periods.clone());
        } else if track != STABLE_TRACK
            && !periods.is_empty()
            && bus.canary(repo).await?.state() != CanaryState::Running
        {
            return Ok(Some(TICK));
        }
        let mut waits = Vec::new();
        for (name, timing) in periods {
            let done = Schedule::observer_done(repo, track, &name);
            worker.last_time(&done, &timing).await?;
            let left = worker.until_due(&done, timing.clone());
            if !left.is_zero() {
                waits.push(left);
                continue;
            }
            waits.push(TICK);
            let (key, kind) = (Schedule::observer(repo, track, &name), schedule[&name].kind());
            let spends = kind == ObserverKind::Role;
            // This waits for an edge, because workers start in any order and a failed pass waits long for its retry.
            if !*edge_seen && (spends || kind == ObserverKind::Command) {
                *edge_seen = bus.query(None, repo, query::Kind::Refresh(Refresh {})).await.is_ok();
            } else if !(spends && stops_of(bus, repo, &*worker.index().await?).await?.iter().any(|stop| stop.holds))
                && worker.is_due(&key, timing.retry(atta_client::now())).await?
            {
                let actor = format!("observers/{name}");
                // A pass reads files and parses large answers, which may block.
                let work =
                    on_own_thread(pass(worker.clone(), repository.clone(), (name, timing), key, sources.clone()));
                scope.spawn(&actor, async { work.await? }).await?;
            }
        }
        Ok(waits.into_iter().min())
    }
}

/// An observer is late after two periods, and those of `cron` differ in length.
fn period(timing: &Timing, state: &ObserverState) -> i64 {
    (timing.period(state.passed_at).as_micros() as i64).min(i64::MAX / 4)
}

fn list(known: &mut Observers, periods: &BTreeMap<String, Timing>) {
    known.observers.retain(|name, _| periods.contains_key(name));
    for (name, timing) in periods {
        let new = || ObserverState { passed_at: atta_client::now(), ..ObserverState::default() };
        let state = known.observers.entry(name.clone()).or_insert_with(new);
        state.every_micros = period(timing, state);
    }
}

async fn pass(
    worker: Arc<Process>,
    repository: Repository,
    (name, timing): (String, Timing),
    key: Schedule,
    sources: Arc<Sources>,
) -> Result<()> {
    let (client, began, _working) =
        (worker.client(&repository.name, "observer"), atta_client::now(), activity::working("a pass"));
    let passed = observe(&client, Sender::Field, &repository, &name, &sources).await;
    // A failed pass of a model is not retried early, because each try costs money.
    let paid = matches!(&passed, Ok(Pass::Started(run)) if !run.header.trial);
    let result = async { finish(&client.bus, &key, passed?).await }.await;
    let outcome = if result.is_ok() { "done" } else { "failed" };
    metrics::counter!("atta_observer_passes_total", "repo" => repository.name.to_string(), "observer" => name.clone(), "outcome" => outcome).increment(1);
    let secrets = atta_client::known_secrets(&worker.settings.config, None);
    let error =
        result.as_ref().err().map(|error| headline(&secrets.mask(&format!("{error:#}")), 300)).unwrap_or_default();
    match &result {
        Ok(notes) => {
            notes.iter().for_each(|note| tracing::info!(repo = repository.name.as_str(), observer = name, "{note}"))
        }
        Err(_) => tracing::warn!(repo = repository.name.as_str(), observer = name, "its pass failed: {error}"),
    }
    let record = |known: &mut Observers| {
        if let Some(state) = known.observers.get_mut(&name).filter(|_| client.track == STABLE_TRACK) {
            (state.passed_at, state.error) =
                (if error.is_empty() { atta_client::now() } else { state.passed_at }, error.clone());
            state.every_micros = period(&timing, state);
        }
    };
    client.bus.update_observers(&repository.name, record).await?;
    client
        .bus
        .move_time(&Schedule::observer_done(&repository.name, &worker.settings.track, &name), |_| {
            (paid || result.is_ok()).then_some(began)
        })
        .await
        .map(drop)
}

/// Waits for a pass and returns its notes. While its run continues, the time under `key` keeps the next pass from
/// starting.
async fn finish(bus: &Bus, key: &Schedule, pass: Pass) -> Result<Vec<String>> {
    let mut journal = match pass {
        Pass::Done { notes, .. } => return Ok(notes),
        Pass::Started(run) => Journal::new(RunKey::of(&run)),
    };
    loop {
        bus.catch_up(&mut journal).await?;
        match journal.run.as_ref().and_then(|run| run.status.halt()) {
            Some(halt) if halt.state == State::Done => return Ok(journal.run()?.dialogue.note_texts()),
            Some(halt) => bail!("run {} is {}: {}", journal.key.run, halt.state.word(), halt.message),
            None => bus.move_time(key, |_| Some(atta_client::now())).await.map(drop)?,
        }
        sleep(TICK / 2).await;
    }
}
