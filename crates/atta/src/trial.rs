//! Makes a run that ends after the baseline. It tries set-up and the checks as a real run would, and calls no model.

use anyhow::Result;
use atta_bus::{Journal, RunKey, random_id};
use atta_config::{CONFIG_FILE, Release};
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{ChecksResult, Message, Report, Started, Task};

use crate::args::Global;
use crate::client::Client;
use crate::follow::watch;
use crate::local::Need;
use crate::output::progress::Progress;

/// `settings` replaces atta.toml, which then need not exist. The baseline then also includes the checks that cannot
/// run.
pub async fn run(global: &Global, settings: Option<String>) -> Result<Run> {
    let mut client = Client::connect(global, Need::OwnWorker).await?;
    let task = Task { title: english!("init.trial_title"), ..Task::default() };
    let (mut started, _) = client.repo_client().await.draft(random_id(10), task, atta_client::DEFAULT_FLOW, "").await?;
    if let Some(settings) = &settings {
        let files = Release::assemble([(CONFIG_FILE.to_owned(), settings.clone().into_bytes())])?;
        Release::parse(files.clone())?;
        started.release = client.bus.put_blob(&files.encode_to_vec()).await?;
    }
    let mut run = follow(&mut client, started).await?;
    if settings.is_some() && run.evidence.baseline.is_none() {
        run.evidence.baseline = last_checks(&client, RunKey::of(&run)).await?;
    }
    Ok(run)
}

/// Runs an observer's command and reads its report. Nothing reaches the field.
pub async fn observer(global: &Global, name: &str) -> Result<Run> {
    let mut client = Client::connect(global, Need::OwnWorker).await?;
    let task = atta_client::observe::command_task(name);
    let (started, _) = client.repo_client().await.draft(random_id(10), task, atta_client::DEFAULT_FLOW, "").await?;
    follow(&mut client, Started { only_tries: true, ..started }).await
}

async fn follow(client: &mut Client, started: Started) -> Result<Run> {
    let key = RunKey::new(&RepoName::from(&started.repo), &started.id);
    client.send(&key, 0, Action::Start(Started { trial: true, notes: Vec::new(), ..started })).await?;
    let mut journal = Journal::new(key);
    let mut progress = Progress::new(journal.run.as_ref());
    watch(client, &mut journal, &mut progress).await?;
    Ok(journal.into_run()?)
}

/// A run stores no baseline if a check cannot run, but its log has the results of all checks.
async fn last_checks(client: &Client, key: RunKey) -> Result<Option<ChecksResult>> {
    let (mut journal, mut last) = (Journal::new(key), None);
    while let Some(record) = client.bus.read_next(&mut journal).await? {
        for event in record.events {
            if let Some(Event::Reported(Report { body: Some(Body::Checks(checks)), .. })) = event.kind {
                last = Some(checks);
            }
        }
    }
    Ok(last)
}
