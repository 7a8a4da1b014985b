//! People's feedback, and their orders in comments.

use atta_text::markdown::inert;
use atta_text::suggest;
use atta_wire::event::Kind as Event;
use atta_wire::{Cast, Command, Continued, Heard, Problem, Remark, Reopened, Revision, State, Venue, Write, command};

use super::Decision;
use crate::definition::{Action, Step};
use crate::features::pull_request::slash_commands;
use crate::features::review::gates::say;
use crate::run::Outside;

/// A change of up to so many lines is small.
const SMALL: u64 = 20;

impl Decision<'_> {
    /// Acts on the first remark that can be acted on now. Feedback waits until the work is offered.
    pub(super) fn attend(&mut self) {
        // What was said before a run stopped must not undo the stop.
        let events = || self.record.events.iter().filter_map(|event| event.kind.as_ref());
        let just_said = events().any(|event| matches!(event, Event::Sighted(sighting) if !sighting.remarks.is_empty()))
            && !events().any(|event| matches!(event, Event::Halted(_)));
        let receptive = match self.run.state() {
            State::Done => true,
            State::Stopped | State::Failed => just_said,
            State::Cancelled => false,
            _ => self.is_watching(),
        };
        let (mut feedback, pending) = (Vec::new(), self.run.outside.pending.clone());
        for remark in pending {
            match slash_commands::parse(&remark) {
                None => feedback.push(remark),
                Some(Ok(command::Action::Revise(_))) if !receptive => {}
                // The question that it answers is not quite out yet.
                Some(_) if self.run.halting.is_some() => {}
                Some(Ok(command::Action::Answer(_) | command::Action::Approve(_)))
                    if remark.venue() == Venue::Pull && self.run.task.ticket.is_some() =>
                {
                    return self.obey(&remark, Err(Problem::new("atta asks on the ticket", "answer it there")));
                }
                Some(order) => return self.obey(&remark, order),
            }
        }
        if let (Some(first), true) = (feedback.first().cloned(), receptive) {
            self.emit(Event::Heard(Heard { ids: feedback.iter().map(|remark| remark.id.clone()).collect() }));
            self.obey(&first, Ok(command::Action::Revise(Revision { remarks: feedback, roles: Vec::new() })));
        }
    }

    fn obey(&mut self, remark: &Remark, order: Result<command::Action, Problem>) {
        self.emit(Event::Heard(Heard { ids: vec![remark.id.clone()] }));
        let command = |action| Command {
            by: remark.author.clone(),
            halt: remark.halt,
            action: Some(action),
            ..Command::default()
        };
        let Err(refusal) = order.and_then(|action| self.act(&command(action))) else { return };
        let body = format!("@{} {}", remark.author, inert(&format!("{}: {}", refusal.message, refusal.hint)));
        self.queue([Write::comment(format!("refusal-{}", Outside::reply_key(remark)), remark.venue(), body)]);
        if self.run.halt.is_some() {
            self.emit(Event::Reopened(Reopened { briefly: true }));
        }
    }

    pub(super) fn revise(&mut self, command: &Command, revision: &Revision) -> Result<(), Problem> {
        let (flow, id) = (self.flow(), &self.run.id);
        let Some(reenter) = &flow.reenter else {
            return Err(Problem::new(
                format!("flow `{}` takes no feedback", self.run.flow),
                "give it a `reenter` step",
            ));
        };
        match self.run.state() {
            _ if self.is_watching() => {}
            State::Running => return Err(self.refusal("is still running", format!("revise it after `atta wait {id}`"))),
            State::Waiting => {
                return Err(self.refusal("is waiting for an answer", format!("`atta show {id}` has the question")));
            }
            _ => {}
        }
        if self.run.item().is_some() {
            return Err(self.refusal("has not finished its work items", format!("`atta resume {id}` carries it on")));
        }
        let cast = &self.context.playbook.cast;
        if let Some(role) = revision.roles.iter().find(|role| !cast.contains_key(*role)) {
            return Err(Problem::new(
                format!("this flow has no role `{role}`"),
                suggest(role, cast.keys().map(String::as_str)),
            ));
        }
        let mut revision = revision.clone();
        // Line comments that came with the order belong to it.
        let waiting = self.run.outside.pending.iter().filter(|remark| !slash_commands::is_order(&remark.text));
        revision.remarks.extend(waiting.cloned());
        if revision.roles.is_empty() && revision.remarks.iter().all(|remark| remark.text.trim().is_empty()) {
            return Err(Problem::new(
                "the revision does not say what to change",
                "give a message, or name the roles to run again",
            ));
        }
        let steps = flow.reachable(reenter).into_iter().flat_map(|name| flow.steps[name].with_called());
        let later: Vec<&Action> = steps.flat_map(Step::actions).collect();
        let reached = |role: &String| later.iter().any(|action| matches!(action, Action::Role(own) if own == role));
        let from = if revision.roles.iter().all(reached) { reenter } else { &flow.start };
        self.emit(Event::Heard(Heard { ids: revision.remarks.iter().map(|remark| remark.id.clone()).collect() }));
        self.emit(Event::Continued(Continued {
            by: command.by.clone(),
            revision: Some(revision),
            steered: true,
            ..Continued::default()
        }));
        self.move_to(&command.pool);
        self.redirect(from);
        Ok(())
    }

    /// A role that is not cast sits out, unless work is sent back to it.
    pub(super) fn skips(&self, role: &str) -> bool {
        let reviews = self.context.playbook.cast[role].reviews;
        self.run.revision.as_ref().is_some_and(|revision| {
            let out = revision.cast.as_ref().is_some_and(|cast| !cast.iter().any(|own| own == role));
            out && (reviews || (revision.named && self.run.objections().is_empty()))
        })
    }

    /// At the first review of a revision for which nobody has named the roles.
    pub(super) fn choose_reviewers(&mut self, step: &Step) {
        let role = |action: &Action| match action {
            Action::Role(role) if self.context.playbook.cast[role].reviews => Some(role.clone()),
            _ => None,
        };
        let reviewers: Vec<String> = step.actions().iter().filter_map(role).collect();
        let run = &*self.run;
        let Some(revision) = run.revision.as_ref().filter(|revision| revision.cast.is_none() && !reviewers.is_empty())
        else {
            return;
        };
        let claim = run.last_written().map(|turn| turn.output()["revision"].clone()).unwrap_or_default();
        let spelled_out = claim["spelled_out"].as_bool().unwrap_or(revision.precise);
        let concerned =
            |role: &&String| claim["concerns"].as_array().is_some_and(|roles| roles.iter().any(|own| own == *role));
        let concerned: Vec<String> = reviewers.iter().filter(concerned).cloned().collect();
        let removes_tests = run.last_written().is_some_and(|turn| !turn.removed_tests().is_empty());
        let (roles, why) = match (revision.lines, spelled_out) {
            _ if removes_tests => (reviewers, say(run, "it removes tests", "テストを削除するため")),
            (..=SMALL, true) if run.open_findings().iter().all(|finding| !finding.must_fix()) => (
                Vec::new(),
                say(run, "it is small, and you spelled it out", "小さな変更で、内容が具体的に指定されているため"),
            ),
            (..=SMALL, _) => (reviewers, say(run, "it took some judgement", "判断を伴う変更のため")),
            _ if concerned.is_empty() => (reviewers, say(run, "it is not small", "小さな変更ではないため")),
            _ => (
                concerned,
                say(
                    run,
                    "it is not small, and these are the reviewers that it concerns",
                    "小さな変更ではなく、これらのレビューに関わるため",
                ),
            ),
        };
        let who = if roles.is_empty() {
            say(run, "the checks alone", "チェックのみ").to_owned()
        } else {
            roles.join(", ")
        };
        let text = format!(
            "{} {who}: {why} ({} {})",
            say(run, "the revision goes to", "修正の確認:"),
            revision.lines,
            say(run, "lines changed", "行の変更")
        );
        self.queue([Write::comment(format!("cast-{}", self.run.visits.len()), Venue::Pull, text.clone())]);
        self.note(text);
        self.emit(Event::Cast(Cast { roles }));
    }
}
