//! Tells a merge conflict from a merge test that is still running. Gitea reports both as "not mergeable".

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::forge::model::{Pull, PullState};

/// Gitea's merge test takes less than this, unless its queue is long.
const MERGE_TEST_TIME: Duration = Duration::from_secs(5);

/// Records since when each pull request has been "not mergeable" for the same two commits.
#[derive(Default)]
pub struct Conflicts(Mutex<HashMap<u64, (String, Instant)>>);

impl Conflicts {
    /// Reports a conflict only if "not mergeable" has lasted longer than a merge test takes.
    pub fn mergeable(&self, pull: &Pull, base_commit: &str) -> Option<bool> {
        let mut suspected = self.0.lock();
        let earlier = suspected.remove(&pull.number);
        if pull.mergeable.is_some() || pull.draft || pull.state != PullState::Open {
            return pull.mergeable;
        }
        let commits = format!("{} {base_commit}", pull.head);
        let since = earlier.filter(|(seen, _)| *seen == commits).map_or_else(Instant::now, |(_, since)| since);
        suspected.insert(pull.number, (commits, since));
        (since.elapsed() >= MERGE_TEST_TIME).then_some(false)
    }
}
