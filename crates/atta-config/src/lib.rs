//! `atta.toml` and `.atta/`: their schema, defaults and diagnostics, and the releases made of them.

mod agents;
mod audit;
mod builtin;
mod checks;
mod config;
mod console;
mod conventions;
mod field;
mod limits;
mod outside;
mod overlay;
mod prices;
mod release;
mod repos;
mod safety;
mod signals;
pub mod tracker;
mod values;

pub use agents::{Agent, AgentKind, Billing};
pub use checks::{Check, Checks, FILES, Full, Service};
pub use config::{CONFIG_FILE, Colony, Config, Lfs};
pub use console::Console;
pub use outside::{Forge, ForgeKind};
pub use prices::Prices;
pub use release::{RELEASE_PLACES, Release, is_release_path, read_config};
pub use repos::{repos, with_own_checks};
pub use signals::{Observer, ObserverKind};
