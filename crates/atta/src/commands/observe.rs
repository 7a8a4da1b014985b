use std::sync::Arc;

use anyhow::Result;
use atta_bus::{Journal, RunKey, Sender};
use atta_client::Repository;
use atta_client::errands::{Errand, Passed};
use atta_client::observe::{observe, observers};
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

async fn pass(client: &Client, name: String) -> Result<Passed> {
    // A checkout of a listed repository has its checks, and the colony has its observers.
    let is_known = |repository: &Repository| {
        client.config().is_ok_and(|config| observers(repository, &config).contains_key(&name.to_lowercase()))
    };
    let is_built_in = ["history", "quality"].contains(&name.to_lowercase().as_str());
    let repo_client = client.repo_client().await;
    let repository = client.place.repository().ok().filter(|repository| {
        client.place.remote.is_none() || (repository.name == client.repo && (is_built_in || is_known(repository)))
    });
    let Some(repository) = repository else {
        return Errand::Observe { name, requester: repo_client.requester.clone() }.send(&repo_client).await;
    };
    let inputs = Arc::new((repo_client, repository.clone(), name));
    let pass = move || {
        let inputs = inputs.clone();
        async move {
            let (repo_client, repository, name) = &*inputs;
            observe(repo_client, Sender::Operator, repository, name, &Default::default()).await
        }
    };
    Ok(supervised::run("observe", &client.config()?, pass).await?.into())
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::OwnWorker).await?;
    match pass(&client, args.name).await? {
        Passed::Started(run) => {
            let journal = Journal::new(RunKey::new(&client.repo, run));
            return follow(&mut client, journal, global).await;
        }
        Passed::Done { deposits, notes } if global.json => print_json(&json!({"deposits": deposits, "notes": notes})),
        Passed::Done { deposits, notes } => {
            notes.iter().for_each(|note| tell(&warning(&safe(note))));
            print(&english!("cli.observed", deposits));
        }
    }
    Ok(Exit::Done)
}
