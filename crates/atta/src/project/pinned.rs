//! Finds tools that the project does not install itself, and the versions that its pre-commit hooks pin.

use serde_json::Value;

use super::folder::{Folder, items, strings};
use super::shell::quote;

pub const PRE_COMMIT: &str = ".pre-commit-config.yaml";

/// Set-up installs such tools here. The folder is in the sandbox's private home, so the project does not see them.
pub const TOOLS: &str = "$HOME/.cache/atta";

pub struct Tool {
    pub program: String,
    pub setup: Option<String>,
}

impl Tool {
    pub fn existing(program: impl Into<String>) -> Self {
        Self { program: program.into(), setup: None }
    }

    /// Installs the requirements into a separate virtual environment.
    pub fn from_pypi(folder: &Folder, name: &str, requirements: &[String]) -> Self {
        let wanted: Vec<String> = requirements.iter().map(|requirement| quote(requirement)).collect();
        let (venv, wanted) = (format!("{TOOLS}/{name}"), wanted.join(" "));
        let setup = match folder.installed("uv") && folder.has("uv.lock") {
            true => format!(r#"uv venv -q --allow-existing "{venv}" && uv pip install -q -p "{venv}" {wanted}"#),
            false => format!(r#"python3 -m venv "{venv}" && "{venv}/bin/pip" install -q {wanted}"#),
        };
        Self { program: format!(r#""{venv}/bin/{name}""#), setup: Some(setup) }
    }

    pub fn installed_or_from_pypi(folder: &Folder, name: &str) -> Self {
        if folder.installed(name) { Self::existing(name) } else { Self::from_pypi(folder, name, &[name.to_owned()]) }
    }
}

pub struct Hook {
    pub id: String,
    /// This is the tool's version, if the hook's revision shows it.
    version: Option<String>,
    pub settings: Value,
}

impl Hook {
    /// Returns the hooks that run before a commit.
    pub fn all(folder: &Folder) -> Vec<Self> {
        let (root, mut hooks) = (folder.root(), Vec::new());
        let (text, config) = (root.text(PRE_COMMIT), root.data(PRE_COMMIT));
        for repo in items(&config["repos"]) {
            let revision = repo["rev"].as_str().map_or_else(|| repo["rev"].to_string(), str::to_owned);
            // `pre-commit autoupdate --freeze` pins a commit, and names its version in a comment.
            let frozen = text.lines().filter(|line| line.contains(&revision)).find_map(|l| l.split_once("frozen:"));
            let version = frozen.map_or(revision.as_str(), |(_, version)| version.trim()).trim_start_matches('v');
            let is_version = version.contains('.') && version.starts_with(|c: char| c.is_ascii_digit());
            let on_commit = |hook: &&Value| {
                hook["stages"].is_null()
                    || strings(&hook["stages"]).any(|stage| matches!(stage, "commit" | "pre-commit"))
            };
            hooks.extend(items(&repo["hooks"]).filter(on_commit).map(|hook| Self {
                id: hook["id"].as_str().unwrap_or_default().to_owned(),
                version: is_version.then(|| version.to_owned()),
                settings: hook.clone(),
            }));
        }
        hooks
    }

    pub fn requirements(&self, package: &str) -> Vec<String> {
        let own = self.version.as_ref().map_or_else(|| package.to_owned(), |version| format!("{package}=={version}"));
        [own].into_iter().chain(strings(&self.settings["additional_dependencies"]).map(str::to_owned)).collect()
    }
}
