//! Passes each event to the parts that it concerns. This is the only way in which a run changes, live or on replay.

use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::{
    CheckStatus, ChecksResult, Continued, Judged, LOG_FORMAT, Left, Note, NoteKind, Part, Record, Reply, Report, State,
    Via, left,
};

use super::contest::Contest;
use super::history::{Deed, PartRef, Seen};
use super::round::PartResult;
use super::state::Run;
use super::status::Position;
use super::{legacy, text};
use crate::model::{
    Halt, ItemKey, Job, KeyRole, LaneName, Micros, Question, StepOutcome, StepPath, Write, WriteKey, check_results,
};

/// A record that must not be applied, because the run would then differ from what its log says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UnreadableRecord {
    /// The record has a newer format, or an event that this version does not know.
    Newer,
    /// The log does not begin with exactly one start.
    Damaged,
}

/// Applies the next record of a log. `run` is `None` before the first one. After an error, `run` is unchanged.
pub fn apply(run: &mut Option<Run>, record: &Record) -> Result<(), UnreadableRecord> {
    let known = record.events.iter().map(|event| event.kind.as_ref().filter(|event| is_known(event)));
    let events: Vec<&Event> =
        known.collect::<Option<_>>().filter(|_| record.format <= LOG_FORMAT).ok_or(UnreadableRecord::Newer)?;
    let (started, rest) = match events.as_slice() {
        [Event::Started(started), rest @ ..] if run.is_none() => (Some(started), rest),
        all => (None, all),
    };
    if rest.iter().any(|event| matches!(event, Event::Started(_))) {
        return Err(UnreadableRecord::Damaged);
    }
    let run = match started {
        Some(started) => run.insert(Run::new(started, Micros(record.at))),
        None => run.as_mut().ok_or(UnreadableRecord::Damaged)?,
    };
    run.begin_record(record);
    rest.iter().for_each(|event| run.evolve(event));
    Ok(())
}

/// Protobuf reads a variant that it does not know as an absent one.
fn is_known(event: &Event) -> bool {
    let has_unknown_part = matches!(event, Event::Ordered(one) if Job::from_stored(one.job()).and(LaneName::parse(&one.lane)).is_none())
        || matches!(event, Event::Reported(report) if report.body.is_none())
        || matches!(event, Event::Queued(write) if write.kind.is_none())
        || matches!(event, Event::Left(left) if left.target.is_none())
        || matches!(event, Event::Halting(halt) | Event::Halted(halt) if halt.state() == State::Unspecified);
    !has_unknown_part
}

impl Run {
    pub(crate) fn begin_record(&mut self, record: &Record) {
        self.status.apply_time(Micros(record.at));
        self.history.apply_command(&record.command);
    }

