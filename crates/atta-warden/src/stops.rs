//! The colony's list of stops, and the announcements about them that are still to be sent.

use atta_flow::model::{HaltReason, RepoName};
use atta_text::english;
use atta_wire::{Announcement, Notice, Stop, Stops};

/// If no edge sends the announcements, only this many are kept.
const MOST_UNSENT: usize = 100;
/// The subject of the pause for an upgrade. A person's pause has none, so each of the two ends by itself.
const UPGRADE: &str = "upgrade";

/// What a stop is about. The names are stored, and scripts read them.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    Colony,
    Repository,
    Run,
    Agent,
    Observer,
    Worker,
}

/// Why there is a stop. The names are stored, and scripts read them.
#[derive(Debug, Clone, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Paused,
    /// The broker has less than a worker has seen there.
    StateLost,
    /// The forge or the tracker refuses the credential.
    Access,
    LowDisk,
    Unserved,
    /// An input that belongs to no run was set aside.
    BadInput,
    DayUsd,
    ColonyDayUsd,
    DaySteps,
    Failures,
    Rejections,
    OpenPullRequests,
    #[strum(serialize = "issues_a_day")]
    IssuesADay,
    /// The live `atta.toml` has a mistake.
    Config,
    /// An input of a run was set aside.
    SetAside,
    Flood,
    Failing,
    MissedSchedule,
    Silent,
    /// A provider refuses an agent. The text is the kind of failure, such as `rate_limit`.
    #[strum(default)]
    Provider(String),
}

/// How a stop ends, apart from `atta unpause`.
enum End {
    /// The warden computes the stop from stored state, and removes it when the cause is gone.
    Derived,
    /// The stop expires at its `until`.
    Expires,
    /// The code that raised the stop also clears it.
    Cleared,
}

struct Properties {
    scope: Scope,
    blocks: bool,
    clears_on_unpause: bool,
    end: End,
}

impl Scope {
    pub fn of(stop: &Stop) -> Option<Self> {
        stop.scope.parse().ok()
    }
}

impl Reason {
    pub fn of(stop: &Stop) -> Self {
        stop.reason.parse().unwrap_or_else(|_| Self::Provider(stop.reason.clone()))
    }

    pub fn clears_on_unpause(&self) -> bool {
        self.properties().clears_on_unpause
    }

    /// Returns the reason with which runs halt while this stop lasts, if they do.
    pub(crate) fn halt_reason(&self) -> Option<HaltReason> {
        match self {
            Self::DayUsd => Some(HaltReason::DayUsd),
            Self::ColonyDayUsd => Some(HaltReason::ColonyDayUsd),
            Self::DaySteps => Some(HaltReason::DaySteps),
            Self::LowDisk => Some(HaltReason::LowDisk),
            Self::Paused
            | Self::StateLost
            | Self::Access
            | Self::Unserved
            | Self::BadInput
            | Self::Failures
            | Self::Rejections
            | Self::OpenPullRequests
            | Self::IssuesADay
            | Self::Config
            | Self::SetAside
            | Self::Flood
            | Self::Failing
            | Self::MissedSchedule
            | Self::Silent
            | Self::Provider(_) => None,
        }
    }

    fn properties(&self) -> Properties {
        let (scope, blocks, clears_on_unpause, end) = match self {
            Self::Paused => (Scope::Colony, true, true, End::Cleared),
            Self::StateLost => (Scope::Colony, true, false, End::Cleared),
            Self::Access => (Scope::Repository, true, false, End::Cleared),
            Self::LowDisk => (Scope::Colony, true, false, End::Derived),
            Self::Unserved => (Scope::Colony, false, false, End::Derived),
            Self::BadInput => (Scope::Colony, false, true, End::Cleared),
            Self::DayUsd | Self::ColonyDayUsd | Self::DaySteps | Self::OpenPullRequests => {
                (Scope::Repository, true, false, End::Derived)
            }
            Self::Failures | Self::Rejections => (Scope::Repository, true, true, End::Derived),
            // The integrator obeys this limit by itself, and runs for tickets may still start.
            Self::IssuesADay => (Scope::Repository, false, false, End::Derived),
            Self::Config => (Scope::Repository, true, false, End::Expires),
            Self::SetAside => (Scope::Run, false, false, End::Cleared),
            Self::Flood => (Scope::Observer, false, true, End::Expires),
            Self::Failing | Self::MissedSchedule => (Scope::Observer, false, false, End::Derived),
            Self::Silent => (Scope::Worker, false, false, End::Derived),
            Self::Provider(_) => (Scope::Agent, false, false, End::Derived),
        };
        Properties { scope, blocks, clears_on_unpause, end }
    }
}

