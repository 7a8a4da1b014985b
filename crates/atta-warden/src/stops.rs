//! The colony's one list of stops, and the announcements that it owes.

use atta_wire::{Announcement, Notice, Stop, Stops};

pub const PAUSED: &str = "paused";
pub const FLOOD: &str = "flood";
/// With no edge to send them, only the latest are kept.
const MOST_UNSENT: usize = 100;

pub fn stop(scope: &str, subject: &str, reason: &str, message: String, lifts: &str) -> Stop {
    let [scope, subject, reason, lifts] = [scope, subject, reason, lifts].map(str::to_owned);
    Stop { scope, subject, reason, message, lifts, ..Stop::default() }
}

pub fn pause(by: &str, why: &str) -> Stop {
    let message =
        format!("{by} has paused all new steps and outside writes{}{why}", if why.is_empty() { "" } else { ": " });
    Stop { holds: true, ..stop("colony", "", PAUSED, message, "on `atta unpause`") }
}

pub fn paused(stops: &Stops) -> Option<&Stop> {
    stops.stops.iter().find(|stop| stop.reason == PAUSED)
}

fn same(one: &Stop, other: &Stop) -> bool {
    (&one.scope, &one.subject, &one.repo, &one.reason) == (&other.scope, &other.subject, &other.repo, &other.reason)
}

pub fn announce(stops: &mut Stops, repo: &str, notice: Notice, now: i64) {
    let key = format!("{}-{}", notice.kind, &atta_wire::digest(format!("{repo} {} {now}", notice.title))[..12]);
    stops.unsent.push(Announcement { key, repo: repo.to_owned(), notice: Some(notice), claimed_until: 0, at: now });
    stops.unsent.drain(..stops.unsent.len().saturating_sub(MOST_UNSENT));
}

/// One that stands already gets the newer words, and is not announced again.
pub fn raise(stops: &mut Stops, stop: Stop, now: i64) {
    if let Some(known) = stops.stops.iter_mut().find(|known| same(known, &stop)) {
        *known = Stop { since: known.since, ..stop };
        return;
    }
    let title = format!("{} {}: {}", stop.scope, stop.subject, stop.reason).replace(" :", ":");
    let notice = Notice {
        kind: "stop".to_owned(),
        title,
        text: format!("{}. It lifts {}.", stop.message, stop.lifts),
        ..Notice::default()
    };
    announce(stops, &stop.repo, notice, now);
    stops.stops.push(Stop { since: now, ..stop });
}

/// Makes `wanted` the derived stops of one repository, or with an empty name those of the colony.
pub fn reconcile(stops: &mut Stops, repo: &str, wanted: Vec<Stop>, now: i64) {
    stops.stops.retain(|known| match known.reason.as_str() {
        PAUSED => true,
        FLOOD => known.until > now,
        _ => known.repo != repo || wanted.iter().any(|stop| same(known, stop)),
    });
    wanted.into_iter().for_each(|stop| raise(stops, stop, now));
}

/// A person's `atta unpause`. One whose cause is still there stays.
pub fn lift(stops: &mut Stops, repo: &str, by: &str, now: i64) {
    stops.lifted.insert(repo.to_owned(), now);
    let yields = |stop: &Stop| {
        stop.reason == PAUSED || (stop.repo == repo && [FLOOD, "failures", "rejections"].contains(&&*stop.reason))
    };
    let reasons: Vec<String> = stops.stops.extract_if(.., |stop| yields(stop)).map(|stop| stop.reason).collect();
    if !reasons.is_empty() {
        let (title, text) = (format!("lifted: {}", reasons.join(", ")), format!("{by} has let the colony go on."));
        announce(stops, repo, Notice { kind: "lifted".to_owned(), title, text, ..Notice::default() }, now);
    }
}
