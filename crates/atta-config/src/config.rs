//! The schema of `atta.toml`. Every key has a default, and an unknown key is an error.

use std::collections::BTreeMap;
use std::time::Duration;

use atta_flow::definition::Publishing;
use atta_flow::definition::Source;
use atta_wire::{Limits, Problem, RunId};
use serde::Deserialize;
use toml::Spanned;

use crate::file::CONFIG_FILE;
use crate::key_hints::{explain_misplaced, refuse_old_names, with_current_names};
use crate::schema::agents::{Agent, Agents, Roles};
use crate::schema::canary::CanarySettings;
use crate::schema::chat::Chat;
use crate::schema::checks::Checks;
use crate::schema::colony::Colony;
use crate::schema::console::Console;
use crate::schema::field::Field;
use crate::schema::forge::{Forge, branch_name};
use crate::schema::git::Git;
use crate::schema::integrator::Integrator;
use crate::schema::limits::LimitSettings;
use crate::schema::mcp::McpServer;
use crate::schema::observers::{self, Observer};
use crate::schema::people::Accounts;
use crate::schema::prices::Prices;
use crate::schema::sandbox::Sandbox;
use crate::schema::screen::Screen;
use crate::schema::services::DeployedService;
use crate::schema::strengths::{self, Strength};
use crate::schema::timing::Weekly;
use crate::schema::tracker;
use crate::schema::values::Name;
use crate::schema::webhooks::Webhooks;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub base: String,
    pub language: String,
    pub(crate) pool: Option<Name>,
    /// The function `repos` reads these entries.
    #[serde(rename = "repos")]
    _repos: Vec<toml::Table>,
    pub console: Console,
    pub(crate) agents: Agents,
    pub(crate) roles: Roles,
    mcp: BTreeMap<Name, McpServer>,
    pub checks: Checks,
    pub(crate) limits: LimitSettings,
    pub(crate) canary: CanarySettings,
    pub sandbox: Sandbox,
    pub screen: Screen,
    pub forge: Option<Forge>,
    pub tracker: tracker::Settings,
    pub chat: Chat,
    pub(crate) observers: BTreeMap<Name, Spanned<Observer>>,
    pub(crate) strengths: BTreeMap<Name, Spanned<Strength>>,
    pub integrator: Integrator,
    pub learn: Weekly,
    pub digest: Weekly,
    pub webhooks: Webhooks,
    services: BTreeMap<String, DeployedService>,
    pub(crate) people: BTreeMap<String, Accounts>,
    pub field: Field,
    pub git: Git,
    pub colony: Colony,
    pub prices: Prices,
}

impl Config {
    /// Reads a file that a user has written.
    pub fn from_text(text: &str) -> Result<Self, Problem> {
        Self::parse(Source { path: CONFIG_FILE, text })
            .map_err(|problem| refuse_old_names(text).err().unwrap_or(problem))
    }

    /// Reads a file of a release, which may use names that new files may not.
    pub(crate) fn from_release(source: Source) -> Result<Self, Problem> {
        Self::parse(source).or_else(|_| Self::parse(Source { text: &with_current_names(source.text), ..source }))
    }

    fn parse(source: Source) -> Result<Self, Problem> {
        let mut config: Self = source.parse().map_err(|problem| explain_misplaced(source, problem))?;
        config.agents.complete(&config.roles, source)?;
        config.agents.add_variables_of(&config.mcp);
        config.checks.validate(source)?;
        observers::complete(&mut config.observers, source)?;
        let own = [
            config.integrator.schedule(),
            config.tracker.schedule(),
            config.learn.schedule(),
            config.digest.schedule(),
        ];
        let observers = config.observers().map(|(_, observer)| observer.schedule());
        observers.chain(own).try_for_each(|schedule| schedule.validate(source))?;
        strengths::validate(&config.strengths, source)?;
        Ok(config)
    }

    pub fn agents(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.agents.iter()
    }

    pub fn mcp_server(&self, name: &str) -> Option<&McpServer> {
        self.mcp.get(name)
    }

    pub fn mcp_server_names(&self) -> impl Iterator<Item = &str> {
        self.mcp.keys().map(|name| name.0.as_str())
    }

    pub fn limits(&self) -> Limits {
        Limits {
            issues_a_day: self.integrator.caps().issues_a_day as u32,
            keep_transcripts_millis: self.colony.keep_transcripts.millis(),
            canary: Some(self.canary.rules()),
            ..self.limits.to_wire()
        }
    }

    pub fn has_tracker(&self) -> bool {
        self.tracker.kind.is_some() || self.forge.is_some()
    }

    pub fn reads_ci(&self) -> bool {
        self.forge.as_ref().is_some_and(Forge::reads_ci)
    }

    /// The time between two polls of the pull requests and tickets of runs.
    pub fn poll(&self) -> Duration {
        let own = self.tracker.poll.map(|span| span.0);
        self.forge.iter().map(|forge| forge.poll()).chain(own).min().unwrap_or(Duration::from_secs(30))
    }

    pub fn observers(&self) -> impl Iterator<Item = (&str, &Observer)> {
        self.observers.iter().map(|(name, observer)| (name.0.as_str(), observer.get_ref()))
    }

