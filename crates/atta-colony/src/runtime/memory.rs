//! glibc keeps the memory of a freed listing, once for each thread that has made one, until it is asked for it.

/// Asks for that memory twice, because a listing is freed later when it goes to a distant broker.
pub(crate) fn give_back_soon() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        // SAFETY: this is glibc's signature, and any thread may call it at any time.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        runtime.spawn(async {
            for seconds in [2, 30] {
                tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
                let _ = tokio::task::spawn_blocking(|| malloc_trim(0)).await;
            }
        });
    }
}
