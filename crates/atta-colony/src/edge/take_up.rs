//! After a restore, starts a run for each open pull request of atta's whose own run was lost.
//!
//! The new run begins with the checks and a review, because it cannot know how far the lost one had come.

use std::sync::Arc;

use anyhow::Result;
use atta_bus::{RunKey, Schedule, Sender};
use atta_client::mask_task;
use atta_connectors::forge::{Forge, Pull};
use atta_flow::model::RunId;
use atta_git::origin::Packed;
use atta_supervisor::activity;
use atta_text::marker::{key_in, mark, unmark};
use atta_text::{Language, is_name, message, patterns};
use atta_wire::{Checkpoint, Problem, Problems, Started, Task};

use super::comments::{Comments, marker_key};
use super::connections::Connections;
use super::context::RepoContext;
use super::tickets;
use crate::runtime::news::Turns;

const FLOW: &str = "quick";
/// This ends the key of a description that a lost run wrote. The new run then adds its own below it.
const EARLIER: &str = ":earlier";

patterns! {
    // atta's description begins with its tickets, the parent first.
    TICKET = r"^(?:Closes|Refs) #([0-9]+)|^[^\n]{0,30}(https?://[^ \r\n]+)";
}

pub(super) async fn run(context: Arc<RepoContext>) -> Result<()> {
    static TURNS: Turns = Turns::new();
    let mut news = context.news();
    // A worker starts again for each restore, so this looks only once.
    while !TURNS.take(|| take_up_all(&context)).await? {
        news.wait(Some(context.connections()?.config.poll())).await;
    }
    activity::idle(std::future::pending()).await
}

/// Returns false if it has to try again later.
async fn take_up_all(context: &RepoContext) -> Result<bool> {
    let (bus, done) = (&context.process.bus, Schedule::taken_up(&context.repository.name));
    let generation = bus.generation().await?;
    if generation == 0 || bus.time(&done).await? >= generation {
        return Ok(true);
    } else if context.is_paused().await? {
        return Ok(false);
    }
    let (_working, connections) = (activity::working("the forge"), context.connections()?);
    let taken = async {
        let Some(forge) = connections.config.forge.as_ref().map(|_| connections.forge()).transpose()? else {
            return Ok(());
        };
        let me = forge.me().await?;
        for pull in forge.open_pulls().await?.iter().filter(|it| !it.fork && it.author.login.eq_ignore_ascii_case(&me))
        {
            activity::progress();
            let Some(lost) = lost_run(context, pull).await? else { continue };
            let Err(error) = take_up(context, &connections, forge, pull, &lost).await else { continue };
            if !error.is::<Problem>() && !error.is::<Problems>() {
                return Err(error);
            }
            let cause = atta_text::markdown::line(&connections.secrets().mask(&error.to_string()));
            let text = message!(Language::named(&connections.config.language), "pull_request.not_taken_up", cause);
            let comments = Comments::Pull(forge, pull.number);
            comments.put(&comments.read().await?, &marker_key(&lost, "not-taken-up"), &text, false).await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = taken.await {
        tracing::warn!("the pull requests of lost runs will be taken up later: {error:#}");
        return Ok(false);
    }
    bus.move_time(&done, |_| Some(generation)).await.map(|_| true)
}

/// Returns the run that opened a pull request, if the colony has no run for it.
async fn lost_run(context: &RepoContext, pull: &Pull) -> Result<Option<RunId>> {
    let (process, repo) = (&context.process, &context.repository.name);
    let Some(run) = key_in(&pull.body).map(|key| key.trim_end_matches(EARLIER)).filter(|run| is_name(run)) else {
        return Ok(None);
    };
    let is_known = process.bus.has_log(&RunKey::new(repo, run)).await?
        || process.index().await?.of(repo).iter().any(|(_, known)| known.pr_url == pull.url);
    Ok((!is_known).then(|| run.into()))
}

/// Returns the task of the pull request's ticket, if that can still be worked on.
async fn ticket_task(connections: &Connections, description: &str) -> Result<Option<Task>> {
    let named = TICKET.captures(description).and_then(|found| found.get(1).or(found.get(2)));
    let Some(id) = named.and_then(|named| connections.tracker().ok()?.id_of(named.as_str())) else { return Ok(None) };
    match tickets::read::read(connections, &id).await {
        // The children are all on the branch already, or else the review says what is missing.
        Ok(read) => Ok(read.task.map(|task| Task { items: Vec::new(), ..task })),
        Err(error) if error.is::<Problem>() => Ok(None),
        Err(error) => Err(error),
    }
}

async fn take_up(
    context: &RepoContext,
    connections: &Connections,
    forge: &dyn Forge,
    pull: &Pull,
    lost: &RunId,
) -> Result<()> {
    let (bus, repo, client) = (&context.process.bus, &context.repository.name, context.client("restore"));
    let description = unmark(&pull.body).1.replace(super::publish::END, "");
    let (id, task) = match ticket_task(connections, description.trim_start()).await? {
        Some(task) => match bus.runs_of_ticket(repo, task.ticket().map_or("", |ticket| &ticket.id)).await? {
            (Some(run), _) if run.is_unfinished() => return Ok(()),
            (_, next) => (next.run, task),
        },
        None => (lost.clone(), Task { title: pull.title.clone(), body: description.clone(), ..Task::default() }),
    };
    let (mut started, release) = client.draft(id, task, FLOW, &pull.base).await?;
    mask_task(&mut started, &release, None);
    let origin = connections.at_forge(&context.repository.origin, false).await?;
    let store = context.repository.submodule_store(&context.process.settings.dir);
    let found = origin.work_on(&pull.branch, &started.base.clone().unwrap_or_default(), &store).await?;
    let Some((base, Packed(head, pack))) = found else { return Ok(()) };
    let note = message!(Language::named(&connections.config.language), "pull_request.taken_up", lost);
    started.notes.push(note.into());
    client.claim(&started, &release, true).await?;
    forge.edit_pull(pull.number, &pull.title, &mark(&format!("{lost}{EARLIER}"), &description), pull.draft).await?;
    let head = Some(Checkpoint { pack: bus.put_blob(&pack).await?, ..head });
    let started = Started { base: Some(base), head, branch: pull.branch.clone(), is_taken_up: true, ..started };
    tracing::info!(run = started.id, "{} is taken up", pull.url);
    client.start(Sender::Edge, started).await.map(drop)
}
