//! Publishes a repository's limits, and records each change.

use anyhow::Result;
use atta_bus::Bus;
use atta_config::CONFIG_FILE;
use atta_flow::model::RepoName;
use atta_wire::{Act, Limits, Via};

use crate::audit::{self, Kind};

/// Returns each limit by its name in atta.toml. A time is in seconds.
fn named(limits: &Limits) -> [(&'static str, f64); 19] {
    let seconds = |millis: u64| millis as f64 / 1000.0;
    [
        ("step_usd", limits.step_usd),
        ("run_usd", limits.run_usd),
        ("ticket_usd", limits.ticket_usd),
        ("day_usd", limits.day_usd),
        ("colony_day_usd", limits.colony_day_usd.unwrap_or(f64::INFINITY)),
        ("run_steps", limits.run_steps.into()),
        ("day_steps", limits.day_steps.into()),
        ("review_rounds", limits.review_rounds.into()),
        ("ci_rounds", limits.ci_rounds.into()),
        ("attempts", limits.attempts.into()),
        ("worker_losses", limits.worker_losses.into()),
        ("failures", limits.failures.into()),
        ("rejections", limits.rejections.into()),
        ("open_pull_requests", limits.open_pull_requests.into()),
        ("issues_a_day", limits.issues_a_day.into()),
        ("deposits_an_hour", limits.deposits_an_hour.into()),
        ("step_timeout", seconds(limits.step_timeout_millis)),
        ("silence_timeout", seconds(limits.silence_timeout_millis)),
        ("time_budget", seconds(limits.time_budget_millis)),
    ]
}

/// atta does not know who has edited the file, so the change is recorded under the file's name.
pub async fn publish(bus: &Bus, repo: &RepoName, limits: &Limits) -> Result<()> {
    let Some(before) = bus.set_limits(repo, limits).await? else { return Ok(()) };
    let changed = named(&before).into_iter().zip(named(limits)).filter(|(old, new)| old != new);
    let changes = Vec::from_iter(changed.map(|((name, old), (_, new))| format!("{name}: {old} → {new}")));
    if !changes.is_empty() {
        let act = Kind::ChangedALimit.by(CONFIG_FILE, Via::Config, &changes.join("\n"), "");
        audit::record(bus, &Act { repo: repo.to_string(), ..act }).await?;
    }
    Ok(())
}
