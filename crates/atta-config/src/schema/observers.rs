//! `[observers]`.

use std::collections::BTreeMap;

use atta_field::history::HISTORY;
use atta_flow::definition::Source;
use atta_text::english;
use atta_wire::Problem;
use serde::Deserialize;
use toml::Spanned;

use super::checks::Check;
use super::timing::{Cron, Keys, Timing, Zone};
use super::values::{Count, Name, Names, RelativePath, Span, Url, Variable};

const DAY: Span = Span::minutes(24 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ObserverKind {
    Sentry,
    Datadog,
    File,
    Command,
    Role,
    History,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Observer {
    kind: Option<ObserverKind>,
    every: Option<Span>,
    cron: Option<Spanned<Cron>>,
    time_zone: Option<Zone>,
    enabled: Option<bool>,
    pub url: Option<Url>,
    #[serde(alias = "api_key_env")]
    token_env: Option<Variable>,
    app_key_env: Option<Variable>,
    pub organization: String,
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
    pub file: Option<RelativePath>,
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

impl Default for Shares {
    fn default() -> Self {
        Self { changed: 40, random: 30, hot: 20, cooling: 10 }
    }
}

impl Observer {
    pub fn of_kind(kind: ObserverKind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    pub fn kind(&self) -> ObserverKind {
        self.kind.unwrap_or(ObserverKind::Role)
    }

    pub(crate) fn schedule(&self) -> Keys<'_> {
        Keys(self.every, &self.cron, &self.time_zone)
    }

    /// Returns `None` for an observer that runs only on request.
    pub fn timing(&self) -> Option<Timing> {
        let usual = match self.kind() {
            ObserverKind::Sentry => Span::minutes(10),
            ObserverKind::Datadog
            | ObserverKind::File
            | ObserverKind::Command
            | ObserverKind::Role
            | ObserverKind::History => DAY,
        };
        (self.enabled != Some(false)).then(|| self.schedule().or_every(usual))
    }

    /// The variables that hold the observer's keys.
    pub fn keys(&self) -> Vec<&str> {
        let usual: &[&str] = match self.kind() {
            ObserverKind::Sentry => &["SENTRY_AUTH_TOKEN"],
            ObserverKind::Datadog => &["DD_API_KEY", "DD_APP_KEY"],
            ObserverKind::File | ObserverKind::Command | ObserverKind::Role | ObserverKind::History => &[],
        };
        let own = [&self.token_env, &self.app_key_env];
        usual.iter().zip(own).map(|(usual, own)| own.as_ref().map_or(*usual, |name| &name.0)).collect()
    }

    pub fn check<'a>(&'a self, name: &'a str) -> Check<'a> {
        Check::plain(name, &self.run, self.timeout.map(|span| span.0))
    }

    /// Returns how many files a role reads, and the shares of changed, random, hot and cooling files among them.
    pub fn budget(&self) -> (usize, [f64; 4]) {
        let Shares { changed, random, hot, cooling } = self.shares;
        (
            self.files.map_or(20, |count| count.0 as usize),
            [changed, random, hot, cooling].map(|share| f64::from(share) / 100.0),
        )
    }
}

/// Infers the kind of each observer that names none, and checks that it has the keys which its kind needs.
pub(crate) fn complete(observers: &mut BTreeMap<Name, Spanned<Observer>>, source: Source) -> Result<(), Problem> {
    for (name, spanned) in observers {
        let (span, observer) = (spanned.span(), spanned.get_mut());
        let kind = *observer.kind.get_or_insert(match name.0.to_lowercase().as_str() {
            _ if !observer.run.is_empty() => ObserverKind::Command,
            _ if observer.file.is_some() => ObserverKind::File,
            "sentry" => ObserverKind::Sentry,
            "datadog" => ObserverKind::Datadog,
            HISTORY => ObserverKind::History,
            _ => ObserverKind::Role,
        });
        let missing = match kind {
            ObserverKind::Sentry if observer.organization.is_empty() => "`organization`",
            ObserverKind::Datadog if observer.service.is_empty() => "`service`",
            ObserverKind::Command if observer.run.is_empty() => "`run`",
            ObserverKind::Command | ObserverKind::File if observer.file.is_none() => &english!("config.observer_file"),
            ObserverKind::Role if !(observer.organization.is_empty() && observer.service.is_empty()) => "`kind`",
            _ if (observer.budget().1.iter().sum::<f64>() - 1.0).abs() > 0.001 => &english!("config.observer_shares"),
            ObserverKind::Sentry
            | ObserverKind::Datadog
            | ObserverKind::File
            | ObserverKind::Command
            | ObserverKind::Role
            | ObserverKind::History => continue,
        };
        return Err(source.problem(
            span,
            english!("config.observer_needs", name = name.0, missing),
            english!("config.observer_needs_hint"),
        ));
    }
    Ok(())
}
