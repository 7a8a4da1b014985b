//! Runs the agents that play roles. Each kind of agent has a back end, which starts it and reads its output.

mod acp;
mod backend;
mod claude;
mod codex;
mod command;
mod environment;
mod login;
mod pricing;
mod program;
mod session;
mod wording;

pub use backend::Request;
pub use environment::{is_model_key, own_environment, passed_on, shared_environment};
pub use login::{check_login, logins};
pub use program::locate;
pub use session::{Outcome, Watcher, play};
