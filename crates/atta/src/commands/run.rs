use std::borrow::Cow;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use atta_bus::{Journal, RunKey, random_id};
use atta_colony::STABLE_TRACK;
use atta_config::Release;
use atta_flow::flow::Gate;
use atta_flow::task::{MAX_TASK_BYTES, parse};

use atta_wire::command::Action;
use atta_wire::{Problem, Started, State, Task, query, query_result};
use serde_json::json;

use super::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;
use crate::output::{print, print_json, safe, tell, warning};

#[derive(clap::Args)]
pub struct Args {
    /// A Markdown file, - for standard input, or an issue's URL
    task: PathBuf,
    /// The flow to run
    #[arg(long, default_value = "relay")]
    flow: String,
    /// The branch or commit to start from [default: `base` in atta.toml, else the remote's default branch, else the current one]
    #[arg(long)]
    base: Option<String>,
    /// Wait for a person's consent to the reviewed design
    #[arg(long)]
    approve_design: bool,
    /// Check the task, the settings and the flow, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let url = args.task.to_str().filter(|task| task.contains("://"));
    let from_file = url.is_none().then(|| read_task(&args.task)).transpose()?;
    let mut client = Client::connect(global, Need::Act).await?;
    let (mut task, mut notes, id) = match from_file {
        Some((task, notes)) => (task, notes, random_id(10)),
        None => read_ticket(&client, url.unwrap_or_default()).await?,
    };
    let prepared = client.prepare(&args.flow, args.base.as_deref().unwrap_or_default()).await?;
    let release = client.release(&prepared.release).await?;
    check_flow(&client, &release, &args)?;
    let checkout = client.place.repository().ok().map(|repository| repository.origin.root());
    if let Cow::Owned(masked) = atta_colony::known_secrets(&release.config, checkout).mask(&task.body) {
        task = Task { ticket: task.ticket.clone(), ..parse(masked.as_bytes())?.0 };
        notes.push("the task holds a secret, which has been masked".to_owned());
    }
    notes.extend(prepared.notes);
    let started = Started {
        branch: release.config.branch_for(&id, task.ticket.as_ref().map(|ticket| ticket.id.as_str()), &task.title),
        id,
        repo: client.repo.clone(),
        flow: args.flow.to_lowercase(),
        track: STABLE_TRACK.to_owned(),
        pool: client.pool.clone(),
        release: prepared.release,
        task: Some(Task { language: prepared.language, ..task }),
        base: prepared.base,
        requester: client.person().await,
        approve_design: args.approve_design,
        trial: false,
        notes,
    };
    if args.dry_run {
        describe(started, global);
        return Ok(Exit::Done);
    }
    // A follower shows these as part of the run's progress.
    if args.detach.wanted() {
        started.notes.iter().for_each(|note| tell(&warning(note)));
    }
    let key = RunKey::new(&started.repo, &started.id);
    client.send(&key, 0, Action::Start(started)).await?;
    args.detach.then(client, Journal::new(key), global).await
}

/// With the id of its next run.
async fn read_ticket(client: &Client, url: &str) -> Result<(Task, Vec<String>, String)> {
    let Some(query_result::Kind::Ticket(read)) = client.ask(query::Kind::Ticket(url.to_owned())).await? else {
        bail!("the edge gave no task")
    };
    let task = read.task.unwrap_or_default();
    let (latest, next) = client.bus.runs_of_ticket(&client.repo, &task.ticket.clone().unwrap_or_default().id).await?;
    match latest.filter(|run| !matches!(run.state(), State::Done | State::Cancelled)) {
        Some(run) => Err(Problem::new(
            format!("run {} has this ticket, and is {}", run.id, run.state().word()),
            format!("carry that on, or `atta cancel {}` first", run.id),
        )
        .into()),
        None => Ok((task, read.notes, next.run)),
    }
}

fn read_task(path: &Path) -> Result<(Task, Vec<String>), Problem> {
    let (mut bytes, limit) = (Vec::new(), MAX_TASK_BYTES as u64 + 1);
    let (name, read) = if path == Path::new("-") {
        if std::io::stdin().is_terminal() {
            tell("Type the task, and end it with Ctrl-D.");
        }
        ("standard input".to_owned(), std::io::stdin().take(limit).read_to_end(&mut bytes))
    } else {
        (
            path.display().to_string(),
            std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
        )
    };
    read.map_err(|error| {
        Problem::new(
            format!("cannot read the task: {error}"),
            "name a Markdown file, or pipe the words in: echo '…' | atta run -",
        )
    })
    .and_then(|_| parse(&bytes))
    .map_err(|problem| problem.at(&name, 0))
}

fn check_flow(client: &Client, release: &Release, args: &Args) -> Result<()> {
    let playbook = release.playbook(&args.flow)?;
    if args.approve_design && !playbook.flow.has_gate(Gate::Approval) {
        return Err(Problem::new(
            format!("flow `{}` never asks for approval", args.flow),
            r#"give it a step with gate = "approval""#,
        )
        .into());
    }
    // Only a worker that this command started has this command's PATH.
    if let (true, Ok(repository)) = (client.pool != atta_colony::DEFAULT_POOL, client.place.repository()) {
        for role in playbook.cast.keys() {
            let found = release
                .players(role)
                .into_iter()
                .map(|(_, agent)| atta_agents::locate(&agent, repository.origin.root()));
            found.reduce(|first, fallback| fallback.or(first)).transpose()?;
        }
    }
    Ok(())
}

fn describe(started: Started, global: &Global) {
    let (task, base) = (started.task.unwrap_or_default(), started.base.unwrap_or_default());
    if global.json {
        let Started { flow, notes, .. } = started;
        return print_json(
            &json!({"title": task.title, "criteria": task.criteria, "flow": flow, "base": base.branch, "base_commit": base.commit, "notes": notes}),
        );
    }
    started.notes.iter().for_each(|note| tell(&warning(note)));
    let criteria: String = task.criteria.iter().map(|criterion| format!("\n  - {criterion}")).collect();
    print(&safe(&format!(
        "Would run `{}` from {} at {:.10}: {}{criteria}",
        started.flow, base.branch, base.commit, task.title
    )));
}
