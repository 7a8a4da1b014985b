//! Checks that an agent has a credential. No model is called.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use atta_config::{Agent, AgentKind, Config};
use atta_gateway::Entrance;
use atta_sandbox::env::{common, user_home};
use atta_text::english;
use atta_wire::Problem;

use crate::login::remedy;
use crate::wiring::wire;

pub async fn check_login(agent: &Agent, config: &Config, program: &Path) -> Result<(), Problem> {
    let mistake = |error: anyhow::Error| Problem::new(format!("{error:#}"), english!("gateway.correct_settings"));
    let entrance = Entrance::open().map_err(|error| mistake(error.into()))?;
    let plan = wire(agent, config, common(), &user_home(), &entrance).map_err(mistake)?;
    let has_key = || !agent.env.is_empty() || plan.env.keys().any(|name| name.to_string_lossy().ends_with("_KEY"));
    // The CLI is asked only if atta found nothing, so it is never started with a key that the gateway holds.
    let question: &[&str] = match agent.kind() {
        _ if plan.has_credential => return Ok(()),
        AgentKind::Claude => &["auth", "status"],
        AgentKind::Codex if !has_key() => &["login", "status"],
        AgentKind::Codex | AgentKind::Acp | AgentKind::Command => return Ok(()),
    };
    let mut command = tokio::process::Command::new(program);
    command.args(&plan.command[1..]).args(question).env_clear().envs(plan.env);
    let answer = command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true).output();
    match tokio::time::timeout(Duration::from_secs(30), answer).await {
        Ok(Ok(output)) if output.status.success() => Ok(()),
        _ => Err(Problem::new(english!("gateway.no_credential"), remedy(agent))),
    }
}
