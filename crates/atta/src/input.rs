//! Reads a file that a command was given, or standard input for `-`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use crate::output::tell;

/// Returns a name for messages, and the content. It reads one byte more than `limit`, so that the parser can refuse a
/// larger file.
pub fn read(path: &Path, limit: usize, prompt: &str) -> (String, io::Result<Vec<u8>>) {
    let (mut bytes, limit) = (Vec::new(), limit as u64 + 1);
    let (name, read) = if path == Path::new("-") {
        if io::stdin().is_terminal() {
            tell(prompt);
        }
        ("standard input".to_owned(), io::stdin().take(limit).read_to_end(&mut bytes))
    } else {
        (path.display().to_string(), File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)))
    };
    (name, read.map(|_| bytes))
}
