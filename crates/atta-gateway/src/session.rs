//! What all connections of one session share.

use std::sync::Arc;

use atta_net::Upstream;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::ledger::Ledger;
use crate::login::Login;
use crate::provider::{Auth, Provider};

const MOST_NOTES: usize = 10;

pub(crate) struct Session {
    pub placeholder: String,
    pub providers: Vec<Provider>,
    pub upstream: Arc<Upstream>,
    pub ledger: Arc<Ledger>,
    /// One permit stands for a byte of the requests that are in memory.
    pub memory: Semaphore,
    pub notes: Mutex<Vec<String>>,
    pub ended: CancellationToken,
}

impl Session {
    /// Runs `work` until the session ends.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(work))
    }

    pub fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        if notes.len() < MOST_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn logins(&self) -> impl Iterator<Item = &Arc<Login>> {
        self.providers.iter().filter_map(|provider| match &provider.auth {
            Auth::Login(login) => Some(login),
            Auth::Nothing | Auth::Key(_) | Auth::Cloud(_) => None,
        })
    }

    /// Wakes the watchers, so that they can mask the new tokens before the agent prints them.
    pub fn learn(&self, login: &Login, grant: &Value) {
        login.learn(grant);
        self.ledger.book.send_modify(|_| {});
    }
}
