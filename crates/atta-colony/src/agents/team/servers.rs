//! Finds the MCP servers that an agent's settings name, and prepares the folder that they start in.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_agents::{Server, check_server};
use atta_config::{Agent, Config, McpServer};
use atta_git::{Checkout, Purpose, Tree};
use atta_text::{MAX_SETTINGS_BYTES, decode_lossy, english, suggest};
use atta_wire::{Failure, Problem};

use crate::agents::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

pub(super) const FILE: &str = ".mcp.json";

/// The servers of the base's `.mcp.json`.
#[derive(Default)]
pub(super) struct Catalogue {
    pub servers: BTreeMap<String, Result<McpServer, String>>,
    /// Why the file cannot be read.
    pub mistake: Option<String>,
}

impl Catalogue {
    pub async fn read(tree: &Tree) -> Result<Self> {
        let wanted = Vec::from_iter(tree.has(FILE).then(|| FILE.to_owned()));
        let servers = match tree.read(wanted, &mut (MAX_SETTINGS_BYTES as u64)).await?.pop() {
            None => Ok(BTreeMap::new()),
            Some((_, None)) => Err(english!("team.too_large", kib = MAX_SETTINGS_BYTES >> 10)),
            Some((_, Some(bytes))) => McpServer::read_all(&decode_lossy(&bytes)),
        };
        Ok(Self { mistake: servers.as_ref().err().cloned(), servers: servers.unwrap_or_default() })
    }

    /// The operator's server takes the place of the repository's.
    pub fn find(&self, agent: &Agent, config: &Config, name: &str) -> Result<McpServer, Problem> {
        let unreadable = |error| {
            Problem::new(english!("team.unreadable_server", name, error), english!("team.unreadable_server_hint"))
                .at(FILE, 0)
        };
        let server = match (config.mcp_server(name), self.servers.get(name), &self.mistake) {
            (Some(server), ..) | (None, Some(Ok(server)), _) => server,
            (None, Some(Err(error)), _) | (None, None, Some(error)) => return Err(unreadable(error)),
            (None, None, None) => {
                let known = Vec::from_iter(config.mcp_server_names().chain(self.servers.keys().map(String::as_str)));
                let suggestion = (!known.is_empty()).then(|| suggest(name, known));
                let hint = english!("team.unknown_server_hint", name, suggestion);
                return Err(Problem::new(english!("team.unknown_server", name), hint));
            }
        };
        check_server(agent, config, name, server).map(|()| server.clone())
    }
}

/// Sets up a checkout of the base for the servers' programs, because a command can load code and packages from the
/// folder that it starts in.
pub(super) async fn checkout_for(
    servers: &[Server],
    attempt: &ActiveAttempt,
    config: &Config,
) -> Result<Result<Option<Checkout>, Failure>> {
    if !servers.iter().any(|server| matches!(server.settings, McpServer::Program { .. })) {
        return Ok(Ok(None));
    }
    let base = match Workspace::open(attempt, Purpose::Write, &attempt.base_commit(), config).await? {
        Ok(base) => base,
        Err(failure) => return Ok(Err(failure)),
    };
    let failed = base.set_up(attempt, config).await?;
    attempt.note(failed.map(|setup| english!("team.setup_failed", detail = setup.detail)));
    Ok(Ok(Some(base.checkout)))
}
