use anyhow::Result;
use atta_wire::SignIn;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Make a link that can read everything and change nothing
    #[arg(long)]
    read_only: bool,
    /// The name under which the link's actions are recorded [default: you]
    #[arg(long)]
    name: Option<String>,
    /// How many days the link is valid
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=365))]
    days: u16,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (me, until) =
        (client.person().await, atta_client::now() + i64::from(args.days) * atta_flow::model::Micros::PER_DAY);
    let signed =
        client.bus.sign_in(&SignIn { name: args.name.unwrap_or(me), operates: !args.read_only, until }).await?;
    let url = format!("{}/sign-in?token={}", signed.url, signed.token);
    if global.json {
        print_json(&json!({"url": url, "api": format!("{}/api/v1", signed.url), "token": signed.token}));
    } else {
        print(&safe(&url));
        tell(&format!(
            "Whoever has this link can {} for {} days.",
            if args.read_only { "read everything" } else { "act in your name" },
            args.days
        ));
    }
    Ok(Exit::Done)
}
