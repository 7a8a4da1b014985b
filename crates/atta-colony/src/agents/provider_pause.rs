//! An agent that its provider refuses is paused for the whole pool, and then let back one step at a time.

use std::time::Duration;

use anyhow::Result;
use atta_bus::Stored;
use atta_text::english;
use atta_warden::canary::pause_suffix;
use atta_wire::report::Body;
use atta_wire::{CANARY_TRACK, Failure, Pause, Report};

use crate::queue::attempt::{Attempt, report};

const FIRST: Duration = Duration::from_secs(10);
const LONGEST_GUESSED: Duration = Duration::from_secs(15 * 60);
/// A stated reset is an agent's word, so it is put to the test at least this often.
const LONGEST_STATED: Duration = Duration::from_secs(6 * 3600);
/// Between the steps that are let through once a pause has run out, until one of them ends well.
const SPACING: Duration = Duration::from_secs(5);

fn after(delay: Duration) -> i64 {
    atta_client::now() + delay.as_micros() as i64
}

fn refusal(pause: &Pause) -> Failure {
    let cause = pause.cause.clone().unwrap_or_default();
    let message = english!("worker.agent_paused", agent = pause.agent, message = cause.message);
    Failure { message, ..cause }.retry_after(Duration::from_micros((pause.until - atta_client::now()).max(0) as u64))
}

/// Plays unless the agent is paused.
pub(crate) async fn guard(
    attempt: &Attempt,
    agent: &str,
    play: impl Future<Output = Result<Report>>,
) -> Result<Report> {
    let (bus, pool) = (&attempt.worker.bus, &attempt.worker.settings.pool);
    // A canary may have another key or model, whose refusal must not hold up stable.
    let own = (attempt.order.track == CANARY_TRACK).then(|| format!("{agent}{}", pause_suffix(&attempt.order.repo)));
    let agent = own.as_deref().unwrap_or(agent);
    let probing = loop {
        let Stored { value: Some(pause), revision } = bus.pause(pool, agent).await? else { break false };
        if pause.until > atta_client::now() {
            return Ok(report(Body::Failure(refusal(&pause))));
        } else if bus.swap_pause(&Pause { until: after(SPACING), ..pause }, revision).await? {
            break true;
        }
    };
    let mut report = play.await?;
    // The step's result outweighs the bookkeeping: without it, the next step finds out for itself.
    match &mut report.body {
        Some(Body::Failure(cause)) if cause.passes() => {
            attempt.secrets().mask_in_place(&mut cause.message);
            let pause = strike(attempt, agent, cause, probing).await;
            *cause = pause.map_or_else(|_| cause.clone().retry_after(FIRST), |pause| refusal(&pause));
        }
        _ if probing => drop(bus.lift_pause(pool, agent).await),
        _ => {}
    }
    Ok(report)
}

async fn strike(attempt: &Attempt, agent: &str, cause: &Failure, probing: bool) -> Result<Pause> {
    let (bus, pool) = (&attempt.worker.bus, &attempt.worker.settings.pool);
    loop {
        let Stored { value, revision } = bus.pause(pool, agent).await?;
        let known = value.unwrap_or_default();
        // Steps that were under way together have met one refusal, not several.
        let strikes = (known.strikes + u32::from(probing)).max(1);
        let delay = match Duration::from_millis(cause.retry_millis) {
            stated if stated.as_secs() > 0 => stated.min(LONGEST_STATED),
            _ => (FIRST * (1 << (strikes - 1).min(10))).min(LONGEST_GUESSED),
        };
        let until = if probing { after(delay) } else { after(delay).max(known.until) };
        let pause = Pause { pool: pool.clone(), agent: agent.to_owned(), cause: Some(cause.clone()), until, strikes };
        if bus.swap_pause(&pause, revision).await? {
            tracing::warn!(agent, "paused for {delay:?}: {}", cause.message);
            return Ok(pause);
        }
    }
}
