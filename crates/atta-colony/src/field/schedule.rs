//! Starts each observer's pass when it is due, as an actor of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use atta_bus::{Bus, Journal, RunKey, Source};
use atta_wire::State;
use tokio::time::sleep;

use crate::intake::Intake;
use crate::observe::{Pass, observe, observers};
use crate::supervise::Scope;
use crate::worker::Worker;

const TICK: Duration = Duration::from_secs(1);
/// A nightly pass that fails does not wait for the next night.
const RETRY: Duration = Duration::from_secs(10 * 60);

pub(super) async fn run(worker: Arc<Worker>, scope: Scope) -> Result<()> {
    loop {
        sleep(TICK).await;
        let Some((repository, config)) =
            worker.settings.observed.as_ref().and_then(|own| Some((own, own.config().ok()?)))
        else {
            continue;
        };
        for (name, observer) in observers(repository, &config) {
            let (Some(every), key) = (observer.every(), format!("observer.{}.{name}", repository.name)) else {
                continue;
            };
            let (bus, done) = (&worker.bus, format!("{key}.done"));
            let owed = crate::now().abs_diff(bus.time(&done).await?) >= every.as_micros() as u64;
            if !owed || !worker.is_due(&key, every.min(RETRY)).await? {
                continue;
            }
            let (intake, repository) = (Intake::of(&worker, &repository.name, "observer"), repository.clone());
            let pass = async move {
                let began = crate::now();
                let passed = observe(&intake, Source::Edge, &repository, &name).await;
                // A model that fails would cost money at each try.
                let paid = matches!(&passed, Ok(Pass::Started(run)) if !run.trial);
                let result = async { finish(&intake.bus, &key, passed?).await }.await;
                let outcome = if result.is_ok() { "done" } else { "failed" };
                metrics::counter!("atta_observer_passes_total", "observer" => name.clone(), "outcome" => outcome)
                    .increment(1);
                match &result {
                    Ok(notes) => notes.iter().for_each(|note| tracing::info!(observer = name, "{note}")),
                    Err(error) => tracing::warn!(observer = name, "its pass failed: {error:#}"),
                }
                intake.bus.move_time(&done, |_| (paid || result.is_ok()).then_some(began)).await.map(drop)
            };
            scope.spawn(pass).await?;
        }
    }
}

/// Gives its notes. While its run goes on, the time under `key` keeps the next pass from starting.
async fn finish(bus: &Bus, key: &str, pass: Pass) -> Result<Vec<String>> {
    let mut journal = match pass {
        Pass::Done { notes, .. } => return Ok(notes),
        Pass::Started(run) => Journal::new(RunKey::new(&run.repo, &run.id)),
    };
    loop {
        bus.catch_up(&mut journal).await?;
        match &journal.run.halt {
            Some(halt) if halt.state() == State::Done => return Ok(journal.run.notes),
            Some(halt) => bail!("run {} is {}: {}", journal.run.id, halt.state().word(), halt.message),
            None => bus.move_time(key, |_| Some(crate::now())).await.map(drop)?,
        }
        sleep(TICK / 2).await;
    }
}
