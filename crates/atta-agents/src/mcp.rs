//! Gives a session its MCP servers. The agent starts them, so they run in its sandbox.
//!
//! A variable's value goes only through the environment or the agent's input, and never into a file or an argument. The
//! exception is a value in a URL.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_config::{Agent, AgentKind, Config, McpServer, Piece};
use atta_sandbox::env::Env;
use atta_text::{english, is_name};
use atta_wire::Problem;
use serde_json::{Value, json};

use crate::environment::{own_environment, shared_environment};

/// atta sets these for each session.
const OWN_VARIABLES: [&str; 7] =
    ["ATTA_CHECKOUT", "ATTA_ROLE", "ATTA_ROUND", "ATTA_RUN", "ATTA_SLOT", "HOME", "TMPDIR"];

pub struct Server {
    pub name: String,
    pub settings: McpServer,
}

/// Where the servers' programs start.
#[derive(Clone)]
pub struct Place {
    pub dir: PathBuf,
    /// Set-up may have installed an interpreter here, to which `dir` links.
    pub home: PathBuf,
}

/// A session's servers, in the form that back ends pass on.
#[derive(Default)]
pub(crate) struct Servers {
    pub reached: BTreeMap<String, Reached>,
    /// The session's environment needs these, which hold the values of headers.
    pub env: Env,
    /// The names of the variables that a program may have.
    pub inherited: Vec<String>,
    /// The words of the programs' commands.
    pub words: Vec<String>,
}

pub(crate) enum Reached {
    /// `sh` runs this script, which takes no arguments.
    Script(String),
    Remote {
        url: String,
        headers: Vec<Header>,
        is_sse: bool,
    },
}

pub(crate) struct Header {
    pub name: String,
    pub value: String,
    pub variable: String,
}

/// Says why this agent cannot use the server on this machine.
pub fn check_server(agent: &Agent, config: &Config, name: &str, server: &McpServer) -> Result<(), Problem> {
    let mut env = shared_environment(config);
    env.extend(own_environment(agent, config));
    let is_set = |name: &str| OWN_VARIABLES.contains(&name) || env.contains_key(OsStr::new(name));
    if let Some((variable, _)) = server.variables().into_iter().find(|(own, has_default)| !has_default && !is_set(own))
    {
        let hint = english!("team.no_variable_hint", variable);
        return Err(Problem::new(english!("team.no_variable", name, variable), hint));
    }
    match server {
        McpServer::Program { command, .. } => {
            let program = expand(&command[0], &env);
            // A relative path may be in the repository, or come from set-up.
            let is_found = (program.contains('/') && !command[0].starts_with('/')) || which::which(&program).is_ok();
            let problem = || Problem::new(english!("team.no_program", name, program), english!("team.no_program_hint"));
            is_found.then_some(()).ok_or_else(problem)
        }
        McpServer::Remote { is_sse: true, .. } if agent.kind() == AgentKind::Codex => {
            Err(Problem::new(english!("team.no_sse", name), english!("team.no_sse_hint")))
        }
        McpServer::Remote { url, .. } => {
            let (sandbox, url) = (&config.sandbox, expand(url, &env).parse().ok());
            let Some(endpoint) = url.as_ref().and_then(atta_net::Endpoint::of) else {
                return Err(Problem::new(english!("team.bad_url", name), english!("team.bad_url_hint")));
            };
            let is_open = !sandbox.enabled || sandbox.hosts.opens_everything() || sandbox.hosts.opens(&endpoint);
            let hint = english!("team.closed_host_hint", host = endpoint.to_string());
            is_open.then_some(()).ok_or_else(|| Problem::new(english!("team.closed_host", name), hint))
        }
    }
}

fn expand(text: &str, env: &Env) -> String {
    let value = |piece| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Variable { name, default } => {
            let set = env.get(OsStr::new(name)).filter(|value| !value.is_empty());
            set.map_or(default.unwrap_or_default().into(), |value| value.to_string_lossy().into_owned())
        }
    };
    Piece::split(text).into_iter().map(value).collect()
}

