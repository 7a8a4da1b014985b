//! Prepares a run: checks the connections, fetches the base and pins the release.

use anyhow::Result;
use atta_config::Release;
use atta_flow::definition::Effect;
use atta_text::english;
use atta_wire::{Message, Prepare, Prepared, Problem};

use super::track;
use crate::edge::context::RepoContext;
use crate::edge::errors::unless_down;
use crate::edge::{authorship, base, live_config, tickets};

pub(super) async fn prepare(context: &RepoContext, query: Prepare) -> Result<Prepared> {
    let repository = &context.repository;
    let connections = context.connections()?;
    // A broken chat setting is reported now, before the run has cost anything.
    connections.chats.iter().try_for_each(|(_, chat)| chat.as_ref().map(drop).map_err(Problem::clone))?;
    let is_down = connections.config.forge.is_some() && unless_down(connections.check_forge().await)?.is_none();
    let mut pinned = base::pin(repository, &query.base, &context.process.settings.dir, &connections).await?;
    authorship::assign(&mut pinned.base, &connections, &query).await?;
    live_config::publish(context, &pinned.release.config.limits()).await?;
    // Two tasks that write the same blob at once would corrupt it.
    let _lock = context.process.exclusive("release".to_owned()).await;
    let (assigned, files) = track::assign(&context.process.bus, &repository.name, &query, pinned.files.clone()).await?;
    let release = if files == pinned.files { pinned.release } else { Release::parse(files.clone())? };
    let (config, plan) = (&release.config, release.plan(&query.flow)?);
    plan.flow.check_size(&query.flow)?;
    if plan.flow.has_effect(Effect::FileTasks) && config.has_tracker() {
        connections.tracker()?;
    }
    // A query without a run asks only for the release.
    let opens_pull = plan.flow.has_effect(Effect::PullRequest);
    if !is_down && !query.run.is_empty() && (opens_pull || plan.changes_code()) {
        base::check_delivery(repository, &pinned.base, config, &connections, opens_pull).await?;
    }
    if config.checks.all().is_empty() && plan.flow.has_check_step() {
        pinned.notes.push(english!("start_run.no_checks").into());
    }
    let release = context.process.bus.put_blob(&files.encode_to_vec()).await?;
    if !pinned.tags.is_empty() {
        context.process.bus.put_blob(&pinned.tags).await?;
    }
    let Prepared { attachments, unread, facts, .. } =
        tickets::facts::of(&context.process.bus, &connections, &query.tickets).await?;
    Ok(Prepared {
        facts,
        attachments,
        unread,
        base: Some(pinned.base),
        release,
        language: config.language.clone(),
        notes: pinned.notes,
        ..assigned
    })
}
