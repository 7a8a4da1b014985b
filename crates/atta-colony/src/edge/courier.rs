//! The only writer outside atta. It rereads the branch first, and any of its acts may be repeated.

use anyhow::{Result, bail};
use atta_git::origin::{Adoption, Publication};
use atta_git::{Findings, Screen};
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::{Adopted, BranchOrder, Checkpoint, FailureKind, Published, Report, Withheld};

use crate::attempt::{Attempt, failure, report};

pub(super) async fn perform(attempt: &Attempt) -> Result<Report> {
    let (origin, head) = (&super::repository(&attempt.worker)?.origin, &attempt.head);
    let (published, pack) = (attempt.order.published.as_ref(), attempt.pack_of(head).await?);
    let expected = published.map(|published| published.commit.as_str());
    if let Some(Work::Adopt(order)) = &attempt.order.work {
        for former in &order.former {
            if origin.is_ahead(former, &order.branch).await {
                let message =
                    format!("{former} has commits that {} lacks; merge them into it, or delete {former}", order.branch);
                return Ok(failure(FailureKind::BranchMoved, message));
            }
        }
    }
    Ok(match &attempt.order.work {
        Some(Work::Publish(order)) => publish(attempt, order, &pack).await?,
        Some(Work::Adopt(order)) => match origin.adopt(&order.branch, &attempt.base, expected, head, &pack).await? {
            Adoption::Gone => report(Body::Adopted(Adopted { tip: None })),
            Adoption::Unchanged => report(Body::Adopted(Adopted { tip: published.cloned() })),
            Adoption::Conflict => {
                let message = format!(
                    "the commits on {} conflict with atta's own, {}; merge that into the branch",
                    order.branch, head.commit
                );
                failure(FailureKind::BranchMoved, message)
            }
            Adoption::Moved { tip, head } => {
                let (tip, head) = (keep(attempt, tip).await?, keep(attempt, head).await?);
                let notes = vec![format!(
                    "a person's commits up to {:.10} on {} are part of the work",
                    tip.commit, order.branch
                )];
                Report { notes, checkpoint: Some(head), ..report(Body::Adopted(Adopted { tip: Some(tip) })) }
            }
        },
        _ => bail!("this worker does not know that kind of order"),
    })
}

async fn publish(attempt: &Attempt, order: &BranchOrder, pack: &[u8]) -> Result<Report> {
    let (origin, head) = (&super::repository(&attempt.worker)?.origin, &attempt.head.commit);
    let expected = attempt.order.published.as_ref().map(|published| published.commit.as_str());
    let release = attempt.release().await?;
    // A worker's own screen is only its word, and this process knows other secrets.
    let screen = Screen { secrets: attempt.secrets(), rules: release.config.screen.rules() };
    let known: Vec<&str> = expected.into_iter().chain([attempt.base.commit.as_str()]).collect();
    let Findings { leaks, mut concerns, .. } = origin.screen(&screen, &known, head, pack).await?;
    concerns.retain(|concern| !order.cleared.contains(&concern.key));
    if !leaks.is_empty() {
        return Ok(failure(FailureKind::Secret, format!("the work was not published, because {leaks}")));
    } else if !concerns.is_empty() {
        return Ok(report(Body::Withheld(Withheld { concerns })));
    }
    Ok(match origin.publish(&order.branch, expected, head).await? {
        Publication::Moved => {
            failure(FailureKind::BranchMoved, format!("someone else has moved {}, so it was left alone", order.branch))
        }
        Publication::Done(branch) => {
            attempt.note(
                (branch != order.branch)
                    .then(|| format!("{} is checked out, so the work goes on in {branch}", order.branch)),
            );
            report(Body::Published(Published { branch }))
        }
    })
}

async fn keep(attempt: &Attempt, (checkpoint, pack): (Checkpoint, Vec<u8>)) -> Result<Checkpoint> {
    Ok(Checkpoint { pack: attempt.keep(&pack).await?, ..checkpoint })
}
