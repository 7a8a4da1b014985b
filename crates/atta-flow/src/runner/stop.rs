//! Finds out whether a runner gave up before it had run all tests.

use std::sync::LazyLock;

use regex::Regex;

use super::{Case, pattern};

/// The files in a check's folder whose text `stopped_early` takes as `settings`.
pub const SETTINGS_FILES: &[&str] = &["package.json", ".mocharc.json"];

static PYTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m-u)^!+ (stopping after \d+ failures|Interrupted: |KeyboardInterrupt)"));

/// For a command that had failing tests: why it may have left tests out, as a clause for people.
pub fn stopped_early(_command: &str, _settings: &str, output: &str, _cases: &[Case]) -> Option<String> {
    PYTEST.is_match(output).then(|| "pytest stopped early".to_owned())
}
