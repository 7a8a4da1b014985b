//! The programs that play roles. Each back end says how to start one and how to read what it prints.

mod acp;
mod claude;
mod codex;
mod command;
mod login;
mod pricing;
mod session;
mod wording;

use std::path::{Path, PathBuf};

use atta_config::{Agent, AgentKind, Config};
use atta_flow::prompt::Prompt;
use atta_sandbox::env::{self, Env};
use atta_sandbox::{Cell, Ending};
use atta_wire::{Failure, Problem, Task, Usage};
pub use login::{check_login, logins};
use serde_json::Value;
pub use session::{Outcome, Watcher, play};

/// No pattern passes these on, even where atta itself does not use them.
const SERVICE_TOKENS: &[&str] = &[
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "CI_JOB_TOKEN",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
    "FORGE_TOKEN",
    "TRACKER_TOKEN",
    "NOTION_*",
    "REDMINE_*",
    "SLACK_*",
];

/// Whichever agent they are for, these reach no check.
const MODEL_KEYS: &[&str] =
    &["ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_*", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];

/// One step for an agent to play.
pub struct Request<'a> {
    pub agent: &'a Agent,
    pub run: &'a str,
    pub flow: &'a str,
    pub step: &'a str,
    pub role: &'a str,
    pub round: u32,
    pub task: &'a Task,
    pub prompt: &'a Prompt,
    pub schema: Value,
    pub writes: bool,
    pub budget_usd: Option<f64>,
    pub checkout: &'a Path,
    /// Outside the checkout. It holds the prompt and its attachments.
    pub scratch: &'a Path,
    pub cell: &'a Cell,

    pub env: Env,
}

trait Backend: Send {
    fn prepare(&mut self, request: &Request) -> std::io::Result<Start>;
    fn hear(&mut self, line: &str) -> Heard;
    /// Its process has ended, in whatever way.
    fn ended(&mut self) {}
    /// So far, and whether that is all of it.
    fn usage(&self) -> (Vec<Usage>, bool);
    /// The result that the agent claims, not yet validated.
    fn finish(&mut self, ending: Ending, stderr: &str) -> Result<Value, Failure>;
}

#[derive(Default)]
struct Start {
    /// After the agent's own command.
    arguments: Vec<String>,
    env: Vec<(&'static str, String)>,
    input: String,
    /// Its standard input stays open for replies.
    converses: bool,
}

#[derive(Default)]
struct Heard {
    /// For its standard input.
    reply: Option<String>,
    /// For people.
    transcript: String,
    /// The agent has given its result, unless it goes on printing.
    finished: bool,
    /// There is no point in waiting for it.
    hopeless: Option<Failure>,
}

fn backend(kind: AgentKind) -> Box<dyn Backend> {
    match kind {
        AgentKind::Claude => Box::<claude::Claude>::default(),
        AgentKind::Codex => Box::<codex::Codex>::default(),
        AgentKind::Acp => Box::<acp::Acp>::default(),
        AgentKind::Command => Box::<command::Command>::default(),
    }
}

fn command_of(agent: &Agent) -> Vec<String> {
    match agent.kind() {
        _ if !agent.command.is_empty() => agent.command.clone(),
        AgentKind::Codex => vec!["codex".to_owned()],
        _ => vec!["claude".to_owned()],
    }
}

/// The variables that this agent alone is given.
pub fn own_environment(agent: &Agent, config: &Config) -> Env {
    let usual = match agent.kind() {
        AgentKind::Claude => claude::ENV,
        AgentKind::Codex => codex::ENV,
        AgentKind::Acp => acp::ENV,
        AgentKind::Command => &[],
    };
    passed_on(usual.iter().copied().chain(agent.env.iter().map(String::as_str)), config)
}

/// Never atta's own credentials, whatever the patterns say.
pub fn passed_on<'a>(patterns: impl IntoIterator<Item = &'a str>, config: &Config) -> Env {
    let patterns: Vec<&str> = patterns.into_iter().collect();
    let mut named = env::named(patterns.iter().copied());
    let by_chance = |name: &std::ffi::OsStr| {
        env::matches(name, SERVICE_TOKENS.iter().copied()) && !patterns.iter().any(|own| name == *own)
    };
    named.retain(|name, _| !env::matches(name, config.credentials()) && !by_chance(name));
    named
}

pub fn is_model_key(name: &std::ffi::OsStr) -> bool {
    env::matches(name, MODEL_KEYS.iter().copied())
}

/// What agents and checks alike are given.
pub fn shared_environment(config: &Config) -> Env {
    let mut shared = passed_on(config.sandbox.env.iter().map(String::as_str), config);
    let reserved =
        || config.agents().flat_map(|(_, agent)| &agent.env).chain(&config.checks.setup_env).map(String::as_str);
    // Of a name and a pattern that both cover a variable, the name is the more deliberate.
    shared
        .retain(|name, _| config.sandbox.env.iter().any(|own| name == own.as_str()) || !env::matches(name, reserved()));
    shared.extend(env::common());
    shared
}

/// Finds the agent's program as a step that runs in `dir` would.
pub fn locate(agent: &Agent, dir: &Path) -> Result<PathBuf, Problem> {
    let program = &command_of(agent)[0];
    which::which_in(program, std::env::var_os("PATH"), dir).map_err(|_| {
        let hint = match agent.command.is_empty() {
            true => "install it, or set another agent under [agents.default] in atta.toml",
            false => "correct its `command` in atta.toml; a relative path must be committed and executable",
        };
        Problem::new(format!("the agent's program `{program}` was not found"), hint)
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// On one line, for a transcript.
fn flat(value: &Value) -> String {
    atta_text::headline(&value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', " ⏎ ")), 1000)
}
