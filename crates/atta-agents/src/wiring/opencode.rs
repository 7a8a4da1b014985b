//! OpenCode's providers. Each may have its address and its key in the settings, in the login file or in a variable.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use atta_gateway::{Auth, Layout, Login, Provider, VERTEX_HOST, read_json, vertex_host};
use atta_sandbox::env::{expand, user_home};
use atta_text::{decode_lossy, english, patterns};
use serde_json::{Value, json};

use super::board::{Board, fields, merge, string, with_key, with_login};
use super::clouds::{self, Amazon};
use super::codex::{CHATGPT_URL, RENEWAL_URL};
use crate::known;
use crate::login::OPENCODE_LOGIN;

const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
const LOGINS: &str = "OPENCODE_AUTH_CONTENT";
const SETTINGS_FOLDER: &str = ".config/opencode";
const PLUGIN: &str = ".config/atta/base_rules.js";
const CHATGPT: Layout = Layout {
    access: "/openai/access",
    refresh: "/openai/refresh",
    id: None,
    expires: Some("/openai/expires"),
    renewed: None,
    scopes: None,
};

patterns! {
    flags "s";
    // The first group of each is a string, which stays as it is.
    COMMENT = r#"("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/"#;
    LAST_COMMA = r#"("(?:[^"\\]|\\.)*")|,[ \t\r\n]*([}\]])"#;
    REFERENCE = r"\{(env|file):([^}]+)\}";
}

/// What the user has for one provider, and what the agent gets instead.
struct Entry<'a> {
    id: &'a str,
    settings: &'a Value,
    login_file: Option<&'a (PathBuf, Value)>,
    login: &'a Value,
    /// The agent's model is one of this provider's.
    is_chosen: bool,
    new_options: Value,
    new_login: Option<Value>,
    /// The agent loses these variables at the end, because several providers may read the same one.
    variables: Vec<&'a str>,
}

/// Gives OpenCode a plugin that keeps the branch's rules out of its tools' results. It has no switch for that.
pub(super) fn keep_to_base_rules(board: &mut Board) -> Result<()> {
    let mut inline = take_inline_settings(board)?;
    let mut plugins = inline["plugin"].as_array().cloned().unwrap_or_default();
    plugins.push(board.home.join(PLUGIN).to_string_lossy().into());
    merge(&mut inline, json!({"plugin": plugins}));
    board.offer(SETTINGS, &inline.to_string());
    board.give(PLUGIN, include_str!("base_rules.js"));
    if !board.plan.loans.iter().any(|loan| loan.name.starts_with(&format!("{SETTINGS_FOLDER}/package"))) {
        // Without these files, OpenCode would first download a library that the plugin does not use.
        let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
        board.give(&format!("{SETTINGS_FOLDER}/package-lock.json"), lock.to_string());
        board.give(&format!("{SETTINGS_FOLDER}/node_modules/.keep"), "");
    }
    Ok(())
}

fn take_inline_settings(board: &mut Board) -> Result<Value> {
    board.take(SETTINGS).map_or(Ok(json!({})), |text| parse(&text, SETTINGS))
}

pub(super) fn wire(board: &mut Board) -> Result<()> {
    let mut inline = take_inline_settings(board)?;
    let mut settings = settings_in_files(board)?;
    merge(&mut settings, inline.clone());
    let (file, in_variable) = (board.take_login(OPENCODE_LOGIN), board.take(LOGINS));
    let file = file.filter(|_| in_variable.is_none());
    let logins = in_variable
        .map(|text| read_json(text.as_bytes()))
        .or(file.clone().map(|(_, content)| content))
        .unwrap_or_default();
    let model =
        Some(board.agent.model.clone()).filter(|model| !model.is_empty()).or_else(|| string(&settings["model"]));
    let chosen = model.as_deref().and_then(|model| model.split_once('/')).map(|(id, _)| id);
    let has_key = |known: &&known::Known| known.keys.iter().any(|name| board.offered(name).is_some());
    let mut ids: BTreeSet<&str> =
        fields(&settings["provider"]).chain(fields(&logins)).map(|(id, _)| id.as_str()).collect();
    ids.extend(known::ALL.iter().filter(has_key).filter_map(|known| known.ids.first().copied()).chain(chosen));

    let (mut new_logins, mut used) = (json!({}), Vec::new());
    for id in ids {
        let (settings, login, is_chosen) = (&settings["provider"][id], &logins[id], chosen == Some(id));
        let mut entry = Entry {
            id,
            settings,
            login_file: file.as_ref(),
            login,
            is_chosen,
            new_options: json!({}),
            new_login: None,
            variables: Vec::new(),
        };
        entry.wire(board)?;
        if entry.new_options != json!({}) {
            merge(&mut inline, json!({"provider": {id: {"options": entry.new_options}}}));
        }
        entry.new_login.into_iter().for_each(|login| new_logins[id] = login);
        used.extend(entry.variables);
    }
    board.take_any(&used);
    // Nobody sees a session's title, and it would cost a request.
    merge(&mut inline, json!({"agent": {"title": {"disable": true}}}));
    board.set(SETTINGS, inline.to_string());
    board.lend(OPENCODE_LOGIN, &new_logins);
    if !board.config.sandbox.enabled {
        board.set("XDG_DATA_HOME", board.home.join(".local/share"));
    }
    let (sandbox, list_of_models) = (&board.config.sandbox, atta_net::Host::Domain("models.dev".to_owned()));
    if sandbox.enabled && !sandbox.hosts.opens_everything() && !sandbox.hosts.names(&list_of_models) {
        board.keep_quiet("OPENCODE_DISABLE_MODELS_FETCH");
    }
    Ok(())
}

