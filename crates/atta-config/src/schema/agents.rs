//! `[agents]` and `[roles]`: which agent plays each role.

use std::collections::BTreeMap;

use atta_flow::definition::Source;
use atta_flow::definition::role::Tier;
use atta_text::{english, suggest};
use atta_wire::Problem;
use serde::Deserialize;
use toml::Spanned;

use super::mcp::McpServer;
use super::values::{Count, InHome, Name, Url, Variable};

const DEFAULT_AGENT: &str = "default";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Agent {
    kind: Option<AgentKind>,
    pub command: Vec<String>,
    /// These arguments follow the ones that atta adds.
    pub args: Vec<String>,
    pub model: String,
    light_model: Option<String>,
    slots: Count,
    pub billing: Billing,
    fallback: Option<Spanned<String>>,
    pub env: Vec<String>,
    pub login: Vec<InHome>,
    /// If this is false, the agent gets its real keys, and reaches its provider only if `[sandbox] hosts` lists it.
    pub gateway: bool,
    /// The gateway sends the agent's requests here, with the key that `key_env` holds.
    pub base_url: Option<Url>,
    pub key_env: Option<Variable>,
    /// The names of the MCP servers that the agent may use.
    pub mcp: Vec<String>,
    /// The agent gets the base's skills.
    pub skills: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Claude,
    Codex,
    Acp,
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
    pub pool: Option<Name>,
    agent: Option<Spanned<String>>,
    fallback: Option<Spanned<String>>,
    model: Option<String>,
    tier: Option<Tier>,
    /// This replaces `runs` in the role's own file.
    pub runs: Option<bool>,
    pub instructions: String,
    pub candidates: Option<Spanned<i64>>,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            kind: None,
            command: Vec::new(),
            args: Vec::new(),
            model: String::new(),
            light_model: None,
            slots: Count(4),
            billing: Billing::Api,
            fallback: None,
            env: Vec::new(),
            login: Vec::new(),
            gateway: true,
            base_url: None,
            key_env: None,
            mcp: Vec::new(),
            skills: true,
        }
    }
}

impl Agent {
    pub fn kind(&self) -> AgentKind {
        self.kind.unwrap_or(if self.command.is_empty() { AgentKind::Claude } else { AgentKind::Command })
    }

    pub fn slots(&self) -> usize {
        self.slots.0 as usize
    }

    /// Returns the patterns of the variables that the user has reserved for this agent.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.env.iter().map(String::as_str).chain(self.key_env.iter().map(|name| name.0.as_str()))
    }

    /// Returns a message and a hint if the gateway's settings do not fit together.
    fn gateway_mistake(&self, name: &str) -> Option<(String, String)> {
        let knows_provider = self.base_url.is_some() || matches!(self.kind(), AgentKind::Claude | AgentKind::Codex);
        if !self.gateway && (self.base_url.is_some() || self.key_env.is_some()) {
            return Some((english!("config.gateway_is_off", name), english!("config.gateway_is_off_hint")));
        }
        (self.key_env.is_some() && !knows_provider)
            .then(|| (english!("config.key_without_address", name), english!("config.key_without_address_hint")))
    }

    fn at(&self, tier: Tier) -> Self {
        let light = self.light_model.as_deref().or((self.kind() == AgentKind::Claude).then_some("haiku"));
        Self { model: light.filter(|_| tier == Tier::Light).unwrap_or(&self.model).to_owned(), ..self.clone() }
    }
}

/// The agents, by name.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Agents(BTreeMap<Name, Spanned<Agent>>);

/// The settings of roles, by the role's name.
pub(crate) type Roles = BTreeMap<Spanned<String>, RoleSettings>;

impl Agents {
    /// Adds the default agent, and checks that each agent has a command and that each name exists.
    pub fn complete(&mut self, roles: &Roles, source: Source) -> Result<(), Problem> {
        // A single agent plays every role, whatever its name. Otherwise the default agent is Claude Code.
        if self.0.len() != 1 {
            self.0.entry(Name(DEFAULT_AGENT.to_owned())).or_insert_with(|| Spanned::new(0..0, Agent::default()));
        }
        for (name, agent) in self.0.iter().filter(|(_, agent)| agent.get_ref().command.is_empty()) {
            let example = match agent.get_ref().kind() {
                AgentKind::Claude | AgentKind::Codex => continue,
                AgentKind::Acp => r#"["opencode", "acp"]"#,
                AgentKind::Command => r#"["python3", "my_agent.py"]"#,
            };
            let (message, hint) =
                (english!("config.no_command", name = name.0), english!("config.no_command_hint", example));
            return Err(source.problem(agent.span(), message, hint));
        }
        for (name, agent) in &self.0 {
            if let Some((message, hint)) = agent.get_ref().gateway_mistake(&name.0) {
                return Err(source.problem(agent.span(), message, hint));
            }
        }
        let by_roles = roles.values().flat_map(|role| [&role.agent, &role.fallback]);
        let mut named = by_roles.chain(self.iter().map(|(_, agent)| &agent.fallback)).flatten();
        match named.find(|name| !self.0.contains_key(name.get_ref().as_str())) {
            Some(name) => {
                let hint = suggest(name.get_ref(), self.iter().map(|(name, _)| name));
                Err(source.problem(name.span(), english!("config.unknown_agent", name), hint))
            }
            None => Ok(()),
        }
    }

    /// The operator wrote these servers, so an agent that uses one gets the variables that it refers to.
    pub fn add_variables_of(&mut self, servers: &BTreeMap<Name, McpServer>) {
        for agent in self.0.values_mut().map(Spanned::get_mut) {
            let own = agent.mcp.iter().filter_map(|name| servers.get(name.as_str()));
            agent.env.extend(own.flat_map(McpServer::variables).map(|(name, _)| name.to_owned()));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.0.iter().map(|(name, agent)| (name.0.as_str(), agent.get_ref()))
    }

    /// Returns a role's agent and then its fallback. Each comes with its name, and has the model that the role uses.
    pub fn for_role(&self, settings: Option<&RoleSettings>, tier: Tier) -> Vec<(&str, Agent)> {
        let settings = settings.cloned().unwrap_or_default();
        let find = |wanted: &str| self.iter().find(|(name, _)| *name == wanted);
        let wanted = settings.agent.as_ref().map_or(DEFAULT_AGENT, |name| name.get_ref());
        let Some((name, first)) = find(wanted).or_else(|| self.iter().next()) else { return Vec::new() };
        let fallback = settings.fallback.as_ref().or(first.fallback.as_ref()).and_then(|name| find(name.get_ref()));
        let tier = settings.tier.unwrap_or(tier);
        let mut choices = vec![(name, first.at(tier))];
        choices.extend(fallback.filter(|(other, _)| *other != name).map(|(name, agent)| (name, agent.at(tier))));
        if let Some(model) = settings.model {
            choices[0].1.model = model;
        }
        choices
    }
}
