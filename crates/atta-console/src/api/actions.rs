//! An operator's actions on runs, proposals and the field. Each is recorded under that person's name.

use atta_bus::Sender;
use atta_client::audit::Kind;
use atta_client::observe::strengths;
use atta_client::proposals;
use atta_field::{Hotspot, Situation, triage};
use atta_flow::run::Run;
use atta_flow::view::RunView;
use atta_wire::command::Action;
use atta_wire::{Command, Comment, Problem, Revision, Via};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pages::parts::words;
use crate::reads::{self, Location, LocationKey};
use crate::request::{Caller, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    /// Holds Markdown, or only a ticket's URL.
    task: String,
    /// The default is `relay`.
    flow: Option<String>,
    /// The branch to start from. The default is the repository's base.
    #[serde(default)]
    base: String,
}

pub(super) async fn start(caller: Caller, Start { task, flow, base }: Start) -> Reply<RunView> {
    if caller.app.host.is_superseded() {
        return Err(Problem::new(say!("console.replaced"), say!("console.replaced_hint")).into());
    }
    Ok(RunView::of(
        &caller.client().start_on_base(Sender::Edge, &task, flow.as_deref(), &base, &caller.request_id[..10]).await?,
    ))
}

/// Says what has happened since the person saw the run at this halt, if anything has.
fn change_since(run: &Run, halt: u32, action: &Action) -> Option<Problem> {
    let has_moved_on = run.status.halt().is_none() && !matches!(action, Action::Cancel(_));
    (halt != run.status.halts || has_moved_on).then(|| {
        let (by, what) = run.history.human_actions.last().map(|last| (&last.by, last.what.to_string())).unzip();
        let message = say!("console.run_changed", state = words(&run.state().word()), by, what);
        Problem::new(message, say!("console.changed_hint"))
    })
}

