//! What surrounds each try of a check: a clean start, and a look at what it left.

use anyhow::Result;
use atta_flow::text::{some_of, tail};
use atta_wire::{CheckResult, CheckStatus};

use super::workspace::Workspace;
use crate::attempt::Attempt;

const DIFF_TAIL_BYTES: usize = 1500;

impl Workspace {
    /// Undoes all that earlier tries wrote. Services start after this, since it also empties `$TMPDIR`.
    pub async fn begin_try(&self) -> Result<()> {
        self.restore().await?;
        Ok(self.cell.empty_tmp()?)
    }

    /// Fails a try that rewrote files of the change. Services have stopped by now, and the try's files stay in place.
    pub async fn end_try(&self, attempt: &Attempt, result: CheckResult) -> Result<CheckResult> {
        if self.commit == attempt.base.commit {
            return Ok(result);
        }
        let mut rewritten = self.checkout.rewritten().await?;
        if !rewritten.is_empty() {
            let mut changed = self.mirror.changed_paths(&attempt.base.commit, &self.commit).await?;
            changed.sort();
            rewritten.retain(|path| changed.binary_search(path).is_ok());
        }
        if rewritten.is_empty() {
            return Ok(result);
        }
        let diff = String::from_utf8_lossy(&self.checkout.diff_of(&rewritten).await?).into_owned();
        let diff = attempt.secrets().mask(&diff);
        let cause = format!("it rewrote files of the change: {}", some_of(&rewritten));
        let output = if result.log.is_empty() { Vec::new() } else { attempt.worker.bus.blob(&result.log).await? };
        let addition = format!("atta: {cause}. Make these edits part of the change:\n{diff}");
        attempt.transcript.say(&addition);
        Ok(CheckResult {
            status: CheckStatus::Failed.into(),
            detail: if result.detail.is_empty() { cause } else { format!("{cause}; {}", result.detail) },
            log: attempt.keep(&[&output, addition.as_bytes()].concat()).await?,
            tail: format!("{}{}", result.tail, tail(&addition, DIFF_TAIL_BYTES)),
            rewritten,
            ..result
        })
    }
}
