//! Reads how much memory, and how many processes and threads, the worker's container or machine has.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use crate::processes::number;

/// The worker's cgroups and those above them, the innermost first. Any of them may have a limit.
pub(super) static CGROUPS: LazyLock<Vec<PathBuf>> =
    LazyLock::new(|| cgroups(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo")));

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Capacity {
    /// This is in bytes.
    pub(super) memory: u64,
    /// This is true if a cgroup allows less memory than the machine has.
    pub(super) is_container: bool,
    /// The kernel counts each thread as a task.
    pub(super) tasks: u64,
}

pub(super) fn read(file: impl AsRef<Path>) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

/// A file without a limit has `max` in cgroup v2, and a huge number in v1.
fn smallest(files: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    files.into_iter().filter_map(|file| number(&read(file), "")).min().unwrap_or(u64::MAX)
}

impl Capacity {
    pub fn here() -> Self {
        let memory = number(&read("/proc/meminfo"), "MemTotal:").map_or(u64::MAX, |kib| kib << 10);
        let tasks = smallest(["/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"]);
        let tasks = tasks.min(getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX));
        Self { memory, is_container: false, tasks }.within(&CGROUPS)
    }

    fn within(self, cgroups: &[PathBuf]) -> Self {
        let limit = |names: &[&str]| smallest(cgroups.iter().flat_map(|at| names.iter().map(|name| at.join(name))));
        // Above `memory.high`, the kernel slows down the whole cgroup, and so the worker too.
        let memory = limit(&["memory.max", "memory.high", "memory.limit_in_bytes"]);
        let tasks = self.tasks.min(limit(&["pids.max"]));
        Self { memory: self.memory.min(memory), is_container: memory < self.memory, tasks }
    }
}

/// Finds the folders of a process's cgroups for memory and for tasks, in both versions of cgroups.
fn cgroups(memberships: &str, mounts: &str) -> Vec<PathBuf> {
    let folders_in = |mount: &str| {
        let (place, source) = mount.split_once(" - ")?;
        let (place, source) = (Vec::from_iter(place.split(' ')), Vec::from_iter(source.split(' ')));
        let names = |list: &str, controller: &str| list.split(',').any(|name| name == controller);
        let controller = match source[..] {
            ["cgroup2", ..] => "",
            ["cgroup", _, options] => ["memory", "pids"].into_iter().find(|wanted| names(options, wanted))?,
            _ => return None,
        };
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            names(controllers, controller).then_some(Path::new(path))
        })?;
        // A container often has only its own cgroup mounted, while the path still starts at the machine's root.
        let below = own.strip_prefix(place.get(3)?).ok().filter(|below| !below.starts_with(".."));
        let mounted_at = Path::new(place.get(4)?);
        Some(Vec::from_iter(below.unwrap_or(Path::new("")).ancestors().map(|cgroup| mounted_at.join(cgroup))))
    };
    mounts.lines().filter_map(folders_in).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgroups_are_found_in_both_versions_and_in_containers() {
        let v2 = |root: &str| format!("30 23 0:26 {root} /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
        let v1 = |root: &str| {
            let mount = |name: &str| format!("40 36 0:36 {root} /cg/{name} ro - cgroup cgroup rw,{name}\n");
            ["cpu,cpuacct", "memory", "pids"].map(mount).concat() + "25 1 8:1 / / rw - ext4 /dev/sda rw"
        };
        for (memberships, mounts, folders) in [
            ("0::/user.slice/a:b.scope", v2("/"), &["/cg/user.slice/a:b.scope", "/cg/user.slice", "/cg"][..]),
            ("0::/", v2("/"), &["/cg"]),
            ("0::/../other", v2("/"), &["/cg"]),
            ("0::/pods/a/b", v2("/pods/a"), &["/cg/b", "/cg"]),
            ("5:cpu,cpuacct:/x\n4:memory:/a\n3:pids:/\n0::/y", v1("/"), &["/cg/memory/a", "/cg/memory", "/cg/pids"]),
            ("4:memory:/docker/1\n3:pids:/elsewhere", v1("/docker/1"), &["/cg/memory", "/cg/pids"]),
            ("", String::new(), &[]),
        ] {
            assert_eq!(cgroups(memberships, &mounts), Vec::from_iter(folders.iter().map(PathBuf::from)));
        }
    }

    #[test]
    fn the_smallest_limit_of_any_cgroup_counts() {
        let machine = Capacity { memory: 8000, is_container: false, tasks: 500 };
        let within = |files: &[(&str, &str)]| {
            let outer = tempfile::tempdir().unwrap();
            fs::create_dir(outer.path().join("inner")).unwrap();
            files.iter().for_each(|(file, text)| fs::write(outer.path().join(file), text).unwrap());
            machine.within(&["missing", "inner", ""].map(|name| outer.path().join(name)))
        };
        let unlimited =
            [("memory.max", "max\n"), ("pids.max", "max\n"), ("memory.limit_in_bytes", "9223372036854771712\n")];
        assert_eq!(within(&unlimited), machine);
        let container = Capacity { memory: 2000, is_container: true, tasks: 100 };
        assert_eq!(
            within(&[("inner/memory.max", "4000\n"), ("memory.max", "2000\n"), ("pids.max", "100\n")]),
            container
        );
        assert_eq!(within(&[("inner/memory.limit_in_bytes", "2000\n"), ("inner/pids.max", "100\n")]), container);
    }
}
