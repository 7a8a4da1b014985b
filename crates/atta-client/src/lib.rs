//! What the CLI, the console and the workers all do. It needs a connection to the broker, and no worker.

pub mod bug_report;
pub mod canary;
pub mod checkpoints;
mod clock;
pub mod costs;
pub mod credentials;
pub mod dependencies;
pub mod inbox;
pub mod intake;
mod kept_settings;
mod known_secrets;
pub mod observe;
mod packages;
pub mod pending;
mod pools;
pub mod proposals;
pub mod releases;
mod repo_client;
mod repository;
mod resume;
pub mod saved;
pub mod sign_in;
mod start_run;
pub mod status;
pub mod stops;
pub mod storage;
pub mod ticket_loop;
pub mod triage_history;
pub mod upgrade;

pub use clock::now;
pub use known_secrets::known_secrets;
pub use packages::{find_packages, package_variables};
pub use pools::{DEFAULT_POOL, local_pool};
pub use repo_client::RepoClient;
pub use repository::Repository;
pub use start_run::{DEFAULT_FLOW, Start, choose_flow, mask_task, ticket_flow};
