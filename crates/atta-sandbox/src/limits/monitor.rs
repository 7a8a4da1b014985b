//! Follows the memory and the processes of a step, and compares them with its limits and with the worker's other steps.
//!
//! Most ticks read only the machine's totals. The step itself is measured once a second, and whenever those totals
//! have moved so far that it could be near a limit.

use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustix::process::Pid;

use super::capacity::read;
use super::drift::Drift;
use super::memory::{self, Objects};
use super::oom::{self, Kills};
use super::rules::{Excess, Limits, Load, MB};
use super::written::Folders;
use crate::processes::{Descendants, Member, while_stopped};
use crate::store_path::StorePath;

const ROUTINE: Duration = Duration::from_secs(1);
/// A step is measured after this much growth, so that its largest process is known if the kernel kills it.
const LARGE_MOVE: u64 = 256 * MB;
/// Measuring memory may take this part of the time at most, while the machine's total stays nearly the same.
const REST_FACTOR: u32 = 20;
/// With more tasks than this ready to run, this thread would get too little time to count them.
static CROWD: LazyLock<u64> =
    LazyLock::new(|| 32 + 8 * std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64));

/// The last measurements of the worker's steps.
static STEPS: Mutex<Vec<Weak<Mutex<Share>>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Default)]
struct Share {
    load: Load,
    /// If this is false, the load may count shared pages several times.
    is_exact: bool,
}

/// Returns how many of the machine's tasks are ready to run, and how many there are.
fn machine_tasks() -> Option<(u64, u64)> {
    let text = read("/proc/loadavg");
    let (running, all) = text.split(' ').nth(3)?.split_once('/')?;
    Some((running.parse().ok()?, all.parse().ok()?))
}

pub(super) struct Monitor {
    limits: Limits,
    folders: Folders,
    since: SystemTime,
    store: StorePath,
    share: Arc<Mutex<Share>>,
    processes: u64,
    objects: Objects,
    kills: Kills,
    /// These follow the machine's tasks, all its memory, and its shared memory alone.
    tasks: Drift,
    memory: Drift,
    shared: Drift,
    last_look: (Instant, Duration),
}

impl Monitor {
    pub fn new(limits: Limits, folders: Folders, since: SystemTime, store: StorePath) -> Self {
        let (share, (held, shared)) = (Arc::default(), memory::machine_levels());
        STEPS.lock().retain(|step| step.strong_count() > 0);
        STEPS.lock().push(Arc::downgrade(&share));
        Self {
            limits,
            folders,
            since,
            store,
            share,
            processes: 0,
            objects: Objects::default(),
            kills: Kills::from(oom::kills()),
            tasks: Drift::from(machine_tasks().unwrap_or_default().1),
            memory: Drift::from(held + shared),
            shared: Drift::from(shared),
            last_look: (Instant::now(), Duration::ZERO),
        }
    }

    fn others(&self) -> Vec<Share> {
        let steps = Vec::from_iter(STEPS.lock().iter().filter_map(Weak::upgrade));
        steps.iter().filter(|share| !Arc::ptr_eq(share, &self.share)).map(|share| *share.lock()).collect()
    }

    fn headroom(&self, own: Load) -> Load {
        self.limits.headroom(self.processes, own, &Vec::from_iter(self.others().iter().map(|other| other.load)))
    }

    /// Returns how long to wait for the next tick.
    pub fn pace(&self) -> Duration {
        let own = self.share.lock().load;
        let headroom = self.headroom(own);
        Duration::from_millis(if headroom.memory < 2000 * MB || headroom.tasks < 1000 { 20 } else { 50 })
    }