impl Entry<'_> {
    fn wire(&mut self, board: &mut Board) -> Result<()> {
        let (options, placeholder) = (&self.settings["options"], board.entrance.placeholder());
        let known = known::ALL.iter().find(|known| known.ids.contains(&self.id));
        let listed = self.settings["env"].as_array().into_iter().flatten().filter_map(Value::as_str);
        self.variables = listed.chain(known.into_iter().flat_map(|known| known.keys).copied()).collect();
        let key = resolve(board, &options["apiKey"])?
            .or_else(|| string(&self.login["key"]).filter(|_| self.login["type"] == "api"));
        let key = key.or_else(|| self.variables.iter().find_map(|name| board.offered(name)));
        let addresses = [&options["endpoint"], &options["baseURL"], &self.settings["api"]];
        let mut url = resolve(board, addresses.into_iter().find(|url| url.is_string()).unwrap_or(&Value::Null))?;
        if let Some(known) = known.filter(|_| url.is_none() && key.is_some()) {
            let with_version =
                |url: String| format!("{}{}", url.trim_end_matches('/').trim_end_matches(known.version), known.version);
            url = board.setting(known.addresses).map(with_version);
            board.take_any(known.addresses);
        }

        let is_in_use = self.is_chosen || self.settings.is_object() || key.is_some();
        let (mut provider, by_address) = match (self.id, url) {
            _ if self.login["type"] == "oauth" => return self.wire_login(board),
            ("amazon-bedrock", url) if is_in_use => {
                let usual = Amazon::bedrock(board, resolve(board, &options["region"])?);
                let profile = resolve(board, &options["profile"])?;
                (Amazon { url: url.unwrap_or(usual.url), profile, key, ..usual }.provider(board)?, true)
            }
            ("google-vertex" | "google-vertex-anthropic", None) if is_in_use => return self.wire_vertex(board),
            (_, Some(url)) => (clouds::provider_at(board, &url, key)?, true),
            (_, None) => match known {
                Some(known) if key.is_some() => (Provider::new(known.url, with_key(key))?.at_own_host(), false),
                None if self.is_chosen && key.is_some() => bail!(english!("gateway.unknown_provider", name = self.id)),
                _ => {
                    self.hide_option("apiKey", placeholder);
                    return Ok(());
                }
            },
        };
        for (name, value) in fields(&options["headers"]) {
            resolve(board, value)?.map_or(Ok(()), |value| provider.add_header(name, &value))?;
            merge(&mut self.new_options, json!({"headers": {name: placeholder}}));
        }
        let url = board.add(provider);
        if by_address {
            self.hide_option("endpoint", &url);
            self.new_options["baseURL"] = url.into();
        }
        self.hide_option("apiKey", placeholder);
        self.new_login = Some(json!({"type": "api", "key": placeholder}));
        Ok(())
    }

    fn hide_option(&mut self, name: &str, replacement: &str) {
        if self.settings["options"][name].is_string() {
            self.new_options[name] = replacement.into();
        }
    }

    /// OpenCode has no setting for the address of a subscription, so the gateway answers for its host.
    fn wire_login(&mut self, board: &mut Board) -> Result<()> {
        let tokens = || ["access", "refresh"].iter().filter_map(|name| string(&self.login[name])).collect();
        let fixed = |url: &str| Provider::new(url, Auth::Login(Arc::new(Login::fixed(tokens()))));
        let provider = match (self.id, self.login_file) {
            ("openai", Some(file)) => {
                let mut provider = with_login(CHATGPT_URL, file, &CHATGPT, RENEWAL_URL)?;
                provider.hosts.push("auth.openai.com".to_owned());
                provider
            }
            ("openai", None) => fixed(CHATGPT_URL)?,
            ("github-copilot", _) if self.login["enterpriseUrl"].is_null() => fixed("https://api.githubcopilot.com")?,
            _ if self.is_chosen => {
                bail!(english!("gateway.unsupported", what = format!("OpenCode's login to `{}`", self.id)))
            }
            _ => return Ok(()),
        };
        board.add(provider.at_own_host());
        self.new_login = Some(self.login.clone());
        Ok(())
    }

    fn wire_vertex(&mut self, board: &mut Board) -> Result<()> {
        let options = &self.settings["options"];
        let project = resolve(board, &options["project"])?.or_else(|| clouds::google_project(board));
        let project = project.with_context(|| english!("gateway.needs_variable", name = "GOOGLE_CLOUD_PROJECT"))?;
        let in_variable = board.setting(&["GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION"]);
        let location = resolve(board, &options["location"])?.or(in_variable).unwrap_or_else(|| "global".to_owned());
        let mut provider = clouds::vertex(board, Some(format!("https://{VERTEX_HOST}")), Some(project.clone()))?;
        provider.hosts.push(vertex_host(&location));
        clouds::lend_google_stand_in(board, &mut provider);
        board.add(provider);
        board.set("GOOGLE_CLOUD_PROJECT", &project);
        board.set("GOOGLE_CLOUD_LOCATION", &location);
        self.new_options = json!({"project": project, "location": location});
        Ok(())
    }
}

