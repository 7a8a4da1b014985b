//! Claude Code's settings, which Anthropic's libraries and the agents that are built on them share.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use atta_config::AgentKind;
use atta_gateway::{Auth, Layout, Login, Provider};
use atta_text::english;
use serde_json::json;

use super::board::{Board, with_key, with_login};
use super::clouds::{self, Amazon};
use crate::login::CLAUDE_LOGIN;

const USUAL_URL: &str = "https://api.anthropic.com";
const RENEWAL_HOST: &str = "platform.claude.com";
const LAYOUT: Layout = Layout {
    access: "/claudeAiOauth/accessToken",
    refresh: "/claudeAiOauth/refreshToken",
    id: None,
    expires: Some("/claudeAiOauth/expiresAt"),
    renewed: None,
    scopes: Some("/claudeAiOauth/scopes"),
};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const API_KEY: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// `base_url` and `key` are those of `atta.toml`, and come before the variables.
pub(super) fn wire(board: &mut Board, base_url: Option<String>, key: Option<String>) -> Result<()> {
    let is_cli = board.agent.kind() == AgentKind::Claude;
    if let Some(what) =
        ["CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_GATEWAY"].into_iter().find(|name| board.is_on(name))
    {
        bail!(english!("gateway.unsupported", what));
    }
    let headers = board.take(HEADERS).unwrap_or_default();
    let mut providers = on_clouds(board, &base_url, &key)?;
    if providers.is_empty() {
        providers.extend(direct(board, base_url, key)?.map(|provider| (BASE_URL, provider)));
    }
    board.take_any(&[BASE_URL, API_KEY, AUTH_TOKEN, OAUTH_TOKEN]);
    board.plan.loans.retain(|loan| loan.name != CLAUDE_LOGIN || loan.original.is_none());
    // Claude Code adds the betas of a custom header to its own.
    let is_beta = |line: &&str| line.trim().to_lowercase().starts_with("anthropic-beta");
    let (betas, others): (Vec<_>, Vec<_>) = headers.lines().filter(|line| !line.trim().is_empty()).partition(is_beta);
    if !betas.is_empty() {
        board.set(HEADERS, betas.join("\n"));
    }
    if is_cli || !providers.is_empty() {
        board.keep_quiet("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC");
    }
    for (variable, mut provider) in providers {
        for line in &others {
            let (name, value) = line.split_once(':').with_context(|| english!("gateway.bad_header"))?;
            provider.add_header(name, value)?;
        }
        let url = board.add(provider);
        board.set(variable, url);
    }
    Ok(())
}

