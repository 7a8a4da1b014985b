//! Small operations on text that users and agents wrote.

use unicode_normalization::UnicodeNormalization;

use crate::english;

/// Removes differences of width and letter case.
pub fn fold(text: &str) -> String {
    text.nfkc().flat_map(char::to_lowercase).collect()
}

/// Turns full-width letters, digits and dashes into ASCII. The number of characters stays the same.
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

/// Puts text in a code fence. The fence is longer than any in the text, so the text cannot close it.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c: char| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(3) + 1);
    format!("{fence}\n{text}{}{fence}", if text.ends_with('\n') { "" } else { "\n" })
}

/// Returns the first line, cut to `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

/// Returns the end of the text, at most `limit` bytes long.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// Lists the first few names, and says how many more there are.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => english!("text.and_more", names = names[..SHOWN].join(", "), more),
        _ => names.join(", "),
    }
}

/// Returns a hint that names the closest of `known`. If none is close, the hint lists them all.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let wrong = wrong.to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&wrong, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.8 => english!("text.did_you_mean", name),
        Some(_) => english!("text.use_one_of", known = known.join(", ")),
        None => english!("text.remove_it"),
    }
}

/// Returns true if a name is safe in a NATS subject, a path and a file name.
pub fn is_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    (1..=64).contains(&name.len()) && name.chars().all(allowed)
}

/// Checks an object id from another worker, so that git cannot read it as an option or a revision.
pub fn is_hex(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Joins the text's ASCII words with hyphens, in lower case. The result is empty if there are none.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_are_ascii_and_short() {
        assert_eq!(slug("Fix the ＡＰＩ: sort by date, please", 20), "fix-the-api-sort-by");
        assert_eq!(slug("並び順を直す", 20), "");
    }
}
