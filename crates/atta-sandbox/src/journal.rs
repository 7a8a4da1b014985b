//! The names that a step has written, each with the size of the file that had the name before.
//!
//! It tells the step's files from those of other programs, and what the step added to a file from what was there.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::files::FileId;

/// Even an empty file uses up an inode and an entry of its folder.
pub(crate) const SMALLEST_FILE: u64 = 4096;
/// A record is a key and a size.
pub(crate) const RECORD_BYTES: usize = 16;
/// A journal that is this long has stopped growing, and is not used.
pub(crate) const MOST_RECORDS: usize = 1 << 20;

/// The key of a name stays the same when its folder is moved.
pub(crate) fn key(folder: FileId, name: &OsStr) -> u64 {
    let mut hasher = DefaultHasher::new();
    (folder, name).hash(&mut hasher);
    hasher.finish()
}

/// Returns the space that a file takes. Holes take none, and space that is only reserved counts.
pub(crate) fn space_of(file: &Metadata) -> u64 {
    (file.blocks() * 512).max(SMALLEST_FILE)
}

#[cfg(any(test, target_os = "linux"))]
pub(crate) fn record(key: u64, size_before: u64) -> [u8; RECORD_BYTES] {
    (u128::from(key) << 64 | u128::from(size_before)).to_le_bytes()
}

pub(crate) struct Journal(HashMap<u64, u64>);

impl Journal {
    pub fn read(file: &Path) -> Option<Self> {
        let bytes = fs::read(file).ok().filter(|bytes| bytes.len() < MOST_RECORDS * RECORD_BYTES)?;
        // Several reapers may record the same name, and the first record counts.
        let records = bytes.as_chunks().0.iter().rev().map(|record| u128::from_le_bytes(*record));
        Some(Self(records.map(|record| ((record >> 64) as u64, record as u64)).collect()))
    }

    /// Returns zero for a name that was new, and `None` if the step has not written the name.
    pub fn size_before(&self, key: u64) -> Option<u64> {
        self.0.get(&key).copied()
    }
}
