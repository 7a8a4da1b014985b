//! File locks. The kernel frees them when their holder dies, however it dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

pub struct Lock(File);

impl Lock {
    pub async fn wait(path: &Path) -> io::Result<Self> {
        loop {
            match Self::take(path)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(super::POLL).await,
            }
        }
    }

    /// `None` when someone else has it.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn is_held(path: &Path) -> bool {
        // Unlocked by hand, since a child that is being started shares the open file for a moment.
        File::open(path).is_ok_and(|file| file.try_lock_shared().map(|()| file.unlock()).is_err())
    }

    /// For a child process to hold.
    pub fn into_file(self) -> File {
        self.0
    }
}
