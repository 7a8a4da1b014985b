//! File locks. The kernel frees a lock when its holder exits, even after a crash.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

const POLL: Duration = Duration::from_millis(5);

/// A lock on a file, which is exclusive unless it comes from [`Lock::share`]. It is freed when the value is dropped.
pub struct Lock {
    file: File,
    inherited: bool,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

impl Lock {
    pub async fn wait(path: &Path) -> io::Result<Self> {
        loop {
            match Self::take(path)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Creates the file if it is missing. Returns `None` if someone else holds the lock.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file, inherited: false })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Takes a lock that others may share. It blocks the thread while someone has the exclusive lock.
    pub fn share(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock_shared().map(|()| Self { file, inherited: false })
    }

    /// Locks a folder. It blocks the thread while someone else has the lock.
    pub fn on_folder(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        file.lock().map(|()| Self { file, inherited: false })
    }

    pub fn is_held(path: &Path) -> bool {
        // The probe is unlocked explicitly, for the same reason as in `drop`.
        File::open(path).is_ok_and(|file| file.try_lock_shared().map(|()| file.unlock()).is_err())
    }

    /// Sets the file's modification time to now.
    pub fn touch(&self) -> io::Result<()> {
        self.file.set_modified(SystemTime::now())
    }

    /// Returns the open file for a child process to inherit. The lock then lasts until that process exits.
    pub fn into_file(mut self) -> io::Result<File> {
        let file = self.file.try_clone()?;
        self.inherited = true;
        Ok(file)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file is not enough: a child process that is just starting shares it for a moment.
        if !self.inherited {
            let _ = self.file.unlock();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_ends_with_its_value_unless_the_file_was_passed_on() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = Lock::take(&path).unwrap().unwrap();
        assert!(Lock::is_held(&path) && Lock::take(&path).unwrap().is_none());
        let _shared_with_a_child = lock.file.try_clone().unwrap();
        drop(lock);
        assert!(!Lock::is_held(&path));
        let _passed_on = Lock::take(&path).unwrap().unwrap().into_file().unwrap();
        assert!(Lock::is_held(&path));
    }
}
