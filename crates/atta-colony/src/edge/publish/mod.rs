//! The only writer outside atta. It rereads its target first, and any of its acts may be repeated.

mod writes;

use std::time::Duration;

use anyhow::{Result, bail};
use atta_config::Release;
use atta_connectors::{Error, chat};
use atta_git::origin::{Adoption, Origin, Packed, Publication, RemoteError};
use atta_git::{Findings, Screen};
use atta_text::some_of;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::write::Kind;
use atta_wire::{
    Adopted, Base, Behind, BranchOrder, Checkpoint, Failure, FailureKind, Judged, Problem, Published, Report,
    TicketNews, Withheld,
};

use crate::edge::base;
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::follow::pull_request;
use crate::edge::tickets;
use crate::queue::attempt::{Attempt, failure, report};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
/// Chat that is down holds a run up only so often.
const CHAT_TRIES: u32 = 4;

#[async_trait::async_trait]
impl crate::queue::attempt::Perform for RepoContext {
    async fn perform(&self, attempt: &Attempt) -> Result<Report> {
        perform(self, attempt).await
    }
}

async fn perform(context: &RepoContext, attempt: &Attempt) -> Result<Report> {
    let Some(Work::Publish(order) | Work::Adopt(order) | Work::Notify(order) | Work::Merge(order)) =
        &attempt.order.work
    else {
        bail!("this worker does not know that kind of order");
    };
    let (release, mut progress) = (attempt.release().await?, Report::default());
    let mut outcome = carry_out(context, attempt, order, &release, false, &mut progress).await;
    if outcome.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(RemoteError::Credential(_)))) {
        outcome = carry_out(context, attempt, order, &release, true, &mut progress).await;
    }
    let report =
        outcome.or_else(|error| setback(&error, order).map(|failure| report(Body::Failure(failure))).ok_or(error))?;
    Ok(Report { deliveries: progress.deliveries, pull: progress.pull, ..report })
}

/// A forge that is down delays a run. One that says no needs a person.
fn setback(error: &anyhow::Error, order: &BranchOrder) -> Option<Failure> {
    let backoff = (FIRST_WAIT * (1 << order.failures.min(12))).min(LONGEST_WAIT);
    let (kind, wait) = match (error.downcast_ref::<Error>(), error.downcast_ref::<RemoteError>()) {
        (Some(Error::Limited { until }), _) => (
            FailureKind::RateLimit,
            Some(Duration::from_micros((until.as_microsecond() - atta_client::now()).max(0) as u64)),
        ),
        (Some(Error::Down(_)), _) | (_, Some(RemoteError::Down(_) | RemoteError::Moved)) => {
            (FailureKind::ForgeDown, Some(backoff))
        }
        (None, None) if !error.is::<Problem>() => return None,
        _ => (FailureKind::ForgeRefused, None),
    };
    let failure = Failure::new(kind, error.to_string());
    Some(wait.map_or(failure.clone(), |wait| failure.retry_after(wait)))
}

