//! Finds the MCP servers that an agent's settings name, and prepares the folder that they start in.

use std::collections::BTreeMap;

use anyhow::Result;
use atta_agents::{Server, check_server};
use atta_config::{Agent, Config, McpServer};
use atta_git::Tree;
use atta_text::{MAX_SETTINGS_BYTES, decode_lossy, english, suggest};
use atta_wire::Problem;

use crate::agents::workspace::Workspace;

pub(super) const FILE: &str = ".mcp.json";
/// Set-up installs packages here, and a server of the repository needs them.
const PACKAGES: [&str; 2] = ["node_modules", ".venv"];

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

/// Every program starts in a copy of the base, because any command can load files from the folder that it starts in.
pub(super) async fn place(chosen: Vec<(String, McpServer)>, tree: &Tree, workspace: &Workspace) -> Result<Vec<Server>> {
    let (checkout, copy) = (workspace.checkout.path(), workspace.sandbox.tmp().join("atta-base"));
    if chosen.iter().any(|(_, settings)| matches!(settings, McpServer::Program { .. })) {
        tree.export(&copy).await?;
        for name in PACKAGES.iter().filter(|name| checkout.join(name).exists() && !copy.join(name).exists()) {
            std::os::unix::fs::symlink(checkout.join(name), atta_sandbox::files::make_way(&copy, name)?)?;
        }
    }
    Ok(chosen.into_iter().map(|(name, settings)| Server { name, settings, dir: copy.clone() }).collect())
}
