//! Stand-ins for the providers' logins and for Bedrock's protocol, written from the makers' documentation.

use std::sync::Mutex;

use atta_testbed::{Answer, Asked};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::{digest, hmac};
use serde_json::{Value, json};

pub const HOSTS: &[&str] = &[
    "api.anthropic.com",
    "platform.claude.com",
    "api.openai.com",
    "auth.openai.com",
    "chatgpt.com",
    "bedrock-runtime.us-west-2.amazonaws.com",
    "bedrock.us-west-2.amazonaws.com",
    "bedrock-mantle.us-west-2.api.aws",
    "us-east5-aiplatform.googleapis.com",
    "oauth2.googleapis.com",
    "shop.services.ai.azure.com",
    "llm.corp.example",
];
pub const AWS_SECRET: &str = "dummy-aws-secret-key";
pub const FIRST_REFRESH: &str = "dummy-first-refresh";
pub const RENEWED_ACCESS: &str = "dummy-renewed-access";
pub const RENEWED_REFRESH: &str = "dummy-renewed-refresh";

/// Exchanges `FIRST_REFRESH` for new tokens. Only Google lets a refresh token be used twice.
#[derive(Default)]
pub struct Logins {
    is_used: Mutex<bool>,
}

impl Logins {
    pub fn answer(&self, asked: &Asked) -> Option<Answer> {
        if !asked.path.ends_with("/token") {
            return None;
        }
        let was_used = asked.path != "/token" && std::mem::replace(&mut *self.is_used.lock().unwrap(), true);
        if was_used || !String::from_utf8_lossy(&asked.body).contains(FIRST_REFRESH) {
            return Some(Answer::json(400, json!({"error": "invalid_grant"})));
        }
        let grant = json!({
            "token_type": "Bearer", "access_token": RENEWED_ACCESS, "refresh_token": RENEWED_REFRESH,
            "id_token": "e30.e30.c2ln", "expires_in": 28_800, "scope": "user:inference",
        });
        Some(Answer::json(200, grant))
    }
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Refuses a request whose AWS Signature Version 4 was not made with `AWS_SECRET`.
pub fn check_signature(asked: &Asked) -> Option<Answer> {
    let fields = asked.header("authorization").strip_prefix("AWS4-HMAC-SHA256 ")?;
    let field = |name: &str| fields.split(',').find_map(|field| field.trim().strip_prefix(name)).unwrap();
    let (scope, signed) = (field("Credential=").split_once('/').unwrap().1, field("SignedHeaders="));
    let sha256 = |bytes: &[u8]| hex(digest::digest(&digest::SHA256, bytes));
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    // HTTP/2 has no Host header, so each of the stand-in's names is tried.
    let is_signed_for = |host: &&str| {
        let line = |name: &str| format!("{name}:{}\n", if name == "host" { host } else { asked.header(name) });
        let (path, headers): (String, String) =
            (asked.path.bytes().map(escape).collect(), signed.split(';').map(line).collect());
        let request =
            format!("{}\n{path}\n{}\n{headers}\n{signed}\n{}", asked.method, asked.query, sha256(&asked.body));
        let text = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", asked.header("x-amz-date"), sha256(request.as_bytes()));
        let sign = |key: Vec<u8>, part: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
        };
        hex(scope.split('/').chain([&*text]).fold(format!("AWS4{AWS_SECRET}").into_bytes(), sign))
            == field("Signature=")
    };
    (!HOSTS.iter().any(is_signed_for)).then(|| Answer::json(403, json!({"message": "The signature does not match."})))
}

/// Wraps a model's own events, as InvokeModelWithResponseStream does.
pub fn bedrock_chunks(events: &[Value]) -> Answer {
    frames(events.iter().map(|event| ("chunk", json!({"bytes": BASE64_STANDARD.encode(event.to_string())}))))
}

/// Gives the events of ConverseStream.
pub fn bedrock_conversation(text: &str) -> Answer {
    let usage = json!({"inputTokens": 100, "cacheReadInputTokens": 900, "outputTokens": 20, "totalTokens": 1020});
    frames([
        ("messageStart", json!({"role": "assistant"})),
        ("contentBlockDelta", json!({"contentBlockIndex": 0, "delta": {"text": text}})),
        ("contentBlockStop", json!({"contentBlockIndex": 0})),
        ("messageStop", json!({"stopReason": "end_turn"})),
        ("metadata", json!({"usage": usage, "metrics": {"latencyMs": 1}})),
    ])
}

fn frames(events: impl IntoIterator<Item = (&'static str, Value)>) -> Answer {
    let with_checksum = |bytes: Vec<u8>| {
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        [&bytes[..], &crc.sum().to_be_bytes()].concat()
    };
    let header = |(name, value): (&str, &str)| {
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
    };
    let frame = |(kind, event): (&str, Value)| {
        let headers = [(":event-type", kind), (":content-type", "application/json"), (":message-type", "event")];
        let (headers, payload) = (headers.map(header).concat(), event.to_string().into_bytes());
        let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
        with_checksum([with_checksum(lengths.concat()), headers, payload].concat())
    };
    Answer::text(200, Vec::from_iter(events.into_iter().flat_map(frame)))
        .with("content-type", "application/vnd.amazon.eventstream")
}
