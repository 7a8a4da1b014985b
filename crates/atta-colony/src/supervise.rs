//! The supervisor tree. A child that fails is started again after a growing delay.
//!
//! An actor's work runs in a task that it owns, not in its handler, so that it can always be stopped.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
const STOP_PATIENCE: Duration = Duration::from_secs(15);

type Work = BoxFuture<'static, Result<()>>;
type Handled = Result<(), ActorProcessingErr>;

#[derive(Clone)]
pub(crate) struct Child {
    name: String,
    kind: Kind,
    delay: Duration,
}

#[derive(Clone)]
enum Kind {
    Job(Arc<dyn Fn(Scope) -> Work + Send + Sync>),
    Group(Vec<Child>),
}

impl Child {
    /// Work that goes on until the worker stops. `with` outlives restarts.
    pub fn job<T, F>(name: &str, with: &T, work: fn(T, Scope) -> F) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let with = with.clone();
        let job = move |scope: Scope| {
            let (stop, work) = (scope.stop.clone(), work(with.clone(), scope));
            async move { stop.run_until_cancelled(work).await.unwrap_or(Ok(())) }.boxed()
        };
        Self { name: name.to_owned(), kind: Kind::Job(Arc::new(job)), delay: FIRST_DELAY }
    }

    pub fn group(name: &str, children: Vec<Self>) -> Self {
        Self { name: name.to_owned(), kind: Kind::Group(children), delay: FIRST_DELAY }
    }
}

/// A job's place in the tree.
#[derive(Clone)]
pub(crate) struct Scope {
    pub stop: CancellationToken,
    supervisor: ActorRef<Child>,
    tasks: TaskTracker,
}

impl Scope {
    /// Starts a sibling.
    pub fn add(&self, child: Child) -> Result<()> {
        self.supervisor.cast(child).map_err(|_| anyhow!("the supervisor has stopped"))
    }

    /// Starts a sibling that does one thing. It is not restarted: the sweeper notices what is then owed.
    pub async fn spawn(&self, work: impl Future<Output = Result<()>> + Send + 'static) -> Result<ActorId> {
        let work = self.tasks.track_future(work).boxed();
        Ok(Actor::spawn_linked(None, Runner, work, self.supervisor.get_cell()).await?.0.get_id())
    }
}

pub(crate) async fn run(children: Vec<Child>, stop: CancellationToken) -> Result<()> {
    let tasks = TaskTracker::new();
    let (root, ended) = Actor::spawn(None, Supervisor { stop: stop.clone(), tasks: tasks.clone() }, children).await?;
    stop.cancelled().await;
    tasks.close();
    if tokio::time::timeout(STOP_PATIENCE, tasks.wait()).await.is_err() {
        tracing::warn!("stopping with steps that have not reported; they will be run again");
    }
    root.stop(None);
    Ok(ended.await?)
}

struct Runner;

impl Actor for Runner {
    type Msg = Result<(), String>;
    type State = AbortOnDropHandle<()>;
    type Arguments = Work;

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, work: Work) -> Result<Self::State, ActorProcessingErr> {
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let ending = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("it panicked")));
            let _ = myself.cast(ending.map_err(|error| format!("{error:#}")));
        })))
    }

    async fn handle(&self, myself: ActorRef<Self::Msg>, ending: Self::Msg, _: &mut Self::State) -> Handled {
        ending?;
        myself.stop(None);
        Ok(())
    }
}

#[derive(Clone)]
struct Supervisor {
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Supervisor {
    fn start(&self, myself: ActorRef<Child>, child: &Child) -> BoxFuture<'static, Result<ActorId>> {
        let (this, kind) = (self.clone(), child.kind.clone());
        Box::pin(async move {
            match kind {
                Kind::Group(children) => {
                    Ok(Actor::spawn_linked(None, this, children, myself.get_cell()).await?.0.get_id())
                }
                Kind::Job(job) => {
                    let scope = Scope { stop: this.stop, supervisor: myself, tasks: this.tasks };
                    scope.spawn(job(scope.clone())).await
                }
            }
        })
    }
}

impl Actor for Supervisor {
    type Msg = Child;
    type State = HashMap<ActorId, (Child, Instant)>;
    type Arguments = Vec<Child>;

    async fn pre_start(
        &self,
        myself: ActorRef<Child>,
        children: Vec<Child>,
    ) -> Result<Self::State, ActorProcessingErr> {
        children.into_iter().try_for_each(|child| myself.cast(child).map_err(|error| error.to_string()))?;
        Ok(HashMap::new())
    }

    async fn handle(&self, myself: ActorRef<Child>, child: Child, running: &mut Self::State) -> Handled {
        if !self.stop.is_cancelled() {
            running.insert(self.start(myself, &child).await?, (child, Instant::now()));
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Child>,
        event: SupervisionEvent,
        running: &mut Self::State,
    ) -> Handled {
        let (actor, cause) = match event {
            SupervisionEvent::ActorFailed(actor, error) => (actor, Some(error.to_string())),
            SupervisionEvent::ActorTerminated(actor, ..) => (actor, None),
            _ => return Ok(()),
        };
        match (running.remove(&actor.get_id()), cause) {
            (Some((child, since)), cause) if !self.stop.is_cancelled() => {
                let delay = if since.elapsed() > LONGEST_DELAY * 2 { FIRST_DELAY } else { child.delay };
                tracing::warn!(
                    actor = child.name,
                    "restarting in {delay:?}: {}",
                    cause.as_deref().unwrap_or("it ended")
                );
                metrics::counter!("atta_actor_restarts_total", "actor" => child.name.clone()).increment(1);
                let child = Child { delay: (delay * 2).min(LONGEST_DELAY), ..child };
                myself.send_after(delay, move || child);
            }
            (None, Some(cause)) => tracing::warn!("an actor failed: {cause}"),
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_job_that_panics_or_fails_is_started_again_and_its_sibling_is_not() {
        let (starts, steady) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
        let shaky = Child::job("shaky", &starts, |starts, scope| async move {
            match starts.fetch_add(1, Ordering::SeqCst) {
                0 => panic!("on purpose"),
                1 => anyhow::bail!("on purpose"),
                _ => scope.stop.cancel(),
            }
            Ok(())
        });
        let sibling = Child::job("steady", &steady, |starts, _| async move {
            starts.fetch_add(1, Ordering::SeqCst);
            std::future::pending().await
        });
        run(vec![Child::group("group", vec![shaky, sibling])], CancellationToken::new()).await.unwrap();
        assert_eq!((starts.load(Ordering::SeqCst), steady.load(Ordering::SeqCst)), (3, 1));
    }
}
