//! `atta.toml` and `.atta/`: their schema, defaults and diagnostics, and the releases made of them.

mod config;
mod file;
mod key_hints;
mod release;
mod repos;
mod schema;

pub use config::Config;
pub use file::{CONFIG_FILE, mistake, read_config};
pub use key_hints::refuse_old_names;
pub use release::Release;
pub use release::paths::{RELEASE_PLACES, is_release_path, is_rule_path};
pub use repos::{colony_config, repos, with_own_checks};
pub use schema::agents::{Agent, AgentKind, Billing};
pub use schema::chat::Chat;
pub use schema::checks::{Check, Checks, FILES, Full, Service};
pub use schema::colony::Colony;
pub use schema::console::{Console, Issuer, Oidc};
pub use schema::forge::{Forge, ForgeKind};
pub use schema::git::Lfs;
pub use schema::mcp::{McpServer, Piece};
pub use schema::observers::{Observer, ObserverKind};
pub use schema::prices::Prices;
pub use schema::timing::Timing;
pub use schema::tracker;
