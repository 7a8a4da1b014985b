//! Watches the errors that a fix should have ended.
//!
//! An error from code without the fix is expected, and is cooled. Any other error has come back. A watch ends after 30
//! days, and from then on every error counts as a new one.

use std::collections::BTreeSet;

use atta_text::english;
use atta_wire::{Deployment, Said, Ticket, Watch, WatchedFinding, Watches};
use jiff::Timestamp;
use serde_json::{Map, json};

use super::outcome::{Ending, FIX_HALF_LIFE_DAYS, Resolution, SITE_KEYS, TriageRun, WORKER};
use super::releases::{Fixed, Origin, Production, service_of};
use crate::{DAY, Deposit, FIXED, RUNTIME_ERROR, meta};

pub const WATCH_DAYS: i64 = 30;
/// The categories of signals that come from running code.
const FROM_PRODUCTION: [&str; 4] = [RUNTIME_ERROR, "alert", "slow_request", "slow_query"];

/// What there is to say about a fix.
#[derive(Debug, PartialEq)]
pub enum News<'a> {
    /// This has the release that is running, if that is known.
    NotDeployed(Option<&'a str>),
    Gone(&'a Deployment),
    /// A release without the fix has replaced one with it.
    RolledBack(&'a Deployment),
    /// This has the release if it is known to have the fix.
    Back(&'a Deposit, Option<&'a str>),
}

#[derive(Debug, Default)]
pub struct Assessment<'a> {
    /// These cool the expected errors.
    pub cooling: Vec<Deposit>,
    pub news: Option<News<'a>>,
}

fn is_from_production(deposit: &Deposit) -> bool {
    let is_named = FROM_PRODUCTION.contains(&deposit.text(meta::CATEGORY));
    deposit.strength > 0.0 && (is_named || !deposit.text(meta::RELEASE).is_empty())
}

/// Returns the findings of a run that came from production. Only those can be watched.
pub fn watched(run: &TriageRun) -> Vec<WatchedFinding> {
    let mut found = Vec::new();
    for place in &run.places {
        for cited in super::cited(place).unwrap_or_default().iter().filter(|cited| is_from_production(cited)) {
            let finding = WatchedFinding {
                fingerprint: cited.finding(),
                scope: place.scope.clone(),
                location: place.location.clone(),
                service: service_of(cited).to_owned(),
                environment: cited.text(meta::ENVIRONMENT).to_owned(),
            };
            found.extend(
                (place.findings.contains(&finding.fingerprint) && !found.contains(&finding)).then_some(finding),
            );
        }
    }
    found
}

fn has(watch: &Watch, (scope, location): (&str, &str), fingerprint: &str) -> bool {
    watch.findings.iter().any(|it| it.fingerprint == fingerprint && it.scope == scope && it.location == location)
}

/// Adds a watch, once. The end of an issue replaces the earlier watches of its findings.
pub fn begin(watches: &mut Watches, new: &Watch) {
    if watches.watches.iter().all(|known| known.run != new.run) {
        for known in watches.watches.iter_mut().filter(|_| new.issue.is_some()) {
            known.findings.retain(|it| !has(new, (&it.scope, &it.location), &it.fingerprint));
        }
        watches.watches.retain(|known| !known.findings.is_empty());
        watches.watches.push(new.clone());
    }
}

/// Returns the issue that atta has reopened. Its watch lasts until it is closed again.
pub fn reopened(watch: &Watch) -> Option<&Ticket> {
    watch.issue.as_ref().filter(|_| watch.returned_at > 0)
}

pub fn is_over(watch: &Watch, now: i64) -> bool {
    reopened(watch).is_none() && now - watch.fixed_at > WATCH_DAYS * DAY as i64
}

/// Returns true if one of the findings at a place was judged to be gone, and has shown since that it was not.
pub fn came_back(watches: &Watches, place: (&str, &str), findings: &[String]) -> bool {
    let mut refuted = watches.watches.iter().filter(|watch| watch.issue.is_none() && watch.returned_at > 0);
    refuted.any(|watch| findings.iter().any(|finding| has(watch, place, finding)))
}

/// Returns a deposit against a signal's finding, at the signal's own place.
fn against(watch: &Watch, signal: &Deposit, resolution: Resolution, reason: &str, at: Timestamp) -> Deposit {
    let finding = signal.finding();
    let facts = [
        (meta::CATEGORY, resolution.word()),
        (meta::FINGERPRINT, &finding),
        (meta::REASON, reason),
        (meta::SOURCE, &watch.run),
        (meta::RUN, &watch.run),
    ];
    let mut metadata: Map<_, _> = facts.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect();
    metadata.extend(SITE_KEYS.into_iter().filter_map(|key| Some((key.to_owned(), signal.metadata.get(key)?.clone()))));
    let name = atta_wire::digest(format!("{finding} {} {at}", signal.location));
    Deposit {
        worker: WORKER.to_owned(),
        strength: -signal.strength.clamp(0.1, 100.0),
        half_life_days: FIX_HALF_LIFE_DAYS,
        metadata,
        id: format!("{}:{}:{name:.16}", watch.run, resolution.word()),
        at,
        ..signal.clone()
    }
}

/// Keeps the first signal of each finding at each location.
fn firsts<'a>(signals: &[&'a Deposit]) -> impl Iterator<Item = &'a Deposit> {
    let mut seen = BTreeSet::new();
    signals.iter().copied().filter(move |signal| seen.insert((signal.finding(), &signal.location)))
}

