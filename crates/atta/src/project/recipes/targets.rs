//! Works out which commands the targets in a task runner's file run.

use std::collections::{BTreeMap, BTreeSet};

use crate::project::shell::{Command, quote, split, words};
use crate::project::suite::{Step, StepKind};

/// The depth is limited because variables and targets may refer to each other in a cycle.
const DEPTH: usize = 8;

#[derive(Default)]
pub struct Recipes {
    pub program: &'static str,
    /// This is the file's name, which messages show.
    pub file: &'static str,
    /// This is true if the program is not installed.
    pub is_missing: bool,
    /// A variable has no value if only the program can compute it.
    pub(super) variables: BTreeMap<String, Option<String>>,
    pub(super) targets: BTreeMap<String, Target>,
}

#[derive(Default)]
pub(super) struct Target {
    pub needs: String,
    /// Each line uses make's syntax for variables.
    pub recipe: Vec<String>,
    /// This is true if only the program can work out what this target runs.
    pub opaque: bool,
}

/// A function that returns a step if the command runs tests.
pub type Recognise<'a> = &'a dyn Fn(&Command) -> Option<Step>;

impl Recipes {
    pub fn of(program: &'static str) -> Self {
        Self { program, ..Self::default() }
    }

    /// Returns the command that runs a target. If its program is missing, the target's own commands are used instead.
    pub fn command(&self, name: &str, launcher: &str) -> String {
        let steps = self.steps(name, launcher, &|_| None, DEPTH).filter(|steps| self.is_missing && !steps.is_empty());
        match steps {
            Some(steps) => steps.into_iter().map(|step| step.1).collect::<Vec<_>>().join(" && "),
            None => words([launcher, self.program, if self.program == "make" { "-k" } else { "" }, &quote(name)]),
        }
    }

    /// Returns the first of these targets that the file defines.
    pub fn target<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.targets.contains_key(*name))
    }

    pub fn test_target(&self) -> Option<&'static str> {
        self.target(&["test", "tests", "check"])
    }

    /// Expands variables. Returns `None` if only the program can compute one of them.
    fn expand(&self, text: &str, depth: usize) -> Option<String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            if let Some(after) = after.strip_prefix('$') {
                expanded.push('$');
                rest = after;
                continue;
            }
            let (name, after) = after.strip_prefix(['(', '{'])?.split_once([')', '}'])?;
            expanded += &self.expand(self.variables.get(name)?.as_ref()?, depth.checked_sub(1)?)?;
            rest = after;
        }
        Some(expanded + rest)
    }

    /// Returns the commands of all recipes that can be parsed.
    pub fn commands(&self) -> Vec<Command> {
        let lines = self.targets.values().flat_map(|target| &target.recipe);
        lines.filter_map(|line| split(&self.expand(line, DEPTH)?)).flatten().collect()
    }

    /// Returns the recipe text of a target and of its prerequisites.
    pub fn recipes(&self, name: &str) -> String {
        let (mut text, mut seen, mut open) = (String::new(), BTreeSet::new(), vec![name]);
        while let Some(name) = open.pop() {
            if let Some(target) = self.targets.get(name).filter(|_| seen.insert(name)) {
                let lines = target.recipe.iter().map(|line| self.expand(line, DEPTH).unwrap_or_else(|| line.clone()));
                text.extend(lines.map(|line| line + "\n"));
                open.extend(target.needs.split_whitespace());
            }
        }
        text
    }

    /// Returns the steps of the test target, if they can be parsed and `recognise` knows one of them as a runner.
    /// `launcher` is put before every other command.
    pub fn test_steps(&self, launcher: &str, recognise: Recognise) -> Option<Vec<Step>> {
        let steps = self.steps(self.test_target()?, launcher, recognise, DEPTH)?;
        steps.iter().any(Step::is_test).then_some(steps)
    }

    fn steps(&self, name: &str, launcher: &str, recognise: Recognise, depth: usize) -> Option<Vec<Step>> {
        let Some(target) = self.targets.get(name) else { return Some(Vec::new()) };
        let depth = depth.checked_sub(1).filter(|_| !target.opaque)?;
        let call = |name: &str| match self.steps(name, launcher, recognise, depth) {
            Some(steps) if steps.is_empty() || self.is_missing || steps.iter().any(Step::is_test) => steps,
            _ => vec![Step(StepKind::Other, words([launcher, self.program, &quote(name)]))],
        };
        let mut steps: Vec<Step> = self.expand(&target.needs, DEPTH)?.split_whitespace().flat_map(call).collect();
        for line in &target.recipe {
            for command in split(&self.expand(line, DEPTH)?)? {
                let names = command.0[1..].iter();
                match command.0[0].as_str() {
                    _ if command.is_stateful() || command.program().starts_with('-') => return None,
                    "echo" | "printf" => {}
                    program if program == self.program && names.clone().all(|name| self.targets.contains_key(name)) => {
                        steps.extend(names.flat_map(|name| call(name)));
                    }
                    _ => steps
                        .push(recognise(&command).unwrap_or(Step(StepKind::Other, command.with_launcher(launcher)))),
                }
            }
        }
        Some(steps)
    }
}

/// Converts a line to make's syntax. `fill` may return the value of a `{{name}}`. Any other name becomes a variable.
pub(super) fn with_variables(line: &str, fill: impl Fn(&str) -> Option<String>) -> String {
    let line = line.replace('$', "$$");
    let mut parts = line.split("{{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |done, part| {
        let (name, rest) = part.split_once("}}").unwrap_or((part, ""));
        done + &fill(name.trim()).map_or_else(|| format!("${{{}}}", name.trim()), |value| value.replace('$', "$$"))
            + rest
    })
}
