//! Pushes a run's branch, takes in people's commits, and merges the base.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use atta_config::Release;
use atta_flow::model::StepOutcome;
use atta_git::origin::{Adoption, Origin, Packed, Publication};
use atta_git::{Screen, ScreenResult};
use atta_text::{english, some_of};
use atta_wire::report::Body;
use atta_wire::{
    Adopted, Base, Behind, BranchOrder, Checkpoint, CommitId, Failure, FailureKind, Judged, Published, Report, Withheld,
};

use crate::edge::authorship;
use crate::edge::connections::Connections;
use crate::queue::attempt::{ActiveAttempt, failure, report};

pub(super) struct Branch<'a> {
    pub attempt: &'a ActiveAttempt,
    pub order: &'a BranchOrder,
    pub release: &'a Release,
    pub origin: Origin,
    pub work: Packed,
    pub submodule_store: PathBuf,
}

impl Branch<'_> {
    /// Returns the commit at which atta last left the branch.
    pub fn published(&self) -> Option<CommitId> {
        self.attempt.order.published.as_ref().map(Checkpoint::commit_id)
    }

    pub async fn merge_base(&self) -> Result<Report> {
        let Self { attempt, origin, work, submodule_store, .. } = self;
        let (merged, base, conflicts) =
            origin.merge_base(&attempt.base, self.published().as_ref(), work, submodule_store).await?;
        let moved = english!("delivery.base_merged", branch = base.branch, commit = format!("{:.10}", base.commit));
        let judged = match conflicts.is_empty() {
            true => StepOutcome::Done.with(moved),
            false => {
                let summary = english!("delivery.base_conflicts", moved, conflicts = some_of(&conflicts));
                Judged { objects: true, conflicts, ..StepOutcome::Refused.with(summary) }
            }
        };
        Ok(Report {
            checkpoint: Some(self.store(merged).await?),
            base: Some(self.with_tags(base).await?),
            ..report(Body::Judged(judged))
        })
    }

    /// Returns the signed work, unless there is nothing to sign.
    pub async fn sign(&self, connections: Option<&Connections>) -> Result<Option<Checkpoint>> {
        let Self { attempt, order, release, origin, work, .. } = self;
        let signer = authorship::signer(origin, &attempt.base, &release.config, connections).await?;
        let Some(signer) = signer else { return Ok(None) };
        // The user may have changed the key since the forge refused the push.
        let again = order.was_refused && !origin.is_at(&order.branch, &attempt.head_commit()).await?;
        match signer.sign(work, &attempt.base, self.published().as_ref(), again).await? {
            Some(signed) => Ok(Some(self.store(signed).await?)),
            None => Ok(None),
        }
    }

    pub async fn push(&self) -> Result<Body> {
        let Self { attempt, order, release, origin, work: Packed(head, pack), .. } = self;
        ensure!(order.branch != attempt.base.branch, "a run's branch cannot be its base");
        let side_branch = !order.side_branch.is_empty();
        let expected = self.published().filter(|_| !side_branch);
        // The screen runs again here, because the edge does not trust the agent's worker and knows other secrets.
        let screen = Screen { secrets: attempt.secrets(), rules: release.config.screen.rules() };
        let known: Vec<CommitId> = expected.iter().cloned().chain([attempt.base_commit()]).collect();
        let ScreenResult { leaks, mut concerns, .. } = origin.screen(&screen, &known, &head.commit_id(), pack).await?;
        concerns.retain(|concern| !order.cleared.contains(&concern.key));
        if !leaks.is_empty() {
            return Ok(Body::Failure(Failure::new(FailureKind::Secret, english!("delivery.secret", leaks))));
        } else if !concerns.is_empty() {
            origin.add_diffs(&screen, &mut concerns, [&known[0], &head.commit_id()]).await?;
            return Ok(Body::Withheld(Withheld { concerns }));
        }
        Ok(
            match origin
                .publish(
                    if side_branch { &order.side_branch } else { &order.branch },
                    &attempt.base_commit(),
                    expected.as_ref(),
                    &head.commit_id(),
                )
                .await?
            {
                Publication::Done(branch) if side_branch => Body::Published(Published { branch, side_branch }),
                Publication::Moved if release.config.forge.is_some() && !side_branch => Body::Behind(Behind {}),
                Publication::Moved => Body::Failure(Failure::new(
                    FailureKind::BranchMoved,
                    english!("delivery.branch_moved", branch = order.branch),
                )),
                Publication::Done(branch) => {
                    attempt.note(
                        (branch != order.branch)
                            .then(|| english!("delivery.branch_checked_out", former = order.branch, branch)),
                    );
                    Body::Published(Published { branch, side_branch })
                }
            },
        )
    }

    /// Takes in the commits that people have added to the branch.
    pub async fn adopt(&self) -> Result<Report> {
        let Self { attempt, order, release, origin, work, submodule_store } = self;
        let adoption =
            origin.adopt(&order.branch, &attempt.base, self.published().as_ref(), work, submodule_store).await?;
        for former in &order.former {
            if origin.is_ahead(former, &order.branch).await {
                let message = english!("delivery.former_branch_ahead", former, branch = order.branch);
                return Ok(failure(FailureKind::BranchMoved, message));
            }
        }
        Ok(match adoption {
            Adoption::Gone => report(Body::Adopted(Adopted::default())),
            Adoption::Unchanged => {
                report(Body::Adopted(Adopted { tip: attempt.order.published.clone(), conflicts: Vec::new() }))
            }
            // Without a forge, the person has both commits in their own repository and can merge them.
            Adoption::Moved { conflicts, .. } if !conflicts.is_empty() && release.config.forge.is_none() => failure(
                FailureKind::BranchMoved,
                english!("delivery.commits_conflict", branch = order.branch, commit = attempt.head.commit),
            ),
            Adoption::Moved { tip, head, base, conflicts } => {
                attempt.note(
                    (!conflicts.is_empty()).then(|| english!("delivery.conflict_markers", files = some_of(&conflicts))),
                );
                let (tip, head) = (self.store(tip).await?, self.store(head).await?);
                // The tip may be atta's own commit, from a push that succeeded but was not recorded.
                let theirs = tip.commit != attempt.head.commit;
                let own = theirs && origin.is_by_a_run(&tip.commit).await;
                attempt.note(theirs.then(|| {
                    english!(
                        "delivery.commits_adopted",
                        own,
                        commit = format!("{:.10}", tip.commit),
                        branch = order.branch
                    )
                }));
                let base = match base {
                    Some(base) => Some(self.with_tags(*base).await?),
                    None => None,
                };
                Report {
                    checkpoint: theirs.then_some(head),
                    base,
                    ..report(Body::Adopted(Adopted { tip: Some(tip), conflicts }))
                }
            }
        })
    }

    async fn store(&self, Packed(checkpoint, pack): Packed) -> Result<Checkpoint> {
        Ok(Checkpoint { pack: self.attempt.keep(&pack).await?, ..checkpoint })
    }

    /// Stores the tags again, because a base that has moved may reach more of them.
    async fn with_tags(&self, base: Base) -> Result<Base> {
        let tags = self.origin.tags(&base, &self.submodule_store).await?;
        Ok(Base { tags: if tags.is_empty() { String::new() } else { self.attempt.keep(&tags).await? }, ..base })
    }
}
