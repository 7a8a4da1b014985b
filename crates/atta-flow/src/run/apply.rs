//! The only way in which a run changes, live or on replay.

use atta_wire::event::Kind;
use atta_wire::report::Body;
use atta_wire::{
    CheckResult, CheckStatus, Continued, FailureKind, Halt, Job, Judged, Left, Ordered, Record, Reply, Report,
    Revision, RoleResult, State, Verdict, left,
};

use super::{Attempt, OpenDispute, Position, Product, Revising, Run, Status, Stretch, Turn, Visit};
use crate::features::checks;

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
                let turn = |part: &atta_wire::Part| {
                    let product =
                        part.skipped.then(|| Product::Judged(Judged::new("skipped", "left out of this revision")));
                    Turn { part: part.clone(), product, notes: Vec::new() }
                };
                let (path, turns) = (entered.path.clone(), entered.parts.iter().map(turn).collect());
                self.visits.push(Visit {
                    path,
                    at: self.updated_at,
                    tree: self.head.tree.clone(),
                    turns,
                    outcome: None,
                });
                self.position = Position::Inside;
            }
            Kind::Ordered(ordered) => self.ordered(ordered),
            Kind::Reported(report) => self.reported(report),
            Kind::Settled(settled) => {
                let attempt = self.attempt_mut(settled.attempt);
                (attempt.spend, attempt.unsettled) = (settled.spend.clone(), false);
            }
            Kind::Judged(judged) => self.judged(judged),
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
            Kind::Accepted(accepted) => self.approvals.extend_from_slice(&accepted.approvals),
            Kind::Halted(halt) => self.halted(halt),
            Kind::Retracked(retracked) => {
                self.canary_workers = false;
                if retracked.wholly {
                    atta_wire::STABLE_TRACK.clone_into(&mut self.track);
                }
            }
            Kind::Sighted(sighting) => self.outside.sighted(sighting, self.updated_at),
            Kind::Queued(write) => self.outside.queued.push(write.clone()),
            Kind::Heard(heard) => self.outside.hear(&heard.ids),
            Kind::Reopened(reopened) if reopened.briefly => {
                (self.halting, self.halts) = (self.halt.take(), self.halts - 1)
            }
            Kind::Reopened(_) => (self.halt, self.stretch.owes_adoption) = (None, true),
            Kind::Cast(cast) => self.revision.iter_mut().for_each(|revision| revision.cast = Some(cast.roles.clone())),
            Kind::FellBehind(_) => self.stretch.owes_adoption = true,
            Kind::Sealed(_) => {
                (self.reference, self.sealed) = (self.latest_checks(), Some(self.head.clone()));
                let item = self.item().unwrap_or("1").to_owned();
                for proof in self.proofs.iter_mut().filter(|proof| proof.item == item && proof.commit.is_empty()) {
                    proof.commit.clone_from(&self.head.commit);
                }
            }
            Kind::Drafted(draft) => self.draft = Some(draft.clone()),
            Kind::Proposed(proposed) => self.proposals.clone_from(&proposed.proposals),
            Kind::Decided(decided) => self.decisions.push(decided.clone()),
            Kind::Noted(noted) => self.notes.push(noted.text.clone()),
            Kind::Continued(continued) => self.continued(continued),
            Kind::Moved(moved) => self.pool.clone_from(&moved.pool),
            Kind::Assumed(assumed) => {
                self.assumed.retain(|(step, _)| *step != assumed.step);
                self.assumed.push((assumed.step.clone(), assumed.assumptions.clone()));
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

    fn halted(&mut self, halt: &Halt) {
        let (now, done) = (self.updated_at, halt.state() == State::Done);
        (self.halting, self.halt, self.halts, self.sleep) = (None, Some(halt.clone()), self.halts + 1, None);
        self.revision.take_if(|_| done);
        let badly =
            matches!(halt.state(), State::Failed | State::Stopped) && !super::SHARED_STOPS.contains(&&*halt.reason);
        (self.halted_at, self.done_at) = (now, self.done_at.or(done.then_some(now)));
        self.ended = self.ended.or((done || badly).then_some((now, badly)));
    }

    fn latest_checks(&self) -> Vec<CheckResult> {
        self.turns().rev().map(Turn::checks).find(|checks| !checks.is_empty()).unwrap_or_default().to_vec()
    }

    fn judged(&mut self, judged: &Judged) {
        let Some(visit) = self.visits.last_mut() else { return };
        visit.turns[0].product = Some(Product::Judged(judged.clone()));
        self.findings.extend_from_slice(&judged.findings);
        let remarks = judged.findings.iter().filter_map(|finding| finding.remark.clone());
        self.outside.taken.extend(remarks);
        self.conflicts.extend_from_slice(&judged.conflicts);
        for proof in &judged.proofs {
            self.proofs.retain(|known| known.item != proof.item);
            self.proofs.push(proof.clone());
        }
        // What CI, a bot or the base calls for is reviewed in full.
        self.revision.take_if(|_| judged.objects);
    }

    fn attempt_mut(&mut self, number: u32) -> &mut Attempt {
        &mut self.attempts[number as usize - 1]
    }

    fn ordered(&mut self, ordered: &Ordered) {
        let in_step = matches!(ordered.job(), Job::Role | Job::Checks | Job::Merge | Job::Evidence);
        self.attempts.push(Attempt {
            number: ordered.attempt,
            job: ordered.job(),
            turn: in_step.then(|| (self.visits.len() - 1, ordered.part as usize)),
            lane: ordered.lane.clone(),
            pool: ordered.pool.clone(),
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
        if let Some(base) = &report.base {
            (self.base, self.baseline) = (base.clone(), None);
            self.proved.iter_mut().for_each(|(_, checks)| checks.clear());
        }
        self.revision.iter_mut().for_each(|revision| revision.lines += report.lines);
        self.outside.reported(report, now);
        let Some((visit, turn)) = turn else { return self.chore_reported(report) };
        let turn = &mut self.visits[visit].turns[turn];
        turn.notes.extend_from_slice(&report.notes);
        if turn.part.writes {
            self.left_out.retain(|path, _| !report.files.contains(path));
            self.left_out.extend(report.left_out.iter().map(|left| (left.path.clone(), left.why.clone())));
        }
        match &report.body {
            Some(Body::Checks(result)) => turn.product = Some(Product::Checks(result.clone())),
            Some(Body::Role(result)) => {
                turn.product = Some(Product::Role(result.clone()));
                let role = turn.part.role.clone();
                if turn.part.writes && result.verdict() == Verdict::Done {
                    self.conflicts.clear();
                }
                self.track_findings(&role, result);
            }
            Some(Body::Judged(judged)) => self.judged(judged),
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
            Some(Body::Behind(_)) => self.stretch.owes_adoption = true,
            Some(Body::Published(published)) if published.aside => {
                self.aside = Some((published.branch.clone(), self.head.commit.clone()))
            }
            Some(Body::Published(published)) if !published.branch.is_empty() => {
                self.sealed = None;
                if published.branch != self.branch {
                    self.former_branches.push(std::mem::replace(&mut self.branch, published.branch.clone()));
                }
                self.published = Some(self.head.clone());
                self.outside.pushed.insert(self.head.commit.clone());
                self.outside.pushed_at = self.updated_at;
            }
            Some(Body::Withheld(withheld)) => {
                self.withheld = Some((self.head.commit.clone(), withheld.concerns.clone()))
            }
            Some(Body::Adopted(adopted)) => {
                self.outside.touched |= report.checkpoint.is_some();
                self.outside.pushed.extend(adopted.tip.iter().map(|tip| tip.commit.clone()));
                self.published.clone_from(&adopted.tip);
                self.conflicts.extend_from_slice(&adopted.conflicts);
                self.sealed.take_if(|_| report.checkpoint.is_some());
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
        if ["pass", "accept"].contains(&&*left.outcome) && self.proofs.iter().any(|proof| proof.after == self.head.tree)
        {
            self.proved = Some((self.head.clone(), self.latest_checks()));
        }
        let blocking = if left.counted { self.blocking() } else { Default::default() };
        let Some(visit) = self.visits.last_mut() else { return };
        visit.outcome = Some(left.outcome.clone());
        self.finished.extend((!left.finished.is_empty()).then(|| left.finished.clone()));
        match &left.target {
            Some(left::Target::Step(step)) => {
                if left.counted {
                    self.stretch.passes.entry(left.edge.clone()).or_default().push(blocking);
                    if !left.patient && !self.objections().is_empty() {
                        self.stretch.rejected.insert((step.clone(), self.head.tree.clone()));
                    }
                }
                self.position = Position::Before(step.clone());
            }
            Some(left::Target::End(end)) => self.position = Position::End(end.clone()),
            None => {}
        }
    }

    fn revised(&mut self, revision: &Revision) {
        let wish = |remark: &atta_wire::Remark| match (remark.file.as_str(), remark.line) {
            ("", _) => remark.text.clone(),
            (file, None) => format!("On {file}: {}", remark.text),
            (file, Some(line)) => format!("On {file}:{line}: {}", remark.text),
        };
        let said = || revision.remarks.iter().filter(|remark| !remark.text.trim().is_empty());
        let wishes: Vec<String> = said().map(wish).collect();
        self.replies.extend(wishes.iter().map(|text| Reply { text: text.clone(), ..Reply::default() }));
        self.outside.taken.extend(said().filter(|remark| !remark.thread.is_empty()).cloned());
        self.outside.touched = true;
        let precise = said().all(|remark| !remark.file.is_empty() || remark.text.contains(['`', '"', '「']));
        let named = !revision.roles.is_empty();
        self.revision =
            Some(Revising { wishes, precise, cast: named.then(|| revision.roles.clone()), named, lines: 0 });
    }

    fn continued(&mut self, continued: &Continued) {
        let what = match &continued.reply {
            Some(reply) if reply.choice.is_empty() => "answered".to_owned(),
            Some(reply) => format!("chose {}", reply.choice),
            None if continued.added_usd > 0.0 => format!("carried it on with ${:.2} more", continued.added_usd),
            None => if continued.revision.is_some() { "asked for a revision" } else { "carried it on" }.to_owned(),
        };
        self.acts.push((self.updated_at, continued.by.clone(), what));
        let asked_about_edit = self.halt.as_ref().is_some_and(|halt| halt.reason == crate::engine::TICKET_CHANGED);
        self.outside.ticket_closed = false;
        let asked_about_ci =
            self.halt.as_ref().is_some_and(|halt| halt.reason == crate::features::pull_request::next_action::CI);
        let asked_about_proof = self.halt.as_ref().is_some_and(|halt| halt.reason == crate::engine::UNPROVEN);
        let asked_about_left_out = self.halt.as_ref().is_some_and(|halt| halt.reason == crate::engine::UNCOMMITTED);
        if asked_about_left_out && continued.reply.as_ref().is_some_and(|reply| !reply.choice.is_empty()) {
            let note = |(path, why)| format!("{} accepted that atta did not commit `{path}`: {why}", continued.by);
            self.notes.extend(std::mem::take(&mut self.left_out).into_iter().map(note));
        }
        (self.halt, self.sleep) = (None, None);
        continued.revision.iter().for_each(|revision| self.revised(revision));
        match &continued.reply {
            Some(reply) if asked_about_edit => match self.outside.edited.take() {
                Some(edited) if reply.choice == "restart" => self.take_edit(edited),
                edited => self.task.digest = edited.unwrap_or_default().digest,
            },
            // That is no matter for the roles.
            Some(reply) if asked_about_ci && reply.choice == "accept" => {
                self.outside.excused.clone_from(&self.head.commit)
            }
            Some(reply) if asked_about_proof && reply.text.is_empty() => {}
            // The person may have mended the cause.
            None if asked_about_proof => self.baseline = None,
            reply => self.replies.extend(reply.clone().filter(|_| !asked_about_ci)),
        }
        self.added_usd += continued.added_usd;
        if !continued.release.is_empty() {
            self.release.clone_from(&continued.release);
            self.baseline = None;
            self.withheld = None;
        }
        self.stretch = Stretch {
            first_attempt: self.attempts.len(),
            began: self.updated_at,
            // Also after a publish that failed, since a person may have made or moved the branch.
            owes_adoption: self.attempts.iter().any(|attempt| attempt.job == Job::Publish),
            steered: continued.steered,
            ..Stretch::default()
        };
    }
}
