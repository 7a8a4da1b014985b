//! The real, pinned agent CLIs, each pointed at a scripted model in a network that has only loopback.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::model::{Model, Reply};
use super::{Said, World, assert_has, have, project};

pub const KEY: &str = "dummy-model-key";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Opencode,
}

const INSIDE: &str = "ATTA_TEST_IN_NAMESPACE";

/// Runs the calling test again in a network namespace. Returns true in that second run.
pub fn isolated(cli: Cli) -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let enter = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args(["-rn", "sh", "-ec", r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$@""#, "sh"])
            .args(args)
            .env(INSIDE, "1");
        command.output()
    };
    if have(&format!("the pinned {cli:?}"), cli.program().exists())
        && have("a network namespace", enter(&["true"]).is_ok_and(|output| output.status.success()))
    {
        let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
        let said = Said::from(enter(&[program.to_str().unwrap(), "--exact", thread.name().unwrap()]).unwrap());
        assert_has(said.exit(0).out, "1 passed");
    }
    false
}

impl Cli {
    pub fn program(self) -> PathBuf {
        project(".tools/bin").join(format!("{self:?}").to_lowercase())
    }

    /// Gives the default agent's table, and puts its key in the world's environment.
    pub fn agent(self, world: &mut World, model: &Model) -> String {
        let (program, url) = (self.program().display().to_string(), &model.url);
        model.serve(world);
        let keys = match self {
            Self::Claude => {
                world.set("ANTHROPIC_BASE_URL", url);
                world.set("ANTHROPIC_API_KEY", KEY);
                format!("kind = 'claude'\ncommand = ['{program}']\n")
            }
            Self::Codex => {
                world.set("CODEX_API_KEY", KEY);
                let provider = format!(
                    r#"{{name="t",base_url="{url}/v1",requires_openai_auth=true,request_max_retries=0,stream_max_retries=0}}"#
                );
                format!(
                    "kind = 'codex'\ncommand = ['{program}']\nmodel = 'big'\nargs = ['-c', 'model_provider=\"t\"', '-c', 'model_providers.t={provider}']\n"
                )
            }
            Self::Opencode => {
                let known = json!({"tool_call": true, "limit": {"context": 128000, "output": 4096}, "cost": {"input": 1, "output": 5, "cache_read": 0.1}});
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1")}, "models": {"big": known, "small": known}});
                let settings = json!({"model": "t/big", "enabled_providers": ["t"], "provider": {"t": provider}, "permission": {"bash": "ask"}});
                world.set("OPENCODE_CONFIG_CONTENT", settings);
                self.log_in(world, KEY);
                format!("kind = 'acp'\ncommand = ['{program}', 'acp']\n")
            }
        };
        format!("[agents.default]\n{keys}")
    }

    /// Writes the file that the CLI's own login would, and removes the key from the environment. Gives the file's path.
    pub fn log_in(self, world: &mut World, token: &str) -> &'static str {
        world.env.retain(|(name, _)| !name.ends_with("_API_KEY"));
        // This is a JWT whose header and claims are `{}`.
        let tokens =
            json!({"id_token": "e30.e30.c2ln", "access_token": token, "refresh_token": "r", "account_id": "a"});
        let (file, login) = match self {
            Self::Claude => {
                let oauth = json!({"accessToken": token, "refreshToken": "r", "expiresAt": 4e12, "scopes": ["user:inference"], "subscriptionType": "max"});
                ("home/.claude/.credentials.json", json!({"claudeAiOauth": oauth}))
            }
            Self::Codex => (
                "home/.codex/auth.json",
                json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}),
            ),
            Self::Opencode => ("home/.local/share/opencode/auth.json", json!({"t": {"type": "api", "key": token}})),
        };
        world.put(file, login.to_string());
        file
    }

    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::Claude => Reply::Tool("Bash", json!({"command": command})),
            Self::Codex => Reply::Tool("exec_command", json!({"cmd": command})),
            Self::Opencode => Reply::Tool("bash", json!({"command": command, "description": "A command"})),
        }
    }

    pub fn read(self, path: &str) -> Reply {
        match self {
            Self::Claude => Reply::Tool("Read", json!({"file_path": path})),
            Self::Codex => self.shell(&format!("cat {path}")),
            Self::Opencode => Reply::Tool("read", json!({"filePath": path})),
        }
    }

    /// Calls the tool `lookup` of the MCP server `docs`.
    pub fn lookup(self) -> Reply {
        let name = match self {
            Self::Claude => "mcp__docs__lookup",
            Self::Codex => "mcp__docs.lookup",
            Self::Opencode => "docs_lookup",
        };
        Reply::Tool(name, json!({}))
    }

    pub fn result(self, result: Value) -> Reply {
        match self {
            Self::Claude => Reply::Tool("StructuredOutput", result),
            _ => Reply::Text(format!("Here it is:\n```json\n{result:#}\n```")),
        }
    }
}
