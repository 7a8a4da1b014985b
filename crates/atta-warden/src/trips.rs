//! The conditions that raise stops. Each follows from stored state, so all replicas agree and a restart loses none.

use atta_flow::model::{HaltReason, PullOutcome, RepoName, RunId};
use atta_text::{dollars, english};
use atta_wire::{DaySpend, Limits, Observers, Pause, Presence, State, Stop, Summary};

use crate::stops::{Reason, stop};

const MINUTE: i64 = 60_000_000;
/// After this time, one more run may start, to see whether the cause is gone.
const COOL_DOWN: i64 = 60 * MINUTE;
/// With less than this left, a stopped run would only stop again.
const USABLE_USD: f64 = 0.01;

pub struct RepoState<'a> {
    pub name: &'a RepoName,
    pub runs: &'a [(&'a RunId, &'a Summary)],
    pub limits: Limits,
    pub today: DaySpend,
    pub other_repos_usd: f64,
    /// The times at which a person last cleared the stops for failures and for rejections.
    pub lifted_at: [i64; 2],
    pub now: i64,
}

impl RepoState<'_> {
    fn count(&self, wanted: impl Fn(&Summary) -> bool) -> u32 {
        self.runs.iter().filter(|(_, run)| wanted(run)).count() as u32
    }

    /// Returns how many of the latest events in a row were bad, and the time of the last one. `event` returns a run's
    /// time, and whether it was bad.
    fn streak(&self, lifted_at: i64, event: impl Fn(&Summary) -> Option<(i64, bool)>) -> (u32, i64) {
        let events = || self.runs.iter().filter_map(|(_, run)| event(run));
        let since = events().filter(|(_, bad)| !bad).fold(lifted_at, |latest, (at, _)| latest.max(at));
        events().filter(|(at, _)| *at > since).fold((0, 0), |(count, latest), (at, _)| (count + 1, latest.max(at)))
    }

    pub fn stops(&self) -> Vec<Stop> {
        let limits = &self.limits;
        let (spent, unpriced): (f64, u32) = (self.today.runs.values().sum(), self.today.unpriced.values().sum());
        let is_wanted = |reason| spent > 0.0 || self.count(|run| HaltReason::of(run).as_ref() == Some(&reason)) > 0;
        let colony_usd = limits.colony_day_usd.unwrap_or(f64::INFINITY);
        let (failures, failed_at) = self.streak(self.lifted_at[0], |run| match run.state() {
            State::Failed => Some((run.halted_at, true)),
            // A run of an observer or the integrator does not show whether changes can be made.
            State::Unspecified | State::Running | State::Waiting | State::Done | State::Stopped | State::Cancelled => {
                (run.done_at > 0 && run.rounds > 0).then_some((run.done_at, false))
            }
        });
        let (rejections, _) = self.streak(self.lifted_at[1], |run| {
            (run.pr_ended_at > 0).then_some((run.pr_ended_at, PullOutcome::of(run) == Some(PullOutcome::Rejected)))
        });
        let open =
            self.count(|run| !run.pr_url.is_empty() && run.pr_outcome.is_empty() && run.state() != State::Cancelled);
        let issues = self.count(|run| !run.issue_url.is_empty() && self.now - run.done_at < 24 * 60 * MINUTE);
        let tomorrow = english!("stop.day_until");
        let trips = [
            (
                is_wanted(HaltReason::DayUsd) && limits.day_usd - spent < USABLE_USD,
                Reason::DayUsd,
                english!("stop.day_usd", day_usd = dollars(limits.day_usd)),
                tomorrow.clone(),
            ),
            (
                is_wanted(HaltReason::ColonyDayUsd) && colony_usd - self.other_repos_usd - spent < USABLE_USD,
                Reason::ColonyDayUsd,
                english!("stop.colony_day_usd", usd = dollars(colony_usd)),
                tomorrow.clone(),
            ),
            (
                unpriced >= limits.day_steps,
                Reason::DaySteps,
                english!("stop.day_steps", day_steps = limits.day_steps),
                tomorrow,
            ),
            (
                failures >= limits.failures && self.now - failed_at < COOL_DOWN,
                Reason::Failures,
                english!("stop.failures", failures),
                english!("stop.failures_until"),
            ),
            (
                rejections >= limits.rejections,
                Reason::Rejections,
                english!("stop.rejections", rejections),
                english!("stop.rejections_until"),
            ),
            (
                open >= limits.open_pull_requests,
                Reason::OpenPullRequests,
                english!("stop.open_pull_requests", open),
                english!("stop.open_pull_requests_until"),
            ),
            (
                issues >= limits.issues_a_day,
                Reason::IssuesADay,
                english!("stop.issues_a_day", issues),
                english!("stop.issues_a_day_until"),
            ),
        ];
        let raised = trips.into_iter().filter(|trip| trip.0).map(|(_, reason, message, lifts)| Stop {
            repo: self.name.to_string(),
            ..stop(reason, self.name, message, lifts)
        });
        raised.collect()
    }

    /// Returns the stopped runs whose shared stop is not among `active`.
    pub fn freed<'b>(&'b self, active: &'b [Stop]) -> impl Iterator<Item = &'b RunId> {
        let is_active = |run: &Summary| active.iter().any(|stop| Reason::of(stop).halt_reason() == HaltReason::of(run));
        let stopped = self
            .runs
            .iter()
            .filter(|(_, run)| run.state() == State::Stopped && HaltReason::parse(&run.reason).is_shared_stop());
        stopped.filter(move |(_, run)| !is_active(run)).map(|(id, _)| *id)
    }
}

