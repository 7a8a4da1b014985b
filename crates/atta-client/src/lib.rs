//! What the CLI, the console and the workers all do. It needs a connection to the broker, and no worker.

pub mod bug_report;
pub mod canary;
mod clock;
pub mod credentials;
mod known_secrets;
pub mod observe;
mod pools;
pub mod proposals;
mod repository;
pub mod sign_in;
mod start_run;
pub mod status;
pub mod ticket_loop;
pub mod triage_history;

pub use clock::now;
pub use known_secrets::known_secrets;
pub use pools::{DEFAULT_POOL, LOCAL_POOLS};
pub use repository::Repository;
pub use start_run::{RepoClient, mask_task};
