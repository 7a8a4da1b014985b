//! Confines commands on Linux. Landlock needs no privileges, so it also works in a hardened pod.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use crate::Policy;

/// This is the first ABI that controls access to sockets by path. Older kernels enforce the parts that they support.
const TARGET_ABI: ABI = ABI::V9;

pub(crate) fn gaps() -> Result<Vec<&'static str>, &'static str> {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let lacks = |access: AccessFs| strict().handle_access(access).is_err();
    // Without `Refer`, files could not be moved between folders, and almost every build would fail.
    if lacks(AccessFs::Refer) {
        return Err("this kernel has no usable Landlock (Linux 5.19 or later, with it enabled)");
    }
    let gaps = [
        (lacks(AccessFs::Truncate), "emptying your files"),
        (strict().scope(Scope::Signal).is_err(), "signals to your processes"),
        (lacks(AccessFs::ResolveUnix), "connections to Unix sockets, such as Docker's or an SSH agent's"),
    ];
    Ok(gaps.into_iter().filter_map(|(open, what)| open.then_some(what)).collect())
}

/// Only the reaper may call this, because the child allocates memory before it executes the program.
pub(crate) fn confined(program: &str, policy: &Policy) -> io::Result<Command> {
    let mut ruleset = Some(ruleset(policy).map_err(io::Error::other)?);
    let restrict = move || {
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

fn ruleset(policy: &Policy) -> Result<RulesetCreated, landlock::RulesetError> {
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(TARGET_ABI))?
        .scope(Scope::from_all(TARGET_ABI))?
        .create()?;
    let reading = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    for (paths, access) in [(&policy.read, reading), (&policy.write, AccessFs::from_all(TARGET_ABI))] {
        for path in paths {
            grant(&mut ruleset, policy, path, access)?;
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
    if let Ok(handle) = PathFd::new(path) {
        ruleset.add_rule(PathBeneath::new(handle, access))?;
    }
    Ok(())
}
