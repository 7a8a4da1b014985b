//! Answers questions about the repository, and keeps its live limits in the broker.

mod file_list;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use atta_bus::{RunKey, random_id};
use atta_config::Release;
use atta_connectors::Error;
use atta_flow::definition::{Action, Effect};
use atta_git::origin::{Exported, RemoteError};
use atta_text::is_name;
use atta_wire::query::Kind as Query;
use atta_wire::query_result::Kind as Answer;
use atta_wire::{Base, Diff, Fetch, Fetched, Message, Prepare, Prepared, Problem, Problems, QueryResult};
use tokio::time::sleep;

use crate::edge::context::RepoContext;
use crate::edge::{base, investigation, learning, tickets, triage};
use crate::runtime::supervisor::Scope;

const LIMIT_PATIENCE: Duration = Duration::from_secs(3 * 60);
/// For a step that needs its base. The query itself lasts 30 minutes.
const FORGE_PATIENCE: Duration = Duration::from_secs(25 * 60);
const REREAD: Duration = Duration::from_secs(2);

pub(super) async fn watch_limits(context: Arc<RepoContext>) -> Result<()> {
    let (repository, mut known) = (&context.repository, None);
    loop {
        // A file that is being edited keeps the limits that it last had.
        if let Some(limits) =
            repository.config().ok().map(|config| config.limits()).filter(|limits| Some(*limits) != known)
        {
            context.process.bus.set_limits(&repository.name, &limits).await?;
            known = Some(limits);
        }
        sleep(REREAD).await;
    }
}

pub(super) async fn answer_queries(context: Arc<RepoContext>, scope: Scope) -> Result<()> {
    let mut calls = context.process.bus.queries(&context.process.settings.pool, &context.repository.name).await?;
    loop {
        let (call, context) = (calls.next().await?, context.clone());
        let respond = async move {
            let result = match patiently(&context, call.query()?).await {
                Ok(kind) => QueryResult { kind, ..QueryResult::default() },
                Err(error) => match (error.downcast_ref::<Problem>(), error.downcast_ref::<Problems>()) {
                    (Some(problem), _) => QueryResult { problems: vec![problem.clone()], ..QueryResult::default() },
                    (_, Some(problems)) => QueryResult { problems: problems.0.clone(), ..QueryResult::default() },
                    _ if matches!(
                        error.downcast_ref(),
                        Some(Error::Credential(_) | Error::Forbidden(_) | Error::NotFound(_) | Error::Refused(_))
                    ) =>
                    {
                        QueryResult { problems: vec![Problem::new(error.to_string(), "")], ..QueryResult::default() }
                    }
                    _ => QueryResult { error: format!("{error:#}"), ..QueryResult::default() },
                },
            };
            context.process.touch();
            call.answer(&result).await
        };
        scope.spawn("answer", respond).await?;
    }
}

/// Waits out rate limits that are short enough for a person to sit through, and for a step, a forge that is down.
async fn patiently(context: &RepoContext, query: Option<Query>) -> Result<Option<Answer>> {
    let deadline = atta_client::now() + LIMIT_PATIENCE.as_micros() as i64;
    let began = Instant::now();
    loop {
        let answer = answer(context, query.clone()).await;
        let is_down = |error: &anyhow::Error| {
            matches!(error.downcast_ref(), Some(RemoteError::Down(_)))
                || matches!(error.downcast_ref(), Some(Error::Down(_)))
        };
        if matches!(query, Some(Query::Fetch(_)))
            && answer.as_ref().is_err_and(is_down)
            && began.elapsed() < FORGE_PATIENCE
        {
            sleep((began.elapsed() / 4).max(REREAD)).await;
            continue;
        }
        match answer.as_ref().err().and_then(|error| error.downcast_ref()) {
            Some(Error::Limited { until }) if until.as_microsecond().max(atta_client::now()) < deadline => {
                sleep(Duration::from_micros((until.as_microsecond() - atta_client::now()).max(100_000) as u64)).await;
            }
            _ => return answer,
        }
    }
}

async fn answer(context: &RepoContext, query: Option<Query>) -> Result<Option<Answer>> {
    let repository = &context.repository;
    Ok(match query {
        Some(Query::Prepare(query)) => Some(Answer::Prepared(prepare(context, query).await?)),
        Some(Query::Fetch(query)) => Some(Answer::Fetched(fetch(context, query).await?)),
        Some(Query::Diff(query)) => Some(Answer::Diff(diff(context, query).await?)),
        Some(Query::Ticket(url)) => Some(Answer::Ticket(tickets::read::read(&*context.connections()?, &url).await?)),
        Some(Query::Case(url)) => {
            Some(Answer::Ticket(investigation::read(&context.process.bus, &*context.connections()?, &url).await?))
        }
        Some(Query::Gather(query)) => Some(Answer::Ticket(learning::gather(context, query).await?)),
        Some(Query::Enact(proposal)) => {
            Some(Answer::Start(learning::enact(context, &*context.connections()?, &proposal).await?))
        }
        Some(Query::ListWork(_)) => Some(Answer::Work(
            tickets::list::list(&context.process.bus, &repository.name, &*context.connections()?).await?,
        )),
        Some(Query::Survey(query)) => Some(Answer::Surveyed(file_list::survey(context, query).await?)),
        Some(Query::Integrate(query)) => Some(Answer::Integrated(triage::integrate(context, query).await?)),
        Some(Query::Refresh(_)) => {
            context.process.bus.set_limits(&repository.name, &repository.config()?.limits()).await.map(|()| None)?
        }
        None => bail!("this worker does not know that kind of query"),
    })
}

