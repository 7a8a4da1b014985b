//! Decides what the limits are, and whether a step has passed one.

use std::fmt;

use atta_text::english;

use super::capacity::Capacity;

pub(super) const MB: u64 = 1_000_000;
const DEFAULT_PROCESSES: u64 = 4096;
const DEFAULT_DISK_MB: u64 = 100_000;
/// Threads use up the same ids as processes, but one JVM or browser has dozens.
const THREADS_PER_PROCESS: u64 = 8;

/// The limits in the configuration.
#[derive(Debug, Clone, Copy, Default)]
pub struct WantedLimits {
    pub memory_mb: Option<u64>,
    pub processes: Option<u64>,
    pub disk_mb: Option<u64>,
    pub min_free_mb: u64,
}

/// An amount of memory in bytes, and a number of processes and threads.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Load {
    pub memory: u64,
    pub tasks: u64,
}

/// The limits of one step. Sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub(super) memory: u64,
    pub(super) processes: u64,
    pub(super) disk: u64,
    pub(super) min_free: u64,
    /// All steps of the worker share this. Equal parts for each slot would be too small for real builds.
    pub(super) room: Load,
}

/// The limit that a step has passed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Excess {
    Memory {
        mb: u64,
    },
    Processes {
        most: u64,
    },
    Threads {
        most: u64,
    },
    Disk {
        mb: u64,
    },
    /// The worker's steps together had too much memory, and this one had the most.
    AllMemory {
        mb: u64,
    },
    AllTasks {
        most: u64,
    },
    DiskNearlyFull {
        mb: u64,
    },
    /// The kernel ran out of memory before atta saw a limit passed.
    KilledByKernel,
}

impl Limits {
    pub fn new(wanted: WantedLimits, capacity: Capacity) -> Self {
        // The rest is for the worker, the reapers and the broker, and for what a step adds between two measurements.
        let without = |whole: u64, rest: u64| whole - rest.min(whole / 2);
        let room = Load {
            memory: without(capacity.memory, (capacity.memory / 8).clamp(256 * MB, 1000 * MB)),
            tasks: without(capacity.tasks, (capacity.tasks / 4).max(128)),
        };
        // Outside a container, the user's own programs need memory too.
        let usual = if capacity.is_container { room.memory } else { room.memory.min(capacity.memory / 4 * 3) };
        Self {
            memory: wanted.memory_mb.map_or(usual, |mb| mb.saturating_mul(MB)),
            processes: wanted.processes.unwrap_or(DEFAULT_PROCESSES.min(room.tasks)),
            disk: wanted.disk_mb.unwrap_or(DEFAULT_DISK_MB).saturating_mul(MB),
            min_free: wanted.min_free_mb.saturating_mul(MB),
            room,
        }
    }

    /// Describes the limits for `atta doctor`.
    pub fn summary(&self) -> String {
        let (memory_mb, processes) = (self.memory.min(self.room.memory) / MB, self.processes.min(self.room.tasks));
        let (disk_mb, all_mb, all_tasks) = (self.disk / MB, self.room.memory / MB, self.room.tasks);
        match cfg!(target_os = "linux") {
            true => english!("limits.summary", memory_mb, processes, disk_mb, all_mb, all_tasks),
            false => english!("limits.only_disk", disk_mb),
        }
    }

    /// Returns a warning for each configured limit that a step can never reach.
    pub fn misfits(&self) -> Vec<String> {
        let misfit =
            |key: &str, wanted: u64, most: u64| (wanted > most).then(|| english!("limits.misfit", key, wanted, most));
        let memory = misfit("memory_mb", self.memory / MB, self.room.memory / MB);
        memory.into_iter().chain(misfit("processes", self.processes, self.room.tasks)).collect()
    }

    /// Returns how much a step may add to `own`, while the worker's other steps stay as they are.
    pub(super) fn headroom(&self, processes: u64, own: Load, others: &[Load]) -> Load {
        let left = |limit: u64, of: fn(&Load) -> u64| limit.saturating_sub(others.iter().map(of).sum::<u64>());
        let memory = self.memory.min(left(self.room.memory, |load| load.memory));
        let tasks = self.threads().min(left(self.room.tasks, |load| load.tasks));
        Load {
            memory: memory.saturating_sub(own.memory),
            tasks: tasks.saturating_sub(own.tasks).min(self.processes.saturating_sub(processes)),
        }
    }

    fn threads(&self) -> u64 {
        self.processes.saturating_mul(THREADS_PER_PROCESS)
    }

    /// Judges a step. If the steps together do not fit, only the largest is at fault.
    pub(super) fn judge(&self, processes: u64, own: Load, others: &[Load]) -> Option<Excess> {
        let crowds = |of: fn(&Load) -> u64| {
            let others = others.iter().map(of);
            of(&own) + others.clone().sum::<u64>() > of(&self.room) && others.max() <= Some(of(&own))
        };
        Some(match () {
            () if crowds(|load| load.tasks) && self.processes >= processes.min(self.room.tasks) => {
                Excess::AllTasks { most: self.room.tasks }
            }
            () if processes > self.processes => Excess::Processes { most: self.processes },
            () if own.tasks > self.threads() => Excess::Threads { most: self.threads() },
            () if own.memory > self.memory && self.memory < self.room.memory => Excess::Memory { mb: self.memory / MB },
            () if crowds(|load| load.memory) => Excess::AllMemory { mb: self.room.memory / MB },
            () => return None,
        })
    }

