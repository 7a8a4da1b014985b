//! Answers the system calls that the reaper's filter selects.
//!
//! The kernel allows only one listener, so it serves all handlers. If the reaper dies, the selected calls fail at once.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::channel;

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use crate::access::Access;
use crate::calls::{Answer, Call, Calls};
use crate::handler::Handler;

type Handlers = Mutex<Vec<Box<dyn Handler>>>;

pub(crate) struct Listener {
    handlers: Arc<Handlers>,
    /// The filter cannot be installed under another listener. The handlers then see no calls.
    pub is_installed: bool,
}

impl Listener {
    /// Installs the filter for this thread and its future children. The handlers see each call in their order.
    pub fn start(handlers: Vec<Box<dyn Handler>>) -> io::Result<Self> {
        let rules = handlers.iter().flat_map(|handler| handler.rules()).collect();
        let (handlers, (send_filter, installed)) = (Arc::new(Mutex::new(handlers)), channel());
        let shared = handlers.clone();
        // This thread must start before the filter is installed, or it would wait for its own answers.
        std::thread::spawn(move || installed.recv().map(|calls| serve(&Arc::new(calls), &shared)));
        let is_installed = Calls::select(rules)?.is_some_and(|calls| send_filter.send(calls).is_ok());
        Ok(Self { handlers, is_installed })
    }

    pub fn finish(self) {
        // The lock is released first, because a handler's own calls may go to the listener.
        let handlers = std::mem::take(&mut *self.handlers.lock());
        handlers.into_iter().filter_map(|mut handler| handler.finish()).for_each(|notice| notice.send());
    }
}

fn serve(calls: &Arc<Calls>, handlers: &Handlers) {
    // The handlers act for the command, so they must not be able to do more than it. Capabilities belong to a thread.
    if let Ok(own) = capabilities(None) {
        let _ = set_capabilities(None, CapabilitySets { effective: CapabilitySet::empty(), ..own });
    }
    while let Some(call) = calls.next() {
        let answer = without_panic(|| {
            let access = Access::of(&call);
            let mut handlers = handlers.lock();
            handlers.iter_mut().find_map(|handler| handler.handle(&call, access.as_ref())).unwrap_or(Answer::Resume)
        });
        deliver(calls, call, answer);
    }
}

fn deliver(calls: &Arc<Calls>, call: Call, answer: Answer) {
    let Some(work) = calls.answer(&call, answer) else { return };
    let shared = calls.clone();
    let answer_later = move || deliver(&shared, call, without_panic(|| work(&call)));
    if std::thread::Builder::new().spawn(answer_later).is_err() {
        calls.answer(&call, Answer::Fail(Errno::NOMEM));
    }
}

/// A handler that panics fails the call. The command would otherwise wait forever.
fn without_panic(work: impl FnOnce() -> Answer) -> Answer {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Answer::Fail(Errno::IO))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::Rule;

    /// Panics at once or later, or answers, as the call's first argument says.
    struct Faulty;

    impl Handler for Faulty {
        fn rules(&self) -> Vec<Rule> {
            vec![Rule::on(libc::SYS_getpgid)]
        }

        fn handle(&mut self, call: &Call, _: Option<&Access>) -> Option<Answer> {
            match call.arguments[0] as i32 {
                0 => panic!("at once"),
                1 => Some(Answer::later(|_| panic!("later"))),
                _ => Some(Answer::Return(7)),
            }
        }
    }

    #[test]
    fn a_handler_that_panics_fails_only_that_call() {
        // The filter ends with this thread.
        let results = std::thread::spawn(|| {
            assert!(Listener::start(vec![Box::new(Faulty)]).unwrap().is_installed);
            // SAFETY: the call takes only a number.
            [0, 1, 2].map(|way| {
                Some(unsafe { libc::getpgid(way) }).filter(|id| *id >= 0).ok_or_else(crate::calls::last_error)
            })
        });
        assert_eq!(results.join().unwrap(), [Err(Errno::IO), Err(Errno::IO), Ok(7)]);
    }
}
