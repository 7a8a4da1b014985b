//! Confines commands on Linux. Landlock needs no privileges, so it also works in a hardened pod.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use crate::Policy;
use crate::policy::LANDLOCK_ABI;
use crate::shm_folder::SHM;

/// Below this ABI, files could not be moved between folders, and almost every build would fail.
const MOVES: i64 = 2;
const TRUNCATION: i64 = 3;
const TCP: i64 = 4;
const SIGNALS: i64 = 6;
/// This is also the newest ABI that atta uses.
const UNIX_SOCKETS: i64 = 9;

static VERSION: LazyLock<i64> = LazyLock::new(|| {
    // SAFETY: with this flag, the call only returns the version.
    let kernel = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_usize) };
    let held = std::env::var(LANDLOCK_ABI).ok().and_then(|held| held.trim().parse().ok());
    held.unwrap_or(UNIX_SOCKETS).min(UNIX_SOCKETS).min(kernel as _)
});

pub(crate) fn guards_tcp() -> bool {
    *VERSION >= TCP
}

pub(crate) fn guards_unix_sockets() -> bool {
    *VERSION >= UNIX_SOCKETS
}

pub(crate) fn gaps(is_closed: bool) -> Result<Vec<&'static str>, &'static str> {
    if *VERSION < MOVES {
        return Err("this kernel has no usable Landlock (Linux 5.19 or later, with it enabled)");
    }
    let gaps = [
        (*VERSION < TRUNCATION, "emptying your files"),
        (*VERSION < SIGNALS, "signals to your processes"),
        (crate::calls::OBSTACLE.is_some(), "/dev/shm, System V objects and keyrings"),
        (!is_closed && !guards_unix_sockets(), "connections to Unix sockets, such as Docker's or an SSH agent's"),
    ];
    Ok(gaps.into_iter().filter_map(|(open, what)| open.then_some(what)).collect())
}

/// Only the reaper may call this, because the child allocates memory before it executes the program.
pub(crate) fn confined(program: &str, policy: &Policy, is_closed: bool) -> io::Result<Command> {
    let mut ruleset = Some(ruleset(policy, is_closed).map_err(io::Error::other)?);
    let restrict = move || {
        // The worker may have inherited an open socket or file from the program that started it.
        // SAFETY: this only marks descriptors, so that `exec` closes them.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
        // Root could otherwise read other processes' environments. With `no_new_privs`, exec cannot regain
        // capabilities.
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        match ruleset.take().map(RulesetCreated::restrict_self) {
            Some(Ok(status)) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
            _ => Err(rustix::io::Errno::NOSYS.into()),
        }
    };
    let mut command = Command::new(program);
    // SAFETY: the reaper's other thread is idle at the fork, and the C library keeps its allocator usable in the child.
    unsafe { command.pre_exec(restrict) };
    Ok(command)
}

fn ruleset(policy: &Policy, is_closed: bool) -> Result<RulesetCreated, landlock::RulesetError> {
    let abi = ABI::from(*VERSION as i32);
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if *VERSION >= SIGNALS {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    if is_closed {
        // No port is allowed, because the reaper binds and connects for the command.
        ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?;
    }
    let mut ruleset = ruleset.create()?;
    let reading = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    for (paths, access) in [(&policy.read, reading), (&policy.write, AccessFs::from_all(abi))] {
        for path in paths {
            grant(&mut ruleset, policy, path, access)?;
        }
    }
    if let Some(shm) = &policy.shm {
        // Only the reaper may add entries to these two folders.
        let using = reading | AccessFs::WriteFile | AccessFs::Truncate;
        let fixed = [(SHM.clone(), AccessFs::ReadDir.into()), (shm.files.clone(), using & AccessFs::from_all(abi))];
        for (path, access) in fixed.into_iter().chain(shm.grants().map(|path| (path, AccessFs::from_all(abi)))) {
            add_rule(&mut ruleset, &path, access)?;
        }
    }
    Ok(ruleset)
}

/// Landlock has no deny rules, so a folder that contains a hidden path is granted one entry at a time.
fn grant(
    ruleset: &mut RulesetCreated,
    policy: &Policy,
    path: &Path,
    mut access: BitFlags<AccessFs>,
) -> Result<(), landlock::RulesetError> {
    if policy.hidden_under(path).next().is_some() {
        // Symbolic links are skipped, because Landlock checks their targets.
        let entries = std::fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        for entry in entries.map(|entry| entry.path()).filter(|entry| !policy.hidden.contains(entry)) {
            grant(ruleset, policy, &entry, access)?;
        }
        access = AccessFs::ReadDir.into();
    }
    add_rule(ruleset, path, access)
}

fn add_rule(
    ruleset: &mut RulesetCreated,
    path: &Path,
    access: BitFlags<AccessFs>,
) -> Result<(), landlock::RulesetError> {
    if let Ok(handle) = PathFd::new(path) {
        ruleset.add_rule(PathBeneath::new(handle, access))?;
    }
    Ok(())
}
