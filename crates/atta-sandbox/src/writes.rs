//! Notices writes that the sandbox denies, even when the command prints nothing about them.
//!
//! It only looks. Landlock decides each call, so a command that hides a write from it gains nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::fs::Access;

use crate::Policy;
use crate::calls::{self, Call, Rule};
use crate::denials::MOST;

/// Tools try these names and do well without them: Java's counters, and pnpm's search for a place for its store.
const PROBES: &[&str] = &["hsperfdata_", "_tmp_"];

/// What a call does to a path.
#[derive(Clone, Copy)]
enum Act {
    /// The flags are the argument after the path.
    Open,
    /// It makes a file, or empties the one that is there.
    Overwrite,
    Make,
    /// It makes a socket, and the argument is an address.
    Bind,
    /// It moves something to the path.
    Replace,
    Remove,
}

/// Each call, with the argument that holds the folder where its path starts, and the one that holds the path.
const CALLS: &[(c_long, Option<usize>, usize, Act)] = &[
    (libc::SYS_openat, Some(0), 1, Act::Open),
    (libc::SYS_mkdirat, Some(0), 1, Act::Make),
    (libc::SYS_mknodat, Some(0), 1, Act::Make),
    (libc::SYS_symlinkat, Some(1), 2, Act::Make),
    (libc::SYS_linkat, Some(2), 3, Act::Make),
    (libc::SYS_bind, None, 1, Act::Bind),
    (libc::SYS_renameat2, Some(2), 3, Act::Replace),
    (libc::SYS_unlinkat, Some(0), 1, Act::Remove),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, Some(2), 3, Act::Replace),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Option<usize>, usize, Act)] = &[
    (libc::SYS_open, None, 0, Act::Open),
    (libc::SYS_creat, None, 0, Act::Overwrite),
    (libc::SYS_mkdir, None, 0, Act::Make),
    (libc::SYS_mknod, None, 0, Act::Make),
    (libc::SYS_symlink, None, 1, Act::Make),
    (libc::SYS_link, None, 1, Act::Make),
    (libc::SYS_rename, None, 1, Act::Replace),
    (libc::SYS_unlink, None, 0, Act::Remove),
    (libc::SYS_rmdir, None, 0, Act::Remove),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Option<usize>, usize, Act)] = &[];

/// Picks out the calls that may write.
pub(crate) fn rules() -> impl Iterator<Item = Rule> {
    CALLS.iter().chain(OLDER_CALLS).map(|&(call, _, path, act)| match act {
        Act::Open => Rule::AnyBit { call, argument: path + 1, bits: (libc::O_ACCMODE | libc::O_CREAT) as u32 },
        _ => Rule::Always { call },
    })
}

pub(crate) struct Watch {
    policy: Policy,
    folders: Vec<PathBuf>,
    denied: Vec<PathBuf>,
}

impl Watch {
    /// Only writes beneath `folders` count.
    pub fn new(policy: Policy, folders: Vec<PathBuf>) -> Self {
        Self { policy, folders, denied: Vec::new() }
    }

    /// Gives the path that the call will be denied, unless one in the same folder was given before.
    pub fn see(&mut self, call: &Call) -> Option<PathBuf> {
        let (path, act) = (self.denied.len() < MOST).then(|| target(call))??;
        let is_new = self.denied.iter().all(|known| known.parent() != path.parent());
        (is_new && self.counts(&path) && would_work(&path, act)).then(|| {
            self.denied.push(path.clone());
            path
        })
    }

    /// A folder that may be read is a toolchain as a rule, where tools try to leave caches such as `__pycache__`.
    fn counts(&self, path: &Path) -> bool {
        let is_probe = |name: &OsStr| PROBES.iter().any(|probe| name.as_bytes().starts_with(probe.as_bytes()));
        self.folders.iter().any(|folder| path.starts_with(folder))
            && !self.policy.may_read(path)
            && !path.iter().rev().take(2).any(is_probe)
    }
}

/// The path that a call would change, free of links, and what it would do there.
fn target(call: &Call) -> Option<(PathBuf, Act)> {
    let &(_, folder, at, act) = CALLS.iter().chain(OLDER_CALLS).find(|known| known.0 == call.number)?;
    let named = match act {
        Act::Bind => {
            let length = (call.arguments[at + 1] as u32 as usize).min(size_of::<libc::sockaddr_un>());
            calls::path_in(call.memory(at, length)?.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?)?
        }
        _ => call.path(at)?,
    };
    // Links such as `/dev/stdout` would lead to the reaper's own files.
    if named.starts_with("/dev") || named.starts_with("/proc") {
        return None;
    }
    let start = match folder.map(|folder| call.arguments[folder] as i32) {
        None | Some(libc::AT_FDCWD) => format!("/proc/{}/cwd", call.caller),
        Some(descriptor) => format!("/proc/{}/fd/{descriptor}", call.caller),
    };
    let named = Path::new(&start).join(named);
    let path = named.parent()?.canonicalize().ok()?.join(named.file_name()?);
    let has = |flag: i32| call.arguments[at + 1] as i32 & flag != 0;
    let act = match act {
        Act::Open if has(libc::O_CREAT) && has(libc::O_EXCL) => Act::Make,
        Act::Open if has(libc::O_CREAT) => Act::Overwrite,
        other => other,
    };
    match act {
        Act::Open | Act::Overwrite => Some((path.canonicalize().unwrap_or(path), act)),
        _ => Some((path, act)),
    }
}

/// A call that would fail without the sandbox too is no denial. `mkdir -p`, for one, tries folders that exist.
fn would_work(path: &Path, act: Act) -> bool {
    let is_writable = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
    match (act, path.symlink_metadata().ok()) {
        (Act::Open | Act::Overwrite, Some(found)) => !found.is_dir() && is_writable(path),
        (Act::Open | Act::Remove, None) | (Act::Make | Act::Bind, Some(_)) => false,
        _ => path.parent().is_some_and(is_writable),
    }
}
