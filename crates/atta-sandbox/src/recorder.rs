//! Writes the journal of a command, and refuses to reserve so much space at once that the disk would be full.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::io::Errno;

use crate::access::{Access, Operation};
use crate::calls::{Answer, Call};
use crate::files::folder_of;
use crate::filter::Rule;
use crate::handler::Handler;
use crate::journal::{self, MOST_RECORDS, space_of};
use crate::limits::Reserve;
use crate::notice::Notice;

pub(crate) struct Recorder {
    journal: File,
    known: HashSet<u64>,
    reserve: Reserve,
}

impl Handler for Recorder {
    /// The calls that create or write are selected for terminals already.
    fn rules(&self) -> Vec<Rule> {
        let reserves = |mode: i32| Rule::on(libc::SYS_fallocate).equal(1, mode);
        [0, libc::FALLOC_FL_ZERO_RANGE]
            .into_iter()
            .flat_map(|mode| [mode, mode | libc::FALLOC_FL_KEEP_SIZE])
            .map(reserves)
            .collect()
    }

    fn handle(&mut self, call: &Call, access: Option<&Access>) -> Option<Answer> {
        if call.number == libc::SYS_fallocate {
            // The worker's next measurement would come too late, and the broker may need the same disk.
            Notice::TooLargeForDisk(self.excessive_reservation(call)?).send();
            return Some(Answer::Fail(Errno::NOSPC));
        }
        let (key, size) = name_written_by(access.filter(|_| self.known.len() < MOST_RECORDS)?)?;
        if self.known.insert(key) {
            let _ = self.journal.write_all(&journal::record(key, size));
        }
        None
    }
}

impl Recorder {
    pub fn new(journal: &Path, reserve: Reserve) -> io::Result<Self> {
        Ok(Self { journal: File::options().append(true).open(journal)?, known: HashSet::new(), reserve })
    }

    fn excessive_reservation(&self, call: &Call) -> Option<u64> {
        let link = format!("/proc/{}/fd/{}", call.caller, call.arguments[0] as i32);
        let file = Path::new(&link).metadata().ok().filter(|file| file.dev() == self.reserve.device)?;
        let bytes = call.arguments[3].saturating_sub(space_of(&file));
        self.reserve.is_taken_by(bytes, crate::limits::free_bytes(Path::new(&link))).then_some(bytes)
    }
}

/// Returns the key of the name that an access writes, and the size of the file that it is about to change.
fn name_written_by(access: &Access) -> Option<(u64, u64)> {
    let key = |folder, path: &Path| Some(journal::key(folder, path.file_name()?));
    match access.operation {
        Operation::Read | Operation::Remove => None,
        Operation::Create | Operation::Replace => Some((key(access.folder()?, &access.path)?, 0)),
        Operation::Write | Operation::Overwrite => match access.path.symlink_metadata() {
            Err(_) => Some((key(access.folder()?, &access.path)?, 0)),
            Ok(file) if file.is_file() => Some((key(access.folder()?, &access.path)?, space_of(&file))),
            Ok(file) if file.is_symlink() => {
                let target = access
                    .path
                    .canonicalize()
                    .or_else(|_| access.path.read_link().map(|to| access.path.with_file_name(to)))
                    .ok()?;
                let size = target.metadata().map_or(0, |file| space_of(&file));
                Some((key(folder_of(&target)?, &target)?, size))
            }
            Ok(_) => None,
        },
    }
}
