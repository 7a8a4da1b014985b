//! Traces a location, a run, an issue or a pull request back to its deposits.

mod clues;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_bus::{Index, RunKey};
use atta_field::location::FOLDER;
use atta_field::{Deposit, Folder, Hotspot};
use atta_flow::features::triage;
use atta_flow::model::{PullOutcome, RepoName, RunId};
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::{Problem, Summary};
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use self::clues::{Clues, may_have_clues, name_of};
use crate::RepoClient;
use crate::saved::Saved;
use crate::triage_history::fix_of;

const AT_ONCE: usize = 16;

/// Holds a triage run, and the latest run for its issue.
pub struct Chain {
    pub run: Run,
    pub fix: Option<Run>,
}

pub struct LocationHistory {
    pub hotspot: Hotspot,
    pub deposits: Vec<Deposit>,
}

pub struct Explanation {
    /// They are oldest first.
    pub chains: Vec<Chain>,
    /// These did not come from the field.
    pub runs: Vec<(RunId, Summary)>,
    pub folder: Option<Folder>,
    pub places: Vec<LocationHistory>,
}

#[derive(Serialize, JsonSchema)]
pub struct WhyView {
    /// Each has `hotspot` and `deposits`.
    locations: Vec<Value>,
    /// Each is a triage run, with its issue, its fix and the deposits that it cited.
    matters: Vec<Value>,
    /// The ids of matching runs that did not come from the field.
    runs: Vec<String>,
}

impl Explanation {
    pub fn view(&self) -> WhyView {
        let places = self.places.iter().map(|place| json!({"hotspot": place.hotspot, "deposits": place.deposits}));
        WhyView {
            locations: self.folder.iter().map(|own| json!({"hotspot": own, "deposits": []})).chain(places).collect(),
            matters: self.chains.iter().map(Chain::as_json).collect(),
            runs: self.runs.iter().map(|(id, _)| id.to_string()).collect(),
        }
    }
}

/// Gives at most `top` deposits for each location.
pub async fn explain(client: &RepoClient, saved: &Saved<'_>, asked: &str, top: usize) -> Result<Explanation> {
    let (bus, repo, thing) = (&client.bus, &client.repo, asked.trim().trim_end_matches('/'));
    let mut clues = saved.facts("clues", repo, may_have_clues, Clues::of).await?;
    clues.sort_by_key(|run| run.created_at);
    let (mut judged, others): (Vec<_>, Vec<_>) = clues.iter().partition(|run| run.is_triage());
    // Of an issue's runs, the latest stays.
    let fixes: BTreeMap<_, _> = others.into_iter().map(|run| (&run.issue, run)).collect();
    let is_named = |run: &&&Clues| run.is_named(thing) || fixes.get(&run.issue).is_some_and(|fix| fix.is_named(thing));
    let named: BTreeSet<_> = judged.iter().filter(is_named).flat_map(|run| run.places()).collect();
    let wanted: Vec<_> = match named.is_empty() {
        true => vec![(None, asked.trim())],
        false => named.iter().map(|(scope, location)| (Some(*scope), *location)).collect(),
    };
    let mut places = Vec::new();
    for (scope, location) in wanted {
        let history = bus.history(repo, scope, location, top).await?;
        places.extend(history.into_iter().map(|(hotspot, deposits)| LocationHistory { hotspot, deposits }));
    }
    let name = named.iter().find(|(scope, _)| *scope == FOLDER).map_or(thing, |(_, location)| location);
    let mut folder = bus.folder(repo, name).await?;
    crate::folders::add_growth(client, folder.as_mut_slice()).await;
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
    let keys: Vec<RunKey> = judged.iter().map(|clues| RunKey::new(repo, &clues.run)).collect();
    let read = |key: RunKey| async move {
        let run = bus.journal(key).await?.into_run()?;
        anyhow::Ok(Chain { fix: fix_of(bus, &run).await?, run })
    };
    let chains: Vec<Chain> = stream::iter(keys).map(read).buffered(AT_ONCE).try_collect().await?;
    let in_field = !(places.is_empty() && chains.is_empty() && folder.is_none());
    let runs = if in_field { Vec::new() } else { other_runs(&saved.index(Some(repo)).await?, repo, thing) };
    if !in_field && runs.is_empty() {
        let hint = english!("cli.unknown_location_hint");
        return Err(Problem::new(english!("cli.unknown_location", thing = asked), hint).into());
    }
    Ok(Explanation { chains, runs, folder, places })
}

/// Returns the runs whose id, pull request or ticket `thing` names.
fn other_runs(index: &Index, repo: &RepoName, thing: &str) -> Vec<(RunId, Summary)> {
    let number = thing.trim_start_matches(['#', '!']).parse::<u64>().ok();
    let is_its = |url: &String| {
        !url.is_empty() && (url == thing || number.is_some_and(|number| url.ends_with(&format!("/{number}"))))
    };
    let mut runs = index.of(repo);
    runs.retain(|(id, run)| {
        (thing.len() >= 4 && id.starts_with(thing)) || is_its(&run.pr_url) || is_its(&run.ticket_url)
    });
    runs.into_iter().map(|(id, run)| (id.clone(), run.clone())).collect()
}

impl Chain {
    pub fn place(&self) -> (String, String) {
        let subject = triage::of(&self.run);
        (subject.scope, subject.location)
    }

    pub fn pull(&self) -> Option<&atta_wire::Pull> {
        self.fix.as_ref()?.pull.latest.as_ref()
    }

    pub fn cited(&self) -> Vec<Deposit> {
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
}
