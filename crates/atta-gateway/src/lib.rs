//! The gateway that holds the model keys and meters each request.
//!
//! A session gets a loopback port and a placeholder. A request passes `route`, `credential`, `inspect` and `ledger`, in
//! that order. Its reply passes `reply`, which feeds `meter`.

mod cloud;
mod credential;
mod dispatch;
mod forward;
mod gateway;
mod inspect;
mod json;
mod ledger;
mod login;
mod meter;
mod provider;
mod refusal;
mod renewal;
mod reply;
mod route;
mod secrets;
mod session;

pub use cloud::Cloud;
pub use dispatch::GOOGLE_TOKEN_HOST;
pub use gateway::{Entrance, Gateway, Settings};
pub use ledger::{Pricer, Reading};
pub use login::{Layout, Login, read_json, replace_file};
pub use meter::{Tokens, Used};
pub use provider::{Auth, Provider, VERTEX_HOST, is_vertex, vertex_host};

#[cfg(test)]
mod tests;
