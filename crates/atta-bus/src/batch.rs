//! Deposits that are stored together. A large batch waits in a temporary file.

use std::io::{self, Read, Seek, Write};

use atta_field::Deposit;
use atta_text::english;
use atta_wire::Problem;
use jiff::Timestamp;
use tempfile::SpooledTempFile;

use crate::random_id;

/// A part is large enough to share one disk sync among many deposits, and small enough to fetch for one deposit.
const PART_BYTES: usize = 128 << 10;
const MEMORY_BYTES: usize = 4 << 20;

/// Holds JSON Lines, in parts that each fit into one message.
pub struct Batch {
    full_parts: SpooledTempFile,
    lengths: Vec<usize>,
    part: Vec<u8>,
    count: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Self { full_parts: SpooledTempFile::new(MEMORY_BYTES), lengths: Vec::new(), part: Vec::new(), count: 0 }
    }
}

impl Batch {
    /// Checks the deposit. An empty id is replaced with a random one.
    pub fn add(&mut self, deposit: &Deposit) -> Result<(), Problem> {
        deposit.check(Timestamp::now())?;
        self.write(deposit).map_err(|error| Problem::new(english!("deposit.cannot_hold", error), ""))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn write(&mut self, deposit: &Deposit) -> io::Result<()> {
        match deposit.id.as_str() {
            "" => serde_json::to_writer(&mut self.part, &Deposit { id: random_id(26), ..deposit.clone() })?,
            _ => serde_json::to_writer(&mut self.part, deposit)?,
        }
        self.part.push(b'\n');
        self.count += 1;
        if self.part.len() >= PART_BYTES { self.end_part() } else { Ok(()) }
    }

    fn end_part(&mut self) -> io::Result<()> {
        self.full_parts.write_all(&self.part)?;
        self.lengths.extend(Some(self.part.len()).filter(|bytes| *bytes > 0));
        self.part.clear();
        Ok(())
    }

    pub(crate) fn into_parts(mut self) -> io::Result<impl ExactSizeIterator<Item = io::Result<Vec<u8>>>> {
        self.end_part()?;
        let Self { mut full_parts, lengths, .. } = self;
        full_parts.rewind()?;
        Ok(lengths.into_iter().map(move |bytes| {
            let mut part = vec![0; bytes];
            full_parts.read_exact(&mut part).map(|()| part)
        }))
    }

    pub(crate) fn into_bytes(self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.into_parts()?.try_for_each(|part| part.map(|part| bytes.extend(part))).map(|()| bytes)
    }
}
