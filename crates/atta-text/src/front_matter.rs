//! The block of `key: value` lines at the start of a Markdown file.
//!
//! This is not a YAML parser. People type these blocks by hand, with full-width colons and unquoted `*`, and a status is
//! written back into its line without a change to the others.

use std::ops::Range;

const SEPARATORS: [char; 3] = [':', '：', '='];

#[derive(Debug, Default)]
pub struct FrontMatter {
    pub fields: Vec<Field>,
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
    /// Reads the block, if only empty lines come before it. The fields of a block that is never closed are read too.
    pub fn read(text: &str) -> Self {
        let mut end = 0;
        let lines = text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' }).map(|line| {
            end += line.len();
            (end - line.len()..end, line.trim_end())
        });
        let mut lines = lines.filter(|(_, line)| !line.is_empty());
        let (mut front, mut key_indent, mut in_field) = (Self::default(), None, false);
        if lines.next().is_none_or(|(_, line)| line.trim_start() != "---") {
            return front;
        }
        for (place, line) in lines {
            let content = line.trim_start();
            if matches!(content, "---" | "...") {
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
                        key: unquote(&line[..separator]).to_lowercase(),
                        value: line[separator..].chars().skip(1).collect::<String>().trim().to_owned(),
                        below: Vec::new(),
                        place: place.start + separator..place.start + line.len(),
                    });
                }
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
pub fn key_of(line: &str) -> Option<String> {
    line.split_once(SEPARATORS).map(|(key, _)| unquote(key).to_lowercase())
}

/// Reads one value as YAML does: without its quotes or a comment after it. A null is empty.
pub fn unquote(text: &str) -> String {
    let text = text.trim();
    let inside = |quote| Some(text.strip_prefix(quote)?.rsplit_once(quote)?.0);
    match (inside('"'), inside('\'')) {
        (Some(inner), _) => serde_json::from_str(&format!("\"{inner}\"")).unwrap_or(inner.into()),
        (_, Some(inner)) => inner.replace("''", "'"),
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
            let front = FrontMatter::read(&text);
            let fields: Vec<_> = front.fields.iter().map(|field| (&*field.key, unquote(&field.value))).collect();
            assert_eq!(fields, [("status", "done".into()), ("labels", String::new()), ("size", "3".into())]);
            assert_eq!(front.fields[1].items().collect::<Vec<_>>(), ["a", "b: c"]);
            assert_eq!(&text[front.fields[0].place.clone()], "：done # why");
            assert_eq!(&text[front.close.unwrap().end..], "Body");
        }
    }

    #[test]
    fn a_block_must_come_first_and_may_be_unclosed() {
        assert!(FrontMatter::read("Title\n---\nstatus: done\n---\n").fields.is_empty());
        let unclosed = FrontMatter::read("---\nstatus: done\nBody");
        assert_eq!((unclosed.fields.len(), unclosed.close), (1, None));
    }
}
