//! The keys of the values, times and marks that workers share. Their text is stored, so it must not change.

use atta_flow::model::{RepoName, RunId};

/// A value of which each repository has one.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum RepoKey {
    Limits,
    Observers,
    Canary,
    Located,
}

impl RepoKey {
    pub(crate) fn of(self, repo: &RepoName) -> String {
        format!("{self}.{repo}")
    }
}

/// A key whose value is a time, in microseconds since the Unix epoch.
pub trait TimeKey: Sync {
    fn key(&self) -> &str;
}

/// A task that repeats. Replicas share its time, so that only one of them does the task in each period.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Schedule(String);

impl Schedule {
    pub fn ticket_loop(repo: &RepoName) -> Self {
        Self(format!("time.loop.{repo}"))
    }

    pub fn poll(repo: &RepoName) -> Self {
        Self(format!("time.poll.{repo}"))
    }

    pub fn integrator(repo: &RepoName) -> Self {
        Self(format!("time.integrator.{repo}"))
    }

    /// Holds the last time at which atta's comment on a joined issue was replaced by a new one.
    pub fn evidence(repo: &RepoName, url: &str) -> Self {
        Self(format!("time.evidence.{repo}.{:.16}", atta_wire::digest(url)))
    }

    /// Holds the last time at which a pass of the observer was started or still running.
    pub fn observer(repo: &RepoName, track: &str, name: &str) -> Self {
        Self(format!("time.observer.{repo}.{track}.{name}"))
    }

    /// Holds the start of the observer's last pass that needs no retry.
    pub fn observer_done(repo: &RepoName, track: &str, name: &str) -> Self {
        Self(format!("time.observer.{repo}.{track}.{name}.done"))
    }

    /// Returns the keys of a task's last success and of its last try.
    pub fn weekly(repo: &RepoName, task: &str) -> (Self, Self) {
        (Self(format!("time.{task}.{repo}.done")), Self(format!("time.{task}.{repo}")))
    }

    pub fn retention() -> Self {
        Self("time.retention".to_owned())
    }

    /// Holds the last time at which a backup said that it is under way, or 0.
    pub(crate) fn backup() -> Self {
        Self("time.backup".to_owned())
    }

    /// Holds the time of the last complete backup.
    pub fn backed_up() -> Self {
        Self("time.backed_up".to_owned())
    }

    pub(crate) fn generation() -> Self {
        Self("time.generation".to_owned())
    }

    /// Holds the generation for which a repository's pull requests have been taken up from the forge.
    pub fn taken_up(repo: &RepoName) -> Self {
        Self(format!("time.taken_up.{repo}"))
    }

    pub(crate) fn forgotten(repo: &RepoName) -> Self {
        Self(format!("time.forgotten.{repo}"))
    }

    /// Holds the earliest time for the next snapshot of the field.
    pub fn snapshot(repo: &RepoName) -> Self {
        Self(format!("time.snapshot.{repo}"))
    }
}

impl TimeKey for Schedule {
    fn key(&self) -> &str {
        &self.0
    }
}

/// One of the two times that limit the requests with a credential. `name` is derived from the credential's hash.
#[derive(Debug, Clone)]
pub struct RateLimit(String);

impl RateLimit {
    /// Holds the time until which the service has asked for no requests.
    pub fn hold(name: &str) -> Self {
        Self(format!("time.hold.{name}"))
    }

    /// Holds the time that was given to the latest request.
    pub fn pace(name: &str) -> Self {
        Self(format!("time.pace.{name}"))
    }
}

impl TimeKey for RateLimit {
    fn key(&self) -> &str {
        &self.0
    }
}

/// A flag that says that something has been done. It is set once and never cleared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Mark(pub(crate) String);

impl Mark {
    /// Says that a digest in chat has shown this conflict.
    pub fn conflict(repo: &RepoName, key: &str) -> Self {
        Self(format!("time.conflict.{repo}.{key}"))
    }

    /// Says that `what` has been done for a triage run.
    pub fn triage(repo: &RepoName, run: &RunId, what: &str) -> Self {
        Self(format!("time.matter.{repo}.{run}.{what}"))
    }
}
