//! The only way in which a run changes, live or on replay.

use atta_wire::event::Kind;
use atta_wire::report::Body;
use atta_wire::{CheckStatus, Continued, FailureKind, Job, Left, Ordered, Record, Report, RoleResult, Verdict, left};

use super::{Attempt, OpenDispute, Position, Product, Run, Status, Stretch, Turn, Visit};
use crate::checks;

impl Run {
    pub fn apply(&mut self, record: &Record) {
        self.begin_record(record.at, &record.command);
        record.events.iter().filter_map(|event| event.kind.as_ref()).for_each(|event| self.evolve(event));
    }

    pub(crate) fn begin_record(&mut self, at: i64, command: &str) {
        self.updated_at = at;
        if !command.is_empty() {
            self.commands.insert(command.to_owned());
        }
    }

    pub(crate) fn evolve(&mut self, event: &Kind) {
        match event {
            Kind::Started(started) => self.start(started),
            Kind::Entered(entered) => {
                let turns =
                    entered.parts.iter().map(|part| Turn { part: part.clone(), product: None, notes: Vec::new() });
                self.visits.push(Visit { path: entered.path.clone(), turns: turns.collect(), outcome: None });
                self.position = Position::Inside;
            }
            Kind::Ordered(ordered) => self.ordered(ordered),
            Kind::Reported(report) => self.reported(report),
            Kind::Settled(settled) => {
                let attempt = self.attempt_mut(settled.attempt);
                (attempt.spend, attempt.unsettled) = (settled.spend.clone(), false);
            }
            Kind::Judged(judged) => {
                if let Some(visit) = self.visits.last_mut() {
                    visit.turns[0].product = Some(Product::Judged(judged.clone()));
                }
            }
            Kind::Left(left) => self.left(left),
            Kind::Redirected(redirected) => self.position = Position::Before(redirected.step.clone()),
            Kind::Halting(halt) => (self.halting, self.sleep) = (Some(halt.clone()), None),
            Kind::Slept(sleep) => self.sleep = Some(sleep.clone()),
            Kind::Woke(woke) => {
                self.sleep = None;
                if woke.early {
                    self.stretch.hastened = self.attempts.len();
                }
            }
            Kind::Cleared(cleared) => {
                self.cleared.extend(cleared.keys.iter().cloned());
                self.withheld = None;
            }
            Kind::Halted(halt) => (self.halting, self.halt, self.halts) = (None, Some(halt.clone()), self.halts + 1),
            Kind::Continued(continued) => self.continued(continued),
            Kind::Moved(moved) => self.pool.clone_from(&moved.pool),
            Kind::Assumed(assumed) => {
                self.assumptions.clone_from(&assumed.assumptions);
                self.asked.extend_from_slice(&assumed.asked);
            }
            Kind::Ruled(ruled) => {
                let waived = self.findings.iter().filter(|finding| ruled.waived.contains(&finding.id));
                self.notes.extend(waived.map(|finding| format!("a person waived {}: {}", finding.id, finding.text)));
                self.waived.extend(ruled.waived.iter().cloned());
                self.upheld.extend(ruled.upheld.iter().cloned());
                self.disputes.retain(|_, dispute| !dispute.stands);
            }
        }
    }

    fn attempt_mut(&mut self, number: u32) -> &mut Attempt {
        &mut self.attempts[number as usize - 1]
    }

    fn ordered(&mut self, ordered: &Ordered) {
        let in_step = matches!(ordered.job(), Job::Role | Job::Checks);
        self.attempts.push(Attempt {
            number: ordered.attempt,
            job: ordered.job(),
            turn: in_step.then(|| (self.visits.len() - 1, ordered.part as usize)),
            lane: ordered.lane.clone(),
            status: Status::Open,
            spend: None,
            ordered_at: self.updated_at,
            ended_at: None,
            unsettled: false,
        });
    }

