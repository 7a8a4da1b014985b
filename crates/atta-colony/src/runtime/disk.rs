//! Keeps some disk space free, at the cost of what atta can rebuild.

use std::time::Duration;

use atta_git::{Cache, CheckoutPool, make_room};

use super::settings::Settings;

/// A step that takes the last of the free space is ended, so old checkouts go while there is still twice as much.
/// Those that were used within this time stay, or every step would have to set up again.
const RECENT: Duration = Duration::from_secs(600);

/// Returns true if `min_free_mb` is free, if need be after removing mirrors and checkouts. This call blocks.
pub(super) fn ensure_room(settings: &Settings) -> bool {
    let wanted = settings.config.colony.min_free_mb;
    for (megabytes, keep) in [(wanted.saturating_mul(2), RECENT), (wanted, Duration::ZERO)] {
        if has_room(settings, megabytes) {
            return true;
        }
        // Other repositories' colonies may have no worker that would look after their folders.
        let colonies =
            std::fs::read_dir(settings.dir.parent().unwrap_or(&settings.dir)).into_iter().flatten().flatten();
        let caches = Vec::from_iter(colonies.flat_map(|colony| Cache::all_in(&colony.path())));
        for error in make_room(&caches, keep, || has_room(settings, megabytes)) {
            tracing::debug!("cannot make room: {error:#}");
        }
    }
    has_room(settings, wanted)
}

fn has_room(settings: &Settings, megabytes: u64) -> bool {
    !CheckoutPool(settings.dir.clone()).free_bytes().is_ok_and(|free| free / 1_000_000 < megabytes)
}
