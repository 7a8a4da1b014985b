//! GitHub's endpoints for git objects, on the mock's real repository, and GitLab's uploads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::replies::refusal;
use super::world::World;
use crate::{Answer, Asked, REPO, items, text};

pub fn git_object(world: &mut World, kind: &str, sent: &Value) -> Option<Answer> {
    let made = match kind {
        "blobs" if sent["encoding"] == "base64" => {
            let file = world.bare.path().join("upload");
            std::fs::write(&file, STANDARD.decode(text(&sent["content"])).ok()?).unwrap();
            world.git(&["hash-object", "-w", file.to_str()?])
        }
        "trees" => {
            let add = |entry: &Value| {
                let info = ["mode", "sha", "path"].map(|key| text(&entry[key])).join(",");
                world.git(&["update-index", "--add", "--cacheinfo", &info]).map(drop)
            };
            let added =
                world.git(&["read-tree", "--empty"]).and_then(|_| items(&sent["tree"]).iter().try_for_each(add));
            added.and_then(|()| world.git(&["write-tree"]))
        }
        "commits" => {
            let author = ["-c", "user.name=atta", "-c", "user.email=atta@example.test"];
            world.git(&[&author[..], &["commit-tree", &text(&sent["tree"]), "-m", &text(&sent["message"])]].concat())
        }
        "refs" => {
            let (name, commit) = (text(&sent["ref"]), text(&sent["sha"]));
            if name.matches('/').count() < 2 || world.git(&["update-ref", &name, &commit, ""]).is_err() {
                return Some(refusal(422, "Reference already exists"));
            }
            let file = world.git(&["ls-tree", "--name-only", &commit]).ok()?;
            world.pictures.push((file.clone(), format!("{}/{REPO}/blob/{commit}/{file}?raw=true", world.url)));
            return Some(Answer::json(201, json!({ "ref": name, "object": { "type": "commit", "sha": commit } })));
        }
        _ => return None,
    };
    Some(made.map_or_else(|_| refusal(422, "Invalid request"), |sha| Answer::json(201, json!({ "sha": sha }))))
}

pub fn upload(world: &mut World, asked: &Asked) -> Answer {
    let Some((name, _)) = asked.upload("file") else { return refusal(400, "file is missing") };
    let url = format!("/uploads/{:032x}/{name}", world.next_id());
    world.pictures.push((name.clone(), url.clone()));
    Answer::json(201, json!({ "alt": name, "url": url, "full_path": format!("/-/project/1{url}") }))
}
