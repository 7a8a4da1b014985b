use anyhow::{Result, bail};
use atta_bus::{Journal, RunKey};
use atta_flow::features::triage;
use atta_flow::run::Run;
use atta_flow::view::RunView;
use atta_text::english;
use atta_wire::{Choice, Integrate, State, query, query_result};
use serde_json::{Value, json};

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::watch;
use crate::local::Need;
use crate::output::progress::Progress;
use crate::output::run::outcome;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// Show what would be judged, and call no model
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::OwnWorker).await?;
    let repo_client = client.repo_client().await;
    let pass = |choose: bool, dry_run: bool| {
        query::Kind::Integrate(Integrate { choose, dry_run, requester: repo_client.requester.clone() })
    };
    let Some(query_result::Kind::Integrated(integrated)) = repo_client.ask(pass(true, args.dry_run)).await? else {
        bail!("the edge returned no answer")
    };
    let mut judged = Vec::new();
    for choice in integrated.choices {
        let mut journal = Journal::new(RunKey::new(&client.repo, &choice.run));
        if !choice.run.is_empty() {
            let mut progress = Progress::new(journal.run.as_ref());
            watch(&mut client, &mut journal, &mut progress).await?;
        }
        judged.push((choice, journal.run));
    }
    // A second pass makes the deposits for the findings that these runs accepted.
    client.unnamed().ask(pass(false, args.dry_run)).await?;
    // A run that filed nothing no longer counts towards the limits, so the reasons for skipping may have changed.
    if judged
        .iter()
        .filter_map(|(_, run)| run.as_ref())
        .any(|run| run.state() == State::Done && triage::filed(run).is_none())
        && let Some(query_result::Kind::Integrated(later)) = client.unnamed().ask(pass(true, true)).await?
    {
        let mut has_room = false;
        for (choice, _) in judged.iter_mut().filter(|(choice, _)| !choice.skipped.is_empty()) {
            let now = later.choices.iter().find(|now| (&now.scope, &now.location) == (&choice.scope, &choice.location));
            // Behind a location that could be judged now, a limit counts runs that have not even started.
            has_room |= now.is_some_and(|now| now.skipped.is_empty());
            if has_room && choice.capped {
                choice.skipped = english!("field.skipped_for_now");
            }
        }
    }
    match global.json {
        true => print_json(&judged.iter().map(as_json).collect::<Vec<_>>()),
        false if judged.is_empty() => print(&english!("cli.nothing_hot")),
        false => print(&judged.iter().map(describe).collect::<Vec<_>>().join("\n")),
    }
    Ok(Exit::of_several(|state| judged.iter().any(|(_, run)| run.as_ref().is_some_and(|run| run.state() == state))))
}

fn as_json((choice, run): &(Choice, Option<Run>)) -> Value {
    json!({
        "scope": choice.scope,
        "location": choice.location,
        "score": choice.score,
        "skipped": Some(&choice.skipped).filter(|why| !why.is_empty()),
        "run": run.as_ref().map(|run| &run.header.id),
        "state": run.as_ref().map(|run| run.state().word()),
        "class": run.as_ref().and_then(triage::class),
        "issue": run.as_ref().and_then(triage::filed).map(|issue| &issue.url),
    })
}

fn describe((choice, run): &(Choice, Option<Run>)) -> String {
    let what = match run.as_ref().map(|run| (run, triage::class(run), triage::filed(run))) {
        None if choice.skipped.is_empty() => english!("cli.would_be_judged"),
        None => english!("cli.skipped", skipped = safe(&choice.skipped)),
        Some((_, Some(class), Some(issue))) => {
            english!("cli.filed", class = format!("{class:?}"), url = safe(&issue.url))
        }
        Some((run, Some(class), None)) if run.state() == State::Done => {
            english!("cli.not_filed", class = format!("{class:?}"), reasoning = safe(&triage::reasoning(run)))
        }
        Some((run, ..)) => outcome(&RunView::of(run)),
    };
    format!("{} ({:.1}): {what}", safe(&choice.location), choice.score)
}
