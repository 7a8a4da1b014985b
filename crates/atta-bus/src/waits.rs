//! Lets a command, a page or a tool say what it waits for.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use atta_text::english;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::Bus;
use crate::scan::last;
use crate::subjects::LOG;

/// A wait is long after this time.
pub const LONG_WAIT: Duration = Duration::from_secs(4);

const PROBE_WAIT: Duration = Duration::from_millis(400);

tokio::task_local! {
    static WATCHED: Waits;
}

static TELL: OnceLock<fn(&str)> = OnceLock::new();

/// From now on, `tell` gets a sentence for each long wait of this process.
pub fn tell_of_long_waits(tell: fn(&str)) {
    TELL.get_or_init(|| tell);
}

/// `what` names what `work` waits for.
pub async fn waiting_for<T>(what: impl Fn() -> String, work: impl Future<Output = T>) -> T {
    let _listed = WATCHED.try_with(|waits| waits.list(what()));
    let mut work = pin!(work);
    if let Some(tell) = TELL.get() {
        match timeout(LONG_WAIT, &mut work).await {
            Ok(done) => return done,
            Err(_) => tell(&english!("waits.waiting", what = what())),
        }
    }
    work.await
}

/// The waits that one request is in, outermost first. Clones share them.
#[derive(Clone, Default)]
pub struct Waits(Arc<Mutex<Vec<String>>>);

struct Listed(Waits, String);

impl Waits {
    /// Records the waits of `work`.
    pub fn watch<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        WATCHED.scope(self.clone(), work)
    }

    /// Returns `None` if the request waits for nothing that has a name.
    pub fn innermost(&self) -> Option<String> {
        self.0.lock().last().cloned()
    }

    fn list(&self, what: String) -> Listed {
        self.0.lock().push(what.clone());
        Listed(self.clone(), what)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut waits = self.0.0.lock();
        if let Some(place) = waits.iter().rposition(|what| *what == self.1) {
            waits.remove(place);
        }
    }
}

impl Bus {
    /// Names what a request waits for. Every worker seems to hang when the broker does, so this first tries the broker.
    pub async fn cause_of(&self, waits: &Waits) -> String {
        let named = waits.innermost();
        match timeout(PROBE_WAIT, last(&self.0.logs, &format!("{LOG}.~.~"))).await {
            Ok(Ok(_)) => named.unwrap_or_else(|| english!("waits.own_work")),
            Ok(Err(_)) | Err(_) => english!("waits.broker"),
        }
    }
}