/// Writes a text as one word for `sh`, in which only its references to variables are active.
fn word(text: &str) -> Result<String> {
    let piece = |piece| match piece {
        Piece::Text(text) => Ok(shlex::try_quote(text)?.into_owned()),
        Piece::Variable { name, default } => {
            Ok(format!(r#""$(or_else "${{{name}-}}" {})""#, shlex::try_quote(default.unwrap_or_default())?))
        }
    };
    Piece::split(text).into_iter().map(piece).collect()
}

fn script(dir: &Path, command: &[String], env: &BTreeMap<String, String>) -> Result<String> {
    let settings = env.iter().map(|(name, value)| Ok(format!("{}={}", shlex::try_quote(name)?, word(value)?)));
    let settings = settings.collect::<Result<Vec<_>>>()?.join(" ");
    let command = command.iter().map(|text| word(text)).collect::<Result<Vec<_>>>()?.join(" ");
    let dir = shlex::try_quote(&dir.to_string_lossy())?.into_owned();
    // All words are expanded before the first of the server's own variables is set.
    Ok(format!(
        "or_else() {{ printf %s \"${{1:-$2}}\"; }}\nset -- {command}\n{} {settings}\ncd {dir} && exec \"$@\"\n",
        if env.is_empty() { ":" } else { "export" }
    ))
}

impl Servers {
    /// `env` is the session's environment, and the scripts go into `scratch`. Programs start in `dir`.
    pub fn prepare(servers: &[Server], env: &Env, scratch: &Path, dir: &Path) -> Result<Self> {
        let names = env.keys().filter(|name| !crate::is_model_key(name)).filter_map(|name| name.to_str());
        let mut all = Self { inherited: names.map(str::to_owned).collect(), ..Self::default() };
        for Server { name, settings } in servers {
            // The CLIs put the name into the names of tools.
            let name = name.replace(|letter: char| !is_name(&letter.to_string()), "_");
            all.inherited.extend(settings.variables().into_iter().map(|(name, _)| name.to_owned()));
            let reached = match settings {
                McpServer::Program { command, env: own } => {
                    let file = scratch.join(format!("mcp-{name}.sh"));
                    std::fs::write(&file, script(dir, command, own)?)?;
                    all.words.extend(command.iter().map(|text| expand(text, env)));
                    Reached::Script(file.display().to_string())
                }
                McpServer::Remote { url, headers, is_sse } => {
                    let header = |(name, value): (&String, &String)| {
                        let (variable, value) = (format!("ATTA_MCP_HEADER_{}", all.env.len() + 1), expand(value, env));
                        all.env.insert(variable.clone().into(), value.clone().into());
                        Header { name: name.clone(), value, variable }
                    };
                    Reached::Remote {
                        url: expand(url, env),
                        headers: headers.iter().map(header).collect(),
                        is_sse: *is_sse,
                    }
                }
            };
            all.reached.insert(name, reached);
        }
        Ok(all)
    }

    /// Returns the servers as `mcpServers` has them in `.mcp.json`. `value` gives the text of each header.
    pub fn as_json(&self, value: fn(&Header) -> String) -> Value {
        let entry = |reached: &Reached| match reached {
            Reached::Script(file) => json!({"command": "sh", "args": [file]}),
            Reached::Remote { url, headers, is_sse } => {
                let headers = BTreeMap::from_iter(headers.iter().map(|header| (&header.name, value(header))));
                json!({"type": if *is_sse { "sse" } else { "http" }, "url": url, "headers": headers})
            }
        };
        self.reached.iter().map(|(name, reached)| (name.clone(), entry(reached))).collect()
    }
}

impl Header {
    pub fn reference(&self) -> String {
        format!("${{{}}}", self.variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_passes_each_word_on_as_it_is_and_fills_in_only_variables() {
        let words = [
            "sh",
            "-c",
            r#"printf '%s|' "$PWD" "$K" "$@""#,
            "sh",
            "a b",
            "$(no) 'x'",
            "${SET}!",
            "${UNSET:-it's $d}",
            "",
        ];
        let env = BTreeMap::from([("K".to_owned(), "Bearer ${SET}".to_owned())]);
        let script = script(Path::new("/"), &words.map(str::to_owned), &env).unwrap();
        let said = std::process::Command::new("sh").args(["-c", &script]).env("SET", "v *").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&said.stdout), "/|Bearer v *|a b|$(no) 'x'|v *!|it's $d||", "{script}");
    }

    #[test]
    fn a_server_that_cannot_work_is_refused_with_its_cause() {
        for (server, hosts, cause) in [
            ("command = 'sh'", "", ""),
            ("command = 'no-such-program'", "", "was not found"),
            ("command = ['sh', '${ATTA_TEST_UNSET}']", "", "needs the variable"),
            ("command = ['sh', '${ATTA_TEST_UNSET:-1}', '${ATTA_CHECKOUT}']", "", ""),
            ("url = 'https://docs.example.com/mcp'", "", "closed network"),
            ("url = 'https://docs.example.com/mcp'", "'docs.example.com'", ""),
            ("url = 'docs'", "", "no http or https"),
        ] {
            let config = Config::from_text(&format!("sandbox.hosts = [{hosts}]\nmcp.a = {{ {server} }}")).unwrap();
            let problem = check_server(&Agent::default(), &config, "a", config.mcp_server("a").unwrap()).err();
            assert!(
                problem.as_ref().map_or(cause.is_empty(), |own| !cause.is_empty() && own.message.contains(cause)),
                "{server}: {problem:?}"
            );
        }
    }
}
