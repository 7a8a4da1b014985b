//! Joins a project's test steps into one command that runs them all and writes a report for each runner.

use super::folder::Folder;
use super::proposal::Check;
use super::shell::{run_all, within};

/// This is a placeholder for the report's file name in a step's command.
pub const REPORT: &str = "\0report\0";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StepKind {
    /// The step runs no tests. It builds, lints or cleans up.
    Other,
    /// The step runs tests and writes no report.
    Tests,
    /// The step runs tests and writes `REPORT` in its working folder.
    Reports,
    /// The step runs tests and writes `REPORT` in subfolders.
    ReportsBelow,
}

/// One shell command of a test check, with its kind.
#[derive(Debug, Clone)]
pub struct Step(pub StepKind, pub String);

impl Step {
    pub fn is_test(&self) -> bool {
        self.0 != StepKind::Other
    }

    pub fn reports(&self) -> bool {
        match self.0 {
            StepKind::Reports | StepKind::ReportsBelow => true,
            StepKind::Tests | StepKind::Other => false,
        }
    }

    pub fn within(self, dir: &str) -> Self {
        Self(if self.0 == StepKind::Reports { StepKind::ReportsBelow } else { self.0 }, within(dir, &self.1))
    }
}

/// Builds the test check. The steps before the first test must succeed. Every later step runs even if another one
/// fails.
pub fn check(folder: &Folder, steps: &[Step]) -> Check {
    let count = steps.iter().filter(|step| step.reports()).count();
    let below = steps.iter().any(|step| step.0 == StepKind::ReportsBelow);
    // atta deletes the report before the check runs, so the name must not be one of the project's files.
    let alone = count == 1 && !below && !folder.has("report.xml");
    let mut number = 0;
    let mut commands: Vec<String> = Vec::new();
    for step in steps {
        number += usize::from(step.reports());
        let name = if alone { "report.xml".to_owned() } else { format!("atta-report-{number}.xml") };
        commands.push(step.1.replace(REPORT, &name));
    }
    if let Some(first) = steps.iter().position(Step::is_test) {
        let tests = commands.split_off(first);
        commands.push(all_of(&steps[first..], &tests));
    }
    let junit = match () {
        () if alone => "report.xml",
        () if below => "**/atta-report-*.xml",
        () => "atta-report-*.xml",
    };
    Check::tests(commands.join(" && "), (count > 0).then_some(junit))
}

/// Steps without a report get a separate exit status, so that a known test failure cannot hide their failure.
fn all_of(steps: &[Step], commands: &[String]) -> String {
    if steps.iter().all(|step| step.reports() == steps[0].reports()) {
        return run_all(commands);
    }
    let record =
        |(step, command): (&Step, _)| format!("{command} || {}; ", if step.reports() { "tests=1" } else { "others=2" });
    format!(
        "(tests=0; others=0; {}exit $((tests + others)))",
        steps.iter().zip(commands).map(record).collect::<String>()
    )
}
