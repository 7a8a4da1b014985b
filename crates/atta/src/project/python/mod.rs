//! Python.

mod environment;
mod nox;
mod tools;
mod tox;

use serde_json::Value;

use environment::Environment;
pub use environment::{PATH, makes_venv};
use tools::Tools;
use tox::Tox;

use super::folder::Folder;
use super::habits::Habits;
use super::pinned::Hook;
use super::proposal::{Check, Proposal};
use super::shell::{Command, split, words};
use super::suite::{self, Does, REPORT, Step};

const NOX: &str = "noxfile.py";
const TEST_FILES: &[&str] = &["**/test_*.py", "**/*_test.py", "**/conftest.py", "**/{test,tests,testing}/**"];
const MARKS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini"];

/// These come last, so they override a `-x` among the project's `addopts`.
const RUN_ALL: &str = "--maxfail=0 --continue-on-collection-errors";
const REPLACED: &str = "-x --exitfirst --maxfail= --junitxml= --junit-xml= --sw --stepwise --lf --last-failed";

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
}

pub fn propose(folder: &Folder, habits: &Habits) -> Option<Proposal> {
    let is_near = |path: &str| !path.contains('/') || path.starts_with("tests/") || path.starts_with("test/");
    let is_bare = !folder.has_any(MARKS) && !folder.has_starting(&["requirements"]);
    let has_tests = folder.starting("").any(|path| is_test(path) && (!is_bare || is_near(path)));
    if is_bare && !has_tests {
        return None;
    }
    let pyproject = folder.data("pyproject.toml");
    let tox = Some(Tox::read(folder, &pyproject)).filter(|tox| !tox.commands.is_empty() || !folder.has(NOX));
    let tox = tox.unwrap_or_else(|| nox::read(&folder.text(NOX)));
    let environment = Environment::of(folder, &pyproject, &tox);
    let mut proposal = Proposal::of(format!("a Python project ({})", environment.manager), TEST_FILES);
    let has_settings = pyproject["tool"]["pytest"].is_object() || folder.has("pytest.ini");
    if folder.has("manage.py") && !environment.has("pytest") {
        proposal.checks.push(Check::tests(environment.run("python3 manage.py test"), None));
        proposal.warnings.push("Add pytest-django to the project to get a report of each test.".to_owned());
    } else if has_tests || has_settings || environment.has("pytest") {
        proposal.checks.push(tests(folder, habits, &pyproject, &tox, &environment));
    }
    let hooks = Hook::all(folder);
    proposal
        .checks
        .extend(Tools { folder, habits, pyproject: &pyproject, tox: &tox, environment: &environment, hooks }.checks());
    proposal.setup = environment.setup;
    Some(proposal).filter(|proposal| !proposal.checks.is_empty())
}

fn tests(folder: &Folder, habits: &Habits, pyproject: &Value, tox: &Tox, environment: &Environment) -> Check {
    let pytest = |variables: &[String], arguments: &Command| {
        let arguments = arguments.without(REPLACED).to_string();
        // Unlike `pytest`, this finds the modules of a project that is not installed.
        let run = environment.run(&words(["python3 -m pytest", &arguments, RUN_ALL]));
        Step(Does::Reports, format!("{} --junitxml={REPORT}", words([variables.join(" ").as_str(), &run])))
    };
    let recognise = |command: &Command| Some(pytest(command.parts().0, &command.arguments_of("pytest")?));
    let from_tox = tox.commands.iter().filter_map(|command| command.arguments_of("pytest"));
    let from_tox: Vec<Step> = from_tox.map(|arguments| pytest(&tox.variables, &arguments)).collect();
    let tool = &pyproject["tool"];
    let scripts = [&tool["pdm"]["scripts"], &tool["poe"]["tasks"], &tool["hatch"]["envs"]["default"]["scripts"]];
    let script = scripts.iter().find_map(|own| own["test"].as_str().or(own["test"]["cmd"].as_str()));
    let script = script.filter(|script| !script.contains('{')).and_then(split).unwrap_or_default();
    let other = |command: &Command| Step(Does::Other, command.through(&environment.launcher));
    let from_script = script.iter().map(|command| recognise(command).unwrap_or_else(|| other(command))).collect();
    let usual = vec![pytest(&[], &Command(Vec::new()))];
    let made = habits.test_steps(&environment.launcher, &recognise).unwrap_or_default();
    let own = [made, from_script, from_tox].into_iter().find(|steps| steps.iter().any(Step::is_test));
    let check = |steps: Vec<Step>| {
        let rebuild = environment.rebuild.iter().map(|run| Step(Does::Other, run.clone()));
        suite::check(folder, &rebuild.chain(steps).collect::<Vec<_>>()).needing(environment.adding("pytest"))
    };
    check(own.unwrap_or_else(|| usual.clone())).or(check(usual))
}
