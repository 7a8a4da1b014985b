//! File locks. The kernel frees them when their holder dies, however it dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

pub struct Lock(File);

impl Lock {
    pub async fn wait(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(super::POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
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
