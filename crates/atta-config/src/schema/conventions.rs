//! The names that most projects give to their manifests, tests and build files.

use std::collections::HashSet;
use std::sync::LazyLock;

use atta_flow::definition::role::globs;
use globset::GlobSet;

const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock pyproject.toml setup.py setup.cfg uv.lock \
    poetry.lock Pipfile.lock Cargo.toml Cargo.lock go.mod go.sum Gemfile Gemfile.lock composer.json \
    composer.lock pom.xml build.gradle build.gradle.kts mix.lock";

const TESTS: &str = "**/test_*.py **/*_test.py **/*_test.go **/*.{test,spec}.{js,jsx,ts,tsx,mjs,cjs,mts,cts} \
    **/__tests__/**/*.{js,jsx,ts,tsx} **/*_{spec,test}.rb **/src/test/**/*.{java,kt} **/*Test.php **/tests/*.rs";

/// Returns true for a manifest or a lock file.
pub(crate) fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    MANIFEST_NAMES.contains(name) || (path.contains("requirements") && name.ends_with(".txt"))
}

/// Test files, with their helpers and fixtures.
pub(crate) const TEST_FILES: &str = "**/test_*.py **/*_test.py **/conftest.py **/*_test.go **/*.{test,spec}.* **/*_{spec,test}.rb \
    **/tests.rs **/{test,tests,spec,__tests__,__snapshots__,__mocks__,testdata}/**";

/// Files that only configure a test runner, or that could be loaded in place of the runner.
const RUNNER_FILES: &str = "**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,noxfile.py,sitecustomize.py,usercustomize.py} \
    **/*.pth **/{pytest,_pytest,pluggy,unittest}{.py,/**} **/*.{dist-info,egg-info}/** **/{node_modules,.venv}/** **/.npmrc \
    **/{jest,vitest}.{config,setup,workspace}.* **/.mocharc* **/.rspec **/.config/nextest.toml **/.cargo/{config,config.toml} \
    **/phpunit.xml* **/junit-platform.properties .mvn/**";

/// Files other than manifests that can configure a test runner, but that also have other uses.
const BUILD_FILES: &str = "**/{Makefile,Rakefile,justfile,build.rs,mvnw,gradlew,gradle.properties,rust-toolchain,rust-toolchain.toml,uv.toml} \
    **/{vite,babel}.config.* **/.babelrc **/tsconfig*.json **/settings.gradle* buildSrc/** **/.env*";

fn set(patterns: &str) -> GlobSet {
    globs(&patterns.split(' ').map(str::to_owned).collect::<Vec<_>>()).expect("the patterns are fixed")
}

static MANIFEST_NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| MANIFESTS.split(' ').collect());
pub(crate) static RUNNABLE: LazyLock<GlobSet> = LazyLock::new(|| set(TESTS));
pub(crate) static TEST: LazyLock<GlobSet> = LazyLock::new(|| set(TEST_FILES));
pub(crate) static RUNNER: LazyLock<GlobSet> = LazyLock::new(|| set(RUNNER_FILES));
pub(crate) static BUILD: LazyLock<GlobSet> = LazyLock::new(|| set(BUILD_FILES));
