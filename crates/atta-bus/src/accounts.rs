//! The day's spending, and the money that running sessions have reserved.

use anyhow::{Context, Result};
use atta_flow::engine::accounts::reserve;
use atta_flow::model::{Micros, RepoName};
use atta_wire::clerk_request::{Kind, Nothing};
use atta_wire::{Accounts, DaySpend, Grant, Reservation, Reserve};

use crate::clerk_client::request;
use crate::state::read;
use crate::{Bus, RunKey};

/// An agents' account that reaches JetStream by itself may write only keys with this first word.
const ACCOUNTS: &str = "baseline.accounts";

impl Bus {
    pub async fn day_spend(&self, repo: &RepoName, day: i64) -> Result<DaySpend> {
        Ok(read(&self.0.state, &format!("spend.{repo}.{day}")).await?.value.unwrap_or_default())
    }

    /// Sets the run's totals for the day, so doing it twice is harmless. Returns the dollars of all runs.
    pub async fn set_day_spend(&self, key: &RunKey, day: i64, usd: f64, unpriced: u32) -> Result<f64> {
        let set = |spend: &mut DaySpend| {
            spend.runs.extend((usd > 0.0).then(|| (key.run.to_string(), usd)));
            spend.unpriced.extend((unpriced > 0).then(|| (key.run.to_string(), unpriced)));
            spend.runs.values().sum()
        };
        self.update(&format!("spend.{}.{day}", key.repo), set).await
    }

    pub async fn accounts(&self) -> Result<Accounts> {
        Ok(read(&self.0.state, ACCOUNTS).await?.value.unwrap_or_default())
    }

    pub async fn update_accounts(&self, change: impl Fn(&mut Accounts)) -> Result<()> {
        self.update(ACCOUNTS, change).await
    }

    /// Reserves money for an attempt that this worker holds. The conductor returns it when the attempt has ended.
    pub async fn reserve(&self, key: &RunKey, attempt: u32, wish: Reserve, now: i64) -> Result<Grant> {
        if let Some(clerk) = &self.0.clerk {
            return clerk.ask(request(Kind::Reserve(Nothing {}), clerk.permit(key, attempt)?)).await;
        }
        let own = Reservation { repo: key.repo.to_string(), run: key.run.to_string(), attempt, usd: 0.0, at: now };
        // The conductor records a session's spending before it ends the reservation. So the spending is read after the
        // accounts, and no money is missed.
        let gather = || async {
            let (limits, today) =
                tokio::try_join!(self.limits(&key.repo), self.day_spend(&key.repo, Micros(now).day()))?;
            Ok((limits.context("no edge has published the limits")?, today))
        };
        self.update_with(ACCOUNTS, gather, |accounts, (limits, today)| {
            reserve(accounts, own.clone(), &wish, &limits, &today)
        })
        .await
    }
}
