//! Installs atta's skills for a coding assistant, and registers its MCP server. It replaces nothing that a person edited.

use std::path::Path;

use anyhow::Result;
use atta_config::Config;
use atta_text::{decode, english};
use atta_wire::digest;
use serde_json::{Value, json};

const SKILLS: [(&str, &str); 4] = [
    ("atta", include_str!("../../../../../skills/atta/SKILL.md")),
    ("atta-investigate", include_str!("../../../../../skills/atta-investigate/SKILL.md")),
    ("atta-loop", include_str!("../../../../../skills/atta-loop/SKILL.md")),
    ("atta-revise", include_str!("../../../../../skills/atta-revise/SKILL.md")),
];
/// A skill's last line begins with this, and has the digest of the lines above it.
const SIGNATURE: &str = "<!-- `atta init --editor` updates this file until you edit it. ";
/// Codex gives a server only the variables that it names. atta needs these besides its tokens.
const CODEX_VARIABLES: [&str; 5] =
    ["ATTA_HOME", "ATTA_NATS_URL", "CODEX_API_KEY", "ANTHROPIC_API_KEY", "SSH_AUTH_SOCK"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Editor {
    Claude,
    Codex,
    None,
}

/// What has become of one file.
pub struct Installed {
    pub path: String,
    pub is_written: bool,
    pub line: String,
}

/// The new text of a file, or `None` if it needs no change. The error says why the file must stay as it is.
type Update = Result<Option<String>, String>;

impl Editor {
    /// Chooses by the repository's files, so that everyone in a team gets the same.
    pub fn usual(root: &Path) -> Vec<Self> {
        let has = |names: [&str; 2]| names.iter().any(|name| root.join(name).exists());
        match (has([".claude", "CLAUDE.md"]), has([".codex", ".agents"])) {
            (true, true) => vec![Self::Claude, Self::Codex],
            (false, true) => vec![Self::Codex],
            (_, false) => vec![Self::Claude],
        }
    }

    pub fn install(self, root: &Path, config: &Config, is_dry: bool) -> Result<Vec<Installed>> {
        let put = |path: String, update: &dyn Fn(Option<&str>) -> Update| put(root, path, update, is_dry);
        let (folder, server) = match self {
            Self::Claude => (".claude/skills", put(".mcp.json".into(), &with_claudes_server)?),
            Self::Codex => {
                (".agents/skills", put(".codex/config.toml".into(), &|old| with_codexs_server(old, config))?)
            }
            Self::None => return Ok(Vec::new()),
        };
        let skills =
            SKILLS.iter().map(|(name, text)| put(format!("{folder}/{name}/SKILL.md"), &|old| skill(old, text)));
        skills.chain([Ok(server)]).collect()
    }
}

fn put(root: &Path, path: String, update: &dyn Fn(Option<&str>) -> Update, is_dry: bool) -> Result<Installed> {
    let file = root.join(&path);
    let update = match std::fs::read(&file) {
        _ if file.is_symlink() => Err(english!("init.is_link")),
        Ok(bytes) => decode(&bytes).map_err(|cause| cause.to_string()).and_then(|old| update(Some(&old))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => update(None),
        Err(error) => Err(error.to_string()),
    };
    let is_written = !is_dry && matches!(update, Ok(Some(_)));
    let line = match update {
        Ok(None) => english!("init.kept", path),
        Ok(Some(_)) if is_dry => english!("init.would_install", path),
        Ok(Some(text)) => {
            std::fs::create_dir_all(file.parent().unwrap_or(root))?;
            atta_sandbox::durable::write_shared(&file, text.as_bytes())?;
            english!("init.wrote", path)
        }
        Err(cause) => english!("init.left_alone", path, cause),
    };
    Ok(Installed { path, is_written, line })
}

fn signed(text: &str) -> String {
    format!("{}\n\n{SIGNATURE}{:.12} -->\n", text.trim_end(), digest(text.trim_end()))
}

fn skill(old: Option<&str>, text: &str) -> Update {
    match old {
        Some(old) if old == signed(text) => Ok(None),
        Some(old) if old.rsplit_once(SIGNATURE).is_none_or(|(own, _)| signed(own) != old) => {
            Err(english!("init.is_edited"))
        }
        Some(_) | None => Ok(Some(signed(text))),
    }
}

fn with_claudes_server(old: Option<&str>) -> Update {
    let old = old.filter(|text| !text.trim().is_empty()).unwrap_or("{}");
    let mut all: Value = serde_json::from_str(old).map_err(|error| english!("init.not_understood", error))?;
    let servers = all.as_object_mut().and_then(|all| all.entry("mcpServers").or_insert(json!({})).as_object_mut());
    let servers = servers.ok_or_else(|| english!("init.not_understood", error = "mcpServers"))?;
    if servers.contains_key("atta") {
        return Ok(None);
    }
    servers.insert("atta".to_owned(), json!({ "command": "atta", "args": ["mcp"] }));
    Ok(Some(format!("{all:#}\n")))
}

fn with_codexs_server(old: Option<&str>, config: &Config) -> Update {
    let parse = |text: &str| {
        text.parse::<toml::Table>().map_err(|error| english!("init.not_understood", error = error.message()))
    };
    let old = old.unwrap_or_default();
    if parse(old)?.get("mcp_servers").is_some_and(|servers| servers.get("atta").is_some()) {
        return Ok(None);
    }
    let tokens = config.credentials().filter(|name| !name.starts_with("ATTA_"));
    let variables = json!(std::collections::BTreeSet::from_iter(tokens.chain(CODEX_VARIABLES)));
    let table = format!(
        "[mcp_servers.atta]\ncommand = \"atta\"\nargs = [\"mcp\"]\nenv_vars = {variables}\ntool_timeout_sec = 3700\n"
    );
    let new = format!("{}\n\n{table}", old.trim_end()).trim_start().to_owned();
    parse(&new).map(|_| Some(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_updated_only_while_nobody_has_edited_it() {
        let (old, new) = (signed("Old\n"), signed("New\n"));
        assert_eq!(
            [None, Some(&*old), Some(&*new)].map(|text| skill(text, "New\n")),
            [Ok(Some(new.clone())), Ok(Some(new.clone())), Ok(None)]
        );
        for edited in [old.replace("Old", "Mine"), old.clone() + "More", "Mine".to_owned()] {
            assert!(skill(Some(&edited), "New\n").is_err(), "{edited}");
        }
    }
}
