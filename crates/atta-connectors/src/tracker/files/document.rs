//! One Markdown file, with its front matter and the text after it.

use atta_text::front_matter::{Field, FrontMatter, unquote};

use crate::tracker::common::same;
use crate::tracker::statuses::normalize;
use crate::tracker::unmark;

const KEYS: [&str; 6] = ["status", "assignee", "labels", "parent", "depends_on", "blocked_by"];
const BLOCKED_BY: [&str; 7] = ["dependson", "depends", "dependencies", "blockedby", "依存", "依存先", "前提"];

atta_text::patterns! {
    NUMBER_SIGN = "[#＃]([0-9０-９])";
}

pub struct Document {
    text: String,
    front: FrontMatter,
    /// The values of each field of `front`.
    values: Vec<Vec<String>>,
    /// The front matter has a known key but no closing line.
    pub unclosed: bool,
}

impl Document {
    pub fn new(text: String) -> Self {
        let mut front = FrontMatter::read(&text, &KEYS);
        let unclosed = front.close.is_none() && front.fields.iter().any(|field| KEYS.contains(&&*field.key));
        if front.close.is_none() {
            front.fields.clear();
        }
        Self { values: front.fields.iter().map(values).collect(), text, front, unclosed }
    }

    pub fn values(&self, key: &str) -> &[String] {
        self.front.fields.iter().position(|field| same(&field.key, key)).map_or(&[], |index| &self.values[index])
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.values(key).first().map(String::as_str)
    }

    /// An editor creates such a file before a person has typed anything.
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Returns the fields that have no meaning to atta.
    pub fn other_fields(&self) -> impl Iterator<Item = (&str, String)> {
        let all = self.front.fields.iter().zip(&self.values).map(|(field, values)| (&*field.key, values.join(", ")));
        all.filter(|(key, _)| !KEYS.contains(key) && !["title", "author"].contains(key))
    }

    /// Returns the tickets that the front matter names as blockers.
    pub fn blockers(&self) -> Vec<String> {
        let fields = self.front.fields.iter().filter(|field| BLOCKED_BY.contains(&normalize(&field.key).as_str()));
        // In YAML `#2` is a comment, but here it is a ticket's number.
        let numbers = |text: &String| NUMBER_SIGN.replace_all(text, "$1").into_owned();
        let lines = fields.flat_map(|field| [&field.value].into_iter().chain(&field.below)).map(numbers);
        let names = |line: String| {
            let list = line.split(" #").next().unwrap_or_default().trim_start_matches("- ");
            list.split([',', '、']).map(|name| unquote(name.trim().trim_matches(['[', ']']))).collect::<Vec<_>>()
        };
        lines
            .flat_map(names)
            .filter(|name| !name.is_empty() && !name.starts_with("# ") && !same(name, "none") && name != "なし")
            .collect()
    }

    /// Returns atta's key, the title and the body. The title comes from the front matter, or from a leading heading.
    pub fn content(&self) -> (Option<String>, Option<String>, String) {
        let block = self.front.close.as_ref().map_or(0..0, |close| self.front.start..close.end);
        let text =
            [&self.text[..block.start], &self.text[block.end..]].concat().replace("\r\n", "\n").replace('\r', "\n");
        let (key, text) = unmark(text.trim_start_matches('\n'));
        let (first, rest) = text.trim_start().split_once('\n').unwrap_or((text.trim_start(), ""));
        let heading = first.strip_prefix("# ").filter(|_| self.value("title").is_none());
        let body = if heading.is_some() { rest } else { text }.trim_start_matches('\n').trim_end();
        (key.map(Into::into), heading.or(self.value("title")).map(|title| title.trim().into()), body.into())
    }

    /// Returns the whole text, with only the status line changed or added.
    pub fn with_status(&self, status: &str) -> String {
        let (mut text, status) = (self.text.clone(), quoted(status));
        let end = ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
        match (self.front.fields.iter().find(|field| field.key == "status"), &self.front.close) {
            (Some(field), _) => {
                let line = &self.text[field.place.clone()];
                let comment = line.find(" #").map_or("", |start| &line[start..]);
                text.replace_range(field.place.clone(), &format!(": {status}{comment}"));
            }
            (None, Some(close)) => text.insert_str(close.start, &format!("status: {status}{end}")),
            (None, None) => text.insert_str(0, &format!("---{end}status: {status}{end}---{end}")),
        }
        text
    }
}

fn values(field: &Field) -> Vec<String> {
    let (key, text) = (field.key.as_str(), field.value.as_str());
    let bracketed =
        text.strip_prefix('[').filter(|rest| !rest.starts_with('[')).and_then(|rest| Some(rest.rsplit_once(']')?.0));
    let mut values = match bracketed {
        Some(list) if key != "title" => list.split([',', '、']).map(unquote).collect(),
        _ if matches!(key, "labels" | "assignee") => unquote(text).split([',', '、']).map(unquote).collect(),
        _ => vec![unquote(text)],
    };
    values.extend(field.items());
    values.retain(|value| !value.is_empty());
    values
}

pub fn quoted(value: &str) -> String {
    let bare = value.chars().all(|letter| letter.is_alphanumeric() || " -_/.".contains(letter));
    if bare { value.into() } else { serde_json::Value::from(value).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_names_blockers_in_any_usual_form() {
        for (lines, expected) in [
            ("depends_on: #2", "2"),
            ("Blocked-by: [#2, \"03-cart\"] # both", "2 03-cart"),
            ("depends on:\n  - '#2'\n  - [[ログイン]]", "2 ログイン"),
            ("依存：02-a、03-b", "02-a 03-b"),
            ("depends_on: []\nblocked_by: none\ndependencies: # later\nblocks: 4", ""),
        ] {
            assert_eq!(Document::new(format!("---\n{lines}\n---\n")).blockers().join(" "), expected, "{lines}");
        }
    }
}
