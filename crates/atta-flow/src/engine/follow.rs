//! The steps that offer the work as a pull request and follow it, and what news from the forge does to a run.

use atta_text::markdown::inert;
use atta_wire::event::Kind as Event;
use atta_wire::write::Kind as Wanted;
use atta_wire::{
    Behind, Halt, Job, Judged, PullState, Remark, Reopened, Sighting, State, ThreadReply, TicketNews, Venue, Woke,
    Write,
};

use super::Decision;
use crate::definition::{Effect, Kind};
use crate::features::pull_request::next_action::{CI, Stance, stance};
use crate::features::pull_request::outbox;
use crate::features::review::gates::say;
use crate::run::{Outside, Position, READY};

impl Decision<'_> {
    pub(super) fn is_watching(&self) -> bool {
        let step = self.run.step().filter(|_| self.run.position == Position::Inside && self.run.halting.is_none());
        step.is_some_and(|path| matches!(self.step_at(path).kind, Kind::Wait))
    }

    pub(super) fn queue(&mut self, writes: impl IntoIterator<Item = Write>) -> bool {
        let new: Vec<Write> = writes.into_iter().filter(|write| !self.run.outside.has_queued(&write.key)).collect();
        let any = !new.is_empty();
        new.into_iter().for_each(|write| self.emit(Event::Queued(write)));
        any
    }

    /// It is reached only when nothing is owed, so each way through either queues more or ends the step.
    pub(super) fn effect(&mut self, effect: Effect) {
        let (outlet, visit) = (&self.context.playbook.outlet, self.run.visits.len() - 1);
        let url = self.run.outside.pull.as_ref().map(|pull| pull.url.clone());
        match (effect, url) {
            (Effect::PullRequest, _) if !self.run.concerns().is_empty() => self.halt(self.screen_question()),
            (Effect::PullRequest, None) => {
                self.rule(Judged::new("local", "the result is a branch, with no pull request"))
            }
            (Effect::PullRequest, Some(url)) => {
                let replies: Vec<Write> = self.run.outside.taken.iter().map(|remark| self.reply_to(remark)).collect();
                if !self.queue(replies) {
                    self.rule(Judged::new("done", url));
                }
            }
            (Effect::Ready, None) => self.rule(Judged::new("done", "there is no pull request")),
            (Effect::Ready, Some(url)) => {
                let (key, commit) =
                    (format!("{READY}-{visit}-{:.10}", self.run.head.commit), self.run.head.commit.clone());
                let comment =
                    Write::comment(format!("{key}-comment"), Venue::Pull, outbox::ready_comment(self.run, outlet));
                if !self.queue([Write::new(key, Wanted::Undraft(commit)), comment]) {
                    self.rule(Judged::new("done", url));
                }
            }
            (Effect::MergeBase, _) => self.delegate(Job::Merge),
            (Effect::Commit, _) => self.commit_item(),
            (Effect::Ticket, _) => self.hand_over_ticket(),
            (Effect::FileTasks, _) => self.file_tasks(),
            (Effect::FileIssue, _) => self.file_issue(),
            (Effect::SearchTickets, _) => self.search_tickets(),
            (Effect::PostReport, _) => self.post_report(),
        }
    }

    fn reply_to(&self, remark: &Remark) -> Write {
        let run = &*self.run;
        let finding =
            run.findings.iter().find(|finding| finding.remark.as_ref().is_some_and(|own| own.id == remark.id));
        let said = |output: serde_json::Value| {
            let mut replies = output["replies"].as_array()?.iter();
            Some(
                replies.find(|reply| finding.is_some_and(|finding| reply["finding"] == finding.id))?["text"]
                    .as_str()?
                    .to_owned(),
            )
        };
        let explained =
            run.turns().rev().filter(|turn| turn.part.writes).find_map(|turn| said(turn.output())).unwrap_or_default();
        let (dispute, worked) =
            (finding.and_then(|finding| run.disputes.get(&finding.id)), run.outside.worked_on.contains(&remark.id));
        let settled = dispute.is_some() || worked || !explained.is_empty();
        let body = match dispute {
            Some(dispute) => format!("{} {}", say(run, "Left as it is:", "変更しません:"), inert(&dispute.reason)),
            None if settled => format!(
                "{} {:.10}. {}",
                say(run, "Taken up in", "対応しました。コミット:"),
                run.head.commit,
                inert(&explained)
            ),
            None => say(
                run,
                "This file has not been changed for this; see the latest hand-over.",
                "この指摘についてファイルは変更されていません。最新の引き継ぎを参照してください。",
            )
            .to_owned(),
        };
        let (key, body) = (Outside::reply_key(remark), body.trim_end().to_owned());
        match remark.thread.clone() {
            thread if thread.is_empty() => {
                Write::comment(key, Venue::Pull, format!("{}: {body}", finding.map_or("", |finding| &finding.id)))
            }
            // A person's thread is theirs to resolve.
            thread => {
                Write::new(key, Wanted::Reply(ThreadReply { thread, body, resolve: finding.is_some() && settled }))
            }
        }
    }

    fn stance(&self, excused: bool) -> Stance {
        match (&self.context.playbook.outlet.forge, &self.run.outside.pull) {
            (Some(rules), Some(_)) => stance(self.run, rules, self.context.now, excused),
            _ => Stance::Outcome(Judged::new("clean", "there is no pull request"), Vec::new()),
        }
    }

    pub(super) fn watch(&mut self) {
        match self.stance(self.run.outside.excused == self.run.head.commit) {
            Stance::Outcome(judged, notes) => {
                notes.into_iter().for_each(|note| self.note(note));
                self.rule(judged);
            }
            Stance::Act(writes) => drop(self.queue(writes)),
            Stance::Rest(sleep) => self.emit(Event::Slept(sleep)),
            Stance::Ask(halt) => self.halt(halt),
            Stance::Adopt => self.emit(Event::FellBehind(Behind {})),
        }
    }

    pub(super) fn sighted(&mut self, sighting: &Sighting) {
        let outside = &self.run.outside;
        let pull = sighting
            .pull
            .clone()
            .filter(|pull| outside.pull.as_ref().is_some_and(|known| known.number == pull.number && known != pull));
        let remarks: Vec<Remark> = sighting.remarks.iter().filter(|remark| outside.is_new(remark)).cloned().collect();
        let known = TicketNews { closed: outside.ticket_closed, edited: outside.edited.clone() };
        let ticket = sighting.ticket.clone().filter(|news| *news != known && outbox::minds_ticket(self.run));
        // One that was on its way while a person answered must not ask again.
        let ticket =
            ticket.filter(|news| news.edited.as_ref().is_none_or(|edited| edited.digest != self.run.task.digest));
        if outside.pull_has_ended() || (pull.is_none() && remarks.is_empty() && ticket.is_none()) {
            return;
        }
        self.emit(Event::Sighted(Sighting { pull, remarks, ticket }));
        let watch = self
            .run
            .visits
            .iter()
            .rev()
            .map(|visit| &visit.path)
            .find(|path| self.flow().find(path).is_some_and(|step| matches!(step.kind, Kind::Wait)))
            .cloned();
        let troubled = |pull: &atta_wire::Pull| {
            let failed = pull.ci.iter().any(|check| check.state() == atta_wire::CiState::Failed && !check.inherited);
            failed
                || pull.mergeable == Some(false)
                || pull.findings.iter().any(|remark| self.run.outside.awaits_reply(remark))
        };
        let trouble = match self.stance(self.run.outside.excused == self.run.head.commit) {
            Stance::Outcome(judged, _) => ["fix", "conflict"].contains(&judged.outcome.as_str()),
            Stance::Act(writes) => writes.iter().any(|write| matches!(write.kind, Some(Wanted::Rerun(_)))),
            Stance::Adopt => self.run.outside.pull.as_ref().is_some_and(troubled),
            _ => false,
        };
        match (self.run.halt.as_ref().map(|halt| (halt.state(), halt.reason.as_str())), watch) {
            _ if self.run.outside.pull_has_ended() => self.pull_ended(),
            _ if self.run.outside.ticket_closed => self.mind_closure(),
            (None, _) if self.run.sleep.is_some() && self.is_watching() => {
                self.emit(Event::Woke(Woke { early: false }))
            }
            // The question has answered itself.
            (Some((State::Waiting, CI)), _) if !matches!(self.stance(false), Stance::Ask(_)) => {
                self.emit(Event::Reopened(Reopened { briefly: false }))
            }
            (Some((State::Done, "completed")), Some(watch)) if trouble => {
                self.emit(Event::Reopened(Reopened { briefly: false }));
                self.redirect(&watch);
            }
            _ => {}
        }
    }

    /// A merge or a close ends the work, wherever it is.
    pub(super) fn pull_ended(&mut self) {
        let Some(halt) = self.pull_ending() else { return };
        match self.run.halt {
            Some(_) => {
                self.emit(Event::Reopened(Reopened { briefly: true }));
                self.emit(Event::Halting(halt));
            }
            None if !self.is_watching() => self.emit(Event::Halting(halt)),
            None if self.run.sleep.is_some() => self.emit(Event::Woke(Woke { early: true })),
            None => {}
        }
    }

    pub(super) fn pull_ending(&self) -> Option<Halt> {
        let pull = self.run.outside.pull.as_ref()?;
        let lost = if pull.head == self.run.head.commit || !self.run.unpublished() {
            ""
        } else {
            "; `atta diff` has later work that it lacks"
        };
        match pull.state() {
            PullState::Merged => Some(Halt::new(State::Done, "merged", format!("the pull request was merged{lost}"))),
            PullState::Closed => Some(Halt::new(State::Cancelled, "closed", "the pull request was closed")),
            _ => None,
        }
    }
}
