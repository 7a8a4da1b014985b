//! The state of the wiring. A credential is taken from the agent's side, and added to the gateway's side.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use atta_config::{Agent, Config};
use atta_gateway::{Auth, Entrance, Layout, Login, Provider, read_json};
use atta_net::Upstream;
use atta_sandbox::env::{Env, matches};
use atta_text::english;
use serde_json::Value;

use crate::environment::{is_model_key, own_environment};
use crate::loan::Loan;
use crate::login::logins;
use crate::program::command_of;

/// A shorter key is a dummy, which may also be a part of other text.
const SHORTEST_KEY: usize = 12;

/// What the agent and its gateway start with.
pub(crate) struct Plan {
    pub env: Env,
    pub command: Vec<String>,
    /// These follow the back end's own arguments.
    pub args: Vec<String>,
    pub loans: Vec<Loan>,
    pub providers: Vec<Provider>,
    pub upstream: Arc<Upstream>,
    /// The agent has a placeholder or a login that the gateway accepts.
    pub has_credential: bool,
    pub variables_read: RefCell<Env>,
}

pub(super) struct Board<'a> {
    pub agent: &'a Agent,
    pub config: &'a Config,
    pub home: &'a Path,
    pub entrance: &'a Entrance,
    pub plan: Plan,
    /// These variables are meant for the agent's provider, and have not been taken yet.
    offered: Env,
    /// These are the worker's variables, without atta's own credentials.
    pub worker: Env,
}

fn text_of(env: &Env, name: &str) -> Option<String> {
    Some(env.get(OsStr::new(name))?.to_str()?.trim().to_owned()).filter(|text| !text.is_empty())
}

fn sounds_secret(name: &OsStr) -> bool {
    ["KEY", "TOKEN", "SECRET", "HEADERS"].iter().any(|word| name.to_string_lossy().to_uppercase().ends_with(word))
}

impl<'a> Board<'a> {
    pub fn new(
        agent: &'a Agent,
        config: &'a Config,
        mut env: Env,
        home: &'a Path,
        entrance: &'a Entrance,
    ) -> Result<Self> {
        let mut offered = env.clone();
        offered.retain(|name, _| is_model_key(name));
        offered.extend(own_environment(agent, config));
        env.extend(offered.clone());
        let worker = std::env::vars_os().filter(|(name, _)| !matches(name, config.credentials())).collect();
        let mut loans = Vec::new();
        for (name, file) in logins(agent) {
            match std::fs::read(&file) {
                Ok(content) => loans.push(Loan { name, content, original: Some(file) }),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => return Err(error).context(english!("gateway.login_unreadable", file = file.display())),
            }
        }
        let (command, args, upstream) = (command_of(agent), agent.args.clone(), Upstream::shared());
        let (providers, has_credential, variables_read) = Default::default();
        let plan = Plan { env, command, args, loans, providers, upstream, has_credential, variables_read };
        Ok(Self { agent, config, home, entrance, plan, offered, worker })
    }

    pub fn offered(&self, name: &str) -> Option<String> {
        text_of(&self.offered, name)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.offered(name).is_some_and(|value| atta_text::is_one_of(&value.to_lowercase(), "1 true yes on"))
    }

