//! Follows a check's command into the scripts of package.json, shell scripts and the rules of a Makefile.

use std::collections::{BTreeMap, VecDeque};

use super::shell::{self, ExitOnError, FailureEffect, SHELLS, Words, runs, words};

atta_text::patterns! {
    flags "m";
    SCRIPTS = r#""scripts"[[:space:]]*:[[:space:]]*\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)"#;
    SCRIPT = r#""([^"]+)"[[:space:]]*:[[:space:]]*"((?:[^"\\]|\\.)*)""#;
    RULE = r"^([[:alnum:]][^ :=\n]*) *:([^=\r\n]*)\r?\n((?:\t.*(?:\n|\z))*)";
}

pub const RUNNERS: [&str; 9] =
    ["pytest", "unittest", "vitest", "jest", "mocha", "bats", "nextest", "gotestsum", "rspec"];
const BUILD_TOOLS: [&str; 9] = ["make", "just", "task", "go", "cargo", "mvn", "mvnw", "gradle", "gradlew"];
pub const PACKAGE_MANAGERS: [&str; 6] = ["npm", "pnpm", "yarn", "bun", "run-s", "npm-run-all"];
/// These are also shell scripts, but their behaviour is known, so they are not read.
const WRAPPERS: [&str; 2] = ["gradlew", "mvnw"];

/// A rule of a Makefile.
pub struct Rule<'a> {
    pub needs: Vec<&'a str>,
    pub recipe: &'a str,
}

