//! Reads from a system call which path it is about, and what it would do there.

use std::path::{Path, PathBuf};

use libc::c_long;

use crate::calls::{self, Call, Rule};

/// What a call would do to a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Act {
    Read,
    /// The call writes to a file that exists.
    Write,
    /// The call makes a file, or opens the one that is there for writing.
    Overwrite,
    /// The call makes something, and fails if the name is taken.
    Make,
    /// The call moves something to the path.
    Replace,
    Remove,
}

impl Act {
    pub fn may_create(self) -> bool {
        match self {
            Self::Overwrite | Self::Make | Self::Replace => true,
            Self::Read | Self::Write | Self::Remove => false,
        }
    }
}

#[derive(Clone, Copy)]
enum Form {
    /// The argument after the path holds flags, which decide the act.
    Open,
    /// The call makes a socket, and the argument is an address.
    Bind,
    Plain(Act),
}

/// A call's number, the argument with the folder where its path starts, the argument with the path, and its form.
type Signature = (c_long, Option<usize>, usize, Form);

const CALLS: &[Signature] = &[
    (libc::SYS_openat, Some(0), 1, Form::Open),
    (libc::SYS_execve, None, 0, Form::Plain(Act::Read)),
    (libc::SYS_mkdirat, Some(0), 1, Form::Plain(Act::Make)),
    (libc::SYS_mknodat, Some(0), 1, Form::Plain(Act::Make)),
    (libc::SYS_symlinkat, Some(1), 2, Form::Plain(Act::Make)),
    (libc::SYS_linkat, Some(2), 3, Form::Plain(Act::Make)),
    (libc::SYS_bind, None, 1, Form::Bind),
    (libc::SYS_renameat2, Some(2), 3, Form::Plain(Act::Replace)),
    (libc::SYS_unlinkat, Some(0), 1, Form::Plain(Act::Remove)),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, Some(2), 3, Form::Plain(Act::Replace)),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[Signature] = &[
    (libc::SYS_open, None, 0, Form::Open),
    (libc::SYS_creat, None, 0, Form::Plain(Act::Overwrite)),
    (libc::SYS_mkdir, None, 0, Form::Plain(Act::Make)),
    (libc::SYS_mknod, None, 0, Form::Plain(Act::Make)),
    (libc::SYS_symlink, None, 1, Form::Plain(Act::Make)),
    (libc::SYS_link, None, 1, Form::Plain(Act::Make)),
    (libc::SYS_rename, None, 1, Form::Plain(Act::Replace)),
    (libc::SYS_unlink, None, 0, Form::Plain(Act::Remove)),
    (libc::SYS_rmdir, None, 0, Form::Plain(Act::Remove)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[Signature] = &[];

/// These flags of an opening say that it may write or create.
pub(crate) const WRITING: i32 = libc::O_ACCMODE | libc::O_CREAT;

/// Selects the calls that create something or open it for writing. With `all`, it also selects reads and removals.
pub(crate) fn rules(all: bool) -> impl Iterator<Item = Rule> {
    CALLS.iter().chain(OLDER_CALLS).filter_map(move |&(call, _, path, form)| match form {
        Form::Open if !all => Some(Rule::AnyBit { call, argument: path + 1, bits: WRITING as u32 }),
        Form::Plain(act) if !all && !act.may_create() => None,
        Form::Open | Form::Bind | Form::Plain(_) => Some(Rule::Always { call }),
    })
}

pub(crate) struct Access {
    /// This path leads the reaper to the file that the caller means. It may contain links.
    pub path: PathBuf,
    pub act: Act,
    /// Only a call that opens a file has flags.
    pub flags: Option<i32>,
}

impl Access {
    pub fn of(call: &Call) -> Option<Self> {
        let &(_, folder, at, form) = CALLS.iter().chain(OLDER_CALLS).find(|known| known.0 == call.number)?;
        let next = call.arguments[at + 1] as i32;
        let (named, act, flags) = match form {
            Form::Plain(act) => (call.path(at)?, act, None),
            Form::Open => (call.path(at)?, opening(next)?, Some(next)),
            Form::Bind => {
                let address = call.memory(at, (next as usize).min(size_of::<libc::sockaddr_un>()))?;
                (calls::path_in(address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?)?, Act::Make, None)
            }
        };
        let process = PathBuf::from(format!("/proc/{}", call.caller));
        let path = match folder.map(|folder| call.arguments[folder] as i32) {
            _ if named.is_absolute() => within(&process, &named).unwrap_or(named),
            None | Some(libc::AT_FDCWD) => process.join("cwd").join(named),
            Some(descriptor) => process.join(format!("fd/{descriptor}")).join(named),
        };
        Some(Self { path, act, flags })
    }
}

/// Landlock never denies an opening with `O_PATH`, so that has no act.
fn opening(flags: i32) -> Option<Act> {
    let has = |flag: i32| flags & flag != 0;
    match () {
        () if has(libc::O_PATH) => None,
        () if has(libc::O_CREAT) && has(libc::O_EXCL) => Some(Act::Make),
        () if has(libc::O_CREAT) => Some(Act::Overwrite),
        () if has(libc::O_ACCMODE) => Some(Act::Write),
        () => Some(Act::Read),
    }
}

/// Paths such as `/dev/stdout` would lead the reaper to its own files, so they are moved to the caller's process.
fn within(process: &Path, named: &Path) -> Option<PathBuf> {
    let links = [
        ("/proc/self", ""),
        ("/proc/thread-self", ""),
        ("/dev/fd", "fd"),
        ("/dev/stdin", "fd/0"),
        ("/dev/stdout", "fd/1"),
        ("/dev/stderr", "fd/2"),
    ];
    let moved = |(link, place)| Some(process.join(place).join(named.strip_prefix(link).ok()?).components().collect());
    links.into_iter().find_map(moved)
}
