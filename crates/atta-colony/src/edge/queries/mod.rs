//! Answers queries about the repository.

mod fetch;
mod file_list;
mod prepare;
mod track;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use atta_client::now;
use atta_supervisor::activity;
use atta_supervisor::{Scope, on_own_thread};
use atta_text::english;
use atta_wire::query::Kind as Query;
use atta_wire::query_result::Kind as Answer;
use atta_wire::{Backoff, Problem, Problems, QueryResult};
use backon::Retryable;

use super::context::RepoContext;
use super::errors::{Outlook, is_permanent, outlook};
use super::stopping::unless_stopped;
use super::{access, investigation, learning, live_config, tickets, triage};
use crate::telemetry::for_repo;

/// A person waits for the answer, so only a rate limit that ends within this time is waited for.
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(3 * 60);
/// A step that needs its base waits this long for a forge that is down. The query itself expires after 30 minutes.
const MAX_FORGE_WAIT: Duration = Duration::from_secs(25 * 60);
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(2), longest: Duration::from_secs(30) };

pub(super) async fn answer_queries(context: Arc<RepoContext>, scope: Scope) -> Result<()> {
    let mut calls = context.process.bus.queries(&context.process.settings.pool, &context.repository.name).await?;
    loop {
        let (call, context, own_scope) = (activity::idle(calls.next()).await?, context.clone(), scope.clone());
        let respond = async move {
            activity::allow(atta_bus::QUERY_TIMEOUT);
            let answered = Box::pin(async { answer_with_retries(&context, &own_scope, call.query().await?).await });
            let answered = unless_stopped(&own_scope.stop, for_repo(&context.repository.name, answered)).await;
            answered.iter().filter_map(|answer| answer.as_ref().err()).for_each(|error| context.doubt_access(error));
            let result = to_result(answered.unwrap_or_else(|| Err(anyhow!(english!("worker.write_stopped")))));
            context.process.touch();
            call.answer(&result).await
        };
        // An answer reads and writes packs and other large files, which blocks.
        scope.spawn("answer", async { on_own_thread(respond).await? }).await?;
    }
}

fn to_result(answer: Result<Option<Answer>>) -> QueryResult {
    let is_refusal = |error: &anyhow::Error| is_permanent(error) && !error.is::<Problem>() && !error.is::<Problems>();
    atta_bus::query_result(
        answer.map_err(|error| if is_refusal(&error) { Problem::new(error.to_string(), "").into() } else { error }),
    )
}

async fn answer_with_retries(context: &RepoContext, scope: &Scope, query: Option<Query>) -> Result<Option<Answer>> {
    let (began, waits_for_forge) = (now(), matches!(query, Some(Query::Fetch(_))));
    let ends_within = |time: i64, longest: Duration| time.max(now()) - began < longest.as_micros() as i64;
    let next_wait = |error: &anyhow::Error, backoff: Option<Duration>| match outlook(error)? {
        Outlook::LimitedUntil(until) => {
            ends_within(until, MAX_RATE_LIMIT_WAIT).then(|| Duration::from_micros((until - now()).max(100_000) as u64))
        }
        Outlook::Down => backoff.filter(|_| waits_for_forge && ends_within(now(), MAX_FORGE_WAIT)),
        Outlook::Refused => None,
    };
    let delays = (0..).map(|failures| BACKOFF.delay(failures));
    let once = || answer(context, scope, query.clone());
    once.retry(delays).adjust(next_wait).notify(|_, _| activity::progress()).await
}

async fn answer(context: &RepoContext, scope: &Scope, query: Option<Query>) -> Result<Option<Answer>> {
    let (bus, repo) = (&context.process.bus, &context.repository.name);
    let Some(query) = query else { bail!("this worker does not know that kind of query") };
    Ok(Some(match query {
        Query::Prepare(query) => Answer::Prepared(prepare::prepare(context, query).await?),
        Query::Fetch(query) => Answer::Fetched(fetch::fetch(context, query).await?),
        Query::Diff(query) => Answer::Diff(fetch::diff(context, query).await?),
        Query::Ticket(url) => {
            let mut read = tickets::read::read(&*context.connections()?, &url).await?;
            tickets::claims::reserve(context, &mut read).await?;
            Answer::Ticket(read)
        }
        Query::Claim(claim) => return tickets::claims::claim(context, claim).await.map(|()| None),
        Query::TicketText(url) => Answer::Ticket(tickets::read::text_only(&*context.connections()?, &url).await?),
        Query::BugReport(url) => Answer::Ticket(investigation::read_any(context, &url).await?),
        Query::Gather(query) => Answer::Ticket(learning::gather(context, query).await?),
        Query::Enact(proposal) => Answer::Start(learning::offer(context, &*context.connections()?, &proposal).await?),
        Query::Survey(query) => Answer::Surveyed(file_list::list_files(context, scope, query).await?),
        // The caller checks the stops next, so a mistake in atta.toml that was just fixed must be cleared first.
        Query::ListWork(_) => {
            live_config::apply(context).await?;
            Answer::Work(tickets::list::list(bus, repo, &*context.connections()?).await?)
        }
        Query::Growth(days) => Answer::Growth(super::growth::growth(context, days).await?),
        Query::Integrate(query) => Answer::Integrated(triage::pass(context, query).await?),
        Query::Settings(_) => Answer::Settings(context.connections()?.text.clone()),
        Query::CheckAccess(_) => return access::check(context).await.map(|()| None),
        Query::Refresh(_) => return live_config::refresh(context).await.map(|()| None),
    }))
}
