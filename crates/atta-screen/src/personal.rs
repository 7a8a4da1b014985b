//! Finds and masks e-mail addresses, phone numbers and people's names in text from outside.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use atta_text::narrow;
use regex::Captures;
use serde_json::Value;

const NAME_MASK: &str = "[name]";
const EMAIL_MASK: &str = "[email]";
/// An account with one of these words in its name is not a person. Masking the words would spoil a bug report.
const NOT_A_PERSON: [&str; 16] = [
    "admin",
    "administrator",
    "anonymous",
    "atta",
    "bot",
    "group",
    "guest",
    "inc",
    "ltd",
    "redmine",
    "root",
    "someone",
    "support",
    "team",
    "test",
    "user",
];
const HONORIFICS: [&str; 5] = ["さん", "様", "さま", "氏", "殿"];
const FILE_ENDINGS: [&str; 9] = ["png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "js", "css"];

/// The letters of alphabets whose words are separated by spaces, and digits.
const SPACED: &str = r"A-Za-z0-9\x{C0}-\x{1FFF}";
const KANJI: &str = "一-龠";
const KANA_AND_HANGUL: &str = r"\x{3041}-\x{30FF}\x{AC00}-\x{D7AF}";

atta_text::patterns! {
    /// Japanese has no spaces, so a change of script is taken as the start of the address.
    EMAIL = format!(
        r"([{SPACED}._%+-]+|[{KANJI}]{{1,8}}|[{KANJI}]{{0,8}}[{KANA_AND_HANGUL}]{{1,16}})(?:@|%40)((?:(?:[{SPACED}-]+|[{KANJI}{KANA_AND_HANGUL}]+)\.)+)([A-Za-z]{{2,}})"
    );
    /// `~` stands for what people type between groups of digits.
    PHONE = [
        r"(?:\+|00)[1-9](?:~[0-9]){9,14}",
        r"\(?0[1-9][0-9]{0,3}~[0-9]{1,4}~[0-9]{3,4}",
        r"(?:1[ .-])?(?:\([2-9][0-9]{2}\) ?|[2-9][0-9]{2}[ .-])[0-9]{3}[ .-][0-9]{4}",
    ]
    .join("|")
    .replace('~', "(?: - |[ .()・-]{0,2})");
}

/// Returns true if the match is a whole word.
fn stands_alone(text: &str, at: &Range<usize>) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric();
    !text[..at.start].ends_with(is_word) && !text[at.end..].starts_with(is_word)
}

/// Returns false if the digits are part of a hash, a version, a date, a decimal or a longer number.
fn is_phone(text: &str, at: &Range<usize>) -> bool {
    let (before, number, after) = (&text[..at.start], &text[at.clone()], &text[at.end..]);
    let (digits, is_digit) = (number.bytes().filter(u8::is_ascii_digit).count(), |c: char| c.is_ascii_digit());
    let label = before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default().to_lowercase();
    let continues = before
        .strip_suffix(['.', '-', ':', '/'])
        .is_some_and(|rest| rest.ends_with(is_digit) && !before.ends_with('/'))
        || after.strip_prefix(['.', '-']).is_some_and(|rest| rest.starts_with(is_digit))
        || after.trim_start_matches('x').starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        || after.starts_with(is_digit);
    let abroad = number.starts_with('+') || (number.starts_with("00") && number.contains(['-', ' ']));
    let is_decimal = number.matches('.').count() == 1 && !number.contains([' ', '-']);
    (abroad || (!number.starts_with("00") && (10..=11).contains(&digits)))
        && !is_decimal
        && !continues
        && ["", "tel", "fax", "phone", "mobile"].contains(&&*label)
}

/// Returns false for `logo@2x.png`, a git remote, a package's version and a Java object.
fn is_email(found: &Captures) -> bool {
    let (host, ending) = (&found[2], &found[3]);
    let is_version = host.split('.').next().is_some_and(|first| first.bytes().all(|byte| byte.is_ascii_digit()))
        && host.matches('.').count() > 1;
    let is_class = ["com.", "org.", "java."].iter().any(|package| host.starts_with(package));
    !(FILE_ENDINGS.contains(&&*ending.to_lowercase()) || &found[1] == "git" || is_version || is_class)
}

/// Masks e-mail addresses, and nothing else.
pub fn mask_emails(text: &str) -> Cow<'_, str> {
    EMAIL.replace_all(text, |found: &Captures| if is_email(found) { EMAIL_MASK } else { &found[0] }.to_owned())
}

/// Returns the place and the mask of each e-mail address and phone number. `plain` must have gone through `narrow`.
fn contacts(plain: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found: Vec<_> =
        EMAIL.captures_iter(plain).filter(is_email).map(|found| (found.get_match().range(), EMAIL_MASK)).collect();
    let mut from = 0;
    while let Some(at) = PHONE.find_at(plain, from).map(|number| number.range()) {
        // A false match may include the start of a real number, so the search continues inside it.
        from = if is_phone(plain, &at) { at.end } else { at.start + 1 };
        found.extend((from == at.end).then_some((at, "[phone]")));
    }
    found
}

