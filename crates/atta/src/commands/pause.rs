use std::time::Duration;

use anyhow::Result;
use atta_client::stops::{self, StopView, stops_of};
use atta_client::upgrade;
use atta_text::english;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// A reason to show to others while the colony is paused
    #[arg(long)]
    reason: Option<String>,
    /// Wait this long for running steps, have the rest handed back, and stay paused until an engine starts
    #[arg(long, value_name = "SECONDS")]
    for_upgrade: Option<u32>,
}

pub async fn pause(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let (by, reason) = (client.person().await, args.reason.unwrap_or_default());
    let (json, text) = match args.for_upgrade {
        Some(seconds) => {
            let unanswered = upgrade::prepare(&client.bus, &by, &reason, Duration::from_secs(seconds.into())).await?;
            (json!({"paused": true, "unanswered": unanswered}), english!("cli.paused_for_upgrade", unanswered))
        }
        None => {
            stops::pause(&client.bus, &by, &reason).await?;
            (json!({"paused": true}), english!("cli.paused"))
        }
    };
    if global.json {
        print_json(&json)
    } else {
        print(&text)
    }
    Ok(Exit::Done)
}

pub async fn unpause(global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    stops::unpause(&client.bus, &client.repo, &client.person().await).await?;
    let remaining: Vec<StopView> =
        stops_of(&client.bus, &client.repo, &client.index().await?).await?.into_iter().map(Into::into).collect();
    if global.json {
        print_json(&json!({"paused": false, "stops": remaining}));
    } else {
        print(&english!("cli.unpaused"));
        remaining
            .iter()
            .for_each(|stop| print(&safe(&english!("cli.stop_remains", message = stop.message, lifts = stop.lifts))));
    }
    Ok(Exit::Done)
}
