//! Decides which environment variables an agent or a check gets.

use atta_config::{Agent, AgentKind, Config};
use atta_sandbox::env::{self, Env};

use crate::known;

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
    "JIRA_*",
    "LINEAR_*",
    "NOTION_*",
    "REDMINE_*",
    "SLACK_*",
];

/// No check gets these variables or the keys of the known providers, whichever agent they are for.
const MODEL_KEYS: &[&str] = &["ANTHROPIC_*", "AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_*"];

const CLAUDE_ENV: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_*",
    "CLAUDE_CODE_MAX_*",
    "CLAUDE_CODE_DISABLE_*",
    "CLAUDE_CODE_SKIP_*",
    "CLOUD_ML_REGION",
    "VERTEX_REGION_*",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
];

const CODEX_ENV: &[&str] = &["CODEX_API_KEY", "CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_*"];

const ACP_ENV: &[&str] = &["OPENCODE_*", "GEMINI_*"];

/// The gateway reads these variables, whether or not an agent lists them.
const PROVIDER_SETTINGS: &[&str] = &[
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "GOOGLE_GEMINI_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
    "AWS_*",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_*",
    "GOOGLE_VERTEX_*",
    "GCLOUD_PROJECT",
    "CLOUDSDK_CONFIG",
];

/// Returns the variables that decide where the gateway sends requests, and with which of a cloud's credentials.
pub fn provider_settings() -> Env {
    env::named(PROVIDER_SETTINGS.iter().copied())
}

/// Returns the variables that are meant for this agent only. The gateway keeps the keys among them.
pub fn own_environment(agent: &Agent, config: &Config) -> Env {
    let usual = match agent.kind() {
        AgentKind::Claude => CLAUDE_ENV,
        AgentKind::Codex => CODEX_ENV,
        AgentKind::Acp => ACP_ENV,
        AgentKind::Command => &[],
    };
    passed_on(usual.iter().copied().chain(agent.variables()), config)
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
    env::matches(name, MODEL_KEYS.iter().chain(known::ALL.iter().flat_map(|known| known.keys)).copied())
}

/// Returns the variables that both agents and checks get.
pub fn shared_environment(config: &Config) -> Env {
    let mut shared = passed_on(config.sandbox.env.iter().map(String::as_str), config);
    let for_setup = || config.checks.setup_env.iter().map(String::as_str);
    let reserved = || config.agents().flat_map(|(_, agent)| agent.variables()).chain(for_setup());
    // A variable that is reserved for an agent or for set-up is shared only if `[sandbox]` lists its exact name.
    shared
        .retain(|name, _| config.sandbox.env.iter().any(|own| name == own.as_str()) || !env::matches(name, reserved()));
    shared.extend(env::common());
    shared
}
