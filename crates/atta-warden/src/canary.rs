//! Decides which track a run gets, and when a canary is ramped up, promoted or rolled back.

use atta_flow::model::{RepoName, RunId};
use atta_text::english;
use atta_wire::{
    Canary, CanaryDecision, CanaryRules, CanaryState, Draw, FailureKind, Overlay, Pause, Presence, Problem, digest,
};

use crate::compare::{Comparison, Kind, Measure};

/// A rollback needs at least this many canary runs, however bad they look.
const MIN_RUNS_FOR_ROLLBACK: u32 = 5;
/// With this much evidence of harm, a canary neither grows nor is promoted.
const SUSPICION: f64 = 3.0;
const SAFE: f64 = 10.0;
const RESTARTS: u32 = 5;
const REFUSALS: u32 = 2;
const DECISIONS_KEPT: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Wait,
    Ramp(u32),
    Promote,
    Rollback,
}

/// Draws a run's track. The result looks random, but is always the same for the same run.
pub fn draw(canary: &Canary, run: &RunId) -> Option<Draw> {
    let lot = u32::from_str_radix(&digest(format!("{} {run}", canary.id))[..8], 16).ok()? % 100;
    let draw =
        Draw { canary: canary.id.clone(), chosen: lot < canary.percent, percent: canary.percent, ..Draw::default() };
    (canary.state() == CanaryState::Running).then_some(draw)
}

/// What a decision did. The names are stored, and scripts read them.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Logged {
    Start,
    Ramp,
    Promote,
    Rollback,
    Revert,
}

fn log(canary: &mut Canary, action: Logged, reason: &str, by: &str, now: i64) {
    let (action, reason, by) = (action.to_string(), reason.to_owned(), by.to_owned());
    canary.decisions.push(CanaryDecision {
        at: now,
        canary: canary.id.clone(),
        action,
        reason,
        by,
        percent: canary.percent,
    });
    canary.decisions.drain(..canary.decisions.len().saturating_sub(DECISIONS_KEPT));
}

pub fn start(
    canary: &mut Canary,
    id: &str,
    overlay: Overlay,
    percent: u32,
    workers: bool,
    by: &str,
    now: i64,
) -> Result<(), Problem> {
    if canary.state() == CanaryState::Running {
        return Err(Problem::new(english!("canary.already_running"), english!("canary.already_running_hint")));
    }
    *canary = Canary {
        id: id.to_owned(),
        state: CanaryState::Running.into(),
        percent,
        started_at: now,
        overlay: Some(overlay),
        workers,
        promoted: std::mem::take(&mut canary.promoted),
        decisions: std::mem::take(&mut canary.decisions),
        ..Canary::default()
    };
    log(canary, Logged::Start, &english!("canary.started", workers), by, now);
    Ok(())
}

/// Applies a decision. `ended` is the number of the canary's runs that have ended.
pub fn apply(canary: &mut Canary, action: Action, reason: &str, ended: u32, by: &str, now: i64) -> Result<(), Problem> {
    if canary.state() != CanaryState::Running {
        return Err(Problem::new(english!("canary.not_running"), english!("canary.not_running_hint")));
    }
    let logged = match action {
        Action::Wait => return Ok(()),
        Action::Ramp(percent) => {
            (canary.percent, canary.ramped_after) = (percent, ended);
            Logged::Ramp
        }
        Action::Promote => {
            canary.promoted.extend(canary.overlay.clone());
            (canary.state, canary.percent) = (CanaryState::Promoted.into(), 100);
            Logged::Promote
        }
        Action::Rollback => {
            (canary.state, canary.percent) = (CanaryState::RolledBack.into(), 0);
            Logged::Rollback
        }
    };
    log(canary, logged, reason, by, now);
    Ok(())
}

/// Undoes the last promotion.
pub fn revert(canary: &mut Canary, by: &str, now: i64) -> Result<(), Problem> {
    if canary.state() == CanaryState::Running || canary.promoted.pop().is_none() {
        return Err(Problem::new(english!("canary.nothing_to_undo"), english!("canary.nothing_to_undo_hint")));
    }
    (canary.state, canary.percent) = (CanaryState::RolledBack.into(), 0);
    log(canary, Logged::Revert, &english!("canary.by_hand"), by, now);
    Ok(())
}

/// Returns true if a run that was drawn for the canary must continue on the stable track.
pub fn is_rolled_back(canary: &Canary, draw: Option<&Draw>) -> bool {
    let id = draw.map_or(&canary.id, |draw| &draw.canary);
    canary.decisions.iter().any(|decision| decision.canary == *id && decision.action.parse() == Ok(Logged::Rollback))
}

