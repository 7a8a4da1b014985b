//! The only file of the harness that calls atta-flow and atta-config. All others see only the wire messages.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use atta_config::Release;
use atta_flow::definition::role::Role;
use atta_flow::definition::{Context, RunPlan};
use atta_flow::engine::{decide, order};
use atta_flow::features::checks::{Reference, Standard, Tests, Try, judge};
use atta_flow::features::evidence::{self, Take};
use atta_flow::features::learning;
use atta_flow::features::unproven::{consults_approvals, update_approvals};
pub use atta_flow::model::Sender;
use atta_flow::prompt::{Attachment, Diff, Evidence, render, validate};
use atta_flow::run::Run;
use atta_flow::runner::Outcome;
use atta_flow::view::RunView;
use atta_text::patch::FilePatch;
use atta_wire::*;
use serde_json::Value;

/// What the conductor knows besides the run.
#[derive(Clone, Default)]
pub struct Colony {
    pub now: i64,
    pub limits: Limits,
    /// The repository's other runs have spent this much today.
    pub others_usd: f64,
    pub other_repos_usd: f64,
    pub approvals: Approvals,
}

type Validated = Result<RoleResult, String>;

#[derive(Clone)]
pub struct Engine {
    release: Rc<Release>,
    plan: Rc<RunPlan>,
    run: Option<Run>,
    /// Compiling a schema is slow, so each distinct result is validated once.
    validated: Rc<RefCell<BTreeMap<String, Validated>>>,
}

impl Engine {
    /// `files` are the repository's own, such as `atta.toml`.
    pub fn new(flow: &str, files: &[(String, String)]) -> Self {
        let files = files.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes()));
        let release = Release::parse(Release::assemble(files).unwrap()).unwrap();
        let plan = release.plan(flow).unwrap();
        Self { release: release.into(), plan: plan.into(), run: None, validated: Rc::default() }
    }

    fn run(&self) -> &Run {
        self.run.as_ref().expect("the run has started")
    }

    pub fn limits(&self) -> Limits {
        self.release.config.limits()
    }

    pub fn flows(&self) -> Vec<String> {
        self.release.flows().map(str::to_owned).collect()
    }

    pub fn roles(&self) -> Vec<String> {
        self.release.roles.keys().cloned().collect()
    }

    pub fn needs_baseline(&self) -> bool {
        self.plan.has_checks
    }

    /// Decides as the conductor does, which reads and updates the approvals only when the engine asks for that.
    pub fn decide(&mut self, sender: Sender, input: &Input, colony: &mut Colony) -> Result<Option<Record>, Problem> {
        let (before, consults) =
            (self.run.clone(), self.run.as_ref().is_some_and(|run| consults_approvals(run, input)));
        let approvals = if consults { colony.approvals.approvals.as_slice() } else { &[] };
        let decided = decide(&mut self.run, sender, input, &context(&self.plan, colony, approvals));
        match &decided {
            Ok(Some(record)) if consults => {
                update_approvals(&mut colony.approvals, self.run(), record, &self.plan.checks)
            }
            Ok(Some(_)) => {}
            _ => assert!(self.run == before, "a run changed without a record"),
        }
        decided
    }

    /// Gives the order of each open attempt.
    pub fn orders(&self, colony: &Colony) -> Vec<Order> {
        let context = context(&self.plan, colony, &[]);
        let Some(run) = &self.run else { return Vec::new() };
        run.open_attempts().map(|attempt| order(run, attempt, &context)).collect()
    }

    pub fn view(&self) -> Value {
        serde_json::to_value(RunView::of(self.run())).unwrap()
    }

    pub fn rounds(&self) -> u32 {
        atta_flow::view::summarise(self.run.as_ref().unwrap()).rounds
    }

    pub fn state(&self) -> State {
        self.run.as_ref().map_or(State::Running, Run::state)
    }

    pub fn is_sleeping(&self) -> bool {
        self.run().status.sleep().is_some()
    }

    pub fn assert_replays_from(&self, log: &[Record]) {
        let mut replayed = None;
        log.iter().for_each(|record| {
            atta_flow::run::apply(&mut replayed, &Record::decode(record.encode_to_vec().as_slice()).unwrap()).unwrap()
        });
        assert_eq!(replayed, self.run);
    }

    /// Validates an agent's result, as a worker does.
    pub fn validate(&self, brief: &Brief, result: &Value) -> Validated {
        let check = || validate(result, &self.release.roles[&brief.role], brief.may_reject).map(|(valid, _)| valid);
        let key = format!("{} {} {result}", brief.role, brief.may_reject);
        self.validated.borrow_mut().entry(key).or_insert_with(check).clone()
    }

    /// Renders a prompt. The harness has no blobs, so a check's `log` field holds the log itself.
    pub fn prompt(&self, brief: &Brief, changed: &[&str]) -> String {
        let checks = brief.inputs.iter().chain(&brief.objections).flat_map(|hand_over| &hand_over.checks);
        let logs = checks.map(|check| &check.log).filter(|log| !log.is_empty());
        let has_change = brief.inputs.iter().any(|from| self.release.roles.get(&from.role).is_some_and(Role::writes));
        let patch = |path: &&str| {
            let text = format!("diff --git a/{path} b/{path}\n@@ -0,0 +1 @@\n+the change\n");
            FilePatch { path: path.to_string(), text, ..FilePatch::default() }
        };
        let diff = || Diff { path: "change.diff".into(), files: changed.iter().map(patch).collect() };
        let evidence = Evidence {
            base_commit: "1a2b3c4".into(),
            diff: has_change.then(diff),
            candidates: brief.candidates.iter().map(|_| diff()).collect(),
            recent_commits: vec!["Show the tax on receipts".into()],
            logs: logs.map(|log| (log.clone(), Attachment { path: "check.log".into(), text: log.clone() })).collect(),
            changed: changed.iter().map(|path| path.to_string()).collect(),
            exhibits: Vec::new(),
            unread: Vec::new(),
        };
        render(&self.release.guidance(&brief.role).unwrap(), brief, &evidence).whole()
    }

    /// Gives the task of the learning run that would follow this one, if there is anything new to read.
    pub fn next_learning_task(&self, lessons: Vec<Lesson>) -> Option<Task> {
        learning::task(lessons, std::slice::from_ref(self.run()))
    }
}

