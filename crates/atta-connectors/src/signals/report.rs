//! The bytes of a report, in a file or in memory. Several readers can go through them, each at its own pace.

use std::io::{self, Read, Seek, SeekFrom};

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

const MEMORY_BYTES: usize = 64 << 10;

trait Stored: Read + Seek + Send {}

impl<T: Read + Seek + Send> Stored for T {}

pub struct Report {
    stored: Mutex<Box<dyn Stored>>,
    bytes: u64,
}

impl Report {
    pub fn new(mut stored: impl Read + Seek + Send + 'static) -> io::Result<Self> {
        Ok(Self { bytes: stored.seek(SeekFrom::End(0))?, stored: Mutex::new(Box::new(stored)) })
    }

    /// Returns a place for a report that arrives in pieces. It moves to a temporary file when the report grows.
    pub fn spool() -> SpooledTempFile {
        SpooledTempFile::new(MEMORY_BYTES)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Reads from the start. It leaves out what is appended to a file later, so the size that was checked holds.
    pub fn reader(&self) -> impl Read + '_ {
        Reader { report: self, position: 0 }.take(self.bytes)
    }
}

struct Reader<'a> {
    report: &'a Report,
    position: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut stored = self.report.stored.lock();
        stored.seek(SeekFrom::Start(self.position))?;
        stored.read(into).inspect(|bytes| self.position += *bytes as u64)
    }
}
