//! Tells which frame of a request's stack serves its route.

use super::{Code, ENDPOINT, is_vendored, words_of};
use crate::Mapping;

/// Code with one of these words in its file or its function runs for every request.
const PLUMBING: [&str; 9] =
    ["middleware", "wsgi", "asgi", "dispatch", "decorator", "wrapper", "interceptor", "__call__", "<module>"];
/// So does a function with one of these names.
const ENTRIES: [&str; 7] = ["main", "app", "application", "do_get", "do_post", "dofilter", "servehttp"];

/// `frames` are innermost first. An error's innermost frame is often a helper that many routes share, so this takes the
/// outermost one that is named after the route, or else the outermost that is no plumbing.
pub(crate) fn handler(frames: impl Iterator<Item = Code>, route: &str) -> Option<Code> {
    let words = words_of(ENDPOINT, route);
    let named = frames.filter(|code| code.mapping == Mapping::Mapped && !is_vendored(&code.file)).map(|code| {
        let function = code.function.as_deref().unwrap_or_default().to_lowercase();
        let name = format!("{} {function}", code.file.to_lowercase());
        let is_plumbing = PLUMBING.iter().any(|word| name.contains(word)) || ENTRIES.contains(&&*function);
        (!is_plumbing, words.iter().any(|word| name.contains(word.trim_end_matches('s'))), code)
    });
    named.filter(|(serves, ..)| *serves).max_by_key(|(_, is_named, _)| *is_named).map(|(.., code)| code)
}
