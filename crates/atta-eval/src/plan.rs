//! The trials of an evaluation: their order, their runs and their money.

use atta_flow::model::RunId;
use atta_wire::{EvaluatedSetup, EvaluatedTask, Evaluation, SEALED_PREFIX, Seal, Started};

pub const MOST_TRIALS: usize = 10_000;
/// No session achieves anything with less.
const LEAST_USD: f64 = 0.01;

/// One set-up's try at one task.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    evaluation: &'a Evaluation,
    number: usize,
    pub task: usize,
    /// This counts from 1.
    pub repeat: u32,
    pub setup: usize,
}

/// The set-ups take turns on each task, so an evaluation that ends early still has pairs to compare.
pub fn trials(evaluation: &Evaluation) -> impl Iterator<Item = Trial<'_>> {
    let (setups, repeat) = (evaluation.setups.len(), evaluation.repeat as usize);
    (0..evaluation.tasks.len() * repeat * setups).map(move |number| Trial {
        evaluation,
        number,
        task: number / setups / repeat,
        repeat: (number / setups % repeat) as u32 + 1,
        setup: number % setups,
    })
}

/// Returns what the evaluation costs if each trial reaches its limit.
pub fn most_usd(setups: &[EvaluatedSetup], tasks: usize, repeat: u32) -> f64 {
    setups.iter().map(|setup| setup.trial_usd).sum::<f64>() * tasks as f64 * f64::from(repeat)
}

impl<'a> Trial<'a> {
    /// A log can start only once, so a trial never runs twice.
    pub fn run(&self) -> RunId {
        format!("{SEALED_PREFIX}{}-{}", self.evaluation.id, self.number + 1).into()
    }

    pub fn of_task(&self) -> &'a EvaluatedTask {
        &self.evaluation.tasks[self.task]
    }

    pub fn of_setup(&self) -> &'a EvaluatedSetup {
        &self.evaluation.setups[self.setup]
    }

    /// Returns the trial's limit, or `None` if it cannot start now. `taken` is what ended trials have spent, and what
    /// running ones still may. A lower limit could change the result, so a trial gets one only if waiting cannot help.
    pub fn allowance(&self, taken: f64, others_run: bool) -> Option<f64> {
        let (left, wanted) = (self.evaluation.budget_usd - taken, self.of_setup().trial_usd);
        if left + 1e-6 >= wanted { Some(wanted) } else { (!others_run && left >= LEAST_USD).then_some(left) }
    }

    /// The caller adds the repository, the pool and the track.
    pub fn start(&self, usd: f64) -> Started {
        let (Evaluation { id, judge, requester, .. }, task) = (self.evaluation, self.of_task());
        let (batch, judge, hidden) = (id.clone(), judge.clone(), task.hidden.clone());
        Started {
            id: self.run().into(),
            flow: self.of_setup().flow.clone(),
            release: task.releases[self.setup].clone(),
            task: task.task.clone(),
            base: task.base.clone(),
            requester: requester.clone(),
            seal: Some(Seal { batch, hidden, judge, usd, is_candidate: false, earlier: task.earlier.clone() }),
            ..Started::default()
        }
    }
}

#[test]
fn no_order_of_spending_passes_the_budget() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let setups = [2.0, 5.0].map(|trial_usd| EvaluatedSetup { trial_usd, ..Default::default() }).into();
        let (tasks, budget_usd) = (vec![EvaluatedTask::default(); 5], rng.f64() * 80.0);
        let evaluation = Evaluation { setups, tasks, repeat: 2, budget_usd, ..Default::default() };
        let (mut waiting, mut running, mut spent) = (trials(&evaluation).peekable(), Vec::<f64>::new(), 0.0);
        loop {
            let taken = spent + running.iter().sum::<f64>();
            match waiting.peek().and_then(|trial| trial.allowance(taken, !running.is_empty())) {
                Some(usd) => running.extend(waiting.next().map(|_| usd)),
                None if running.is_empty() => break,
                None => spent += running.swap_remove(rng.usize(..running.len())) * (rng.f64() * 2.0).min(1.0),
            }
        }
        assert!(spent <= budget_usd + 1e-6);
        assert!(waiting.next().is_none() || budget_usd - spent < LEAST_USD, "it stopped with money left");
    }
}
