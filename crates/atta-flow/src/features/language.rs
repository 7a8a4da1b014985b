//! Chooses the language of a text.

use atta_text::Language;

use crate::run::Run;

pub(super) fn say(run: &Run, english: &'static str, japanese: &'static str) -> &'static str {
    match Language::of(run.task()) {
        Language::English => english,
        Language::Japanese => japanese,
    }
}
