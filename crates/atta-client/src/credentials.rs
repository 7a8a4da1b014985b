//! Reads the credentials that atta.toml names.

use atta_wire::Problem;

/// Reads the variable `name`, which the table `table` of atta.toml needs.
pub fn secret(name: &str, table: &str) -> Result<String, Problem> {
    let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Problem::new(
            format!("{name} is not set, and [{table}] needs it"),
            format!("set it, or remove [{table}] from atta.toml"),
        )
    })
}
