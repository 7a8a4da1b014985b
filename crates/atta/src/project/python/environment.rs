//! Installs a Python project and the dependencies of its tests and linters, with the project's own package manager.

use std::collections::BTreeSet;

use atta_text::is_one_of;
use serde_json::Value;

use super::tox::Tox;
use crate::project::folder::{Folder, entries, strings};
use crate::project::pinned::Tool;
use crate::project::shell::{quote, words};

/// This puts the project's virtual environment first on the `PATH`.
pub const PATH: &str = r#"PATH="$PWD/.venv/bin:$PATH""#;

/// These are the usual names of the groups, extras and requirements files that tests and linters need.
const USUAL: &str = "dev develop development test tests testing lint linting style typing types typecheck mypy";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum PackageManager {
    #[default]
    Pip,
    Uv,
    Poetry,
    Pdm,
}

impl PackageManager {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::Pdm => "pdm",
        }
    }
}

#[derive(Default)]
pub struct Environment {
    pub manager: PackageManager,
    /// This is true if set-up is known to create `.venv` in the project's folder.
    pub creates_venv: bool,
    pub setup: Vec<String>,
    /// This prefix runs a program in the environment.
    pub launcher: String,
    /// This command rebuilds compiled modules, which an editable install does not do by itself.
    pub rebuild: Option<String>,
    /// This command installs more requirements.
    add: String,
    packages: BTreeSet<String>,
}

fn package_name(requirement: &str) -> String {
    let name = requirement.trim_matches(['\'', '"', ' ']).split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    name.take(1).collect::<String>().to_lowercase().replace('_', "-")
}

/// Returns the groups or extras in a table that have a usual name, or that tox asks for.
fn chosen<'a>(table: &'a Value, asked: &[String]) -> Vec<&'a str> {
    let names = entries(table).map(|(name, _)| name);
    names.filter(|name| is_one_of(&name.to_lowercase(), USUAL) || asked.iter().any(|own| own == name)).collect()
}

fn flags(flag: &str, names: &[&str]) -> String {
    names.iter().map(|name| format!("{flag} {}", quote(name))).collect::<Vec<_>>().join(" ")
}

fn requirement_files<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let is_usual = |path: &&str| {
        let Some(stem) = path.strip_suffix(".txt").filter(|stem| stem.contains("requirements")) else { return false };
        stem.split(['/', '-', '_', '.']).all(|part| is_one_of(part, USUAL) || is_one_of(part, "requirements base"))
    };
    folder.paths_with_prefix("").filter(is_usual).collect()
}

