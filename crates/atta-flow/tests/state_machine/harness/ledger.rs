//! The rules that hold in every run. The ledger follows the log by itself, so it shares no mistake with `Run`.

use std::collections::{BTreeMap, BTreeSet};

use atta_wire::event::Kind as Event;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::write::Kind as Wanted;
use atta_wire::*;

#[derive(Clone)]
struct Attempt {
    job: Job,
    /// The number of the round and of its part, for an attempt that belongs to a step.
    place: Option<(usize, u32)>,
    part: Part,
}

#[derive(Clone, Default)]
pub struct Ledger {
    /// The latest halt, and how many there have been.
    pub halt: Halt,
    pub halts: u32,
    /// Every step that was entered, every reason for a halt, and `rollback` if there was one.
    pub reached: BTreeSet<String>,
    needs_baseline: bool,
    started: Started,
    rounds: usize,
    parts: Vec<Part>,
    open: BTreeMap<u32, Attempt>,
    succeeded: BTreeSet<(usize, u32)>,
    has_baseline: bool,
    spent_usd: BTreeMap<u32, f64>,
    added_usd: f64,
    head: Option<String>,
    /// The work of each candidate, and the head that they all began from.
    candidates: (BTreeMap<u32, String>, Option<String>),
    /// A restart may drop the work of an unfinished item. The next order shows whether it did.
    may_drop_work: bool,
    published: Option<String>,
    /// The latest result of the check `test` proves nothing.
    unproven: bool,
    /// A person has accepted a check that proves nothing.
    accepted: bool,
    /// The commit that the screen withheld last, and the keys of its concerns.
    withheld: Option<(String, Vec<Concern>)>,
    pull: Pull,
    /// A person has accepted the CI results of this commit.
    ci_accepted: Option<String>,
    /// What a person chose when they last acted.
    choice: String,
    has_evidence: bool,
    rolled_back: bool,
}

impl Ledger {
    pub fn new(needs_baseline: bool) -> Self {
        Self { needs_baseline, ..Self::default() }
    }

    pub fn take(&mut self, record: &Record, limits: &Limits) {
        for event in record.events.iter().filter_map(|event| event.kind.as_ref()) {
            match event {
                Event::Started(started) => {
                    self.head = started.head.as_ref().map(|head| head.commit.clone());
                    self.started = started.clone();
                }
                Event::Entered(entered) => {
                    (self.rounds, self.parts) = (self.rounds + 1, entered.parts.clone());
                    self.reached.insert(entered.path.clone());
                    self.follow_contest(&entered.parts[0]);
                }
                Event::Ordered(ordered) => self.ordered(ordered, limits),
                Event::Reported(report) => self.reported(report),
                Event::Settled(settled) => self.charge(settled.attempt, settled.spend.as_ref()),
                Event::Continued(continued) => self.continued(continued),
                Event::Accepted(_) => self.accepted = true,
                Event::ForgeUpdated(update) => update.pull.iter().for_each(|pull| self.pull = pull.clone()),
                Event::Queued(write) => self.queued(write),
                Event::Retracked(retracked) if retracked.wholly => {
                    self.rolled_back = true;
                    self.reached.insert("rollback".into());
                }
                Event::Reopened(reopened) if reopened.briefly => self.halts -= 1,
                Event::Halted(halt) => self.halted(halt),
                _ => {}
            }
        }
    }

    fn follow_contest(&mut self, first: &Part) {
        if first.writes && first.candidate > 0 {
            self.candidates = (BTreeMap::new(), self.head.clone());
        } else if first.picked > 0 {
            assert_eq!(self.candidates.1, self.head, "a candidate replaced newer work");
            self.head = self.candidates.0.get(&first.picked).cloned().or(self.head.take());
            self.reached.insert("picked".into());
        }
    }

    fn charge(&mut self, attempt: u32, spend: Option<&Spend>) {
        let billed = spend.filter(|spend| !spend.notional).into_iter().flat_map(|spend| &spend.models);
        self.spent_usd.insert(attempt, billed.filter_map(|usage| usage.usd).sum());
    }

    fn ordered(&mut self, ordered: &Ordered, limits: &Limits) {
        let in_step = [Job::Role, Job::Checks, Job::Merge, Job::Evidence].contains(&ordered.job());
        let place = in_step.then_some((self.rounds, ordered.part));
        if let Some(place) = place {
            let is_open = self.open.values().any(|other| other.place == Some(place));
            assert!(!is_open && !self.succeeded.contains(&place), "a step ran twice");
        }
        if ordered.job() == Job::Role {
            assert!(self.spent_usd.values().sum::<f64>() < limits.run_usd + self.added_usd, "the budget is used up");
            assert_eq!(self.has_baseline, self.needs_baseline, "the baseline comes before the first role");
        }
        let part = place.map(|(_, part)| self.parts[part as usize].clone()).unwrap_or_default();
        self.open.insert(ordered.attempt, Attempt { job: ordered.job(), place, part });
    }

