//! Runs the agents that play roles. Each kind of agent has a back end, which starts it and reads its output.

mod access;
mod acp;
mod backend;
mod claude;
mod codex;
mod command;
mod environment;
mod known;
mod loan;
mod login;
mod login_check;
mod mcp;
mod pricing;
mod program;
mod session;
mod wiring;
mod wording;

pub use backend::Request;
pub use environment::{is_model_key, own_environment, passed_on, provider_settings, shared_environment};
pub use login::logins;
pub use login_check::check_login;
pub use mcp::{Place, Server, check_server};
pub use program::locate;
pub use session::{Outcome, Watcher, play};
pub use wiring::variables_read;
