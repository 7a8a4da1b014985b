//! Measures the memory of a step: what its processes hold, and its files and segments that live in memory.
//!
//! Pages of files on a disk do not count, because the kernel can drop them. Swapped pages do.

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use rustix::process::Pid;

use super::capacity;
use super::written::{Folders, Survey};
use crate::files::FileId;
use crate::journal::Journal;
use crate::processes::{Member, number, read, stat_field};
use crate::store_path::{Kind, StorePath};

/// A process has this flag from its fork until it executes a program.
const NOT_YET_EXECUTED: u64 = 0x40;

fn bytes(text: &str, names: &[&str]) -> u64 {
    names.iter().filter_map(|name| number(text, name)).sum::<u64>() << 10
}

/// Returns the machine's memory that processes hold, and that is in shared memory or on a tmpfs.
pub(super) fn machine_levels() -> (u64, u64) {
    let text = capacity::read("/proc/meminfo");
    let swapped = bytes(&text, &["SwapTotal:"]).saturating_sub(bytes(&text, &["SwapFree:"]));
    (bytes(&text, &["AnonPages:", "PageTables:"]) + swapped, bytes(&text, &["Shmem:"]))
}

/// Returns a process's memory with all the pages that it shares. This is cheap to read.
pub(super) fn at_most(member: &Member) -> u64 {
    let status = member.threads.last().map(|thread| read(*thread, "status")).unwrap_or_default();
    bytes(&status, &["RssAnon:", "RssShmem:", "VmSwap:", "VmPTE:", "HugetlbPages:"])
}

/// Returns a process's memory, with only its part of each shared page, and without the pages of `objects`.
pub(super) fn exactly(member: &Member, objects: &Objects) -> u64 {
    let Some(&thread) = member.threads.last().filter(|_| !borrows_memory(member)) else { return 0 };
    let totals = read(thread, "smaps_rollup");
    if number(&totals, "Pss_Anon:").is_none() {
        // The process has made itself unreadable, or has just ended.
        return at_most(member);
    }
    let shared = match bytes(&totals, &["Pss_Shmem:"]) {
        0 => 0,
        shared => shared.saturating_sub(objects.mapped_in(&read(thread, "smaps"))),
    };
    shared
        + bytes(&totals, &["Pss_Anon:", "SwapPss:", "Private_Hugetlb:"])
        + bytes(&read(thread, "status"), &["VmPTE:"])
}

/// After `vfork`, a child shows all of its waiting parent's memory as its own.
fn borrows_memory(member: &Member) -> bool {
    let flags = || stat_field(member.pid, 6)?.parse::<u64>().ok();
    member.newest_of.is_some_and(|parent| stat_field(parent, 0).as_deref() == Some("D"))
        && flags().is_some_and(|flags| flags & NOT_YET_EXECUTED != 0)
}

/// The memory that stays in use even if no process maps it: files on a tmpfs, memfds and System V segments.
#[derive(Default)]
pub(super) struct Objects {
    pub bytes: u64,
    /// This is true if more may be in a folder that cannot be listed.
    pub is_incomplete: bool,
    files: HashMap<FileId, u64>,
    segments: HashMap<u64, u64>,
}

fn is_in_memory(path: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    rustix::fs::statfs(path).is_ok_and(|system| system.f_type as u32 == TMPFS)
}

impl Objects {
    pub fn measure(folders: &Folders, since: SystemTime, store: &StorePath, members: &[Member]) -> Self {
        let mut folders = folders.clone();
        folders.private.extend(store.own_folders());
        folders.private.retain(|folder| is_in_memory(folder));
        folders.shared.retain(|folder| is_in_memory(folder));
        let journal = folders.all().next().and_then(|_| Journal::read(&store.journal()));
        let threads = Vec::from_iter(members.iter().filter_map(|member| member.threads.last().copied()));
        let written = Survey { folders: &folders, since, journal }.run(&threads, |link, _| is_in_memory(link));
        let is_own = |id: u64, creator: u64| {
            let is_creator = |member: &Member| Some(member.pid) == Pid::from_raw(creator as i32);
            store.creator(Kind::Segment, id) == Some(creator) || members.iter().any(is_creator)
        };
        let segments = segments(&capacity::read("/proc/sysvipc/shm"), is_own);
        Self {
            bytes: written.bytes() + segments.values().sum::<u64>(),
            is_incomplete: written.is_incomplete,
            files: written.large,
            segments,
        }
    }

    /// Returns how much of a process's shared memory is in these objects, given the text of its `smaps`.
    fn mapped_in(&self, maps: &str) -> u64 {
        let (mut is_object, mut total) = (false, 0_u64);
        for line in maps.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [range, access, _, device, inode, ref name @ ..] if range.contains('-') => {
                    let is_segment = name.first().is_some_and(|name| name.starts_with("/SYSV"));
                    is_object = access.ends_with('s') && self.has(device, inode, is_segment) == Some(true);
                }
                _ if is_object => total += bytes(line, &["Pss:"]),
                _ => {}
            }
        }
        total
    }

    fn has(&self, device: &str, inode: &str, is_segment: bool) -> Option<bool> {
        let ((major, minor), inode) = (device.split_once(':')?, inode.parse().ok()?);
        let device = rustix::fs::makedev(u32::from_str_radix(major, 16).ok()?, u32::from_str_radix(minor, 16).ok()?);
        // A segment's inode is its id.
        Some(if is_segment {
            self.segments.contains_key(&inode)
        } else {
            self.files.contains_key(&(device as _, inode))
        })
    }
}

/// Returns the id and the bytes in use of each segment in the kernel's table that `is_own` accepts.
fn segments(table: &str, is_own: impl Fn(u64, u64) -> bool) -> HashMap<u64, u64> {
    let segment = |line: &str| match line.split_whitespace().map(|cell| cell.parse().ok()).collect::<Vec<_>>()[..] {
        [_, Some(id), _, _, Some(creator), .., Some(resident), Some(swapped)] if is_own(id, creator) => {
            Some((id, resident + swapped))
        }
        _ => None,
    };
    table.lines().filter_map(segment).collect()
}
