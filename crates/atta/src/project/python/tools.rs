//! Proposes the linters, type checkers and formatters that a Python project has settings or hooks for.

use serde_json::Value;

use super::environment::Environment;
use super::tox::Tox;
use crate::project::folder::{Folder, strings};
use crate::project::pinned::{Hook, Tool};
use crate::project::proposal::Check;
use crate::project::shell::{Command, quote, words};
use crate::project::usage::Usage;

pub struct Tools<'a> {
    pub folder: &'a Folder<'a>,
    pub usage: &'a Usage,
    pub pyproject: &'a Value,
    pub tox: &'a Tox,
    pub environment: &'a Environment,
    pub hooks: Vec<Hook>,
}

impl Tools<'_> {
    pub fn checks(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        if self.is_used("ruff", &["ruff", "ruff-check"]) {
            checks.push(self.check("ruff", &["ruff", "ruff-check"], "check --no-fix"));
        }
        if self.is_used("flake8", &["flake8"]) {
            checks.push(self.check(
                "flake8",
                &["flake8"],
                &words(["--extend-exclude .venv", &self.call("flake8").map(|own| own.to_string()).unwrap_or_default()]),
            ));
        }
        if self.is_used("mypy", &["mypy"]) {
            checks.push(self.check("mypy", &["mypy"], &self.mypy_arguments()));
        }
        // Editors also read these settings, so the settings alone do not show that the project runs the tool.
        for name in ["pyright", "basedpyright"] {
            let configured = self.has_settings(name) && self.environment.has(name);
            let found = self.call(name).map(|own| own.to_string());
            let found = found.or_else(|| self.hook(&[name]).map(arguments)).or(configured.then(String::new));
            checks.extend(found.map(|arguments| self.check(name, &[name], &arguments)));
        }
        checks.extend(self.call("pylint").map(|own| self.check("pylint", &[], &own.to_string())));
        checks.extend(self.formatters());
        checks
    }

    fn formatters(&self) -> Vec<Check> {
        let ruff = self.hook(&["ruff-format"]).is_some()
            || self.call("ruff format").is_some()
            || self.pyproject["tool"]["ruff"]["format"].is_object()
            || (self.folder.text("ruff.toml") + &self.folder.text(".ruff.toml")).contains("[format]");
        let format = |name: &str, hook: &str, arguments: &str| {
            let check = self.check(name, &[hook], arguments);
            Check::format(check.run).with_setup(check.setup)
        };
        if ruff {
            return vec![format("ruff", "ruff-format", "format")];
        }
        ["isort", "black"]
            .iter()
            .filter(|name| self.is_used(name, &[name]))
            .map(|name| format(name, name, "."))
            .collect()
    }

    fn hook(&self, ids: &[&str]) -> Option<&Hook> {
        self.hooks.iter().find(|hook| ids.contains(&hook.id.as_str()))
    }

    /// Returns the arguments that the project passes to a tool in tox, its Makefile or its CI.
    fn call(&self, tool: &str) -> Option<Command> {
        let in_tox = self.tox.all_commands.iter().filter_map(|command| command.arguments_of(tool));
        in_tox.chain(self.usage.uses(tool)).find(|own| !own.has("--version --exit-zero"))
    }

    fn settings_text(&self, name: &str) -> String {
        [format!("{name}.ini"), format!(".{name}.ini"), "setup.cfg".to_owned(), "tox.ini".to_owned()]
            .map(|file| self.folder.text(&file))
            .concat()
    }

    fn has_settings(&self, name: &str) -> bool {
        let files = [format!("{name}.toml"), format!(".{name}.toml"), format!(".{name}"), format!("{name}config.json")];
        self.pyproject["tool"][name].is_object()
            || files.iter().any(|file| self.folder.has(file))
            || self.settings_text(name).contains(&format!("[{name}]"))
    }

    fn is_used(&self, name: &str, hooks: &[&str]) -> bool {
        self.has_settings(name) || self.hook(hooks).is_some() || self.call(name).is_some()
    }

    /// The project's own version of the tool is preferred to the version that its hook pins.
    fn check(&self, name: &str, hooks: &[&str], arguments: &str) -> Check {
        let tool = match self.hook(hooks).filter(|hook| !self.environment.has(name) && hook.settings["entry"].is_null())
        {
            Some(hook) => Tool::from_pypi(self.folder, name, &hook.requirements(name)),
            None if self.environment.setup.is_empty() => Tool::installed_or_from_pypi(self.folder, name),
            None => Tool { program: self.environment.run(name), setup: self.environment.install_step(name) },
        };
        Check::lint(name, words([tool.program.as_str(), arguments])).with_setup(tool.setup)
    }

    fn mypy_arguments(&self) -> String {
        let settings = &self.pyproject["tool"]["mypy"];
        let listed = ["files", "packages", "modules"].iter().any(|key| {
            !settings[key].is_null()
                || self.settings_text("mypy").lines().any(|line| line.split([' ', '=']).next() == Some(key))
        });
        let usual = match () {
            () if listed => "",
            () if self.folder.has_prefix(&["src/"]) => "src",
            () => ".",
        };
        match (self.call("mypy"), self.hook(&["mypy"]).filter(|_| !self.environment.has("mypy"))) {
            (Some(own), _) => own.to_string(),
            // These are the hook's default arguments.
            (None, Some(hook)) if hook.settings["args"].is_null() => {
                words(["--ignore-missing-imports --scripts-are-modules", usual])
            }
            (None, Some(hook)) => words([arguments(hook).as_str(), usual]),
            (None, None) => usual.to_owned(),
        }
    }
}

fn arguments(hook: &Hook) -> String {
    Command(strings(&hook.settings["args"]).map(quote).collect()).to_string()
}
