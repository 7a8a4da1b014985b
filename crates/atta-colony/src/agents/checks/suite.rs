//! Runs an order for checks: the baseline, or a step of checks.

use anyhow::Result;
use atta_config::{Check, Config, Full};
use atta_text::english;
use atta_wire::report::Body;
use atta_wire::{CheckResult, CheckStatus, ChecksOrder, ChecksResult, Failure, FailureKind, Report};

use super::baseline::Start;
use super::comparison::{Comparison, Request, Touched, concerns};
use crate::agents::workspace::Workspace;
use crate::queue::attempt::{ActiveAttempt, failure, report};

pub(crate) async fn run(attempt: &ActiveAttempt, order: &ChecksOrder, config: &Config) -> Result<Report> {
    let base = attempt.base_commit();
    let start = Start { attempt, config, commit: &base };
    let body = match &order.baseline {
        None => Ok(start.baseline(order).await?.map_or_else(Body::Failure, Body::Checks)),
        Some(base) => on_head(start, order, &base.checks).await.map(|checks| Body::Checks(ChecksResult { checks })),
    };
    conclude(attempt, body)
}

/// Turns the end of a step of checks into its report.
pub(crate) fn conclude(attempt: &ActiveAttempt, body: Result<Body>) -> Result<Report> {
    match body.map_err(anyhow::Error::downcast::<Failure>) {
        _ if attempt.stop.is_cancelled() => Ok(failure(FailureKind::Interrupted, english!("worker.checks_stopped"))),
        Ok(body) => Ok(report(body)),
        Err(cause) => Ok(report(Body::Failure(cause?))),
    }
}

async fn on_head(start: Start<'_>, order: &ChecksOrder, known: &[CheckResult]) -> Result<Vec<CheckResult>> {
    let Start { attempt, config, .. } = start;
    let mut checks = config.checks.all();
    checks.retain(|check| order.names.is_empty() || order.names.iter().any(|name| name == check.name));
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let (known, mut left_to_ci) = (&start.renew(known).await?, Vec::new());
    let choose = async |workspace: &Workspace| {
        let changed = match checks.iter().any(|check| check.paths.is_some() || check.focused.is_some()) {
            true => workspace.mirror.changed_paths(start.commit, &attempt.head_commit()).await?,
            false => Vec::new(),
        };
        let (touched, mut requests) = (Touched::new(changed, workspace, config), Vec::new());
        for check in checks.iter().filter(|check| concerns(check, &touched.all)) {
            match (touched.focused(check).filter(|_| order.focused || check.full == Full::Ci), check.full) {
                (None, Full::Ci) => left_to_ci.push(skipped(check, english!("worker.left_to_ci"))),
                (None, Full::Last) => requests.push(Request::whole(check.clone())),
                (Some(request), _) => requests.push(request),
            }
        }
        Ok(requests)
    };
    let comparison = Comparison { start, known, passed: &order.passed, named: &[], removed: &order.removed_tests };
    let mut results = comparison.run(&attempt.head_commit(), choose).await?;
    results.append(&mut left_to_ci);
    Ok(results)
}

pub(super) fn skipped(check: &Check, detail: String) -> CheckResult {
    CheckResult { name: check.name.to_owned(), detail, status: CheckStatus::Skipped.into(), ..CheckResult::default() }
}
