//! Decides which environment variables an agent or a check gets.

use atta_config::{Agent, AgentKind, Config};
use atta_sandbox::env::{self, Env};

/// A pattern never passes these variables on, even if atta does not use them. Only their exact name does.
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

/// No check gets these variables, whichever agent they are for.
const MODEL_KEYS: &[&str] =
    &["ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_*", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];

const CLAUDE_ENV: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_*",
    "CLAUDE_CODE_MAX_*",
    "CLAUDE_CODE_DISABLE_*",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
];

const CODEX_ENV: &[&str] = &["CODEX_API_KEY", "CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_*"];

const ACP_ENV: &[&str] = &["OPENCODE_*", "GEMINI_*"];

/// Returns the variables that only this agent gets.
pub fn own_environment(agent: &Agent, config: &Config) -> Env {
    let usual = match agent.kind() {
        AgentKind::Claude => CLAUDE_ENV,
        AgentKind::Codex => CODEX_ENV,
        AgentKind::Acp => ACP_ENV,
        AgentKind::Command => &[],
    };
    passed_on(usual.iter().copied().chain(agent.env.iter().map(String::as_str)), config)
}

/// Returns the variables that match the patterns. atta's own credentials are always left out.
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

/// Returns the variables that both agents and checks get.
pub fn shared_environment(config: &Config) -> Env {
    let mut shared = passed_on(config.sandbox.env.iter().map(String::as_str), config);
    let reserved =
        || config.agents().flat_map(|(_, agent)| &agent.env).chain(&config.checks.setup_env).map(String::as_str);
    // A variable that is reserved for an agent or for set-up is shared only if `[sandbox]` lists its exact name.
    shared
        .retain(|name, _| config.sandbox.env.iter().any(|own| name == own.as_str()) || !env::matches(name, reserved()));
    shared.extend(env::common());
    shared
}
