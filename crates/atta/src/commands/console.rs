use anyhow::Result;
use atta_client::links::{self, LinkView};
use atta_client::sign_in::private_origin;
use atta_text::english;
use atta_wire::SignIn;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe, tell, warning};

#[derive(clap::Args)]
pub struct Args {
    /// Make a link that can read everything and change nothing
    #[arg(long)]
    read_only: bool,
    /// The name under which the link's actions are recorded [default: you]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// Make a link that sees only this repository; you may repeat this
    #[arg(long, value_name = "REPO")]
    only: Vec<String>,
    /// How many days the link is valid
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=365))]
    days: u16,
    /// Link to the plain address, for a browser that cannot open names under .localhost
    #[arg(long)]
    plain_address: bool,
    /// List the links that are valid
    #[arg(long, conflicts_with_all = ["revoke", "name", "read_only", "only"])]
    list: bool,
    /// Withdraw all links under this name, and end their sessions
    #[arg(long, value_name = "NAME", value_parser = name, conflicts_with_all = ["name", "read_only", "only"])]
    revoke: Option<String>,
}

fn name(text: &str) -> Result<String, String> {
    let name = text.trim();
    (1..=200).contains(&name.chars().count()).then(|| name.to_owned()).ok_or_else(|| english!("audit.bad_name"))
}

async fn list(global: &Global) -> Result<Exit> {
    let links = links::list(&Client::for_colony(global).await?.bus).await?;
    let row = |LinkView { name, read_only, repos, made_by, made_at, until }| {
        let repos = if repos.is_empty() { "all".to_owned() } else { repos.join(", ") };
        let level = if read_only { "read" } else { "act" }.to_owned();
        vec![name, level, repos, made_by, format!("{made_at:.10}"), format!("{until:.10}")]
    };
    if global.json {
        print_json(&links);
    } else if links.is_empty() {
        print(&english!("audit.no_links"));
    } else {
        let heading = ["NAME", "MAY", "REPOSITORIES", "MADE BY", "MADE", "UNTIL"].map(str::to_owned).to_vec();
        print(&table(&Vec::from_iter([heading].into_iter().chain(links.into_iter().map(row))), 0..0));
    }
    Ok(Exit::Done)
}

async fn revoke(name: &str, global: &Global) -> Result<Exit> {
    let client = Client::for_colony(global).await?;
    let count = links::revoke(&client.bus, name, &client.person().await).await?;
    if global.json {
        print_json(&json!({"name": name, "revoked": count}));
    } else {
        print(&safe(&english!("audit.revoked", name, count)));
    }
    Ok(Exit::Done)
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    if args.list {
        return list(global).await;
    } else if let Some(name) = &args.revoke {
        return revoke(name, global).await;
    }
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (me, until) =
        (client.person().await, atta_client::now() + i64::from(args.days) * atta_flow::model::Micros::PER_DAY);
    for repo in &args.only {
        if !atta_text::is_name(repo) || (*repo != client.repo && client.bus.limits(&repo.into()).await?.is_none()) {
            return Err(atta_wire::Problem::new(english!("audit.unknown_repository", repo), "").into());
        }
    }
    let (name, operates) = (args.name.unwrap_or_else(|| me.clone()), !args.read_only);
    let wanted = SignIn { name, operates, until, repos: args.only, by: me, ..SignIn::default() };
    let signed = client.bus.sign_in(&wanted).await?;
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
