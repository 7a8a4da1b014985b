//! Reads the words in a patch.

use std::collections::{BTreeMap, BTreeSet};

use crate::commits::is_prose;

atta_text::patterns! {
    WORD = r"[A-Za-z_][A-Za-z0-9_]*";
    COMMENT = r"^[ \t]*(#[ !]|//|/\*|\* )";
    DEFINITION = concat!(
        r"(?:^|[ \t])(?:def|class|fn|func(?: \([^)]*\))?|function|struct|enum|trait|interface|type)",
        r"[ \t]+([A-Za-z_][A-Za-z0-9_]*)",
    );
}

/// Returns the lines of code that start with `sign`, each with its file.
fn lines(patch: &str, sign: char) -> impl Iterator<Item = (&str, &str)> {
    let mut file = "";
    patch.lines().filter_map(move |line| {
        if line.starts_with("+++ ") || line.starts_with("--- ") {
            file = line.strip_prefix("+++ b/").map_or(file, str::trim_end);
            return None;
        }
        Some((file, line.strip_prefix(sign)?)).filter(|(file, code)| !is_prose(file) && !COMMENT.is_match(code))
    })
}

/// Returns each word of those lines, with the first file that has it.
pub fn words(patch: &str, sign: char) -> BTreeMap<&str, &str> {
    let all = lines(patch, sign).flat_map(|(file, code)| WORD.find_iter(code).map(move |word| (word.as_str(), file)));
    Vec::from_iter(all).into_iter().rev().collect()
}

/// Returns the words that added lines use as a member, a function, an argument or a variable of a shell.
pub fn references(patch: &str) -> BTreeSet<&str> {
    let found = lines(patch, '+').flat_map(|(_, code)| WORD.find_iter(code).map(move |word| (code, word)));
    let found = found.filter(|(code, word)| {
        code[..word.start()].ends_with(['.', ':', '$', '-']) || code[word.end()..].starts_with(['(', '=', ':'])
    });
    found.map(|(_, word)| word.as_str()).collect()
}

/// Returns the functions and types that the patch adds, each with its file.
pub fn new_definitions(patch: &str) -> BTreeMap<&str, &str> {
    let defined =
        |sign| lines(patch, sign).filter_map(|(file, code)| Some((DEFINITION.captures(code)?.get(1)?.as_str(), file)));
    let old: BTreeSet<&str> = defined('-').map(|(name, _)| name).collect();
    defined('+').filter(|(name, _)| !old.contains(name)).collect()
}
