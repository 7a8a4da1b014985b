//! Ends a triage run whose findings were refused while it was judging them.

use anyhow::Result;
use atta_bus::{Mark, RunKey, Sender};
use atta_field::triage::{Resolution, holds};
use atta_flow::features::triage;
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::Cancel;
use atta_wire::command::Action;

use crate::edge::context::RepoContext;
use crate::queue::attempt::ActiveAttempt;

/// Returns true if the run has been told to end.
pub(super) async fn cancel_if_refused(context: &RepoContext, run: &Run) -> Result<bool> {
    let (bus, key, subject) = (&context.process.bus, RunKey::of(run), triage::of(run));
    let situation = bus.situation(&key.repo, &subject.scope, &subject.location).await?;
    if !holds(&situation, &triage::findings(run), run.header.created_at.0) {
        return Ok(false);
    }
    // A cancelled run would otherwise leave a refusal of its own, which undoing the first one would not take back.
    bus.mark(&Mark::triage(&key.repo, &key.run, Resolution::Refused.word()), atta_client::now()).await?;
    let halt = run.status.halts;
    context
        .client("integrator")
        .command(Sender::Edge, &key, halt, Action::Cancel(Cancel::default()))
        .await
        .map(|()| true)
}

/// Looks a last time before an issue is filed.
pub(in crate::edge) async fn stops_filing(context: &RepoContext, attempt: &ActiveAttempt) -> Result<bool> {
    let run = context.process.bus.journal(attempt.key.clone()).await?.into_run()?;
    let stops = cancel_if_refused(context, &run).await?;
    attempt.note(stops.then(|| english!("field.set_aside")));
    Ok(stops)
}