impl<'a> Production<'a> {
    /// Returns the watched errors since the fix that count at all, newest first. `deposits` are those of its places.
    fn errors(&self, watch: &Watch, deposits: &'a [Deposit]) -> Vec<&'a Deposit> {
        let counts = |it: &&Deposit| {
            it.at.as_microsecond() > watch.fixed_at
                && is_from_production(it)
                && self.settings.weight(&it.worker, it.text(meta::CATEGORY), it.text(meta::ENVIRONMENT)) > 0.0
                && watch.findings.iter().any(|finding| finding.fingerprint == it.finding())
        };
        let mut errors = Vec::from_iter(deposits.iter().filter(counts));
        errors.sort_by_key(|error| std::cmp::Reverse(error.at));
        // A poll knows the release only of the latest event. What it says of that day outweighs its silence about others.
        let (day, mut named) = (|it: &Deposit| it.at.as_microsecond() / DAY as i64, Vec::new());
        named.extend(errors.iter().copied().filter(|error| self.source_of(error).is_some()));
        errors.retain(|error| {
            self.source_of(error).is_some()
                || !named.iter().any(|other| other.finding() == error.finding() && day(other) >= day(error))
        });
        errors
    }

    /// Returns the commits and the names of releases that [`Self::assess`] asks about.
    pub fn to_look_up(&self, watch: &Watch, deposits: &'a [Deposit]) -> BTreeSet<&'a str> {
        self.sources(watch, &self.errors(watch, deposits))
    }

    /// Judges a watch whose error has not come back yet.
    pub fn assess(&self, watch: &Watch, deposits: &'a [Deposit], fixed: &Fixed) -> Assessment<'a> {
        let errors = self.errors(watch, deposits);
        let origins = Vec::from_iter(errors.iter().map(|error| (*error, self.origin(watch, error, fixed))));
        let back = origins.iter().find_map(|(error, origin)| match origin {
            Origin::WithFix(release) => Some(News::Back(error, Some(release))),
            Origin::Unknown => Some(News::Back(error, None)),
            // A wrong judgement that the fault is gone would otherwise be made again and again.
            Origin::Older if watch.issue.is_none() && self.is_past_grace(watch, error) => Some(News::Back(error, None)),
            Origin::WithoutFix | Origin::Older | Origin::InGrace => None,
        });
        // Nobody is told that a fault was judged to be gone. So only proof may keep its errors from counting.
        let are_expected = watch.issue.is_some() || origins.iter().all(|(_, origin)| *origin == Origin::WithoutFix);
        if back.is_some() || !are_expected {
            return Assessment { cooling: Vec::new(), news: back };
        }
        let is_cooled = |error: &&Deposit| {
            deposits
                .iter()
                .any(|it| it.text(meta::CATEGORY) == FIXED && it.at >= error.at && it.finding() == error.finding())
        };
        let cool = |error: &Deposit| {
            let reason = english!("field.expected", release = error.text(meta::RELEASE));
            against(watch, error, Resolution::Fixed, &reason, error.at)
        };
        let cooling = firsts(&errors).filter(|error| !is_cooled(error)).map(cool).collect();
        Assessment { cooling, news: watch.issue.as_ref().and_then(|_| self.progress(watch, fixed)) }
    }

    /// Says how far the fix has come, unless that has been said. It must run wherever the error was seen.
    fn progress(&self, watch: &Watch, fixed: &Fixed) -> Option<News<'a>> {
        let there = |it: &WatchedFinding| self.running(&self.recent(&it.service, &it.environment, i64::MAX), fixed);
        let running = Vec::from_iter(watch.findings.iter().map(there));
        let lacking = running.iter().flatten().find(|(_, has_fix)| *has_fix == Some(false)).map(|(it, _)| *it);
        let with_fix = running.iter().map(|it| it.filter(|(_, has_fix)| *has_fix == Some(true)).map(|(it, _)| it));
        let latest = with_fix.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max_by_key(|it| it.since));
        match (watch.said(), latest) {
            (Said::Nothing | Said::NotDeployed, Some(deployment)) => Some(News::Gone(deployment)),
            (Said::Nothing, None) => Some(News::NotDeployed(lacking.map(|it| it.release.as_str()))),
            (Said::Gone, None) => lacking.map(News::RolledBack),
            (Said::Gone, Some(_)) | (Said::NotDeployed, None) => None,
        }
    }

    /// Returns the deposits for the end of a reopened issue. `refusal` is the strength and half-life of a refusal.
    pub fn close(&self, watch: &Watch, deposits: &'a [Deposit], ending: Ending, refusal: (f64, f64)) -> Vec<Deposit> {
        let (issue, now) =
            (reopened(watch).map_or("", |it| &it.url), Timestamp::from_microsecond(self.now).unwrap_or_default());
        let close = |error| match ending {
            Ending::Done => against(watch, error, Resolution::Fixed, &english!("field.closed_done", issue), now),
            Ending::Unwanted => Deposit {
                strength: refusal.0,
                half_life_days: refusal.1,
                ..against(watch, error, Resolution::Refused, &english!("field.closed_unwanted", issue), now)
            },
        };
        firsts(&self.errors(watch, deposits)).map(close).filter(|deposit| deposit.strength < 0.0).collect()
    }
}

/// Returns the watch after its news has been told.
pub fn told(watch: &Watch, news: &News, now: i64) -> Watch {
    let watch = watch.clone();
    match news {
        News::NotDeployed(_) | News::RolledBack(_) => Watch { said: Said::NotDeployed.into(), ..watch },
        News::Gone(_) => Watch { said: Said::Gone.into(), ..watch },
        News::Back(..) => Watch { returned_at: now, ..watch },
    }
}

/// Returns the watch after its reopened issue has been fixed again, by `commit`.
pub fn again(watch: &Watch, commit: String, now: i64) -> Watch {
    Watch { commit, fixed_at: now, round: watch.round + 1, returned_at: 0, said: Said::Nothing.into(), ..watch.clone() }
}