    pub(super) fn judge_disk(&self, written: u64, free: u64) -> Option<Excess> {
        match () {
            () if written > self.disk => Some(Excess::Disk { mb: self.disk / MB }),
            () if fills_disk(self.min_free, written, free) => Some(Excess::DiskNearlyFull { mb: self.min_free / MB }),
            () => None,
        }
    }
}

/// A step that wrote little is not at fault for a full disk.
pub(super) fn fills_disk(min_free: u64, written: u64, free: u64) -> bool {
    free < min_free && written > min_free / 2
}

impl Excess {
    pub fn is_about_disk(self) -> bool {
        match self {
            Self::Disk { .. } | Self::DiskNearlyFull { .. } => true,
            Self::Memory { .. }
            | Self::Processes { .. }
            | Self::Threads { .. }
            | Self::AllMemory { .. }
            | Self::AllTasks { .. }
            | Self::KilledByKernel => false,
        }
    }
}

/// The text says what the step did, and lacks only its subject.
impl fmt::Display for Excess {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match *self {
            Self::Memory { mb } => english!("limits.memory", mb),
            Self::Processes { most } => english!("limits.processes", most),
            Self::Threads { most } => english!("limits.threads", most, each = THREADS_PER_PROCESS),
            Self::Disk { mb } => english!("limits.disk", mb),
            Self::AllMemory { mb } => english!("limits.all_memory", mb),
            Self::AllTasks { most } => english!("limits.all_tasks", most),
            Self::DiskNearlyFull { mb } => english!("limits.disk_nearly_full", mb),
            Self::KilledByKernel => english!("limits.killed_by_kernel"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: Capacity = Capacity { memory: 32_000 * MB, is_container: false, tasks: 32_768 };
    const CONTAINER: Capacity = Capacity { memory: 4000 * MB, is_container: true, tasks: 1000 };

    fn load(mb: u64, tasks: u64) -> Load {
        Load { memory: mb * MB, tasks }
    }

    #[test]
    fn the_defaults_leave_room_for_the_worker() {
        let tiny = Capacity { memory: 300 * MB, is_container: true, tasks: 100 };
        for (capacity, own, room) in [
            (MACHINE, load(24_000, 4096), load(31_000, 24_576)),
            (CONTAINER, load(3500, 750), load(3500, 750)),
            (tiny, load(150, 50), load(150, 50)),
        ] {
            let limits = Limits::new(WantedLimits::default(), capacity);
            assert_eq!((limits.memory, limits.processes, limits.room), (own.memory, own.tasks, room));
            assert_eq!(limits.misfits(), [""; 0]);
        }
    }

    #[test]
    fn a_step_may_reach_its_own_limits_but_not_pass_them() {
        let wanted = WantedLimits { memory_mb: Some(100), processes: Some(10), disk_mb: Some(5000), min_free_mb: 500 };
        let limits = Limits::new(wanted, MACHINE);
        assert_eq!(limits.judge(10, load(100, 80), &[load(20_000, 9000)]), None);
        assert_eq!(limits.judge(10, load(101, 80), &[]), Some(Excess::Memory { mb: 100 }));
        assert_eq!(limits.judge(11, load(100, 11), &[]), Some(Excess::Processes { most: 10 }));
        assert_eq!(limits.judge(1, load(100, 81), &[]), Some(Excess::Threads { most: 80 }));
        assert_eq!(limits.headroom(4, load(30, 4), &[]), load(70, 6));
        assert_eq!(limits.judge_disk(5000 * MB, 500 * MB), None);
        assert_eq!(limits.judge_disk(5001 * MB, 500 * MB), Some(Excess::Disk { mb: 5000 }));
        assert_eq!(limits.judge_disk(251 * MB, 499 * MB), Some(Excess::DiskNearlyFull { mb: 500 }));
        assert_eq!(limits.judge_disk(250 * MB, 0), None);
    }

    #[test]
    fn when_the_steps_do_not_fit_in_a_container_only_the_largest_ends() {
        let too_high = WantedLimits { memory_mb: Some(8000), processes: Some(2000), ..WantedLimits::default() };
        assert_eq!(Limits::new(too_high, CONTAINER).misfits().len(), 2);
        for limits in [WantedLimits::default(), too_high].map(|wanted| Limits::new(wanted, CONTAINER)) {
            let (memory, tasks) = (Some(Excess::AllMemory { mb: 3500 }), Some(Excess::AllTasks { most: 750 }));
            assert_eq!(limits.judge(1, load(3000, 700), &[load(500, 50)]), None);
            assert_eq!(limits.judge(1, load(9000, 1), &[]), memory);
            assert_eq!(limits.judge(800, load(1, 800), &[]), tasks);
            assert_eq!(limits.judge(1, load(1500, 1), &[load(1400, 1), load(700, 1)]), memory);
            assert_eq!(limits.judge(1, load(1400, 300), &[load(1500, 500), load(700, 1)]), None);
            assert_eq!(limits.judge(1, load(1, 500), &[load(1, 300)]), tasks);
            assert_eq!(limits.headroom(1, load(1000, 100), &[load(2000, 600)]), load(500, 50));
        }
    }
}
