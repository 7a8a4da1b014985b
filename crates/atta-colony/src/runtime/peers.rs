//! The other workers, as their heartbeats show them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use atta_wire::Presence;

pub(super) const PERIOD: Duration = Duration::from_secs(2);
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);
pub(crate) const MOURNING: Duration = Duration::from_secs(600);

/// Silence is timed on this process's own clock, and only while it could have heard.
#[derive(Default)]
pub struct Roster {
    pub(super) heard: BTreeMap<String, (Presence, Instant)>,
    /// Since when it has listened without a break, and when it last did.
    pub(super) listening: Option<(Instant, Instant)>,
}

impl Roster {
    /// Whether it has listened for long enough to know that a worker is not there.
    pub fn is_sure(&self) -> bool {
        self.listening.is_some_and(|(since, last)| since.elapsed() > SHORTEST_SILENCE && last.elapsed() < PERIOD)
    }

    /// The living, and those that have fallen silent without a word.
    pub fn workers(&self) -> (Vec<Presence>, Vec<Presence>) {
        let lives = |(worker, at): &&(Presence, Instant)| {
            !self.is_sure() || at.elapsed() < Duration::from_millis(worker.lease_millis).max(SHORTEST_SILENCE)
        };
        let those = |alive: bool| {
            self.heard.values().filter(|one| lives(one) == alive).map(|(worker, _)| worker.clone()).collect()
        };
        (those(true), those(false))
    }
}
