//! An investigation that has its report goes on when a person answers its question or gives it a new fact.

use atta_wire::event::Kind as Event;
use atta_wire::{Command, Continued, Reply, State};

use super::course::{Ending, last_rounds};
use crate::definition::RunPlan;
use crate::model::{Change, Question, StepOutcome, StepPath};
use crate::run::{Attempt, Run};

/// Returns true if an answer in words would make the investigation go on.
pub fn takes_facts(run: &Run) -> bool {
    let is_at_its_end = run.state() == State::Done || run.status.question() == Some(Question::Approval);
    run.task().bug_report().is_some() && run.results.draft.is_some() && is_at_its_end
}

/// Returns how often the investigation has gone on in this way.
pub(super) fn facts_taken(run: &Run) -> usize {
    run.dialogue.replies.iter().filter(|reply| reply.choice.is_empty() && !reply.is_steer()).count()
}

/// Returns `None` if the text is not a fact for this run. A role that has asked gets its answer. Any other fact goes to
/// the first role, which makes evidence of it.
pub(crate) fn take_fact(run: &Run, plan: &RunPlan, command: &Command, text: &str) -> Option<Vec<Change>> {
    let text = text.trim();
    let is_choice = run.status.halt()?.choices.iter().any(|choice| choice.eq_ignore_ascii_case(text));
    if !takes_facts(run) || is_choice || text.is_empty() {
        return None;
    }
    let asked =
        last_rounds(run).iter().find(|round| matches!(round.outcome, Some(StepOutcome::Ask | StepOutcome::Fail)));
    let asked = asked.filter(|_| Ending::of(run) == Ending::NeedsPerson);
    let question = asked.and_then(|round| round.parts.first()?.role_result()).map(|result| result.question.clone());
    let reply = Reply {
        question: question.unwrap_or_default(),
        text: text.to_owned(),
        private: command.private,
        ..Reply::default()
    };
    let continued = Continued { by: command.by.clone(), reply: Some(reply), steered: true, ..Continued::default() };
    let step = asked.map_or(StepPath::from(&plan.flow.start), |round| round.path.clone());
    Some(vec![Change::Record(Event::Continued(continued)), Change::go_to(step)])
}

/// Returns the time that counts towards `time_budget`. An investigation that goes on has its whole budget again.
pub(crate) fn timed_millis(run: &Run) -> u64 {
    if run.task().bug_report().is_none() || facts_taken(run) == 0 {
        return run.agent_millis();
    }
    let millis = |attempt: &Attempt| attempt.spend.as_ref().map_or(0, |spend| spend.millis);
    run.history.attempts.iter().skip(run.history.recent.first_attempt).map(millis).fold(0, u64::saturating_add)
}