/// All commands that a check's command runs, directly or through scripts.
#[derive(Default)]
pub struct Commands<'a> {
    /// In each chain, a command starts only if those before it succeed. The check's own command comes first.
    pub chains: Vec<Vec<Words<'a>>>,
    /// A failure of one of these commands ends a loop. Each has the loop's number of iterations.
    pub looped: Vec<(Words<'a>, usize)>,
    /// This lists the commands of each piece of shell text, with the effect of a failure on its exit status.
    pub failure_effects: Vec<Vec<(Words<'a>, FailureEffect)>>,
    pub rules: Vec<Rule<'a>>,
    /// This maps the path of each shell script to its commands.
    pub scripts: BTreeMap<&'a str, Vec<Words<'a>>>,
}

impl<'a> Commands<'a> {
    /// `settings` is the text of the runners' settings files. `files` maps the path of each shell script to its text.
    pub fn follow(command: &'a str, settings: &'a str, files: &'a BTreeMap<String, String>) -> Self {
        let pair = |found: regex::Captures<'a>| <(&str, &str)>::from(found.extract().1);
        let mut scripts: BTreeMap<&str, &str> = SCRIPTS
            .captures_iter(settings)
            .flat_map(|all| SCRIPT.captures_iter(all.extract::<1>().1[0]))
            .map(pair)
            .collect();
        let mut rules: BTreeMap<&str, Rule> = (RULE.captures_iter(settings).map(|rule| rule.extract().1))
            .map(|[target, needs, recipe]| (target, Rule { needs: words(needs), recipe }))
            .collect();
        let mut commands = Self::default();
        let mut pending = VecDeque::from(commands.record(shell::read(command, ExitOnError::Never)));
        while let Some(chain) = pending.pop_front() {
            for step in chain.iter().filter(|step| runs(step, &PACKAGE_MANAGERS) && !in_other_packages(step)) {
                for name in step {
                    let Some(script) = scripts.remove(name) else { continue };
                    pending.extend(commands.record(shell::read(script, ExitOnError::Never)));
                    let after = scripts.remove(format!("post{name}").as_str());
                    pending.extend(after.map(|after| vec![step.clone(), words(after)]));
                }
            }
            for step in &chain {
                let file = script_named(step).and_then(|path| files.get_key_value(path));
                let Some((path, text)) = file.filter(|(path, _)| !commands.scripts.contains_key(path.as_str())) else {
                    continue;
                };
                let chains = commands.record(read_script(step, text));
                commands.scripts.insert(path, chains.concat());
                pending.extend(chains);
            }
            let mut goals: Words =
                chain.iter().filter(|step| runs(step, &["make", "$(MAKE"])).flatten().copied().collect();
            while let Some(goal) = goals.pop() {
                let Some(rule) = rules.remove(goal) else { continue };
                goals.extend(&rule.needs);
                pending.extend(commands.record(shell::read(rule.recipe, ExitOnError::AtLineEnd)));
                commands.rules.push(rule);
            }
            commands.chains.push(chain);
        }
        commands
    }

    /// Records the script's loops and failure effects. Returns its chains, which the caller must follow.
    fn record(&mut self, script: shell::Script<'a>) -> Vec<Vec<Words<'a>>> {
        self.looped.extend(script.looped);
        self.failure_effects.push(script.failure_effects);
        script.chains
    }

    /// Returns true if a command runs tests directly, as a task, or through a shell script.
    pub fn starts_tests(&self, words: &[&str]) -> bool {
        let script = script_named(words).and_then(|path| self.scripts.get(path));
        is_test(words) || script.is_some_and(|steps| steps.iter().any(|words| is_test(words)))
    }

    pub fn all(&self) -> impl Iterator<Item = &[&'a str]> {
        self.chains.iter().flatten().map(Vec::as_slice)
    }

    /// Returns the simple commands that start one of the programs.
    pub fn running(&self, programs: &[&str]) -> impl Iterator<Item = &[&'a str]> {
        self.all().filter(move |words| runs(words, programs))
    }

    /// Returns true if a command has one of the flags, and does not turn it off with `=false` or `=0`.
    pub fn has(&self, flags: &[&str]) -> bool {
        self.all().flatten().any(|word| {
            let (flag, value) = word.split_once('=').unwrap_or((word, ""));
            flags.contains(&flag) && !["false", "0"].contains(&value)
        })
    }
}

pub fn is_runner(words: &[&str]) -> bool {
    runs(words, &RUNNERS) || (runs(words, &["node"]) && words.contains(&"--test"))
}

fn is_test(words: &[&str]) -> bool {
    let has_tasks = runs(words, &PACKAGE_MANAGERS) || runs(words, &BUILD_TOOLS);
    is_runner(words) || (has_tasks && words.iter().any(|word| *word == "test" || word.starts_with("test:")))
}

/// Returns true if the command runs the scripts of other packages. Those scripts are not in the settings.
fn in_other_packages(words: &[&str]) -> bool {
    let flags = ["-r", "--recursive", "-F", "--filter", "--workspace", "--workspaces", "workspace", "workspaces"];
    words.iter().take_while(|word| **word != "--").any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
}

/// Returns the file that a command may run as a shell script.
pub fn script_named<'a>(words: &[&'a str]) -> Option<&'a str> {
    let is_shell = |word: &str| runs(&[word], &SHELLS);
    let program = words.iter().copied().find(|word| !word.contains('=') && !["exec", "env", "time"].contains(word))?;
    let path = match words.iter().position(|word| is_shell(word)) {
        Some(at) => words[at + 1..].iter().copied().find(|word| !word.starts_with('-') && *word != "pipefail"),
        None if [".", "source"].contains(&program) => words.get(1).copied(),
        None if program.contains('/') => Some(program),
        None => words.iter().copied().find(|word| word.starts_with("./") || word.ends_with(".sh")),
    };
    path.filter(|path| !runs(&[path], &WRAPPERS) && !path.contains("node_modules/"))
}

/// A script's shell can get `-e` from the command, or from the script's first line.
fn read_script<'a>(step: &[&str], text: &'a str) -> shell::Script<'a> {
    let first_line = words(text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default());
    let has_errexit = |words: &[&str]| {
        let at = words.iter().position(|word| runs(&[word], &SHELLS));
        at.is_some_and(|at| shell::has_option(&words[at..], '-', 'e'))
    };
    shell::read(
        text,
        if has_errexit(step) || has_errexit(&first_line) { ExitOnError::Always } else { ExitOnError::Never },
    )
}
