//! What the tree knows of each child. Heartbeats and the liveness probe read it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atta_wire::ActorPulse;
use parking_lot::Mutex;

use crate::activity::Activity;
use crate::policy::Policy;

/// An edge has several actors for each repository, and a heartbeat must fit into one message.
const MOST_SHOWN: usize = 500;
const CAUSE_CHARS: usize = 300;

/// How well the process works. The variants go from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Ok,
    /// A child has failed, and is waiting for its restart.
    Degraded,
    /// Restarts do not bring an essential child back.
    Failing,
}

/// The children of one tree, by path. Clones share it.
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<BTreeMap<String, Entry>>>);

struct Entry {
    /// A group has no policy.
    policy: Option<Policy>,
    activity: Activity,
    running: bool,
    restarts: u32,
    last_failure: String,
    failing_until: Option<Instant>,
}

impl Entry {
    fn health(&self) -> Health {
        match self.failing_until {
            Some(until) if !self.running || Instant::now() < until => Health::Failing,
            _ if self.running => Health::Ok,
            _ => Health::Degraded,
        }
    }

    fn pulse(&self, path: &str) -> ActorPulse {
        let state = self.activity.read();
        ActorPulse {
            path: path.to_owned(),
            running: self.running,
            work: state.work,
            run: state.run,
            progress_at: state.progress_at,
            restarts: self.restarts,
            last_failure: self.last_failure.clone(),
        }
    }
}

impl Registry {
    pub(crate) fn started(&self, path: &str, policy: Option<Policy>, activity: Activity) {
        let mut entries = self.0.lock();
        match entries.get_mut(path) {
            Some(entry) => (entry.activity, entry.running) = (activity, true),
            None => {
                let last_failure = String::new();
                let entry = Entry { policy, activity, running: true, restarts: 0, last_failure, failing_until: None };
                entries.insert(path.to_owned(), entry);
            }
        }
    }

    /// Records a failure. With `failing_for`, the process is unhealthy until the child has lasted that long again.
    pub(crate) fn failed(&self, path: &str, cause: &str, failing_for: Option<Duration>) {
        if let Some(entry) = self.0.lock().get_mut(path) {
            (entry.running, entry.restarts) = (false, entry.restarts + 1);
            entry.last_failure = atta_text::headline(cause, CAUSE_CHARS);
            entry.failing_until = failing_for.map(|time| Instant::now() + time);
        }
    }

    pub(crate) fn forget(&self, path: &str) {
        self.0.lock().remove(path);
    }

    pub fn health(&self) -> Health {
        self.0.lock().values().map(Entry::health).max().unwrap_or(Health::Ok)
    }

    /// Returns the children in the order of their paths. If there are too many, it prefers those that are down, at
    /// work or have failed, and then those near the top of the tree.
    pub fn actors(&self) -> Vec<ActorPulse> {
        let entries = self.0.lock();
        let mut shown = Vec::from_iter(entries.iter());
        if shown.len() > MOST_SHOWN {
            shown.sort_by_cached_key(|(path, one)| {
                let depth = path.bytes().filter(|byte| *byte == b'/').count();
                (one.running, !one.activity.has_named_work(), one.restarts == 0, depth)
            });
            shown.truncate(MOST_SHOWN);
            shown.sort_by_key(|(path, _)| *path);
        }
        shown.into_iter().map(|(path, entry)| entry.pulse(path)).collect()
    }

    /// Returns one line for each child, such as `engine/canary helper restarting restarts=2`.
    /// The lines leave out the work and the causes of failures, which may quote private text.
    pub fn lines(&self) -> String {
        let line = |(path, entry): (&String, &Entry)| {
            let state = match entry.health() {
                Health::Ok => "running",
                Health::Degraded => "restarting",
                Health::Failing => "failing",
            };
            Some(format!("{path} {} {state} restarts={}\n", entry.policy?, entry.restarts))
        };
        self.0.lock().iter().filter_map(line).collect()
    }
}
