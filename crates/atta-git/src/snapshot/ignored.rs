//! Finds what a role wrote among the files that git does not show.

use std::fs;

use anyhow::Result;
use atta_sandbox::files;
use atta_wire::digest;

use crate::checkout::Checkout;

const MOST_BYTES: usize = 64 << 20;

impl Checkout {
    /// Marks the moment at which a role starts, and the content of the private files that were copied in.
    pub fn begin_work<'a>(&self, copies: impl Iterator<Item = &'a str>) -> Result<()> {
        let copies: String = copies.map(|path| format!("{} {path}\0", self.digest_of(path))).collect();
        files::remove(&self.file("began"))?;
        Ok(fs::write(self.file("began"), copies)?)
    }

    fn digest_of(&self, path: &str) -> String {
        files::read(self.path(), path, MOST_BYTES).map(digest).unwrap_or_default()
    }
}
