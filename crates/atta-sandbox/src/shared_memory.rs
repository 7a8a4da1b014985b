//! Serves a command's calls on the entries of `/dev/shm` from the step's own part of that folder.
//!
//! A call's path only chooses a name there, so a command gains nothing by changing the path while the reaper reads it.
//! Landlock decides every call that is not served.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Pid;

use crate::Policy;
use crate::access::{self, Access};
use crate::calls::{Answer, Call};
use crate::files::{FileId, folder_of, id_of};
use crate::filter::Rule;
use crate::handler::Handler;
use crate::shm_folder::{SHM, ShmFolder};

enum Request {
    Open { flags: i32, mode: u64 },
    MakeFolder { mode: u64 },
    Remove { is_folder: bool },
    Link(Source),
    Rename(Source, u32),
}

/// The index of the folder argument, and of the path argument, that name the existing entry.
type Source = (Option<usize>, usize);

fn request(call: &Call) -> Option<Request> {
    let [_, second, third, fourth, fifth, _] = call.arguments;
    Some(match call.number {
        libc::SYS_openat => Request::Open { flags: third as i32, mode: fourth },
        libc::SYS_mkdirat => Request::MakeFolder { mode: third },
        libc::SYS_unlinkat => Request::Remove { is_folder: third as i32 & libc::AT_REMOVEDIR != 0 },
        libc::SYS_linkat => Request::Link((Some(0), 1)),
        libc::SYS_renameat2 => Request::Rename((Some(0), 1), fifth as u32),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        libc::SYS_renameat => Request::Rename((Some(0), 1), 0),
        number => return older_request(number, second, third),
    })
}

