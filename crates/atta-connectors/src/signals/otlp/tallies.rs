//! Counts a day's errors, requests and queries across the requests that bring them. It keeps no text.

use std::num::NonZeroUsize;

use lru::LruCache;

/// Beyond this many, the one that was counted longest ago starts again.
const MOST_TALLIES: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub all: u64,
    /// The errors, or the slow ones among all.
    pub bad: u64,
    /// The value of `bad` in the last deposit that was stored.
    stored: u64,
}

impl Tally {
    /// An error that goes on is stored again only when its count has grown by a quarter.
    pub fn is_news(self) -> bool {
        self.bad > self.stored + self.stored / 4
    }
}

pub struct Tallies(LruCache<u64, Tally>);

/// What the deposits of one request say. Until it is confirmed, later requests say it again.
#[derive(Default)]
pub struct Receipt(pub(super) Vec<(u64, u64)>);

impl Default for Tallies {
    fn default() -> Self {
        let mut tallies = LruCache::unbounded();
        tallies.resize(MOST_TALLIES);
        Self(tallies)
    }
}

impl Tallies {
    pub(super) fn add(&mut self, key: u64, all: u64, bad: u64) -> Tally {
        let tally = self.0.get_or_insert_mut(key, Tally::default);
        (tally.all, tally.bad) = (tally.all + all, tally.bad + bad);
        *tally
    }

    /// Call this once the request's deposits are stored.
    pub fn confirm(&mut self, receipt: Receipt) {
        for (key, bad) in receipt.0 {
            if let Some(tally) = self.0.peek_mut(&key) {
                tally.stored = tally.stored.max(bad);
            }
        }
    }
}
