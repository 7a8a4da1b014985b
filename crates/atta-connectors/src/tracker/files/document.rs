//! One Markdown file: its front matter, which is the flat part of YAML, and what follows.

use std::ops::Range;

use crate::tracker::common::same;
use crate::tracker::unmark;

pub struct Document {
    text: String,
    /// In lower case, with their values and the place of their line.
    fields: Vec<(String, Vec<String>, Range<usize>)>,
    /// Where the front matter's last line begins, and where it ends.
    fence: Option<Range<usize>>,
    /// Its front matter has a status, and no end.
    pub unclosed: bool,
}

impl Document {
    pub fn new(text: String) -> Self {
        let (mut fields, mut fence, mut open) = (Vec::<(_, Vec<_>, _)>::new(), None, false);
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        for line in text[start..].split_inclusive(if text.contains('\n') { '\n' } else { '\r' }) {
            let (place, content) = (start..start + line.trim_end().len(), line.trim());
            start += line.len();
            match (open, content) {
                (false, "") => {}
                (false, "---") => open = true,
                (false, _) => break,
                (true, "---" | "...") => {
                    fence = Some(place.start..start);
                    break;
                }
                (true, _) => match (content.strip_prefix("- "), fields.last_mut(), line.split_once([':', '：'])) {
                    (Some(item), Some((_, values, _)), _) => values.push(scalar(item)),
                    // An indented key is another key's.
                    (None, _, Some((key, value))) if !line.starts_with([' ', '\t', '#']) => {
                        let key = scalar(key).to_lowercase();
                        let values = values(&key, value.trim());
                        fields.push((key, values, place));
                    }
                    _ => {}
                },
            }
        }
        let unclosed = fence.is_none() && fields.iter().any(|(key, ..)| key == "status");
        fields.retain(|_| fence.is_some());
        Self { text, fields, fence, unclosed }
    }

    pub fn values(&self, key: &str) -> &[String] {
        self.fields.iter().find(|(name, ..)| same(name, key)).map_or(&[], |(_, values, _)| values)
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.values(key).first().map(String::as_str)
    }

    /// Our key, the title where a heading comes first, and the body.
    pub fn content(&self) -> (Option<String>, Option<String>, String) {
        let text =
            self.text[self.fence.as_ref().map_or(0, |fence| fence.end)..].replace("\r\n", "\n").replace('\r', "\n");
        let (key, text) = unmark(text.trim_start_matches(['\u{feff}', '\n']));
        let (first, rest) = text.trim_start().split_once('\n').unwrap_or((text.trim_start(), ""));
        let heading = first.strip_prefix("# ").filter(|_| self.value("title").is_none());
        let body = if heading.is_some() { rest } else { text }.trim_start_matches('\n').trim_end();
        (key.map(Into::into), heading.or(self.value("title")).map(|title| title.trim().into()), body.into())
    }

    /// The whole text, with only that line changed or added.
    pub fn with_status(&self, status: &str) -> String {
        let (mut text, status) = (self.text.clone(), quoted(status));
        let end = ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
        match (self.fields.iter().find(|(key, ..)| key == "status"), &self.fence) {
            (Some((.., place)), _) => {
                let (key, value) = self.text[place.clone()].split_once([':', '：']).unwrap_or_default();
                let comment = value.find(" #").map_or("", |start| &value[start..]);
                text.replace_range(place.clone(), &format!("{key}: {status}{comment}"));
            }
            (None, Some(fence)) => text.insert_str(fence.start, &format!("status: {status}{end}")),
            (None, None) => {
                let start = text.len() - text.trim_start_matches('\u{feff}').len();
                text.insert_str(start, &format!("---{end}status: {status}{end}---{end}"));
            }
        }
        text
    }
}

fn values(key: &str, text: &str) -> Vec<String> {
    let bracketed =
        text.strip_prefix('[').filter(|rest| !rest.starts_with('[')).and_then(|rest| Some(rest.rsplit_once(']')?.0));
    let mut values = match bracketed {
        Some(list) if key != "title" => list.split([',', '、']).map(scalar).collect(),
        _ if matches!(key, "labels" | "assignee") => scalar(text).split([',', '、']).map(scalar).collect(),
        _ => vec![scalar(text)],
    };
    values.retain(|value| !value.is_empty());
    values
}

fn scalar(text: &str) -> String {
    let text = text.trim();
    let inside = |quote| Some(text.strip_prefix(quote)?.rsplit_once(quote)?.0);
    match (inside('"'), inside('\'')) {
        (Some(inner), _) => serde_json::from_str(&format!("\"{inner}\"")).unwrap_or(inner.into()),
        (_, Some(inner)) => inner.replace("''", "'"),
        _ if matches!(text, "~" | "null") || text.starts_with("# ") => String::new(),
        _ => text.split(" #").next().unwrap_or_default().trim().into(),
    }
}

pub fn quoted(value: &str) -> String {
    let bare = value.chars().all(|letter| letter.is_alphanumeric() || " -_/.".contains(letter));
    if bare { value.into() } else { serde_json::Value::from(value).to_string() }
}
