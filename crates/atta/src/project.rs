//! Guesses a repository's set-up and test commands from the files at its root.

use std::path::Path;

#[derive(Default)]
pub struct Proposal {
    pub setup: Option<String>,
    pub test: Option<String>,
    pub junit: Option<String>,
}

fn proposal(setup: Option<&str>, test: &str) -> Proposal {
    Proposal { setup: setup.map(str::to_owned), test: Some(test.to_owned()), junit: None }
}

struct Root<'a>(&'a Path);

impl Root<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.join(name)).unwrap_or_default()
    }

    fn node(&self) -> Option<Proposal> {
        let manifest: serde_json::Value =
            serde_json::from_str(self.text("package.json").trim_start_matches('\u{feff}')).ok()?;
        manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        let managers = [
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
            ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
            ("package-lock.json", "npm ci", "npm test"),
            ("package.json", "npm install", "npm test"),
        ];
        managers.into_iter().find(|(lock, ..)| self.has(lock)).map(|(_, setup, test)| proposal(Some(setup), test))
    }

    fn python(&self) -> Option<Proposal> {
        let is_test = |name: String| name.starts_with("test") && name.ends_with(".py");
        let has_tests = |dir: &str| {
            std::fs::read_dir(self.0.join(dir))
                .into_iter()
                .flatten()
                .flatten()
                .any(|entry| entry.file_name().into_string().is_ok_and(is_test))
        };
        let package = self.has("setup.py") || self.text("pyproject.toml").contains("[project]");
        let requirements = ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|name| self.has(name));
        let wanted: String = package
            .then(|| " -e .".to_owned())
            .into_iter()
            .chain(requirements.map(|name| format!(" -r {name}")))
            .collect();
        let (setup, runner) = match () {
            () if self.has("uv.lock") => (Some("uv sync --frozen".to_owned()), "uv run pytest"),
            () if self.has("poetry.lock") => (Some("poetry install".to_owned()), "poetry run pytest"),
            () if !wanted.is_empty() => (
                Some(format!("python3 -m venv .venv && .venv/bin/pip install -q pytest{wanted}")),
                ".venv/bin/python -m pytest",
            ),
            () if self.has("pyproject.toml") || self.has("pytest.ini") || has_tests(".") || has_tests("tests") => {
                (None, "python3 -m pytest")
            }
            () => return None,
        };
        Some(Proposal {
            setup,
            test: Some(format!("{runner} -q --junitxml=report.xml")),
            junit: Some("report.xml".to_owned()),
        })
    }

    fn other(&self) -> Option<Proposal> {
        let kinds = [
            ("mvnw", None, "./mvnw -B -q test"),
            ("pom.xml", None, "mvn -B -q test"),
            ("gradlew", None, "./gradlew test"),
            (".rspec", Some("bundle install"), "bundle exec rspec"),
        ];
        let make =
            || self.text("Makefile").lines().any(|line| line.starts_with("test:")).then(|| proposal(None, "make test"));
        kinds.into_iter().find(|(mark, ..)| self.has(mark)).map(|(_, setup, test)| proposal(setup, test)).or_else(make)
    }
}

pub fn propose(root: &Path) -> Proposal {
    let root = Root(root);
    let compiled = [("Cargo.toml", "cargo test --workspace"), ("go.mod", "go test ./...")]
        .into_iter()
        .find(|(mark, _)| root.has(mark));
    compiled
        .map(|(_, test)| proposal(None, test))
        .or_else(|| root.node())
        .or_else(|| root.python())
        .or_else(|| root.other())
        .unwrap_or_default()
}
