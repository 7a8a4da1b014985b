//! Reads reviewers' comments on the forge, and turns an accepted proposal into a commit.

use anyhow::Result;
use atta_bus::RunKey;
use atta_client::saved::Saved;
use atta_config::Release;
use atta_connectors::forge::{Forge, Topic, User};
use atta_flow::features::learning;
use atta_flow::features::learning::OFFER_FLOW;
use atta_flow::features::pull_request::slash_commands::is_slash_command;
use atta_git::Screen;
use atta_git::origin::Packed;
use atta_supervisor::activity;
use atta_text::english;
use atta_text::markdown::closing_nothing;
use atta_text::marker::key_in;
use atta_wire::{Checkpoint, Gather, Lesson, Problem, Proposal, ReadTicket, Started};

use crate::edge::comments::{Comments, WriteAccess};
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::errors::is_not_found;
use crate::edge::learning_material::Material;

/// Only this many of atta's latest pull requests are read.
const OWN_PULLS: usize = 100;

/// Returns the comments of people with write access. The replies of the pull request's author do not count as a review.
async fn review_comments(
    forge: &dyn Forge,
    number: u64,
    url: &str,
    author: &str,
    access: &mut WriteAccess,
) -> Result<Vec<Lesson>> {
    let mut posted: Vec<(String, User, String, String)> = Vec::new();
    for thread in forge.threads(number).await? {
        let comments = thread.comments.into_iter();
        posted.extend(comments.map(|one| (format!("line {}", one.id), one.author, one.body, thread.file.clone())));
    }
    let (reviews, general) = (forge.reviews(number).await?, forge.comments(Topic::Pull(number)).await?);
    posted.extend(reviews.into_iter().map(|one| (format!("review {}", one.id), one.author, one.body, String::new())));
    posted.extend(general.into_iter().map(|one| (format!("comment {}", one.id), one.author, one.body, String::new())));
    let mut lessons = Vec::new();
    for (key, user, body, file) in posted {
        let asks_for_change = !is_slash_command(&body)
            || body.split_whitespace().nth(1).is_some_and(|word| word.eq_ignore_ascii_case("revise"));
        let is_review =
            !user.bot && user.login != author && key_in(&body).is_none() && asks_for_change && !body.trim().is_empty();
        if is_review && access.is_granted(Comments::Pull(forge, number), &user.login).await? {
            lessons.push(learning::lesson(&key, &user.login, &body, &file, url));
        }
    }
    Ok(lessons)
}

/// Collects what there is to learn from. The result has no task if nothing is new.
pub(super) async fn gather(context: &RepoContext, query: Gather) -> Result<ReadTicket> {
    let (bus, repo, connections) = (&context.process.bus, &context.repository.name, context.connections()?);
    let saved = Saved::under(bus, &context.process.settings.dir);
    let mut material = saved.facts("lessons", repo, |_| true, Material::of).await?;
    material.sort_by_key(|run| run.created_at);
    let mut runs = Vec::new();
    for earlier in &material {
        if earlier.has_learnt {
            runs.extend(bus.salvage(RunKey::new(repo, &earlier.run)).await?.run);
        }
    }
    let own = material.iter().rev().filter_map(|run| Some((run.pull_number?, run.pull_url.clone(), String::new())));
    let mut pulls: Vec<(u64, String, String)> = own.take(OWN_PULLS).collect();
    if query.history > 0 {
        let mut past = connections.forge()?.recent_pulls(query.history as usize).await?;
        past.retain(|pull| !pulls.iter().any(|(number, ..)| *number == pull.number));
        pulls.extend(past.into_iter().map(|pull| (pull.number, pull.url, pull.author.login)));
    }
    let (mut lessons, mut notes, mut access) = (Vec::new(), Vec::new(), WriteAccess::default());
    for (number, url, author) in pulls.iter().filter(|_| connections.config.forge.is_some()) {
        activity::progress();
        match review_comments(connections.forge()?, *number, url, author, &mut access).await {
            Ok(found) => lessons.extend(found),
            Err(error) if is_not_found(&error) => notes.push(english!("start_run.pull_request_gone", url)),
            Err(error) => return Err(error),
        }
    }
    let bots = connections.config.forge.as_ref().map_or(&[][..], |forge| &forge.bots);
    lessons.retain(|lesson| !bots.iter().any(|bot| bot.eq_ignore_ascii_case(&lesson.author)));
    let reviewed = lessons.len();
    lessons.extend(material.into_iter().rev().flat_map(|run| run.noted));
    lessons.iter_mut().for_each(|lesson| connections.secrets().mask_in_place(&mut lesson.text));
    let read =
        english!("start_run.comments_read", reviewed, pull_requests = pulls.len(), notes = lessons.len() - reviewed);
    notes.insert(0, read);
    Ok(ReadTicket { task: learning::task(lessons, &runs), notes, ..ReadTicket::default() })
}

/// Builds the start of the run that offers a proposal's change.
pub(super) async fn offer(context: &RepoContext, connections: &Connections, proposal: &Proposal) -> Result<Started> {
    let (repository, bus) = (&context.repository, &context.process.bus);
    let id = atta_client::proposals::offer_key(bus, &repository.name, proposal).await?.run;
    let (started, release) = context.client("").draft(id, learning::offer(proposal), OFFER_FLOW, "").await?;
    let (base, (path, text)) = (started.base.clone().unwrap_or_default(), learning::change(proposal));
    let title = closing_nothing(started.task.as_ref().map_or("", |task| &task.title));
    let (Packed(head, pack), content) =
        repository.origin.append(&base, &path, &text, &format!("{title}\n\nAtta-Run: {}\n", started.id)).await?;
    Release::parse(Release::assemble(release.own_files().chain([(path, content)]))?)?.audit()?;
    let screen = Screen { secrets: connections.secrets(), rules: release.config.screen.rules() };
    let found = repository.origin.screen(&screen, &[base.commit_id()], &head.commit_id(), &pack).await?;
    if !found.leaks.is_empty() {
        return Err(Problem::new(
            english!("edge.proposal_refused", leaks = found.leaks),
            english!("edge.proposal_refused_hint"),
        )
        .into());
    }
    let (head, cleared) = (
        Checkpoint { pack: bus.put_blob(&pack).await?, ..head },
        found.concerns.into_iter().map(|concern| concern.key),
    );
    Ok(Started { head: Some(head), cleared: cleared.collect(), ..started })
}
