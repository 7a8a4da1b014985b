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

/// Puts the key on a last line that people see. This is for trackers that keep no hidden text.
pub fn sign(key: &str, text: &str) -> String {
    format!("{text}\n\n(atta:{key})")
}

/// Returns the key and the text of what `sign` has made. The tracker may have escaped signs in the key.
pub fn unsign(text: &str) -> (Option<String>, &str) {
    let split = text.trim_end().strip_suffix(')').and_then(|rest| rest.rsplit_once("(atta:"));
    let split = split.map(|(body, key)| (body, key.replace('\\', "")));
    match split.filter(|(body, key)| is_key(key) && (body.is_empty() || body.ends_with('\n'))) {
        Some((body, key)) => (Some(key), body.strip_suffix("\n\n").unwrap_or(body)),
        None => (None, text),
    }
}

/// Reads a comment that may have a key from `sign`.
pub fn signed_note(id: String, author: String, me: &str, text: &str, private: bool) -> Note {
    let (key, body) = unsign(text);
    let (key, foreign_key) = if author == me { (key, None) } else { (None, key) };
    Note { id, author, body: body.to_owned(), key, foreign_key, private, written_by: None }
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
    unwritten_within(LONGEST, written, key, text, file)
}

/// Works as [`unwritten`], for a tracker that takes only `longest` bytes in a note.
pub fn unwritten_within(
    longest: usize,
    written: &[Note],
    key: &str,
    text: &str,
    file: Option<(&str, &[u8])>,
) -> Result<Vec<(String, String)>> {
    check_key(key)?;
    let mut notes = if text.is_empty() { Vec::new() } else { parts(key, text, longest) };
    if let Some((name, bytes)) = file {
        let text = str::from_utf8(bytes).map_err(|_| Error::Refused(english!("tracker.attachment_not_text", name)))?;
        notes.extend(parts(&format!("{key}-file"), &format!("{name}\n\n{text}"), longest));
    }
    notes.retain(|(key, _)| !has(written, key));
    Ok(notes)
}

fn parts(key: &str, mut text: &str, longest: usize) -> Vec<(String, String)> {
    let mut parts = Vec::new();
    for number in 1..=MOST_PARTS {
        let most = cut(text, longest);
        let line_end = most.rfind('\n').filter(|end| most.len() < text.len() && *end > longest / 2);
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
