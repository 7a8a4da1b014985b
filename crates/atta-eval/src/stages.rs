//! Finds what each step that judges has bought: the changes that its objections mended or broke, and their cost.

use std::collections::BTreeSet;

use atta_flow::features::sealed::sent_back;
use atta_flow::model::StepOutcome;
use atta_flow::run::{Round, Run};
use atta_flow::view::Breakdown;
use atta_wire::{Flaw, Spend};
use serde::Serialize;

/// Scripts rely on these names.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Stage {
    pub step: String,
    pub rounds: usize,
    pub sent_back: usize,
    /// The work failed the hidden tests when it was sent back, and passed them after it was done again.
    pub fixed: usize,
    pub broke: usize,
    /// The sessions of the step, and of the work that it made other steps do again.
    pub sessions: usize,
    pub usd: Option<f64>,
    #[serde(skip)]
    spends: Vec<Option<Spend>>,
}

fn stage<'a>(stages: &'a mut Vec<Stage>, round: &Round) -> &'a mut Stage {
    let known = stages.iter().position(|stage| stage.step == round.path.as_str());
    let place = known.unwrap_or(stages.len());
    stages.extend(known.is_none().then(|| Stage { step: round.path.to_string(), ..Stage::default() }));
    &mut stages[place]
}

fn add_costs(stages: &mut Vec<Stage>, run: &Run) {
    let (mut seen, mut objector) = (BTreeSet::new(), None);
    for (place, round) in run.history.rounds.iter().enumerate() {
        let objects = matches!(round.outcome, Some(StepOutcome::Reject | StepOutcome::Fail));
        let judges = objects || round.parts.iter().any(|part| part.reviews || !part.checks().is_empty());
        let is_again = !seen.insert(&round.path);
        let sessions = run.sessions().filter(|session| session.part.is_some_and(|part| part.round == place));
        let spends = Vec::from_iter(sessions.map(|session| session.spend.clone()));
        if judges || !spends.is_empty() {
            let own = stage(stages, round);
            (own.rounds, own.sent_back) = (own.rounds + 1, own.sent_back + usize::from(objects));
            stage(stages, objector.filter(|_| is_again && !judges).unwrap_or(round)).spends.extend(spends);
        }
        objector = if objects { Some(round) } else { objector };
    }
}

/// An objection answers for the change from the work that it saw to the work that was sent back next, or the last.
fn add_effects(stages: &mut Vec<Stage>, run: &Run) {
    let passes = |tree: &String| {
        run.grading.grades.get(tree).filter(|grade| grade.flaw() == Flaw::Unspecified).map(|grade| grade.resolved)
    };
    let later = sent_back(run).skip(1).map(|round| &round.tree).chain([&run.work.head.tree]);
    for (round, next) in sent_back(run).zip(later) {
        let (own, change) = (stage(stages, round), passes(&round.tree).zip(passes(next)));
        own.fixed += usize::from(change == Some((false, true)));
        own.broke += usize::from(change == Some((true, false)));
    }
}

/// Returns the steps in the order in which the runs first reached them.
pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Stage> {
    let mut stages = Vec::new();
    for run in runs {
        add_costs(&mut stages, run);
        add_effects(&mut stages, run);
    }
    for stage in &mut stages {
        let usage = Breakdown::of_sessions(stage.spends.iter().map(|spend| ("", spend.as_ref()))).total;
        (stage.sessions, stage.usd) = (usage.attempts, usage.usd);
    }
    stages
}
