//! Bedrock and Vertex. The gateway signs with the worker's credentials, so the agent gets none of them.

use std::collections::HashMap;

use anyhow::Result;
use atta_gateway::{Auth, Cloud, GOOGLE_TOKEN_HOST, Provider, VERTEX_HOST, is_vertex};
use serde_json::json;

use super::board::{Board, with_key};

pub(super) const BEDROCK_KEY: &str = "AWS_BEARER_TOKEN_BEDROCK";
const AWS_CREDENTIALS: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SECURITY_TOKEN",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_ROLE_*",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_*",
    BEDROCK_KEY,
];
const GOOGLE_CREDENTIALS: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const GOOGLE_STAND_IN: &str = ".config/gcloud/application_default_credentials.json";

/// Where a request to Amazon goes, and who signs it.
pub(super) struct Amazon {
    pub url: String,
    pub service: String,
    pub region: String,
    pub profile: Option<String>,
    /// Without a key or a profile, the worker's Bedrock key or its other credentials are used.
    pub key: Option<String>,
}

impl Amazon {
    pub fn bedrock(board: &Board, region: Option<String>) -> Self {
        let region = region.or_else(|| board.setting(&["AWS_REGION", "AWS_DEFAULT_REGION"]));
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());
        let usual = format!("https://bedrock-runtime.{region}.amazonaws.com");
        let url = board.setting(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]).unwrap_or(usual);
        Self { url, service: "bedrock".to_owned(), region, profile: None, key: None }
    }

    /// Mantle is Bedrock's endpoint for the model makers' own APIs.
    pub fn mantle(board: &Board, region: Option<String>) -> Self {
        let usual = Self::bedrock(board, region);
        Self {
            url: format!("https://bedrock-mantle.{}.api.aws", usual.region),
            service: "bedrock-mantle".to_owned(),
            ..usual
        }
    }

    /// The agent gets the placeholder as its Bedrock key.
    pub fn provider(self, board: &mut Board) -> Result<Provider> {
        let mut variables = variables(board);
        let key = self.key.or_else(|| board.setting(&[BEDROCK_KEY]).filter(|_| self.profile.is_none()));
        if let Some(profile) = self.profile {
            variables.retain(|name, _| !AWS_CREDENTIALS[..3].contains(&name.as_str()));
            variables.insert("AWS_PROFILE".to_owned(), profile);
        }
        let signer = || Auth::Cloud(Cloud::aws(variables, &self.service, &self.region, board.plan.upstream.clone()));
        let provider = Provider::new(&self.url, key.map_or_else(signer, Auth::Key))?;
        withhold_aws(board);
        board.set("AWS_REGION", self.region);
        board.set_placeholder(BEDROCK_KEY);
        Ok(provider)
    }
}

pub(super) fn withhold_aws(board: &mut Board) {
    board.withhold(AWS_CREDENTIALS);
    board.plan.loans.retain(|loan| !loan.name.starts_with(".aws/"));
}

pub(super) fn withhold_google(board: &mut Board) {
    let file = board.setting(&[GOOGLE_CREDENTIALS]).map(std::path::PathBuf::from);
    board.withhold(&[GOOGLE_CREDENTIALS, "CLOUDSDK_CONFIG", "CLOUDSDK_AUTH_*"]);
    let is_googles =
        |name: &str, original: &_| name.starts_with(".config/gcloud/") || (file.is_some() && *original == file);
    board.plan.loans.retain(|loan| !is_googles(&loan.name, &loan.original));
}

pub(super) fn google_project(board: &Board) -> Option<String> {
    board.setting(&["GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"])
}

pub(super) fn vertex(board: &mut Board, url: Option<String>, project: Option<String>) -> Result<Provider> {
    let signer = Auth::Cloud(Cloud::google(variables(board), board.plan.upstream.clone()));
    let mut provider = Provider::new(&url.unwrap_or_else(|| format!("https://{VERTEX_HOST}/v1")), signer)?;
    provider.project = project;
    withhold_google(board);
    Ok(provider)
}

/// Gives Google's libraries credentials of the usual form, which the gateway exchanges for the placeholder.
pub(super) fn lend_google_stand_in(board: &mut Board, provider: &mut Provider) {
    let token = board.entrance.placeholder();
    let stand_in =
        json!({"type": "authorized_user", "client_id": "atta", "client_secret": "atta", "refresh_token": token});
    board.lend(GOOGLE_STAND_IN, &stand_in);
    board.set(GOOGLE_CREDENTIALS, board.home.join(GOOGLE_STAND_IN));
    provider.hosts.push(GOOGLE_TOKEN_HOST.to_owned());
}

/// Returns the provider at an address that the user gave. Without a key, a cloud's address gets the cloud's signature.
pub(super) fn provider_at(board: &mut Board, url: &str, key: Option<String>) -> Result<Provider> {
    let plain = Provider::new(url, with_key(key.clone()))?;
    let amazon = match plain.host().split('.').collect::<Vec<_>>()[..] {
        _ if key.is_some() => None,
        ["bedrock-runtime", region, "amazonaws", "com"] => Some(Amazon::bedrock(board, Some(region.to_owned()))),
        ["bedrock-mantle", region, "api", "aws"] => Some(Amazon::mantle(board, Some(region.to_owned()))),
        _ => None,
    };
    if let Some(amazon) = amazon {
        let provider = Amazon { url: url.to_owned(), ..amazon }.provider(board)?;
        // Some of Amazon's libraries take no Bedrock key, and sign with these.
        AWS_CREDENTIALS[..2].iter().for_each(|name| board.set_placeholder(name));
        return Ok(provider);
    }
    if key.is_none() && is_vertex(plain.host()) {
        let mut provider = vertex(board, Some(url.to_owned()), google_project(board))?;
        lend_google_stand_in(board, &mut provider);
        return Ok(provider);
    }
    Ok(plain)
}

fn variables(board: &Board) -> HashMap<String, String> {
    board
        .worker
        .iter()
        .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned())))
        .collect()
}