fn context<'a>(plan: &'a RunPlan, colony: &Colony, approvals: &'a [Approval]) -> Context<'a> {
    let (limits, others_usd, now) = (colony.limits, colony.others_usd, colony.now);
    Context {
        plan,
        limits,
        others_usd,
        other_repos_usd: colony.other_repos_usd,
        others_unpriced: 0,
        approvals,
        now: now.into(),
    }
}

/// Gives the file that an accepted proposal adds to the repository, and its text.
pub fn file_of(proposal: &Proposal) -> (String, String) {
    learning::change(proposal)
}

/// Reads one run of the tests. `+a -b !c` is a report in which `a` passed, `b` failed and `c` did not load.
/// `exit 1` is an exit status with no report.
fn tried(tests: &str) -> Try {
    if let Some(status) = tests.strip_prefix("exit ") {
        return Try::new(Ok(status.parse().unwrap()));
    }
    let case = |test: &str| match test.split_at(1) {
        ("+", name) => (name.to_owned(), Outcome::Passed),
        ("-", name) => (name.to_owned(), Outcome::Failed),
        (_, name) => (name.to_owned(), Outcome::Unloaded),
    };
    let tests: Tests = tests.split_whitespace().map(case).collect();
    let status = tests.failing().count().min(1) as i32;
    Try { report: Some(Ok(tests)), ..Try::new(Ok(status)) }
}

/// Judges evidence by the real rules, from what the tests gave on the base and what they give `now`.
pub fn judge_evidence(order: &EvidenceOrder, tree: &str, base: &str, now: &str) -> Judged {
    let take = |tests: &str, reference: Option<&Reference>| {
        let standard = Standard { reference, removed: &order.removed_tests, focused: false };
        let judgement = judge("test", &[tried(tests)], standard);
        let blob = if judgement.tests.is_some() { "blob" } else { "" }.to_owned();
        let (result, tests) = (CheckResult { tests: blob, ..judgement.result }, judgement.tests.unwrap_or_default());
        let (reference, mut take) = (Reference::new(&result, tests.clone()), Take::default());
        take.add(result, tests, "");
        (take, reference)
    };
    let (start, reference) = take(base, None);
    let (now, _) = take(now, Some(&reference));
    match order.phase() {
        EvidencePhase::Before => evidence::before(&order.proofs[0], &start, &now),
        _ => evidence::after(&order.proofs, &start, &now, tree),
    }
}
