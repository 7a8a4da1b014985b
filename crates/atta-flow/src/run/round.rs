//! One round of a step, and the results of its parts.

use std::collections::BTreeSet;

use atta_text::english;
use atta_wire::{CheckResult, ChecksResult, Finding, Judged, Part, RoleResult, Verdict};
use serde_json::Value;

use super::legacy;
use crate::model::{Micros, StepOutcome, StepPath, check_results};

#[derive(Debug, Clone, PartialEq)]
pub struct Round {
    pub path: StepPath,
    pub at: Micros,
    /// The git tree of the work when the round began.
    pub tree: String,
    /// A round has one part, or one for each member of a parallel step.
    pub parts: Vec<RoundPart>,
    /// This stays `None` if the round asked a question, failed or was abandoned.
    pub outcome: Option<StepOutcome>,
}

impl Round {
    /// Returns the role of the first part. It is empty if no agent plays that part.
    pub(crate) fn role(&self) -> &str {
        self.parts.first().map_or("", |part| &part.role)
    }

    /// Returns true if the round only helps to choose between candidates. Its results are not the run's.
    pub(crate) fn is_contest(&self) -> bool {
        self.parts.first().is_some_and(|part| part.candidate > 0 || part.judges)
    }

    pub(crate) fn has_writer(&self) -> bool {
        self.parts.iter().any(|part| part.writes)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RoundPart {
    /// This is empty for a part that no agent plays.
    pub role: String,
    /// Counts from 1: the role's rounds in this run, or the step's rounds if there is no role.
    pub round: u32,
    pub reviews: bool,
    pub writes: bool,
    /// The role writes only tests.
    pub tests: bool,
    /// A revision or a small task leaves this role out.
    pub skipped: bool,
    /// The number of the candidate that this part is, or checks. It is 0 outside a contest.
    pub candidate: u32,
    /// The role chooses between the candidates.
    pub judges: bool,
    /// The part has the result of the candidate with this number, or else this is 0.
    pub picked: u32,
    pub result: Option<PartResult>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PartResult {
    Role(RoleResult),
    Checks(ChecksResult),
    Judged(Judged),
}

impl RoundPart {
    /// Returns true if the part has sent the work back, whatever people have waived since.
    pub fn has_objected(&self) -> bool {
        self.objects(&Default::default())
    }

    pub(super) fn new(part: &Part) -> Self {
        let Part { role, round, reviews, writes, skipped, tests, candidate, judges, picked } = part.clone();
        let result = skipped.then(|| PartResult::Judged(StepOutcome::Skipped.with(english!("step.skipped"))));
        Self { role, round, reviews, writes, tests, skipped, candidate, judges, picked, result, notes: Vec::new() }
    }

    pub fn role_result(&self) -> Option<&RoleResult> {
        match self.result.as_ref()? {
            PartResult::Role(result) => Some(result),
            PartResult::Checks(_) | PartResult::Judged(_) => None,
        }
    }

    pub(crate) fn has_verdict(&self, verdict: Verdict) -> bool {
        self.role_result().is_some_and(|result| result.verdict() == verdict)
    }

    pub fn checks(&self) -> &[CheckResult] {
        match &self.result {
            Some(PartResult::Checks(result)) => &result.checks,
            Some(PartResult::Judged(judged)) => &judged.checks,
            Some(PartResult::Role(_)) | None => &[],
        }
    }

    pub fn findings(&self) -> &[Finding] {
        match &self.result {
            Some(PartResult::Role(result)) => &result.findings,
            Some(PartResult::Judged(judged)) => &judged.findings,
            Some(PartResult::Checks(_)) | None => &[],
        }
    }

    /// Returns the role's structured output, or null.
    pub fn output(&self) -> Value {
        self.role_result().and_then(|result| serde_json::from_str(&result.output).ok()).unwrap_or_default()
    }

    /// Returns what the role says is wrong with the tests that it has to pass.
    pub(crate) fn test_problem(&self) -> Option<String> {
        self.output()["test_problem"].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
    }

    /// Returns the tests that a writing role says it has removed on purpose.
    pub(crate) fn removed_tests(&self) -> Vec<String> {
        let output = if self.writes { self.output() } else { Value::Null };
        let lists = [Some(&output["removed_tests"]), self.tests.then(|| legacy::removed_tests(&output))];
        let names = lists.into_iter().flatten().filter_map(Value::as_array).flatten();
        names.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub fn verdict(&self) -> Option<StepOutcome> {
        Some(match self.result.as_ref()? {
            PartResult::Role(result) => result.verdict().into(),
            PartResult::Checks(result) => {
                if check_results::passed(result) {
                    StepOutcome::Pass
                } else {
                    StepOutcome::Fail
                }
            }
            PartResult::Judged(judged) => StepOutcome::of(judged),
        })
    }

    pub fn summary(&self) -> Option<String> {
        Some(match self.result.as_ref()? {
            PartResult::Role(result) => result.summary.clone(),
            PartResult::Checks(result) => check_results::summary(result),
            PartResult::Judged(judged) => judged.summary.clone(),
        })
    }

    /// Returns true if the part sends the work back, given the ids of the `waived` findings.
    pub(crate) fn objects(&self, waived: &BTreeSet<String>) -> bool {
        match &self.result {
            Some(PartResult::Role(result)) if result.verdict() == Verdict::Reject => {
                let mut must_fix = result.findings.iter().filter(|finding| finding.must_fix()).peekable();
                must_fix.peek().is_none() || must_fix.any(|finding| !waived.contains(&finding.id))
            }
            Some(PartResult::Checks(result)) => !check_results::passed(result),
            Some(PartResult::Judged(judged)) => judged.objects,
            Some(PartResult::Role(_)) | None => false,
        }
    }
}