    pub(crate) fn evolve(&mut self, event: &Event) {
        let now = self.status.updated_at;
        match event {
            // `Run::new` has taken this event in.
            Event::Started(_) => {}
            Event::Entered(entered) => {
                self.history.apply_entered(entered, &self.work.head.tree, now);
                self.status.apply_position(Position::Inside);
                self.steers.apply_turn(entered.parts.iter().any(|part| !part.role.is_empty()));
                entered.parts.first().into_iter().for_each(|part| self.contest_moved(part));
            }
            Event::Ordered(ordered) => {
                if let Some((job, lane)) = Job::from_stored(ordered.job()).zip(LaneName::parse(&ordered.lane)) {
                    self.history.apply_ordered(ordered, job, lane, now);
                    self.steers.apply_turn(job == Job::Role);
                }
            }
            Event::Reported(report) => self.reported(report, now),
            Event::Settled(settled) => self.history.apply_settled(settled),
            Event::Judged(judged) => self.judged(judged),
            Event::Left(left) => self.left(left),
            Event::Redirected(to) => self.status.apply_position(Position::Before(StepPath::from(&to.step))),
            Event::Halting(halt) => {
                self.note_cancellation(halt, now);
                self.status.apply_halting(halt.into());
            }
            Event::Halted(halt) => {
                self.note_cancellation(halt, now);
                self.status.apply_halted(halt.into());
                if halt.state() == State::Done {
                    self.dialogue.end_revision();
                }
            }
            Event::Slept(sleep) => self.status.apply_sleep(Some(sleep.into())),
            Event::Woke(woke) => {
                self.status.apply_sleep(None);
                if woke.early {
                    self.history.apply_early_wake();
                }
            }
            Event::Reopened(reopened) if reopened.briefly => self.status.apply_brief_reopening(),
            Event::Reopened(_) => {
                self.status.apply_sleep(None);
                self.history.apply_adoption_due(true);
            }
            Event::Continued(continued) => self.continued(continued, now),
            Event::Steered(steered) => {
                let has_session = self.open_attempts().any(|attempt| attempt.job == Job::Role);
                let steer = self.steers.apply_steered(steered, self.history.attempts.len(), has_session);
                self.dialogue.apply_reply(&steer);
                self.history.apply_steered(&steered.by, steer, self.seen(steered.via(), ""), now);
            }
            Event::Moved(moved) => self.placement.apply_moved(moved),
            Event::Retracked(retracked) => self.placement.apply_retracked(retracked),
            Event::FellBehind(_) => self.history.apply_adoption_due(true),
            Event::Cleared(cleared) => self.work.apply_cleared(cleared),
            Event::Accepted(accepted) => self.evidence.apply_accepted(accepted),
            Event::ItemCommitted(_) => {
                let item = self.item().unwrap_or_else(ItemKey::only);
                self.evidence.apply_item_committed(&item, &self.work.head, self.history.latest_checks());
                self.work.apply_item_committed();
            }
            Event::ForgeUpdated(update) => {
                self.pull.apply_update(update, now);
                update.ticket.iter().for_each(|news| self.items.apply_news(news));
            }
            Event::Heard(heard) => self.pull.apply_heard(heard),
            Event::Queued(write) => Write::from_stored(write).into_iter().for_each(|one| self.outbox.apply_queued(one)),
            Event::Answered(_) => {
                self.dialogue.apply_answered().inspect(|revision| self.pull.apply_answered(revision.first_comment));
                self.history.apply_answered();
            }
            Event::Cast(cast) => self.dialogue.apply_cast(cast),
            Event::Noted(noted) => self.dialogue.apply_note(noted.text.clone()),
            Event::Assumed(assumed) => self.dialogue.apply_assumed(assumed),
            Event::Ruled(ruled) => {
                let waived = self.review.findings.iter().filter(|finding| ruled.waived.contains(&finding.id));
                waived.for_each(|finding| self.dialogue.apply_note(text::waived(finding)));
                self.review.apply_ruled(ruled);
            }
            Event::Drafted(draft) => self.results.apply_drafted(draft),
            Event::Proposed(proposed) => self.results.apply_proposed(proposed),
            Event::Decided(decided) => {
                let proposal = self.results.proposals.iter().find(|proposal| proposal.id == decided.proposal);
                let about = proposal.map(|one| format!("{}\n\n{}", one.title, one.text)).unwrap_or_default();
                let deed = if decided.accepted { Deed::AcceptedProposal } else { Deed::RejectedProposal };
                let seen = self.seen(decided.via(), &about);
                self.history.apply_other_action(&decided.by, deed(decided.reason.clone()), seen, now);
                self.results.apply_decided(decided);
            }
        }
    }

    fn seen(&self, via: Via, about: &str) -> Seen {
        Seen { via, commit: self.work.head_commit().to_string(), about: about.to_owned() }
    }

    /// A run that first finishes its work has the same halt twice in its log.
    fn note_cancellation(&mut self, halt: &atta_wire::Halt, now: Micros) {
        let is_known =
            self.status.pending_halt().or(self.status.halt()).is_some_and(|known| known.state == State::Cancelled);
        let older = || legacy::cancellation(halt).filter(|_| !is_known);
        if let Some(cancellation) = halt.cancellation.clone().or_else(older) {
            let seen = self.seen(cancellation.via(), &self.task().title);
            self.history.apply_other_action(&cancellation.by, Deed::Cancelled(cancellation.reason), seen, now);
        }
    }

    fn judged(&mut self, judged: &Judged) {
        let Some(part) = self.history.current_part(0) else { return };
        self.history.apply_result(part, Some(PartResult::Judged(judged.clone())), Vec::new());
        self.review.apply_judged(judged);
        self.pull.apply_judged(judged);
        self.work.apply_judged(judged);
        self.evidence.apply_judged(judged);
        // A change that CI, a bot or the base asks for gets a full review.
        if judged.objects {
            self.dialogue.end_revision();
        }
    }