async fn carry_out(
    context: &RepoContext,
    attempt: &Attempt,
    order: &BranchOrder,
    release: &Release,
    refresh: bool,
    progress: &mut Report,
) -> Result<Report> {
    let (repository, connections) = (&context.repository, context.connections());
    if matches!(attempt.order.work, Some(Work::Notify(_))) {
        return notify(attempt, order, &*connections?, progress).await;
    }
    let connections = (release.config.forge.is_some() || order.ticket.is_some() || !order.writes.is_empty())
        .then_some(connections)
        .transpose()?;
    if let (Some(connections), Some(ticket), false) = (&connections, &order.ticket, order.digest.is_empty()) {
        let news = tickets::read::news(connections, &ticket.id, Some(&order.digest)).await?;
        if news != TicketNews::default() {
            return Ok(Report { ticket: Some(news), ..report(Body::Published(Published::default())) });
        }
    }
    let origin = match connections.as_ref().filter(|_| release.config.forge.is_some()) {
        Some(connections) => {
            let origin = connections.at_forge(&repository.origin, refresh).await?;
            base::regain(repository, &attempt.base, &attempt.worker.settings.dir, connections).await?;
            origin
        }
        None => repository.origin.clone(),
    };
    let work = Packed(attempt.head.clone(), attempt.pack_of(&attempt.head).await?);
    let sources = repository.sources(&attempt.worker.settings.dir);
    let published = attempt.order.published.as_ref().map(|published| published.commit.as_str());
    match (&attempt.order.work, &connections) {
        (Some(Work::Adopt(_)), _) => {
            adopt(
                context,
                attempt,
                order,
                release,
                &origin,
                origin.adopt(&order.branch, &attempt.base, published, &work, &sources).await?,
            )
            .await
        }
        (Some(Work::Merge(_)), _) => {
            let (merged, base, conflicts) = origin.merge_base(&attempt.base, published, &work, &sources).await?;
            let moved = format!("`{}` has moved on to {:.10}, and has been merged in", base.branch, base.commit);
            let judged = match conflicts.is_empty() {
                true => Judged::new("done", moved),
                false => {
                    let summary = format!("{moved}. Resolve the conflicts in: {}", some_of(&conflicts));
                    Judged { objects: true, conflicts, ..Judged::new("refused", summary) }
                }
            };
            Ok(Report {
                checkpoint: Some(keep(attempt, merged).await?),
                base: Some(with_tags(context, attempt, &origin, base).await?),
                ..report(Body::Judged(judged))
            })
        }
        (_, None) => Ok(report(push(attempt, order, release, &origin, &work).await?)),
        (_, Some(connections)) => {
            let mut post = writes::Post::begin(context, attempt, order, connections).await?;
            let undrafts = order.writes.iter().any(|write| matches!(write.kind, Some(Kind::Undraft(_))));
            let body = match () {
                () if post.has_ended() => Body::Published(Published::default()),
                // With nothing to push, this only makes sure that the branch is where atta left it.
                () if order.push || (undrafts && published == Some(&attempt.head.commit)) => {
                    push(attempt, order, release, &origin, &work).await?
                }
                () => Body::Published(Published::default()),
            };
            let delivered = if matches!(body, Body::Published(_)) { post.deliver_all().await } else { Ok(()) };
            (progress.pull, progress.deliveries) = (post.pull.as_ref().map(pull_request::outline), post.deliveries);
            delivered?;
            let cut_short = attempt.stop.is_cancelled() && progress.deliveries.len() < order.writes.len();
            Ok(if cut_short { failure(FailureKind::Interrupted, "its worker was told to stop") } else { report(body) })
        }
    }
}

async fn push(
    attempt: &Attempt,
    order: &BranchOrder,
    release: &Release,
    origin: &Origin,
    Packed(head, pack): &Packed,
) -> Result<Body> {
    anyhow::ensure!(order.branch != attempt.base.branch, "a run's branch cannot be its base");
    let aside = !order.aside.is_empty();
    let expected = attempt.order.published.as_ref().filter(|_| !aside).map(|published| published.commit.as_str());
    // A worker's own screen is only its word, and this process knows other secrets.
    let screen = Screen { secrets: attempt.secrets(), rules: release.config.screen.rules() };
    let known: Vec<&str> = expected.into_iter().chain([attempt.base.commit.as_str()]).collect();
    let Findings { leaks, mut concerns, .. } = origin.screen(&screen, &known, &head.commit, pack).await?;
    concerns.retain(|concern| !order.cleared.contains(&concern.key));
    if !leaks.is_empty() {
        return Ok(Body::Failure(Failure::new(
            FailureKind::Secret,
            format!("the work was not published, because {leaks}"),
        )));
    } else if !concerns.is_empty() {
        return Ok(Body::Withheld(Withheld { concerns }));
    }
    Ok(
        match origin
            .publish(if aside { &order.aside } else { &order.branch }, &attempt.base.commit, expected, &head.commit)
            .await?
        {
            Publication::Done(branch) if aside => Body::Published(Published { branch, aside }),
            Publication::Moved if release.config.forge.is_some() && !aside => Body::Behind(Behind {}),
            Publication::Moved => Body::Failure(Failure::new(
                FailureKind::BranchMoved,
                format!("someone else has moved {}, so it was left alone", order.branch),
            )),
            Publication::Done(branch) => {
                attempt.note(
                    (branch != order.branch)
                        .then(|| format!("{} is checked out, so the work goes on in {branch}", order.branch)),
                );
                Body::Published(Published { branch, aside })
            }
        },
    )
}

