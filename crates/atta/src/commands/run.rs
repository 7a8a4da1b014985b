use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_bus::{Journal, RunKey, random_id};
use atta_client::bug_report::BugReport;
use atta_flow::model::RepoName;
use atta_text::english;

use atta_config::Release;
use atta_flow::definition::Gate;
use atta_flow::task::{MAX_TASK_BYTES, parse};

use atta_wire::command::Action;
use atta_wire::{Problem, ReadTicket, Started, Task};
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;
use crate::output::run::task_criteria;
use crate::output::{print, print_json, safe, tell, warning};

#[derive(clap::Args)]
pub struct Args {
    /// The flow to run, such as quick, solo or resolve [default: the one that a ticket's label names, else relay]
    #[arg(long)]
    flow: Option<String>,
    /// Wait for a person to approve the reviewed design
    #[arg(long)]
    approve_design: bool,
    /// Take the ticket over from another colony that has claimed it and is gone
    #[arg(long)]
    take_over: bool,
    #[command(flatten)]
    start: Start,
}

#[derive(clap::Args)]
pub struct Start {
    /// A Markdown file, - for standard input, or a ticket's URL, number or key
    task: PathBuf,
    /// The branch or commit to start from [default: `base` in atta.toml, else the remote's default branch, else the current one]
    #[arg(long)]
    base: Option<String>,
    /// Check the task, the settings and the flow, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

pub async fn plan(start: Start, global: &Global) -> Result<Exit> {
    run(Args { flow: Some("plan".to_owned()), approve_design: false, take_over: false, start }, global).await
}

pub async fn run(wanted: Args, global: &Global) -> Result<Exit> {
    let args = &wanted.start;
    let url = args.task.to_str().filter(|task| atta_client::names_ticket(task) && !args.task.is_file());
    let from_file = url.is_none().then(|| read_task(&args.task)).transpose()?;
    let client = Client::connect(global, Need::OwnWorker).await?;
    let repo_client = client.repo_client().await;
    let (read, id) = match from_file {
        Some((mut task, mut notes)) => {
            if args.task.is_file() {
                let secrets = atta_client::known_secrets(&client.config()?, None);
                let mut files = BugReport::new(&[], &secrets);
                files.attach_beside(&client.bus, &args.task, &task.body).await?;
                (task.attachments, task.unread) = files.into_files();
                notes.extend_from_slice(&task.unread);
            }
            (ReadTicket { task: Some(task), notes, ..ReadTicket::default() }, random_id(10))
        }
        None => repo_client.read_free_ticket(url.unwrap_or_default()).await?,
    };
    let flow = atta_client::choose_flow(wanted.flow.as_deref(), &read, atta_client::DEFAULT_FLOW);
    let (task, notes) = (read.task.unwrap_or_default(), read.notes);
    let (mut started, release) = repo_client.draft(id, task, &flow, args.base.as_deref().unwrap_or_default()).await?;
    check_approval(&release, &flow, wanted.approve_design)?;
    let checkout = client.place.repository().ok().map(|repository| repository.origin.root());
    atta_client::mask_task(&mut started, &release, checkout);
    started.notes.splice(..0, notes.into_iter().map(Into::into));
    started.approve_design = wanted.approve_design;
    if args.dry_run {
        locate_agents(&client, &release, &started.flow)?;
        return Ok(describe(started, global));
    }
    if wanted.take_over {
        locate_agents(&client, &release, &started.flow)?;
        repo_client.claim(&started, &release, true).await?;
    }
    launch(client, started, &release, &args.detach, global).await
}

pub async fn launch(
    mut client: Client,
    started: Started,
    release: &Release,
    detach: &Detach,
    global: &Global,
) -> Result<Exit> {
    locate_agents(&client, release, &started.flow)?;
    client.repo_client().await.claim(&started, release, false).await?;
    // Without --detach, these are shown as part of the run's progress.
    if detach.wanted() {
        started.task.iter().filter_map(task_criteria).for_each(|criteria| tell(&criteria));
        started.notes.iter().for_each(|note| tell(&warning(&note.text)));
    }
    let key = RunKey::new(&RepoName::from(&started.repo), &started.id);
    client.send(&key, 0, Action::Start(started)).await?;
    detach.then(client, Journal::new(key), global).await
}

pub fn read_task(path: &Path) -> Result<(Task, Vec<String>), Problem> {
    let (name, read) = crate::input::read(path, MAX_TASK_BYTES, &english!("cli.type_task"));
    read.map_err(|error| Problem::new(english!("cli.cannot_read_task", error), english!("cli.cannot_read_task_hint")))
        .and_then(|bytes| parse(&bytes))
        .map_err(|problem| problem.at(&name, 0))
}

fn check_approval(release: &Release, flow: &str, approve_design: bool) -> Result<()> {
    let plan = release.plan(flow)?;
    if approve_design && !plan.flow.has_gate(Gate::Approval) {
        return Err(
            Problem::new(english!("cli.never_asks_approval", flow), english!("cli.never_asks_approval_hint")).into()
        );
    }
    Ok(())
}

pub fn locate_agents(client: &Client, release: &Release, flow: &str) -> Result<()> {
    // Only a worker that this command started has this command's PATH.
    if let (true, Ok(repository)) = (client.pool != atta_client::DEFAULT_POOL, client.place.repository()) {
        for role in release.plan(flow)?.roles.keys() {
            let found = release
                .players(role)
                .into_iter()
                .map(|(_, agent)| atta_agents::locate(&agent, repository.origin.root()));
            found.reduce(|first, fallback| fallback.or(first)).transpose()?;
        }
    }
    Ok(())
}

pub fn describe(started: Started, global: &Global) -> Exit {
    let (task, base) = (started.task.unwrap_or_default(), started.base.unwrap_or_default());
    if global.json {
        let Started { flow, notes, .. } = started;
        print_json(
            &json!({"title": task.title, "criteria": task.criteria, "flow": flow, "base": base.branch, "base_commit": base.commit, "notes": Vec::from_iter(notes.iter().map(|note| &note.text))}),
        );
        return Exit::Done;
    }
    started.notes.iter().for_each(|note| tell(&warning(&note.text)));
    let criteria = task_criteria(&task).map(|criteria| format!("\n{criteria}")).unwrap_or_default();
    print(&safe(&english!(
        "cli.would_run",
        flow = started.flow,
        branch = base.branch,
        commit = format!("{:.10}", base.commit),
        title = task.title,
        criteria
    )));
    Exit::Done
}