/// Returns "[email]" or "[phone]" for each contact in the text.
pub fn contacts_in(text: &str) -> impl Iterator<Item = &'static str> {
    contacts(&narrow(text)).into_iter().map(|(_, what)| what)
}

/// Masks contacts, and each usual spelling of the known names.
#[derive(Default)]
pub struct Mask {
    /// Full names, in lower case.
    full_names: BTreeSet<String>,
    /// Single words of names. Their letter case counts, because `mark` is an ordinary word and `Mark` is not.
    parts: BTreeSet<String>,
}

impl Mask {
    /// `people` are the names of accounts. `marked` are names and addresses that a role copied exactly from the text.
    pub fn of(people: &[String], marked: &[String]) -> Self {
        let mut mask = Self::default();
        for (name, is_marked) in people.iter().map(|name| (name, false)).chain(marked.iter().map(|name| (name, true))) {
            let name = narrow(name);
            let words: Vec<&str> = name.split_whitespace().collect();
            let is_person = words.len() <= 3
                && !words.iter().any(|word| NOT_A_PERSON.contains(&&*word.to_lowercase()))
                && (words.len() == 1 || !name.contains(|c: char| c.is_ascii_digit() || c == ','));
            if is_marked && (words.len() > 1 || !name.is_ascii()) {
                mask.full_names.insert(words.join(" ").to_ascii_lowercase());
            }
            for order in [words.clone(), words.iter().rev().copied().collect()]
                .into_iter()
                .filter(|words| is_person && words.len() > 1)
            {
                mask.full_names.extend([" ", "", "_", ".", "-"].map(|joint| order.join(joint).to_ascii_lowercase()));
            }
            let parts = words.iter().filter(|word| (is_person && word.len() >= 3) || (is_marked && words.len() == 1));
            mask.parts.extend(parts.flat_map(|word| [word.to_string(), word.to_uppercase()]));
        }
        mask
    }

    pub fn apply(&self, text: &str) -> String {
        let plain = narrow(text);
        let (lower, mut found) = (plain.to_ascii_lowercase(), contacts(&plain));
        let places = |within: &str, form: &String| {
            within.match_indices(form).map(|(start, _)| start..start + form.len()).collect::<Vec<_>>()
        };
        for form in &self.full_names {
            found.extend(
                places(&lower, form)
                    .into_iter()
                    .filter(|at| !form.is_ascii() || stands_alone(&plain, at))
                    .map(|at| (at, NAME_MASK)),
            );
        }
        for form in &self.parts {
            let is_name = |at: &Range<usize>| {
                let after = &plain[at.end..];
                let in_path = after.starts_with('/')
                    || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
                match form.chars().count() {
                    _ if form.is_ascii() => stands_alone(&plain, at) && !in_path,
                    1 => HONORIFICS.iter().any(|title| after.trim_start().starts_with(title)),
                    _ => true,
                }
            };
            found.extend(places(&plain, form).into_iter().filter(is_name).map(|at| (at, NAME_MASK)));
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

    /// Ids and paths are not masked, because other data refers to them.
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
            "1-800-555-0123",
            "415 555 0123",
            "090 - 1234 - 5678",
            "090・1234・5678",
            "0081-90-1234-5678",
        ] {
            assert_eq!(mask(phone), "連絡先は[phone]です", "{phone}");
        }
        for before in ["2026-01-05 ", "10:05 ", "12/01 ", "Phone", "03-1234-5678/"] {
            assert_eq!(
                mask(&format!("{before}09012345678x12")),
                format!("連絡先は{}[phone]x12です", before.replace("03-1234-5678", "[phone]"))
            );
        }
        assert_eq!([mask("山田@example.co.jp"), mask("taro%40example.com")], ["連絡先は[email]です"; 2]);
        for address in ["zoë@example.org", "taro@例え.jp", "山田たろう@example.jp", "иван@пример.ru"]
        {
            assert_eq!(mask_emails(&format!("to {address}, git@a.example:b")), "to [email], git@a.example:b");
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
            "git@github.com:a/b.git",
            "react@18.2.0-rc.next",
            "Object@com.foo.Bar",
            "+135.68123620",
            "ユーザー１２",
        ] {
            assert_eq!(mask(other), format!("連絡先は{other}です"));
        }
    }

    #[test]
    fn names_are_masked_however_they_are_put_and_words_are_not() {
        let mask = Mask::of(
            &["太郎 山田", "林 花子", "Mark Hall", "admin", "Cart Bot"].map(String::from),
            &["12 Main Street", "Li", "東"].map(String::from),
        );
        assert_eq!(
            mask.apply("Li, 東, 12 MAIN STREET, Mark_Hall.png; the Main Cart in Hall.java"),
            "[name], [name], [name], [name].png; the Main Cart in Hall.java"
        );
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
