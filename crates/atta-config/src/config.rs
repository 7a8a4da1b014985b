//! The schema of `atta.toml`. Every key has a default, and an unknown key is an error.

use std::collections::BTreeMap;
use std::time::Duration;

use atta_flow::source::Source;
use atta_flow::text::suggest;
use atta_wire::{Limits, Problem};
use serde::Deserialize;
use toml::Spanned;

use crate::checks::Checks;
use crate::prices::Prices;
use crate::values::{Count, Name, Span, Usd};

pub const CONFIG_FILE: &str = "atta.toml";
const DEFAULT_AGENT: &str = "default";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub base: String,
    pub language: String,
    agents: BTreeMap<Name, Spanned<Agent>>,
    pub(crate) roles: BTreeMap<Spanned<String>, RoleSettings>,
    pub checks: Checks,
    limits: LimitSettings,
    pub sandbox: Sandbox,
    pub git: Git,
    pub colony: Colony,
    pub prices: Prices,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Agent {
    kind: Option<AgentKind>,
    pub command: Vec<String>,
    pub model: String,
    slots: Count,
    pub billing: Billing,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Claude,
    Command,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Billing {
    Api,
    Subscription,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RoleSettings {
    agent: Option<Spanned<String>>,
    model: Option<String>,
    pub instructions: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct LimitSettings {
    review_rounds: Count,
    run_usd: Usd,
    day_usd: Usd,
    run_steps: Count,
    attempts: Count,
    step_timeout: Span,
    silence_timeout: Span,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sandbox {
    pub env: Vec<String>,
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
    keep_checkouts: Span,
    pub checkouts_mb: u64,
    pub min_free_mb: u64,
}

impl Default for Agent {
    fn default() -> Self {
        Self { kind: None, command: Vec::new(), model: String::new(), slots: Count(4), billing: Billing::Api }
    }
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            review_rounds: Count(5),
            run_usd: Usd(25.0),
            day_usd: Usd(100.0),
            run_steps: Count(100),
            attempts: Count(3),
            step_timeout: Span::minutes(30),
            silence_timeout: Span::minutes(15),
        }
    }
}

impl Default for Colony {
    fn default() -> Self {
        Self {
            idle: Span::minutes(15),
            keep_checkouts: Span::minutes(7 * 24 * 60),
            checkouts_mb: 20_000,
            min_free_mb: 500,
        }
    }
}

impl Colony {
    pub fn idle(&self) -> Duration {
        self.idle.0
    }

    pub fn keep_checkouts(&self) -> Duration {
        self.keep_checkouts.0
    }
}

impl Agent {
    pub fn kind(&self) -> AgentKind {
        self.kind.unwrap_or(if self.command.is_empty() { AgentKind::Claude } else { AgentKind::Command })
    }

    pub fn slots(&self) -> usize {
        self.slots.0 as usize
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
        // A lone agent plays every role, whatever its name. Otherwise the default one is Claude Code.
        if config.agents.len() != 1 {
            config.agents.entry(Name(DEFAULT_AGENT.to_owned())).or_insert_with(|| Spanned::new(0..0, Agent::default()));
        }
        let lacks_command = |agent: &Agent| agent.kind() == AgentKind::Command && agent.command.is_empty();
        if let Some((name, agent)) = config.agents.iter().find(|(_, agent)| lacks_command(agent.get_ref())) {
            let hint = r#"add one, as in command = ["python3", "my_agent.py"]"#;
            return Err(source.problem(agent.span(), format!("agent `{}` has no command", name.0), hint));
        }
        let mut chosen = config.roles.values().filter_map(|role| role.agent.as_ref());
        if let Some(name) = chosen.find(|name| !config.agents.contains_key(name.get_ref().as_str())) {
            let hint = suggest(name.get_ref(), config.agents().map(|(name, _)| name));
            return Err(source.problem(name.span(), format!("unknown agent `{name}`"), hint));
        }
        if let Some(name) = config.checks.name_clash() {
            let at = source.text.find(&format!("named.{name}")).unwrap_or_default();
            return Err(source.problem(
                at..at,
                format!("`{name}` is taken and cannot name a check"),
                "choose another name",
            ));
        }
        Ok(config)
    }

    pub fn agents(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.agents.iter().map(|(name, agent)| (name.0.as_str(), agent.get_ref()))
    }

    /// The agent that plays a role, by name, with the role's own model if it has one.
    pub fn agent_for(&self, role: &str) -> (&str, Agent) {
        let settings = self.roles.get(role);
        let wanted = settings.and_then(|role| role.agent.as_ref()).map_or(DEFAULT_AGENT, |name| name.get_ref());
        let found = self.agents().find(|(name, _)| *name == wanted).or_else(|| self.agents().next());
        let (name, mut agent) =
            found.map_or_else(|| (DEFAULT_AGENT, Agent::default()), |(name, agent)| (name, agent.clone()));
        if let Some(model) = settings.and_then(|role| role.model.as_ref()) {
            agent.model.clone_from(model);
        }
        (name, agent)
    }

    pub fn limits(&self) -> Limits {
        let limits = &self.limits;
        Limits {
            review_rounds: limits.review_rounds.0,
            run_usd: limits.run_usd.0,
            day_usd: limits.day_usd.0,
            run_steps: limits.run_steps.0,
            attempts: limits.attempts.0,
            step_timeout_millis: limits.step_timeout.0.as_millis() as u64,
            silence_timeout_millis: limits.silence_timeout.0.as_millis() as u64,
        }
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
            ("[limits]\nstep_timeout = 30", "atta.toml:2: 30 is no length of time"),
            ("[limits]\nrun_usd = -1", "atta.toml:2: -1 is no amount"),
            ("[limits]\nreview_rounds = 0", "atta.toml:2: 0 is not between"),
            ("[checks]\njunit = '../report.xml'", "atta.toml:2: `../report.xml` is not a relative path inside"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn a_role_takes_its_own_agent_and_model() {
        let config = parse("[agents.default]\nmodel = 'big'\n[agents.mine]\ncommand = ['x']\n[roles.critic]\nagent = 'mine'\nmodel = 'small'").unwrap();
        let summary = |role| {
            let (name, agent) = config.agent_for(role);
            (name, agent.kind(), agent.model)
        };
        assert_eq!(summary("critic"), ("mine", AgentKind::Command, "small".into()));
        assert_eq!(summary("artist"), ("default", AgentKind::Claude, "big".into()));
    }
}
