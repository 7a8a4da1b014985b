//! The only writer outside atta. It rereads the branch first, and any of its acts may be repeated.

use anyhow::{Result, bail};
use atta_git::origin::{Adoption, Publication};
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::{Adopted, Checkpoint, FailureKind, Published, Report};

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
        Some(Work::Publish(order)) => match origin.publish(&order.branch, expected, &head.commit, &pack).await? {
            Publication::Moved => failure(
                FailureKind::BranchMoved,
                format!("someone else has moved {}, so it was left alone", order.branch),
            ),
            Publication::Done(branch) => {
                let note = (branch != order.branch)
                    .then(|| format!("{} is checked out, so the work goes on in {branch}", order.branch));
                Report { notes: note.into_iter().collect(), ..report(Body::Published(Published { branch })) }
            }
        },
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

async fn keep(attempt: &Attempt, (checkpoint, pack): (Checkpoint, Vec<u8>)) -> Result<Checkpoint> {
    Ok(Checkpoint { pack: attempt.keep(&pack).await?, ..checkpoint })
}
