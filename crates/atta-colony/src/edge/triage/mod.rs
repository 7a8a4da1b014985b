//! Records how earlier triage runs ended, and starts a run for each hot location that deserves one.

mod candidates;
pub(super) mod file_issue;
mod filed_before;
pub(super) mod join;
mod locate;
mod outcomes;
mod releases;
pub(super) mod search;
pub(super) mod set_aside;
mod surroundings;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use atta_bus::{Schedule, Sender};
use atta_client::bug_report::investigations;
use atta_client::stops::stops_of;
use atta_client::{RepoClient, Start, triage_history};
use atta_field::triage::{Awaited, Skip, choose, cited, cited_by_issues, held, related};
use atta_flow::features::triage::{self, Class};
use atta_flow::model::RunId;
use atta_supervisor::activity;
use atta_text::english;
use atta_warden::stops::Reason;
use atta_wire::{Choice, Integrate, Integrated, State, Stop};

use self::outcomes::Outcomes;
use super::connections::Connections;
use super::context::RepoContext;
use super::triage_record::TriageRecord;
use super::{investigation, live_config};
use crate::runtime::news::Turns;

/// A pass asks for this many more candidates than it could start or earlier runs could account for.
const SPARE_CANDIDATES: usize = 20;

/// A scheduled pass that goes on once the runs have ended for which some of its candidates wait.
#[derive(Default)]
struct Unfinished {
    awaited: Vec<RunId>,
    started: u32,
}

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let (mut news, mut unfinished) = (context.news(), Unfinished::default());
    loop {
        news.wait(TURNS.take(|| pass_if_due(&context, &mut unfinished)).await?).await;
    }
}

/// Returns the time until the next pass, or `None` if the integrator is off.
async fn pass_if_due(context: &RepoContext, unfinished: &mut Unfinished) -> Result<Option<Duration>> {
    let wanted = |own: &Arc<Connections>| own.config.integrator.enabled && own.issue_tracker(false).is_ok();
    let Some(connections) = context.connections().ok().filter(wanted) else { return Ok(None) };
    let (schedule, timing) = (Schedule::integrator(&context.repository.name), connections.config.integrator.timing());
    let _working = activity::working("a pass");
    let is_due = context.process.is_due(&schedule, timing.clone()).await?;
    if is_due || (!unfinished.awaited.is_empty() && !running(context, &unfinished.awaited).await?.contains(&true)) {
        let started = if is_due { 0 } else { unfinished.started };
        *unfinished = Unfinished::default();
        match pass(context, Integrate { choose: true, dry_run: false, requester: "integrator".to_owned(), started })
            .await
        {
            Ok(Integrated { choices }) => {
                let awaited = choices.iter().filter(|choice| !choice.waits_for.is_empty());
                let awaited = Vec::from_iter(awaited.map(|choice| RunId::from(&choice.waits_for)));
                let started = started + choices.iter().filter(|choice| !choice.run.is_empty()).count() as u32;
                *unfinished = Unfinished { awaited, started };
            }
            Err(error) => tracing::warn!("the integrator's pass failed: {error:#}"),
        }
    }
    Ok(Some(context.process.until_due(&schedule, timing)))
}

async fn running(context: &RepoContext, runs: &[RunId]) -> Result<Vec<bool>> {
    let index = context.process.index().await?;
    let is_running = |run| index.get(&context.repository.name, run).is_some_and(|run| run.state() == State::Running);
    Ok(runs.iter().map(is_running).collect())
}

pub(super) async fn pass(context: &RepoContext, query: Integrate) -> Result<Integrated> {
    // The stops are checked next, so a mistake in atta.toml that was just fixed must be cleared first.
    live_config::apply(context).await?;
    let (connections, client) = (context.connections()?, context.client(&query.requester));
    connections.issue_tracker(false)?;
    // This raises the stop, if the broker has just come back without its state.
    context.process.has_lost_state().await?;
    let stops = stops_of(&client.bus, &client.repo, &*context.process.index().await?).await?;
    let outcomes = Outcomes::new(context, &connections, query.dry_run);
    let records = outcomes.review_all().await?;
    let watched = outcomes.follow_watches().await?;
    if !context.is_paused().await? {
        outcomes.update_comments(&records).await;
    }
    // An endpoint without its code can still be judged, so a failure here does not end the pass.
    if let Err(error) = outcomes.read_answers().await {
        tracing::warn!("an answer of the locator could not be read: {error:#}");
    }
    if connections.config.integrator.investigate && !query.dry_run && !stops.iter().any(|stop| stop.holds) {
        let unexplained = records.iter().filter(|record| record.class == Some(Class::C));
        for issue in unexplained.filter_map(TriageRecord::own_open_issue).collect::<Vec<_>>() {
            if let Err(error) = investigate(&client, &connections, &issue.url).await {
                tracing::warn!("{} cannot be investigated: {error:#}", issue.url);
            }
        }
    }
    let choices = match query.choose {
        true => start_runs(&client, &outcomes, records, &watched, &stops, query.started as usize).await?,
        false => Vec::new(),
    };
    Ok(Integrated { choices })
}

