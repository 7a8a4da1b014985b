//! The supervisors, which start the children and apply their policies.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::activity::Activity;
use crate::child::{Child, Kind, Message, Recovery, Scope, Start, Work};
use crate::policy::{Policy, Response, Rules};
use crate::registry::Registry;
use crate::runner::Runner;

/// When the process stops, children get this long to finish.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);
/// A person waits for a command, so it gives up sooner than a worker does.
const COMMAND_FAILURES: u32 = 5;

type Handled = Result<(), ActorProcessingErr>;

/// What all supervisors of one tree share.
#[derive(Clone)]
pub struct Supervision {
    pub stop: CancellationToken,
    pub registry: Registry,
    pub rules: Rules,
    /// Returns true while something outside, such as the broker, is down. Failures do not count during that time.
    pub is_outage: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Reports a failure. It gets the child's path and a sentence.
    pub report: fn(&str, &str),
}

/// Runs the children until `supervision.stop` is cancelled. Returns an error if the tree gave up.
pub async fn run(children: Vec<Child>, supervision: Supervision) -> Result<()> {
    let shared = Arc::new(Shared { supervision, tasks: TaskTracker::new(), gave_up: OnceLock::new() });
    let (root, mut ended) =
        Actor::spawn(None, Supervisor { shared: shared.clone(), prefix: String::new() }, children).await?;
    let stop = &shared.supervision.stop;
    if stop.run_until_cancelled(&mut ended).await.is_some() {
        stop.cancel();
        return Err(anyhow!("the root supervisor has failed"));
    }
    shared.tasks.close();
    if tokio::time::timeout(STOP_TIMEOUT, shared.tasks.wait()).await.is_err() {
        tracing::warn!("stopping with steps that have not reported; they will run again");
    }
    root.stop(None);
    ended.await?;
    shared.gave_up.get().map_or(Ok(()), |cause| Err(anyhow!("{cause}")))
}

/// Runs a command's work as the one essential child of a tree, and returns its result.
///
/// The work is restarted when it returns an error, panics or is stuck, and `report` is told why.
/// To end with an error that no restart can fix, return it inside `Ok`.
pub async fn until_done<T, F>(
    name: &str,
    stuck_after: Duration,
    report: fn(&str, &str),
    work: impl Fn() -> F + Send + Sync + 'static,
) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let result = Arc::new(Mutex::new(None));
    let slot = result.clone();
    let child = Child::job(name, Policy::Essential, move |scope| {
        let (work, slot) = (work(), slot.clone());
        async move {
            let value = work.await?;
            *slot.lock() = Some(value);
            scope.stop.cancel();
            Ok(())
        }
    });
    let rules = Rules { give_up_after: COMMAND_FAILURES, ..Rules::new(stuck_after) };
    let (stop, registry) = (CancellationToken::new(), Registry::default());
    // If the caller drops this future, as on Ctrl-C, the work must end too.
    let _stop = stop.clone().drop_guard();
    run(vec![child], Supervision { stop, registry, rules, is_outage: Arc::new(|| false), report }).await?;
    result.lock().take().ok_or_else(|| anyhow!("{name} ended without a result"))
}

struct Shared {
    supervision: Supervision,
    tasks: TaskTracker,
    gave_up: OnceLock<String>,
}

struct Supervisor {
    shared: Arc<Shared>,
    /// The start of its children's paths. It is empty for the root, and otherwise ends in a slash.
    prefix: String,
}

#[derive(Default)]
struct Children {
    /// The children that last, by name. A group has `None`.
    lasting: HashMap<String, Option<Job>>,
    /// The name of each running child, and its recovery if it has one.
    running: HashMap<ActorId, (String, Option<Recovery>)>,
    /// This numbers the children that run once, so that each has its own path.
    started_once: u64,
}

struct Job {
    policy: Policy,
    start: Start,
    failures: Vec<Instant>,
}

impl Supervisor {
    fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn register(&self, name: &str, policy: Option<Policy>) -> Activity {
        let Supervision { registry, rules, .. } = &self.shared.supervision;
        let activity = Activity::new(rules.stuck_after);
        registry.started(&self.path(name), policy, activity.clone());
        activity
    }

