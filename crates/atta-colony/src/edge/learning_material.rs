//! What each run gives `atta learn` to read. With this, a pass replays only the runs that have changed.

use atta_flow::features::learning::{self, OFFER_FLOW};
use atta_flow::run::Run;
use atta_wire::Lesson;

#[derive(prost::Message)]
pub(super) struct Material {
    #[prost(string, tag = "1")]
    pub run: String,
    #[prost(int64, tag = "2")]
    pub created_at: i64,
    /// This is set if the run has a pull request whose reviews count.
    #[prost(uint64, optional, tag = "3")]
    pub pull_number: Option<u64>,
    #[prost(string, tag = "4")]
    pub pull_url: String,
    #[prost(message, repeated, tag = "5")]
    pub noted: Vec<Lesson>,
    /// This is true if the run has itself read lessons or made proposals.
    #[prost(bool, tag = "6")]
    pub has_learnt: bool,
}

impl Material {
    pub fn of(run: &Run) -> Self {
        let pull = run.pull.latest.as_ref().filter(|_| run.header.flow != OFFER_FLOW);
        Self {
            run: run.header.id.to_string(),
            created_at: run.header.created_at.0,
            pull_number: pull.map(|pull| pull.number),
            pull_url: pull.map(|pull| pull.url.clone()).unwrap_or_default(),
            noted: learning::noted(run),
            has_learnt: !run.task().lessons.is_empty() || !run.results.proposals.is_empty(),
        }
    }
}
