//! Gets a session its money before it starts.

use std::time::Duration;

use anyhow::Result;
use atta_bus::Lane;
use atta_flow::engine::accounts::wish;
use atta_flow::model::LaneName;
use atta_supervisor::activity::{self, sleep};
use atta_text::{dollars, english};
use atta_warden::stops::paused_for;
use atta_wire::grant::Kind;
use atta_wire::report::Body;
use atta_wire::{Backoff, Brief, Failure, FailureKind, Grant, Report, Reserve};

use crate::queue::attempt::{ActiveAttempt, failure};

/// The session before this one may return its money within milliseconds.
const ASK_AGAIN: Backoff = Backoff { first: Duration::from_millis(5), longest: Duration::from_millis(500) };
/// After this many answers, the wait is long enough to be shown.
const QUIET_TRIES: u32 = 6;
/// These take five to eight seconds. A session that leaves its slot adds to its log, so that must stay rare.
const TRIES_OF_A_TURN: u32 = 16;

/// Calls `play` with the budget that the session got. If it gets none, the engine decides what the run does next.
pub(super) async fn reserved(
    attempt: &ActiveAttempt,
    brief: &Brief,
    play: impl AsyncFnOnce(Brief) -> Result<Report>,
) -> Result<Report> {
    let Some(grant) = wait_for(attempt, wish(brief), &brief.agent).await? else {
        return Ok(failure(FailureKind::NoMoney, english!("worker.ended_while_waiting")));
    };
    if grant.kind() == Kind::Spent {
        return Ok(failure(FailureKind::NoMoney, english!("worker.budget_spent")));
    }
    let mut report = play(Brief { budget_usd: grant.usd, ..brief.clone() }).await?;
    if let (Some(Body::Failure(cause)), Kind::Reduced) = (&mut report.body, grant.kind())
        && cause.kind() == FailureKind::Budget
    {
        *cause =
            Failure::new(FailureKind::Interrupted, english!("worker.reduced_budget_spent", usd = dollars(grant.usd())));
    }
    Ok(report)
}

/// Returns `None` if the session must go back into the queue.
async fn wait_for(attempt: &ActiveAttempt, wish: Reserve, agent: &str) -> Result<Option<Grant>> {
    let (worker, order, mut name) = (&attempt.worker, &attempt.order, None);
    for tries in 0.. {
        let grant = worker.bus.reserve(&attempt.key, order.attempt, wish, atta_client::now()).await?;
        if grant.kind() != Kind::Wait {
            name.map(activity::rename);
            return Ok(Some(grant));
        } else if tries == QUIET_TRIES {
            let text = english!("worker.waiting_for_money");
            attempt.transcript.say(&text);
            name = Some(activity::rename(format!("run {} {}: {text}", order.run, order.path)));
        }
        sleep(ASK_AGAIN.delay(tries)).await;
        let must_end = attempt.stop.is_cancelled() || worker.draining.is_cancelled();
        let may_yield = (tries + 1) % TRIES_OF_A_TURN == 0;
        if must_end
            || paused_for(&worker.bus.stops().await?, &order.repo).is_some()
            || (may_yield && others_wait(attempt, agent).await?)
        {
            break;
        }
    }
    Ok(None)
}

/// Returns true if another repository could use this session's slot.
async fn others_wait(attempt: &ActiveAttempt, agent: &str) -> Result<bool> {
    let (settings, name) = (&attempt.worker.settings, LaneName::for_agent(agent).to_string());
    let lane = Lane { pool: Some(&settings.pool), track: &settings.track, name: &name, repo: None };
    Ok(attempt.worker.bus.repos_in(lane).await?.iter().any(|repo| *repo != attempt.key.repo))
}
