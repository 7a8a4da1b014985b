//! What surrounds each try of a check: a clean start, and a look at what it left.

use anyhow::Result;

use super::workspace::Workspace;
use crate::attempt::Attempt;

/// What a check did to files of the change.
pub(super) struct Rewrite {
    pub files: Vec<String>,
    pub diff: String,
}

impl Workspace {
    /// Undoes all that earlier tries wrote. Services start after this, since it also empties `$TMPDIR`.
    pub async fn begin_try(&self) -> Result<()> {
        self.restore().await?;
        Ok(self.cell.empty_tmp()?)
    }

    /// Tells whether the try rewrote files of the change. Services have stopped by now, and the try's files stay in place.
    pub async fn end_try(&self, attempt: &Attempt) -> Result<Option<Rewrite>> {
        if self.commit == attempt.base.commit {
            return Ok(None);
        }
        let mut rewritten = self.checkout.rewritten().await?;
        if !rewritten.is_empty() {
            let mut changed = self.mirror.changed_paths(&attempt.base.commit, &self.commit).await?;
            changed.sort();
            rewritten.retain(|path| changed.binary_search(path).is_ok());
        }
        if rewritten.is_empty() {
            return Ok(None);
        }
        let diff = String::from_utf8_lossy(&self.checkout.diff_of(&rewritten).await?).into_owned();
        Ok(Some(Rewrite { files: rewritten, diff }))
    }
}
