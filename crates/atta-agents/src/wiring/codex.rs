//! Codex's settings for its provider. They are replaced with a provider that is the gateway.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use atta_gateway::{Layout, Provider};
use atta_net::Upstream;
use atta_sandbox::env::user_home;
use atta_text::{decode_lossy, english};
use serde_json::{Value, json};

use super::board::{Board, fields, merge, string, with_login};
use super::clouds::{self, Amazon};
use crate::known::OPENAI;
use crate::login::CODEX_LOGIN;

pub(super) const CHATGPT_URL: &str = "https://chatgpt.com/backend-api";
pub(super) const RENEWAL_URL: &str = "https://auth.openai.com/oauth/token";
const LAYOUT: Layout = Layout {
    access: "/tokens/access_token",
    refresh: "/tokens/refresh_token",
    id: Some("/tokens/id_token"),
    expires: None,
    renewed: Some("/last_refresh"),
    scopes: None,
};
const KEY: &str = "CODEX_API_KEY";
/// These of Codex's settings choose the provider.
const SETTINGS: [&str; 4] = ["model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"];
/// These fields of a provider stay with Codex.
const KEPT: [&str; 5] = ["name", "wire_api", "request_max_retries", "stream_max_retries", "stream_idle_timeout_ms"];

/// `codex exec` reads its key only from `CODEX_API_KEY`, and its address only from its settings.
pub(super) fn without_gateway(board: &mut Board) {
    let has_login = board.plan.loans.iter().any(|loan| loan.name == CODEX_LOGIN);
    if let Some(key) = board.offered(KEY).or(board.offered("OPENAI_API_KEY").filter(|_| !has_login)) {
        board.set(KEY, key);
    }
    if let Some(url) = board.setting(OPENAI.addresses) {
        board.plan.args.splice(..0, setting("openai_base_url", &url.into()));
    }
}

/// `base_url` and `key` are those of `atta.toml`, and come before Codex's own settings.
pub(super) fn wire(board: &mut Board, base_url: Option<String>, key: Option<String>) -> Result<()> {
    if board.plan.args.iter().any(|word| word == "--oss") {
        bail!(english!("gateway.unsupported", what = "--oss"));
    }
    if let Some(file) = board.take("CODEX_CA_CERTIFICATE") {
        board.plan.upstream = Upstream::trusting(&[file.into()]);
    }
    let settings = take_settings(board, base_url.is_some())?;
    let id = string(&settings["model_provider"]).unwrap_or_else(|| "openai".to_owned());
    let (own, is_bedrock) = (&settings["model_providers"][&id], id.starts_with("amazon-bedrock"));
    if let Some(what) = ["auth", "gateway_oauth"].into_iter().find(|name| !own[name].is_null()) {
        bail!(english!("gateway.unsupported", what = format!("model_providers.{id}.{what}")));
    }
    let url = base_url.or_else(|| string(&own["base_url"]));
    let mut table = json!({"name": "OpenAI"});
    let mut provider = if is_bedrock || own["aws"].is_object() {
        let region = string(&own["aws"]["region"]);
        let is_mantle = id == "amazon-bedrock" || url.as_ref().is_some_and(|url| url.contains("bedrock-mantle"));
        let usual = if is_mantle { Amazon::mantle(board, region) } else { Amazon::bedrock(board, region) };
        let (url, profile) = (url.unwrap_or(format!("{}/openai/v1", usual.url)), string(&own["aws"]["profile"]));
        board.set_placeholder(KEY);
        Amazon { url, profile, key, ..usual }.provider(board)?
    } else if id == "openai" || (own["requires_openai_auth"] == true && own["env_key"].is_null()) {
        let url = url.or_else(|| string(&settings["openai_base_url"]));
        with_openais_credential(board, url, key, &settings, &mut table)?
    } else {
        let local = [("ollama", 11434), ("lmstudio", 1234)].into_iter().find(|(name, _)| *name == id);
        let local = local.map(|(_, port)| format!("http://localhost:{port}/v1"));
        let url = url.or(local).with_context(|| english!("gateway.unknown_provider", name = id))?;
        let mut key = key.or_else(|| string(&own["experimental_bearer_token"]));
        if let Some(name) = string(&own["env_key"]).filter(|_| key.is_none()) {
            key = Some(board.setting(&[&name]).with_context(|| english!("gateway.needs_variable", name))?);
            board.withhold(&[&name]);
        }
        table["name"] = id.clone().into();
        board.set_placeholder(KEY);
        clouds::provider_at(board, &url, key)?
    };
    add_extras(board, own, &mut provider)?;
    board.take_any(&[OPENAI.keys, OPENAI.addresses].concat());
    board.plan.loans.retain(|loan| loan.name != CODEX_LOGIN || loan.original.is_none());

    let url = board.add(provider);
    // Codex chooses Bedrock's names for its models only under the built-in provider's name.
    let name = if is_bedrock { id.as_str() } else { "atta" };
    if is_bedrock {
        table = json!({});
    } else {
        fields(own)
            .filter(|(field, _)| KEPT.contains(&field.as_str()))
            .for_each(|(field, value)| table[field] = value.clone());
        if table["requires_openai_auth"].is_null() {
            table["env_key"] = KEY.into();
        }
    }
    table["base_url"] = url.clone().into();
    let mut arguments: Vec<String> =
        fields(&table).flat_map(|(field, value)| setting(&format!("model_providers.{name}.{field}"), value)).collect();
    arguments.extend(setting("model_provider", &name.into()));
    // Codex would ask ChatGPT about the account, and would compress requests that the gateway must read.
    arguments.extend(setting("chatgpt_base_url", &url.into()));
    arguments.extend(setting("features.enable_request_compression", &false.into()));
    arguments.extend(
        Some(&settings["model"])
            .filter(|model| model.is_string())
            .into_iter()
            .flat_map(|model| setting("model", model)),
    );
    board.plan.args.splice(..0, arguments);
    Ok(())
}

