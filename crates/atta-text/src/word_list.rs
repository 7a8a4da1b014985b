//! Word lists that are written as one string, which keeps long tables short.

/// Returns true if `word` is in `list`, whose words are separated by white space.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
