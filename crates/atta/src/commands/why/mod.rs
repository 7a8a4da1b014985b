mod clues;
mod other_runs;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_bus::RunKey;
use atta_client::triage_history::fix_of;
use atta_field::location::FOLDER;
use atta_field::{Deposit, Folder, Hotspot, LearntFrom, meta};
use atta_flow::features::triage;
use atta_flow::model::PullOutcome;
use atta_flow::run::Run;
use atta_text::{Language, english, headline};
use atta_wire::Problem;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};

use self::clues::{Clues, may_have_clues, name_of};
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe};

const AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// A location, a folder, a run's id, or the URL or number of an issue or a pull request
    thing: String,
    /// How many deposits to show for a location
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(..=1000))]
    top: u16,
}

/// Holds a triage run, and the latest run for its issue.
struct Chain {
    run: Run,
    fix: Option<Run>,
}

struct LocationHistory {
    hotspot: Hotspot,
    deposits: Vec<Deposit>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let (client, thing) = (Client::connect(global, Need::AnyWorker).await?, args.thing.trim().trim_end_matches('/'));
    let (bus, repo) = (&client.bus, &client.repo);
    let mut clues = client.saved().facts("clues", repo, may_have_clues, Clues::of).await?;
    clues.sort_by_key(|run| run.created_at);
    let (mut judged, others): (Vec<_>, Vec<_>) = clues.iter().partition(|run| run.is_triage());
    // Of an issue's runs, the latest stays.
    let fixes: BTreeMap<_, _> = others.into_iter().map(|run| (&run.issue, run)).collect();
    let is_named = |run: &&&Clues| run.is_named(thing) || fixes.get(&run.issue).is_some_and(|fix| fix.is_named(thing));
    let named: BTreeSet<_> = judged.iter().filter(is_named).flat_map(|run| run.places()).collect();
    let wanted: Vec<_> = match named.is_empty() {
        true => vec![(None, args.thing.trim())],
        false => named.iter().map(|(scope, location)| (Some(*scope), *location)).collect(),
    };
    let mut places = Vec::new();
    for (scope, location) in wanted {
        let history = bus.history(repo, scope, location, args.top.into()).await?;
        places.extend(history.into_iter().map(|(hotspot, deposits)| LocationHistory { hotspot, deposits }));
    }
    let name = named.iter().find(|(scope, _)| *scope == FOLDER).map_or(thing, |(_, location)| location);
    let mut folder = bus.folder(repo, name).await?;
    atta_client::folders::add_growth(&client.unnamed(), folder.as_mut_slice()).await;
    let shown: BTreeSet<_> = places.iter().flat_map(|place| &place.deposits).map(name_of).collect();
    judged.retain(|run| {
        let is_asked = |own: (&str, &str)| {
            named.contains(&own)
                || own.1 == thing
                || folder.as_ref().is_some_and(|it| own == (FOLDER, it.hotspot.location.as_str()))
                || places.iter().any(|place| (&*place.hotspot.scope, &*place.hotspot.location) == own)
        };
        run.places().any(is_asked) || run.cited.iter().any(|cited| shown.contains(cited))
    });
    let read = async |clues: &&Clues| {
        let run = bus.journal(RunKey::new(repo, &clues.run)).await?.into_run()?;
        anyhow::Ok(Chain { fix: fix_of(bus, &run).await?, run })
    };
    let chains: Vec<Chain> = stream::iter(&judged).map(read).buffered(AT_ONCE).try_collect().await?;
    let in_field = !(places.is_empty() && chains.is_empty() && folder.is_none());
    let runs = if in_field { Vec::new() } else { other_runs::named(&client, thing).await? };
    if !in_field && runs.is_empty() {
        let hint = english!("cli.unknown_location_hint");
        return Err(Problem::new(english!("cli.unknown_location", thing = args.thing), hint).into());
    }
    if global.json {
        let places = places.iter().map(|place| json!({"hotspot": place.hotspot, "deposits": place.deposits}));
        let places = Vec::from_iter(folder.iter().map(|own| json!({"hotspot": own, "deposits": []})).chain(places));
        let (matters, runs) =
            (Vec::from_iter(chains.iter().map(Chain::as_json)), Vec::from_iter(runs.iter().map(|(id, _)| id)));
        print_json(&json!({"locations": places, "matters": matters, "runs": runs}));
    } else {
        print(
            &chains
                .iter()
                .rev()
                .map(Chain::describe)
                .chain(runs.iter().map(other_runs::describe))
                .chain(folder.iter().map(describe_folder))
                .chain(places.iter().map(LocationHistory::describe))
                .collect::<Vec<_>>()
                .join("\n\n"),
        );
    }
    Ok(Exit::Done)
}

