//! What an operator can do. Each act is recorded under their name.

use atta_bus::Source;
use atta_client::canary::{self, CanaryView};
use atta_client::observe::strengths;
use atta_client::proposals;
use atta_client::status::Status;
use atta_flow::view::RunView;
use atta_warden::stops;
use atta_wire::command::Action;
use atta_wire::{Problem, Remark, Revision};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reads::{self, Location, Nothing, Place};
use crate::visit::{Outcome, Visit};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    /// Markdown, or a ticket's URL alone.
    task: String,
    /// `relay` by default.
    flow: Option<String>,
}

pub(super) async fn start(visit: Visit, Start { task, flow }: Start) -> Outcome<RunView> {
    if visit.app.host.is_superseded() {
        return Err(atta_wire::Problem::new(
            "a newer worker has taken this one's place",
            "`atta console` prints its link",
        )
        .into());
    }
    Ok(RunView::of(&visit.intake().open(Source::Edge, &task, flow.as_deref().unwrap_or("relay")).await?))
}

async fn command(visit: &Visit, halt: Option<u32>, action: Action) -> Outcome<RunView> {
    let (intake, halts) = (visit.intake(), visit.run().await?.halts);
    // Under the limits that atta.toml has now.
    intake.ask(atta_wire::query::Kind::Refresh(atta_wire::Refresh {})).await?;
    intake.command(Source::Edge, &visit.key()?, halt.unwrap_or(halts), action).await?;
    Ok(RunView::of(&visit.run().await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    text: String,
    /// The run's `halts` as you saw it, so that this answers no later question.
    halt: Option<u32>,
}

pub(super) async fn answer(visit: Visit, Answer { text, halt }: Answer) -> Outcome<RunView> {
    command(&visit, halt, Action::Answer(atta_wire::Answer { text })).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Approve {
    /// It may be left out when there is only one.
    choice: String,
    /// A remark, or with the choice `edit` the comment to post.
    text: String,
    /// The run's `halts` as you saw it, so that this approves nothing later.
    halt: Option<u32>,
}

pub(super) async fn approve(visit: Visit, Approve { choice, text, halt }: Approve) -> Outcome<RunView> {
    command(&visit, halt, Action::Approve(atta_wire::Approve { choice, text })).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Resume {
    /// The path of the step to go on from.
    from: String,
    add_usd: f64,
    /// Take the current flows, prompts and settings.
    reload: bool,
}

pub(super) async fn resume(visit: Visit, Resume { from, add_usd, reload }: Resume) -> Outcome<RunView> {
    let run = visit.run().await?;
    let release = if reload {
        visit.intake().prepare(&run.flow, &run.base.branch, "", &run.track).await?.release
    } else {
        String::new()
    };
    command(&visit, None, Action::Resume(atta_wire::Resume { from, add_usd, release })).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Revise {
    message: String,
    roles: Vec<String>,
}

pub(super) async fn revise(visit: Visit, Revise { message, roles }: Revise) -> Outcome<RunView> {
    command(
        &visit,
        None,
        Action::Revise(Revision { remarks: vec![Remark { text: message, ..Remark::default() }], roles }),
    )
    .await
}

pub(super) async fn cancel(visit: Visit, _: Nothing) -> Outcome<RunView> {
    command(&visit, None, Action::Cancel(atta_wire::Cancel {})).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NotNow {
    scope: String,
    location: String,
    reason: String,
}

pub(super) async fn not_now(visit: Visit, NotNow { scope, location, reason }: NotNow) -> Outcome<Location> {
    if reason.trim().is_empty() {
        return Err(Problem::new("say why", "whoever finds this later needs the reason").into());
    }
    let (place, refusal) =
        (Place { scope, location }, strengths(&visit.repository.config()?).get("accepted").unwrap_or_default());
    let Location { hotspot, deposits, .. } = reads::location(&visit, &place).await?;
    let refusals = atta_field::matter::not_now(
        &hotspot.scope,
        &hotspot.location,
        &deposits,
        &visit.person.name,
        reason.trim(),
        refusal,
        jiff::Timestamp::now(),
    );
    visit.bus().deposit(visit.repo(), &refusals).await?;
    reads::location(&visit, &place).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Reason {
    pub reason: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Offer {
    /// The run that offers an accepted proposal's change.
    run: Option<String>,
}

pub(super) async fn decide(visit: Visit, accepted: bool, reason: String) -> Outcome<Offer> {
    Ok(Offer {
        run: proposals::decide(&visit.intake(), Source::Edge, &visit.id, accepted, &reason, false)
            .await?
            .map(|key| key.run),
    })
}

pub(super) async fn pause(visit: Visit, Reason { reason }: Reason) -> Outcome<Status> {
    visit
        .bus()
        .update_stops(|known| stops::raise(known, stops::pause(&visit.person.name, &reason), atta_client::now()))
        .await?;
    reads::status(&visit).await
}

pub(super) async fn unpause(visit: Visit, _: Nothing) -> Outcome<Status> {
    visit.bus().update_stops(|known| stops::lift(known, visit.repo(), &visit.person.name, atta_client::now())).await?;
    reads::status(&visit).await
}

pub(super) async fn end_canary(visit: Visit, action: atta_warden::canary::Action) -> Outcome<CanaryView> {
    let (bus, repo) = (visit.bus(), visit.repo());
    canary::decide(bus, repo, &bus.canary(repo).await?, action, "by hand", 0, &visit.person.name).await?;
    reads::canary(&visit).await
}