    fn reported(&mut self, report: &Report, now: Micros) {
        let Some(attempt) = self.history.attempt(report.attempt.into()) else { return };
        let (part, is_grade) = (self.history.part_of(attempt), attempt.job == Job::Grade);
        let (at, role) = (attempt.part, part.map(|part| part.role.clone()).unwrap_or_default());
        let (writes, candidate) = part.map_or((false, 0), |part| (part.writes, part.candidate));
        if let Some(refusals) = &report.refusals {
            let step = self.name_of(attempt).to_owned();
            self.refusals.apply_reported(&step, refusals);
        }
        match writes && candidate > 0 {
            true => self.contest.apply_reported(candidate, report),
            false => self.take_work(report, writes),
        }
        self.history.apply_reported(report, now);
        if self.header.seal.is_some() {
            self.grading.apply_reported(report);
        }
        self.dialogue.apply_caveats(&report.caveats);
        report.ticket.iter().for_each(|news| self.items.apply_news(news));
        if report.base.is_some() {
            self.evidence.apply_new_base();
        }
        for delivery in &report.deliveries {
            let key = WriteKey::parse(&delivery.key);
            if key.role() == KeyRole::TriggersCi {
                self.pull.apply_ci_triggered(now);
            }
            self.outbox.apply_delivery(key, delivery);
        }
        match at {
            Some(at) => self.step_reported(report, at, &role),
            // Roles are shown the notes of upkeep, and these could name hidden tests.
            None if is_grade => {}
            None => self.upkeep_reported(report, now),
        }
        self.pull.apply_reported(report, now);
        if let (Some(Body::Judged(judged)), Some(_)) = (&report.body, at) {
            self.judged(judged);
        }
    }

    fn take_work(&mut self, report: &Report, by_writing_role: bool) {
        self.work.apply_reported(report, by_writing_role);
        self.dialogue.apply_changed_lines(report.lines);
        report.test_owners.iter().for_each(|owners| self.evidence.apply_test_owners(owners));
    }

    /// `part` is the first of a round that has just begun. It may begin a contest, or end one.
    fn contest_moved(&mut self, part: &Part) {
        let Some(at) = self.history.current_part(0) else { return };
        if part.writes && part.candidate > 0 {
            self.contest = Contest::new(at.round, &self.work);
        } else if part.picked > 0 {
            let contest = std::mem::take(&mut self.contest);
            for report in contest.reports_of(part.picked) {
                self.take_work(report, true);
                self.step_reported(report, at, &part.role);
            }
        }
    }

    fn step_reported(&mut self, report: &Report, at: PartRef, role: &str) {
        let notes = legacy::notes(&report.untyped_notes, &report.notes).map(|note| note.text).collect();
        let result = match &report.body {
            Some(Body::Checks(result)) => Some(PartResult::Checks(result.clone())),
            Some(Body::Role(result)) => {
                if self.history.rounds.get(at.round).is_some_and(|round| !round.is_contest()) {
                    self.review.apply_role_result(role, result);
                }
                Some(PartResult::Role(result.clone()))
            }
            // `judged` stores this result, as it does for a step that needs no worker.
            Some(Body::Judged(_)) => None,
            Some(Body::Failure(_) | Body::Published(_) | Body::Withheld(_) | Body::Behind(_) | Body::Adopted(_))
            | None => None,
        };
        self.history.apply_result(at, result, notes);
    }

    fn upkeep_reported(&mut self, report: &Report, now: Micros) {
        self.dialogue.apply_upkeep_notes(legacy::notes(&report.untyped_notes, &report.notes));
        match &report.body {
            Some(Body::Checks(result)) => self.baseline_taken(result),
            Some(Body::Behind(_)) => self.history.apply_adoption_due(true),
            Some(Body::Published(published)) => self.work.apply_published(published, now),
            Some(Body::Withheld(withheld)) => self.work.apply_withheld(&withheld.concerns),
            Some(Body::Adopted(adopted)) => {
                let head_moved = report.checkpoint.is_some();
                self.work.apply_adopted(adopted, head_moved);
                self.pull.apply_adopted(head_moved, now);
                self.history.apply_adoption_due(false);
            }
            Some(Body::Failure(_) | Body::Role(_) | Body::Judged(_)) | None => {}
        }
    }

    fn baseline_taken(&mut self, result: &ChecksResult) {
        self.dialogue.forget_baseline_failures();
        if check_results::unrunnable(result).is_none() {
            let failed = result.checks.iter().filter(|check| check.status() == CheckStatus::Failed);
            let note = |check| Note::new(NoteKind::BaselineFailure, text::baseline_failure(check));
            self.dialogue.apply_upkeep_notes(failed.map(note));
            self.evidence.apply_baseline(Some(result));
        }
    }

    fn left(&mut self, left: &Left) {
        self.evidence
            .apply_outcome(&StepOutcome::named(&left.outcome), &self.work.head, || self.history.latest_checks());
        let blocking = left.counted.then(|| self.blocking_findings());
        self.history.apply_left(left);
        self.items.apply_left(left);
        match &left.target {
            Some(left::Target::Step(step)) => {
                if let Some(blocking) = blocking {
                    self.history.apply_counted_pass(&left.edge, blocking);
                    if !left.has_fallback && !self.objections().is_empty() {
                        self.history.apply_rejection(step.into(), &self.work.head.tree);
                    }
                }
                self.status.apply_position(Position::Before(step.into()));
            }
            Some(left::Target::End(end)) => self.status.apply_position(Position::End(Halt::from(end))),
            None => {}
        }
    }

