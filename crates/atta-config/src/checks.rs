//! `[checks]`: the repository's own commands.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::GlobSet;
use serde::Deserialize;

use crate::values::{Count, Globs, Inside, Name, Span};

/// Manifests and lock files. Set-up is run again when one of them changes.
const SETUP_FILES: [&str; 24] = [
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "Cargo.toml",
    "Cargo.lock",
    "go.mod",
    "go.sum",
    "Gemfile",
    "Gemfile.lock",
    "composer.json",
    "composer.lock",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "mix.lock",
];

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Checks {
    setup: String,
    setup_paths: Option<Globs>,
    test: String,
    junit: Option<Inside>,
    slots: Count,
    named: BTreeMap<Name, Named>,
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            setup: String::new(),
            setup_paths: None,
            test: String::new(),
            junit: None,
            slots: Count(2),
            named: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    run: String,
    dir: Option<Inside>,
    paths: Option<Globs>,
    junit: Option<Inside>,
    timeout: Option<Span>,
}

/// Paths are from the checkout's root.
#[derive(Debug, Clone, Copy, Default)]
pub struct Check<'a> {
    pub name: &'a str,
    pub run: &'a str,
    pub dir: &'a str,
    pub paths: Option<&'a GlobSet>,
    pub junit: Option<&'a str>,
    pub timeout: Option<Duration>,
}

impl Checks {
    pub fn setup(&self) -> Option<Check<'_>> {
        (!self.setup.trim().is_empty()).then(|| Check { name: "setup", run: &self.setup, ..Check::default() })
    }

    /// Whether set-up has to run again when this file changes.
    pub fn setup_reads(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        match &self.setup_paths {
            Some(paths) => paths.0.is_match(path),
            None => {
                SETUP_FILES.contains(&name)
                    || (path.contains("requirements") && name.ends_with(".txt"))
                    || self.setup.contains(path)
            }
        }
    }

    /// The named checks first, since they tend to be the quick ones.
    pub fn all(&self) -> Vec<Check<'_>> {
        let named = self.named.iter().map(|(name, check)| Check {
            name: &name.0,
            run: &check.run,
            dir: check.dir.as_ref().map_or("", |dir| &dir.0),
            paths: check.paths.as_ref().map(|paths| &paths.0),
            junit: check.junit.as_ref().map(|path| path.0.as_str()),
            timeout: check.timeout.map(|span| span.0),
        });
        let junit = self.junit.as_ref().map(|path| path.0.as_str());
        let test = Check { name: "test", run: &self.test, junit, ..Check::default() };
        named.chain([test]).filter(|check| !check.run.trim().is_empty()).collect()
    }

    pub fn slots(&self) -> usize {
        self.slots.0 as usize
    }

    pub(crate) fn name_clash(&self) -> Option<&str> {
        let taken = |name: &&str| ["setup", "all"].contains(name) || (*name == "test" && !self.test.is_empty());
        self.named.keys().map(|name| name.0.as_str()).find(taken)
    }
}