/// Chooses between a key and a login in the order that Codex does.
fn with_openais_credential(
    board: &mut Board,
    url: Option<String>,
    key: Option<String>,
    settings: &Value,
    table: &mut Value,
) -> Result<Provider> {
    let (login, in_variable) = (board.take_login(CODEX_LOGIN), board.setting(OPENAI.addresses));
    let usual_key = board.offered("OPENAI_API_KEY");
    // A key that is set beside an address belongs to that address, and a login may not.
    let paired_key = usual_key.clone().filter(|_| in_variable.is_some());
    let stored_key = login.as_ref().filter(|(_, content)| content["auth_mode"] != "chatgpt");
    let stored_key = stored_key.and_then(|(_, content)| string(&content["OPENAI_API_KEY"]));
    let (key, url) = (key.or(board.offered(KEY)).or(paired_key).or(stored_key), url.or(in_variable));
    if let Some(mut login) = login.filter(|(_, content)| key.is_none() && LAYOUT.has_login(content)) {
        let chatgpt = string(&settings["chatgpt_base_url"]).unwrap_or_else(|| CHATGPT_URL.to_owned());
        let url = url.unwrap_or(format!("{}/codex", chatgpt.trim_end_matches('/')));
        let (name, own_renewal) = ("CODEX_REFRESH_TOKEN_URL_OVERRIDE", board.entrance.renewal_url());
        let provider = with_login(&url, &login, &LAYOUT, board.setting(&[name]).as_deref().unwrap_or(RENEWAL_URL))?;
        login.1["OPENAI_API_KEY"] = Value::Null;
        board.lend(CODEX_LOGIN, &login.1);
        board.set(name, own_renewal);
        table["requires_openai_auth"] = true.into();
        return Ok(provider);
    }
    let key = key.or(usual_key);
    if key.is_some() || board.agent.base_url.is_some() {
        board.set_placeholder(KEY);
    }
    let mut provider = clouds::provider_at(board, url.as_deref().unwrap_or(OPENAI.url), key)?;
    for (header, name) in [("openai-organization", "OPENAI_ORGANIZATION"), ("openai-project", "OPENAI_PROJECT")] {
        board.offered(name).map_or(Ok(()), |value| provider.add_header(header, &value))?;
    }
    Ok(provider)
}

