//! The usage of one or more runs, in total and for each role.

use std::collections::BTreeMap;

use atta_wire::Spend;
use schemars::JsonSchema;
use serde::Serialize;

use crate::run::{Run, Totals};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Breakdown {
    pub total: Totals,
    pub by_role: BTreeMap<String, Totals>,
}

impl Breakdown {
    /// Adds up every agent session that has ended, including those that failed.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut by_role: BTreeMap<String, Vec<Option<&Spend>>> = BTreeMap::new();
        for run in runs {
            for attempt in run.ended_sessions() {
                let role = run.history.part_of(attempt).map(|part| part.role.clone()).unwrap_or_default();
                by_role.entry(role).or_default().push(attempt.spend.as_ref());
            }
        }
        let all: Vec<Option<&Spend>> = by_role.values().flatten().copied().collect();
        Self {
            total: Totals::of(&all),
            by_role: by_role.into_iter().map(|(role, spends)| (role, Totals::of(&spends))).collect(),
        }
    }
}
