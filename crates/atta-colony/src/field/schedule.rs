//! Starts each observer's pass when it is due, as an actor of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Source;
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
                let result = observe(&intake, Source::Edge, &repository, &name).await;
                let outcome = if result.is_ok() { "done" } else { "failed" };
                metrics::counter!("atta_observer_passes_total", "observer" => name.clone(), "outcome" => outcome)
                    .increment(1);
                match &result {
                    Ok(Pass::Done { notes, .. }) => {
                        notes.iter().for_each(|note| tracing::info!(observer = name, "{note}"))
                    }
                    Ok(Pass::Started(_)) => {}
                    Err(error) => tracing::warn!(observer = name, "its pass failed: {error:#}"),
                }
                intake.bus.move_time(&done, |_| result.is_ok().then_some(began)).await.map(drop)
            };
            scope.spawn(pass).await?;
        }
    }
}
