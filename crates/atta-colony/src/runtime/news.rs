//! Wakes a repository's actors when something has changed for them, so that an idle repository costs no work.
//!
//! A wake-up only means "look again". The actor then reads the state itself.

use std::collections::HashMap;
use std::time::Duration;

use atta_flow::model::RepoName;
use atta_supervisor::activity::idle;
use tokio::sync::{Semaphore, watch};

/// This many repositories do the same periodic work at once.
const AT_ONCE: usize = 16;

/// The news for each repository that this process serves.
pub(crate) struct News(HashMap<RepoName, watch::Sender<()>>);

/// One actor's subscription. It remembers news that came while the actor worked.
pub(crate) struct Listener(pub watch::Receiver<()>);

impl News {
    pub fn new(repos: impl Iterator<Item = RepoName>) -> Self {
        Self(repos.map(|repo| (repo, watch::Sender::new(()))).collect())
    }

    pub fn listen(&self, repo: &RepoName) -> Listener {
        Listener(self.0[repo].subscribe())
    }

    /// Does nothing for a repository that another process serves.
    pub fn tell(&self, repo: &RepoName) {
        if let Some(sender) = self.0.get(repo) {
            sender.send_replace(());
        }
    }

    pub fn tell_all(&self) {
        self.0.keys().for_each(|repo| self.tell(repo));
    }
}

/// Makes repositories take turns at one kind of work, because all of them wake when the process starts.
pub(crate) struct Turns(Semaphore);

impl Turns {
    pub const fn new() -> Self {
        Self(Semaphore::const_new(AT_ONCE))
    }

    /// The work's state is large, so it exists only during its turn.
    pub async fn take<F: Future>(&self, work: impl FnOnce() -> F) -> F::Output {
        let _turn = idle(self.0.acquire()).await;
        Box::pin(work()).await
    }
}

impl Listener {
    /// Waits as an idle actor until there is news, or until `longest` has passed.
    pub async fn wait(&mut self, longest: Option<Duration>) {
        let _ = idle(tokio::time::timeout(longest.unwrap_or(Duration::MAX), self.0.changed())).await;
    }
}
