//! The test runners of JavaScript, and how each is told to write a report and to run all tests.

use crate::project::bats;
use crate::project::pinned::TOOLS;
use crate::project::shell::{Command, words};
use crate::project::suite::REPORT;

const NODE_REPORTERS: &str =
    "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=";

/// These runners write no JUnit report by themselves.
const UNREPORTED: [&str; 11] =
    ["ava", "tap", "tape", "uvu", "jasmine", "karma", "qunit", "playwright", "cypress", "jest", "react-scripts"];

pub struct Runner {
    /// This is the command without the flags that `flags` replaces.
    pub command: Command,
    pub variables: String,
    pub flags: String,
}

/// Returns the quoted path of jest-junit for projects that do not depend on it.
fn own_jest_junit() -> String {
    format!(r#""{TOOLS}/jest/node_modules/jest-junit""#)
}

/// Returns the set-up step that installs jest-junit, if `command` uses atta's own copy of it.
pub fn setup_for(command: &str) -> Option<String> {
    command
        .contains(&own_jest_junit())
        .then(|| format!(r#"npm install --silent --no-audit --prefix "{TOOLS}/jest" jest-junit@17"#))
}

pub fn is_unreported(command: &Command) -> bool {
    UNREPORTED.iter().any(|name| command.find(name).is_some())
}

impl Runner {
    /// `uses` returns true if the project depends on a package.
    pub fn of(command: &Command, uses: &dyn Fn(&str) -> bool) -> Option<Self> {
        let runs = |name: &str| command.find(name).is_some() && uses(name);
        let runner = |replaced: &str, variables: String, flags: String| {
            Some(Self { command: command.without(replaced), variables, flags })
        };
        let is_jest = runs("jest")
            || (command.find("jest.js").is_some() && uses("jest"))
            || command.arguments_of("react-scripts test").is_some();
        if runs("vitest") && !command.has("bench list") {
            let flags = format!("--bail=0 --reporter=default --reporter=junit --outputFile.junit={REPORT}");
            runner("--bail --watch -w --ui --reporter= --outputFile= --outputFile.junit=", String::new(), flags)
        } else if is_jest {
            let fetched = own_jest_junit();
            let reporter = if uses("jest-junit") { "jest-junit" } else { &fetched };
            let variables = format!(
                "JEST_JUNIT_OUTPUT_FILE={REPORT} JEST_JUNIT_CLASSNAME='{{filepath}}' JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true"
            );
            runner(
                "--bail -b --watch --watchAll",
                variables,
                format!("--bail=0 --reporters=default --reporters={reporter}"),
            )
        } else if runs("mocha") || (command.find("_mocha").is_some() && uses("mocha")) {
            let flags = format!("--no-bail --reporter xunit --reporter-option output={REPORT}");
            runner("--bail -b --watch -w --reporter= -R=", String::new(), flags)
        } else if runs("bats") {
            runner(bats::REPLACED, format!("{}{REPORT}", bats::VARIABLE), bats::FLAGS.to_owned())
        } else if command.arguments_of("bun test").is_some() {
            let flags = format!("--reporter=junit --reporter-outfile={REPORT}");
            runner("--bail --watch --reporter= --reporter-outfile=", String::new(), flags)
        } else if command.has("--test") && ["node", "tsx"].iter().any(|name| command.find(name).is_some()) {
            Some(Self::node(command.without("--watch --test-reporter= --test-reporter-destination=")))
        } else {
            None
        }
    }

    /// Node reads a flag after the first file as another file. So if a script names files, the flags must be passed in
    /// a variable.
    fn node(mut command: Command) -> Self {
        let reporters = format!("{NODE_REPORTERS}{REPORT}");
        let at = command.0.iter().position(|word| word == "--test").unwrap_or_default();
        let (variables, flags) = if command.0[at..].iter().all(|word| word.starts_with('-')) {
            (String::new(), reporters)
        } else if command.has("NODE_OPTIONS") {
            command.0.insert(at + 1, reporters);
            Default::default()
        } else {
            (format!("NODE_OPTIONS='{reporters}'"), String::new())
        };
        Self { command, variables, flags }
    }

    /// Puts the runner's variables before a command.
    pub fn with_variables(&self, command: &str) -> String {
        words([self.variables.as_str(), command])
    }

    pub fn has_same_options(&self, other: &Self) -> bool {
        (&self.variables, &self.flags) == (&other.variables, &other.flags)
    }
}
