//! Answers the system calls that the reaper's filter selects.
//!
//! The kernel allows only one listener, so it handles terminals, shared memory and the watch for denials. If the reaper
//! dies, the selected calls fail at once.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::access::{self, Access};
use crate::calls::Calls;
use crate::shared_memory::SharedMemory;
use crate::watch::Watch;
use crate::{Policy, files, terminals};

/// Each path is sent before its caller continues, so no path is missing when the command has ended.
pub(crate) struct Listener {
    denied: Receiver<PathBuf>,
    shared: Receiver<PathBuf>,
}

impl Listener {
    /// Detaches from the user's terminal, and installs the filter for this thread and its future children. With
    /// `watched`, it also records the accesses that this policy denies.
    ///
    /// The filter cannot be installed under another listener. In that case terminals are denied, and nothing is
    /// recorded.
    pub fn start(watched: Option<Policy>) -> io::Result<Self> {
        terminals::detach_from_user_terminal()?;
        let ((deny, denied), (share, shared), (send_filter, installed)) = (channel(), channel(), channel());
        let rules = access::rules(watched.is_some()).chain(terminals::rules());
        // This thread must start before the filter is installed, or it would wait for its own answers.
        std::thread::spawn(move || installed.recv().map(|calls| serve(&calls, watched.map(Watch::new), &deny, &share)));
        Calls::select(rules)?.into_iter().for_each(|calls| drop(send_filter.send(calls)));
        Ok(Self { denied, shared })
    }

    /// Removes the command's shared memory, and returns the paths that the sandbox denied.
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
        let terminal: Option<(OwnedFd, i32)> = terminals::open_if_owned(&call, access.as_ref());
        if terminal.is_some_and(|(terminal, flags)| calls.answer_with(&call, &terminal, flags)) {
            continue;
        }
        if let Some(access) = &access {
            shared_memory.new_entry(access).into_iter().for_each(|entry| drop(share.send(entry)));
            watch.iter_mut().filter_map(|watch| watch.observe(access)).for_each(|path| drop(deny.send(path)));
        }
        calls.resume(&call);
    }
}
