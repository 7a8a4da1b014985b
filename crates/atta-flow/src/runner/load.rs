//! Reads from a failed command's output whether its tests did not load.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadFailure {
    /// A file does not parse.
    Syntax,
    /// An import, an export or a symbol does not exist.
    Missing,
}

static SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)SyntaxError|IndentationError|[Ss]yntax error"));
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)ImportError|ModuleNotFoundError|error\[E\d+\]|Cannot find module|does not provide an export")
});

/// Says why the tests did not load. It is `None` when the bodies of tests ran and failed.
pub fn load_failure(output: &str) -> Option<LoadFailure> {
    let missing = MISSING.is_match(output).then_some(LoadFailure::Missing);
    missing.or(SYNTAX.is_match(output).then_some(LoadFailure::Syntax))
}