async fn command(caller: &Caller, halt: Option<u32>, action: Action) -> Reply<RunView> {
    let (run, id) = (caller.run().await?, caller.request_id[..16].to_owned());
    if run.history.has_taken(&id) {
        return Ok(RunView::of(&run));
    } else if let Some(change) = halt.and_then(|halt| change_since(&run, halt, &action)) {
        return Err(change.into());
    }
    // The run continues under the limits that atta.toml has now. A mistake in that file must not prevent a cancellation.
    if !matches!(action, Action::Cancel(_)) {
        caller.client().refresh_limits().await?;
    }
    let (by, halt) = (caller.person.name.clone(), halt.unwrap_or(run.status.halts));
    let command = Command {
        id,
        by,
        halt,
        via: caller.person.via.into(),
        must_help: true,
        action: Some(action),
        ..Command::default()
    };
    let taken = caller.bus().command(Sender::Edge, &caller.key()?, command).await;
    taken.map_err(|mut error| {
        // The engine's hints name commands for the terminal.
        error
            .downcast_mut::<Problem>()
            .filter(|_| caller.person.via == Via::Console)
            .into_iter()
            .for_each(|problem| problem.hint.clear());
        error
    })?;
    Ok(RunView::of(&caller.run().await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    text: String,
    /// Give the run's `halts` as you saw it, so that this cannot answer a later question.
    halt: Option<u32>,
}

pub(super) async fn answer(caller: Caller, Answer { text, halt }: Answer) -> Reply<RunView> {
    command(&caller, halt, Action::Answer(atta_wire::Answer { text })).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Approve {
    /// You may leave this out if the run has only one choice.
    choice: String,
    /// Holds a comment for later roles. With the choice `edit`, it is the comment to post.
    text: String,
    /// Holds an investigation's comment, if you have edited it. The choice `post` then posts this one.
    comment: Option<String>,
    /// Give the run's `halts` as you saw it, so that this cannot approve a later request.
    halt: Option<u32>,
}

pub(super) async fn approve(caller: Caller, Approve { choice, text, comment, halt }: Approve) -> Reply<RunView> {
    let (choice, text) = match comment {
        None => (choice, text),
        Some(comment) if choice == "post" && text.trim().is_empty() => ("edit".to_owned(), comment),
        Some(_) => {
            return Err(Problem::new(say!("console.edit_unused"), say!("console.edit_unused_hint")).into());
        }
    };
    command(&caller, halt, Action::Approve(atta_wire::Approve { choice, text })).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Resume {
    /// Names the step to continue from.
    from: String,
    add_usd: f64,
    /// Lets the run use this many agent sessions more than `run_steps`.
    add_steps: u32,
    reason: String,
    /// Take the current flows, prompts and settings.
    reload: bool,
    /// Give the run's `halts` as you saw it, so that this cannot continue a later stop.
    halt: Option<u32>,
}

pub(super) async fn resume(
    caller: Caller,
    Resume { from, add_usd, add_steps, reason, reload, halt }: Resume,
) -> Reply<RunView> {
    let (client, run) = (caller.client(), caller.run().await?);
    let wanted = atta_wire::Resume { from, add_usd, add_steps, reason, ..Default::default() };
    let action = client.resume_action(&run, wanted, reload).await?;
    client.clear_agent_pauses(&run).await?;
    command(&caller, halt, action).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Revise {
    message: String,
    roles: Vec<String>,
    /// Names the line that the message is about, as `FILE:LINE`.
    at: String,
    /// Give the run's `commit` as you saw it, so that this cannot be about later work.
    commit: Option<String>,
}

pub(super) async fn revise(caller: Caller, Revise { message, roles, at, commit }: Revise) -> Reply<RunView> {
    let run = caller.run().await?;
    if commit.is_some() && commit != RunView::of(&run).commit && !run.history.has_taken(&caller.request_id[..16]) {
        return Err(Problem::new(say!("console.work_changed"), say!("console.changed_hint")).into());
    }
    let place = at.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.trim().parse().ok()?))));
    let (file, line) = place.unwrap_or((&at, None));
    let comments = vec![Comment { text: message, file: file.trim().to_owned(), line, ..Comment::default() }];
    command(&caller, None, Action::Revise(Revision { comments, roles })).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Steer {
    /// The role at work and all later ones must follow this.
    text: String,
}

pub(super) async fn steer(caller: Caller, Steer { text }: Steer) -> Reply<RunView> {
    command(&caller, None, Action::Steer(atta_wire::Steer { text })).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Cancel {
    reason: String,
    /// Give the run's `halts` as you saw it, so that this cannot end a run that has moved on.
    halt: Option<u32>,
}

pub(super) async fn cancel(caller: Caller, Cancel { reason, halt }: Cancel) -> Reply<RunView> {
    command(&caller, halt, Action::Cancel(atta_wire::Cancel { reason })).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NotNow {
    scope: String,
    location: String,
    reason: String,
    /// Give the location's `findings_id` as you saw it, so that this cannot set a newer finding aside.
    findings_id: Option<String>,
}

pub(super) async fn not_now(
    caller: Caller,
    NotNow { scope, location, reason, findings_id }: NotNow,
) -> Reply<Location> {
    if reason.trim().is_empty() {
        return Err(Problem::new(say!("console.needs_reason"), say!("console.needs_reason_hint")).into());
    }
    let config = caller.repository.config()?;
    let reason = atta_client::known_secrets(&config, Some(caller.repository.origin.root())).mask(&reason);
    let (place, refusal) = (LocationKey { scope, location }, strengths(&config).get("accepted").unwrap_or_default());
    if refusal.0 == 0.0 {
        return Err(Problem::new(say!("page.refusals_are_switched_off"), "").into());
    }
    let ((hotspot, situation), said) = (situation(&caller, &place).await?, (&*caller.person.name, reason.trim()));
    let refusals = triage::not_now(&hotspot, &situation, said, refusal, &config.field.settings(), Timestamp::now());
    let set_aside = async {
        if refusals.is_empty() && !situation.suppressed {
            return Err(Problem::new(say!("console.nothing_to_set_aside"), "").into());
        } else if findings_id.is_some_and(|seen| seen != reads::findings_id(&situation)) {
            return Err(Problem::new(say!("page.findings_here_have_changed"), say!("console.changed_hint")).into());
        }
        caller.bus().deposit(caller.repo(), &refusals).await?;
        Ok(())
    };
    caller.once(caller.client().act(Kind::SetAside, &hotspot.location, &reason), set_aside).await?;
    reads::location(&caller, &place).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Undo {
    scope: String,
    location: String,
    #[serde(default)]
    reason: String,
    /// Give the location's `set_aside_until` as you saw it, so that this cannot take back a later "not now".
    until: Option<String>,
}

pub(super) async fn undo_not_now(caller: Caller, Undo { scope, location, reason, until }: Undo) -> Reply<Location> {
    let place = LocationKey { scope, location };
    let (hotspot, situation) = situation(&caller, &place).await?;
    let undo = async {
        let undoing = triage::undo_not_now(&hotspot, &situation, &caller.person.name, Timestamp::now());
        let undoing = undoing.ok_or_else(|| Problem::new(say!("console.nothing_set_aside"), ""))?;
        if until.is_some() && until != triage::set_aside_until(&situation).map(|until| format!("{until:.0}")) {
            return Err(Problem::new(say!("page.someone_has_set_this"), say!("console.changed_hint")).into());
        }
        caller.bus().deposit(caller.repo(), &[undoing]).await?;
        Ok(())
    };
    caller.once(caller.client().act(Kind::TookBackNotNow, &hotspot.location, &reason), undo).await?;
    reads::location(&caller, &place).await
}

async fn situation(caller: &Caller, place: &LocationKey) -> Reply<(Hotspot, Situation)> {
    let Location { hotspot, .. } = reads::location(caller, place).await?;
    let situation = caller.bus().situation(caller.repo(), &hotspot.scope, &hotspot.location).await?;
    Ok((hotspot, situation))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Reason {
    pub reason: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Offer {
    /// Holds the id of the run that offers an accepted proposal's change.
    run: Option<String>,
}

pub(super) async fn decide(caller: Caller, accepted: bool, reason: String) -> Reply<Offer> {
    Ok(Offer {
        run: proposals::decide(
            &caller.client(),
            &*caller.app.host.index().await?,
            Sender::Edge,
            &caller.id,
            accepted,
            &reason,
            false,
        )
        .await?
        .map(|key| key.run.into()),
    })
}
