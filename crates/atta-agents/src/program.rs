//! Finds the program that an agent runs.

use std::path::{Path, PathBuf};

use atta_config::{Agent, AgentKind};
use atta_wire::Problem;

pub(crate) fn command_of(agent: &Agent) -> Vec<String> {
    match agent.kind() {
        _ if !agent.command.is_empty() => agent.command.clone(),
        AgentKind::Codex => vec!["codex".to_owned()],
        AgentKind::Claude => vec!["claude".to_owned()],
        // The configuration requires a command for these kinds.
        AgentKind::Acp | AgentKind::Command => vec![String::new()],
    }
}

pub(crate) fn is_opencode(agent: &Agent) -> bool {
    let names_it = |word: &String| word.ends_with("opencode") || word.starts_with("opencode-ai");
    agent.kind() == AgentKind::Acp && agent.command.iter().any(names_it)
}

/// Finds the agent's program in the same way as a step that runs in `dir`.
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
