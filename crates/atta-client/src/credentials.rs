//! Reads the credentials that atta.toml names.

use std::io;
use std::path::Path;

use atta_sandbox::Lock;
use atta_sandbox::durable::write_private;
use atta_text::english;
use atta_wire::Problem;

/// Reads the variable `name`, which the table `table` of atta.toml needs.
pub fn secret(name: &str, table: &str) -> Result<String, Problem> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Problem::new(english!("config.variable_missing", name, table), english!("config.variable_missing_hint", table))
    })
}

const SECRET_LENGTH: usize = 52;

/// Returns the random secret in `file`. A new one takes the place of a file that is missing, empty or damaged.
pub fn stored_secret(file: &Path) -> io::Result<String> {
    // Two processes must not each make their own.
    let _lock = Lock::on_folder(file.parent().unwrap_or(file))?;
    let is_whole = |text: &String| text.len() == SECRET_LENGTH && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if let Some(secret) = std::fs::read_to_string(file).ok().filter(is_whole) {
        return Ok(secret);
    }
    let new = atta_bus::random_id(SECRET_LENGTH);
    write_private(file, &new).map(|()| new)
}
