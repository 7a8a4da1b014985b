use std::sync::Arc;

use anyhow::Result;
use atta_bus::{Journal, RunKey, Sender};
use atta_client::observe::{Pass, observe};
use atta_text::english;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::follow;
use crate::local::Need;
use crate::output::{print, print_json, safe, tell, warning};
use crate::supervised;

#[derive(clap::Args)]
pub struct Args {
    /// One under [observers] in atta.toml, `history`, `quality`, or a role of yours that observes
    name: String,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::OwnWorker).await?;
    let inputs = Arc::new((client.repo_client().await, client.place.repository()?.clone(), args.name));
    let pass = move || {
        let inputs = inputs.clone();
        async move {
            let (repo_client, repository, name) = &*inputs;
            observe(repo_client, Sender::Operator, repository, name, &Default::default()).await
        }
    };
    match supervised::run("observe", &client.config()?, pass).await? {
        Pass::Started(run) => return follow(&mut client, Journal::new(RunKey::of(&run)), global).await,
        Pass::Done { deposits, notes } if global.json => print_json(&json!({"deposits": deposits, "notes": notes})),
        Pass::Done { deposits, notes } => {
            notes.iter().for_each(|note| tell(&warning(&safe(note))));
            print(&english!("cli.observed", deposits));
        }
    }
    Ok(Exit::Done)
}
