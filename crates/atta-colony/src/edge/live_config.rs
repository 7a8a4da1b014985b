//! Applies the live settings of atta.toml, and reports a mistake in that file.
//!
//! While the file is missing or has a mistake, all actors keep the last valid settings. A stop tells people so and blocks automatic
//! runs, and a budget that was lowered in the same edit applies anyway.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_client::now;
use atta_config::{CONFIG_FILE, read_config};
use atta_flow::model::RepoName;
use atta_text::english;
use atta_warden::stops;
use atta_wire::{Limits, Problem, Stop};

use super::context::{AppliedConfig, RepoContext};
use crate::runtime::news::Turns;

const MISTAKE_TICK: Duration = Duration::from_secs(1);
/// A file that is read while an editor writes it looks wrong for a moment. That should not notify anyone.
const GRACE: Duration = Duration::from_secs(1);
/// The stop is renewed while the mistake lasts. It expires by itself if this worker goes away.
const STOP_LASTS_MICROS: i64 = 60_000_000;

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let mut news = context.news();
    loop {
        TURNS.take(|| apply(&context)).await?;
        let has_mistake = matches!(*context.applied_config.lock().await, AppliedConfig::Mistake { .. });
        news.wait(has_mistake.then_some(MISTAKE_TICK)).await;
    }
}

/// Publishes the limits now, even if another worker has replaced them. It fails if the file has a mistake.
pub(super) async fn refresh(context: &RepoContext) -> Result<()> {
    apply(context).await?;
    publish(context, &context.repository.config()?.limits()).await
}

/// The defaults never replace the colony's limits, because this checkout may only lack the file that set them.
pub(super) async fn publish(context: &RepoContext, limits: &Limits) -> Result<()> {
    let (bus, repository) = (&context.process.bus, &context.repository);
    let has_no_settings = !repository.listed && repository.config_text().is_ok_and(|text| text.trim().is_empty());
    let stored = if has_no_settings { bus.configured_limits(&repository.name).await? } else { None };
    let completed =
        |stored: Limits| Limits { colony_day_usd: stored.colony_day_usd.or(limits.colony_day_usd), ..stored };
    atta_client::limits::publish(bus, &repository.name, &stored.map_or(*limits, completed)).await
}

/// Reads the file and acts on what has changed. It makes no call to the broker while a valid file stays the same.
pub(super) async fn apply(context: &RepoContext) -> Result<()> {
    let (bus, repo) = (&context.process.bus, &context.repository.name);
    let mut applied = context.applied_config.lock().await;
    let problem = match context.repository.config().map(|config| config.limits()) {
        Ok(_) if context.repository.lacks_config() => english!("stop.config_missing", file = CONFIG_FILE),
        Ok(limits) if *applied == AppliedConfig::Valid(limits) => return Ok(()),
        Ok(limits) => {
            publish(context, &limits).await?;
            bus.set_forgotten(repo, 0).await?;
            bus.update_stops(|known| known.stops.retain(|stop| !is_ours(stop, repo))).await?;
            if let AppliedConfig::Mistake { .. } = std::mem::replace(&mut *applied, AppliedConfig::Valid(limits)) {
                tracing::info!(repo = repo.as_str(), "atta.toml is valid again");
            }
            return Ok(());
        }
        Err(problem) => describe(&problem),
    };
    let (since, is_new) = match &*applied {
        AppliedConfig::Mistake { problem: known, since } => (*since, *known != problem),
        AppliedConfig::NotRead | AppliedConfig::Valid(_) => (Instant::now(), true),
    };
    if is_new {
        tracing::error!(repo = repo.as_str(), "{problem}");
    }
    *applied = AppliedConfig::Mistake { problem: problem.clone(), since };
    if since.elapsed() > GRACE {
        let last_valid = || context.repository.last_valid_config().unwrap_or_default().limits();
        let limits = bus.configured_limits(repo).await?.unwrap_or_else(last_valid);
        let text = read_config(&context.repository.config_file).unwrap_or_default();
        atta_client::limits::publish(bus, repo, &with_lowered_budgets(limits, &text)).await?;
        raise_stop(context, &problem).await?;
    }
    Ok(())
}

fn is_ours(stop: &Stop, repo: &RepoName) -> bool {
    stop.repo == repo && stops::Reason::of(stop) == stops::Reason::Config
}

fn describe(problem: &Problem) -> String {
    let hint = if problem.hint.is_empty() { String::new() } else { format!(" ({})", problem.hint) };
    english!("stop.config", problem = problem.headline(), hint)
}

async fn raise_stop(context: &RepoContext, problem: &str) -> Result<()> {
    let repo = &context.repository.name;
    let stop = Stop {
        repo: repo.to_string(),
        until: now() + STOP_LASTS_MICROS,
        ..stops::stop(stops::Reason::Config, repo, problem.to_owned(), english!("stop.config_until"))
    };
    let is_current = |known: &Stop| {
        is_ours(known, repo) && known.message == stop.message && known.until > now() + STOP_LASTS_MICROS / 2
    };
    let raise = |known: &mut atta_wire::Stops| {
        if !known.stops.iter().any(is_current) {
            stops::raise(known, stop.clone(), now());
        }
    };
    context.process.bus.update_stops(raise).await
}

/// Lowers each budget to the value under `[limits]` in a file that has a mistake elsewhere. It never raises one.
fn with_lowered_budgets(limits: Limits, text: &str) -> Limits {
    let Ok(file) = text.parse::<toml::Table>() else { return limits };
    let mut entries = file.get("repos").and_then(toml::Value::as_array).into_iter().flatten();
    // In a file with a mistake, it is not certain which entry of `[[repos]]` belongs to which repository.
    if entries.any(|entry| entry.get("limits").is_some()) {
        return limits;
    }
    let lower = |key: &str, current: f64| {
        let value = file.get("limits").and_then(|table| table.get(key));
        let wanted = value.and_then(|value| value.as_float().or(value.as_integer().map(|number| number as f64)));
        wanted.filter(|wanted| *wanted >= 0.0).map_or(current, |wanted| wanted.min(current))
    };
    Limits {
        step_usd: lower("step_usd", limits.step_usd),
        run_usd: lower("run_usd", limits.run_usd),
        ticket_usd: lower("ticket_usd", limits.ticket_usd),
        day_usd: lower("day_usd", limits.day_usd),
        colony_day_usd: limits.colony_day_usd.map(|usd| lower("colony_day_usd", usd)),
        run_steps: lower("run_steps", limits.run_steps.into()) as u32,
        day_steps: lower("day_steps", limits.day_steps.into()) as u32,
        ..limits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_a_mistake_can_lower_a_budget_but_not_raise_one() {
        let before = atta_config::Config::default().limits();
        let text =
            "[limits]\nday_usd = 1\nrun_usd = 900.0\nrun_steps = 7\nstep_usd = -1\nticket_usd = 'x'\natempts = 2";
        assert_eq!(with_lowered_budgets(before, text), Limits { day_usd: 1.0, run_steps: 7, ..before });
        assert_eq!(with_lowered_budgets(before, "[limits\nday_usd = 1"), before);
        assert_eq!(with_lowered_budgets(before, "[limits]\nday_usd = 1\n[[repos]]\nlimits.day_usd = 50"), before);
    }
}
