//! An operator's actions on stops, limits and the canary.

use atta_client::audit::Kind;
use atta_client::canary::{self, CanaryView};
use atta_client::status::Status;
use atta_client::stops;
use atta_flow::model::Micros;
use atta_text::dollars;
use atta_wire::{Act, CanaryState, DayRaise, Problem};
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::actions::Reason;
use crate::reads;
use crate::request::{Caller, Refusal, Reply};

/// Makes an act about the whole colony, if the person may do one.
fn colony_act(caller: &Caller, kind: Kind, subject: &str, text: &str) -> Reply<Act> {
    let refusal = || Refusal::new(StatusCode::FORBIDDEN, say!("page.only_operator_of_all"), "");
    caller.operates_colony().then(|| kind.by(&caller.person.name, caller.person.via, subject, text)).ok_or_else(refusal)
}

pub(super) async fn pause(caller: Caller, Reason { reason }: Reason) -> Reply<Status> {
    let pause = async { Ok(stops::pause(caller.bus(), &caller.person.name, &reason).await?) };
    caller.once(colony_act(&caller, Kind::Paused, "", &reason)?, pause).await?;
    reads::status(&caller).await
}

pub(super) async fn unpause(caller: Caller, Reason { reason }: Reason) -> Reply<Status> {
    let unpause = async { Ok(stops::unpause(caller.bus(), caller.repo(), &caller.person.name).await?) };
    caller.once(colony_act(&caller, Kind::Unpaused, "", &reason)?, unpause).await?;
    reads::status(&caller).await
}

/// Names one of the `stops` of the status, as you saw it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SeenStop {
    reason: String,
    #[serde(default)]
    subject: String,
    message: String,
    /// Says why you clear it.
    #[serde(default)]
    why: String,
}

pub(super) async fn clear_stop(caller: Caller, seen: SeenStop) -> Reply<Status> {
    let all = stops::stops_of(caller.bus(), caller.repo(), &*caller.app.host.index().await?).await?;
    // A stop that is gone already needs nothing more.
    if let Some(stop) = all.iter().find(|stop| stop.reason == seen.reason && stop.subject == seen.subject) {
        let reason = atta_warden::stops::Reason::of(stop);
        let kind = if reason == atta_warden::stops::Reason::Paused { Kind::Unpaused } else { Kind::ClearedAStop };
        let act = match stop.repo.is_empty() {
            true => colony_act(&caller, kind, &stop.message, &seen.why)?,
            false => caller.client().act(kind, &stop.message, &seen.why),
        };
        let clear = async {
            // A browser sends the line ends of a form's field in its own way.
            if !stop.message.split_whitespace().eq(seen.message.split_whitespace()) {
                return Err(Problem::new(say!("console.stop_changed"), say!("console.changed_hint")).into());
            } else if !reason.clears_on_unpause() {
                return Err(Problem::new(say!("console.stop_stays"), "").into());
            }
            Ok(stops::clear(caller.bus(), caller.repo(), stop, &caller.person.name).await?)
        };
        caller.once(act, clear).await?;
    }
    reads::status(&caller).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Raise {
    /// Holds the repository's new limit for today. `colony_day_usd` still applies.
    day_usd: f64,
    /// Give the status's `day_usd` as you saw it, so that this cannot undo another change.
    seen: Option<f64>,
    #[serde(default)]
    reason: String,
}

pub(super) async fn raise_day_usd(caller: Caller, Raise { day_usd, seen, reason }: Raise) -> Reply<Status> {
    let limits = caller.bus().limits(caller.repo()).await?.unwrap_or_default();
    let (current, colony) = (seen.unwrap_or(limits.day_usd), limits.colony_day_usd.unwrap_or(f64::INFINITY));
    let raise = async {
        let wanted = DayRaise { day: Micros(atta_client::now()).day(), usd: day_usd };
        let problem = if day_usd <= current {
            Problem::new(say!("page.new_limit_must_be", limit = dollars(current)), "")
        } else if day_usd > colony {
            Problem::new(say!("page.colonys_limit_for_day", limit = dollars(colony)), "")
        } else if !caller.bus().raise_day_usd(caller.repo(), current, wanted).await? {
            Problem::new(say!("page.limit_has_changed_since"), say!("console.changed_hint"))
        } else {
            return Ok(());
        };
        Err(problem.into())
    };
    let change = format!("day_usd: {current} → {day_usd} ({:.10})", Micros(atta_client::now()).to_string());
    caller.once(caller.client().act(Kind::ChangedALimit, &change, &reason), raise).await?;
    reads::status(&caller).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct CanaryDecision {
    /// Give the canary's `id` as you saw it, so that this cannot decide about a later one.
    id: Option<String>,
    reason: String,
}

pub(super) async fn end_canary(
    caller: Caller,
    action: atta_warden::canary::Action,
    CanaryDecision { id, reason }: CanaryDecision,
) -> Reply<CanaryView> {
    let known = reads::canary(&caller).await?;
    if let Some(last) =
        known.decisions.last().filter(|_| id.is_some() && id == known.id && known.phase != CanaryState::Running)
    {
        let is_promotion = action == atta_warden::canary::Action::Promote;
        // The same person's same decision is a repeat, after a reply that was lost.
        if last.by == caller.person.name && is_promotion == (known.phase == CanaryState::Promoted) {
            return Ok(known);
        }
        return Err(Problem::new(say!("page.by_has_ended_that", by = last.by), say!("console.changed_hint")).into());
    }
    canary::decide_by_hand(&caller.client(), action, id.as_deref(), &reason).await?;
    reads::canary(&caller).await
}
