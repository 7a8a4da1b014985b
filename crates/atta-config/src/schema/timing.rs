//! When a repeated task is due: `every`, or `cron` with `time_zone`. `[learn]` and `[digest]` have only these keys.

use std::time::Duration;

use atta_flow::definition::Source;
use atta_text::{english, headline, narrow};
use atta_wire::Problem;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use toml::Spanned;

use super::values::Span;

const WEEK: Span = Span::minutes(7 * 24 * 60);
const RETRY: Duration = Duration::from_secs(10 * 60);
/// A stored time this far in the future came from a wrong clock.
const AHEAD_MICROS: i64 = 3_600_000_000;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Cron(Box<croner::Cron>);

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = |cause: croner::errors::CronError| {
            english!("config.bad_cron", text = headline(&text, 80), cause = cause.to_string())
        };
        let cron: croner::Cron = narrow(text.trim()).parse().map_err(wrong)?;
        // A day that no month has would otherwise be a schedule that silently never runs.
        cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), false).map_err(wrong)?;
        Ok(Self(Box::new(cron)))
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        TimeZone::get(name.trim()).map(Self).map_err(|_| english!("config.bad_time_zone", name = headline(&name, 80)))
    }
}

/// Times are microseconds since the Unix epoch.
#[derive(Debug, Clone, PartialEq)]
pub enum Timing {
    Every(Duration),
    /// Like `Every`, but the first time comes only after one period.
    After(Duration),
    Cron(Cron, TimeZone),
}

impl From<Duration> for Timing {
    fn from(every: Duration) -> Self {
        Self::Every(every)
    }
}

/// The three keys of one table.
pub(crate) struct Keys<'a>(pub Option<Span>, pub &'a Option<Spanned<Cron>>, pub &'a Option<Zone>);

impl Keys<'_> {
    pub fn or_every(&self, usual: Span) -> Timing {
        let Self(every, cron, zone) = self;
        let zone = || zone.as_ref().map_or_else(TimeZone::system, |zone| zone.0.clone());
        cron.as_ref()
            .map_or(Timing::Every(every.unwrap_or(usual).0), |cron| Timing::Cron(cron.get_ref().clone(), zone()))
    }

    pub fn validate(&self, source: Source) -> Result<(), Problem> {
        let Self(Some(_), Some(cron), _) = self else { return Ok(()) };
        Err(source.problem(cron.span(), english!("config.cron_and_every"), english!("config.cron_and_every_hint")))
    }
}

impl Timing {
    /// Returns false if a task that has never run waits for its time.
    pub fn starts_at_once(&self) -> bool {
        matches!(self, Self::Every(_))
    }

    /// Returns the first time after `last`.
    pub fn next(&self, last: i64) -> i64 {
        match self {
            Self::Every(every) | Self::After(every) => last.saturating_add(every.as_micros() as i64),
            Self::Cron(cron, zone) => {
                let last = Timestamp::from_second(last.div_euclid(1_000_000)).unwrap_or(Timestamp::MAX);
                let next = cron.0.find_next_occurrence(&last.to_zoned_datetime(zone.clone()), false);
                next.map_or(i64::MAX, |next| next.timestamp().as_microsecond())
            }
        }
    }

    /// Returns how long a task that last ran at `last` has to wait. However many times it has missed, it is due once.
    pub fn wait(&self, last: i64, now: i64) -> Duration {
        match self {
            Self::Every(every) | Self::After(every) => every.saturating_sub(Duration::from_micros(now.abs_diff(last))),
            Self::Cron(..) if last > now + AHEAD_MICROS => Duration::ZERO,
            Self::Cron(..) => Duration::from_micros(self.next(last).saturating_sub(now).max(0) as u64),
        }
    }

    /// Returns how soon a failed task is tried again, so that a nightly one does not wait for the next night.
    pub fn retry(&self, now: i64) -> Duration {
        let own = match self {
            Self::Every(every) | Self::After(every) => *every,
            Self::Cron(..) => self.period(self.next(now)) / 2,
        };
        own.min(RETRY)
    }

    /// Returns the mean length of the two periods that follow `last`.
    pub fn period(&self, last: i64) -> Duration {
        Duration::from_micros(self.next(self.next(last)).abs_diff(last) / 2)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Weekly {
    enabled: Option<bool>,
    every: Option<Span>,
    cron: Option<Spanned<Cron>>,
    time_zone: Option<Zone>,
}

impl Weekly {
    pub(crate) fn schedule(&self) -> Keys<'_> {
        Keys(self.every, &self.cron, &self.time_zone)
    }

    /// Returns `None` if the task is switched off.
    pub fn timing(&self) -> Option<Timing> {
        (self.enabled != Some(false)).then(|| match self.schedule().or_every(WEEK) {
            Timing::Every(every) => Timing::After(every),
            timing @ (Timing::After(_) | Timing::Cron(..)) => timing,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Config;

    fn micros(time: &str) -> i64 {
        time.parse::<jiff::Timestamp>().unwrap().as_microsecond()
    }

    #[test]
    fn cron_keeps_its_time_zone_and_a_missed_time_is_due_once() {
        let timing = |cron: &str, zone: &str| {
            Config::from_text(&format!("[learn]\ncron = '{cron}'\ntime_zone = '{zone}'"))
                .unwrap()
                .learn
                .timing()
                .unwrap()
        };
        for (cron, zone, last, next) in [
            ("0 2 * * 1-5", "Asia/Tokyo", "2026-01-08T17:00:00.5Z", "2026-01-11T17:00:00Z"),
            ("０ ２ * * MON", "asia/tokyo", "2026-01-11T16:59:59.9Z", "2026-01-11T17:00:00Z"),
            // The clock skips 2:30 in March, and shows 1:30 twice in November.
            ("30 2 * * *", "America/New_York", "2026-03-07T07:30:00Z", "2026-03-08T07:00:00Z"),
            ("30 1 * * *", "America/New_York", "2026-11-01T05:30:00Z", "2026-11-02T06:30:00Z"),
        ] {
            assert_eq!(timing(cron, zone).next(micros(last)), micros(next), "{cron} after {last}");
        }
        let (nightly, now) = (timing("0 2 * * *", "UTC"), micros("2026-01-09T12:00:00Z"));
        let hours = [micros("2026-01-01T02:00:00Z"), now].map(|last| nightly.wait(last, now).as_secs() / 3600);
        assert_eq!((hours, nightly.starts_at_once()), ([0, 14], false));
    }

    #[test]
    fn each_schedule_refuses_a_wrong_time() {
        for table in ["observers.quality", "integrator", "tracker", "learn", "digest"] {
            for (keys, expected) in [
                ("cron = '0 25 * * *'", "atta.toml:2: `0 25 * * *` is not a cron"),
                ("cron = '0 0 31 2 *'", "atta.toml:2: `0 0 31 2 *` is not a cron"),
                ("time_zone = 'Tokyo'", "atta.toml:2: `Tokyo` is not a time zone"),
                ("cron = '@daily'\nevery = '1d'", "atta.toml:2: a schedule has both"),
            ] {
                let message = Config::from_text(&format!("[{table}]\n{keys}")).unwrap_err().to_string();
                assert!(message.starts_with(expected), "{table}: {message}");
            }
        }
    }
}
