//! Which files of a repository go into a release.

use atta_flow::features::learning::{INSTRUCTIONS, REVIEW};

pub(super) const FLOWS: &str = ".atta/flows/";
pub(super) const ROLES: &str = ".atta/roles/";

pub(super) const RULES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The paths of pull request templates, in lower case and in order of preference.
pub(super) const TEMPLATES: [&str; 6] = [
    ".github/pull_request_template.md",
    ".gitea/pull_request_template.md",
    ".forgejo/pull_request_template.md",
    ".gitlab/merge_request_templates/default.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
];
/// The files and folders of a repository that can contain a release's files.
pub const RELEASE_PLACES: [&str; 11] = [
    ".atta",
    "AGENTS.md",
    "CLAUDE.md",
    ".github",
    ".gitea",
    ".forgejo",
    ".gitlab",
    "pull_request_template.md",
    "PULL_REQUEST_TEMPLATE.md",
    "docs/pull_request_template.md",
    "docs/PULL_REQUEST_TEMPLATE.md",
];
pub(super) const LIST_PRICES: &str = ".atta/prices.toml";

/// Returns true for a file of a release in which the team writes down what it has learnt.
pub fn is_rule_path(path: &str) -> bool {
    is_release_path(path) && (RULES.contains(&path) || path.starts_with(REVIEW) || path.starts_with(INSTRUCTIONS))
}

/// Returns true if a file of the repository goes into its releases.
pub fn is_release_path(path: &str) -> bool {
    let hidden = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
    let is = |folder: &str, endings: &[&str]| {
        path.starts_with(folder) && endings.iter().any(|ending| path.to_lowercase().ends_with(ending))
    };
    RULES.contains(&path)
        || TEMPLATES.contains(&path.to_lowercase().as_str())
        || (!hidden
            && (is(FLOWS, &[".toml"])
                || is(ROLES, &[".md", ".toml"])
                || is(REVIEW, &[".md", ".txt"])
                || is(INSTRUCTIONS, &[".md"])))
}
