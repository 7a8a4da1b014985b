//! `atta.toml` and `.atta/`: their schema, defaults and diagnostics, and the releases made of them.

mod checks;
mod config;
mod prices;
mod release;
mod values;

pub use checks::{Check, Checks};
pub use config::{Agent, AgentKind, Billing, CONFIG_FILE, Colony, Config, Lfs};
pub use prices::Prices;
pub use release::{Release, is_release_path, read_config};
