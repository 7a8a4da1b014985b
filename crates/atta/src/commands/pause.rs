use anyhow::Result;
use atta_client::stops::{self, StopView, stops_of};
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
}

pub async fn pause(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    stops::pause(&client.bus, &client.person().await, &args.reason.unwrap_or_default()).await?;
    match global.json {
        true => print_json(&json!({"paused": true})),
        false => print(&english!("cli.paused")),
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
