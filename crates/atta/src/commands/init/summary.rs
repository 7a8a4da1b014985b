//! Tells a person what was found, what was left out, and what to do next.

use atta_config::CONFIG_FILE;

use super::trial::Trial;
use crate::project::{Kind, Proposal};

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n      {line}")).collect()
}

pub fn findings(proposal: &Proposal, trial: &Trial) -> Vec<String> {
    let mut lines = vec![match proposal.found.as_slice() {
        [] => "Found no kind of project that atta recognises.".to_owned(),
        found => format!("Found {}.", found.join(", ")),
    }];
    let output = |name: &str| trial.results.get(name).map(|outcome| indented(&outcome.output)).unwrap_or_default();
    lines.extend(proposal.setup_command().map(|setup| format!("  setup: {setup}")));
    for check in &proposal.checks {
        let result = trial.results.get(&check.name).map(|outcome| format!(" ({} on the base)", outcome.status));
        let (name, run) = (&check.name, check.run_from_root());
        lines.push(format!("  {name}{}: {run}{}", result.unwrap_or_default(), output(name)));
    }
    for left in &proposal.left_out {
        lines.push(format!("Left out {} (`{}`), because {}.{}", left.name, left.run, left.reason, output(&left.name)));
    }
    lines
}

pub fn warnings(proposal: &Proposal) -> Vec<String> {
    let mut warnings = Vec::new();
    if proposal.test().is_none() {
        warnings.push(format!("No test command was recognised: set `test` under [checks] in {CONFIG_FILE}."));
    }
    let without_report = proposal.checks.iter().filter(|check| check.kind == Kind::Tests && check.junit.is_none());
    let without_report: Vec<String> = without_report.map(|check| format!("`{}`", check.name)).collect();
    if !without_report.is_empty() {
        warnings.push(format!(
            "There is no JUnit report from {}, so atta cannot notice if a test there is skipped or removed.",
            without_report.join(", ")
        ));
    }
    warnings.extend(proposal.warnings.iter().cloned());
    warnings
}

pub fn next_step(proposal: &Proposal, trial: &Trial, template: &str) -> String {
    let task = format!("copy {template}, fill it in and `atta run` it");
    match (trial.blocks_runs || proposal.test().is_none(), &trial.not_made) {
        (true, _) => format!("fix the problems above, and check the result with `atta doctor`. Then {task}."),
        (false, Some(_)) => format!("`atta doctor` tries the checks. Then {task}."),
        (false, None) => format!("`atta doctor --quick` tests your agent's login. Then {task}."),
    }
}