/// Returns each provider with the variable for its address. Claude Code can use Bedrock and Mantle together.
fn on_clouds(
    board: &mut Board,
    base_url: &Option<String>,
    key: &Option<String>,
) -> Result<Vec<(&'static str, Provider)>> {
    let (mut providers, token) = (Vec::new(), key.clone().or(board.offered(AUTH_TOKEN)));
    for (cloud, variable) in [
        ("BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"),
        ("MANTLE", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
        ("VERTEX", "ANTHROPIC_VERTEX_BASE_URL"),
        ("FOUNDRY", "ANTHROPIC_FOUNDRY_BASE_URL"),
    ] {
        let url = base_url.clone().or(board.take(variable));
        if !board.is_on(&format!("CLAUDE_CODE_USE_{cloud}")) {
            continue;
        }
        // With this switch, the address is that of a company's gateway, which signs for itself.
        let skip = format!("CLAUDE_CODE_SKIP_{cloud}_AUTH");
        let provider = match (cloud, url) {
            ("FOUNDRY", url) => foundry(board, url, key.clone(), board.is_on(&skip))?,
            (_, Some(url)) if board.is_on(&skip) => {
                if cloud == "VERTEX" {
                    clouds::withhold_google(board)
                } else {
                    clouds::withhold_aws(board)
                }
                board.set_placeholder(AUTH_TOKEN);
                Provider::new(&url, with_key(token.clone()))?
            }
            ("VERTEX", url) => {
                let name = "ANTHROPIC_VERTEX_PROJECT_ID";
                let project = board.setting(&[name]).or_else(|| clouds::google_project(board));
                let project = project.with_context(|| english!("gateway.needs_variable", name))?;
                board.set(name, &project);
                board.set(&skip, "1");
                board.set_placeholder(AUTH_TOKEN);
                clouds::vertex(board, url, Some(project))?
            }
            ("MANTLE", url) => {
                let usual = Amazon::mantle(board, None);
                Amazon { url: url.unwrap_or(format!("{}/anthropic", usual.url)), key: key.clone(), ..usual }
                    .provider(board)?
            }
            (_, url) => {
                let usual = Amazon::bedrock(board, None);
                Amazon { url: url.unwrap_or(usual.url), key: key.clone(), ..usual }.provider(board)?
            }
        };
        providers.push((variable, provider));
    }
    Ok(providers)
}

fn foundry(board: &mut Board, url: Option<String>, key: Option<String>, needs_no_key: bool) -> Result<Provider> {
    let (name, key_name, token_name) =
        ("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN");
    let usual = board.take(name).map(|resource| format!("https://{resource}.services.ai.azure.com/anthropic"));
    let url = url.or(usual).with_context(|| english!("gateway.needs_variable", name))?;
    let (key, token) = (key.or(board.take(key_name)), board.take(token_name));
    if key.is_none() && token.is_none() && !needs_no_key {
        bail!(english!("gateway.unsupported", what = "Microsoft Entra ID"));
    }
    board.take("CLAUDE_CODE_SKIP_FOUNDRY_AUTH");
    board.set_placeholder(if token.is_some() { token_name } else { key_name });
    Provider::new(&url, with_key(token.or(key)))
}

/// Returns `None` for an agent that has none of Anthropic's settings. A key comes before a login, as in Claude Code.
fn direct(board: &mut Board, base_url: Option<String>, key: Option<String>) -> Result<Option<Provider>> {
    let is_cli = board.agent.kind() == AgentKind::Claude;
    let needs_no_key = base_url.is_some() || (!is_cli && board.offered(BASE_URL).is_some());
    let own_url = base_url.or_else(|| board.setting(&[BASE_URL]));
    let url = own_url.as_deref().unwrap_or(USUAL_URL);
    let (api_key, token) = if key.is_some() { (key, None) } else { (board.take(API_KEY), board.take(AUTH_TOKEN)) };
    let login = board.take_login(CLAUDE_LOGIN).filter(|(_, content)| LAYOUT.has_login(content));
    let mut answers_for_host = !is_cli;
    let provider = if api_key.is_some() || token.is_some() {
        let mut provider = Provider::new(url, with_key(api_key.clone().or(token.clone())))?;
        if api_key.is_some() {
            board.set_placeholder(API_KEY);
        }
        if let Some(token) = token {
            provider.add_header("authorization", &format!("Bearer {token}"))?;
            board.set_placeholder(AUTH_TOKEN);
        }
        provider
    } else if let Some(token) = board.take(OAUTH_TOKEN) {
        board.set(OAUTH_TOKEN, &token);
        board.plan.has_credential = true;
        Provider::new(url, Auth::Login(Arc::new(Login::fixed(vec![token]))))?
    } else if is_cli && !board.config.sandbox.enabled && (login.is_some() || !needs_no_key) {
        // Without a sandbox, the CLI reads and renews its login in the user's own home or keychain.
        Provider::new(url, Auth::Login(Arc::new(Login::unknown())))?
    } else if let Some(login) = login {
        // The file also has the logins of MCP servers.
        board.lend(CLAUDE_LOGIN, &json!({"claudeAiOauth": login.1["claudeAiOauth"]}));
        let mut provider = with_login(url, &login, &LAYOUT, &format!("https://{RENEWAL_HOST}/v1/oauth/token"))?;
        provider.hosts.push(RENEWAL_HOST.to_owned());
        answers_for_host = true;
        provider
    } else if needs_no_key {
        board.set_placeholder(API_KEY);
        Provider::new(url, Auth::Nothing)?
    } else {
        return Ok(None);
    };
    Ok(Some(if answers_for_host && own_url.is_none() { provider.at_own_host() } else { provider }))
}