    /// Judges the step if it is due. `status` is that of a command that has just exited.
    pub fn judge(&mut self, reapers: &[Pid], status: Option<i32>) -> Option<Excess> {
        let (running, tasks) = machine_tasks().unwrap_or_default();
        let is_crowded = self.tasks.follow(tasks) > *CROWD / 2 && running > *CROWD;
        // A fork loop would outrun the count. So the step is paused, although another program may be the cause.
        let paused = if is_crowded { Vec::from_iter(Descendants::of(reapers).unvisited()) } else { Vec::new() };
        let excess = while_stopped(&paused, || {
            let (held, shared) = memory::machine_levels();
            self.memory.follow(held + shared);
            self.shared.follow(shared);
            (is_crowded || status.is_some() || self.is_due()).then(|| self.look(reapers)).flatten()
        });
        excess.or(status.filter(|status| self.kills.explain(*status)).map(|_| Excess::KilledByKernel))
    }

    fn is_due(&self) -> bool {
        let own = self.share.lock().load;
        let (headroom, rested) = (self.headroom(own), self.last_look.0.elapsed());
        let is_near = self.memory.moved >= headroom.memory / 2 || self.tasks.moved > headroom.tasks / 2;
        self.memory.moved > LARGE_MOVE
            || self.tasks.moved > headroom.tasks.max(*CROWD)
            || (rested >= self.last_look.1 * REST_FACTOR && (is_near || rested >= ROUTINE))
            || (is_near && rested >= ROUTINE)
    }

    fn look(&mut self, reapers: &[Pid]) -> Option<Excess> {
        let started = Instant::now();
        (self.memory.moved, self.tasks.moved) = (0, 0);
        let excess = self.count(reapers).map_or_else(Some, |members| {
            // Processes that exit meanwhile leave their shared pages to the others, so a first result may be too high.
            self.weigh(&members).and_then(|_| self.weigh(&members))
        });
        self.last_look = (Instant::now(), started.elapsed());
        excess
    }

    /// Lists the step's processes, and stops as soon as they are too many.
    fn count(&mut self, reapers: &[Pid]) -> Result<Vec<Member>, Excess> {
        let others = Vec::from_iter(self.others().iter().map(|other| Load { memory: 0, ..other.load }));
        let (mut descendants, mut members, mut threads) = (Descendants::of(reapers), Vec::new(), 0);
        loop {
            let unvisited = descendants.unvisited().len() as u64;
            self.processes = members.len() as u64 + unvisited;
            let own = Load { memory: 0, tasks: threads + unvisited };
            self.limits.judge(self.processes, own, &others).map_or(Ok(()), Err)?;
            let Some(member) = descendants.next() else { return Ok(members) };
            threads += member.threads.len() as u64;
            // A process without threads has ended since its parent listed it.
            members.extend((!member.threads.is_empty()).then_some(member));
        }
    }

    fn weigh(&mut self, members: &[Member]) -> Option<Excess> {
        if self.shared.moved > MB {
            (self.objects, self.shared.moved) = (Objects::measure(&self.folders, self.since, &self.store, members), 0);
            if self.objects.is_incomplete {
                self.objects.bytes = self.objects.bytes.max(self.shared.growth());
            }
        }
        let sizes = Vec::from_iter(members.iter().map(|member| (memory::at_most(member), member.pid)));
        self.kills.follow(oom::kills(), members, sizes.iter().max_by_key(|(size, _)| *size).map(|(_, pid)| *pid));
        let tasks = members.iter().map(|member| member.threads.len() as u64).sum();
        let mut load = Load { memory: self.objects.bytes + sizes.iter().map(|(size, _)| size).sum::<u64>(), tasks };
        // For an exact figure, the kernel must visit each page.
        let is_exact = self.headroom(load).memory == 0;
        if is_exact {
            load.memory =
                self.objects.bytes + members.iter().map(|member| memory::exactly(member, &self.objects)).sum::<u64>();
        }
        *self.share.lock() = Share { load, is_exact };
        // The other steps see the same lack of room, and make their figures exact too.
        let certain = |other: &Share| if other.is_exact { other.load } else { Load { memory: 0, ..other.load } };
        self.limits.judge(self.processes, load, &Vec::from_iter(self.others().iter().map(certain)))
    }
}
