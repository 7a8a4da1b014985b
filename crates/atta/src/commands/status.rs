use anyhow::Result;
use atta_bus::Bus;
use atta_client::status::{Status, WorkerView};
use atta_text::english;
use atta_warden::stops::Scope;
use atta_wire::State;
use serde_json::json;

use crate::args::Global;
use crate::client::repo_name;
use crate::exit::Exit;
use crate::output::table::table;
use crate::output::{ago, dollars, print, print_json, safe};
use crate::place::Place;

const RUNS_SHOWN: usize = 20;

/// Unlike the other commands, this starts nothing.
pub async fn run(global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    let colony = if place.remote.is_some() { None } else { Some(place.local_colony()?) };
    let report = |status: &Status, broker: serde_json::Value| {
        let mut json = json!(status);
        (json["running"], json["broker"]) = (json!(!broker.is_null()), broker);
        print_json(&json);
    };
    let Some(address) = place.remote.clone().or_else(|| colony.as_ref()?.broker.address()) else {
        match global.json {
            true => report(&Status::default(), json!(null)),
            false => print(&english!("status.not_running")),
        }
        return Ok(Exit::Done);
    };
    let (bus, repo) = (Bus::connect(&address).await?, repo_name(&place, global).ok());
    if global.repo.is_some() && place.remote.is_some() {
        atta_client::repos::check_known(&bus, &repo_name(&place, global)?, true).await?;
    }
    let saved = place.saved(&bus);
    let (workers, index) = tokio::try_join!(bus.workers(), saved.index(None))?;
    let (status, pid) = (
        Status::read(&bus, repo.as_ref(), &index, workers).await?,
        colony.as_ref().and_then(|colony| colony.broker.pid()),
    );
    if global.json {
        report(&status, json!({"version": bus.server_version(), "local": colony.is_some(), "pid": pid}));
        return Ok(Exit::Done);
    }
    print(&english!("status.broker", server_version = bus.server_version(), pid));
    colony.inspect(|colony| print(&format!("Log:    {}", colony.log().display())));
    print(&safe(&describe(&status)));
    let runs = index.of(&repo.unwrap_or_default());
    for (id, run) in
        runs.iter().filter(|(_, run)| matches!(run.state(), State::Waiting | State::Stopped)).take(RUNS_SHOWN)
    {
        print(&safe(&english!(
            "status.halted_run",
            id,
            state = run.state().word(),
            reason = run.reason,
            title = run.title
        )));
    }
    Ok(Exit::Done)
}

fn describe(status: &Status) -> String {
    let counts: Vec<String> = status.runs.iter().flatten().map(|(state, count)| format!("{count} {state}")).collect();
    let (counts, limit) = (
        if counts.is_empty() { "none".to_owned() } else { counts.join(", ") },
        status.day_usd.map(|usd| format!(" of {}", dollars(Some(usd)))),
    );
    let mut parts = vec![english!(
        "status.runs",
        counts,
        spent_today_usd = dollars(status.spent_today_usd),
        limit = limit.unwrap_or_default()
    )];
    parts.extend(status.workers.iter().map(tree));
    parts.extend(status.workers.is_empty().then(|| english!("status.no_worker")));
    let mut rows = vec![["QUEUE", "WAITING", ""].map(str::to_owned).to_vec()];
    for queue in status.queues.iter().filter(|queue| queue.depth > 0 || !queue.served) {
        rows.push(vec![
            queue.name.clone(),
            queue.depth.to_string(),
            if queue.served { String::new() } else { english!("status.unserved") },
        ]);
    }
    parts.extend((rows.len() > 1).then(|| table(&rows, 1..2)));
    parts.extend(status.loop_trouble.iter().map(|trouble| english!("status.loop_trouble", trouble)));
    for stop in status.stops.iter().filter(|stop| stop.scope() != Some(Scope::Agent)) {
        let (subject, effect) = (
            stop.subject.as_deref().unwrap_or("atta"),
            if stop.holds { english!("status.holds_runs") } else { String::new() },
        );
        parts.push(english!(
            "status.stop",
            scope = stop.scope,
            repo = stop.repo.as_ref().filter(|repo| *repo != subject),
            subject,
            reason = stop.reason,
            message = stop.message,
            effect,
            lifts = stop.lifts
        ));
    }
    for pause in &status.pauses {
        let again = english!("status.tried_again", until = format!("{:.19}", pause.until));
        parts.push(english!(
            "status.agent_paused",
            agent = pause.agent,
            reason = pause.reason,
            message = pause.message,
            again
        ));
    }
    parts.join("\n\n") + "\n"
}

/// Returns a line for each group, and one more for each actor that is working or has failed.
fn tree(worker: &WorkerView) -> String {
    let WorkerView { id, pid, host, version, track, pool, listen, .. } = worker;
    let mut lines =
        vec![english!("status.worker", id, pid, host, version, track, pool, listen, draining = worker.draining)];
    for group in &worker.groups {
        let names = worker
            .actors
            .iter()
            .filter_map(|actor| actor.path.strip_prefix(&format!("{group}/")))
            .filter(|name| !name.contains('#'));
        lines.push(format!("  {group:<7} {}", names.collect::<Vec<_>>().join(", ")));
    }
    for actor in &worker.actors {
        let name = actor.path.split('#').next().unwrap_or_default();
        lines.extend(
            actor.work.iter().map(|work| english!("status.actor_working", name, work, ago = ago(&actor.progress_at))),
        );
        lines.extend(actor.last_failure.iter().map(|cause| {
            english!("status.actor_failed", name, running = actor.running, restarts = actor.restarts, cause)
        }));
    }
    lines.join("\n")
}
