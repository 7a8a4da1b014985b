//! A role at work: the agent proposes, and atta validates the result and makes the commit.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use atta_agents::{Request, Watcher};
use atta_flow::prompt::{Attachment, Evidence, render};
use atta_flow::result::validate;
use atta_flow::text::headline;
use atta_git::{MAX_DIFF_BYTES, Mirror, Purpose};
use atta_wire::report::Body;
use atta_wire::{Brief, Checkpoint, Failure, FailureKind, Report, Spend};
use serde_json::Value;

use super::workspace::Workspace;
use crate::attempt::{Attempt, report};
use crate::worker::lock;

impl Watcher for Attempt {
    fn said(&self, text: &str) {
        self.transcript.say(text);
    }

    fn spent(&self, spend: Spend) {
        *lock(&self.spend) = Some(spend);
    }
}

pub(super) async fn play(attempt: &Attempt, brief: &Brief) -> Result<Report> {
    let (order, release) = (&attempt.order, attempt.worker.release(&attempt.order.release).await?);
    let guidance =
        release.guidance(&brief.role).with_context(|| format!("the release has no role `{}`", brief.role))?;
    let (role, (_, agent)) = (guidance.role, release.config.agent_for(&brief.role));
    let purpose = if role.writes() { Purpose::Write } else { Purpose::Read };
    let workspace = match Workspace::open(attempt, purpose, &attempt.head.commit, &release.config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(report(Body::Failure(failure))),
    };
    let mut notes = Vec::new();
    if role.writes()
        && let Some(setup) = workspace.set_up(attempt, &release.config).await?
    {
        notes.push(format!("set-up failed in the {}'s checkout ({})", brief.role, setup.detail));
    }
    let scratch = workspace.checkout.fresh_scratch()?;
    let prompt = render(&guidance, brief, &evidence(attempt, brief, &workspace.mirror, &scratch).await?);
    attempt.transcript.prompt(prompt.whole());
    let task = brief.task.clone().unwrap_or_default();
    let request = Request {
        agent: &agent,
        run: &order.run,
        flow: &order.flow,
        step: &order.path,
        role: &brief.role,
        round: brief.round,
        task: &task,
        prompt: &prompt,
        schema: role.schema(brief.may_reject),
        writes: role.writes(),
        budget_usd: brief.budget_usd,
        checkout: workspace.checkout.path(),
        scratch: &scratch,
    };
    let outcome = atta_agents::play(&request, &release, attempt.bounds(), attempt).await;
    let unpriced = outcome.spend.models.iter().filter(|usage| usage.usd.is_none() && brief.budget_usd.is_some());
    notes.extend(unpriced.map(|usage| {
        format!("model `{}` has no price, so it counts against no limit; add it under [prices]", usage.model)
    }));
    attempt.spent(outcome.spend);

    let message = commit_message(outcome.result.as_ref().ok(), &task.title, &order.run);
    let mut result = outcome.result.and_then(|value| {
        validate(&value, role, brief.may_reject).map_err(|why| Failure::new(FailureKind::InvalidResult, why))
    });
    // Also after a failure: what the agent got done is the next attempt's start.
    let changes = workspace.checkout.snapshot(|path| role.may_write(path)).await?;
    let mut oversized = changes.oversized.map(|path| format!("; the largest file is {path}"));
    let mut checkpoint = None;
    if let Some(tree) = changes.tree.filter(|tree| *tree != attempt.head.tree) {
        checkpoint = commit(attempt, &workspace.mirror, tree, &message).await?;
        oversized = checkpoint.is_none().then(String::new);
    }
    if let Some(detail) = oversized {
        let message = format!(
            "the change is larger than {} MiB, so this attempt's part of it was discarded{detail}",
            MAX_DIFF_BYTES >> 20
        );
        result = Err(Failure::new(FailureKind::Oversized, message));
    }
    notes.extend(changes.notes);
    let body = result.map_or_else(Body::Failure, |(result, filled)| {
        notes.extend(filled);
        Body::Role(result)
    });
    Ok(Report { notes, checkpoint, ..report(body) })
}

async fn evidence(attempt: &Attempt, brief: &Brief, mirror: &Mirror, scratch: &Path) -> Result<Evidence> {
    let attach = |name: &str, bytes: Vec<u8>| {
        let path = scratch.join(name);
        std::fs::write(&path, &bytes)?;
        anyhow::Ok(Attachment { path: path.display().to_string(), text: String::from_utf8_lossy(&bytes).into_owned() })
    };
    let (base, head) = (&attempt.base, &attempt.head);
    let diff = if head.tree == base.tree {
        None
    } else {
        Some(attach("change.diff", mirror.diff(&base.commit, &head.commit).await?)?)
    };
    let mut logs = BTreeMap::new();
    for check in brief
        .inputs
        .iter()
        .chain(&brief.objections)
        .flat_map(|hand_over| &hand_over.checks)
        .filter(|check| !check.log.is_empty())
    {
        logs.insert(
            check.log.clone(),
            attach(&format!("check-{}.log", logs.len() + 1), attempt.worker.bus.blob(&check.log).await?)?,
        );
    }
    Ok(Evidence { base_commit: base.commit.clone(), diff, logs })
}

fn commit_message(result: Option<&Value>, title: &str, run: &str) -> String {
    let proposed = result
        .and_then(|result| result["output"]["commit_message"].as_str())
        .map(str::trim)
        .filter(|text| !text.is_empty());
    format!("{}\n\nAtta-Run: {run}\n", proposed.map_or_else(|| headline(title, 100), str::to_owned))
}

/// One commit on top of what is published. `None` when the change is too large.
async fn commit(attempt: &Attempt, mirror: &Mirror, tree: String, message: &str) -> Result<Option<Checkpoint>> {
    let parent = attempt.order.published.clone().unwrap_or_else(|| attempt.base.checkpoint());
    if tree == parent.tree {
        return Ok(Some(parent));
    }
    let ((commit, pack), diff) =
        tokio::try_join!(mirror.commit(&tree, &parent, &attempt.base, message), mirror.diff(&parent.commit, &tree))?;
    if diff.len() as u64 > MAX_DIFF_BYTES {
        return Ok(None);
    }
    Ok(Some(Checkpoint { commit, tree, pack: attempt.keep(&pack).await? }))
}
