//! Carries out the orders of the `effects` lane. It reads each target before it writes, so any order may be repeated.

mod branch;
mod chat;
mod failure;
mod pictures;
mod writes;

use anyhow::{Result, bail};
use atta_config::Release;
use atta_git::origin::{Packed, RemoteError};
use atta_text::english;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::write::Kind;
use atta_wire::{BranchOrder, FailureKind, Published, Report, TicketNews};

use self::branch::Branch;
use self::failure::to_failure;
pub(super) use self::writes::END;
use self::writes::Writer;
use super::comments::Comments;
use super::connections::Connections;
use super::context::RepoContext;
use super::deleted::find_stored_ticket;
use super::errors::is_not_found;
use super::follow::pull_request;
use super::stopping::unless_stopped;
use super::{base, tickets};
use crate::queue::attempt::{self, ActiveAttempt, Perform, report};

#[async_trait::async_trait]
impl Perform for RepoContext {
    async fn perform(&self, attempt: &ActiveAttempt) -> Result<Report> {
        let Some(Work::Publish(order) | Work::Adopt(order) | Work::Notify(order) | Work::Merge(order)) =
            &attempt.order.work
        else {
            bail!("this worker does not know that kind of order");
        };
        // `progress` collects what was delivered, so that a failure's report has it too.
        let (release, mut progress) = (attempt.release().await?, Report::default());
        let work = async {
            match carry_out(self, attempt, order, &release, false, &mut progress).await {
                Err(error) if matches!(error.downcast_ref(), Some(RemoteError::Credential(_))) => {
                    carry_out(self, attempt, order, &release, true, &mut progress).await
                }
                outcome => outcome,
            }
        };
        let stopped = || Ok(attempt::failure(FailureKind::Interrupted, english!("worker.write_stopped")));
        let outcome = unless_stopped(&attempt.stop, work).await.unwrap_or_else(stopped);
        let report = outcome
            .inspect_err(|error| self.doubt_access(error))
            .or_else(|error| to_failure(&error, order).map(|failure| report(Body::Failure(failure))).ok_or(error))?;
        Ok(Report { deliveries: progress.deliveries, pull: progress.pull, ..report })
    }
}

fn nothing_pushed() -> Body {
    Body::Published(Published::default())
}

async fn carry_out(
    context: &RepoContext,
    attempt: &ActiveAttempt,
    order: &BranchOrder,
    release: &Release,
    renew_credential: bool,
    progress: &mut Report,
) -> Result<Report> {
    let (repository, dir) = (&context.repository, &context.process.settings.dir);
    if let Some(Work::Notify(_)) = attempt.order.work {
        return chat::notify(attempt, order, &*context.connections()?, progress).await;
    }
    let has_forge = release.config.forge.is_some();
    let connections =
        (has_forge || order.ticket.is_some() || !order.writes.is_empty()).then(|| context.connections()).transpose()?;
    if let (Some(connections), Some(ticket), false) = (&connections, &order.ticket, order.digest.is_empty()) {
        let mut changes = tickets::read::changes(connections, ticket, Some(&order.digest)).await?;
        if !changes.closed {
            let tracker = connections.tracker()?;
            let posted = Comments::Ticket(tracker, &ticket.id).read().await?;
            changes = tickets::claims::loss(tracker, &posted, &attempt.key.run).await?.unwrap_or(changes);
        }
        if changes != TicketNews::default() {
            return Ok(Report { ticket: Some(changes), ..report(nothing_pushed()) });
        }
    }
    let origin = match connections.as_ref().filter(|_| has_forge) {
        Some(connections) => {
            let origin = connections.at_forge(&repository.origin, renew_credential).await?;
            base::fetch_base_again(repository, &attempt.base, dir, connections).await?;
            origin
        }
        None => repository.origin.clone(),
    };
    let work = Packed(attempt.head.clone(), attempt.pack_of(&attempt.head).await?);
    let branch = Branch { attempt, order, release, origin, work, submodule_store: repository.submodule_store(dir) };
    // The signed commit is recorded first. The next order then pushes it, and its writes name that commit.
    if order.push
        && let Some(signed) = branch.sign(connections.as_deref()).await?
    {
        return Ok(Report { checkpoint: Some(signed), ..report(nothing_pushed()) });
    }
    match (&attempt.order.work, &connections) {
        (Some(Work::Adopt(_)), _) => branch.adopt().await,
        (Some(Work::Merge(_)), _) => branch.merge_base().await,
        (_, None) => Ok(report(branch.push().await?)),
        (_, Some(connections)) => push_and_write(context, connections, &branch, progress).await,
    }
}

async fn push_and_write(
    context: &RepoContext,
    connections: &Connections,
    branch: &Branch<'_>,
    progress: &mut Report,
) -> Result<Report> {
    let Branch { attempt, order, .. } = *branch;
    let mut writer = Writer::begin(context, attempt, order, connections).await?;
    // Before a pull request leaves its draft state, an empty push confirms that the branch is where atta left it.
    let confirms = branch.published() == Some(attempt.head.commit_id())
        && order.writes.iter().any(|write| matches!(write.kind, Some(Kind::Undraft(_))));
    let body =
        if !writer.pull_has_ended() && (order.push || confirms) { branch.push().await? } else { nothing_pushed() };
    let delivered = if let Body::Published(_) = body { writer.deliver_all().await } else { Ok(()) };
    (progress.pull, progress.deliveries) = (writer.pull.as_ref().map(pull_request::to_wire), writer.deliveries);
    match (delivered, &order.ticket) {
        (Err(error), Some(ticket))
            if is_not_found(&error)
                && find_stored_ticket(connections.tracker_for(ticket)?, ticket).await?.is_none() =>
        {
            Ok(Report { ticket: Some(TicketNews { closed: true, ..TicketNews::default() }), ..report(body) })
        }
        (Err(error), _) => Err(error),
        (Ok(()), _) if attempt.stop.is_cancelled() && progress.deliveries.len() < order.writes.len() => {
            Ok(attempt::failure(FailureKind::Interrupted, english!("delivery.worker_stopped")))
        }
        (Ok(()), _) => Ok(report(body)),
    }
}
