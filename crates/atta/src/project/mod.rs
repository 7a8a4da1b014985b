//! Finds out from a repository's files how the project is set up, tested, linted and formatted. It runs nothing.

mod bats;
mod cargo;
mod folder;
mod go;
mod habits;
mod hooks;
mod jvm;
mod node;
mod pinned;
mod proposal;
mod python;
mod recipes;
mod ruby;
mod shell;
mod suite;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use atta_text::{headline, slug};

use folder::Folder;
pub use folder::Repository;
use habits::Habits;
pub use proposal::{Check, Kind, Proposal, TEST};
use recipes::Recipes;
use shell::{Command, is_one_of};
use suite::{Does, Step};

struct Ecosystem {
    name: &'static str,
    /// The files that mark a project of this kind below the root.
    marks: &'static [&'static str],
    /// The calls in a Makefile that its proposal takes over, with the steps around them.
    runners: &'static [&'static str],
    propose: fn(&Folder, &Habits) -> Option<Proposal>,
}

const ECOSYSTEMS: [Ecosystem; 8] = [
    Ecosystem {
        name: "rust",
        marks: &["Cargo.toml"],
        runners: &["cargo test", "cargo nextest"],
        propose: cargo::propose,
    },
    Ecosystem { name: "go", marks: &["go.mod"], runners: &["go test"], propose: go::propose },
    Ecosystem { name: "node", marks: &["package.json"], runners: &[], propose: node::propose },
    Ecosystem {
        name: "python",
        marks: &["pyproject.toml", "setup.py", "requirements.txt"],
        runners: &["pytest"],
        propose: python::propose,
    },
    Ecosystem { name: "maven", marks: &["pom.xml"], runners: &[], propose: jvm::maven },
    Ecosystem { name: "gradle", marks: &["gradlew"], runners: &[], propose: jvm::gradle },
    Ecosystem { name: "ruby", marks: &["Gemfile"], runners: &[], propose: ruby::propose },
    Ecosystem { name: "bats", marks: &[], runners: &["bats"], propose: bats::propose },
];

/// A project in one of these folders is not the repository's own work.
const SIDE_FOLDERS: &str = "example examples sample samples demo demos doc docs test tests testing testdata fixtures \
    template templates vendor third_party node_modules bench benches benchmarks fuzz site website";

const SETTINGS: [&str; 8] = [
    "package.json",
    "Taskfile.yml",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "Cargo.toml",
    "tox.toml",
    "lefthook.yml",
    pinned::PRE_COMMIT,
];

pub fn propose(repository: &Repository) -> Proposal {
    let root = Folder { repository, dir: String::new() };
    let habits = Habits::read(&root);
    let (mut all, mut below) = (Proposal::default(), Vec::new());
    warn_of_broken_files(&root, &mut all);
    for ecosystem in &ECOSYSTEMS {
        let part = (ecosystem.propose)(&root, &habits);
        let mut covered = match ecosystem.name {
            "node" => node::members(&root),
            // Go's `./...` stops at the border of another module.
            "go" => Vec::new(),
            _ => part.iter().filter(|part| part.test().is_some()).map(|_| "").collect(),
        };
        for dir in folders(&root, ecosystem) {
            if !covered.iter().any(|own| std::path::Path::new(dir).starts_with(own)) {
                below.push((ecosystem, dir));
                covered.push(dir);
            }
        }
        all.add(part.unwrap_or_default(), "", ecosystem.name);
    }
    for (ecosystem, dir) in below {
        let folder = root.at(dir);
        warn_of_broken_files(&folder, &mut all);
        let part = (ecosystem.propose)(&folder, &Habits::read(&folder));
        all.add(part.filter(|part| !part.checks.is_empty()).unwrap_or_default(), dir, &label(dir));
    }
    for recipes in &habits.recipes {
        let targets = from_targets(recipes, &all);
        all.add(targets, "", recipes.program);
    }
    let hooks = hooks::propose(&root, &all);
    all.add(hooks, "", "hooks");
    all
}

