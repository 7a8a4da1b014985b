//! Carries out a person's command. A command is refused before its first event, so a refusal changes nothing.

use atta_text::{english, suggest};
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::{Command, Continued, Problem, Reply, Resume, Started, State};

use super::decision::Decision;
use crate::definition::Step;
use crate::features::{self, Reaction};
use crate::model::{Change, Halt, StepPath};
use crate::run::Position;

impl Decision<'_> {
    pub(super) fn start(&mut self, command_id: &str, started: &Started) {
        command_id.clone_into(&mut self.record.command);
        self.emit(Event::Started(started.clone()));
        let flow = self.flow();
        // Work that is taken up has been written already.
        let checks = flow.steps.get_key_value("checks").filter(|_| started.is_taken_up);
        self.go_to(checks.map_or(&flow.start, |(name, _)| name));
    }

    /// A command that has been taken before is ignored.
    pub(super) fn command(&mut self, command: &Command) -> Result<(), Problem> {
        if self.run.history.has_taken(&command.id) {
            return Ok(());
        }
        features::check_command(self.run, command.action.as_ref())?;
        self.record.command.clone_from(&command.id);
        self.run_command(command)
    }

    pub(super) fn run_command(&mut self, command: &Command) -> Result<(), Problem> {
        self.command = Some(command.clone());
        let outcome = self.carry_out(command);
        self.command = None;
        outcome
    }

    fn carry_out(&mut self, command: &Command) -> Result<(), Problem> {
        match &command.action {
            Some(Action::Start(_)) => {
                Err(Problem::new(english!("refusal.id_taken"), english!("refusal.id_taken_hint")))
            }
            Some(_) | None if self.run.pull.has_ended() => Err(self
                .run
                .refusal(english!("refusal.pull_request_ended"), english!("refusal.pull_request_ended_hint"))),
            Some(Action::Answer(answer)) => {
                let Some(changes) = features::unasked_answer(self.run, self.context.plan, command, &answer.text) else {
                    return self.reply(command, None, &answer.text);
                };
                self.make(changes?);
                self.move_to(&command.pool);
                Ok(())
            }
            Some(Action::Approve(approve)) => self.reply(command, Some(&approve.choice), &approve.text),
            Some(Action::Resume(resume)) => self.resume(command, resume),
            Some(Action::Cancel(cancel)) => self.cancel(&command.by, &cancel.reason),
            Some(Action::Revise(revision)) => {
                self.make(features::revise(self.run, self.context.plan, &command.by, revision)?);
                self.move_to(&command.pool);
                Ok(())
            }
            Some(Action::Steer(steer)) => {
                self.make(features::steer(self.run, self.context.plan, command, &steer.text)?);
                Ok(())
            }
            Some(Action::Decide(decided)) => {
                self.make([features::decide_proposal(self.run, &command.by, decided)?]);
                Ok(())
            }
            None => Err(Problem::new(english!("refusal.unknown_command"), english!("refusal.unknown_command_hint"))),
        }
    }

    /// `choice` is `None` for an answer in words, and empty for an approval that names no choice.
    fn reply(&mut self, command: &Command, choice: Option<&str>, text: &str) -> Result<(), Problem> {
        let (run, id) = (&*self.run, &self.run.header.id);
        let Some((halt, question)) = run.status.halt().zip(run.status.question()) else {
            let what = english!("refusal.not_waiting", state = run.state().word());
            return Err(run.refusal(what, english!("refusal.not_waiting_hint", id)));
        };
        if command.halt != run.status.halts {
            return Err(
                run.refusal(english!("refusal.another_question"), english!("refusal.another_question_hint", id))
            );
        }
        let reply = Reply { private: command.private, ..self.read_reply(halt, choice, text)? };
        features::check_reply(run, question, &reply)?;
        let continued = Continued { by: command.by.clone(), reply: Some(reply.clone()), ..Continued::default() };
        self.emit(Event::Continued(continued));
        self.move_to(&command.pool);
        match features::after_reply(self.run, self.context, question, &command.by, &reply) {
            Reaction::Changes(changes) => self.make(changes),
            Reaction::ForTheStep => self.reply_to_step(&reply),
        }
        Ok(())
    }

    /// Matches what the person gave with what the question accepts.
    fn read_reply(&self, halt: &Halt, choice: Option<&str>, text: &str) -> Result<Reply, Problem> {
        let (run, id) = (&*self.run, &self.run.header.id);
        let choices = || halt.choices.iter().map(String::as_str);
        let named = |word: &str| choices().find(|choice| choice.eq_ignore_ascii_case(word.trim()));
        let (choice, text) = match (choice, halt.choices.as_slice()) {
            (None, _) => match named(text) {
                Some(choice) => (choice, ""),
                None if text.trim().is_empty() => {
                    return Err(Problem::new(english!("refusal.empty_answer"), english!("refusal.empty_answer_hint")));
                }
                None if halt.takes_text => ("", text),
                None => return Err(run.refusal(english!("refusal.needs_choice"), suggest(text, choices()))),
            },
            (Some(_), []) => {
                return Err(run.refusal(english!("refusal.needs_words"), english!("refusal.needs_words_hint", id)));
            }
            (Some(""), [only]) => (only.as_str(), text),
            (Some(""), several) => {
                return Err(run.refusal(
                    english!("refusal.needs_choice"),
                    english!("refusal.needs_choice_hint", choices = several.join("|")),
                ));
            }
            (Some(word), _) => {
                let Some(choice) = named(word) else {
                    let mut hint = suggest(word, choices());
                    hint.extend(halt.takes_text.then(|| format!(" ({})", english!("refusal.or_answer_hint", id))));
                    return Err(run.refusal(english!("refusal.unknown_choice", word), hint));
                };
                (choice, text)
            }
        };
        Ok(Reply {
            question: halt.message.clone(),
            choice: choice.to_owned(),
            text: text.to_owned(),
            ..Reply::default()
        })
    }

    fn resume(&mut self, command: &Command, resume: &Resume) -> Result<(), Problem> {
        if self.run.status.halt().is_none() && *resume == Resume::default() {
            if self.run.status.sleep().is_some() {
                self.make([Change::wake(true)]);
                self.move_to(&command.pool);
            }
            return Ok(());
        }
        self.check_resume(resume)?;
        let steered = !resume.from.is_empty();
        if command.must_help
            && !steered
            && let Some(limit) = super::budget::still_reached(self.run, self.context, resume)
        {
            return Err(Problem::new(english!("refusal.would_stop_again", limit), ""));
        }
        let reloaded = !resume.release.is_empty() && self.run.placement.release != resume.release;
        let from = match steered {
            true => Some(StepPath::from(&resume.from)),
            // A step of another release may have other members, so it starts again.
            false => features::step_to_repeat(self.run).or_else(|| self.run.step().filter(|_| reloaded).cloned()),
        };
        if let Some(step) = from.as_ref().filter(|step| !self.has_step(step)) {
            let hint = english!(
                "refusal.unknown_step_hint",
                suggestion = suggest(step, self.flow().steps.keys().map(String::as_str))
            );
            return Err(Problem::new(english!("refusal.unknown_step", flow = self.run.header.flow, step), hint));
        }
        self.emit(Event::Continued(Continued {
            by: command.by.clone(),
            added_usd: resume.add_usd,
            added_steps: resume.add_steps,
            reason: resume.reason.trim().to_owned(),
            release: if reloaded { resume.release.clone() } else { String::new() },
            steered,
            ..Continued::default()
        }));
        self.move_to(&command.pool);
        from.into_iter().for_each(|step| self.go_to(step));
        Ok(())
    }

    fn check_resume(&self, resume: &Resume) -> Result<(), Problem> {
        let (run, id, steered) = (&*self.run, &self.run.header.id, !resume.from.is_empty());
        let Some(halt) = run.status.halt() else {
            return Err(run.refusal(english!("refusal.still_running"), english!("refusal.still_running_hint", id)));
        };
        if !steered && halt.question().is_some_and(features::needs_reply) {
            let hint = english!("refusal.waiting_hint", id);
            Err(run.refusal(english!("refusal.waiting"), hint))
        } else if !steered && matches!(&run.status.position, Position::End(end) if end == halt) {
            Err(run.refusal(english!("refusal.flow_ended"), english!("refusal.flow_ended_hint")))
        } else if !(resume.add_usd.is_finite() && resume.add_usd >= 0.0) {
            Err(Problem::new(english!("refusal.bad_amount"), english!("refusal.bad_amount_hint")))
        } else {
            Ok(())
        }
    }

    /// A path inside an `each` step must name one of the run's work items, and no other path may.
    pub(super) fn has_step(&self, path: &StepPath) -> bool {
        let in_each = path.is_nested() && self.flow().steps.get(path.outermost()).is_some_and(Step::is_each);
        self.flow().find(path).is_some()
            && path.item().map_or(!in_each, |key| in_each && self.run.items.get(&key).is_some())
    }

    fn cancel(&mut self, by: &str, reason: &str) -> Result<(), Problem> {
        let halt = Halt::cancelled(by, reason);
        match self.run.state() {
            State::Cancelled => {}
            State::Done => {
                return Err(self.run.refusal(
                    english!("refusal.done"),
                    english!("refusal.done_hint", has_pull = self.run.pull.latest.is_some()),
                ));
            }
            State::Running | State::Unspecified => self.make([Change::replace_halt(halt)]),
            // The run has to move its tickets back before it halts.
            State::Waiting | State::Stopped | State::Failed if self.run.task().ticket().is_some() => {
                self.make([Change::reopen_briefly(), Change::replace_halt(halt)])
            }
            State::Waiting | State::Stopped | State::Failed => self.emit(Event::Halted(halt.into())),
        }
        Ok(())
    }
}
