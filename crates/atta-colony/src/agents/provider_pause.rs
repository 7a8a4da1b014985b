//! Pauses an agent for the whole pool when its provider rejects it, and then lets one step at a time try again.

use std::time::Duration;

use anyhow::Result;
use atta_bus::Stored;
use atta_text::english;
use atta_warden::canary::pause_suffix;
use atta_wire::report::Body;
use atta_wire::{Backoff, CANARY_TRACK, Failure, Pause, Report};

use crate::queue::attempt::{ActiveAttempt, report};

/// The pauses when the provider does not say how long to wait.
const GUESSED: Backoff = Backoff { first: Duration::from_secs(10), longest: Duration::from_secs(15 * 60) };
/// The agent reports when its limit resets. That may be wrong, so it is tested at least this often.
const LONGEST_STATED: Duration = Duration::from_secs(6 * 3600);
/// After a pause, steps start this far apart until one of them succeeds.
const SPACING: Duration = Duration::from_secs(5);
/// A sealed run waits at least this long after a rejection.
const ALONE: Duration = Duration::from_secs(30);

fn after(delay: Duration) -> i64 {
    atta_client::now() + delay.as_micros() as i64
}

fn refusal(pause: &Pause) -> Failure {
    let cause = pause.cause.clone().unwrap_or_default();
    let message = english!("worker.agent_paused", agent = pause.agent, message = cause.message);
    Failure { message, ..cause }.retry_after(Duration::from_micros((pause.until - atta_client::now()).max(0) as u64))
}

/// Runs `play` unless the agent is paused.
pub(crate) async fn guard(
    attempt: &ActiveAttempt,
    agent: &str,
    play: impl Future<Output = Result<Report>>,
) -> Result<Report> {
    if attempt.order.seal.is_some() {
        return play.await.map(wait_alone);
    }
    let (bus, pool) = (&attempt.worker.bus, &attempt.worker.settings.pool);
    // A canary may have another key or model, and a rejection of those must not pause the stable track.
    let own = (attempt.order.track == CANARY_TRACK).then(|| format!("{agent}{}", pause_suffix(&attempt.key.repo)));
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
    // An error in storing the pause must not lose the step's result. The next step then meets the rejection itself.
    match &mut report.body {
        Some(Body::Failure(cause)) if cause.is_temporary() => {
            attempt.secrets().mask_in_place(&mut cause.message);
            let pause = extend_pause(attempt, agent, cause, probing).await;
            *cause = pause.map_or_else(|_| cause.clone().retry_after(GUESSED.first), |pause| refusal(&pause));
        }
        _ if probing => drop(bus.lift_pause(pool, agent).await),
        _ => {}
    }
    Ok(report)
}

/// A set-up under test may have another key or model, so a rejection delays only its own run.
fn wait_alone(mut report: Report) -> Report {
    if let Some(Body::Failure(cause)) = &mut report.body
        && cause.is_temporary()
    {
        *cause = cause.clone().retry_after(Duration::from_millis(cause.retry_millis).clamp(ALONE, LONGEST_STATED));
    }
    report
}

async fn extend_pause(attempt: &ActiveAttempt, agent: &str, cause: &Failure, probing: bool) -> Result<Pause> {
    let (bus, pool) = (&attempt.worker.bus, &attempt.worker.settings.pool);
    loop {
        let Stored { value, revision } = bus.pause(pool, agent).await?;
        let known = value.unwrap_or_default();
        // Steps that ran at the same time have met one rejection, so it counts once.
        let strikes = (known.strikes + u32::from(probing)).max(1);
        let delay = match Duration::from_millis(cause.retry_millis) {
            stated if stated.as_secs() > 0 => stated.min(LONGEST_STATED),
            _ => GUESSED.delay(strikes - 1),
        };
        let until = if probing { after(delay) } else { after(delay).max(known.until) };
        let pause = Pause { pool: pool.clone(), agent: agent.to_owned(), cause: Some(cause.clone()), until, strikes };
        if bus.swap_pause(&pause, revision).await? {
            tracing::warn!(agent, "paused for {delay:?}: {}", cause.message);
            return Ok(pause);
        }
    }
}
