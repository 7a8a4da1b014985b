//! Signs a person in at an OpenID Connect provider, with an authorization code and PKCE.
//!
//! The ID token comes straight from the provider over TLS. So, as section 3.1.3.7 of OpenID Connect Core allows, that
//! connection proves its origin, and its signature is not checked.

use std::sync::Arc;

use atta_config::{Issuer, Oidc};
use atta_text::english;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::http::{Client, Method, Request, encode};
use crate::{Error, LocalThrottle, Result};

/// The clocks of two machines may differ by this many seconds.
const LEEWAY: f64 = 60.0;

/// The values of one sign-in, which both of its steps need.
pub struct Attempt<'a> {
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub nonce: &'a str,
    pub verifier: &'a str,
}

#[derive(Debug, PartialEq)]
pub struct Identity {
    /// This is the provider's `sub`.
    pub id: String,
    pub name: String,
    /// A person may be able to type any address into their profile, so only a verified one is here.
    pub email: Option<String>,
    pub groups: Vec<String>,
}

#[derive(Deserialize)]
pub struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

fn bad(part: &str) -> Error {
    Error::Refused(english!("audit.oidc_bad_reply", part))
}

fn client(url: &str) -> Result<Client> {
    if !Issuer::is_safe(url) {
        return Err(Error::Refused(english!("audit.oidc_plain")));
    }
    Client::new("OpenID", url, Arc::new(LocalThrottle::default()))
}

impl Provider {
    pub async fn discover(settings: &Oidc) -> Result<Self> {
        let found: Self = client(&settings.issuer.0)?.get_as("/.well-known/openid-configuration").await?;
        if found.issuer.trim_end_matches('/') == settings.issuer.0 { Ok(found) } else { Err(bad("issuer")) }
    }

    /// Returns the address at which the person signs in.
    pub fn sign_in_url(&self, settings: &Oidc, attempt: &Attempt) -> Result<String> {
        // Some providers refuse a scope that they do not know, and others give groups only with it.
        let groups = if self.scopes_supported.iter().any(|scope| scope == "groups") { " groups" } else { "" };
        let challenge =
            BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, attempt.verifier.as_bytes()));
        let query = [
            ("response_type", "code"),
            ("client_id", &settings.client_id),
            ("redirect_uri", attempt.redirect_uri),
            ("scope", &format!("openid profile email{groups}")),
            ("state", attempt.state),
            ("nonce", attempt.nonce),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        Url::parse_with_params(&self.authorization_endpoint, query)
            .map(String::from)
            .map_err(|_| bad("authorization_endpoint"))
    }

    /// Exchanges the code that the person has come back with.
    pub async fn identify(&self, settings: &Oidc, secret: &str, attempt: &Attempt<'_>, code: &str) -> Result<Identity> {
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", attempt.redirect_uri),
            ("code_verifier", attempt.verifier),
        ];
        let (methods, mut http) = (&self.token_endpoint_auth_methods_supported, client(&self.token_endpoint)?);
        if methods.is_empty() || methods.iter().any(|method| method == "client_secret_basic") {
            let basic = BASE64_STANDARD.encode(format!("{}:{}", encode(&settings.client_id), encode(secret)));
            http = http.credential("authorization", "Basic ", Arc::new(basic));
        } else {
            fields.extend([("client_id", settings.client_id.as_str()), ("client_secret", secret)]);
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let mut request = Request { body: Some(body.into_bytes()), ..Request::new(Method::POST, "") };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        let tokens = http.send(&request).await?.json()?;
        let id_token = tokens["id_token"].as_str().unwrap_or_default();
        let mut claims = checked_claims(id_token, &self.issuer, &settings.client_id, attempt.nonce, Timestamp::now())?;
        // Some providers keep the ID token small, and have the rest only here.
        if let (Some(url), Some(token)) = (&self.userinfo_endpoint, tokens["access_token"].as_str())
            && (claims[&settings.groups_claim].is_null() || claims["email"].is_null())
        {
            let more = client(url)?.credential("authorization", "Bearer ", Arc::new(token.to_owned())).get("").await?;
            if more["sub"] != claims["sub"] {
                return Err(bad("sub"));
            }
            more.as_object().into_iter().flatten().for_each(|(name, value)| claims[name] = value.clone());
        }
        Ok(identity(&claims, &settings.groups_claim))
    }
}

/// A claim may be one text or a list.
fn texts(claim: &Value) -> Vec<&str> {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

fn checked_claims(id_token: &str, issuer: &str, client_id: &str, nonce: &str, now: Timestamp) -> Result<Value> {
    let payload = id_token.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    let claims: Value = payload.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(|| bad("id_token"))?;
    let checks = [
        ("iss", claims["iss"] == issuer),
        ("aud", texts(&claims["aud"]).contains(&client_id)),
        ("azp", claims["azp"].is_null() || claims["azp"] == client_id),
        ("exp", claims["exp"].as_f64().is_some_and(|end| end + LEEWAY > now.as_second() as f64)),
        ("nonce", claims["nonce"] == nonce),
        ("sub", claims["sub"].as_str().is_some_and(|subject| !subject.is_empty())),
    ];
    checks.into_iter().find(|(_, holds)| !holds).map_or(Ok(claims), |(part, _)| Err(bad(part)))
}

fn identity(claims: &Value, groups_claim: &str) -> Identity {
    let text = |name: &str| claims[name].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
    let email = text("email").filter(|_| claims["email_verified"] == true || claims["email_verified"] == "true");
    let name = email.clone().or_else(|| text("preferred_username")).or_else(|| text("sub")).unwrap_or_default();
    Identity {
        id: text("sub").unwrap_or_default(),
        name,
        email,
        groups: texts(&claims[groups_claim]).into_iter().map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_for_another_client_sign_in_or_time_is_refused() {
        let good = json!({"iss": "https://i", "aud": ["atta"], "exp": 1000, "nonce": "n", "sub": "7"});
        let check = |claims: &Value| {
            let token = format!("e30.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
            checked_claims(&token, "https://i", "atta", "n", Timestamp::from_second(900).unwrap())
        };
        assert!(check(&good).is_ok());
        for (part, value) in [
            ("iss", json!("https://x")),
            ("aud", json!("x")),
            ("azp", json!("x")),
            ("exp", json!(1)),
            ("nonce", json!(null)),
            ("sub", json!("")),
        ] {
            let mut claims = good.clone();
            claims[part] = value;
            assert!(check(&claims).unwrap_err().to_string().contains(&format!("`{part}`")), "{part}");
        }
    }

    #[test]
    fn an_address_that_is_not_verified_names_nobody() {
        let claims = json!({"sub": "7", "email": "lead@example.com", "preferred_username": "guest", "roles": "qa"});
        assert_eq!(
            identity(&claims, "roles"),
            Identity { id: "7".into(), name: "guest".into(), email: None, groups: vec!["qa".into()] }
        );
    }
}