/// Returns why the canary's workers call for a rollback, if they do. `live` and `silent` are the workers of the canary
/// track.
pub fn worker_trouble(
    canary: &Canary,
    live: &[Presence],
    silent: &[Presence],
    rules: &CanaryRules,
    now: i64,
) -> Option<String> {
    let restarts = |worker: &&Presence| worker.actors.iter().map(|actor| actor.restarts).sum::<u32>() >= RESTARTS;
    let overdue = canary.workers_seen || now - canary.started_at > rules.grace_millis as i64 * 1000;
    match (silent.first(), live.iter().find(restarts)) {
        _ if !canary.workers => None,
        (Some(worker), _) => Some(english!("canary.worker_dead", worker = worker.worker)),
        (_, Some(worker)) => Some(english!("canary.worker_crashing", worker = worker.worker)),
        _ => (overdue && !live.iter().any(runs_agents)).then(|| english!("canary.no_worker")),
    }
}

/// Returns the suffix of the name under which an agent is paused only for a repository's canary.
pub fn pause_suffix(repo: &RepoName) -> String {
    format!(".canary-of-{repo}")
}

/// Returns the cause if a provider rejects only the canary's credential. The canary's runs would wait forever, and so
/// never count against it.
pub fn refusal(repo: &RepoName, pauses: &[Pause]) -> Option<String> {
    pauses.iter().filter(|pause| pause.strikes >= REFUSALS).find_map(|pause| {
        let agent = pause.agent.strip_suffix(&pause_suffix(repo))?;
        let cause = pause.cause.as_ref().filter(|cause| cause.kind() == FailureKind::Credential)?;
        let alone = !pauses.iter().any(|other| other.agent == agent);
        alone.then(|| english!("canary.agent_refused", agent, message = cause.message))
    })
}

pub fn runs_agents(worker: &Presence) -> bool {
    worker.groups.iter().any(|group| group == "agents")
}

fn describe(measure: &Measure) -> String {
    let what = match measure.kind {
        Kind::Failures => english!("canary.failures"),
        Kind::Rounds => english!("canary.rounds"),
        Kind::Usd => english!("canary.usd"),
        Kind::Seconds => english!("canary.seconds"),
        Kind::Touched => english!("canary.touched"),
    };
    let Measure { canary, stable, .. } = measure;
    english!(
        "canary.measure",
        canary_bad = canary.bad,
        canary_runs = canary.runs,
        what,
        stable_bad = stable.bad,
        stable_runs = stable.runs
    )
}

pub fn judge(canary: &Canary, comparison: &Comparison, rules: &CanaryRules) -> (Action, String) {
    let [failures, .., touched] = &comparison.measures;
    let (ended, wait) = (failures.canary.runs, |why: String| (Action::Wait, english!("canary.wait", why)));
    let proven = comparison
        .measures
        .iter()
        .find(|one| one.evidence >= one.threshold && one.canary.runs >= rules.min_runs.min(MIN_RUNS_FOR_ROLLBACK));
    if let Some(measure) = proven {
        return (
            Action::Rollback,
            english!(
                "canary.worse",
                measure = describe(measure),
                evidence = format!("{:.0}", measure.evidence),
                threshold = format!("{:.0}", measure.threshold)
            ),
        );
    } else if canary.percent == 100 && ended >= rules.min_runs && comparison.safety < SAFE.powi(-3) {
        // The test above needs stable runs to compare with, and at 100% there are none.
        return (Action::Rollback, describe(failures));
    } else if let Some(measure) = comparison.measures.iter().find(|measure| measure.evidence_now >= SUSPICION) {
        return wait(describe(measure));
    }
    let pulls_wanted = comparison.pulls.min(rules.min_runs.div_ceil(2));
    let (percent, well) = ((canary.percent * 2).min(rules.max_percent), describe(failures));
    if ended >= rules.min_runs && comparison.safety >= SAFE && touched.canary.runs >= pulls_wanted {
        (Action::Promote, english!("canary.promote", well))
    } else if percent > canary.percent
        && ended >= canary.ramped_after + rules.min_runs.div_ceil(2)
        && comparison.safety >= 1.0
    {
        (Action::Ramp(percent), well)
    } else if ended < rules.min_runs {
        wait(english!("canary.too_few_runs", ended, min_runs = rules.min_runs))
    } else if comparison.safety < SAFE {
        wait(english!("canary.undecided", well))
    } else {
        wait(english!("canary.too_few_pull_requests", settled = touched.canary.runs, pulls_wanted))
    }
}