    /// Takes an offered variable away from the agent. A variable that checks get too is not offered, and stays.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let value = self.offered(name);
        if self.offered.remove(OsStr::new(name)).is_some() {
            self.plan.env.remove(OsStr::new(name));
        }
        value
    }

    /// Takes all these variables, and returns the first value.
    pub fn take_any(&mut self, names: &[&str]) -> Option<String> {
        names.iter().fold(None, |first, name| first.or(self.take(name)))
    }

    /// Returns the first of these variables that the worker has, whether or not the agent gets it.
    pub fn setting(&self, names: &[&str]) -> Option<String> {
        let (name, value) = names.iter().find_map(|name| Some((name, text_of(&self.worker, name)?)))?;
        self.plan.variables_read.borrow_mut().insert(name.into(), value.as_str().into());
        Some(value)
    }

    /// Keeps the variables that match from the agent, even if checks get them.
    pub fn withhold(&mut self, patterns: &[&str]) {
        for env in [&mut self.offered, &mut self.plan.env] {
            env.retain(|name, _| !matches(name, patterns.iter().copied()));
        }
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.offered.remove(OsStr::new(name));
        self.plan.env.insert(name.into(), value.as_ref().into());
    }

    /// Sets a variable that later wiring can still take.
    pub fn offer(&mut self, name: &str, value: &str) {
        self.set(name, value);
        self.offered.insert(name.into(), value.into());
    }

    pub fn set_placeholder(&mut self, name: &str) {
        self.set(name, self.entrance.placeholder());
        self.plan.has_credential = true;
    }

    /// Switches off a CLI's own traffic to its maker, which would be refused and recorded on every step.
    pub fn keep_quiet(&mut self, switch: &str) {
        self.plan.env.entry(switch.into()).or_insert_with(|| "1".into());
    }

    /// Returns the gateway's address for this provider.
    pub fn add(&mut self, provider: Provider) -> String {
        self.plan.providers.push(provider);
        self.entrance.url(self.plan.providers.len() - 1)
    }

    /// Takes a login file away from the agent, and returns its path and content.
    pub fn take_login(&mut self, name: &str) -> Option<(PathBuf, Value)> {
        let loan = self.plan.loans.extract_if(.., |loan| loan.name == name).next()?;
        Some((loan.original?, read_json(&loan.content)))
    }

    /// Gives the agent a file that is never written back.
    pub fn give(&mut self, name: &str, content: impl Into<Vec<u8>>) {
        self.plan.loans.push(Loan { name: name.to_owned(), content: content.into(), original: None });
    }

    /// Gives the agent a login file that the gateway accepts.
    pub fn lend(&mut self, name: &str, content: &Value) {
        self.give(name, content.to_string());
        self.plan.has_credential = true;
    }

    /// Removes what is left of the credentials: those of providers that are not used, and copies under other names.
    pub fn finish(self) -> Plan {
        let (mut plan, placeholder) = (self.plan, self.entrance.placeholder());
        let is_named = |name: &OsStr| self.agent.env.iter().any(|own| name == own.as_str());
        let is_providers = |name: &OsStr| is_model_key(name) || matches(name, ["OPENAI_*"]);
        let is_unused = |name: &OsStr| is_providers(name) && sounds_secret(name) && !is_named(name);
        plan.env.retain(|name, _| !(self.offered.contains_key(name) && is_unused(name)));
        for key in plan.providers.iter().flat_map(Provider::credentials) {
            let hide = |text: &str| {
                (key.len() >= SHORTEST_KEY && text.contains(&key)).then(|| text.replace(&key, placeholder))
            };
            for (name, value) in &mut plan.env {
                let is_copy = sounds_secret(name) && *value == *key;
                if let Some(hidden) = is_copy.then(|| placeholder.to_owned()).or_else(|| hide(value.to_str()?)) {
                    *value = hidden.into();
                }
            }
            for word in plan.command.iter_mut().chain(&mut plan.args) {
                hide(word).into_iter().for_each(|hidden| *word = hidden);
            }
            for loan in &mut plan.loans {
                if let Some(hidden) = std::str::from_utf8(&loan.content).ok().and_then(hide) {
                    (loan.content, loan.original) = (hidden.into(), None);
                }
            }
        }
        plan
    }
}

pub(super) fn with_key(key: Option<String>) -> Auth {
    key.map_or(Auth::Nothing, Auth::Key)
}

/// Returns a provider that takes the login in `file`, which its CLI renews at `renewal_url`.
pub(super) fn with_login(
    url: &str,
    (file, content): &(PathBuf, Value),
    layout: &'static Layout,
    renewal_url: &str,
) -> Result<Provider> {
    Provider::new(url, Auth::Login(Arc::new(Login::in_file(file.clone(), content, layout, renewal_url)?)))
}

pub(super) fn string(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub(super) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Lays `more` over `settings`, as the CLIs do with their layers of settings.
pub(super) fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (Value::Object(known), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| merge(known.entry(name).or_insert(Value::Null), value));
        }
        (settings, more) => *settings = more,
    }
}
