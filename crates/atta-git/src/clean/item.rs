//! Describes one entry of a commit or of a saved state.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The expected content of one path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Item {
    /// A commit's folders have no `modified`, so they keep the time of their last change. Tools use that time to notice
    /// a deleted file.
    Folder {
        mode: u32,
        modified: Option<SystemTime>,
    },
    File {
        id: u64,
        mode: u32,
        modified: SystemTime,
        size: u64,
    },
    Link {
        id: u64,
        target: Vec<u8>,
    },
    /// The item is a file or a symbolic link of the commit.
    Tracked(u64),
}

impl Item {
    pub const PLAIN_FOLDER: Self = Self::Folder { mode: 0o755, modified: None };

    /// Returns the id of the content. Two items with the same id are equal. A folder has no id.
    pub fn id(&self) -> Option<u64> {
        match self {
            Self::Folder { .. } => None,
            Self::File { id, .. } | Self::Link { id, .. } | Self::Tracked(id) => Some(*id),
        }
    }
}