pub fn of_observers(repo: &RepoName, observers: &Observers, now: i64) -> Vec<Stop> {
    let troubles = observers.observers.iter().filter_map(|(name, state)| {
        let late = now - state.passed_at > 2 * state.every_micros + state.every_micros.min(MINUTE);
        let (reason, message) = match state.error.as_str() {
            "" if late => (
                Reason::MissedSchedule,
                english!("stop.missed_schedule", time = format!("{:.19}", atta_flow::view::time(state.passed_at))),
            ),
            "" => return None,
            error => (Reason::Failing, error.to_owned()),
        };
        Some(Stop { repo: repo.to_string(), ..stop(reason, name, message, english!("stop.observer_until")) })
    });
    troubles.collect()
}

/// Returns the stops that concern workers. The `silent` workers stopped their heartbeats without announcing it.
pub fn of_workers(live: &[Presence], silent: &[Presence], pauses: &[Pause]) -> Vec<Stop> {
    let full = live.iter().filter(|worker| !worker.low_disk.is_empty()).map(|worker| {
        let lifts = english!("stop.low_disk_until");
        // A pool that has its own account must not be able to hold up the others.
        Stop { holds: !worker.relayed, ..stop(Reason::LowDisk, &worker.pool, worker.low_disk.clone(), lifts) }
    });
    let dead = silent.iter().map(|worker| {
        let message = english!("stop.silent", pid = worker.pid, host = worker.host, groups = worker.groups.join(", "));
        stop(Reason::Silent, &worker.worker, message, english!("stop.silent_until"))
    });
    let refused = pauses.iter().filter(|pause| live.iter().any(|worker| worker.pool == pause.pool)).map(|pause| {
        let cause = pause.cause.clone().unwrap_or_default();
        stop(Reason::Provider(cause.kind().word()), &pause.agent, cause.message, english!("stop.provider_until"))
    });
    full.chain(dead).chain(refused).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reasons(runs: &[Summary], lifted_at: i64, now: i64) -> String {
        let (repo, id) = (RepoName::from("r"), RunId::default());
        let runs: Vec<_> = runs.iter().map(|run| (&id, run)).collect();
        let limits = Limits {
            failures: 2,
            rejections: 2,
            open_pull_requests: 2,
            issues_a_day: 1,
            day_steps: 1,
            ..Limits::default()
        };
        let stops = RepoState {
            name: &repo,
            runs: &runs,
            limits,
            today: DaySpend::default(),
            other_repos_usd: 0.0,
            lifted_at: [lifted_at; 2],
            now,
        }
        .stops();
        stops.into_iter().map(|stop| stop.reason).collect()
    }

    #[test]
    fn failures_in_a_row_trip_until_a_success_an_hour_or_a_person() {
        let failed = |halted_at| Summary { state: State::Failed.into(), halted_at, ..Summary::default() };
        let done = |done_at| Summary { state: State::Done.into(), done_at, rounds: 1, ..Summary::default() };
        assert_eq!(reasons(&[done(1), failed(2), failed(4)], 0, 5), "failures");
        assert_eq!(reasons(&[done(3), failed(2), failed(4)], 0, 5), "");
        assert_eq!(reasons(&[failed(2), failed(4)], 3, 5), "");
        assert_eq!(reasons(&[failed(2), failed(4)], 0, 4 + COOL_DOWN), "");
    }

    #[test]
    fn a_stopped_run_is_freed_only_when_its_own_shared_stop_is_gone() {
        let ids = ["day_usd", "day_steps", "low_disk", "run_usd"].map(RunId::from);
        let stopped =
            |id: &RunId| Summary { state: State::Stopped.into(), reason: id.to_string(), ..Summary::default() };
        let (repo, summaries) = (RepoName::from("r"), ids.each_ref().map(stopped));
        let runs = Vec::from_iter(ids.iter().zip(&summaries));
        let (limits, today) = (Limits::default(), DaySpend::default());
        let state =
            RepoState { name: &repo, runs: &runs, limits, today, other_repos_usd: 0.0, lifted_at: [0; 2], now: 0 };
        let freed = |reason| {
            let active = [stop(reason, "", String::new(), "")];
            Vec::from_iter(state.freed(&active).map(RunId::as_str)).join(" ")
        };
        assert_eq!(freed(Reason::DayUsd), "day_steps low_disk");
        assert_eq!(freed(Reason::DaySteps), "day_usd low_disk");
        assert_eq!(freed(Reason::LowDisk), "day_usd day_steps");
        assert_eq!(freed(Reason::Failures), "day_usd day_steps low_disk");
    }

    #[test]
    fn pull_requests_and_issues_trip_by_their_number() {
        let pull = |outcome: &str, at| Summary {
            pr_url: "u".into(),
            pr_outcome: outcome.into(),
            pr_ended_at: at,
            ..Summary::default()
        };
        assert_eq!(reasons(&[pull("rejected", 1), pull("rejected", 3), pull("", 0)], 0, 9 * COOL_DOWN), "rejections");
        assert_eq!(reasons(&[pull("rejected", 1), pull("merged_untouched", 2), pull("rejected", 3)], 0, 5), "");
        assert_eq!(reasons(&[pull("", 0), pull("", 0)], 0, 5), "open_pull_requests");
        let filed = [Summary { issue_url: "u".into(), done_at: 1, ..Summary::default() }];
        assert_eq!([reasons(&filed, 0, 5), reasons(&filed, 0, 25 * COOL_DOWN)], ["issues_a_day", ""]);
    }
}
