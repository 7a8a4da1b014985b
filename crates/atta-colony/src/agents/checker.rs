//! Runs the repository's checks: on the base once, and then on each state of the work.

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_flow::checks::unrunnable;
use atta_git::Purpose;
use atta_wire::report::Body;
use atta_wire::{CheckResult, CheckStatus, ChecksOrder, ChecksResult, Failure, FailureKind, Message, Report, digest};

use super::workspace::Workspace;
use super::{check, observer};
use crate::attempt::{Attempt, failure, report};

type Results = Result<Result<Vec<CheckResult>, Failure>>;

pub(super) async fn run(attempt: &Attempt, order: &ChecksOrder, config: &Config) -> Result<Report> {
    let mut checks = config.checks.all();
    checks.retain(|check| order.names.is_empty() || order.names.iter().any(|name| name == check.name));
    let body = |checks: Vec<CheckResult>| Body::Checks(ChecksResult { checks, reused: false });
    let body = match &order.baseline {
        None if !order.observer.is_empty() => observer::command(attempt, &order.observer, config).await?,
        None => baseline(attempt, config, checks, order.fresh).await?,
        Some(_) if checks.is_empty() => body(Vec::new()),
        Some(baseline) => {
            on_head(attempt, config, &checks, baseline, order.focused).await?.map_or_else(Body::Failure, body)
        }
    };
    Ok(if attempt.stop.is_cancelled() {
        failure(FailureKind::Interrupted, "the checks were stopped from outside")
    } else {
        report(body)
    })
}

/// With the pool, because what fails for want of a tool must be tried again where the tool is.
fn baseline_key(attempt: &Attempt, config: &Config) -> String {
    let checks = config.checks.setup().into_iter().chain(config.checks.all());
    let commands: Vec<_> =
        checks.map(|check| (check.name, check.run, check.dir, check.junit, check.full, check.services)).collect();
    let (base, surroundings) = (&attempt.base, (&attempt.worker.settings.pool, &config.sandbox, &config.checks.copy));
    digest(format!("{} {} {surroundings:?} {commands:?}", base.commit, base.lfs_content))
}

async fn baseline(attempt: &Attempt, config: &Config, mut checks: Vec<Check<'_>>, fresh: bool) -> Result<Body> {
    let (worker, repo, key) = (&attempt.worker, &attempt.order.repo, baseline_key(attempt, config));
    let _turn = worker.turn(format!("baseline {repo} {key}")).await;
    if let Some(blob) = worker.bus.baseline(repo, &key).await?.filter(|_| !fresh) {
        return Ok(Body::Checks(ChecksResult {
            reused: true,
            ..ChecksResult::decode(worker.bus.blob(&blob).await?.as_slice())?
        }));
    }
    checks.retain(|check| check.full != Full::Ci);
    let result = match on_base(attempt, config, &checks, &[]).await? {
        Ok(checks) => ChecksResult { checks, reused: false },
        Err(failure) => return Ok(Body::Failure(failure)),
    };
    if unrunnable(&result).is_none() && !attempt.stop.is_cancelled() {
        worker.bus.set_baseline(repo, &key, attempt.keep(&result.encode_to_vec()).await?).await?;
    }
    Ok(Body::Checks(result))
}

/// With a `focus`, only for those of its files that the base has.
async fn on_base(attempt: &Attempt, config: &Config, checks: &[Check<'_>], focus: &[String]) -> Results {
    let workspace = match Workspace::open(attempt, Purpose::Check, &attempt.base.commit, config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(Err(failure)),
    };
    if let Some(setup) = workspace.set_up(attempt, config).await? {
        let message = format!("set-up (`{}`) failed: {}\n{}", setup.command, setup.detail, setup.tail);
        return Ok(Err(Failure::new(FailureKind::Setup, message.trim_end())));
    }
    let mut results = Vec::new();
    for check in checks {
        let dir = workspace.checkout.path().join(check.dir);
        let files: Vec<String> = focus.iter().filter(|file| dir.join(file).exists()).cloned().collect();
        if focus.is_empty() || !files.is_empty() {
            results.push(check::run(attempt, &workspace, check, &files, None).await?);
        }
    }
    Ok(Ok(results))
}

async fn on_head(
    attempt: &Attempt,
    config: &Config,
    checks: &[Check<'_>],
    baseline: &ChecksResult,
    focused: bool,
) -> Results {
    let workspace = match Workspace::open(attempt, Purpose::Check, &attempt.head.commit, config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(Err(failure)),
    };
    if let Some(setup) = workspace.set_up(attempt, config).await? {
        // It worked on the base, so mending it is the artist's job.
        return Ok(Ok(vec![CheckResult { status: CheckStatus::Failed.into(), ..setup }]));
    }
    let selective = checks.iter().any(|check| check.paths.is_some() || check.focused.is_some());
    let changed = if selective {
        workspace.mirror.changed_paths(&attempt.base.commit, &attempt.head.commit).await?
    } else {
        Vec::new()
    };
    let present: Vec<String> =
        changed.iter().filter(|path| workspace.checkout.path().join(path).is_file()).cloned().collect();
    let mut results = Vec::new();
    for check in checks {
        if check.paths.is_some_and(|paths| !changed.iter().any(|path| paths.is_match(path))) {
            continue;
        }
        let focus = if focused || check.full == Full::Ci { check.focus(&present) } else { Vec::new() };
        let known = baseline.checks.iter().find(|result| result.name == check.name);
        let result = match check.full {
            Full::Ci if focus.is_empty() => {
                let (name, detail) = (check.name.to_owned(), "left to CI".to_owned());
                CheckResult { name, detail, status: CheckStatus::Skipped.into(), ..CheckResult::default() }
            }
            _ => check::run(attempt, &workspace, check, &focus, Some(known.unwrap_or(&CheckResult::default()))).await?,
        };
        // Nor is a failure excused as a whole on the word of an old baseline, whose cause may have passed.
        let doubtful = match result.status() {
            _ if !result.rewritten.is_empty() => false,
            CheckStatus::Failed => known.is_none() && !focus.is_empty() && result.ended,
            CheckStatus::Inherited => !result.itemised && (baseline.reused || !focus.is_empty()),
            _ => false,
        };
        let result = if doubtful { reconsider(attempt, config, check, result).await? } else { result };
        results.push(CheckResult { deferred: !focus.is_empty() && check.full == Full::Last, ..result });
    }
    Ok(Ok(results))
}

/// Compares a failure with what the very same command gives on the base now.
async fn reconsider(attempt: &Attempt, config: &Config, check: &Check<'_>, result: CheckResult) -> Result<CheckResult> {
    Ok(match on_base(attempt, config, std::slice::from_ref(check), &result.focus).await? {
        Ok(base) => atta_flow::checks::rejudge(result, base.first()),
        Err(_) => result,
    })
}
