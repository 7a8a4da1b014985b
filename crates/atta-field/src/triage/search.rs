//! The words by which atta looks for an issue that covers a candidate.

use super::task::shown;
use super::ties::constant_words;
use crate::location::{ENDPOINT, FILE, FOLDER, words_of};
use crate::{Candidate, Deposit, Tree, meta};

/// Each term costs one request, and GitHub allows 30 searches a minute.
const MOST_TERMS: usize = 6;
const ERROR_WORDS: usize = 8;
const SIGNALS: usize = 2;
/// Many files have these names, so they need their folder.
const COMMON_NAMES: [&str; 6] = ["index", "__init__", "mod", "main", "page", "route"];

/// Returns the file's name, and the functions, error texts and rules of the strongest signals. An issue matches a term
/// if it has all of its words.
pub fn search_terms(candidate: &Candidate, deposits: &[Deposit], tree: &Tree) -> Vec<String> {
    let (place, mut terms) = (&candidate.hotspot, Vec::new());
    let name = place.location.rsplit('/').next().unwrap_or_default();
    terms.push(match place.scope.as_str() {
        FILE if !COMMON_NAMES.contains(&name.split('.').next().unwrap_or_default()) => name.to_owned(),
        FILE | FOLDER => place.location.clone(),
        scope => words_of(scope, &place.location).join(" "),
    });
    for evidence in shown(candidate, deposits).iter().take(SIGNALS) {
        let function = evidence.frames(tree).first().map(|frame| frame.function.clone()).unwrap_or_default();
        terms.extend(constant_words(&function).last().filter(|_| !function.starts_with('<')).map(str::to_owned));
        terms.push(evidence.text(meta::RULE).to_owned());
        match evidence.newest() {
            Some(deposit) if deposit.scope == ENDPOINT => terms.push(words_of(ENDPOINT, &deposit.location).join(" ")),
            Some(_) if evidence.is_error() => {
                let title = atta_text::without_local_paths(evidence.text(meta::TITLE));
                // People often quote an error's message without its type.
                let message = title.split_once(": ").map(|(_, message)| message);
                let text = message.filter(|message| constant_words(message).count() > 2).unwrap_or(&title);
                terms.push(Vec::from_iter(constant_words(text).take(ERROR_WORDS)).join(" "));
            }
            Some(_) | None => {}
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    terms.retain(|term| term.chars().count() > 2 && seen.insert(term.to_lowercase()));
    terms.into_iter().take(MOST_TERMS).map(|term| term.chars().take(200).collect()).collect()
}
