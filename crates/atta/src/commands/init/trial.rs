//! Tries a proposal on the base, in the sandbox, and keeps the checks that can judge a change.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use atta_text::{english, some_of};
use atta_wire::{CheckResult, CheckStatus, Unproven};
use serde::Serialize;

use super::config;
use crate::args::Global;
use crate::output::{safe, tell};
use crate::project::{Check, Proposal, TEST};

const SHOWN_LINES: usize = 6;

#[derive(Default, Serialize)]
pub struct Trial {
    /// These are the ids of the trial's runs. `atta logs` shows their output.
    pub runs: Vec<String>,
    /// This maps the name of each check that was tried to its result on the base.
    pub results: BTreeMap<String, Outcome>,
    /// This is the reason why the trial was skipped or did not finish.
    pub not_made: Option<String>,
    /// This is true if set-up or a check that was kept would make every run fail or wait.
    pub blocks_runs: bool,
}

#[derive(Serialize)]
pub struct Outcome {
    pub status: String,
    pub failed_tests: Vec<String>,
    /// These are the last lines of the check's output, if the check cannot judge a change.
    pub output: String,
}

/// Returns the reason why a check with this result on the base cannot judge a change.
fn unusable_reason(result: &CheckResult) -> Option<String> {
    Some(match (result.status(), result.unproven()) {
        _ if result.tail.lines().any(|line| line == config::NOT_INSTALLED) => {
            english!("init.no_dependencies")
        }
        (CheckStatus::Unrunnable, _) => english!("init.cannot_run", detail = result.detail),
        (_, Unproven::NoReport) => english!("init.fails_unexplained"),
        (_, Unproven::StoppedEarly) => english!("init.stops_early"),
        (_, Unproven::Denied) => english!("init.denied"),
        (_, Unproven::Unspecified | Unproven::NothingPassed) => return None,
    })
}

impl Trial {
    pub fn not_made(why: impl Into<String>) -> Self {
        Self { not_made: Some(why.into()), ..Self::default() }
    }

    /// Runs the checks and updates `proposal` with the results. After an error, the untried checks stay in the
    /// proposal.
    pub async fn run(&mut self, proposal: &mut Proposal, global: &Global) -> Result<()> {
        let mut first_results = BTreeMap::new();
        let mut waiting = proposal.checks.clone();
        while !waiting.is_empty() {
            let names: Vec<&str> = waiting.iter().map(|check| check.name.as_str()).collect();
            tell(&safe(&english!("init.trying", is_first = first_results.is_empty(), names = names.join(", "))));
            let run = crate::trial::run(global, Some(config::for_trial(&proposal.setup, &waiting))).await?;
            self.runs.push(run.header.id.to_string());
            let refusals = run.refusals.describe(atta_text::Language::English, usize::MAX);
            proposal.warnings.extend(refusals.iter().map(|refusal| english!("closed_network.warning", refusal)));
            let Some(baseline) = run.evidence.baseline else {
                // A failed set-up of one project must not prevent the repository's other projects from being checked.
                if self.runs.len() == 1 && proposal.split_setup() {
                    waiting.clone_from(&proposal.checks);
                    continue;
                }
                self.blocks_runs = true;
                bail!("{}", run.status.halt().map(|halt| halt.message.as_str()).unwrap_or_default());
            };
            for check in std::mem::take(&mut waiting) {
                let Some(result) = baseline.checks.iter().find(|result| result.name == check.name) else { continue };
                let first = first_results.entry(check.name.clone()).or_insert_with(|| result.clone());
                // If the tests ran, another command would give the same result.
                let has_run = !result.failed_tests.is_empty() && result.status() != CheckStatus::Unrunnable;
                match (unusable_reason(result), check.fallback.clone().filter(|_| !has_run)) {
                    (None, _) => self.keep(proposal, check, result, first),
                    (Some(_), Some(next)) => waiting.push(next.named(&check.name)),
                    (Some(_), None) => self.reject(proposal, &check.name, first),
                }
            }
        }
        Ok(())
    }

    fn record(&mut self, name: &str, result: &CheckResult) {
        let lines: Vec<&str> =
            result.tail.lines().filter(|line| !["", config::NOT_INSTALLED].contains(&line.trim())).collect();
        let shown = if unusable_reason(result).is_some() { SHOWN_LINES } else { 0 };
        let outcome = Outcome {
            status: result.status().word().to_owned(),
            failed_tests: result.failed_tests.clone(),
            output: lines[lines.len().saturating_sub(shown)..].join("\n"),
        };
        self.results.insert(name.to_owned(), outcome);
    }

    /// `first` is the result of the command that was proposed first.
    fn keep(&mut self, proposal: &mut Proposal, check: Check, result: &CheckResult, first: &CheckResult) {
        self.record(&check.name, result);
        let (name, failing) = (check.name.clone(), &result.failed_tests);
        let Some(own) = proposal.checks.iter_mut().find(|own| own.name == name) else { return };
        let replaced = std::mem::replace(own, check);
        if let Some(unusable_reason) = unusable_reason(first) {
            let replaced = replaced.named(&english!("init.first_proposed", name));
            self.record(&replaced.name, first);
            proposal.leave_out(&replaced, unusable_reason);
        }
        if !failing.is_empty() {
            proposal.warnings.push(english!("init.known_failures", name, failing = some_of(failing)));
        }
        if result.unproven() == Unproven::NothingPassed {
            proposal.warnings.push(english!("init.nothing_passes", name));
        }
    }

    fn reject(&mut self, proposal: &mut Proposal, name: &str, result: &CheckResult) {
        self.record(name, result);
        let unusable_reason = unusable_reason(result).unwrap_or_default();
        if name == TEST {
            self.blocks_runs = true;
            let cannot_run = result.status() == CheckStatus::Unrunnable;
            proposal.warnings.push(english!("init.kept_unusable", test = TEST, unusable_reason, cannot_run));
        } else if let Some(at) = proposal.checks.iter().position(|own| own.name == name) {
            let check = proposal.checks.remove(at);
            proposal.leave_out(&check, unusable_reason);
        }
    }
}
