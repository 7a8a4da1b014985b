//! Drives each built-in flow with bad results, and with inputs that come twice, late, out of order or from the wrong
//! sender. The harness checks its rules after each input, and in the end each run must still be able to finish.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use atta_flow::model::StepOutcome;
use atta_wire::order::Work;
use atta_wire::report::Body;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::harness::*;

const LIMITS: &str = "chat.slack.webhook_env = 'S'
limits = { review_rounds = 3, ci_rounds = 2, run_usd = 12, run_steps = 9999, day_usd = 9999, day_steps = 9999 }\n";

/// What to do, what to do it to, and how it turns out. A `luck` of 0 always gives the good result.
type Move = (u8, usize, u8);

struct Game {
    world: World,
    /// Every input that was ever sent. Any of them may be delivered at any time, any number of times.
    sent: Vec<(Sender, Input)>,
    answered: BTreeSet<u32>,
    /// A person may resume the run from these steps. The first is the flow's start.
    steps: &'static [&'static str],
    task: Task,
}

/// Gives a result that sends the run along another edge than the straight one.
fn unusual_result(brief: &Brief, luck: u8) -> Value {
    let objections = brief.objections.iter().flat_map(|hand_over| &hand_over.findings);
    let disputed = Vec::from_iter(objections.map(|finding| json!({"finding": finding.id, "reason": "no"})));
    let proposal = json!({"text": "Use integers.", "paths": ["**"], "sources": ["c1", if luck.is_multiple_of(2) { "c2" } else { "c9" }]});
    match (brief.role.as_str(), luck % 3) {
        ("director" | "test-case-author", 0) => done(json!({"decisions": [decision("q")]})),
        ("director", _) => done(json!({"decisions": [], "size": "small"})),
        ("test-case-author", _) => done(json!({"evidence": "capture"})),
        ("implementer", 0) => done(json!({"test_problem": "It can never pass."})),
        ("artist" | "implementer", _) => done(json!({"disputes": disputed})),
        ("ticket-analyst", kind) => done(json!({"is_bug": kind > 0, "search_terms": ["total"]})),
        ("code-investigator", _) => done(json!({"evidence": [{"id": "M2", "text": "Nothing checks x."}]})),
        ("reporter", _) => done(json!({"claims": [], "comment": "TODO"})),
        ("integrator", kind) => done(json!({"class": (["A", "B2", "C"][kind as usize])})),
        ("learner", _) => done(json!({"proposals": [proposal]})),
        _ if brief.may_reject => finds(&format!("bug {}", luck % 2)),
        _ => Value::Null,
    }
}

