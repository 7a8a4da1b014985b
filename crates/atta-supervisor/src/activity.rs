//! Lets the current actor say what it is doing. Outside an actor, these functions record nothing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

const LONGEST_TICK: Duration = Duration::from_secs(5);

tokio::task_local! {
    static CURRENT: Activity;
}

/// The activity of one actor between its start and its end. A restart gets a new one.
#[derive(Clone)]
pub(crate) struct Activity {
    state: Arc<Mutex<State>>,
    /// This is notified when a wait ends.
    resumed: Arc<Notify>,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    pub work: String,
    pub run: String,
    pub progress_at: i64,
    /// The number of `idle` calls that are waiting.
    waits: u32,
    limit: Duration,
    /// A longer limit for the current piece of work.
    allowed: Duration,
    /// The time without progress. It is counted in ticks, so the time that a machine is suspended does not count.
    stalled: Duration,
}

impl State {
    fn progress(&mut self) {
        (self.progress_at, self.stalled) = (jiff::Timestamp::now().as_microsecond(), Duration::ZERO);
    }
}

impl Activity {
    pub fn new(stuck_after: Duration) -> Self {
        let mut state = State { limit: stuck_after, ..State::default() };
        state.progress();
        Self { state: Arc::new(state.into()), resumed: Arc::default() }
    }

    pub fn has_named_work(&self) -> bool {
        !self.state.lock().work.is_empty()
    }

    pub fn read(&self) -> State {
        self.state.lock().clone()
    }

    pub fn during<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    /// Returns the cause once the actor has worked for too long without progress.
    pub async fn stuck(&self) -> String {
        let tick = LONGEST_TICK.min(self.state.lock().limit / 4);
        loop {
            // An edge has thousands of idle actors, and none of them needs a timer.
            while self.state.lock().waits > 0 {
                self.resumed.notified().await;
            }
            tokio::time::sleep(tick).await;
            let state = &mut *self.state.lock();
            state.stalled = if state.waits > 0 { Duration::ZERO } else { state.stalled + tick };
            let limit = state.limit.max(state.allowed);
            if state.stalled > limit + tick {
                let at = if state.work.is_empty() { "" } else { " at " };
                return format!("it is stuck, with no progress for {limit:?}{at}{}", state.work);
            }
        }
    }
}

pub(crate) fn current() -> Option<Activity> {
    CURRENT.try_with(Clone::clone).ok()
}

fn update(change: impl FnOnce(&mut State)) {
    let _ = CURRENT.try_with(|activity| change(&mut activity.state.lock()));
}

/// Undoes a change of the actor's state when it is dropped.
#[must_use]
pub struct Guard(Option<Activity>, fn(&mut State));

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(activity) = &self.0 {
            let state = &mut *activity.state.lock();
            (self.1)(state);
            state.progress();
            activity.resumed.notify_one();
        }
    }
}

/// Waits for something that may rightly take forever, such as the next message. The actor is not stuck meanwhile.
pub async fn idle<F: IntoFuture>(wait: F) -> F::Output {
    update(|state| state.waits += 1);
    let _waiting = Guard(current(), |state| state.waits -= 1);
    wait.await
}

/// Sleeps as an idle actor.
pub async fn sleep(duration: Duration) {
    idle(tokio::time::sleep(duration)).await;
}

/// Names the current work, for `atta status`, until the guard is dropped.
pub fn working(work: &str) -> Guard {
    working_for("", work)
}

/// Names the current work and the run that it belongs to, until the guard is dropped.
pub fn working_for(run: &str, work: &str) -> Guard {
    update(|state| {
        (state.run, state.work) = (run.to_owned(), work.to_owned());
        state.progress();
    });
    Guard(current(), |state| (state.run, state.work, state.allowed) = Default::default())
}

/// Gives the current work another name, and returns the one that it had.
pub fn rename(work: String) -> String {
    let mut other = work;
    update(|state| std::mem::swap(&mut state.work, &mut other));
    other
}

/// Reports that long work has advanced.
pub fn progress() {
    update(State::progress);
}

/// Gives the current work a longer time without progress. This lasts until the guard of `working` is dropped.
pub fn allow(limit: Duration) {
    update(|state| state.allowed = state.allowed.max(limit));
}
