//! How far the broker's state has come. A worker compares this with what it has seen, to notice that state was lost.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::streams::find_stream;
use crate::{Bus, Schedule};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The time at which a person last restored the colony or started it afresh, or 0.
    pub generation: i64,
    /// The numbers of records and of deposit messages that were ever stored.
    pub logs: u64,
    pub deposits: u64,
}

impl Bus {
    /// Returns `None` if the broker says that a stream is missing.
    pub async fn position(&self) -> Result<Option<Position>> {
        let last =
            async |name| anyhow::Ok(find_stream(&self.0.jetstream, name).await?.map(|info| info.state.last_sequence));
        let (Some(logs), Some(deposits), Some(_)) =
            tokio::try_join!(last("ATTA_LOGS"), last("ATTA_DEPOSITS"), last("KV_atta_state"))?
        else {
            return Ok(None);
        };
        Ok(Some(Position { generation: self.generation().await?, logs, deposits }))
    }

    pub async fn generation(&self) -> Result<i64> {
        self.time(&Schedule::generation()).await
    }

    /// Says that a person has chosen the present state, whatever the workers have seen.
    pub async fn begin_generation(&self) -> Result<()> {
        let now = Timestamp::now().as_microsecond();
        self.move_time(&Schedule::generation(), |last| Some(now.max(last + 1))).await.map(drop)
    }
}
