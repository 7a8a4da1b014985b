//! Collects what a ticket waits for, from the tracker's links and from its text.

use super::depends_on::{is_certain, references};
use super::{Blocker, BlockerState, Tracker};
use crate::Result;
use crate::error::Found;

/// Each reference costs a request.
const MOST_REFERENCES: usize = 50;

/// Returns the ticket's blockers, also the closed ones. `text` is what people have written on the ticket.
pub async fn blockers(tracker: &dyn Tracker, id: &str, text: &str) -> Result<Vec<Blocker>> {
    let mut all = tracker.linked_blockers(id).await?;
    for (place, reference) in references(text, id).into_iter().enumerate() {
        let found =
            if place < MOST_REFERENCES { tracker.look_up(id, &reference).await.granted()?.flatten() } else { None };
        // A ticket that cannot be read is not known to be finished.
        let found =
            found.or_else(|| is_certain(&reference).then(|| Blocker::outside(reference, BlockerState::Unknown)));
        all.extend(found.filter(|new| all.iter().all(|known| known.name != new.name)));
    }
    Ok(all)
}
