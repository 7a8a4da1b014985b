//! Small operations on text that users and agents wrote.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

/// Drops a byte-order mark and turns all line ends into LF. `None` when the bytes are not Unicode.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed && !text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Removes differences of width and letter case.
pub fn fold(text: &str) -> String {
    text.nfkc().flat_map(char::to_lowercase).collect()
}

/// Full-width letters, digits and dashes as ASCII, one character for one.
pub fn narrow(text: &str) -> String {
    let mut after_digit = false;
    let plain = |c: char| {
        let plain = match c {
            '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
            '\u{3000}' => ' ',
            '‐'..='―' | '−' => '-',
            'ー' | 'ｰ' if after_digit => '-',
            _ => c,
        };
        after_digit = plain.is_ascii_digit();
        plain
    };
    text.chars().map(plain).collect()
}

/// In a fence that is longer than any in the text, so that the text cannot close it.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c: char| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(3) + 1);
    format!("{fence}\n{text}{}{fence}", if text.ends_with('\n') { "" } else { "\n" })
}

/// The first line, cut to `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

/// The last `limit` bytes at most.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => names.join(", "),
    }
}

/// A hint that names the closest of `known`, or else all of them.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let wrong = wrong.to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&wrong, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.8 => format!("did you mean `{name}`?"),
        Some(_) => format!("use one of: {}", known.join(", ")),
        None => "remove it".to_owned(),
    }
}

/// Whether a name is safe in a subject, a path and a file name.
pub fn is_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    (1..=64).contains(&name.len()) && name.chars().all(allowed)
}

/// For an object's id from another worker, which git must not take for an option or a revision.
pub fn is_hex(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Lower-case ASCII words joined by hyphens. Empty when the text has none.
pub fn slug(text: &str, limit: usize) -> String {
    let folded = fold(text);
    let mut slug = String::new();
    for word in folded.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if !slug.is_empty() {
            if slug.len() + 1 + word.len() > limit {
                break;
            }
            slug.push('-');
        }
        slug.push_str(&word[..word.len().min(limit)]);
    }
    slug
}

/// A sentence reduced to its words, for telling whether two say nearly the same.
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
                // Japanese has no spaces, so pairs of characters stand for words.
                terms.extend(chars.windows(2).map(String::from_iter));
            }
        }
        Self(terms)
    }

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
    fn slugs_are_ascii_and_short() {
        assert_eq!(slug("Fix the ＡＰＩ: sort by date, please", 20), "fix-the-api-sort-by");
        assert_eq!(slug("並び順を直す", 20), "");
    }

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