    pub fn observer(&self, name: &str) -> Option<&Observer> {
        self.observers().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, observer)| observer)
    }

    /// Returns a service, with its name in `[services]`, by any name that a source has for it.
    pub fn service(&self, name: &str) -> Option<(&str, &DeployedService)> {
        let is_named = |(own, service): &(&String, &DeployedService)| {
            service.names.0.iter().chain([*own]).any(|own| own.to_lowercase() == name.trim().to_lowercase())
        };
        self.services.iter().find(is_named).map(|(name, service)| (name.as_str(), service))
    }

    pub fn service_names(&self) -> impl Iterator<Item = &str> {
        self.services.keys().map(String::as_str)
    }

    /// Returns `[field]`, with the folders of `[services]`.
    pub fn field_settings(&self) -> atta_field::Settings {
        let mut settings = self.field.settings();
        for (name, service) in &self.services {
            let Some(folder) = service.folder.as_ref().filter(|folder| !folder.0.is_empty()) else { continue };
            let names = service.names.0.iter().chain([name]);
            settings.services.extend(names.map(|name| (name.to_lowercase(), folder.0.clone())));
        }
        settings
    }

    pub fn strengths(&self) -> impl Iterator<Item = (String, &Strength)> {
        self.strengths.iter().map(|(name, strength)| (name.0.to_lowercase(), strength.get_ref()))
    }

    pub fn signal_credentials(&self) -> impl Iterator<Item = &str> {
        let hooks = [&self.webhooks.token_env, &self.webhooks.sentry_secret_env, &self.webhooks.forge_secret_env];
        let hooks = hooks.into_iter().flatten().map(|name| name.0.as_str());
        let tracker = self.integrator.tracker.as_ref().and_then(tracker::Settings::token_env);
        self.observers().flat_map(|(_, observer)| observer.keys()).chain(hooks).chain(tracker)
    }

    /// The variables that hold atta's own credentials.
    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        let app_key = self.forge.iter().filter_map(|forge| Some(forge.app_key_env.as_ref()?.0.as_str()));
        self.chat
            .credentials()
            .chain(app_key)
            .chain(self.forge.iter().map(Forge::token_env))
            .chain(self.tracker.token_env())
            .chain(self.signal_credentials())
            .chain(self.git.signing_key_env.iter().map(|name| name.0.as_str()))
            .chain(self.console.credentials())
            .chain(["ATTA_NATS_*", "ATTA_CONSOLE_SECRET"])
    }

    pub fn branch_for(&self, run: &RunId, ticket: Option<&str>, title: &str) -> String {
        branch_name(self.forge.as_ref(), run, ticket, title)
    }

    /// Returns the address from `[people]` of the person who has this name on any service.
    pub fn address_of(&self, name: &str) -> Option<String> {
        self.publishing("").person(name)?.email.clone()
    }

    pub(crate) fn publishing(&self, template: &str) -> Publishing {
        Publishing {
            forge: self.forge.as_ref().map(|forge| forge.rules(template)),
            chat: self.chat.is_configured(),
            review_closes: self.tracker.review_closes(),
            people: self.people.iter().map(|(name, accounts)| accounts.person(name)).collect(),
            mention: self.forge.iter().flat_map(|forge| forge.mention.clone()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use atta_flow::definition::role::Tier;

    use super::*;

    #[test]
    fn a_role_takes_its_own_agent_model_and_tier() {
        let text = "agents.default = { model = 'big', fallback = 'mine' }
agents.mine = { command = ['x'], model = 'x1', light_model = 'x0' }
roles.critic = { agent = 'mine', model = 'x2', fallback = 'default' }
roles.editor.tier = 'light'";
        let config = Config::from_text(text).unwrap();
        let cast = |role| {
            let players = config.agents.for_role(config.roles.get(role), Tier::Standard).into_iter();
            players.map(|(name, agent)| format!("{name}:{}", agent.model)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            ["artist", "critic", "editor"].map(cast),
            ["default:big mine:x1", "mine:x2 default:big", "default:haiku mine:x0"]
        );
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
            ("[limits]\nbase = 'main'", "atta.toml:2: unknown key `base`\nhint: move it to the top"),
            ("[tracker]\nkind = 'gitae'", "atta.toml:2: unknown value `gitae`\nhint: did you mean `gitea`?"),
            ("[agents.a]\nfallback = 'b'", "atta.toml:2: unknown agent `b`"),
            ("[checks]\ntest = 't'\nservices = ['db']", "atta.toml:3: unknown service `db`"),
            ("[checks]\ntest = 't'\nfocused = 'pytest'", "atta.toml:3: a focused command needs {files}"),
            ("[limits]\nstep_timeout = 30", "atta.toml:2: 30 is not a length of time"),
            ("[limits]\nrun_usd = -1", "atta.toml:2: -1 is not an amount"),
            ("[limits]\nreview_rounds = 0", "atta.toml:2: 0 is not between"),
            ("[sandbox]\nprocesses = -1", "atta.toml:2: -1 is not between"),
            ("[sandbox]\ndisk_mb = 0", "atta.toml:2: 0 is not a number of megabytes"),
            ("[sandbox]\nmemory_mb = 1.5", "atta.toml:2: 1.5 is not a number of megabytes"),
            ("[sandbox]\nmemory_mb = \"8G\"", "atta.toml:2: \"8G\" is not a number of megabytes"),
            ("[checks]\njunit = '../report.xml'", "atta.toml:2: `../report.xml` is not a relative path inside"),
        ] {
            let message = Config::from_text(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
