//! Scans a change before it leaves atta. A change with a secret is refused. Other concerns wait for a person's approval.

use std::collections::BTreeSet;

use atta_text::english;
use atta_wire::Concern;
use globset::GlobSet;

use crate::secrets::{Secrets, shapes};

/// These files configure atta, or tell CI what to run with the repository's credentials.
const PROTECTED_FILES: [&str; 13] = [
    "atta.toml",
    ".gitmodules",
    ".gitlab-ci.yml",
    ".travis.yml",
    ".drone.yml",
    ".woodpecker.yml",
    ".woodpecker.yaml",
    "jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "cloudbuild.yaml",
    "buildspec.yml",
    "appveyor.yml",
];
const PROTECTED_FOLDERS: [&str; 9] = [
    ".atta/",
    ".github/workflows/",
    ".github/actions/",
    ".gitea/workflows/",
    ".forgejo/workflows/",
    ".gitlab/ci/",
    ".circleci/",
    ".buildkite/",
    ".woodpecker/",
];

pub struct Rules<'a> {
    pub protected: Option<&'a GlobSet>,
    /// In these files, such as test fixtures, text that only looks like a key is allowed.
    pub allow: Option<&'a GlobSet>,
    pub max_lines: u64,
    pub max_bytes: u64,
}

pub struct ChangedFile {
    pub path: String,
    /// The git id of its content. It is all zeros for a deleted file.
    pub id: String,
    /// The git id of its content before the change.
    pub old_id: Option<String>,
    pub link: bool,
    pub content: Vec<u8>,
    pub lines: u64,
}

/// A secret in a file.
pub struct Leak<'a> {
    pub path: &'a str,
    what: &'a str,
    pub value: &'a [u8],
}

pub fn leaks<'a>(files: &'a [ChangedFile], secrets: &'a Secrets, rules: &Rules) -> Vec<Leak<'a>> {
    let mut leaks = Vec::new();
    for file in files {
        let allowed = rules.allow.is_some_and(|allow| allow.is_match(&file.path));
        for text in [&file.content, file.path.as_bytes()] {
            let shaped = shapes(text).filter(|_| !allowed).map(|(value, what)| (value, what as &str));
            leaks.extend(secrets.known(text).chain(shaped).map(|(value, what)| Leak { path: &file.path, what, value }));
        }
    }
    leaks
}

/// Drops the secrets that the repository's `old` content already has.
pub fn keep_new(leaks: &mut Vec<Leak>, old: &[u8], secrets: &Secrets) {
    let held: BTreeSet<&[u8]> =
        secrets.known(old).map(|found| found.0).chain(shapes(old).map(|found| found.0)).collect();
    leaks.retain(|leak| !held.contains(leak.value));
}

pub fn describe(leaks: &[Leak]) -> String {
    let lines: BTreeSet<String> =
        leaks.iter().map(|leak| english!("screen.secret", path = leak.path, what = leak.what)).collect();
    atta_text::some_of(&Vec::from_iter(lines))
}

pub fn concerns(files: &[ChangedFile], rules: &Rules) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for file in files {
        let target = String::from_utf8_lossy(if file.link { &file.content } else { &[] });
        let text = if file.link && leaves_tree(&file.path, &target) {
            english!("screen.link", path = file.path, target)
        } else if is_protected(&file.path) || rules.protected.is_some_and(|globs| globs.is_match(&file.path)) {
            english!("screen.protected", path = file.path)
        } else {
            continue;
        };
        concerns.push(Concern {
            key: format!("{} {}", file.id, file.path),
            text,
            path: file.path.clone(),
            diff: String::new(),
        });
    }
    let lines: u64 = files.iter().map(|file| file.lines).sum();
    // A small edit of a large text file is a small change. For a binary file, git counts no lines.
    let bytes: u64 = files
        .iter()
        .filter(|file| file.old_id.is_none() || file.lines == 0)
        .map(|file| file.content.len() as u64)
        .sum();
    let sizes = [
        (lines > rules.max_lines, "lines", english!("screen.too_many_lines", lines, max_lines = rules.max_lines)),
        (
            bytes > rules.max_bytes,
            "bytes",
            english!("screen.too_large", kb = bytes / 1000, max_kb = rules.max_bytes / 1000),
        ),
    ];
    concerns.extend(sizes.into_iter().filter(|size| size.0).map(|(_, key, text)| Concern {
        key: key.to_owned(),
        text,
        ..Concern::default()
    }));
    concerns
}

/// Letter case is ignored, as some file systems do. A parent of a protected folder counts too, because a link could replace it.
fn is_protected(path: &str) -> bool {
    let path = path.to_lowercase();
    PROTECTED_FILES.contains(&path.as_str())
        || PROTECTED_FOLDERS.iter().any(|folder| path.starts_with(folder) || folder.starts_with(&format!("{path}/")))
}

fn leaves_tree(link: &str, target: &str) -> bool {
    let parts: Vec<&str> = target.split('/').filter(|part| !["", "."].contains(part)).collect();
    let ups = parts.iter().take_while(|part| **part == "..").count();
    // After a name, which may itself be a link, `..` can lead anywhere.
    target.starts_with('/')
        || ups > link.matches('/').count()
        || parts[ups..].iter().any(|part| *part == ".." || part.eq_ignore_ascii_case(".git"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_judged_by_where_it_can_lead() {
        for (link, target, leaves) in [
            ("a/b", "../c", false),
            ("a/b", "./c/d", false),
            ("a/b", "../../c", true),
            ("a", "/etc/passwd", true),
            ("a/b", "up/../x", true),
            ("a", ".git/config", true),
        ] {
            assert_eq!(leaves_tree(link, target), leaves, "{link} -> {target}");
        }
    }

    #[test]
    fn protection_covers_other_letter_cases_and_the_folders_above() {
        assert!(["ATTA.toml", ".github", ".github/workflows/ci.yml", ".atta/roles/a.md"].into_iter().all(is_protected));
        assert!(![".github/README.md", "docs/atta.toml", ".attachments"].into_iter().any(is_protected));
    }
}
