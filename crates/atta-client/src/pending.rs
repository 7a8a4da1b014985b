//! Lets slow work go on after its caller has been told what it waits for, and keeps its outcome for that caller.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use atta_bus::waits::Waits;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

#[derive(Clone)]
struct Work<T> {
    outcome: watch::Receiver<Option<T>>,
    waits: Waits,
}

/// The slow work of a process, by key. Clones share it.
#[derive(Clone)]
pub struct Pending<T>(Arc<Mutex<HashMap<String, Work<T>>>>);

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Pending<T> {
    /// Returns the outcome if it comes within `patience`, and else the waits. The work then goes on, and its outcome is
    /// kept for `keep`. If earlier work has the same key, this waits for that and drops `work` unstarted.
    pub async fn answer(
        &self,
        key: &str,
        patience: Duration,
        keep: Duration,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Waits> {
        if let Some(earlier) = self.join(key, patience).await {
            return earlier;
        }
        let waits = Waits::default();
        let mut work = Box::pin(waits.watch(work));
        if let Ok(done) = timeout(patience, &mut work).await {
            return Ok(done);
        }
        let (sender, outcome) = watch::channel(None);
        self.0.lock().insert(key.to_owned(), Work { outcome: outcome.clone(), waits: waits.clone() });
        let (pending, key) = (self.clone(), key.to_owned());
        tokio::spawn(async move {
            sender.send_replace(Some(work.await));
            tokio::time::sleep(keep).await;
            pending.forget(&key, &outcome);
        });
        Err(waits)
    }

    /// Waits as [`Self::answer`] does, for work that has begun. It returns `None` if there is none under this key.
    pub async fn join(&self, key: &str, patience: Duration) -> Option<Result<T, Waits>> {
        let Work { mut outcome, waits } = self.0.lock().get(key).cloned()?;
        let done = match timeout(patience, outcome.wait_for(Option::is_some)).await {
            // Work that has panicked leaves no outcome.
            Ok(done) => done.ok().and_then(|done| done.clone()),
            Err(_) => return Some(Err(waits)),
        };
        self.forget(key, &outcome);
        done.map(Ok)
    }

    /// Later work may have taken the key.
    fn forget(&self, key: &str, outcome: &watch::Receiver<Option<T>>) {
        let mut all = self.0.lock();
        if all.get(key).is_some_and(|work| work.outcome.same_channel(outcome)) {
            all.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use atta_bus::waits::waiting_for;

    use super::*;

    #[tokio::test]
    async fn slow_work_is_done_once_and_its_outcome_is_given_once() {
        let (pending, long) = (Pending::default(), Duration::from_secs(600));
        let (finish, finished) = tokio::sync::oneshot::channel();
        let slow = async { waiting_for(|| "the forge".to_owned(), finished).await.unwrap() };
        let waits = pending.answer("key", Duration::ZERO, long, slow).await.err().unwrap();
        assert_eq!(waits.innermost().as_deref(), Some("the forge"));
        assert!(pending.answer("key", Duration::ZERO, long, async { "repeated" }).await.is_err());
        assert_eq!(pending.answer("other", long, long, async { "other" }).await.ok(), Some("other"));
        finish.send("first").unwrap();
        assert_eq!(pending.answer("key", long, long, async { "repeated" }).await.ok(), Some("first"));
        assert_eq!(waits.innermost(), None);
        assert_eq!(pending.answer("key", long, long, async { "new" }).await.ok(), Some("new"));
    }
}