async fn start_runs(
    client: &RepoClient,
    outcomes: &Outcomes<'_>,
    mut records: Vec<TriageRecord>,
    watched: &[atta_wire::WatchedFinding],
    stops: &[Stop],
    started: usize,
) -> Result<Vec<Choice>> {
    let (bus, repo, caps) = (&client.bus, &client.repo, outcomes.connections.config.integrator.caps());
    let locating = outcomes.locate(client, !outcomes.dry_run && !stops.iter().any(|stop| stop.holds)).await;
    let locating =
        locating.inspect_err(|error| tracing::warn!("the locator could not start: {error:#}")).unwrap_or_default();
    let withheld = std::mem::take(&mut *outcomes.withheld.lock());
    let mut candidates = bus.candidates(repo, SPARE_CANDIDATES + caps.candidates + records.len(), withheld).await?;
    candidates
        .retain(|it| !locating.iter().any(|own| own.scope == it.hotspot.scope && own.location == it.hotspot.location));
    // An error can arrive after its watch was followed. The next pass deals with it, so it must not be filed again.
    let watched_at = |place: &atta_field::Hotspot| {
        let there = watched.iter().filter(|it| it.scope == place.scope && it.location == place.location);
        Vec::from_iter(there.map(|it| it.fingerprint.clone()))
    };
    for candidate in std::mem::take(&mut candidates) {
        let own = watched_at(&candidate.hotspot);
        if candidate.findings.iter().any(|finding| own.contains(&finding.fingerprint)) {
            candidates.extend(bus.candidate_without(repo, &candidate.hotspot, own).await?);
        } else {
            candidates.push(candidate);
        }
    }
    for candidate in &candidates {
        activity::progress();
        outcomes.complete(&candidate.hotspot.scope, &candidate.hotspot.location, &mut records).await?;
        outcomes.find_hidden_issues(candidate, &mut records).await?;
    }
    let known: Vec<_> = records.iter().map(|record| record.known.clone()).collect();
    // An open issue holds only what it cites.
    for candidate in &mut candidates {
        if let Some(cited) = cited_by_issues(candidate, &known)
            && let Some(rest) = bus
                .candidate_without(repo, &candidate.hotspot, [cited, watched_at(&candidate.hotspot)].concat())
                .await?
        {
            *candidate = rest;
        }
    }
    let now = atta_client::now();
    // Reading the deposits and the history is dear, so a pass that can start nothing does not.
    let has_room =
        choose(&candidates, &vec![None; candidates.len()], &known, (caps, 0), now).iter().any(Option::is_none);
    let mut studies = Vec::new();
    for candidate in &candidates {
        activity::progress();
        let is_free = has_room && held(candidate, &known).is_none();
        studies.push(if is_free { Some(outcomes.study(candidate).await?) } else { None });
    }
    let ties = Vec::from_iter(studies.iter().map(|study| Some(study.as_ref()?.ties.clone())));
    let skips = choose(&candidates, &ties, &known, (caps, started), now);
    let (mut choices, mut next_number) = (Vec::<Choice>::new(), records.len());
    for (index, (candidate, skipped)) in candidates.iter().zip(skips).enumerate() {
        let hotspot = candidate.hotspot.clone();
        let floods = |stop: &&Stop| Reason::of(stop) == Reason::Flood && hotspot.workers.contains(&stop.subject);
        let stop = stops.iter().find(|stop| stop.holds).or(stops.iter().find(floods));
        let mut choice =
            Choice { scope: hotspot.scope, location: hotspot.location, score: hotspot.score, ..Choice::default() };
        match (stop, skipped) {
            (Some(stop), _) => {
                choice.skipped = english!("field.skipped_stop", reason = stop.reason, message = stop.message)
            }
            (None, Some(Skip { reason, capped, waits_for })) => {
                if let Err(error) = outcomes.remind(candidate, &records).await {
                    tracing::warn!("new evidence for {} could not be added to its issue: {error:#}", choice.location);
                }
                (choice.skipped, choice.capped) = (reason, capped);
                choice.waits_for = match waits_for {
                    Some(Awaited::Candidate(first)) => choices[first].run.clone(),
                    // A run that has halted waits for a person, and a pass does not.
                    Some(Awaited::Run(run)) if running(outcomes.context, &[RunId::from(&run)]).await? == [true] => run,
                    Some(Awaited::Run(_)) | None => String::new(),
                };
            }
            (None, None) if outcomes.dry_run => {}
            (None, None) => {
                let study = studies[index].as_ref().context("a candidate was chosen without being studied")?;
                let others = Vec::from_iter(related(&ties, index).into_iter().filter_map(|it| studies[it].as_ref()));
                let task = outcomes.whole_task(study, &others, &records).await?;
                let own = task.hot_location().context("a triage task has no location")?;
                for place in [own].into_iter().chain(&own.related) {
                    bus.cite(repo, &cited(place)?).await?;
                }
                let id = triage_history::key(bus, repo, next_number).await?.run;
                let (started, _) = client.draft(id, task, triage::FLOW, "").await?;
                match client.start(Sender::Edge, started).await? {
                    Start::New(journal) => choice.run = journal.key.run.into(),
                    // Another replica is making the same pass, and it will handle the remaining candidates.
                    Start::IdTaken(_) => break,
                }
                next_number += 1;
            }
        }
        choices.push(choice);
    }
    Ok([choices, locating].concat())
}

/// Starts an issue's first investigation. Its report waits for a person's approval, like any other.
async fn investigate(client: &RepoClient, connections: &Connections, url: &str) -> Result<()> {
    let (None, key) = investigations(&client.bus, &client.repo, url).await? else { return Ok(()) };
    let task = investigation::read(&client.bus, connections, url).await?.task.unwrap_or_default();
    let (started, _) = client.draft(key.run, task, atta_flow::features::investigation::FLOW, "").await?;
    client.start(Sender::Edge, started).await.map(drop)
}
