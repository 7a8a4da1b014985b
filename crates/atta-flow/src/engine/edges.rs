//! Brings a step to its outcome and follows the edge.

use atta_wire::event::Kind as Event;
use atta_wire::{Halt, Judged, Left, Reply, State, Verdict, left};

use super::Decision;
use crate::definition::{Kind, Step, Target};
use crate::features::review::gates::Ruling;
use crate::model::path;
use crate::run::{Turn, Visit};

/// The same findings this often in a row mean that two tries at them have got nowhere.
const PLATEAU: usize = 3;

impl<'a> Decision<'a> {
    fn visit(&self) -> &Visit {
        &self.run.visits[self.run.visits.len() - 1]
    }

    fn step(&self) -> &'a Step {
        self.step_at(&self.visit().path)
    }

    /// For a step of workers, once each has a result.
    pub(super) fn conclude(&mut self) {
        let visit = self.visit();
        let said = |verdict: Verdict| {
            visit.turns.iter().filter_map(Turn::result).filter(move |result| result.verdict() == verdict)
        };
        let routed = [Verdict::Ask, Verdict::Fail].into_iter().filter(|verdict| said(*verdict).next().is_some());
        if let Some(outcome) = routed.map(Verdict::word).find(|word| self.step().edges.contains_key(word)) {
            return self.leave(&outcome);
        }
        let questions: Vec<&str> = said(Verdict::Ask).map(|result| result.question.as_str()).collect();
        let halt = if let Some(result) = said(Verdict::Fail).next() {
            Halt::new(State::Failed, "agent_failed", format!("{} gave up: {}", visit.path, result.summary))
        } else if !questions.is_empty() {
            Halt { takes_text: true, ..Halt::new(State::Waiting, "question", questions.join("\n\n")) }
        } else if self.went_nowhere() {
            Halt::new(
                State::Stopped,
                "no_progress",
                format!("{} left the work as it was when it was sent back", visit.path),
            )
        } else {
            let objected = visit.turns.iter().any(|turn| turn.objects(&self.run.waived));
            let (good, bad) =
                if self.step().edges.contains_key("pass") { ("pass", "fail") } else { ("done", "reject") };
            return self.leave(if objected && self.step().edges.contains_key(bad) { bad } else { good });
        };
        // The step is played again when the run goes on.
        self.redirect(&visit.path.clone());
        self.halt(halt);
    }

    fn went_nowhere(&self) -> bool {
        let (visit, turn) = (self.visit(), &self.visit().turns[0]);
        let idle = turn.result().is_some_and(|result| result.verdict() == Verdict::Done && result.disputes.is_empty())
            && turn.test_problem().is_none();
        // An author may stand by its tests, or claim other evidence. The evidence then decides.
        turn.part.writes
            && !turn.part.tests
            && idle
            && self.run.stretch.rejected.contains(&(visit.path.clone(), self.run.head.tree.clone()))
    }

    /// For a gate or an `ask` step.
    pub(super) fn judge(&mut self, reply: Option<&Reply>) {
        let (step, inputs) = (self.step(), self.flow().inputs(&self.visit().path));
        let (event, ruling) = match (&step.kind, reply) {
            (Kind::Wait, None) => return self.watch(),
            (Kind::Work(_) | Kind::Effect(_) | Kind::Wait | Kind::Call(_) | Kind::Each(_) | Kind::Evidence(_), _) => {
                return;
            }
            (Kind::Gate(gate), _) => gate.rule(self.run, self.context.playbook, &inputs, reply),
            (Kind::Ask { .. }, Some(reply)) => {
                let outcome = if reply.choice.is_empty() { "answered" } else { &reply.choice };
                (None, Ruling::Outcome(Judged::new(outcome, &reply.text)))
            }
            (Kind::Ask { question, choices }, None) => {
                let shown = inputs.iter().filter_map(|input| self.run.latest(input)).flat_map(|visit| &visit.turns);
                let text: Vec<String> = [question.clone()]
                    .into_iter()
                    .chain(shown.flat_map(|turn| shown_of(turn, crate::task::is_japanese(&self.run.task))))
                    .collect();
                let halt = Halt::new(State::Waiting, "question", text.join("\n\n"));
                (
                    None,
                    Ruling::Question(Halt {
                        choices: choices.clone(),
                        takes_text: step.edges.contains_key("answered"),
                        ..halt
                    }),
                )
            }
        };
        event.into_iter().for_each(|event| self.emit(event));
        match ruling {
            Ruling::Question(halt) => self.halt(halt),
            Ruling::Outcome(judged) => self.rule(judged),
        }
    }

    pub(super) fn rule(&mut self, judged: Judged) {
        self.emit(Event::Judged(judged.clone()));
        let has_edge = self.step().edges.contains_key(&judged.outcome);
        self.leave(if has_edge { &judged.outcome } else { "done" });
    }

    pub(super) fn leave(&mut self, outcome: &str) {
        // An ending of a called flow is an outcome of the step that called it.
        let (mut path, mut taken) = (self.visit().path.clone(), outcome);
        let (edge, to) = loop {
            let edge = &self.step_at(&path).edges[taken];
            match (&edge.target, path::parent(&path)) {
                (Target::Step(to), _) => break (edge, path::sibling(&path, to)),
                (Target::End(ending), Some(parent))
                    if ending == "done" && matches!(self.step_at(parent).kind, Kind::Each(_)) =>
                {
                    let (outcome, finished) = (outcome.to_owned(), path::item(parent).unwrap_or_default().to_owned());
                    let target = Some(left::Target::Step(path::name(parent).to_owned()));
                    return self.emit(Event::Left(Left { outcome, finished, target, ..Left::default() }));
                }
                (Target::End(ending), Some(parent)) => (path, taken) = (parent.to_owned(), ending),
                (Target::End(ending), None) => {
                    return self.left(
                        outcome,
                        None,
                        left::Target::End(self.ending(ending, edge.reason.as_deref(), outcome)),
                    );
                }
            }
        };
        let Some(bound) = edge.max else { return self.left(outcome, None, left::Target::Step(to)) };
        let name = format!("{path} {taken}");
        let passes = self.run.stretch.passes.get(&name).map_or(&[][..], Vec::as_slice);
        let (rounds, blocking) = (passes.len() as u32 + 1, self.run.blocking());
        let repeats = passes.iter().rev().take_while(|earlier| **earlier == blocking).count() + 1;
        let halt = if rounds >= bound.rounds(&self.context.limits) {
            Some(Halt::new(
                State::Stopped,
                bound.reason(),
                format!("round {rounds} was the last allowed, and it sent the work back to {to}"),
            ))
        } else if repeats >= PLATEAU && !blocking.is_empty() {
            Some(Halt::new(
                State::Stopped,
                "no_progress",
                format!("{repeats} reviews in a row raised the same findings"),
            ))
        } else {
            None
        };
        match (halt, &edge.exhausted) {
            (Some(_), Some(exhausted)) => self.left(outcome, None, left::Target::Step(path::sibling(&path, exhausted))),
            (halt, _) => {
                self.left(outcome, Some((name, edge.exhausted.is_some())), left::Target::Step(to));
                halt.into_iter().for_each(|halt| self.halt(halt));
            }
        }
    }

    /// `counted` names the edge, if the pass counts against its bound, and says whether it has a way on after that.
    fn left(&mut self, outcome: &str, counted: Option<(String, bool)>, target: left::Target) {
        let (outcome, target, (edge, patient)) = (outcome.to_owned(), Some(target), counted.unwrap_or_default());
        self.emit(Event::Left(Left { outcome, counted: !edge.is_empty(), edge, patient, target, ..Left::default() }));
    }

    fn ending(&self, ending: &str, reason: Option<&str>, outcome: &str) -> Halt {
        if let Some(reason) = reason {
            let state = [State::Done, State::Cancelled]
                .into_iter()
                .find(|state| state.word() == ending)
                .unwrap_or(State::Failed);
            let last = self.run.turns().rev().filter_map(Turn::summary).filter(|summary| !summary.is_empty()).take(2);
            return Halt::new(state, reason, last.collect::<Vec<_>>().join("\n\n"));
        }
        let written = self.run.last_written();
        let summary = written.or(self.visit().turns.first()).and_then(Turn::summary).unwrap_or_default();
        let cut_short =
            |state| Halt::new(state, "flow_ended", format!("step {} ended in `{outcome}`", self.visit().path));
        self.pull_ending().unwrap_or_else(|| match ending {
            "done" if written.is_some() && !self.run.changed() => Halt::new(State::Done, "no_change", summary),
            "done" => Halt::new(State::Done, "completed", summary),
            "cancelled" => cut_short(State::Cancelled),
            _ => cut_short(State::Failed),
        })
    }
}

/// A person who is asked about a plan sees its tasks as they would be filed.
fn shown_of(turn: &Turn, japanese: bool) -> Vec<String> {
    let tasks = crate::features::ticket::text::tasks(&turn.output(), japanese).into_iter().zip(1..);
    turn.summary()
        .into_iter()
        .chain(tasks.map(|(task, number): (_, u32)| format!("# {number}. {}\n\n{}", task.title, task.body)))
        .collect()
}