impl Environment {
    pub fn of(folder: &Folder, pyproject: &Value, tox: &Tox) -> Self {
        let (project, tool) = (&pyproject["project"], &pyproject["tool"]);
        let setup_files = folder.text("setup.cfg") + &folder.text("setup.py");
        let (all_groups, all_extras) = (&pyproject["dependency-groups"], &project["optional-dependencies"]);
        let (mut groups, mut extras) = (chosen(all_groups, &tox.groups), chosen(all_extras, &tox.extras));
        let mut declared: Vec<&str> = strings(&project["dependencies"]).collect();
        declared.extend(groups.iter().flat_map(|name| strings(&all_groups[name])));
        declared.extend(extras.iter().flat_map(|name| strings(&all_extras[name])));
        let mut packages: BTreeSet<String> = declared.into_iter().map(package_name).collect();
        let manager = match () {
            () if folder.has("uv.lock") => PackageManager::Uv,
            () if folder.has("poetry.lock") || tool["poetry"].is_object() => PackageManager::Poetry,
            () if folder.has("pdm.lock")
                || ["scripts", "dev-dependencies"].iter().any(|key| tool["pdm"][key].is_object()) =>
            {
                PackageManager::Pdm
            }
            () if tool["uv"].is_object() => PackageManager::Uv,
            () => PackageManager::Pip,
        };
        let own = if manager == PackageManager::Pip {
            Tool::existing(".venv/bin/pip")
        } else {
            Tool::installed_or_from_pypi(folder, manager.name())
        };
        let (program, mut setup) = (own.program, Vec::from_iter(own.setup));
        let (launcher, add) = match manager {
            PackageManager::Uv => {
                packages.extend(strings(&tool["uv"]["dev-dependencies"]).map(package_name));
                let frozen = if folder.has("uv.lock") { "--frozen" } else { "" };
                let members = if tool["uv"]["workspace"].is_object() { "--all-packages" } else { "" };
                let wanted = words([flags("--group", &groups).as_str(), &flags("--extra", &extras)]);
                setup.push(words([program.as_str(), "sync", frozen, members, &wanted]));
                (format!("{program} run --no-sync"), format!("{program} pip install -q"))
            }
            PackageManager::Poetry => {
                let (poetry, all) = (&tool["poetry"], &tool["poetry"]["group"]);
                let optional: Vec<&str> =
                    chosen(all, &tox.groups).into_iter().filter(|name| all[name]["optional"] == true).collect();
                let used = entries(all).filter(|(name, group)| group["optional"] != true || optional.contains(name));
                let tables = used
                    .map(|(_, group)| &group["dependencies"])
                    .chain([&poetry["dependencies"], &poetry["dev-dependencies"]]);
                packages.extend(tables.flat_map(entries).map(|(name, _)| package_name(name)));
                extras.extend(chosen(&poetry["extras"], &tox.extras));
                let wanted = words([flags("--with", &optional).as_str(), &flags("--extras", &extras)]);
                setup.push(words(["POETRY_VIRTUALENVS_IN_PROJECT=true", &program, "install", &wanted]));
                (format!("{program} run"), format!("{program} run pip install -q"))
            }
            PackageManager::Pdm => {
                packages
                    .extend(entries(&tool["pdm"]["dev-dependencies"]).flat_map(|own| strings(own.1)).map(package_name));
                groups.append(&mut extras);
                let verb = if folder.has("pdm.lock") { "sync" } else { "install" };
                setup.push(words([program.as_str(), verb, &flags("--group", &groups)]));
                (
                    format!("{program} run"),
                    format!("{program} run python -m ensurepip && {program} run python -m pip install -q"),
                )
            }
            PackageManager::Pip => {
                // pip only warns about an extra that does not exist.
                let is_named = |name: &&str| {
                    [format!("\"{name}\":"), format!("'{name}':"), format!("\n{name} =")]
                        .iter()
                        .any(|own| setup_files.contains(own))
                };
                extras.extend(USUAL.split(' ').filter(is_named).chain(tox.extras.iter().map(String::as_str)));
                let extras = BTreeSet::from_iter(extras).into_iter().collect::<Vec<_>>().join(",");
                let is_package = folder.has("setup.py") || project.is_object() || pyproject["build-system"].is_object();
                let itself = if extras.is_empty() { ".".to_owned() } else { format!(".[{extras}]") };
                let files = requirement_files(folder);
                let lines = files.iter().map(|file| folder.text(file)).collect::<Vec<_>>().join("\n");
                packages.extend(lines.lines().chain(tox.requirements.iter().map(String::as_str)).map(package_name));
                let mut wanted = Vec::from_iter(is_package.then(|| format!("-e {}", quote(&itself))));
                wanted.extend([flags("--group", &groups), flags("-r", &files)]);
                wanted.extend(tox.requirements.iter().cloned());
                let wanted = words(wanted.iter().map(String::as_str));
                // If there is nothing to install, the machine's own Python is enough.
                if wanted.is_empty() && folder.installed("pytest") {
                    return Self { manager, ..Self::default() };
                }
                setup.push("python3 -m venv .venv".to_owned());
                setup.extend((!groups.is_empty()).then(|| format!("{program} install -q 'pip>=25.1'")));
                setup.extend((!wanted.is_empty()).then(|| format!("{program} install -q {wanted}")));
                (PATH.to_owned(), format!("{program} install -q"))
            }
        };
        let build = (pyproject["build-system"].to_string() + &setup_files).to_lowercase();
        let compiles =
            ["maturin", "scikit-build", "scikit_build", "setuptools-rust", "cython", "ext_modules", "pybind11"];
        let compiles = compiles.iter().any(|sign| build.contains(sign));
        let force = if manager == PackageManager::Uv { "--reinstall" } else { "--force-reinstall" };
        let rebuild = compiles.then(|| format!("{add} {force} --no-deps -e ."));
        let creates_venv = manager != PackageManager::Pdm || folder.has("pdm.lock");
        Self { manager, creates_venv, setup, launcher, rebuild, add, packages }
    }

    pub fn has(&self, package: &str) -> bool {
        self.packages.contains(package)
    }

    pub fn run(&self, command: &str) -> String {
        words([self.launcher.as_str(), command])
    }

    /// Returns the set-up step that installs a package, unless the project already depends on it.
    pub fn install_step(&self, package: &str) -> Option<String> {
        (!self.has(package) && !self.add.is_empty()).then(|| format!("{} {package}", self.add))
    }
}
