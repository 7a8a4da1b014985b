//! The set-up and checks that `atta init` proposes for a repository, or for one part of it.

use serde::Serialize;

use super::shell::within;

#[derive(Debug, Default, Clone)]
pub struct Proposal {
    /// These describe the kinds of project that were recognised.
    pub found: Vec<String>,
    pub setup: Vec<String>,
    /// This is true if set-up creates a Python virtual environment in `.venv` at the root.
    pub creates_venv: bool,
    pub checks: Vec<Check>,
    pub test_files: Vec<&'static str>,
    pub left_out: Vec<LeftOut>,
    /// These tell the user what to know or do.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tests,
    #[default]
    Lint,
    /// The command rewrites files, and becomes part of `format`.
    Format,
}

#[derive(Debug, Default, Clone, Serialize)]
pub struct Check {
    pub name: String,
    pub kind: Kind,
    pub run: String,
    /// This is empty for the repository's root.
    pub dir: String,
    pub junit: Option<String>,
    /// Only this check needs these set-up steps.
    #[serde(skip)]
    pub setup: Vec<String>,
    /// These steps of the proposal's set-up belong to this check's project.
    #[serde(skip)]
    shared_setup: Vec<String>,
    /// This check is tried instead if the command cannot run.
    #[serde(skip)]
    pub fallback: Option<Box<Check>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct LeftOut {
    pub name: String,
    pub run: String,
    pub reason: String,
}

/// This is the name of the main test check.
pub const TEST: &str = "test";

impl Check {
    pub fn tests(run: impl Into<String>, junit: Option<&str>) -> Self {
        Self { kind: Kind::Tests, junit: junit.map(str::to_owned), ..Self::lint(TEST, run) }
    }

    pub fn lint(name: &str, run: impl Into<String>) -> Self {
        Self { name: name.to_owned(), run: run.into(), ..Self::default() }
    }

    /// Returns the same check with another command.
    pub fn with_command(&self, run: String) -> Self {
        Self { run, ..self.clone() }
    }

    pub fn format(run: impl Into<String>) -> Self {
        Self { kind: Kind::Format, ..Self::lint("format", run) }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn with_setup(self, setup: impl IntoIterator<Item = String>) -> Self {
        Self { setup: setup.into_iter().collect(), ..self }
    }

    /// Adds `other` as the last fallback, unless it has the same command.
    pub fn or(mut self, other: Check) -> Self {
        if self.run != other.run {
            self.fallback = Some(Box::new(match self.fallback.take() {
                Some(next) => next.or(other),
                None => other,
            }));
        }
        self
    }

    /// Returns the command in a form that runs from the repository's root.
    pub fn run_from_root(&self) -> String {
        within(&self.dir, &self.run)
    }

    fn start_setup_with(&mut self, steps: &[String]) {
        self.setup.splice(..0, steps.iter().cloned());
        self.fallback.iter_mut().for_each(|next| next.start_setup_with(steps));
    }

    fn move_to(&mut self, dir: &str) {
        dir.clone_into(&mut self.dir);
        self.junit = self.junit.take().map(|report| format!("{dir}/{report}"));
        self.fallback.iter_mut().for_each(|next| next.move_to(dir));
    }
}

impl Proposal {
    pub fn of(found: impl Into<String>, test_files: &[&'static str]) -> Self {
        Self { found: vec![found.into()], test_files: test_files.to_vec(), ..Self::default() }
    }

    pub fn test(&self) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == TEST)
    }

    /// Returns one command that runs the project's set-up, and then the set-up of each check.
    pub fn setup_command(&self) -> Option<String> {
        let mut steps = self.setup.clone();
        for own in self.checks.iter().flat_map(|check| check.setup.iter().map(|step| within(&check.dir, step))) {
            if !steps.contains(&own) {
                steps.push(own);
            }
        }
        (!steps.is_empty()).then(|| steps.join(" && "))
    }

    /// Returns one command that runs all formatters. If one fails, the next still runs.
    pub fn format_command(&self) -> Option<String> {
        let formatters = self.checks.iter().filter(|check| check.kind == Kind::Format);
        let commands: Vec<String> = formatters.map(Check::run_from_root).collect();
        (!commands.is_empty()).then(|| super::shell::run_all(&commands))
    }

    /// Merges in the proposal for the folder `dir`. If a check's name is already used, `label` is appended to it.
    pub fn add(&mut self, part: Proposal, dir: &str, label: &str) {
        let place = if dir.is_empty() { String::new() } else { format!(" in {dir}/") };
        self.found.extend(part.found.iter().map(|found| format!("{found}{place}")));
        self.setup.extend(part.setup.iter().map(|step| within(dir, step)));
        self.creates_venv |= part.creates_venv && dir.is_empty();
        for mut check in part.checks {
            check.shared_setup.clone_from(&part.setup);
            if !dir.is_empty() {
                check.move_to(dir);
            }
            let labelled = format!("{}-{label}", check.name);
            let numbered = (2..).map(|number| format!("{labelled}-{number}"));
            let mut names = [check.name.clone(), labelled.clone()].into_iter().chain(numbered);
            let free = names.find(|name| self.checks.iter().all(|own| own.name != *name));
            self.checks.push(check.named(&free.unwrap_or_default()));
        }
        for pattern in part.test_files {
            if !self.test_files.contains(&pattern) {
                self.test_files.push(pattern);
            }
        }
        self.left_out.extend(part.left_out);
        self.warnings.extend(part.warnings);
    }

    /// Keeps only the main test check's project in the common set-up. Each other check then runs its own project's
    /// set-up. Returns false if that changes nothing.
    pub fn split_setup(&mut self) -> bool {
        let Some(test) = self.test().cloned() else { return false };
        let main: Vec<String> = test.shared_setup.iter().map(|step| within(&test.dir, step)).collect();
        if std::mem::replace(&mut self.setup, main) == self.setup {
            return false;
        }
        for check in
            self.checks.iter_mut().filter(|own| (&own.dir, &own.shared_setup) != (&test.dir, &test.shared_setup))
        {
            check.start_setup_with(&check.shared_setup.clone());
        }
        true
    }

    pub fn leave_out(&mut self, check: &Check, reason: impl Into<String>) {
        self.left_out.push(LeftOut { name: check.name.clone(), run: check.run_from_root(), reason: reason.into() });
    }
}
