//! Finds what a try of a check has changed.

use anyhow::Result;

use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

/// The edits that a check made to files of the change.
pub(crate) struct Rewrite {
    pub files: Vec<String>,
    pub diff: String,
}

impl Workspace {
    /// On the base, this saves the caches that `command` left. On any other commit, it returns the files of the change
    /// that the try rewrote. Services have stopped by now, and the try's files stay in place.
    pub async fn end_try(&self, attempt: &ActiveAttempt, command: &str) -> Result<Option<Rewrite>> {
        let (base, commit) = (&attempt.base_commit(), &self.listing.commit);
        if commit == base {
            if !attempt.stop.is_cancelled() {
                self.start_from(self.checkout.save_caches(&self.listing, &self.start(), command).await?);
            }
            return Ok(None);
        }
        let rewritten = self.checkout.rewritten(self.mirror.changed_paths(base, commit).await?).await?;
        if rewritten.is_empty() {
            return Ok(None);
        }
        let diff = atta_text::decode_lossy(&self.checkout.diff_of(&rewritten).await?).into_owned();
        Ok(Some(Rewrite { files: rewritten, diff }))
    }
}
