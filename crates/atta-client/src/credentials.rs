//! Reads the credentials that atta.toml names.

use atta_text::english;
use atta_wire::Problem;

/// Reads the variable `name`, which the table `table` of atta.toml needs.
pub fn secret(name: &str, table: &str) -> Result<String, Problem> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Problem::new(english!("config.variable_missing", name, table), english!("config.variable_missing_hint", table))
    })
}
