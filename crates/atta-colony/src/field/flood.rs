//! Detects a source that makes far too many deposits.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_bus::Bus;
use atta_flow::model::RepoName;
use atta_text::english;
use atta_warden::stops::{Reason, raise, stop};
use atta_wire::Stop;

const MINUTE: i64 = 60_000_000;

/// The new deposits of the last hour, by source and minute.
#[derive(Default)]
pub(super) struct DepositRate(BTreeMap<(String, i64), f64>);

impl DepositRate {
    /// Raises a stop for each source over the limit. Its deposits are kept, and the stop only keeps the integrator from
    /// acting on them.
    pub async fn check(&mut self, bus: &Bus, repo: &RepoName, fresh: BTreeMap<(String, i64), f64>) -> Result<()> {
        let now = atta_client::now();
        let fresh: Vec<_> =
            fresh.into_iter().filter(|((_, minute), count)| *minute > now / MINUTE - 60 && *count > 0.0).collect();
        let Some(limits) = (if fresh.is_empty() { None } else { bus.limits(repo).await? }) else { return Ok(()) };
        self.0.retain(|(_, minute), _| *minute > now / MINUTE - 60);
        for (key, count) in &fresh {
            *self.0.entry(key.clone()).or_default() += count;
        }
        let most = limits.deposits_an_hour;
        for ((worker, _), _) in fresh {
            let hour = self.0.range((worker.clone(), 0)..(worker.clone(), i64::MAX));
            if hour.map(|(_, count)| count).sum::<f64>() > f64::from(most) {
                let message = english!("worker.flood", most);
                let flood = stop(Reason::Flood, &worker, message, english!("worker.flood_lifts"));
                let flood = Stop { repo: repo.to_string(), until: now + 60 * MINUTE, ..flood };
                bus.update_stops(|stops| raise(stops, flood.clone(), now)).await?;
                self.0.retain(|(own, _), _| *own != worker);
            }
        }
        Ok(())
    }
}