    fn reported(&mut self, report: &Report) {
        let now = self.updated_at;
        let attempt = self.attempt_mut(report.attempt);
        (attempt.status, attempt.spend, attempt.ended_at) = (Status::Succeeded, report.spend.clone(), Some(now));
        if let Some(Body::Failure(failure)) = &report.body {
            (attempt.status, attempt.unsettled) =
                (Status::Failed(failure.clone()), failure.kind() == FailureKind::Lost);
        }
        let turn = attempt.turn;
        for caveat in &report.caveats {
            if !self.notes.contains(caveat) {
                self.notes.push(caveat.clone());
            }
        }
        if let Some(checkpoint) = &report.checkpoint {
            self.head = checkpoint.clone();
        }
        let Some((visit, turn)) = turn else { return self.chore_reported(report) };
        let turn = &mut self.visits[visit].turns[turn];
        turn.notes.extend_from_slice(&report.notes);
        match &report.body {
            Some(Body::Checks(result)) => turn.product = Some(Product::Checks(result.clone())),
            Some(Body::Role(result)) => {
                turn.product = Some(Product::Role(result.clone()));
                let role = turn.part.role.clone();
                self.track_findings(&role, result);
            }
            _ => {}
        }
    }

    fn chore_reported(&mut self, report: &Report) {
        if matches!(report.body, Some(Body::Checks(_))) {
            for notes in [&mut self.notes, &mut self.circumstances] {
                notes.retain(|note| !note.contains("` already fails on the base"));
            }
        }
        let known = self.notes.len();
        self.notes.extend_from_slice(&report.notes);
        match &report.body {
            Some(Body::Checks(result)) if checks::unrunnable(result).is_none() => {
                let failed = result.checks.iter().filter(|check| check.status() == CheckStatus::Failed);
                self.notes.extend(
                    failed.map(|check| format!("check `{}` already fails on the base ({})", check.name, check.detail)),
                );
                self.baseline = Some(result.clone());
            }
            Some(Body::Published(published)) => {
                if published.branch != self.branch {
                    self.former_branches.push(std::mem::replace(&mut self.branch, published.branch.clone()));
                }
                self.published = Some(self.head.clone());
            }
            Some(Body::Withheld(withheld)) => {
                self.withheld = Some((self.head.commit.clone(), withheld.concerns.clone()))
            }
            Some(Body::Adopted(adopted)) => {
                self.published.clone_from(&adopted.tip);
                self.stretch.owes_adoption = false;
            }
            _ => {}
        }
        self.circumstances.extend_from_slice(&self.notes[known..]);
    }

    fn track_findings(&mut self, role: &str, result: &RoleResult) {
        for finding in &result.findings {
            match self.findings.iter_mut().find(|known| known.id == finding.id) {
                Some(known) => known.clone_from(finding),
                None => self.findings.push(finding.clone()),
            }
        }
        if matches!(result.verdict(), Verdict::Done | Verdict::Reject) {
            let known = &self.findings;
            self.disputes.retain(|id, dispute| {
                let raised_again = result.findings.iter().any(|finding| finding.id == *id && finding.must_fix());
                dispute.stands |= raised_again;
                raised_again || known.iter().any(|finding| finding.id == *id && finding.role != role)
            });
        }
        for dispute in &result.disputes {
            self.disputes
                .insert(dispute.finding.clone(), OpenDispute { reason: dispute.reason.clone(), stands: false });
        }
    }

    fn left(&mut self, left: &Left) {
        let blocking = if left.counted { self.blocking() } else { Default::default() };
        let Some(visit) = self.visits.last_mut() else { return };
        visit.outcome = Some(left.outcome.clone());
        match &left.target {
            Some(left::Target::Step(step)) => {
                if left.counted {
                    self.stretch.passes.entry((visit.path.clone(), left.outcome.clone())).or_default().push(blocking);
                    if !self.objections().is_empty() {
                        self.stretch.rejected.insert((step.clone(), self.head.tree.clone()));
                    }
                }
                self.position = Position::Before(step.clone());
            }
            Some(left::Target::End(end)) => self.position = Position::End(end.clone()),
            None => {}
        }
    }

    fn continued(&mut self, continued: &Continued) {
        self.halt = None;
        self.replies.extend(continued.reply.clone());
        self.added_usd += continued.added_usd;
        if !continued.release.is_empty() {
            self.release.clone_from(&continued.release);
            self.baseline = None;
            self.withheld = None;
        }
        self.stretch = Stretch {
            first_attempt: self.attempts.len(),
            // Also after a publish that failed, since a person may have made or moved the branch.
            owes_adoption: self.attempts.iter().any(|attempt| attempt.job == Job::Publish),
            steered: continued.steered,
            ..Stretch::default()
        };
    }
}