fn label(dir: &str) -> String {
    Some(slug(dir, 30)).filter(|label| !label.is_empty()).unwrap_or_else(|| "folder".to_owned())
}

/// The folders, one or two levels down, that hold a project of this kind.
fn folders<'a>(root: &Folder<'a>, ecosystem: &Ecosystem) -> BTreeSet<&'a str> {
    let is_side = |part: &str| part.starts_with(['.', '_']) || is_one_of(&part.to_lowercase(), SIDE_FOLDERS);
    let dirs = ecosystem.marks.iter().flat_map(|mark| root.holding(mark));
    dirs.filter(|dir| dir.matches('/').count() < 2 && !dir.split('/').any(is_side)).collect()
}

fn warn_of_broken_files(folder: &Folder, proposal: &mut Proposal) {
    for (name, error) in SETTINGS.iter().filter_map(|name| Some((name, folder.parse(name).err()?))) {
        let warning = format!("{} cannot be read: {}", folder.at(name).dir, headline(&error, 200));
        if !proposal.warnings.contains(&warning) {
            proposal.warnings.push(warning);
        }
    }
}

/// The folders that a workspace's patterns name. A pattern that starts with `!` takes folders away.
fn matching<'a, 'p>(dirs: Vec<&'a str>, patterns: impl Iterator<Item = &'p str>) -> Vec<&'a str> {
    let (without, with): (Vec<&str>, Vec<&str>) = patterns.partition(|pattern| pattern.starts_with('!'));
    let set = |patterns: Vec<&str>| {
        let plain =
            patterns.iter().map(|own| own.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/'));
        atta_flow::definition::role::globs(&plain.map(str::to_owned).collect::<Vec<_>>()).unwrap_or_default()
    };
    let (with, without) = (set(with), set(without));
    dirs.into_iter().filter(|dir| with.is_match(dir) && !without.is_match(dir)).collect()
}

/// Proposes the targets that do something which the checks in `known` do not.
fn from_targets(file: &Recipes, known: &Proposal) -> Proposal {
    let mut proposal = Proposal::default();
    let path = if known.setup.iter().any(|step| python::makes_venv(step)) { python::PATH } else { "" };
    let command = |target: &str| file.command(target, path);
    let steps = |is_runner: &dyn Fn(&Command) -> bool| {
        file.test_steps("", &|command| is_runner(command).then(|| Step(Does::Tests, String::new())))
    };
    let runners = || ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.runners);
    let is_read = steps(&|command| runners().any(|call| command.arguments_of(call).is_some())).is_some();
    let calls = steps(&|command| is_one_of(command.program(), "npm pnpm yarn bun mvn mvnw gradle gradlew"));
    let is_taken_over = known.test().is_some() && (is_read || calls.is_some_and(|all| all.iter().all(Step::is_test)));
    let mut checks: Vec<(&str, Check)> = Vec::new();
    checks.extend(file.test_target().filter(|_| !is_taken_over).map(|own| (own, Check::tests(command(own), None))));
    let types = file.target(&["typecheck", "type-check", "types", "mypy"]);
    for (name, target) in [("lint", file.target(&["lint"])), ("types", types)] {
        checks.extend(target.map(|target| (target, Check::lint(name, command(target)))));
    }
    let formats = file.target(&["format", "fmt"]).filter(|_| known.format_command().is_none());
    checks.extend(formats.map(|target| (target, Check::format(command(target)))));
    for (target, check) in checks {
        let recipes = file.recipes(target);
        let is_known = |line: &str| {
            line.starts_with("echo")
                || known.checks.iter().any(|own| own.kind == Kind::Lint && line.contains(&own.name))
        };
        if check.kind != Kind::Tests && recipes.split_whitespace().any(|word| is_one_of(word, "curl wget")) {
            proposal.leave_out(&check, "it downloads a program, and would do so in every try");
        } else if check.kind != Kind::Lint || recipes.is_empty() || !recipes.lines().all(is_known) {
            proposal.checks.push(check);
        }
    }
    proposal.found.extend((!proposal.checks.is_empty()).then(|| format!("a {}", file.file)));
    proposal
}
