//! Turns pre-commit hooks into checks on all files, because atta's commits run no hooks.

use atta_text::english;

use super::folder::Folder;
use super::node::Manager;
use super::pinned::{Hook, PRE_COMMIT, Tool};
use super::proposal::{Check, Proposal};
use super::shell::{Command, split};

/// In a check nothing is staged, so lint-staged would check nothing. Compared with the empty tree, every file is new.
const ALL_FILES: &str = r#"--diff="$(git hash-object -t tree /dev/null) HEAD""#;

/// `known` has the checks that are already proposed, so that they do not run twice.
pub fn propose(root: &Folder, known: &Proposal) -> Proposal {
    let mut proposal = Proposal::default();
    for (found, check) in
        [("pre-commit", pre_commit(root)), ("lefthook", lefthook(root)), ("husky or lint-staged", husky(root, known))]
    {
        proposal.found.extend(check.as_ref().map(|_| english!("init.hooks", found)));
        proposal.checks.extend(check);
    }
    proposal
}

fn pre_commit(root: &Folder) -> Option<Check> {
    let tool = root.has(PRE_COMMIT).then(|| Tool::installed_or_from_pypi(root, "pre-commit"))?;
    let guards_branch = Hook::all(root).iter().any(|hook| hook.id == "no-commit-to-branch");
    let skip = if guards_branch { "SKIP=no-commit-to-branch " } else { "" };
    // The project's local hooks may call programs in its virtual environment.
    let path = if root.has_prefix(&["pyproject.toml", "setup.", "requirements"]) { super::python::PATH } else { "" };
    let run = super::shell::words([path, &format!("{skip}{} run --all-files --show-diff-on-failure", tool.program)]);
    let setup: Vec<String> = tool.setup.into_iter().chain([format!("{} install-hooks", tool.program)]).collect();
    Some(Check::lint("pre-commit", run).with_setup(setup))
}

fn lefthook(root: &Folder) -> Option<Check> {
    let mut files = ["lefthook.", ".lefthook."].into_iter().flat_map(|start| root.paths_with_prefix(start));
    files.find(|name| root.data(name)["pre-commit"].is_object())?;
    let command = split("lefthook run pre-commit --all-files")?.pop()?;
    let from_npm = root.text("package.json").contains("lefthook");
    Some(Check::lint("lefthook", if from_npm { Manager::of(root).exec(&command) } else { command.to_string() }))
}

fn husky(root: &Folder, known: &Proposal) -> Option<Check> {
    let manifest = root.data("package.json");
    let listed = [&manifest["husky"]["hooks"]["pre-commit"], &manifest["simple-git-hooks"]["pre-commit"]];
    let has_settings = !manifest["lint-staged"].is_null() || root.has_prefix(&[".lintstagedrc", "lint-staged.config"]);
    let script = match listed.iter().find_map(|script| script.as_str()) {
        _ if root.has(".husky/pre-commit") => root.text(".husky/pre-commit"),
        Some(script) => script.to_owned(),
        None => has_settings.then(|| "lint-staged".to_owned())?,
    };
    let manager = Manager::of(root);
    let script = script.lines().filter(|line| !line.contains("husky.sh")).collect::<Vec<_>>().join("\n");
    let Some(commands) = split(&script).filter(|commands| !commands.iter().any(Command::is_stateful)) else {
        let script = if has_settings {
            format!("lint-staged {ALL_FILES}")
        } else {
            format!("sh -ec {}", super::shell::quote(&script))
        };
        return Some(Check::lint("hooks", manager.exec(&split(&script)?.pop()?)));
    };
    let step = |command: &Command| {
        let called = super::node::called_script(command, &manifest["scripts"]);
        let text = called.map_or_else(|| command.to_string(), |name| manifest["scripts"][name].to_string());
        if text.contains("lint-staged") {
            return Some(manager.exec(&Command(vec!["lint-staged".to_owned(), ALL_FILES.to_owned()])));
        }
        let is_known =
            |name| name == "test" || known.checks.iter().any(|own| own.run.ends_with(&manager.run(name, "")));
        match called {
            Some(name) if is_known(name) => None,
            _ => Some(manager.exec(command)),
        }
    };
    let steps: Vec<String> = commands.iter().filter_map(step).collect();
    (!steps.is_empty()).then(|| Check::lint("hooks", steps.join(" && ")))
}
