//! What each actor is doing, and when it last got anywhere.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use atta_wire::ActorPulse;

use crate::runtime::lock::lock;

/// An edge has eight actors for each repository, and a heartbeat must fit into one message.
const MOST_SHOWN: usize = 500;

tokio::task_local! {
    static CURRENT: Pulse;
}

/// Of one actor. It outlasts restarts.
#[derive(Clone, Default)]
pub(crate) struct Pulse(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    shown: ActorPulse,
    /// While it is at work: how long it may go without progress.
    patience: Option<Duration>,
    /// Counted in ticks, so that a machine that slept is not taken for stuck.
    stalled: Duration,
}

/// Of a process, by path.
#[derive(Clone, Default)]
pub(crate) struct Pulses(Arc<Mutex<BTreeMap<String, Pulse>>>);

impl Pulses {
    pub fn of(&self, path: &str) -> Pulse {
        lock(&self.0).entry(path.to_owned()).or_default().clone()
    }

    pub fn forget(&self, path: &str) {
        lock(&self.0).remove(path);
    }

    /// By path. Of too many, those that are down, at work or have failed come first, and then the top of the tree.
    pub fn read(&self) -> Vec<ActorPulse> {
        let mut all: Vec<_> = lock(&self.0)
            .iter()
            .map(|(path, pulse)| ActorPulse { path: path.clone(), ..lock(&pulse.0).shown.clone() })
            .collect();
        if all.len() > MOST_SHOWN {
            all.sort_by_cached_key(|one| {
                (one.running, one.work.is_empty(), one.restarts == 0, one.path.matches('/').count())
            });
            all.truncate(MOST_SHOWN);
            all.sort_by(|a, b| a.path.cmp(&b.path));
        }
        all
    }
}

impl Pulse {
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        self.started();
        CURRENT.scope(self.clone(), work).await
    }

    pub fn started(&self) {
        self.set("", None);
        lock(&self.0).shown.running = true;
    }

    pub fn failed(&self, cause: &str) {
        let shown = &mut lock(&self.0).shown;
        (shown.running, shown.restarts, shown.last_failure) =
            (false, shown.restarts + 1, atta_text::headline(cause, 300));
    }

    fn set(&self, work: &str, patience: Option<Duration>) {
        let state = &mut *lock(&self.0);
        (state.shown.work, state.shown.progress_at, state.patience, state.stalled) =
            (work.to_owned(), atta_client::now(), patience, Duration::ZERO);
    }

    /// Returns, with the cause, once the actor has been at one piece of work for too long.
    pub async fn stuck(&self) -> String {
        loop {
            let tick =
                lock(&self.0).patience.map_or(Duration::MAX, |patience| patience / 4).min(Duration::from_secs(5));
            tokio::time::sleep(tick).await;
            let state = &mut *lock(&self.0);
            state.stalled += tick;
            if let Some(patience) = state.patience.filter(|patience| state.stalled > *patience + tick) {
                return format!("it is stuck, with no progress for {patience:?} at {}", state.shown.work);
            }
        }
    }
}

/// The current actor is idle again when this is dropped.
pub(crate) struct Working;

#[must_use]
pub(crate) fn working(at: &str, patience: Duration) -> Working {
    let _ = CURRENT.try_with(|pulse| pulse.set(at, Some(patience)));
    Working
}

impl Drop for Working {
    fn drop(&mut self) {
        let _ = CURRENT.try_with(|pulse| pulse.set("", None));
    }
}

pub(crate) fn progress() {
    let _ = CURRENT.try_with(|pulse| {
        let state = &mut *lock(&pulse.0);
        (state.shown.progress_at, state.stalled) = (atta_client::now(), Duration::ZERO);
    });
}

/// For work that turns out to need longer.
pub(crate) fn allow(patience: Duration) {
    let _ = CURRENT.try_with(|pulse| {
        let state = &mut *lock(&pulse.0);
        state.patience = state.patience.max(Some(patience));
    });
}

#[cfg(test)]
mod tests {
    use atta_wire::{Message, Presence};

    use super::*;

    #[test]
    fn a_heartbeat_fits_into_one_message_and_keeps_what_is_wrong() {
        let pulses = Pulses::default();
        let paths = || (0..10_000).map(|number| format!("edge/repository-{number}/follower"));
        paths().for_each(|path| pulses.of(&path).started());
        pulses.of("presence").started();
        pulses.of("edge/repository-9999/follower").failed("down");
        pulses.of("edge/repository-9998/follower").set("a poll", None);
        let shown: Vec<_> = pulses.read().into_iter().map(|pulse| pulse.path).collect();
        assert_eq!(
            shown[shown.len() - 3..],
            ["edge/repository-9998/follower", "edge/repository-9999/follower", "presence"]
        );

        paths().for_each(|path| pulses.of(&path).failed(&"障".repeat(1000)));
        assert!(Presence { actors: pulses.read(), ..Presence::default() }.encoded_len() < 1_000_000);
    }
}
