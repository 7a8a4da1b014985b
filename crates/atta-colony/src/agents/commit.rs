//! Turns what an agent left in its checkout into a checkpoint.

use anyhow::Result;
use atta_config::Config;
use atta_flow::definition::role::Role;
use atta_git::{Changes, MAX_DIFF_BYTES, Screen};
use atta_text::english;
use atta_wire::{Brief, Checkpoint, Failure, FailureKind, LeftOut, Report};

use super::test_owners::Division;
use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

const MOST_NAMED: usize = 50;

#[derive(Default)]
pub(crate) struct SavedWork {
    /// The part of the attempt's report that describes the work.
    pub report: Report,
    /// Why some of the work was not kept.
    pub refusal: Option<Failure>,
}

impl SavedWork {
    fn nothing(refusal: Option<Failure>) -> Self {
        Self { refusal, ..Self::default() }
    }
}

fn oversized(detail: &str) -> Failure {
    let message = english!("worker.change_too_large", mib = MAX_DIFF_BYTES >> 20, detail);
    Failure::new(FailureKind::Oversized, message)
}

/// Makes one commit on top of the attempt's parent.
pub(crate) async fn save_work(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    role: &Role,
    config: &Config,
    brief: &Brief,
    message: &str,
) -> Result<SavedWork> {
    let division = match role.only {
        Some(only) => Some(Division::make(attempt, workspace, only, config, brief).await?),
        None => None,
    };
    let may_write = |path: &str| role.may_write(path) && division.as_ref().is_none_or(|division| division.allows(path));
    let mut changes = workspace.checkout.snapshot(&attempt.head_commit(), may_write).await?;
    attempt.note(std::mem::take(&mut changes.notes));
    let left_out = shortened(std::mem::take(&mut changes.left_out));
    let SavedWork { report, refusal } = commit(attempt, workspace, config, changes, message).await?;
    let test_owners = division.map(|division| division.owners);
    Ok(SavedWork { report: Report { left_out, test_owners, ..report }, refusal })
}

/// Shortens the list, so that the run's log stays small when a role has changed a whole folder of such files.
fn shortened(mut left_out: Vec<LeftOut>) -> Vec<LeftOut> {
    if let Some(rest @ [first, _, ..]) = left_out.get(MOST_NAMED..) {
        let summary = LeftOut {
            path: english!("worker.more_left_out", path = first.path, more = rest.len() - 1),
            why: first.why.clone(),
        };
        left_out.splice(MOST_NAMED.., [summary]);
    }
    left_out
}

async fn commit(
    attempt: &ActiveAttempt,
    workspace: &Workspace,
    config: &Config,
    changes: Changes,
    message: &str,
) -> Result<SavedWork> {
    let (mirror, head) = (&workspace.mirror, &attempt.head);
    let Some(mut tree) = changes.tree.filter(|tree| *tree != head.tree) else {
        return Ok(SavedWork::nothing(changes.oversized.map(|path| oversized(&english!("worker.largest_file", path)))));
    };
    // The change is screened here as well as at the edge, so that a secret never enters the broker.
    let screen = Screen { secrets: attempt.secrets(), rules: config.screen.rules() };
    let (base, known) = (attempt.base_commit(), [attempt.head_commit(), attempt.base_commit()]);
    let findings = mirror.screen(&screen, &known, &tree).await?;
    let mut refusal = None;
    if !findings.leaking.is_empty() {
        tree = workspace.checkout.snapshot_without(&findings.leaking, &head.commit_id()).await?;
        let message = english!("worker.secret_discarded", leaks = findings.leaks);
        refusal = Some(Failure::new(FailureKind::Secret, message));
        // A file whose name is not UTF-8 cannot be left out by name, so nothing is kept.
        if !mirror.screen(&screen, &known, &tree).await?.leaking.is_empty() {
            return Ok(SavedWork::nothing(refusal));
        }
    }
    let (parent, is_sensitive) = (attempt.parent(), !findings.concerns.is_empty());
    let report = Report { lines: findings.lines, files: findings.files, is_sensitive, ..Report::default() };
    // Going back to what is published must not undo a merge of the base.
    if tree == parent.tree && mirror.contains(&parent.commit_id(), &base).await {
        return Ok(SavedWork { report: Report { checkpoint: Some(parent), ..report }, refusal });
    }
    let ((commit, pack), diff) =
        tokio::try_join!(mirror.commit(&tree, &parent, &attempt.base, message), mirror.diff(&base, &tree))?;
    if diff.len() as u64 > MAX_DIFF_BYTES {
        return Ok(SavedWork::nothing(Some(oversized(""))));
    }
    let increment = match attempt.order.takes_increments {
        true => mirror.increment(&commit, head, &attempt.base.checkpoint(), pack.len()).await?,
        false => None,
    };
    let (is_increment, blob) = (increment.is_some(), increment.unwrap_or(pack));
    let checkpoint = Some(Checkpoint { commit: commit.into(), tree, pack: attempt.keep(&blob).await?, is_increment });
    Ok(SavedWork { report: Report { checkpoint, ..report }, refusal })
}
