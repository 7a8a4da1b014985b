//! Makes the kernel choose a step when it runs out of memory, and notices when it has done so.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::process::Pid;

use super::capacity::{CGROUPS, read};
use crate::processes::{Member, number};

const KILLED_STATUS: i32 = 128 + 9;

/// This file counts the kernel's kills, in the worker's cgroup or else on the whole machine.
static COUNTER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut files = CGROUPS.iter().flat_map(|at| ["memory.events", "memory.oom_control"].map(|name| at.join(name)));
    files.find(|file| file.exists()).unwrap_or_else(|| "/proc/vmstat".into())
});

pub(super) fn kills() -> u64 {
    number(&read(&*COUNTER), "oom_kill ").unwrap_or(0)
}

/// Calls `start`, whose child processes are then the first that the kernel kills for memory.
pub(crate) fn as_first_victim<T>(start: impl FnOnce() -> T) -> T {
    // The child inherits the score. It could not set its own, because `/proc` is read-only in the sandbox.
    const SCORE: &str = "/proc/self/oom_score_adj";
    let (usual, file) = (read(SCORE), File::options().write(true).open(SCORE));
    let set = |score: &str| file.as_ref().map(|file| file.write_at(score.as_bytes(), 0)).is_ok();
    set("1000");
    let started = start();
    set(&usual);
    started
}

/// The kernel does not say which process it killed. It chooses the largest, so this follows the step's largest process.
pub(super) struct Kills {
    at_start: u64,
    known: u64,
    largest: Option<Pid>,
    lost_largest: bool,
}

impl Kills {
    pub fn from(count: u64) -> Self {
        Self { at_start: count, known: count, largest: None, lost_largest: false }
    }

    pub fn follow(&mut self, count: u64, members: &[Member], largest: Option<Pid>) {
        let is_gone = members.iter().all(|member| Some(member.pid) != self.largest);
        self.lost_largest |= count > self.known && is_gone;
        (self.known, self.largest) = (count, largest);
    }

    /// Returns true if a kill is the likely cause of a command's exit status.
    pub fn explain(&self, status: i32) -> bool {
        (self.lost_largest && status != 0) || (self.known > self.at_start && status == KILLED_STATUS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kill_is_blamed_only_if_the_step_fails_and_seems_to_be_its_victim() {
        let pid = Pid::from_raw(7).unwrap();
        let alive = [Member { pid, threads: vec![pid], newest_of: None }];
        let explained = |count: u64, members: &[Member]| {
            let mut kills = Kills::from(3);
            kills.follow(3, &alive, Some(pid));
            kills.follow(count, members, None);
            kills.follow(count, &[], None);
            [0, 1, KILLED_STATUS].map(|status| kills.explain(status))
        };
        assert_eq!(explained(3, &[]), [false, false, false]);
        assert_eq!(explained(4, &[]), [false, true, true]);
        assert_eq!(explained(4, &alive), [false, false, true]);
    }
}
