//! Sends a command that continues a run, and then follows the run.

use anyhow::Result;
use atta_bus::Journal;
use atta_client::releases;
use atta_flow::definition::Context;
use atta_flow::engine::decide;
use atta_flow::model::Sender;
use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{Command, Input, Write, event, input, write};
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::output::{print, print_json};
use crate::report;

#[derive(clap::Args)]
pub struct ContinueArgs {
    /// Show where the run would continue, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

impl ContinueArgs {
    /// The run continues under the limits that atta.toml has now.
    pub async fn send(&self, mut client: Client, journal: Journal, action: Action, global: &Global) -> Result<Exit> {
        client.unnamed().refresh_limits().await?;
        if self.dry_run {
            return dry_run(&client, journal, action, global).await;
        }
        client.send(&journal.key, journal.run()?.status.halts, action).await?;
        self.detach.then(client, journal, global).await
    }
}

/// Applies the engine's own decision to a copy of the run, and prints the result.
async fn dry_run(client: &Client, mut journal: Journal, action: Action, global: &Global) -> Result<Exit> {
    let run = journal.run()?;
    let reloaded = if let Action::Resume(resume) = &action { resume.release.as_str() } else { "" };
    let release =
        releases::load(&client.bus, &if reloaded.is_empty() { run.placement.release.clone() } else { reloaded.into() })
            .await?;
    let limits = client.bus.limits(&run.header.repo).await?.unwrap_or_else(|| release.config.limits());
    let context = Context {
        approvals: &[],
        plan: &release.plan(&run.header.flow)?,
        limits,
        others_usd: 0.0,
        other_repos_usd: 0.0,
        others_unpriced: 0,
        now: atta_client::now().into(),
    };
    let command =
        Command { id: "dry-run".to_owned(), halt: run.status.halts, action: Some(action), ..Command::default() };
    let queued = |event: atta_wire::Event| match event.kind? {
        event::Kind::Queued(Write { kind: Some(write::Kind::Posting(posting)), .. }) => Some(posting),
        _ => None,
    };
    let record =
        decide(&mut journal.run, Sender::Operator, &Input { kind: Some(input::Kind::Command(command)) }, &context)?;
    let run = journal.run()?;
    let (posting, state) = (record.into_iter().flat_map(|record| record.events).find_map(queued), run.state().word());
    match (global.json, posting) {
        (true, posting) => print_json(
            &json!({"run": run.header.id, "state": state, "step": run.step(), "would_write": posting.as_ref().map(report::write_as_json)}),
        ),
        (_, Some(posting)) => print(&report::describe_write(&posting)),
        (_, None) => print(&english!("cli.would_continue", id = run.header.id, state, step = run.step())),
    }
    Ok(Exit::Done)
}
