//! A repository's canary: as people see it, the decisions on it, and the release that it gives a run.

use anyhow::Result;
use atta_bus::{Bus, Index};
use atta_config::Release;
use atta_flow::definition::observer::flow_name;
use atta_flow::features::learning::OFFER_FLOW;
use atta_flow::view::time;
use atta_warden::canary::{Action, apply, draw, judge};
use atta_warden::compare::{Measure, compare};
use atta_warden::stops::announce;
use atta_wire::{CANARY_TRACK, Canary, CanaryState, Message, Notice, Prepare, Prepared, ReleaseFiles, STABLE_TRACK};
use schemars::JsonSchema;
use serde::Serialize;

/// Scripts rely on these shapes.
#[derive(Serialize, JsonSchema)]
pub struct CanaryView {
    pub state: String,
    pub id: Option<String>,
    pub percent: u32,
    pub started_at: Option<String>,
    pub workers: bool,
    pub reason: Option<String>,
    pub figures: Vec<Measure>,
    pub decisions: Vec<DecisionView>,
}

#[derive(Serialize, JsonSchema)]
pub struct DecisionView {
    pub at: String,
    pub canary: String,
    pub action: String,
    pub percent: u32,
    pub reason: String,
    pub by: String,
}

pub async fn view(bus: &Bus, repo: &str, index: &Index) -> Result<CanaryView> {
    let (canary, rules) =
        (bus.canary(repo).await?, bus.limits(repo).await?.and_then(|limits| limits.canary).unwrap_or_default());
    let (comparison, exists) = (
        compare(&canary.id, index.of(repo).into_iter().map(|(_, run)| run), &rules, crate::clock::now()),
        canary.state() != CanaryState::None,
    );
    let decisions = canary.decisions.iter().cloned().map(|one| DecisionView {
        at: time(one.at),
        canary: one.canary,
        action: one.action,
        percent: one.percent,
        reason: one.reason,
        by: one.by,
    });
    Ok(CanaryView {
        state: canary.state().word(),
        id: exists.then(|| canary.id.clone()),
        percent: canary.percent,
        started_at: exists.then(|| time(canary.started_at)),
        workers: canary.workers,
        reason: match canary.state() {
            CanaryState::Running => Some(judge(&canary, &comparison, &rules).1),
            _ => canary.decisions.last().map(|decision| decision.reason.clone()),
        },
        decisions: decisions.collect(),
        figures: if exists { comparison.measures.into() } else { Vec::new() },
    })
}

/// It does nothing if someone else has decided since `seen` was read.
pub async fn decide(
    bus: &Bus,
    repo: &str,
    seen: &Canary,
    action: Action,
    reason: &str,
    ended: u32,
    by: &str,
) -> Result<()> {
    let change = |canary: &mut Canary| match canary.decisions.last() == seen.decisions.last() {
        true => {
            apply(canary, action, reason, ended, by, crate::clock::now()).map(|()| canary.decisions.last().cloned())
        }
        false => Ok(None),
    };
    let Some(decision) = bus.update_canary(repo, change).await?? else { return Ok(()) };
    tracing::info!(
        repo,
        canary = decision.canary,
        action = decision.action,
        percent = decision.percent,
        by,
        "{reason}"
    );
    metrics::counter!("atta_canary_decisions_total", "action" => decision.action.clone()).increment(1);
    let title = format!("canary {}: {} ({}%)", decision.canary, decision.action, decision.percent);
    let notice = Notice { kind: "canary".to_owned(), title, text: decision.reason, ..Notice::default() };
    bus.update_stops(|stops| announce(stops, repo, notice.clone(), decision.at)).await?;
    match action {
        Action::Promote => bus.release_deposits(repo).await,
        Action::Rollback => bus.drop_held_deposits(repo).await,
        Action::Wait | Action::Ramp(_) => Ok(()),
    }
}

async fn files(bus: &Bus, blob: &str) -> Result<ReleaseFiles> {
    Ok(ReleaseFiles::decode(bus.blob(blob).await?.as_slice())?)
}

/// Gives a run its track, and the files of its release. `own` are the repository's.
pub async fn assign(bus: &Bus, repo: &str, query: &Prepare, own: ReleaseFiles) -> Result<(Prepared, ReleaseFiles)> {
    let (canary, mut stable) = (bus.canary(repo).await?, own);
    for overlay in &canary.promoted {
        let laid =
            Release::overlay(&stable, &files(bus, &overlay.files).await?, Some(&files(bus, &overlay.before).await?))?;
        // The team has taken it over. Kept, it would come back if they went back to what they had before.
        if laid == stable && query.base.is_empty() {
            bus.update_canary(repo, |known| known.promoted.retain(|other| other != overlay)).await?;
        }
        stable = laid;
    }
    // These say nothing of a release, and an observer's deposits would be held back.
    let drawn = !query.run.is_empty() && query.flow != OFFER_FLOW && !query.flow.starts_with(&flow_name(""));
    let mut draw = draw(&canary, &query.run).filter(|_| drawn);
    let chosen =
        draw.as_ref().map_or(query.track == CANARY_TRACK && canary.state() == CanaryState::Running, |draw| draw.chosen);
    let Some(overlay) = canary.overlay.as_ref().filter(|_| chosen) else {
        let canary_workers = canary.workers && canary.state() == CanaryState::Promoted && drawn;
        return Ok((Prepared { track: STABLE_TRACK.to_owned(), draw, canary_workers, ..Prepared::default() }, stable));
    };
    if let Some(draw) = draw
        .as_mut()
        .filter(|_| Release::parse(stable.clone()).is_ok_and(|release| release.playbook(&query.flow).is_ok()))
    {
        draw.stable_release = bus.put_blob(&stable.encode_to_vec()).await?;
    }
    let prepared =
        Prepared { track: CANARY_TRACK.to_owned(), draw, canary_workers: canary.workers, ..Prepared::default() };
    Ok((prepared, Release::overlay(&stable, &files(bus, &overlay.files).await?, None)?))
}
