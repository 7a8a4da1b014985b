//! Combines a canary's files with those of the stable release.

use std::collections::BTreeMap;

use atta_flow::definition::Source;
use atta_wire::{Problem, ReleaseFiles};
use toml::Table;

use super::Release;
use crate::file::CONFIG_FILE;

fn own(files: &ReleaseFiles) -> BTreeMap<&str, &str> {
    files.files.iter().filter(|file| !file.builtin).map(|file| (file.path.as_str(), file.text.as_str())).collect()
}

fn table(files: &BTreeMap<&str, &str>) -> Result<Table, Problem> {
    Source { path: CONFIG_FILE, text: files.get(CONFIG_FILE).unwrap_or(&"") }.parse()
}

impl Release {
    /// Each file of `over`, and each top-level key of its atta.toml, replaces the one in `stable`. `before` is an
    /// earlier version of the stable release. If it is given, whatever the team has changed since then is kept.
    pub fn overlay(
        stable: &ReleaseFiles,
        over: &ReleaseFiles,
        before: Option<&ReleaseFiles>,
    ) -> Result<ReleaseFiles, Problem> {
        let (now, over) = (own(stable), own(over));
        let before = before.map_or_else(|| now.clone(), own);
        let (mut config, earlier) = (table(&now)?, table(&before)?);
        let mut changed = false;
        for (key, value) in table(&over)? {
            if config.get(&key) == earlier.get(&key) {
                changed |= config.insert(key, value.clone()) != Some(value);
            }
        }
        let text = config.to_string();
        let files = over.iter().filter(|(path, _)| **path != CONFIG_FILE && now.get(*path) == before.get(*path));
        let files = now
            .iter()
            .chain(files)
            .map(|(path, text)| (*path, *text))
            .chain(changed.then_some((CONFIG_FILE, text.as_str())));
        Self::assemble(files.map(|(path, text)| (path.to_owned(), text.as_bytes().to_vec())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_promoted_stands_until_the_team_changes_that_part() {
        let files = |config: &str| Release::assemble([(CONFIG_FILE.to_owned(), config.into())]).unwrap();
        let (before, over) = (files("base = 'a'\nlanguage = 'en'"), files("base = 'b'\nlanguage = 'ja'"));
        let now = files("base = 'c'\nlanguage = 'en'\n[limits]\nrun_usd = 1");
        let config = Release::parse(Release::overlay(&now, &over, Some(&before)).unwrap()).unwrap().config;
        assert_eq!((&*config.base, &*config.language, config.limits().run_usd), ("c", "ja", 1.0));
    }
}
