//! Drives the built-in relay with inputs that come twice, late, out of order or from the wrong sender.

mod criteria;
mod unproven;

use std::collections::BTreeSet;

use atta_config::Release;
use atta_flow::engine::order;
use atta_flow::engine::{Context, RunPlan, Sender, decide};
use atta_flow::run::{Attempt, Run, Status};
use atta_wire::command::Action;
use atta_wire::event::Kind as Event;
use atta_wire::report::Body;
use atta_wire::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

struct World {
    playbook: RunPlan,
    limits: Limits,
    run: Run,
    log: Vec<Record>,
    /// Every input ever sent. Any of them may be delivered, at any time, any number of times.
    sent: Vec<(Sender, Input)>,
    answered: BTreeSet<u32>,
    slept: i64,
    approvals: Vec<Approval>,
}

fn checkpoint(name: impl std::fmt::Display) -> Checkpoint {
    let id = |kind| atta_wire::digest(format!("{kind} {name}"));
    Checkpoint { commit: id("commit"), tree: id("tree"), pack: String::new() }
}

impl World {
    fn new(forge: bool) -> Self {
        let outside = "forge = { kind = 'github', repo = 'a/b' }\nchat.slack.webhook_env = 'S'";
        let config = format!(
            "checks.test = 't'\nlimits = {{ review_rounds = 3, ci_rounds = 2, run_usd = 12 }}\n{}",
            if forge { outside } else { "" }
        );
        let config = ("atta.toml".to_owned(), config.into_bytes());
        let release = Release::parse(Release::assemble([config]).unwrap()).unwrap();
        let (playbook, limits) = (release.playbook("relay").unwrap(), release.config.limits());
        let mut world = Self {
            playbook,
            limits,
            run: Run::default(),
            log: vec![],
            sent: vec![],
            answered: BTreeSet::new(),
            slept: 0,
            approvals: vec![],
        };
        let base = Base { commit: "commit-base".into(), tree: "tree-base".into(), ..Base::default() };
        world.command(Action::Start(Started {
            id: "r".into(),
            base: Some(base),
            approve_design: true,
            ..Started::default()
        }));
        world.deliver(0);
        world
    }

    fn command(&mut self, action: Action) {
        let command = Command {
            id: self.sent.len().to_string(),
            halt: self.run.halts,
            action: Some(action),
            ..Command::default()
        };
        self.sent.push((Sender::Operator, Input { kind: Some(input::Kind::Command(command)) }));
    }

