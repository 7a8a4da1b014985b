//! Runs one session of a role. The agent proposes, and atta validates the result and makes the commit.

use anyhow::{Context, Result};
use atta_agents::{Place, Request, Watcher};
use atta_config::Release;
use atta_flow::model::RunId;
use atta_flow::prompt::{render, validate};
use atta_git::{Purpose, with_trailer};
use atta_sandbox::{MAX_OUTPUT_BYTES, files};
use atta_text::markdown::closing_nothing;
use atta_text::{english, headline};
use atta_wire::report::Body;
use atta_wire::{Brief, Failure, FailureKind, Report, Verdict};
use serde_json::Value;

use super::commit::{SavedWork, save_work};
use super::session::Session;
use super::team::Kit;
use super::workspace::Workspace;
use crate::queue::attempt::{ActiveAttempt, report};

pub(crate) async fn play(attempt: &ActiveAttempt, brief: &Brief, release: &Release) -> Result<Report> {
    let order = &attempt.order;
    let guidance =
        release.guidance(&brief.role).with_context(|| format!("the release has no role `{}`", brief.role))?;
    let player = release.players(&brief.role).into_iter().find(|(name, _)| *name == brief.agent);
    let (role, (_, agent)) =
        (guidance.role, player.with_context(|| format!("the release has no agent `{}`", brief.agent))?);
    crate::telemetry::trace::agent_chosen(&agent);
    let purpose = if role.writes() || role.runs { Purpose::Write } else { Purpose::Read };
    let workspace = match Workspace::open(attempt, purpose, &attempt.head_commit(), &release.config).await? {
        Ok(workspace) => workspace,
        Err(failure) => return Ok(report(Body::Failure(failure))),
    };

    if purpose == Purpose::Write
        && let Some(setup) = workspace.set_up(attempt, &release.config).await?
    {
        attempt.note([english!("worker.setup_failed_for_role", role = brief.role, detail = setup.detail)]);
    }
    let had_git_settings = workspace.checkout.has_added_git_settings();
    let scratch = &workspace.scratch;
    let evidence = super::material::collect(attempt, brief, role.writes(), &workspace).await?;
    let kit = match Kit::gather(attempt, &workspace, release, (&agent, brief), &evidence.changed).await? {
        Ok(kit) => kit,
        Err(failure) => return Ok(report(Body::Failure(failure))),
    };
    let prompt = kit.add_to(render(&guidance, brief, &evidence));
    let task = brief.task.clone().unwrap_or_default();
    let candidate = (brief.candidate > 0).then(|| ("ATTA_CANDIDATE".into(), brief.candidate.to_string().into()));
    let request = Request {
        agent: &agent,
        run: &attempt.key.run,
        flow: &order.flow,
        step: &order.path,
        role: &brief.role,
        round: brief.round,
        task: &task,
        prompt: &prompt,
        schema: guidance.schema(brief),
        writes: purpose == Purpose::Write,
        budget_usd: brief.budget_usd,
        checkout: workspace.checkout.path(),
        scratch,
        sandbox: &workspace.sandbox,
        proxy: workspace.network.as_ref().map(|network| &network.proxy),
        env: workspace.env.clone().into_iter().chain(candidate).collect(),
        servers: &kit.servers,
        servers_place: kit.base.as_ref().map(|base| Place { dir: base.path().to_owned(), home: base.home() }),
        wishes: attempt.line.wishes.subscribe(),
        last_steer: brief.replies.iter().map(|reply| reply.steer).max().unwrap_or(0),
    };
    if let Some(network) = &workspace.network {
        network.runs_an_agent();
        network.proxy.allow_downloads(order.seal.is_none());
    }
    let session = Session { attempt, workspace: &workspace, release, request: &request, keeps_edits: role.writes() };
    // A search for edits that will be discarded reads the whole checkout, so it is made only after a write.
    let (outcome, has_stray_edits) = match role.writes() {
        true => (session.play().await, false),
        false => workspace.checkout.watch_writes(&workspace.listing, session.play()).await,
    };
    let mut outcome = outcome?;
    attempt.add_login_tokens();
    outcome.result.iter_mut().for_each(|result| attempt.secrets().mask_json(result));
    attempt.note(outcome.notes);
    attempt.note(
        (!had_git_settings && workspace.checkout.has_added_git_settings())
            .then(|| english!("worker.git_settings_discarded")),
    );
    let unpriced = outcome.spend.models.iter().filter(|usage| usage.usd.is_none() && brief.budget_usd.is_some());
    attempt.note(unpriced.map(|usage| english!("worker.no_price", model = usage.model)));
    attempt.spent(outcome.spend);
    if let Err(failure) = &outcome.result
        && failure.kind() == FailureKind::OverLimit
        && workspace.free_disk(&workspace.listing, &workspace.start()).await?
    {
        let message = english!("limits.work_discarded", cause = failure.message);
        return Ok(report(Body::Failure(Failure::new(FailureKind::OverLimit, message))));
    }

    let message = commit_message(outcome.result.as_ref().ok(), &task.title, &attempt.key.run);
    let mut result = outcome.result.and_then(|value| {
        validate(&value, role, brief.may_reject)
            .and_then(|valid| resolved(&workspace, brief, valid.0.verdict()).map(|()| valid))
            .map_err(|why| Failure::new(FailureKind::InvalidResult, why))
    });
    if let Some((result, _)) = result.as_ref().ok().filter(|_| role.observes) {
        super::observer::role(attempt, &workspace, &brief.role, &result.output, &release.config).await?;
    }
    if let (Ok((result, _)), Some(_)) = (&mut result, task.bug_report()) {
        result.absent =
            super::citations::absent(&workspace.mirror, &attempt.head_commit(), result, &evidence.exhibits).await?;
    }
    if role.writes() {
        super::checks::format::run(attempt, &workspace, &release.config).await?;
    }
    // The work is kept after a failure too, so that the next attempt starts from it.
    let SavedWork { report: kept, refusal } = match role.writes() {
        true => save_work(attempt, &workspace, role, &release.config, brief, &message).await?,
        false => SavedWork::default(),
    };
    if has_stray_edits {
        attempt.note(workspace.checkout.note_forbidden_changes().await?);
    }
    if let Ok((result, _)) = &mut result
        && task.bug_report().is_some()
        && role.runs
    {
        result.reproduction = super::reproduction::rerun(attempt, &workspace, &release.config, result).await?;
    }
    let body = refusal.map_or(result, Err).map_or_else(Body::Failure, |(result, filled)| {
        attempt.note(filled);
        Body::Role(result)
    });
    Ok(Report { body: Some(body), last_steer: outcome.last_steer, caveats: evidence.unread, ..kept })
}

fn resolved(workspace: &Workspace, brief: &Brief, verdict: Verdict) -> Result<(), String> {
    let has_marker = |text: Vec<u8>| {
        text.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
    };
    let marked = brief
        .conflicts
        .iter()
        .find(|path| files::read(workspace.checkout.path(), path, MAX_OUTPUT_BYTES).is_ok_and(has_marker));
    marked.filter(|_| verdict == Verdict::Done).map_or(Ok(()), |path| Err(english!("worker.conflict_markers", path)))
}

fn commit_message(result: Option<&Value>, title: &str, run: &RunId) -> String {
    let proposed = result
        .and_then(|result| result["output"]["commit_message"].as_str())
        .map(str::trim)
        .filter(|text| !text.is_empty());
    let message = closing_nothing(&proposed.map_or_else(|| headline(title, 100), str::to_owned));
    with_trailer(&message.replace("\r\n", "\n"), &format!("Atta-Run: {run}"))
}
