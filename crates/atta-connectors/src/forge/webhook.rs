//! A forge's webhook. It only prompts a poll, so nothing else in its body is trusted or read.

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

use super::ForgeKind;
use crate::signature::is_signed;

/// Returns true if the delivery proves that its sender has the secret. GitLab sends the secret itself.
pub fn is_authentic(kind: ForgeKind, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match kind {
        ForgeKind::Github => is_signed(body, header("x-hub-signature-256").trim_start_matches("sha256="), secret),
        // Forgejo sends this header too.
        ForgeKind::Gitea => is_signed(body, header("x-gitea-signature"), secret),
        // Digests are compared, so that the time taken reveals nothing about the secret.
        ForgeKind::Gitlab => {
            !secret.trim().is_empty() && atta_wire::digest(header("x-gitlab-token")) == atta_wire::digest(secret.trim())
        }
    }
}

/// What a delivery is about.
#[derive(Debug, Default, PartialEq)]
pub struct Subject {
    pub pull: Option<u64>,
    pub is_issue: bool,
}

impl Subject {
    /// A body in an unknown form is about nothing in particular.
    pub fn of(body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Event {
            pull_request: Value,
            issue: Value,
            merge_request: Value,
            object_kind: String,
            object_attributes: Value,
        }
        let event: Event = serde_json::from_slice(body).unwrap_or_default();
        // GitHub and Gitea report a comment on a pull request as one on an issue.
        let is_pull = !event.issue["pull_request"].is_null();
        let pull = (event.pull_request["number"].as_u64().or(event.merge_request["iid"].as_u64()))
            .or(event.issue["number"].as_u64().filter(|_| is_pull))
            .or(event.object_attributes["iid"].as_u64().filter(|_| event.object_kind == "merge_request"));
        Self { pull, is_issue: pull.is_none() && (!event.issue.is_null() || event.object_kind == "issue") }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_forge_proves_the_secret_in_its_own_way() {
        // This is GitHub's published example.
        let (secret, body) = ("It's a Secret to Everybody", b"Hello, World!");
        let digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        for (kind, name, proof) in [
            (ForgeKind::Github, "x-hub-signature-256", &*format!("sha256={digest}")),
            (ForgeKind::Gitea, "x-gitea-signature", digest),
            (ForgeKind::Gitlab, "x-gitlab-token", secret),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), proof.parse().unwrap())]);
            assert!(is_authentic(kind, &headers, body, secret) && !is_authentic(kind, &headers, body, "another"));
            assert!([secret, ""].iter().all(|secret| !is_authentic(kind, &HeaderMap::new(), body, secret)));
            assert_eq!(is_authentic(kind, &headers, b"changed", secret), kind == ForgeKind::Gitlab);
        }
    }

    #[test]
    fn the_subject_is_found_in_each_forges_events() {
        for (event, pull, is_issue) in [
            (json!({ "pull_request": { "number": 3 } }), Some(3), false),
            (json!({ "issue": { "number": 3, "pull_request": {} } }), Some(3), false),
            (json!({ "issue": { "number": 3, "pull_request": null } }), None, true),
            (json!({ "object_kind": "note", "merge_request": { "iid": 3 }, "object_attributes": {} }), Some(3), false),
            (json!({ "object_kind": "merge_request", "object_attributes": { "iid": 3 } }), Some(3), false),
            (json!({ "object_kind": "issue", "object_attributes": { "iid": 3 } }), None, true),
            (json!({ "object_kind": "pipeline", "object_attributes": { "iid": 3 } }), None, false),
            (json!("payload"), None, false),
        ] {
            assert_eq!(Subject::of(event.to_string().as_bytes()), Subject { pull, is_issue }, "{event}");
        }
    }
}
