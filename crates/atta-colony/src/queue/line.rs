//! The line between people and a session that is under way. The attempt's lease carries it in both directions.

use std::sync::atomic::{AtomicBool, Ordering};

use atta_wire::{Preview, Wishes};
use parking_lot::Mutex;
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Line {
    pub wishes: watch::Sender<Wishes>,
    pub preview: Mutex<Option<Preview>>,
    /// A writing role's session is under way, and answers requests for a preview.
    pub has_writer: AtomicBool,
}

impl Line {
    /// Takes in the wishes that a renewal has brought.
    pub fn hear(&self, wishes: Wishes) {
        let mut preview = self.preview.lock();
        let is_due = wishes.preview > preview.as_ref().map_or(0, |last| last.number);
        if is_due && !self.has_writer.load(Ordering::Relaxed) {
            *preview = Some(Preview { number: wishes.preview, ..Preview::default() });
        }
        self.wishes.send_if_modified(|known| std::mem::replace(known, wishes) != *known);
    }
}
