//! The budgets that are checked before each agent session, and that the agent is handed as its own.

use atta_wire::{Brief, DaySpend, Halt, Limits, State};

use super::{AgentChoice, Context, Decision};
use crate::run::{Attempt, Run, day_of};

/// Sums of cents are not exact, and no request costs less than this.
const DUST: f64 = 1e-9;
/// No agent does anything in less.
const SHORTEST_MILLIS: u64 = 500;
/// A ticket's runs together get so many times the sessions of one.
const RUNS_OF_A_TICKET: u32 = 2;

/// The brief with no more than the day has left, or `None` if that is nothing.
pub fn within_the_day(brief: &Brief, limits: &Limits, today: &DaySpend) -> Option<Brief> {
    let left = limits.day_usd - today.runs.values().sum::<f64>();
    let may_start =
        today.unpriced.values().sum::<u32>() < limits.day_steps && (brief.budget_usd.is_none() || left >= DUST);
    may_start.then(|| Brief { budget_usd: brief.budget_usd.map(|budget| budget.min(left)), ..brief.clone() })
}

impl Context<'_> {
    /// Of each budget: its reason, what has been spent, what may be, and by whom.
    fn budgets(&self, run: &Run) -> Vec<(&'static str, f64, f64, &'static str)> {
        let (limits, spent, today) =
            (&self.limits, run.spent_usd(), self.others_usd + run.spent_usd_on(day_of(self.now)));
        let ticket = run.task.ticket.as_ref().map(|_| {
            ("ticket_usd", run.earlier.0 + spent, limits.ticket_usd + run.added_usd, "the ticket's runs have spent")
        });
        let others = [
            ("run_usd", spent, limits.run_usd + run.added_usd, "the run has spent"),
            ("day_usd", today, limits.day_usd, "today (UTC), the repository's runs have spent"),
        ];
        others.into_iter().chain(ticket).collect()
    }

    fn usd_left(&self, run: &Run) -> f64 {
        self.budgets(run).into_iter().map(|(_, spent, limit, _)| limit - spent).fold(f64::INFINITY, f64::min)
    }

    pub(crate) fn step_budget(&self, run: &Run) -> f64 {
        self.usd_left(run).min(self.limits.step_usd)
    }

    /// Of the time budget.
    pub(crate) fn millis_left(&self, run: &Run) -> u64 {
        Some(self.limits.time_budget_millis.saturating_sub(run.agent_millis()))
            .filter(|left| *left >= SHORTEST_MILLIS)
            .unwrap_or(0)
    }
}

impl Decision<'_> {
    pub(super) fn limit_reached(&self, player: &AgentChoice) -> Option<Halt> {
        let (limits, sessions) = (&self.context.limits, self.run.sessions().count() as u32);
        let unpriced = self.context.others_unpriced + self.run.unpriced_on(day_of(self.context.now));
        let counts = [
            ("run_steps", sessions, limits.run_steps, "the run has used its"),
            (
                "run_steps",
                self.run.earlier.1 + sessions,
                limits.run_steps * RUNS_OF_A_TICKET,
                "the ticket's runs have used their",
            ),
            ("day_steps", unpriced, limits.day_steps, "today (UTC), agents that bill no price have used their"),
        ];
        match counts.into_iter().find(|(_, used, limit, _)| used >= limit) {
            Some((reason, _, limit, who)) => {
                Some(Halt::new(State::Stopped, reason, format!("{who} {limit} agent sessions")))
            }
            None => self.out_of_money().filter(|_| player.metered),
        }
    }

    fn out_of_money(&self) -> Option<Halt> {
        let (reason, spent, limit, who) =
            self.context.budgets(self.run).into_iter().find(|(_, spent, limit, _)| limit - spent < DUST)?;
        Some(Halt::new(State::Stopped, reason, format!("{who} ${spent:.2} of ${limit:.2}")))
    }

    /// Which budget an agent has run into, if that is plain.
    pub(super) fn budget_met(&self, attempt: &Attempt) -> Option<Halt> {
        let (spent, limit) =
            (attempt.spend.as_ref().map_or(0.0, |spend| spend.billed_usd()), self.context.limits.step_usd);
        let message = format!("one session of {} has spent its ${limit:.2}", self.run.path_of(attempt));
        self.out_of_money()
            .or((self.context.usd_left(self.run) + spent > limit)
                .then(|| Halt::new(State::Stopped, "step_usd", message)))
    }
}
