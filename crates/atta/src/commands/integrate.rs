use anyhow::{Result, bail};
use atta_bus::{Journal, RunKey};
use atta_client::RepoClient;
use atta_flow::features::triage;
use atta_flow::run::Run;
use atta_flow::view::RunView;
use atta_text::english;
use atta_wire::{Choice, HotLocation, Integrate, State, query, query_result};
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
    let pass = |choose: bool, dry_run: bool, started: u32| {
        query::Kind::Integrate(Integrate { choose, dry_run, requester: repo_client.requester.clone(), started })
    };
    let (mut judged, mut watched) = (Vec::<(Choice, Option<Run>)>::new(), std::collections::BTreeSet::new());
    // Related candidates are judged one after another, so the pass goes on while one waits for a run.
    loop {
        let started = judged.iter().filter(|(_, run)| run.is_some()).count() as u32;
        let asker = RepoClient { requester: repo_client.requester.clone(), ..client.unnamed() };
        let Some(query_result::Kind::Integrated(integrated)) = asker.ask(pass(true, args.dry_run, started)).await?
        else {
            bail!("the edge returned no answer")
        };
        let waits = !args.dry_run && integrated.choices.iter().any(|choice| !choice.waits_for.is_empty());
        for choice in integrated.choices {
            let run = ended(&mut client, &choice.run).await?;
            watched.insert(choice.run.clone());
            if waits && watched.insert(choice.waits_for.clone()) {
                ended(&mut client, &choice.waits_for).await?;
            }
            match judged.iter_mut().find(|(own, _)| (&own.scope, &own.location) == (&choice.scope, &choice.location)) {
                Some((_, Some(_))) if run.is_none() => {}
                Some(earlier @ (_, None)) => *earlier = (choice, run),
                Some(_) | None => judged.push((choice, run)),
            }
        }
        if !waits {
            break;
        }
    }
    name_what_was_taken_in(&mut judged);
    // What waited and did not come up again is no candidate any more, as an endpoint whose file has been found.
    judged.retain(|(choice, _)| args.dry_run || choice.waits_for.is_empty());
    // A second pass makes the deposits for the findings that these runs accepted.
    client.unnamed().ask(pass(false, args.dry_run, 0)).await?;
    // A run that filed nothing no longer counts towards the limits, so the reasons for skipping may have changed.
    if judged
        .iter()
        .filter_map(|(_, run)| run.as_ref())
        .any(|run| run.state() == State::Done && triage::filed(run).is_none())
        && let Some(query_result::Kind::Integrated(later)) = client.unnamed().ask(pass(true, true, 0)).await?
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

/// Waits until the run with this id has halted. An empty id names no run.
async fn ended(client: &mut Client, id: &str) -> Result<Option<Run>> {
    let mut journal = Journal::new(RunKey::new(&client.repo, id));
    if !id.is_empty() {
        let mut progress = Progress::new(journal.run.as_ref());
        watch(client, &mut journal, &mut progress).await?;
    }
    Ok(journal.run)
}

fn name_what_was_taken_in(judged: &mut [(Choice, Option<Run>)]) {
    let matters = Vec::from_iter(judged.iter().filter_map(|(_, run)| run.as_ref()).map(triage::places));
    for (choice, _) in judged.iter_mut().filter(|(_, run)| run.is_none()) {
        let is_it = |place: &HotLocation| (&place.scope, &place.location) == (&choice.scope, &choice.location);
        if let Some(places) = matters.iter().find(|places| places.iter().any(is_it)) {
            choice.waits_for.clear();
            (choice.skipped, choice.capped) =
                (english!("field.skipped_taken_in", location = places[0].location), false);
        }
    }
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
        "issue": run.as_ref().and_then(triage::followed).map(|issue| &issue.url),
        "joined": run.as_ref().and_then(triage::joined).is_some(),
        "also": Vec::from_iter(run.iter().flat_map(triage::places).skip(1).map(|place| place.location)),
    })
}

fn describe((choice, run): &(Choice, Option<Run>)) -> String {
    let what = match run.as_ref().map(|run| (run, triage::class(run), triage::followed(run))) {
        None if choice.skipped.is_empty() => english!("cli.would_be_judged"),
        None => english!("cli.skipped", skipped = safe(&choice.skipped)),
        Some((run, Some(class), Some(issue))) if triage::joined(run).is_some() => {
            english!("cli.joined", class = format!("{class:?}"), url = safe(&issue.url))
        }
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
