//! The usage of one or more runs, in total and for each role.

use std::collections::BTreeMap;

use atta_wire::Spend;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::Micros;
use crate::run::{Run, Totals};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Breakdown {
    pub total: Totals,
    pub by_role: BTreeMap<String, Totals>,
}

impl Breakdown {
    /// Adds up every agent session that has ended, including those that failed.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        Self::of_sessions(runs.into_iter().flat_map(Self::sessions))
    }

    /// Returns the role and the usage of each session that has ended.
    pub fn sessions(run: &Run) -> impl Iterator<Item = (&str, Option<&Spend>)> {
        Self::dated_sessions(run).map(|(_, role, spend)| (role, spend))
    }

    /// Returns the same, with the time when each session ended.
    pub fn dated_sessions(run: &Run) -> impl Iterator<Item = (Micros, &str, Option<&Spend>)> {
        let role = |attempt| run.history.part_of(attempt).map_or("", |part| part.role.as_str());
        run.ended_sessions().map(move |one| (one.ended_at.unwrap_or(one.ordered_at), role(one), one.spend.as_ref()))
    }

    pub fn of_sessions<'a>(sessions: impl Iterator<Item = (&'a str, Option<&'a Spend>)>) -> Self {
        let mut by_role: BTreeMap<&str, Vec<Option<&Spend>>> = BTreeMap::new();
        sessions.for_each(|(role, spend)| by_role.entry(role).or_default().push(spend));
        let all: Vec<Option<&Spend>> = by_role.values().flatten().copied().collect();
        Self {
            total: Totals::of(&all),
            by_role: by_role.into_iter().map(|(role, spends)| (role.to_owned(), Totals::of(&spends))).collect(),
        }
    }
}
