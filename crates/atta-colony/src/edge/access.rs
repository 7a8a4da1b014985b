//! Raises a stop while the forge or the tracker refuses a repository's credential.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use atta_client::now;
use atta_connectors::Error;
use atta_git::origin::RemoteError;
use atta_supervisor::activity;
use atta_text::{english, headline};
use atta_warden::stops::{self, Reason};
use atta_wire::{Problem, Stop, Stops};

use super::connections::Connections;
use super::context::RepoContext;
use crate::runtime::news::Turns;

/// A credential that nothing uses is tried this often.
const EVERY: Duration = Duration::from_secs(5 * 60);

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let (mut news, repo) = (context.news(), &context.repository.name);
    let mut is_raised = context.process.bus.stops().await?.stops.iter().any(|stop| is_ours(stop, repo));
    let mut due = Instant::now() + if is_raised { Duration::ZERO } else { EVERY };
    loop {
        let is_doubted = context.access_doubted.swap(false, Ordering::Relaxed);
        if due <= Instant::now() || (is_doubted && !is_raised) {
            is_raised = TURNS.take(|| update_stop(&context)).await?.unwrap_or(Ok(())).is_err();
            let poll = context.connections().map_or(EVERY, |connections| connections.config.poll());
            due = Instant::now() + if is_raised || is_doubted { poll.min(EVERY) } else { EVERY };
        }
        news.wait(Some(due.saturating_duration_since(Instant::now()))).await;
    }
}

impl RepoContext {
    /// Has the credentials tried now, if the error says that one was rejected.
    pub(super) fn doubt_access(&self, error: &anyhow::Error) {
        if matches!(error.downcast_ref(), Some(Error::Credential(_)))
            || matches!(error.downcast_ref(), Some(RemoteError::Credential(_)))
        {
            self.ask_access();
        }
    }

    fn ask_access(&self) {
        self.access_doubted.store(true, Ordering::Relaxed);
        self.process.news.tell(&self.repository.name);
    }
}

fn is_ours(stop: &Stop, repo: &str) -> bool {
    stop.repo == repo && Reason::of(stop) == Reason::Access
}

async fn try_credentials(connections: &Connections) -> Result<()> {
    if connections.config.forge.is_some() {
        connections.check_forge().await?;
    }
    if connections.config.tracker.kind.is_some() {
        connections.tracker()?.check().await?;
    }
    if connections.config.integrator.tracker.is_some() {
        connections.issue_tracker(false)?.check().await?;
    }
    Ok(())
}

/// Returns why access is refused, or `None` if the service gave no answer to that. The stop then stays as it is.
async fn update_stop(context: &RepoContext) -> Result<Option<Result<(), String>>> {
    let (_working, repo) = (activity::working("the credentials"), &context.repository.name);
    let Ok(connections) = context.connections() else { return Ok(None) };
    let access = match try_credentials(&connections).await {
        Ok(()) => Ok(()),
        Err(error) => match (error.downcast_ref::<Error>(), error.downcast_ref::<Problem>()) {
            (Some(refusal @ (Error::Credential(_) | Error::Forbidden(_) | Error::NotFound(_))), _) => {
                Err(refusal.to_string())
            }
            (None, Some(problem)) => Err(problem.headline()),
            (Some(Error::Limited { .. } | Error::Down(_) | Error::Refused(_)), _) | (None, None) => {
                let known = context.process.bus.stops().await?.stops.into_iter().find(|stop| is_ours(stop, repo));
                return Ok(known.map(|stop| Err(stop.message)));
            }
        },
    };
    let access = access.map_err(|cause| headline(&connections.secrets().mask(&cause), 400));
    let change = |known: &mut Stops| match &access {
        Ok(()) => known.stops.retain(|stop| !is_ours(stop, repo)),
        Err(cause) => {
            let stop = stops::stop(Reason::Access, repo, cause.clone(), english!("stop.access_until"));
            stops::raise(known, Stop { repo: repo.to_string(), ..stop }, now());
        }
    };
    context.process.bus.update_stops(change).await?;
    Ok(Some(access))
}

/// Tries the credentials for a person.
pub(super) async fn check(context: &RepoContext) -> Result<()> {
    match update_stop(context).await? {
        Some(Ok(())) => Ok(()),
        Some(Err(cause)) => {
            // The actor must know of the stop, in order to clear it.
            context.ask_access();
            bail!(Problem::new(cause, ""))
        }
        None => try_credentials(&*context.connections()?).await,
    }
}
