//! Answers the system calls that the reaper's filter selects.
//!
//! The kernel allows one listener, so terminals, shared memory and the watch for denials share it.
//! If the reaper dies, the selected calls fail at once.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::access::{self, Access};
use crate::calls::Calls;
use crate::shared_memory::SharedMemory;
use crate::watch::Watch;
use crate::{Policy, files, terminals};

/// Each finding is sent before its caller goes on, so none is missing when the command has ended.
pub(crate) struct Listener {
    denied: Receiver<PathBuf>,
    shared: Receiver<PathBuf>,
}

impl Listener {
    /// Gives up the user's terminal, and filters this thread and all that it starts. With `watched`, it also looks for
    /// what that policy denies.
    ///
    /// No filter can be added under another listener. Terminals are then denied, and nothing is found.
    pub fn start(watched: Option<Policy>) -> io::Result<Self> {
        terminals::give_up_the_users()?;
        let ((deny, denied), (share, shared), (hand_over, installed)) = (channel(), channel(), channel());
        let rules = access::rules(watched.is_some()).chain(terminals::rules());
        // This thread starts before the filter, or it would wait for its own answers.
        std::thread::spawn(move || installed.recv().map(|calls| serve(&calls, watched.map(Watch::new), &deny, &share)));
        Calls::select(rules)?.into_iter().for_each(|calls| drop(hand_over.send(calls)));
        Ok(Self { denied, shared })
    }

    /// Removes the command's shared memory, and returns the paths that it was denied.
    pub fn finish(self) -> Vec<PathBuf> {
        let denied = self.denied.try_iter().collect();
        self.shared.try_iter().for_each(|entry| drop(files::remove(&entry)));
        denied
    }
}

fn serve(calls: &Calls, mut watch: Option<Watch>, deny: &Sender<PathBuf>, share: &Sender<PathBuf>) {
    let shared_memory = SharedMemory::new();
    while let Some(call) = calls.next() {
        let access = Access::of(&call);
        let terminal: Option<(OwnedFd, i32)> = terminals::own(&call, access.as_ref());
        if terminal.is_some_and(|(terminal, flags)| calls.answer_with(&call, &terminal, flags)) {
            continue;
        }
        if let Some(access) = &access {
            shared_memory.new_entry(access).into_iter().for_each(|entry| drop(share.send(entry)));
            watch.iter_mut().filter_map(|watch| watch.see(access)).for_each(|path| drop(deny.send(path)));
        }
        calls.let_go_on(&call);
    }
}
