//! Splits a text into notes, each with a key by which a retry recognises it.

pub use atta_text::marker::{mark, unmark};

use atta_text::english;

use super::Note;
use crate::{Error, Result, cut};

/// This leaves room for a marker within the limits of GitHub and of Redmine on MySQL.
pub const LONGEST: usize = 58_000;
const MOST_PARTS: usize = 20;

pub fn is_key(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":_-".contains(&byte))
}

pub fn check_key(key: &str) -> Result<()> {
    is_key(key).then_some(()).ok_or_else(|| Error::Refused(english!("tracker.bad_key", key = format!("{key:?}"))))
}

pub fn has(notes: &[Note], key: &str) -> bool {
    notes.iter().any(|note| note.key.as_deref() == Some(key))
}

/// Returns the keys and texts of the notes that are not yet among `written`.
pub fn unwritten(
    written: &[Note],
    key: &str,
    text: &str,
    file: Option<(&str, &[u8])>,
) -> Result<Vec<(String, String)>> {
    check_key(key)?;
    let mut notes = if text.is_empty() { Vec::new() } else { parts(key, text) };
    if let Some((name, bytes)) = file {
        let text = str::from_utf8(bytes).map_err(|_| Error::Refused(english!("tracker.attachment_not_text", name)))?;
        notes.extend(parts(&format!("{key}-file"), &format!("{name}\n\n{text}")));
    }
    notes.retain(|(key, _)| !has(written, key));
    Ok(notes)
}

fn parts(key: &str, mut text: &str) -> Vec<(String, String)> {
    let mut parts = Vec::new();
    for number in 1..=MOST_PARTS {
        let most = cut(text, LONGEST);
        let line_end = most.rfind('\n').filter(|end| most.len() < text.len() && *end > LONGEST / 2);
        let (part, rest) = text.split_at(line_end.map_or(most.len(), |end| end + 1));
        let key = if number == 1 { key.into() } else { format!("{key}-part{number}") };
        let end = if number == MOST_PARTS && !rest.is_empty() { english!("tracker.cut_off") } else { String::new() };
        parts.push((key, format!("{part}{end}")));
        if rest.is_empty() {
            break;
        }
        text = rest;
    }
    parts
}
