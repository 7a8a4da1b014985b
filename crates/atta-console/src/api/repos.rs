//! Lists the repositories, and pauses one of them.

use atta_client::audit::Kind;
use atta_client::status::Status;
use atta_client::stops::{self, StopView};
use atta_warden::stops::paused_for;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actions::Reason;
use crate::reads::{self, NoInput};
use crate::request::{Caller, Reply};

#[derive(Serialize, JsonSchema)]
pub(super) struct Repo {
    name: String,
    /// Is true if it, or the whole colony, is paused.
    paused: bool,
    /// Holds its own stops, without the colony's.
    stops: Vec<StopView>,
}

pub(super) async fn list(caller: Caller, _: NoInput) -> Reply<Vec<Repo>> {
    let known = caller.bus().stops().await?;
    let describe = |name: String| Repo {
        paused: paused_for(&known, &name).is_some(),
        stops: known.stops.iter().filter(|stop| stop.repo == name).cloned().map(StopView::from).collect(),
        name,
    };
    Ok(caller.repositories().map(|repository| describe(repository.name.to_string())).collect())
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct PauseOne {
    reason: String,
}

pub(super) async fn pause(caller: Caller, PauseOne { reason }: PauseOne) -> Reply<Status> {
    let pause = async { Ok(stops::pause_only(caller.bus(), caller.repo(), &caller.person.name, &reason).await?) };
    caller.once(caller.client().act(Kind::Paused, "", &reason), pause).await?;
    reads::status(&caller).await
}

pub(super) async fn unpause(caller: Caller, Reason { reason }: Reason) -> Reply<Status> {
    let unpause = async { Ok(stops::unpause_only(caller.bus(), caller.repo(), &caller.person.name).await?) };
    // The record must not say that someone ended a pause that was not there.
    if caller.bus().stops().await?.stops.iter().any(|stop| stop.repo == *caller.repo()) {
        caller.once(caller.client().act(Kind::Unpaused, "", &reason), unpause).await?;
    }
    reads::status(&caller).await
}
