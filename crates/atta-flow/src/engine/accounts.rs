//! Reserves money before a session gets it, so that sessions which run side by side cannot pass a budget together.

use atta_wire::grant::Kind;
use atta_wire::{Accounts, Brief, DaySpend, Grant, Limits, Reservation, Reserve};

use super::budget::NEGLIGIBLE_USD;
use crate::model::Micros;
use crate::run::Run;

/// A session starts with less than it wants, if it gets this share. So two reviewers seldom wait for each other.
const SMALLEST_SHARE: f64 = 0.5;
/// One request to a model seldom costs more than this.
const ONE_REQUEST_USD: f64 = 10.0;

/// Returns the most that is believed to be spent under `limit`, with the requests that were under way at the end.
pub(super) fn with_overshoot(limit: f64) -> f64 {
    limit + limit.max(ONE_REQUEST_USD)
}

/// Returns what a session asks for before it starts.
pub fn wish(brief: &Brief) -> Reserve {
    Reserve { usd: brief.budget_usd, run_money: brief.run_money }
}

/// Returns what the repositories other than `repo` have spent on `day`.
pub fn spent_elsewhere(accounts: &Accounts, repo: &str, day: i64) -> f64 {
    let others = accounts.repos.iter().filter(|(name, _)| accounts.day == day && *name != repo);
    others.fold(0.0, |sum, (_, usd)| sum + usd)
}

/// Decides what a session gets, and records that in `accounts`. `own` names the session and the time.
pub fn reserve(accounts: &mut Accounts, own: Reservation, wish: &Reserve, limits: &Limits, today: &DaySpend) -> Grant {
    let (day, is_same_run) =
        (Micros(own.at).day(), |other: &Reservation| other.repo == own.repo && other.run == own.run);
    accounts.reservations.retain(|other| !(is_same_run(other) && other.attempt == own.attempt));
    let held = |counts: &dyn Fn(&Reservation) -> bool| {
        accounts.reservations.iter().filter(|other| counts(other)).map(|other| other.usd).sum::<f64>()
    };
    let run_left = wish.run_money.map_or(f64::INFINITY, |money| {
        let since = today.runs.get(&own.run).unwrap_or(&0.0) - if money.day == day { money.day_usd } else { 0.0 };
        money.left_usd - since.max(0.0)
    });
    let spent: f64 = today.runs.values().sum();
    let colony_left =
        limits.colony_day_usd.unwrap_or(f64::INFINITY) - spent_elsewhere(accounts, &own.repo, day) - spent;
    let budgets = [
        (run_left, held(&is_same_run)),
        (limits.day_usd - spent, held(&|other| other.repo == own.repo)),
        (colony_left, held(&|_| true)),
    ];
    // The wish may come from a worker that is not trusted.
    let wanted = wish.usd.map(|usd| budgets.iter().fold(usd.min(limits.step_usd), |usd, (left, _)| usd.min(*left)));
    let usd = wanted.map(|wanted| budgets.iter().fold(wanted, |usd, (left, held)| usd.min(left - held)));
    // Nobody knows yet whether a running session will have a price.
    let running = accounts.reservations.iter().filter(|other| other.repo == own.repo).count() as u32;
    let sessions_left = limits.day_steps.saturating_sub(today.unpriced.values().sum());
    let kind = match wanted.zip(usd) {
        _ if sessions_left == 0 => Kind::Spent,
        Some((wanted, _)) if wanted < NEGLIGIBLE_USD => Kind::Spent,
        _ if running >= sessions_left => Kind::Wait,
        Some((wanted, usd)) if usd + NEGLIGIBLE_USD < wanted * SMALLEST_SHARE => Kind::Wait,
        Some((wanted, usd)) if usd + NEGLIGIBLE_USD < wanted => Kind::Reduced,
        Some(_) | None => Kind::Full,
    };
    if matches!(kind, Kind::Full | Kind::Reduced) {
        accounts.reservations.push(Reservation { usd: usd.unwrap_or(0.0), ..own });
    }
    Grant { kind: kind.into(), usd }
}

/// Returns the money of the run's ended sessions, and records `repo_usd` as all that its repository has spent on `day`.
pub fn settle(accounts: &mut Accounts, run: &Run, day: i64, repo_usd: f64, limits: &Limits) {
    let (repo, id) = (run.header.repo.as_str(), run.header.id.as_str());
    let has_ended =
        |number: u32| run.history.attempts.iter().any(|own| own.number.get() == number && own.ended_at.is_some());
    accounts.reservations.retain(|own| !(own.repo == repo && own.run == id && has_ended(own.attempt)));
    record(accounts, repo, day, repo_usd, limits);
}

