//! Lists the processes of this machine.

use rustix::process::Pid;

/// Returns each process with its parent.
pub(crate) fn all() -> impl Iterator<Item = (Pid, Pid)> {
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name in parentheses may contain any character. The state and the parent follow it.
        let parent = String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
        Some((pid, Pid::from_raw(parent)?))
    })
}
