//! Finds the descendants of a process, and sends signals to them. It finds none on a system without `/proc`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, getpgid, getsid, kill_process, kill_process_group};

/// Some kernels are built without these lists. The parent of every process on the machine must then be read.
static LISTS_CHILDREN: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

/// Returns the text of a file under `/proc/PID`, which is empty if the process has ended.
pub(crate) fn read(pid: Pid, file: &str) -> String {
    // A process may have any bytes in its name.
    String::from_utf8_lossy(&fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).unwrap_or_default()).into_owned()
}

/// Returns the number after `name` in a text such as `Threads: 3` or `oom_kill 0`, which has one name in each line.
pub(crate) fn number(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// Returns the field at `index` in `/proc/PID/stat`, where the state has index 0.
pub(crate) fn stat_field(pid: Pid, index: usize) -> Option<String> {
    // The name in parentheses may contain any character.
    Some(read(pid, "stat").rsplit_once(") ")?.1.split(' ').nth(index)?.to_owned())
}

fn parse(pid: &str) -> Option<Pid> {
    Pid::from_raw(pid.parse().ok()?)
}

fn pids_in(folder: &str) -> impl Iterator<Item = Pid> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| parse(entry.ok()?.file_name().to_str()?))
}

/// Returns each process with its parent.
pub(crate) fn all() -> impl Iterator<Item = (Pid, Pid)> {
    pids_in("/proc").filter_map(|pid| Some((pid, parse(&stat_field(pid, 1)?)?)))
}

pub(crate) struct Member {
    pub pid: Pid,
    /// The first thread may have exited, and `/proc` then shows the memory and the files only under the others.
    pub threads: Vec<Pid>,
    /// This is the parent's thread, if the process is that thread's newest child.
    pub newest_of: Option<Pid>,
}

/// Visits the descendants of some processes. Each comes before its own children.
pub(crate) struct Descendants {
    unvisited: Vec<(Pid, Option<Pid>)>,
    by_parent: Option<HashMap<Pid, Vec<Pid>>>,
}

impl Descendants {
    pub fn of(roots: &[Pid]) -> Self {
        let by_parent = (!*LISTS_CHILDREN).then(|| {
            let mut by_parent = HashMap::<Pid, Vec<Pid>>::new();
            all().for_each(|(pid, parent)| by_parent.entry(parent).or_default().push(pid));
            by_parent
        });
        let mut descendants = Self { unvisited: Vec::new(), by_parent };
        roots.iter().for_each(|root| drop(descendants.visit(*root)));
        descendants
    }

    /// Returns the processes that are known and not yet visited. At first, these are the roots' children.
    pub fn unvisited(&self) -> impl ExactSizeIterator<Item = Pid> {
        self.unvisited.iter().map(|(pid, _)| *pid)
    }

    /// Adds the children of a process, and returns its threads.
    fn visit(&mut self, pid: Pid) -> Vec<Pid> {
        let threads: Vec<Pid> = pids_in(&format!("/proc/{}/task", pid.as_raw_pid())).collect();
        for thread in &threads {
            let children: Vec<Pid> = match &mut self.by_parent {
                Some(by_parent) => by_parent.remove(thread).unwrap_or_default(),
                None => {
                    read(pid, &format!("task/{}/children", thread.as_raw_pid())).split(' ').filter_map(parse).collect()
                }
            };
            let newest = children.last();
            self.unvisited.extend(children.iter().map(|child| (*child, (Some(child) == newest).then_some(*thread))));
        }
        threads
    }
}

impl Iterator for Descendants {
    type Item = Member;

    fn next(&mut self) -> Option<Member> {
        let (pid, newest_of) = self.unvisited.pop()?;
        Some(Member { pid, threads: self.visit(pid), newest_of })
    }
}

/// Sends a signal to a descendant, and to its group if that has only descendants. A signal to a group also reaches the
/// processes that it is just starting.
fn signal_with_group(pid: Pid, signal: Signal) {
    // A command may join any group of the worker's session. A session that it started has no other members.
    let has_own_session = getsid(Some(pid)).is_ok_and(|session| getsid(None).is_ok_and(|own| own != session));
    let group = getpgid(Some(pid)).ok().filter(|group| *group == pid || has_own_session);
    let _ = group.map_or_else(|| kill_process(pid, signal), |group| kill_process_group(group, signal));
}

/// Stops processes while `judge` runs. They go on only if it finds nothing, because they are otherwise about to be killed.
pub(crate) fn while_stopped<T>(processes: &[Pid], judge: impl FnOnce() -> Option<T>) -> Option<T> {
    processes.iter().for_each(|pid| signal_with_group(*pid, Signal::STOP));
    let found = judge();
    if found.is_none() {
        processes.iter().for_each(|pid| signal_with_group(*pid, Signal::CONT));
    }
    found
}

/// Kills the descendants that can be found in one pass. Their children are read first, because they then get another
/// parent.
pub(crate) fn kill_descendants(roots: &[Pid]) {
    let descendants = Descendants::of(roots);
    descendants.unvisited().for_each(|pid| signal_with_group(pid, Signal::STOP));
    descendants.for_each(|member| signal_with_group(member.pid, Signal::KILL));
}