fn record(accounts: &mut Accounts, repo: &str, day: i64, repo_usd: f64, limits: &Limits) {
    // The repository is stopped with the whole amount. Its pool must not be able to stop all others too.
    let repo_usd = repo_usd.min(with_overshoot(limits.day_usd));
    if day > accounts.day {
        (accounts.day, accounts.repos) = (day, Default::default());
    }
    // Two conductors may settle in either order.
    if day == accounts.day && repo_usd > accounts.repos.get(repo).copied().unwrap_or(0.0) {
        accounts.repos.insert(repo.to_owned(), repo_usd);
    }
}

#[cfg(test)]
mod tests {
    use atta_wire::RunMoney;

    use super::*;

    fn limits() -> Limits {
        Limits { step_usd: 10.0, day_usd: 25.0, colony_day_usd: Some(40.0), day_steps: 9, ..Limits::default() }
    }

    /// Each session is `repo run attempt`. Gives each answer.
    fn grants(accounts: &mut Accounts, sessions: &str, wish: Reserve, limits: Limits, today: &DaySpend) -> String {
        let ask = |session: &str| {
            let [repo, run, attempt] = [0, 1, 2].map(|at| session[at..=at].to_owned());
            let own = Reservation { repo, run, attempt: attempt.parse().unwrap(), ..Reservation::default() };
            let grant = reserve(accounts, own, &wish, &limits, today);
            match grant.kind() {
                Kind::Spent => "spent".to_owned(),
                Kind::Wait => "wait".to_owned(),
                Kind::Full => grant.usd.unwrap_or(0.0).to_string(),
                Kind::Reduced => format!("only {}", grant.usd.unwrap()),
            }
        };
        Vec::from_iter(sessions.split(' ').map(ask)).join(", ")
    }

    #[test]
    fn sessions_share_the_budgets_of_their_repository_and_of_the_colony() {
        let (accounts, wish) = (&mut Accounts::default(), Reserve { usd: Some(99.0), run_money: None });
        let answers = grants(accounts, "ax1 ax1 ay1 az1 aw1 bx1 by1 cx1", wish, limits(), &DaySpend::default());
        assert_eq!(answers, "10, 10, 10, only 5, wait, 10, only 5, wait");

        let accounts = &mut Accounts { repos: [("b".into(), 37.0)].into(), ..Accounts::default() };
        assert_eq!(grants(accounts, "ax1 ay1", wish, limits(), &DaySpend::default()), "3, wait");
        let today = DaySpend { runs: [("x".into(), 3.0)].into(), ..DaySpend::default() };
        assert_eq!(grants(accounts, "ay1", wish, limits(), &today), "spent");
        let yesterday = &mut Accounts { day: -1, reservations: Vec::new(), ..accounts.clone() };
        assert_eq!(grants(yesterday, "ay1", wish, limits(), &today), "10");
    }

    #[test]
    fn a_runs_sessions_share_what_it_had_when_they_were_ordered() {
        let wish = Reserve { usd: Some(5.0), run_money: Some(RunMoney { left_usd: 5.0, day: 0, day_usd: 15.0 }) };
        let today = |usd| DaySpend { runs: [("x".into(), usd)].into(), ..DaySpend::default() };
        assert_eq!(grants(&mut Accounts::default(), "ax1 ax2", wish, limits(), &today(15.0)), "5, wait");
        assert_eq!(grants(&mut Accounts::default(), "ax2", wish, limits(), &today(19.0)), "1");
        assert_eq!(grants(&mut Accounts::default(), "ax2", wish, limits(), &today(20.0)), "spent");
    }

    #[test]
    fn a_repository_takes_at_most_twice_its_own_budget_from_the_others() {
        let accounts = &mut Accounts::default();
        for (spent, counted) in [(27.0, 27.0), (26.0, 27.0), (1e9, 50.0)] {
            record(accounts, "a", 0, spent, &limits());
            assert_eq!(spent_elsewhere(accounts, "b", 0), counted);
        }
    }

    #[test]
    fn sessions_without_a_price_share_the_days_number() {
        let today = |count| DaySpend { unpriced: [("w".into(), count)].into(), ..DaySpend::default() };
        let ask = |count| grants(&mut Accounts::default(), "ax1 ay1 az1", Reserve::default(), limits(), &today(count));
        assert_eq!([ask(7), ask(9)], ["0, 0, wait", "spent, spent, spent"]);
    }
}
