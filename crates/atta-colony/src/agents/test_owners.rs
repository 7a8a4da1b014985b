//! Keeps the test author's work and the implementer's apart, where a file's path does not do that.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_config::Config;
use atta_flow::definition::role::Files;
use atta_flow::features::evidence::inline;
use atta_git::MAX_DIFF_BYTES;
use atta_sandbox::files;
use atta_text::english;
use atta_wire::{Brief, TestOwners};

use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

/// What a role that writes only tests, or only code, may keep of this session.
pub(super) struct Division<'a> {
    only: Files,
    config: &'a Config,
    /// For these paths, the answer is not the one that the patterns of test files give.
    exceptions: BTreeMap<String, bool>,
    pub owners: TestOwners,
}

impl<'a> Division<'a> {
    /// Also undoes the role's edits to the other role's part of a source file.
    pub async fn make(
        attempt: &ActiveAttempt,
        workspace: &Workspace,
        only: Files,
        config: &'a Config,
        brief: &Brief,
    ) -> Result<Self> {
        // Someone has to resolve a conflict, whoever wrote the file.
        let exceptions = brief.conflicts.iter().map(|path| (path.clone(), true)).collect();
        let mut division = Self { only, config, exceptions, owners: brief.test_owners.clone().unwrap_or_default() };
        let edited = workspace.checkout.edited().await?;
        let edited = edited.iter().filter_map(|path| path.to_str());
        let (tests, mut sources): (Vec<&str>, Vec<&str>) = edited
            .filter(|path| !division.exceptions.contains_key(*path))
            .partition(|path| config.checks.is_test(path));
        division.divide_test_files(workspace, &tests);

        let is_authors = |path: &str| only == Files::Tests || division.owners.sources.iter().any(|own| own == path);
        sources.retain(|path| inline::can_hold_tests(path) && is_authors(path));
        let before = BTreeMap::from_iter(workspace.mirror.texts_of(&attempt.head_commit(), &sources).await?);
        for path in sources {
            let (root, old) = (workspace.checkout.path(), before.get(path).map_or("", String::as_str));
            let new = files::read(root, path, MAX_DIFF_BYTES as usize).ok().and_then(|own| String::from_utf8(own).ok());
            let kept = new.as_deref().and_then(|new| match only {
                Files::Tests => division.authors_part(attempt, path, old, new),
                Files::Code => Some(division.implementers_part(attempt, path, old, new)),
            });
            if let Some(kept) = kept.as_ref().filter(|kept| Some(*kept) != new.as_ref()) {
                std::fs::write(files::make_way(root, path)?, kept)?;
            }
            division.exceptions.insert(path.to_owned(), kept.is_some());
        }
        for list in [&mut division.owners.sources, &mut division.owners.added] {
            list.sort();
            list.dedup();
        }
        Ok(division)
    }

    pub fn allows(&self, path: &str) -> bool {
        self.exceptions.get(path).copied().unwrap_or_else(|| self.config.checks.allows(self.only, path))
    }

    /// A new test file is the implementer's until the author edits it.
    fn divide_test_files(&mut self, workspace: &Workspace, edited: &[&str]) {
        let mut edited = BTreeSet::from_iter(edited.iter().copied());
        match self.only {
            Files::Tests => self.owners.added.retain(|path| !edited.contains(path.as_str())),
            Files::Code => {
                workspace.listing.files().for_each(|(path, _)| _ = edited.remove(&*path));
                edited.retain(|path| !self.config.checks.configures_runner(path));
                self.owners.added.extend(edited.into_iter().map(str::to_owned));
                let files = self.owners.added.iter().filter(|own| self.config.checks.is_test(own));
                self.exceptions.extend(files.map(|path| (path.clone(), true)));
            }
        }
    }

    /// Returns `None` if the author has written no test in this file.
    fn authors_part(&mut self, attempt: &ActiveAttempt, path: &str, old: &str, new: &str) -> Option<String> {
        let is_same_code = inline::same_code(old, new);
        if !is_same_code && inline::same_tests(old, new) {
            return None;
        }
        attempt.note((!is_same_code).then(|| english!("worker.code_discarded", path)));
        self.owners.sources.push(path.to_owned());
        let written = BTreeSet::from_iter(inline::written(old, new).iter().map(|name| inline::key(path, name)));
        self.owners.added.retain(|test| !written.contains(test));
        Some(inline::with_tests_of(old, new))
    }

    fn implementers_part(&mut self, attempt: &ActiveAttempt, path: &str, old: &str, new: &str) -> String {
        let is_own = |name: &str| self.owners.added.contains(&inline::key(path, name));
        let Some(added) = inline::added_tests(old, new, &is_own) else {
            attempt.note([english!("worker.tests_restored", path)]);
            return inline::with_tests_of(new, old);
        };
        self.owners.added.extend(added.iter().map(|name| inline::key(path, name)));
        new.to_owned()
    }
}
