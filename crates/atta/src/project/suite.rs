//! Joins the steps of a project's tests into one command that runs them all and leaves a report for each runner.

use super::folder::Folder;
use super::proposal::Check;
use super::shell::{each, within};

/// Stands for the name of a report in a step's command.
pub const REPORT: &str = "\0report\0";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Does {
    /// It runs no tests: it builds, lints or clears up.
    Other,
    /// It runs tests and writes no report.
    Tests,
    /// It runs tests and writes `REPORT` where it is started.
    Reports,
    /// It runs tests and writes `REPORT` in folders below.
    ReportsBelow,
}

#[derive(Debug, Clone)]
pub struct Step(pub Does, pub String);

impl Step {
    pub fn is_test(&self) -> bool {
        self.0 != Does::Other
    }

    pub fn reports(&self) -> bool {
        matches!(self.0, Does::Reports | Does::ReportsBelow)
    }

    pub fn within(self, dir: &str) -> Self {
        Self(if self.0 == Does::Reports { Does::ReportsBelow } else { self.0 }, within(dir, &self.1))
    }
}

/// The steps before the first test must succeed. From there on every step runs, whichever fails.
pub fn check(folder: &Folder, steps: &[Step]) -> Check {
    let count = steps.iter().filter(|step| step.reports()).count();
    let below = steps.iter().any(|step| step.0 == Does::ReportsBelow);
    // atta deletes a report before the check, so its name must be none of the project's own.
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

/// Steps without a report get an exit status of their own, so that a known test failure cannot hide theirs.
fn all_of(steps: &[Step], commands: &[String]) -> String {
    if steps.iter().all(|step| step.reports() == steps[0].reports()) {
        return each(commands);
    }
    let record =
        |(step, command): (&Step, _)| format!("{command} || {}; ", if step.reports() { "tests=1" } else { "others=2" });
    format!(
        "(tests=0; others=0; {}exit $((tests + others)))",
        steps.iter().zip(commands).map(record).collect::<String>()
    )
}
