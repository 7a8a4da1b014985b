//! The evidence that roles have listed, the reporter's claims, and the places that they cite.

use atta_text::narrow;

use serde_json::Value;

use crate::run::{RoundPart, Run};

atta_text::patterns! {
    IN_PROSE = {
        let file = r"[0-9A-Za-z_./-]+\.[A-Za-z]{1,10}|[0-9A-Za-z_./-]*(?:Make|Docker|Gem|Rake)file";
        format!(r"://[!-~]*|Node\.js|({file})(?::|#L)(?:[0-9]{{1,7}}-L?)?([0-9]{{1,7}})")
    };
}

#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub file: String,
    pub line: Option<u32>,
    /// The place was found in prose, so it may be only the end of a path, or even a host and a port.
    pub in_prose: bool,
}

impl Place {
    fn of(item: &Value) -> Option<Self> {
        let file = item["file"].as_str()?.trim().trim_start_matches("./").to_owned();
        let line = item["line"].as_i64().map(|line| u32::try_from(line).unwrap_or(0));
        (!file.is_empty()).then_some(Self { file, line, in_prose: false })
    }

    /// Finds the places in a text. Each comes with its words, in which full-width characters have become ASCII.
    pub(super) fn in_prose(text: &str) -> Vec<(Self, String)> {
        let place = |found: regex::Captures| {
            let file = found.get(1)?.as_str().trim_start_matches("./").to_owned();
            Some((Self { file, line: found[2].parse().ok(), in_prose: true }, found[0].to_owned()))
        };
        IN_PROSE.captures_iter(&narrow(text)).filter_map(place).collect()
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
    /// The commit does not have the place that this item cites.
    pub absent: bool,
}

pub(super) struct Claim {
    pub text: String,
    pub evidence: Vec<String>,
    pub kind: String,
    pub about: String,
    pub confidence: String,
    /// These say who could check the claim, where and how.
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

pub(super) fn items(part: &RoundPart) -> Vec<Item> {
    let absent = |place: &Place| part.role_result().is_some_and(|result| result.absent.contains(&place.to_string()));
    let item = |item: &Value| {
        let place = Place::of(item);
        Item { id: id(&item["id"]), text: text(&item["text"]), absent: place.as_ref().is_some_and(absent), place }
    };
    list(&part.output()["evidence"]).iter().map(item).filter(|item| !item.id.is_empty()).collect()
}

/// Returns all evidence of a run, in order. If a role has given one id to two facts, both are listed.
pub(super) fn catalogue(run: &Run) -> Vec<Item> {
    let mut seen = std::collections::BTreeSet::new();
    let all = run.history.parts().filter(|part| part.role != super::roles::REPORTER).flat_map(items);
    all.filter(|item| seen.insert((item.id.clone(), item.text.clone()))).collect()
}

pub(super) fn claims(output: &Value) -> Vec<Claim> {
    let claim = |claim: &Value| Claim {
        text: text(&claim["text"]),
        evidence: list(&claim["evidence"]).iter().map(id).collect(),
        kind: text(&claim["kind"]).to_lowercase(),
        about: text(&claim["about"]).to_lowercase(),
        confidence: text(&claim["confidence"]),
        check: ["who", "where", "how"].map(|key| text(&claim[key])),
        places: Place::of(claim).into_iter().collect(),
    };
    list(&output["claims"]).iter().map(claim).collect()
}

fn prose(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(prose).collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| *key != "diff").flat_map(|(_, value)| prose(value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns every place that a role's result cites. Each must exist in the commit.
pub fn cited(summary: &str, output: &Value) -> Vec<Place> {
    let listed = list(&output["evidence"]).iter().chain(list(&output["claims"])).filter_map(Place::of);
    listed.chain(prose(output).into_iter().chain([summary]).flat_map(Place::in_prose).map(|(place, _)| place)).collect()
}
