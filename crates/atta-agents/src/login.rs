//! The logins of the agents' CLIs. An agent gets only the file with the login, and not the rest of the CLI's folder.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use atta_config::{Agent, AgentKind, Config};
use atta_sandbox::env::{common, user_home};
use atta_wire::Problem;

use crate::environment::own_environment;
use crate::program::command_of;

const OPENCODE_LOGIN: &str = ".local/share/opencode/auth.json";

/// Lists the login files. Each has its path under the agent's private home, and the path of the user's own file.
pub fn logins(agent: &Agent) -> Vec<(String, PathBuf)> {
    let home = user_home();
    let in_folder = |variable: &str, usual: &str, file: &str| {
        let folder = std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
        (format!("{usual}/{file}"), folder.join(file))
    };
    let usual = match agent.kind() {
        AgentKind::Claude => Some(in_folder("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json")),
        AgentKind::Codex => Some(in_folder("CODEX_HOME", ".codex", "auth.json")),
        AgentKind::Acp if agent.command[0].ends_with("opencode") => {
            Some((OPENCODE_LOGIN.to_owned(), home.join(OPENCODE_LOGIN)))
        }
        AgentKind::Acp | AgentKind::Command => None,
    };
    usual.into_iter().chain(agent.login.iter().map(|path| (path.0.clone(), home.join(&path.0)))).collect()
}

pub(crate) fn remedy(agent: &Agent) -> &'static str {
    match agent.kind() {
        AgentKind::Claude => {
            "set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`, or log in with `claude`"
        }
        AgentKind::Codex => "set CODEX_API_KEY, or log in with `codex login --device-auth`",
        AgentKind::Acp | AgentKind::Command => "renew the key in the agent's `env`, or the file in its `login`",
    }
}

/// Saves a login that the CLI has renewed in the user's file, because a refresh token works only once.
pub(crate) fn keep_renewed(file: &Path, content: &[u8]) -> std::io::Result<()> {
    if !file.exists() || !serde_json::from_slice::<serde_json::Value>(content).is_ok_and(|login| login.is_object()) {
        return Ok(());
    }
    // The file is written in place, because the sandboxes of other sessions allow exactly this file.
    std::fs::write(file, content)
}

/// Checks that the CLI has a credential. No model is called.
pub async fn check_login(agent: &Agent, config: &Config, program: &Path) -> Result<(), Problem> {
    let env = own_environment(agent, config);
    let question: &[&str] = match agent.kind() {
        AgentKind::Claude => &["auth", "status"],
        AgentKind::Codex
            if agent.env.is_empty() && !env.keys().any(|name| name.to_string_lossy().ends_with("_KEY")) =>
        {
            &["login", "status"]
        }
        AgentKind::Codex | AgentKind::Acp | AgentKind::Command => return Ok(()),
    };
    let mut command = tokio::process::Command::new(program);
    command.args(&command_of(agent)[1..]).args(question).env_clear().envs(common()).envs(env);
    let answer = command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true).output();
    match tokio::time::timeout(Duration::from_secs(30), answer).await {
        Ok(Ok(output)) if output.status.success() => Ok(()),
        _ => Err(Problem::new("it has no credential", remedy(agent))),
    }
}
