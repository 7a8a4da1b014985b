//! Finds the repositories whose shared values have changed, without reading those of the others.

use anyhow::Result;
use atta_flow::model::RepoName;

use crate::Bus;
use crate::keys::RepoKey;
use crate::scan::next_after;

pub struct StateWatch {
    keys: &'static [RepoKey],
    /// The bucket's last revision at the last call.
    seen: Option<u64>,
}

impl StateWatch {
    pub fn new(keys: &'static [RepoKey]) -> Self {
        Self { keys, seen: None }
    }

    /// Returns the repositories for which one of the keys was written since the last call. The first call returns none.
    pub async fn changed(&mut self, bus: &Bus) -> Result<Vec<RepoName>> {
        let (state, mut changed) = (bus.0.state.direct()?, Vec::new());
        let last = state.stream.get_info().await?.state.last_sequence;
        for key in self.keys {
            let (prefix, mut after) = (format!("{}{key}.", state.prefix), self.seen.unwrap_or(last));
            while after < last
                && let Some(message) = next_after(&state.stream, &format!("{prefix}*"), after).await?
            {
                after = message.sequence;
                changed.push(message.subject[prefix.len()..].into());
            }
        }
        self.seen = Some(last);
        Ok(changed)
    }
}