    /// `luck` picks the result; 0 is always the good one.
    fn report(&mut self, attempt: &Attempt, luck: u8) {
        let part = self.run.turn_of(attempt).map(|turn| turn.part.clone()).unwrap_or_default();
        let role = |verdict: Verdict| RoleResult {
            verdict: verdict.into(),
            question: "?".into(),
            output: "{}".into(),
            ..Default::default()
        };
        let failure = |kind| Body::Failure(Failure::new(kind, ""));
        let checks = |status: CheckStatus| {
            let unproven = if luck % 20 == 8 { Unproven::NoReport } else { Unproven::Unspecified };
            let (name, status, unproven) = ("test".into(), status.into(), unproven.into());
            Body::Checks(ChecksResult { checks: vec![CheckResult { name, status, unproven, ..Default::default() }] })
        };
        let finding =
            Finding { severity: Severity::High.into(), text: format!("bug {}", luck % 2), ..Finding::default() };
        let disputes = self
            .run
            .open_findings()
            .iter()
            .map(|finding| Dispute { finding: finding.id.clone(), reason: String::new() })
            .collect();
        let context = Context {
            playbook: &self.playbook,
            limits: self.limits,
            others_usd: 0.0,
            others_unpriced: 0,
            approvals: &[],
            now: 0,
        };
        let dispatch = match order(&self.run, attempt, &context).work {
            Some(order::Work::Publish(dispatch) | order::Work::Notify(dispatch)) => dispatch,
            _ => BranchOrder::default(),
        };
        let body = match (attempt.job, luck % 20) {
            (_, 1) => failure(FailureKind::Crash),
            (_, 2) => failure(FailureKind::Interrupted),
            (_, 19) => {
                Body::Failure(Failure::new(FailureKind::RateLimit, "").retry_after(std::time::Duration::from_secs(5)))
            }
            (Job::Publish, _) if dispatch.push && !self.run.concerns().is_empty() => {
                panic!("a withheld commit was sent again")
            }
            (Job::Publish, 4..7) if dispatch.push => Body::Withheld(Withheld { concerns: vec![Concern::default()] }),
            (Job::Publish | Job::Adopt, 3) => failure(FailureKind::BranchMoved),
            (Job::Publish, 7) if dispatch.push => Body::Behind(Behind {}),
            (Job::Publish | Job::Notify, _) => {
                Body::Published(Published { branch: if dispatch.push { "b" } else { "" }.into(), aside: false })
            }
            (Job::Merge, 3..12) => {
                Body::Judged(Judged { objects: true, conflicts: vec!["a".into()], ..Judged::new("refused", "") })
            }
            (Job::Merge, _) => Body::Judged(Judged::new("done", "")),
            (Job::Adopt, 4..8) => Body::Adopted(Adopted { tip: Some(checkpoint(attempt.number)), conflicts: vec![] }),
            (Job::Adopt, _) => Body::Adopted(Adopted { tip: self.run.published.clone(), conflicts: vec![] }),
            (Job::Baseline, 3) => checks(CheckStatus::Unrunnable),
            (Job::Checks | Job::Baseline, 4..8) => checks(CheckStatus::Failed),
            (Job::Checks | Job::Baseline, _) => checks(CheckStatus::Passed),
            (_, 3) => Body::Role(role(Verdict::Ask)),
            (_, 4) => Body::Role(role(Verdict::Fail)),
            (_, 5..12) if part.reviews => Body::Role(RoleResult { findings: vec![finding], ..role(Verdict::Reject) }),
            (_, 5..12) if part.writes => Body::Role(RoleResult { disputes, ..role(Verdict::Done) }),
            (_, 5..8) => Body::Role(RoleResult {
                output: r#"{"decisions":[{"question":"q","noticeable":true}]}"#.into(),
                ..role(Verdict::Done)
            }),
            _ => Body::Role(role(Verdict::Done)),
        };
        // Every role claims a change, and only a writing one's may count.
        let checkpoint = match &body {
            Body::Adopted(adopted) => adopted.tip.clone().filter(|tip| Some(tip) != self.run.published.as_ref()),
            Body::Judged(_) => Some(checkpoint(attempt.number)),
            _ => (attempt.job == Job::Role && luck % 7 != 3).then(|| checkpoint(attempt.number)),
        };
        let spend = (attempt.job == Job::Role)
            .then(|| Spend { models: vec![Usage { usd: Some(1.0), ..Usage::default() }], ..Spend::default() });
        let sender = if attempt.lane == "effects" { Sender::Edge } else { Sender::Agents };
        let writes = dispatch.writes.iter().filter(|_| matches!(body, Body::Published(_)));
        let deliveries: Vec<Delivery> = writes.map(|write| write.delivered(false)).collect();
        let pull = deliveries.iter().any(|delivery| delivery.key == "description").then(|| self.pull());
        let report = Report {
            attempt: attempt.number,
            spend,
            checkpoint,
            deliveries,
            pull,
            body: Some(body),
            ..Report::default()
        };
        self.sent.push((sender, Input { kind: Some(input::Kind::Report(report)) }));
    }

    fn decide(&mut self, sender: Sender, input: &Input) -> Option<Record> {
        let context = Context {
            playbook: &self.playbook,
            limits: self.limits,
            others_usd: 0.0,
            others_unpriced: 0,
            approvals: &self.approvals,
            now: self.log.len() as i64 + self.slept,
        };
        let before = self.run.clone();
        let record = decide(&mut self.run, sender, input, &context).unwrap_or(None);
        assert!(record.is_some() || self.run == before, "a run changed without a record");
        self.run
            .open_attempts()
            .for_each(|attempt| assert_eq!(order(&self.run, attempt, &context).attempt, attempt.number));
        record
    }

    fn deliver(&mut self, index: usize) {
        let ((sender, input), before) = (self.sent[index].clone(), self.run.clone());
        let Some(record) = self.decide(sender, &input) else { return };
        self.check_record(&before, &record, sender);
        self.log.push(record);
        assert_eq!(self.decide(sender, &input), None, "a repeat did something");
        assert_eq!(
            self.run.state() == State::Running,
            self.run.open_attempts().next().is_some() != self.run.sleep.is_some(),
            "moving means that work is out, or a timer"
        );
    }

