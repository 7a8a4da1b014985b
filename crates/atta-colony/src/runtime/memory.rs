//! Returns freed memory to the system. glibc keeps it, in one pool for each thread, until it is asked for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_supervisor::activity::{idle, sleep};

use super::process::Process;

/// Memory is returned twice after a step, because a message to a distant broker is freed late.
const DELAYS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];

pub(crate) async fn run(worker: Arc<Process>) -> Result<()> {
    keep_little_spare();
    let mut is_due = false;
    loop {
        if !is_due {
            idle(worker.memory_freed.notified()).await;
        }
        sleep(DELAYS[0]).await;
        tokio::task::spawn_blocking(trim).await?;
        is_due = idle(tokio::time::timeout(DELAYS[1], worker.memory_freed.notified())).await.is_ok();
        if !is_due {
            tokio::task::spawn_blocking(trim).await?;
        }
    }
}

/// `malloc_trim` leaves the free end of each thread's pool alone, and glibc lets that grow to twice its largest block.
fn keep_little_spare() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const M_TRIM_THRESHOLD: std::ffi::c_int = -1;
        const M_MMAP_THRESHOLD: std::ffi::c_int = -3;
        // SAFETY: this is glibc's signature. It takes the allocator's lock, and only changes when memory is returned.
        unsafe extern "C" {
            safe fn mallopt(parameter: std::ffi::c_int, value: std::ffi::c_int) -> std::ffi::c_int;
        }
        mallopt(M_TRIM_THRESHOLD, 512 << 10);
        mallopt(M_MMAP_THRESHOLD, 2 << 20);
    }
}

pub(crate) fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and any thread may call it at any time.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
