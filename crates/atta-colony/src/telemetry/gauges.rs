//! The colony's state as metrics. Each engine reports the whole colony, so a query must take their maximum.

use std::collections::BTreeMap;

use atta_bus::Index;
use atta_client::status::Queue;
use atta_flow::model::LaneName;
use atta_flow::model::RepoName;
use atta_warden::canary::runs_agents;
use atta_warden::stops::Reason;
use atta_warden::trips::RepoState;
use atta_wire::{CANARY_TRACK, Canary, Presence, STABLE_TRACK, Stop};
use metrics::Label;

type Series = (&'static str, Vec<(&'static str, String)>);

/// The gauges that have been set. A series that has disappeared is set to 0.
#[derive(Default)]
pub(crate) struct Gauges(BTreeMap<Series, f64>);

impl Gauges {
    fn add<const N: usize>(&mut self, name: &'static str, labels: [(&'static str, &str); N], amount: usize) {
        *self.0.entry((name, labels.map(|(key, value)| (key, value.to_owned())).into())).or_default() += amount as f64;
    }

    pub fn colony(&mut self, index: &Index, queues: &[Queue], workers: &[Presence], stops: &[Stop]) {
        self.0.values_mut().for_each(|value| *value = 0.0);
        let (mut runs, mut pulls) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
        for run in index.all() {
            let track = if run.track == CANARY_TRACK { CANARY_TRACK } else { STABLE_TRACK };
            *runs.entry((run.state(), track)).or_default() += 1;
            if !run.pr_url.is_empty() {
                *pulls.entry((if run.pr_outcome.is_empty() { "open" } else { &run.pr_outcome }, track)).or_default() +=
                    1;
            }
        }
        runs.into_iter().for_each(|((state, track), count)| {
            self.add("atta_runs", [("state", &state.word()), ("track", track)], count)
        });
        pulls.into_iter().for_each(|((outcome, track), count)| {
            self.add("atta_pull_requests", [("outcome", outcome), ("track", track)], count)
        });
        for Queue { pool, track, lane, depth, served, unserved_repos, .. } in queues {
            self.add("atta_queue_depth", [("pool", pool), ("track", track), ("lane", lane)], *depth);
            self.add("atta_queues_unserved", [("repo", "")], usize::from(!served && unserved_repos.is_empty()));
            unserved_repos.iter().for_each(|repo| self.add("atta_queues_unserved", [("repo", repo)], 1));
            if !pool.is_empty() && lane != LaneName::Effects.as_str() {
                self.add("atta_pool_steps", [("pool", pool), ("track", track)], *depth);
            }
        }
        // A draining pod is not counted, because it is already being replaced or removed.
        for worker in workers.iter().filter(|worker| runs_agents(worker) && !worker.draining) {
            self.add("atta_pool_steps", [("pool", &worker.pool), ("track", &worker.track)], worker.steps as usize);
        }
        for (worker, group) in workers.iter().flat_map(|worker| worker.groups.iter().map(move |group| (worker, group)))
        {
            self.add("atta_workers", [("group", group), ("track", &worker.track)], 1);
        }
        self.add("atta_stops", [("scope", "colony"), ("reason", &Reason::Paused.to_string()), ("repo", "")], 0);
        for Stop { scope, reason, repo, .. } in stops {
            self.add("atta_stops", [("scope", scope), ("reason", reason), ("repo", repo)], 1);
        }
        for ((name, labels), value) in &self.0 {
            metrics::gauge!(
                *name,
                labels.iter().map(|(key, value)| Label::new(*key, value.clone())).collect::<Vec<_>>()
            )
            .set(*value);
        }
    }
}

pub(crate) fn spending(repo: &RepoState) {
    let spent = repo.today.runs.values().fold(0.0, |sum, usd| sum + usd);
    metrics::gauge!("atta_day_spent_usd", "repo" => repo.name.to_string()).set(spent);
    metrics::gauge!("atta_day_limit_usd", "repo" => repo.name.to_string()).set(repo.limits.day_usd);
}

pub(crate) fn no_spending(repo: &RepoName) {
    metrics::gauge!("atta_day_spent_usd", "repo" => repo.to_string()).set(0);
}

/// The time is 0 for a colony that has never had a backup.
pub(crate) fn last_backup(at: i64) {
    metrics::gauge!("atta_last_backup_timestamp_seconds").set((at / 1_000_000) as f64);
}

pub(crate) fn broker_bytes(streams: Vec<(String, u64)>) {
    for (stream, bytes) in streams {
        metrics::gauge!("atta_broker_bytes", "stream" => stream).set(bytes as f64);
    }
}

pub(crate) fn canary_share(repo: &RepoName, canary: &Canary) {
    let percent = if canary.state() == atta_wire::CanaryState::Running { canary.percent } else { 0 };
    metrics::gauge!("atta_canary_share", "repo" => repo.to_string()).set(f64::from(percent) / 100.0);
}