    fn check_record(&self, before: &Run, record: &Record, sender: Sender) {
        let run = &self.run;
        assert!(
            before.halt.is_none()
                || sender == Sender::Operator
                || !self.approvals.is_empty()
                || matches!(record.events[0].kind, Some(Event::Sighted(_)))
                || before.halt == run.halt,
            "only a person or the forge moves a halted run"
        );
        for event in record.events.iter().filter_map(|event| event.kind.as_ref()) {
            match event {
                Event::Ordered(ordered) => {
                    let attempt = run.attempt(ordered.attempt).unwrap();
                    let mut twins = run
                        .attempts
                        .iter()
                        .filter(|other| other.turn == attempt.turn && other.number != attempt.number);
                    assert!(
                        attempt.turn.is_none()
                            || twins.all(|twin| !matches!(twin.status, Status::Open | Status::Succeeded)),
                        "ran twice"
                    );
                    if attempt.job == Job::Role {
                        assert!(run.spent_usd() < self.limits.run_usd + run.added_usd);
                        assert_eq!(run.baseline.is_some(), self.playbook.has_checks);
                    }
                }
                Event::Reported(report) => {
                    let attempt = before.attempt(report.attempt).unwrap();
                    assert_eq!(attempt.status, Status::Open, "a stale result was taken");
                    assert!(
                        run.head == before.head
                            || matches!(attempt.job, Job::Adopt | Job::Merge)
                            || run.turn_of(attempt).unwrap().part.writes
                    );
                }
                Event::Queued(write) if write.key.starts_with("ready") => {
                    let pull = run.outside.pull.as_ref().unwrap();
                    let green = !pull.ci.is_empty() && pull.ci.iter().all(|check| check.state() == CiState::Passed);
                    assert!(
                        pull.head == run.head.commit
                            && (green || run.notes.iter().any(|note| note.contains("without green"))),
                        "ready without green CI"
                    );
                }
                Event::Halted(halt) if halt.reason == "completed" && run.changed() => {
                    let latest = run.turns().flat_map(|turn| turn.checks()).rfind(|check| check.name == "test");
                    let mut events = self.log.iter().chain([record]).flat_map(|record| &record.events);
                    assert!(
                        latest.is_none_or(|check| !check.is_unproven() || self.playbook.checks[0].selective)
                            || events.any(|event| matches!(event.kind, Some(Event::Accepted(_)))),
                        "done on a check that proves nothing"
                    );
                    assert_eq!(run.published.as_ref(), Some(&run.head))
                }
                _ => {}
            }
        }
    }

    fn act(&mut self, (what, pick, luck): (u8, usize, u8)) {
        let open: Vec<Attempt> = self.run.open_attempts().cloned().collect();
        match (what, open.get(pick % open.len().max(1))) {
            (0..10, Some(attempt)) if self.answered.insert(attempt.number) => self.report(attempt, luck),
            (10, Some(attempt)) => {
                let lost = vec![Report::failed(attempt.number, Failure::new(FailureKind::Lost, ""))];
                self.sent.push((
                    Sender::Engine,
                    Input { kind: Some(input::Kind::Sweep(Sweep { lost, ..Sweep::default() })) },
                ));
            }
            (0..5, None) if self.run.sleep.is_some() => self.wake(),
            (13..16, _) if self.run.outside.pull.is_some() => self.sight(luck),
            (11, _) if luck < 60 => self.command(Action::Cancel(Cancel {})),
            (12, _) => {
                let (sender, input) = self.sent[pick % self.sent.len()].clone();
                let forger = if sender == Sender::Agents { Sender::Operator } else { Sender::Agents };
                assert_eq!(self.decide(forger, &input), None, "{input:?} was taken from {forger:?}");
                return;
            }
            (0..10, None) => self.command(match luck % 5 {
                0 => Action::Answer(Answer { text: "so".into() }),
                1 => Action::Approve(Approve { choice: ["", "waive", "uphold"][pick % 3].into(), text: String::new() }),
                2 => Action::Resume(Resume {
                    from: ["design", "review", "disputes"][pick % 3].into(),
                    ..Resume::default()
                }),
                3 if pick % 2 == 0 => Action::Revise(Revision {
                    roles: vec![["artist", "critic", "director"][pick % 3].into()],
                    remarks: vec![],
                }),
                _ => Action::Resume(Resume { add_usd: 3.0, ..Resume::default() }),
            }),
            _ => return self.deliver(pick % self.sent.len()),
        }
        // The others arrive later, or never.
        if pick % 5 > 0 {
            self.deliver(self.sent.len() - 1);
        }
    }

    fn pull(&self) -> Pull {
        Pull { number: 1, state: PullState::Open.into(), head: self.run.head.commit.clone(), ..Pull::default() }
    }

