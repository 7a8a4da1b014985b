//! The supervisor tree. A child that fails or is stuck is started again after a growing delay. One that keeps failing
//! fails its group, and a group that keeps failing ends the process.
//!
//! An actor's work runs in a task that it owns, not in its handler, so that it can always be stopped.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::runtime::activity::{Pulse, Pulses};
use crate::runtime::lock::lock;

const STOP_PATIENCE: Duration = Duration::from_secs(15);
/// So many failures within so long are too many.
const FOR_A_JOB: (usize, Duration) = (10, Duration::from_secs(120));
const FOR_A_GROUP: (usize, Duration) = (3, Duration::from_secs(600));
/// The longest delay is so many times the first.
const LONGEST_DELAY: u32 = 50;

type Work = BoxFuture<'static, Result<()>>;
type Handled = Result<(), ActorProcessingErr>;

#[derive(Clone)]
pub(crate) struct Child {
    name: String,
    kind: Kind,
    failures: Vec<Instant>,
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
        Self { name: name.to_owned(), kind: Kind::Job(Arc::new(job)), failures: Vec::new() }
    }

    pub fn group(name: &str, children: Vec<Self>) -> Self {
        Self { name: name.to_owned(), kind: Kind::Group(children), failures: Vec::new() }
    }
}

/// What all supervisors of a process share.
#[derive(Clone)]
pub(crate) struct Tree {
    pub stop: CancellationToken,
    pub pulses: Pulses,
    pub first_delay: Duration,
    /// Whether the cause of a failure lies outside, as when the broker is away. No restart would mend that.
    pub excused: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// A job's place in the tree.
#[derive(Clone)]
pub(crate) struct Scope {
    pub stop: CancellationToken,
    parent: Supervisor,
    supervisor: ActorRef<Message>,
}

impl Scope {
    /// Starts a sibling, unless there is one of its name.
    pub fn add(&self, child: Child) -> Result<()> {
        self.supervisor.cast(Message::Add(child)).map_err(|_| anyhow!("the supervisor has stopped"))
    }

    /// Starts a sibling that does one thing. It is not restarted: the sweeper notices what is then owed.
    pub async fn spawn(&self, name: &str, work: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        let listed =
            Listed(self.parent.tree.pulses.clone(), format!("{}{name}#{}", self.parent.path, atta_bus::random_id(4)));
        let pulse = listed.0.of(&listed.1);
        self.run(pulse, work.map(move |ending| (ending, listed).0)).await.map(drop)
    }

    async fn run(&self, pulse: Pulse, work: impl Future<Output = Result<()>> + Send + 'static) -> Result<ActorId> {
        let work = self.parent.tasks.track_future(work).boxed();
        Ok(Actor::spawn_linked(None, Runner, (pulse, work), self.supervisor.get_cell()).await?.0.get_id())
    }
}

/// In heartbeats, until it is dropped.
struct Listed(Pulses, String);

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.forget(&self.1);
    }
}

/// Until `tree.stop`, or until it gives up.
pub(crate) async fn run(children: Vec<Child>, tree: Tree) -> Result<()> {
    let root = Supervisor { tree, path: String::new(), tasks: TaskTracker::new(), gave_up: Arc::default() };
    let (actor, ended) = Actor::spawn(None, root.clone(), children).await?;
    root.tree.stop.cancelled().await;
    root.tasks.close();
    if tokio::time::timeout(STOP_PATIENCE, root.tasks.wait()).await.is_err() {
        tracing::warn!("stopping with steps that have not reported; they will be run again");
    }
    actor.stop(None);
    ended.await?;
    lock(&root.gave_up).take().map_or(Ok(()), |cause| Err(anyhow!("the worker gives up: {cause}")))
}

struct Runner;

