use anyhow::Result;
use atta_client::sign_in::private_origin;
use atta_text::english;
use atta_wire::SignIn;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe, tell, warning};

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
    /// Link to the plain address, for a browser that cannot open names under .localhost
    #[arg(long)]
    plain_address: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (me, until) =
        (client.person().await, atta_client::now() + i64::from(args.days) * atta_flow::model::Micros::PER_DAY);
    let signed =
        client.bus.sign_in(&SignIn { name: args.name.unwrap_or(me), operates: !args.read_only, until }).await?;
    let path = format!("/sign-in?token={}", signed.token);
    let url = match private_origin(&signed.url, &signed.token) {
        Some(_) if args.plain_address => {
            tell(&warning(
                "the browser will send its sign-in to every server that you open at this address, on any port",
            ));
            format!("{}{path}&shared", signed.url)
        }
        own => format!("{}{path}", own.as_ref().unwrap_or(&signed.url)),
    };
    if global.json {
        print_json(&json!({"url": url, "api": format!("{}/api/v1", signed.url), "token": signed.token}));
    } else {
        print(&safe(&url));
        tell(&english!("cli.console_link", read_only = args.read_only, days = args.days));
    }
    Ok(Exit::Done)
}
