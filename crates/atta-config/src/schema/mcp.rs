//! `[mcp.NAME]`, and the entries of a repository's `.mcp.json`, which have the same keys.

use std::collections::BTreeMap;

use atta_text::english;
use serde::Deserialize;
use serde_json::Value;

use super::values::Names;

const KEYS: [&str; 6] = ["type", "command", "args", "env", "url", "headers"];

atta_text::patterns! {
    VARIABLE = r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}";
}

/// Each text may refer to variables, as `${NAME}` or `${NAME:-default}`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Entry")]
pub enum McpServer {
    Program { command: Vec<String>, env: BTreeMap<String, String> },
    Remote { url: String, headers: BTreeMap<String, String>, is_sse: bool },
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Entry {
    #[serde(rename = "type")]
    transport: String,
    command: Names,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: String,
    headers: BTreeMap<String, String>,
}

/// A piece of a text that may refer to variables.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable { name: &'a str, default: Option<&'a str> },
}

impl<'a> Piece<'a> {
    pub fn split(text: &'a str) -> Vec<Self> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for found in VARIABLE.captures_iter(text) {
            let [Some(whole), Some(name), default] = [0, 1, 2].map(|group| found.get(group)) else { continue };
            let variable = Self::Variable { name: name.as_str(), default: default.map(|own| own.as_str()) };
            pieces.extend([Self::Text(&text[done..whole.start()]), variable]);
            done = whole.end();
        }
        pieces.push(Self::Text(&text[done..]));
        pieces
    }
}

impl TryFrom<Entry> for McpServer {
    type Error = String;

    fn try_from(Entry { transport, command, args, env, url, headers }: Entry) -> Result<Self, String> {
        let has_command = command.0.first().is_some_and(|program| !program.trim().is_empty());
        match (transport.to_lowercase().as_str(), has_command, url.is_empty()) {
            ("" | "stdio", true, true) if headers.is_empty() => {
                Ok(Self::Program { command: [command.0, args].concat(), env })
            }
            (kind @ ("" | "http" | "streamable-http" | "sse"), false, false) => {
                Ok(Self::Remote { url, headers, is_sse: kind == "sse" })
            }
            _ => Err(english!("team.bad_server")),
        }
    }
}

impl McpServer {
    /// Reads the text of `.mcp.json`. A mistake in one server leaves the others usable.
    pub fn read_all(text: &str) -> Result<BTreeMap<String, Result<Self, String>>, String> {
        let file: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let read = |(name, entry): (&String, &Value)| {
            // Each CLI has keys of its own.
            let known = entry.as_object().into_iter().flatten().filter(|(key, _)| KEYS.contains(&key.as_str()));
            let known = known.map(|(key, value)| (key.clone(), value.clone())).collect();
            (name.clone(), serde_json::from_value(Value::Object(known)).map_err(|error| error.to_string()))
        };
        Ok(file["mcpServers"].as_object().into_iter().flatten().map(read).collect())
    }

    /// Returns the name of each variable that the settings refer to, and whether it has a default.
    pub fn variables(&self) -> Vec<(&str, bool)> {
        let texts: Vec<&String> = match self {
            Self::Program { command, env } => command.iter().chain(env.values()).collect(),
            Self::Remote { url, headers, .. } => [url].into_iter().chain(headers.values()).collect(),
        };
        let variable = |piece| match piece {
            Piece::Variable { name, default } => Some((name, default.is_some())),
            Piece::Text(_) => None,
        };
        texts.into_iter().flat_map(|text| Piece::split(text)).filter_map(variable).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    #[test]
    fn both_files_give_the_same_server_and_a_bad_entry_spoils_no_other() {
        let json = r#"{"mcpServers": {"a": {"command": "run", "args": ["${X:-1}"], "env": {"K": "${KEY}"}, "timeout": 5}, "b": {}}}"#;
        let servers = McpServer::read_all(json).unwrap();
        let text = "agents.default.mcp = ['a']\nmcp.a = { command = ['run', '${X:-1}'], env.K = '${KEY}' }";
        let config = Config::from_text(text).unwrap();
        assert_eq!(servers["a"].as_ref().ok(), config.mcp_server("a"));
        assert!(servers["b"].as_ref().is_err_and(|error| error.contains("`command` or a `url`")));
        assert_eq!(Vec::from_iter(config.agents().flat_map(|(_, agent)| agent.variables())), ["X", "KEY"]);
        assert!(Config::from_text("[mcp.a]\ncomand = 'x'").unwrap_err().to_string().contains("did you mean `command`"));
    }
}
