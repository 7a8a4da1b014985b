//! Finds what a tool could not scan. A report says nothing about that, so it withdraws nothing there.

use std::collections::BTreeSet;

use atta_field::location::Base;
use atta_field::meta;
use atta_text::{english, some_of};
use serde_json::{Map, Value, json};

use super::harm::RUFF_SYNTAX;
use super::heading::Notice;
use super::run::Run;
use crate::signals::texts::{Text, Texts};

/// These results say that the file was not analysed.
const RUFF_UNREAD: [&str; 2] = [RUFF_SYNTAX, "E999"];
const SETTINGS_ENDINGS: [&str; 4] = [".yml", ".yaml", ".toml", ".json"];
/// This leaves room for the rest of a deposit's metadata.
const UNREAD_BYTES: usize = 48 << 10;
const WORDS_TRIED: usize = 30;

#[derive(Default)]
pub struct Gaps {
    /// Why the whole scan failed. It is empty if the tool gives no reason.
    failure: Option<Text>,
    /// The paths as the report has them.
    unread: BTreeSet<Text>,
    /// These words of warnings may be paths. Semgrep names a file only in its message.
    mentioned: BTreeSet<Text>,
}

impl Gaps {
    pub fn add_run(&mut self, run: &Run, texts: &mut Texts) -> Result<(), String> {
        for Notice { is_error, message, place } in &run.heading.notices {
            let place = place.as_ref().map(|place| json!({"uri": *place.uri, "uriBaseId": *place.base}));
            let path = run.place(&json!({"locations": [{"physicalLocation": {"artifactLocation": place}}]}))?.path;
            // An error in a file of rules or of settings spoils the whole scan.
            if *is_error && (path.is_empty() || SETTINGS_ENDINGS.iter().any(|ending| path.ends_with(ending))) {
                self.failure.get_or_insert_with(|| message.clone());
            } else if !path.is_empty() {
                self.unread.insert(texts.keep(&path)?);
            } else {
                let words = message.split([' ', ':', '`', '\'', '"', ',']).take(WORDS_TRIED);
                for word in words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains('.')) {
                    self.mentioned.insert(texts.keep(word)?);
                }
            }
        }
        if run.heading.succeeded == Some(false) {
            self.failure.get_or_insert_default();
        }
        Ok(())
    }

    pub fn add_result(&mut self, tool: &str, rule: &str, path: &str, texts: &mut Texts) -> Result<(), String> {
        match (tool, rule) {
            // ruff was given a path that does not exist.
            ("ruff", "E902") => {
                self.failure = Some(texts.keep(&english!("signal.scan_path_missing", path))?);
            }
            ("ruff", _) if RUFF_UNREAD.contains(&rule) => drop(self.unread.insert(texts.keep(path)?)),
            _ => {}
        }
        Ok(())
    }

    /// Returns the metadata for the end of the scan.
    pub fn describe(&self, tool: &str, base: &Base) -> Map<String, Value> {
        let mentioned = self.mentioned.iter().filter(|word| base.has(word) || word.starts_with('/'));
        let unread =
            Vec::from_iter(BTreeSet::from_iter(self.unread.iter().chain(mentioned).map(|it| base.resolve(it))));
        let is_too_long = json!(unread).to_string().len() > UNREAD_BYTES;
        let (unread, reason) = match &self.failure {
            Some(cause) => (json!(true), english!("signal.scan_failed", tool, cause = &**cause)),
            None if unread.is_empty() => return Map::new(),
            None if is_too_long => (json!(true), english!("signal.scan_mostly_unread", tool, count = unread.len())),
            None => (json!(unread), english!("signal.scan_partial", tool, files = some_of(&unread))),
        };
        Map::from_iter([(meta::UNREAD.to_owned(), unread), (meta::REASON.to_owned(), reason.into())])
    }
}