/// Makes a stop that belongs to no repository. `lifts` completes the sentence "It clears …".
pub fn stop(reason: Reason, subject: &str, message: String, lifts: impl Into<String>) -> Stop {
    let Properties { scope, blocks, .. } = reason.properties();
    let (scope, reason, subject, lifts) = (scope.to_string(), reason.to_string(), subject.to_owned(), lifts.into());
    Stop { scope, subject, reason, message, lifts, holds: blocks, ..Stop::default() }
}

pub fn pause(by: &str, why: &str) -> Stop {
    let message = english!("stop.paused", by, why);
    stop(Reason::Paused, "", message, english!("stop.paused_until"))
}

pub fn pause_for_upgrade(by: &str, why: &str) -> Stop {
    Stop { subject: UPGRADE.to_owned(), lifts: english!("stop.upgrade_until"), ..pause(by, why) }
}

pub fn end_upgrade(stops: &mut Stops) {
    clear(stops, Reason::Paused, None, UPGRADE);
}

pub fn pause_only(repo: &RepoName, by: &str, why: &str) -> Stop {
    let (message, lifts) = (english!("stop.paused_only", by, repo, why), english!("stop.paused_only_until", repo));
    Stop { scope: Scope::Repository.to_string(), repo: repo.to_string(), ..stop(Reason::Paused, repo, message, lifts) }
}

pub fn state_lost() -> Stop {
    stop(Reason::StateLost, "", english!("stop.state_lost"), english!("stop.state_lost_until"))
}

/// Returns the stop that holds all steps and outside writes of the colony.
pub fn paused(stops: &Stops) -> Option<&Stop> {
    paused_for(stops, "")
}

/// Returns the stop that holds all steps and outside writes of a repository. It may be the colony's.
pub fn paused_for<'a>(stops: &'a Stops, repo: &str) -> Option<&'a Stop> {
    let holds_all = |stop: &&Stop| matches!(Reason::of(stop), Reason::Paused | Reason::StateLost);
    stops.stops.iter().filter(|stop| stop.repo.is_empty() || stop.repo == repo).find(holds_all)
}

/// Removes all that is about a repository.
pub fn forget(stops: &mut Stops, repo: &RepoName) {
    stops.stops.retain(|stop| stop.repo != repo);
    stops.unsent.retain(|announcement| announcement.repo != repo);
}

/// Returns true if both are the same stop, whatever their texts and times are.
pub fn same(one: &Stop, other: &Stop) -> bool {
    (&one.scope, &one.subject, &one.repo, &one.reason) == (&other.scope, &other.subject, &other.repo, &other.reason)
}

/// Returns the name that a stop or an announcement stores for its repository. Those of the colony store an empty name.
fn stored_name(repo: Option<&RepoName>) -> &str {
    repo.map_or("", RepoName::as_str)
}

/// Returns `None` for a stop of the whole colony.
fn repo_of(stop: &Stop) -> Option<RepoName> {
    (!stop.repo.is_empty()).then(|| RepoName::from(&stop.repo))
}

/// Queues an announcement for a repository, or for the colony if `repo` is `None`.
pub fn announce(stops: &mut Stops, repo: Option<&RepoName>, notice: Notice, now: i64) {
    let repo = stored_name(repo);
    let key = format!("{}-{}", notice.kind, &atta_wire::digest(format!("{repo} {} {now}", notice.title))[..12]);
    let (repo, notice) = (repo.to_owned(), Some(notice));
    stops.unsent.push(Announcement { key, repo, notice, at: now, ..Announcement::default() });
    stops.unsent.drain(..stops.unsent.len().saturating_sub(MOST_UNSENT));
}

/// Adds a stop and announces it. A stop that exists already gets the new text, and is not announced again.
pub fn raise(stops: &mut Stops, stop: Stop, now: i64) {
    if let Some(known) = stops.stops.iter_mut().find(|known| same(known, &stop)) {
        *known = Stop { since: known.since, ..stop };
        return;
    }
    let title = format!("{} {}: {}", stop.scope, stop.subject, stop.reason).replace(" :", ":");
    let notice = Notice {
        kind: "stop".to_owned(),
        title,
        text: english!("stop.raised", message = stop.message, lifts = stop.lifts),
        ..Notice::default()
    };
    announce(stops, repo_of(&stop).as_ref(), notice, now);
    stops.stops.push(Stop { since: now, ..stop });
}

