use std::collections::BTreeMap;

use anyhow::Result;
use atta_bus::Bus;
use atta_flow::run::day_of;
use atta_flow::view::time;
use atta_wire::{Pause, Presence, State};
use serde_json::{Value, json};

use super::Global;
use crate::client::repo_name;
use crate::exit::Exit;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, safe, when};
use crate::place::Place;

/// Unlike the other commands, this starts nothing.
pub async fn run(global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    let colony = if place.remote.is_some() { None } else { Some(place.local_colony()?) };
    let Some(address) = place.remote.clone().or_else(|| colony.as_ref()?.broker.address()) else {
        let idle = json!({"running": false, "broker": null, "workers": [], "pauses": [], "loop_trouble": null, "runs": null, "spent_today_usd": null});
        if global.json {
            print_json(&idle)
        } else {
            print("The local colony is not running. Any command that needs it starts it.")
        }
        return Ok(Exit::Done);
    };
    let bus = Bus::connect(&address).await?;
    let (workers, repo) = (bus.workers().await?, repo_name(&place, global).ok());
    let runs = bus.runs(repo.as_deref().unwrap_or("*")).await?;
    let mut pauses = bus.pauses().await?;
    pauses.retain(|pause| workers.iter().any(|worker| worker.pool == pause.pool));
    let trouble =
        Some(bus.loop_trouble(repo.as_deref().unwrap_or("none")).await?).filter(|trouble| !trouble.is_empty());
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    runs.iter().for_each(|run| *counts.entry(run.state().word()).or_default() += 1);
    let today = runs.iter().fold(0.0, |sum, run| sum + run.spent_usd_on(day_of(atta_colony::now())));
    let pid = colony.as_ref().and_then(|colony| colony.broker.pid());
    if global.json {
        let broker = json!({"version": bus.server_version(), "local": colony.is_some(), "pid": pid});
        print_json(
            &json!({"running": true, "broker": broker, "workers": workers.iter().map(worker).collect::<Vec<_>>(), "pauses": pauses.iter().map(pause).collect::<Vec<_>>(), "loop_trouble": trouble, "runs": counts, "spent_today_usd": today}),
        );
        return Ok(Exit::Done);
    }
    let counts: Vec<String> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    print(&format!(
        "Broker: nats-server {}{}",
        bus.server_version(),
        pid.map(|pid| format!(", local, process {pid}")).unwrap_or_default()
    ));
    colony.inspect(|colony| print(&format!("Log:    {}", colony.log().display())));
    print(&format!(
        "Runs:   {}; {} spent today (UTC)\n",
        if runs.is_empty() { "none".to_owned() } else { counts.join(", ") },
        dollars(Some(today))
    ));
    let mut rows =
        vec![["WORKER", "PROCESS", "VERSION", "GROUPS", "POOL", "REPOSITORY", "LISTENS"].map(str::to_owned).to_vec()];
    for Presence { worker, pid, version, groups, pool, repos, listen, .. } in workers {
        rows.push(vec![worker, pid.to_string(), version, groups.join(","), pool, repos.join(","), listen]);
    }
    print(&if rows.len() > 1 { table(&rows, 0..0) } else { "No worker answers, so no run moves.".to_owned() });
    trouble.iter().for_each(|trouble| print(&safe(&format!("The ticket loop cannot go on: {trouble}"))));
    for Pause { agent, cause, until, .. } in pauses {
        let cause = cause.unwrap_or_default();
        print(&safe(&format!("Agent {agent} is paused ({}): {}", cause.kind().word(), cause.message)));
        print(&format!("  It is tried again {}, or at once on `atta resume RUN`.", when(until)));
    }
    for run in runs.iter().filter(|run| matches!(run.state(), State::Waiting | State::Stopped)) {
        let reason = run.halt.as_ref().map_or("", |halt| &halt.reason);
        print(&safe(&format!("{} is {} ({reason}): {}", run.id, run.state().word(), run.task.title)));
    }
    Ok(Exit::Done)
}

fn worker(presence: &Presence) -> Value {
    let Presence { worker, version, pid, pool, groups, repos, listen, started_at } = presence;
    json!({"id": worker, "pid": pid, "version": version, "groups": groups, "pool": pool, "repos": repos, "listen": listen, "started_at": time(*started_at)})
}

fn pause(pause: &Pause) -> Value {
    let cause = pause.cause.clone().unwrap_or_default();
    json!({"agent": pause.agent, "pool": pause.pool, "reason": cause.kind().word(), "message": cause.message, "until": time(pause.until)})
}
