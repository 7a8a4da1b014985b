//! The parts of a run: visits to steps, their turns, and the attempts at those.

use std::collections::BTreeSet;

use atta_wire::{CheckResult, ChecksResult, Failure, Finding, Job, Judged, Part, RoleResult, Spend, Verdict};

use crate::features::checks;

/// One round of a step.
#[derive(Debug, Clone, PartialEq)]
pub struct Visit {
    pub path: String,
    pub at: i64,
    /// Of the work, when it began.
    pub tree: String,
    pub turns: Vec<Turn>,
    /// `None` while it lasts, and for good if it asked, failed or was abandoned.
    pub outcome: Option<String>,
}

/// One part of a visit, and what came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub part: Part,
    pub product: Option<Product>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Product {
    Role(RoleResult),
    Checks(ChecksResult),
    Judged(Judged),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub number: u32,
    pub job: Job,
    /// The visit and the turn, for a role or a check step.
    pub turn: Option<(usize, usize)>,
    pub lane: String,
    /// Empty for the run's own.
    pub pool: String,
    pub status: Status,
    pub spend: Option<Spend>,
    pub ordered_at: i64,
    pub ended_at: Option<i64>,
    /// Its worker was lost, and may yet say what it used.
    pub unsettled: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Status {
    Open,
    Succeeded,
    Failed(Failure),
}

impl Attempt {
    pub fn failure(&self) -> Option<&Failure> {
        match &self.status {
            Status::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// Whether it was turned away, and used nothing.
    pub fn was_idle(&self) -> bool {
        self.failure().is_some_and(Failure::passes)
            && self.spend.as_ref().is_none_or(|spend| !spend.partial && spend.models.is_empty())
    }
}

impl Turn {
    pub fn checks(&self) -> &[CheckResult] {
        match &self.product {
            Some(Product::Checks(result)) => &result.checks,
            Some(Product::Judged(judged)) => &judged.checks,
            _ => &[],
        }
    }

    pub(crate) fn test_problem(&self) -> Option<String> {
        self.output()["test_problem"].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
    }

    pub(crate) fn removed_tests(&self) -> Vec<String> {
        let output = if self.part.writes { self.output() } else { serde_json::Value::Null };
        // The test author of a format-1 release calls them `retired`.
        let lists = [Some(&output["removed_tests"]), self.part.tests.then(|| &output["retired"])];
        let names = lists.into_iter().flatten().filter_map(|list| list.as_array()).flatten();
        names.filter_map(|name| name.as_str()).map(str::to_owned).collect()
    }

    pub fn result(&self) -> Option<&RoleResult> {
        match &self.product {
            Some(Product::Role(result)) => Some(result),
            _ => None,
        }
    }

    pub fn findings(&self) -> &[Finding] {
        match &self.product {
            Some(Product::Role(result)) => &result.findings,
            Some(Product::Judged(judged)) => &judged.findings,
            _ => &[],
        }
    }

    pub fn output(&self) -> serde_json::Value {
        self.result().and_then(|result| serde_json::from_str(&result.output).ok()).unwrap_or_default()
    }

    pub fn verdict(&self) -> Option<String> {
        Some(match self.product.as_ref()? {
            Product::Role(result) => result.verdict().word(),
            Product::Checks(result) => if checks::passed(result) { "pass" } else { "fail" }.to_owned(),
            Product::Judged(judged) => judged.outcome.clone(),
        })
    }

    pub fn summary(&self) -> Option<String> {
        Some(match self.product.as_ref()? {
            Product::Role(result) => result.summary.clone(),
            Product::Checks(result) => checks::summary(result),
            Product::Judged(judged) => judged.summary.clone(),
        })
    }

    pub(crate) fn objects(&self, waived: &BTreeSet<String>) -> bool {
        match &self.product {
            Some(Product::Role(result)) if result.verdict() == Verdict::Reject => {
                let mut must_fix = result.findings.iter().filter(|finding| finding.must_fix()).peekable();
                must_fix.peek().is_none() || must_fix.any(|finding| !waived.contains(&finding.id))
            }
            Some(Product::Checks(result)) => !checks::passed(result),
            Some(Product::Judged(judged)) => judged.objects,
            _ => false,
        }
    }
}
