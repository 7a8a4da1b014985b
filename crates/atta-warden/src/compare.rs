//! Compares the two tracks on the outcomes of the runs that were drawn between them.

use std::collections::BTreeMap;

use atta_flow::model::PullOutcome;
use atta_flow::view::median;
use atta_wire::{CanaryRules, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::sequential::{Sample, harm, safety};

/// The chances of a false alarm in the five measures add up to 5%.
const ALPHA_FAILURES: f64 = 0.04;
const ALPHA_OTHERS: f64 = 0.0025;
/// A median needs this many stable runs of a flow.
const MIN_RUNS_FOR_MEDIAN: usize = 3;

/// One way in which the tracks are compared. Scripts rely on this shape.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Measure {
    pub name: &'static str,
    pub canary: Figures,
    pub stable: Figures,
    /// The strongest evidence so far that the canary is worse. 1 means no evidence.
    pub evidence: f64,
    /// The canary is rolled back when the evidence reaches this value.
    pub threshold: f64,
    #[serde(skip)]
    pub(crate) evidence_now: f64,
    #[serde(skip)]
    pub kind: Kind,
}

/// What a measure counts. Its name in snake case is the measure's `name`.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Failures,
    Rounds,
    Usd,
    Seconds,
    Touched,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Figures {
    pub runs: u32,
    pub bad: u32,
    pub median: Option<f64>,
}

pub struct Comparison {
    /// `failures` is first and `touched` last.
    pub measures: [Measure; 5],
    pub(crate) safety: f64,
    /// The number of the canary's pull requests, including those that are still within the window.
    pub(crate) pulls: u32,
}

fn sample(run: &Summary, bad: bool) -> Sample {
    let (canary, percent) = run.draw.as_ref().map_or((false, 0), |draw| (draw.chosen, draw.percent));
    Sample { canary, share: f64::from(percent) / 100.0, bad }
}

fn measure(kind: Kind, samples: &[Sample], alpha: f64) -> Measure {
    let figures = |canary: bool| {
        let own = || samples.iter().filter(|sample| sample.canary == canary);
        Figures { runs: own().count() as u32, bad: own().filter(|sample| sample.bad).count() as u32, median: None }
    };
    let (evidence_now, evidence) = harm(samples);
    Measure {
        name: kind.into(),
        kind,
        canary: figures(true),
        stable: figures(false),
        evidence,
        threshold: 1.0 / alpha,
        evidence_now,
    }
}

/// Compares an amount. A run is bad if its amount exceeds `slack` plus twice the median of the earlier stable runs of
/// its flow.
fn excess(kind: Kind, runs: &[&Summary], slack: f64, amount: fn(&Summary) -> Option<f64>) -> Measure {
    let amounts = || runs.iter().filter(|run| !run.ended_badly).filter_map(|run| Some((*run, amount(run)?)));
    let (mut earlier, mut samples) = (BTreeMap::<&str, Vec<f64>>::new(), Vec::new());
    for (run, amount) in amounts() {
        let known = earlier.entry(&run.flow).or_default();
        samples.extend(
            (known.len() >= MIN_RUNS_FOR_MEDIAN).then(|| sample(run, amount > 2.0 * known[known.len() / 2] + slack)),
        );
        if !sample(run, false).canary {
            known.insert(known.partition_point(|other| *other < amount), amount);
        }
    }
    let mut measure = measure(kind, &samples, ALPHA_OTHERS);
    for (figures, canary) in [(&mut measure.canary, true), (&mut measure.stable, false)] {
        figures.median =
            median(amounts().filter(|(run, _)| sample(run, false).canary == canary).map(|(_, amount)| amount));
    }
    measure
}

pub fn compare<'a>(canary: &str, runs: impl Iterator<Item = &'a Summary>, rules: &CanaryRules, now: i64) -> Comparison {
    let mut runs: Vec<&Summary> =
        runs.filter(|run| run.ended_at > 0 && run.draw.as_ref().is_some_and(|draw| draw.canary == canary)).collect();
    runs.sort_by_key(|run| run.ended_at);
    let failures: Vec<Sample> = runs.iter().map(|run| sample(run, run.ended_badly)).collect();
    // All pull requests are judged at the same age. Otherwise those that are merged quickly would be counted first.
    let window = rules.window_millis as i64 * 1000;
    let pulls = || runs.iter().filter(|run| !run.pr_url.is_empty() && !run.ended_badly);
    let untouched = |run: &Summary| {
        PullOutcome::of(run) == Some(PullOutcome::MergedUntouched) && run.pr_ended_at <= run.ended_at + window
    };
    let touched: Vec<Sample> =
        pulls().filter(|run| run.ended_at + window <= now).map(|run| sample(run, !untouched(run))).collect();
    let measures = [
        measure(Kind::Failures, &failures, ALPHA_FAILURES),
        excess(Kind::Rounds, &runs, 0.0, |run| (run.rounds > 0).then_some(run.rounds.into())),
        excess(Kind::Usd, &runs, 0.05, |run| run.usd),
        excess(Kind::Seconds, &runs, 60.0, |run| Some(run.agent_millis as f64 / 1000.0)),
        measure(Kind::Touched, &touched, ALPHA_OTHERS),
    ];
    Comparison {
        measures,
        safety: safety(&failures),
        pulls: pulls().filter(|run| sample(run, false).canary).count() as u32,
    }
}
