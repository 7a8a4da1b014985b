//! The file with a ticket's notes. Each of atta's notes stands between two HTML comments, and people wrote everything
//! else.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::folder;
use crate::Result;
use crate::error::Found;
use crate::tracker::{Note, mark, unmark};

pub const ME: &str = "atta";
/// The author of a ticket or a note that names none.
pub const SOMEONE: &str = "local";

const END: &str = "<!-- end of atta's note: answer below -->";

pub fn read(path: &Path) -> Result<Vec<Note>> {
    let text = folder::read(path).found()?.unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n");
    let mut sections = vec![(None, SOMEONE, Vec::new())];
    for line in text.lines() {
        let ours = sections.last().is_some_and(|(key, ..)| key.is_some());
        match (ours, unmark(line).0, line.strip_prefix(END), line.strip_prefix("## @")) {
            (true, _, Some(rest), _) => sections.push((None, SOMEONE, vec![rest])),
            (_, Some(key), ..) => sections.push((Some(key), ME, Vec::new())),
            (false, _, _, Some(name)) => sections.push((None, name.trim(), Vec::new())),
            _ => sections.last_mut().into_iter().for_each(|(.., lines)| lines.push(line)),
        }
    }
    let mut notes = Vec::new();
    for (key, author, lines) in sections {
        let (id, body) = ((notes.len() + 1).to_string(), lines.join("\n").trim().to_owned());
        if key.is_some() || !body.is_empty() {
            notes.push(Note {
                id,
                written_by: None,
                author: author.into(),
                body,
                key: key.map(Into::into),
                foreign_key: None,
                private: false,
            });
        }
    }
    Ok(notes)
}

pub fn append(path: &Path, key: &str, text: &str) -> Result<()> {
    // An agent's text must not be able to end atta's note and continue as a person's answer.
    let text = text.replace("<!-- end of atta", "<!--  end of atta").replace("<!-- atta:", "<!--  atta:");
    let note = format!("\n{}\n{END}\n", mark(key, &text));
    let bytes = folder::with_text(path, |file| file.encode(&note)).found()?.unwrap_or_else(|| note.into_bytes());
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(&bytes))
        .map_err(folder::failed(path))
}
