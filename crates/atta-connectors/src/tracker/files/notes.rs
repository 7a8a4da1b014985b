//! The file with a ticket's notes. Each of atta's notes stands between two HTML comments, and people wrote everything
//! else.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use atta_text::fold;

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
    sections.retain(|(key, _, lines)| key.is_some() || lines.iter().any(|line| !line.trim().is_empty()));
    for ((key, author, lines), number) in sections.into_iter().zip(1..) {
        let bodies = if key.is_some() { vec![lines.join("\n")] } else { split_at_commands(&lines) };
        notes.extend(bodies.iter().enumerate().map(|(part, body)| Note {
            id: if part == 0 { format!("{number}") } else { format!("{number}.{part}") },
            written_by: None,
            author: author.into(),
            body: body.trim().to_owned(),
            key: key.map(Into::into),
            foreign_key: None,
            private: false,
        }));
    }
    Ok(notes)
}

/// A file has nothing that separates a person's notes, so each slash command outside code begins a new one.
fn split_at_commands(lines: &[&str]) -> Vec<String> {
    let (mut bodies, mut in_code) = (vec![String::new()], false);
    for line in lines {
        in_code ^= line.trim_start().starts_with("```");
        if !in_code && fold(line).split_whitespace().next() == Some("/atta") {
            bodies.push(String::new());
        }
        bodies.last_mut().into_iter().for_each(|body| *body += &format!("{line}\n"));
    }
    bodies.retain(|body| !body.trim().is_empty());
    bodies
}

fn section(key: &str, text: &str) -> String {
    // An agent's text must not be able to end atta's note and continue as a person's answer.
    let text = text.replace("<!-- end of atta", "<!--  end of atta").replace("<!-- atta:", "<!--  atta:");
    format!("{}\n{END}", mark(key, &text))
}

/// Replaces the note under `old`. Returns false if the file does not have all of it.
pub fn rewrite(path: &Path, old: &str, key: &str, text: &str) -> Result<bool> {
    let bytes = folder::with_text(path, |file| {
        let (above, rest) = file.text.split_once(mark(old, "").trim())?;
        let (_, below) = rest.split_once(END)?;
        Some(file.encode_file(&format!("{above}{}{below}", section(key, text))))
    });
    bytes?.map_or(Ok(false), |bytes| folder::write(path, &bytes).map(|()| true))
}

pub fn append(path: &Path, key: &str, text: &str) -> Result<()> {
    let note = format!("\n{}\n", section(key, text));
    let bytes = folder::with_text(path, |file| file.encode(&note)).found()?.unwrap_or_else(|| note.into_bytes());
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(&bytes))
        .map_err(folder::failed(path))
}