    fn continued(&mut self, continued: &Continued, now: Micros) {
        let question = self.status.question();
        let about = match (&continued.reply, &continued.revision) {
            (Some(_), _) => self.results.draft.as_ref().map_or("", |draft| &draft.comment),
            (None, None) => self.status.halt().map_or("", |halt| &halt.message),
            (None, Some(_)) => "",
        };
        let seen = self.seen(continued.via(), about);
        self.status.apply_sleep(None);
        self.history.apply_continued(continued, seen, now);
        self.placement.apply_continued(continued);
        self.items.apply_continued();
        self.dialogue.apply_added_budget(continued.added_usd, continued.added_steps);
        if let Some(revision) = &continued.revision {
            self.dialogue.apply_revision(revision, self.pull.feedback.len());
            self.pull.apply_revision(revision);
        }
        match &continued.reply {
            Some(reply) => self.replied(question.unwrap_or(Question::Open), &continued.by, reply),
            // The person may have fixed what made the check prove nothing.
            None if question == Some(Question::Unproven) => self.evidence.apply_baseline(None),
            None => {}
        }
        if !continued.release.is_empty() {
            self.evidence.apply_baseline(None);
            self.work.apply_new_release();
        }
    }

    /// Roles are shown only the replies that say something about the work.
    fn replied(&mut self, question: Question, by: &str, reply: &Reply) {
        match question {
            Question::TicketChanged if reply.choice == "restart" && self.items.edited.is_some() => self.take_edit(),
            Question::TicketChanged => self.items.ignore_edit(),
            Question::Ci if reply.choice == "accept" => self.pull.apply_ci_accepted(self.work.head_commit()),
            Question::Ci => {}
            Question::Unproven if reply.text.is_empty() => {}
            Question::Uncommitted if !reply.choice.is_empty() => {
                for (path, why) in self.work.give_up_uncommitted() {
                    self.dialogue.apply_note(text::given_up(by, &path, &why));
                }
                self.dialogue.apply_reply(reply);
            }
            Question::SetupSecrets if !reply.choice.is_empty() => {
                // The person was asked about the work as it was when the step began.
                if self.current_round().is_some_and(|round| round.tree == self.work.head.tree) {
                    self.work.apply_setup_approved();
                }
            }
            Question::Open
            | Question::Approval
            | Question::Screen
            | Question::Unproven
            | Question::Uncommitted
            | Question::SetupSecrets => self.dialogue.apply_reply(reply),
        }
    }

    fn take_edit(&mut self) {
        let interrupted = self.item();
        self.items.take_edit(self.history.rounds.len());
        self.evidence.keep_proofs(|proof| self.items.get(&proof.item).is_some());
        // The interrupted item's work would otherwise become part of another item's commit.
        if interrupted.is_some() && interrupted != self.items.next_unfinished() {
            self.work.discard_unfinished_item();
            self.evidence.keep_proofs(|proof| !proof.commit.is_empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use atta_wire::{Message, Noted, Ordered, Started};

    use super::*;

    fn record(events: impl IntoIterator<Item = Event>) -> Record {
        let events = events.into_iter().map(|kind| atta_wire::Event { kind: Some(kind) }).collect();
        Record { format: 1, events, ..Record::default() }
    }

    #[test]
    fn a_record_that_cannot_be_read_whole_is_refused_and_changes_nothing() {
        let (start, note) = (Event::Started(Started::default()), Event::Noted(Noted { text: "n".to_owned() }));
        let mut run = None;
        assert_eq!(apply(&mut run, &record([note.clone()])), Err(UnreadableRecord::Damaged));
        apply(&mut run, &record([start.clone()])).unwrap();
        let before = run.clone();

        // This event has only the field 999, which is an empty message.
        let mut unknown_event = record([note.clone()]);
        unknown_event.events.push(atta_wire::Event::decode([0xba, 0x3e, 0].as_slice()).unwrap());
        let unknown_job =
            Event::Ordered(Ordered { attempt: 1, job: 99, lane: "checks".to_owned(), ..Ordered::default() });
        for (unreadable, error) in [
            (unknown_event, UnreadableRecord::Newer),
            (record([note.clone(), unknown_job]), UnreadableRecord::Newer),
            (Record { format: LOG_FORMAT + 1, ..record([note.clone()]) }, UnreadableRecord::Newer),
            (record([note, start]), UnreadableRecord::Damaged),
        ] {
            assert_eq!((apply(&mut run, &unreadable), &run), (Err(error), &before));
        }
    }
}
