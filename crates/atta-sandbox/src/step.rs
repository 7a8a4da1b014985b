//! The commands of one step, which may reach each other's ports.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::Pid;

/// A running command's reaper, with the ports that other processes opened for that command.
type Running = (Pid, Vec<u16>);

#[derive(Clone, Default)]
pub struct Step(Arc<Mutex<Vec<Running>>>);

/// A command belongs to its step until this is dropped.
pub(crate) struct Member {
    step: Step,
    reaper: Pid,
}

impl Step {
    fn members(&self) -> MutexGuard<'_, Vec<Running>> {
        self.0.lock()
    }

    pub(crate) fn join(&self, reaper: Pid, ports: Vec<u16>) -> Member {
        self.members().push((reaper, ports));
        Member { step: self.clone(), reaper }
    }

    /// Seatbelt lets a command reach all of loopback.
    #[cfg(not(target_os = "linux"))]
    pub fn owns(&self, address: std::net::SocketAddr) -> bool {
        address.ip().is_loopback()
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn lists_port(&self, port: u16) -> bool {
        self.members().iter().any(|(_, ports)| ports.contains(&port))
    }

    /// Returns true if a process of a command other than `asker` has this socket. That command need not be confined.
    #[cfg(target_os = "linux")]
    pub(crate) fn has_socket(&self, asker: Option<Pid>, inode: u64) -> bool {
        let others: Vec<Pid> =
            self.members().iter().map(|(reaper, _)| *reaper).filter(|pid| Some(*pid) != asker).collect();
        !others.is_empty() && family(&others).into_iter().flat_map(sockets_of).any(|(found, _)| found == inode)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.step.members().retain(|(reaper, _)| *reaper != self.reaper);
    }
}

/// Returns these processes, and then all their descendants.
#[cfg(target_os = "linux")]
pub(crate) fn family(roots: &[Pid]) -> Vec<Pid> {
    let (processes, mut family, mut next): (Vec<(Pid, Pid)>, _, _) =
        (crate::processes::all().collect(), roots.to_vec(), 0);
    while let Some(&pid) = family.get(next) {
        family.extend(processes.iter().filter(|(_, parent)| *parent == pid).map(|(child, _)| *child));
        next += 1;
    }
    family
}

/// Returns the inode of each socket of a process, with the process and the descriptor.
#[cfg(target_os = "linux")]
pub(crate) fn sockets_of(process: Pid) -> impl Iterator<Item = (u64, (u32, i32))> {
    let process = process.as_raw_pid() as u32;
    std::fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten().filter_map(move |entry| {
        let link = entry.path().read_link().ok()?;
        let inode = link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()?;
        Some((inode, (process, entry.file_name().to_str()?.parse().ok()?)))
    })
}
