//! Decodes a system call into the path that it accesses and the operation that it performs.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use libc::c_long;

use crate::calls::{self, Call};
use crate::files::{FileId, folder_of};
use crate::filter::Rule;

/// The operation that a call performs on a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Read,
    /// The call writes to a file that exists.
    Write,
    /// The call creates a file, or opens an existing file for writing.
    Overwrite,
    /// The call creates an entry, and fails if the name already exists.
    Create,
    /// The call moves something to the path.
    Replace,
    Remove,
}

impl Operation {
    pub fn may_create(self) -> bool {
        match self {
            Self::Overwrite | Self::Create | Self::Replace => true,
            Self::Read | Self::Write | Self::Remove => false,
        }
    }
}

#[derive(Clone, Copy)]
enum Form {
    /// The argument after the path has flags that determine the operation.
    Open,
    /// The call binds a socket, and the argument is an address.
    Bind,
    Plain(Operation),
}

/// A call's number, the index of its folder argument, the index of its path argument, and its form.
type Signature = (c_long, Option<usize>, usize, Form);

const CALLS: &[Signature] = &[
    (libc::SYS_openat, Some(0), 1, Form::Open),
    (libc::SYS_execve, None, 0, Form::Plain(Operation::Read)),
    (libc::SYS_mkdirat, Some(0), 1, Form::Plain(Operation::Create)),
    (libc::SYS_mknodat, Some(0), 1, Form::Plain(Operation::Create)),
    (libc::SYS_symlinkat, Some(1), 2, Form::Plain(Operation::Create)),
    (libc::SYS_linkat, Some(2), 3, Form::Plain(Operation::Create)),
    (libc::SYS_bind, None, 1, Form::Bind),
    (libc::SYS_renameat2, Some(2), 3, Form::Plain(Operation::Replace)),
    (libc::SYS_unlinkat, Some(0), 1, Form::Plain(Operation::Remove)),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, Some(2), 3, Form::Plain(Operation::Replace)),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[Signature] = &[
    (libc::SYS_open, None, 0, Form::Open),
    (libc::SYS_creat, None, 0, Form::Plain(Operation::Overwrite)),
    (libc::SYS_mkdir, None, 0, Form::Plain(Operation::Create)),
    (libc::SYS_mknod, None, 0, Form::Plain(Operation::Create)),
    (libc::SYS_symlink, None, 1, Form::Plain(Operation::Create)),
    (libc::SYS_link, None, 1, Form::Plain(Operation::Create)),
    (libc::SYS_rename, None, 1, Form::Plain(Operation::Replace)),
    (libc::SYS_unlink, None, 0, Form::Plain(Operation::Remove)),
    (libc::SYS_rmdir, None, 0, Form::Plain(Operation::Remove)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[Signature] = &[];

/// An `open` call with any of these flags may write or create a file.
pub(crate) const WRITING: i32 = libc::O_ACCMODE | libc::O_CREAT;

/// Selects the calls that create an entry or open a file for writing. With `all`, it also selects reads and removals.
pub(crate) fn rules(all: bool) -> impl Iterator<Item = Rule> {
    CALLS.iter().chain(OLDER_CALLS).filter_map(move |&(call, _, path, form)| match form {
        Form::Open if !all => Some(Rule::on(call).any_bit(path + 1, WRITING)),
        Form::Plain(operation) if !all && !operation.may_create() => None,
        Form::Open | Form::Bind | Form::Plain(_) => Some(Rule::on(call)),
    })
}

pub(crate) struct Access {
    /// The reaper can reach the caller's file through this path. It may contain symbolic links.
    pub path: PathBuf,
    pub operation: Operation,
    /// Only a call that opens a file has flags.
    pub flags: Option<i32>,
    folder: OnceCell<Option<FileId>>,
}

impl Access {
    pub fn of(call: &Call) -> Option<Self> {
        let &(_, folder, at, form) = CALLS.iter().chain(OLDER_CALLS).find(|known| known.0 == call.number)?;
        let next = call.arguments[at + 1] as i32;
        let (named, operation, flags) = match form {
            Form::Plain(operation) => (call.path(at)?, operation, None),
            Form::Open => (call.path(at)?, open_operation(next)?, Some(next)),
            Form::Bind => {
                let address = call.memory(at, (next as usize).min(size_of::<libc::sockaddr_un>()))?;
                (calls::path_in(address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?)?, Operation::Create, None)
            }
        };
        Some(Self { path: in_caller(call, folder, named), operation, flags, folder: OnceCell::new() })
    }

    /// Identifies the folder that contains the path.
    pub fn folder(&self) -> Option<FileId> {
        *self.folder.get_or_init(|| folder_of(&self.path))
    }
}

/// Returns a path through which the reaper reaches what the caller names. `folder` is the index of an argument.
pub(crate) fn in_caller(call: &Call, folder: Option<usize>, named: PathBuf) -> PathBuf {
    let process = PathBuf::from(format!("/proc/{}", call.caller));
    match folder.map(|folder| call.arguments[folder] as i32) {
        _ if named.is_absolute() => in_caller_process(&process, &named).unwrap_or(named),
        None | Some(libc::AT_FDCWD) => process.join("cwd").join(named),
        Some(descriptor) => process.join(format!("fd/{descriptor}")).join(named),
    }
}

/// Returns the operation of an `open` call. Landlock never denies `O_PATH`, so that gives `None`.
fn open_operation(flags: i32) -> Option<Operation> {
    let has = |flag: i32| flags & flag != 0;
    match () {
        () if has(libc::O_PATH) => None,
        () if has(libc::O_CREAT) && has(libc::O_EXCL) => Some(Operation::Create),
        () if has(libc::O_CREAT) => Some(Operation::Overwrite),
        () if has(libc::O_ACCMODE) => Some(Operation::Write),
        () => Some(Operation::Read),
    }
}

/// Rewrites paths such as `/dev/stdout` to point into the caller's process. Otherwise the reaper would see its own
/// files.
fn in_caller_process(process: &Path, named: &Path) -> Option<PathBuf> {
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
