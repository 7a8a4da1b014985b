//! Records what a command creates in `/dev/shm`, so that the reaper can remove it when the command ends.
//!
//! Shared memory and semaphores need that folder, and mounting a private copy would need privileges.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::access::Access;
use crate::calls::{Answer, Call};
use crate::filter::Rule;
use crate::handler::Handler;
use crate::notice::Notice;

const FOLDER: &str = "/dev/shm";

pub(crate) struct SharedMemory {
    /// The folder is identified by its device and inode, because a command may reach it through a symbolic link.
    identity: Option<(u64, u64)>,
    created: Vec<PathBuf>,
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl SharedMemory {
    pub fn new() -> Self {
        Self { identity: identity(Path::new(FOLDER)), created: Vec::new() }
    }

    /// Returns the entry that this access would add. An entry that exists already belongs to someone else.
    fn new_entry(&self, access: &Access) -> Option<PathBuf> {
        let is_inside = access.operation.may_create() && identity(access.path.parent()?)? == self.identity?;
        let entry = Path::new(FOLDER).join(access.path.file_name().filter(|_| is_inside)?);
        entry.symlink_metadata().is_err().then_some(entry)
    }
}

impl Handler for SharedMemory {
    /// The handler of terminals already selects the calls that create an entry.
    fn rules(&self) -> Vec<Rule> {
        Vec::new()
    }

    fn handle(&mut self, _: &Call, access: Option<&Access>) -> Option<Answer> {
        self.created.extend(self.new_entry(access?));
        None
    }

    fn finish(&mut self) -> Option<Notice> {
        self.created.iter().for_each(|entry| drop(crate::files::remove(entry)));
        None
    }
}