impl Chain {
    fn place(&self) -> (String, String) {
        let subject = triage::of(&self.run);
        (subject.scope, subject.location)
    }

    fn pull(&self) -> Option<&atta_wire::Pull> {
        self.fix.as_ref()?.pull.latest.as_ref()
    }

    fn cited(&self) -> Vec<Deposit> {
        clues::cited(&self.run)
    }

    fn as_json(&self) -> Value {
        let (scope, location) = self.place();
        json!({
            "scope": scope,
            "location": location,
            "run": self.run.header.id,
            "class": triage::class(&self.run),
            "reason": triage::reasoning(&self.run),
            "issue": triage::followed(&self.run).map(|issue| &issue.url),
            "joined": triage::joined(&self.run).is_some(),
            "also": Vec::from_iter(triage::places(&self.run).into_iter().skip(1).map(|place| place.location)),
            "fix_run": self.fix.as_ref().map(|run| &run.header.id),
            "pr_url": self.pull().map(|pull| &pull.url),
            "pr_outcome": self.fix.as_ref().and_then(|run| run.pull_outcome()).map(PullOutcome::name),
            "deposits": self.cited(),
        })
    }

    fn describe(&self) -> String {
        let run = &self.run;
        let judged = triage::class(run)
            .map_or(run.state().word(), |class| format!("class {class:?}. {}", triage::reasoning(run)));
        let outcome = self.fix.as_ref().and_then(|fix| fix.pull_outcome()).map(PullOutcome::name).unwrap_or("open");
        let lines = [
            self.pull().map(|pull| english!("cli.why_pull_request", url = pull.url, outcome)),
            self.fix.as_ref().map(|fix| english!("cli.why_fix", id = fix.header.id, state = fix.state().word())),
            triage::followed(run)
                .map(|issue| english!("cli.why_issue", url = issue.url, joined = triage::joined(run).is_some())),
            Some(english!(
                "cli.why_triage",
                id = run.header.id,
                created_at = minute(Timestamp::from_microsecond(run.header.created_at.0).unwrap_or_default()),
                place = Vec::from_iter(triage::places(run).into_iter().map(|place| place.location)).join(", "),
                judged
            )),
        ];
        format!("{}\n{}", safe(&lines.into_iter().flatten().collect::<Vec<_>>().join("\n")), list(&self.cited()))
    }
}

fn describe_folder(folder: &Folder) -> String {
    let (score, development) = (format!("{:.2}", folder.hotspot.score), folder.describe(Language::English));
    safe(
        english!("cli.why_folder", folder = folder.hotspot.location, score, files = folder.files, development)
            .trim_end(),
    )
}

impl LocationHistory {
    fn describe(&self) -> String {
        let Hotspot { scope, location, score, positive_strength, negative_mass, .. } = &self.hotspot;
        let head = english!(
            "cli.why_score",
            location,
            scope,
            score = format!("{score:.2}"),
            positive_strength = format!("{positive_strength:.2}"),
            negative_mass = format!("{negative_mass:.2}")
        );
        let code = self.hotspot.code.as_ref().map(|code| {
            let (is_learnt, by_role) = (code.learnt_from.is_some(), code.learnt_from == Some(LearntFrom::Role));
            format!("\n{}", english!("cli.why_code", code = code.to_string(), is_learnt, by_role))
        });
        format!("{}\n{}", safe(&(head + &code.unwrap_or_default())), list(&self.deposits))
    }
}

fn minute(time: Timestamp) -> String {
    time.strftime("%F %RZ").to_string()
}

fn list(deposits: &[Deposit]) -> String {
    let row = |deposit: &Deposit| {
        let said = |key: &str| deposit.metadata.get(key)?.as_str();
        let what = [meta::REASON, meta::TITLE, meta::CATEGORY].into_iter().find_map(said).unwrap_or_default();
        let what = deposit.metadata.get(meta::LINE).map_or(what.to_owned(), |line| format!("line {line}: {what}"));
        let (strength, source) = (format!("{:+.1}", deposit.strength), said(meta::SOURCE).unwrap_or_default());
        [&minute(deposit.at), &strength, &deposit.worker, &headline(&what, 80), source].map(safe).to_vec()
    };
    let head = ["WHEN", "STRENGTH", "SOURCE", "WHAT", "FROM"].map(str::to_owned).to_vec();
    table(&[head].into_iter().chain(deposits.iter().map(row)).collect::<Vec<_>>(), 1..2)
}
