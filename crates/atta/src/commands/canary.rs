use std::path::PathBuf;

use anyhow::Result;
use atta_client::canary::{self, CanaryView, NewCanary};
use atta_text::english;
use atta_warden::canary::Action;
use atta_warden::compare::Figures;
use atta_wire::CanaryState;

use super::eval::gate::Gate;
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe};
use crate::overlay::Overlay;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a share of new runs to another release
    Start(Start),
    /// Compare the tracks, and list the decisions
    Status,
    /// Make the canary stable, now
    Promote,
    /// End the canary, now; its runs continue under stable
    Rollback,
    /// Undo the last promotion, for new runs
    Revert,
}

#[derive(clap::Args)]
pub struct Start {
    /// A file whose tables replace those of atta.toml; the files of an .atta/ beside it replace the repository's
    #[arg(long, value_name = "FILE", required_unless_present = "workers")]
    config: Option<PathBuf>,
    /// The share of new runs to begin with
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
    percent: u32,
    /// Send the canary's steps to workers started with `--track canary` [default: if any is running]
    #[arg(long)]
    workers: bool,
    /// The canary's id. If a canary of this name was started before, nothing is done
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    gate: Gate,
}

pub async fn run(command: Command, global: &Global) -> Result<Exit> {
    let mut client =
        Client::connect(global, if matches!(command, Command::Start(_)) { Need::OwnWorker } else { Need::AnyWorker })
            .await?;
    let person = client.repo_client().await;
    match command {
        Command::Start(args) => start(&mut client, args).await?,
        Command::Status => {}
        Command::Revert => canary::revert(&person).await?,
        Command::Promote => canary::decide_by_hand(&person, Action::Promote, None, "").await?,
        Command::Rollback => canary::decide_by_hand(&person, Action::Rollback, None, "").await?,
    }
    let view = canary::view(&client.bus, &client.repo, &client.index().await?).await?;
    if global.json {
        print_json(&view)
    } else {
        print(&safe(&describe(&view)))
    }
    Ok(Exit::Done)
}

async fn start(client: &mut Client, args: Start) -> Result<()> {
    if let Some(name) = &args.name
        && canary::was_started(&client.bus, &client.repo, name).await?
    {
        return Ok(());
    }
    let overlay = args.config.as_deref().map(|file| Overlay::read(client, file)).transpose()?.unwrap_or_default();
    args.gate.pass(client, &overlay).await?;
    let new = NewCanary { id: args.name, files: overlay.files.clone(), percent: args.percent, workers: args.workers };
    canary::start(&client.repo_client().await, new).await.map_err(|error| overlay.locate(error))
}

fn describe(view: &CanaryView) -> String {
    let Some(id) = &view.id else {
        return english!("cli.no_canary");
    };
    let cell = |figures: &Figures| {
        english!(
            "cli.canary_share",
            bad = figures.bad,
            runs = figures.runs,
            median = figures.median.map(|median| format!("{median:.2}"))
        )
    };
    let mut figures = vec![["BAD BY", "CANARY", "STABLE", "EVIDENCE"].map(str::to_owned).to_vec()];
    figures.extend(view.figures.iter().map(|one| {
        vec![
            one.name.to_owned(),
            cell(&one.canary),
            cell(&one.stable),
            format!("{:.1} of {:.0}", one.evidence, one.threshold),
        ]
    }));
    let decisions = view.decisions.iter().filter(|one| one.canary == *id).map(|one| {
        english!(
            "cli.canary_decision",
            at = format!("{:.19}", one.at),
            action = one.action,
            percent = one.percent,
            by = one.by,
            reason = one.reason
        )
    });
    let state = match view.phase {
        CanaryState::Running => english!("cli.canary_running", percent = view.percent),
        CanaryState::Promoted => {
            english!("cli.canary_promoted")
        }
        CanaryState::RolledBack => english!("cli.canary_rolled_back"),
        CanaryState::None => english!("cli.canary_not_started"),
    };
    format!(
        "Canary {id} {state}: {}\n\n{}\n\n{}",
        view.reason.as_deref().unwrap_or_default(),
        table(&figures, 0..0),
        decisions.collect::<Vec<_>>().join("\n")
    )
}