impl Game {
    fn report(&mut self, order: &Order, luck: u8) -> Report {
        let (world, kind) = (&mut self.world, luck % 20);
        let with_body = |body| Report { body: Some(body), ..Report::default() };
        let failure = |kind| with_body(Body::Failure(Failure::new(kind, "")));
        let checked =
            |status, unproven| with_body(Body::Checks(ChecksResult { checks: vec![check(status, unproven)] }));
        match (order.work.as_ref().unwrap(), kind) {
            (_, 1) => failure(FailureKind::Crash),
            (_, 2) => failure(FailureKind::Interrupted),
            (_, 19) => {
                with_body(Body::Failure(Failure::new(FailureKind::RateLimit, "").retry_after(Duration::from_secs(5))))
            }
            (Work::Role(brief), _) => {
                let result = match kind {
                    // The learner has only two rounds, and a fault in both of them would otherwise be rare.
                    _ if brief.role == "learner" && luck > 0 && kind != 3 => unusual_result(brief, luck / 20),
                    3 => asks("?"),
                    4 => says("fail"),
                    5..12 => unusual_result(brief, luck / 20),
                    _ => Value::Null,
                };
                let millis = if kind == 12 { 3_600_000 } else { 0 };
                let session = Session { lines: (luck % 7 != 3).into(), millis, ..result.into() };
                world.agents.play(&world.engine, order.attempt, brief, session)
            }
            (Work::Checks(checks), 3) if checks.baseline.is_none() => {
                checked(CheckStatus::Unrunnable, Unproven::Unspecified)
            }
            (Work::Checks(_), 4..8) => checked(CheckStatus::Failed, Unproven::Unspecified),
            (Work::Checks(_), 8) => checked(CheckStatus::Passed, Unproven::NoReport),
            (Work::Evidence(evidence), 3..10) => {
                let (mut agents, tree) = (world.agents.clone(), &order.head.as_ref().unwrap().tree);
                agents.tests = match kind {
                    3..7 => ["+old", "+old +new", "+old +new"],
                    7 => ["+old", "+old !new", "+old -new"],
                    8 => ["+old", "-new", "-old +new"],
                    _ => ["exit 127", "exit 127", "exit 127"],
                };
                let mut judged = agents.take_evidence(evidence, tree);
                if judged.outcome == "pass" {
                    judged.outcome = "doubtful".into();
                }
                with_body(Body::Judged(judged))
            }
            (Work::Publish(publish), 4..7) if publish.push => {
                let concern = Concern { key: order.attempt.to_string(), ..Concern::default() };
                with_body(Body::Withheld(Withheld { concerns: vec![concern] }))
            }
            (Work::Publish(publish), 7) if publish.push => with_body(Body::Behind(Behind {})),
            (Work::Publish(_) | Work::Adopt(_), 3) => failure(FailureKind::BranchMoved),
            (Work::Adopt(_), 4..8) if order.published.is_some() => {
                let tip = checkpoint(order.attempt);
                world.edge.move_head(&tip.commit);
                let adopted = Adopted { tip: Some(tip.clone()), conflicts: vec![] };
                Report { checkpoint: Some(tip), ..with_body(Body::Adopted(adopted)) }
            }
            (Work::Merge(_), 3..12) => {
                let refused = Judged { objects: true, conflicts: vec!["a".into()], ..StepOutcome::Refused.with("") };
                Report { checkpoint: Some(checkpoint(order.attempt)), ..with_body(Body::Judged(refused)) }
            }
            _ => world.carry_out(order),
        }
    }

    fn poll_forge(&mut self, luck: u8) -> Input {
        let world = &mut self.world;
        let state =
            [CiState::Passed, CiState::Passed, CiState::Failed, CiState::Pending, CiState::Broken][luck as usize % 5];
        let said = ["more", "/atta answer so", "/atta approve accept", "/atta revise x", "/atta what"];
        let (finding, comment) = (world.comment("bug"), world.comment(said[luck as usize / 7 % 5]));
        let pull = world.edge.pull.as_mut().map(|pull| {
            pull.mergeable = Some(luck % 11 != 1);
            pull.ci = vec![CiResult {
                id: luck.to_string(),
                name: "test".into(),
                state: state.into(),
                ..CiResult::default()
            }];
            pull.findings = Vec::from_iter((luck % 13 == 1).then_some(finding));
            match luck {
                244..250 => pull.set_state(PullState::Merged),
                250.. => pull.set_state(PullState::Closed),
                _ => {}
            }
            pull.clone()
        });
        let edited = Task { digest: luck.to_string(), ..self.task.clone() };
        let ticket = match luck % 41 {
            1 => Some(TicketNews { closed: true, ..TicketNews::default() }),
            2 | 3 => Some(TicketNews { edited: Some(edited), ..TicketNews::default() }),
            _ => None,
        };
        let comments = Vec::from_iter((luck % 7 == 1).then_some(comment));
        forge_update(match luck % 97 {
            5 => ForgeUpdate { refusal: "403".into(), ..ForgeUpdate::default() },
            _ => ForgeUpdate { pull, comments, ticket, refusal: String::new() },
        })
    }

    fn command(&mut self, pick: usize, luck: u8) -> Input {
        let choices = &self.world.ledger.halt.choices;
        let action = match luck % 8 {
            0 => answer("so"),
            1..4 => choose(choices.get(pick % (choices.len() + 1)).map_or("", String::as_str)),
            4 => resume(self.steps[pick % self.steps.len()]),
            5 => revise(&[["artist", "critic", "director", "implementer", "pr-reviewer"][pick % 5]], ""),
            _ => add_usd(3.0),
        };
        self.world.command(action)
    }

