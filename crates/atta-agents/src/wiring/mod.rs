//! Moves an agent's keys and provider settings into the gateway, and points the agent at the gateway instead.

mod anthropic;
mod board;
mod clouds;
mod codex;
mod opencode;
mod usual_keys;

use std::path::Path;

use anyhow::{Context, Result};
use atta_config::{Agent, AgentKind, Config};
use atta_gateway::Entrance;
use atta_sandbox::env::Env;
use atta_text::english;

use self::board::Board;
pub(crate) use self::board::Plan;
use crate::environment::shared_environment;
use crate::known;
use crate::program::is_opencode;

/// Returns the worker's variables that an agent's own settings refer to. Their names are known only from those settings.
pub fn variables_read(agent: &Agent, config: &Config) -> Env {
    let plan = || wire(agent, config, shared_environment(config), Path::new(""), &Entrance::open().ok()?).ok();
    let has_settings = agent.kind() == AgentKind::Codex || is_opencode(agent);
    has_settings.then(plan).flatten().map(|plan| plan.variables_read.into_inner()).unwrap_or_default()
}

/// `shared` has the variables that agents share with checks, and `home` is the private home.
pub(crate) fn wire(agent: &Agent, config: &Config, shared: Env, home: &Path, entrance: &Entrance) -> Result<Plan> {
    let mut board = Board::new(agent, config, shared, home, entrance)?;
    if is_opencode(agent) {
        opencode::keep_to_base_rules(&mut board)?;
    }
    if !agent.gateway {
        if agent.kind() == AgentKind::Codex {
            codex::without_gateway(&mut board);
        }
        return Ok(board.plan);
    }
    let take_key = |name: &str| board.take(name).with_context(|| english!("gateway.needs_variable", name));
    let key = agent.key_env.as_ref().map(|name| name.0.as_str()).map(take_key).transpose()?;
    let base_url = agent.base_url.as_ref().map(|url| url.0.clone());
    match agent.kind() {
        AgentKind::Claude => anthropic::wire(&mut board, base_url, key)?,
        AgentKind::Codex => codex::wire(&mut board, base_url, key)?,
        AgentKind::Acp | AgentKind::Command => {
            if let Some(url) = base_url {
                let provider = clouds::provider_at(&mut board, &url, key)?.at_own_host();
                let url = board.add(provider);
                let addresses = agent.key_env.iter().flat_map(|name| known::addresses_for(&name.0));
                addresses.chain(&["ATTA_MODEL_URL"]).for_each(|name| board.set(name, &url));
                board.set_placeholder("ATTA_MODEL_KEY");
                agent.key_env.iter().for_each(|name| board.set_placeholder(&name.0));
            }
            if is_opencode(agent) {
                opencode::wire(&mut board)?;
            }
        }
    }
    if agent.kind() != AgentKind::Claude {
        anthropic::wire(&mut board, None, None)?;
    }
    usual_keys::wire(&mut board)?;
    Ok(board.finish())
}
