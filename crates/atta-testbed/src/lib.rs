//! Servers for tests: a real Gitea and Redmine, and mock servers for GitHub, GitLab, Notion, Jira, Linear, Slack, Sentry
//! and Datadog.
//!
//! Every call blocks, may be made inside or outside a runtime, and panics when it fails.

mod background;
mod browser;
mod caller;
mod datadog;
mod desk;
mod disk;
mod fault;
mod folder;
mod git;
mod gitea;
mod hosting;
mod inbox;
mod keyed;
mod mock_forge;
mod notion;
mod redmine;
mod sentry;
mod tls;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use background::{Answer, Asked};
pub use browser::Browser;
pub use datadog::{Datadog, Spans};
pub use desk::{Desk, LABEL};
pub use disk::Disk;
pub use fault::Fault;
pub use folder::Folder;
pub use git::git;
pub use gitea::Gitea;
pub use hosting::{Ci, Hosting, LineComment, PullSeen, REPO, Said, Topic, USERS, Verdict};
pub use inbox::Inbox;
pub use keyed::{KeyedKind, KeyedTracker};
pub use mock_forge::{AppKey, Counts, MockForge};
pub use notion::{Notion, NotionToken};
pub use redmine::Redmine;
pub use sentry::Sentry;
pub use tls::{CorporateProxy, TestAuthority, TlsServer};

/// Returns true if a test has what it needs. Otherwise the test is skipped with a message, and in CI it fails.
pub fn have(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "{what} is missing");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // The test harness would hide the output of `eprintln`.
        std::io::stderr().write_all(format!("\n*** SKIPPED {test}: {what} is missing ***\n").as_bytes()).unwrap();
    }
    present
}

/// Gives a path in the folder of samples beside the workspace, or in `ATTA_SHARED`.
pub fn shared(path: &str) -> PathBuf {
    folder("ATTA_SHARED", "../shared").join(path)
}

/// Gives the folder that `make test-tools` fills, or `ATTA_TOOLS`.
pub fn tools() -> PathBuf {
    folder("ATTA_TOOLS", ".tools")
}

fn folder(variable: &str, in_workspace: &str) -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    std::env::var_os(variable).map_or_else(|| workspace.join(in_workspace), PathBuf::from)
}

/// Gives an empty string for a value that is not a string.
fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Gives an empty slice for a value that is not an array.
fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
