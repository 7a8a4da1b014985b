//! The schema of `atta.toml`. Every key has a default, and an unknown key is an error.

use std::collections::BTreeMap;
use std::time::Duration;

use atta_flow::source::Source;

use atta_wire::Problem;
use serde::Deserialize;
use toml::Spanned;

use crate::agents::{Agent, RoleSettings};
use crate::checks::Checks;
use crate::field::Field;
use crate::limits::{CanarySettings, LimitSettings};
use crate::outside::{Chat, Forge, Names};
use crate::prices::Prices;
use crate::safety::{Sandbox, Screen};
use crate::signals::{Integrator, Observer, Strength, Webhooks};
use crate::tracker::Tracker;
use crate::values::{Name, Span};

pub const CONFIG_FILE: &str = "atta.toml";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub base: String,
    pub language: String,
    pub(crate) pool: Option<Name>,
    /// `repos` reads them.
    #[serde(rename = "repos")]
    _repos: Vec<toml::Table>,
    pub console: crate::Console,
    pub(crate) agents: BTreeMap<Name, Spanned<Agent>>,
    pub(crate) roles: BTreeMap<Spanned<String>, RoleSettings>,
    pub checks: Checks,
    pub(crate) limits: LimitSettings,
    pub(crate) canary: CanarySettings,
    pub sandbox: Sandbox,
    pub screen: Screen,
    pub forge: Option<Forge>,
    pub tracker: Tracker,
    pub chat: Chat,
    pub(crate) observers: BTreeMap<Name, Spanned<Observer>>,
    pub(crate) strengths: BTreeMap<Name, Spanned<Strength>>,
    pub integrator: Integrator,
    pub webhooks: Webhooks,
    pub(crate) people: BTreeMap<String, Names>,
    pub field: Field,
    pub git: Git,
    pub colony: Colony,
    pub prices: Prices,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Git {
    pub lfs: Lfs,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lfs {
    #[default]
    Pointers,
    Content,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Colony {
    idle: Span,
    lease: Span,
    keep_checkouts: Span,
    pub(crate) keep_transcripts: Span,
    drain: Span,
    stuck: Span,
    pub checkouts_mb: u64,
    pub min_free_mb: u64,
}

impl Default for Colony {
    fn default() -> Self {
        Self {
            idle: Span::minutes(15),
            lease: Span(Duration::from_secs(10)),
            keep_checkouts: Span::minutes(7 * 24 * 60),
            keep_transcripts: Span::minutes(90 * 24 * 60),
            drain: Span(Duration::from_secs(20)),
            stuck: Span::minutes(10),
            checkouts_mb: 20_000,
            min_free_mb: 500,
        }
    }
}

impl Colony {
    pub fn idle(&self) -> Duration {
        self.idle.0
    }

    /// How long a worker may go without a heartbeat before its steps go to another.
    pub fn lease(&self) -> Duration {
        self.lease.0.max(Duration::from_secs(1))
    }

    /// How long steps under way get to finish after SIGTERM.
    pub fn drain(&self) -> Duration {
        self.drain.0
    }

    /// How long an actor at work may go without progress.
    pub fn stuck(&self) -> Duration {
        self.stuck.0
    }

    pub fn keep_checkouts(&self) -> Duration {
        self.keep_checkouts.0
    }
}

impl Config {
    pub fn from_text(text: &str) -> Result<Self, Problem> {
        Self::parse(Source { path: CONFIG_FILE, text })
    }

    pub(crate) fn parse(source: Source) -> Result<Self, Problem> {
        let mut config: Self = source.parse().map_err(|problem| match problem.message.as_str() {
            "unknown key `base`" | "unknown key `language`" => {
                Problem { hint: "it belongs at the top, before any [table]".to_owned(), ..problem }
            }
            _ => problem,
        })?;
        config.settle_agents(source)?;
        config.checks.validate(source)?;
        config.settle_signals(source)?;
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, Problem> {
        Config::parse(Source { path: CONFIG_FILE, text })
    }

    #[test]
    fn mistakes_have_a_line_and_a_remedy() {
        for (text, expected) in [
            ("[limits]\nrun_usb = 3", "atta.toml:2: unknown key `run_usb`\nhint: did you mean `run_usd`?"),
            ("[agents.a]\nkind = 'Claude'", "atta.toml:2: unknown value `Claude`\nhint: did you mean `claude`?"),
            ("\n[agents.a]\nkind = 'command'", "atta.toml:2: agent `a` has no command"),
            (
                "[roles.critic]\nagent = 'defualt'",
                "atta.toml:2: unknown agent `defualt`\nhint: did you mean `default`?",
            ),
            ("[agents.a]\nfallback = 'b'", "atta.toml:2: unknown agent `b`"),
            ("[checks]\ntest = 't'\nservices = ['db']", "atta.toml:3: unknown service `db`"),
            ("[checks]\ntest = 't'\nfocused = 'pytest'", "atta.toml:3: a focused command needs {files}"),
            ("[limits]\nstep_timeout = 30", "atta.toml:2: 30 is no length of time"),
            ("[limits]\nrun_usd = -1", "atta.toml:2: -1 is no amount"),
            ("[limits]\nreview_rounds = 0", "atta.toml:2: 0 is not between"),
            ("[checks]\njunit = '../report.xml'", "atta.toml:2: `../report.xml` is not a relative path inside"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
