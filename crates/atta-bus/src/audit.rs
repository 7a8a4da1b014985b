//! The acts that belong to no run's log, and what is remembered about sign-ins.

use anyhow::Result;
use atta_wire::{Act, Member, Message, digest};

use crate::Bus;
use crate::scan::{read_all, read_rest};
use crate::state::{read, swap};

const ACT: &str = "audit.";

/// Letter case does not make another person.
fn member_key(name: &str) -> String {
    format!("member.{:.32}", digest(name.trim().to_lowercase()))
}

impl Bus {
    /// Stores an act, unless one with this id is there. `id` must be safe in a subject.
    pub async fn record_act(&self, id: &str, act: &Act) -> Result<()> {
        swap(&self.0.state, &format!("{ACT}{id}"), act, 0).await.map(drop)
    }

    pub async fn has_act(&self, id: &str) -> Result<bool> {
        Ok(read::<Act>(&self.0.state, &format!("{ACT}{id}")).await?.value.is_some())
    }

    /// Returns all acts with few requests. An edge's account may not do this.
    pub async fn all_acts(&self) -> Result<Vec<Act>> {
        let (state, mut acts) = (self.0.state.direct()?, Vec::new());
        read_all(&state.stream, format!("{}{ACT}*", state.prefix), |one| acts.extend(Act::decode(one.payload))).await?;
        Ok(acts)
    }

    /// Returns the acts that were stored after a sequence number, each with its own. It makes a request for each.
    pub async fn acts_after(&self, after: u64) -> Result<Vec<(u64, Act)>> {
        let (state, mut acts) = (self.0.state.direct()?, Vec::new());
        read_rest(&state.stream, &format!("{}{ACT}*", state.prefix), after, |one| {
            acts.extend(Act::decode(one.payload).map(|act| (one.sequence, act)));
        })
        .await?;
        Ok(acts)
    }

    pub async fn member(&self, name: &str) -> Result<Member> {
        Ok(read(&self.0.state, &member_key(name)).await?.value.unwrap_or_default())
    }

    pub async fn update_member<T>(&self, name: &str, change: impl Fn(&mut Member) -> T) -> Result<T> {
        self.update(&member_key(name), change).await
    }

    pub async fn members(&self) -> Result<Vec<Member>> {
        self.all("member.*").await
    }
}
