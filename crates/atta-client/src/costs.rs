//! Adds up the usage of many runs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use atta_flow::model::{Micros, PullOutcome, RepoName};
use atta_flow::run::Run;
use atta_flow::view::{Breakdown, Totals, summarise};
use atta_wire::Spend;
use prost::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::saved::Saved;

/// The name of the row for sessions that reported no model.
const UNKNOWN: &str = "unknown";

#[derive(Message)]
struct OfRun {
    #[prost(message, repeated, tag = "1")]
    sessions: Vec<Session>,
    #[prost(string, tag = "2")]
    requester: String,
    #[prost(string, tag = "3")]
    repo: String,
    /// The address of the run's pull request and the time of its merge, if it was merged.
    #[prost(string, tag = "4")]
    merged: String,
    #[prost(int64, tag = "5")]
    merged_at: i64,
}

#[derive(Message)]
struct Session {
    #[prost(string, tag = "1")]
    role: String,
    #[prost(message, optional, tag = "2")]
    spend: Option<Spend>,
    #[prost(int64, tag = "3")]
    ended_at: i64,
}

impl OfRun {
    fn new(run: &Run) -> Self {
        let sessions = Breakdown::dated_sessions(run).map(|(at, role, spend)| Session {
            role: role.to_owned(),
            spend: spend.cloned(),
            ended_at: at.0,
        });
        let summary = summarise(run);
        let is_merged = PullOutcome::of(&summary).is_some_and(|outcome| outcome != PullOutcome::Rejected);
        let (merged, merged_at) = if is_merged { (summary.pr_url, summary.pr_ended_at) } else { Default::default() };
        Self {
            sessions: sessions.collect(),
            requester: summary.requester,
            repo: run.header.repo.to_string(),
            merged,
            merged_at,
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum By {
    Day,
    Person,
    Model,
    Role,
    Repo,
    Pr,
}

impl By {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}

/// Scripts rely on this shape.
#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub usage: Totals,
}

/// The sessions of some repositories' runs, of which those count that ended at `since` or later.
pub struct Spending {
    runs: Vec<OfRun>,
    since: i64,
}

impl Spending {
    pub async fn read(saved: &Saved<'_>, repos: &[RepoName], since: i64) -> Result<Self> {
        let mut runs = Vec::new();
        for repo in repos {
            runs.extend(saved.facts("spending", repo, |_| true, OfRun::new).await?);
        }
        Ok(Self { runs, since })
    }

    fn sessions(&self) -> impl Iterator<Item = (&OfRun, &Session)> {
        let all = self.runs.iter().flat_map(|run| run.sessions.iter().map(move |session| (run, session)));
        all.filter(|(_, session)| session.ended_at >= self.since)
    }

    pub fn breakdown(&self) -> Breakdown {
        Breakdown::of_sessions(self.sessions().map(|(_, session)| (session.role.as_str(), session.spend.as_ref())))
    }

    pub fn total(&self) -> Totals {
        Totals::of(&Vec::from_iter(self.sessions().map(|(_, session)| session.spend.as_ref())))
    }

    /// Days come in order, and other rows have the highest cost first.
    pub fn by(&self, by: By) -> Vec<Row> {
        let mut rows = match by {
            By::Day => {
                let name = |day: i64| format!("{:.10}", Micros(day * Micros::PER_DAY).to_string());
                return rows(self.sessions().map(|(_, one)| (Micros(one.ended_at).day(), one.spend.as_ref())), name);
            }
            By::Person => rows(self.sessions().map(|(run, one)| (&*run.requester, one.spend.as_ref())), str::to_owned),
            By::Role => rows(self.sessions().map(|(_, one)| (&*one.role, one.spend.as_ref())), str::to_owned),
            By::Repo => rows(self.sessions().map(|(run, one)| (&*run.repo, one.spend.as_ref())), str::to_owned),
            By::Model => {
                let parts = Vec::from_iter(self.sessions().flat_map(|(_, one)| by_model(one.spend.as_ref())));
                rows(parts.iter().map(|(model, spend)| (*model, spend.as_deref())), str::to_owned)
            }
            // A pull request counts by the time of its merge, with all that its runs have ever spent.
            By::Pr => {
                let merged = self.runs.iter().filter(|run| !run.merged.is_empty() && run.merged_at >= self.since);
                let sessions = merged.flat_map(|run| run.sessions.iter().map(|one| (&*run.merged, one.spend.as_ref())));
                rows(sessions, str::to_owned)
            }
        };
        rows.sort_by(|one, other| other.usage.usd.unwrap_or(0.0).total_cmp(&one.usage.usd.unwrap_or(0.0)));
        rows
    }
}

/// Splits a session that used several models. Its time goes to the first, so that the times still add up.
fn by_model(spend: Option<&Spend>) -> Vec<(&str, Option<Cow<'_, Spend>>)> {
    let Some(spend) = spend.filter(|spend| !spend.models.is_empty()) else {
        return vec![(UNKNOWN, spend.map(Cow::Borrowed))];
    };
    let parts = spend.models.iter().enumerate().map(|(index, usage)| {
        let part = || Spend {
            models: vec![usage.clone()],
            millis: if index == 0 { spend.millis } else { 0 },
            ..spend.clone()
        };
        let part = if spend.models.len() == 1 { Cow::Borrowed(spend) } else { Cow::Owned(part()) };
        (if usage.model.is_empty() { UNKNOWN } else { &usage.model }, Some(part))
    });
    parts.collect()
}

fn rows<'a, K: Ord>(sessions: impl Iterator<Item = (K, Option<&'a Spend>)>, name: impl Fn(K) -> String) -> Vec<Row> {
    let mut groups: BTreeMap<K, Vec<Option<&Spend>>> = BTreeMap::new();
    sessions.for_each(|(key, spend)| groups.entry(key).or_default().push(spend));
    groups.into_iter().map(|(key, spends)| Row { name: name(key), usage: Totals::of(&spends) }).collect()
}

