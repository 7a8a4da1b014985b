//! Chooses the repositories that a periodic actor checks in one round.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use atta_flow::model::RepoName;

/// What has not changed is still checked this often, unless it is quiet and there are many of its kind.
pub(crate) const RECHECK: Duration = Duration::from_secs(5);

struct LastCheck {
    number: u64,
    at: Instant,
    is_quiet: bool,
}

pub(crate) struct Rounds {
    checks: HashMap<RepoName, LastCheck>,
    /// Quiet repositories take turns, so that a round costs the same however many there are.
    most_quiet: usize,
}

impl Rounds {
    pub fn new(most_quiet: usize) -> Self {
        Self { checks: HashMap::new(), most_quiet }
    }

    /// Returns the repositories to check now, and records their checks. Each comes with a number that changes when the
    /// repository does.
    pub fn due(&mut self, repos: BTreeMap<RepoName, u64>, now: Instant) -> Vec<RepoName> {
        let (mut due, mut quiet) = (Vec::new(), Vec::new());
        for (repo, number) in repos {
            match self.checks.get(&repo).filter(|last| last.number == number) {
                Some(last) if now - last.at < RECHECK => {}
                Some(last) if last.is_quiet => quiet.push((last.at, repo, number)),
                Some(_) | None => due.push((repo, number)),
            }
        }
        quiet.sort_unstable_by_key(|(at, ..)| *at);
        due.extend(quiet.into_iter().take(self.most_quiet).map(|(_, repo, number)| (repo, number)));
        let checked =
            |(repo, number): &(RepoName, u64)| (repo.clone(), LastCheck { number: *number, at: now, is_quiet: false });
        self.checks.extend(due.iter().map(checked));
        due.into_iter().map(|(repo, _)| repo).collect()
    }

    /// Records that the last check left nothing to wait for.
    pub fn found_quiet(&mut self, repo: &RepoName) {
        if let Some(last) = self.checks.get_mut(repo) {
            last.is_quiet = true;
        }
    }

    /// Makes the repository due in the next round.
    pub fn forget(&mut self, repo: &RepoName) {
        self.checks.remove(repo);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_repositories_take_turns_and_hold_up_no_other() {
        let (mut rounds, start) = (Rounds::new(1), Instant::now());
        let mut round = |second: u64, number_of_c: u64| {
            let repos =
                [("a", 0), ("b", 0), ("busy", 0), ("c", number_of_c)].map(|(repo, number)| (repo.into(), number));
            let due = rounds.due(repos.into(), start + Duration::from_secs(second));
            due.iter().filter(|repo| repo.as_str() != "busy").for_each(|repo| rounds.found_quiet(repo));
            Vec::from_iter(due.iter().map(RepoName::as_str)).join(" ")
        };
        assert_eq!([round(0, 0), round(1, 0), round(2, 7)], ["a b busy c", "", "c"]);
        assert_eq!([round(5, 7), round(6, 7), round(7, 7), round(8, 7)], ["busy a", "b", "c", ""]);
    }
}
