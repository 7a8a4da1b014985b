//! Finds the test author's tests in a commit, and puts them on top of another commit's code.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_config::Config;
use atta_flow::features::evidence::inline;
use atta_flow::model::CommitId;
use atta_git::Mirror;
use atta_wire::{Base, TestOwners};

pub(super) struct AuthorsTests<'a> {
    pub mirror: &'a Mirror,
    pub config: &'a Config,
    pub owners: TestOwners,
    pub base: &'a Base,
}

/// A source file in which the author has written, as two commits have it.
struct Source {
    path: String,
    before: String,
    /// It lacks the tests that the implementer has added since `before`.
    after: String,
}

impl AuthorsTests<'_> {
    pub fn has_file(&self, path: &str) -> bool {
        self.config.checks.is_test(path) && !self.owners.added.iter().any(|own| own == path)
    }

    async fn sources(&self, before: &CommitId, after: &CommitId) -> Result<Vec<Source>> {
        let paths = Vec::from_iter(self.owners.sources.iter().map(String::as_str));
        let mut earlier = BTreeMap::from_iter(self.mirror.texts_of(before, &paths).await?);
        let source = |(path, after): (String, String)| {
            let before = earlier.remove(&path).unwrap_or_default();
            let known = BTreeSet::from_iter(inline::names(&before));
            let is_added = |name: &str| !known.contains(name) && self.owners.added.contains(&inline::key(&path, name));
            Source { after: inline::without(&after, &is_added), before, path }
        };
        Ok(self.mirror.texts_of(after, &paths).await?.into_iter().map(source).collect())
    }

    /// Makes a private commit with the code of `code` and the tests of `tests`. Returns `None` if that is `code`.
    pub async fn graft(&self, code: &CommitId, tests: &CommitId) -> Result<Option<CommitId>> {
        let with_files = self.mirror.commit_files_from(code, tests, |path| self.has_file(path), self.base).await?;
        let sources = self.sources(code, tests).await?.into_iter();
        let differing = sources.filter(|source| !inline::same_tests(&source.before, &source.after));
        let texts = Vec::from_iter(differing.map(|own| (own.path, inline::with_tests_of(&own.before, &own.after))));
        Ok(self.mirror.commit_texts(with_files.as_ref().unwrap_or(code), &texts, self.base).await?.or(with_files))
    }

    /// Returns true if one of the `changed` files has other tests of the author's in `to` than in `from`.
    pub async fn differ(&self, changed: &[String], from: &CommitId, to: &CommitId) -> Result<bool> {
        let differs = |own: &Source| changed.contains(&own.path) && !inline::same_tests(&own.before, &own.after);
        Ok(changed.iter().any(|path| self.has_file(path)) || self.sources(from, to).await?.iter().any(differs))
    }

    /// Returns true if the `changed` files differ only in tests, whoever wrote those.
    pub async fn are_all_of(&self, changed: &[String], from: &CommitId, to: &CommitId) -> Result<bool> {
        let sources = self.sources(from, to).await?;
        let has_same_code =
            |path: &String| sources.iter().any(|own| own.path == *path && inline::same_code(&own.before, &own.after));
        Ok(changed.iter().all(|path| self.config.checks.is_test(path) || has_same_code(path)))
    }
}
