//! The report of an evaluation. It follows from the plan and the runs, so it is never stored.

use atta_flow::run::Run;
use atta_flow::view::{Breakdown, time};
use atta_wire::Evaluation;
use serde::Serialize;

use crate::comparison::{self, Comparison};
use crate::plan::{Trial, trials};
use crate::stages::{self, Stage};
use crate::stats::interval;
use crate::trial::{Outcome, TrialResult};

/// Scripts rely on these names.
#[derive(Debug, Serialize)]
pub struct Report {
    pub id: String,
    pub created_at: String,
    /// No trial is unfinished.
    pub complete: bool,
    pub budget_usd: f64,
    pub caveats: Vec<String>,
    pub setups: Vec<SetupReport>,
    pub comparisons: Vec<Comparison>,
}

#[derive(Debug, Serialize)]
pub struct SetupReport {
    pub name: String,
    pub flow: String,
    pub tasks: usize,
    /// The trials that the hidden tests have judged.
    pub judged: usize,
    pub resolved: usize,
    pub faults: usize,
    pub unfinished: usize,
    /// Each judged task has the same weight, however many of its repeats were judged.
    pub share: Option<f64>,
    pub interval: [f64; 2],
    pub usd: Option<f64>,
    /// This is false if `usd` lacks the cost of some sessions.
    pub usd_complete: bool,
    pub usd_per_resolved: Option<f64>,
    pub sessions: usize,
    pub seconds: f64,
    pub agent_seconds: f64,
    pub questions: usize,
    /// The judged trials in which atta said `done`, and those of them that the hidden tests fail.
    pub done: usize,
    pub false_done: usize,
    pub stages: Vec<Stage>,
    pub results: Vec<TrialResult>,
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

impl SetupReport {
    fn of(evaluation: &Evaluation, setup: usize, own: &[(Trial, Option<&Run>)]) -> Self {
        let results = Vec::from_iter(own.iter().map(|(trial, run)| TrialResult::of(trial, *run)));
        let count = |wanted: fn(&TrialResult) -> bool| results.iter().filter(|result| wanted(result)).count();
        let of_task = |task: &[TrialResult]| mean(task.iter().filter_map(|result| result.outcome.score()));
        let scores = Vec::from_iter(results.chunks(evaluation.repeat as usize).filter_map(of_task));
        let (share, resolved) = (mean(scores.iter().copied()), count(|result| result.resolved));
        let usage = Breakdown::of(own.iter().filter_map(|(_, run)| *run)).total;
        let judged = own.iter().zip(&results).filter(|(_, result)| result.outcome.score().is_some());
        Self {
            name: evaluation.setups[setup].name.clone(),
            flow: evaluation.setups[setup].flow.clone(),
            tasks: evaluation.tasks.len(),
            judged: judged.clone().count(),
            resolved,
            faults: count(|result| result.outcome == Outcome::Fault),
            unfinished: count(|result| result.outcome == Outcome::Unfinished),
            share,
            interval: interval(share.unwrap_or_default(), scores.len()),
            usd: usage.usd,
            usd_complete: own.iter().flat_map(|(_, run)| *run).flat_map(Breakdown::sessions).all(|(_, spend)| {
                spend.is_some_and(|own| {
                    !own.partial && !own.models.is_empty() && own.models.iter().all(|own| own.usd.is_some())
                })
            }),
            usd_per_resolved: usage.usd.filter(|_| resolved > 0).map(|usd| usd / resolved as f64),
            sessions: usage.attempts,
            seconds: results.iter().fold(0.0, |sum, result| sum + result.seconds),
            agent_seconds: usage.seconds,
            questions: results.iter().map(|result| result.questions).sum(),
            done: count(|result| result.is_done && result.outcome.score().is_some()),
            false_done: count(|result| result.is_done && result.outcome == Outcome::Unresolved),
            stages: stages::of(judged.filter_map(|((_, run), _)| *run)),
            results,
        }
    }
}

impl Report {
    /// `runs` has an entry for each trial, in the plan's order.
    pub fn of(evaluation: &Evaluation, runs: &[Option<Run>]) -> Self {
        let of_setup = |setup| {
            let all = trials(evaluation).zip(runs.iter().map(Option::as_ref));
            SetupReport::of(evaluation, setup, &Vec::from_iter(all.filter(|(trial, _)| trial.setup == setup)))
        };
        let setups = Vec::from_iter((0..evaluation.setups.len()).map(of_setup));
        Self {
            id: evaluation.id.clone(),
            created_at: time(evaluation.created_at),
            complete: setups.iter().all(|setup| setup.unfinished == 0),
            budget_usd: evaluation.budget_usd,
            caveats: evaluation.caveats.clone(),
            comparisons: comparison::of_all(&Vec::from_iter(setups.iter().map(|own| (&*own.name, &*own.results)))),
            setups,
        }
    }
}
