//! Reads the text of `atta.toml` and of the other files of a release.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use atta_text::{MAX_SETTINGS_BYTES, NotText, check_settings_size, decode, english};
use atta_wire::Problem;

pub const CONFIG_FILE: &str = "atta.toml";

/// Returns an empty text if the file does not exist.
pub fn read_config(file: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    match File::open(file).and_then(|file| file.take(MAX_SETTINGS_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Problem::new(error.to_string(), english!("config.unreadable_hint")).at(CONFIG_FILE, 0))
        }
        _ => text_of(CONFIG_FILE, &bytes),
    }
}

pub(crate) fn text_of(path: &str, bytes: &[u8]) -> Result<String, Problem> {
    check_settings_size(path, bytes.len() as u64)?;
    decode(bytes).map_err(|cause| Problem::new(english!("config.not_text", cause), NotText::hint()).at(path, 0))
}

/// Reports an error as a mistake in atta.toml that has no line number.
pub fn mistake(error: impl ToString) -> Problem {
    Problem::new(error.to_string(), "").at(CONFIG_FILE, 0)
}
