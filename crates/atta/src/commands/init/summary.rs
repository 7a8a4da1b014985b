//! Tells a person what was found, what was left out, and what to do next.

use atta_config::CONFIG_FILE;
use atta_text::english;

use super::trial::Trial;
use crate::project::{Kind, Proposal};

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n      {line}")).collect()
}

pub fn findings(proposal: &Proposal, trial: &Trial) -> Vec<String> {
    let mut lines = vec![match proposal.found.as_slice() {
        [] => english!("init.no_project"),
        found => english!("init.found", found),
    }];
    let output = |name: &str| trial.results.get(name).map(|outcome| indented(&outcome.output)).unwrap_or_default();
    lines.extend(proposal.setup_command().map(|setup| format!("  setup: {setup}")));
    for check in &proposal.checks {
        let result = trial.results.get(&check.name).map(|outcome| english!("init.result", status = outcome.status));
        let (name, run) = (&check.name, check.run_from_root());
        lines.push(format!("  {name}{}: {run}{}", result.unwrap_or_default(), output(name)));
    }
    for left in &proposal.left_out {
        lines.push(english!(
            "init.left_out",
            name = left.name,
            run = left.run,
            reason = left.reason,
            output = output(&left.name)
        ));
    }
    lines
}

pub fn warnings(proposal: &Proposal) -> Vec<String> {
    let mut warnings = Vec::new();
    if proposal.test().is_none() {
        warnings.push(english!("init.no_test", config_file = CONFIG_FILE));
    }
    let without_report = proposal.checks.iter().filter(|check| check.kind == Kind::Tests && check.junit.is_none());
    let without_report: Vec<String> = without_report.map(|check| format!("`{}`", check.name)).collect();
    if !without_report.is_empty() {
        warnings.push(english!("init.no_report", without_report = without_report.join(", ")));
    }
    warnings.extend(proposal.warnings.iter().cloned());
    warnings
}

pub fn next_step(proposal: &Proposal, trial: &Trial, template: &str) -> String {
    let task = english!("init.first_task", template);
    match (trial.blocks_runs || proposal.test().is_none(), &trial.not_made) {
        (true, _) => english!("init.next_fix", task),
        (false, Some(_)) => english!("init.next_doctor", task),
        (false, None) => english!("init.next_login", task),
    }
}