impl Actor for Runner {
    type Msg = Result<(), String>;
    type State = AbortOnDropHandle<()>;
    type Arguments = (Pulse, Work);

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        (pulse, work): Self::Arguments,
    ) -> Result<Self::State, ActorProcessingErr> {
        let own = pulse.clone();
        // In a task of its own, so that work which blocks its thread is still seen to be stuck.
        let work = AbortOnDropHandle::new(tokio::spawn(async move { own.during(work).await }));
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let ending = tokio::select! {
                ending = work => ending.unwrap_or_else(|_| Err(anyhow!("it panicked"))).map_err(|error| format!("{error:#}")),
                cause = pulse.stuck() => Err(cause),
            };
            let _ = myself.cast(ending);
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
    tree: Tree,
    /// Empty for the root, and otherwise it ends in a slash.
    path: String,
    tasks: TaskTracker,
    gave_up: Arc<Mutex<Option<String>>>,
}

enum Message {
    Add(Child),
    Restart(Child),
}

#[derive(Default)]
struct Children {
    names: HashSet<String>,
    running: HashMap<ActorId, Child>,
}

impl Supervisor {
    fn start(&self, myself: ActorRef<Message>, child: &Child) -> BoxFuture<'static, Result<ActorId>> {
        let (this, kind, path) = (self.clone(), child.kind.clone(), format!("{}{}", self.path, child.name));
        let pulse = self.tree.pulses.of(&path);
        Box::pin(async move {
            match kind {
                Kind::Group(children) => {
                    pulse.started();
                    Ok(Actor::spawn_linked(None, Self { path: path + "/", ..this }, children, myself.get_cell())
                        .await?
                        .0
                        .get_id())
                }
                Kind::Job(job) => {
                    let scope = Scope { stop: this.tree.stop.clone(), parent: this, supervisor: myself };
                    scope.run(pulse, job(scope.clone())).await
                }
            }
        })
    }

    fn restart(&self, myself: &ActorRef<Message>, mut child: Child, cause: &str) -> Handled {
        let (path, (most, within)) = (
            format!("{}{}", self.path, child.name),
            if matches!(child.kind, Kind::Job(_)) { FOR_A_JOB } else { FOR_A_GROUP },
        );
        child.failures.retain(|at| at.elapsed() < within);
        let delay = match (self.tree.excused)() {
            true => self.tree.first_delay * 5,
            false => {
                child.failures.push(Instant::now());
                self.tree.pulses.of(&path).failed(cause);
                metrics::counter!("atta_actor_restarts_total", "actor" => child.name.clone()).increment(1);
                self.tree.first_delay * (1 << (child.failures.len() - 1)).min(LONGEST_DELAY)
            }
        };
        if child.failures.len() < most {
            tracing::warn!(actor = path, "restarting in {delay:?}: {cause}");
            myself.send_after(delay, move || Message::Restart(child));
            return Ok(());
        }
        let cause = format!("{path} has failed {most} times: {cause}");
        if !self.path.is_empty() {
            return Err(cause.into());
        }
        // The other groups get to hand their steps back.
        *lock(&self.gave_up) = Some(cause);
        self.tree.stop.cancel();
        Ok(())
    }
}

impl Actor for Supervisor {
    type Msg = Message;
    type State = Children;
    type Arguments = Vec<Child>;

    async fn pre_start(&self, myself: ActorRef<Message>, children: Vec<Child>) -> Result<Children, ActorProcessingErr> {
        children
            .into_iter()
            .try_for_each(|child| myself.cast(Message::Add(child)).map_err(|error| error.to_string()))?;
        Ok(Children::default())
    }

    async fn handle(&self, myself: ActorRef<Message>, message: Message, children: &mut Children) -> Handled {
        match message {
            _ if self.tree.stop.is_cancelled() => {}
            Message::Add(child) if !children.names.insert(child.name.clone()) => {}
            Message::Add(child) | Message::Restart(child) => {
                drop(children.running.insert(self.start(myself, &child).await?, child))
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        children: &mut Children,
    ) -> Handled {
        let (actor, cause) = match event {
            SupervisionEvent::ActorFailed(actor, error) => (actor, Some(error.to_string())),
            SupervisionEvent::ActorTerminated(actor, ..) => (actor, None),
            _ => return Ok(()),
        };
        match (children.running.remove(&actor.get_id()), cause) {
            (Some(child), cause) if !self.tree.stop.is_cancelled() => {
                return self.restart(&myself, child, cause.as_deref().unwrap_or("it ended"));
            }
            (None, Some(cause)) => tracing::warn!("an actor failed: {cause}"),
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
