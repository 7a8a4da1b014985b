//! Ends a round with an outcome, and follows that outcome's edge.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::{Judged, Left, State, Verdict, left};

use super::decision::Decision;
use crate::definition::{Edge, Step, Target};
use crate::features;
use crate::model::{Halt, HaltReason, StepOutcome, StepPath};
use crate::run::{Round, RoundPart};

/// When this many reviews in a row have the same findings, two tries at fixing them have achieved nothing.
const PLATEAU: usize = 3;

impl Decision<'_> {
    /// Each member of the step has a result.
    pub(super) fn end_round_of_workers(&mut self, step: &Step) {
        let Some(round) = self.run.current_round() else { return };
        let said = |verdict: Verdict| {
            round.parts.iter().filter_map(RoundPart::role_result).filter(move |result| result.verdict() == verdict)
        };
        let given = [Verdict::Ask, Verdict::Fail].into_iter().filter(|verdict| said(*verdict).next().is_some());
        if let Some(outcome) = given.map(StepOutcome::from).find(|outcome| step.has_outcome(outcome)) {
            return self.leave(&outcome);
        }
        let questions: Vec<&str> = said(Verdict::Ask).map(|result| result.question.as_str()).collect();
        let halt = if let Some(result) = said(Verdict::Fail).next() {
            Halt::new(
                State::Failed,
                HaltReason::AgentFailed,
                english!("halt.gave_up", step = round.path.name(), summary = result.summary),
            )
        } else if !questions.is_empty() {
            Halt::new(State::Waiting, HaltReason::Question, questions.join("\n\n")).with_text_answer(true)
        } else if self.changed_nothing(round) {
            let message = english!("halt.no_progress", step = round.path.name());
            Halt::new(State::Stopped, HaltReason::NoProgress, message)
        } else {
            let objected = round.parts.iter().any(|part| part.objects(&self.run.review.waived));
            let (good, bad) = match step.has_outcome(&StepOutcome::Pass) {
                true => (StepOutcome::Pass, StepOutcome::Fail),
                false => (StepOutcome::Done, StepOutcome::Reject),
            };
            return self.leave(if objected && step.has_outcome(&bad) { &bad } else { &good });
        };
        // The step gets a new round when the run continues.
        self.go_to(round.path.clone());
        self.halt(halt);
    }

    /// Returns true if a writing role has handed back rejected work unchanged, without saying why.
    fn changed_nothing(&self, round: &Round) -> bool {
        let Some(part) = round.parts.first() else { return false };
        let gave_no_reason = part.has_verdict(Verdict::Done)
            && part.role_result().is_some_and(|result| result.disputes.is_empty())
            && part.test_problem().is_none();
        // A test author may keep its tests, or claim another kind of evidence. The evidence step then decides.
        part.writes
            && !part.tests
            && gave_no_reason
            && self.run.history.recent.rejected.contains(&(round.path.clone(), self.run.work.head.tree.clone()))
    }

    /// Ends a round that needed no worker. An outcome for which the step has no edge counts as `done`.
    pub(super) fn end_round(&mut self, judged: Judged) {
        let Some((_, step)) = self.current_step() else { return };
        let outcome = Some(StepOutcome::of(&judged)).filter(|own| step.has_outcome(own)).unwrap_or(StepOutcome::Done);
        self.emit(Event::Judged(judged));
        self.leave(&outcome);
    }

    pub(super) fn leave(&mut self, outcome: &StepOutcome) {
        let Some((own_path, _)) = self.current_step() else { return };
        let (mut path, mut taken) = (own_path.clone(), outcome.as_str());
        loop {
            let Some(edge) = self.flow().find(&path).and_then(|step| step.edges.get(taken)) else {
                self.go_to(own_path);
                return self.fail(english!("halt.no_such_outcome", path, taken));
            };
            match (&edge.target, path.parent()) {
                (Target::Step(to), _) => return self.take_edge(outcome, edge, &path, taken, path.sibling(to)),
                (Target::End(ending), Some(parent))
                    if StepOutcome::named(ending) == StepOutcome::Done
                        && self.flow().find(&parent).is_some_and(Step::is_each) =>
                {
                    let finished = parent.item().unwrap_or_default().into();
                    return self.emit(Event::Left(Left { finished, ..left_for(outcome, parent.name().into()) }));
                }
                // An ending of a called flow is an outcome of the step that called it.
                (Target::End(ending), Some(parent)) => (path, taken) = (parent, ending),
                (Target::End(ending), None) => {
                    let halt = self.ending(ending, edge, &own_path, outcome);
                    let (outcome, target) = (outcome.to_string(), Some(left::Target::End(halt.into())));
                    return self.emit(Event::Left(Left { outcome, target, ..Left::default() }));
                }
            }
        }
    }

    /// `edge` belongs to the outcome `taken` of the step at `path`, which is the current step or one that called it.
    fn take_edge(&mut self, outcome: &StepOutcome, edge: &Edge, path: &StepPath, taken: &str, to: StepPath) {
        let Some(bound) = edge.max else { return self.emit(Event::Left(left_for(outcome, to))) };
        let name = format!("{path} {taken}");
        let passes = self.run.history.recent.passes.get(&name).map_or(&[][..], Vec::as_slice);
        let (rounds, blocking) = (passes.len() as u32 + 1, self.run.blocking_findings());
        let repeats = passes.iter().rev().take_while(|earlier| **earlier == blocking).count() + 1;
        let halt = if rounds >= bound.rounds(&self.context.limits) {
            let message = english!("halt.last_round", rounds, to = to.name());
            Some(Halt::new(State::Stopped, bound.halt_reason(), message))
        } else if repeats >= PLATEAU && !blocking.is_empty() {
            let message = english!("halt.same_findings", repeats);
            Some(Halt::new(State::Stopped, HaltReason::NoProgress, message))
        } else {
            None
        };
        match (halt, &edge.exhausted) {
            (Some(_), Some(exhausted)) => self.emit(Event::Left(left_for(outcome, path.sibling(exhausted)))),
            (halt, fallback) => {
                let has_fallback = fallback.is_some();
                self.emit(Event::Left(Left { counted: true, edge: name, has_fallback, ..left_for(outcome, to) }));
                halt.into_iter().for_each(|halt| self.halt(halt));
            }
        }
    }

    /// Returns the halt for an ending of the run's own flow, which the step at `path` reached with `outcome`.
    fn ending(&self, ending: &str, edge: &Edge, path: &StepPath, outcome: &StepOutcome) -> Halt {
        let state = [State::Done, State::Cancelled].into_iter().find(|state| state.word() == ending);
        let state = state.unwrap_or(State::Failed);
        if let Some(reason) = &edge.reason {
            let summaries = self.run.history.parts().rev().filter_map(RoundPart::summary);
            let last: Vec<String> = summaries.filter(|summary| !summary.is_empty()).take(2).collect();
            return Halt::new(state, reason.clone(), last.join("\n\n"));
        }
        if let Some(halt) = features::forced_ending(self.run) {
            return halt;
        }
        if state != State::Done {
            return Halt::new(
                state,
                HaltReason::FlowEnded,
                english!("halt.flow_ended", path = path.name(), outcome = outcome.as_str()),
            );
        }
        let written = self.run.last_written();
        let last = written.or_else(|| self.run.current_round()?.parts.first());
        let is_unchanged = written.is_some() && !self.run.work.changed();
        let reason = if is_unchanged { HaltReason::NoChange } else { HaltReason::Completed };
        Halt::new(state, reason, last.and_then(RoundPart::summary).unwrap_or_default())
    }
}

fn left_for(outcome: &StepOutcome, step: StepPath) -> Left {
    Left { outcome: outcome.to_string(), target: Some(left::Target::Step(step.into())), ..Left::default() }
}