    fn make(&mut self, (what, pick, luck): Move) {
        let sweep = |sweep| (Sender::Engine, Input { kind: Some(input::Kind::Sweep(sweep)) });
        let order = self.world.orders.get(pick % self.world.orders.len().max(1)).cloned();
        let is_followed = self.world.edge.pull.is_some() || self.task.ticket().is_some();
        let sent = match (what, order) {
            (0..14, Some(order)) if self.answered.insert(order.attempt) => {
                // Half of the results are good, so that runs get to their late steps too.
                answer_to(&order, self.report(&order, if what < 7 { luck } else { 0 }))
            }
            (14, Some(order)) => {
                let lost = vec![Report::failed(order.attempt, Failure::new(FailureKind::Lost, ""))];
                sweep(Sweep { lost, ..Sweep::default() })
            }
            (0..5, None) if self.world.engine.is_sleeping() => {
                self.world.colony.now += 100_000_000;
                sweep(Sweep::default())
            }
            (5..11, None) if self.world.engine.is_sleeping() && is_followed => (Sender::Edge, self.poll_forge(luck)),
            (0..14, None) => (Sender::Operator, self.command(pick, luck)),
            (15, _) if luck < 40 => (Sender::Operator, self.world.command(cancel())),
            (15, _) if luck < 80 => sweep(Sweep { roll_back: true, ..Sweep::default() }),
            (15, _) if luck < 120 => (Sender::Operator, self.world.command(steer("so"))),
            (16, _) if is_followed => (Sender::Edge, self.poll_forge(luck)),
            (17, _) if !self.sent.is_empty() => {
                let (sender, input) = self.sent[pick % self.sent.len()].clone();
                let other = if sender == Sender::Agents { Sender::Operator } else { Sender::Agents };
                return assert_ne!(self.world.deliver(other, &input), Ok(true), "{input:?} was taken from {other:?}");
            }
            _ if self.sent.is_empty() => return,
            // A late input is often one of the latest.
            _ => return self.deliver(self.sent.len() - 1 - pick % self.sent.len().min(1 + luck as usize / 8)),
        };
        self.sent.push(sent);
        // The others arrive later, or never.
        if pick % 7 > 0 {
            self.deliver(self.sent.len() - 1);
        }
    }

    /// The engine may refuse a command, which then changes nothing.
    fn deliver(&mut self, index: usize) {
        let (sender, input) = &self.sent[index];
        let _ = self.world.deliver(*sender, input);
    }

    /// Finishes the run from wherever it is, with good results and a willing person.
    fn finish(&mut self) {
        for _ in 0..30 {
            self.world.come_to_rest();
            let action = match (self.world.engine.state(), self.world.ledger.halt.choices.first()) {
                (State::Done, _) => return,
                (State::Cancelled, _) if self.world.ledger.halt.reason == "closed" => return,
                (State::Running, _) => {
                    let news = self.poll_forge(0);
                    self.world.deliver(Sender::Edge, &news).unwrap();
                    self.world.colony.now += 100_000_000;
                    self.world
                        .deliver(Sender::Engine, &Input { kind: Some(input::Kind::Sweep(Sweep::default())) })
                        .unwrap();
                    continue;
                }
                (State::Waiting, Some(choice)) => choose(choice),
                (State::Waiting, None) => answer("so"),
                _ => add_usd(50.0),
            };
            // A run that has come to the end of its flow must be told where to go on.
            let commands = [action, resume(self.steps[0])].map(|action| self.world.command(action));
            let is_taken = commands.iter().any(|command| self.world.deliver(Sender::Operator, command).is_ok());
            assert!(is_taken, "nothing continues a run that halted with {:?}", self.world.ledger.halt);
        }
        panic!("the run is stuck: {}", self.world.engine.view());
    }
}

