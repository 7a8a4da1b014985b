use std::time::Duration;

use anyhow::Result;
use atta_client::audit::{self, Kind};
use atta_client::stops::{self, StopView, stops_of};
use atta_client::upgrade;
use atta_text::english;
use atta_wire::Act;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// Pause this repository, and let the others work
    #[arg(long, value_name = "REPO", conflicts_with = "for_upgrade")]
    only: Option<String>,
    /// A reason to show to others while the colony is paused
    #[arg(long)]
    reason: Option<String>,
    /// Wait this long for running steps, have the rest handed back, and stay paused until an engine starts
    #[arg(long, value_name = "SECONDS")]
    for_upgrade: Option<u32>,
}

#[derive(clap::Args)]
pub struct UnpauseArgs {
    /// Clear only this repository's pause and stops
    #[arg(long, value_name = "REPO")]
    only: Option<String>,
    /// Go on although the broker has lost its state, without restoring a backup
    #[arg(long, conflicts_with = "only")]
    afresh: bool,
}

async fn connect(only: Option<&str>, global: &Global) -> Result<Client> {
    match only {
        Some(name) => Client::for_repository(name, global).await,
        None => Client::for_colony(global).await,
    }
}

pub async fn pause(args: Args, global: &Global) -> Result<Exit> {
    let client = connect(args.only.as_deref(), global).await?;
    let (by, reason) = (client.person().await, args.reason.unwrap_or_default());
    let act = Act { repo: args.only.clone().unwrap_or_default(), ..Kind::Paused.by(&by, client.via, "", &reason) };
    let (json, text) = match (args.for_upgrade, args.only) {
        (Some(seconds), _) => {
            let unanswered = upgrade::prepare(&client.bus, &by, &reason, Duration::from_secs(seconds.into())).await?;
            (json!({"paused": true, "unanswered": unanswered}), english!("cli.paused_for_upgrade", unanswered))
        }
        (None, Some(repo)) => {
            stops::pause_only(&client.bus, &client.repo, &by, &reason).await?;
            (json!({"paused": true, "repo": repo}), english!("cli.paused_only", repo))
        }
        (None, None) => {
            stops::pause(&client.bus, &by, &reason).await?;
            (json!({"paused": true}), english!("cli.paused", repos = client.bus.repos().await?.len()))
        }
    };
    audit::record(&client.bus, &act).await?;
    if global.json {
        print_json(&json)
    } else {
        print(&text)
    }
    Ok(Exit::Done)
}

pub async fn unpause(args: UnpauseArgs, global: &Global) -> Result<Exit> {
    let client = connect(args.only.as_deref(), global).await?;
    let (bus, repo, by) = (&client.bus, &client.repo, &client.person().await);
    if args.afresh {
        stops::start_afresh(bus).await?;
    }
    match args.only {
        Some(_) => stops::unpause_only(bus, repo, by).await?,
        None => stops::unpause(bus, repo, by).await?,
    }
    let act = Kind::Unpaused.by(by, client.via, if args.afresh { "--afresh" } else { "" }, "");
    audit::record(bus, &Act { repo: args.only.clone().unwrap_or_default(), ..act }).await?;
    let remaining = match repo.is_empty() {
        true => bus.stops().await?,
        false => atta_wire::Stops { stops: stops_of(bus, repo, &client.index().await?).await?, ..Default::default() },
    };
    let is_paused = atta_warden::stops::paused(&remaining).is_some();
    let remaining = Vec::from_iter(remaining.stops.into_iter().map(StopView::from));
    if global.json {
        print_json(&json!({"paused": is_paused, "stops": remaining}));
    } else {
        print(&english!("cli.unpaused", is_paused, repo = args.only));
        for StopView { repo, message, lifts, .. } in remaining {
            print(&safe(&english!("cli.stop_remains", repo, message, lifts)));
        }
    }
    Ok(Exit::Done)
}
