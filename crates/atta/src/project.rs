//! Guesses a repository's set-up and test commands from the files at its root.

use std::path::Path;

#[derive(Default)]
pub struct Proposal {
    pub setup: Option<String>,
    pub test: Option<String>,
    pub junit: Option<String>,
    pub test_files: &'static [&'static str],
}

const REPORT: &str = "report.xml";
const NEXTEST: &str = r#"printf '[profile.default.junit]\npath = "junit.xml"' > "$TMPDIR/nextest.toml" && cargo nextest run --workspace --no-fail-fast --tool-config-file "atta:$TMPDIR/nextest.toml""#;
const JEST: &str = "JEST_JUNIT_CLASSNAME='{filepath}' JEST_JUNIT_OUTPUT_NAME=report.xml JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true npx jest --ci --reporters=default --reporters=jest-junit";
const VITEST: &str = "npx vitest run --reporter=default --reporter=junit --outputFile.junit=report.xml";
const NODE_TEST: &str = "node --test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=report.xml";

const PYTHON_TESTS: &[&str] = &["**/test_*.py", "**/*_test.py", "**/conftest.py", "**/{test,tests}/**"];
const NODE_TESTS: &[&str] = &["**/*.{test,spec}.*", "**/{test,tests,__tests__,__snapshots__,__mocks__}/**"];
const JVM_TESTS: &[&str] = &["**/src/test/**"];

fn proposal(setup: Option<&str>, test: &str, junit: Option<&str>, test_files: &'static [&'static str]) -> Proposal {
    Proposal {
        setup: setup.map(str::to_owned),
        test: Some(test.to_owned()),
        junit: junit.map(str::to_owned),
        test_files,
    }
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
        let script = manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
        let managers = [
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
            ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
            ("package-lock.json", "npm ci", "npm test"),
            ("package.json", "npm install", "npm test"),
        ];
        let (_, setup, plain) = managers.into_iter().find(|(lock, ..)| self.has(lock))?;
        let uses = |package: &str| {
            ["devDependencies", "dependencies"].iter().any(|kind| manifest[kind].get(package).is_some())
        };
        Some(match () {
            () if uses("vitest") => proposal(Some(setup), VITEST, Some(REPORT), NODE_TESTS),
            () if uses("jest") && uses("jest-junit") => proposal(Some(setup), JEST, Some(REPORT), NODE_TESTS),
            () if uses("jest") && plain == "npm test" => proposal(
                Some(&format!("{setup} && npm install --no-save jest-junit@16")),
                JEST,
                Some(REPORT),
                NODE_TESTS,
            ),
            () if script.trim() == "node --test" => proposal(Some(setup), NODE_TEST, Some(REPORT), NODE_TESTS),
            () => proposal(Some(setup), plain, None, NODE_TESTS),
        })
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
            junit: Some(REPORT.to_owned()),
            test_files: PYTHON_TESTS,
        })
    }

    fn compiled(&self) -> Option<Proposal> {
        let (installed, rust, go): (_, &[&str], &[&str]) = (
            |program| which::which(program).is_ok(),
            &["**/tests/**", "**/tests.rs"],
            &["**/*_test.go", "**/testdata/**"],
        );
        Some(match () {
            () if self.has("Cargo.toml") && installed("cargo-nextest") => {
                proposal(None, NEXTEST, Some("target/nextest/default/junit.xml"), rust)
            }
            () if self.has("Cargo.toml") => proposal(None, "cargo test --workspace", None, rust),
            () if self.has("go.mod") && installed("gotestsum") => {
                proposal(None, "gotestsum --junitfile report.xml ./...", Some(REPORT), go)
            }
            () if self.has("go.mod") => proposal(None, "go test ./...", None, go),
            () => return None,
        })
    }

    fn other(&self) -> Option<Proposal> {
        let (surefire, ruby): (_, &[&str]) = (Some("**/target/surefire-reports/TEST-*.xml"), &["spec/**"]);
        let tool =
            |wrapper: &str, plain: &str| if self.has(wrapper) { format!("./{wrapper}") } else { plain.to_owned() };
        let rspec = "bundle exec rspec --format progress --format RspecJunitFormatter --out report.xml";
        Some(match () {
            () if self.has("pom.xml") => proposal(
                None,
                &format!(
                    r#"{} -B -q test --fail-at-end -Dmaven.repo.local="$HOME/.m2/repository""#,
                    tool("mvnw", "mvn")
                ),
                surefire,
                JVM_TESTS,
            ),
            () if self.has("build.gradle") || self.has("build.gradle.kts") || self.has("gradlew") => proposal(
                None,
                &format!("{} --no-daemon test --continue", tool("gradlew", "gradle")),
                Some("**/build/test-results/test/TEST-*.xml"),
                JVM_TESTS,
            ),
            () if self.text("Gemfile.lock").contains("rspec_junit_formatter") => {
                proposal(Some("bundle install"), rspec, Some(REPORT), ruby)
            }
            () if self.has(".rspec") => proposal(Some("bundle install"), "bundle exec rspec", None, ruby),
            () if self.text("Makefile").lines().any(|line| line.starts_with("test:")) => {
                proposal(None, "make test", None, &[])
            }
            () => return None,
        })
    }
}

pub fn propose(root: &Path) -> Proposal {
    let root = Root(root);
    root.compiled().or_else(|| root.node()).or_else(|| root.python()).or_else(|| root.other()).unwrap_or_default()
}
