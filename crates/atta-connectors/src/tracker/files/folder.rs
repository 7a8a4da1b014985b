//! The folder on disk. An id is only looked up among the files that were listed, and links are not followed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use atta_sandbox::durable;
use atta_text::{Decoded, NotText, english};
use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result, cut};

pub const NOTES: &str = ".notes.md";
pub const ATTACHMENTS: &str = ".files";
const LARGEST: u64 = 4 << 20;

pub fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => Error::NotFound(english!("tracker.no_file", path = path.display())),
        _ => Error::Refused(format!("{}: {error}", path.display())),
    }
}

pub fn without_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let stem = cut(name, name.len().checked_sub(suffix.len())?);
    name[stem.len()..].eq_ignore_ascii_case(suffix).then_some(stem)
}

/// Returns the path beside a ticket that has the ticket's name and this suffix.
pub fn beside(ticket: &Path, suffix: &str) -> Result<PathBuf> {
    let mut name = ticket.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    let path = ticket.with_file_name(name);
    if path.is_symlink() { Err(Error::Refused(english!("tracker.link", path = path.display()))) } else { Ok(path) }
}

/// Lists the tickets' paths by id. Ids are in Unicode's composed form, as people type them, although macOS may store
/// names decomposed.
pub fn walk(root: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![(String::new(), root.to_owned())]);
    while let Some((prefix, folder)) = waiting.pop() {
        for entry in fs::read_dir(&folder).map_err(failed(&folder))? {
            let entry = entry.map_err(failed(&folder))?;
            let (kind, name) = (
                entry.file_type().map_err(failed(&folder))?,
                entry.file_name().to_string_lossy().nfc().collect::<String>(),
            );
            if name.starts_with('.') || name.eq_ignore_ascii_case("readme.md") || without_suffix(&name, NOTES).is_some()
            {
                continue;
            } else if kind.is_dir() && !name.ends_with(ATTACHMENTS) {
                waiting.push((format!("{prefix}{name}/"), entry.path()));
            } else if let Some(stem) = without_suffix(&name, ".md").filter(|_| kind.is_file())
                && let Some(other) = found.insert(format!("{prefix}{stem}"), entry.path())
            {
                return Err(Error::Refused(english!(
                    "tracker.same_id",
                    other = other.display(),
                    path = entry.path().display()
                )));
            }
        }
    }
    Ok(found)
}

/// Returns a sort key that puts 2 before 10. File times would not work, because git and editors reset them.
pub fn order(id: &str) -> Vec<String> {
    let padded = |part: &str| {
        let runs = part
            .as_bytes()
            .chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit())
            .map(String::from_utf8_lossy);
        runs.map(|run| if run.as_bytes()[0].is_ascii_digit() { format!("{run:0>20}") } else { run.to_lowercase() })
            .collect()
    };
    id.split('/').map(padded).collect()
}

pub fn read_bytes(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)).map_err(failed(path))?;
    if bytes.len() as u64 > most {
        return Err(Error::Refused(english!("tracker.too_large", path = path.display(), mib = most >> 20)));
    }
    Ok(bytes)
}

/// Reads a text file, and passes its text and encoding to `work`.
pub fn with_text<T>(path: &Path, work: impl FnOnce(Decoded) -> T) -> Result<T> {
    let bytes = read_bytes(path, LARGEST)?;
    let refused = |cause| Error::Refused(format!("{}: {cause}; {}", path.display(), NotText::hint()));
    Decoded::exact(&bytes).map(work).map_err(refused)
}

/// The text keeps its line ends.
pub fn read(path: &Path) -> Result<String> {
    with_text(path, |file| file.text.into_owned())
}

/// Replaces a file atomically, and keeps its permissions.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        durable::write_shared(path, bytes)?;
        // The folder may be new, and its name must outlive a power cut too.
        folder.parent().map_or(Ok(()), durable::sync)
    };
    attempt().map_err(failed(path))
}

/// Locks the folder against other atta processes until the value is dropped, if the file system supports that.
pub fn lock(root: &Path) -> Option<File> {
    File::open(root).ok().filter(|folder| folder.lock().is_ok())
}