/// Plays `cases` random games of up to `moves` moves. Together they must reach each step and halt in `wanted`.
fn explore(setup: Setup, steps: &'static [&'static str], (cases, moves): (u32, usize), wanted: &str) {
    let (task, start) = (setup.started.task.clone().unwrap(), setup.with(on_canary).start());
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 100, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let reached = RefCell::new(BTreeSet::new());
    let outcome = runner.run(&prop::collection::vec((0..20_u8, 0..1000_usize, any::<u8>()), 0..moves), |moves| {
        let mut game =
            Game { world: start.clone(), sent: vec![], answered: BTreeSet::new(), steps, task: task.clone() };
        game.world.edge.related = "#2 is alike.".into();
        moves.into_iter().for_each(|one| game.make(one));
        game.finish();
        game.world.engine.assert_replays_from(&game.world.log);
        reached.borrow_mut().extend(game.world.ledger.reached);
        Ok(())
    });
    outcome.unwrap();
    let wanted = wanted.split_whitespace().chain(["cancelled"]);
    let missed: Vec<&str> = wanted.filter(|what| !reached.borrow().contains(*what)).collect();
    assert!(missed.is_empty(), "no case came to {missed:?}, so the test is weaker than it looks");
}

fn setup(flow: &str, config: &str) -> Setup {
    Setup::new(flow, &format!("{LIMITS}{config}"))
}

#[test]
fn relay() {
    let wanted =
        "approval question dispute run_usd no_progress review_rounds branch_moved no_change screen unproven rollback";
    let setup = setup("relay", CHECKS).with(|started| started.approve_design = true);
    explore(setup, &["design", "review", "disputes"], (100, 200), wanted);
}

#[test]
fn relay_with_a_pull_request() {
    let wanted = "ci ci_rounds merged closed screen follow/merge follow/ready rollback";
    explore(setup("relay", FORGE), &["design", "review", "disputes"], (100, 250), wanted);
}

#[test]
fn quick() {
    let setup = setup("quick", FORGE).task(ticket_with_children());
    explore(setup, &["implement", "review"], (40, 200), "confirm disputes follow/ready ticket merged");
}

#[test]
fn candidates() {
    let setup = setup("quick", &format!("roles.artist.candidates = 3\n{FORGE}"));
    explore(setup, &["implement", "review"], (60, 120), "picked question follow/ready rollback");
}

#[test]
fn solo() {
    explore(setup("solo", CHECKS), &["implement", "checks"], (40, 100), "completed no_change ticket");
}

#[test]
fn resolve() {
    let wanted = "cannot_reproduce unprovable ticket_changed ticket_closed merged closed run_usd question \
                  items[2]/confirm items[2]/capture items[3]/commit fix mend-tests follow/ready ticket rollback";
    explore(setup("resolve", FORGE).task(ticket_with_children()), &["items"], (60, 300), wanted);
}

#[test]
fn investigate() {
    let wanted = "posted not_posted not_confirmed relate progress plan rollback";
    explore(setup("investigate", "").task(bug_report(false)), &["analyse", "hypotheses", "post"], (50, 80), wanted);
}

#[test]
fn investigate_as_a_dry_run() {
    explore(
        setup("investigate", "").task(bug_report(true)),
        &["analyse", "approval", "post"],
        (20, 80),
        "reported post",
    );
}

#[test]
fn integrate() {
    explore(setup("integrate", "").task(hot_location(true)), &["judge"], (60, 40), "approval accepted declined filed");
}

#[test]
fn locate() {
    explore(setup("locate", ""), &["find"], (30, 20), "observed");
}

#[test]
fn plan() {
    let setup = setup("plan", "").task(ticket_task("1", "Large", &[]));
    explore(setup, &["plan", "review"], (60, 60), "question completed ticket_changed file");
}

#[test]
fn learn() {
    let task = Task { lessons: review_comments(1..=2), ..task("Learn", &[]) };
    explore(setup("learn", "").task(task), &["learn"], (100, 40), "learnt keep");
}

#[test]
fn propose() {
    let setup = setup("propose", FORGE).with(|started| started.head = Some(checkpoint("proposal")));
    explore(setup, &["offer"], (60, 40), "completed screen ready");
}

#[test]
fn observe() {
    let task =
        Task { origin: Some(atta_wire::task::Origin::Observer("quality".into())), ..task("Read some files", &[]) };
    explore(setup("observe-quality", "").task(task), &["read"], (100, 30), "observed agent_failed");
}

/// `relay` and `resolve` call the flows `follow` and `work-item`.
#[test]
fn no_built_in_flow_is_left_out() {
    let explored =
        "follow integrate investigate learn locate observe-quality plan propose quick relay resolve solo work-item";
    assert_eq!(World::new("relay", "").engine.flows().join(" "), explored, "give the new flow a test in this file");
}
