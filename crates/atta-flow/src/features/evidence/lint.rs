//! A linter is the evidence for its own findings: it reports them before the change, and no longer after it.

use atta_text::some_of;
use atta_wire::LintFinding;
use serde_json::Value;

use crate::run::Run;

const MOST_FINDINGS: usize = 50;
/// A file whose name has one of these can switch a rule off, or leave a file out.
const SETTINGS: [&str; 14] = [
    "ruff.toml",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "bandit",
    "flake8",
    "lintrc",
    "eslint",
    "semgrep",
    "golangci",
    "rubocop",
    "clang-tidy",
    "detekt",
    "ignore",
];

atta_text::patterns! {
    /// Matches the comments and attributes that silence a linter.
    SUPPRESSION = r"(?i-u)\bno(qa|sec|sem|semgrep|lint\w*|sonar)\b|(lint|ruff|rubocop|biome)[:-] ?(file-)?(disable|ignore)|@Suppress|SuppressMessage|warning disable|#!?\[(allow|expect)\(|\b(lgtm|codeql) ?\[";
}

/// Returns the findings that the tests' author says the task is about.
pub(super) fn claimed(run: &Run) -> Vec<LintFinding> {
    let output = run.last_written().map(|part| part.output()).unwrap_or_default();
    let finding = |named: &Value| {
        let (rule, file) = (named["rule"].as_str()?.trim(), named["file"].as_str()?.trim().trim_start_matches("./"));
        Some(LintFinding { rule: rule.to_owned(), file: file.to_owned(), observer: String::new() })
    };
    output["lint"].as_array().into_iter().flatten().filter_map(finding).take(MOST_FINDINGS).collect()
}

pub fn names<'a>(findings: impl IntoIterator<Item = &'a LintFinding>) -> String {
    let name = |it: &LintFinding| format!("`{}`", format!("{} {}", it.rule, it.file).replace('`', "'"));
    some_of(&Vec::from_iter(findings.into_iter().map(name)))
}

/// Returns true if this change of a file could hide a finding from a linter without mending it.
pub fn could_silence(path: &str, old: &str, new: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_known =
        |line: &str| old.lines().filter(|own| *own == line).count() >= new.lines().filter(|own| *own == line).count();
    SETTINGS.iter().any(|word| name.contains(word))
        || new.lines().any(|line| SUPPRESSION.is_match(line) && !is_known(line))
}
