//! When many orders wait in a lane, its repositories take turns, however many runs each has.
//! The trials of an evaluation come last.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Bus, Lane, QueuedMessage};
use atta_flow::model::RepoName;
use atta_wire::Order;

const LISTING_MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct FairShare {
    /// The value of `count` when each repository was last served.
    last_served: HashMap<RepoName, u64>,
    count: u64,
    waiting: BTreeSet<RepoName>,
    listed: Option<Instant>,
}

impl FairShare {
    pub fn served(&mut self, repo: &RepoName) {
        self.count += 1;
        self.last_served.insert(repo.clone(), self.count);
    }

    /// Takes an order from a repository that has waited longer than the repository of `next`, if there is one.
    pub async fn take_instead(
        &mut self,
        bus: &Bus,
        lane: Lane<'_>,
        next: &QueuedMessage,
    ) -> Result<Option<(Order, String)>> {
        let Some(first) = next.ahead_of_others().filter(|_| lane.repo.is_none()) else { return Ok(None) };
        if next.is_sealed() {
            return bus.take_out_of_order(lane).await;
        }
        if self.listed.is_none_or(|at| at.elapsed() > LISTING_MAX_AGE) {
            (self.waiting, self.listed) = (bus.repos_in(lane).await?, Some(Instant::now()));
        }
        let last = |repo: &RepoName| self.last_served.get(repo).copied().unwrap_or(0);
        while let Some(repo) =
            self.waiting.iter().filter(|repo| last(repo) < last(&first)).min_by_key(|repo| last(repo)).cloned()
        {
            match bus.take_out_of_order(Lane { repo: Some(&repo), ..lane }).await? {
                None => self.waiting.remove(&repo),
                order => return Ok(order),
            };
        }
        Ok(None)
    }
}
