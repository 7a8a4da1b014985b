//! The logins of the agents' CLIs. An agent gets at most a copy of the file with the login.

use std::path::PathBuf;

use atta_config::{Agent, AgentKind};
use atta_sandbox::env::user_home;

use crate::program::is_opencode;

pub(crate) const CLAUDE_LOGIN: &str = ".claude/.credentials.json";
pub(crate) const CODEX_LOGIN: &str = ".codex/auth.json";
pub(crate) const OPENCODE_LOGIN: &str = ".local/share/opencode/auth.json";

/// Lists the login files. Each has its path under the agent's private home, and the path of the user's own file.
pub fn logins(agent: &Agent) -> Vec<(String, PathBuf)> {
    let home = user_home();
    // A variable may move the folder that `name` starts with.
    let movable = |name: &str, folder: &str, variable: &str| {
        let moved = std::env::var_os(variable).filter(|path| !path.is_empty()).zip(name.strip_prefix(folder));
        (name.to_owned(), moved.map_or_else(|| home.join(name), |(path, rest)| PathBuf::from(path).join(rest)))
    };
    let usual = match agent.kind() {
        AgentKind::Claude => Some(movable(CLAUDE_LOGIN, ".claude/", "CLAUDE_CONFIG_DIR")),
        AgentKind::Codex => Some(movable(CODEX_LOGIN, ".codex/", "CODEX_HOME")),
        AgentKind::Acp if is_opencode(agent) => Some(movable(OPENCODE_LOGIN, ".local/share/", "XDG_DATA_HOME")),
        AgentKind::Acp | AgentKind::Command => None,
    };
    let more = agent.login.iter().filter(|path| usual.as_ref().is_none_or(|(name, _)| *name != path.0));
    usual.iter().cloned().chain(more.map(|path| (path.0.clone(), home.join(&path.0)))).collect()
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
