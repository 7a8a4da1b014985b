//! Starts, shows and ends a repository's canary.

use anyhow::{Result, bail, ensure};
use atta_bus::{Bus, Index, random_id};
use atta_config::Release;
use atta_flow::model::ReleaseId;
use atta_flow::model::RepoName;
use atta_flow::view::time;
use atta_text::english;
use atta_warden::canary::{self, Action, apply, judge, runs_agents};
use atta_warden::compare::{Measure, compare};
use atta_warden::stops::announce;
use atta_wire::{
    CANARY_TRACK, Canary, CanaryDecision, CanaryState, Message, Notice, Overlay, Problem, Problems, ReleaseFiles,
    STABLE_TRACK,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::audit;
use crate::clock::now;
use crate::releases;
use crate::repo_client::RepoClient;
use crate::start_run::DEFAULT_FLOW;

/// Scripts rely on these shapes.
#[derive(Serialize, JsonSchema)]
pub struct CanaryView {
    pub state: String,
    /// Holds the same state as a type.
    #[serde(skip)]
    pub phase: CanaryState,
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

pub async fn view(bus: &Bus, repo: &RepoName, index: &Index) -> Result<CanaryView> {
    let (canary, rules) =
        (bus.canary(repo).await?, bus.limits(repo).await?.and_then(|limits| limits.canary).unwrap_or_default());
    let (comparison, exists) = (
        compare(&canary.id, index.of(repo).into_iter().map(|(_, run)| run), &rules, now()),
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
        phase: canary.state(),
        id: exists.then(|| canary.id.clone()),
        percent: canary.percent,
        started_at: exists.then(|| time(canary.started_at)),
        workers: canary.workers,
        reason: match canary.state() {
            CanaryState::Running => Some(judge(&canary, &comparison, &rules).1),
            CanaryState::None | CanaryState::Promoted | CanaryState::RolledBack => {
                canary.decisions.last().map(|decision| decision.reason.clone())
            }
        },
        decisions: decisions.collect(),
        figures: if exists { comparison.measures.into() } else { Vec::new() },
    })
}

/// Records a decision and announces it. It returns false, and does nothing, if someone else has decided since `seen` was read.
pub async fn decide(client: &RepoClient, seen: &Canary, action: Action, reason: &str, ended: u32) -> Result<bool> {
    let (bus, repo, by) = (&client.bus, &client.repo, client.requester.as_str());
    let change = |canary: &mut Canary| match canary.decisions.last() == seen.decisions.last() {
        true => apply(canary, action, reason, ended, by, now()).map(|()| canary.decisions.last().cloned()),
        false => Ok(None),
    };
    let Some(decision) = bus.update_canary(repo, change).await?? else { return Ok(false) };
    record(client, Some(decision.clone())).await?;
    tracing::info!(
        repo = repo.as_str(),
        canary = decision.canary,
        action = decision.action,
        percent = decision.percent,
        by,
        "{reason}"
    );
    metrics::counter!("atta_canary_decisions_total", "action" => decision.action.clone()).increment(1);
    let title =
        english!("canary.notice_title", canary = decision.canary, action = decision.action, percent = decision.percent);
    let notice = Notice { kind: "canary".to_owned(), title, text: decision.reason, ..Notice::default() };
    bus.update_stops(|stops| announce(stops, Some(repo), notice.clone(), decision.at)).await?;
    match action {
        Action::Promote => bus.release_deposits(repo).await?,
        Action::Rollback => bus.drop_held_deposits(repo).await?,
        Action::Wait | Action::Ramp(_) => {}
    }
    Ok(true)
}

/// Promotes the canary or rolls it back, because a person asked for that. `id` names the canary that they saw.
pub async fn decide_by_hand(client: &RepoClient, action: Action, id: Option<&str>, why: &str) -> Result<()> {
    let reason = if why.trim().is_empty() { english!("canary.by_hand") } else { why.trim().to_owned() };
    // The warden may ramp the canary up at the same moment.
    loop {
        let seen = client.bus.canary(&client.repo).await?;
        if id.is_some_and(|id| id != seen.id) {
            bail!(Problem::new(english!("canary.replaced", id = seen.id), english!("canary.replaced_hint")));
        } else if decide(client, &seen, action, &reason, 0).await? {
            return Ok(());
        }
    }
}

/// Undoes the last promotion for new runs.
pub async fn revert(client: &RepoClient) -> Result<()> {
    let revert =
        |known: &mut Canary| canary::revert(known, &client.requester, now()).map(|()| known.decisions.last().cloned());
    record(client, client.bus.update_canary(&client.repo, revert).await??).await
}

async fn record(client: &RepoClient, decision: Option<CanaryDecision>) -> Result<()> {
    let Some(decision) = decision else { return Ok(()) };
    audit::record(&client.bus, &audit::of_canary(&client.repo, &decision, client.via)).await
}

/// Returns true if a canary with this id was ever started in the repository.
pub async fn was_started(bus: &Bus, repo: &RepoName, id: &str) -> Result<bool> {
    Ok(bus.canary(repo).await?.decisions.iter().any(|decision| decision.canary == id))
}

pub struct NewCanary {
    /// The default is a random id.
    pub id: Option<String>,
    /// These are laid over the files of the stable release.
    pub files: ReleaseFiles,
    pub percent: u32,
    /// Sends its steps to canary workers even if none is running yet.
    pub workers: bool,
}

/// Checks all flows of the resulting release, and then starts the canary.
pub async fn start(client: &RepoClient, new: NewCanary) -> Result<()> {
    let (bus, repo) = (&client.bus, &client.repo);
    let before = client.prepare(DEFAULT_FLOW, "", None, STABLE_TRACK).await?.release;
    let release = Release::overlay(&releases::files(bus, &ReleaseId::from(&before)).await?, &new.files, None)
        .and_then(Release::parse)?;
    let problems: Vec<_> =
        release.flows().filter_map(|flow| release.flow(flow).err()).flat_map(|found| found.0).collect();
    ensure!(problems.is_empty(), Problems(problems));
    let overlay = Overlay { files: bus.put_blob(&new.files.encode_to_vec()).await?, before };
    let workers =
        new.workers || bus.workers().await?.iter().any(|worker| worker.track == CANARY_TRACK && runs_agents(worker));
    if bus.canary(repo).await?.state() == CanaryState::RolledBack {
        bus.drop_held_deposits(repo).await?;
    }
    let id = new.id.unwrap_or_else(|| random_id(8));
    let start = |known: &mut Canary| {
        canary::start(known, &id, overlay.clone(), new.percent, workers, &client.requester, now())
            .map(|()| known.decisions.last().cloned())
    };
    record(client, bus.update_canary(repo, start).await??).await
}