pub(crate) fn clear(stops: &mut Stops, reason: Reason, repo: Option<&RepoName>, subject: &str) {
    let repo = stored_name(repo);
    stops.stops.retain(|stop| !(Reason::of(stop) == reason && stop.repo == repo && stop.subject == subject));
}

/// Makes `wanted` the derived stops of a repository, or of the colony if `repo` is `None`. Expired stops are removed.
pub fn reconcile(stops: &mut Stops, repo: Option<&RepoName>, wanted: Vec<Stop>, now: i64) {
    let repo = stored_name(repo);
    stops.stops.retain(|known| match Reason::of(known).properties().end {
        End::Cleared => true,
        End::Expires => known.until > now,
        End::Derived => known.repo != repo || wanted.iter().any(|stop| same(known, stop)),
    });
    wanted.into_iter().for_each(|stop| raise(stops, stop, now));
}

/// Applies a person's `atta unpause` to the stops of a repository and of the colony.
pub fn lift(stops: &mut Stops, repo: &RepoName, by: &str, now: i64) {
    stops.lifted.insert(repo.to_string(), now);
    remove_for(stops, repo, |_| true, by, now);
}

/// Works as [`lift`], and leaves the colony's stops.
pub fn lift_only(stops: &mut Stops, repo: &RepoName, by: &str, now: i64) {
    stops.lifted.insert(repo.to_string(), now);
    remove_for(stops, repo, |known| known.repo == repo, by, now);
}

/// Clears one stop for a person, and leaves the others.
pub fn lift_one(stops: &mut Stops, repo: &RepoName, stop: &Stop, by: &str, now: i64) {
    stops.lifted.insert(format!("{repo} {}", stop.reason), now);
    remove_for(stops, repo, |known| same(known, stop), by, now);
}

/// Returns the time at which a person last cleared the repository's stop with this reason.
pub fn lifted_at(stops: &Stops, repo: &RepoName, reason: &Reason) -> i64 {
    [repo.to_string(), format!("{repo} {reason}")]
        .iter()
        .filter_map(|key| stops.lifted.get(key))
        .copied()
        .max()
        .unwrap_or(0)
}

fn remove_for(stops: &mut Stops, repo: &RepoName, is_meant: impl Fn(&Stop) -> bool, by: &str, now: i64) {
    let yields = |stop: &Stop| {
        (stop.repo.is_empty() || stop.repo == repo) && Reason::of(stop).clears_on_unpause() && is_meant(stop)
    };
    let reasons: Vec<String> = stops.stops.extract_if(.., |stop| yields(stop)).map(|stop| stop.reason).collect();
    if !reasons.is_empty() {
        let (title, text) =
            (english!("stop.cleared_title", reasons = reasons.join(", ")), english!("stop.cleared", by));
        announce(stops, Some(repo), Notice { kind: "lifted".to_owned(), title, text, ..Notice::default() }, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_of_one_repository_and_one_of_the_colony_are_apart() {
        let (lib, mut stops) = (RepoName::from("lib"), Stops::default());
        let held = |stops: &Stops| ["", "shop", "lib"].map(|repo| paused_for(stops, repo).is_some());
        raise(&mut stops, pause_only(&lib, "ann", ""), 1);
        assert_eq!(held(&stops), [false, false, true]);
        raise(&mut stops, pause("bob", ""), 2);
        let mut both = stops.clone();
        lift(&mut stops, &"shop".into(), "bob", 3);
        assert_eq!(held(&stops), [false, false, true]);
        lift_only(&mut both, &lib, "ann", 3);
        assert_eq!((held(&both), both.stops.len()), ([true; 3], 1));
        raise(&mut stops, state_lost(), 4);
        lift(&mut stops, &lib, "ann", 5);
        assert_eq!(held(&stops), [true; 3]);
    }

    #[test]
    fn clearing_one_stop_leaves_the_pause_and_the_other_streak() {
        let (repo, mut stops) = (RepoName::from("shop"), Stops::default());
        let own = |reason| Stop { repo: "shop".to_owned(), ..stop(reason, "shop", String::new(), "") };
        stops.stops = vec![pause("ann", ""), own(Reason::Failures), own(Reason::Rejections)];
        lift_one(&mut stops, &repo, &own(Reason::Failures), "bob", 7);
        assert_eq!(Vec::from_iter(stops.stops.iter().map(Reason::of)), [Reason::Paused, Reason::Rejections]);
        assert_eq!([Reason::Failures, Reason::Rejections].map(|reason| lifted_at(&stops, &repo, &reason)), [7, 0]);
    }
}
