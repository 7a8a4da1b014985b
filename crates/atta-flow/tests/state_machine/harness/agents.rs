//! What the agents group reports: the sessions of roles, the checks and the evidence.

use std::collections::BTreeMap;

use atta_flow::features::evidence;
use atta_wire::report::Body;
use atta_wire::*;
use serde_json::{Value, json};

use super::engine::{Engine, judge_evidence};
use super::{checkpoint, done};

const WRITERS: [&str; 3] = ["artist", "implementer", "test-case-author"];

/// What happens in one session of an agent.
#[derive(Clone)]
pub struct Session {
    /// `Ok(Value::Null)` stands for the role's ordinary result.
    pub result: Result<Value, Failure>,
    /// The session changes this many lines. Every role claims a change, and only a writing role's may count.
    pub lines: u64,
    pub usd: Option<f64>,
    pub millis: u64,
    /// The result cites these places, which the commit lacks.
    pub absent: Vec<String>,
}

impl Default for Session {
    fn default() -> Self {
        Self { result: Ok(Value::Null), lines: 1, usd: Some(1.0), millis: 0, absent: Vec::new() }
    }
}

impl From<Value> for Session {
    fn from(result: Value) -> Self {
        Self { result: Ok(result), ..Self::default() }
    }
}

impl From<Failure> for Session {
    fn from(failure: Failure) -> Self {
        Self { result: Err(failure), ..Self::default() }
    }
}

impl Session {
    pub fn that_changes_nothing(result: Value) -> Self {
        Self { lines: 0, ..result.into() }
    }
}

#[derive(Clone)]
pub struct Agents {
    /// The keys are `role#candidate`, `role@agent`, `role-round` or `role`, which are looked up in that order.
    pub scripts: BTreeMap<String, Session>,
    /// Each session so far, oldest first.
    pub briefs: Vec<Brief>,
    pub check_on_base: CheckResult,
    pub check_on_work: CheckResult,
    /// For evidence: the tests on the base, with the new tests, and with the change too. See `engine::tried`.
    pub tests: [&'static str; 3],
    /// The exit status of a role's script, without the change and with it.
    pub script_exits: [i32; 2],
}

pub fn check(status: CheckStatus, unproven: Unproven) -> CheckResult {
    CheckResult { name: "test".into(), status: status.into(), unproven: unproven.into(), ..CheckResult::default() }
}

pub fn passed() -> CheckResult {
    check(CheckStatus::Passed, Unproven::Unspecified)
}

impl Default for Agents {
    fn default() -> Self {
        Self {
            scripts: BTreeMap::new(),
            briefs: Vec::new(),
            check_on_base: passed(),
            check_on_work: passed(),
            tests: ["+old", "+old -new", "+old +new"],
            script_exits: [1, 0],
        }
    }
}

impl Agents {
    pub fn script_for(&self, brief: &Brief) -> Session {
        let role = &brief.role;
        let keys = [
            format!("{role}#{}", brief.candidate),
            format!("{role}@{}", brief.agent),
            format!("{role}-{}", brief.round),
            role.clone(),
        ];
        keys.iter().find_map(|key| self.scripts.get(key)).cloned().unwrap_or_default()
    }

    pub fn play(&mut self, engine: &Engine, attempt: u32, brief: &Brief, session: Session) -> Report {
        self.briefs.push(brief.clone());
        let result = session.result.map(|mut result| {
            result = if result.is_null() { ordinary_result(brief) } else { result };
            if result["summary"].is_null() {
                let verdict = result["verdict"].as_str().unwrap();
                result["summary"] = format!("{} says {verdict} in round {}", brief.role, brief.round).into();
            }
            result
        });
        let validate =
            |result| engine.validate(brief, &result).map_err(|why| Failure::new(FailureKind::InvalidResult, why));
        let body = match result.and_then(validate) {
            Ok(result) => Body::Role(RoleResult { absent: session.absent, ..result }),
            Err(failure) => Body::Failure(failure),
        };
        let spend = Spend {
            models: vec![Usage { usd: session.usd, ..Usage::default() }],
            notional: brief.budget_usd.is_none(),
            millis: session.millis,
            ..Spend::default()
        };
        let was_rejected = matches!(&body, Body::Failure(failure) if failure.retry_millis > 0);
        Report {
            spend: (!was_rejected).then_some(spend),
            checkpoint: (session.lines > 0).then(|| checkpoint(attempt)),
            lines: if WRITERS.contains(&&*brief.role) { session.lines } else { 0 },
            files: Vec::from_iter((session.lines > 0).then(|| "work.txt".to_owned())),
            body: Some(body),
            ..Report::default()
        }
    }

    pub fn run_checks(&self, order: &ChecksOrder) -> Body {
        let check = if order.baseline.is_none() { &self.check_on_base } else { &self.check_on_work };
        Body::Checks(ChecksResult { checks: vec![check.clone()] })
    }

    pub fn take_evidence(&self, order: &EvidenceOrder, tree: &str) -> Judged {
        let ([base, before, after], proof) = (self.tests, order.proofs.first());
        let seen = |side: usize| {
            let shot = Attachment { name: "shot.png".into(), blob: digest([side as u8]), picture_ending: "png".into() };
            let (exit_status, output) = (Some(self.script_exits[side]), format!("output {side}"));
            StepsRun { exit_status, is_shown: true, output, files: vec![shot] }
        };
        if order.phase() == EvidencePhase::Steps {
            return evidence::steps_before(proof, proof.and_then(|proof| proof.steps.as_ref()).map(|_| seen(0)));
        }
        let mut judged =
            judge_evidence(order, tree, base, if order.phase() == EvidencePhase::Before { before } else { after });
        judged.proofs.iter_mut().flat_map(|proof| &mut proof.steps).for_each(|steps| steps.after = Some(seen(1)));
        evidence::steps_after(judged)
    }
}

/// Gives a result with which the run goes straight on.
fn ordinary_result(brief: &Brief) -> Value {
    let task = brief.task.as_ref().unwrap();
    done(match brief.role.as_str() {
        "editor" | "code-reviewer" | "pr-reviewer" => {
            let count = task.criteria.len() + task.items.iter().map(|item| item.criteria.len()).sum::<usize>();
            json!({"criteria": Vec::from_iter((1..=count).map(|number| json!({"number": number, "met": true})))})
        }
        "ticket-analyst" => json!({"is_bug": true, "evidence": [{"id": "T1", "text": "It is short."}]}),
        "code-investigator" => {
            json!({"evidence": [{"id": "M1", "text": "It rounds down.", "file": "cart.py", "line": 2}]})
        }
        "hypothesis-builder" => json!({"hypotheses": [{"id": "H1", "text": "Rounding."}]}),
        "fix-planner" => json!({"diff": "-int(x)\n+round(x)", "tests": ["1.5 gives 2"]}),
        "reporter" => {
            let claim = json!({"text": "The total is rounded down.", "kind": "confirmed", "evidence": ["T1"]});
            json!({"claims": [claim], "comment": "It rounds down."})
        }
        "planner" => {
            let task = |title| json!({"title": title, "goal": "It is there.", "criteria": ["The shop has it"]});
            json!({"tasks": [task("First"), task("Second")]})
        }
        "judge" => json!({"choice": brief.candidates[0].number}),
        "quality" => json!({"signals": []}),
        "integrator" => json!({"class": "B1"}),
        _ => json!({}),
    })
}
