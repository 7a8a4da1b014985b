//! E-mail addresses, phone numbers and people's names in what strangers wrote.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::narrow;

const NAME: &str = "[name]";
/// Accounts whose names are everyday words, which a bug report needs.
const NOBODY: [&str; 10] =
    ["admin", "administrator", "anonymous", "atta", "guest", "root", "someone", "support", "test", "user"];
const HONORIFICS: [&str; 5] = ["さん", "様", "さま", "氏", "殿"];

static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[A-Za-z0-9._%+-]+@(?:[A-Za-z0-9-]+\.)+([A-Za-z]{2,})").expect("the pattern is fixed")
});
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\+[1-9](?:[ .()-]{0,2}[0-9]){7,14}",
        r"\(?0[1-9][0-9]{0,3}[ .()-]{0,2}[0-9]{1,4}[ .()-]{0,2}[0-9]{3,4}",
        r"(?:\([2-9][0-9]{2}\) ?|[2-9][0-9]{2}[.-])[0-9]{3}[.-][0-9]{4}",
    ];
    Regex::new(&forms.join("|")).expect("the pattern is fixed")
});

/// Whether a match is all of its word, and not part of a hash, a version or a longer number.
fn stands_alone(text: &str, at: &Range<usize>) -> bool {
    let joins = |near: &[u8]| match near {
        [b'.' | b'-', next, ..] => next.is_ascii_digit(),
        [first, ..] => first.is_ascii_alphanumeric() || *first == b'_',
        [] => false,
    };
    let before: Vec<u8> = text.as_bytes()[..at.start].iter().rev().take(2).copied().collect();
    let labelled = before.eq_ignore_ascii_case(b"le") || before.eq_ignore_ascii_case(b"xa");
    (labelled || !joins(&before)) && !joins(&text.as_bytes()[at.end..])
}

/// Where in `plain`, which is narrow, and what goes in each one's place.
fn contacts(plain: &str) -> Vec<(Range<usize>, &'static str)> {
    let is_file = |ending: &str| ["png", "jpg", "jpeg", "gif", "webp", "svg", "js", "css"].contains(&ending);
    let emails = EMAIL.captures_iter(plain).filter(|found| !is_file(&found[1].to_lowercase()));
    let phones = PHONE.find_iter(plain).filter(|found| {
        let digits = found.as_str().bytes().filter(u8::is_ascii_digit).count();
        (found.as_str().starts_with('+') || (10..=11).contains(&digits)) && stands_alone(plain, &found.range())
    });
    let emails = emails.map(|found| (found.get_match().range(), "[email]"));
    emails.chain(phones.map(|found| (found.range(), "[phone]"))).collect()
}

/// "[email]" or "[phone]", for each that the text holds.
pub fn contacts_in(text: &str) -> impl Iterator<Item = &'static str> {
    contacts(&narrow(text)).into_iter().map(|(_, what)| what)
}

/// Masks contacts, and these names in the ways in which people write them.
#[derive(Default)]
pub struct Mask(Vec<String>);

impl Mask {
    pub fn of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Self {
        let mut forms = Vec::new();
        for name in names.into_iter().map(|name| narrow(name.as_ref())) {
            let parts: Vec<&str> = name.split_whitespace().collect();
            let reversed: Vec<&str> = parts.iter().rev().copied().collect();
            forms.extend([parts.join(" "), parts.concat(), reversed.join(" "), reversed.concat()]);
            forms.extend(parts.iter().filter(|part| part.contains(char::is_alphabetic)).map(|part| part.to_string()));
        }
        forms.retain(|form| form.len() >= 3 && !NOBODY.contains(&form.to_lowercase().as_str()));
        forms.sort();
        forms.dedup();
        Self(forms)
    }

    pub fn apply(&self, text: &str) -> String {
        let plain = narrow(text);
        let mut found = contacts(&plain);
        let lower = plain.to_ascii_lowercase();
        for form in &self.0 {
            // One word in another case may be an ordinary word: Mark and mark.
            let (form, within) =
                if form.contains(' ') { (form.to_ascii_lowercase(), &lower) } else { (form.clone(), &plain) };
            let is_name = |at: &Range<usize>| match form.chars().count() {
                _ if form.is_ascii() => stands_alone(&plain, at),
                1 => HONORIFICS.iter().any(|title| plain[at.end..].trim_start().starts_with(title)),
                _ => true,
            };
            let places = within.match_indices(&form).map(|(start, _)| start..start + form.len());
            found.extend(places.filter(is_name).map(|at| (at, NAME)));
        }
        found.sort_by_key(|(at, _)| (at.start, std::cmp::Reverse(at.end)));
        let (mut masked, mut found, mut hidden_to) = (String::new(), found.into_iter().peekable(), 0);
        for (original, (offset, _)) in text.chars().zip(plain.char_indices()) {
            while let Some((at, what)) = found.next_if(|(at, _)| at.start == offset) {
                masked += if offset >= hidden_to { what } else { "" };
                hidden_to = hidden_to.max(at.end);
            }
            masked.extend((offset >= hidden_to).then_some(original));
        }
        masked
    }

    /// Ids and paths stay as they are, since they must still match.
    pub fn apply_to_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.apply(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply_to_json(item)),
            Value::Object(fields) => fields
                .iter_mut()
                .filter(|(key, _)| !["id", "file"].contains(&key.as_str()))
                .for_each(|(_, value)| self.apply_to_json(value)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contacts_are_masked_in_every_form_and_other_numbers_are_not() {
        let mask = |text: &str| Mask::default().apply(&format!("連絡先は{text}です"));
        for phone in [
            "03-1234-5678",
            "09012345678",
            "０９０－１２３４－５６７８",
            "090ー1234ー5678",
            "(03) 1234-5678",
            "03(1234)5678",
            "0120-123-456",
            "090 1234 5678",
            "+81-90-1234-5678",
            "(415) 555-0123",
        ] {
            assert_eq!(mask(phone), "連絡先は[phone]です", "{phone}");
        }
        assert_eq!(mask("TEL03-1234-5678"), "連絡先はTEL[phone]です");
        assert_eq!(mask("ｔａｒｏ＠ｅｘａｍｐｌｅ．ｃｏ．ｊｐ"), "連絡先は[email]です");
        for other in [
            "2026-01-05 09:30",
            "17.0.1",
            "192.168.100.200",
            "a0312345678f",
            "logo@2x.png",
            "1767225600",
            "+09:00",
            "ユーザー１２",
        ] {
            assert_eq!(mask(other), format!("連絡先は{other}です"));
        }
    }

    #[test]
    fn names_are_masked_however_they_are_put_and_words_are_not() {
        let mask = Mask::of(["太郎 山田", "林 花子", "Mark Hall", "admin"]);
        assert_eq!(
            mask.apply("山田太郎と山田　太郎、林さんが森林の画面で"),
            "[name]と[name]、[name]さんが森林の画面で"
        );
        assert_eq!(
            mask.apply("MARK HALL: Mark, mark the admin's Markdown"),
            "[name]: [name], mark the admin's Markdown"
        );
    }
}