    fn reported(&mut self, report: &Report) {
        let attempt = self.open.remove(&report.attempt).expect("a stale result was taken");
        self.charge(report.attempt, report.spend.as_ref());
        if let Some(checkpoint) = &report.checkpoint {
            assert!(attempt.part.writes || [Job::Adopt, Job::Merge].contains(&attempt.job), "a reader moved the work");
            match attempt.part.candidate {
                0 => self.head = Some(checkpoint.commit.clone()),
                number => _ = self.candidates.0.insert(number, checkpoint.commit.clone()),
            }
        }
        let checks = match &report.body {
            Some(Body::Failure(_)) => return,
            Some(Body::Checks(result)) if attempt.job == Job::Baseline => {
                self.has_baseline |= result.checks.iter().all(|check| check.status() != CheckStatus::Unrunnable);
                &[][..]
            }
            Some(Body::Checks(result)) => &result.checks,
            Some(Body::Judged(judged)) => {
                self.has_evidence |= attempt.job == Job::Evidence && ["pass", "doubtful"].contains(&&*judged.outcome);
                &judged.checks
            }
            Some(Body::Withheld(withheld)) => {
                self.withheld = self.head.clone().map(|head| (head, withheld.concerns.clone()));
                &[]
            }
            Some(Body::Published(published)) if !published.branch.is_empty() && !published.side_branch => {
                self.published.clone_from(&self.head);
                &[]
            }
            Some(Body::Adopted(adopted)) => {
                self.published = adopted.tip.as_ref().map(|tip| tip.commit.clone());
                &[]
            }
            _ => &[],
        };
        self.succeeded.extend(attempt.place);
        if let Some(check) = checks.iter().find(|check| check.name == "test" && attempt.part.candidate == 0) {
            self.unproven = check.is_unproven();
        }
    }

    fn continued(&mut self, continued: &Continued) {
        self.added_usd += continued.added_usd;
        if let Some(reply) = &continued.reply {
            self.choice.clone_from(&reply.choice);
        }
        if self.halt.reason == "ci" && self.choice == "accept" {
            self.ci_accepted.clone_from(&self.head);
        }
        self.may_drop_work |= self.halt.reason == "ticket_changed" && self.choice == "restart";
        // Another release may protect other paths, so the screen looks again.
        self.withheld.take_if(|_| !continued.release.is_empty());
    }

    fn queued(&self, write: &Write) {
        let task = self.started.task.clone().unwrap_or_default();
        match &write.kind {
            Some(Wanted::Undraft(commit)) if write.key.starts_with("ready") && self.started.flow != "propose" => {
                let counted = Vec::from_iter(self.pull.ci.iter().filter(|check| check.name.starts_with("test")));
                let is_green = !counted.is_empty() && counted.iter().all(|check| check.state() == CiState::Passed);
                assert_eq!((Some(commit), &self.pull.head), (self.head.as_ref(), commit), "ready at another commit");
                assert!(is_green || self.ci_accepted == self.head, "ready without green CI");
            }
            Some(Wanted::Posting(_)) => {
                assert!(["post", "edit", "attach"].contains(&&*self.choice), "posted after `{}`", self.choice);
                assert!(!task.bug_report().unwrap().dry_run, "a dry run posted");
            }
            Some(Wanted::Filing(_)) => assert_eq!(self.choice, "approve", "tasks were filed without approval"),
            Some(Wanted::Issue(_)) if task.hot_location().unwrap().held => assert_eq!(self.choice, "approve"),
            _ => {}
        }
    }

    fn halted(&mut self, halt: &Halt) {
        (self.halt, self.halts) = (halt.clone(), self.halts + 1);
        self.reached.insert(halt.reason.clone());
        if halt.reason == "completed" && self.head.is_some() {
            assert!(!self.unproven || self.accepted, "done on a check that proves nothing");
            let wanted = self.head.clone().filter(|_| self.started.seal.is_none());
            assert_eq!(self.published, wanted, "done with work that is not on the branch");
        }
    }

    /// The orders are exactly the open attempts, and each asks for the work that the log says was ordered.
    pub fn check_orders(&mut self, orders: &[Order]) {
        if let Some(order) = orders.first().filter(|_| std::mem::take(&mut self.may_drop_work)) {
            let base = &order.base.as_ref().unwrap().commit;
            self.head = order.head.as_ref().map(|head| head.commit.clone()).filter(|head| head != base);
        }
        assert!(orders.iter().map(|order| &order.attempt).eq(self.open.keys()), "an order is missing or stale");
        for (order, attempt) in orders.iter().zip(self.open.values()) {
            let head = self.candidates.0.get(&attempt.part.candidate).or(self.head.as_ref());
            let is_on_head = head.is_none_or(|head| *head == order.head.as_ref().unwrap().commit);
            assert!(is_on_head || attempt.job == Job::Grade, "{order:?}");
            let job = match order.work.as_ref().unwrap() {
                Work::Role(brief) => {
                    assert_eq!((&brief.role, brief.round), (&attempt.part.role, attempt.part.round));
                    Job::Role
                }
                Work::Checks(checks) if checks.grades => Job::Grade,
                Work::Checks(checks) if checks.baseline.is_none() => Job::Baseline,
                Work::Checks(_) => Job::Checks,
                Work::Evidence(_) => Job::Evidence,
                Work::Publish(publish) => {
                    self.check_publish(publish);
                    Job::Publish
                }
                Work::Adopt(_) => Job::Adopt,
                Work::Notify(_) => Job::Notify,
                Work::Merge(_) => Job::Merge,
            };
            assert_eq!(job, attempt.job);
            if self.rolled_back {
                assert_eq!((&*order.track, &*order.release), (STABLE_TRACK, "stable"), "a canary ran after rollback");
            }
        }
    }

    fn check_publish(&self, publish: &BranchOrder) {
        let withheld = self.withheld.iter().filter(|(commit, _)| publish.push && Some(commit) == self.head.as_ref());
        for concern in withheld.flat_map(|(_, concerns)| concerns) {
            assert!(publish.cleared.contains(&concern.key), "a withheld commit was sent again");
        }
        for write in &publish.writes {
            if let Some(Wanted::Move(moved)) = &write.kind {
                let is_finished = [Stage::InReview, Stage::Merged].contains(&moved.stage());
                let needs_evidence = is_finished && self.started.flow == "resolve";
                assert!(!needs_evidence || self.has_evidence, "ticket {} moved on without evidence", moved.ticket);
            }
        }
    }
}
