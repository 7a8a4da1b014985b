//! `[observers]`, `[strengths]`, `[integrator]` and `[webhooks]`.

use std::collections::BTreeMap;
use std::time::Duration;

use atta_field::matter::Caps;
use atta_flow::source::Source;
use atta_wire::Problem;
use serde::Deserialize;

use crate::checks::Check;
use crate::config::Config;
use crate::tracker::{Names, Tracker};
use crate::values::{Count, Inside, Span, Url, Variable};

const DAY: Span = Span::minutes(24 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ObserverKind {
    Sentry,
    Datadog,
    File,
    Command,
    Role,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Observer {
    kind: Option<ObserverKind>,
    every: Option<Span>,
    enabled: Option<bool>,
    pub url: Option<Url>,
    #[serde(alias = "api_key_env")]
    token_env: Option<Variable>,
    app_key_env: Option<Variable>,
    #[serde(alias = "org")]
    pub organization: String,
    #[serde(alias = "project")]
    pub projects: Names,
    #[serde(alias = "environment")]
    pub environments: Names,
    pub query: Option<String>,
    pub service: String,
    pub slow_ms: Option<Count>,
    pub slow_sql_ms: Option<Count>,
    pub min_count: Option<Count>,
    pub cost_spike: Option<f64>,
    pub queries: BTreeMap<String, String>,
    run: String,
    pub file: Option<Inside>,
    timeout: Option<Span>,
    files: Option<Count>,
    shares: Shares,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Shares {
    changed: u8,
    random: u8,
    hot: u8,
    cooling: u8,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Strength {
    pub strength: Option<f64>,
    pub half_life_days: Option<f64>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Integrator {
    pub enabled: bool,
    every: Span,
    candidates: Count,
    issues_a_day: Count,
    open_pull_requests: Count,
    pub approve: bool,
    /// An issue whose cause is unknown is investigated.
    pub investigate: bool,
    pub mention: Names,
    /// For the issues that are for people.
    pub tracker: Option<Tracker>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Webhooks {
    pub token_env: Option<Variable>,
    pub sentry_secret_env: Option<Variable>,
}

impl Default for Shares {
    fn default() -> Self {
        Self { changed: 40, random: 30, hot: 20, cooling: 10 }
    }
}

impl Default for Integrator {
    fn default() -> Self {
        Self {
            enabled: true,
            every: Span::minutes(5),
            candidates: Count(5),
            issues_a_day: Count(5),
            open_pull_requests: Count(5),
            approve: false,
            investigate: false,
            mention: Names::default(),
            tracker: None,
        }
    }
}

impl Integrator {
    pub fn every(&self) -> Duration {
        self.every.0
    }

    pub fn caps(&self) -> Caps {
        Caps {
            candidates: self.candidates.0 as usize,
            issues_a_day: self.issues_a_day.0 as usize,
            open_fixes: self.open_pull_requests.0 as usize,
        }
    }
}

impl Observer {
    pub fn kind(&self) -> ObserverKind {
        self.kind.unwrap_or(ObserverKind::Role)
    }

    /// `None` for one that runs only when it is asked to.
    pub fn every(&self) -> Option<Duration> {
        let usual = if self.kind() == ObserverKind::Sentry { Span::minutes(10) } else { DAY };
        (self.enabled != Some(false)).then(|| self.every.unwrap_or(usual).0)
    }

    /// The variables that hold its keys.
    pub fn keys(&self) -> Vec<&str> {
        let usual: &[&str] = match self.kind() {
            ObserverKind::Sentry => &["SENTRY_AUTH_TOKEN"],
            ObserverKind::Datadog => &["DD_API_KEY", "DD_APP_KEY"],
            _ => &[],
        };
        let own = [&self.token_env, &self.app_key_env];
        usual.iter().zip(own).map(|(usual, own)| own.as_ref().map_or(*usual, |name| &name.0)).collect()
    }

    pub fn check<'a>(&'a self, name: &'a str) -> Check<'a> {
        Check::plain(name, &self.run, self.timeout.map(|span| span.0))
    }

    /// How many files a role reads, and the shares of changed, random, hot and cooling ones.
    pub fn budget(&self) -> (usize, [f64; 4]) {
        let Shares { changed, random, hot, cooling } = self.shares;
        (
            self.files.map_or(20, |count| count.0 as usize),
            [changed, random, hot, cooling].map(|share| f64::from(share) / 100.0),
        )
    }
}

impl Config {
    pub(crate) fn settle_signals(&mut self, source: Source) -> Result<(), Problem> {
        for (name, spanned) in &mut self.observers {
            let (span, observer) = (spanned.span(), spanned.get_mut());
            let kind = *observer.kind.get_or_insert(match name.0.to_lowercase().as_str() {
                _ if !observer.run.is_empty() => ObserverKind::Command,
                _ if observer.file.is_some() => ObserverKind::File,
                "sentry" => ObserverKind::Sentry,
                "datadog" => ObserverKind::Datadog,
                _ => ObserverKind::Role,
            });
            let lacking = match kind {
                ObserverKind::Sentry if observer.organization.is_empty() => "`organization`",
                ObserverKind::Datadog if observer.service.is_empty() => "`service`",
                ObserverKind::Command if observer.run.is_empty() => "`run`",
                ObserverKind::Command | ObserverKind::File if observer.file.is_none() => {
                    "`file`, the path of its report"
                }
                ObserverKind::Role if !(observer.organization.is_empty() && observer.service.is_empty()) => "`kind`",
                _ if (observer.budget().1.iter().sum::<f64>() - 1.0).abs() > 0.001 => "`shares` that add up to 100",
                _ => continue,
            };
            return Err(source.problem(
                span,
                format!("observer `{}` needs {lacking}", name.0),
                "see docs/observers.md",
            ));
        }
        for (name, own) in &self.strengths {
            let Strength { strength, half_life_days } = own.get_ref();
            let range = if name.0.eq_ignore_ascii_case("accepted") { -100.0..=0.0 } else { 0.0..=100.0 };
            if strength.is_some_and(|strength| !range.contains(&strength))
                || half_life_days.is_some_and(|days| !(0.01..=3650.0).contains(&days))
            {
                let hint = format!(
                    "`strength` is from {} to {}, and `half_life_days` from 0.01 to 3650",
                    range.start(),
                    range.end()
                );
                return Err(source.problem(own.span(), format!("the strength of `{}` is out of range", name.0), hint));
            }
        }
        Ok(())
    }

    pub fn observers(&self) -> impl Iterator<Item = (&str, &Observer)> {
        self.observers.iter().map(|(name, observer)| (name.0.as_str(), observer.get_ref()))
    }

    pub fn observer(&self, name: &str) -> Option<&Observer> {
        self.observers().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, observer)| observer)
    }

    pub fn strengths(&self) -> impl Iterator<Item = (String, &Strength)> {
        self.strengths.iter().map(|(name, strength)| (name.0.to_lowercase(), strength.get_ref()))
    }

    pub fn signal_credentials(&self) -> impl Iterator<Item = &str> {
        let hooks = [&self.webhooks.token_env, &self.webhooks.sentry_secret_env];
        let hooks = hooks.into_iter().flatten().map(|name| name.0.as_str());
        let tracker = self.integrator.tracker.as_ref().and_then(Tracker::token_env);
        self.observers().flat_map(|(_, observer)| observer.keys()).chain(hooks).chain(tracker)
    }
}
