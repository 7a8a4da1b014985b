//! Records which files atta has put in a checkout, so that unchanged files need not be written again.

use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::disk::{self, Stamp, hash};

/// A hash of a file's name and stamp. It is far quicker to store and to compare than those.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(name: &[u8], stamp: Stamp) -> Self {
        Self(hash((name, stamp)))
    }
}

/// A record of the files on the disk. An entry can never be wrong, because a changed file has a different stamp.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// This has the key of the listing that git's index was built for, and the stamp of that index.
    pub index: Option<(String, Stamp)>,
    /// This has the id of each file's content.
    pub files: FxHashMap<Fingerprint, u64>,
}

impl Ledger {
    pub fn load(dir: &Path) -> Self {
        disk::load(&dir.join("ledger")).unwrap_or_default()
    }

    pub fn store(&self, dir: &Path) -> io::Result<()> {
        disk::store(&dir.join("ledger"), self)?;
        disk::wait_for_clock_tick(dir)
    }
}
