//! Follows a check's command into the scripts of package.json and the rules of a Makefile.

use std::collections::{BTreeMap, VecDeque};

use regex::Regex;

/// The files in a check's folder whose text `stopped_early` takes as `settings`, each starting on a new line.
pub const SETTINGS_FILES: &[&str] = &[
    "package.json",
    ".mocharc.js",
    ".mocharc.cjs",
    ".mocharc.mjs",
    ".mocharc.json",
    ".mocharc.jsonc",
    ".mocharc.yaml",
    ".mocharc.yml",
    "test/mocha.opts",
    "jest.config.js",
    "jest.config.cjs",
    "jest.config.mjs",
    "jest.config.ts",
    "jest.config.json",
    "vitest.config.js",
    "vitest.config.mjs",
    "vitest.config.ts",
    "vitest.config.mts",
    "vite.config.js",
    "vite.config.ts",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
    ".rspec",
    "Makefile",
];

patterns! {
    SCRIPTS = r#""scripts"[[:space:]]*:[[:space:]]*\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)"#;
    SCRIPT = r#""([^"]+)"[[:space:]]*:[[:space:]]*"((?:[^"\\]|\\.)*)""#;
    RULE = r"^([[:alnum:]][^ :=\n]*) *:([^=\r\n]*)\r?\n((?:\t.*(?:\n|\z))*)";
    /// What follows one of these runs after a failure too. A line that ends in `&&` or `\` goes on.
    SHELL_BREAK = r";|\|\||(?-u:\b)[^[:word:]&\\\n]*\n";
    RECIPE_BREAK = r";|\|\|";
    STEP_BREAK = r"&&|(?-u:\b)[^[:word:]&\\\n]*\n";
}

pub const PACKAGE_MANAGERS: [&str; 6] = ["npm", "pnpm", "yarn", "bun", "run-s", "npm-run-all"];
const CHORES: [&str; 13] =
    ["cd", "echo", "printf", "cat", "cp", "mv", "rm", "mkdir", "touch", "true", "exit", "command", "which"];

/// A rule of a Makefile.
pub struct Rule<'a> {
    pub needs: Vec<&'a str>,
    pub recipe: &'a str,
}

/// The words of one simple command.
pub type Words<'a> = Vec<&'a str>;

/// All that a command leads to.
pub struct Commands<'a> {
    /// In each chain, a command starts only if those before it succeed. The check's own command comes first.
    pub chains: Vec<Vec<Words<'a>>>,
    pub rules: Vec<Rule<'a>>,
}

impl<'a> Commands<'a> {
    pub fn follow(command: &'a str, settings: &'a str) -> Self {
        let pair = |found: regex::Captures<'a>| <(&str, &str)>::from(found.extract().1);
        let mut scripts: BTreeMap<&str, &str> = SCRIPTS
            .captures_iter(settings)
            .flat_map(|all| SCRIPT.captures_iter(all.extract::<1>().1[0]))
            .map(pair)
            .collect();
        let mut rules: BTreeMap<&str, Rule> = (RULE.captures_iter(settings).map(|rule| rule.extract().1))
            .map(|[target, needs, recipe]| (target, Rule { needs: words(needs), recipe }))
            .collect();
        let mut commands = Self { chains: Vec::new(), rules: Vec::new() };
        let mut pending: VecDeque<_> = chains(command, &SHELL_BREAK).collect();
        while let Some(chain) = pending.pop_front() {
            for step in chain.iter().filter(|step| runs(step, &PACKAGE_MANAGERS) && !in_other_packages(step)) {
                for name in step {
                    let Some(script) = scripts.remove(name) else { continue };
                    pending.extend(chains(script, &SHELL_BREAK));
                    let after = scripts.remove(format!("post{name}").as_str());
                    pending.extend(after.map(|after| vec![step.clone(), words(after)]));
                }
            }
            let mut goals: Words =
                chain.iter().filter(|step| runs(step, &["make", "$(MAKE"])).flatten().copied().collect();
            while let Some(goal) = goals.pop() {
                let Some(rule) = rules.remove(goal) else { continue };
                goals.extend(&rule.needs);
                pending.extend(chains(rule.recipe, &RECIPE_BREAK));
                commands.rules.push(rule);
            }
            commands.chains.push(chain);
        }
        commands
    }

    pub fn all(&self) -> impl Iterator<Item = &[&'a str]> {
        self.chains.iter().flatten().map(Vec::as_slice)
    }

    /// The simple commands that start one of the programs.
    pub fn running(&self, programs: &[&str]) -> impl Iterator<Item = &[&'a str]> {
        self.all().filter(move |words| runs(words, programs))
    }

    /// Whether any command has one of the flags, and does not turn it off with `=false` or `=0`.
    pub fn has(&self, flags: &[&str]) -> bool {
        self.all().flatten().any(|word| {
            let (flag, value) = word.split_once('=').unwrap_or((word, ""));
            flags.contains(&flag) && !["false", "0"].contains(&value)
        })
    }
}

/// Such a command runs the scripts of other packages, which are not in the settings.
fn in_other_packages(words: &[&str]) -> bool {
    let flags = ["-r", "--recursive", "-F", "--filter", "--workspace", "--workspaces", "workspace", "workspaces"];
    words.iter().take_while(|word| **word != "--").any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
}

/// Commands that check nothing are left out.
fn chains<'a>(text: &'a str, breaks: &'static Regex) -> impl Iterator<Item = Vec<Words<'a>>> {
    let checks = |step: &Words| step.first().is_some_and(|program| !CHORES.contains(program));
    breaks.split(text).map(move |chain| STEP_BREAK.split(chain).map(words).filter(checks).collect())
}

fn words(text: &str) -> Words<'_> {
    let words = text.split_whitespace().map(|word| word.trim_matches(['"', '\'', '\\', '(', ')', '{', '}', '@']));
    words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#')).collect()
}

pub fn runs(words: &[&str], programs: &[&str]) -> bool {
    let program = |word: &&str| programs.contains(&word.rsplit('/').next().unwrap_or(word).trim_end_matches(".js"));
    words.iter().any(program) && !words.iter().any(|word| ["install", "add", "--version"].contains(word))
}
