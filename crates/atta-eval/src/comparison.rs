//! Compares two set-ups task by task.

use atta_text::english;
use serde::Serialize;

use crate::stats::{ALPHA, sign_test, tasks_needed};
use crate::trial::TrialResult;

/// A smaller gap than this is not worth the tasks that it would take to show it.
const SMALLEST_GAP: f64 = 0.05;

/// What the tasks show about the second set-up.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    CannotTell,
}

/// Scripts rely on these names.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    /// The tasks that the hidden tests have judged for both.
    pub tasks: usize,
    pub first_wins: usize,
    pub second_wins: usize,
    pub p: f64,
    pub verdict: Verdict,
    /// If the verdict is `cannot_tell`, this many tasks would show a gap of the size `gap`.
    pub tasks_needed: Option<usize>,
    pub gap: f64,
    /// The cheaper set-up is the better one.
    pub cost: Verdict,
    pub summary: String,
}

/// A set-up's name, and its results in the order of the plan.
pub type Side<'a> = (&'a str, &'a [TrialResult]);

struct Signs {
    tasks: usize,
    first: usize,
    second: usize,
    p: f64,
    verdict: Verdict,
}

/// Only the repeats that both have count. Otherwise the side with more of them would win more often by chance.
fn signs(first: Side, second: Side, alpha: f64, measure: fn(&TrialResult) -> Option<f64>) -> Signs {
    let pairs = Vec::from_iter(first.1.iter().zip(second.1));
    let gains = pairs.chunk_by(|a, b| a.0.instance_id == b.0.instance_id).filter_map(|task| {
        task.iter().filter_map(|(first, second)| Some(measure(second)? - measure(first)?)).reduce(|a, b| a + b)
    });
    let gains = Vec::from_iter(gains);
    let [first, second] = [-1.0, 1.0].map(|sign| gains.iter().filter(|gain| **gain * sign > 1e-9).count());
    let p = sign_test(first, second);
    let verdict = match second > first {
        _ if p > alpha => Verdict::CannotTell,
        true => Verdict::Better,
        false => Verdict::Worse,
    };
    Signs { tasks: gains.len(), first, second, p, verdict }
}

fn compare(first: Side, second: Side, alpha: f64) -> Comparison {
    let quality = signs(first, second, alpha, |result| result.outcome.score());
    let cost = signs(first, second, alpha, |result| result.outcome.score().and(result.usd).map(|usd| -usd)).verdict;
    // A gap on few tasks is mostly luck. So two tasks are added, of which one is a tie and one is split between both.
    let share = |count: usize| count as f64 / (quality.tasks + 2) as f64;
    let gap = share(quality.first.abs_diff(quality.second)).max(SMALLEST_GAP);
    let discordant = share(quality.first + quality.second + 1).max(gap);
    let needed = tasks_needed(gap, discordant, alpha).max(quality.tasks + 1);
    let winner = |verdict| match verdict {
        Verdict::Better => second.0,
        Verdict::Worse => first.0,
        Verdict::CannotTell => "",
    };
    let summary = english!(
        "eval.comparison",
        first = first.0,
        second = second.0,
        tasks = quality.tasks,
        first_wins = quality.first,
        second_wins = quality.second,
        better = winner(quality.verdict),
        p = format!("{:.3}", quality.p.max(0.001)),
        needed,
        points = (gap * 100.0).round() as u32,
        cheaper = winner(cost),
    );
    Comparison {
        first: first.0.to_owned(),
        second: second.0.to_owned(),
        tasks: quality.tasks,
        first_wins: quality.first,
        second_wins: quality.second,
        p: quality.p,
        verdict: quality.verdict,
        tasks_needed: (quality.verdict == Verdict::CannotTell).then_some(needed),
        gap,
        cost,
        summary,
    }
}

/// Compares every pair. The pairs share the chance of a false difference, by Bonferroni's rule.
pub fn of_all(sides: &[Side]) -> Vec<Comparison> {
    let pairs =
        Vec::from_iter((0..sides.len()).flat_map(|first| (first + 1..sides.len()).map(move |own| (first, own))));
    pairs.iter().map(|&(first, second)| compare(sides[first], sides[second], ALPHA / pairs.len() as f64)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trial::Outcome;

    /// Tasks differ in difficulty, and each set-up loses a tenth of its trials to faults.
    fn simulate(rng: &mut fastrand::Rng, tasks: usize, repeat: usize, skills: &[f64]) -> Vec<Comparison> {
        let easiness = Vec::from_iter((0..tasks).map(|_| rng.f64()));
        let mut result = |task: usize, skill: f64| TrialResult {
            instance_id: task.to_string(),
            outcome: match rng.f64() < easiness[task] + skill {
                _ if rng.f64() < 0.1 => Outcome::Fault,
                true => Outcome::Resolved,
                false => Outcome::Unresolved,
            },
            usd: Some(rng.f64() + skill),
            ..TrialResult::default()
        };
        let results =
            skills.iter().map(|skill| Vec::from_iter((0..tasks * repeat).map(|n| result(n / repeat, *skill))));
        let results = Vec::from_iter(results);
        of_all(&Vec::from_iter(results.iter().map(|own| ("set-up", &own[..]))))
    }

    #[test]
    fn equal_setups_are_called_different_at_most_one_time_in_twenty() {
        const EVALUATIONS: usize = 1000;
        let mut rng = fastrand::Rng::with_seed(19);
        for (tasks, repeat, setups) in [(10, 1, 2), (50, 1, 2), (200, 1, 2), (50, 3, 2), (50, 1, 4)] {
            let all = Vec::from_iter((0..EVALUATIONS).map(|_| simulate(&mut rng, tasks, repeat, &vec![0.0; setups])));
            let count = |verdict: fn(&Comparison) -> Verdict| {
                all.iter().filter(|pairs| pairs.iter().any(|pair| verdict(pair) != Verdict::CannotTell)).count()
            };
            let (quality, cost) = (count(|pair| pair.verdict), count(|pair| pair.cost));
            println!("{tasks} tasks, {repeat} repeats, {setups} set-ups: {quality} on quality, {cost} on cost");
            assert!(quality.max(cost) * 20 <= EVALUATIONS);
        }
    }

    #[test]
    fn a_true_gap_is_found_with_enough_tasks_and_few_tasks_say_how_many_it_takes() {
        let mut rng = fastrand::Rng::with_seed(19);
        let large = simulate(&mut rng, 400, 1, &[0.3, 0.0]).remove(0);
        assert_eq!((large.verdict, large.cost, large.tasks_needed), (Verdict::Worse, Verdict::Better, None));
        let small = simulate(&mut rng, 5, 1, &[1.0, -1.0]).remove(0);
        assert!(
            small.summary.contains("cannot tell") && small.tasks_needed.is_some_and(|needed| needed > 6),
            "{small:?}"
        );
    }
}