    /// As with reports, 0 is the good one.
    fn sight(&mut self, luck: u8) {
        let state =
            [CiState::Passed, CiState::Passed, CiState::Failed, CiState::Pending, CiState::Broken][luck as usize % 5];
        let remark = |text: &str| Remark {
            id: self.sent.len().to_string(),
            text: text.into(),
            halt: self.run.halts,
            ..Remark::default()
        };
        let pull = Pull {
            head: self.run.published.clone().unwrap_or_default().commit,
            stamp: "s".into(),
            mergeable: Some(luck % 11 != 1),
            ci: vec![CiResult { id: luck.to_string(), name: "ci".into(), state: state.into(), ..CiResult::default() }],
            findings: Vec::from_iter((luck % 13 == 1).then(|| remark("bug"))),
            state: match luck {
                250..253 => PullState::Merged,
                253.. => PullState::Closed,
                _ => PullState::Open,
            }
            .into(),
            ..self.pull()
        };
        let said = ["more", "/atta answer so", "/atta approve accept", "/atta revise x", "/atta what"];
        let remarks = Vec::from_iter((luck % 7 == 1).then(|| remark(said[luck as usize / 7 % 5])));
        self.sent.push((
            Sender::Edge,
            Input { kind: Some(input::Kind::Sighting(Sighting { pull: Some(pull), remarks, ticket: None })) },
        ));
    }

    fn wake(&mut self) {
        self.slept += 100_000_000;
        self.sent.push((Sender::Engine, Input { kind: Some(input::Kind::Sweep(Sweep::default())) }));
    }

    /// With good results and a willing person, from wherever the run is.
    fn finish(&mut self) {
        for _ in 0..200 {
            let open = self.run.open_attempts().next().cloned();
            match (self.run.state(), open) {
                (State::Done, _) => return,
                (State::Cancelled, _) if self.run.outside.pull_has_ended() => return,
                (State::Running, None) => {
                    self.sight(0);
                    self.deliver(self.sent.len() - 1);
                    self.wake()
                }
                (_, Some(attempt)) => self.report(&attempt, 0),
                (State::Waiting, _) if self.run.halt.as_ref().unwrap().choices.is_empty() => {
                    self.command(Action::Answer(Answer { text: "so".into() }))
                }
                (State::Waiting, _) => {
                    self.command(Action::Answer(Answer { text: self.run.halt.as_ref().unwrap().choices[0].clone() }))
                }
                _ => self.command(Action::Resume(Resume { add_usd: 5.0, ..Resume::default() })),
            }
            self.deliver(self.sent.len() - 1);
        }
        panic!("the run is stuck: {:?}", self.run.halt);
    }
}

#[test]
fn a_report_whose_commit_is_no_id_is_ignored() {
    let mut world = World::new(false);
    let attempt = world.run.open_attempts().next().unwrap().clone();
    world.report(&attempt, 0);
    let (sender, sound) = world.sent.pop().unwrap();
    let Some(input::Kind::Report(report)) = sound.kind.clone() else { panic!("it is no report") };
    let checkpoint = Some(Checkpoint { commit: "--output=file".into(), ..checkpoint(1) });
    assert_eq!(world.decide(sender, &Input { kind: Some(input::Kind::Report(Report { checkpoint, ..report })) }), None);
    assert!(world.decide(sender, &sound).is_some());
}

#[test]
fn no_order_of_inputs_loses_repeats_or_strands_a_step() {
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let reasons = std::cell::RefCell::new(BTreeSet::new());
    let moves = prop::collection::vec((0..18_u8, 0..1000_usize, any::<u8>()), 0..300);
    let outcome = runner.run(&(moves, any::<bool>()), |(moves, forge)| {
        let mut world = World::new(forge);
        for step in moves {
            world.act(step);
            reasons.borrow_mut().extend(world.run.halt.iter().map(|halt| halt.reason.clone()));
        }
        world.finish();
        let mut replayed = Run::default();
        world.log.iter().for_each(|record| replayed.apply(&Record::decode(record.encode_to_vec().as_slice()).unwrap()));
        assert_eq!(replayed, world.run);
        Ok(())
    });
    outcome.unwrap();
    for reason in [
        "approval",
        "question",
        "dispute",
        "run_usd",
        "no_progress",
        "review_rounds",
        "cancelled",
        "branch_moved",
        "no_change",
        "screen",
        "unproven",
        "ci",
        "ci_rounds",
        "merged",
        "closed",
    ] {
        assert!(reasons.borrow().contains(reason), "no case came to {reason}, so the test is weaker than it looks");
    }
}
