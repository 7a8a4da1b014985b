//! The state that all requests share.

use std::collections::BTreeMap;
use std::sync::Arc;

use atta_client::pending::Pending;
use atta_client::sign_in::Signer;
use atta_flow::model::RepoName;
use atta_wire::Act;
use axum::body::Bytes;
use axum::http::response::Parts;
use parking_lot::Mutex;

use crate::host::Host;

pub(crate) struct App {
    pub host: Box<dyn Host>,
    pub signer: Signer,
    /// Caches the files of the repository whose field was shown last.
    pub file_list: Mutex<Arc<FileList>>,
    /// Holds the requests that took too long to answer at once.
    pub pending: Pending<(Parts, Bytes)>,
    /// Caches the stored acts by their sequence numbers. They never change.
    pub acts: Mutex<BTreeMap<u64, Act>>,
    /// Caches the diff that was shown last, with the repository and the commits that it compares.
    pub last_diff: Mutex<(String, Arc<str>)>,
}

#[derive(Default)]
pub(crate) struct FileList {
    pub repo: RepoName,
    pub commit: String,
    pub paths: Vec<String>,
}
