//! Reads what the targets of a Makefile run. Asking `make` itself would run the project's code in the user's checkout.

use std::collections::{BTreeMap, BTreeSet};

use super::folder::Folder;
use super::shell::{Command, quote, split};
use super::suite::{Does, Step};

/// Variables and targets may refer to each other in a circle.
const DEPTH: usize = 8;

#[derive(Default)]
pub struct Makefile {
    /// A variable that is set under a condition has no known value.
    variables: BTreeMap<String, Option<String>>,
    targets: BTreeMap<String, Target>,
}

#[derive(Default)]
struct Target {
    needs: String,
    recipe: Vec<String>,
    conditional: bool,
}

/// Gives the step for a command that runs tests.
pub type Recognise<'a> = &'a dyn Fn(&Command) -> Option<Step>;

impl Makefile {
    pub fn read(folder: &Folder) -> Self {
        let name = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| folder.has(name));
        let (mut file, mut current, mut conditions) = (Self::default(), Vec::<String>::new(), 0_usize);
        file.variables.extend([("MAKE", "make"), ("CURDIR", "$$PWD")].map(|(k, v)| (k.to_owned(), Some(v.to_owned()))));
        for line in folder.text(name.unwrap_or_default()).replace("\\\n", " ").lines() {
            if let Some(command) = line.strip_prefix('\t') {
                for name in &current {
                    let target = file.targets.entry(name.clone()).or_default();
                    target.recipe.push(command.trim_start_matches(['@', '+', ' ', '\t']).to_owned());
                    target.conditional |= conditions > 0;
                }
                continue;
            }
            let line = line.split('#').next().unwrap_or_default();
            let assignment = line.split_once('=').filter(|(name, _)| !name.trim_end_matches(':').contains(':'));
            match (line.split_whitespace().next(), assignment, line.split_once(':')) {
                (Some("ifeq" | "ifneq" | "ifdef" | "ifndef"), ..) => conditions += 1,
                (Some("endif"), ..) => conditions = conditions.saturating_sub(1),
                (_, Some((name, value)), _) => {
                    let known = (conditions == 0 && !name.ends_with(['+', '!'])).then(|| value.trim().to_owned());
                    file.variables.insert(name.trim_matches([':', '?', '+', '!', ' ', '\t']).to_owned(), known);
                }
                (_, _, Some((names, rest))) => {
                    current = names.split_whitespace().map(str::to_owned).collect();
                    let (needs, recipe) = rest.trim_start_matches(':').split_once(';').unwrap_or((rest, ""));
                    for name in &current {
                        let target = file.targets.entry(name.clone()).or_default();
                        target.needs += &format!(" {}", needs.replace(['|', ':'], ""));
                        target.recipe.extend((!recipe.is_empty()).then(|| recipe.to_owned()));
                        target.conditional |= needs.contains('=');
                    }
                }
                _ => {}
            }
        }
        file
    }

    /// The first of these targets that it has.
    pub fn target<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.targets.contains_key(*name))
    }

    pub fn test_target(&self) -> Option<&'static str> {
        self.target(&["test", "tests", "check"])
    }

    /// `None` if only `make` can know a value.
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
        let depth = depth.checked_sub(1).filter(|_| !target.conditional)?;
        let call = |name: &str| match self.steps(name, launcher, recognise, depth) {
            Some(steps) if steps.is_empty() || steps.iter().any(Step::is_test) => steps,
            _ => vec![Step(Does::Other, super::shell::words([launcher, "make", &quote(name)]))],
        };
        let mut steps: Vec<Step> = self.expand(&target.needs, DEPTH)?.split_whitespace().flat_map(call).collect();
        for line in &target.recipe {
            for command in split(&self.expand(line, DEPTH)?)? {
                let names = command.0[1..].iter();
                match command.0[0].as_str() {
                    _ if command.is_stateful() || command.program().starts_with('-') => return None,
                    "echo" | "printf" => {}
                    "make" if names.clone().all(|name| self.targets.contains_key(name)) => {
                        steps.extend(names.flat_map(|name| call(name)));
                    }
                    _ => steps.push(recognise(&command).unwrap_or(Step(Does::Other, command.through(launcher)))),
                }
            }
        }
        Some(steps)
    }
}
