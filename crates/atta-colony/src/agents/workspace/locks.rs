//! File locks that keep steps on one machine from colliding, whatever their worker or repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::Lock;
use atta_text::english;

use crate::queue::attempt::ActiveAttempt;

fn folder(home: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(home.join("locks"))?;
    Ok(home.join("locks"))
}

/// Takes the lowest slot number that no other step has.
pub(crate) fn slot(home: &Path) -> Result<(u32, Lock)> {
    let (folder, mut number) = (folder(home)?, 0);
    loop {
        if let Some(lock) = Lock::take(&folder.join(format!("slot-{number}")))? {
            return Ok((number, lock));
        }
        number += 1;
    }
}

/// Waits for the named locks. It stops waiting only when the attempt is stopped.
pub(crate) async fn take(attempt: &ActiveAttempt, names: &[String]) -> Result<Vec<Lock>> {
    let mut locks = Vec::new();
    for name in names {
        let file = folder(&attempt.worker.settings.home)?.join(name);
        if Lock::is_held(&file) {
            attempt.transcript.say(&english!("worker.waiting_for_lock", name));
        }
        locks.extend(attempt.stop.run_until_cancelled(Lock::wait(&file)).await.transpose()?);
    }
    Ok(locks)
}
