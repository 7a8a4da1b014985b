//! Works out what the targets of a task runner's file run.

use std::collections::{BTreeMap, BTreeSet};

use crate::project::shell::{Command, quote, split, words};
use crate::project::suite::{Does, Step};

/// Variables and targets may refer to each other in a circle.
const DEPTH: usize = 8;

#[derive(Default)]
pub struct Recipes {
    pub program: &'static str,
    /// The repository's file, for messages.
    pub file: &'static str,
    /// The program is not installed.
    pub is_missing: bool,
    /// A variable that only the program can compute has no value.
    pub(super) variables: BTreeMap<String, Option<String>>,
    pub(super) targets: BTreeMap<String, Target>,
}

#[derive(Default)]
pub(super) struct Target {
    pub needs: String,
    /// Each line has make's syntax for variables.
    pub recipe: Vec<String>,
    /// Only the program can tell what this target runs.
    pub opaque: bool,
}

/// Gives the step for a command that runs tests.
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

    /// The first of these targets that it has.
    pub fn target<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.targets.contains_key(*name))
    }

    pub fn test_target(&self) -> Option<&'static str> {
        self.target(&["test", "tests", "check"])
    }

    /// `None` if only the program can know a value.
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

    /// The commands of all recipes, as far as they can be read.
    pub fn commands(&self) -> Vec<Command> {
        let lines = self.targets.values().flat_map(|target| &target.recipe);
        lines.filter_map(|line| split(&self.expand(line, DEPTH)?)).flatten().collect()
    }

    /// The text of the recipes of a target and of those that it needs.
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

    /// The steps of the test target, if they can be read and one of them is a runner that `recognise` knows.
    /// `launcher` goes before every other command.
    pub fn test_steps(&self, launcher: &str, recognise: Recognise) -> Option<Vec<Step>> {
        let steps = self.steps(self.test_target()?, launcher, recognise, DEPTH)?;
        steps.iter().any(Step::is_test).then_some(steps)
    }

    fn steps(&self, name: &str, launcher: &str, recognise: Recognise, depth: usize) -> Option<Vec<Step>> {
        let Some(target) = self.targets.get(name) else { return Some(Vec::new()) };
        let depth = depth.checked_sub(1).filter(|_| !target.opaque)?;
        let call = |name: &str| match self.steps(name, launcher, recognise, depth) {
            Some(steps) if steps.is_empty() || self.is_missing || steps.iter().any(Step::is_test) => steps,
            _ => vec![Step(Does::Other, words([launcher, self.program, &quote(name)]))],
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
                    _ => steps.push(recognise(&command).unwrap_or(Step(Does::Other, command.through(launcher)))),
                }
            }
        }
        Some(steps)
    }
}

/// Puts a line in make's syntax. `fill` may give the value of a `{{name}}`, and any other name becomes a variable.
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
