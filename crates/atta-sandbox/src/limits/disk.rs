//! Follows the disk space that a step uses.
//!
//! Walking the step's folders takes long. So this happens only when the file systems' totals have moved so far that the
//! step could be over a limit.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::statvfs;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::drift::Drift;
use super::rules::{Excess, Limits};
use super::written::{Folders, Survey, Written};
use crate::journal::{Journal, SMALLEST_FILE};
use crate::processes::{Descendants, while_stopped};

/// A walk may take this part of the time at most, unless the disk is nearly full.
const REST_FACTOR: u32 = 20;
/// Another program may free exactly what the step writes. So the folders are also walked now and then.
const ROUTINE: Duration = Duration::from_secs(20);

pub(super) struct Disk {
    limits: Limits,
    folders: Folders,
    since: SystemTime,
    journal: PathBuf,
    /// Each device has one of its folders here.
    devices: BTreeMap<u64, PathBuf>,
    used: Drift,
    /// The bytes that the step had written at the last walk.
    known: u64,
    walk: Option<JoinHandle<(Written, Duration)>>,
    last_walk: (Instant, Duration),
}

/// The space that must stay free on the disk that has atta's state.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Reserve {
    pub device: u64,
    bytes: u64,
}

#[cfg(target_os = "linux")]
impl Reserve {
    pub fn is_taken_by(self, added: u64, free: u64) -> bool {
        super::rules::fills_disk(self.bytes, added, free.saturating_sub(added))
    }
}

pub(crate) fn free_bytes(path: &Path) -> u64 {
    // A file system without a size reports no blocks at all.
    let disk = statvfs(path).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn used(devices: &BTreeMap<u64, PathBuf>) -> u64 {
    let used = devices.values().filter_map(|folder| statvfs(folder).ok()).map(|disk| {
        let files = disk.f_files.saturating_sub(disk.f_ffree).saturating_mul(SMALLEST_FILE);
        files.saturating_add(disk.f_blocks.saturating_sub(disk.f_bfree).saturating_mul(disk.f_frsize))
    });
    used.fold(0, u64::saturating_add)
}

impl Disk {
    pub fn new(limits: Limits, folders: Folders, since: SystemTime, journal: PathBuf) -> Self {
        let devices =
            folders.all().filter_map(|folder| Some((folder.metadata().ok()?.dev(), folder.clone()))).collect();
        let (used, last_walk) = (Drift::from(used(&devices)), (Instant::now(), Duration::ZERO));
        Self { limits, folders, since, journal, devices, used, known: 0, walk: None, last_walk }
    }

    /// Judges the last walk, and starts the next if it is due. With `waits`, it judges the folders as they are now.
    pub fn judge(&mut self, reapers: &[Pid], waits: bool) -> Option<Excess> {
        self.used.follow(used(&self.devices));
        if let Some(excess) = self.finish_walk(waits) {
            return Some(excess);
        }
        let moved = self.used.moved;
        let feared = self.limits.judge_disk(self.known.saturating_add(moved), self.free());
        let (rested, cost) = (self.last_walk.0.elapsed(), self.last_walk.1);
        if feared.is_some() && !waits && self.free() < self.limits.min_free {
            // The step could fill the rest of the disk during the walk.
            let processes = Vec::from_iter(Descendants::of(reapers).map(|member| member.pid));
            return while_stopped(&processes, || self.judge(reapers, true));
        }
        let is_due = match feared {
            Some(_) => waits || rested >= cost * REST_FACTOR,
            None => !waits && moved > 0 && rested >= ROUTINE.max(cost * 1000),
        };
        if is_due && self.walk.is_none() {
            self.start_walk(reapers.to_vec());
        }
        self.finish_walk(waits)
    }

    fn free(&self) -> u64 {
        self.folders.private.first().map_or(u64::MAX, |folder| free_bytes(folder))
    }

    /// Judges a reservation that the reaper has refused, because the disk would have been nearly full.
    pub fn judge_refused(&self, bytes: u64) -> Option<Excess> {
        self.limits.judge_disk(bytes, 0)
    }

    pub fn reserve(&self) -> Reserve {
        let folder = self.folders.private.first().and_then(|folder| folder.metadata().ok());
        Reserve { device: folder.map_or(0, |folder| folder.dev()), bytes: self.limits.min_free }
    }

    /// The walk has its own thread, so that memory and processes are still measured meanwhile.
    fn start_walk(&mut self, reapers: Vec<Pid>) {
        let (folders, since, journal, devices) =
            (self.folders.clone(), self.since, self.journal.clone(), self.devices.clone());
        let walk = move || {
            let started = Instant::now();
            let threads = Vec::from_iter(Descendants::of(&reapers).filter_map(|member| member.threads.last().copied()));
            let survey = Survey { folders: &folders, since, journal: Journal::read(&journal) };
            (survey.run(&threads, |_, file| devices.contains_key(&file.dev())), started.elapsed())
        };
        self.walk = Builder::new().name("step-disk".into()).spawn(walk).ok().inspect(|_| self.used.moved = 0);
    }

    fn finish_walk(&mut self, waits: bool) -> Option<Excess> {
        let (written, cost) = self.walk.take_if(|walk| waits || walk.is_finished())?.join().ok()?;
        let hidden = if written.is_incomplete { self.used.growth() } else { 0 };
        (self.known, self.last_walk) = (written.bytes().max(hidden), (Instant::now(), cost));
        self.limits.judge_disk(self.known, self.free())
    }
}
