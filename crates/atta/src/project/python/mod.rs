//! Proposes checks for Python projects.

mod environment;
mod nox;
mod tools;
mod tox;

use atta_text::english;
use serde_json::Value;

use environment::Environment;
pub use environment::PATH;
use tools::Tools;
use tox::Tox;

use super::folder::Folder;
use super::pinned::Hook;
use super::proposal::{Check, Proposal};
use super::shell::{Command, split, words};
use super::suite::{self, REPORT, Step, StepKind};
use super::usage::Usage;

const NOX: &str = "noxfile.py";
const TEST_FILES: &[&str] = &["**/test_*.py", "**/*_test.py", "**/conftest.py", "**/{test,tests,testing}/**"];
const MARKER_FILES: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini"];

/// These flags come last, so they override a `-x` in the project's `addopts`.
const RUN_ALL: &str = "--maxfail=0 --continue-on-collection-errors";
const REPLACED: &str = "-x --exitfirst --maxfail= --junitxml= --junit-xml= --sw --stepwise --lf --last-failed";

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
}

pub fn propose(folder: &Folder, usage: &Usage) -> Option<Proposal> {
    let is_near = |path: &str| !path.contains('/') || path.starts_with("tests/") || path.starts_with("test/");
    let is_bare = !folder.has_any(MARKER_FILES) && !folder.has_prefix(&["requirements"]);
    let has_tests = folder.paths_with_prefix("").any(|path| is_test(path) && (!is_bare || is_near(path)));
    if is_bare && !has_tests {
        return None;
    }
    let pyproject = folder.data("pyproject.toml");
    let tox = Some(Tox::read(folder, &pyproject)).filter(|tox| !tox.commands.is_empty() || !folder.has(NOX));
    let tox = tox.unwrap_or_else(|| nox::read(&folder.text(NOX)));
    let environment = Environment::of(folder, &pyproject, &tox);
    let mut proposal = Proposal::of(english!("init.python", name = environment.manager.name()), TEST_FILES);
    let has_settings = pyproject["tool"]["pytest"].is_object() || folder.has("pytest.ini");
    if folder.has("manage.py") && !environment.has("pytest") {
        proposal.checks.push(Check::tests(environment.run("python3 manage.py test"), None));
        proposal.warnings.push(english!("init.add_pytest_django"));
    } else if has_tests || has_settings || environment.has("pytest") {
        proposal.checks.push(tests(folder, usage, &pyproject, &tox, &environment));
    }
    let hooks = Hook::all(folder);
    proposal
        .checks
        .extend(Tools { folder, usage, pyproject: &pyproject, tox: &tox, environment: &environment, hooks }.checks());
    proposal.setup = environment.setup;
    proposal.creates_venv = environment.creates_venv;
    Some(proposal).filter(|proposal| !proposal.checks.is_empty())
}

fn tests(folder: &Folder, usage: &Usage, pyproject: &Value, tox: &Tox, environment: &Environment) -> Check {
    let checks_with = |program| pytest_checks(program, folder, usage, pyproject, tox, environment);
    // Unlike `pytest`, this finds the modules of a project that is not installed.
    let (own, usual) = checks_with("python3 -m pytest");
    if !environment.setup.is_empty() {
        return own.or(usual);
    }
    // The `pytest` on the PATH may belong to another Python than `python3`, as it does with pipx.
    let (own_on_path, usual_on_path) = checks_with("PYTHONPATH=. pytest");
    own.or(own_on_path).or(usual).or(usual_on_path)
}

/// Returns a check with the project's own steps and flags, and a check without them. `program` starts pytest.
fn pytest_checks(
    program: &str,
    folder: &Folder,
    usage: &Usage,
    pyproject: &Value,
    tox: &Tox,
    environment: &Environment,
) -> (Check, Check) {
    let pytest = |variables: &[String], arguments: &Command| {
        let arguments = arguments.without(REPLACED).to_string();
        let run = environment.run(&words([program, &arguments, RUN_ALL]));
        Step(StepKind::Reports, format!("{} --junitxml={REPORT}", words([variables.join(" ").as_str(), &run])))
    };
    let recognise = |command: &Command| Some(pytest(command.parts().0, &command.arguments_of("pytest")?));
    let from_tox = tox.commands.iter().filter_map(|command| command.arguments_of("pytest"));
    let from_tox: Vec<Step> = from_tox.map(|arguments| pytest(&tox.variables, &arguments)).collect();
    let tool = &pyproject["tool"];
    let scripts = [&tool["pdm"]["scripts"], &tool["poe"]["tasks"], &tool["hatch"]["envs"]["default"]["scripts"]];
    let script = scripts.iter().find_map(|own| own["test"].as_str().or(own["test"]["cmd"].as_str()));
    let script = script.filter(|script| !script.contains('{')).and_then(split).unwrap_or_default();
    let other = |command: &Command| Step(StepKind::Other, command.with_launcher(&environment.launcher));
    let from_script = script.iter().map(|command| recognise(command).unwrap_or_else(|| other(command))).collect();
    let usual = vec![pytest(&[], &Command(Vec::new()))];
    let from_makefile = usage.test_steps(&environment.launcher, &recognise).unwrap_or_default();
    let own = [from_makefile, from_script, from_tox].into_iter().find(|steps| steps.iter().any(Step::is_test));
    let check = |steps: Vec<Step>| {
        let rebuild = environment.rebuild.iter().map(|run| Step(StepKind::Other, run.clone()));
        suite::check(folder, &rebuild.chain(steps).collect::<Vec<_>>()).with_setup(environment.install_step("pytest"))
    };
    (check(own.unwrap_or_else(|| usual.clone())), check(usual))
}
