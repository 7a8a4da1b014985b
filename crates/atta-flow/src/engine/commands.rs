//! What a person's commands do. Every refusal comes before the first event.

use atta_text::suggest;
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::{Cleared, Command, Continued, Decided, Halt, Problem, Reopened, Reply, Resume, State, Woke};

use super::upkeep::SCREEN;
use super::{Decision, UNCOMMITTED, UNPROVEN};
use crate::definition::Kind;
use crate::features::{investigation, learning};
use crate::model::path;
use crate::run::Position;

impl Decision<'_> {
    pub(super) fn command(&mut self, command: &Command) -> Result<(), Problem> {
        if self.run.commands.contains(&command.id) {
            return Ok(());
        }
        self.record.command.clone_from(&command.id);
        self.act(command)
    }

    pub(super) fn act(&mut self, command: &Command) -> Result<(), Problem> {
        match (&command.action, self.run.exists()) {
            (Some(Action::Start(started)), false) => {
                self.emit(Event::Started(started.clone()));
                self.redirect(&self.flow().start);
                Ok(())
            }
            (Some(Action::Start(_)), true) => Err(Problem::new("a run with this id exists already", "start it again")),
            (_, false) => Err(Problem::new("there is no such run", "`atta ls` lists the runs")),
            _ if self.run.outside.pull_has_ended() => {
                Err(self.refusal("has a pull request that is merged or closed", "start a new run"))
            }
            (Some(Action::Decide(decided)), _) => {
                learning::check_decision(self.run, decided)?;
                self.emit(Event::Decided(Decided { by: command.by.clone(), ..decided.clone() }));
                Ok(())
            }
            (Some(Action::Revise(revision)), _) => self.revise(command, revision),
            (Some(Action::Answer(answer)), _) => self.reply(command, None, &answer.text),
            (Some(Action::Approve(approve)), _) => self.reply(command, Some(&approve.choice), &approve.text),
            (Some(Action::Resume(resume)), _) => self.resume(command, resume),
            (Some(Action::Cancel(_)), _) => self.cancel(&command.by),
            (None, _) => Err(Problem::new("the colony does not know this command", "upgrade its workers")),
        }
    }

    pub(super) fn refusal(&self, what: &str, hint: impl Into<String>) -> Problem {
        Problem::new(format!("run {} {what}", self.run.id), hint)
    }

    fn reply(&mut self, command: &Command, choice: Option<&str>, text: &str) -> Result<(), Problem> {
        let id = &self.run.id;
        let Some(halt) = self.run.halt.as_ref().filter(|halt| halt.state() == State::Waiting) else {
            let what = format!("is {}, and waits for no answer", self.run.state().word());
            return Err(self.refusal(&what, format!("see `atta show {id}`")));
        };
        if command.halt != self.run.halts {
            return Err(self.refusal("has moved on to another question", format!("read it with `atta show {id}`")));
        }
        let choices = || halt.choices.iter().map(String::as_str);
        let named = |word: &str| choices().find(|choice| choice.eq_ignore_ascii_case(word.trim()));
        let (choice, text) = match (choice, named(text)) {
            (None, Some(choice)) => (choice, ""),
            (None, None) if text.trim().is_empty() => {
                return Err(Problem::new("the answer is empty", "say it in a few words"));
            }
            (None, None) if halt.takes_text => ("", text),
            (None, None) => return Err(self.refusal("waits for a choice", suggest(text, choices()))),
            (Some(_), _) if halt.choices.is_empty() => {
                return Err(self.refusal("waits for an answer in words", format!("use `atta answer {id} \"…\"`")));
            }
            (Some(""), _) if halt.choices.len() > 1 => {
                return Err(self.refusal("waits for a choice", format!("add --choice {}", halt.choices.join("|"))));
            }
            (Some(""), _) => (halt.choices[0].as_str(), text),
            (Some(word), _) => (
                named(word).ok_or_else(|| {
                    let or_words = if halt.takes_text {
                        format!(" (or say it in words with `atta answer {id}`)")
                    } else {
                        String::new()
                    };
                    self.refusal(&format!("has no choice `{word}`"), suggest(word, choices()) + &or_words)
                })?,
                text,
            ),
        };
        let reply = Reply { question: halt.message.clone(), choice: choice.to_owned(), text: text.to_owned() };
        if let Some(refusal) =
            investigation::refusal_of_edit(self.run, &reply).filter(|_| halt.reason == investigation::APPROVAL)
        {
            return Err(refusal);
        }
        let (unproven, uncommitted) = (halt.reason == UNPROVEN, halt.reason == UNCOMMITTED);
        let (screened, edited) = (halt.reason == SCREEN, halt.reason == super::TICKET_CHANGED);
        self.emit(Event::Continued(Continued {
            by: command.by.clone(),
            reply: Some(reply.clone()),
            ..Continued::default()
        }));
        self.move_to(&command.pool);
        match &self.flow().reenter {
            _ if unproven => self.reply_to_unproven(&command.by, &reply),
            _ if uncommitted => self.reply_to_uncommitted(&reply),
            _ if edited && reply.choice == "restart" => self.redirect(&self.flow().start),
            _ if edited => {}
            Some(reenter) if screened && reply.choice.is_empty() => self.redirect(reenter),
            _ if screened => {
                let keys = self.run.concerns().iter().map(|concern| concern.key.clone()).collect();
                self.emit(Event::Cleared(Cleared { keys }));
            }
            _ if self.run.position == Position::Inside => self.judge(Some(&reply)),
            _ => {}
        }
        Ok(())
    }

    fn resume(&mut self, command: &Command, resume: &Resume) -> Result<(), Problem> {
        let (id, steered) = (&self.run.id, !resume.from.is_empty());
        let ended = matches!(&self.run.position, Position::End(end) if Some(end) == self.run.halt.as_ref());
        let unproven = self.run.halt.as_ref().is_some_and(|halt| halt.reason == UNPROVEN);
        match self.run.state() {
            State::Running if *resume == Resume::default() => {
                if self.run.sleep.is_some() {
                    self.emit(Event::Woke(Woke { early: true }));
                    self.move_to(&command.pool);
                }
                return Ok(());
            }
            State::Running => {
                return Err(self.refusal("is still running", format!("wait for it, or `atta cancel {id}` first")));
            }
            State::Waiting if !steered && !unproven => {
                return Err(self.refusal(
                    "is waiting for a person",
                    format!("`atta show {id}` has the question and how to answer it"),
                ));
            }
            _ if ended && !steered => {
                return Err(self.refusal("has come to the end of its flow", "name a step to go on from with --from"));
            }
            _ => {}
        }
        if !(resume.add_usd.is_finite() && resume.add_usd >= 0.0) {
            return Err(Problem::new("--add-usd takes an amount of zero or more", "for example --add-usd 10"));
        }
        let reloaded = !resume.release.is_empty() && resume.release != self.run.release;
        // A reloaded step may have other parts, so it starts afresh.
        let from = match unproven.then(|| self.last_checking_step()).flatten() {
            _ if steered => Some(resume.from.clone()),
            Some(checking) => Some(checking),
            None => self.run.step().filter(|_| reloaded).map(str::to_owned),
        };
        if let Some(step) = from.as_ref().filter(|step| !self.has_step(step)) {
            let hint = format!("for --from, {}", suggest(step, self.flow().steps.keys().map(String::as_str)));
            return Err(Problem::new(format!("flow `{}` has no step `{step}`", self.run.flow), hint));
        }
        let release = if reloaded { resume.release.clone() } else { String::new() };
        self.emit(Event::Continued(Continued {
            by: command.by.clone(),
            reply: None,
            added_usd: resume.add_usd,
            release,
            steered,
            revision: None,
        }));
        self.move_to(&command.pool);
        from.inspect(|step| self.redirect(step));
        Ok(())
    }

    pub(super) fn has_step(&self, path: &str) -> bool {
        let in_each = path.contains('/')
            && self.flow().find(path::outermost(path)).is_some_and(|step| matches!(step.kind, Kind::Each(_)));
        self.flow().find(path).is_some()
            && path::item(path).map_or(!in_each, |key| in_each && self.run.item_task(key).is_some())
    }

    fn cancel(&mut self, by: &str) -> Result<(), Problem> {
        let halt = Halt::new(State::Cancelled, "cancelled", format!("cancelled by {by}"));
        match self.run.state() {
            State::Cancelled => {}
            State::Done => return Err(self.refusal("is done already", "delete its branch if you do not want it")),
            State::Running => self.emit(Event::Halting(halt)),
            // Its tickets have to be moved back.
            _ if self.run.task.ticket.is_some() => {
                self.emit(Event::Reopened(Reopened { briefly: true }));
                self.emit(Event::Halting(halt));
            }
            _ => self.emit(Event::Halted(halt)),
        }
        Ok(())
    }
}
