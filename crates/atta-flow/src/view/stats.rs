//! Statistics on atta's pull requests. Scripts rely on these shapes.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Micros, PullOutcome};

const OPEN: &str = "open";

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PullStats {
    pub run: String,
    pub title: String,
    pub pr_url: String,
    /// This is `open` until the pull request is merged or closed.
    pub outcome: String,
    pub release: String,
    /// The Monday of the week in which the run began, in UTC.
    pub week: String,
    pub rounds: u32,
    /// The time from the run's start until its pull request was first ready for people.
    pub seconds: Option<f64>,
    pub usd: Option<f64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Tally {
    pub name: String,
    pub pull_requests: usize,
    pub merged_untouched: usize,
    pub merged_after_changes: usize,
    pub rejected: usize,
    pub open: usize,
    /// The share of the ended pull requests that were merged untouched.
    pub untouched_share: Option<f64>,
    pub median_rounds: Option<f64>,
    pub median_seconds: Option<f64>,
    pub median_usd: Option<f64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Stats {
    pub total: Tally,
    pub by_week: Vec<Tally>,
    pub by_release: Vec<Tally>,
    pub pull_requests: Vec<PullStats>,
}

fn week_of(micros: i64) -> String {
    let day = Offset::UTC.to_datetime(Micros(micros).timestamp()).date();
    day.saturating_sub(i64::from(day.weekday().to_monday_zero_offset()).days()).to_string()
}

impl PullStats {
    /// Returns `None` if the run has no pull request, or no agent wrote it.
    pub fn of(id: &str, run: &atta_wire::Summary) -> Option<Self> {
        (!run.pr_url.is_empty() && run.rounds > 0).then(|| Self {
            run: id.to_owned(),
            title: run.title.clone(),
            pr_url: run.pr_url.clone(),
            outcome: if run.pr_outcome.is_empty() { OPEN } else { &run.pr_outcome }.to_owned(),
            release: run.release.clone(),
            week: week_of(run.created_at),
            rounds: run.rounds,
            seconds: (run.done_at > 0).then(|| (run.done_at - run.created_at) as f64 / 1e6),
            usd: run.usd,
        })
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

impl Tally {
    fn of(name: &str, pulls: &[&PullStats]) -> Self {
        let count = |outcome: &str| pulls.iter().filter(|pull| pull.outcome == outcome).count();
        let (untouched, ended) = (count(PullOutcome::MergedUntouched.name()), pulls.len() - count(OPEN));
        Self {
            name: name.to_owned(),
            pull_requests: pulls.len(),
            merged_untouched: untouched,
            merged_after_changes: count(PullOutcome::MergedAfterChanges.name()),
            rejected: count(PullOutcome::Rejected.name()),
            open: count(OPEN),
            untouched_share: (ended > 0).then(|| untouched as f64 / ended as f64),
            median_rounds: median(pulls.iter().map(|pull| pull.rounds.into())),
            median_seconds: median(pulls.iter().filter_map(|pull| pull.seconds)),
            median_usd: median(pulls.iter().filter_map(|pull| pull.usd)),
        }
    }
}

impl Stats {
    /// `pulls` must have the oldest first. Each list of the result keeps that order.
    pub fn of(pulls: Vec<PullStats>) -> Self {
        let by = |key: fn(&PullStats) -> &str| {
            let mut groups: BTreeMap<&str, (usize, Vec<&PullStats>)> = BTreeMap::new();
            pulls
                .iter()
                .enumerate()
                .for_each(|(index, pull)| groups.entry(key(pull)).or_insert((index, Vec::new())).1.push(pull));
            let mut groups = Vec::from_iter(groups);
            groups.sort_by_key(|(_, (first, _))| *first);
            groups.into_iter().map(|(name, (_, pulls))| Tally::of(name, &pulls)).collect()
        };
        let (by_week, by_release) = (by(|pull| &pull.week), by(|pull| &pull.release));
        Self { total: Tally::of("total", &Vec::from_iter(&pulls)), by_week, by_release, pull_requests: pulls }
    }
}