async fn adopt(
    context: &RepoContext,
    attempt: &Attempt,
    order: &BranchOrder,
    release: &Release,
    origin: &Origin,
    adoption: Adoption,
) -> Result<Report> {
    for former in &order.former {
        if origin.is_ahead(former, &order.branch).await {
            let message =
                format!("{former} has commits that {} lacks; merge them into it, or delete {former}", order.branch);
            return Ok(failure(FailureKind::BranchMoved, message));
        }
    }
    Ok(match adoption {
        Adoption::Gone => report(Body::Adopted(Adopted::default())),
        Adoption::Unchanged => {
            report(Body::Adopted(Adopted { tip: attempt.order.published.clone(), conflicts: Vec::new() }))
        }
        // In their own repository, a person has both commits at hand.
        Adoption::Moved { conflicts, .. } if !conflicts.is_empty() && release.config.forge.is_none() => failure(
            FailureKind::BranchMoved,
            format!(
                "the commits on {} conflict with atta's own, {}; merge that into the branch",
                order.branch, attempt.head.commit
            ),
        ),
        Adoption::Moved { tip, head, base, conflicts } => {
            attempt.note((!conflicts.is_empty()).then(|| {
                format!(
                    "a person's commits conflict with the work, and have left conflict markers in: {}",
                    some_of(&conflicts)
                )
            }));
            let (tip, head) = (keep(attempt, tip).await?, keep(attempt, head).await?);
            // An earlier push may have gone through unrecorded.
            let theirs = tip.commit != attempt.head.commit;
            attempt.note(theirs.then(|| {
                format!("a person's commits up to {:.10} on {} are part of the work", tip.commit, order.branch)
            }));
            let base = match base {
                Some(base) => Some(with_tags(context, attempt, origin, *base).await?),
                None => None,
            };
            Report {
                checkpoint: theirs.then_some(head),
                base,
                ..report(Body::Adopted(Adopted { tip: Some(tip), conflicts }))
            }
        }
    })
}

async fn keep(attempt: &Attempt, Packed(checkpoint, pack): Packed) -> Result<Checkpoint> {
    Ok(Checkpoint { pack: attempt.keep(&pack).await?, ..checkpoint })
}

/// A base that has moved may reach more tags.
async fn with_tags(context: &RepoContext, attempt: &Attempt, origin: &Origin, base: Base) -> Result<Base> {
    let sources = context.repository.sources(&attempt.worker.settings.dir);
    let tags = origin.tags(&base, &sources).await?;
    Ok(Base { tags: if tags.is_empty() { String::new() } else { attempt.keep(&tags).await? }, ..base })
}

async fn notify(
    attempt: &Attempt,
    order: &BranchOrder,
    connections: &Connections,
    progress: &mut Report,
) -> Result<Report> {
    for write in &order.writes {
        let Some(Kind::Notice(notice)) = write.kind.clone() else { continue };
        let (repo, run, mask) = (attempt.order.repo.clone(), attempt.order.run.clone(), |text: &str| {
            attempt.secrets().mask(text).into_owned()
        });
        let (key, url) = (format!("{run}:{}", write.key), Some(notice.url).filter(|url| !url.is_empty()));
        let notice = chat::Notice {
            key,
            kind: notice.kind,
            repo,
            run,
            title: mask(&notice.title),
            text: mask(&notice.text),
            url,
            mentions: notice.mentions,
        };
        for chat in &connections.chats {
            match async { anyhow::Ok(chat.clone()?.post(&notice).await?) }.await {
                Err(error)
                    if order.failures + 1 < CHAT_TRIES
                        && setback(&error, order)
                            .is_some_and(|failure| (1..60_000).contains(&failure.retry_millis)) =>
                {
                    return Err(error);
                }
                Err(error) => attempt.note([format!("chat was not told: {error}")]),
                Ok(()) => {}
            }
        }
        progress.deliveries.push(write.delivered(false));
    }
    Ok(report(Body::Published(Published::default())))
}
