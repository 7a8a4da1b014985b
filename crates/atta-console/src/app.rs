//! The state that all requests share.

use std::sync::Arc;

use atta_client::sign_in::Signer;
use atta_flow::model::RepoName;
use parking_lot::Mutex;

use crate::host::Host;

pub(crate) struct App {
    pub host: Box<dyn Host>,
    pub signer: Signer,
    /// Caches the files of the repository whose field was shown last.
    pub file_list: Mutex<Arc<FileList>>,
}

#[derive(Default)]
pub(crate) struct FileList {
    pub repo: RepoName,
    pub commit: String,
    pub paths: Vec<String>,
}