/// Moves a provider's headers and parameters, which may be credentials, into the gateway.
fn add_extras(board: &mut Board, own: &Value, provider: &mut Provider) -> Result<()> {
    let texts = |table: &str| fields(&own[table]).filter_map(|(name, value)| Some((name, value.as_str()?)));
    texts("query_params").for_each(|(name, value)| provider.add_parameter(name, value));
    texts("http_headers").try_for_each(|(name, value)| provider.add_header(name, value))?;
    for (name, variable) in texts("env_http_headers") {
        board.setting(&[variable]).map_or(Ok(()), |value| provider.add_header(name, &value))?;
        board.withhold(&[variable]);
    }
    Ok(())
}

/// Takes the settings out of the agent's arguments. If nothing else says where requests go, the user's `config.toml`
/// does, so that a company's code does not go to OpenAI when its own Codex goes elsewhere.
fn take_settings(board: &mut Board, is_in_atta_toml: bool) -> Result<Value> {
    let mut given = json!({});
    for words in [&mut board.plan.command, &mut board.plan.args] {
        take_from(words, &mut given)?;
    }
    let names_provider = !(given["model_provider"].is_null() && given["openai_base_url"].is_null());
    if is_in_atta_toml || (!names_provider && board.setting(OPENAI.addresses).is_some()) {
        return Ok(given);
    }
    let folder = board.setting(&["CODEX_HOME"]).map_or_else(|| user_home().join(".codex"), PathBuf::from);
    let file = folder.join("config.toml");
    let stored: Option<Value> = toml::from_str(&decode_lossy(&std::fs::read(&file).unwrap_or_default())).ok();
    let stored = stored.with_context(|| english!("gateway.unreadable_settings", place = file.display()))?;
    let mut settings = Value::from_iter(
        fields(&stored)
            .filter(|(name, _)| SETTINGS.contains(&name.as_str()))
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    if names_provider {
        settings["model_provider"] = Value::Null;
    } else if stored["model_provider"].as_str().is_some_and(|id| id != "openai") && board.agent.model.is_empty() {
        // Another provider is unlikely to have Codex's default model.
        settings["model"] = stored["model"].clone();
    }
    merge(&mut settings, given);
    Ok(settings)
}

fn take_from(words: &mut Vec<String>, settings: &mut Value) -> Result<()> {
    let mut rest = std::mem::take(words).into_iter().peekable();
    while let Some(word) = rest.next() {
        let is_apart = word == "-c" || word == "--config";
        let attached = ["--config=", "-c=", "-c"].iter().find_map(|flag| word.strip_prefix(flag));
        let pair =
            if is_apart { rest.peek().map(String::as_str) } else { attached }.and_then(|pair| pair.split_once('='));
        let Some((path, value)) =
            pair.filter(|(path, _)| SETTINGS.contains(&path.trim().split('.').next().unwrap_or_default()))
        else {
            words.push(word);
            continue;
        };
        // Codex takes a value that is not TOML as text.
        let parsed = toml::from_str(&format!("{path}={value}"))
            .or_else(|_| toml::from_str(&format!("{path}={}", json!(value.trim()))));
        merge(settings, parsed.ok().with_context(|| english!("gateway.unreadable_settings", place = "args"))?);
        rest.next_if(|_| is_apart);
    }
    Ok(())
}

/// A text, a number and a Boolean are written alike in JSON and in TOML.
fn setting(name: &str, value: &Value) -> [String; 2] {
    ["-c".to_owned(), format!("{name}={value}")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_settings_are_taken_in_each_form_and_others_stay() {
        let words = "-c model_provider=mine --config=model_providers.mine={base_url='u'} -c effort=1 \
                     -cmodel_providers.mine.env_key='K' --config openai_base_url=http://h/v1 -m big";
        let (mut words, mut settings) = (words.split_whitespace().map(str::to_owned).collect(), json!({}));
        take_from(&mut words, &mut settings).unwrap();
        assert_eq!(words.join(" "), "-c effort=1 -m big");
        let mine = json!({"mine": {"base_url": "u", "env_key": "K"}});
        assert_eq!(
            settings,
            json!({"model_provider": "mine", "model_providers": mine, "openai_base_url": "http://h/v1"})
        );
    }
}
