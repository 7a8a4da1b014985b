use anyhow::Result;
use atta_client::audit::{self, Kind};
use atta_text::english;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// A repository that no edge serves any more
    #[arg(value_name = "REPO")]
    name: String,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::for_repository(&args.name, global).await?;
    let ended = atta_client::repos::forget(&client.repo_client().await, &client.index().await?).await?;
    let act = Kind::ForgotARepository.by(&client.person().await, client.via, &client.repo, "");
    audit::record(&client.bus, &act).await?;
    match global.json {
        true => print_json(&json!({"repo": client.repo, "runs": Vec::from_iter(ended.iter().map(|key| &key.run))})),
        false => print(&english!("cli.forgotten", repo = client.repo, runs = ended.len())),
    }
    Ok(Exit::Done)
}
