//! Reads a repository's files to find out how the project is set up, tested, linted and formatted. It runs no commands.

mod bats;
mod cargo;
mod folder;
mod go;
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
mod usage;

use std::collections::BTreeSet;

use atta_text::{english, headline, is_one_of, slug};

use folder::Folder;
pub use folder::Repository;
pub use proposal::{Check, Kind, Proposal, TEST};
use recipes::Recipes;
use shell::Command;
use suite::{Step, StepKind};
use usage::Usage;

/// The nested projects that the checks of the root project already cover.
enum Covers {
    /// The root's tests, if it has any, cover every nested project.
    All,
    WorkspaceMembers,
    /// Go's `./...` does not enter another module.
    Nothing,
}

struct Ecosystem {
    name: &'static str,
    /// These files mark a project of this kind in a subfolder.
    marker_files: &'static [&'static str],
    /// If a Makefile runs one of these commands, the proposal includes it and the steps around it.
    runners: &'static [&'static str],
    covers: Covers,
    propose: fn(&Folder, &Usage) -> Option<Proposal>,
}

const ECOSYSTEMS: [Ecosystem; 8] = [
    Ecosystem {
        name: "rust",
        marker_files: &["Cargo.toml"],
        runners: &["cargo test", "cargo nextest"],
        covers: Covers::All,
        propose: cargo::propose,
    },
    Ecosystem {
        name: "go",
        marker_files: &["go.mod"],
        runners: &["go test"],
        covers: Covers::Nothing,
        propose: go::propose,
    },
    Ecosystem {
        name: "node",
        marker_files: &["package.json"],
        runners: &[],
        covers: Covers::WorkspaceMembers,
        propose: node::propose,
    },
    Ecosystem {
        name: "python",
        marker_files: &["pyproject.toml", "setup.py", "requirements.txt"],
        runners: &["pytest"],
        covers: Covers::All,
        propose: python::propose,
    },
    Ecosystem { name: "maven", marker_files: &["pom.xml"], runners: &[], covers: Covers::All, propose: jvm::maven },
    Ecosystem { name: "gradle", marker_files: &["gradlew"], runners: &[], covers: Covers::All, propose: jvm::gradle },
    Ecosystem { name: "ruby", marker_files: &["Gemfile"], runners: &[], covers: Covers::All, propose: ruby::propose },
    Ecosystem { name: "bats", marker_files: &[], runners: &["bats"], covers: Covers::All, propose: bats::propose },
];

/// A project in one of these folders is not part of the repository's main code.
const IGNORED_FOLDERS: &str = "example examples sample samples demo demos doc docs test tests testing testdata fixtures \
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
    let usage = Usage::read(&root);
    let (mut all, mut below) = (Proposal::default(), Vec::new());
    warn_about_invalid_files(&root, &mut all);
    for ecosystem in &ECOSYSTEMS {
        let part = (ecosystem.propose)(&root, &usage);
        let mut covered = match ecosystem.covers {
            Covers::WorkspaceMembers => node::members(&root),
            Covers::Nothing => Vec::new(),
            Covers::All => part.iter().filter(|part| part.test().is_some()).map(|_| "").collect(),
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
        warn_about_invalid_files(&folder, &mut all);
        let part = (ecosystem.propose)(&folder, &Usage::read(&folder));
        all.add(part.filter(|part| !part.checks.is_empty()).unwrap_or_default(), dir, &label(dir));
    }
    for recipes in &usage.recipes {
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

/// Returns the folders, one or two levels deep, that contain a project of this kind.
fn folders<'a>(root: &Folder<'a>, ecosystem: &Ecosystem) -> BTreeSet<&'a str> {
    let is_ignored = |part: &str| part.starts_with(['.', '_']) || is_one_of(&part.to_lowercase(), IGNORED_FOLDERS);
    let dirs = ecosystem.marker_files.iter().flat_map(|mark| root.folders_containing(mark));
    dirs.filter(|dir| dir.matches('/').count() < 2 && !dir.split('/').any(is_ignored)).collect()
}

fn warn_about_invalid_files(folder: &Folder, proposal: &mut Proposal) {
    for (name, error) in SETTINGS.iter().filter_map(|name| Some((name, folder.parse(name).err()?))) {
        let warning = english!("init.unreadable", dir = folder.at(name).dir, error = headline(&error, 200));
        if !proposal.warnings.contains(&warning) {
            proposal.warnings.push(warning);
        }
    }
}

/// Proposes the targets that the checks in `known` do not already cover.
fn from_targets(file: &Recipes, known: &Proposal) -> Proposal {
    let mut proposal = Proposal::default();
    let path = if known.creates_venv { python::PATH } else { "" };
    let command = |target: &str| file.command(target, path);
    let steps = |is_runner: &dyn Fn(&Command) -> bool| {
        file.test_steps("", &|command| is_runner(command).then(|| Step(StepKind::Tests, String::new())))
    };
    let runners = || ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.runners);
    let is_read = steps(&|command| runners().any(|call| command.arguments_of(call).is_some())).is_some();
    let calls = steps(&|command| is_one_of(command.program(), "npm pnpm yarn bun mvn mvnw gradle gradlew"));
    let is_covered = known.test().is_some() && (is_read || calls.is_some_and(|all| all.iter().all(Step::is_test)));
    let mut checks: Vec<(&str, Check)> = Vec::new();
    checks.extend(file.test_target().filter(|_| !is_covered).map(|own| (own, Check::tests(command(own), None))));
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
            proposal.leave_out(&check, english!("init.downloads_program"));
        } else if check.kind != Kind::Lint || recipes.is_empty() || !recipes.lines().all(is_known) {
            proposal.checks.push(check);
        }
    }
    proposal.found.extend((!proposal.checks.is_empty()).then(|| format!("a {}", file.file)));
    proposal
}
