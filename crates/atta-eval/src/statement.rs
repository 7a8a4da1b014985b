//! Writes a task's text from a ticket or from commits' messages. It must not lead to the fix.

use std::collections::BTreeSet;

use atta_text::{english, headline};
use atta_wire::HiddenTests;

use crate::patch::{new_definitions, references, words};

const MOST_NAMES: usize = 40;
const MOST_TICKETS: usize = 3;

atta_text::patterns! {
    flags "im";
    CLOSES = r"(?:^|[^a-z])(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?[ \t]+(?:#([0-9]+)|(https?://[^ \t\r\n]+[0-9]))";
    MERGE = r"\AMerge (pull request|branch|remote-tracking branch) .*";
    /// Trailers, and lines that only point to a ticket or a commit.
    POINTER = concat!(
        r"^[ \t]*([a-z-]+-by:.*|(change-id|atta-run):.*|see merge request .*|\(cherry picked from .*|-{5,}|",
        r"(fix(e[sd])?|close[sd]?|resolve[sd]?|refs?|see):?[ \t]+(#[0-9]+|https?://[^ \t\r\n]+)\.?)[ \t\r]*$",
    );
    REFERENCE = concat!(
        r"[ \t]*\([#!][0-9]+\)|https?://[^ \t\r\n]+/(pulls?|merge_requests|commits?|compare)/[^ \t\r\n)]+|",
        r"[ \t]*(?-u:\b)(PR|pull request)[ \t]*#[0-9]+",
    );
    BLANK_LINES = r"\n([ \t\r]*\n){2,}";
}

/// Returns the numbers and URLs of the tickets that the messages say they close.
pub fn linked_tickets(messages: &[String]) -> Vec<&str> {
    let found = messages.iter().flat_map(|message| CLOSES.captures_iter(message));
    let names = found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    BTreeSet::from_iter(names).into_iter().take(MOST_TICKETS).collect()
}

/// Joins texts without the numbers of pull requests, the links to changes, and the lines that git and forges add.
pub fn from_texts(texts: &[String]) -> String {
    let clean = |text: &String| {
        let text =
            [&MERGE, &POINTER, &REFERENCE].iter().fold(text.clone(), |text, own| own.replace_all(&text, "").into());
        BLANK_LINES.replace_all(text.trim(), "\n\n").into_owned()
    };
    // A merge often repeats the message of its one commit.
    let mut seen = BTreeSet::new();
    let texts = Vec::from_iter(texts.iter().map(clean));
    let is_title_of_another = |text: &str| texts.iter().any(|other| other.starts_with(&format!("{text}\n")));
    let parts = texts.iter().filter(|text| !text.is_empty() && !is_title_of_another(text) && seen.insert(*text));
    Vec::from_iter(parts.map(String::as_str)).join("\n\n")
}

/// A word that both the fix and its tests add.
#[derive(Debug, PartialEq)]
pub struct SharedName {
    pub name: String,
    pub file: String,
    /// The fix adds a function or a type of this name. Any other name is new only if the base lacks it.
    pub is_defined: bool,
}

pub fn shared_names(hidden: &HiddenTests) -> Vec<SharedName> {
    let (defined, used) = (new_definitions(&hidden.patch), words(&hidden.test_patch, '+'));
    let old = [&hidden.patch, &hidden.test_patch].map(|patch| [words(patch, ' '), words(patch, '-')]);
    let is_old = |name: &str| old.iter().flatten().any(|words| words.contains_key(name));
    let mut shared = Vec::from_iter(words(&hidden.patch, '+').into_iter().filter(|(name, _)| used.contains_key(name)));
    // Any other plain word is a keyword, a local variable or a part of a sentence.
    let referred = references(&hidden.test_patch);
    let is_name = |name: &str| referred.contains(name) || name.contains(|c: char| !c.is_ascii_lowercase());
    shared.retain(|(name, _)| defined.contains_key(name) || (is_name(name) && !is_old(name)));
    shared.sort_by_key(|(name, _)| !defined.contains_key(name));
    let named = |(name, file): (&str, &str)| SharedName {
        name: name.to_owned(),
        file: defined.get(name).copied().unwrap_or(file).to_owned(),
        is_defined: defined.contains_key(name),
    };
    shared.into_iter().take(MOST_NAMES).map(named).collect()
}

/// A ticket's form has headings of its own, so the title is always the first line.
pub fn title(text: &str) -> String {
    headline(text.trim_start().trim_start_matches('#'), 200)
}

/// The tests demand these names, which nobody could guess.
pub fn with_names(text: &str, names: &[SharedName]) -> String {
    let names = Vec::from_iter(names.iter().map(|own| (&own.name, &own.file)));
    english!("eval.statement", text, names).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_keeps_its_words_and_loses_what_points_to_the_fix() {
        let messages = [
            "Merge pull request #12 from a/b\n\nRound half up (#12)".to_owned(),
            "Round half up\n\nFixes #7\nSigned-off-by: A <a@example.com>".to_owned(),
            "Keep #fff as in PR #3, see https://example.com/a/b/pull/3. Closes https://example.com/a/b/issues/9"
                .to_owned(),
        ];
        assert_eq!(linked_tickets(&messages), ["7", "https://example.com/a/b/issues/9"]);
        let text = from_texts(&messages);
        assert_eq!(text, "Round half up\n\nKeep #fff as in, see  Closes https://example.com/a/b/issues/9");
    }

    #[test]
    fn the_names_are_those_that_the_fix_adds_and_the_tests_use() {
        let hidden = HiddenTests {
            patch:
                "--- a/c.py\n+++ b/c.py\n-def total(a):\n+def total(a, tax=0):\n+def split(a):\n+def _own(): let x\n+# why\n"
                    .into(),
            test_patch: "--- a/t.py\n+++ b/t.py\n def old():\n+def test():\n+ let x = why(split(total(1, tax=2)))\n".into(),
            ..HiddenTests::default()
        };
        let names = shared_names(&hidden);
        let found = Vec::from_iter(names.iter().map(|own| (&*own.name, own.is_defined)));
        assert_eq!(found, [("split", true), ("tax", false)]);
        assert!(with_names("Add tax", &names).ends_with("- `split` in `c.py`\n- `tax` in `c.py`"));
        assert_eq!(with_names("Add tax", &[]), "Add tax");
    }
}
