//! The limit for `atta.toml`, and for each flow, role and file of rules.

use atta_wire::Problem;

use crate::english;

pub const MAX_SETTINGS_BYTES: usize = 1 << 20;

pub fn check_settings_size(path: &str, bytes: u64) -> Result<(), Problem> {
    if bytes <= MAX_SETTINGS_BYTES as u64 {
        return Ok(());
    }
    let message = english!("config.too_large", mib = MAX_SETTINGS_BYTES >> 20);
    Err(Problem::new(message, english!("config.too_large_hint")).at(path, 0))
}
