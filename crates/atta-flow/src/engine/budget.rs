//! The budgets that are checked before each agent session. The agent gets the smallest amount left as its own limit.

use atta_text::{dollars, english};
use atta_wire::{Resume, RunMoney, Spend, State};

use crate::definition::{AgentChoice, Context};
use crate::model::{Halt, HaltReason};
use crate::run::{Attempt, Run};

/// Sums of floating-point dollars are not exact, so less than this counts as nothing. No request costs so little.
pub(super) const NEGLIGIBLE_USD: f64 = 1e-9;
/// No agent does anything in less time than this.
const SHORTEST_MILLIS: u64 = 500;
/// A ticket's runs together may use this many times the sessions of one run.
const RUNS_OF_A_TICKET: u32 = 2;

struct Budget<T> {
    reason: HaltReason,
    used: T,
    limit: T,
    /// Writes the message for a run that reaches the limit, from `used` and `limit`.
    message: fn(T, T) -> String,
}

impl<T> Budget<T> {
    fn new(reason: HaltReason, used: T, limit: T, message: fn(T, T) -> String) -> Self {
        Self { reason, used, limit, message }
    }
}

fn dollar_budgets(run: &Run, context: &Context) -> impl Iterator<Item = Budget<f64>> {
    let (limits, spent, added) = (&context.limits, run.spent_usd(), run.dialogue.added_usd);
    let today = context.others_usd + run.spent_usd_on(context.now.day());
    let ticket = run.task().ticket().map(|_| {
        Budget::new(HaltReason::TicketUsd, run.header.earlier.usd + spent, limits.ticket_usd + added, |used, limit| {
            english!("halt.ticket_usd", used = dollars(used), limit = dollars(limit))
        })
    });
    let colony = limits.colony_day_usd.map(|limit| {
        Budget::new(HaltReason::ColonyDayUsd, today + context.other_repos_usd, limit, |used, limit| {
            english!("halt.colony_day_usd", used = dollars(used), limit = dollars(limit))
        })
    });
    [
        Budget::new(HaltReason::RunUsd, spent, limits.run_usd + added, |used, limit| {
            english!("halt.run_usd", used = dollars(used), limit = dollars(limit))
        }),
        Budget::new(HaltReason::DayUsd, today, limits.day_usd, |used, limit| {
            english!("halt.day_usd", used = dollars(used), limit = dollars(limit))
        }),
    ]
    .into_iter()
    .chain(colony)
    .chain(ticket)
}

pub(super) fn run_money(run: &Run, context: &Context) -> RunMoney {
    let own = dollar_budgets(run, context).filter(|budget| !budget.reason.is_shared_stop());
    let (left_usd, day) =
        (own.map(|budget| budget.limit - budget.used).fold(f64::INFINITY, f64::min), context.now.day());
    RunMoney { left_usd, day, day_usd: run.spent_usd_on(day) }
}

fn session_budgets(run: &Run, context: &Context) -> [Budget<u32>; 3] {
    let (limits, sessions) = (&context.limits, run.sessions().count() as u32);
    let with_added = |limit: u32| limit.saturating_add(run.dialogue.added_steps);
    let of_ticket = run.header.earlier.sessions.saturating_add(sessions);
    let unpriced = context.others_unpriced + run.unpriced_on(context.now.day());
    [
        Budget::new(HaltReason::RunSteps, sessions, with_added(limits.run_steps), |_, limit| {
            english!("halt.run_sessions", limit)
        }),
        Budget::new(
            HaltReason::RunSteps,
            of_ticket,
            with_added(limits.run_steps.saturating_mul(RUNS_OF_A_TICKET)),
            |_, limit| english!("halt.ticket_sessions", limit),
        ),
        Budget::new(HaltReason::DaySteps, unpriced, limits.day_steps, |_, limit| english!("halt.day_sessions", limit)),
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
    let left = context.limits.time_budget_millis.saturating_sub(crate::features::timed_millis(run));
    if left < SHORTEST_MILLIS { 0 } else { left }
}

/// Returns the halt for the first limit that forbids another session of `agent`.
pub(super) fn limit_reached(run: &Run, context: &Context, agent: &AgentChoice) -> Option<Halt> {
    match session_budgets(run, context).into_iter().find(|budget| budget.used >= budget.limit) {
        Some(Budget { reason, used, limit, message }) => Some(Halt::new(State::Stopped, reason, message(used, limit))),
        None => out_of_money(run, context).filter(|_| agent.metered),
    }
}

/// Describes the limit that has stopped the run, if it would still be reached after this resume.
pub(super) fn still_reached(run: &Run, context: &Context, resume: &Resume) -> Option<String> {
    let reason = &run.status.halt().filter(|halt| halt.state == State::Stopped)?.reason;
    let (usd, steps) = if reason.is_shared_stop() { (0.0, 0) } else { (resume.add_usd, resume.add_steps) };
    let money = dollar_budgets(run, context)
        .find(|budget| budget.reason == *reason && budget.limit + usd - budget.used < NEGLIGIBLE_USD);
    let sessions = session_budgets(run, context)
        .into_iter()
        .find(|budget| budget.reason == *reason && budget.used >= budget.limit.saturating_add(steps));
    let money = money.map(|budget| (budget.message)(budget.used, budget.limit));
    money.or(sessions.map(|budget| (budget.message)(budget.used, budget.limit)))
}

fn out_of_money(run: &Run, context: &Context) -> Option<Halt> {
    let Budget { reason, used, limit, message } =
        dollar_budgets(run, context).find(|budget| budget.limit - budget.used < NEGLIGIBLE_USD)?;
    Some(Halt::new(State::Stopped, reason, message(used, limit)))
}

/// Finds out which budget made an agent stop itself. Returns `None` if the numbers do not show that.
pub(super) fn limit_met_by(attempt: &Attempt, run: &Run, context: &Context) -> Option<Halt> {
    let (spent, limit) = (attempt.spend.as_ref().map_or(0.0, Spend::billed_usd), context.limits.step_usd);
    let step = run.history.round_of(attempt).map_or("", |round| round.path.name());
    let message = english!("halt.session_usd", step, limit = dollars(limit));
    let step_limit_was_lowest = usd_left(run, context) + spent > limit;
    out_of_money(run, context)
        .or(step_limit_was_lowest.then(|| Halt::new(State::Stopped, HaltReason::StepUsd, message)))
}
