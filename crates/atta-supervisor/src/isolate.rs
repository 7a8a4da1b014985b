//! Keeps a panic, or a blocking call, in one piece of work from harming other work.

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::oneshot;
use tracing::Instrument;

use crate::activity;

/// A panic that was caught, with its message.
#[derive(Debug)]
pub struct Panic(String);

impl From<Box<dyn Any + Send>> for Panic {
    fn from(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self(text.unwrap_or("no message").to_owned())
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it panicked: {}", self.0)
    }
}

impl std::error::Error for Panic {}

/// Turns a panic into the error [`Panic`]. The caller must discard whatever `work` may have left half changed.
pub async fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|payload| Err(Panic::from(payload).into()))
}

/// Makes a call that may block for long. In a worker, the other tasks of this thread move to another one meanwhile.
pub fn blocking<T>(call: impl FnOnce() -> T) -> T {
    match Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
        true => tokio::task::block_in_place(call),
        false => call(),
    }
}

/// A runtime's blocking pool must allow this many threads. Work that filled the pool could not make its own calls there.
pub const MOST_THREADS: usize = 1 << 16;

/// Runs `work` on a thread of its own, as part of the current actor. A blocking call in it delays nothing else.
///
/// A panic in `work` continues in the caller. If the returned future is dropped, `work` is dropped at its next await.
pub async fn on_own_thread<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    let (mut sender, receiver) = oneshot::channel();
    let work = match activity::current() {
        Some(activity) => activity.during(work.in_current_span()).boxed(),
        None => work.in_current_span().boxed(),
    };
    let runtime = Handle::current();
    // The pool reuses its threads, so a step does not wait for a new one.
    tokio::task::spawn_blocking(move || {
        let ending = runtime.block_on(async {
            tokio::select! {
                ending = AssertUnwindSafe(work).catch_unwind() => Some(ending),
                () = sender.closed() => None,
            }
        });
        if let Some(ending) = ending {
            let _ = sender.send(ending);
        }
    });
    Ok(receiver.await?.unwrap_or_else(|payload| std::panic::resume_unwind(payload)))
}
