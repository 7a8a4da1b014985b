//! Locks that survive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every value behind these locks is whole between statements, so a panic leaves nothing broken.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
