//! Reads a file that a command was given, or standard input for `-`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use atta_connectors::signals::Report;

use crate::output::tell;

/// Returns a name for messages, and the content. Of a pipe, it takes one byte more than `limit`, so that the parser can
/// refuse it.
pub fn open(path: &Path, limit: usize, prompt: &str) -> (String, io::Result<Report>) {
    let copy = |pipe: &mut dyn Read| {
        let mut spool = Report::spool();
        io::copy(&mut pipe.take(limit as u64 + 1), &mut spool)?;
        Report::new(spool)
    };
    if path != Path::new("-") {
        let read = |mut file: File| if file.metadata()?.is_file() { Report::new(file) } else { copy(&mut file) };
        return (path.display().to_string(), File::open(path).and_then(read));
    }
    if io::stdin().is_terminal() && !prompt.is_empty() {
        tell(prompt);
    }
    ("standard input".to_owned(), copy(&mut io::stdin()))
}

/// Works as [`open`], for a text that is needed whole. It reads at most one byte more than `limit`.
pub fn read(path: &Path, limit: usize, prompt: &str) -> (String, io::Result<Vec<u8>>) {
    let ((name, report), mut bytes) = (open(path, limit, prompt), Vec::new());
    let read = report.and_then(|report| report.reader().take(limit as u64 + 1).read_to_end(&mut bytes));
    (name, read.map(|_| bytes))
}
