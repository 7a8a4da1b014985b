//! Joins the commands of a step that run at the same time, and runs the thread that enforces their limits.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use rustix::process::Pid;
use tokio::sync::{SetOnce, oneshot};

use super::capacity::Capacity;
use super::disk::{Disk, Reserve};
use super::monitor::Monitor;
use super::rules::{Excess, Limits, WantedLimits};
use super::written::Folders;
use crate::processes::kill_descendants;
use crate::store::{self, Store};
use crate::store_path::StorePath;

/// The limits of one step, which all its commands share.
pub struct Meter {
    wanted: WantedLimits,
    folders: Folders,
    latest: Mutex<(Weak<Cohort>, Arc<SetOnce<Excess>>)>,
}

/// The commands that run at the same time, such as a check and its services. It ends with the last of them.
pub(crate) struct Cohort {
    pub store: StorePath,
    pub reserve: Reserve,
    messages: Sender<Message>,
    excess: Arc<SetOnce<Excess>>,
}

impl Drop for Cohort {
    /// The next try must find the names free. The store itself is removed by the cohort's thread, which may take longer.
    fn drop(&mut self) {
        store::withdraw(&self.store);
    }
}

enum Message {
    Started(Pid),
    Gone(Pid),
    /// A reaper has refused to reserve this many bytes.
    Refused(u64),
    /// A command has exited with this status. The sender is dropped when the cohort has been judged once more.
    Exited(i32, oneshot::Sender<()>),
}

impl Meter {
    pub(crate) fn new(wanted: WantedLimits, folders: Folders) -> Self {
        Self { wanted, folders, latest: Mutex::default() }
    }

    /// Returns the limit that the step's latest commands have passed.
    pub fn excess(&self) -> Option<Excess> {
        self.latest.lock().1.get().copied()
    }

    /// Returns the cohort for a command that is about to start.
    pub(crate) fn cohort(&self) -> io::Result<Arc<Cohort>> {
        let mut latest = self.latest.lock();
        // A service's `stop` command must still run after a limit was passed, so it gets a new cohort.
        let is_stopping = match latest.0.upgrade() {
            Some(cohort) if !cohort.excess.initialized() => return Ok(cohort),
            running => running.is_some(),
        };
        let (limits, since, store) = (Limits::new(self.wanted, Capacity::here()), SystemTime::now(), Store::create()?);
        let monitor = Monitor::new(limits, self.folders.clone(), since, store.path().clone());
        let disk = Disk::new(limits, self.folders.clone(), since, store.path().journal());
        let (messages, received) = channel();
        let cohort =
            Arc::new(Cohort { store: store.path().clone(), reserve: disk.reserve(), messages, excess: Arc::default() });
        let excess = cohort.excess.clone();
        std::thread::Builder::new().name("step-limits".into()).spawn(move || {
            enforce(monitor, disk, &received, &excess);
            // The cohort still needs its store after it has passed a limit.
            received.iter().for_each(drop);
            drop(store);
        })?;
        if !is_stopping {
            *latest = (Arc::downgrade(&cohort), cohort.excess.clone());
        }
        Ok(cohort)
    }
}

fn enforce(mut monitor: Monitor, mut disk: Disk, messages: &Receiver<Message>, verdict: &SetOnce<Excess>) {
    ask_for_quick_turns();
    let (mut reapers, mut tick) = (Vec::new(), Instant::now() + monitor.pace());
    loop {
        let mut refused = None;
        let exit = match messages.recv_timeout(tick.saturating_duration_since(Instant::now())) {
            Ok(Message::Started(reaper)) => {
                reapers.push(reaper);
                continue;
            }
            Ok(Message::Gone(reaper)) => {
                reapers.retain(|other| *other != reaper);
                continue;
            }
            Ok(Message::Refused(bytes)) => {
                refused = disk.judge_refused(bytes);
                None
            }
            Ok(Message::Exited(status, judged)) => Some((status, judged)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let status = exit.as_ref().map(|(status, _)| *status);
        let found = refused.or_else(|| monitor.judge(&reapers, status));
        if let Some(excess) = found.or_else(|| disk.judge(&reapers, status.is_some())) {
            // The other steps must no longer count this one. The verdict must be known before a command is seen to die.
            drop(monitor);
            let _ = verdict.set(excess);
            return kill_descendants(&reapers);
        }
        tick = Instant::now() + monitor.pace();
    }
}

/// Since Linux 6.12, a thread with a short time slice runs before others when it wakes, also in a crowd of processes.
fn ask_for_quick_turns() {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: the structure contains only integers. The kernel reads no more of it than its size.
        unsafe {
            let mut wish: libc::sched_attr = std::mem::zeroed();
            if libc::syscall(libc::SYS_sched_getattr, 0, &mut wish, size_of::<libc::sched_attr>(), 0) == 0 {
                wish.sched_runtime = 100_000;
                libc::syscall(libc::SYS_sched_setattr, 0, &wish, 0);
            }
        }
    }
}

/// One command's place in its cohort.
pub(crate) struct Seat {
    cohort: Arc<Cohort>,
    reaper: Option<Pid>,
}

impl Seat {
    pub fn new(cohort: Arc<Cohort>, reaper: Pid) -> Self {
        let _ = cohort.messages.send(Message::Started(reaper));
        Self { cohort, reaper: Some(reaper) }
    }

    /// Call this when the reaper has exited, because another process may then get its id.
    pub fn leave(&mut self) {
        let _ = self.reaper.take().map(|reaper| self.cohort.messages.send(Message::Gone(reaper)));
    }

    /// Ends the cohort, because the reaper has refused to reserve this much space.
    pub fn end_for_reserving(&self, bytes: u64) {
        let _ = self.cohort.messages.send(Message::Refused(bytes));
    }

    pub async fn exceeded(&self) -> Excess {
        *self.cohort.excess.wait().await
    }

    /// Judges what a command has left, because a short command can pass a limit between two ticks.
    pub async fn settle(&self, status: i32) -> Option<Excess> {
        let (judged, judgement) = oneshot::channel();
        let _ = self.cohort.messages.send(Message::Exited(status, judged));
        let _ = judgement.await;
        self.cohort.excess.get().copied()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.leave();
    }
}
