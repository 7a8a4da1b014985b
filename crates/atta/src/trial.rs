//! A run that ends after the baseline, so that set-up and the checks are tried as a real run would, at no cost.

use anyhow::Result;
use atta_bus::{Journal, RunKey, random_id};
use atta_config::{CONFIG_FILE, Release};
use atta_flow::run::Run;
use atta_wire::command::Action;
use atta_wire::{Message, Started, Task};

use crate::client::Client;
use crate::commands::Global;
use crate::follow::watch;
use crate::local::Need;
use crate::output::progress::Progress;

const FLOW: &str = "relay";

/// `settings` stands in for `atta.toml`, which then need not exist.
pub async fn run(global: &Global, settings: Option<String>) -> Result<Run> {
    let mut client = Client::connect(global, Need::Act).await?;
    let task = Task { title: "trying set-up and the checks".to_owned(), ..Task::default() };
    let (mut started, _) = client.intake().await.draft(random_id(10), task, FLOW, "").await?;
    if let Some(settings) = settings {
        let files = Release::assemble([(CONFIG_FILE.to_owned(), settings.into_bytes())])?;
        Release::parse(files.clone())?;
        started.release = client.bus.put_blob(&files.encode_to_vec()).await?;
    }
    let (key, started) =
        (RunKey::new(&started.repo, &started.id), Started { trial: true, notes: Vec::new(), ..started });
    client.send(&key, 0, Action::Start(started)).await?;
    let mut journal = Journal::new(key);
    let mut progress = Progress::new(&journal.run);
    watch(&mut client, &mut journal, &mut progress).await?;
    Ok(journal.run)
}
