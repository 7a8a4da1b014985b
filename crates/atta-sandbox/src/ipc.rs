//! Keeps a step's System V objects and POSIX message queues apart from all others, and closes the kernel's keyrings.
//!
//! The reaper creates each object under a key or name that only this step leads to, and records it in the store. A
//! call may name only a recorded object. An id is passed in a register, so it cannot change after the check.

use libc::c_long;
use rustix::io::{Errno, Result};

use crate::access::Access;
use crate::calls::{Answer, Call};
use crate::filter::Rule;
use crate::handler::Handler;
use crate::ipc_objects::{self, is_own};
use crate::store_path::{Kind, StorePath};

#[derive(Clone, Copy)]
enum Action {
    /// The call's flags are at this index.
    Get(usize),
    /// The call's command is at this index.
    Control(usize),
    Use,
    OpenQueue,
    RemoveQueue,
}

/// Each call has its numbers on 32-bit x86 and ARM. On x86, the call 117 stands for all the System V calls.
const CALLS: [(c_long, Kind, Action, c_long, c_long); 13] = [
    (libc::SYS_shmget, Kind::Segment, Action::Get(2), 395, 307),
    (libc::SYS_shmctl, Kind::Segment, Action::Control(1), 396, 308),
    (libc::SYS_shmat, Kind::Segment, Action::Use, 397, 305),
    (libc::SYS_semget, Kind::Semaphores, Action::Get(2), 393, 299),
    (libc::SYS_semctl, Kind::Semaphores, Action::Control(2), 394, 300),
    (libc::SYS_semop, Kind::Semaphores, Action::Use, 117, 298),
    (libc::SYS_semtimedop, Kind::Semaphores, Action::Use, 117, 312),
    (libc::SYS_msgget, Kind::Messages, Action::Get(1), 399, 303),
    (libc::SYS_msgctl, Kind::Messages, Action::Control(1), 402, 304),
    (libc::SYS_msgsnd, Kind::Messages, Action::Use, 400, 301),
    (libc::SYS_msgrcv, Kind::Messages, Action::Use, 401, 302),
    (libc::SYS_mq_open, Kind::PosixQueue, Action::OpenQueue, 277, 274),
    (libc::SYS_mq_unlink, Kind::PosixQueue, Action::RemoveQueue, 278, 275),
];
const SEMTIMEDOP_TIME64: c_long = 420;
/// Keyrings belong to the user, and outlive the step. Container runtimes refuse these calls too.
const KEYRINGS: [(c_long, c_long, c_long); 3] =
    [(libc::SYS_add_key, 286, 309), (libc::SYS_request_key, 287, 310), (libc::SYS_keyctl, 288, 311)];

pub(crate) struct Ipc(pub StorePath);

impl Handler for Ipc {
    fn rules(&self) -> Vec<Rule> {
        let objects = CALLS.map(|(call, _, _, x86, arm)| [Rule::on(call), Rule::refuse_32_bit(x86, arm)]);
        let keys = KEYRINGS.map(|(call, x86, arm)| [Rule::on(call).fail(Errno::NOSYS), Rule::refuse_32_bit(x86, arm)]);
        objects
            .into_iter()
            .chain(keys)
            .flatten()
            .chain([Rule::refuse_32_bit(SEMTIMEDOP_TIME64, SEMTIMEDOP_TIME64)])
            .collect()
    }

    fn handle(&mut self, call: &Call, _: Option<&Access>) -> Option<Answer> {
        let (_, kind, action, ..) = CALLS.into_iter().find(|known| known.0 == call.number)?;
        Some(self.serve(call, kind, action).unwrap_or_else(Answer::Fail))
    }
}

impl Ipc {
    fn serve(&self, call: &Call, kind: Kind, action: Action) -> Result<Answer> {
        let (number, id) = (|at: usize| call.arguments[at] as i32, u64::from(call.arguments[0] as u32));
        match action {
            Action::Get(flags) => {
                self.get(kind, number(0), call.arguments[1], number(flags)).map(|id| Answer::Return(id as i64))
            }
            Action::OpenQueue => self.open_queue(call),
            Action::RemoveQueue => self.remove(kind, self.queue(call)?),
            // This asks for the system's limits, and names no object.
            Action::Control(command) if number(command) == libc::IPC_INFO => Ok(Answer::Resume),
            Action::Control(_) | Action::Use if !is_own(&self.0, kind, id) => Err(Errno::INVAL),
            Action::Control(command) if number(command) == libc::IPC_RMID => self.remove(kind, id),
            Action::Control(_) | Action::Use => Ok(Answer::Resume),
        }
    }

    fn get(&self, kind: Kind, key: i32, size: u64, flags: i32) -> Result<u64> {
        let is_private = key == libc::IPC_PRIVATE;
        let key = if is_private { key } else { (self.0.private(key) as i32 & i32::MAX).max(1) };
        if is_private || flags & libc::IPC_CREAT != 0 {
            match ipc_objects::get(kind, key, size, flags | libc::IPC_EXCL) {
                Err(Errno::EXIST) if flags & libc::IPC_EXCL == 0 => {}
                created => return self.record(kind, created?),
            }
        }
        let id = ipc_objects::get(kind, key, size, flags & !libc::IPC_CREAT)?;
        if is_own(&self.0, kind, id) { Ok(id) } else { Err(Errno::ACCESS) }
    }

    /// An object without a record would never be removed.
    fn record(&self, kind: Kind, id: u64) -> Result<u64> {
        self.0.add(kind, id).map(|()| id).or_else(|_| ipc_objects::remove(kind, id).and(Err(Errno::NOSPC)))
    }

    fn remove(&self, kind: Kind, id: u64) -> Result<Answer> {
        let result = ipc_objects::remove(kind, id)?;
        if kind != Kind::Segment || !is_own(&self.0, kind, id) {
            self.0.forget(kind, id);
        }
        Ok(Answer::Return(result))
    }

    fn queue(&self, call: &Call) -> Result<u64> {
        call.path(0).map(|name| self.0.private(name)).ok_or(Errno::NOENT)
    }

    fn open_queue(&self, call: &Call) -> Result<Answer> {
        let (id, flags) = (self.queue(call)?, call.arguments[1] as i32);
        let read = || call.memory(3, size_of::<libc::mq_attr>())?.try_into().ok();
        let attributes = (flags & libc::O_CREAT != 0 && call.arguments[3] != 0).then(|| read().ok_or(Errno::FAULT));
        let queue = ipc_objects::open_queue(id, flags, call.arguments[2], attributes.transpose()?)?;
        self.record(Kind::PosixQueue, id).map(|_| Answer::File(queue, libc::O_CLOEXEC))
    }
}
