//! How each forge stores a picture that a description or a comment shows. `repo` is the repository's path in the API.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::Result;
use crate::error::Found;
use crate::http::{Client, Method, Request, encode};
use crate::json::{Lenient, lacks};

fn field(reply: &Value, pointer: &str) -> Result<String> {
    reply.pointer(pointer).and_then(Lenient::some).ok_or_else(|| lacks(pointer))
}

pub(super) async fn on_gitea(http: &Client, repo: &str, number: u64, name: &str, bytes: &[u8]) -> Result<String> {
    let path = format!("{repo}/issues/{number}/assets");
    let asset = match http.get(&path).await?.items().iter().find(|asset| asset["name"] == name) {
        Some(known) => known.clone(),
        None => http.send(&Request::upload(&path, "attachment", name, bytes)).await?.json()?,
    };
    field(&asset, "/browser_download_url")
}

/// The address starts at the project, as GitLab's Markdown expects.
pub(super) async fn on_gitlab(http: &Client, repo: &str, name: &str, bytes: &[u8]) -> Result<String> {
    field(&http.send(&Request::upload(&format!("{repo}/uploads"), "file", name, bytes)).await?.json()?, "/url")
}

/// GitHub's API takes no uploads. So the picture gets a commit of its own, under a ref that clones do not fetch.
pub(super) async fn on_github(http: &Client, repo: &str, page: &str, name: &str, bytes: &[u8]) -> Result<String> {
    let reference = format!("atta/pictures/{}", encode(name));
    let create = async |kind: &str, body: Value| http.write(Method::POST, &format!("{repo}/git/{kind}"), &body).await;
    let stored = match http.get(&format!("{repo}/git/ref/{reference}")).await.found()? {
        Some(known) => known,
        None => {
            let blob = create("blobs", json!({ "content": STANDARD.encode(bytes), "encoding": "base64" })).await?;
            let entry = json!({ "path": name, "mode": "100644", "type": "blob", "sha": field(&blob, "/sha")? });
            let tree = field(&create("trees", json!({ "tree": [entry] })).await?, "/sha")?;
            let commit = create("commits", json!({ "message": name, "tree": tree, "parents": [] })).await?;
            create("refs", json!({ "ref": format!("refs/{reference}"), "sha": field(&commit, "/sha")? })).await?
        }
    };
    Ok(format!("{page}/blob/{}/{}?raw=true", field(&stored, "/object/sha")?, encode(name)))
}
