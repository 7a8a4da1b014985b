//! Runs the repository's checks: on the base once, and then on each state of the work.

use anyhow::Result;
use atta_config::{Check, Config};
use atta_flow::checks::{passed, unrunnable};
use atta_git::Purpose;
use atta_wire::report::Body;
use atta_wire::{CheckResult, CheckStatus, ChecksOrder, ChecksResult, FailureKind, Message, Report, digest};

use super::check;
use super::workspace::Workspace;
use crate::attempt::{Attempt, failure, report};

pub(super) async fn run(attempt: &Attempt, order: &ChecksOrder) -> Result<Report> {
    let release = attempt.worker.release(&attempt.order.release).await?;
    let (config, mut checks) = (&release.config, release.config.checks.all());
    checks.retain(|check| order.names.is_empty() || order.names.iter().any(|name| name == check.name));
    match &order.baseline {
        None => baseline(attempt, config, &checks).await,
        Some(_) if checks.is_empty() => Ok(report(Body::Checks(ChecksResult::default()))),
        Some(baseline) => on_head(attempt, config, &checks, baseline).await,
    }
}

/// With the pool, because what fails for want of a tool must be tried again where the tool is.
fn baseline_key(attempt: &Attempt, config: &Config) -> String {
    let checks = config.checks.setup().into_iter().chain(config.checks.all());
    let commands: Vec<_> = checks.map(|check| (check.name, check.run, check.dir, check.junit)).collect();
    digest(format!(
        "{} {} {} {commands:?}",
        attempt.base.commit, attempt.base.lfs_content, attempt.worker.settings.pool
    ))
}

async fn baseline(attempt: &Attempt, config: &Config, checks: &[Check<'_>]) -> Result<Report> {
    let (worker, repo, key) = (&attempt.worker, &attempt.order.repo, baseline_key(attempt, config));
    let _turn = worker.turn(format!("baseline {repo} {key}")).await;
    if let Some(blob) = worker.bus.baseline(repo, &key).await? {
        let known = ChecksResult::decode(worker.bus.blob(&blob).await?.as_slice())?;
        return Ok(report(Body::Checks(ChecksResult { reused: true, ..known })));
    }
    let report = check_all(attempt, config, checks, None).await?;
    if let Some(Body::Checks(result)) = &report.body
        && unrunnable(result).is_none()
    {
        worker.bus.set_baseline(repo, &key, attempt.keep(&result.encode_to_vec()).await?).await?;
    }
    Ok(report)
}

/// A failure is not excused as a whole on the word of an old baseline, whose cause may have passed.
async fn on_head(attempt: &Attempt, config: &Config, checks: &[Check<'_>], baseline: &ChecksResult) -> Result<Report> {
    let mut report = check_all(attempt, config, checks, Some(baseline)).await?;
    let Some(Body::Checks(result)) = report.body.as_mut().filter(|_| baseline.reused) else { return Ok(report) };
    for excused in result.checks.iter_mut().filter(|check| check.status() == CheckStatus::Inherited && !check.itemised)
    {
        let own: Vec<Check> = checks.iter().filter(|check| check.name == excused.name).copied().collect();
        if matches!(check_all(attempt, config, &own, None).await?.body, Some(Body::Checks(base)) if passed(&base)) {
            excused.set_status(CheckStatus::Failed);
            "it failed, and it passes on the base now".clone_into(&mut excused.detail);
        }
    }
    Ok(report)
}

/// On the base when there is no baseline, and otherwise on the head.
async fn check_all(
    attempt: &Attempt,
    config: &Config,
    checks: &[Check<'_>],
    baseline: Option<&ChecksResult>,
) -> Result<Report> {
    let commit = if baseline.is_some() { &attempt.head.commit } else { &attempt.base.commit };
    let workspace = match Workspace::open(attempt, Purpose::Check, commit, config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(report(Body::Failure(failure))),
    };
    let mut results = Vec::new();
    let failed_setup = workspace.set_up(attempt, config).await?;
    if failed_setup.is_none() {
        let selective = baseline.is_some() && checks.iter().any(|check| check.paths.is_some());
        let changed =
            if selective { workspace.mirror.changed_paths(&attempt.base.commit, commit).await? } else { Vec::new() };
        let concerned = |check: &&Check| {
            !selective || check.paths.is_none_or(|paths| changed.iter().any(|path| paths.is_match(path)))
        };
        let (unknown, concerned): (_, Vec<&Check>) =
            (CheckResult::default(), checks.iter().filter(concerned).collect());
        for check in concerned {
            let base = baseline
                .map(|baseline| baseline.checks.iter().find(|result| result.name == check.name).unwrap_or(&unknown));
            results.push(check::run(attempt, &workspace.checkout, check, config, base).await?);
        }
    }
    match failed_setup {
        _ if attempt.stop.is_cancelled() => {
            return Ok(failure(FailureKind::Interrupted, "the checks were stopped from outside"));
        }
        Some(setup) if baseline.is_none() => {
            let message = format!("set-up (`{}`) failed: {}\n{}", setup.command, setup.detail, setup.tail);
            return Ok(failure(FailureKind::Setup, message.trim_end()));
        }
        // It worked on the base, so mending it is the artist's job.
        Some(setup) => results.push(CheckResult { status: CheckStatus::Failed.into(), ..setup }),
        None => {}
    }
    Ok(report(Body::Checks(ChecksResult { checks: results, reused: false })))
}
