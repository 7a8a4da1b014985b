//! While orders pile up in a lane, its repositories take turns, however many runs each has.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Bus, Delivery, Lane};
use atta_wire::Order;

const LISTING_LASTS: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct FairShare {
    /// By repository: the number of its last turn.
    turns: HashMap<String, u64>,
    count: u64,
    waiting: BTreeSet<String>,
    listed: Option<Instant>,
}

impl FairShare {
    pub fn served(&mut self, repo: &str) {
        self.count += 1;
        self.turns.insert(repo.to_owned(), self.count);
    }

    /// An order of a repository that has waited longer for its turn than that of `next`.
    pub async fn out_of_turn(&mut self, bus: &Bus, lane: Lane<'_>, next: &Delivery) -> Result<Option<(Order, String)>> {
        let Some(first) = next.ahead_of_others().filter(|_| lane.repo == "*") else { return Ok(None) };
        if self.listed.is_none_or(|at| at.elapsed() > LISTING_LASTS) {
            (self.waiting, self.listed) = (bus.repos_in(lane).await?, Some(Instant::now()));
        }
        let last = |repo: &str| self.turns.get(repo).copied().unwrap_or(0);
        while let Some(repo) =
            self.waiting.iter().filter(|repo| last(repo) < last(first)).min_by_key(|repo| last(repo)).cloned()
        {
            match bus.snatch(Lane { repo: &repo, ..lane }).await? {
                None => self.waiting.remove(&repo),
                order => return Ok(order),
            };
        }
        Ok(None)
    }
}