/// A number that is unknown is an empty cell.
pub fn csv(rows: &[Row]) -> String {
    let heading = "name usd notional_usd complete attempts seconds input output cache_read cache_write tokens";
    let line = |row: &Row| {
        let fields = serde_json::json!(row);
        let cell = |name: &str| match &fields[name] {
            serde_json::Value::Null => String::new(),
            value => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
        };
        heading.split(' ').map(cell).collect()
    };
    atta_text::csv([heading.split(' ').map(str::to_owned).collect()].into_iter().chain(rows.iter().map(line)))
}

#[cfg(test)]
mod tests {
    use atta_wire::Usage;

    use super::*;

    #[test]
    fn each_grouping_adds_up_to_the_total_and_a_pull_request_keeps_its_earlier_days() {
        let session = |day: i64, models: &[(&str, f64)]| {
            let usage =
                |(model, usd): &(&str, f64)| Usage { model: (*model).to_owned(), usd: Some(*usd), ..Usage::default() };
            let spend = Spend { models: models.iter().map(usage).collect(), millis: 1000, ..Spend::default() };
            Session { role: "artist".to_owned(), spend: Some(spend), ended_at: day * Micros::PER_DAY }
        };
        let sessions =
            vec![session(0, &[("large", 8.0)]), session(1, &[("small", 1.0), ("large", 2.0)]), session(2, &[])];
        let run = OfRun { sessions, merged: "pull/1".to_owned(), merged_at: 3 * Micros::PER_DAY, ..OfRun::default() };
        let spending = Spending { runs: vec![run], since: Micros::PER_DAY };
        let shown = |by| {
            let row = |Row { name, usage }| format!("{name} {:?} {}s", usage.usd, usage.seconds);
            Vec::from_iter(spending.by(by).into_iter().map(row))
        };
        assert_eq!(shown(By::Day), ["1970-01-02 Some(3.0) 1s", "1970-01-03 None 1s"]);
        assert_eq!(shown(By::Model), ["large Some(2.0) 0s", "small Some(1.0) 1s", "unknown None 1s"]);
        assert_eq!(shown(By::Pr), ["pull/1 Some(11.0) 3s"]);
    }
}
