//! Mapping that more than one forge needs.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{CiCheck, Comment, Issue, Pull, PullState, User};
use crate::http::encode;
use crate::json::Lenient;
use crate::{Error, Result, cut};

pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

/// One line that every forge takes, with room for a draft's prefix.
pub fn title(text: &str) -> String {
    text.trim().replace(char::is_control, " ").chars().take(245).collect()
}

pub fn without_prefixes<'a>(title: &'a str, prefixes: &[&str]) -> &'a str {
    let mut title = title.trim_start();
    while let Some(prefix) = prefixes.iter().find(|prefix| cut(title, prefix.len()).eq_ignore_ascii_case(prefix)) {
        title = title[prefix.len()..].trim_start();
    }
    title
}

/// The fields must be ones that a list and a single read both have.
pub fn stamp(pull: &Value, fields: &[&str]) -> String {
    let values: Vec<_> = fields.iter().map(|field| pull.pointer(field)).collect();
    hex::encode(&digest(&SHA256, json!(values).to_string().as_bytes()).as_ref()[..12])
}

pub fn best_pull(pulls: impl IntoIterator<Item = Pull>, branch: &str) -> Option<Pull> {
    let ours = pulls.into_iter().filter(|pull| pull.branch == branch && !pull.fork);
    // Of open twins, the oldest is the one that stays.
    ours.max_by_key(|pull| ((pull.state == PullState::Open).then_some(std::cmp::Reverse(pull.number)), pull.number))
}

/// The pull request that a refused one would have repeated.
pub fn existing(found: Option<Pull>, refusal: String) -> Result<Pull> {
    found.filter(|pull| pull.state == PullState::Open).ok_or(Error::Refused(refusal))
}

/// Of each name, the one with the highest id.
pub fn latest(items: &[Value], read: impl Fn(&Value) -> Result<CiCheck>) -> Result<Vec<CiCheck>> {
    let mut items: Vec<_> = items.iter().collect();
    items.sort_by_key(|item| item["id"].as_u64());
    let named = items.into_iter().map(|item| read(item).map(|check| (check.name.clone(), check)));
    Ok(named.collect::<Result<BTreeMap<_, _>>>()?.into_values().collect())
}

pub fn line(value: &Value) -> Option<u32> {
    value.as_u64().filter(|line| *line > 0)?.try_into().ok()
}

pub fn comment(value: &Value, author: User) -> Result<Comment> {
    let at = value.time("created_at")?;
    let edited = value.time("updated_at").is_ok_and(|updated| updated.duration_since(at).as_secs() > 0);
    Ok(Comment { id: value.need("id")?, author, body: value["body"].text().into(), at, edited })
}

/// As GitHub and Gitea give it, where a pull request is an issue too.
pub fn issue(value: &Value, author: User) -> Result<Issue> {
    let number = value.number("number")?;
    if !value["pull_request"].is_null() {
        return Err(Error::NotFound(format!("#{number} is a pull request, not an issue")));
    }
    let [url, title, body] = ["html_url", "title", "body"].map(|field| value[field].text().to_owned());
    Ok(Issue { number, url, title, body, author, open: value["state"] == "open" })
}

/// As GitHub and Gitea give it.
pub fn pull_state(value: &Value) -> PullState {
    match value["state"].text() {
        _ if value["merged"] == true || value["merged_at"].is_string() => PullState::Merged,
        "closed" => PullState::Closed,
        _ => PullState::Open,
    }
}

pub fn can_write(permission: &Value) -> bool {
    matches!(permission.text(), "owner" | "admin" | "maintain" | "write")
}
