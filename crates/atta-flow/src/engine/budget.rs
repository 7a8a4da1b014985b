//! The budgets that are checked before each agent session. The agent gets the smallest amount left as its own limit.

use atta_wire::{Brief, DaySpend, Limits, Spend, State};

use crate::definition::{AgentChoice, Context};
use crate::model::{Halt, HaltReason};
use crate::run::{Attempt, Run};

/// Sums of floating-point dollars are not exact, so less than this counts as nothing. No request costs so little.
const NEGLIGIBLE_USD: f64 = 1e-9;
/// No agent does anything in less time than this.
const SHORTEST_MILLIS: u64 = 500;
/// A ticket's runs together may use this many times the sessions of one run.
const RUNS_OF_A_TICKET: u32 = 2;

/// Lowers the brief's budget to what the day has left. Returns `None` if the session may not start.
pub fn within_the_day(brief: &Brief, limits: &Limits, today: &DaySpend) -> Option<Brief> {
    let left = limits.day_usd - today.runs.values().sum::<f64>();
    let may_start = today.unpriced.values().sum::<u32>() < limits.day_steps
        && (brief.budget_usd.is_none() || left >= NEGLIGIBLE_USD);
    may_start.then(|| Brief { budget_usd: brief.budget_usd.map(|budget| budget.min(left)), ..brief.clone() })
}

struct Budget<T> {
    reason: HaltReason,
    used: T,
    limit: T,
    /// The start of the message for a run that reaches the limit.
    subject: &'static str,
}

fn dollar_budgets(run: &Run, context: &Context) -> impl Iterator<Item = Budget<f64>> {
    let budget = |reason, used, limit, subject| Budget { reason, used, limit, subject };
    let (limits, spent, added) = (&context.limits, run.spent_usd(), run.dialogue.added_usd);
    let today = context.others_usd + run.spent_usd_on(context.now.day());
    let ticket = run.task().ticket().map(|_| {
        budget(
            HaltReason::TicketUsd,
            run.header.earlier.usd + spent,
            limits.ticket_usd + added,
            "the ticket's runs have spent",
        )
    });
    [
        budget(HaltReason::RunUsd, spent, limits.run_usd + added, "the run has spent"),
        budget(HaltReason::DayUsd, today, limits.day_usd, "today (UTC), the repository's runs have spent"),
    ]
    .into_iter()
    .chain(ticket)
}

fn session_budgets(run: &Run, context: &Context) -> [Budget<u32>; 3] {
    let budget = |reason, used, limit, subject| Budget { reason, used, limit, subject };
    let (limits, sessions) = (&context.limits, run.sessions().count() as u32);
    let of_ticket = run.header.earlier.sessions.saturating_add(sessions);
    let unpriced = context.others_unpriced + run.unpriced_on(context.now.day());
    [
        budget(HaltReason::RunSteps, sessions, limits.run_steps, "the run has used its"),
        budget(
            HaltReason::RunSteps,
            of_ticket,
            limits.run_steps.saturating_mul(RUNS_OF_A_TICKET),
            "the ticket's runs have used their",
        ),
        budget(
            HaltReason::DaySteps,
            unpriced,
            limits.day_steps,
            "today (UTC), agents that bill no price have used their",
        ),
    ]
}

fn usd_left(run: &Run, context: &Context) -> f64 {
    dollar_budgets(run, context).map(|budget| budget.limit - budget.used).fold(f64::INFINITY, f64::min)
}

pub(super) fn session_usd(run: &Run, context: &Context) -> f64 {
    usd_left(run, context).min(context.limits.step_usd)
}

/// Returns what is left of the run's time budget.
pub(super) fn millis_left(run: &Run, context: &Context) -> u64 {
    let left = context.limits.time_budget_millis.saturating_sub(run.agent_millis());
    if left < SHORTEST_MILLIS { 0 } else { left }
}

/// Returns the halt for the first limit that forbids another session of `agent`.
pub(super) fn limit_reached(run: &Run, context: &Context, agent: &AgentChoice) -> Option<Halt> {
    match session_budgets(run, context).into_iter().find(|budget| budget.used >= budget.limit) {
        Some(Budget { reason, limit, subject, .. }) => {
            Some(Halt::new(State::Stopped, reason, format!("{subject} {limit} agent sessions")))
        }
        None => out_of_money(run, context).filter(|_| agent.metered),
    }
}

fn out_of_money(run: &Run, context: &Context) -> Option<Halt> {
    let Budget { reason, used, limit, subject } =
        dollar_budgets(run, context).find(|budget| budget.limit - budget.used < NEGLIGIBLE_USD)?;
    Some(Halt::new(State::Stopped, reason, format!("{subject} ${used:.2} of ${limit:.2}")))
}

/// Finds out which budget made an agent stop itself. Returns `None` if the numbers do not show that.
pub(super) fn limit_met_by(attempt: &Attempt, run: &Run, context: &Context) -> Option<Halt> {
    let (spent, limit) = (attempt.spend.as_ref().map_or(0.0, Spend::billed_usd), context.limits.step_usd);
    let message = format!("one session of {} has spent its ${limit:.2}", run.name_of(attempt));
    let step_limit_was_lowest = usd_left(run, context) + spent > limit;
    out_of_money(run, context)
        .or(step_limit_was_lowest.then(|| Halt::new(State::Stopped, HaltReason::StepUsd, message)))
}
