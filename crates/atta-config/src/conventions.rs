//! What files are called in most projects.

use std::sync::LazyLock;

use atta_flow::role::globs;
use globset::GlobSet;

const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock pyproject.toml setup.py setup.cfg uv.lock \
    poetry.lock Pipfile.lock Cargo.toml Cargo.lock go.mod go.sum Gemfile Gemfile.lock composer.json \
    composer.lock pom.xml build.gradle build.gradle.kts mix.lock";

const TESTS: &str = "**/test_*.py **/*_test.py **/*_test.go **/*.{test,spec}.{js,jsx,ts,tsx,mjs,cjs,mts,cts} \
    **/__tests__/**/*.{js,jsx,ts,tsx} **/*_{spec,test}.rb **/src/test/**/*.{java,kt} **/*Test.php **/tests/*.rs";

/// Manifests and lock files.
pub(crate) fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    MANIFESTS.split(' ').any(|known| known == name) || (path.contains("requirements") && name.ends_with(".txt"))
}

pub(crate) static TEST_FILES: LazyLock<GlobSet> =
    LazyLock::new(|| globs(&TESTS.split(' ').map(str::to_owned).collect::<Vec<_>>()).expect("the patterns are fixed"));
