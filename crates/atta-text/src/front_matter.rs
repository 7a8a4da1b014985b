//! The block of `key: value` lines at the start of a Markdown file.
//!
//! This is not a YAML parser. People type these blocks by hand, with full-width colons and unquoted `*`, and a status is
//! written back into its line without a change to the others.

use std::ops::Range;

use crate::fold;

const SEPARATORS: [char; 3] = [':', '：', '='];
const CURLY_QUOTES: [char; 4] = ['“', '”', '‘', '’'];

crate::patterns! {
    /// A Japanese keyboard gives a long vowel mark or a full-width dash for the key `-`.
    RULE = r"^(?:[-ー－―—‐−]{3,}|\+{3}|\.{3})$";
}

#[derive(Debug, Default)]
pub struct FrontMatter {
    pub fields: Vec<Field>,
    /// Where the block begins. Only a title can stand before it.
    pub start: usize,
    /// The bytes of the closing `---` line, with its line end. It is `None` if the block is absent or never closed.
    pub close: Option<Range<usize>>,
}

#[derive(Debug)]
pub struct Field {
    /// The key is in lower case, without quotes.
    pub key: String,
    /// The rest of the key's line, as it was typed.
    pub value: String,
    /// The further lines of the field, such as the items of a list, without their indent.
    pub below: Vec<String>,
    /// The bytes of the key's line from its separator on, without the line end.
    pub place: Range<usize>,
}

impl FrontMatter {
    /// Reads the block at the start of the text. The fields of a block that is never closed are read too.
    ///
    /// People also put a title above the block, or forget its opening line. Such a block counts if it has one of `keys`.
    pub fn read(text: &str, keys: &[&str]) -> Self {
        let mut end = 0;
        let lines = text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' }).map(|line| {
            end += line.len();
            (end - line.len()..end, line.trim_end())
        });
        let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
        let is_known = |line: &str| key_of(line).is_some_and(|key| keys.contains(&&*key));
        let is_rule = |line: &str| RULE.is_match(line.trim_start());
        let has_title = lines.next_if(|(_, line)| !is_rule(line) && !is_known(line)).is_some();
        let Some((start, first)) = lines.peek().map(|(place, line)| (place.start, *line)) else {
            return Self::default();
        };
        if lines.next_if(|(_, line)| is_rule(line)).is_none() && !is_known(first) {
            return Self::default();
        }
        let is_usual = is_rule(first) && !has_title;
        let front = Self { start, ..Self::read_fields(lines, !is_usual) };
        let has_key = front.fields.iter().any(|field| keys.contains(&&*field.key));
        // Below a title, lines without any rule are a part of the text.
        let is_text = has_title && !is_rule(first) && front.close.is_none();
        if is_usual || (has_key && !is_text) { front } else { Self::default() }
    }

    /// With `is_strict`, a line of prose ends the block and leaves it unclosed.
    fn read_fields<'a>(lines: impl Iterator<Item = (Range<usize>, &'a str)>, is_strict: bool) -> Self {
        let (mut front, mut key_indent, mut in_field) = (Self::default(), None, false);
        for (place, line) in lines {
            let content = line.trim_start();
            if RULE.is_match(content) {
                front.close = Some(place);
                break;
            }
            let indent = line.len() - content.len();
            // A key that is indented further than the first one belongs to the key above it.
            let is_outer = key_indent.is_none_or(|first| indent <= first) && !content.starts_with(['-', '#']);
            match line.find(SEPARATORS).filter(|_| is_outer) {
                Some(separator) => {
                    (key_indent, in_field) = (key_indent.or(Some(indent)), true);
                    front.fields.push(Field {
                        key: fold(&unquote(&line[..separator])),
                        value: line[separator..].chars().skip(1).collect::<String>().trim().to_owned(),
                        below: Vec::new(),
                        place: place.start + separator..place.start + line.len(),
                    });
                }
                None if is_strict && (is_outer || (indent == 0 && content.starts_with('#'))) => break,
                None if is_outer && content.starts_with(char::is_alphabetic) => in_field = false,
                None => {
                    if let Some(field) = front.fields.last_mut().filter(|_| in_field) {
                        field.below.push(content.to_owned());
                    }
                }
            }
        }
        front
    }
}

impl Field {
    /// Returns the items of a list that has a `- ` line for each.
    pub fn items(&self) -> impl Iterator<Item = String> {
        self.below.iter().filter_map(|line| line.strip_prefix("- ")).map(unquote)
    }
}

/// Returns the key of a `key: value` line, in lower case.
fn key_of(line: &str) -> Option<String> {
    line.split_once(SEPARATORS).map(|(key, _)| fold(&unquote(key)))
}

fn is_in_curly_quotes(text: &str) -> bool {
    text.starts_with(CURLY_QUOTES) && text.ends_with(CURLY_QUOTES) && text.matches(CURLY_QUOTES).count() == 2
}

/// Reads one value as YAML does: without its quotes or a comment after it. A null is empty.
pub fn unquote(text: &str) -> String {
    let text = text.trim();
    let inside = |quote| Some(text.strip_prefix(quote)?.rsplit_once(quote)?.0);
    match (inside('"'), inside('\'')) {
        (Some(inner), _) => serde_json::from_str(&format!("\"{inner}\"")).unwrap_or(inner.into()),
        (_, Some(inner)) => inner.replace("''", "'"),
        _ if is_in_curly_quotes(text) => text.trim_matches(CURLY_QUOTES).into(),
        _ if matches!(text, "~" | "null") || text.starts_with("# ") => String::new(),
        _ => text.split(" #").next().unwrap_or_default().trim().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_read_as_people_type_them() {
        for end in ["\n", "\r\n", "\r"] {
            let text =
                "\n--- \nStatus：done # why\n\"labels\":\n- a\n\n  - 'b: c'\n  status: inner\nsize = 3\n...\nBody"
                    .replace('\n', end);
            let front = FrontMatter::read(&text, &[]);
            let fields: Vec<_> = front.fields.iter().map(|field| (&*field.key, unquote(&field.value))).collect();
            assert_eq!(fields, [("status", "done".into()), ("labels", String::new()), ("size", "3".into())]);
            assert_eq!(front.fields[1].items().collect::<Vec<_>>(), ["a", "b: c"]);
            assert_eq!(&text[front.fields[0].place.clone()], "：done # why");
            assert_eq!(&text[front.close.unwrap().end..], "Body");
        }
    }

    #[test]
    fn a_block_is_found_with_other_rules_a_title_or_no_opening_line_but_not_in_prose() {
        for (text, value, is_closed) in [
            ("----\nstatus: done\n----\n", Some("done"), true),
            ("ーーー\nＳｔａｔｕｓ：“done”\n－－－\n", Some("done"), true),
            ("+++\nstatus = \"done\"\n+++\n", Some("done"), true),
            ("status: done\n---\nBody", Some("done"), true),
            ("# Title\n\n---\nstatus: done\n---\n", Some("done"), true),
            ("# Title\nstatus: done\n---\n", Some("done"), true),
            ("---\nstatus: done\nBody", Some("done"), false),
            ("status: done\n\n# Title\n\n---\n", Some("done"), false),
            ("# Title\n\nStatus: 500 on each request\n\nIt fails.\n\n---\n", None, false),
            ("Title\n---\nThe reply is\nstatus: 500\n---\n", None, false),
        ] {
            let front = FrontMatter::read(text, &["status"]);
            let read = front.fields.first().map(|field| unquote(&field.value));
            assert_eq!((read.as_deref(), front.close.is_some()), (value, is_closed), "{text}");
        }
    }
}
