//! Runs the repository's checks: on the base once, and then on each state of the work.

use anyhow::Result;
use atta_config::{Check, Config};
use atta_flow::checks::unrunnable;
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
        Some(baseline) => check_all(attempt, config, &checks, Some(baseline)).await,
    }
}

async fn baseline(attempt: &Attempt, config: &Config, checks: &[Check<'_>]) -> Result<Report> {
    let (worker, repo) = (&attempt.worker, &attempt.order.repo);
    let commands: Vec<_> = config
        .checks
        .setup()
        .iter()
        .chain(checks)
        .map(|check| (check.name, check.run, check.dir, check.junit))
        .collect();
    // With the pool, because what fails for want of a tool must be tried again where the tool is.
    let key =
        digest(format!("{} {} {} {commands:?}", attempt.base.commit, attempt.base.lfs_content, worker.settings.pool));
    let _turn = worker.turn(format!("baseline {repo} {key}")).await;
    if let Some(blob) = worker.bus.baseline(repo, &key).await? {
        return Ok(report(Body::Checks(ChecksResult::decode(worker.bus.blob(&blob).await?.as_slice())?)));
    }
    let report = check_all(attempt, config, checks, None).await?;
    if let Some(Body::Checks(result)) = &report.body
        && unrunnable(result).is_none()
    {
        worker.bus.set_baseline(repo, &key, attempt.keep(&result.encode_to_vec()).await?).await?;
    }
    Ok(report)
}

async fn check_all(
    attempt: &Attempt,
    config: &Config,
    checks: &[Check<'_>],
    baseline: Option<&ChecksResult>,
) -> Result<Report> {
    let workspace = match Workspace::open(attempt, Purpose::Check, config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(report(Body::Failure(failure))),
    };
    let mut results = Vec::new();
    let failed_setup = workspace.set_up(attempt, config).await?;
    if failed_setup.is_none() {
        let selective = baseline.is_some() && checks.iter().any(|check| check.paths.is_some());
        let changed = if selective {
            workspace.mirror.changed_paths(&attempt.base.commit, &attempt.head.commit).await?
        } else {
            Vec::new()
        };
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
    Ok(match failed_setup {
        _ if attempt.stop.is_cancelled() => failure(FailureKind::Interrupted, "the checks were stopped from outside"),
        Some(setup) if baseline.is_none() => failure(
            FailureKind::Setup,
            format!("set-up (`{}`) failed: {}\n{}", setup.command, setup.detail, setup.tail).trim_end(),
        ),
        // It worked on the base, so mending it is the artist's job.
        Some(setup) => report(Body::Checks(ChecksResult {
            checks: vec![CheckResult { status: CheckStatus::Failed.into(), ..setup }],
        })),
        None => report(Body::Checks(ChecksResult { checks: results })),
    })
}