/// Reads the settings that OpenCode itself will find: the user's own only if they are lent or there is no sandbox.
fn settings_in_files(board: &Board) -> Result<Value> {
    let mut files = Vec::new();
    for name in ["config.json", "opencode.json", "opencode.jsonc"].map(|name| format!("{SETTINGS_FOLDER}/{name}")) {
        let is_lent = board.plan.loans.iter().any(|loan| loan.name == name);
        files.extend((is_lent || !board.config.sandbox.enabled).then(|| user_home().join(name)));
    }
    files.extend(board.offered("OPENCODE_CONFIG").map(PathBuf::from));
    let mut settings = json!({});
    for (file, content) in files.iter().filter_map(|file| Some((file, std::fs::read(file).ok()?))) {
        merge(&mut settings, parse(&decode_lossy(&content), &file.display().to_string())?);
    }
    Ok(settings)
}

/// OpenCode's JSON may have comments, and a comma after the last item.
fn parse(text: &str, place: &str) -> Result<Value> {
    let plain = LAST_COMMA.replace_all(&COMMENT.replace_all(text, "$1"), "$1$2").into_owned();
    let settings = if plain.trim().is_empty() { json!({}) } else { read_json(plain.as_bytes()) };
    Some(settings).filter(Value::is_object).with_context(|| english!("gateway.unreadable_settings", place))
}

/// Fills in `{env:NAME}` and `{file:PATH}`, as OpenCode would.
fn resolve(board: &Board, value: &Value) -> Result<Option<String>> {
    let Some(written) = value.as_str() else { return Ok(None) };
    let mut text = written.to_owned();
    for (whole, [kind, name]) in REFERENCE.captures_iter(written).map(|found| found.extract()) {
        let content = match kind {
            "env" => board.setting(&[name]).unwrap_or_default(),
            _ => {
                let content = std::fs::read(expand(name));
                decode_lossy(&content.with_context(|| english!("gateway.unreadable_settings", place = name))?)
                    .into_owned()
            }
        };
        text = text.replace(whole, content.trim());
    }
    Ok(string(&text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_as_opencode_reads_them() {
        let text = "\u{feff}{ // one\r\n \"a\": \"http://h/*,]\", /* two */ \"b\": [1,],\r\n}";
        assert_eq!(parse(text, "here").unwrap(), json!({"a": "http://h/*,]", "b": [1]}));
        assert!(parse("[", "here").is_err());
    }
}
