//! Tells whether two sentences say nearly the same.

use std::collections::BTreeSet;

use crate::plain::fold;

/// The set of words in a sentence.
#[derive(PartialEq)]
pub struct Gist(BTreeSet<String>);

impl Gist {
    pub fn of(text: &str) -> Self {
        let mut terms = BTreeSet::new();
        for word in fold(text).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            let chars: Vec<char> = word.chars().collect();
            if word.is_ascii() || chars.len() == 1 {
                terms.insert(word.to_owned());
            } else {
                // Japanese has no spaces, so each pair of characters counts as a word.
                terms.extend(chars.windows(2).map(String::from_iter));
            }
        }
        Self(terms)
    }

    /// Returns true if three quarters of the words are shared, and no number differs.
    pub fn matches(&self, other: &Self) -> bool {
        let numbers_differ = self.0.symmetric_difference(&other.0).any(|term| term.contains(char::is_numeric));
        let shared = self.0.intersection(&other.0).count();
        !numbers_differ && shared * 4 >= (self.0.len() + other.0.len() - shared) * 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewording_matches_but_another_number_does_not() {
        let same = |a, b| Gist::of(a).matches(&Gist::of(b));
        assert!(same("The total ignores the discount code", "the total still ignores the discount code."));
        assert!(same("合計金額に割引が反映されていない", "合計金額に割引が反映されていない。"));
        assert!(!same(
            "case 1 of the long table of prices is wrong here",
            "case 2 of the long table of prices is wrong here"
        ));
        assert!(!same("The total ignores the discount", "The test asserts nothing"));
    }
}