    /// The future is boxed because a supervisor starts supervisors.
    fn start_group(
        &self,
        myself: &ActorRef<Message>,
        name: &str,
        children: Vec<Child>,
    ) -> BoxFuture<'static, Result<ActorId>> {
        self.register(name, None);
        let (group, parent) = (Self { shared: self.shared.clone(), prefix: self.path(name) + "/" }, myself.get_cell());
        async move { Ok(Actor::spawn_linked(None, group, children, parent).await?.0.get_id()) }.boxed()
    }

    async fn start_work(&self, myself: &ActorRef<Message>, name: &str, policy: Policy, work: Work) -> Result<ActorId> {
        let arguments = (self.register(name, Some(policy)), self.shared.tasks.track_future(work).boxed());
        Ok(Actor::spawn_linked(None, Runner, arguments, myself.get_cell()).await?.0.get_id())
    }

    async fn start_job(&self, myself: &ActorRef<Message>, name: String, children: &mut Children) -> Handled {
        let Some(Some(job)) = children.lasting.get(&name) else { return Ok(()) };
        let work = (job.start)(Scope { stop: self.shared.supervision.stop.clone(), supervisor: myself.clone() });
        let id = self.start_work(myself, &name, job.policy, work).await?;
        children.running.insert(id, (name, None));
        Ok(())
    }

    /// The other children get their time to stop, so steps are handed back with their work.
    fn give_up(&self, cause: String) {
        let _ = self.shared.gave_up.set(cause);
        self.shared.supervision.stop.cancel();
    }

    fn on_failure(&self, myself: &ActorRef<Message>, name: String, job: &mut Job, cause: &str) {
        let Supervision { registry, rules, is_outage, report, .. } = &self.shared.supervision;
        let path = self.path(&name);
        let delay = if is_outage() {
            rules.delays.delay(2)
        } else {
            job.failures.retain(|at| at.elapsed() < rules.window);
            job.failures.push(Instant::now());
            metrics::counter!("atta_actor_restarts_total", "actor" => name.clone()).increment(1);
            match rules.respond(job.policy, job.failures.len() as u32) {
                Response::Restart { delay, unhealthy } => {
                    registry.failed(&path, cause, unhealthy.then(|| delay + rules.delays.longest));
                    delay
                }
                Response::GiveUp => {
                    registry.failed(&path, cause, Some(rules.window));
                    return self.give_up(format!("{path} has failed {} times: {cause}", job.failures.len()));
                }
                Response::Forget => return,
            }
        };
        report(&path, &format!("restarting in {delay:?}: {cause}"));
        myself.send_after(delay, move || Message::Restart(name));
    }
}

impl Actor for Supervisor {
    type Msg = Message;
    type State = Children;
    type Arguments = Vec<Child>;

    async fn pre_start(&self, myself: ActorRef<Message>, children: Vec<Child>) -> Result<Children, ActorProcessingErr> {
        for child in children {
            myself.cast(Message::Add(child)).map_err(|error| error.to_string())?;
        }
        Ok(Children::default())
    }

    async fn handle(&self, myself: ActorRef<Message>, message: Message, children: &mut Children) -> Handled {
        if self.shared.supervision.stop.is_cancelled() {
            return Ok(());
        }
        match message {
            Message::Add(child) if children.lasting.contains_key(&child.name) => {}
            Message::Add(Child { name, kind: Kind::Group(members) }) => {
                children.lasting.insert(name.clone(), None);
                children.running.insert(self.start_group(&myself, &name, members).await?, (name, None));
            }
            Message::Add(Child { name, kind: Kind::Job(policy, start) }) => {
                children.lasting.insert(name.clone(), Some(Job { policy, start, failures: Vec::new() }));
                self.start_job(&myself, name, children).await?;
            }
            Message::Restart(name) => self.start_job(&myself, name, children).await?,
            Message::Once { name, work, recovery, started } => {
                children.started_once += 1;
                let name = format!("{name}#{}", children.started_once);
                let id = self.start_work(&myself, &name, Policy::Once, work).await?;
                children.running.insert(id, (name, recovery));
                let _ = started.send(());
            }
            Message::GiveUp(cause) => self.give_up(cause),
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
        let Some((name, recovery)) = children.running.remove(&actor.get_id()) else { return Ok(()) };
        let Supervision { stop, registry, report, .. } = &self.shared.supervision;
        let (path, why) = (self.path(&name), cause.as_deref().unwrap_or("it ended"));
        match children.lasting.get_mut(&name) {
            Some(_) if stop.is_cancelled() => {}
            Some(Some(job)) => self.on_failure(&myself, name, job, why),
            Some(None) => self.give_up(format!("the supervisor {path} has failed: {why}")),
            None => {
                registry.forget(&path);
                let Some(cause) = cause else { return Ok(()) };
                report(&path, &format!("failed: {cause}"));
                if let Some(recover) = recovery {
                    let id = self.start_work(&myself, &name, Policy::Once, recover(cause)).await?;
                    children.running.insert(id, (name, None));
                }
            }
        }
        Ok(())
    }
}