async fn prepare(context: &RepoContext, query: Prepare) -> Result<Prepared> {
    let repository = &context.repository;
    let connections = context.connections()?;
    // Before the run has cost anything.
    connections.chats.iter().try_for_each(|chat| chat.as_ref().map(drop).map_err(Problem::clone))?;
    let is_down = connections.config.forge.is_some() && base::unless_down(connections.check_forge().await)?.is_none();
    let mut pinned = base::pin(repository, &query.base, &context.process.settings.dir, &connections).await?;
    context.process.bus.set_limits(&repository.name, &pinned.release.config.limits()).await?;
    // Two writers of one blob would spoil each other's.
    let _turn = context.process.turn("release".to_owned()).await;
    let (assigned, files) =
        atta_client::canary::assign(&context.process.bus, &repository.name, &query, pinned.files.clone()).await?;
    let release = if files == pinned.files { pinned.release } else { Release::parse(files.clone())? };
    let (config, playbook) = (&release.config, release.playbook(&query.flow)?);
    if config.checks.all().is_empty() && playbook.flow.takes_evidence() {
        return Err(Problem::new(
            format!("flow `{}` takes evidence, and no tests are configured", query.flow),
            "set `test` and `junit` under [checks] in atta.toml",
        )
        .into());
    }
    if playbook.flow.has_effect(Effect::FileTasks) {
        connections.tracker()?;
    }
    // A query without a run only asks for the release.
    let opens_pull = playbook.flow.has_effect(Effect::PullRequest);
    if !is_down && !query.run.is_empty() && (opens_pull || playbook.cast.values().any(|casting| casting.writes)) {
        base::check_delivery(repository, &pinned.base, config, &connections, opens_pull).await?;
    }
    if config.checks.all().is_empty() && playbook.flow.actions().any(|action| matches!(action, Action::Checks(_))) {
        pinned.notes.push(
            "no checks are configured, so no test will be run; set `test` under [checks] in atta.toml".to_owned(),
        );
    }
    let release = context.process.bus.put_blob(&files.encode_to_vec()).await?;
    if !pinned.tags.is_empty() {
        context.process.bus.put_blob(&pinned.tags).await?;
    }
    Ok(Prepared {
        base: Some(pinned.base),
        release,
        language: config.language.clone(),
        notes: pinned.notes,
        ..assigned
    })
}

async fn regain(context: &RepoContext, base: &Base) -> Result<()> {
    let repository = &context.repository;
    if repository.listed {
        base::regain(repository, base, &context.process.settings.dir, &*context.connections()?).await
    } else {
        Ok(())
    }
}

async fn fetch(context: &RepoContext, query: Fetch) -> Result<Fetched> {
    let (repository, dir, pack) = (&context.repository, &context.process.settings.dir, random_id(26));
    if repository.listed {
        // A base of the agents' choosing could name any URL as a submodule.
        ensure!(is_name(&query.run), "`{}` names no run", query.run);
        let run = context.process.bus.journal(RunKey::new(&repository.name, &query.run)).await?.run;
        ensure!(run.exists(), "there is no run {}", query.run);
        regain(context, &run.base).await?;
    }
    let file = tempfile::NamedTempFile::new_in(dir)?;
    let Exported { shallow, deepened } =
        repository.origin.export(&query, &repository.sources(dir), file.path()).await?;
    context.process.bus.put_transfer(&pack, file.path()).await?;
    let objects = if query.lfs_content { repository.origin.lfs_objects(&query.commit).await? } else { Vec::new() };
    for (id, file) in &objects {
        context.process.bus.put_transfer(&format!("{pack}-{id}"), file).await?;
    }
    Ok(Fetched { pack, shallow, deepened, lfs_objects: objects.into_iter().map(|(id, _)| id).collect() })
}

async fn diff(context: &RepoContext, query: Diff) -> Result<Vec<u8>> {
    let (base, head) = (query.base.unwrap_or_default(), query.head.unwrap_or_default());
    if head.pack.is_empty() {
        return Ok(Vec::new());
    }
    regain(context, &base).await?;
    context.repository.origin.diff(&base.commit, &head.commit, &context.process.bus.blob(&head.pack).await?).await
}