#[cfg(target_arch = "x86_64")]
fn older_request(number: libc::c_long, second: u64, third: u64) -> Option<Request> {
    Some(match number {
        libc::SYS_open => Request::Open { flags: second as i32, mode: third },
        libc::SYS_creat => Request::Open { flags: libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, mode: second },
        libc::SYS_mkdir => Request::MakeFolder { mode: second },
        libc::SYS_unlink | libc::SYS_rmdir => Request::Remove { is_folder: number == libc::SYS_rmdir },
        libc::SYS_link => Request::Link((None, 0)),
        libc::SYS_rename => Request::Rename((None, 0), 0),
        _ => return None,
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn older_request(_: libc::c_long, _: u64, _: u64) -> Option<Request> {
    None
}

pub(crate) struct SharedMemory {
    own: ShmFolder,
    /// The folder is known by its device and inode, because a command may reach it through a symbolic link.
    id: FileId,
    /// The user has opened these entries to the command.
    opened: Vec<OsString>,
}

impl Handler for SharedMemory {
    /// The calls that create or write are selected for terminals already. This adds the forms that `shm_open` and
    /// `shm_unlink` use, and leaves out those that go through a tree of folders.
    fn rules(&self) -> Vec<Rule> {
        let as_shm_open = |rule: Rule, at: usize| rule.any_bit(at, libc::O_NOFOLLOW).any_bit(at, libc::O_CLOEXEC);
        vec![
            as_shm_open(Rule::on(libc::SYS_openat).equal(0, libc::AT_FDCWD), 2),
            Rule::on(libc::SYS_unlinkat).equal(0, libc::AT_FDCWD),
            #[cfg(target_arch = "x86_64")]
            as_shm_open(Rule::on(libc::SYS_open), 1),
            #[cfg(target_arch = "x86_64")]
            Rule::on(libc::SYS_unlink),
            #[cfg(target_arch = "x86_64")]
            Rule::on(libc::SYS_rmdir),
        ]
    }

    fn handle(&mut self, call: &Call, access: Option<&Access>) -> Option<Answer> {
        let (access, request) = (access?, request(call)?);
        let done = match request {
            Request::Open { flags, mode } if flags & libc::O_TMPFILE == libc::O_TMPFILE => {
                access.path.metadata().ok().filter(|folder| id_of(folder) == self.id)?;
                let file = rustix::fs::open(&self.own.files, open_flags(flags), permissions(call, mode));
                file.map(|file| Answer::File(file, flags)).map_err(io::Error::from)
            }
            _ if access.folder()?.0 != self.id.0 => return None,
            request => self.serve(call, request, self.name_in(&access.path, access.folder()))?,
        };
        Some(done.unwrap_or_else(|error| Answer::Fail(Errno::from_io_error(&error).unwrap_or(Errno::IO))))
    }
}

impl SharedMemory {
    /// Returns `None` if the command has no part of its own.
    pub fn new(policy: &Policy) -> Option<Self> {
        let opened = policy.grants().filter_map(|grant| grant.strip_prefix(&*SHM).ok()?.iter().next());
        let opened = opened.map(OsStr::to_owned).collect();
        Some(Self { own: policy.shm.clone()?, id: id_of(&SHM.metadata().ok()?), opened })
    }

    /// Returns the name of an entry of `/dev/shm`, unless the user has opened that entry to the command.
    fn name_in<'a>(&self, path: &'a Path, folder: Option<FileId>) -> Option<&'a OsStr> {
        let is_opened = |name: &OsStr| self.opened.iter().any(|opened| opened == name);
        path.file_name().filter(|name| folder == Some(self.id) && !is_opened(name) && !crate::store::is_store(name))
    }

    fn serve(&self, call: &Call, request: Request, name: Option<&OsStr>) -> Option<io::Result<Answer>> {
        let own = &self.own;
        let done = match request {
            Request::Open { flags, mode } => {
                let name = name.filter(|name| !own.has_folder(name) && flags & libc::O_DIRECTORY == 0)?;
                // To `shm_open`, the objects of others do not exist. Any other attempt to open them is a denial.
                let is_served = own.has_file(name) || flags & (libc::O_CREAT | libc::O_NOFOLLOW) != 0;
                let file = is_served.then(|| own.open(name, open_flags(flags), permissions(call, mode)))?;
                return Some(file.map(|file| Answer::File(file, flags)));
            }
            Request::MakeFolder { mode } => own.create_folder(name?, permissions(call, mode).as_raw_mode()),
            Request::Remove { is_folder } => match (is_folder, own.has_folder(name?)) {
                (true, true) => own.remove_folder(name?),
                (false, false) => own.remove_file(name?),
                (false, true) => Err(Errno::ISDIR.into()),
                (true, false) => Err(if own.has_file(name?) { Errno::NOTDIR } else { Errno::NOENT }.into()),
            },
            Request::Link((folder, at)) | Request::Rename((folder, at), _) => {
                let source = access::in_caller(call, folder, call.path(at)?);
                let from = self.name_in(&source, folder_of(&source));
                match (from, name, request) {
                    (None, None, _) => return None,
                    (Some(from), Some(to), Request::Link(_)) => own.link(from, to),
                    (Some(from), Some(to), Request::Rename(_, flags @ (0 | libc::RENAME_NOREPLACE))) => {
                        own.rename(from, to, flags == 0)
                    }
                    // `mv` and its like then copy the file.
                    _ => Err(Errno::XDEV.into()),
                }
            }
        };
        Some(done.map(|()| Answer::Return(0)))
    }
}

fn open_flags(flags: i32) -> OFlags {
    OFlags::from_bits_retain(flags as u32)
}

fn permissions(call: &Call, mode: u64) -> Mode {
    let status = Pid::from_raw(call.caller as i32).map(|caller| crate::processes::read(caller, "status"));
    let umask = status
        .and_then(|status| u32::from_str_radix(&crate::processes::number(&status, "Umask:")?.to_string(), 8).ok());
    Mode::from_raw_mode(mode as u32 & 0o777 & !umask.unwrap_or(0o077))
}
