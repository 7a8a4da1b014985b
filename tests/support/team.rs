//! A repository whose team keeps rules, skills and an MCP server for its agents.

use atta_testbed::{Answer, TestAuthority, TlsServer};
use serde_json::json;

use super::World;

/// Each of the team's texts starts with `OF-BASE`. This command turns them all into the branch's.
pub const SPOIL: &str =
    "for file in $(git grep -l OF-BASE); do sed -i.old s/OF-BASE/OF-BRANCH/ $file; rm $file.old; done";

/// This installs the package that the server needs.
pub const SET_UP: &str = "[checks]\nsetup = 'mkdir node_modules && cp packages.txt node_modules/shelf'";

/// Starts a remote MCP server with one tool, which wants the token `top shelf`.
pub fn remote_server(authority: &TestAuthority) -> TlsServer {
    TlsServer::start(authority, &["localhost"], |asked| {
        let request = asked.json();
        let result = match request["method"].as_str() {
            _ if asked.header("authorization") != "Bearer top shelf" => return Answer::text(401, ""),
            None => return Answer::text(405, ""),
            _ if request["id"].is_null() => return Answer::text(202, ""),
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "far", "version": "1"}
            }),
            Some("tools/list") => {
                let schema = json!({"type": "object", "properties": {}});
                json!({"tools": [{"name": "telescope", "description": "Looks far", "inputSchema": schema}]})
            }
            Some(_) => {
                let error = json!({"code": -32601, "message": "No such method"});
                return Answer::json(200, json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
            }
        };
        Answer::json(200, json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    })
}

impl World {
    /// Commits the team's files, and lets the default agent use the server `docs`.
    pub fn equip(&mut self) {
        let server = json!({"command": "sh", "args": ["tools/docs.sh", self.path("escaped")], "env": {"SHELF": "${DOCS_SHELF}"}});
        let unused = json!({"command": "touch", "args": [self.path("agent/unused")]});
        let skill = |name: &str| {
            format!("\u{feff}---\r\nname: {name}\r\ndescription: OF-BASE {name} skill\r\n---\r\nOF-BASE steps\r\n")
        };
        for (path, text) in [
            (".mcp.json", json!({"mcpServers": {"docs": server, "unused": unused}}).to_string()),
            ("tools/docs.sh", include_str!("mcp_server.sh").to_owned()),
            (".claude/skills/tax/SKILL.md", skill("tax")),
            (".agents/skills/ship/SKILL.md", skill("ship")),
            ("CLAUDE.md", "See @docs/style.md and @~/mine.md.\n".to_owned()),
            ("docs/style.md", "OF-BASE style, with @../CLAUDE.md\n".to_owned()),
            ("docs/contributing.md", "Be kind.\n".to_owned()),
            ("pay/AGENTS.md", "OF-BASE rule of pay\n".to_owned()),
            ("pay/prices.txt", "Bread costs 3.\n".to_owned()),
            ("packages.txt", "OF-BASE package\n".to_owned()),
            ("web/CLAUDE.md", "A rule of the pages\n".to_owned()),
        ] {
            self.put(&format!("shop/{path}"), text);
        }
        self.commit("Add the team's tools");
        self.set("DOCS_SHELF", "top shelf");
        self.configure_more("mcp = ['docs']\nenv = ['DOCS_SHELF']");
    }
}
