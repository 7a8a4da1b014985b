//! The texts that a reader must remember until a report ends. Each is kept once, and together they have a limit.

use std::collections::HashSet;
use std::rc::Rc;

use atta_text::english;

/// This is about what the table and the allocator add to a text, or what a small record takes.
const ENTRY_BYTES: usize = 64;

pub type Text = Rc<str>;

pub struct Texts {
    known: HashSet<Text>,
    bytes: usize,
    limit: usize,
}

impl Texts {
    pub fn new(limit: usize) -> Self {
        Self { known: HashSet::new(), bytes: 0, limit }
    }

    pub fn keep(&mut self, text: &str) -> Result<Text, String> {
        if let Some(known) = self.known.get(text) {
            return Ok(known.clone());
        }
        self.bytes += text.len();
        let text = self.counted(Text::from(text))?;
        self.known.insert(text.clone());
        Ok(text)
    }

    /// Counts a record towards the limit, because its texts may all be known.
    pub fn counted<T>(&mut self, record: T) -> Result<T, String> {
        self.bytes += ENTRY_BYTES;
        if self.bytes > self.limit { Err(english!("signal.too_much_text", mib = self.limit >> 20)) } else { Ok(record) }
    }
}
