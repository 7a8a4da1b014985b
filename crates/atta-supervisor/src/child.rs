//! Describes the children of a tree, and what a running child may ask of its supervisor.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ractor::ActorRef;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::policy::Policy;

pub(crate) type Work = BoxFuture<'static, Result<()>>;
pub(crate) type Start = Arc<dyn Fn(Scope) -> Work + Send + Sync>;
/// Makes the work that follows a failure, from the failure's cause.
pub(crate) type Recovery = Box<dyn FnOnce(String) -> Work + Send>;

#[derive(Clone)]
pub struct Child {
    pub(crate) name: String,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Job(Policy, Start),
    Group(Vec<Child>),
}

impl Child {
    /// Makes a child with [`Policy::Essential`]. `work` should never return. Each start gets a clone of `with`.
    pub fn essential<T, F>(name: &str, with: &T, work: fn(T, Scope) -> F) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let with = with.clone();
        Self::job(name, Policy::Essential, move |scope| work(with.clone(), scope))
    }

    /// Makes a child with [`Policy::Helper`]. `work` should never return. Each start gets a clone of `with`.
    pub fn helper<T, F>(name: &str, with: &T, work: fn(T, Scope) -> F) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let with = with.clone();
        Self::job(name, Policy::Helper, move |scope| work(with.clone(), scope))
    }

    /// Makes a supervisor for `children`. Their paths begin with `name`.
    pub fn group(name: &str, children: Vec<Self>) -> Self {
        Self { name: name.to_owned(), kind: Kind::Group(children) }
    }

    pub(crate) fn job<F>(name: &str, policy: Policy, work: impl Fn(Scope) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let start = move |scope: Scope| {
            // Each wrapper around the work would otherwise hold another copy of its state.
            let (stop, work) = (scope.stop.clone(), Box::pin(work(scope)));
            async move { stop.run_until_cancelled(work).await.unwrap_or(Ok(())) }.boxed()
        };
        Self { name: name.to_owned(), kind: Kind::Job(policy, Arc::new(start)) }
    }
}

pub(crate) enum Message {
    Add(Child),
    Restart(String),
    Once { name: String, work: Work, recovery: Option<Recovery>, started: oneshot::Sender<()> },
    GiveUp(String),
}

/// A child's link to its supervisor. What a child starts through it is a sibling, and survives the child's restart.
#[derive(Clone)]
pub struct Scope {
    /// This is cancelled when the process stops. A child may also cancel it, to stop the process.
    pub stop: CancellationToken,
    pub(crate) supervisor: ActorRef<Message>,
}

impl Scope {
    /// Starts a sibling, unless one has that name already.
    pub fn add(&self, child: Child) -> Result<()> {
        self.send(Message::Add(child))
    }

    /// Starts a sibling with [`Policy::Once`]. The process waits a short time for it before it exits.
    pub async fn spawn(&self, name: &str, work: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        self.once(name, work.boxed(), None).await
    }

    /// Does the same as `spawn`. If the sibling fails, the supervisor runs `recover` with the cause.
    pub async fn spawn_with_recovery<F: Future<Output = Result<()>> + Send + 'static>(
        &self,
        name: &str,
        work: impl Future<Output = Result<()>> + Send + 'static,
        recover: impl FnOnce(String) -> F + Send + 'static,
    ) -> Result<()> {
        self.once(name, work.boxed(), Some(Box::new(|cause| recover(cause).boxed()))).await
    }

    /// Stops the process with an error, for a failure that no restart can fix.
    pub async fn give_up(&self, cause: String) -> Result<()> {
        self.send(Message::GiveUp(cause))?;
        self.stop.cancelled().await;
        Ok(())
    }

    async fn once(&self, name: &str, work: Work, recovery: Option<Recovery>) -> Result<()> {
        let (started, confirmation) = oneshot::channel();
        self.send(Message::Once { name: name.to_owned(), work, recovery, started })?;
        confirmation.await.map_err(|_| anyhow!("the process is stopping"))
    }

    fn send(&self, message: Message) -> Result<()> {
        self.supervisor.cast(message).map_err(|_| anyhow!("the supervisor has stopped"))
    }
}
