//! The evidence that roles have listed, the reporter's claims, and the places that they cite.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::run::{Run, Turn};
use crate::text::narrow;

static IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(://[!-~]*)|([0-9A-Za-z_./-]+\.([A-Za-z]{1,10})):([0-9]{1,7})").expect("the pattern is fixed")
});
/// What ends like this is a host and a port.
const HOSTS: [&str; 8] = ["com", "jp", "org", "net", "io", "dev", "local", "internal"];

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Place {
    pub file: String,
    pub line: Option<u32>,
}

impl Place {
    fn of(item: &Value) -> Option<Self> {
        let file = item["file"].as_str()?.trim().trim_start_matches("./").to_owned();
        let line = item["line"].as_i64().map(|line| u32::try_from(line).unwrap_or(0));
        (!file.is_empty()).then_some(Self { file, line })
    }

    pub(super) fn in_prose(text: &str) -> Vec<Self> {
        let named =
            IN_PROSE.captures_iter(text).filter(|found| found.get(3).is_some_and(|end| !HOSTS.contains(&end.as_str())));
        named
            .map(|found| Self { file: found[2].trim_start_matches("./").to_owned(), line: found[4].parse().ok() })
            .collect()
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

pub(super) struct Item {
    pub id: String,
    pub text: String,
    pub place: Option<Place>,
    /// The commit lacks its place.
    pub absent: bool,
}

pub(super) struct Claim {
    pub text: String,
    pub evidence: Vec<String>,
    pub kind: String,
    pub about: String,
    pub confidence: String,
    /// Who could check it, where and how.
    pub check: [String; 3],
    pub places: Vec<Place>,
}

pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn id(value: &Value) -> String {
    narrow(&text(value)).to_uppercase()
}

pub(super) fn items(turn: &Turn) -> Vec<Item> {
    let absent = |place: &Place| turn.result().is_some_and(|result| result.absent.contains(&place.to_string()));
    let item = |item: &Value| {
        let place = Place::of(item);
        Item { id: id(&item["id"]), text: text(&item["text"]), absent: place.as_ref().is_some_and(absent), place }
    };
    list(&turn.output()["evidence"]).iter().map(item).filter(|item| !item.id.is_empty()).collect()
}

/// All of a run's. An id that is given again means what it was last given for.
pub(super) fn catalogue(run: &Run) -> Vec<Item> {
    let mut all: Vec<Item> = Vec::new();
    for item in run.turns().filter(|turn| turn.part.role != super::REPORTER).flat_map(items) {
        match all.iter_mut().find(|known| known.id == item.id) {
            Some(known) => *known = item,
            None => all.push(item),
        }
    }
    all
}

pub(super) fn claims(output: &Value) -> Vec<Claim> {
    let claim = |claim: &Value| Claim {
        text: text(&claim["text"]),
        evidence: list(&claim["evidence"]).iter().map(id).collect(),
        kind: text(&claim["kind"]).to_lowercase(),
        about: text(&claim["about"]).to_lowercase(),
        confidence: text(&claim["confidence"]),
        check: ["who", "where", "how"].map(|key| text(&claim[key])),
        places: Place::of(claim).into_iter().chain(Place::in_prose(&text(&claim["text"]))).collect(),
    };
    list(&output["claims"]).iter().map(claim).collect()
}

/// Every place in a role's output that has to be in the commit.
pub fn cited(output: &Value) -> Vec<Place> {
    let listed = list(&output["evidence"]).iter().filter_map(Place::of);
    let claimed = claims(output).into_iter().flat_map(|claim| claim.places);
    listed.chain(claimed).chain(Place::in_prose(&text(&output["comment"]))).collect()
}
