use anyhow::Result;
use atta_client::status::{StopView, stops_of};
use atta_warden::stops;
use serde_json::json;

use super::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// Shown to whoever finds the colony paused
    #[arg(long)]
    reason: Option<String>,
}

pub async fn pause(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Look).await?;
    let pause = stops::pause(&client.person().await, &args.reason.unwrap_or_default());
    client.bus.update_stops(|known| stops::raise(known, pause.clone(), atta_client::now())).await?;
    match global.json {
        true => print_json(&json!({"paused": true})),
        false => print(
            "The colony is paused. Steps under way finish; no other starts, and nothing more is written outside, until `atta unpause`.",
        ),
    }
    Ok(Exit::Done)
}

pub async fn unpause(global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Look).await?;
    let by = client.person().await;
    client.bus.update_stops(|known| stops::lift(known, &client.repo, &by, atta_client::now())).await?;
    let standing: Vec<StopView> =
        stops_of(&client.bus, &client.repo, &client.index().await?).await?.into_iter().map(Into::into).collect();
    if global.json {
        print_json(&json!({"paused": false, "stops": standing}));
    } else {
        print("The colony goes on.");
        standing
            .iter()
            .for_each(|stop| print(&safe(&format!("This still stands: {}. It lifts {}.", stop.message, stop.lifts))));
    }
    Ok(Exit::Done)
}
